//! The protocol of a journaled runner: the plan that says what to run, and the journal in which it reports.
//!
//! A journal has one event a line: the plan's nonce, then JSON. Lines without the nonce are ignored,
//! because the code under test may have written them. The fields of a `result` are those of
//! [`TestResult`]. Operators' own runners speak this protocol too, so it is only ever added to.

use std::collections::BTreeSet;
use std::time::Duration;

use palisade_syntax::Version;
use serde::{Deserialize, Serialize};

use crate::results::{Suite, TestResult};

/// What one instance is to run. Ids and paths start from the top of the tree, and `arguments` from the root.
#[derive(Debug, Serialize)]
pub(crate) struct RunnerPlan<'a> {
    /// The path of the file to which it appends its events.
    pub journal: &'a str,
    /// The word with which each of its lines starts.
    pub nonce: &'a str,
    /// The arguments for the test framework.
    pub arguments: &'a [String],
    /// Run only these tests, or the tests in these files.
    pub only: Option<&'a [String]>,
    /// Tests and files that an earlier instance has dealt with, or that need not run.
    pub done: Vec<&'a str>,
    /// After this many failed tests it may write `stopped`, and end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_after: Option<usize>,
    /// Whether to note the files that tests open, beside the code that they load.
    pub data_files: bool,
    /// Whether the tree has probes in it. If not, the function that they call must not exist.
    pub has_probes: bool,
    /// The oldest version of the language that the project names, as `[major, minor]`.
    pub oldest: Option<Version>,
    /// The absolute path of the top of the tree.
    pub tree: &'a str,
    /// The folder in which the tests run.
    pub root: &'a str,
    /// The folders below that which have runs of their own.
    pub nested: &'a [String],
    /// The folders to import from, beside the root.
    pub import_paths: &'a [String],
    /// Natively, the absolute path of the working tree, to which an editable install may point.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original: Option<&'a str>,
    /// Natively, whether tests can open sockets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sockets: Option<bool>,
}

/// One line of a journal.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Event {
    /// What runs the tests, with its version.
    Runtime { name: String },
    /// A test begins, or a file begins to load.
    Start { id: String },
    /// Nothing in particular is running.
    Idle {},
    /// What is running has passed a probe for the first time.
    Probe { number: u32 },
    /// A test has ended, or a file has failed to load.
    Result(TestResult),
    /// A module of the project hides an installed one.
    Shadow { name: String },
    /// A file sets the tests up, whatever its name.
    Helper { path: String },
    /// The project's own settings leave a file or folder out, or some of a file's tests.
    Excluded { path: String },
    /// The remaining tests are left out, because `stop_after` tests have failed.
    Stopped {},
    /// The framework has returned, with an exit code as pytest's.
    End { code: i32 },
}

/// Where an instance was when its journal ended.
#[derive(Default)]
pub(crate) struct LastState {
    /// The test or file that had started and has no result.
    pub running: Option<String>,
    /// The probes that this test had passed.
    pub probes: BTreeSet<u32>,
    /// The framework's exit code, if it returned.
    pub code: Option<i32>,
}

/// A random word, which the code under test cannot know and so cannot forge results with.
pub(crate) fn nonce() -> Result<String, palisade_sandbox::Error> {
    Ok(format!("{:016x}", getrandom::u64().map_err(|error| std::io::Error::other(error.to_string()))?))
}

/// The events on the lines of `journal` that start with `nonce`.
pub(crate) fn events<'a>(journal: &'a [u8], nonce: &'a str) -> impl Iterator<Item = Event> {
    journal
        .split(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice(line.strip_prefix(nonce.as_bytes())?).ok())
}

/// Adds to `suite` what an instance that ran for `elapsed` has written.
pub(crate) fn replay(events: Vec<Event>, elapsed: Duration, suite: &mut Suite) -> LastState {
    let (mut state, mut outside_tests) = (LastState::default(), elapsed);
    for event in events {
        match event {
            Event::Runtime { name } => suite.runtime = palisade_report::shorten(&name, 100),
            Event::Start { id } => {
                state.running = Some(id);
                state.probes.clear();
            }
            Event::Idle {} => state.running = None,
            Event::Probe { number } if state.running.as_ref().is_some_and(|id| id.contains("::")) => {
                state.probes.insert(number);
            }
            Event::Probe { number } => {
                suite.probes_outside_tests.insert(number);
            }
            Event::Result(result) => {
                let took = Duration::try_from_secs_f64(result.seconds).unwrap_or_default().min(elapsed);
                state.running = None;
                outside_tests = outside_tests.saturating_sub(took);
                suite.longest_step = suite.longest_step.max(took);
                suite.record(TestResult { probes: std::mem::take(&mut state.probes), ..result });
            }
            Event::Helper { path } => {
                suite.helpers.insert(path);
            }
            Event::Excluded { path } => {
                suite.accounted_for.insert(path);
            }
            Event::Shadow { name } => {
                suite.shadows.insert(name);
            }
            Event::Stopped {} => suite.stopped_early = true,
            Event::End { code } => state.code = Some(code),
        }
    }
    suite.longest_step = suite.longest_step.max(outside_tests);
    state
}
