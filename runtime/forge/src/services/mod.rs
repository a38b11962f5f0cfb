//! One module for each forge.

mod bitbucket;
mod gitea;
mod github;
mod gitlab;
mod hub;

pub(crate) use bitbucket::Bitbucket;
pub(crate) use gitea::Gitea;
pub(crate) use github::GitHub;
pub(crate) use gitlab::GitLab;

const BLOCKS: &str = "Palisade requests changes. Its summary comment says why.";
const APPROVES: &str = "Palisade approves. Its summary comment says what it read.";
const WITHDRAWS: &str = "This no longer holds. Palisade's summary comment has its present verdict.";
