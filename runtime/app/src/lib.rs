//! The use cases of Palisade: one module for each command, with one function for each thing that it does.
//!
//! Each function takes a [`Caller`] and a typed request, and returns a value. None reads the
//! process's environment, prints, or chooses an exit code. So the command line, the MCP server and a
//! test can all call them.

pub mod agents;
pub mod apply;
mod caller;
mod cases;
pub mod codex;
pub mod doctor;
mod error;
pub mod eval;
pub mod fix;
pub mod init;
pub mod keyless;
pub mod learn;
mod options;
pub mod policy;
pub mod publish;
pub mod record;
pub mod replay;
pub mod report;
pub mod respond;
pub mod review;
pub mod run;
pub mod runners;
mod sdk;
mod support;
pub mod task;
pub mod tune;
pub mod verify;

pub use caller::{Caller, Progress, Release};
pub use error::{Error, Result};
pub use options::{Operator, Team, Testing};
pub use palisade_review::settings::ModelChoice;
