//! Runs the suite of a compiled language: a confined compiler makes test binaries, which then run in
//! WASI or in the jail.
//!
//! For WASI each tree is built once, however often its tests run. Native binaries stay in the build
//! folder and may start others from there, so only the last tree's are kept.

mod built;
mod gaps;
mod instance;
mod recorder;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use palisade_change::View;
use palisade_report::shorten;
use palisade_sandbox::{self as sandbox, Effort, Program, Run, Tree};

pub(super) use built::{Binary, Built, Code, Doctest, HostCheck, MAX_OUTPUT, not_compiled};
pub(super) use gaps::{GapSigns, UnsupportedCall, mark_unsupported};
pub(super) use instance::{Execution, TestCase, TestProgram};
pub(super) use recorder::Recorder;

use self::instance::Launch;
use super::build_dir::{BuildDir, BuildError};
use super::jail::{self, Toolset};
use super::junit::CommandRunner;
use super::{Project, TestEnvironment};
use crate::error::Error;
use crate::paths::is_below;
use crate::results::{Gap, Selection, Suite, TestResult, file_of};

/// What is particular to a compiled language.
pub(super) trait Compiler: Send + Sync + 'static {
    /// How its test binaries are compiled from Wasm to native code.
    const EFFORT: Effort = Effort::Unoptimised;

    /// The compiler and its target, for a person to read.
    fn runtime(&self) -> String;

    /// The tree to build in place of `view`.
    fn rewritten(&self, view: &View) -> Result<View, Error> {
        Ok(view.clone())
    }

    /// Builds the examples in the documentation, which takes long and is done only if they are to run.
    fn build_doctests(
        &self,
        _build_dir: &BuildDir,
        _view: &View,
    ) -> impl Future<Output = Result<Built, BuildError>> + Send {
        async { Ok(Built::default()) }
    }

    /// Builds the tests of `view`, which `build_dir` holds. Those in the files `left_out` are not needed.
    fn build(
        &self,
        build_dir: &BuildDir,
        view: &View,
        left_out: &[String],
    ) -> impl Future<Output = Result<Built, BuildError>> + Send;

    /// Checks that every target of `view`, which `build_dir` holds, builds for this machine.
    fn check_host(
        &self,
        build_dir: &BuildDir,
        view: &View,
        built: &Built,
    ) -> impl Future<Output = Result<HostCheck, BuildError>> + Send;

    /// Gives a run of `binary` in WASI its files and variables. `built_in` is where the tree was when it was compiled.
    fn mount(&self, run: &mut Run, binary: &Binary, tree: Arc<dyn Tree>, built_in: &Path);

    /// What a native run of `binary` needs of this machine.
    fn toolset(&self, build_dir: &BuildDir, binary: &Binary) -> Toolset;

    /// Runs the tests of one binary that are asked for.
    fn run(&self, program: &TestProgram, recorder: &mut Recorder) -> impl Future<Output = Result<(), Error>> + Send;
}

/// Identifies a build: each path at which its tree differs from the project's, with the id of what is there,
/// and the files of tests that it may lack.
type TreeKey = (Vec<(String, Option<String>)>, Vec<String>);

/// The builds that have been done for one tree.
#[derive(Clone, Default)]
struct TreeBuilds {
    built: Option<Arc<Built>>,
    doctests: Option<Arc<Built>>,
    host: Option<Arc<HostCheck>>,
    /// Why it could not be built.
    refusal: Option<String>,
}

/// A compiler that has been set up for one project.
pub(super) struct CompiledEnvironment<C> {
    compiler: C,
    build_dir: BuildDir,
    /// The builds of each tree, once it has been asked for. The lock also guards `build_dir`, which
    /// holds one tree at a time.
    trees: tokio::sync::Mutex<HashMap<TreeKey, TreeBuilds>>,
    /// Held through a whole native run, because its tests use `build_dir` too.
    native_turn: tokio::sync::Mutex<()>,
    /// Each test binary as native code, keyed by the hash of its Wasm.
    programs: Mutex<HashMap<blake3::Hash, Arc<tokio::sync::OnceCell<Program>>>>,
}

