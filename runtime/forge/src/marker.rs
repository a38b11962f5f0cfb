//! Keeps Palisade's state on a pull request, in a hidden marker on the first line of each of its comments.
//!
//! A marker reads `<!-- palisade:KIND v1 DATA -->`, where the data is JSON in base64. It counts only at
//! the very start of a comment, and only in a comment by Palisade's own account. Open pull requests hold
//! markers from earlier releases, so the names of the kinds and of the fields here must not change.

use base64::prelude::{BASE64_STANDARD, Engine};
use palisade_report::{Fix, Report, Severity, Usage};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Comment, Dialect};

const VERSION: &str = "v1";

/// The kind of the summary comment's marker. It holds a [`SummaryState`].
pub(crate) const SUMMARY: &str = "summary";
/// The kind of the marker in a thread's first comment. It holds a [`ThreadState`].
pub(crate) const FINDING: &str = "finding";
/// The kind of the marker in Palisade's answer to a reply. It holds the id of that reply.
pub(crate) const ANSWER: &str = "answer";

/// The kind of the marker in Palisade's response to a command or a question. It holds a [`ResponseState`].
pub(crate) const RESPONSE: &str = "response";

/// The kind of the marker in the notice that a review failed. It holds whether that notice still stands.
pub(crate) const FAILURE: &str = "failure";

/// What a response remembers.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ResponseState {
    /// The id of the comment that it responds to.
    pub comment: String,
    pub usage: Usage,
}

/// What the summary comment remembers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct SummaryState {
    /// The commit that was reviewed.
    pub head: String,
    /// The branch that it was reviewed for. The first release did not keep that.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub target: String,
    /// Every "break glass" so far.
    pub overrides: Vec<Override>,
    /// `None` unless findings block. Then it says whether it takes a review with a model to clear them.
    #[serde(rename = "block")]
    pub block_needs_model: Option<bool>,
    /// The same for a block that only an earlier review than this one could see the reason for.
    #[serde(default)]
    pub held_block: Option<bool>,
    /// The review, for the next one to build on, if it fits in the comment.
    pub report: Option<Report>,
    /// The proposed fixes for `head`, if they fit too.
    #[serde(default)]
    pub fixes: Vec<Fix>,
    /// What the summary says of how that review went, so that it can be written again without the run.
    #[serde(default)]
    pub diagnostics: Vec<String>,
    /// What all reviews have cost, and digests of the last few that were counted.
    #[serde(default)]
    pub usage: Usage,
    #[serde(default)]
    pub counted_runs: Vec<String>,
    /// A digest of each dismissal that was seen as its writer wrote it. After a push, Gitea gives the comments
    /// on a changed line the timestamp of an edit.
    #[serde(default)]
    pub dismissals: Vec<String>,
    /// The options with which that review was published.
    #[serde(default)]
    pub is_shadow: bool,
    #[serde(default)]
    pub may_approve: bool,
}

impl SummaryState {
    /// Whether the pull request is for another branch by now, and so is another change than the one that was reviewed.
    pub(crate) fn is_retargeted(&self, target: &str) -> bool {
        !self.target.is_empty() && self.target != target
    }
}

/// A comment that says "break glass", which asks to lift the block from one commit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Override {
    /// The comment's id.
    pub comment: String,
    /// The commit that the summary was about when the comment was written.
    pub head: String,
}

/// What the first comment of a thread remembers about its finding.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ThreadState {
    /// The finding's id.
    pub id: String,
    pub severity: Severity,
    /// Whether it took a model to make it. If so, a review without one cannot tell that it is gone.
    pub by_model: bool,
    /// Whether Palisade has closed the thread.
    pub closed: bool,
}

/// A marker's line, and a blank line after it. Base64 has no character that could end the marker early.
pub(crate) fn write(dialect: Dialect, kind: &str, data: &impl Serialize) -> String {
    let encoded = BASE64_STANDARD.encode(serde_json::to_vec(data).expect("state is plain data"));
    if dialect.html {
        format!("<!-- palisade:{kind} {VERSION} {encoded} -->\n\n")
    } else {
        // Bitbucket shows HTML comments as text, but hides the definition of a link.
        format!("[//]: # (palisade:{kind} {VERSION} {encoded})\n\n")
    }
}

/// If `body` starts with a marker of this kind, all that follows the kind.
pub(crate) fn strip_kind<'a>(body: &'a str, kind: &str) -> Option<&'a str> {
    let rest = body.strip_prefix("<!-- ").or(body.strip_prefix("[//]: # ("))?;
    rest.strip_prefix("palisade:")?.strip_prefix(kind)?.strip_prefix(' ')
}

/// Whether the text of a comment starts as Palisade's do.
pub fn has_marker(body: &str) -> bool {
    ["<!-- palisade:", "[//]: # (palisade:"].iter().any(|start| body.starts_with(start))
}

impl Comment {
    /// Whether Palisade wrote it. The person who owns its token writes from the same account, with no marker.
    pub fn is_palisades(&self, account: &str) -> bool {
        self.author == account && has_marker(&self.body)
    }

    /// The data of its marker, if that is of this kind and the comment is by `account`.
    pub fn marker<T: DeserializeOwned>(&self, account: &str, kind: &str) -> Option<T> {
        if self.author != account {
            return None;
        }
        let rest = strip_kind(&self.body, kind)?.strip_prefix(VERSION)?.strip_prefix(' ')?;
        let encoded = rest.split([' ', ')']).next()?;
        serde_json::from_slice(&BASE64_STANDARD.decode(encoded).ok()?).ok()
    }
}

#[cfg(test)]
mod tests;
