//! Decides what publishing has to do, as a pure function of the run and of what is on the pull request.
//!
//! A plan holds only what is missing, so once it is carried out the next one is empty. The run is
//! untrusted, and neither a failed review nor the pull request's author alone can lift a block.

mod overrides;
#[cfg(test)]
mod tests;

use palisade_report::render::{self, Standing};
use palisade_report::{
    Basis, Coverage, Diff, Dropped, Finding, Fix, RecordedFindings, Report, Severity, Usage, Verdict, is_finding_id,
};

use self::overrides::Overrides;
use crate::marker::SummaryState;
use crate::pull_state::{OwnThread, PullState};
use crate::wish::HELP;
use crate::{Body, Comment, Dialect, Inline, Stance, Thread};

/// More threads than this bury a pull request, and get an account throttled. The summary has the rest.
const MAX_THREADS: usize = 30;
/// How many runs are known again, so that publishing one twice does not count its cost twice.
const RUNS_REMEMBERED: usize = 10;
/// The reason of a finding that a person dismissed.
const DISMISSED: &str = "they closed its thread";

/// How to publish.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Approve a pull request that deserves it.
    pub approve: bool,
    /// Comment, and neither block nor approve.
    pub shadow: bool,
    /// Change nothing.
    pub dry_run: bool,
    /// Whether `approve` and `shadow` also hold for a review that was published under other options.
    pub outrank_earlier: bool,
}

/// What is to be posted.
pub(crate) struct PublishPlan<'a> {
    /// The comments that start threads.
    pub new_threads: Vec<Inline>,
    /// Answers to people's replies, each with its thread.
    pub answers: Vec<(&'a Thread, Body)>,
    /// The threads whose findings are gone, each with the new text of its first comment.
    pub closings: Vec<(&'a Thread, Body)>,
    /// The stance to take, unless Palisade's account has it already.
    pub stance: Option<Stance>,
    /// The summary to write, unless the comment says that already.
    pub summary: Option<SummaryUpdate<'a>>,
    /// The verdict, once people have had their say.
    pub verdict: Verdict,
    /// Whether the pull request is blocked afterwards.
    pub blocks: bool,
    pub has_open_requests: bool,
    /// What became of the findings.
    pub findings: RecordedFindings,
}

pub(crate) struct SummaryUpdate<'a> {
    /// The id of the comment to rewrite, if there is one yet.
    pub comment: Option<&'a str>,
    pub body: Body,
}

/// Where a report that is to be published comes from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// A run, which has these hunks.
    Run(&'a Diff),
    /// The summary's own marker.
    Summary,
}

