//! Decides what must run to judge a patch, and runs it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use palisade_change::patch::PatchError;
use palisade_change::{Snapshot, View, secrets};
use palisade_report::{Status, Verification};
use palisade_sandbox::Tree;
use palisade_sandbox::policy::Limits;
use tokio::sync::{OnceCell, Semaphore};

use crate::journal::Outcome;
use crate::judge::{Flips, Parts, Runs};
use crate::runner::FileRole;
use crate::suite::{Bench, Selection, Suite};
use crate::{Error, RUNNERS, Runner, Tools};

/// With a patch, a test counts as hung after ten times the baseline's longest step, or this.
const LEAST_PATIENCE: Duration = Duration::from_secs(10);

const NO_RUNNER: &str = "the project has no tests that a runner knows; there is a runner for Python";

/// How to test a project.
#[derive(Clone, Default)]
pub struct Options {
    /// The runner to use, in place of the one that is detected.
    pub runner: Option<&'static dyn Runner>,
    /// Installed dependencies, in place of those that are found in `work_dir`.
    pub dependencies: Option<Arc<dyn Tree>>,
    /// The working tree.
    pub work_dir: Option<std::path::PathBuf>,
    /// Arguments for the test framework.
    pub arguments: Vec<String>,
    /// Whether a patch may edit existing tests and test configuration.
    pub allow_test_edits: bool,
}

/// Judges patches to one tree, against one run of its tests.
pub struct Verifier {
    tools: Tools,
    view: View,
    limits: Limits,
    options: Options,
    detected: Option<(&'static dyn Runner, Vec<String>)>,
    baseline: OnceCell<Baseline>,
}

/// The tests as they are, or why the runner could not be set up.
type Baseline = Result<(Bench, Suite), String>;

impl Verifier {
    /// A verifier that has run nothing yet.
    pub fn new(tools: Tools, view: View, limits: Limits, options: Options) -> Result<Self, Error> {
        let paths = view.paths()?;
        let detected = match options.runner {
            Some(runner) => Some((runner, runner.detect(&paths).unwrap_or_default())),
            None => RUNNERS.iter().find_map(|runner| Some((*runner, runner.detect(&paths)?))),
        };
        Ok(Self { tools, view, limits, options, detected, baseline: OnceCell::new() })
    }

    /// Applies `patch` in memory, tests it, and judges it.
    #[tracing::instrument(name = "verify", skip_all)]
    pub async fn verify(&self, patch: &[u8]) -> Result<Verification, Error> {
        let rejected = |reason: String| Verification::without_tests(Status::Rejected, reason);
        let mut verification = match self.view.snapshot().patched(patch) {
            Ok(patched) => self.judge(patched).await?,
            Err(PatchError::Refused(reason)) => rejected(format!("it does not apply: {reason}")),
            Err(PatchError::Malformed(reason)) => return Err(Error::MalformedPatch(reason)),
            Err(PatchError::Repository(error)) => return Err(error.into()),
        };
        let Verification { reason, output, fixed, broken, unsupported, flaky, .. } = &mut verification;
        let lists = [fixed, broken, unsupported, flaky].into_iter().flatten();
        lists.chain([reason, output]).for_each(|text| *text = secrets::mask_text(text));
        Ok(verification)
    }

