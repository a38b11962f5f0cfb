//! The command line.

mod agents;
mod ci;
mod task;
mod testing;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use palisade_review::settings::{ModelChoice, Settings};

pub use agents::{Agent, Eval, Language, Replay, Report, Team, Tune};
pub use ci::{Ci, Editor, Init, Publish, Publishing};
pub use task::{Task, TaskAction};
pub use testing::{Apply, Fix, Run, Runner, Testing, Verify};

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
    /// Set a repository up for CI or an editor. Overwrites nothing.
    Init(Init),
    /// Run the tests in WASI before and after a patch. Exits 1 if it is rejected, 3 if untested.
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
    /// Serve the tools review, verify and run to an editor, on standard input and output.
    Mcp(Team),
    /// Check the settings, models, runners and both walls. Exits 1 if something is wrong.
    Doctor(Team),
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

#[derive(Args, Clone, Default)]
pub struct Operator {
    /// default, strict, permissive, or a policy file
    #[arg(long, value_name = "NAME|FILE")]
    pub policy: Option<String>,
    /// The operator's settings
    #[arg(long, env = "PALISADE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl Operator {
    pub fn settings(&self) -> anyhow::Result<Settings> {
        Ok(Settings::operator(self.config.as_deref(), self.policy.as_deref())?)
    }
}

#[derive(Args, Clone, Default)]
pub struct Models {
    /// Use this model for every class, such as anthropic/claude-sonnet-5-6
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
    /// Use no model, whatever is configured
    #[arg(long, conflicts_with = "model")]
    pub no_model: bool,
}

impl Models {
    pub fn choice(&self) -> ModelChoice {
        if self.no_model {
            ModelChoice::None
        } else {
            self.model.clone().map_or(ModelChoice::Configured, ModelChoice::One)
        }
    }
}

#[derive(Args, Default)]
pub struct Review {
    /// What the change is for [default: the CI's target branch, or the default branch]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// The end of the change [default: the pull request's head, or the working tree with untracked files]
    #[arg(long, value_name = "REV")]
    pub head: Option<String>,
    /// Review only what is staged, by default against HEAD
    #[arg(long, conflicts_with = "head")]
    pub staged: bool,
    #[command(flatten)]
    pub models: Models,
    #[command(flatten)]
    pub operator: Operator,
    /// Add a reviewer: a Wasm component or a Markdown prompt, which is named after its file
    #[arg(long, value_name = "FILE")]
    pub agent: Vec<PathBuf>,
    /// Bring in a linter's results
    #[arg(long, value_name = "FILE")]
    pub sarif: Vec<PathBuf>,
    /// Try to fix findings, and propose the fixes that pass the tests
    #[arg(long)]
    pub fix: bool,
    /// Installed packages that the tests need [default: the project's own]
    #[arg(long, value_name = "DIR")]
    pub deps: Option<PathBuf>,
    /// An earlier JSON report or kept run, so that only what changed since is read
    #[arg(long, value_name = "FILE|DIR")]
    pub previous: Option<PathBuf>,
    /// Neither use nor keep cached results
    #[arg(long)]
    pub no_cache: bool,
    /// Exit 3 if the review is incomplete
    #[arg(long)]
    pub strict: bool,
    /// Keep the report, patches, test logs and transcript here
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// How to print the report
    #[arg(long, default_value = "text", ignore_case = true)]
    pub format: ReportFormat,
    /// Post the review on its pull request
    #[arg(long, help_heading = "Publishing")]
    pub publish: bool,
    #[command(flatten)]
    pub publishing: Publishing,
}

#[derive(Subcommand)]
pub enum Policy {
    /// Show the rights that each agent ends up with, and where each came from.
    Show(PolicyShow),
}

#[derive(Args)]
pub struct PolicyShow {
    #[command(flatten)]
    pub operator: Operator,
    /// Where the repository's own policy is read [default: as for review]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// Also show this reviewer, by name or file
    #[arg(long, value_name = "FILE")]
    pub agent: Vec<PathBuf>,
    /// How to print the rights
    #[arg(long, default_value = "text", ignore_case = true)]
    pub format: Format,
}

#[derive(Subcommand)]
pub enum Codex {
    /// Draft rules from standards or RFCs, and print them for you to check and commit.
    Extract(Extract),
}

#[derive(Args)]
pub struct Extract {
    /// Markdown or text files
    #[arg(required = true, value_name = "DOCUMENT")]
    pub documents: Vec<PathBuf>,
    /// What the rules' ids start with
    #[arg(long, default_value = "RULE")]
    pub prefix: String,
    #[command(flatten)]
    pub models: Models,
    #[command(flatten)]
    pub operator: Operator,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum ReportFormat {
    #[default]
    Text,
    Json,
    Markdown,
    Sarif,
    /// GitLab's Code Quality report
    Codequality,
}
