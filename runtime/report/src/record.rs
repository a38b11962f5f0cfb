//! Defines what the service keeps of a review, and of what people did about its findings.
//!
//! CI jobs send these too, so the format is public. It holds no source code and no text of a finding.

use serde::{Deserialize, Serialize};

use crate::{Finding, Report, Severity, Usage, Verdict};

/// How a pull request stands after a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// [`FORMAT`](crate::FORMAT).
    pub format: u32,
    /// The repository.
    pub repository: String,
    /// The pull request.
    pub number: u64,
    /// The review, unless the run only responded to comments.
    pub review: Option<RecordedReview>,
    /// What the pull request shows, unless it has no review of its head.
    pub findings: Option<RecordedFindings>,
    /// Whether the pull request is merged or given up.
    pub is_closed: bool,
}

/// One review.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordedReview {
    /// The same for each record of one run, so that the run is counted once.
    pub key: String,
    /// The pull request's title.
    pub title: String,
    /// The commit that was reviewed.
    pub head: String,
    /// The verdict.
    pub verdict: Verdict,
    /// How long it took.
    pub millis: u64,
    /// What it cost.
    pub usage: Usage,
}

/// The findings on a pull request's head.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RecordedFindings {
    /// The commit.
    pub head: String,
    /// The findings that stand.
    pub standing: Vec<RecordedFinding>,
    /// The findings that a person dismissed, or that a comment in the code waives.
    pub waved_off: Vec<RecordedFinding>,
    /// The ids of the findings that the review itself dropped.
    pub withdrawn: Vec<String>,
    /// Whether a maintainer lifted the block.
    pub is_overridden: bool,
    /// Whether nothing failed. Only then is an earlier finding that is missing here gone.
    pub is_complete: bool,
    /// Whether models read the change too, as it takes to see that a model's finding is gone.
    pub had_models: bool,
}

/// What is counted of a finding.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordedFinding {
    /// Its id.
    pub id: String,
    /// Who reported it.
    pub agent: String,
    /// The rule that it breaches.
    pub rule: Option<String>,
    /// How much it matters.
    pub severity: Severity,
    /// Whether it takes a model to see that it is gone.
    pub is_by_model: bool,
}

impl From<&Finding> for RecordedFinding {
    fn from(finding: &Finding) -> Self {
        let Finding { id, agent, rule, severity, .. } = finding.clone();
        Self { id, agent, rule, severity, is_by_model: finding.is_by_model() }
    }
}

impl Report {
    /// The time from the start of the review until its last agent ended.
    pub fn agent_millis(&self) -> u64 {
        self.agents.iter().map(|agent| agent.start_millis.saturating_add(agent.millis)).max().unwrap_or(0)
    }
}
