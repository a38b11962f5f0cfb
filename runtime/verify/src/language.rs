//! Decides what must run in one language to judge a patch, and runs it.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::try_join_all;
use palisade_change::{Snapshot, View};
use palisade_report::{Status, Verification};
use palisade_sandbox::policy::Limits;
use tokio::sync::{OnceCell, Semaphore};

use crate::journal::Outcome;
use crate::judge::{Flips, Parts, Runs};
use crate::runner::{self, FileRole, Inline, Project};
use crate::suite::{LEAST_PATIENCE, Selection, Suite, cores};
use crate::{Error, Options, Runner, Tools};

/// A runner that has been set up, and is given only as much to do at once as there are cores.
pub(crate) struct Bench(Box<dyn runner::Bench>, Semaphore);

impl Bench {
    #[tracing::instrument(name = "test_run", skip_all)]
    pub(crate) async fn run(&self, view: &View, selection: Selection<'_>) -> Result<Suite, Error> {
        let _slot = self.1.acquire().await;
        self.0.run(view, selection).await
    }
}

/// A project's tests in one language.
pub(crate) struct Language {
    pub runner: Arc<dyn Runner>,
    /// The project's other languages, whose files are not this one's to judge.
    pub others: Vec<Arc<dyn Runner>>,
    pub arguments: Vec<String>,
    pub tools: Tools,
    pub view: View,
    pub limits: Limits,
    pub options: Options,
    /// The tests as they are, or why the runner could not be set up.
    pub baseline: OnceCell<Result<(Bench, Suite), String>>,
}

impl Language {
    /// The rejection of a patch that edits what judges it, unless that is allowed.
    fn refuse(&self, parts: &Parts) -> Option<Verification> {
        let reason = parts.self_serving.as_ref().filter(|_| !self.options.allow_test_edits)?;
        let reason = format!("it {reason}, and a patch may not change what judges it");
        Some(Verification::without_tests(Status::Rejected, reason))
    }

    /// What can be said against a patch before any test has run.
    pub(crate) fn screen(&self, patched: &Snapshot) -> Result<Option<Verification>, Error> {
        Ok(self.refuse(&self.sort(patched, &HashSet::new())?))
    }

    pub(crate) async fn judge(&self, patched: &Snapshot) -> Result<Verification, Error> {
        let (bench, before) = match self.ready().await? {
            Ok(ready) => ready,
            Err(reason) => return Ok(Verification::without_tests(Status::Untested, reason)),
        };
        // Configuration can make a test file of any file.
        let test_files = before
            .results
            .values()
            .filter(|test| !(test.loading || test.inline || (test.doctest && self.runner.owns(test.file()))))
            .map(|test| test.file())
            .chain(before.helpers.iter().map(String::as_str))
            .collect();
        let parts = self.sort(patched, &test_files)?;
        if let Some(refusal) = self.refuse(&parts) {
            return Ok(refusal);
        }

        (self.tools.progress)("running the tests with the patch");
        let data_files = !parts.data.is_empty();
        let all = Selection { only: None, patience: before.patience(), data_files };
        let views = Views::new(&self.view, patched.clone(), &parts.added_tests)?;
        let apart = async {
            if parts.added_tests.is_empty() || parts.self_serving.is_some() {
                return Ok(None);
            }
            let added = Selection { only: Some(&parts.added_tests), ..all };
            tokio::try_join!(bench.run(&views.without_tests, all), bench.run(&views.tests_alone, added)).map(Some)
        };
        let (after, apart) = tokio::try_join!(bench.run(&views.patched, all), apart)?;
        if let Some(name) = after.shadows.difference(&before.shadows).next() {
            return Ok(Verification::without_tests(
                Status::Rejected,
                format!("it adds a module in the place of the installed `{name}`"),
            ));
        }
        let apart = apart.as_ref().map(|(without_tests, alone)| (without_tests, alone));
        let runs = Runs { before, after: &after, apart, parts: &parts };
        let flips = self.confirm(bench, &runs, &views, all).await?;
        Ok(runs.conclude(flips))
    }

    /// The runner with the tests as they are, which are run once, or why there is none.
    pub(crate) async fn ready(&self) -> Result<Result<(&Bench, &Suite), &str>, Error> {
        let run = || async {
            let project = Project {
                tools: self.tools.clone(),
                view: self.view.clone(),
                limits: self.limits.clone(),
                arguments: [&self.arguments[..], &self.options.arguments].concat(),
                dependencies: self.options.dependencies.clone(),
                work_dir: self.options.work_dir.clone(),
            };
            let bench = match self.runner.bench(project).await {
                Err(error @ Error::Install { .. }) => return Ok::<_, Error>(Err(error.to_string())),
                bench => Bench(bench?, Semaphore::new(cores())),
            };
            (self.tools.progress)("running the tests as they are");
            let patience = LEAST_PATIENCE.max(self.limits.time.0 / 5);
            let before = bench.run(&self.view, Selection { only: None, patience, data_files: false }).await?;
            Ok(Ok((bench, before)))
        };
        Ok(self
            .baseline
            .get_or_try_init(run)
            .await?
            .as_ref()
            .map(|(bench, before)| (bench, before))
            .map_err(String::as_str))
    }

    fn sort(&self, patched: &Snapshot, test_files: &HashSet<&str>) -> Result<Parts, Error> {
        let (original, runner) = (self.view.snapshot(), &self.runner);
        let mut parts = Parts::default();
        for (path, old, new) in original.differences(patched)? {
            if !runner.owns(&path) && self.others.iter().any(|other| other.owns(&path)) {
                continue;
            }
            let [before, after] = [original.read(&path)?, patched.read(&path)?].map(Option::unwrap_or_default);
            let [before, after] = [&before, &after].map(|contents| String::from_utf8_lossy(contents));
            let mentions = |text: &str| text.lines().filter(|line| runner.touches_framework(line)).count();
            let role = if test_files.contains(path.as_str()) || is_test_helper(&path) {
                FileRole::Test
            } else {
                runner.role(&path)
            };
            let inline = if role == FileRole::Source { runner.inline_tests(&before, &after) } else { Inline::Same };
            parts.adds_inline_tests |= inline == Inline::Added;
            let self_serving = match role {
                FileRole::Configuration => Some(format!("changes the test configuration in {path}")),
                FileRole::Test if old.is_some() => Some(format!("changes the existing test file {path}")),
                FileRole::Source if mentions(&after) > mentions(&before) => {
                    Some(format!("makes {path} reach for the test framework"))
                }
                FileRole::Source if inline == Inline::Changed => Some(format!("changes the tests inside {path}")),
                _ => None,
            };
            parts.self_serving = parts.self_serving.or(self_serving);
            match role {
                FileRole::Test if old.is_none() => parts.added_tests.push(path.clone()),
                FileRole::Source | FileRole::Other
                    if new.is_some() && (role == FileRole::Source || !is_prose(&path)) =>
                {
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

fn is_test_helper(path: &str) -> bool {
    let bare = path.to_lowercase().replace(['_', '-'], "");
    bare.split('/').any(|step| ["testutil", "testhelper", "testsupport"].iter().any(|start| step.starts_with(start)))
}

/// No test is expected to load these.
pub(crate) fn is_prose(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    [".md", ".rst", ".adoc"].iter().any(|ending| name.ends_with(ending))
        || ["readme", "changelog", "changes", "news", "license"].iter().any(|start| name.starts_with(start))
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
