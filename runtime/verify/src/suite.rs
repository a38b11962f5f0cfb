//! What a run of a project's tests is asked for, and what it shows.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use palisade_report::Denial;
use palisade_sandbox as sandbox;

use crate::journal::{Outcome, TestResult};

pub(crate) const LEAST_PATIENCE: Duration = Duration::from_secs(10);
pub(crate) const MAX_HANGS: usize = 3;

/// How many instances run at once. Each takes a core and may take all its memory.
pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(8)
}

/// What one run of a suite showed.
#[derive(Debug, Clone, Default)]
pub struct Suite {
    pub(crate) results: BTreeMap<String, TestResult>,
    /// Files that serve the tests alone, whatever their names.
    pub(crate) helpers: BTreeSet<String>,
    /// The project's modules that hide an installed one of the same name.
    pub(crate) shadows: BTreeSet<String>,
    /// Why some tests may not have had their turn.
    pub(crate) cut_short: Option<String>,
    pub(crate) denials: Vec<Denial>,
    /// The longest that it can have gone without a sign of life.
    pub(crate) longest_step: Duration,
}

impl Suite {
    /// The result of a test or, if it never ran, of the file or folder that did not load.
    pub(crate) fn result_for(&self, id: &str) -> Option<&TestResult> {
        let file = id.split("::").next().unwrap_or_default();
        let holders = palisade_report::path_and_parents(file).chain([".", ""]);
        self.results
            .get(id)
            .or_else(|| holders.filter_map(|holder| self.results.get(holder)).find(|result| result.loading))
    }

    pub(crate) fn outcome(&self, id: &str) -> Option<Outcome> {
        self.result_for(id).map(|result| result.outcome)
    }

    /// How long a later run may be silent before a test counts as hung.
    pub(crate) fn patience(&self) -> Duration {
        LEAST_PATIENCE.max(self.longest_step * 10)
    }

    /// Of two results under one id, the worse stands.
    pub(crate) fn record(&mut self, result: TestResult) {
        if self.results.get(&result.id).is_none_or(|earlier| earlier.outcome < result.outcome) {
            self.results.insert(result.id.clone(), result);
        }
    }
}

/// Which tests to run, and how.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub(crate) only: Option<&'a [String]>,
    pub(crate) patience: Duration,
    pub(crate) data_files: bool,
}

pub(crate) fn describe(outcome: &sandbox::Outcome) -> (Outcome, &'static str) {
    match outcome {
        sandbox::Outcome::TimedOut => (Outcome::Hung, "hung, and was stopped"),
        sandbox::Outcome::OutOfFuel => (Outcome::Hung, "ran out of fuel"),
        sandbox::Outcome::OutOfMemory => (Outcome::Crashed, "ran out of memory"),
        sandbox::Outcome::Exited(_) => (Outcome::Crashed, "ended the process"),
        _ => (Outcome::Crashed, "crashed"),
    }
}
