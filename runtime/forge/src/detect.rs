//! Works out the [`Place`] of a run from the variables that each CI system sets.
//!
//! Palisade's own variables, `PALISADE_FORGE` and those like it, outrank the CI system's.

use palisade_environment::Environment;
use palisade_http::Network;

use crate::api::escaped;
use crate::reply::{AnyObject, Reply, Text, replies};
use crate::{Kind, Place, Result, SetupError};

const GITHUB_API: &str = "https://api.github.com";
const BITBUCKET_API: &str = "https://api.bitbucket.org/2.0";

replies! {
    /// The event that started a workflow of GitHub's or Gitea's Actions.
    struct Event {
        pull_request: EventPull,
        workflow_run: WorkflowRun,
        issue: EventIssue,
    }

    /// What a comment on no line is on.
    struct EventIssue {
        number: Option<u64>,
        pull_request: Option<AnyObject>,
    }

    struct EventPull {
        number: Option<u64>,
        title: Text,
        body: Text,
        head: EventBranch,
        base: EventBranch,
    }

    struct EventBranch {
        #[serde(rename = "ref")]
        name: Option<String>,
        sha: Option<String>,
        repo: EventRepository,
    }

    struct EventRepository {
        full_name: Text,
    }

    struct WorkflowRun {
        head_sha: Option<String>,
    }
}

impl Place {
    /// The place that `environment` describes, or `None` if it names no forge and is no CI system's.
    pub fn detect(environment: &Environment) -> Result<Option<Self>> {
        let Some(kind) = forge_kind(environment)? else { return Ok(None) };
        let mut place = match kind {
            Kind::GitHub | Kind::Gitea => from_actions(environment, kind)?,
            Kind::GitLab => from_gitlab(environment),
            Kind::Bitbucket => from_bitbucket(environment),
            Kind::Azure => from_azure(environment),
        };
        place.api_url = environment.text("PALISADE_FORGE_URL").unwrap_or(place.api_url);
        place.repository = environment.text("PALISADE_REPOSITORY").unwrap_or(place.repository);
        place.token = environment.text("PALISADE_FORGE_TOKEN").or(place.token);
        if let Some(number) = environment.text("PALISADE_PULL") {
            place.pull = Some(number.parse().map_err(|_| SetupError::PullNotANumber(number.clone()))?);
        }
        if place.clone_url.is_empty() {
            place.clone_url = match place.repository.split_once('/') {
                Some((project, name)) if kind == Kind::Azure => {
                    format!("{}/{}/_git/{}", place.api_url.trim_end_matches('/'), escaped(project), escaped(name))
                }
                _ => format!("{}/{}.git", git_server(&place.api_url), place.repository),
            };
        }
        Ok(Some(place))
    }
}

fn forge_kind(environment: &Environment) -> Result<Option<Kind>> {
    if let Some(name) = environment.text("PALISADE_FORGE") {
        return Ok(Some(Kind::named(&name).ok_or(SetupError::UnknownForge(name.to_lowercase()))?));
    }
    // Azure Pipelines also builds repositories that are on other forges.
    if environment.text("BUILD_REPOSITORY_PROVIDER").as_deref() == Some("TfsGit") {
        return Ok(Some(Kind::Azure));
    }
    // Gitea and Forgejo set GitHub's variables too, so they come first.
    let signs = [
        ("GITEA_ACTIONS", Kind::Gitea),
        ("FORGEJO_ACTIONS", Kind::Gitea),
        ("GITHUB_ACTIONS", Kind::GitHub),
        ("GITLAB_CI", Kind::GitLab),
        ("BITBUCKET_REPO_SLUG", Kind::Bitbucket),
    ];
    Ok(signs.into_iter().find(|(name, _)| environment.text(name).is_some()).map(|(_, kind)| kind))
}

/// A place with only what every CI system has in common.
fn common(environment: &Environment, kind: Kind) -> Place {
    Place {
        kind,
        repository: String::new(),
        pull: None,
        head: None,
        bases: Vec::new(),
        target: None,
        description: String::new(),
        account: environment.text("PALISADE_ACCOUNT"),
        is_fork: false,
        clone_url: String::new(),
        api_url: String::new(),
        token: None,
        email: environment.text("BITBUCKET_EMAIL"),
        network: Network::of(environment),
    }
}

fn from_actions(environment: &Environment, kind: Kind) -> Result<Place> {
    let Event { pull_request: pull, workflow_run, issue } = read_event(environment)?;
    let mut place = Place {
        repository: environment.text("GITHUB_REPOSITORY").unwrap_or_default(),
        pull: pull.number.or(issue.pull_request.and(issue.number)),
        head: pull.head.sha.or(workflow_run.head_sha),
        bases: [pull.base.name.map(remote_branch), pull.base.sha].into_iter().flatten().collect(),
        description: format!("{}\n\n{}", pull.title, pull.body),
        is_fork: pull.head.repo.full_name != pull.base.repo.full_name,
        api_url: environment.text("GITHUB_API_URL").unwrap_or_default(),
        token: environment.text("GITHUB_TOKEN"),
        ..common(environment, kind)
    };
    if kind == Kind::Gitea {
        place.token = environment.text("GITEA_TOKEN").or(place.token);
    } else if place.api_url.is_empty() {
        place.api_url = GITHUB_API.to_owned();
    }
    Ok(place)
}

