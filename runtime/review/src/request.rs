//! What a caller hands to a review.

use std::sync::Arc;
use std::time::Instant;

use palisade_agent::{Agent, Observer, Recording, Rewrite, TestsWanted};
use palisade_change::Change;
use palisade_gateway::ReplyStore;
use palisade_report::{Dispute, Report};
use palisade_sandbox::Sandbox;

use crate::sarif::LinterResults;
use crate::settings::{ModelChoice, Settings};

/// All that a review is asked to do.
pub struct Request {
    /// What to review.
    pub change: Change,
    /// When work on it began. The budget's time counts from then.
    pub started: Instant,
    /// The operator's and the repository's settings.
    pub settings: Settings,
    /// Which models to use.
    pub models: ModelChoice,
    /// The agents that are not built in.
    pub agents: Vec<Agent>,
    /// A digest of all the agents' code, so that results of other code are not built on.
    pub code: String,
    /// A digest of the built-in agents alone.
    pub built_in: String,
    /// Linters' results.
    pub linters: Vec<LinterResults>,
    /// An earlier review of this change. Without one, the cache is asked.
    pub previous: Option<Report>,
    /// People's replies to its findings.
    pub disputes: Vec<Dispute>,
    /// Whether to use and fill the cache of results.
    pub cache: bool,
    /// The issues that the pull request links to.
    pub issues: Vec<String>,
    /// Whether to have the change described, as for a pull request.
    pub describe: bool,
    /// Why the pull request is to get no model, if it is not.
    pub skipped: Option<String>,
    /// How to run the project's code. Without this none runs, whatever the next two say.
    pub testing: Option<palisade_verify::Options>,
    /// Whether to run the project's tests on the change.
    pub tests: TestsWanted,
    /// Whether to prove and fix findings.
    pub fix: bool,
    /// Where replies are kept, in place of the cache.
    pub replies: Option<Arc<dyn ReplyStore>>,
    /// A kept run, whose replies stand in for the models.
    pub recording: Option<Arc<Recording>>,
    /// The one agent to run, where it is tried by itself.
    pub only: Option<String>,
    /// A change to one agent's prompt, which `palisade tune` is trying.
    pub rewrite: Option<Rewrite>,
    /// Runs the guests.
    pub sandbox: Arc<Sandbox>,
    /// Is told what happens.
    pub observer: Observer,
}
