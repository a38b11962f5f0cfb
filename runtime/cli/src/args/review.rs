//! The arguments of `review`, and of the commands for its policies and rules.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::ci::Publishing;
use super::shared::{Format, Models, Native, Operator, ReportFormat};

#[derive(Args)]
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
    /// Run the project's tests before and after the change, and report those that it breaks or weakens
    #[arg(long)]
    pub test: bool,
    /// Also try to prove and fix findings, and propose the fixes that pass the tests
    #[arg(long)]
    pub fix: bool,
    /// Installed packages that the tests need [default: the project's own]
    #[arg(long, value_name = "DIR")]
    pub deps: Option<PathBuf>,
    #[command(flatten)]
    pub native: Native,
    /// Run every test with and without each fix, to the end, and use no kept run
    #[arg(long)]
    pub all_tests: bool,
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
