//! The groups of flags that several commands take, each with what it becomes in a use case's request.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use palisade_app::ModelChoice;

#[derive(Args)]
pub struct Operator {
    /// default, strict, permissive, or a policy file
    #[arg(long, value_name = "NAME|FILE")]
    pub policy: Option<String>,
    /// The operator's settings
    #[arg(long, env = "PALISADE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl From<Operator> for palisade_app::Operator {
    fn from(Operator { policy, config }: Operator) -> Self {
        Self { policy, config, meter: None }
    }
}

#[derive(Args)]
pub struct Models {
    /// Use this model for every class, such as anthropic/claude-sonnet-5-6
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
    /// Use no model, whatever is configured
    #[arg(long, conflicts_with = "model")]
    pub no_model: bool,
}

impl From<Models> for ModelChoice {
    fn from(models: Models) -> Self {
        if models.no_model { Self::None } else { models.model.map_or(Self::Configured, Self::One) }
    }
}

#[derive(Args)]
pub struct Team {
    #[command(flatten)]
    pub models: Models,
    #[command(flatten)]
    pub operator: Operator,
    /// Add a reviewer: a Wasm component or a Markdown prompt
    #[arg(long, value_name = "FILE")]
    pub agent: Vec<PathBuf>,
}

impl From<Team> for palisade_app::Team {
    fn from(Team { models, operator, agent }: Team) -> Self {
        Self { models: models.into(), operator: operator.into(), agents: agent }
    }
}

#[derive(Args)]
pub struct Native {
    /// Run the project's tests with its own toolchain, confined by the kernel, and not in WASI
    #[arg(long = "native", id = "native")]
    pub is_wanted: bool,
}

#[derive(Args)]
pub struct Testing {
    #[command(flatten)]
    pub native: Native,
    /// The test runner [default: detected]
    #[arg(long, value_name = "NAME")]
    pub runner: Option<String>,
    /// Installed packages that the tests need [default: the project's own]
    #[arg(long, value_name = "DIR")]
    pub deps: Option<PathBuf>,
    /// Run every test with and without each patch, to the end, and use no kept run
    #[arg(long)]
    pub all_tests: bool,
    /// Arguments for the test framework
    #[arg(last = true, value_name = "TEST ARGUMENTS")]
    pub arguments: Vec<String>,
}

impl From<Testing> for palisade_app::Testing {
    fn from(Testing { native, runner, deps, all_tests, arguments }: Testing) -> Self {
        Self { runner, deps, all_tests, arguments, native: native.is_wanted, ..Self::default() }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
    Markdown,
    Sarif,
    /// GitLab's Code Quality report
    Codequality,
}
