//! Judges a fix that puts back a test which the change under review weakened.
//!
//! A patch may not edit the tests that judge it. This is the one exception, and a narrow one: it may
//! take back the change's own edits, whole, in a file that has a weakened test and no failing one.
//! The rest of the patch is then judged by the restored tests, and must make them pass.

use std::collections::BTreeSet;

use palisade_change::{Snapshot, edits_between};
use palisade_report::{Status, Verification};

use super::old_tests::OldTests;
use crate::conventions::FileRole;
use crate::error::Error;
use crate::judgement::steps;
use crate::project_tests::ProjectTests;
use crate::results::{Outcome, Suite, file_of};

/// The tests that a change weakened. The default has none.
#[derive(Default)]
pub struct Restorable {
    /// The head with the base's tests.
    old_tree: Option<Snapshot>,
    /// The files in which a fix may take back the change's edits.
    files: BTreeSet<String>,
    weakened: Vec<String>,
    /// The tests of those files that pass in the head and were not weakened. None of them may vanish.
    to_keep: Vec<String>,
}

impl Restorable {
    pub(super) fn new(old: OldTests, weakened: Vec<String>, head: &Suite) -> Self {
        let has_failure =
            |path: &str| head.results.values().any(|test| test.file() == path && test.outcome.is_failure());
        let has_weakened = |path: &str| weakened.iter().any(|id| file_of(id) == path);
        let files: BTreeSet<String> =
            old.files.into_iter().filter(|path| has_weakened(path) && !has_failure(path)).collect();
        let kept = head.passing().filter(|test| files.contains(test.file()) && !weakened.contains(&test.id));
        Self { old_tree: Some(old.tree), to_keep: kept.map(|test| test.id.clone()).collect(), files, weakened }
    }

    /// The weakened tests that a fix may put back.
    pub fn tests(&self) -> Vec<&String> {
        self.weakened.iter().filter(|id| self.files.contains(file_of(id))).collect()
    }

    /// The status of the tree `patched`, unless it restores no test and so is judged like any other.
    pub(crate) async fn judge(&self, project: &ProjectTests, patched: Snapshot) -> Result<Option<Verification>, Error> {
        let Some(old_tree) = &self.old_tree else { return Ok(None) };
        let (mut restored, mut restored_files) = (project.view().snapshot().clone(), Vec::new());
        for path in &self.files {
            if let Some(text) = restored_text(project, old_tree, &patched, path)?
                && restored.edit(path, Some(text.into())).is_ok()
            {
                restored_files.push(path.as_str());
            }
        }
        if restored_files.is_empty() {
            return Ok(None);
        }

        let with_tests = project.of_tree(restored, "that the patch puts back")?;
        let verification = steps::judge(&with_tests.shared, &with_tests.harnesses, patched).await?;
        let mut before = Suite::default();
        for path in &restored_files {
            let root = with_tests.harness_for(path).and_then(|harness| harness.root_of(path));
            if let Some(root) = root
                && let Ok(ready) = root.ready(&with_tests.shared).await?
            {
                before = Suite::merged([before, Suite::clone(&ready.baseline)].into_iter(), &[]);
            }
        }
        let is_restored = |id: &&String| restored_files.contains(&file_of(id));
        let is_unfixed =
            |id: &&String| before.outcome(id).is_some_and(Outcome::is_failure) && !verification.fixed.contains(id);
        let is_lost = |id: &&String| before.outcome(id) != Some(Outcome::Passed) && !verification.fixed.contains(id);
        let objection = if verification.status == Status::Rejected {
            None
        } else if let Some(id) = self.weakened.iter().filter(is_restored).find(is_unfixed) {
            Some(format!("it puts {id} back as it was, and does not make it pass"))
        } else {
            self.to_keep
                .iter()
                .filter(is_restored)
                .find(is_lost)
                .map(|id| format!("with the tests that it puts back, {id} no longer passes"))
        };
        Ok(Some(match objection {
            Some(reason) => Verification { status: Status::Rejected, reason, ..verification },
            None => {
                let reason = format!(
                    "{}, with what the change weakened in {} put back",
                    verification.reason,
                    restored_files.join(", ")
                );
                Verification { reason, ..verification }
            }
        }))
    }
}

/// The head's file at `path` with the tests of `patched`, if those differ only by edits of the change that are taken back.
fn restored_text(
    project: &ProjectTests,
    old_tree: &Snapshot,
    patched: &Snapshot,
    path: &str,
) -> Result<Option<String>, Error> {
    let text = |tree: &Snapshot| -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&tree.read(path)?.unwrap_or_default()).into_owned())
    };
    let (old, head, mut restored) = (text(old_tree)?, text(project.view().snapshot())?, text(patched)?);
    if let Some(conventions) = project.harness_for(path).map(|harness| harness.conventions())
        && conventions.role(path) == FileRole::Source
    {
        let Some(with_tests) = conventions.with_tests_of(&head, &restored) else { return Ok(None) };
        restored = with_tests;
    }
    Ok(if restored != head && only_takes_back(&old, &head, &restored) { Some(restored) } else { None })
}

/// Whether each edit from `old` to `restored` is also one from `old` to `head`.
fn only_takes_back(old: &str, head: &str, restored: &str) -> bool {
    let edits_to = |text: &str| -> Vec<_> {
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        let edits = edits_between(old.as_bytes(), text.as_bytes()).into_iter();
        edits.map(|edit| (edit.old, lines[edit.new.start as usize - 1..edit.new.end as usize - 1].concat())).collect()
    };
    let made = edits_to(head);
    edits_to(restored).iter().all(|edit| made.contains(edit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_changes_own_edits_can_be_taken_back() {
        let text = |letters: &str| letters.chars().flat_map(|letter| [letter, '\n']).collect::<String>();
        for (restored, expected) in
            [("abcde", true), ("abcdeN", true), ("aXcde", true), ("aYcdeN", false), ("abdeN", false)]
        {
            assert_eq!(only_takes_back(&text("abcde"), &text("aXcdeN"), &text(restored)), expected, "{restored}");
        }
    }
}
