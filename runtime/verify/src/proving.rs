//! Runs a test that was written to show a finding, in the head and in the base.

use palisade_change::{Snapshot, secrets};
use palisade_report::{Origin, Proof};

use crate::journal::{Outcome, TestResult};
use crate::runner::FileRole;
use crate::suite::{Selection, Suite};
use crate::{Error, Verifier};

impl Verifier {
    /// Whether the file at `path` is code that this project's runner can test.
    pub fn can_prove_in(&self, path: &str) -> bool {
        self.languages.iter().any(|language| language.runner.role(path) == FileRole::Source)
    }

    /// Adds `test` at `path`, and sees whether it shows a fault that involves the file `subject`.
    #[tracing::instrument(name = "prove", skip_all)]
    pub async fn prove(&self, path: &str, test: &str, subject: &str, base: &Snapshot) -> Result<Proof, Error> {
        let proof = |reason: &str| Proof {
            reason: reason.into(),
            path: path.into(),
            test: secrets::mask_text(test),
            ..Proof::default()
        };
        let Some(language) = self.languages.iter().find(|language| language.runner.owns(subject)) else {
            return Ok(proof("no runner knows the finding's language"));
        };
        let (bench, baseline) = match language.ready().await? {
            Ok(ready) => ready,
            Err(reason) => return Ok(proof(reason)),
        };
        let with_test = |tree: &Snapshot| {
            let mut tree = tree.clone();
            tree.edit(path, Some(test.into())).ok().map(|()| self.view.of(tree))
        };
        let is_new_test = language.runner.role(path) == FileRole::Test
            && !self.view.hides(path)
            && self.view.snapshot().blob(path)?.is_none();
        let Some(head) = with_test(self.view.snapshot()).filter(|_| is_new_test) else {
            return Ok(proof("the test must be a new file, named and placed like the project's other tests"));
        };

        let only = [path.to_owned()];
        let selection = Selection { only: Some(&only), patience: baseline.patience(), data_files: false };
        let first = bench.run(&head, selection).await?;
        let output = first
            .results
            .values()
            .find(|test| test.outcome != Outcome::Passed)
            .map(|test| secrets::mask_text(&test.output));
        let proof = |reason: &str| Proof { output: output.clone().unwrap_or_default(), ..proof(reason) };
        let failing = match failures(&first, subject) {
            Ok(failing) => failing,
            Err(reason) => return Ok(proof(reason)),
        };

        let in_base = async {
            match with_test(base) {
                Some(base) => bench.run(&base, selection).await,
                None => Ok(Suite::default()),
            }
        };
        let (second, before) = tokio::try_join!(bench.run(&head, selection), in_base)?;
        if failures(&second, subject).as_ref() != Ok(&failing) {
            return Ok(proof("the test does not fail the same way twice"));
        }
        let (origin, reason) = if failing.iter().any(|id| before.outcome(id) == Some(Outcome::Passed)) {
            (Some(Origin::Introduced), "the test fails with this change, and passes without it")
        } else if failures(&before, subject).is_ok() {
            (Some(Origin::Older), "the test fails with this change, and without it too")
        } else {
            (
                base.blob(subject)?.is_none().then_some(Origin::Introduced),
                "the test fails with this change, and cannot run without it",
            )
        };
        Ok(Proof { reproduced: true, origin, ..proof(reason) })
    }
}

/// The tests whose failure shows something about `subject`, or why none does.
fn failures<'a>(run: &'a Suite, subject: &str) -> Result<Vec<&'a str>, &'static str> {
    let any = |holds: fn(&TestResult) -> bool| run.results.values().any(holds);
    let shows_it = |test: &&TestResult| test.shows_a_fault() && test.reached.iter().any(|path| path == subject);
    let failing: Vec<&str> = run.results.values().filter(shows_it).map(|test| test.id.as_str()).collect();
    match () {
        () if !failing.is_empty() => Ok(failing),
        () if any(|test| test.outcome == Outcome::Unsupported) => Err("the test needs something that WASI lacks"),
        () if any(|test| test.loading && test.outcome.is_failure()) => {
            Err("the test does not load, which proves nothing")
        }
        () if any(|test| test.own_fault) => {
            Err("the test fails by a mistake of its own, and not by an assertion or in the project's code")
        }
        () if any(|test| test.outcome > Outcome::Failed) => {
            Err("the test hangs or crashes, so there is no telling where")
        }
        () if any(|test| test.outcome.is_failure()) => Err("the test fails without loading the finding's file"),
        () if any(|test| test.outcome == Outcome::Passed) => Err("the test passes"),
        () => Err("no test ran"),
    }
}