impl<C: Compiler> CompiledEnvironment<C> {
    pub(super) fn set_up(compiler: C, project: Project) -> Result<Box<dyn TestEnvironment>, Error> {
        if project.native.is_some() && project.root.settings.command.is_some() {
            return CommandRunner::set_up(project, None);
        }
        let (trees, native_turn, programs) = Default::default();
        Ok(Box::new(Self { compiler, build_dir: BuildDir::new(project)?, trees, native_turn, programs }))
    }

    fn is_native(&self) -> bool {
        self.build_dir.project.native.is_some()
    }

    /// Builds `view`, unless that has been done.
    async fn build(&self, view: &View, selection: Selection<'_>) -> Result<TreeBuilds, Error> {
        let differences = self.build_dir.project.view.snapshot().differences(view.snapshot())?;
        let differences = differences.into_iter().map(|(path, _, new)| (path, new.map(|blob| blob.id())));
        let key: TreeKey = (differences.collect(), selection.left_out.to_vec());
        let mut trees = self.trees.lock().await;
        if self.is_native() {
            trees.retain(|built, _| *built == key);
        }
        let builds = trees.entry(key).or_default();
        if builds.refusal.is_none() {
            match self.complete(builds, &self.compiler.rewritten(view)?, selection).await {
                Ok(()) => {}
                Err(BuildError::Refused(why)) => builds.refusal = Some(why),
                Err(BuildError::Host(error)) => return Err(error),
            }
        }
        Ok(builds.clone())
    }

    /// Does the builds that `builds` still lacks.
    async fn complete(&self, builds: &mut TreeBuilds, view: &View, selection: Selection<'_>) -> Result<(), BuildError> {
        if builds.built.is_none() {
            self.build_dir.fill(view)?;
            builds.built = Some(Arc::new(self.compiler.build(&self.build_dir, view, selection.left_out).await?));
        }
        if builds.doctests.is_none() && wants_doctests(selection) {
            self.build_dir.fill(view)?;
            builds.doctests = Some(Arc::new(self.compiler.build_doctests(&self.build_dir, view).await?));
        }
        if selection.check_host
            && builds.host.is_none()
            && let Some(built) = builds.built.clone()
        {
            self.build_dir.fill(view)?;
            let host = match self.compiler.check_host(&self.build_dir, view, &built).await {
                // A check that did not end counts neither for the tree nor against it, so no file is
                // taken to be compiled on both platforms.
                Err(BuildError::Refused(_)) => HostCheck {
                    platform_files: view.paths().map_err(Error::from)?.into_iter().collect(),
                    ..HostCheck::default()
                },
                host => host?,
            };
            builds.host = Some(Arc::new(host));
        }
        Ok(())
    }

    async fn program(&self, wasm: &Bytes) -> Result<Program, Error> {
        let (Project { tools, limits, .. }, digest) = (&self.build_dir.project, blake3::hash(wasm));
        let cell = self.programs.lock().unwrap().entry(digest).or_default().clone();
        let compile =
            || tools.sandbox.compile_into(&self.build_dir.staging, C::EFFORT, wasm.clone(), limits.compile_time.0);
        Ok(cell.get_or_try_init(compile).await?.clone())
    }

