//! The Python runner: CPython and pytest as one component. Its own code is in `python/`.

use std::path::Path;

use futures::FutureExt;
use futures::future::BoxFuture;
use palisade_change::Folder;
use palisade_sandbox::Tree;

use crate::component::{Component, sources};
use crate::journaled::Journaled;
use crate::runner::{Bench, FileRole, Project, Runner, Tools, file_name};
use crate::{Error, Progress, toolchain};

/// The runner's component.
pub static PYTHON: Component = Component {
    name: "python",
    sources: sources!("../python/": "requirements.txt", "runner.wit", "app.py", "palisade_runner/__init__.py",
        "palisade_runner/gaps.py", "palisade_runner/library.py", "palisade_runner/options.py",
        "palisade_runner/posix.py", "palisade_runner/reach.py", "palisade_runner/script.py", "palisade_runner/suite.py"),
    build: |dir, progress| build(dir, progress).boxed(),
};

async fn build(dir: &Path, progress: &Progress) -> Result<Vec<u8>, String> {
    progress("fetching pytest and componentize-py");
    let python = toolchain::pip_install(dir, "source/requirements.txt").await?;
    progress("building CPython and pytest into a component");
    let arguments = "--wit-path=source/runner.wit --world=runner componentize --python-path=source \
                     --python-path=packages --output=runner.wasm app";
    toolchain::componentize_py(&python, dir, &arguments.split(' ').collect::<Vec<_>>()).await?;
    std::fs::read(dir.join("runner.wasm")).map_err(|error| error.to_string())
}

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

pub(crate) struct Python;

fn is_test_module(name: &str) -> bool {
    name.strip_suffix(".py").is_some_and(|stem| stem.starts_with("test_") || stem.ends_with("_test"))
}

/// What unittest discovers and pytest does not.
fn is_unittest_module(name: &str) -> bool {
    matches!(name, "test.py" | "tests.py")
}

impl Runner for Python {
    fn name(&self) -> &str {
        PYTHON.name
    }

    fn owns(&self, path: &str) -> bool {
        path.ends_with(".py")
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

    fn readiness<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<(), String>> {
        async { PYTHON.readiness(tools) }.boxed()
    }

    fn install<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<(), Error>> {
        async { PYTHON.install(tools).await.map(drop) }.boxed()
    }

    fn bench(&self, project: Project) -> BoxFuture<'_, Result<Box<dyn Bench>, Error>> {
        async move {
            let dependencies = project.installed(virtual_environment);
            Ok(Journaled::component(PYTHON.install(&project.tools).await?, project, dependencies))
        }
        .boxed()
    }
}

fn virtual_environment(root: Folder) -> Option<Folder> {
    [".venv/lib", "venv/lib"].into_iter().find_map(|lib| {
        let versions = root.list(lib).ok()?;
        versions.iter().find_map(|version| root.subfolder(&format!("{lib}/{}/site-packages", version.name)).ok())
    })
}
