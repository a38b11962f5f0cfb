//! The diff that a kept run holds beside its report, and people's replies to findings.

use serde::{Deserialize, Serialize};

/// A change's hunks, and the pull request that it is.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Diff {
    /// [`FORMAT`](crate::FORMAT).
    pub format: u32,
    /// The pull request, if the review ran for one.
    pub pull: Option<PullId>,
    /// The files.
    pub files: Vec<DiffFile>,
}

/// Names a pull request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PullId {
    /// Its repository.
    pub repository: String,
    /// Its number.
    pub number: u64,
}

/// One changed file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DiffFile {
    /// Its path in the head, or in the base if it was deleted.
    pub path: String,
    /// Its path in the base, if it was renamed.
    pub old_path: Option<String>,
    /// Its hunks.
    pub hunks: Vec<Vec<DiffLine>>,
}

/// One line of a hunk.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DiffLine {
    /// Its number in the base, unless it was added.
    pub old: Option<u32>,
    /// Its number in the head, unless it was removed.
    pub new: Option<u32>,
    /// Its text, with credentials masked. It is empty in a file that the policy hides.
    pub text: String,
}

impl DiffFile {
    /// The lines `first..=last`, as a finding counts them, within the first hunk that has any.
    pub fn lines(&self, first: u32, last: u32) -> Vec<&DiffLine> {
        let is_deleted = self.hunks.iter().flatten().all(|line| line.new.is_none());
        let is_meant = |line: &&DiffLine| {
            if is_deleted { line.old } else { line.new }.is_some_and(|number| (first..=last).contains(&number))
        };
        self.hunks
            .iter()
            .map(|hunk| hunk.iter().filter(is_meant).collect::<Vec<_>>())
            .find(|lines| !lines.is_empty())
            .unwrap_or_default()
    }
}

/// A person's reply to a finding.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dispute {
    /// The finding's id.
    pub finding: String,
    /// The reply's id on its forge.
    pub comment: String,
    /// What it says.
    pub text: String,
}

/// The answer to a [`Dispute`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The finding's id.
    pub finding: String,
    /// The reply's id on its forge.
    pub comment: String,
    /// Whether the finding was dropped.
    pub conceded: bool,
    /// Why, or why not.
    pub reason: String,
}
