//! Takes a patch through the steps of the judgement, in each language that it concerns.

use palisade_change::Snapshot;
use palisade_report::{Backend, MissingTest, Status, Verification};

use super::classification::{Classification, classify};
use super::conclusion::{self, Evidence};
use super::patch::Patch;
use super::scope::Scope;
use super::trial::{self, Haste, Trial};
use super::{coverage, missing, narrowing, parsing, stale};
use crate::error::Error;
use crate::harness::{ChosenRoot, Harness, ReadyHarness};
use crate::inputs::SharedInputs;
use crate::results::{MIN_HANG_TIMEOUT, Selection};
use crate::root_tests::Shortcuts;

/// The reason that is given when no test root was found.
pub(crate) const NO_RUNNER: &str =
    "the project has no tests that a runner knows; `palisade runner list` names the runners";

/// One language's tests, after they have run with the patch.
struct Tested<'a> {
    harness: &'a Harness,
    ready: ReadyHarness<'a>,
    /// Whether its tests must load the patched files. If not, it ran only because its tests may read a patched file.
    is_judge: bool,
    classified: Classification,
    trial: Trial,
}

/// What came of running one language's tests.
enum Attempt<'a> {
    Tested(Box<Tested<'a>>),
    /// The baseline showed that the patch edits what judges it.
    Refused(Box<Verification>),
    /// Why no root can run.
    CannotRun(String),
}

/// Tests the tree `patched`, and gives it a status.
pub(crate) async fn judge(
    shared: &SharedInputs,
    harnesses: &[Harness],
    patched: Snapshot,
) -> Result<Verification, Error> {
    let patch = Patch::new(shared, patched)?;
    let scopes = Scope::of_each(shared, harnesses, &patch.files, &patch.paths).await?;
    if let Some(verdict) = judge_without_tests(shared, &scopes, &patch).await? {
        return Ok(verdict);
    }

    let mut languages = Vec::new();
    let mut missing = Vec::new();
    for mut scope in scopes {
        let Scope { harness, is_judge, .. } = scope;
        missing.extend(stale::tests_of_extensions(shared, harness, &patch).await?);
        if !is_judge {
            missing.extend(add_end_to_end_tests(shared, &mut scope, &patch).await?);
        }
        if scope.roots.is_empty() {
            continue;
        }
        let mut attempt = run_tests(shared, &scope, &patch, !shared.options.all_tests).await?;
        if matches!(&attempt, Attempt::Tested(tested) if tested.trial.doubts_shortcuts) {
            attempt = run_tests(shared, &scope, &patch, false).await?;
        }
        let tested = match attempt {
            Attempt::Tested(tested) => *tested,
            Attempt::Refused(refusal) => return Ok(*refusal),
            Attempt::CannotRun(reason) if is_judge => return Ok(Verification::without_tests(Status::Untested, reason)),
            Attempt::CannotRun(reason) => {
                missing.extend(missing::of_whole_roots(shared, &scope, &reason));
                continue;
            }
        };
        let Tested { ready, classified, trial, .. } = &tested;
        missing.extend(missing::in_trial(shared, harness, &patch, classified, &ready.baseline, trial).await?);
        let generated = shared.generated().await?;
        missing.extend(stale::tests_of_old_builds(
            generated,
            &patch.files,
            classified,
            &trial.after,
            harness.conventions(),
        ));
        languages.push(tested);
    }

    let mut verdicts = Vec::new();
    for tested in &languages {
        let verdict = judge_in_one_language(shared, &patch, tested, &missing).await?;
        // The other languages need not load a shared file, but must not get worse by it.
        if tested.is_judge || verdict.status == Status::Rejected || !tested.trial.flips.lost.is_empty() {
            verdicts.push(verdict);
        }
    }
    let verdict = verdicts.into_iter().reduce(conclusion::combine);
    Ok(verdict.unwrap_or_else(|| Verification::without_tests(Status::Untested, NO_RUNNER)))
}

