//! Publishes a run: checks that it belongs to this pull request, makes a plan, and carries that out.
//!
//! A request that failed may have been stored all the same. So after an outage nothing is simply sent
//! again: the pull request is read afresh, and the new plan holds only what is still missing.

use std::time::Duration;

use backon::Retryable;
use palisade_report::{Diff, RecordedFindings, Report, Verdict, is_finding_id};
use palisade_secrets::Masked;

use crate::error::Tolerate;
use crate::failure;
use crate::plan::{Options, PublishPlan, Source, SummaryUpdate, plan};
use crate::pull_state::PullState;
use crate::{Body, Dialect, Error, ForeignRun, Forge, Inline, Place, Pull, Result, SetupError, Stance, Thread, Topic};

/// The pauses before publishing starts over, while the forge is down.
const RETRY_DELAYS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];
/// Bitbucket gives only the start of a commit's id. A shorter start than this identifies none.
const MIN_COMMIT_PREFIX: usize = 7;
/// The statuses with which a forge refuses a comment on a line that its own diff lacks.
const BAD_POSITION: &[u16] = &[400, 422];

/// What publishing came to.
#[derive(Debug)]
pub struct Published {
    /// The verdict, once people have had their say.
    pub verdict: Verdict,
    /// Whether the pull request is blocked.
    pub blocks: bool,
    /// Whether any comment waited for a response.
    pub has_open_requests: bool,
    /// What was done, or in a dry run would be: a line that describes it, and the text of any comment.
    pub actions: Vec<(String, String)>,
    /// Each action that the forge refused, with its answer. None of them is among `actions`.
    pub refused: Vec<String>,
    /// What else the user should know.
    pub warnings: Vec<String>,
    /// What became of the findings.
    pub findings: RecordedFindings,
    /// The pull request, as it was read.
    pub pull: Pull,
}

/// Publishes the review that the summary holds again, so that dismissals and overrides take effect without a new one.
///
/// There is nothing to do if that review is of an earlier commit or target, or did not fit into the summary.
pub async fn republish(place: &Place, number: u64, wanted: Options) -> Result<Option<Published>> {
    let forge = place.connect()?;
    let pull_state = PullState::read(&*forge, number, place.account.as_deref()).await?;
    let state = pull_state.summary().map(|(_, state)| state).unwrap_or_default();
    if state.is_retargeted(&pull_state.pull.target) {
        return Ok(None);
    }
    let Some(report) = state.report.filter(|report| is_of_the_head(report, &pull_state)) else { return Ok(None) };
    let as_before = Options { approve: state.may_approve, shadow: state.is_shadow, ..wanted };
    let options = if wanted.outrank_earlier { wanted } else { as_before };
    let plan = plan(Source::Summary, &report, &pull_state, forge.dialect(), options);
    if options.dry_run {
        return Ok(Some(describe(&plan)));
    }
    let publisher =
        Publisher { forge: &*forge, number, head: &report.head, published: Published::before(&plan, &pull_state.pull) };
    publisher.carry_out(&plan, &pull_state).await.map(Some)
}

fn is_of_the_head(report: &Report, pull_state: &PullState) -> bool {
    pull_state.pull.head.len() >= MIN_COMMIT_PREFIX && report.head.starts_with(&pull_state.pull.head)
}

/// Brings the pull request in line with a run, which is taken as untrusted data.
///
/// Of `diff`, only paths and line numbers are sent.
pub async fn publish(place: &Place, report: &Masked<Report>, diff: &Diff, options: Options) -> Result<Published> {
    let number = pull_number(place, report, diff).map_err(SetupError::ForeignRun)?;
    if options.dry_run && !place.has_token() {
        return Ok(describe(&plan(Source::Run(diff), report, &PullState::empty(), Dialect::default(), options)));
    }
    let forge = place.connect()?;
    let read_plan_and_post = || async {
        let mut pull_state = PullState::read(&*forge, number, place.account.as_deref()).await?;
        let is_retargeted = place.target.as_ref().is_some_and(|target| *target != pull_state.pull.target);
        if is_retargeted || !is_of_the_head(report, &pull_state) {
            return Err(Error::Moved);
        }
        let first = plan(Source::Run(diff), report, &pull_state, forge.dialect(), options);
        if options.dry_run {
            return Ok(describe(&first));
        }
        let mut publisher = Publisher {
            forge: &*forge,
            number,
            head: &report.head,
            published: Published::before(&first, &pull_state.pull),
        };
        for batch in first.new_threads.chunks(forge.threads_per_request()) {
            publisher.start_threads(batch).await?;
        }
        // The summary links to the threads, whose addresses are known only now.
        if !first.new_threads.is_empty() {
            pull_state = PullState::read(&*forge, number, Some(&pull_state.account)).await?;
        }
        let last = plan(Source::Run(diff), report, &pull_state, forge.dialect(), options);
        let published = publisher.carry_out(&last, &pull_state).await?;
        failure::take_back(&*forge, Topic::Pull(number), &pull_state.account, &pull_state.comments).await?;
        Ok(published)
    };
    read_plan_and_post.retry(RETRY_DELAYS.into_iter()).when(is_outage).await
}

