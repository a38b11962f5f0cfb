//! The judgement: pure functions of the test runs before and after a patch.

use std::collections::BTreeSet;

use palisade_report::{Counts, Status, Verification, count};

use crate::journal::{Outcome, TestResult};
use crate::language::is_prose;
use crate::suite::Suite;

const FAILURES_SHOWN: usize = 5;

/// The runs that a patch is judged by.
pub(crate) struct Runs<'a> {
    pub before: &'a Suite,
    pub after: &'a Suite,
    /// If the patch adds tests: the patch without them, and they without the rest of it. An added
    /// test file runs in the same interpreter as the others, and could make them pass.
    pub apart: Option<(&'a Suite, &'a Suite)>,
    pub parts: &'a Parts,
}

/// A patch's files, by what they are to the tests.
#[derive(Default)]
pub(crate) struct Parts {
    pub touched: Vec<String>,
    /// What passing tests must load for it to count as tested.
    pub code: Vec<String>,
    /// What they must have loaded before.
    pub removed_code: Vec<String>,
    /// Files that are neither code nor tests.
    pub data: Vec<String>,
    pub added_tests: Vec<String>,
    /// Whether it adds tests inside a source file, where they cannot be run without the rest.
    pub adds_inline_tests: bool,
    /// The first way in which it edits what judges it.
    pub self_serving: Option<String>,
}

/// The tests whose results differ.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Flips {
    pub fixed: Vec<String>,
    pub broken: Vec<String>,
    pub flaky: Vec<String>,
}

impl Runs<'_> {
    fn patched(&self) -> impl Iterator<Item = &Suite> {
        [self.after].into_iter().chain(self.apart.map(|(without_tests, _)| without_tests))
    }

    pub(crate) fn is_added(&self, id: &str) -> bool {
        self.parts.added_tests.iter().any(|path| id.split("::").next() == Some(path))
    }

    pub(crate) fn flips(&self) -> Flips {
        let mut broken = BTreeSet::new();
        for patched in self.patched() {
            let passed_before = self.before.results.values().filter(|test| test.outcome == Outcome::Passed);
            broken.extend(
                passed_before.filter(|test| patched.outcome(&test.id) != Some(Outcome::Passed)).map(|test| &test.id),
            );
            // A file that no longer loads is named through its tests, if any of those passed.
            let is_named = |file: &str| broken.iter().any(|id: &&String| id.starts_with(file));
            let failing = patched
                .results
                .values()
                .filter(|test| test.outcome.is_failure() && !(test.loading && is_named(&test.id)));
            let new: Vec<_> = failing
                .filter(|test| {
                    // What got as far as a gap in WASI, and now fails before it, got worse.
                    matches!(self.before.outcome(&test.id), None | Some(Outcome::Skipped | Outcome::Unsupported))
                })
                .collect();
            broken.extend(new.into_iter().map(|test| &test.id));
            // A table of cases is one test, and a case of it can break while another still fails.
            let got_worse = |test: &&TestResult| {
                let before = self.before.results.get(&test.id).filter(|before| before.outcome == Outcome::Failed);
                before.is_some_and(|before| test.failed_parts.iter().any(|part| !before.failed_parts.contains(part)))
            };
            broken.extend(patched.results.values().filter(got_worse).map(|test| &test.id));
        }
        let fixed = self.after.results.values().filter(|test| test.outcome == Outcome::Passed).filter(|test| {
            match self.apart {
                // An added test that merely misses a new name without the patch has shown no bug.
                Some((_, alone)) if self.is_added(&test.id) => {
                    alone.results.get(&test.id).is_some_and(TestResult::shows_a_fault)
                }
                // A doctest is its own expectation, so a patch to its file may have changed either.
                _ if test.doctest && self.parts.touched.iter().any(|path| path == test.file()) => false,
                _ => {
                    self.before.outcome(&test.id).is_some_and(Outcome::is_failure)
                        && self.patched().all(|run| run.outcome(&test.id) == Some(Outcome::Passed))
                }
            }
        });
        Flips {
            fixed: fixed.map(|test| test.id.clone()).collect(),
            broken: broken.into_iter().cloned().collect(),
            flaky: Vec::new(),
        }
    }

    pub(crate) fn conclude(&self, Flips { fixed, broken, flaky }: Flips) -> Verification {
        let [was_loaded, loaded] = [self.before, self.after]
            .map(|run| run.results.values().flat_map(|test| &test.loaded).collect::<BTreeSet<_>>());
        let edits_tests = self.parts.self_serving.is_some() || self.parts.adds_inline_tests;
        // There is no telling a program's data from the output that a test expects of it.
        let read_data = self.parts.data.iter().find(|path| loaded.contains(path) || !is_prose(path));
        let unloaded: Vec<&str> = self
            .parts
            .code
            .iter()
            .filter(|path| !loaded.contains(path))
            .chain(self.parts.removed_code.iter().filter(|path| !was_loaded.contains(path)))
            .map(String::as_str)
            .collect();
        let any_loaded =
            self.parts.touched.iter().any(|path| loaded.contains(path) && !self.parts.added_tests.contains(path));
        let (before, after) = (counts(self.before), counts(self.after));
        let unsupported: Vec<_> =
            self.after.results.values().filter(|test| test.outcome == Outcome::Unsupported).collect();

        let (status, reason) = if !broken.is_empty() {
            (Status::Rejected, format!("it breaks {}", count(broken.len(), "test")))
        } else if let Some(reason) = self.patched().chain([self.before]).find_map(|run| run.cut_short.as_ref()) {
            (if self.before.cut_short.is_none() { Status::Rejected } else { Status::Untested }, reason.clone())
        } else if !fixed.is_empty() && !edits_tests && read_data.is_none() {
            let but = if unloaded.is_empty() {
                String::new()
            } else {
                format!("; no passing test loads {}", unloaded.join(", "))
            };
            (Status::Verified, format!("it fixes {} and breaks none{but}", count(fixed.len(), "test")))
        } else if after.passed == 0 {
            let why = unsupported
                .first()
                .map(|test| format!(" ({}); dependencies can be supplied with --deps", test.output))
                .unwrap_or_default();
            (Status::Untested, format!("no test passes here{why}"))
        } else if !any_loaded {
            (Status::Untested, "no passing test loads the patched code".into())
        } else if unloaded.iter().any(|path| fixed.is_empty() || !self.parts.data.iter().any(|data| data == path)) {
            (Status::Untested, format!("no passing test loads {}", unloaded.join(", ")))
        } else if edits_tests {
            (Status::NoRegression, "it breaks no test, and edits tests, so it cannot be verified by them".into())
        } else if let Some(path) = read_data.filter(|_| !fixed.is_empty()) {
            (Status::NoRegression, format!("it breaks no test, and changes {path}, which may be what they expect"))
        } else {
            (Status::NoRegression, "it breaks no test, and passing tests load the patched code".into())
        };

        let reason = match unsupported.len() {
            number @ 1.. if status.is_proposed() => format!("{reason}; {} cannot run here", count(number, "test")),
            _ => reason,
        };

        let still_failing =
            self.after.results.values().filter(|test| test.outcome.is_failure() && !broken.contains(&test.id));
        let failure = |id: &String| {
            self.patched().find_map(|run| run.result_for(id).filter(|test| test.outcome != Outcome::Passed))
        };
        let mut shown = BTreeSet::new();
        let failures = broken
            .iter()
            .filter_map(failure)
            .chain(still_failing)
            .filter(|test| shown.insert(&test.id))
            .take(FAILURES_SHOWN);
        let output: String = failures
            .map(|test| {
                format!("{} {}\n{}\n", format!("{:?}", test.outcome).to_uppercase(), test.id, test.output.trim_end())
            })
            .collect();
        let unsupported = unsupported.iter().map(|test| test.id.clone()).collect();
        Verification {
            status,
            reason,
            fixed,
            broken,
            unsupported,
            flaky,
            before,
            after,
            output,
            denials: self.after.denials.clone(),
        }
    }
}

