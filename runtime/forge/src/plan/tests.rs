//! Tables of what is planned for a run, given what earlier runs and people left on the pull request.

use palisade_report::Severity::{Critical, Suggestion, Warning};
use palisade_report::{Answer, DiffFile, DiffLine, FORMAT, FileRecord, Isolation, Tier};

use super::*;
use crate::pull_state::Access;
use crate::{Pull, marker};

const ACCOUNT: &str = "palisade";
const PATH: &str = "cart.py";
const APPROVE: Options = Options { approve: true, shadow: false, dry_run: false, outrank_earlier: false };

fn finding(number: usize, severity: Severity, basis: Basis) -> Finding {
    Finding {
        id: format!("{number:012}"),
        agent: "correctness".into(),
        severity,
        path: PATH.into(),
        line: 1,
        also_at: Vec::new(),
        end_line: 1,
        title: "The total is wrong".into(),
        body: "It drops the last item.".into(),
        rule: None,
        basis,
        in_diff: true,
        excerpt: None,
        proof: None,
        history: Vec::new(),
    }
}

fn opinion(severity: Severity) -> Vec<Finding> {
    vec![finding(1, severity, Basis::Opinion)]
}

/// A complete review of one file, whose contents differ with each `push`.
fn report(push: u8, findings: Vec<Finding>) -> Report {
    let severities: Vec<Severity> = findings.iter().map(|finding| finding.severity).collect();
    let file = FileRecord {
        path: PATH.into(),
        old_path: None,
        added: 1,
        removed: 0,
        coverage: Coverage::Reviewed,
        reason: None,
        base_blob: None,
        head_blob: Some(format!("blob {push}")),
    };
    Report {
        format: FORMAT,
        verdict: Verdict::decide(&severities, &[file.coverage], false),
        tier: Tier::Full,
        base: "0".repeat(40),
        head: push.to_string().repeat(40),
        working_tree: false,
        description: None,
        skipped: None,
        files: vec![file],
        findings,
        tests: None,
        fixes: Vec::new(),
        agents: Vec::new(),
        usage: Usage::default(),
        dropped: Vec::new(),
        allowed: Vec::new(),
        answers: Vec::new(),
        failures: Vec::new(),
        notes: Vec::new(),
        isolation: Isolation { second_wall: true, reason: None },
        setup: String::new(),
        consulted: Default::default(),
    }
}

/// A comment whose id follows from its text, and so is unique within a test.
fn comment(author: &str, body: &str) -> Comment {
    let id = format!("{author}: {body}");
    Comment { id, author: author.into(), name: author.into(), body: body.into(), ..Comment::default() }
}

fn new_pull() -> PullState {
    let access = [("author", Access::Write), ("maintainer", Access::Write), ("stranger", Access::NoWrite)];
    PullState {
        account: ACCOUNT.into(),
        pull: Pull { author: "author".into(), ..Pull::default() },
        access: access.into_iter().map(|(name, access)| (name.to_owned(), access)).collect(),
        ..PullState::empty()
    }
}

fn plan_for<'a>(report: &Report, pull_state: &'a PullState, options: Options) -> PublishPlan<'a> {
    let line = DiffLine { old: None, new: Some(1), text: "total = 0".into() };
    let file = DiffFile { path: PATH.into(), old_path: None, hunks: vec![vec![line]] };
    plan(
        Source::Run(&Diff { format: FORMAT, pull: None, files: vec![file] }),
        report,
        pull_state,
        Dialect::default(),
        options,
    )
}

/// A new pull request, after `report` was published on it.
fn published(report: &Report) -> PullState {
    let empty = new_pull();
    let plan = plan_for(report, &empty, Options::default());
    let mut pull_state = new_pull();
    for inline in plan.new_threads {
        let first = comment(ACCOUNT, &inline.body.to_string());
        let state = first.marker(ACCOUNT, marker::FINDING).unwrap();
        pull_state.threads.push(OwnThread { state, thread: Thread { comments: vec![first], ..Thread::default() } });
    }
    // The summary links to the threads, so it is planned once they are there.
    let summary = plan_for(report, &pull_state, Options::default()).summary.unwrap().body;
    pull_state.comments.push(comment(ACCOUNT, &summary.to_string()));
    pull_state.stance = plan.stance.unwrap_or(Stance::Neutral);
    pull_state
}

#[test]
fn the_stance_on_a_first_run() {
    let shadow = Options { shadow: true, ..APPROVE };
    let forged = Report { verdict: Verdict::Approve, ..report(1, opinion(Critical)) };
    let withheld = Report { verdict: Verdict::Comment, ..report(1, Vec::new()) };
    for (case, report, options, is_fork, expected) in [
        ("clean", report(1, Vec::new()), APPROVE, false, Some(Stance::Approve)),
        ("clean, but not asked to approve", report(1, Vec::new()), Options::default(), false, None),
        ("clean, from a fork", report(1, Vec::new()), APPROVE, true, None),
        ("clean, in shadow mode", report(1, Vec::new()), shadow, false, None),
        ("the run withheld its approval", withheld, APPROVE, false, None),
        ("a warning", report(1, opinion(Warning)), APPROVE, false, None),
        ("critical", report(1, opinion(Critical)), APPROVE, false, Some(Stance::Block)),
        ("critical, in shadow mode", report(1, opinion(Critical)), shadow, false, None),
        ("critical, with a forged verdict", forged, APPROVE, false, Some(Stance::Block)),
    ] {
        let mut pull_state = new_pull();
        pull_state.pull.is_fork = is_fork;
        assert_eq!(plan_for(&report, &pull_state, options).stance, expected, "{case}");
    }
}

