//! Builds the Wasm component that holds a language's interpreter and test framework.
//!
//! A release ships the component and its native code with the binary. Otherwise it is built on first use from pinned
//! packages, and kept in the cache. Its id is a hash of its sources, so a stale one is never used.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use palisade_policy::Limits;
use palisade_sandbox::cache::Namespace;
use palisade_sandbox::{Entry, Mount, Program, Run};

use super::one_file::OneFile;
use super::wasi_runner::WasiRunner;
use super::{Project, TestEnvironment};
use crate::error::{Error, SetupError};
use crate::toolchain::{self, MAX_STEP_TIME};
use crate::tools::Tools;

/// Embeds these files of the folder `$dir`, each as its path and its text.
macro_rules! sources {
    ($dir:literal: $($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!($dir, $path)))),*] };
}
pub(crate) use sources;

type Build = for<'a> fn(&'a Path, &'a Tools) -> BoxFuture<'a, Result<Vec<u8>, toolchain::Error>>;

/// The function that every runner's component exports.
const ENTRY_FUNCTION: &str = "run";

/// How to make a runner's component.
pub struct Component {
    pub(crate) name: &'static str,
    pub(crate) sources: &'static [(&'static str, &'static str)],
    /// Builds it in a folder that has the sources under `source/`.
    pub(crate) build: Build,
}

impl Component {
    /// Its file's name, in the cache and in an archive of Palisade.
    pub fn id(&self) -> String {
        // The hashed bytes must stay as they are, because caches and releases hold files of these names.
        format!("{}-{}", self.name, &blake3::hash(format!("{:?}", self.sources).as_bytes()).to_hex()[..16])
    }

    /// The component, if it came with the binary or was built before.
    pub fn built(&self, tools: &Tools) -> Result<Option<Vec<u8>>, Error> {
        let shipped = tools.environment.folders().runners.file(&self.id()).and_then(|path| std::fs::read(path).ok());
        Ok(shipped.or(tools.sandbox.runner_cache()?.get(Namespace::Runners, &self.id())))
    }

    /// The component as native code. It is built and compiled first, unless the cache or the release has that.
    pub(super) async fn program(&self, tools: &Tools) -> Result<Program, Error> {
        let (Tools { sandbox, progress, .. }, id, name) = (tools, self.id(), self.name);
        let cache = sandbox.runner_cache()?;
        if let Some(program) = sandbox.compiled(&cache, &id)? {
            return Ok(program);
        }
        let shipped = &tools.environment.folders().runners;
        if let Some((_, digest)) = shipped.digests.iter().find(|(known, _)| *known == id)
            && let Some(file) = shipped.file(&format!("{id}.cwasm"))
        {
            match sandbox.adopt_code(&cache, &id, &file, digest)? {
                Some(program) => return Ok(program),
                None => {
                    progress(&format!("{} is not what this binary was built with, so it is not used", file.display()))
                }
            }
        }
        progress(&format!("setting up the {name} runner, which is done once and takes about a minute"));
        let _building = cache.lock(name).await?;
        let component = match self.built(tools)? {
            Some(component) => component,
            None => {
                let staging = cache.stage()?;
                let build = async {
                    toolchain::write_all(&staging.path().join("source"), self.sources)?;
                    (self.build)(staging.path(), tools).await
                };
                let component = build.await.map_err(|reason| Error::install(name, reason))?;
                cache.put(Namespace::Runners, &id, &component)?;
                component
            }
        };
        progress(&format!("compiling the {name} runner for this machine"));
        Ok(sandbox.compile_as(&cache, &id, component.into(), MAX_STEP_TIME).await?)
    }

    /// The run of one source file, with an empty `/scratch` as its working directory.
    pub async fn script(
        &self,
        tools: &Tools,
        name: &str,
        source: Bytes,
        arguments: &[String],
        limits: Limits,
    ) -> Result<Run, Error> {
        let file = OneFile { name: name.to_owned(), contents: source };
        Ok(Run {
            args: [&[self.name.into(), "script".into(), format!("/script/{name}")], arguments].concat(),
            mounts: vec![Mount::read_only("script", Arc::new(file)), Mount::empty("scratch"), Mount::empty("tmp")],
            preopen_root: true,
            ..Run::new(self.program(tools).await?, Entry::Function(ENTRY_FUNCTION.into()), limits)
        })
    }

    /// Checks that it need not be built first.
    pub(super) fn readiness(&self, tools: &Tools) -> Result<(), SetupError> {
        match self.built(tools).map_err(SetupError::other)? {
            Some(_) => Ok(()),
            None => Err(SetupError::NotBuilt { runner: self.name }),
        }
    }

    /// Builds it if need be, and sets it up for `project`.
    pub(super) async fn set_up(&self, project: Project) -> Result<Box<dyn TestEnvironment>, Error> {
        let program = self.program(&project.tools).await?;
        Ok(WasiRunner::set_up(program, Some(self.id()), Entry::Function(ENTRY_FUNCTION.into()), project))
    }
}