pub(crate) fn plan<'a>(
    source: Source,
    report: &Report,
    pull_state: &'a PullState,
    dialect: Dialect,
    options: Options,
) -> PublishPlan<'a> {
    let (summary_comment, earlier) = pull_state.summary().unzip();
    let earlier = earlier.unwrap_or_default();
    if let Some(fuller) = earlier.report.as_ref().filter(|kept| adds_nothing_to(kept, report)) {
        return plan(Source::Summary, fuller, pull_state, dialect, options);
    }
    let report = &as_it_was_found(report, &earlier);

    let shown = without_dismissed_findings(report, pull_state);
    let overrides = Overrides::read(pull_state, &earlier, &report.head);
    let mut notices = overrides.notes;
    notices.dedup();
    if options.shadow {
        notices.push("This is shadow mode, which never blocks.".into());
    }

    let held_block = match source {
        Source::Run(_) => {
            let is_carried_on = report.skipped.is_some() && has_each_reason_of(&earlier, report);
            let at_stake = if is_carried_on { earlier.held_block } else { earlier.block_needs_model };
            at_stake.filter(|needs_model| !can_clear(report, *needs_model))
        }
        // Without a new run, only a block that rests on this very report's findings can go.
        Source::Summary => {
            let has_its_reason = report.findings.iter().any(|finding| finding.severity == Severity::Critical);
            earlier.held_block.or(earlier.block_needs_model.filter(|_| !has_its_reason))
        }
    };
    if held_block.is_some() && shown.verdict != Verdict::Block {
        notices.push("An earlier block stands, because this review could not look at what it rests on.".into());
    }
    // The order is `None < Some(false) < Some(true)`, so the block that is hardest to clear wins.
    let critical = shown.findings.iter().filter(|finding| finding.severity == Severity::Critical);
    let block_needs_model = critical.map(Finding::is_by_model).max().max(held_block);

    let stance = if options.shadow {
        Stance::Neutral
    } else if overrides.lifted_by.is_some() && options.approve && report.skipped.is_none() {
        Stance::Approve
    } else if block_needs_model.is_some() && overrides.lifted_by.is_none() {
        Stance::Block
    } else if shown.verdict == Verdict::Approve && options.approve && !pull_state.pull.is_fork {
        // A fork is never approved: its own pipeline made this run, and could have forged it.
        Stance::Approve
    } else {
        Stance::Neutral
    };

    let mut state = SummaryState {
        head: report.head.clone(),
        target: pull_state.pull.target.clone(),
        overrides: overrides.all,
        block_needs_model,
        held_block,
        report: Some(for_next_review(report)),
        fixes: proposed_fixes(report),
        dismissals: pull_state.digests_of_dismissals(),
        is_shadow: options.shadow,
        may_approve: options.approve,
        ..earlier.clone()
    };
    let mut new = Vec::new();
    if let Source::Run(diff) = source {
        new = new_threads(report, earlier.report.as_ref(), diff, pull_state, dialect);
        state.diagnostics = render::diagnostics(report);
        count_usage(&mut state, report);
    }
    let thread_of =
        |finding: &Finding| Some((finding.id.clone(), pull_state.link(current_thread(finding, pull_state)?.first())));
    let dismissed = shown.dropped.iter().filter(|dropped| dropped.reason == DISMISSED);
    let dismissed = dismissed.map(|dropped| format!("dismissed by {}: {}", dropped.by, dropped.finding.title));
    let mut standing = Standing {
        threads: shown.findings.iter().filter_map(thread_of).collect(),
        blocks: stance == Stance::Block,
        lifted_by: overrides.lifted_by.filter(|_| block_needs_model.is_some()),
        notices,
        diagnostics: dismissed.chain(state.diagnostics.iter().cloned()).collect(),
        usage: state.usage,
        help: HELP,
    };
    standing.usage += pull_state.usage_of_responses();
    // A pull request that was to be skipped gets a summary only once there is something to say.
    let stays_silent = report.skipped.is_some() && summary_comment.is_none() && report.findings.is_empty();
    let summary = dialect.summary(&shown, &standing, state);
    PublishPlan {
        new_threads: new,
        answers: answers(report, pull_state, dialect),
        closings: if matches!(source, Source::Run(_)) { closings(report, pull_state, dialect) } else { Vec::new() },
        stance: if stance == pull_state.stance { None } else { Some(stance) },
        summary: if stays_silent { None } else { summary_update(summary_comment, summary) },
        has_open_requests: !pull_state.open_requests().is_empty(),
        verdict: shown.verdict,
        blocks: stance == Stance::Block,
        findings: recorded(&shown, standing.lifted_by.is_some()),
    }
}

/// What is counted of the findings that the pull request shows.
fn recorded(shown: &Report, is_overridden: bool) -> RecordedFindings {
    let is_waved_off = |dropped: &&Dropped| dropped.reason == DISMISSED || dropped.by == Dropped::BY_WAIVER;
    let (waved_off, withdrawn): (Vec<&Dropped>, Vec<&Dropped>) = shown.dropped.iter().partition(is_waved_off);
    let conceded = shown.answers.iter().filter(|answer| answer.conceded).map(|answer| answer.finding.clone());
    RecordedFindings {
        head: shown.head.clone(),
        standing: shown.findings.iter().map(Into::into).collect(),
        waved_off: waved_off.into_iter().map(|dropped| (&dropped.finding).into()).collect(),
        withdrawn: withdrawn.into_iter().map(|dropped| dropped.finding.id.clone()).chain(conceded).collect(),
        is_overridden,
        is_complete: can_clear(shown, false),
        had_models: can_clear(shown, true),
    }
}

/// Whether `report` is of a run that asked no model, and found nothing that the `kept` review of the same change lacks.
fn adds_nothing_to(kept: &Report, report: &Report) -> bool {
    let is_known = |finding: &Finding| kept.findings.iter().any(|known| known.id == finding.id);
    let is_same_change = (&kept.base, &kept.head) == (&report.base, &report.head);
    report.skipped.is_some() && kept.skipped.is_none() && is_same_change && report.findings.iter().all(is_known)
}

