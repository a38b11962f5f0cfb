//! Words the parts of a report that several renderings share, so that they all say the same.
//!
//! What is returned is plain text that may be untrusted. The rendering that shows it makes it inert.

use std::collections::BTreeSet;

use crate::{Counts, Coverage, Finding, Fix, Report, Severity, TestRun, Usage, Verification, count};

/// How many tests of each kind a rendering names.
const TESTS_NAMED: usize = 10;

pub(super) fn fix_for<'a>(report: &'a Report, finding: &Finding) -> Option<&'a Fix> {
    report.fixes.iter().find(|fix| fix.finding == finding.id)
}

/// Where a finding is, as `path:3` or `path:3-5`.
pub(super) fn place(finding: &Finding) -> String {
    let end = if finding.end_line > finding.line { format!("-{}", finding.end_line) } else { String::new() };
    format!("{}:{}{end}", finding.path, finding.line)
}

/// What follows a finding's body: its other places, and what was done to it.
pub(super) fn addenda(finding: &Finding) -> Vec<String> {
    let places: Vec<String> = finding.also_at.iter().map(ToString::to_string).collect();
    let also_at = if places.is_empty() { None } else { Some(format!("also at {}", places.join(", "))) };
    also_at.into_iter().chain(finding.history.iter().cloned()).collect()
}

/// Who reported a finding, under which rule, and its id.
pub(super) fn credit(finding: &Finding) -> String {
    let rule = finding.rule.as_ref().map(|rule| format!(", rule {rule}")).unwrap_or_default();
    let outside = if finding.in_diff { "" } else { ", outside the diff" };
    format!("{}{rule}, id {}{outside}", finding.agent, finding.id)
}

/// Such as `1 critical finding, 2 warnings`.
pub(super) fn findings_summary(report: &Report) -> String {
    let of = |severity| report.findings.iter().filter(|finding| finding.severity == severity).count();
    let parts = [
        (Severity::Critical, "critical finding"),
        (Severity::Warning, "warning"),
        (Severity::Suggestion, "suggestion"),
    ];
    let parts: Vec<String> = parts
        .into_iter()
        .filter(|(severity, _)| of(*severity) > 0)
        .map(|(severity, noun)| count(of(severity), noun))
        .collect();
    if parts.is_empty() { "no findings".into() } else { parts.join(", ") }
}

/// Such as `3 files (2 reviewed, 1 skipped), lite tier`.
pub(super) fn coverage_summary(report: &Report) -> String {
    let parts: Vec<String> = [Coverage::Reviewed, Coverage::RulesOnly, Coverage::Skipped, Coverage::Failed]
        .into_iter()
        .map(|coverage| (report.files.iter().filter(|file| file.coverage == coverage).count(), coverage))
        .filter(|(number, _)| *number > 0)
        .map(|(number, coverage)| format!("{number} {coverage}"))
        .collect();
    let detail = if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) };
    format!("{}{detail}, {} tier", count(report.files.len(), "file"), report.tier)
}

/// Tokens and cost in words.
pub fn usage_summary(usage: &Usage) -> String {
    if usage.calls == 0 {
        return "no model calls".into();
    }
    let cost = usage.cost_usd.map_or("cost unknown".into(), |cost| format!("${cost:.4}"));
    let Usage { input_tokens, cached_tokens, output_tokens, calls, .. } = usage;
    format!(
        "{}, {input_tokens} tokens in ({cached_tokens} cached), {output_tokens} out, {cost}",
        count(*calls as usize, "model call")
    )
}

