//! `palisade fix`: fixers without a review.

use std::collections::BTreeMap;

use palisade_report::{Basis, Finding, Repairs, Report, Severity, count, shorten};

use crate::context::Context;
use crate::pipeline::{Request, prepare};
use crate::site::Site;
use crate::{Error, Result, assemble, earlier, fixes, ledger};

const FAILURES_SHOWN: usize = 5;

/// What to repair beside the request's linter results. With nothing at all, it is the failing tests.
#[derive(Default)]
pub struct Targets {
    /// The findings of an earlier review.
    pub findings: Vec<Finding>,
    /// What a person asks for.
    pub instruction: Option<String>,
    /// Whether to repair the tests that fail.
    pub tests: bool,
}

/// Has fixers work on `targets` in the head of the request's change.
#[tracing::instrument(skip_all)]
pub async fn repair(mut request: Request, targets: Targets) -> Result<Repairs> {
    let (linters, options) = (std::mem::take(&mut request.linters), request.fix.clone().unwrap_or_default());
    let (context, _) = prepare(request).await?;
    if !context.has_model() && linters.is_empty() {
        return Err(Error::Setup(
            "this needs a model, as all but a linter's own fixes do; set ANTHROPIC_API_KEY or OPENAI_API_KEY, or pass --model".into(),
        ));
    }
    let work = async {
        let view = context.view(&context.settings.policy.any_agent().grants);
        linters.iter().try_for_each(|results| results.report(&context, &view, true))?;
        for mut finding in targets.findings {
            if Site::open(&context.change, &view, &finding.path)?
                .is_some_and(|site| earlier::relocate(&site, &mut finding))
            {
                let mut ledger = context.ledger.lock().unwrap();
                ledger.inherit(&finding);
                ledger.add(finding, Vec::new(), true);
            } else {
                context.note(format!(
                    "left out \"{}\", whose lines in {} have changed or are hidden",
                    finding.title, finding.path
                ));
            }
        }
        if let Some(text) = &targets.instruction {
            add(&context, "instruction", "", text.lines().next().unwrap_or_default(), text);
        }
        if targets.tests {
            failing_tests(&context, &options).await?;
        }
        fixes::propose(&context, &options, true).await
    };
    let result = context.unless_fatal(work).await;
    context.worker.stop().await;
    result?;
    context.notes.lock().unwrap().retain(|note| !note.starts_with("only rules ran"));
    let notes = context.notes.lock().unwrap().iter().map(|note| palisade_change::secrets::mask_text(note)).collect();
    let Report { format, findings, fixes, agents, usage, failures, .. } = assemble::report(&context);
    Ok(Repairs { format, findings, fixes, agents, usage, failures, notes })
}

fn add(context: &Context, source: &str, path: &str, title: &str, body: &str) {
    let finding = ledger::finding(source, Basis::Rule, Severity::Warning, path, (1, 1), title, body);
    context.ledger.lock().unwrap().add(finding, Vec::new(), false);
}

/// The failures in one file often have one cause, so each file is one finding.
async fn failing_tests(context: &Context, options: &palisade_verify::Options) -> Result<()> {
    let (tests, obstacles) = fixes::set_up(context, options)?.verifier.tests().await?;
    if tests.iter().all(|test| matches!(test.outcome, "unsupported" | "skipped")) {
        let why = obstacles.first().or(tests.first().map(|test| &test.output)).map_or("none was found", String::as_str);
        return Err(Error::Setup(format!("no test can run here: {why}")));
    }
    obstacles.into_iter().for_each(|obstacle| context.note(obstacle));
    let mut by_file = BTreeMap::<&str, Vec<String>>::new();
    for test in tests.iter().filter(|test| test.outcome == "failed") {
        by_file.entry(test.id.split("::").next().unwrap_or_default()).or_default().push(format!(
            "{}\n{}",
            test.id,
            shorten(&test.output, 1100)
        ));
    }
    if by_file.is_empty() {
        context.note("no test fails here".into());
    }
    for (file, failures) in by_file {
        let shown = failures[..failures.len().min(FAILURES_SHOWN)].join("\n\n");
        add(context, "tests", file, &format!("Make {} pass", count(failures.len(), "failing test")), &shown);
    }
    Ok(())
}