/// Whether each critical finding of the `earlier` review is a critical one of `report` too.
fn has_each_reason_of(earlier: &SummaryState, report: &Report) -> bool {
    let is_critical = |finding: &&Finding| finding.severity == Severity::Critical;
    let stands = |finding: &Finding| report.findings.iter().filter(is_critical).any(|own| own.id == finding.id);
    let reasons: Vec<&Finding> = earlier.report.iter().flat_map(|kept| &kept.findings).filter(is_critical).collect();
    !reasons.is_empty() && reasons.into_iter().all(stands)
}

/// `report` with the findings that its run took to be dismissed, since that is decided anew here, and with the
/// fixes that an `earlier` run tested on the same commit.
fn as_it_was_found(report: &Report, earlier: &SummaryState) -> Report {
    let mut found = report.clone();
    let dismissed =
        found.dropped.extract_if(.., |dropped| dropped.reason == DISMISSED && is_finding_id(&dropped.finding.id));
    found.findings.extend(dismissed.map(|dropped| dropped.finding));
    found.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    for fix in earlier.fixes.iter().filter(|_| earlier.head == report.head) {
        let has_a_newer = found.fixes.iter().any(|own| own.finding == fix.finding);
        if !has_a_newer && found.findings.iter().any(|finding| finding.id == fix.finding) {
            found.fixes.push(fix.clone());
        }
    }
    found
}

/// Adds what the run of `report` cost to `state`, unless that run was published before.
fn count_usage(state: &mut SummaryState, report: &Report) {
    let runs = serde_json::to_vec(&(&report.head, &report.agents, &report.usage)).expect("a report is plain data");
    let digest = blake3::hash(&runs).to_hex()[..8].to_owned();
    if report.usage.calls > 0 && !state.counted_runs.contains(&digest) {
        state.usage += report.usage;
        state.counted_runs.insert(0, digest);
        state.counted_runs.truncate(RUNS_REMEMBERED);
    }
}

/// The fixes that `/palisade fix` can push.
fn proposed_fixes(report: &Report) -> Vec<Fix> {
    report.fixes.iter().filter(|fix| fix.verification.status.is_proposed()).cloned().collect()
}

/// The thread that stands for `finding`: Palisade has not closed it, and the finding is no more severe by now.
fn current_thread<'a>(finding: &Finding, pull_state: &'a PullState) -> Option<&'a Thread> {
    let OwnThread { state, thread } = pull_state.latest_thread(&finding.id)?;
    if !state.closed && state.severity >= finding.severity { Some(thread) } else { None }
}

/// Who dismissed `finding` by closing its thread, if they may.
///
/// A critical finding can be dismissed only by a maintainer, and only if it is a model's opinion.
/// Otherwise an author could lift a block alone.
fn dismisser<'a>(finding: &Finding, pull_state: &'a PullState) -> Option<&'a Comment> {
    let closer = pull_state.closer(current_thread(finding, pull_state)?)?;
    let may_dismiss = finding.severity < Severity::Critical
        || (pull_state.is_from_a_maintainer(closer) && finding.basis == Basis::Opinion);
    if may_dismiss { Some(closer) } else { None }
}

/// `report`, with the findings that people dismissed moved to those that were dropped, and the verdict that is left.
pub(crate) fn without_dismissed_findings(report: &Report, pull_state: &PullState) -> Report {
    let mut shown = Report { findings: Vec::new(), ..report.clone() };
    for finding in report.findings.iter().cloned() {
        match dismisser(&finding, pull_state) {
            Some(closer) => shown.dropped.push(Dropped { finding, by: closer.name.clone(), reason: DISMISSED.into() }),
            None => shown.findings.push(finding),
        }
    }
    shown.verdict = verdict_of(&shown.findings, report);
    shown
}

/// The verdict on `findings`. The run's own is untrusted, so it is used only to withhold an approval.
fn verdict_of(findings: &[Finding], report: &Report) -> Verdict {
    let severities: Vec<Severity> = findings.iter().map(|finding| finding.severity).collect();
    let coverage: Vec<Coverage> = report.files.iter().map(|file| file.coverage).collect();
    match Verdict::decide(&severities, &coverage, !report.failures.is_empty()) {
        Verdict::Approve if report.verdict != Verdict::Approve => Verdict::Comment,
        verdict => verdict,
    }
}

