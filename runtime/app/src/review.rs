//! Reviews a change, and keeps the run if that is wanted. Posting it is a second step, in `publish`.

use std::path::PathBuf;
use std::time::Instant;

use palisade_agent::TestsWanted;
use palisade_change::{Change, Repo};
use palisade_forge::{Conversation, Place, Pull};
use palisade_report::{Diff, FORMAT, Report, Response, Responses, Usage, inert, render};
use palisade_review::Request;
use palisade_review::settings::{PullFacts, Settings};
use palisade_secrets::Masked;

use crate::caller::Caller;
use crate::error::{Error, Result};
use crate::options::{Team, Testing};
use crate::support::kept_run::{self, Keeper};
use crate::support::{last_fixes, questions, repository, request};

/// What to review, and how.
#[derive(Default)]
pub struct Review {
    /// What the change is for. By default, the target branch that CI names, or else the default branch.
    pub base: Option<String>,
    /// The end of the change.
    pub head: Head,
    /// The pipeline that the review runs in. Its pull request supplies the base, the head and the earlier review.
    pub place: Option<Place>,
    /// Who reviews.
    pub team: Team,
    /// Files with linters' results, in SARIF.
    pub sarif: Vec<PathBuf>,
    /// Whether the project's tests must run on the change.
    pub test: bool,
    /// Whether to prove and fix findings. The project's tests then run too, where they can.
    pub fix: bool,
    /// How to run the project's code for either.
    pub testing: Testing,
    /// An earlier JSON report or kept run, so that only what changed since is read.
    pub previous: Option<PathBuf>,
    /// Whether to use and fill the cache of results.
    pub cache: bool,
    /// Where to keep the run.
    pub keep: Keep,
}

/// The end of a change.
#[derive(Default)]
pub enum Head {
    /// The pull request's head if there is one, or else the working tree with its untracked files.
    #[default]
    Current,
    /// What is staged. The base is then `HEAD` by default.
    Staged,
    /// This revision.
    Revision(String),
}

/// Where a run is kept.
#[derive(Default)]
pub enum Keep {
    /// It is not kept.
    #[default]
    Nowhere,
    /// In this folder.
    In(PathBuf),
    /// In the repository's git folder, from where a run that could not be posted can be published later.
    InRepository,
}

/// A review that was made.
pub struct Reviewed {
    /// What it found.
    pub report: Masked<Report>,
    /// The change's hunks, which publishing needs. They are empty if the run is not kept.
    pub diff: Diff,
    /// What it says to the comments on its pull request.
    pub responses: Masked<Responses>,
    /// The folder in which the run was to be kept.
    pub kept_in: Option<PathBuf>,
    /// Why the run could not be kept. The report is still worth showing.
    pub keeping_error: Option<Error>,
}

/// Reviews a change in the caller's repository.
pub async fn review(caller: &Caller, wanted: &Review) -> Result<Reviewed> {
    // A mistake in the settings is named before a large change is read.
    wanted.team.operator.settings(caller)?;
    let conversation = match read_conversation(wanted.place.as_ref()).await {
        Ok(conversation) => conversation,
        Err(error) => {
            caller.progress.warn(&format!("the earlier review cannot be read, so this one starts afresh: {error}"));
            None
        }
    };
    let place = wanted.place.as_ref().map(|place| completed(place, conversation.as_ref()));
    review_at(caller, wanted, place.as_ref(), conversation.as_ref()).await
}

/// What has been said on the pull request, if there is one and a token to read it with.
pub(crate) async fn read_conversation(place: Option<&Place>) -> Result<Option<Conversation>> {
    let Some((place, number)) = place.filter(|place| place.has_token()).and_then(|place| Some((place, place.pull?)))
    else {
        return Ok(None);
    };
    Ok(Some(Conversation::read(place, number).await?))
}

