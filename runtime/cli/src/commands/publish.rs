//! `palisade publish`.

use anyhow::{Context, Result};
use palisade_forge::{Error, Options, Place};
use palisade_report::{Diff, Report, inert};

use crate::args::{Publish, Publishing};
use crate::keep;
use crate::progress::Progress;

pub const EXIT_FORGE_DOWN: u8 = 3;

pub fn place() -> Result<Place> {
    Place::detect()?.context("this is no CI system that Palisade knows; set PALISADE_FORGE, PALISADE_FORGE_URL, PALISADE_REPOSITORY and PALISADE_PULL")
}

/// Whether the pull request is blocked, and what a dry run would have posted.
pub async fn post(
    place: &Place,
    report: &Report,
    diff: &Diff,
    how: Publishing,
    progress: &Progress,
) -> palisade_forge::Result<(bool, String)> {
    let Publishing { approve, shadow, dry_run } = how;
    let published = palisade_forge::publish(place, report, diff, Options { approve, shadow, dry_run }).await?;
    published.warnings.iter().for_each(|warning| progress.warn(warning));
    let mut text = String::new();
    for (action, body) in &published.actions {
        let shown = body.split_once("\n\n").filter(|_| dry_run).map_or("", |(_marker, shown)| shown);
        text += &format!(
            "{}: {}\n{}",
            if dry_run { "would" } else { "done" },
            inert::line(action),
            inert::block(shown, "   | ")
        );
    }
    let state = if published.blocks { "blocked" } else { "not blocked" };
    Ok((published.blocks, format!("{text}the verdict is `{}`; the pull request is {state}\n", published.verdict)))
}

pub async fn run(args: Publish, progress: &Progress) -> Result<u8> {
    anyhow::ensure!(args.dir.is_dir(), "{} is not a folder that `review --out` kept", args.dir.display());
    let (report, diff) = (keep::read(&args.dir, keep::REPORT)?, keep::read(&args.dir, keep::CHANGE)?);
    match post(&place()?, &report, &diff, args.publishing, progress).await {
        Ok((blocks, text)) => super::print(&text).map(|()| blocks.into()),
        Err(Error::Down(why)) => {
            progress.warn(&format!("{why}; publishing again is safe"));
            Ok(EXIT_FORGE_DOWN)
        }
        Err(error) => Err(error.into()),
    }
}
