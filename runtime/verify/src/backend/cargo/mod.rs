//! The back end for Rust, in which a confined, offline Cargo builds a workspace's tests.

mod build;
mod command;
mod doctests;
mod gaps;
mod host;
mod natively;
mod output;
mod running;
mod should_panic;
mod workspace;

use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use palisade_change::View;
use palisade_report::join_path;
use palisade_sandbox::{DirEntry, Mount, Run, Tree};

use self::command::{Cargo, TARGET};
use self::workspace::Workspace;
use super::build_dir::{BuildDir, BuildError};
use super::compiled::{Binary, Built, CompiledEnvironment, Compiler, HostCheck, Recorder, TestProgram};
use super::jail::Toolset;
use super::{Backend, Project, TestEnvironment};
use crate::error::{Error, SetupError};
use crate::tools::Tools;

pub(crate) struct Rust;

impl Backend for Rust {
    fn readiness<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<(), SetupError>> {
        async { Cargo::find(&tools.environment, false).await.map(drop) }.boxed()
    }

    fn install<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<(), Error>> {
        async { self.readiness(tools).await.map_err(|reason| Error::install("rust", reason)) }.boxed()
    }

    fn set_up(&self, project: Project) -> BoxFuture<'_, Result<Box<dyn TestEnvironment>, Error>> {
        async {
            let cargo = Cargo::find(&project.tools.environment, project.native.is_some())
                .await
                .map_err(|reason| Error::install("rust", reason))?;
            CompiledEnvironment::set_up(cargo, project)
        }
        .boxed()
    }
}

impl Compiler for Cargo {
    fn runtime(&self) -> String {
        if self.is_native { format!("Rust {}", self.version) } else { format!("Rust {} for {TARGET}", self.version) }
    }

    fn rewritten(&self, view: &View) -> Result<View, Error> {
        if self.is_native { Ok(view.clone()) } else { should_panic::rewritten(view) }
    }

    async fn build_doctests(&self, build_dir: &BuildDir, view: &View) -> Result<Built, BuildError> {
        doctests::build(&Workspace::open(self, build_dir, view).await?).await
    }

    fn toolset(&self, build_dir: &BuildDir, binary: &Binary) -> Toolset {
        self.for_tests(build_dir, &binary.dir)
    }

    async fn build(&self, build_dir: &BuildDir, view: &View, _: &[String]) -> Result<Built, BuildError> {
        build::build(&Workspace::open(self, build_dir, view).await?).await
    }

    async fn check_host(&self, build_dir: &BuildDir, view: &View, built: &Built) -> Result<HostCheck, BuildError> {
        host::check(&Workspace::open(self, build_dir, view).await?, built).await
    }

    /// Mounts the package at `/`, because Cargo starts tests in their package and WASI starts in `/`.
    /// The whole tree is mounted where it was compiled, because `CARGO_MANIFEST_DIR` is baked into the binary.
    fn mount(&self, run: &mut Run, binary: &Binary, tree: Arc<dyn Tree>, built_in: &Path) {
        let at = built_in.to_string_lossy().trim_start_matches('/').to_owned();
        let package = Subtree { tree: tree.clone(), folder: binary.dir.clone() };
        run.env = vec![("CARGO_MANIFEST_DIR".into(), format!("/{at}/{}", binary.dir))];
        run.mounts = vec![Mount::writable("", Arc::new(package)), Mount::writable(&at, tree)];
    }

    async fn run(&self, program: &TestProgram<'_>, recorder: &mut Recorder<'_>) -> Result<(), Error> {
        match &program.binary.doctest {
            Some(doctest) => doctests::run(program, doctest, recorder).await,
            None => running::run(program, recorder).await,
        }
    }
}

/// One folder of a tree, as a tree.
struct Subtree {
    tree: Arc<dyn Tree>,
    folder: String,
}

impl Tree for Subtree {
    fn list(&self, dir: &str) -> io::Result<Vec<DirEntry>> {
        self.tree.list(join_path(&self.folder, dir).trim_end_matches('/'))
    }

    fn read(&self, path: &str) -> io::Result<Bytes> {
        self.tree.read(&join_path(&self.folder, path))
    }
}
