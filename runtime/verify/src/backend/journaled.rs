//! Runs a suite in a program that writes a journal.
//!
//! A test that hangs or crashes ends its instance, and the remaining tests go on in a new one.

use std::time::{Duration, Instant};

use palisade_change::View;
use palisade_sandbox::{self as sandbox, Finished};

use super::Project;
use super::endings::{MAX_HANGS, describe, interrupted, with_last_output};
use super::journal::{self, LastState, RunnerPlan};
use crate::error::Error;
use crate::results::{Outcome, Selection, Suite, TestResult};

/// After this many instances, a run is given up.
const MAX_INSTANCES: usize = 25;

/// A program that writes a journal, set up for one project.
pub(super) trait Journaled: Sync {
    fn project(&self) -> &Project;

    /// Runs one instance in `view`, and returns how it ended, with its journal. It is stopped when
    /// that has not grown for as long as `patience`. The paths in `plan` are those of WASI.
    fn instance(
        &self,
        view: &View,
        plan: RunnerPlan,
        patience: Duration,
    ) -> impl Future<Output = Result<Finished, Error>> + Send;
}

/// Starts instances until the framework returns, or the run has to be given up.
pub(super) async fn run_to_end(runner: &impl Journaled, view: &View, selection: Selection<'_>) -> Result<Suite, Error> {
    let mut suite = Suite::default();
    let mut hangs = 0;
    for _ in 0..MAX_INSTANCES {
        let (known, started) = (suite.results.len(), Instant::now());
        let nonce = journal::nonce()?;
        let finished =
            runner.instance(view, plan(runner.project(), selection, &suite, &nonce), selection.hang_timeout).await?;
        let events = journal::events(&finished.journal, &nonce).collect();
        let LastState { running, probes, code } = journal::replay(events, started.elapsed(), &mut suite);
        for denial in &finished.denials {
            denial.clone().add_to(&mut suite.denials);
        }

        let limit_was_shared = suite.results.len() > known
            && matches!(finished.outcome, sandbox::Outcome::OutOfFuel | sandbox::Outcome::OutOfMemory);
        match (running, code) {
            // These are pytest's codes for all passed, some failed, and nothing to run.
            (None, Some(0 | 1 | 5)) => return Ok(suite),
            (None, _) => {
                // A result for the whole root is the runner's own account of why nothing loaded.
                if !suite.results.contains_key("") && !suite.results.contains_key(&runner.project().root.folder) {
                    let ending = if code.is_some() { "stopped" } else { describe(&finished.outcome) };
                    suite.cut_short = Some(format!("the test run {}", with_last_output(ending, &finished)));
                }
                return Ok(suite);
            }
            // The test runs again in a new instance, because earlier tests had used up part of the limit.
            (Some(_), _) if limit_was_shared => {}
            (Some(id), _) => {
                let result = interrupted(&id, &finished.outcome);
                suite.record(TestResult { loading: !id.contains("::"), probes, ..result });
            }
        }
        if interrupted("", &finished.outcome).outcome == Outcome::Hung {
            hangs += 1;
        }
        if hangs == MAX_HANGS || finished.denials.iter().any(|denial| denial.key.as_deref() == Some("time")) {
            break;
        }
    }
    suite.cut_short = Some("the tests ran out of time, or too many of them hung or crashed".into());
    Ok(suite)
}

/// The plan of an instance that is to run the tests which have no result in `so_far`.
fn plan<'a>(project: &'a Project, selection: Selection<'a>, so_far: &'a Suite, nonce: &'a str) -> RunnerPlan<'a> {
    RunnerPlan {
        journal: "/journal/events",
        nonce,
        arguments: &project.root.arguments,
        only: selection.only,
        done: so_far.results.keys().chain(selection.left_out).map(String::as_str).collect(),
        stop_after: selection.stop_after,
        data_files: selection.data_files,
        has_probes: selection.has_probes,
        oldest: project.root.oldest_version,
        tree: "/work",
        root: &project.root.folder,
        nested: &project.root.nested,
        import_paths: &project.dependencies.import_paths,
        original: None,
        sockets: None,
    }
}
