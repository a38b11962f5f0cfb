//! The terms in which a back end is asked for a run of tests, and in which it reports the results.
//!
//! They are the same for every language. A runner's journal holds [`TestResult`] as JSON, so the
//! names of its fields and of its enums' variants are a fixed format.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use palisade_report::{Backend, Denial};
use serde::{Deserialize, Serialize};

/// A test is never taken to hang before it has been silent for this long.
pub(crate) const MIN_HANG_TIMEOUT: Duration = Duration::from_secs(10);

/// How a test ended, from best to worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Passed,
    #[default]
    Skipped,
    /// It needs something that the sandbox lacks.
    Unsupported,
    Failed,
    /// It ended the instance that was running it.
    #[serde(skip)]
    Crashed,
    /// It was stopped, because it ran out of time or fuel.
    #[serde(skip)]
    Hung,
}

impl Outcome {
    pub(crate) fn is_failure(self) -> bool {
        self >= Self::Failed
    }

    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Passed => "PASSED",
            Self::Skipped => "SKIPPED",
            Self::Unsupported => "UNSUPPORTED",
            Self::Failed => "FAILED",
            Self::Crashed => "CRASHED",
            Self::Hung => "HUNG",
        }
    }
}

/// What kept a test from running here, though it may run on the project's own machines.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Gap {
    /// A dependency that is not installed.
    Package,
    /// A file that the policy hides.
    HiddenFile,
    /// A file that a build makes and git ignores.
    GeneratedFile,
    /// The policy's limit on fuel, time or memory.
    Limit,
    /// Starting another program.
    Process,
    /// It was skipped, or left out, under a condition that may not hold elsewhere.
    Condition,
    /// Anything else that WASI or the runner lacks: threads, sockets, native code, a DOM.
    #[serde(other)]
    Platform,
}

/// How one test ended.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct TestResult {
    /// `path::name`. A failure to load has the id of its file or folder, which is empty for the top of the tree.
    pub id: String,
    pub outcome: Outcome,
    pub output: String,
    /// Why it is unsupported or, for a skipped test, that it may not be skipped elsewhere.
    #[serde(default)]
    pub gap: Option<Gap>,
    /// The error of a failed test, if the sandbox may be its cause although no known gap explains it.
    #[serde(default)]
    pub doubt: Option<String>,
    #[serde(default)]
    pub seconds: f64,
    /// Whether this is a file that did not load, not a test.
    #[serde(default)]
    pub loading: bool,
    /// Whether it failed while being set up, so that its own body never ran.
    #[serde(default)]
    pub failed_in_set_up: bool,
    /// Whether it lives in the documentation of source code.
    #[serde(default)]
    pub doctest: bool,
    /// Whether it lives in a file of source code, which does not become a test file by holding it.
    #[serde(default)]
    pub inline: bool,
    /// The subtests that failed.
    #[serde(default)]
    pub failed_parts: Vec<String>,
    /// For a test that passed, the files that it loaded and no earlier passing test did.
    #[serde(default)]
    pub loaded: Vec<String>,
    /// For a test that did not pass, the files that it loaded. In a run of all tests, those that
    /// another such test of its file has listed may be left out.
    #[serde(default)]
    pub reached: Vec<String>,
    /// Whether it failed by a mistake in its own lines and not by an assertion, as with a name that does not exist.
    #[serde(default)]
    pub own_fault: bool,
    /// The numbers of the probes that it passed through, in a run of a tree that has any.
    #[serde(skip)]
    pub probes: BTreeSet<u32>,
    /// How many results the run had before this one.
    #[serde(skip)]
    pub position: usize,
}

impl TestResult {
    pub(crate) fn new(id: &str, outcome: Outcome, output: String) -> Self {
        Self { id: id.to_owned(), outcome, output, ..Self::default() }
    }

    /// A test that cannot run here, and why.
    pub(crate) fn unsupported(id: &str, gap: Gap, why: impl Into<String>) -> Self {
        Self { gap: Some(gap), ..Self::new(id, Outcome::Unsupported, why.into()) }
    }

    /// Whether it failed in a way that says something about the code under test.
    pub(crate) fn shows_a_fault(&self) -> bool {
        self.outcome.is_failure() && !self.loading && !self.own_fault
    }

    pub(crate) fn file(&self) -> &str {
        file_of(&self.id)
    }
}

/// The file, or the folder, in a test's id.
pub(crate) fn file_of(id: &str) -> &str {
    id.split("::").next().unwrap_or_default()
}

/// What one run of a suite showed.
#[derive(Debug, Clone, Default)]
pub(crate) struct Suite {
    pub results: BTreeMap<String, TestResult>,
    /// What ran it, such as "CPython 3.14.0 with pytest 9.2.0".
    pub runtime: String,
    /// Where it ran.
    pub backend: Backend,
    /// Files that serve the tests alone, whatever their names.
    pub helpers: BTreeSet<String>,
    /// Files and folders whose tests are not missing, though no result bears their name: the
    /// project's settings leave them out, or their tests are reported under another file.
    pub accounted_for: BTreeSet<String>,
    /// The project's modules that hide an installed one of the same name.
    pub shadows: BTreeSet<String>,
    /// The probes that were passed outside any test, while files were loading.
    pub probes_outside_tests: BTreeSet<u32>,
    /// By file, what the compiler says of each target that does not build for this machine.
    /// It is filled only if [`Selection::check_host`] is set.
    pub host_errors: BTreeMap<String, String>,
    /// The source files that are compiled for this machine and not for WASI, or the other way round.
    /// It is filled only if [`Selection::check_host`] is set.
    pub platform_files: BTreeSet<String>,
    /// Whether the tests may take other ways through the code on this machine than in WASI.
    /// It is set only if [`Selection::check_host`] is.
    pub differs_on_host: bool,
    /// Why the run ended early, so that some tests may not have started.
    pub cut_short: Option<String>,
    /// Whether it was ended after [`Selection::stop_after`] failures, so that later tests have no result.
    pub stopped_early: bool,
    /// What the sandbox refused the tests.
    pub denials: Vec<Denial>,
    /// An upper bound on how long the run went without reporting any progress.
    pub longest_step: Duration,
}