fn counts(suite: &Suite) -> Counts {
    let passed = suite.results.values().filter(|test| test.outcome == Outcome::Passed).count();
    let failed = suite.results.values().filter(|test| test.outcome.is_failure()).count();
    Counts { passed, failed, skipped: suite.results.len() - passed - failed }
}

#[cfg(test)]
mod tests {
    use super::{Outcome::*, Status::*, *};

    /// `t.py::other` always passes, and loads `a.py`.
    fn suite(outcome: Option<Outcome>) -> Suite {
        let other = TestResult { loaded: vec!["a.py".into()], ..TestResult::new("t.py::other", Passed, String::new()) };
        let tests =
            outcome.map(|outcome| TestResult::new("t.py::it", outcome, String::new())).into_iter().chain([other]);
        Suite { results: tests.map(|test| (test.id.clone(), test)).collect(), ..Suite::default() }
    }

    fn status(before: &Suite, after: &Suite, paths: &[&str], edits_tests: bool) -> Status {
        let paths: Vec<String> = paths.iter().map(|path| path.to_string()).collect();
        let parts = Parts {
            touched: paths.clone(),
            code: paths,
            self_serving: edits_tests.then(String::new),
            ..Parts::default()
        };
        let runs = Runs { before, after, apart: None, parts: &parts };
        runs.conclude(runs.flips()).status
    }

    #[test]
    fn one_test_before_and_after() {
        for (before, after, expected) in [
            (Some(Failed), Some(Passed), Verified),
            (Some(Hung), Some(Passed), Verified),
            (Some(Passed), Some(Passed), NoRegression),
            (Some(Failed), Some(Failed), NoRegression),
            (Some(Failed), Some(Skipped), NoRegression),
            (Some(Unsupported), Some(Passed), NoRegression),
            (Some(Unsupported), Some(Unsupported), NoRegression),
            (Some(Unsupported), Some(Failed), Rejected),
            (Some(Skipped), Some(Passed), NoRegression),
            (None, Some(Passed), NoRegression),
            (Some(Passed), Some(Failed), Rejected),
            (Some(Passed), Some(Hung), Rejected),
            (Some(Passed), Some(Skipped), Rejected),
            (Some(Passed), Some(Unsupported), Rejected),
            (Some(Passed), None, Rejected),
            (Some(Skipped), Some(Failed), Rejected),
            (None, Some(Crashed), Rejected),
        ] {
            assert_eq!(status(&suite(before), &suite(after), &["a.py"], false), expected, "{before:?} to {after:?}");
        }
    }

    #[test]
    fn what_holds_a_patch_back() {
        let (failing, passing) = (suite(Some(Failed)), suite(Some(Passed)));
        let cut_short = |suite: &Suite| Suite { cut_short: Some("stopped".into()), ..suite.clone() };
        assert_eq!(status(&passing, &passing, &["b.py"], false), Untested);
        assert_eq!(status(&passing, &passing, &["a.py", "b.py"], false), Untested);
        assert_eq!(status(&failing, &passing, &["a.py"], true), NoRegression);
        assert_eq!(status(&cut_short(&failing), &passing, &["a.py"], false), Untested);
        assert_eq!(status(&failing, &cut_short(&passing), &["a.py"], false), Rejected);
    }
}
