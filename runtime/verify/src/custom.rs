//! A runner of the operator's own: a WASI command that writes a journal.

use std::path::PathBuf;

use futures::FutureExt;
use futures::future::BoxFuture;
use palisade_sandbox::policy::PathSet;
use palisade_sandbox::{Entry, Program};
use serde::Deserialize;

use crate::journaled::Journaled;
use crate::runner::{Bench, FileRole, Project, Runner, Tools};
use crate::{Error, toolchain};

/// `[runners.NAME]` in the operator's settings.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CustomRunner {
    /// The name of its table.
    #[serde(skip)]
    pub name: String,
    /// Its Wasm file.
    pub command: PathBuf,
    sources: PathSet,
    tests: PathSet,
    configuration: Option<PathSet>,
}

impl CustomRunner {
    async fn program(&self, tools: &Tools) -> Result<Program, Error> {
        let unusable = |error: String| Error::install(&self.name, format!("{}: {error}", self.command.display()));
        let wasm = palisade_sandbox::read_input(&self.command).map_err(|error| unusable(error.to_string()))?;
        tools.sandbox.compile(wasm, toolchain::MAX_STEP_TIME).await.map_err(|error| unusable(error.to_string()))
    }
}

impl Runner for CustomRunner {
    fn name(&self) -> &str {
        &self.name
    }

    fn owns(&self, path: &str) -> bool {
        self.sources.matches(path) || self.tests.matches(path)
    }

    fn role(&self, path: &str) -> FileRole {
        match () {
            () if self.configuration.as_ref().is_some_and(|paths| paths.matches(path)) => FileRole::Configuration,
            () if self.tests.matches(path) => FileRole::Test,
            () if self.sources.matches(path) => FileRole::Source,
            () => FileRole::Other,
        }
    }

    fn touches_framework(&self, line: &str) -> bool {
        line.contains("/journal/events") || line.contains("/plan/plan.json")
    }

    fn detect(&self, paths: &[String]) -> Option<Vec<String>> {
        paths.iter().any(|path| self.tests.matches(path)).then(Vec::new)
    }

    fn readiness<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<(), String>> {
        async { self.install(tools).await.map_err(|error| error.to_string()) }.boxed()
    }

    fn install<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<(), Error>> {
        async { self.program(tools).await.map(drop) }.boxed()
    }

    fn bench(&self, project: Project) -> BoxFuture<'_, Result<Box<dyn Bench>, Error>> {
        async move {
            let (program, dependencies) = (self.program(&project.tools).await?, project.installed(|_| None));
            Ok(Box::new(Journaled { program, entry: Entry::Command, project, dependencies }) as _)
        }
        .boxed()
    }
}
