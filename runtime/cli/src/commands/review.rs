//! `palisade review`.

use anyhow::{Context, Result};
use palisade_change::Change;
use palisade_report::{Report, inert, render};
use palisade_review::{LinterResults, Request};

use crate::args::{ReportFormat, Review, Testing};
use crate::progress::Progress;
use crate::{keep, setup};

/// The request that the arguments describe, for `change`.
pub async fn request(args: &Review, change: Change, progress: &Progress) -> Result<Request> {
    let mut request = setup::request(change, &args.operator, args.models.choice(), &args.agent, progress).await?;
    request.linters = args.sarif.iter().map(|path| LinterResults::read(path)).collect::<Result<_, _>>()?;
    request.previous = args.previous.as_deref().map(|path| keep::read(path, keep::REPORT)).transpose()?;
    let testing = Testing { deps: args.deps.clone(), ..Testing::default() };
    request.fix =
        args.fix.then(|| setup::test_options(&request.change.repo, &request.settings, &testing)).transpose()?;
    request.cache = !args.no_cache;
    Ok(request)
}

pub fn change(args: &Review) -> Result<Change> {
    args.operator.settings()?;
    let repo = setup::repository()?;
    if args.staged {
        return Ok(Change::with_tree(&repo, args.base.as_deref().unwrap_or("HEAD"), None, repo.staged()?)?);
    }
    Ok(Change::read(&repo, &setup::base(&repo, args.base.as_deref())?, args.head.as_deref())?)
}

pub fn print(report: &Report, format: ReportFormat) -> Result<()> {
    super::print(&match format {
        ReportFormat::Text => render::text(report),
        ReportFormat::Json => inert::json(report),
        ReportFormat::Markdown => render::markdown(report),
        ReportFormat::Sarif => render::sarif(report),
    })
}

pub async fn run(args: Review, progress: &Progress) -> Result<u8> {
    let mut request = request(&args, change(&args)?, progress).await?;
    let repo = request.change.repo.clone();
    let keeper = args.out.as_deref().map(|dir| setup::keep_in(dir, &mut request)).transpose()?;
    let report = palisade_review::review(request).await?;

    progress.clear();
    if args.fix {
        super::apply::remember(&repo, &report.findings, &report.fixes);
    }
    let kept = keeper
        .map_or(Ok(()), |keeper| keeper.keep(&report, &report.fixes, &[("report.md", render::markdown(&report))]));
    print(&report, args.format)?;
    kept.context("cannot keep the run")?;
    Ok(report.verdict.exit_code(args.strict))
}
