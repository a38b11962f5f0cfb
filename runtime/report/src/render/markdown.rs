//! The report as Markdown.

use super::{coverage_summary, credit, findings_summary, fix_evidence, fix_for, place, remarks, usage_summary};
use crate::inert::{markdown_code, markdown_fence, markdown_line, markdown_text};
use crate::{Finding, Report, Severity};

/// Renders a report.
pub fn markdown(report: &Report) -> String {
    let mut out = format!(
        "## Palisade: {}\n\nFound {} in {}.\n\n",
        report.verdict,
        findings_summary(report),
        coverage_summary(report)
    );
    let (suggestions, serious): (Vec<_>, Vec<_>) =
        report.findings.iter().partition(|finding| finding.severity == Severity::Suggestion);
    out.extend(serious.iter().map(|finding| finding_markdown(report, finding)));
    if !suggestions.is_empty() {
        out += &folded(
            "Suggestions",
            &suggestions.iter().map(|finding| finding_markdown(report, finding)).collect::<String>(),
        );
    }
    let remarks: String =
        remarks(report).iter().map(|(label, remark)| format!("- **{label}**: {}\n", markdown_line(remark))).collect();
    if !remarks.is_empty() {
        out += &format!("### Remarks\n\n{remarks}\n");
    }
    let files = report.files.iter().map(|file| {
        let reason = file.reason.as_ref().map(|reason| format!(": {}", markdown_line(reason))).unwrap_or_default();
        format!("- {} (+{} -{}) {}{reason}\n", markdown_code(&file.path), file.added, file.removed, file.coverage)
    });
    out + &folded("Files", &files.collect::<String>()) + &markdown_line(&usage_summary(&report.usage)) + "\n"
}

fn folded(summary: &str, body: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{}\n\n</details>\n\n", body.trim_end())
}

fn finding_markdown(report: &Report, finding: &Finding) -> String {
    let mut out = format!("### {}: {}\n\n", finding.severity, markdown_line(&finding.title));
    out += &format!("{} ({})\n\n", markdown_code(&place(finding)), markdown_line(&credit(finding)));
    if let Some(excerpt) = &finding.excerpt {
        let lines: String = (excerpt.first_line..)
            .zip(&excerpt.lines)
            .map(|(number, line)| format!("{number:>4} | {line}\n"))
            .collect();
        out += &format!("{}\n", markdown_fence("", &lines));
    }
    out.extend([&finding.body].into_iter().chain(&finding.history).map(|text| markdown_text(text) + "\n"));
    if let Some(proof) = &finding.proof {
        out += &format!("**Test:** {}\n\n", markdown_line(&proof.summary()));
        if proof.reproduced {
            out += &format!(
                "{}\n\n{}\n{}\n",
                markdown_code(&proof.path),
                markdown_fence("", &proof.test),
                markdown_fence("", &proof.output)
            );
        }
    }
    if let Some(fix) = fix_for(report, finding) {
        let verification = &fix.verification;
        let label =
            if verification.status.is_proposed() { "Proposed fix" } else { "A fix was tried and is not proposed" };
        out += &format!("**{label}: {}.** {}\n\n", verification.status, markdown_line(&verification.reason));
        out.extend(fix_evidence(fix).iter().map(|line| format!("- {}\n", markdown_line(line))));
        out.push('\n');
        if verification.status.is_proposed() {
            out += &format!("{}\n", markdown_fence("diff", &fix.patch));
        }
    }
    out
}