    async fn judge(&self, patched: Snapshot) -> Result<Verification, Error> {
        let Some((runner, arguments)) = &self.detected else {
            return Ok(Verification::without_tests(Status::Untested, NO_RUNNER));
        };
        let refuse = |parts: &Parts| {
            let reason = parts.self_serving.as_ref().filter(|_| !self.options.allow_test_edits)?;
            Some(Verification::without_tests(
                Status::Rejected,
                format!("it {reason}, and a patch may not change what judges it"),
            ))
        };
        if let Some(refusal) = refuse(&self.sort(*runner, &patched, &HashSet::new())?) {
            return Ok(refusal);
        }
        let (bench, before) = match self.baseline(*runner, arguments).await? {
            Ok((bench, before)) => (bench, before),
            Err(reason) => return Ok(Verification::without_tests(Status::Untested, reason)),
        };
        // Configuration can make a test file of any file.
        let test_files = before
            .results
            .values()
            .filter(|test| !test.loading && !(test.doctest && test.file().ends_with(".py")))
            .map(|test| test.file())
            .collect();
        let parts = self.sort(*runner, &patched, &test_files)?;
        if let Some(refusal) = refuse(&parts) {
            return Ok(refusal);
        }

        (self.tools.progress)("running the tests with the patch");
        let data_files = !parts.data.is_empty();
        let all = Selection { only: None, patience: LEAST_PATIENCE.max(before.longest_step * 10), data_files };
        let views = Views::new(&self.view, patched, &parts.added_tests)?;
        let apart = async {
            if parts.added_tests.is_empty() || parts.self_serving.is_some() {
                return Ok(None);
            }
            let added = Selection { only: Some(&parts.added_tests), ..all };
            tokio::try_join!(bench.run(&views.without_tests, all), bench.run(&views.tests_alone, added)).map(Some)
        };
        let (after, apart) = tokio::try_join!(bench.run(&views.patched, all), apart)?;
        let apart = apart.as_ref().map(|(without_tests, alone)| (without_tests, alone));
        let runs = Runs { before, after: &after, apart, parts: &parts };
        let flips = self.confirm(bench, &runs, &views, all).await?;
        Ok(runs.conclude(flips))
    }

    /// Sets the runner up and runs the tests as they are, ahead of any patch. Says why patches
    /// cannot be tested, if they cannot.
    pub async fn prepare(&self) -> Result<Option<String>, Error> {
        let Some((runner, arguments)) = &self.detected else { return Ok(Some(NO_RUNNER.into())) };
        Ok(match self.baseline(*runner, arguments).await? {
            Ok((_, before)) => before.cut_short.as_deref().map(secrets::mask_text),
            Err(reason) => Some(reason.clone()),
        })
    }

    async fn baseline(&self, runner: &dyn Runner, arguments: &[String]) -> Result<&Baseline, Error> {
        let run = || async {
            let bench = match self.set_up(runner, arguments).await {
                Err(error @ Error::Install { .. }) => return Ok(Err(error.to_string())),
                bench => bench?,
            };
            (self.tools.progress)("running the tests as they are");
            let patience = LEAST_PATIENCE.max(self.limits.time.0 / 5);
            let before = bench.run(&self.view, Selection { only: None, patience, data_files: false }).await?;
            Ok(Ok((bench, before)))
        };
        self.baseline.get_or_try_init(run).await
    }

