//! What Palisade keeps on a pull request: a marker on the first line of each of its comments.
//!
//! A marker counts only there, and only in a comment by Palisade's own account.

use base64::prelude::{BASE64_STANDARD, Engine};
use palisade_report::{Basis, Finding, Report, Severity};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Comment, Dialect};

const VERSION: &str = "v1";

/// In the summary comment.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Summary {
    /// The commit that it speaks of.
    pub head: String,
    /// Every "break glass" so far.
    pub overrides: Vec<Override>,
    /// If its findings block: whether that takes a model to clear.
    pub block: Option<bool>,
    /// The review, for the next one to build on, if it fits.
    pub report: Option<Report>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Override {
    pub comment: String,
    /// The commit that the summary spoke of when it was written.
    pub head: String,
}

/// In the first comment of a thread.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub id: String,
    pub severity: Severity,
    pub by_model: bool,
    /// Whether Palisade has closed it.
    pub closed: bool,
}

pub(crate) fn is_by_model(finding: &Finding) -> bool {
    matches!(finding.basis, Basis::Opinion | Basis::Test)
}

/// A marker's line. Base64 can end neither kind of comment.
pub(crate) fn marker(dialect: Dialect, kind: &str, data: &impl Serialize) -> String {
    let words = format!(
        "palisade:{kind} {VERSION} {}",
        BASE64_STANDARD.encode(serde_json::to_vec(data).expect("state is plain data"))
    );
    // Bitbucket shows HTML comments, and not the definition of a link.
    if dialect.html { format!("<!-- {words} -->\n\n") } else { format!("[//]: # ({words})\n\n") }
}

/// What follows the kind in the marker with which `body` starts.
pub(crate) fn marked<'a>(body: &'a str, kind: &str) -> Option<&'a str> {
    let rest = body.strip_prefix("<!-- ").or(body.strip_prefix("[//]: # ("))?;
    rest.strip_prefix("palisade:")?.strip_prefix(kind)?.strip_prefix(' ')
}

impl Comment {
    /// The data of its marker, if it is of this kind and the comment is by `account`.
    pub fn marker<T: DeserializeOwned>(&self, account: &str, kind: &str) -> Option<T> {
        let data =
            marked(&self.body, kind).filter(|_| self.author == account)?.strip_prefix(VERSION)?.strip_prefix(' ')?;
        serde_json::from_slice(&BASE64_STANDARD.decode(data.split([' ', ')']).next()?).ok()?).ok()
    }

    /// Whether it is a person's own words, as they wrote them.
    pub fn is_first_hand(&self) -> bool {
        !self.is_bot && !self.is_edited
    }

    /// Whether it opens with one of these phrases by itself. "Break glass is wrong here" does not.
    pub(crate) fn says(&self, phrases: &[&str]) -> bool {
        let words = self.body.trim().trim_start_matches('/').to_lowercase().replace('-', " ").replace('’', "'");
        self.is_first_hand()
            && words.split([':', '.', '!', '\n']).next().is_some_and(|first| phrases.contains(&first.trim()))
    }
}