fn is_outage(error: &Error) -> bool {
    matches!(error, Error::Down(_))
}

/// The number of the pull request that the run is for, once that is known to be this pipeline's.
fn pull_number(place: &Place, report: &Report, diff: &Diff) -> std::result::Result<u64, ForeignRun> {
    if report.working_tree {
        return Err(ForeignRun::WorkingTree);
    }
    let is_commit = report.head.len() == 40 && report.head.bytes().all(|byte| byte.is_ascii_hexdigit());
    if !is_commit || !report.findings.iter().all(|finding| is_finding_id(&finding.id)) {
        return Err(ForeignRun::Malformed);
    }
    if place.head.as_ref().is_some_and(|head| !report.head.starts_with(head)) {
        return Err(ForeignRun::OtherCommit);
    }
    let number = match (place.pull, &diff.pull) {
        (Some(number), _) => number,
        // Where the pipeline names only a commit, the run's own number is used.
        // `publish` then checks that the pull request with that number has this head.
        (None, Some(claimed)) if place.head.is_some() => claimed.number,
        (None, _) => return Err(ForeignRun::NoPull),
    };
    if diff.pull.as_ref().is_some_and(|claimed| claimed.number != number || claimed.repository != place.repository) {
        return Err(ForeignRun::OtherPull);
    }
    Ok(number)
}

/// One step of a plan, as it is described to the user.
#[derive(Clone, Copy)]
enum Action<'a> {
    StartThread(&'a Inline),
    Answer(&'a Thread, &'a Body),
    Close(&'a Thread, &'a Body),
    TakeStance(Stance),
    WriteSummary(&'a Body),
}

impl Action<'_> {
    fn description(self) -> String {
        match self {
            Self::StartThread(inline) => {
                format!("comment on {}:{}", inline.path, inline.line.new.or(inline.line.old).unwrap_or(0))
            }
            Self::Answer(thread, _) => format!("answer a reply (under comment {})", thread.first().id),
            Self::Close(thread, _) => format!("close a thread (comment {})", thread.first().id),
            Self::TakeStance(Stance::Block) => "take the stance: block".into(),
            Self::TakeStance(Stance::Neutral) => "take the stance: neutral".into(),
            Self::TakeStance(Stance::Approve) => "take the stance: approve".into(),
            Self::WriteSummary(_) => "write the summary".into(),
        }
    }

    /// The text that it posts.
    fn text(self) -> String {
        match self {
            Self::StartThread(inline) => inline.body.to_string(),
            Self::Answer(_, body) | Self::Close(_, body) | Self::WriteSummary(body) => body.to_string(),
            Self::TakeStance(_) => String::new(),
        }
    }
}

impl Published {
    /// The outcome of `plan` before any of it is done.
    fn before(plan: &PublishPlan, pull: &Pull) -> Self {
        Self {
            verdict: plan.verdict,
            blocks: plan.blocks,
            has_open_requests: plan.has_open_requests,
            actions: Vec::new(),
            refused: Vec::new(),
            warnings: Vec::new(),
            findings: plan.findings.clone(),
            pull: pull.clone(),
        }
    }

    fn add_done(&mut self, action: Action) {
        self.actions.push((action.description(), action.text()));
    }

    fn add_refused(&mut self, action: Action, message: &str) {
        self.refused.push(format!("{}: {message}", action.description()));
    }

