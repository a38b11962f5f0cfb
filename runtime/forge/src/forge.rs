//! Defines what every forge provides.
//!
//! A new forge is one file in `services/` and one line of [`Place::connect`](crate::Place::connect).
//! An implementation only translates: what to post is decided in `plan`.

use async_trait::async_trait;
use palisade_secrets::Masked;

use crate::{Body, Comment, Dialect, Inline, Result, Thread};

/// What a comment can be posted on.
#[derive(Debug, Clone, Copy)]
pub enum Topic {
    /// A pull request, by number.
    Pull(u64),
    /// An issue, by number.
    Issue(u64),
}

impl Topic {
    pub(crate) fn number(self) -> u64 {
        match self {
            Self::Pull(number) | Self::Issue(number) => number,
        }
    }
}

/// A pull request or, without the fields about commits, an issue.
#[derive(Debug, Clone, Default)]
pub struct Pull {
    /// Its title.
    pub title: String,
    /// Its description.
    pub body: String,
    /// Its author's account.
    pub author: String,
    /// Its head commit. Bitbucket gives only the start of the id.
    pub head: String,
    /// The name under which its author is known.
    pub author_name: String,
    /// Its branch.
    pub branch: String,
    /// The branch that it is for.
    pub target: String,
    /// Its labels.
    pub labels: Vec<String>,
    /// Whether it is a draft.
    pub is_draft: bool,
    /// Whether it was merged or given up.
    pub is_closed: bool,
    /// Its page.
    pub url: String,
    /// Whether it comes from another repository.
    pub is_fork: bool,
    /// Where git finds its head.
    pub head_location: HeadLocation,
    /// Whether it is an issue that not everybody who can read the repository may see.
    pub is_confidential: bool,
}

/// Where git finds the head of a pull request.
#[derive(Debug, Clone, Default)]
pub enum HeadLocation {
    /// On its branch.
    #[default]
    Branch,
    /// At this reference of the repository that it is for.
    Reference(String),
    /// On its branch in the repository of this name.
    Fork(String),
}

/// Whether Palisade's account blocks a pull request, approves it, or does neither.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stance {
    /// It requests changes.
    Block,
    /// It neither blocks nor approves.
    Neutral,
    /// It approves.
    Approve,
}

/// One repository on one forge.
#[async_trait]
pub trait Forge: Send + Sync {
    /// What its comments can hold.
    fn dialect(&self) -> Dialect;
    /// The account of the token.
    async fn account(&self) -> Result<String>;
    /// A pull request or an issue.
    async fn read(&self, topic: Topic) -> Result<Pull>;
    /// The comments that are on no line, oldest first.
    async fn comments(&self, topic: Topic) -> Result<Vec<Comment>>;
    /// Adds a comment that is on no line or, with `id`, rewrites one.
    async fn write(&self, topic: Topic, id: Option<&str>, body: &Body) -> Result<()>;
    /// The threads of a pull request, oldest first.
    async fn threads(&self, pull: u64) -> Result<Vec<Thread>>;
    /// How many threads [`Self::start_threads`] takes at once.
    fn threads_per_request(&self) -> usize {
        1
    }
    /// Starts threads on the commit `head`.
    async fn start_threads(&self, pull: u64, head: &str, comments: &[Inline]) -> Result<()>;
    /// Rewrites a thread's first comment.
    async fn rewrite(&self, pull: u64, thread: &Thread, body: &Body) -> Result<()>;
    /// Adds to a thread.
    async fn reply(&self, pull: u64, thread: &Thread, body: &Body) -> Result<()>;
    /// Resolves a thread, where the forge can.
    async fn resolve(&self, pull: u64, thread: &Thread) -> Result<()>;
    /// The stance that `account` has taken.
    async fn stance(&self, pull: u64, account: &str) -> Result<Stance>;
    /// Withdraws what `account` has said so far, and takes `stance` on the commit `head`.
    async fn take_stance(&self, pull: u64, account: &str, head: &str, stance: Stance) -> Result<()>;
    /// Whether a comment's author can push to the repository.
    async fn can_write(&self, comment: &Comment) -> Result<bool>;
    /// The numbers of the latest pull requests that were merged or closed, newest first, as many as one page has.
    async fn past_pulls(&self) -> Result<Vec<u64>>;
    /// How many people gave a thread's first comment a thumb down, where the forge has reactions.
    async fn dislikes(&self, _pull: u64, _thread: &Thread) -> Result<usize> {
        Ok(0)
    }
    /// Opens a pull request from `branch` into `base`, unless one is open, and returns its address.
    async fn open_pull(&self, branch: &str, base: &str, title: &Masked, body: &Body) -> Result<String>;
}
