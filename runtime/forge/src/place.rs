//! Which forge, repository and pull request this is, from the CI's variables.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use palisade_report::PullId;
use serde_json::Value;

use crate::http::{Http, text};
use crate::services::{Bitbucket, GitHub, GitLab, Gitea};
use crate::{Error, Forge, Result};

/// A kind of forge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// GitHub, or its Enterprise Server.
    GitHub,
    /// GitLab.
    GitLab,
    /// Bitbucket Cloud.
    Bitbucket,
    /// Gitea or Forgejo.
    Gitea,
}

/// Where a run takes place. Only the operator's environment says.
#[derive(Clone)]
pub struct Place {
    /// The kind of forge.
    pub kind: Kind,
    /// The repository: `owner/name`, or on GitLab its id or path.
    pub repository: String,
    /// The pull request, if the pipeline is for one.
    pub pull: Option<u64>,
    /// The true head, where the checkout may be a merge.
    pub head: Option<String>,
    /// Revisions for the tip of the target branch, the best first.
    pub bases: Vec<String>,
    /// The pull request's title and description.
    pub description: String,
    /// Palisade's account, where the token in use is another's.
    pub account: Option<String>,
    /// Whether the pipeline runs a stranger's change, and so has no token that can write.
    pub is_fork: bool,
    /// Where git reaches the repository.
    pub clone_url: String,
    api: String,
    token: Option<String>,
    email: Option<String>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn first(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| variable(name))
}

impl Place {
    /// Reads the environment. Outside CI, `PALISADE_FORGE` and its kin name the place.
    pub fn detect() -> Result<Option<Self>> {
        let is_set = |names: &[&str]| first(names).is_some();
        let kind = match variable("PALISADE_FORGE").map(|name| name.to_lowercase()).as_deref() {
            Some("github") => Kind::GitHub,
            Some("gitlab") => Kind::GitLab,
            Some("bitbucket") => Kind::Bitbucket,
            Some("gitea" | "forgejo") => Kind::Gitea,
            Some(other) => {
                return Err(Error::Setup(format!(
                    "PALISADE_FORGE is `{other}`, and not github, gitlab, bitbucket or gitea"
                )));
            }
            None if is_set(&["GITEA_ACTIONS", "FORGEJO_ACTIONS"]) => Kind::Gitea,
            None if is_set(&["GITHUB_ACTIONS"]) => Kind::GitHub,
            None if is_set(&["GITLAB_CI"]) => Kind::GitLab,
            None if is_set(&["BITBUCKET_REPO_SLUG"]) => Kind::Bitbucket,
            None => return Ok(None),
        };
        let mut place = match kind {
            Kind::GitHub | Kind::Gitea => Self::actions(kind)?,
            Kind::GitLab => Self::gitlab(),
            Kind::Bitbucket => Self::bitbucket(),
        };
        place.api = variable("PALISADE_FORGE_URL").unwrap_or(place.api);
        place.repository = variable("PALISADE_REPOSITORY").unwrap_or(place.repository);
        place.token = variable("PALISADE_FORGE_TOKEN").or(place.token);
        if let Some(number) = variable("PALISADE_PULL") {
            place.pull = Some(
                number
                    .parse()
                    .map_err(|_| Error::Setup(format!("PALISADE_PULL is `{number}`, which is not a number")))?,
            );
        }
        if place.clone_url.is_empty() {
            let server = place.api.trim_end_matches('/').trim_end_matches("/2.0");
            let server = server.rsplit_once("/api/v").map_or(server, |(server, _)| server);
            let public = [
                ("https://api.github.com", "https://github.com"),
                ("https://api.bitbucket.org", "https://bitbucket.org"),
            ];
            let server = public.into_iter().find(|(api, _)| *api == server).map_or(server, |(_, git)| git);
            place.clone_url = format!("{server}/{}.git", place.repository);
        }
        Ok(Some(place))
    }

    fn bare(kind: Kind, api: Option<String>, token: Option<String>) -> Self {
        let (repository, pull, head, bases, description, clone_url) = Default::default();
        let (account, email) = (variable("PALISADE_ACCOUNT"), variable("BITBUCKET_EMAIL"));
        Self {
            kind,
            repository,
            pull,
            head,
            bases,
            description,
            account,
            is_fork: false,
            clone_url,
            api: api.unwrap_or_default(),
            token,
            email,
        }
    }

    fn actions(kind: Kind) -> Result<Self> {
        let read = |path: String| {
            let unreadable = |error: String| Error::Setup(format!("cannot read the event in {path}: {error}"));
            serde_json::from_slice(&std::fs::read(&path).map_err(|error| unreadable(error.to_string()))?)
                .map_err(|error| unreadable(error.to_string()))
        };
        let event: Value = variable("GITHUB_EVENT_PATH").map(read).transpose()?.unwrap_or_default();
        let (pull, some) = (&event["pull_request"], |value: &Value| value.as_str().map(str::to_owned));
        let (api, token) = match kind {
            Kind::Gitea => (variable("GITHUB_API_URL"), first(&["GITEA_TOKEN", "GITHUB_TOKEN"])),
            _ => (variable("GITHUB_API_URL").or(Some("https://api.github.com".into())), variable("GITHUB_TOKEN")),
        };
        Ok(Self {
            repository: variable("GITHUB_REPOSITORY").unwrap_or_default(),
            pull: pull["number"].as_u64(),
            head: some(&pull["head"]["sha"]).or(some(&event["workflow_run"]["head_sha"])),
            bases: some(&pull["base"]["ref"])
                .map(|name| format!("refs/remotes/origin/{name}"))
                .into_iter()
                .chain(some(&pull["base"]["sha"]))
                .collect(),
            description: format!("{}\n\n{}", text(&pull["title"]), text(&pull["body"])),
            is_fork: pull["head"]["repo"]["full_name"] != pull["base"]["repo"]["full_name"],
            ..Self::bare(kind, api, token)
        })
    }

