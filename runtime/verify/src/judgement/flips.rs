//! Compares the runs before and after a patch, test by test, to find the *flips*: the tests whose
//! results differ. Everything here is pure.

use std::collections::{BTreeMap, BTreeSet};

use super::classification::Classification;
use crate::results::{Outcome, Suite, TestResult, file_of};

/// The runs that a patch is judged by.
pub(super) struct Runs<'a> {
    pub before: &'a Suite,
    pub after: &'a Suite,
    /// If the patch adds tests: a run of the patch without them, and a run of them without the rest
    /// of it. An added test file shares an interpreter with the others, and could make them pass.
    pub apart: Option<(&'a Suite, &'a Suite)>,
    pub classified: &'a Classification,
}

/// The tests whose results differ.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Flips {
    /// Tests that fail without the patch and pass with it.
    pub fixed: Vec<String>,
    /// Tests that got worse.
    pub broken: Vec<String>,
    /// Tests that can be compared only on another machine: the patch makes them need something that
    /// the sandbox lacks, or they fail with it and could not even load without it.
    pub lost: Vec<String>,
    /// Tests that seemed fixed, and were not when they ran again.
    pub unsteady: Vec<String>,
    /// Tests that seemed broken, and both pass and fail without the patch.
    pub excused: Vec<String>,
}

impl Runs<'_> {
    /// The runs in which the patched code ran.
    fn patched(&self) -> impl Iterator<Item = &Suite> {
        [self.after].into_iter().chain(self.apart.map(|(without_tests, _)| without_tests))
    }

    /// Whether the test `id` is in a file that the patch adds.
    pub(super) fn is_added(&self, id: &str) -> bool {
        self.classified.added_tests.iter().any(|path| file_of(id) == path)
    }

    pub(super) fn flips(&self) -> Flips {
        let (mut broken, mut lost) = (BTreeSet::new(), BTreeSet::new());
        for patched in self.patched() {
            self.find_worse(patched, &mut broken, &mut lost);
        }
        Flips {
            fixed: self.after.passing().filter(|test| self.is_fixed(test)).map(|test| test.id.clone()).collect(),
            broken: broken.into_iter().collect(),
            lost: lost.into_iter().collect(),
            ..Flips::default()
        }
    }

    /// Adds the tests that do worse in `patched` than in the baseline to `broken` or `lost`.
    fn find_worse(&self, patched: &Suite, broken: &mut BTreeSet<String>, lost: &mut BTreeSet<String>) {
        for test in self.before.results.values() {
            match (test.outcome, patched.outcome(&test.id)) {
                (Outcome::Passed | Outcome::Failed, Some(Outcome::Unsupported)) => lost.insert(test.id.clone()),
                (Outcome::Passed, Some(Outcome::Passed)) => continue,
                (_, None) if patched.stopped_early => continue,
                (Outcome::Passed, _) => broken.insert(test.id.clone()),
                _ => continue,
            };
        }
        for test in patched.results.values().filter(|test| test.outcome.is_failure()) {
            // A file that fails to load is not listed itself if its tests, which passed before, already are.
            if test.loading && broken.iter().any(|id| id.starts_with(&test.id)) {
                continue;
            }
            let Some(before) = self.before.result_for(&test.id) else {
                broken.insert(test.id.clone());
                continue;
            };
            // A table of cases is one test, and a case of it can break while another still fails.
            let has_new_failed_part = test.failed_parts.iter().any(|part| !before.failed_parts.contains(part));
            match before.outcome {
                Outcome::Unsupported if before.loading && !test.loading => lost.insert(test.id.clone()),
                // A test that only met a gap in the sandbox before, and fails for a real cause with the
                // patch, got worse.
                Outcome::Skipped | Outcome::Unsupported => broken.insert(test.id.clone()),
                Outcome::Failed if !before.loading && has_new_failed_part => broken.insert(test.id.clone()),
                _ => continue,
            };
        }
    }

    fn is_fixed(&self, test: &TestResult) -> bool {
        match self.apart {
            // An added test that merely misses a new name without the patch has shown no bug.
            Some((_, alone)) if self.is_added(&test.id) => {
                alone.results.get(&test.id).is_some_and(TestResult::shows_a_fault)
            }
            // A doctest in a patched file never counts as fixed, because the patch may have changed what it expects.
            _ if test.doctest && self.classified.touched.iter().any(|path| path == test.file()) => false,
            _ => {
                self.before.outcome(&test.id).is_some_and(Outcome::is_failure)
                    && self.patched().all(|run| run.outcome(&test.id) == Some(Outcome::Passed))
            }
        }
    }
}

