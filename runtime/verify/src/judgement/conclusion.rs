//! Decides the status of a patch from all that was seen of it. Everything here is pure.
//!
//! A reason to reject the patch comes first, then a reason to call it untested, then missing tests.
//! Only a patch with none of these is verified, or has no regression.

use std::collections::BTreeSet;

use palisade_report::{Backend, Counts, MissingTest, Status, Verification, count};

use super::classification::Classification;
use super::trial::Trial;
use crate::paths::is_prose;
use crate::results::{Gap, Outcome, Suite, TestResult};

const FAILURES_SHOWN: usize = 5;
const NAMES_SHOWN: usize = 5;

/// What was seen of a patch in one language.
pub(super) struct Evidence<'a> {
    pub before: &'a Suite,
    pub trial: &'a Trial,
    pub classified: &'a Classification,
    /// The tests of any language that may reach the patch and did not run.
    pub missing: &'a [MissingTest],
    /// The patched code that a passing test had to run, and none did.
    pub not_run: &'a [String],
}

/// The judgement of a patch in one language.
pub(super) fn conclude(evidence: &Evidence) -> Verification {
    let Evidence { before, trial, missing, .. } = evidence;
    let (status, reason) = evidence.status();
    let unsupported = trial.after.results.values().filter(|test| test.outcome == Outcome::Unsupported);
    Verification {
        fixed: trial.flips.fixed.clone(),
        broken: trial.flips.broken.clone(),
        unsupported: unsupported.map(|test| test.id.clone()).collect(),
        missing: if status == Status::Rejected { Vec::new() } else { missing.to_vec() },
        flaky: [&trial.flips.excused[..], &trial.flips.unsteady].concat(),
        before: counts(before),
        after: counts(&trial.after),
        runtime: [&trial.after.runtime, &before.runtime].into_iter().find(|name| !name.is_empty()).cloned(),
        backend: before.backend,
        output: evidence.output(),
        denials: trial.after.denials.clone(),
        ..Verification::without_tests(status, reason)
    }
}

