//! `palisade review`: prints the report, shows it in CI, and posts it if that is wanted.
//!
//! The report is printed before anything else can fail, so a forge that is down never costs a review.

use std::io::{self, Write};

use anyhow::Result;
use palisade_app::publish::{self, Outcome};
use palisade_app::review::{self, Head, Keep, Review, Reviewed};
use palisade_app::{Caller, Team, Testing};
use palisade_forge::{Kind, Place};
use palisade_report::{Report, render};

use super::publish as published;
use crate::progress::Progress;
use crate::{args, exit, output};

/// GitHub refuses a larger summary of a step.
const MAX_STEP_SUMMARY: usize = 1_000_000;

/// The flags that say what becomes of a review once it is made.
#[derive(Clone, Copy)]
pub struct Showing {
    pub format: args::ReportFormat,
    pub publishes: bool,
    pub publishing: args::Publishing,
    strict: bool,
}

impl Showing {
    pub fn of(args: &args::Review) -> Self {
        let args::Review { format, strict, publishing, .. } = *args;
        Self { format, strict, publishing, publishes: args.publish || publishing.dry_run }
    }
}

pub async fn run(args: args::Review, caller: &Caller, progress: &Progress) -> Result<u8> {
    let showing = Showing::of(&args);
    let publishes = showing.publishes;
    let place = if publishes { Some(publish::require_place(caller)?) } else { publish::detect_place(caller)? };
    let asks_in_vain = args.native.is_wanted && !args.fix && !args.test;
    let request = request(args, place.clone(), publishes);
    if asks_in_vain {
        palisade_app::runners::check_native(caller, &request.team.operator).await?;
        caller.progress.warn("--native has no effect without --fix or --test, because no tests are run");
    }
    let reviewed = review::review(caller, &request).await?;
    progress.clear();
    show(reviewed, place, showing, caller).await
}

/// Prints a review, shows it in CI, and posts it if that is wanted.
pub async fn show(reviewed: Reviewed, place: Option<Place>, showing: Showing, caller: &Caller) -> Result<u8> {
    let Showing { format, strict, publishes, publishing } = showing;
    output::print_report(&reviewed.report, format)?;
    if let Some(error) = reviewed.keeping_error {
        return Err(error.into());
    }

    let verdict_code = match reviewed.report.verdict.exit_code(strict) {
        exit::NEGATIVE if publishing.shadow => exit::SUCCESS,
        code => code,
    };
    let Some(place) = place else { return Ok(verdict_code) };
    if let Err(error) = show_in_ci(&place, &reviewed.report, caller) {
        caller.progress.warn(&format!("cannot write the step's summary: {error}"));
    }
    if !publishes {
        return Ok(verdict_code);
    }
    let outcome = publish::fresh_review(caller, &place, &reviewed, publishing.into()).await?;
    output::print_aside(&published::describe(&outcome, publishing.dry_run, caller).0);
    Ok(exit_code(verdict_code, &outcome))
}

pub fn request(args: args::Review, place: Option<Place>, publishes: bool) -> Review {
    Review {
        base: args.base,
        head: if args.staged { Head::Staged } else { args.head.map_or(Head::Current, Head::Revision) },
        place,
        team: Team { models: args.models.into(), operator: args.operator.into(), agents: args.agent },
        sarif: args.sarif,
        test: args.test,
        fix: args.fix,
        testing: Testing {
            deps: args.deps,
            all_tests: args.all_tests,
            native: args.native.is_wanted,
            ..Testing::default()
        },
        previous: args.previous,
        cache: !args.no_cache,
        keep: match args.out {
            Some(folder) => Keep::In(folder),
            None if publishes => Keep::InRepository,
            None => Keep::Nowhere,
        },
    }
}

/// Once a review is posted, the pull request says whether it blocks, because people can overrule it there.
fn exit_code(verdict_code: u8, outcome: &Outcome) -> u8 {
    let blocks = verdict_code == exit::NEGATIVE;
    match outcome {
        Outcome::Published(done) => match published::exit_code(done) {
            exit::SUCCESS if !blocks => verdict_code,
            code => code,
        },
        Outcome::ForgeDown(_) if !blocks => exit::NOT_ALL_POSTED,
        Outcome::Answered(_) | Outcome::ForgeDown(_) | Outcome::Skipped(_) => verdict_code,
    }
}

/// Shows the findings in the ways that need no token.
fn show_in_ci(place: &Place, report: &Report, caller: &Caller) -> io::Result<()> {
    if place.kind == Kind::GitHub {
        io::stderr().write_all(render::annotations(report).as_bytes())?;
    }
    let Some(path) = caller.environment.get("GITHUB_STEP_SUMMARY") else { return Ok(()) };
    let summary = render::markdown_within(report, render::Layout { limit: MAX_STEP_SUMMARY, folds: true });
    std::fs::File::options().append(true).create(true).open(path)?.write_all(summary.as_bytes())
}
