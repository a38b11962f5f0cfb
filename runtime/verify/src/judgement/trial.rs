//! Runs one language's tests with a patch, which is called a *trial*.
//!
//! Tests whose results differ from the baseline's are run again, so that chance is not put down to the patch.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use palisade_change::View;

use super::classification::Classification;
use super::flips::{Flips, Runs, align};
use super::patch::Patch;
use crate::error::Error;
use crate::harness::ReadyHarness;
use crate::results::{Outcome, Selection, Suite, file_of};

/// How often a test that seems broken is run without the patch, to see whether it is flaky.
const TRIES_FOR_BROKEN: usize = 3;
/// One broken test that is not flaky rejects a patch, so at first only this many are run again.
const BROKEN_TRIED_FIRST: usize = 20;
/// A run with a patch may stop once this many more tests have failed than without it.
pub(super) const FAILURES_ENOUGH: usize = 50;

/// What the tests did with a patch.
#[derive(Default)]
pub(super) struct Trial {
    /// The run with the whole patch.
    pub after: Suite,
    /// The run without the tests that the patch adds, if it adds any.
    pub without_added_tests: Option<Suite>,
    pub flips: Flips,
    /// Of the targets that do not build for this machine, those that did without the patch.
    pub new_host_errors: BTreeMap<String, String>,
    /// Whether the result may be due to a kept baseline, or to the tests that were left out.
    pub doubts_shortcuts: bool,
}

/// The trees in which the tests run.
struct Views<'a> {
    original: &'a View,
    patched: &'a View,
    without_added_tests: View,
    added_tests_alone: View,
}

impl<'a> Views<'a> {
    fn new(original: &'a View, patched: &'a View, added_tests: &[String]) -> Result<Self, Error> {
        let (mut without_tests, mut tests_alone) = (patched.snapshot().clone(), original.snapshot().clone());
        for path in added_tests {
            // An error is ignored. It happens only where the rest of the patch removes what stands at
            // the path, and the test is then absent from that run and proves nothing.
            let _ = tests_alone.edit(path, patched.snapshot().read(path)?.map(Into::into));
            let _ = without_tests.edit(path, None);
        }
        let (without_added_tests, added_tests_alone) = (original.of(without_tests), original.of(tests_alone));
        Ok(Self { original, patched, without_added_tests, added_tests_alone })
    }
}

/// What the run with the whole patch asks for, given what `all` the tests are.
pub(super) fn with_whole_patch<'a>(all: Selection<'a>, classified: &'a Classification) -> Selection<'a> {
    Selection { data_files: !classified.data.is_empty(), check_host: true, watched: &classified.code, ..all }
}

/// How to make the run with the whole patch.
#[derive(Clone, Copy)]
pub(super) struct Haste {
    /// Whether it is the run that was asked for beside the baseline.
    pub was_begun: bool,
    pub may_stop_early: bool,
}

/// Runs the tests with `patch`, and compares them with the baseline, which ran in `original`.
pub(super) async fn run(
    ready: &ReadyHarness<'_>,
    original: &View,
    patch: &Patch,
    classified: &Classification,
    haste: Haste,
) -> Result<Trial, Error> {
    let trial = run_once(ready, original, patch, classified, haste).await?;
    let has_failed = |id: &String| {
        ready.baseline.outcome(id) == Some(Outcome::Passed) && trial.after.outcome(id).is_some_and(Outcome::is_failure)
    };
    if trial.after.stopped_early && !trial.flips.broken.iter().any(has_failed) {
        return run_once(ready, original, patch, classified, Haste { was_begun: false, may_stop_early: false }).await;
    }
    Ok(trial)
}