impl Evidence<'_> {
    fn status(&self) -> (Status, String) {
        if let Some(reason) = self.reason_to_reject() {
            return (Status::Rejected, reason);
        }
        let did_not_run = format!("{} that may reach it did not run", count(self.missing.len(), "test"));
        match (self.reason_for_untested(), self.missing.is_empty()) {
            (Some(reason), true) => (Status::Untested, reason),
            (Some(reason), false) => (Status::Untested, format!("{reason}; {did_not_run}")),
            (None, true) => self.status_with_every_test(),
            (None, false) => {
                let fixed = &self.trial.flips.fixed;
                let fixes =
                    if fixed.is_empty() { String::new() } else { format!("fixes {} and ", count(fixed.len(), "test")) };
                (Status::PartlyTested, format!("it {fixes}breaks no test that ran, but {did_not_run}"))
            }
        }
    }

    fn patched_runs(&self) -> impl Iterator<Item = &Suite> {
        [&self.trial.after].into_iter().chain(&self.trial.without_added_tests)
    }

    fn reason_to_reject(&self) -> Option<String> {
        let Trial { after, flips, new_host_errors, .. } = self.trial;
        if let Some(name) = after.shadows.difference(&self.before.shadows).next() {
            return Some(format!("it adds a module in the place of the installed `{name}`"));
        }
        if !flips.broken.is_empty() && flips.broken.iter().all(|id| new_host_errors.contains_key(id)) {
            return Some(format!("it breaks the build of {} for this machine", listed(&flips.broken)));
        }
        if !flips.broken.is_empty() {
            let then = if after.stopped_early { ", after which the others were not run" } else { "" };
            return Some(format!("it breaks {}{then}", count(flips.broken.len(), "test")));
        }
        // A run that ends early counts against the patch only if the baseline ran to its end.
        if self.before.cut_short.is_some() {
            return None;
        }
        self.patched_runs().find_map(|run| run.cut_short.clone())
    }

    fn reason_for_untested(&self) -> Option<String> {
        let Self { before, trial: Trial { after, flips, .. }, classified, .. } = self;
        if let Some(reason) = before.cut_short.as_ref().or(classified.untestable.as_ref()) {
            return Some(reason.clone());
        }
        if let Some(path) = classified.code.iter().find(|path| after.platform_files.contains(*path)) {
            return Some(match before.backend {
                Backend::Wasi => format!("{path} is not compiled both for WASI and for this machine"),
                Backend::Native => format!("{path} is not compiled for this machine"),
            });
        }
        if !flips.lost.is_empty() {
            return Some(format!("with it, {} can no longer be compared here", count(flips.lost.len(), "test")));
        }
        if after.passing().next().is_none() {
            let unsupported = after.results.values().find(|test| test.outcome == Outcome::Unsupported);
            let why = unsupported.map(|test| match test.gap {
                Some(Gap::Package) => format!(" ({}); dependencies can be supplied with --deps", test.output),
                _ => format!(" ({})", test.output),
            });
            return Some(format!("no test passes here{}", why.unwrap_or_default()));
        }
        if !self.not_run.is_empty() {
            return Some(format!("no passing test runs {}", listed(self.not_run)));
        }
        // A fix is verified by its test, even if it has files that no test of the whole suite loads.
        if self.missing.is_empty() && self.is_verified_by_its_tests() {
            return None;
        }
        let loaded = after.loaded();
        if !classified.touched.iter().any(|path| loaded.contains(path) && !classified.added_tests.contains(path)) {
            return Some("no passing test loads the patched code".into());
        }
        let unloaded = self.unloaded();
        let is_data_of_a_fix = |path: &String| !flips.fixed.is_empty() && classified.data.contains(path);
        if unloaded.iter().all(is_data_of_a_fix) {
            return None;
        }
        Some(format!("no passing test loads {}", listed(&unloaded)))
    }

    /// The status of a patch that broke nothing, when every test that may reach it ran.
    fn status_with_every_test(&self) -> (Status, String) {
        let fixed = &self.trial.flips.fixed;
        if self.is_verified_by_its_tests() {
            let unloaded = self.unloaded();
            let but = if unloaded.is_empty() {
                String::new()
            } else {
                format!("; no passing test loads {}", listed(&unloaded))
            };
            return (Status::Verified, format!("it fixes {} and breaks none{but}", count(fixed.len(), "test")));
        }
        let reason = if self.edits_tests() {
            "it breaks no test, and edits tests, so it cannot be verified by them".into()
        } else if !fixed.is_empty()
            && let Some(path) = self.possible_expectation()
        {
            format!("it breaks no test, and changes {path}, which may be what they expect")
        } else {
            "it breaks no test, and passing tests load the patched code".into()
        };
        (Status::NoRegression, reason)
    }

    fn is_verified_by_its_tests(&self) -> bool {
        !self.trial.flips.fixed.is_empty() && !self.edits_tests() && self.possible_expectation().is_none()
    }

    fn edits_tests(&self) -> bool {
        self.classified.tampering.is_some() || self.classified.adds_inline_tests
    }

    /// A patched data file that may hold what a test expects. Any may, because a program's data
    /// cannot be told from a test's expected output.
    fn possible_expectation(&self) -> Option<&String> {
        let loaded = self.trial.after.loaded();
        self.classified.data.iter().find(|path| loaded.contains(path) || !is_prose(path))
    }

    /// The patched files that no passing test loads or, if they were deleted, loaded before.
    fn unloaded(&self) -> Vec<String> {
        let (was_loaded, loaded) = (self.before.loaded(), self.trial.after.loaded());
        let changed = self.classified.code.iter().filter(|path| !loaded.contains(path));
        changed.chain(self.classified.removed_code.iter().filter(|path| !was_loaded.contains(path))).cloned().collect()
    }

    /// What the compiler and the first failing tests printed. If the patch broke any test, tests that
    /// fail without it too are left out, because they would only distract from that.
    fn output(&self) -> String {
        let Trial { after, flips, new_host_errors, .. } = self.trial;
        let failure = |id: &String| {
            self.patched_runs().find_map(|run| run.result_for(id).filter(|test| test.outcome != Outcome::Passed))
        };
        let still_failing = after.results.values().filter(|test| test.outcome.is_failure() && flips.broken.is_empty());
        let mut shown = BTreeSet::new();
        let failures =
            flips.broken.iter().filter_map(failure).chain(still_failing).filter(|test| shown.insert(&test.id));
        let describe =
            |test: &TestResult| format!("{} {}\n{}\n", test.outcome.label(), test.id, test.output.trim_end());
        let build_errors =
            new_host_errors.iter().map(|(file, errors)| format!("DOES NOT BUILD {file}\n{}\n", errors.trim_end()));
        failures.map(describe).chain(build_errors).take(FAILURES_SHOWN).collect()
    }
}

/// Joins the judgements of two languages. The worse status stands, except that a fix in one
/// language stays verified if the other has no regression.
pub(super) fn combine(one: Verification, other: Verification) -> Verification {
    let (worse, better) = if one.status <= other.status { (one, other) } else { (other, one) };
    let (mut kept, rest) = if worse.status >= Status::NoRegression { (better, worse) } else { (worse, better) };
    kept.fixed.extend(rest.fixed);
    kept.broken.extend(rest.broken);
    kept.unsupported.extend(rest.unsupported);
    kept.flaky.extend(rest.flaky);
    kept.denials.extend(rest.denials);
    kept.files_left_out += rest.files_left_out;
    kept.output += &rest.output;
    kept.backend = kept.backend.max(rest.backend);
    kept.runtime = kept.runtime.into_iter().chain(rest.runtime).reduce(|one, other| format!("{one}; {other}"));
    for (sum, more) in [(&mut kept.before, rest.before), (&mut kept.after, rest.after)] {
        sum.passed += more.passed;
        sum.failed += more.failed;
        sum.skipped += more.skipped;
    }
    kept
}