#[test]
fn which_findings_start_a_thread() {
    let outside_the_diff = vec![Finding { line: 9, end_line: 9, ..finding(1, Warning, Basis::Opinion) }];
    let many = (0..40).map(|number| finding(number, Warning, Basis::Opinion)).collect();
    let after = |findings| published(&report(1, findings));
    let mut closed = after(opinion(Warning));
    closed.threads[0].state.closed = true;
    for (case, pull_state, report, expected) in [
        ("a warning", new_pull(), report(1, opinion(Warning)), 1),
        ("a suggestion", new_pull(), report(1, opinion(Suggestion)), 0),
        ("outside the diff", new_pull(), report(1, outside_the_diff), 0),
        ("too many", new_pull(), report(1, many), MAX_THREADS),
        ("it has a thread", after(opinion(Warning)), report(2, opinion(Warning)), 0),
        ("it became more severe", after(opinion(Warning)), report(1, opinion(Critical)), 1),
        ("it came back", closed, report(1, opinion(Warning)), 1),
        ("its file was reviewed as it is", after(Vec::new()), report(1, opinion(Warning)), 0),
        ("its file has changed", after(Vec::new()), report(2, opinion(Warning)), 1),
    ] {
        assert_eq!(plan_for(&report, &pull_state, APPROVE).new_threads.len(), expected, "{case}");
    }
}

#[test]
fn publishing_the_same_run_again_does_nothing() {
    let report = report(1, opinion(Critical));
    let pull_state = published(&report);
    let plan = plan_for(&report, &pull_state, Options::default());
    assert!(plan.new_threads.is_empty() && plan.answers.is_empty() && plan.closings.is_empty());
    assert!(plan.stance.is_none() && plan.summary.is_none() && plan.blocks);
}

#[test]
fn who_may_dismiss_a_finding() {
    for (severity, basis, person, is_dismissed) in [
        (Warning, Basis::Opinion, "author", true),
        (Warning, Basis::Rule, "maintainer", true),
        (Warning, Basis::Opinion, "stranger", false),
        (Critical, Basis::Opinion, "author", false),
        (Critical, Basis::Opinion, "maintainer", true),
        (Critical, Basis::Rule, "maintainer", false),
        (Critical, Basis::Test, "maintainer", false),
    ] {
        let report = report(1, vec![finding(1, severity, basis)]);
        let mut pull_state = published(&report);
        pull_state.threads[0].thread.comments.push(comment(person, "Won't fix: it is meant so"));
        let case = format!("{severity} {basis} {person}");
        assert_eq!(without_dismissed_findings(&report, &pull_state).findings.is_empty(), is_dismissed, "{case}");
        assert_eq!(plan_for(&report, &pull_state, APPROVE).blocks, severity == Critical && !is_dismissed, "{case}");
    }
}

#[test]
fn who_may_break_the_glass_and_for_which_commit() {
    for (person, words, push, blocks) in [
        ("maintainer", "Break glass: the site is down", 1, false),
        ("maintainer", "/break-glass", 1, false),
        ("maintainer", "break glass", 2, true),
        ("maintainer", "Break glass is wrong here", 1, true),
        ("author", "break glass", 1, true),
        ("stranger", "break glass", 1, true),
        ("someone of unknown access", "break glass", 1, true),
    ] {
        let mut pull_state = published(&report(1, opinion(Critical)));
        pull_state.comments.push(comment(person, words));
        let plan = plan_for(&report(push, opinion(Critical)), &pull_state, Options::default());
        assert_eq!(plan.blocks, blocks, "{person}: {words}, at push {push}");
    }
}

#[test]
fn only_a_review_that_could_have_found_it_again_clears_a_finding() {
    let clean = report(2, Vec::new());
    let failed = Report { failures: vec!["the provider is down".into()], ..clean.clone() };
    let mut rules_only = clean.clone();
    rules_only.files[0].coverage = Coverage::RulesOnly;
    for (case, basis, later, clears) in [
        ("a full review", Basis::Opinion, &clean, true),
        ("an outage", Basis::Rule, &failed, false),
        ("no model, after a model's finding", Basis::Opinion, &rules_only, false),
        ("no model, after a rule's finding", Basis::Rule, &rules_only, true),
    ] {
        let pull_state = published(&report(1, vec![finding(1, Critical, basis)]));
        let plan = plan_for(later, &pull_state, Options::default());
        assert_eq!((plan.closings.len(), plan.blocks), (usize::from(clears), !clears), "{case}");
    }
}

#[test]
fn a_reply_is_answered_once() {
    let mut report = report(1, opinion(Warning));
    let mut pull_state = published(&report);
    let reply = comment("author", "Why?");
    let finding = report.findings[0].id.clone();
    report.answers.push(Answer { finding, comment: reply.id.clone(), conceded: false, reason: "It fails.".into() });
    assert!(plan_for(&report, &pull_state, APPROVE).answers.is_empty(), "the reply is not there");

    pull_state.threads[0].thread.comments.push(reply);
    let answer = plan_for(&report, &pull_state, APPROVE).answers[0].1.to_string();
    assert!(answer.contains("This still stands"), "{answer}");

    pull_state.threads[0].thread.comments.push(comment(ACCOUNT, &answer));
    assert!(plan_for(&report, &pull_state, APPROVE).answers.is_empty(), "it is answered");
}
