//! What a test showed of a finding.

use serde::{Deserialize, Serialize};

use crate::words::words;

words! {
    /// Since when a reproduced fault has been there.
    Origin {
        /// The test passes in the base, or the faulty file is not there.
        Introduced = "introduced",
        /// The test fails in the base too.
        Older = "older",
    }
}

/// An attempt to show a finding with a test.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    /// Whether the test fails in the head, twice, in the code that the finding names.
    pub reproduced: bool,
    /// Unknown if it is not reproduced, or the test cannot run in the base.
    pub origin: Option<Origin>,
    /// What happened, in words.
    pub reason: String,
    /// The test's file.
    pub path: String,
    /// The test.
    pub test: String,
    /// What it printed in the head.
    pub output: String,
}

impl Proof {
    /// One line that says what was shown.
    pub fn summary(&self) -> String {
        format!("{}: {}", if self.reproduced { "reproduced" } else { "not reproduced" }, self.reason)
    }
}