/// The first few `names`, and how many more there are.
fn listed(names: &[String]) -> String {
    match names.split_at_checked(NAMES_SHOWN) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

pub(crate) fn counts(suite: &Suite) -> Counts {
    let passed = suite.passing().count();
    let failed = suite.results.values().filter(|test| test.outcome.is_failure()).count();
    Counts { passed, failed, skipped: suite.results.len() - passed - failed }
}

#[cfg(test)]
mod tests {
    use super::Status::*;
    use super::*;

    /// A patch to `a.py`, which one passing test loads.
    struct Case {
        before: Suite,
        trial: Trial,
        classified: Classification,
        missing: Vec<MissingTest>,
        not_run: Vec<String>,
    }

    fn status(changes: &[fn(&mut Case)]) -> Status {
        let mut before = Suite::default();
        before.record(TestResult {
            loaded: vec!["a.py".into()],
            ..TestResult::new("t::it", Outcome::Passed, String::new())
        });
        let trial = Trial { after: before.clone(), ..Trial::default() };
        let classified =
            Classification { touched: vec!["a.py".into()], code: vec!["a.py".into()], ..Classification::default() };
        let mut case = Case { before, trial, classified, missing: Vec::new(), not_run: Vec::new() };
        changes.iter().for_each(|change| change(&mut case));
        let Case { before, trial, classified, missing, not_run } = &case;
        conclude(&Evidence { before, trial, classified, missing, not_run }).status
    }

    #[test]
    fn a_status_claims_only_what_was_shown() {
        type Change = fn(&mut Case);
        let fixes: Change = |case| case.trial.flips.fixed.push("t::it".into());
        let breaks: Change = |case| case.trial.flips.broken.push("t::other".into());
        let loses: Change = |case| case.trial.flips.lost.push("t::other".into());
        let misses: Change = |case| case.missing.push(MissingTest::default());
        let unrun: Change = |case| case.not_run.push("f".into());
        let unloaded: Change = |case| case.classified.code.push("b.py".into());
        let edits_tests: Change = |case| case.classified.tampering = Some(String::new());
        let asks_platform: Change = |case| case.classified.untestable = Some(String::new());
        let host_only: Change = |case| _ = case.trial.after.platform_files.insert("a.py".into());
        let stopped_before: Change = |case| case.before.cut_short = Some(String::new());
        let stopped_after: Change = |case| case.trial.after.cut_short = Some(String::new());
        let shadows: Change = |case| _ = case.trial.after.shadows.insert("json".into());
        let edits_data: Change = |case| case.classified.data.push("expected.json".into());
        let edits_prose: Change = |case| case.classified.data.push("README.md".into());
        let adds_inline_test: Change = |case| case.classified.adds_inline_tests = true;
        let deletes_unloaded: Change = |case| case.classified.removed_code.push("b.py".into());
        let none_passes: Change = |case| case.trial.after.results.clear();
        let table: [(&[Change], Status); 23] = [
            (&[fixes, shadows], Rejected),
            (&[fixes, edits_data], NoRegression),
            (&[fixes, edits_prose], Verified),
            (&[fixes, adds_inline_test], NoRegression),
            (&[deletes_unloaded], Untested),
            (&[none_passes], Untested),
            (&[], NoRegression),
            (&[fixes], Verified),
            (&[fixes, breaks], Rejected),
            (&[misses], PartlyTested),
            (&[fixes, misses], PartlyTested),
            (&[breaks, misses], Rejected),
            (&[fixes, misses, unrun], Untested),
            (&[fixes, misses, unloaded], Untested),
            (&[fixes, unloaded], Verified),
            (&[unloaded], Untested),
            (&[fixes, loses], Untested),
            (&[fixes, edits_tests], NoRegression),
            (&[fixes, asks_platform], Untested),
            (&[fixes, host_only], Untested),
            (&[fixes, stopped_before], Untested),
            (&[fixes, stopped_before, stopped_after], Untested),
            (&[fixes, stopped_after], Rejected),
        ];
        for (row, (changes, expected)) in table.into_iter().enumerate() {
            assert_eq!(status(changes), expected, "row {row}");
        }
    }

    #[test]
    fn two_languages_give_the_worse_status_unless_both_are_green() {
        for (one, other, expected) in [
            (Verified, NoRegression, Verified),
            (Verified, PartlyTested, PartlyTested),
            (PartlyTested, Untested, Untested),
            (NoRegression, Rejected, Rejected),
        ] {
            for (one, other) in [(one, other), (other, one)] {
                let combined = combine(Verification::without_tests(one, ""), Verification::without_tests(other, ""));
                assert_eq!(combined.status, expected);
            }
        }
    }
}