/// Whether `report` can show that an earlier finding is gone. Neither an outage nor a missing key may clear one.
fn can_clear(report: &Report, needs_model: bool) -> bool {
    let lacked_a_model = report.files.iter().any(|file| file.coverage == Coverage::RulesOnly);
    report.failures.is_empty() && !(needs_model && lacked_a_model)
}

/// A comment for each warning or critical finding that people have not been shown yet.
fn new_threads(
    report: &Report,
    earlier: Option<&Report>,
    diff: &Diff,
    pull_state: &PullState,
    dialect: Dialect,
) -> Vec<Inline> {
    let mut comments = Vec::new();
    for finding in report.findings.iter().take(MAX_THREADS) {
        if finding.severity < Severity::Warning || current_thread(finding, pull_state).is_some() {
            continue;
        }
        // A finding in a file that the last summary covered had its chance of a thread then.
        // It gets a second thread only if it has come back, or has become more severe.
        let had_a_thread = pull_state.latest_thread(&finding.id).is_some();
        if !had_a_thread && earlier.is_some_and(|earlier| was_reviewed_as_it_is(&finding.path, earlier, report)) {
            continue;
        }
        if let Some(file) = diff.files.iter().find(|file| file.path == finding.path) {
            let fix = report.fixes.iter().find(|fix| fix.finding == finding.id);
            comments.extend(dialect.inline(finding, fix, file));
        }
    }
    comments
}

/// Whether the `earlier` review read the file at `path`, with the contents that it has in `report`.
fn was_reviewed_as_it_is(path: &str, earlier: &Report, report: &Report) -> bool {
    let Some(before) = earlier.files.iter().find(|file| file.path == path) else { return false };
    let Some(now) = report.files.iter().find(|file| file.path == path) else { return false };
    before.coverage == Coverage::Reviewed && before.head_blob == now.head_blob
}

/// The run's answers to replies that are still there, and have not been answered yet.
fn answers<'a>(report: &Report, pull_state: &'a PullState, dialect: Dialect) -> Vec<(&'a Thread, Body)> {
    let mut answers = Vec::new();
    for answer in &report.answers {
        let Some(OwnThread { thread, .. }) = pull_state.latest_thread(&answer.finding) else { continue };
        let has_the_reply = thread.comments.iter().any(|comment| comment.id == answer.comment);
        if has_the_reply && !pull_state.is_answered(&answer.comment) {
            answers.push((thread, dialect.answer(answer)));
        }
    }
    answers
}

/// The open threads whose findings this run shows to be gone.
fn closings<'a>(report: &Report, pull_state: &'a PullState, dialect: Dialect) -> Vec<(&'a Thread, Body)> {
    let mut closings = Vec::new();
    for OwnThread { state, thread } in &pull_state.threads {
        let still_stands = report.findings.iter().any(|finding| finding.id == state.id);
        if !state.closed && !still_stands && can_clear(report, state.by_model) {
            closings.push((thread, dialect.closed(state, &thread.first().body, &report.head)));
        }
    }
    closings
}

fn summary_update(existing: Option<&Comment>, body: Body) -> Option<SummaryUpdate<'_>> {
    if existing.is_some_and(|comment| comment.body.trim() == body.to_string().trim()) {
        return None;
    }
    Some(SummaryUpdate { comment: existing.map(|comment| comment.id.as_str()), body })
}

/// Only what the next review builds on, since the report has to fit in the summary's marker.
fn for_next_review(report: &Report) -> Report {
    let mut kept = Report {
        fixes: Vec::new(),
        tests: None,
        agents: Vec::new(),
        notes: Vec::new(),
        answers: Vec::new(),
        usage: Usage::default(),
        ..report.clone()
    };
    for finding in &mut kept.findings {
        finding.proof.take_if(|proof| !proof.reproduced);
    }
    // A finding that the host had to drop withholds approval. One is kept, so that the next review
    // does not approve without reading the change again.
    kept.dropped.retain(|dropped| dropped.by == "host");
    kept.dropped.truncate(1);
    kept.dropped.extend(report.dropped.iter().filter(|dropped| dropped.by == Dropped::BY_WAIVER).cloned());
    kept
}