impl Suite {
    /// The runs of several roots as one, with the results of those that were `not_run`.
    pub(crate) fn merged(runs: impl Iterator<Item = Self>, not_run: &[TestResult]) -> Self {
        let mut merged = runs.reduce(Self::followed_by).unwrap_or_default();
        for result in not_run {
            merged.record(result.clone());
        }
        merged
    }

    fn followed_by(mut self, other: Self) -> Self {
        let mut results: Vec<TestResult> = other.results.into_values().collect();
        results.sort_by_key(|result| result.position);
        for result in results {
            self.record(result);
        }
        if self.runtime.is_empty() {
            self.runtime = other.runtime;
        } else if !self.runtime.contains(&other.runtime) {
            self.runtime += &format!("; {}", other.runtime);
        }
        self.helpers.extend(other.helpers);
        self.accounted_for.extend(other.accounted_for);
        self.shadows.extend(other.shadows);
        self.probes_outside_tests.extend(other.probes_outside_tests);
        self.host_errors.extend(other.host_errors);
        // Each root lists the files of the others too, because it compiles none of them.
        self.platform_files.retain(|path| other.platform_files.contains(path));
        self.differs_on_host |= other.differs_on_host;
        self.stopped_early |= other.stopped_early;
        self.cut_short = self.cut_short.or(other.cut_short);
        for denial in other.denials {
            denial.add_to(&mut self.denials);
        }
        self.longest_step = self.longest_step.max(other.longest_step);
        self
    }

    /// The result of a test or, if it never ran, of the file or folder that did not load.
    pub(crate) fn result_for(&self, id: &str) -> Option<&TestResult> {
        if let Some(result) = self.results.get(id) {
            return Some(result);
        }
        let holders = palisade_report::path_and_parents(file_of(id)).chain([".", ""]);
        holders.filter_map(|holder| self.results.get(holder)).find(|result| result.loading)
    }

    pub(crate) fn outcome(&self, id: &str) -> Option<Outcome> {
        self.result_for(id).map(|result| result.outcome)
    }

    pub(crate) fn passing(&self) -> impl Iterator<Item = &TestResult> {
        self.results.values().filter(|test| test.outcome == Outcome::Passed)
    }

    pub(crate) fn failing(&self) -> impl Iterator<Item = &TestResult> {
        self.results.values().filter(|test| test.outcome.is_failure())
    }

    /// The same run without the tests in `files`, which are sorted.
    pub(crate) fn without(&self, files: &[String]) -> Self {
        let mut suite = self.clone();
        suite.results.retain(|_, test| files.binary_search_by(|file| file.as_str().cmp(test.file())).is_err());
        suite
    }

    /// The files that passing tests loaded.
    pub(crate) fn loaded(&self) -> BTreeSet<&String> {
        self.results.values().flat_map(|test| &test.loaded).collect()
    }

    /// How long a later run may be silent before a test counts as hung.
    pub(crate) fn hang_timeout(&self) -> Duration {
        MIN_HANG_TIMEOUT.max(self.longest_step * 10)
    }

    /// Adds a result. If its id already has one, the worse of the two is kept.
    pub(crate) fn record(&mut self, mut result: TestResult) {
        let earlier = self.results.get(&result.id);
        result.position = earlier.map_or(self.results.len(), |earlier| earlier.position);
        if earlier.is_none_or(|earlier| earlier.outcome < result.outcome) {
            self.results.insert(result.id.clone(), result);
        }
    }
}

/// Which tests to run, and how.
#[derive(Clone, Copy)]
pub(crate) struct Selection<'a> {
    /// Only these tests, or the tests in these files.
    pub only: Option<&'a [String]>,
    /// Files of tests that need not run. A back end that cannot leave one out runs it.
    pub left_out: &'a [String],
    /// After this many failures, a back end may leave the remaining tests out.
    pub stop_after: Option<usize>,
    /// How long a test may be silent before it counts as hung.
    pub hang_timeout: Duration,
    /// Whether to note the files that tests open, beside the code that they load.
    pub data_files: bool,
    /// Whether a compiled language is also to be built for this machine, with all its targets.
    pub check_host: bool,
    /// Whether the tree has probes in it.
    pub has_probes: bool,
    /// The files of which it matters whether tests load them. Most back ends tell that of every file anyway.
    pub watched: &'a [String],
}

impl Selection<'_> {
    /// Selects every test, with none of the optional extras.
    pub(crate) fn all(hang_timeout: Duration) -> Self {
        Self {
            only: None,
            left_out: &[],
            stop_after: None,
            hang_timeout,
            data_files: false,
            check_host: false,
            has_probes: false,
            watched: &[],
        }
    }
}