async fn run_once(
    ready: &ReadyHarness<'_>,
    original: &View,
    patch: &Patch,
    classified: &Classification,
    haste: Haste,
) -> Result<Trial, Error> {
    let views = Views::new(original, patch.files.view(), &classified.added_tests)?;
    let all = Selection { data_files: !classified.data.is_empty(), ..ready.all_tests() };
    // Added tests and the rest of the patch also run apart, so that neither can cover for the other.
    let apart = async {
        if classified.added_tests.is_empty() || classified.tampering.is_some() {
            return Ok(None);
        }
        let added = Selection { only: Some(&classified.added_tests), ..all };
        tokio::try_join!(ready.run(&views.without_added_tests, all), ready.run(&views.added_tests_alone, added))
            .map(Some)
    };
    let stop_after = haste.may_stop_early.then(|| ready.baseline.failing().count() + FAILURES_ENOUGH);
    let whole = with_whole_patch(Selection { stop_after, ..all }, classified);
    let after = async {
        if haste.was_begun {
            ready.finish_run(views.patched, whole).await
        } else {
            ready.run(views.patched, whole).await
        }
    };
    let (mut after, mut apart) = tokio::try_join!(after, apart)?;
    let renamed = align(&mut after, &ready.baseline);
    if let Some((without_added_tests, alone)) = &mut apart {
        align(without_added_tests, &ready.baseline);
        align(alone, &after);
    }

    let mut new_host_errors = after.host_errors.clone();
    if !new_host_errors.is_empty() {
        let before = ready.run(original, Selection { only: Some(&[]), check_host: true, ..all }).await?;
        new_host_errors.retain(|file, _| !before.host_errors.contains_key(file));
    }
    let both_apart = apart.as_ref().map(|(without_added_tests, alone)| (without_added_tests, alone));
    let runs = Runs { before: &ready.baseline, after: &after, apart: both_apart, classified };
    let rerun = Rerun { ready, runs: &runs, views: &views, renamed: &renamed };
    let mut flips = runs.flips();
    let mut doubts_shortcuts = false;
    if flips.broken.is_empty() {
        flips.broken.extend(new_host_errors.keys().cloned());
    } else if new_host_errors.is_empty() {
        let is_confirmed = rerun.excuse_flaky(&mut flips).await?;
        doubts_shortcuts = !is_confirmed && rerun.has_borrowed_baseline();
    }
    if flips.broken.is_empty() {
        rerun.confirm_fixed(&mut flips).await?;
        doubts_shortcuts = doubts_shortcuts || rerun.doubts_shortcuts(&flips).await?;
    }
    let without_added_tests = apart.map(|(without_added_tests, _)| without_added_tests);
    Ok(Trial { after, without_added_tests, flips, new_host_errors, doubts_shortcuts })
}

/// Runs flipped tests again, to tell what the patch did from chance. Doubt counts against the patch.
struct Rerun<'a> {
    ready: &'a ReadyHarness<'a>,
    runs: &'a Runs<'a>,
    views: &'a Views<'a>,
    /// The tests that had another id with the patch.
    renamed: &'a BTreeSet<String>,
}

