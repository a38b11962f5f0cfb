//! What a runner is told to do, and the journal in which it says what happened.
//!
//! A journal has one event a line: the plan's nonce, then JSON. Lines without the nonce are
//! not the runner's, and are passed over.

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize)]
pub(crate) struct Plan<'a> {
    pub journal: &'a str,
    pub nonce: &'a str,
    pub arguments: &'a [String],
    /// Run only these tests, or the tests in these files.
    pub only: Option<&'a [String]>,
    /// Tests and files that an earlier instance has dealt with.
    pub done: Vec<&'a str>,
    /// Whether to note the files that tests open, beside the code that they load.
    pub data_files: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Passed,
    Skipped,
    /// It needs something that WASI lacks, or a package that is not here.
    Unsupported,
    Failed,
    /// It took the interpreter down with it.
    #[serde(skip)]
    Crashed,
    #[serde(skip)]
    Hung,
}

impl Outcome {
    pub(crate) fn is_failure(self) -> bool {
        self >= Self::Failed
    }
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct TestResult {
    /// `path::name`. A failure to load has the id of its file or folder, and the root's is empty.
    pub id: String,
    pub outcome: Outcome,
    pub output: String,
    #[serde(default)]
    pub seconds: f64,
    /// Whether this is a file that did not load, not a test.
    #[serde(default)]
    pub loading: bool,
    /// Whether it lives in the documentation of source code.
    #[serde(default)]
    pub doctest: bool,
    /// Whether it lives in a file of source code, which is no test file for that.
    #[serde(skip)]
    pub inline: bool,
    /// The subtests that failed.
    #[serde(default)]
    pub failed_parts: Vec<String>,
    /// For a test that passed, the files that it loaded and no earlier passing test did.
    #[serde(default)]
    pub loaded: Vec<String>,
    /// For a test that failed in a run of chosen tests, all the files that it loaded.
    #[serde(default)]
    pub reached: Vec<String>,
    /// Whether it failed by an error in its own lines that is no assertion, such as a name that does not exist.
    #[serde(default)]
    pub own_fault: bool,
}

impl TestResult {
    pub(crate) fn new(id: &str, outcome: Outcome, output: String) -> Self {
        Self {
            id: id.to_owned(),
            outcome,
            output,
            seconds: 0.0,
            loading: false,
            doctest: false,
            inline: false,
            failed_parts: Vec::new(),
            loaded: Vec::new(),
            reached: Vec::new(),
            own_fault: false,
        }
    }

    /// Whether it failed in a way that says something about the code under test.
    pub(crate) fn shows_a_fault(&self) -> bool {
        self.outcome.is_failure() && !self.loading && !self.own_fault
    }

    pub(crate) fn file(&self) -> &str {
        self.id.split("::").next().unwrap_or_default()
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Event {
    /// A test begins, or a file begins to load.
    Start {
        id: String,
    },
    /// Nothing in particular is running.
    Idle {},
    Result(TestResult),
    /// A module of the project hides an installed one.
    Shadow {
        name: String,
    },
    /// A file sets the tests up, whatever its name.
    Helper {
        path: String,
    },
    /// The framework has returned, with an exit code as pytest's.
    End {
        code: i32,
    },
}

/// A word that no patch can know.
pub(crate) fn nonce() -> Result<String, palisade_sandbox::Error> {
    Ok(format!("{:016x}", getrandom::u64().map_err(|error| std::io::Error::other(error.to_string()))?))
}

pub(crate) fn events<'a>(journal: &'a [u8], nonce: &'a str) -> impl Iterator<Item = Event> {
    journal
        .split(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice(line.strip_prefix(nonce.as_bytes())?).ok())
}
