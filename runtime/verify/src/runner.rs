//! What a test runner provides. A new language is one implementation and one line of [`built_in_runners`].

use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use palisade_change::View;
use palisade_sandbox::policy::Limits;
use palisade_sandbox::{DirEntry, EntryKind, Sandbox, Tree};

use crate::Error;
use crate::suite::{Selection, Suite};

/// The runners in the binary, in the order in which they are tried.
pub fn built_in_runners() -> Vec<Arc<dyn Runner>> {
    vec![
        Arc::new(crate::python::Python),
        Arc::new(crate::javascript::JavaScript),
        Arc::new(crate::rust::Rust),
        Arc::new(crate::go::Go),
    ]
}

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

/// What a patch does to the tests inside a source file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Inline {
    /// Nothing.
    Same,
    /// It adds to them.
    Added,
    /// It edits or removes some.
    Changed,
}

/// All that stays the same between the runs of one project's tests.
pub struct Project {
    pub(crate) tools: Tools,
    /// The tree as it is without any patch.
    pub(crate) view: View,
    pub(crate) limits: Limits,
    pub(crate) arguments: Vec<String>,
    /// The folder of dependencies that the operator named.
    pub(crate) dependencies: Option<std::path::PathBuf>,
    pub(crate) work_dir: Option<std::path::PathBuf>,
}

/// A runner that has been set up for one project.
pub trait Bench: Send + Sync {
    /// Runs the tests of `view` to their end.
    fn run<'a>(&'a self, view: &'a View, selection: Selection<'a>) -> BoxFuture<'a, Result<Suite, Error>>;
}

/// Runs one language's tests.
pub trait Runner: Send + Sync {
    /// What `--runner` calls it.
    fn name(&self) -> &str;

    /// Whether the file at `path` is in its language.
    fn owns(&self, path: &str) -> bool;

    /// What the file at `path` is.
    fn role(&self, path: &str) -> FileRole;

    /// Whether a line of source code reaches for the test framework, or asks whether it is being tested.
    fn touches_framework(&self, line: &str) -> bool;

    /// How the tests that live inside a source file differ between two versions of it.
    fn inline_tests(&self, _before: &str, _after: &str) -> Inline {
        Inline::Same
    }

    /// The arguments that run a project's tests, or `None` if it has none in this language.
    fn detect(&self, paths: &[String]) -> Option<Vec<String>>;

    /// Whether it can run at once. The error says what it still needs.
    fn readiness<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<(), String>>;

    /// Fetches and builds what it needs on this machine.
    fn install<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<(), Error>>;

    /// Installs it, and sets it up for `project`.
    fn bench(&self, project: Project) -> BoxFuture<'_, Result<Box<dyn Bench>, Error>>;
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The folder that holds `path`. The root's name is empty.
pub(crate) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Whether any folder on the way to `path` has one of these names.
pub(crate) fn is_within(path: &str, folders: &[&str]) -> bool {
    path.rsplit('/').skip(1).any(|folder| folders.contains(&folder))
}

/// The folder of the least deep file with this name.
pub(crate) fn topmost<'a>(paths: &'a [String], name: &str) -> Option<&'a str> {
    let found = paths.iter().filter(|path| file_name(path) == name && !is_within(path, &["vendor", "testdata"]));
    found.min_by_key(|path| path.matches('/').count()).map(|path| folder_of(path))
}

impl Project {
    /// The dependencies that the operator named, or else those that `find` sees in the working tree.
    pub(crate) fn installed(
        &self,
        find: impl FnOnce(palisade_change::Folder) -> Option<palisade_change::Folder>,
    ) -> Option<Arc<dyn Tree>> {
        let open = |path: &Path| palisade_change::Folder::open(path).ok();
        let folder = match &self.dependencies {
            Some(named) => open(named),
            None => find(open(self.work_dir.as_ref()?)?),
        };
        Some(Arc::new(folder?))
    }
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
