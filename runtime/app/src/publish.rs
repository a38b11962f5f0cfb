//! Posts a review on its pull request. Doing that twice posts nothing twice.

use std::path::Path;

use palisade_forge::{Error as ForgeError, Kind, Options, Place, Published};
use palisade_report::{Diff, Report, Responses};
use palisade_secrets::Masked;

use crate::caller::Caller;
use crate::error::{Error, Explain, Result};
use crate::record;
use crate::review::Reviewed;
use crate::support::branches::ForgeBranches;
use crate::support::kept_run;

/// What came of publishing.
pub enum Outcome {
    /// The forge answered. It may still have refused some of what was to be posted.
    Published(Box<Published>),
    /// Comments were responded to, as these lines say, and the head has no review that could be brought up to date.
    Answered(Vec<String>),
    /// The forge is down. The text says so, and how to publish later.
    ForgeDown(String),
    /// Nothing was posted, for a reason that is no fault of the run's. The text gives it.
    Skipped(String),
}

/// The pipeline that the caller runs in, if it is one that Palisade knows.
pub fn detect_place(caller: &Caller) -> Result<Option<Place>> {
    Ok(Place::detect(&caller.environment)?)
}

/// Like [`detect_place`], for a use case that cannot do without a forge.
pub fn require_place(caller: &Caller) -> Result<Place> {
    detect_place(caller)?.ok_or_else(|| {
        Error::usage(
            "this is no CI system that Palisade knows; \
             set PALISADE_FORGE, PALISADE_FORGE_URL, PALISADE_REPOSITORY and PALISADE_PULL",
        )
    })
}

/// Posts the run that is kept in `dir`. Another job may have written it, so it is not trusted.
pub async fn kept_run(caller: &Caller, dir: &Path, options: Options) -> Result<Outcome> {
    kept_run::require_folder(dir)?;
    // The runs of the first release have no responses, and a run that only answered questions has no report.
    let has_responses = dir.join(kept_run::RESPONSES).exists();
    let responses =
        if has_responses { Some(Masked::document(kept_run::read(dir, kept_run::RESPONSES)?)) } else { None };
    if let Some(responses) = responses.as_ref().filter(|_| !dir.join(kept_run::REPORT).exists()) {
        return answers(caller, &require_place(caller)?, responses, options).await;
    }
    let report: Masked<Report> = Masked::document(kept_run::read(dir, kept_run::REPORT)?);
    let diff = kept_run::read(dir, kept_run::CHANGE)?;
    let published = post(caller, &require_place(caller)?, &report, &diff, responses.as_ref(), options).await;
    or_forge_down(published.map(|published| Outcome::Published(Box::new(published))))
}

/// Posts the answers of a run that made no review, carries out commands, and lets dismissals and overrides take effect.
pub async fn answers(
    caller: &Caller,
    place: &Place,
    responses: &Masked<Responses>,
    options: Options,
) -> Result<Outcome> {
    let number =
        place.pull.ok_or(Error::usage("this pipeline is for no pull request; outside one, set PALISADE_PULL"))?;
    let post_all = async {
        let done = respond(caller, place, responses, options).await?;
        let Some(mut published) = palisade_forge::republish(place, number, options).await? else {
            return Ok(Outcome::Answered(done));
        };
        published.actions.extend(done.into_iter().map(|line| (line, String::new())));
        if !options.dry_run {
            record::send(caller, place, number, &published, None).await;
        }
        Ok(Outcome::Published(Box::new(published)))
    };
    or_forge_down(post_all.await)
}

fn or_forge_down(result: Result<Outcome, ForgeError>) -> Result<Outcome> {
    match result {
        Err(ForgeError::Down(why)) => Ok(Outcome::ForgeDown(format!("{why}; publishing again is safe"))),
        result => Ok(result?),
    }
}

async fn respond(
    caller: &Caller,
    place: &Place,
    responses: &Masked<Responses>,
    options: Options,
) -> Result<Vec<String>, ForgeError> {
    let branches = ForgeBranches { place, environment: &caller.environment };
    palisade_forge::respond(place, responses, &branches, options.dry_run).await
}

/// Posts a review, and then its responses, so that `/palisade fix` finds its fixes in the summary.
pub async fn post(
    caller: &Caller,
    place: &Place,
    report: &Masked<Report>,
    diff: &Diff,
    responses: Option<&Masked<Responses>>,
    options: Options,
) -> Result<Published, ForgeError> {
    let mut published = palisade_forge::publish(place, report, diff, options).await?;
    if let Some(responses) = responses.filter(|_| published.has_open_requests) {
        let done = respond(caller, place, responses, options).await?;
        published.actions.extend(done.into_iter().map(|line| (line, String::new())));
    }
    if !options.dry_run
        && let Some(number) = place.pull.or(diff.pull.as_ref().map(|pull| pull.number))
    {
        record::send(caller, place, number, &published, Some(report)).await;
    }
    Ok(published)
}

/// Posts a review that was just made and kept. Whatever fails, the user is told how to post it later.
pub async fn fresh_review(caller: &Caller, place: &Place, reviewed: &Reviewed, options: Options) -> Result<Outcome> {
    let later = format!("`palisade publish {}` posts it", reviewed.kept_in.clone().unwrap_or_default().display());
    if place.kind == Kind::GitLab && place.pull.is_none() && caller.environment.text("CI_COMMIT_BRANCH").is_some() {
        return Ok(Outcome::Skipped("nothing was posted, because this branch has no merge request yet".into()));
    }
    match post(caller, place, &reviewed.report, &reviewed.diff, Some(&reviewed.responses), options).await {
        Ok(published) => Ok(Outcome::Published(Box::new(published))),
        Err(ForgeError::Down(why)) => Ok(Outcome::ForgeDown(format!("{why}; the run is kept, and {later}"))),
        Err(error @ ForgeError::Moved) => Ok(Outcome::Skipped(error.to_string())),
        Err(_) if place.is_fork || !place.has_token() => Ok(Outcome::Skipped(format!(
            "nothing was posted: as in any pipeline of a fork, there is no {} that can write; \
             in a job that has one, {later}",
            place.token_variable()
        ))),
        Err(error) => Err(error).explain(format!("the run is kept, and {later} once this is mended")),
    }
}