/// The lines that say what a verification saw, after its reason.
pub(super) fn evidence(verification: &Verification) -> Vec<String> {
    let Verification { before, after, fixed, broken, unsupported, missing, flaky, denials, runtime, .. } = verification;
    let place = verification.backend.place();
    let mut lines = Vec::new();
    if *before != Counts::default() || *after != Counts::default() {
        lines.push(format!("before: {before}; after: {after}"));
        if let Some(runtime) = runtime {
            lines.push(format!("run by {runtime}, {place}"));
        }
        if verification.files_left_out > 0 {
            lines.push(format!(
                "left out: {} whose imports do not lead to it",
                count(verification.files_left_out, "test file")
            ));
        }
    }
    let unrelated = unsupported.iter().filter(|id| missing.iter().all(|missing| missing.test != **id)).cloned();
    let did_not_run = missing.iter().map(|missing| format!("{} ({})", missing.test, missing.reason));
    let cannot_run = format!("cannot run {place}");
    let lists = [
        ("fixed", fixed.clone()),
        ("broken", broken.clone()),
        ("flaky", flaky.clone()),
        (cannot_run.as_str(), unrelated.collect()),
        ("missing", did_not_run.collect()),
    ];
    for (label, tests) in lists {
        lines.extend(tests.iter().take(TESTS_NAMED).map(|test| format!("{label}: {test}")));
        if tests.len() > TESTS_NAMED {
            lines.push(format!("{label}: {} more, which the JSON output lists", tests.len() - TESTS_NAMED));
        }
    }
    let remedies: BTreeSet<&String> = missing.iter().map(|missing| &missing.remedy).collect();
    lines.extend(remedies.iter().map(|remedy| format!("for the missing tests: {remedy}")));
    lines.extend(denials.iter().map(|denial| format!("tests were {denial}")));
    lines
}

/// A fix's evidence, with what it cannot be combined with.
pub(super) fn fix_evidence(fix: &Fix) -> Vec<String> {
    let mut lines = evidence(&fix.verification);
    if fix.checked {
        lines.push("read by a second agent".to_owned());
    }
    if !fix.conflicts.is_empty() {
        lines.push(format!("conflicts with the fix for {}", fix.conflicts.join(", ")));
    }
    lines
}

/// What the tests showed, other than the failures that are findings.
fn test_remarks(run: &TestRun) -> Vec<(&'static str, String)> {
    let mut remarks = Vec::new();
    if let Some((totals, runtime)) = run.totals().zip(run.runtime.as_ref()) {
        remarks.push(("tests", format!("{totals} ({runtime}, {})", run.backend.place())));
    }
    if let Some(first) = run.unsupported.first() {
        let (tests, place) = (count(run.unsupported.len(), "test"), run.backend.place());
        remarks.push(("tests", format!("{tests} cannot run {place}, such as {} ({})", first.test, first.error)));
    }
    let weakened =
        run.weakened.iter().map(|it| format!("{} as it was in the base fails with this change: {}", it.test, it.error));
    let unrun = run.unrun_lines.iter().map(|it| format!("no test that ran here runs {}:{}", it.path, it.listed()));
    let lists: [(&str, Vec<String>); 4] = [
        ("weakened", weakened.collect()),
        (
            "not run",
            run.no_longer_run.iter().map(|test| format!("{test} passes in the base, and no longer runs")).collect(),
        ),
        ("flaky", run.flaky.iter().map(|test| format!("{test} both passes and fails on the same code")).collect()),
        ("untested", unrun.collect()),
    ];
    for (label, lines) in lists {
        remarks.extend(lines.iter().take(TESTS_NAMED).map(|line| (label, line.clone())));
        if lines.len() > TESTS_NAMED {
            remarks.push((label, format!("{} more, which the JSON output lists", lines.len() - TESTS_NAMED)));
        }
    }
    remarks
}

/// Everything besides findings that a reader should see, each under a label.
pub(super) fn remarks(report: &Report) -> Vec<(&'static str, String)> {
    let mut remarks: Vec<_> = report.failures.iter().map(|failure| ("failed", failure.clone())).collect();
    remarks.extend(report.tests.iter().flat_map(test_remarks));
    for agent in &report.agents {
        remarks.extend(agent.denials.iter().map(|denial| ("policy", format!("{} was {denial}", agent.name))));
    }
    for allowed in &report.allowed {
        remarks.push((
            "allowed",
            format!(
                "{}:{} holds a credential ({}) that is marked as allowed",
                allowed.path, allowed.line, allowed.kind
            ),
        ));
    }
    for dropped in &report.dropped {
        remarks.push((
            "dropped",
            format!("{} \"{}\", by {}: {}", place(&dropped.finding), dropped.finding.title, dropped.by, dropped.reason),
        ));
    }
    if let Some(reason) = &report.isolation.reason {
        remarks.push(("isolation", format!("guests ran without the second wall: {reason}")));
    }
    remarks.extend(report.notes.iter().map(|note| ("note", note.clone())));
    remarks
}
