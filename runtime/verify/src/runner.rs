//! What a test runner provides. A new language is one implementation and one line of [`RUNNERS`].

use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use palisade_change::Folder;
use palisade_sandbox::{DirEntry, EntryKind, Program, Sandbox, Tree};

use crate::Error;

/// Every runner, in the order in which they are tried.
pub const RUNNERS: &[&dyn Runner] = &[&crate::python::Python];

/// Shows what slow work is under way.
pub type Progress = Arc<dyn Fn(&str) + Send + Sync>;

/// What runners work with.
#[derive(Clone)]
pub struct Tools {
    /// Runs and compiles guests.
    pub sandbox: Arc<Sandbox>,
    /// Shows what they are doing.
    pub progress: Progress,
}

/// What a file is to a project's tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileRole {
    /// Code in the runner's language.
    Source,
    /// A test, or data or helpers of one.
    Test,
    /// It decides which tests run, or how.
    Configuration,
    /// Anything else.
    Other,
}

/// Runs one language's tests.
///
/// Its program exports `run`, and is given the arguments `suite /plan/plan.json`, the project at
/// `/work` and any dependencies at `/deps`. It writes its results to the plan's journal.
pub trait Runner: Send + Sync {
    /// What `--runner` calls it.
    fn name(&self) -> &'static str;

    /// What the file at `path` is.
    fn role(&self, path: &str) -> FileRole;

    /// Whether a line of source code reaches for the test framework, or for this runner.
    fn touches_framework(&self, line: &str) -> bool;

    /// The arguments that run a project's tests, or `None` if it has none in this language.
    fn detect(&self, paths: &[String]) -> Option<Vec<String>>;

    /// The dependencies that are installed in a working tree.
    fn find_dependencies(&self, work_dir: &Path) -> Option<Folder>;

    /// Its program, which is fetched and built if need be.
    fn install<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<Program, Error>>;
}

/// A directory with one file in it.
pub(crate) struct OneFile {
    pub name: String,
    pub contents: Bytes,
}

impl Tree for OneFile {
    fn list(&self, _: &str) -> io::Result<Vec<DirEntry>> {
        Ok(vec![DirEntry { name: self.name.clone(), kind: EntryKind::File }])
    }

    fn read(&self, _: &str) -> io::Result<Bytes> {
        Ok(self.contents.clone())
    }
}
