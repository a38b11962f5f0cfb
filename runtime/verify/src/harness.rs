//! A harness joins one language's test roots to their runner, and runs several of them as one suite.

use futures::future::try_join_all;
use palisade_change::View;

use crate::conventions::Conventions;
use crate::discovery::find_roots;
use crate::error::Error;
use crate::inputs::SharedInputs;
use crate::results::{Gap, MIN_HANG_TIMEOUT, Outcome, Selection, Suite, TestResult, file_of};
use crate::root_tests::{Origin, ReadyRoot, RootTests, Shortcuts};
use crate::roots::TestRoot;
use crate::runner::Runner;

/// One language's test roots, with the runner that tests them.
pub(crate) struct Harness {
    pub runner: Runner,
    pub roots: Vec<RootTests>,
}

/// A root whose tests are to run.
#[derive(Clone, Copy)]
pub(crate) struct ChosenRoot<'a> {
    pub tests: &'a RootTests,
    /// Whether nothing can be said without its tests. Otherwise they are only missing if they cannot run.
    pub is_essential: bool,
}

/// Some roots of one language, each with a baseline.
pub(crate) struct ReadyHarness<'a> {
    shared: &'a SharedInputs,
    roots: Vec<ReadyRoot>,
    /// The files of tests that its runs leave out.
    pub left_out: Vec<String>,
    /// A result for each chosen root that cannot run.
    not_run: Vec<TestResult>,
    /// Their tests without any patch.
    pub baseline: Suite,
}

impl Harness {
    /// A harness for each language that has tests in the tree, in the order of the runners.
    pub(crate) fn for_each_language(shared: &SharedInputs) -> Vec<Self> {
        let harness = |(runner, roots): (Runner, Vec<TestRoot>)| Self {
            roots: roots.into_iter().map(|root| RootTests::new(root, runner.clone())).collect(),
            runner,
        };
        find_roots(&shared.files, &shared.options).into_iter().map(harness).collect()
    }

    pub(crate) fn conventions(&self) -> &dyn Conventions {
        &*self.runner.conventions
    }

    /// The deepest root that holds the file at `path`.
    pub(crate) fn root_of(&self, path: &str) -> Option<&RootTests> {
        self.roots.iter().filter(|tests| tests.root.holds(path)).max_by_key(|tests| tests.root.folder.len())
    }
}

impl<'a> ReadyHarness<'a> {
    /// Runs the baselines of the `chosen` roots, where that has not been done. The inner error says
    /// why no patch can be tested with them.
    pub(crate) async fn of(shared: &'a SharedInputs, chosen: &[ChosenRoot<'a>]) -> Result<Result<Self, String>, Error> {
        Self::with_shortcuts(shared, chosen, Shortcuts::default()).await
    }

    /// Like [`Self::of`], with the first baselines that `shortcuts` allow.
    pub(crate) async fn with_shortcuts(
        shared: &'a SharedInputs,
        chosen: &[ChosenRoot<'a>],
        shortcuts: Shortcuts<'_>,
    ) -> Result<Result<Self, String>, Error> {
        let tried = try_join_all(chosen.iter().map(|root| root.tests.ready_with(shared, shortcuts))).await?;
        let (mut roots, mut not_run) = (Vec::new(), Vec::new());
        for (ChosenRoot { tests, is_essential }, tried) in chosen.iter().zip(tried) {
            let obstacle = match tried {
                Err(error) if *is_essential => return Ok(Err(error.to_string())),
                Err(error) => error.to_string(),
                Ok(ready) if *is_essential || ready.baseline.cut_short.is_none() => {
                    roots.push(ready);
                    continue;
                }
                Ok(ready) => ready.baseline.cut_short.clone().unwrap_or_default(),
            };
            not_run.push(TestResult {
                loading: true,
                ..TestResult::unsupported(&tests.root.folder, Gap::Platform, obstacle)
            });
        }
        if roots.is_empty() {
            return Ok(Err(not_run.first().map(|result| result.output.clone()).unwrap_or_default()));
        }
        let baseline = Suite::merged(roots.iter().map(|root| Suite::clone(&root.baseline)), &not_run);
        Ok(Ok(Self { shared, roots, left_out: shortcuts.left_out.to_vec(), not_run, baseline }))
    }

    /// Where its baseline comes from. What holds for one root holds for the whole.
    pub(crate) fn origin(&self) -> Origin {
        let is_kept = self.roots.iter().any(|root| root.origin.is_kept);
        Origin { is_kept, is_partial: self.roots.iter().any(|root| root.origin.is_partial) }
    }

    /// Runs the tests of `view` that `selection` asks for, each in its own root.
    pub(crate) async fn run(&self, view: &View, selection: Selection<'_>) -> Result<Suite, Error> {
        self.in_each_root(selection, Run::In(view)).await
    }

    /// Like [`Self::run`], for the very run that was asked for beside the baseline. A root that has made it does not again.
    pub(crate) async fn finish_run(&self, view: &View, selection: Selection<'_>) -> Result<Suite, Error> {
        self.in_each_root(selection, Run::BesideBaseline(view)).await
    }

    /// Runs some tests of the baseline a second time.
    pub(crate) async fn run_baseline_again(&self, selection: Selection<'_>) -> Result<Suite, Error> {
        self.in_each_root(selection, Run::BaselineAgain).await
    }

    async fn in_each_root(&self, selection: Selection<'_>, run: Run<'_>) -> Result<Suite, Error> {
        // The run beside the baseline could not know how long tests take, and so was the least patient.
        let stands = |suite: &Suite| {
            let met_a_limit = |test: &TestResult| test.outcome == Outcome::Hung || test.gap == Some(Gap::Limit);
            selection.hang_timeout == MIN_HANG_TIMEOUT
                || (suite.cut_short.is_none() && !suite.results.values().any(met_a_limit))
        };
        let run_in = async |ready: &ReadyRoot| -> Result<Option<Suite>, Error> {
            let own: Option<Vec<String>> =
                selection.only.map(|only| only.iter().filter(|id| ready.root().holds(file_of(id))).cloned().collect());
            if own.as_ref().is_some_and(Vec::is_empty) && !selection.check_host {
                return Ok(None);
            }
            let selection = Selection { only: own.as_deref(), ..selection };
            Ok(Some(match (run, &ready.beside) {
                (Run::BesideBaseline(_), Some(suite)) if stands(suite) => suite.clone(),
                (Run::BesideBaseline(view) | Run::In(view), _) => ready.run(self.shared, view, selection).await?,
                (Run::BaselineAgain, _) => ready.run_baseline_again(self.shared, selection).await?,
            }))
        };
        let mut runs = Vec::new();
        for ready in &self.roots {
            runs.push(run_in(ready));
        }
        let not_run = if selection.only.is_none() { &self.not_run[..] } else { &[] };
        Ok(Suite::merged(try_join_all(runs).await?.into_iter().flatten(), not_run))
    }

    /// Selects every test that is not left out, with a timeout that is based on how long the baseline took.
    pub(crate) fn all_tests(&self) -> Selection<'_> {
        Selection { left_out: &self.left_out, ..Selection::all(self.baseline.hang_timeout()) }
    }
}

/// Which run of each root is wanted.
#[derive(Clone, Copy)]
enum Run<'a> {
    In(&'a View),
    BesideBaseline(&'a View),
    BaselineAgain,
}
