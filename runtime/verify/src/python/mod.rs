//! The Python runner: CPython and pytest as one component. Its own code is in `python/`.

mod install;

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use palisade_change::Folder;
use palisade_sandbox::policy::Limits;
use palisade_sandbox::{Entry, Mount, Program, Run, Tree};

use crate::Error;
use crate::runner::{FileRole, OneFile, Runner, Tools};

const CONFIGURATION: [&str; 10] = [
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
    "sitecustomize.py",
    "usercustomize.py",
];
const FRAMEWORK: [&str; 6] = ["pytest", "_pytest", "pluggy", "unittest", "doctest", "palisade_runner"];
const TEST_DIRS: [&str; 5] = ["test", "tests", "testdata", "test_data", "__snapshots__"];

/// The Python runner.
pub struct Python;

fn is_test_module(name: &str) -> bool {
    name.strip_suffix(".py").is_some_and(|stem| stem.starts_with("test_") || stem.ends_with("_test"))
}

/// What unittest discovers and pytest does not.
fn is_unittest_module(name: &str) -> bool {
    matches!(name, "test.py" | "tests.py")
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Runner for Python {
    fn name(&self) -> &'static str {
        "python"
    }

    fn role(&self, path: &str) -> FileRole {
        let path = path.to_lowercase();
        let name = file_name(&path);
        let top = path.strip_prefix("src/").unwrap_or(&path).split('/').next().unwrap_or_default();
        // Metadata can declare plugins, and compiled files stand in for their source unread.
        let loads_itself =
            |step: &str| [".dist-info", ".egg-info", ".pth", ".pyc"].iter().any(|ending| step.ends_with(ending));
        if CONFIGURATION.contains(&name)
            || FRAMEWORK.contains(&top.trim_end_matches(".py"))
            || path.split('/').any(loads_itself)
        {
            FileRole::Configuration
        } else if is_test_module(name)
            || is_unittest_module(name)
            || path.rsplit('/').skip(1).any(|dir| TEST_DIRS.contains(&dir))
        {
            FileRole::Test
        } else if name.ends_with(".py") {
            FileRole::Source
        } else {
            FileRole::Other
        }
    }

    fn touches_framework(&self, line: &str) -> bool {
        let code = line.trim_start();
        let mut words = code.split(|c: char| !c.is_alphanumeric() && c != '_');
        !code.starts_with('#')
            && (code.contains("/journal/events")
                || code.contains("/plan/plan.json")
                || words.any(|word| FRAMEWORK.contains(&word) || word.starts_with("PYTEST_")))
    }

    fn detect(&self, paths: &[String]) -> Option<Vec<String>> {
        let names = || paths.iter().map(|path| file_name(path));
        if !names().any(is_test_module) && names().any(is_unittest_module) {
            return Some(vec!["-o".into(), "python_files=test*.py".into()]);
        }
        let has_tests = paths.iter().any(|path| path.ends_with(".py") && self.role(path) == FileRole::Test);
        (has_tests || names().any(|name| name == "conftest.py" || name.contains("pytest."))).then(Vec::new)
    }

    fn find_dependencies(&self, work_dir: &Path) -> Option<Folder> {
        let root = Folder::open(work_dir).ok()?;
        [".venv/lib", "venv/lib"].into_iter().find_map(|lib| {
            let versions = root.list(lib).ok()?;
            versions.iter().find_map(|version| root.subfolder(&format!("{lib}/{}/site-packages", version.name)).ok())
        })
    }

    fn install<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<Program, Error>> {
        install::install(tools).boxed()
    }
}

/// The run of one Python file, with an empty `/scratch` as its working directory.
pub async fn script(
    tools: &Tools,
    name: &str,
    source: Bytes,
    arguments: &[String],
    limits: Limits,
) -> Result<Run, Error> {
    let file = OneFile { name: name.to_owned(), contents: source };
    Ok(Run {
        program: Python.install(tools).await?,
        entry: Entry::Function("run".into()),
        limits,
        args: [&["python".into(), "script".into(), format!("/script/{name}")], arguments].concat(),
        mounts: vec![Mount::read_only("script", Arc::new(file)), Mount::empty("scratch"), Mount::empty("tmp")],
        preopen_root: true,
        journal: None,
    })
}