    fn gitlab() -> Self {
        let pull = variable("CI_MERGE_REQUEST_IID").and_then(|number| number.parse().ok());
        let is_fork = variable("CI_MERGE_REQUEST_SOURCE_PROJECT_ID") != variable("CI_MERGE_REQUEST_PROJECT_ID");
        // In a fork's pipeline, origin's branches are the stranger's.
        let branch = variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
            .filter(|_| !is_fork)
            .map(|name| format!("refs/remotes/origin/{name}"));
        Self {
            repository: first(&["CI_MERGE_REQUEST_PROJECT_ID", "CI_PROJECT_ID"]).unwrap_or_default(),
            head: first(&["CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", "CI_COMMIT_SHA"]).filter(|_| pull.is_some()),
            bases: [variable("CI_MERGE_REQUEST_TARGET_BRANCH_SHA"), branch, variable("CI_MERGE_REQUEST_DIFF_BASE_SHA")]
                .into_iter()
                .flatten()
                .collect(),
            description: ["CI_MERGE_REQUEST_TITLE", "CI_MERGE_REQUEST_DESCRIPTION"]
                .map(|name| variable(name).unwrap_or_default())
                .join("\n\n"),
            clone_url: variable("CI_PROJECT_URL")
                .filter(|_| variable("PALISADE_FORGE_URL").is_none())
                .map(|url| url + ".git")
                .unwrap_or_default(),
            pull,
            is_fork,
            ..Self::bare(Kind::GitLab, variable("CI_API_V4_URL"), variable("GITLAB_TOKEN"))
        }
    }

    fn bitbucket() -> Self {
        let pull = variable("BITBUCKET_PR_ID").and_then(|number| number.parse().ok());
        let branch = variable("BITBUCKET_PR_DESTINATION_BRANCH").map(|name| format!("refs/remotes/origin/{name}"));
        Self {
            repository: ["BITBUCKET_WORKSPACE", "BITBUCKET_REPO_SLUG"]
                .map(|name| variable(name).unwrap_or_default())
                .join("/"),
            head: variable("BITBUCKET_COMMIT").filter(|_| pull.is_some()),
            bases: [branch, variable("BITBUCKET_PR_DESTINATION_COMMIT")].into_iter().flatten().collect(),
            pull,
            ..Self::bare(Kind::Bitbucket, Some("https://api.bitbucket.org/2.0".into()), variable("BITBUCKET_TOKEN"))
        }
    }

    /// What a kept run says of the pull request that it is for.
    pub fn pull_id(&self) -> Option<PullId> {
        Some(PullId { repository: self.repository.clone(), number: self.pull? })
    }

    /// Whether there is a token.
    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// The variable that would hold one.
    pub fn token_variable(&self) -> String {
        format!("{:?}_TOKEN", self.kind).to_uppercase()
    }

    /// The header with which git pushes to [`Self::clone_url`].
    pub fn git_header(&self) -> Option<String> {
        let user = match (self.kind, &self.email) {
            (Kind::Bitbucket, Some(_)) => "x-bitbucket-api-token-auth",
            (Kind::Bitbucket, None) => "x-token-auth",
            _ => "x-access-token",
        };
        Some(format!("Authorization: Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", self.token.as_ref()?))))
    }

    /// The repository's forge.
    pub fn connect(&self) -> Result<Arc<dyn Forge>> {
        let token = self
            .token
            .as_deref()
            .ok_or_else(|| Error::Setup(format!("there is no token for the forge; set {}", self.token_variable())))?;
        if self.api.is_empty() || self.repository.trim_matches('/').is_empty() {
            return Err(Error::Setup(
                "outside CI, set PALISADE_FORGE_URL to the forge's API, and PALISADE_REPOSITORY to owner/name".into(),
            ));
        }
        let (header, value) = match (self.kind, &self.email) {
            (Kind::GitLab, _) => ("private-token", token.to_owned()),
            (Kind::Gitea, _) => ("authorization", format!("token {token}")),
            (Kind::Bitbucket, Some(email)) => {
                ("authorization", format!("Basic {}", BASE64_STANDARD.encode(format!("{email}:{token}"))))
            }
            (Kind::GitHub | Kind::Bitbucket, _) => ("authorization", format!("Bearer {token}")),
        };
        let (http, repository) = (Http::new(&self.api, token, header, value)?, self.repository.as_str());
        Ok(match self.kind {
            Kind::GitHub => Arc::new(GitHub::new(http, repository, &self.api)),
            Kind::GitLab => Arc::new(GitLab::new(http, repository)),
            Kind::Bitbucket => Arc::new(Bitbucket::new(http, repository)),
            Kind::Gitea => Arc::new(Gitea::new(http, repository)),
        })
    }
}
