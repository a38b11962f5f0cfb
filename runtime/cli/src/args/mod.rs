//! The command line, as clap reads it. The comments on its types and fields are the text of `--help`.

mod agents;
mod ci;
mod command;
mod review;
mod serve;
mod shared;
mod task;
mod testing;

pub use agents::{Agent, Eval, Replay, Report, Tune};
pub use ci::{Init, Learn, Publish, Publishing};
pub use command::{Cli, Command, Logging, Mcp};
pub use review::{Codex, Policy, Review};
pub use serve::Serve;
pub use shared::{Format, ReportFormat};
pub use task::{Task, TaskAction};
pub use testing::{Apply, Fix, Run, Runner, Verify};
