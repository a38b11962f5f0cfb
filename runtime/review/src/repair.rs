//! `palisade fix`: the fixers' stage without a review. Its findings come from the user or from the tests.

use std::collections::BTreeMap;

use palisade_agent::{Executor, SourceFile, new_finding};
use palisade_report::{Basis, Finding, Repairs, Report, Severity, count, shorten};
use palisade_secrets::Masked;
use palisade_verify::Verifier;

use crate::error::{Error, Result};
use crate::instruments::Instruments;
use crate::plan::{Plan, earlier};
use crate::request::Request;
use crate::sarif::Scope;
use crate::session::{Evidence, Session};
use crate::stages::{fixers, report, rules};
use crate::subject::Subject;

const FAILURES_SHOWN: usize = 5;
const MAX_OUTPUT_SHOWN: usize = 1100;

/// What to repair beside the request's linter results.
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
pub async fn repair(request: Request, targets: Targets) -> Result<Masked<Repairs>> {
    let (sandbox, observer, started) = (request.sandbox.clone(), request.observer.clone(), request.started);
    let subject = Subject::read(Request { testing: Some(request.testing.unwrap_or_default()), fix: true, ..request })?;
    if !subject.has_model() && subject.linters.is_empty() {
        return Err(Error::Setup(
            "this needs a model, as all but a linter's own fixes do; set ANTHROPIC_API_KEY or OPENAI_API_KEY, or pass --model".into(),
        ));
    }
    let plan = Plan::of(&subject)?;
    let instruments = Instruments::new(&subject, sandbox, observer, started)?;
    let session = Session::start(&subject, &plan, instruments, Evidence::default()).await?;

    let Session { executor, fixes, .. } = &session;
    let stages = async {
        rules::add_linter_results(&subject, Scope::Anywhere, executor)?;
        add_earlier_findings(&subject, targets.findings, executor)?;
        if let Some(text) = &targets.instruction {
            add(executor, "instruction", "", text.lines().next().unwrap_or_default(), text);
        }
        if targets.tests
            && let Some(fixes) = fixes
        {
            add_failing_tests(&fixes.verifier, executor).await?;
        }
        fixers::run(&subject, executor, fixes.as_ref(), fixers::Wanted::All).await
    };
    let fixes = executor.log().unless_stopped(stages).await;
    let results = session.finish().await;

    // A report adds notes about a review, and there was none.
    let notes = results.log.notes.iter().cloned().collect();
    let Report { format, findings, fixes, agents, usage, failures, .. } =
        report::assemble(&subject, &plan, results, None, fixes??).into_inner();
    Ok(subject.models.mask(Repairs { format, findings, fixes, agents, usage, failures, notes }))
}

fn add_earlier_findings(subject: &Subject, findings: Vec<Finding>, executor: &Executor) -> Result<()> {
    let view = subject.material.common_view();
    for mut finding in findings {
        let file = SourceFile::open(subject.change(), &view, &finding.path)?;
        if file.is_some_and(|file| earlier::relocate(&file, &mut finding)) {
            executor.ledger().inherit_id(&finding);
            executor.ledger().carry(finding);
        } else {
            let Finding { title, path, .. } = finding;
            executor.log().note(format!("left out \"{title}\", whose lines in {path} have changed or are hidden"));
        }
    }
    Ok(())
}

/// The failures in one file often have one cause, so each file is one finding.
async fn add_failing_tests(verifier: &Verifier, executor: &Executor) -> Result<()> {
    let (tests, obstacles) = verifier.tests().await?.into_inner();
    if tests.iter().all(|test| matches!(test.outcome.as_str(), "unsupported" | "skipped")) {
        let why = obstacles.first().or(tests.first().map(|test| &test.output)).map_or("none was found", String::as_str);
        return Err(Error::Setup(format!("no test can run here: {why}")));
    }
    executor.log().lock().notes.extend(obstacles);
    let mut by_file = BTreeMap::<&str, Vec<String>>::new();
    for test in tests.iter().filter(|test| test.outcome == "failed") {
        let file = test.id.split("::").next().unwrap_or_default();
        by_file.entry(file).or_default().push(format!("{}\n{}", test.id, shorten(&test.output, MAX_OUTPUT_SHOWN)));
    }
    if by_file.is_empty() {
        executor.log().note("no test fails here");
    }
    for (file, failures) in by_file {
        let shown = failures[..failures.len().min(FAILURES_SHOWN)].join("\n\n");
        add(executor, "tests", file, &format!("Make {} pass", count(failures.len(), "failing test")), &shown);
    }
    Ok(())
}

/// Adds a finding that stands for a piece of work, and not for a place in the code.
fn add(executor: &Executor, source: &str, path: &str, title: &str, body: &str) {
    executor.ledger().add(new_finding(source, Basis::Rule, Severity::Warning, path, (1, 1), title, body), Vec::new());
}
