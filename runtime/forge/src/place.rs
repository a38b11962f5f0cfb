//! Defines where a run takes place, and connects to the forge there.
//!
//! A [`Place`] comes only from the operator's environment (see `detect`), never from the change.
//! It has no `Debug`, because it holds the token.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use palisade_http::Network;
use palisade_report::PullId;

use crate::api::{Api, Credential};
use crate::services::{Azure, Bitbucket, GitHub, GitLab, Gitea};
use crate::{Forge, Pull, Result, SetupError};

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
    /// Azure DevOps, or its Server.
    Azure,
}

impl Kind {
    /// The kind that an operator means by `name`.
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::GitHub, Self::GitLab, Self::Bitbucket, Self::Gitea, Self::Azure];
        let name = if name.eq_ignore_ascii_case("forgejo") { "gitea" } else { name };
        all.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name))
    }

    /// Its name in `PALISADE_FORGE`.
    pub fn name(self) -> &'static str {
        match self {
            Self::GitHub => "github",
            Self::GitLab => "gitlab",
            Self::Bitbucket => "bitbucket",
            Self::Gitea => "gitea",
            Self::Azure => "azure",
        }
    }
}

/// The forge, the repository and the pull request that a run is for.
#[derive(Clone)]
pub struct Place {
    /// The kind of forge.
    pub kind: Kind,
    /// The repository: `owner/name`, on GitLab its id or path, and on Azure DevOps `project/name`.
    pub repository: String,
    /// The pull request, if the pipeline is for one.
    pub pull: Option<u64>,
    /// The commit at the pull request's head. What the CI system checked out may be a merge of it.
    pub head: Option<String>,
    /// Revisions for the tip of the target branch, the best first.
    pub bases: Vec<String>,
    /// The name of that branch, once the forge has been asked.
    pub target: Option<String>,
    /// The pull request's title and description.
    pub description: String,
    /// Palisade's account, where the token in use is another's.
    pub account: Option<String>,
    /// Whether the pipeline runs a stranger's change, and so has no token that can write.
    pub is_fork: bool,
    /// Where git reaches the repository.
    pub clone_url: String,
    /// The root of the forge's API.
    pub(crate) api_url: String,
    pub(crate) token: Option<String>,
    /// The owner of a Bitbucket API token. An access token has none.
    pub(crate) email: Option<String>,
    pub(crate) network: Network,
}

impl Place {
    /// What a kept run says of the pull request that it is for.
    pub fn pull_id(&self) -> Option<PullId> {
        Some(PullId { repository: self.repository.clone(), number: self.pull? })
    }

    /// Fills in what the CI system did not say, from what the forge says of the pull request.
    pub fn complete(&mut self, pull: &Pull) {
        self.target = Some(pull.target.clone());
        if self.description.trim().is_empty() {
            self.description = format!("{}\n\n{}", pull.title, pull.body);
        }
        if self.bases.is_empty() && !pull.target.is_empty() {
            self.bases = vec![format!("refs/remotes/origin/{}", pull.target), format!("refs/heads/{}", pull.target)];
        }
    }

    /// The PEM file of the operator's own CA, if there is one.
    pub fn ca_file(&self) -> Option<&std::path::Path> {
        self.network.ca_file()
    }

    /// Whether there is a token.
    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// The variable in which a token is expected.
    pub fn token_variable(&self) -> &'static str {
        match self.kind {
            Kind::GitHub => "GITHUB_TOKEN",
            Kind::GitLab => "GITLAB_TOKEN",
            Kind::Bitbucket => "BITBUCKET_TOKEN",
            Kind::Gitea => "GITEA_TOKEN",
            Kind::Azure => "SYSTEM_ACCESSTOKEN",
        }
    }

    /// The header with which git pushes to [`Self::clone_url`].
    pub fn git_header(&self) -> Option<String> {
        let user = match (self.kind, &self.email) {
            (Kind::Bitbucket, Some(_)) => "x-bitbucket-api-token-auth",
            (Kind::Bitbucket, None) => "x-token-auth",
            _ => "x-access-token",
        };
        Some(format!("Authorization: {}", basic_authorization(user, self.token.as_ref()?)))
    }

    /// A client for the repository on its forge. No request is sent yet.
    pub fn connect(&self) -> Result<Arc<dyn Forge>> {
        let api = self.api()?;
        Ok(match self.kind {
            Kind::GitHub => Arc::new(GitHub::new(api, &self.repository, &self.api_url)),
            Kind::GitLab => Arc::new(GitLab::new(api, &self.repository)),
            Kind::Bitbucket => Arc::new(Bitbucket::new(api, &self.repository)),
            Kind::Gitea => Arc::new(Gitea::new(api, &self.repository)),
            Kind::Azure => Arc::new(Azure::new(api, &self.repository, &self.api_url)?),
        })
    }

    pub(crate) fn api(&self) -> Result<Api> {
        let credential = self.credential().ok_or(SetupError::NoToken { variable: self.token_variable() })?;
        if self.api_url.is_empty() || self.repository.trim_matches('/').is_empty() {
            return Err(SetupError::NoRepository.into());
        }
        Api::new(&self.api_url, credential, self.network.clone())
    }

    fn credential(&self) -> Option<Credential> {
        let token = self.token.clone()?;
        let (header_name, header_value) = match (self.kind, &self.email) {
            (Kind::GitLab, _) => ("private-token", token.clone()),
            (Kind::Gitea, _) => ("authorization", format!("token {token}")),
            (Kind::Azure, _) => ("authorization", basic_authorization("", &token)),
            (Kind::Bitbucket, Some(email)) => ("authorization", basic_authorization(email, &token)),
            (Kind::GitHub | Kind::Bitbucket, _) => ("authorization", format!("Bearer {token}")),
        };
        Some(Credential { token, header_name, header_value })
    }
}

fn basic_authorization(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}
