//! Runs one agent, and answers what it asks of the host.
//!
//! An [`Executor`] gives an [`Agent`] a [`Job`]. The agent may read the [`Material`], which never
//! changes, and may add to two things: the [`Ledger`] of findings, and the log of runs. Each call
//! that it makes is closed unless its role and the policy grant it. This crate does not know which
//! agents a review needs, or in what order they run.

mod attempts;
mod briefing;
mod capabilities;
mod definition;
mod event;
mod executor;
mod exhibit;
mod gate;
mod guides;
mod host;
mod job;
mod ledger;
mod material;
mod models;
mod notebook;
mod part;
pub mod passages;
mod recording;
mod rule;
mod run_log;
mod services;
mod setup;
mod source_file;

pub use briefing::{Briefing, Instruction};
pub use definition::{Agent, COMPLIANCE, Role, Trigger};
pub use event::{Event, Observer};
pub use executor::{Executor, Unfinished};
pub use exhibit::{Exhibit, Topic, evidence_budget};
pub use guides::guides_for;
pub use job::{Job, Outputs};
pub use ledger::{BY_HOST, Edit, Entry, Ledger, Refusal, new_finding};
pub use material::Material;
pub use models::{Models, Rewrite};
pub use notebook::source_diffs;
pub use part::{Part, Piece, cut, pack, render};
pub use recording::{Conditions, ContextSizes, Divergence, Recording, TestsWanted};
pub use rule::{Pattern, REPOSITORY_CODEX, Rule};
pub use run_log::{Ended, Log, RunLog, SetupMistake};
pub use services::{PatchJudge, Reviewers, Services};
pub use setup::Setup;
pub use source_file::SourceFile;