impl Rerun<'_> {
    /// Runs the tests `ids` in `view`. It also returns the ids, as `reference` has them, of the tests
    /// that had another id.
    /// Without a `view`, this is the baseline's second run.
    async fn run(
        &self,
        view: Option<&View>,
        ids: &[String],
        reference: &Suite,
    ) -> Result<(Suite, BTreeSet<String>), Error> {
        // A test whose id may vary can be asked for only by its file.
        let selector = |id: &String| {
            if self.renamed.contains(id) || self.runs.is_added(id) { file_of(id).to_owned() } else { id.clone() }
        };
        let only: Vec<String> = ids.iter().map(selector).collect();
        let selection = Selection { only: Some(&only), ..self.ready.all_tests() };
        let mut suite = match view {
            Some(view) => self.ready.run(view, selection).await?,
            None => self.ready.run_baseline_again(selection).await?,
        };
        let renamed = align(&mut suite, reference);
        Ok((suite, renamed))
    }

    /// Whether the baseline was run at another time, or among other tests, than the run with the patch.
    fn has_borrowed_baseline(&self) -> bool {
        let origin = self.ready.origin();
        origin.is_kept || (!self.ready.left_out.is_empty() && !origin.is_partial)
    }

    /// A broken test is excused only if it is seen both to pass and to fail without the patch.
    ///
    /// It returns whether some broken test passed every time without the patch.
    async fn excuse_flaky(&self, flips: &mut Flips) -> Result<bool, Error> {
        let before = self.runs.before;
        let passed: Vec<String> =
            flips.broken.iter().filter(|id| before.outcome(id) == Some(Outcome::Passed)).cloned().collect();
        let may_excuse = passed.len() == flips.broken.len();
        if !may_excuse && !self.has_borrowed_baseline() {
            return Ok(false);
        }
        let (first, rest) = passed.split_at(passed.len().min(BROKEN_TRIED_FIRST));
        for ids in [first, rest] {
            let tries = (0..TRIES_FOR_BROKEN).map(|_| self.run(Some(self.views.original), ids, before));
            let tries = try_join_all(tries).await?;
            let passes = |id: &String| tries.iter().filter(|(run, _)| run.outcome(id) == Some(Outcome::Passed)).count();
            let is_flaky = |id: &String| may_excuse && (1..TRIES_FOR_BROKEN).contains(&passes(id));
            flips.excused.extend(flips.broken.extract_if(.., |id| is_flaky(id)));
            if !ids.iter().all(is_flaky) {
                return Ok(ids.iter().any(|id| passes(id) == TRIES_FOR_BROKEN));
            }
        }
        Ok(false)
    }

    /// Whether a patch that broke no test might have, or might have been judged otherwise, in whole and fresh runs.
    ///
    /// A test that fails with and without the patch says nothing against it. So it must not be that it fails
    /// only for want of a test that was left out, or that it no longer fails as the kept baseline says.
    async fn doubts_shortcuts(&self, flips: &Flips) -> Result<bool, Error> {
        let (origin, after) = (self.ready.origin(), self.runs.after);
        let still_failing: Vec<String> = after.failing().map(|test| test.id.clone()).collect();
        let is_narrowed = !self.ready.left_out.is_empty();
        let loaded = after.loaded();
        // A test that was left out may load the patched code in a way that no import shows.
        let is_unloaded = self.runs.classified.code.iter().any(|path| !loaded.contains(path));
        let is_unsteady = !flips.unsteady.is_empty() || !flips.lost.is_empty();
        if (origin.is_partial && !still_failing.is_empty()) || (is_narrowed && is_unloaded) {
            return Ok(true);
        }
        if is_unsteady {
            return Ok(origin.is_kept || is_narrowed);
        }
        if !origin.is_kept || still_failing.is_empty() {
            return Ok(false);
        }
        let (again, _) = self.run(Some(self.views.original), &still_failing, self.runs.before).await?;
        Ok(still_failing.iter().any(|id| !again.outcome(id).is_some_and(Outcome::is_failure)))
    }

    /// A test is fixed only if it fails and passes a second time.
    async fn confirm_fixed(&self, flips: &mut Flips) -> Result<(), Error> {
        if flips.fixed.is_empty() {
            return Ok(());
        }
        // A test that hung in the baseline is not run unpatched again, because waiting for it would show nothing new.
        let hung = |id: &String| self.runs.before.outcome(id) == Some(Outcome::Hung);
        let quick: Vec<String> = flips.fixed.iter().filter(|id| !hung(id)).cloned().collect();
        let has_added = flips.fixed.iter().any(|id| self.runs.is_added(id));
        let unpatched = has_added.then_some(&self.views.added_tests_alone);
        let ((before, vary_by_themselves), (after, _)) = tokio::try_join!(
            self.run(unpatched, &quick, self.runs.after),
            self.run(Some(self.views.patched), &flips.fixed, self.runs.after),
        )?;
        // If the patch is what changed a test's id, it has changed the test's input, and fixed nothing.
        flips.fixed.retain(|id| !self.renamed.contains(id) || vary_by_themselves.contains(id));
        let holds = |id: &String| {
            (hung(id) || before.outcome(id).is_some_and(Outcome::is_failure))
                && after.outcome(id) == Some(Outcome::Passed)
        };
        (flips.fixed, flips.unsteady) = flips.fixed.drain(..).partition(holds);
        Ok(())
    }
}