/// Gives the tests of `run` the ids that they have in `reference`, and returns the ids that it gave.
///
/// An id can hold a random number, a time, or a value from the patched code. Where a file has lost
/// as many ids as it has gained, they are the same tests in the same order.
pub(crate) fn align(run: &mut Suite, reference: &Suite) -> BTreeSet<String> {
    let (gone, mut new) = (ids_missing_from(run, reference), ids_missing_from(reference, run));
    let mut given = BTreeSet::new();
    for (file, old_ids) in gone {
        let Some(new_ids) = new.remove(&file).filter(|new_ids| new_ids.len() == old_ids.len()) else { continue };
        for (old_id, new_id) in old_ids.into_iter().zip(new_ids) {
            let result = run.results.remove(&new_id).expect("the id was taken from this run");
            run.results.insert(old_id.clone(), TestResult { id: old_id.clone(), ..result });
            given.insert(old_id);
        }
    }
    given
}

/// By file and in the order in which they ran, the tests of `source` that `suite` lacks.
fn ids_missing_from(suite: &Suite, source: &Suite) -> BTreeMap<String, Vec<String>> {
    let mut tests: Vec<&TestResult> =
        source.results.values().filter(|test| !test.loading && !suite.results.contains_key(&test.id)).collect();
    tests.sort_by_key(|test| test.position);
    let mut by_file = BTreeMap::<String, Vec<String>>::new();
    for test in tests {
        by_file.entry(test.file().to_owned()).or_default().push(test.id.clone());
    }
    by_file
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Outcome::*;

    fn suite(tests: &[(&str, Outcome)]) -> Suite {
        let mut suite = Suite::default();
        for (id, outcome) in tests {
            suite.record(TestResult { loading: !id.contains("::"), ..TestResult::new(id, *outcome, String::new()) });
        }
        suite
    }

    fn flip(before: &[(&str, Outcome)], after: &[(&str, Outcome)]) -> &'static str {
        let (before, mut after) = (suite(before), suite(after));
        align(&mut after, &before);
        let flips =
            Runs { before: &before, after: &after, apart: None, classified: &Classification::default() }.flips();
        let lists = [(flips.broken, "broken"), (flips.lost, "lost"), (flips.fixed, "fixed")];
        lists.iter().find(|(ids, _)| !ids.is_empty()).map_or("same", |(_, word)| word)
    }

    #[test]
    fn one_test_before_and_after() {
        for (before, after, expected) in [
            (Some(Failed), Some(Passed), "fixed"),
            (Some(Hung), Some(Passed), "fixed"),
            (Some(Passed), Some(Passed), "same"),
            (Some(Failed), Some(Failed), "same"),
            (Some(Failed), Some(Skipped), "same"),
            (Some(Unsupported), Some(Passed), "same"),
            (Some(Unsupported), Some(Unsupported), "same"),
            (Some(Unsupported), Some(Failed), "broken"),
            (Some(Skipped), Some(Passed), "same"),
            (None, Some(Passed), "same"),
            (None, Some(Unsupported), "same"),
            (Some(Passed), Some(Failed), "broken"),
            (Some(Passed), Some(Hung), "broken"),
            (Some(Passed), Some(Skipped), "broken"),
            (Some(Passed), Some(Unsupported), "lost"),
            (Some(Failed), Some(Unsupported), "lost"),
            (Some(Passed), None, "broken"),
            (Some(Skipped), Some(Failed), "broken"),
            (None, Some(Crashed), "broken"),
        ] {
            let tests = |outcome: Option<Outcome>| Vec::from_iter(outcome.map(|outcome| ("t::it", outcome)));
            assert_eq!(flip(&tests(before), &tests(after)), expected, "{before:?} to {after:?}");
        }
    }

    #[test]
    fn a_file_that_does_not_load_stands_for_its_tests() {
        assert_eq!(flip(&[("t::it", Passed)], &[("t", Unsupported)]), "lost");
        assert_eq!(flip(&[("t::it", Passed)], &[("t", Failed)]), "broken");
        assert_eq!(flip(&[("t", Unsupported)], &[("t::it", Failed)]), "lost");
        assert_eq!(flip(&[("t", Unsupported)], &[("t", Failed)]), "broken");
        assert_eq!(flip(&[("t", Failed)], &[("t::it", Passed)]), "fixed");
    }

    #[test]
    fn tests_whose_ids_vary_are_paired_by_their_order() {
        let before = [("t::it[9]", Passed), ("t::it[1]", Failed)];
        assert_eq!(flip(&before, &[("t::it[2]", Passed), ("t::it[8]", Failed)]), "same");
        assert_eq!(flip(&before, &[("t::it[2]", Failed), ("t::it[8]", Passed)]), "broken");
        assert_eq!(flip(&before, &[("t::it[2]", Passed)]), "broken");
    }

    #[test]
    fn an_added_test_is_fixed_only_if_it_shows_a_fault_without_the_rest_of_the_patch() {
        let classified = Classification { added_tests: vec!["new".into()], ..Classification::default() };
        let (nothing, after) = (Suite::default(), suite(&[("new::it", Passed)]));
        let failed = TestResult::new("new::it", Failed, String::new());
        for (what, result, is_fixed) in [
            ("it fails", failed.clone(), true),
            ("it passes anyway", TestResult { outcome: Passed, ..failed.clone() }, false),
            ("it misses a new name", TestResult { own_fault: true, ..failed.clone() }, false),
            ("it does not load", TestResult { id: "new".into(), loading: true, ..failed.clone() }, false),
        ] {
            let mut alone = Suite::default();
            alone.record(result);
            let flips =
                Runs { before: &nothing, after: &after, apart: Some((&nothing, &alone)), classified: &classified }
                    .flips();
            assert_eq!(!flips.fixed.is_empty(), is_fixed, "{what}");
        }
    }

    #[test]
    fn an_added_test_cannot_make_an_old_one_pass() {
        let classified = Classification { added_tests: vec!["new".into()], ..Classification::default() };
        let (after, alone) = (suite(&[("t::it", Passed)]), Suite::default());
        for (before, without_added_tests, fixed, broken) in
            [(Failed, Passed, 1, 0), (Failed, Failed, 0, 0), (Passed, Failed, 0, 1)]
        {
            let (before, without) = (suite(&[("t::it", before)]), suite(&[("t::it", without_added_tests)]));
            let flips =
                Runs { before: &before, after: &after, apart: Some((&without, &alone)), classified: &classified }
                    .flips();
            assert_eq!((flips.fixed.len(), flips.broken.len()), (fixed, broken), "{flips:?}");
        }
    }

    #[test]
    fn a_failing_test_is_broken_when_another_of_its_subtests_fails() {
        let failing_in = |subtests: &str| {
            let failed_parts = subtests.split(' ').map(String::from).collect();
            let mut suite = Suite::default();
            suite.record(TestResult { failed_parts, ..TestResult::new("t::it", Failed, String::new()) });
            suite
        };
        for (before, after, is_broken) in [("a", "a", false), ("a b", "a", false), ("a", "a b", true), ("a", "b", true)]
        {
            let (old, new) = (failing_in(before), failing_in(after));
            let flips = Runs { before: &old, after: &new, apart: None, classified: &Classification::default() }.flips();
            assert_eq!(!flips.broken.is_empty(), is_broken, "{before} to {after}");
        }
    }
}