fn read_event(environment: &Environment) -> Result<Event> {
    let Some(path) = environment.text("GITHUB_EVENT_PATH") else { return Ok(Event::default()) };
    let unreadable = |cause: String| SetupError::UnreadableEvent { path: path.clone(), cause };
    let bytes = std::fs::read(&path).map_err(|error| unreadable(error.to_string()))?;
    let json = serde_json::from_slice(&bytes).map_err(|error| unreadable(error.to_string()))?;
    Ok(Event::from_json(json))
}

fn from_gitlab(environment: &Environment) -> Place {
    let variable = |name: &str| environment.text(name);
    let title = variable("CI_MERGE_REQUEST_TITLE").unwrap_or_default();
    let description = variable("CI_MERGE_REQUEST_DESCRIPTION").unwrap_or_default();
    let mut place = Place {
        repository: variable("CI_MERGE_REQUEST_PROJECT_ID").or(variable("CI_PROJECT_ID")).unwrap_or_default(),
        pull: variable("CI_MERGE_REQUEST_IID").and_then(|number| number.parse().ok()),
        description: format!("{title}\n\n{description}"),
        is_fork: variable("CI_MERGE_REQUEST_SOURCE_PROJECT_ID") != variable("CI_MERGE_REQUEST_PROJECT_ID"),
        api_url: variable("CI_API_V4_URL").unwrap_or_default(),
        token: variable("GITLAB_TOKEN"),
        ..common(environment, Kind::GitLab)
    };
    // A branch's pipeline lists the branch's merge requests, as in `team/shop!7,team/shop!9`.
    if let (None, Some(open), Some(project)) =
        (place.pull, variable("CI_OPEN_MERGE_REQUESTS"), variable("CI_PROJECT_PATH"))
    {
        place.pull =
            open.split(',').find_map(|name| name.trim().strip_prefix(&project)?.strip_prefix('!')?.parse().ok());
    }
    if place.pull.is_some() {
        place.head = variable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA").or(variable("CI_COMMIT_SHA"));
    }
    place.bases.extend(variable("CI_MERGE_REQUEST_TARGET_BRANCH_SHA"));
    // In a fork's pipeline, origin's branches are the stranger's, so none of them is a trusted base.
    if !place.is_fork {
        place.bases.extend(variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME").map(remote_branch));
    }
    place.bases.extend(variable("CI_MERGE_REQUEST_DIFF_BASE_SHA"));
    if variable("PALISADE_FORGE_URL").is_none()
        && let Some(project_url) = variable("CI_PROJECT_URL")
    {
        place.clone_url = format!("{project_url}.git");
    }
    place
}

fn from_bitbucket(environment: &Environment) -> Place {
    let variable = |name: &str| environment.text(name);
    let workspace = variable("BITBUCKET_WORKSPACE").unwrap_or_default();
    let slug = variable("BITBUCKET_REPO_SLUG").unwrap_or_default();
    let mut place = Place {
        repository: format!("{workspace}/{slug}"),
        pull: variable("BITBUCKET_PR_ID").and_then(|number| number.parse().ok()),
        api_url: BITBUCKET_API.to_owned(),
        token: variable("BITBUCKET_TOKEN"),
        ..common(environment, Kind::Bitbucket)
    };
    if place.pull.is_some() {
        place.head = variable("BITBUCKET_COMMIT");
    }
    place.bases.extend(variable("BITBUCKET_PR_DESTINATION_BRANCH").map(remote_branch));
    place.bases.extend(variable("BITBUCKET_PR_DESTINATION_COMMIT"));
    place
}

fn from_azure(environment: &Environment) -> Place {
    let variable = |name: &str| environment.text(name);
    let [project, name] =
        ["SYSTEM_TEAMPROJECT", "BUILD_REPOSITORY_NAME"].map(|name| variable(name).unwrap_or_default());
    let target = variable("SYSTEM_PULLREQUEST_TARGETBRANCH");
    Place {
        repository: format!("{project}/{name}"),
        pull: variable("SYSTEM_PULLREQUEST_PULLREQUESTID").and_then(|number| number.parse().ok()),
        head: variable("SYSTEM_PULLREQUEST_SOURCECOMMITID"),
        bases: target.iter().map(|name| remote_branch(name.trim_start_matches("refs/heads/").to_owned())).collect(),
        is_fork: variable("SYSTEM_PULLREQUEST_ISFORK").is_some_and(|answer| answer.eq_ignore_ascii_case("true")),
        api_url: variable("SYSTEM_COLLECTIONURI").unwrap_or_default(),
        token: variable("SYSTEM_ACCESSTOKEN"),
        ..common(environment, Kind::Azure)
    }
}

fn remote_branch(name: String) -> String {
    format!("refs/remotes/origin/{name}")
}

/// Where git reaches the forge whose API is at `api_url`.
fn git_server(api_url: &str) -> &str {
    let server = api_url.trim_end_matches('/').trim_end_matches("/2.0");
    match server.rsplit_once("/api/v").map_or(server, |(server, _)| server) {
        GITHUB_API => "https://github.com",
        "https://api.bitbucket.org" => "https://bitbucket.org",
        server => server,
    }
}
