//! The commands for pipelines and editors.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum};

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Publishing")]
pub struct Publishing {
    /// Approve a pull request that was fully reviewed and is clean
    #[arg(long, env = "PALISADE_APPROVE", value_parser = clap::builder::FalseyValueParser::new())]
    pub approve: bool,
    /// Comment, but never block, approve or exit 1
    #[arg(long, env = "PALISADE_SHADOW", value_parser = clap::builder::FalseyValueParser::new())]
    pub shadow: bool,
    /// Show what would be posted, and post nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl From<Publishing> for palisade_forge::Options {
    fn from(Publishing { approve, shadow, dry_run }: Publishing) -> Self {
        Self { approve, shadow, dry_run, outrank_earlier: false }
    }
}

#[derive(Args)]
pub struct Publish {
    /// A run that `review --out` or `respond --out` kept
    pub dir: PathBuf,
    #[command(flatten)]
    pub publishing: Publishing,
}

#[derive(Args)]
pub struct Learn {
    /// How many of the latest merged or closed pull requests to read
    #[arg(long, value_name = "N", default_value_t = 30)]
    pub pulls: usize,
    /// Add the lines to .palisade/memory.md, for you to edit and commit
    #[arg(long)]
    pub write: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("what").required(true).multiple(true))]
pub struct Init {
    /// Write settings and a pipeline for this CI system
    #[arg(long, ignore_case = true, group = "what")]
    pub ci: Option<Ci>,
    /// Also write the pipeline that takes an issue to a pull request (GitHub and Gitea)
    #[arg(long, requires = "ci")]
    pub tasks: bool,
    /// The address of the archive that pipelines install [default: that of this release]
    #[arg(long, value_name = "URL", requires = "ci")]
    pub archive: Option<String>,
    /// Install the MCP server and a /fullreview command in this editor's project settings
    #[arg(long, ignore_case = true, group = "what")]
    pub editor: Option<Editor>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Ci {
    Github,
    Gitlab,
    Bitbucket,
    Gitea,
    Azure,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Editor {
    Opencode,
    Claude,
}

impl From<Ci> for palisade_app::init::Ci {
    fn from(ci: Ci) -> Self {
        match ci {
            Ci::Github => Self::GitHub,
            Ci::Gitlab => Self::GitLab,
            Ci::Bitbucket => Self::Bitbucket,
            Ci::Gitea => Self::Gitea,
            Ci::Azure => Self::Azure,
        }
    }
}

impl From<Editor> for palisade_app::init::Editor {
    fn from(editor: Editor) -> Self {
        match editor {
            Editor::Opencode => Self::OpenCode,
            Editor::Claude => Self::Claude,
        }
    }
}
