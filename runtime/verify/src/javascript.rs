//! The JavaScript and TypeScript runner: SpiderMonkey and a test harness as one component. Its own
//! code is in `javascript/`.

use std::path::Path;

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::component::{Component, sources};
use crate::journaled::Journaled;
use crate::runner::{Bench, FileRole, Project, Runner, Tools, file_name, is_within};
use crate::{Error, Progress, toolchain};

/// The runner's component.
pub static JAVASCRIPT: Component = Component {
    name: "javascript",
    sources: sources!("../javascript/": "package.json", "package-lock.json", "wit/runner.wit", "src/assertions.ts", "src/clock.ts",
        "src/describe.ts", "src/esm.ts", "src/expect.ts", "src/files.ts", "src/gaps.ts", "src/globals.ts", "src/loader.ts",
        "src/main.ts", "src/mocks.ts", "src/node-test.ts", "src/process.ts", "src/project.ts", "src/resolve.ts",
        "src/script.ts", "src/snapshots.ts", "src/suite.ts", "src/timers.ts", "src/tree.ts"),
    build: |dir, progress| build(dir, progress).boxed(),
};

async fn build(dir: &Path, progress: &Progress) -> Result<Vec<u8>, String> {
    let dir = dir.join("source");
    progress("fetching jco and the test libraries");
    toolchain::npm_install(&dir).await?;
    progress("building SpiderMonkey and the test harness into a component");
    toolchain::componentize_js(&dir, &["src/main.ts", "--world-name", "runner", "--out", "runner.wasm"]).await?;
    std::fs::read(dir.join("runner.wasm")).map_err(|error| error.to_string())
}

const ENDINGS: [&str; 8] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];
const TEST_DIRS: [&str; 6] = ["test", "tests", "__tests__", "__snapshots__", "__fixtures__", "testdata"];
const CONFIGURATION: [&str; 8] =
    ["package.json", "tsconfig", "jest.", "vitest.", "vite.config.", ".mocharc", "setuptests.", "babel.config."];
#[rustfmt::skip]
const FRAMEWORK: [&str; 14] = [
    "jest", "vitest", "node:test", "chai", "expect.extend", "this.expect =", "global.expect", "globalthis.expect",
    "__snapshots__", "node_env", "process.arch", "$$jest", "/journal/events", "/plan/plan.json",
];

pub(crate) struct JavaScript;

fn is_test_name(name: &str) -> bool {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    stem == "test"
        || stem.starts_with("test-")
        || [".test", ".spec", "-test", "_test"].iter().any(|end| stem.ends_with(end))
}

impl Runner for JavaScript {
    fn name(&self) -> &str {
        JAVASCRIPT.name
    }

    fn owns(&self, path: &str) -> bool {
        path.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.contains(&ending))
    }

    fn role(&self, path: &str) -> FileRole {
        let path = path.to_lowercase();
        let name = file_name(&path);
        if CONFIGURATION.iter().any(|start| name.starts_with(start)) || is_within(&path, &["node_modules", "__mocks__"])
        {
            FileRole::Configuration
        } else if is_within(&path, &TEST_DIRS) || (self.owns(name) && is_test_name(name)) {
            FileRole::Test
        } else if self.owns(name) {
            FileRole::Source
        } else {
            FileRole::Other
        }
    }

    fn touches_framework(&self, line: &str) -> bool {
        let code = line.trim_start().to_lowercase();
        let is_word = |(at, word): (usize, &str)| {
            !code[..at].ends_with(char::is_alphabetic) && !code[at + word.len()..].starts_with(char::is_alphabetic)
        };
        !code.starts_with("//") && FRAMEWORK.iter().any(|word| code.match_indices(word).any(is_word))
    }

    fn detect(&self, paths: &[String]) -> Option<Vec<String>> {
        paths.iter().any(|path| self.owns(path) && self.role(path) == FileRole::Test).then(Vec::new)
    }

    fn readiness<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<(), String>> {
        async { JAVASCRIPT.readiness(tools) }.boxed()
    }

    fn install<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<(), Error>> {
        async { JAVASCRIPT.install(tools).await.map(drop) }.boxed()
    }

    fn bench(&self, project: Project) -> BoxFuture<'_, Result<Box<dyn Bench>, Error>> {
        async move {
            let dependencies = project.installed(|root| root.subfolder("node_modules").ok());
            Ok(Journaled::component(JAVASCRIPT.install(&project.tools).await?, project, dependencies))
        }
        .boxed()
    }
}