    async fn set_up(&self, runner: &dyn Runner, arguments: &[String]) -> Result<Bench, Error> {
        let found = || Some(Arc::new(runner.find_dependencies(self.options.work_dir.as_ref()?)?) as Arc<dyn Tree>);
        Ok(Bench {
            sandbox: self.tools.sandbox.clone(),
            program: runner.install(&self.tools).await?,
            limits: self.limits.clone(),
            arguments: [arguments, &self.options.arguments].concat(),
            dependencies: self.options.dependencies.clone().or_else(found),
            slots: Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from).min(8)),
        })
    }

    fn sort(&self, runner: &dyn Runner, patched: &Snapshot, test_files: &HashSet<&str>) -> Result<Parts, Error> {
        let original = self.view.snapshot();
        let mut parts = Parts::default();
        for (path, old, new) in original.differences(patched)? {
            let mentions = |snapshot: &Snapshot| -> Result<usize, Error> {
                let contents = snapshot.read(&path)?.unwrap_or_default();
                Ok(String::from_utf8_lossy(&contents).lines().filter(|line| runner.touches_framework(line)).count())
            };
            let role = if test_files.contains(path.as_str()) { FileRole::Test } else { runner.role(&path) };
            let self_serving = match role {
                FileRole::Configuration => Some(format!("changes the test configuration in {path}")),
                FileRole::Test if old.is_some() => Some(format!("changes the existing test file {path}")),
                FileRole::Source if mentions(patched)? > mentions(original)? => {
                    Some(format!("makes {path} reach for the test framework"))
                }
                _ => None,
            };
            parts.self_serving = parts.self_serving.or(self_serving);
            match role {
                FileRole::Test if old.is_none() => parts.added_tests.push(path.clone()),
                FileRole::Source | FileRole::Other if new.is_some() && !is_prose(&path) => {
                    parts.code.push(path.clone())
                }
                FileRole::Source => parts.removed_code.push(path.clone()),
                _ => {}
            }
            parts.data.extend((role == FileRole::Other).then(|| path.clone()));
            parts.touched.push(path);
        }
        Ok(parts)
    }

    /// Runs the tests that flipped again, to tell the patch's doing from chance.
    ///
    /// Doubt counts against the patch. A test is fixed only if it fails and passes again, and a
    /// broken one is excused only if it is seen to pass and fail without the patch.
    async fn confirm(&self, bench: &Bench, runs: &Runs<'_>, views: &Views, all: Selection<'_>) -> Result<Flips, Error> {
        const TRIES_FOR_BROKEN: usize = 3;
        let Flips { mut fixed, mut broken, mut flaky } = runs.flips();
        let once_passed: Vec<String> =
            broken.iter().filter(|id| runs.before.outcome(id) == Some(Outcome::Passed)).cloned().collect();
        if !broken.is_empty() && once_passed.len() == broken.len() {
            let only = Selection { only: Some(&once_passed), ..all };
            let tries = try_join_all((0..TRIES_FOR_BROKEN).map(|_| bench.run(&self.view, only))).await?;
            let passes = |id: &String| tries.iter().filter(|run| run.outcome(id) == Some(Outcome::Passed)).count();
            (flaky, broken) = broken.into_iter().partition(|id| (1..TRIES_FOR_BROKEN).contains(&passes(id)));
        }
        if broken.is_empty() && !fixed.is_empty() {
            // Waiting out a hang a second time would show nothing new.
            let hung = |id: &String| runs.before.outcome(id) == Some(Outcome::Hung);
            let quick: Vec<String> = fixed.iter().filter(|id| !hung(id)).cloned().collect();
            let unpatched = if fixed.iter().any(|id| runs.is_added(id)) { &views.tests_alone } else { &self.view };
            let (before, after) = tokio::try_join!(
                bench.run(unpatched, Selection { only: Some(&quick), ..all }),
                bench.run(&views.patched, Selection { only: Some(&fixed), ..all }),
            )?;
            let holds = |id: &String| {
                (hung(id) || before.outcome(id).is_some_and(Outcome::is_failure))
                    && after.outcome(id) == Some(Outcome::Passed)
            };
            let unsteady: Vec<String>;
            (fixed, unsteady) = fixed.into_iter().partition(holds);
            flaky.extend(unsteady);
        }
        Ok(Flips { fixed, broken, flaky })
    }
}

/// No test is expected to load these.
fn is_prose(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    [".md", ".rst", ".adoc"].iter().any(|ending| name.ends_with(ending))
        || (!name.ends_with(".py")
            && ["readme", "changelog", "changes", "news", "license"].iter().any(|start| name.starts_with(start)))
}

struct Views {
    patched: View,
    without_tests: View,
    tests_alone: View,
}

impl Views {
    fn new(view: &View, patched: Snapshot, added_tests: &[String]) -> Result<Self, Error> {
        let (mut without_tests, mut tests_alone) = (patched.clone(), view.snapshot().clone());
        for path in added_tests {
            // This fails only where the rest of the patch cleared the way, and the test then proves nothing.
            let _ = tests_alone.edit(path, patched.read(path)?.map(Into::into));
            let _ = without_tests.edit(path, None);
        }
        Ok(Self { patched: view.of(patched), without_tests: view.of(without_tests), tests_alone: view.of(tests_alone) })
    }
}
