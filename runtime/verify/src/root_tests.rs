//! Runs the tests of one root, and gets the baseline that a patch is compared with.
//!
//! The runner is set up, and the whole suite is run without a patch, at most once, and only when first needed.

use std::sync::Arc;

use palisade_change::View;
use palisade_report::Backend;
use tokio::sync::OnceCell;

use crate::backend::{Project, TestEnvironment, cores};
use crate::error::{Error, InstallError};
use crate::inputs::SharedInputs;
use crate::kept_runs::KeptRuns;
use crate::machine_slots;
use crate::results::{MIN_HANG_TIMEOUT, Selection, Suite, TestResult};
use crate::roots::{Machine, TestRoot};
use crate::runner::Runner;

/// One test root, which may not have been tried yet.
pub(crate) struct RootTests {
    pub root: TestRoot,
    runner: Runner,
    set_up: OnceCell<Result<Arc<SetUpRoot>, InstallError>>,
    /// All its tests without any patch, as they ran in this process.
    whole_baseline: OnceCell<Arc<Suite>>,
}

/// A root whose runner has been set up.
struct SetUpRoot {
    root: TestRoot,
    environment: Box<dyn TestEnvironment>,
    kept: OnceCell<Option<KeptRuns>>,
}

/// A root whose runner has been set up, with a baseline.
pub(crate) struct ReadyRoot {
    set_up: Arc<SetUpRoot>,
    /// The tests without any patch.
    pub baseline: Arc<Suite>,
    pub origin: Origin,
    /// The run that [`Shortcuts::beside`] asked for, if it was made.
    pub beside: Option<Suite>,
}

/// Where a baseline comes from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Origin {
    /// From the cache, and not from a run of this process.
    pub is_kept: bool,
    /// From a run in which some tests were left out.
    pub is_partial: bool,
}

/// The ways in which a baseline may be had sooner.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shortcuts<'a> {
    /// The files of tests that the baseline is not to have, sorted.
    pub left_out: &'a [String],
    pub may_use_kept: bool,
    /// Another run, which is made on another core if the baseline has to be run.
    pub beside: Option<(&'a View, Selection<'a>)>,
}

impl RootTests {
    pub(crate) fn new(root: TestRoot, runner: Runner) -> Self {
        Self { root, runner, set_up: OnceCell::new(), whole_baseline: OnceCell::new() }
    }

    /// The root with a baseline of all its tests, which this process has run.
    ///
    /// The inner error says why the runner cannot be set up. That is remembered, and makes a patch
    /// untested. The outer error is a failure of the host, and the next call tries again.
    pub(crate) async fn ready(&self, shared: &SharedInputs) -> Result<Result<ReadyRoot, &InstallError>, Error> {
        self.ready_with(shared, Shortcuts::default()).await
    }

    /// Like [`Self::ready`], with the first baseline that `shortcuts` allow.
    pub(crate) async fn ready_with(
        &self,
        shared: &SharedInputs,
        shortcuts: Shortcuts<'_>,
    ) -> Result<Result<ReadyRoot, &InstallError>, Error> {
        let set_up = match self.set_up.get_or_try_init(|| self.set_up(shared)).await? {
            Ok(set_up) => set_up.clone(),
            Err(error) => return Ok(Err(error)),
        };
        let left_out = shortcuts.left_out;
        let whole = Selection::all(MIN_HANG_TIMEOUT.max(shared.limits.time.0 / 5));
        let wanted = Selection { left_out, ..whole };
        let ready = |baseline: Arc<Suite>, is_kept, is_partial, beside| {
            let baseline =
                if left_out.is_empty() || is_partial { baseline } else { Arc::new(baseline.without(left_out)) };
            Ok(Ok(ReadyRoot { set_up: set_up.clone(), baseline, origin: Origin { is_kept, is_partial }, beside }))
        };
        if let Some(baseline) = self.whole_baseline.get() {
            return ready(baseline.clone(), false, false, None);
        }
        if shortcuts.may_use_kept
            && let Some(kept) = set_up.kept(shared).await
        {
            for (selection, is_partial) in [(whole, false), (wanted, !left_out.is_empty())] {
                if let Some(baseline) = kept.get(selection) {
                    return ready(Arc::new(baseline), true, is_partial, None);
                }
            }
        }

        let baseline = async {
            let run = || self.run_baseline(shared, &set_up, wanted);
            if left_out.is_empty() { self.whole_baseline.get_or_try_init(run).await.cloned() } else { run().await }
        };
        // Native runs of one root take turns.
        let beside = async {
            match shortcuts.beside.filter(|_| cores() > 1 && shared.options.backend() == Backend::Wasi) {
                Some((view, selection)) => set_up.run(shared, view, selection).await.map(Some),
                None => Ok(None),
            }
        };
        let (baseline, beside) = tokio::try_join!(baseline, beside)?;
        ready(baseline, false, !left_out.is_empty(), beside)
    }

