//! Judges a patch in each of a project's languages that it touches.

use std::path::PathBuf;
use std::sync::Arc;

use palisade_change::patch::PatchError;
use palisade_change::{Snapshot, View, secrets};
use palisade_report::{Status, Verification};
use palisade_sandbox::policy::Limits;
use serde::Serialize;

use crate::journal::Outcome;
use crate::language::{Language, is_prose};
use crate::{Error, Runner, Tools};

const NO_RUNNER: &str = "the project has no tests that a runner knows; `palisade runner list` names the runners";

/// How to test a project.
#[derive(Clone, Default)]
pub struct Options {
    /// The runners to choose among.
    pub runners: Vec<Arc<dyn Runner>>,
    /// Whether to use them even if they detect no tests.
    pub forced: bool,
    /// Installed dependencies, in place of those that are found in `work_dir`.
    pub dependencies: Option<PathBuf>,
    /// The working tree.
    pub work_dir: Option<PathBuf>,
    /// Arguments for the test framework.
    pub arguments: Vec<String>,
    /// Whether a patch may edit existing tests and test configuration.
    pub allow_test_edits: bool,
}

/// How one test ends without any patch.
#[derive(Debug, Serialize)]
pub struct TestRecord {
    /// Its file, and then its name after `::`.
    pub id: String,
    /// `passed`, `failed`, `skipped` or `unsupported`.
    pub outcome: &'static str,
    /// What it printed, unless it passed.
    pub output: String,
}

/// Judges patches to one tree, against one run of its tests.
pub struct Verifier {
    pub(crate) view: View,
    pub(crate) languages: Vec<Language>,
}

impl Verifier {
    /// A verifier that has run nothing yet.
    pub fn new(tools: Tools, view: View, limits: Limits, options: Options) -> Result<Self, Error> {
        let paths = view.paths()?;
        let detect =
            |runner: &Arc<dyn Runner>| Some((runner.clone(), runner.detect(&paths).or(options.forced.then(Vec::new))?));
        let detected: Vec<_> = options.runners.iter().filter_map(detect).collect();
        let language = |(index, (runner, arguments)): (usize, (Arc<dyn Runner>, Vec<String>))| Language {
            others: detected
                .iter()
                .enumerate()
                .filter(|(other, _)| *other != index)
                .map(|(_, (other, _))| other.clone())
                .collect(),
            runner,
            arguments,
            tools: tools.clone(),
            view: view.clone(),
            limits: limits.clone(),
            options: options.clone(),
            baseline: Default::default(),
        };
        Ok(Self { languages: detected.iter().cloned().enumerate().map(language).collect(), view })
    }

    /// The runners that found tests.
    pub fn runners(&self) -> Vec<&str> {
        self.languages.iter().map(|language| language.runner.name()).collect()
    }

    /// The languages of `paths` or, if they are in none, the first.
    fn languages_of(&self, paths: &[String]) -> Vec<&Language> {
        let touched = self.languages.iter().filter(|language| paths.iter().any(|path| language.runner.owns(path)));
        let touched: Vec<_> = touched.collect();
        if touched.is_empty() { self.languages.iter().take(1).collect() } else { touched }
    }

    /// Applies `patch` in memory, tests it, and judges it.
    #[tracing::instrument(name = "verify", skip_all)]
    pub async fn verify(&self, patch: &[u8]) -> Result<Verification, Error> {
        let rejected = |reason: String| Verification::without_tests(Status::Rejected, reason);
        let mut verification = match self.view.snapshot().patched(patch) {
            Ok(patched) => self.judge(&patched).await?,
            Err(PatchError::Refused(reason)) => rejected(format!("it does not apply: {reason}")),
            Err(PatchError::Malformed(reason)) => return Err(Error::MalformedPatch(reason)),
            Err(PatchError::Repository(error)) => return Err(error.into()),
        };
        let Verification { reason, output, fixed, broken, unsupported, flaky, .. } = &mut verification;
        let lists = [fixed, broken, unsupported, flaky].into_iter().flatten();
        lists.chain([reason, output]).for_each(|text| *text = secrets::mask_text(text));
        Ok(verification)
    }

