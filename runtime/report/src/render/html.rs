//! Renders a report as one HTML page that loads nothing and runs nothing.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::phrases::{
    addenda, coverage_summary, credit, findings_summary, fix_evidence, fix_for, place, remarks, usage_summary,
};
use super::prose::markdown_as_html;
use crate::inert::{line, output};
use crate::{Diff, DiffFile, DiffLine, Finding, Report};

/// The line of the diff under which a finding goes.
fn anchor<'a>(file: Option<&'a DiffFile>, finding: &Finding) -> Option<&'a DiffLine> {
    file?.lines(finding.line, finding.end_line).pop()
}

/// Renders a report, with its findings on `diff`.
pub fn html(report: &Report, diff: &Diff) -> String {
    let file_of = |path: &str| diff.files.iter().find(|file| file.path == path);
    let elsewhere: Vec<_> =
        report.findings.iter().filter(|finding| anchor(file_of(&finding.path), finding).is_none()).collect();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Palisade: " (report.verdict) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 class=(report.verdict) { "Palisade: " span.tone { (report.verdict) } }
                p { "Found " (findings_summary(report)) " in " (coverage_summary(report)) "." }
                p.dim { (usage_summary(&report.usage)) }
                ul { @for finding in &report.findings {
                    li class=(finding.severity) { span.tone { (finding.severity) } " " a href={ "#f" (finding.id) } { (line(&finding.title)) } }
                } }
                h2 { "The change" }
                @for record in &report.files {
                    @let file = file_of(&record.path);
                    @let own: Vec<_> = report.findings.iter().filter(|finding| finding.path == record.path).map(|finding| (finding, anchor(file, finding))).collect();
                    details.file open[!own.is_empty()] {
                        summary {
                            code { (line(&record.path)) }
                            span.dim { " +" (record.added) " -" (record.removed) ", " (record.coverage) @if let Some(reason) = &record.reason { ": " (line(reason)) } }
                        }
                        @for hunk in file.iter().flat_map(|file| &file.hunks) { div.hunk { @for row in hunk {
                            (diff_row(row))
                            @for (finding, _) in own.iter().filter(|(_, at)| *at == Some(row)) { (card(report, finding, false)) }
                        } } }
                    }
                }
                @if !elsewhere.is_empty() { h2 { "Outside the diff" } }
                @for finding in elsewhere { (card(report, finding, true)) }
                h2 { "Agents" }
                (timeline(report))
                @let remarks = remarks(report);
                @if !remarks.is_empty() { h2 { "Remarks" } }
                ul { @for (label, remark) in remarks { li { b { (label) } " " (line(&remark)) } } }
            }
        }
    };
    page.into_string()
}

fn diff_row(row: &DiffLine) -> Markup {
    let mark = if row.old.is_none() {
        "+"
    } else if row.new.is_none() {
        "-"
    } else {
        " "
    };
    html! {
        div.row.added[row.old.is_none()].removed[row.new.is_none()] {
            @for number in [row.old, row.new] { span { @if let Some(number) = number { (number) } } }
            div { (mark) (line(&row.text)) }
        }
    }
}

/// One finding, with its proof and its fix. `with_lines` adds its excerpt, for where no diff shows it.
fn card(report: &Report, finding: &Finding, with_lines: bool) -> Markup {
    html! {
        article class=(finding.severity) id={ "f" (finding.id) } {
            h3 { span.tone { (finding.severity) } " " (line(&finding.title)) }
            p.dim { (line(&place(finding))) " (" (line(&credit(finding))) ")" }
            @if let Some(excerpt) = &finding.excerpt { @if with_lines { pre { (output(&excerpt.lines.join("\n"))) } } }
            @for text in [&finding.body].into_iter().chain(&addenda(finding)) { (markdown_as_html(text)) }
            @if let Some(proof) = &finding.proof {
                details open[proof.reproduced] {
                    summary { b { "Test" } " " (line(&proof.path)) ", " (line(&proof.summary())) }
                    pre { (output(&proof.test)) }
                    pre { (output(&proof.output)) }
                }
            }
            @if let Some(fix) = fix_for(report, finding) {
                @let (status, is_proposed) = (fix.verification.status, fix.verification.status.is_proposed());
                p { b { @if is_proposed { "Proposed fix: " } @else { "A fix was tried and is not proposed: " } (status) } "; " (line(&fix.verification.reason)) }
                p.dim { (output(&fix_evidence(fix).join("\n"))) }
                @if is_proposed { pre { @for text in fix.patch.lines() {
                    div.added[text.starts_with('+')].removed[text.starts_with('-')] { (line(text)) }
                } } }
            }
        }
    }
}

fn timeline(report: &Report) -> Markup {
    let total = report.agent_millis().max(1);
    let share = |millis: u64| format!("{:.1}%", millis as f64 * 100.0 / total as f64);
    html! {
        table {
            tr { @for heading in ["Agent", "Outcome", "Timeline", "Time", "Fuel", "Models"] { th { (heading) } } }
            @for agent in &report.agents { tr {
                td { (line(&agent.name)) @if let Some(part) = agent.part { " " (part) } }
                td { (agent.outcome) @if let Some(error) = &agent.error { div.dim { (line(error)) } } }
                td.track { div.bar style={ "margin-left:" (share(agent.start_millis)) ";width:" (share(agent.millis)) } {} }
                td { (format!("{:.2}\u{a0}s", agent.millis as f64 / 1000.0)) }
                td { (agent.fuel) }
                td { (usage_summary(&agent.usage)) div.dim { (line(&agent.models.join(", "))) } }
            } }
        }
    }
}
