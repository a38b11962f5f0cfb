//! Runs a suite of tests, in WASI or natively, and returns the results.
//!
//! A back end is given whole trees and knows nothing of patches. There are three kinds:
//!
//! - `journaled` runs a program that reports its results in a `journal`. For the `interpreted`
//!   languages, `python` and `javascript`, that is a `component` in WASI or the project's own interpreter.
//! - `compiled` has a confined compiler build test binaries, and runs those. `cargo` and `go` use it.
//! - `junit` runs a command from the settings, and reads its report.
//!
//! Whatever runs natively does so in the `jail`. One start of a program is called an *instance*. A
//! suite may take many.

mod build_dir;
pub(crate) mod cargo;
mod compiled;
pub(crate) mod component;
mod endings;
mod fingerprint;
pub(crate) mod go;
mod interpreted;
mod jail;
pub(crate) mod javascript;
pub(crate) mod journal;
mod journaled;
pub(crate) mod junit;
mod native_options;
mod native_runner;
mod one_file;
mod overlay;
pub(crate) mod python;
mod tree_copy;
pub(crate) mod wasi_runner;
mod with_node;
mod with_python;

use std::path::PathBuf;

use futures::future::BoxFuture;
use palisade_change::View;
use palisade_policy::Limits;

pub use self::native_options::NativeOptions;
use crate::error::{Error, SetupError};
use crate::parser::Parser;
use crate::results::{Selection, Suite};
use crate::roots::{Dependencies, TestRoot};
use crate::tools::Tools;

/// Runs one language's tests.
pub(crate) trait Backend: Send + Sync {
    /// Checks that it can run at once. The error says what it still needs.
    fn readiness<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<(), SetupError>>;

    /// Fetches and builds what it needs on this machine.
    fn install<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<(), Error>>;

    /// Installs it, and sets it up for `project`.
    fn set_up(&self, project: Project) -> BoxFuture<'_, Result<Box<dyn TestEnvironment>, Error>>;
}

/// A back end that has been set up for one project.
pub(crate) trait TestEnvironment: Send + Sync {
    /// Runs the tests of `view` to their end.
    fn run<'a>(&'a self, view: &'a View, selection: Selection<'a>) -> BoxFuture<'a, Result<Suite, Error>>;

    /// A text that changes with all that results depend on beside the tree and the root's settings.
    /// Without one, no run is kept. Native runs have none, since they depend on the whole machine.
    fn identity(&self) -> Option<String> {
        None
    }

    /// Whether the first run in a tree takes a build.
    fn builds_each_tree(&self) -> bool {
        false
    }
}

/// All that stays the same between the runs of one project's tests.
pub(crate) struct Project {
    pub root: TestRoot,
    pub dependencies: Dependencies,
    /// The real path of the working tree. No test may read it.
    pub work_dir: Option<PathBuf>,
    /// If it is set, the tests run natively.
    pub native: Option<NativeOptions>,
    pub tools: Tools,
    pub parser: Parser,
    /// The tree in which the root was found. The trees that are run later mostly equal it.
    pub view: View,
    pub limits: Limits,
}

/// How many instances run at once. It is capped, because each may take all the memory that the policy allows one.
pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(8)
}
