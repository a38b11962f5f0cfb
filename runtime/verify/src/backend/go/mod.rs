//! The back end for Go, in which a confined, offline `go` builds each package's tests.

mod build;
mod command;
mod host;
mod module;
mod running;
mod transcript;

use std::path::Path;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use palisade_change::View;
use palisade_sandbox::{Effort, Mount, Run, Tree};

use self::command::{Platform, Toolchain};
use self::module::Module;
use super::build_dir::{BuildDir, BuildError};
use super::compiled::{Binary, Built, CompiledEnvironment, Compiler, HostCheck, Recorder, TestProgram};
use super::jail::Toolset;
use super::{Backend, Project, TestEnvironment};
use crate::error::{Error, SetupError};
use crate::tools::Tools;

pub(crate) struct Go;

impl Backend for Go {
    fn readiness<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<(), SetupError>> {
        async { Toolchain::find(tools, Platform::Wasi).await.map(drop) }.boxed()
    }

    fn install<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<(), Error>> {
        async { self.readiness(tools).await.map_err(|reason| Error::install("go", reason)) }.boxed()
    }

    fn set_up(&self, project: Project) -> BoxFuture<'_, Result<Box<dyn TestEnvironment>, Error>> {
        async {
            let target = if project.native.is_some() { Platform::Host } else { Platform::Wasi };
            let toolchain =
                Toolchain::find(&project.tools, target).await.map_err(|reason| Error::install("go", reason))?;
            CompiledEnvironment::set_up(toolchain, project)
        }
        .boxed()
    }
}

impl Compiler for Toolchain {
    // Each test binary has Go's whole runtime and much of its library, which take Cranelift seconds.
    const EFFORT: Effort = Effort::SinglePass;

    fn runtime(&self) -> String {
        match self.target {
            Platform::Wasi => format!("Go {} for wasip1", self.version),
            Platform::Host => format!("Go {}", self.version),
        }
    }

    fn toolset(&self, build_dir: &BuildDir, _: &Binary) -> Toolset {
        self.for_tests(build_dir)
    }

    async fn build(&self, build_dir: &BuildDir, view: &View, left_out: &[String]) -> Result<Built, BuildError> {
        build::build(&Module::list(self, build_dir, view, self.target).await?, left_out).await
    }

    async fn check_host(&self, build_dir: &BuildDir, view: &View, built: &Built) -> Result<HostCheck, BuildError> {
        host::check(&Module::list(self, build_dir, view, Platform::Host).await?, built).await
    }

    fn mount(&self, run: &mut Run, binary: &Binary, tree: Arc<dyn Tree>, _: &Path) {
        run.env = vec![("PWD".into(), format!("/work/{}", binary.dir)), ("HOME".into(), "/tmp".into())];
        run.mounts = vec![Mount::writable("work", tree), Mount::empty("tmp")];
        run.preopen_root = true;
    }

    async fn run(&self, program: &TestProgram<'_>, recorder: &mut Recorder<'_>) -> Result<(), Error> {
        running::run(program, &self.nonce, recorder).await
    }
}