/// Runs the tests of `scope` without the patch and with it. With `shortcuts`, those that cannot reach it are left
/// out, and a kept baseline is used.
async fn run_tests<'a>(
    shared: &'a SharedInputs,
    scope: &Scope<'a>,
    patch: &Patch,
    shortcuts: bool,
) -> Result<Attempt<'a>, Error> {
    let Scope { harness, is_judge, .. } = *scope;
    let expected = classify(shared, scope, patch, None).await?;
    let left_out = if shortcuts { narrowing::left_out(shared, scope, patch, &expected).await? } else { Vec::new() };
    let may_stop_early = !shared.options.all_tests;
    let stop_after = may_stop_early.then_some(trial::FAILURES_ENOUGH);
    let first_try = trial::with_whole_patch(
        Selection { left_out: &left_out, stop_after, ..Selection::all(MIN_HANG_TIMEOUT) },
        &expected,
    );
    let taken =
        Shortcuts { left_out: &left_out, may_use_kept: shortcuts, beside: Some((patch.files.view(), first_try)) };
    let ready = match ReadyHarness::with_shortcuts(shared, &scope.roots, taken).await? {
        Ok(ready) => ready,
        Err(reason) => return Ok(Attempt::CannotRun(reason)),
    };
    // The files are classified again with the baseline, because configuration can make a test of any file.
    let mut classified = classify(shared, scope, patch, Some(&ready.baseline)).await?;
    classified.reaches_every_test |= harness.conventions().language().is_none() && !is_judge;
    if let Some(refusal) = refusal(shared, &classified) {
        return Ok(Attempt::Refused(Box::new(refusal)));
    }
    (shared.tools.progress)("running the tests with the patch");
    let haste =
        Haste { was_begun: classified.code == expected.code && classified.data == expected.data, may_stop_early };
    let mut trial = trial::run(&ready, shared.files.view(), patch, &classified, haste).await?;
    trial.doubts_shortcuts |= classified.reaches_every_test && !left_out.is_empty();
    Ok(Attempt::Tested(Box::new(Tested { harness, ready, is_judge, classified, trial })))
}

/// Deals with the tests of another language that start a program or name a patched file, and returns those that are missing.
///
/// Natively their roots are added to `scope`. They stay missing if what they start may have been built without the patch.
async fn add_end_to_end_tests(
    shared: &SharedInputs,
    scope: &mut Scope<'_>,
    patch: &Patch,
) -> Result<Vec<MissingTest>, Error> {
    let mut tests = missing::in_another_language(shared, scope.harness, patch).await?;
    tests.retain(|file| scope.roots.iter().all(|chosen| !chosen.tests.root.holds(&file.test)));
    if shared.options.backend() == Backend::Wasi || tests.is_empty() {
        return Ok(tests);
    }
    let roots = scope.harness.roots.iter().filter(|it| tests.iter().any(|file| it.root.holds(&file.test)));
    scope.roots.extend(roots.map(|tests| ChosenRoot { tests, is_essential: false }));
    if !stale::has_old_build(shared.generated().await?, patch) {
        tests.retain(|file| scope.harness.root_of(&file.test).is_none());
    }
    Ok(tests)
}

/// The status that one language's tests give the patch. `missing` has the missing tests of all languages.
async fn judge_in_one_language(
    shared: &SharedInputs,
    patch: &Patch,
    tested: &Tested<'_>,
    missing: &[MissingTest],
) -> Result<Verification, Error> {
    let Tested { harness, ready, is_judge, classified, trial } = tested;
    let is_rejected = !trial.flips.broken.is_empty();
    let not_run = if *is_judge && !is_rejected && trial.after.passing().next().is_some() {
        // Code that only this machine compiles counts like a missing test, because it may call a
        // patched function that no test runs in WASI.
        let is_partly_run = !missing.is_empty() || trial.after.differs_on_host;
        coverage::not_run(shared, harness, ready, patch, classified, is_partly_run).await?
    } else {
        Vec::new()
    };
    let verdict =
        conclusion::conclude(&Evidence { before: &ready.baseline, trial, classified, missing, not_run: &not_run });
    Ok(Verification { files_left_out: ready.left_out.len(), ..verdict })
}

/// The status of a patch that no test run could change.
async fn judge_without_tests(
    shared: &SharedInputs,
    scopes: &[Scope<'_>],
    patch: &Patch,
) -> Result<Option<Verification>, Error> {
    if let Some(rejection) = parsing::check(shared, patch).await? {
        return Ok(Some(rejection));
    }
    let mut changes_the_build = None;
    for scope in scopes {
        let classified = classify(shared, scope, patch, None).await?;
        if let Some(refusal) = refusal(shared, &classified) {
            return Ok(Some(refusal));
        }
        changes_the_build = changes_the_build.or(classified.changes_the_build);
    }
    Ok(changes_the_build.map(|what| {
        let reason = format!(
            "it changes {what}, and the sandbox does not build or install as the project does; run the tests outside it"
        );
        Verification::without_tests(Status::Untested, reason)
    }))
}

/// The rejection of a patch that edits the tests or their configuration, unless that is allowed.
fn refusal(shared: &SharedInputs, classified: &Classification) -> Option<Verification> {
    if shared.options.allow_test_edits {
        return None;
    }
    let tampering = classified.tampering.as_ref()?;
    let reason = format!("it {tampering}, and a patch may not change what judges it");
    Some(Verification::without_tests(Status::Rejected, reason))
}
