//! The parts that many requests have in common.

use std::path::PathBuf;
use std::sync::Arc;

use palisade_gateway::Meter;
use palisade_review::settings::{ModelChoice, Settings};

use crate::caller::Caller;
use crate::error::Result;

/// Where the operator's settings are. The operator is whoever runs Palisade, and is trusted.
#[derive(Debug, Clone, Default)]
pub struct Operator {
    /// The name of a shipped policy, or the path of a policy file.
    pub policy: Option<String>,
    /// The operator's settings file.
    pub config: Option<PathBuf>,
    /// What every call to a provider must pass, where many runs share budgets.
    pub meter: Option<Arc<dyn Meter>>,
}

impl Operator {
    /// Reads the operator's settings and policy, without any repository's.
    pub fn settings(&self, caller: &Caller) -> Result<Settings> {
        let mut settings = Settings::operator(&caller.environment, self.config.as_deref(), self.policy.as_deref())?;
        settings.meter = self.meter.clone();
        Ok(settings)
    }
}

/// Who reviews, with which models, under which settings.
#[derive(Debug, Clone, Default)]
pub struct Team {
    /// The models.
    pub models: ModelChoice,
    /// The settings.
    pub operator: Operator,
    /// The files of reviewers to add: components and Markdown prompts.
    pub agents: Vec<PathBuf>,
}

/// How a project's tests are run. What is not set is taken from the settings, or detected.
#[derive(Debug, Clone, Default)]
pub struct Testing {
    /// The name of the only runner to use.
    pub runner: Option<String>,
    /// A folder of installed packages that the tests need.
    pub deps: Option<PathBuf>,
    /// A checkout in which the project's packages are installed, for a repository that has no working tree.
    pub checkout: Option<PathBuf>,
    /// Arguments for the test framework, after those of the settings.
    pub arguments: Vec<String>,
    /// Whether a patch may edit existing tests and their configuration.
    pub allow_test_edits: bool,
    /// Whether every test runs with and without each patch, even if the settings do not say so.
    pub all_tests: bool,
    /// Whether tests run natively, even if the operator's settings do not say so.
    pub native: bool,
}