    /// The whole baseline, if it has been run.
    pub(crate) fn baseline_if_ready(&self) -> Option<&Suite> {
        self.whole_baseline.get().map(Arc::as_ref)
    }

    async fn set_up(&self, shared: &SharedInputs) -> Result<Result<Arc<SetUpRoot>, InstallError>, Error> {
        let SharedInputs { tools, parser, files, limits, options, .. } = shared;
        let machine = Machine {
            work_dir: options.work_dir.as_deref(),
            repo: files.view().snapshot().repo(),
            environment: &tools.environment,
        };
        let project = Project {
            root: self.root.clone(),
            dependencies: self.runner.layout.dependencies(&self.root, files, &machine),
            work_dir: options.work_dir.clone(),
            native: options.native.clone(),
            tools: tools.clone(),
            parser: parser.clone(),
            view: files.view().clone(),
            limits: limits.clone(),
        };
        match self.runner.backend.set_up(project).await {
            Ok(environment) => {
                Ok(Ok(Arc::new(SetUpRoot { root: self.root.clone(), environment, kept: OnceCell::new() })))
            }
            Err(Error::Install(error)) => Ok(Err(error)),
            Err(error) => Err(error),
        }
    }

    async fn run_baseline(
        &self,
        shared: &SharedInputs,
        set_up: &SetUpRoot,
        selection: Selection<'_>,
    ) -> Result<Arc<Suite>, Error> {
        let place = if self.root.folder.is_empty() { String::new() } else { format!(" of {}", self.root.folder) };
        (shared.tools.progress)(&format!("running the tests{place} {}", shared.label));
        let mut baseline = set_up.run(shared, shared.files.view(), selection).await?;
        // A runner of the operator's own need not say what it is.
        if baseline.runtime.is_empty() {
            baseline.runtime = format!("the {} runner", self.runner.name());
        }
        set_up.keep(selection, &baseline);
        Ok(Arc::new(baseline))
    }
}

impl SetUpRoot {
    /// `view` with the generated files beside it.
    async fn with_generated(&self, shared: &SharedInputs, view: &View) -> Result<View, Error> {
        let generated = shared.generated().await?;
        // A command does its own building, and might take what was built before for up to date.
        let generated = if self.root.settings.command.is_some() { &generated.named } else { &generated.all };
        Ok(view.of(view.snapshot().with_more(generated)?))
    }

    /// The kept runs of the tree without any patch, if its runs can be kept.
    async fn kept(&self, shared: &SharedInputs) -> Option<&KeptRuns> {
        let open = || async {
            let view = self.with_generated(shared, shared.files.view()).await.ok()?;
            KeptRuns::of(shared, &self.root, &view, &self.environment.identity()?)
        };
        self.kept.get_or_init(open).await.as_ref()
    }

    /// Keeps a run of the tree without any patch, if kept runs have been looked for.
    fn keep(&self, selection: Selection, suite: &Suite) {
        if let Some(Some(kept)) = self.kept.get() {
            kept.put(selection, suite);
        }
    }

    #[tracing::instrument(name = "test_run", skip_all)]
    async fn run(&self, shared: &SharedInputs, view: &View, selection: Selection<'_>) -> Result<Suite, Error> {
        let view = self.with_generated(shared, view).await?;
        let _slot = shared.slots.acquire().await;
        let _machine_slot = machine_slots::acquire(&shared.tools.environment).await?;
        let mut suite = self.environment.run(&view, selection).await?;
        // What a runner says of all its tests must not be taken to hold for other roots.
        if !self.root.folder.is_empty()
            && let Some(whole) = suite.results.remove("").or_else(|| suite.results.remove("."))
        {
            suite.record(TestResult { id: self.root.folder.clone(), ..whole });
        }
        suite.accounted_for.extend(selection.left_out.iter().cloned());
        Ok(suite)
    }
}

impl ReadyRoot {
    pub(crate) fn root(&self) -> &TestRoot {
        &self.set_up.root
    }

    /// Runs the tests of `view` that `selection` asks for.
    pub(crate) async fn run(
        &self,
        shared: &SharedInputs,
        view: &View,
        selection: Selection<'_>,
    ) -> Result<Suite, Error> {
        self.set_up.run(shared, view, selection).await
    }

    /// Runs some tests of the baseline a second time. Where that takes a build, the run may be a kept one, like the baseline.
    pub(crate) async fn run_baseline_again(
        &self,
        shared: &SharedInputs,
        selection: Selection<'_>,
    ) -> Result<Suite, Error> {
        if !self.set_up.environment.builds_each_tree() {
            return self.run(shared, shared.files.view(), selection).await;
        }
        if self.origin.is_kept
            && let Some(suite) = self.set_up.kept(shared).await.and_then(|kept| kept.get(selection))
        {
            return Ok(suite);
        }
        let suite = self.run(shared, shared.files.view(), selection).await?;
        self.set_up.keep(selection, &suite);
        Ok(suite)
    }
}
