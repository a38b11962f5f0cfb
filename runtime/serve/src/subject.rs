//! What a job is about: a repository, and one of its pull requests or issues.

use palisade_forge::Topic;
use serde::{Deserialize, Serialize};

const MAX_NAME_BYTES: usize = 300;

/// The name of a repository, such as `team/shop`. It is safe in an address and in a page.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Repository(String);

impl Repository {
    /// `name`, unless it could lead anywhere but to a repository of the forge.
    ///
    /// Azure DevOps allows spaces, brackets and all letters, and GitLab has groups within groups.
    pub(crate) fn new(name: &str) -> Option<Self> {
        let is_allowed = |letter: char| letter.is_alphanumeric() || "-_. ()".contains(letter);
        let is_a_step =
            |step: &str| step.chars().all(is_allowed) && step.trim() == step && !step.trim_matches('.').is_empty();
        let is_valid = name.len() <= MAX_NAME_BYTES && name.contains('/') && name.split('/').all(is_a_step);
        is_valid.then(|| Self(name.to_owned()))
    }

    pub(crate) fn name(&self) -> &str {
        &self.0
    }

    /// What it is stored under. Forges ignore the letter case of a name.
    pub(crate) fn key(&self) -> String {
        self.0.to_lowercase()
    }
}

/// What a job is to do.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Work {
    /// Review a pull request's head, and also respond to it.
    Review,
    /// Answer a pull request's comments, and note what became of its findings.
    Respond,
    /// Go on with an issue's task.
    Task,
}

impl Work {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Review => "review",
            Self::Respond => "respond",
            Self::Task => "task",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        [Self::Review, Self::Respond, Self::Task].into_iter().find(|work| work.name() == name)
    }

    pub(crate) fn topic_of(self, number: u64) -> Topic {
        if self == Self::Task { Topic::Issue(number) } else { Topic::Pull(number) }
    }

    /// What its number counts. Some forges number issues and pull requests apart.
    pub(crate) fn topic(self) -> &'static str {
        if self == Self::Task { "issue" } else { "pull" }
    }
}

/// Work that a webhook asks for.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Wanted {
    pub repository: Repository,
    pub number: i64,
    pub work: Work,
    /// For a review, the commit that the webhook names. It only tells whether a running review is outdated.
    pub head: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_change_where_a_request_goes() {
        for name in ["team/shop", "group/sub/shop.js", "Our Team/Shop (old)", "team/.github"] {
            assert!(Repository::new(name).is_some(), "{name}");
        }
        for name in [
            "", "shop", "/shop", "a//b", "a/..", "a/.. ", "a/b?c", "a/b#c", "a/%2e", "a@b/c", "a\\b/c", "a/b\n",
            "a/<b>",
        ] {
            assert!(Repository::new(name).is_none(), "{name}");
        }
    }
}