    /// Records what came of one action. A refusal does not stop the others, unless it is of the token itself.
    fn record(&mut self, action: Action, result: Result<()>) -> Result<()> {
        match result {
            Ok(()) => self.add_done(action),
            Err(Error::Refused { status, message }) if status != 401 => self.add_refused(action, &message),
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// What carrying out `plan` would do.
fn describe(plan: &PublishPlan) -> Published {
    let mut published = Published::before(plan, &Pull::default());
    for inline in &plan.new_threads {
        published.add_done(Action::StartThread(inline));
    }
    for (thread, body) in &plan.answers {
        published.add_done(Action::Answer(thread, body));
    }
    for (thread, body) in &plan.closings {
        published.add_done(Action::Close(thread, body));
    }
    if let Some(stance) = plan.stance {
        published.add_done(Action::TakeStance(stance));
    }
    if let Some(summary) = &plan.summary {
        published.add_done(Action::WriteSummary(&summary.body));
    }
    published
}

/// Carries out one plan on one pull request, and records what came of each action.
struct Publisher<'a> {
    forge: &'a dyn Forge,
    number: u64,
    head: &'a str,
    published: Published,
}

impl Publisher<'_> {
    /// Carries out all of `plan` but its new threads.
    async fn carry_out(mut self, plan: &PublishPlan<'_>, pull_state: &PullState) -> Result<Published> {
        for (thread, body) in &plan.answers {
            let result = self.forge.reply(self.number, thread, body).await;
            self.published.record(Action::Answer(thread, body), result)?;
        }
        for (thread, body) in &plan.closings {
            let result = self.close(thread, body).await;
            self.published.record(Action::Close(thread, body), result)?;
        }
        if let Some(stance) = plan.stance {
            self.take_stance(stance, pull_state).await?;
        }
        // The summary goes last, because its state tells the next run that all else was tried.
        if let Some(summary) = &plan.summary {
            self.write_summary(summary).await?;
        }
        self.published.warnings.dedup();
        Ok(self.published)
    }

    async fn start_threads(&mut self, batch: &[Inline]) -> Result<()> {
        if batch.len() > 1 {
            let started = self.forge.start_threads(self.number, self.head, batch).await.tolerate(BAD_POSITION)?;
            if started.is_some() {
                for inline in batch {
                    self.published.add_done(Action::StartThread(inline));
                }
                return Ok(());
            }
        }
        // The refusal of a batch does not say which comment has a bad position, so each is sent alone.
        for inline in batch {
            let action = Action::StartThread(inline);
            match self.forge.start_threads(self.number, self.head, std::slice::from_ref(inline)).await {
                Ok(()) => self.published.add_done(action),
                Err(Error::Refused { status, message }) if BAD_POSITION.contains(&status) => {
                    let description = action.description();
                    let refusal = format!("{description}, whose finding is in the summary alone: {message}");
                    self.published.refused.push(refusal);
                }
                // Once the summary is written no later run starts this thread, so the cause must be mended first.
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn close(&mut self, thread: &Thread, body: &Body) -> Result<()> {
        // The generated pipelines withhold the right to resolve on purpose, so its lack is no failure.
        let is_resolved = thread.resolved || self.forge.resolve(self.number, thread).await.tolerate(&[403])?.is_some();
        self.forge.rewrite(self.number, thread, body).await?;
        if !is_resolved {
            let warning = "this token may not resolve threads, so they are only marked as closed";
            self.published.warnings.push(warning.into());
        }
        Ok(())
    }

    async fn take_stance(&mut self, stance: Stance, pull_state: &PullState) -> Result<()> {
        let action = Action::TakeStance(stance);
        match self.forge.take_stance(self.number, &pull_state.account, self.head, stance).await {
            // An approval that outlives its commit is a false green, so failing to withdraw one fails the job.
            Err(error) if pull_state.stance == Stance::Approve => Err(error),
            // GitLab answers 401 to a valid token whose owner may not approve.
            Err(Error::Refused { status: 401, message }) => {
                self.published.add_refused(action, &message);
                Ok(())
            }
            result => self.published.record(action, result),
        }
    }

    /// Without its summary a run is not published, so this refusal is an error. It lists the earlier ones too.
    async fn write_summary(&mut self, summary: &SummaryUpdate<'_>) -> Result<()> {
        let action = Action::WriteSummary(&summary.body);
        match self.forge.write(Topic::Pull(self.number), summary.comment, &summary.body).await {
            Ok(()) => {
                self.published.add_done(action);
                Ok(())
            }
            Err(Error::Refused { status, message }) => {
                self.published.add_refused(action, &message);
                Err(Error::Refused { status, message: format!("could not {}", self.published.refused.join("; nor ")) })
            }
            Err(error) => Err(error),
        }
    }
}