    async fn judge(&self, patched: &Snapshot) -> Result<Verification, Error> {
        for language in &self.languages {
            if let Some(refusal) = language.screen(patched)? {
                return Ok(refusal);
            }
        }
        let paths: Vec<String> =
            self.view.snapshot().differences(patched)?.into_iter().map(|(path, ..)| path).collect();
        let mut all = Vec::new();
        for language in self.languages_of(&paths) {
            all.push(language.judge(patched).await?);
        }
        // Any language's tests may read a file that is in none, though they need not.
        if paths.iter().any(|path| !is_prose(path) && self.languages.iter().all(|language| !language.runner.owns(path)))
        {
            let judged = self.languages_of(&paths);
            for language in
                self.languages.iter().filter(|language| !judged.iter().any(|done| std::ptr::eq(*done, *language)))
            {
                all.extend(Some(language.judge(patched).await?).filter(|result| result.status == Status::Rejected));
            }
        }
        Ok(all.into_iter().reduce(combine).unwrap_or_else(|| Verification::without_tests(Status::Untested, NO_RUNNER)))
    }

    /// Runs the tests of the languages of `paths` as they are, ahead of any patch. Says why patches
    /// cannot be tested, if they can be in none of them.
    pub async fn prepare(&self, paths: &[String]) -> Result<Option<String>, Error> {
        let mut obstacles = Vec::new();
        for language in self.languages_of(paths) {
            obstacles.push(match language.ready().await? {
                Ok((_, before)) => before.cut_short.as_deref().map(secrets::mask_text),
                Err(reason) => Some(reason.to_owned()),
            });
        }
        Ok(obstacles.into_iter().reduce(Option::and).unwrap_or(Some(NO_RUNNER.into())))
    }

    /// Every test in every language as it is, and why any are missing.
    pub async fn tests(&self) -> Result<(Vec<TestRecord>, Vec<String>), Error> {
        let (mut records, mut obstacles) =
            (Vec::new(), Vec::from_iter(self.languages.is_empty().then(|| NO_RUNNER.to_owned())));
        for language in &self.languages {
            let Ok((_, suite)) = language.ready().await?.inspect_err(|reason| obstacles.push(reason.to_string()))
            else {
                continue;
            };
            obstacles.extend(suite.cut_short.as_deref().map(secrets::mask_text));
            records.extend(suite.results.values().map(|test| TestRecord {
                id: secrets::mask_text(&test.id),
                outcome: match test.outcome {
                    Outcome::Passed => "passed",
                    Outcome::Skipped => "skipped",
                    Outcome::Unsupported => "unsupported",
                    Outcome::Failed | Outcome::Crashed | Outcome::Hung => "failed",
                },
                output: if test.outcome == Outcome::Passed { String::new() } else { secrets::mask_text(&test.output) },
            }));
        }
        Ok((records, obstacles))
    }
}

/// The judgement in two languages: the worse, unless both would propose the patch.
fn combine(one: Verification, other: Verification) -> Verification {
    let both_propose = one.status.is_proposed() && other.status.is_proposed();
    let (mut kept, rest) = if (one.status >= other.status) == both_propose { (one, other) } else { (other, one) };
    kept.fixed.extend(rest.fixed);
    kept.broken.extend(rest.broken);
    kept.unsupported.extend(rest.unsupported);
    kept.flaky.extend(rest.flaky);
    kept.denials.extend(rest.denials);
    kept.output += &rest.output;
    for (sum, more) in [(&mut kept.before, rest.before), (&mut kept.after, rest.after)] {
        (sum.passed, sum.failed, sum.skipped) =
            (sum.passed + more.passed, sum.failed + more.failed, sum.skipped + more.skipped);
    }
    kept
}