pub(crate) fn completed(place: &Place, conversation: Option<&Conversation>) -> Place {
    let mut place = place.clone();
    if let Some(conversation) = conversation {
        place.complete(conversation.pull());
    }
    place
}

/// Reviews the change at `place`, and then answers what people there ask.
///
/// It is for a caller that has read the conversation, and has completed the place from it.
pub async fn review_at(
    caller: &Caller,
    wanted: &Review,
    place: Option<&Place>,
    conversation: Option<&Conversation>,
) -> Result<Reviewed> {
    let started = Instant::now();
    let change = read_change(caller, wanted, place)?;
    let repo = change.repo.clone();
    let testing = if wanted.fix || wanted.test { Some(&wanted.testing) } else { None };
    let mut plain = request::for_change(caller, change, &wanted.team, testing).await?;
    let linters = request::linters(&wanted.sarif)?;
    let (previous, disputes) = match (&wanted.previous, conversation) {
        (Some(path), _) => (Some(kept_run::read(path, kept_run::REPORT)?), Vec::new()),
        (None, Some(conversation)) => (conversation.earlier_review(), conversation.disputes()),
        (None, None) => (None, Vec::new()),
    };
    let skipped = conversation.and_then(|conversation| reason_to_skip(conversation, &mut plain.settings));

    let kept_in = wanted.keep.folder(&repo);
    let keeper = kept_in.as_deref().map(|dir| Keeper::open(dir, &repo)).transpose()?;
    let grants = plain.settings.policy.any_agent().grants;
    let diff = Diff {
        format: FORMAT,
        pull: place.and_then(Place::pull_id),
        files: if keeper.is_some() { plain.change.diff(|path| !grants.hides(path)) } else { Vec::new() },
    };
    let request = Request {
        started,
        linters,
        previous,
        disputes,
        skipped,
        describe: diff.pull.is_some(),
        issues: linked_issues(caller, place).await,
        tests: if wanted.test { TestsWanted::Required } else { plain.tests },
        fix: wanted.fix,
        cache: wanted.cache,
        observer: kept_run::recording(keeper.as_ref(), &plain.observer),
        ..plain
    };
    let mut report = palisade_review::review(request).await?;

    let mut responses = Responses { format: FORMAT, pull: diff.pull.clone(), responses: Vec::new() };
    if let Some(conversation) = conversation {
        report = Masked::document(conversation.without_dismissed(&report));
        // A run that is not kept is never published, so answers would be paid for in vain.
        if keeper.is_some() {
            responses.responses = responses_after(caller, wanted, place, conversation, &report).await?;
        }
    }
    if wanted.fix {
        last_fixes::remember(caller, &repo, &report.findings, &report.fixes);
    }
    let responses = Masked::document(responses);
    let keeping_error = keeper.and_then(|keeper| keep(&keeper, &report, &diff, &responses).err());
    Ok(Reviewed { report, diff, responses, kept_in, keeping_error })
}

/// Why this run is to ask no model. It also holds the run to what the pull request's budget has left.
fn reason_to_skip(conversation: &Conversation, settings: &mut Settings) -> Option<String> {
    if let Err(key) = settings.keep_within_pull_budget(conversation.usage()) {
        return Some(format!("this pull request has used up its budget (the setting `{key}`)"));
    }
    if conversation.wants_review() {
        return None;
    }
    if conversation.is_paused() {
        return Some("this pull request is paused; `/palisade resume` ends that".into());
    }
    let Pull { title, author_name, branch, target, labels, is_draft, .. } = conversation.pull();
    settings.reason_to_skip(&PullFacts { title, author: author_name, branch, target, labels, is_draft: *is_draft })
}

