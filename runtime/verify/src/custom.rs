//! A runner of the operator's own: a WASI command that writes a journal.
//!
//! Its conventions are the patterns in its settings. It has no parser, so nothing is known of what its files import.

use std::path::PathBuf;

use futures::FutureExt;
use futures::future::BoxFuture;
use palisade_policy::PathSet;
use palisade_sandbox::{Entry, Program};
use palisade_syntax::{Language, Outline};
use serde::Deserialize;

use crate::backend::wasi_runner::WasiRunner;
use crate::backend::{Backend, Project, TestEnvironment};
use crate::conventions::{Conventions, FileRole, Uses};
use crate::error::{Error, SetupError};
use crate::files::Files;
use crate::toolchain;
use crate::tools::Tools;

/// `[runners.NAME]` in the operator's settings.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CustomRunner {
    /// The name of its table.
    #[serde(skip)]
    pub name: String,
    /// Its Wasm file.
    pub command: PathBuf,
    /// The language's source files.
    sources: PathSet,
    /// Its test files.
    tests: PathSet,
    /// The files that decide which tests run, or how.
    configuration: Option<PathSet>,
}

impl CustomRunner {
    /// Reads and compiles its Wasm file.
    async fn program(&self, tools: &Tools) -> Result<Program, Error> {
        let wasm = palisade_sandbox::read_input(&self.command).map_err(|error| self.unusable(error))?;
        tools.sandbox.compile(wasm, toolchain::MAX_STEP_TIME).await.map_err(|error| self.unusable(error))
    }

    fn unusable(&self, error: impl std::error::Error + Send + Sync + 'static) -> Error {
        Error::install(&self.name, SetupError::UnusableCommand { path: self.command.clone(), error: Box::new(error) })
    }
}

impl Conventions for CustomRunner {
    fn language(&self) -> Option<Language> {
        None
    }

    fn owns(&self, path: &str) -> bool {
        self.sources.matches(path) || self.tests.matches(path)
    }

    fn role(&self, path: &str) -> FileRole {
        if self.configuration.as_ref().is_some_and(|paths| paths.matches(path)) {
            FileRole::Configuration
        } else if self.tests.matches(path) {
            FileRole::Test
        } else if self.sources.matches(path) {
            FileRole::Source
        } else {
            FileRole::Other
        }
    }

    fn detect_tests(&self, paths: &[String]) -> Option<Vec<String>> {
        let has_tests = paths.iter().any(|path| self.tests.matches(path));
        if has_tests { Some(Vec::new()) } else { None }
    }

    fn uses(&self, _: &Files, _: &str, _: &Outline) -> Uses {
        Uses::Anything
    }

    fn native_command(&self) -> &str {
        "the project's own test command"
    }

    fn how_to_install(&self) -> &str {
        "pass the dependencies with --deps DIR"
    }
}

impl Backend for CustomRunner {
    fn readiness<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<(), SetupError>> {
        async { self.install(tools).await.map_err(SetupError::other) }.boxed()
    }

    fn install<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<(), Error>> {
        async { self.program(tools).await.map(drop) }.boxed()
    }

    fn set_up(&self, project: Project) -> BoxFuture<'_, Result<Box<dyn TestEnvironment>, Error>> {
        async move { Ok(WasiRunner::set_up(self.program(&project.tools).await?, None, Entry::Command, project)) }
            .boxed()
    }
}