    async fn run_binary(
        &self,
        binary: &Binary,
        view: &View,
        selection: Selection<'_>,
        suite: &mut Suite,
    ) -> Result<(), Error> {
        let build_dir = &self.build_dir;
        let mount = |run: &mut Run, tree| self.compiler.mount(run, binary, tree, &build_dir.path("tree"));
        let launch = match &binary.code {
            Code::Native(program) => {
                let (toolset, has_sockets) =
                    (self.compiler.toolset(build_dir, binary), jail::has_sockets(build_dir).await?);
                Launch::Native { program, build_dir, toolset, has_sockets }
            }
            Code::Wasm(wasm) => match self.program(wasm).await {
                Err(Error::Sandbox(sandbox::Error::BadProgram(why))) => {
                    record_unloadable(binary, &why.to_string(), suite);
                    return Ok(());
                }
                program => Launch::Wasi { program: program?, mount: &mount },
            },
        };
        let program = TestProgram { binary, view, project: &build_dir.project, selection, launch };
        self.compiler.run(&program, &mut Recorder::new(suite, &program)).await
    }

    async fn run_suite(&self, view: &View, selection: Selection<'_>) -> Result<Suite, Error> {
        let builds = self.build(view, selection).await?;
        let mut suite = Suite { runtime: self.compiler.runtime(), ..Suite::default() };
        let Some(built) = builds.built else {
            suite.cut_short = builds.refusal.map(|why| shorten(&why, 1000));
            return Ok(suite);
        };
        suite.helpers = built.helpers.clone();
        suite.accounted_for = built.accounted_for.clone();
        if selection.check_host
            && let Some(host) = builds.host
        {
            suite.host_errors = host.errors.clone();
            suite.platform_files = host.platform_files.clone();
            suite.differs_on_host = !self.is_native() && (host.has_own_files || built.checks_platform);
        }
        let is_wanted = |file: &str| {
            selection.only.is_none_or(|only| only.iter().any(|id| is_below(file_of(id), file)))
                && selection.left_out.iter().all(|left_out| left_out != file)
        };
        if self.is_native() {
            jail::reset(&self.build_dir, view)?;
            self.build_dir.empty("out/tmp")?;
        }
        for built in [built].into_iter().chain(builds.doctests.filter(|_| wants_doctests(selection))) {
            for result in built.not_run.iter().filter(|result| is_wanted(result.file())) {
                suite.record(result.clone());
            }
            for binary in &built.binaries {
                if suite.cut_short.is_none() && binary.files.iter().any(|file| is_wanted(file)) {
                    self.run_binary(binary, view, selection, &mut suite).await?;
                }
            }
        }
        Ok(suite)
    }
}

impl<C: Compiler> TestEnvironment for CompiledEnvironment<C> {
    fn run<'a>(&'a self, view: &'a View, selection: Selection<'a>) -> BoxFuture<'a, Result<Suite, Error>> {
        async move {
            if !self.is_native() {
                return self.run_suite(view, selection).await;
            }
            let _turn = self.native_turn.lock().await;
            let mut suite = self.run_suite(view, selection).await?;
            jail::tidy(&self.build_dir, &mut suite);
            Ok(suite)
        }
        .boxed()
    }

    /// The tree's own lock file pins the dependencies.
    fn identity(&self) -> Option<String> {
        let packages = &self.build_dir.project.dependencies.packages;
        (!self.is_native()).then(|| format!("{} {packages:?}", self.compiler.runtime()))
    }

    fn builds_each_tree(&self) -> bool {
        true
    }
}

/// What the name of every doctest starts with.
pub(super) const DOCTEST: &str = "doctest ";

fn wants_doctests(selection: Selection) -> bool {
    selection.only.is_none_or(|only| only.iter().any(|id| id.contains(&format!("::{DOCTEST}"))))
}

/// Records the tests of a binary that wasmtime refuses.
fn record_unloadable(binary: &Binary, why: &str, suite: &mut Suite) {
    let why = format!("the sandbox cannot load its test binary: {why}");
    for file in &binary.files {
        let id = binary.doctest.as_ref().map_or(file.clone(), |doctest| format!("{file}::{}", doctest.name));
        let result = TestResult::unsupported(&id, Gap::Platform, why.clone());
        suite.record(TestResult { loading: binary.doctest.is_none(), inline: binary.inline, ..result });
    }
}
