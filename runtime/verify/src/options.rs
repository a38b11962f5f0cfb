//! Defines how a caller wants a project to be tested.

use std::path::PathBuf;

use palisade_report::Backend;

use crate::backend::NativeOptions;
use crate::roots::RootSettings;
use crate::runner::Runner;

/// How to test a project.
#[derive(Clone, Default)]
pub struct Options {
    /// The runners to choose among.
    pub runners: Vec<Runner>,
    /// Whether to use them, and no command, even if they detect no tests.
    pub forced: bool,
    /// The roots that settings name. Their folders of dependencies are real, absolute paths.
    pub roots: Vec<RootSettings>,
    /// The real path of installed dependencies, in place of those that are found in `work_dir`.
    pub dependencies: Option<PathBuf>,
    /// The real path of the working tree.
    pub work_dir: Option<PathBuf>,
    /// Arguments for the test framework of every root. A path among them starts from the top of the tree.
    pub arguments: Vec<String>,
    /// Whether a patch may edit existing tests and test configuration.
    pub allow_test_edits: bool,
    /// Whether every test runs with and without each patch, to its end, and no baseline is kept.
    pub all_tests: bool,
    /// If it is set, tests run natively and not in WASI.
    pub native: Option<NativeOptions>,
}

impl Options {
    /// Where tests are to run.
    pub fn backend(&self) -> Backend {
        if self.native.is_some() { Backend::Native } else { Backend::Wasi }
    }
}
