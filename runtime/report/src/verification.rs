//! Defines what testing a patch showed. A status claims only what was run.

use serde::{Deserialize, Serialize};

use crate::Denial;
use crate::named_enum::named_enum;

named_enum! {
    /// The judgement of a patch, from worst to best.
    Status {
        /// It does not apply, makes a test worse, or edits what judges it.
        Rejected = "rejected",
        /// The tests that can run here do not show enough about the patched code.
        Untested = "untested",
        /// No test got worse and passing tests run every patched function, but some tests that may
        /// reach the patch could not run.
        PartlyTested = "partly-tested",
        /// Every test that may reach the patch ran, none got worse, and passing tests loaded the patched code.
        NoRegression = "no-regression",
        /// Every test that may reach the patch ran, one that failed now passes, and none got worse.
        Verified = "verified",
    }
}

impl Status {
    /// Whether a fix with this status is proposed.
    pub fn is_proposed(self) -> bool {
        self >= Self::PartlyTested
    }

    /// The exit code of `palisade verify`.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Verified | Self::NoRegression => 0,
            Self::Rejected => 1,
            Self::Untested | Self::PartlyTested => 3,
        }
    }
}

named_enum! {
    /// Where tests are run.
    #[derive(Default)]
    Backend {
        /// In the WebAssembly sandbox.
        #[default]
        Wasi = "wasi",
        /// With the project's own toolchain, confined by the kernel.
        Native = "native",
    }
}

impl Backend {
    /// Where tests ran, in words that can follow "run".
    pub fn place(self) -> &'static str {
        match self {
            Self::Wasi => "in WASI",
            Self::Native => "natively",
        }
    }
}

/// A test, or a file or folder of tests, that may reach a patch and did not run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct MissingTest {
    /// Its id.
    pub test: String,
    /// Why it did not run.
    pub reason: String,
    /// What would let it run.
    pub remedy: String,
}

/// How many tests ended each way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    /// Tests that passed.
    pub passed: usize,
    /// Tests that failed, crashed or hung.
    pub failed: usize,
    /// Tests that were skipped, or cannot run in the sandbox.
    pub skipped: usize,
}

impl std::fmt::Display for Counts {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped)
    }
}

/// The result of running the tests before and after a patch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verification {
    /// The judgement.
    pub status: Status,
    /// Why.
    pub reason: String,
    /// Tests that failed before and pass now.
    pub fixed: Vec<String>,
    /// Tests that got worse.
    pub broken: Vec<String>,
    /// Tests that need something that the sandbox lacks, whether or not they may reach the patch.
    pub unsupported: Vec<String>,
    /// Tests that may reach the patch, and whose result is unknown.
    #[serde(default)]
    pub missing: Vec<MissingTest>,
    /// Tests whose result changed when they were run again.
    pub flaky: Vec<String>,
    /// The tests without the patch.
    pub before: Counts,
    /// The tests with it.
    pub after: Counts,
    /// How many files of tests were in neither run, because they cannot reach the patch.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub files_left_out: usize,
    /// What gave the result, with its version, unless nothing had to be run.
    #[serde(default)]
    pub runtime: Option<String>,
    /// Where tests are run.
    #[serde(default)]
    pub backend: Backend,
    /// What the failing tests printed.
    pub output: String,
    /// What the tests were refused.
    pub denials: Vec<Denial>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Verification {
    /// A judgement that took no test run.
    pub fn without_tests(status: Status, reason: impl ToString) -> Self {
        Self {
            status,
            reason: reason.to_string(),
            fixed: Vec::new(),
            broken: Vec::new(),
            unsupported: Vec::new(),
            missing: Vec::new(),
            flaky: Vec::new(),
            runtime: None,
            backend: Backend::default(),
            before: Counts::default(),
            after: Counts::default(),
            files_left_out: 0,
            output: String::new(),
            denials: Vec::new(),
        }
    }
}
