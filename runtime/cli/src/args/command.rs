//! The list of commands, and the flags that all of them take.

use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use super::agents::{Agent, Eval, Replay, Report, Tune};
use super::ci::{Init, Learn, Publish};
use super::review::{Codex, Policy, Review};
use super::serve::Serve;
use super::shared::{Format, Native, Team};
use super::task::Task;
use super::testing::{Apply, Fix, Run, Runner, Verify};

/// A code reviewer whose agents run in WebAssembly, and whose fixes are tested before you see them.
#[derive(Parser)]
#[command(name = "palisade", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub logging: Logging,
}

#[derive(Subcommand)]
pub enum Command {
    /// Review a change. Exits 1 if it is blocked.
    Review(Box<Review>),
    /// Post a kept run on its pull request. Exits 1 if that is blocked, 3 if the forge is down.
    Publish(Publish),
    /// Answer the commands and questions on a pull request. It reviews, as `review` would, only if a comment calls for that.
    Respond(Box<Review>),
    /// Review a whole organisation's pull requests from its forge's webhooks, with a dashboard.
    Serve(Box<Serve>),
    /// Draft lines for .palisade/memory.md from the threads and reactions of past pull requests.
    Learn(Learn),
    /// Set a repository up for CI or an editor. Overwrites nothing.
    Init(Init),
    /// Run the tests before and after a patch. Exits 1 if it is rejected, 3 if it is partly tested or untested.
    Verify(Verify),
    /// Repair failing tests, a linter's results or findings, or follow an instruction. Exits 1 unless all is repaired.
    Fix(Fix),
    /// Write fixes to the working tree, all or nothing.
    Apply(Apply),
    /// Take back the last `apply`.
    Undo,
    /// Run a WASI command, or a Python or JavaScript file, under a policy.
    Run(Run),
    /// Take a specification or an issue to a reviewed branch, with your approval at each turn.
    Task(Box<Task>),
    /// Make, build, test and inspect agents.
    #[command(subcommand)]
    Agent(Agent),
    /// Run a kept review again from its transcript, with no model. Exits 1 if it differs.
    Replay(Replay),
    /// Print a kept run, or make a web page of it.
    Report(Report),
    /// Score the reviewers on cases with known findings.
    Eval(Eval),
    /// Have a model rewrite a reviewer's prompt, and print the diff if it scores better. Exits 1 if not.
    Tune(Tune),
    /// Serve reviews, tests of patches and the sandbox to an editor, on standard input and output.
    Mcp(Mcp),
    /// Check the settings, models, walls and runners, and try the project's tests. Exits 1 if something is wrong.
    Doctor {
        #[command(flatten)]
        team: Team,
        #[command(flatten)]
        native: Native,
    },
    /// Print a shell's completions.
    Completions { shell: clap_complete::Shell },
    /// Manage test runners.
    #[command(subcommand)]
    Runner(Runner),
    /// Inspect policies.
    #[command(subcommand)]
    Policy(Policy),
    /// Work with the organisation's rules.
    #[command(subcommand)]
    Codex(Codex),
}

#[derive(Args)]
#[command(next_help_heading = "Logging")]
pub struct Logging {
    /// Log at this level: error, warn, info or debug
    #[arg(long, global = true, env = "PALISADE_LOG", value_name = "LEVEL")]
    pub log: Option<tracing::Level>,
    /// With json, all progress and logs are JSON lines
    #[arg(
        long,
        global = true,
        env = "PALISADE_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    pub log_format: Format,
    /// When not on a terminal, say what is running after this much silence
    #[arg(long, global = true, env = "PALISADE_HEARTBEAT", value_name = "TIME", default_value = "30s", value_parser = humantime::parse_duration)]
    pub heartbeat: Duration,
}

impl Logging {
    pub fn is_json(&self) -> bool {
        self.log_format == Format::Json
    }
}

#[derive(Args)]
pub struct Mcp {
    #[command(flatten)]
    pub team: Team,
    /// In a review that the editor's agent answers, how long it may stay silent before the review ends
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = humantime::parse_duration)]
    pub patience: Duration,
}