/// The responses to the comments that called for `report`, and to the questions that it does not answer.
async fn responses_after(
    caller: &Caller,
    wanted: &Review,
    place: Option<&Place>,
    conversation: &Conversation,
    report: &Report,
) -> Result<Vec<Response>> {
    let text = match &report.skipped {
        Some(why) => format!("Only rules ran, because {why}."),
        None => format!("Reviewed at {}. The summary has the result.", report.head.get(..12).unwrap_or_default()),
    };
    let acknowledge = |comment| Response { comment, text: text.clone(), usage: Usage::default() };
    let mut responses: Vec<Response> = conversation.calls_for_review().into_iter().map(acknowledge).collect();
    let mut questions = conversation.questions();
    questions.retain(|question| report.answers.iter().all(|answer| answer.comment != question.comment));
    if !questions.is_empty() {
        let mut spent = conversation.usage();
        spent += report.usage;
        responses.extend(
            questions::answer(caller, read_change(caller, wanted, place)?, &wanted.team, &questions, spent).await?,
        );
    }
    Ok(responses)
}

impl Keep {
    pub(crate) fn folder(&self, repo: &Repo) -> Option<PathBuf> {
        match self {
            Self::Nowhere => None,
            Self::In(folder) => Some(folder.clone()),
            Self::InRepository => Some(repo.git_dir().join("palisade/run")),
        }
    }
}

fn keep(keeper: &Keeper, report: &Report, diff: &Diff, responses: &Responses) -> Result<()> {
    let more = [
        (kept_run::MARKDOWN, render::markdown(report)),
        (kept_run::CODE_QUALITY, render::code_quality(report)),
        (kept_run::CHANGE, inert::json(diff)),
        (kept_run::RESPONSES, inert::json(responses)),
    ];
    keeper.keep(report, &report.fixes, &more)
}

/// Adds the remedy for a partial clone to an error that one could cause.
fn with_remedy(error: Error) -> Error {
    match error {
        Error::Repository(cause) => Error::usage(cause.with_remedy()),
        other => other,
    }
}

pub(crate) fn read_change(caller: &Caller, wanted: &Review, place: Option<&Place>) -> Result<Change> {
    read_from_repository(caller, wanted, place).map_err(with_remedy)
}

fn read_from_repository(caller: &Caller, wanted: &Review, place: Option<&Place>) -> Result<Change> {
    let repo = repository::open(caller)?;
    let asked_base = wanted.base.as_deref();
    let asked_head = match &wanted.head {
        Head::Staged => return Ok(Change::with_tree(&repo, asked_base.unwrap_or("HEAD"), None, repo.staged()?)?),
        Head::Revision(revision) => Some(revision.as_str()),
        Head::Current => None,
    };
    let Some(place) = place.filter(|place| place.pull.is_some()) else {
        return Ok(Change::read(&repo, &repository::base(caller, &repo, asked_base)?, asked_head)?);
    };

    let target = place.bases.iter().find(|base| repo.has(base)).map(String::as_str);
    let base = repository::base(caller, &repo, asked_base.or(target))?;
    if asked_head.is_none() && place.head.as_ref().is_some_and(|head| !repo.has(head)) {
        return Err(Error::usage(
            "this clone lacks the pull request's head; fetch the whole history (on GitHub, with `fetch-depth: 0`)",
        ));
    }
    let change = Change::read(&repo, &base, Some(asked_head.or(place.head.as_deref()).unwrap_or("HEAD")))?;
    match place.description.trim() {
        "" => Ok(change),
        said => Ok(Change { description: format!("{said}\n\n{}", change.description).into(), ..change }),
    }
}

/// The issues that the pull request links to, if there is a pull request and a token to read them with.
async fn linked_issues(caller: &Caller, place: Option<&Place>) -> Vec<String> {
    let Some(place) = place.filter(|place| place.pull.is_some() && place.has_token()) else {
        return Vec::new();
    };
    palisade_forge::linked_issues(place, &place.description).await.unwrap_or_else(|error| {
        caller.progress.warn(&format!("reviewers are not shown the linked issue, because it cannot be read: {error}"));
        Vec::new()
    })
}
