//! Puts reviews on pull requests: GitHub, GitLab, Bitbucket, Gitea and Azure DevOps behind one trait.
//!
//! [`publish`] reads what is on the pull request (`pull_state`), works out what is missing (`plan`,
//! a pure function), and adds that through a [`Forge`] (`services`). So it can be interrupted at any
//! point, and run again. All that must outlive a run is kept in Palisade's own comments (`marker`).
//!
//! People ask for things in comments (`wish`, `requests`). A run reads those as a [`Conversation`], and
//! [`respond`] posts its answers and carries out the commands.
//!
//! Only a [`Body`] can be posted, and a `Body` is made only from masked text that has passed the renderer.

mod api;
mod body;
mod comment;
mod conversation;
mod detect;
mod dialect;
mod error;
mod failure;
mod forge;
#[cfg(any(fuzzing, test))]
mod fuzz;
mod github_app;
mod lessons;
mod linked_issues;
mod marker;
mod place;
mod plan;
mod publish;
mod pull_state;
mod reply;
mod requests;
mod respond;
mod services;
mod suggestion;
mod wish;

pub use body::{Body, Inline, Section};
pub use comment::{Comment, Thread};
pub use conversation::{Conversation, Question};
pub use dialect::Dialect;
pub use error::{Error, ForeignRun, Outage, Result, SetupError};
pub use failure::announce_failure;
pub use forge::{Forge, HeadLocation, Pull, Stance, Topic};
#[cfg(fuzzing)]
pub use fuzz::fuzz_state;
pub use github_app::installation_token;
pub use lessons::{Lesson, past_lessons};
pub use linked_issues::linked_issues;
pub use marker::has_marker;
pub use place::{Kind, Place};
pub use plan::Options;
pub use publish::{Published, publish, republish};
pub use respond::{Branches, NotPushed, respond};
