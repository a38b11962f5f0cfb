//! Reads from each forge's events which pull request or issue needs a job. No address is ever read from one.

use axum::http::HeaderMap;
use palisade_forge::{Kind, has_marker};
use serde_json::Value;

use super::signature::header;
use crate::subject::{Repository, Wanted, Work};

/// What is wrong with an event that is authentic.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Malformed {
    #[error("the body is not a JSON object")]
    NotAnObject,
    #[error("the webhook does not say which event it is")]
    NoEvent,
    #[error("the event names no repository, or one whose name is not valid")]
    Repository,
    #[error("the event has no number of a pull request or issue")]
    Number,
}

/// The work that an event asks for, with the parts that name its subject.
struct Reading<'a> {
    work: Work,
    repository: String,
    number: &'a Value,
    head: &'a Value,
}

/// The same for two deliveries of one event. A forge's id alone could be reused by someone who replays a request.
pub(crate) fn delivery_key(headers: &HeaderMap, body: &[u8]) -> String {
    let names = [
        "x-github-delivery",
        "x-gitea-delivery",
        "x-forgejo-delivery",
        "idempotency-key",
        "webhook-id",
        "x-request-uuid",
    ];
    let id = header(headers, &names).unwrap_or_default();
    blake3::Hasher::new().update(id.as_bytes()).update(&[0]).update(body).finalize().to_hex()[..32].to_owned()
}

/// The work that an event asks for, if any.
pub(crate) fn read(kind: Kind, headers: &HeaderMap, body: &[u8]) -> Result<Option<Wanted>, Malformed> {
    let event = serde_json::from_slice(body).ok().filter(Value::is_object).ok_or(Malformed::NotAnObject)?;
    let name = match kind {
        Kind::GitHub | Kind::Gitea => header(headers, &["x-gitea-event", "x-forgejo-event", "x-github-event"]),
        Kind::Bitbucket => header(headers, &["x-event-key"]),
        Kind::GitLab => event["object_kind"].as_str(),
        Kind::Azure => event["eventType"].as_str(),
    };
    let name = name.ok_or(Malformed::NoEvent)?;
    let reading = match kind {
        Kind::GitHub | Kind::Gitea => of_github_or_gitea(name, &event)?,
        Kind::GitLab => of_gitlab(name, &event),
        Kind::Bitbucket => of_bitbucket(name, &event),
        Kind::Azure => of_azure(name, &event),
    };
    let Some(Reading { work, repository, number, head }) = reading else { return Ok(None) };
    let is_a_commit = |head: &&str| head.len() <= 64 && head.bytes().all(|byte| byte.is_ascii_hexdigit());
    Ok(Some(Wanted {
        repository: Repository::new(&repository).ok_or(Malformed::Repository)?,
        number: number.as_i64().filter(|number| *number > 0).ok_or(Malformed::Number)?,
        work,
        head: head.as_str().filter(is_a_commit).unwrap_or_default().to_owned(),
    }))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn has_any(object: &Value, keys: &[&str]) -> bool {
    keys.iter().any(|key| !object[key].is_null())
}

/// What a new comment asks for. Palisade's own ask for nothing.
fn work_of_comment(body: &Value, is_on_a_pull: bool) -> Option<Work> {
    match text(body) {
        body if has_marker(body) => None,
        _ if is_on_a_pull => Some(Work::Respond),
        body => body.trim_start().starts_with("/palisade").then_some(Work::Task),
    }
}

fn of_github_or_gitea<'a>(name: &str, event: &'a Value) -> Result<Option<Reading<'a>>, Malformed> {
    let (pull, issue) = (&event["pull_request"], &event["issue"]);
    let work = match (name, text(&event["action"])) {
        ("pull_request" | "issue_comment", "") => return Err(Malformed::NoEvent),
        ("pull_request", "opened" | "reopened" | "synchronize" | "synchronized" | "ready_for_review") => {
            Some(Work::Review)
        }
        // Each of these can end a reason to skip the pull request, and a new target changes its diff.
        ("pull_request", "unlabeled" | "label_updated" | "label_cleared") => Some(Work::Review),
        ("pull_request", "edited") if has_any(&event["changes"], &["base", "ref", "title"]) => Some(Work::Review),
        ("pull_request", "closed") | ("pull_request_review_thread", _) => Some(Work::Respond),
        ("issue_comment", "created") => {
            work_of_comment(&event["comment"]["body"], event["is_pull"] == true || issue["pull_request"].is_object())
        }
        ("pull_request_review_comment", "created") => work_of_comment(&event["comment"]["body"], true),
        // Gitea sends the comments on lines only as part of a review.
        ("pull_request_comment" | "pull_request_approved" | "pull_request_rejected", _) => Some(Work::Respond),
        _ => None,
    };
    let number = [&pull["number"], &issue["number"]].into_iter().find(|number| !number.is_null());
    Ok(work.map(|work| Reading {
        work,
        repository: text(&event["repository"]["full_name"]).to_owned(),
        number: number.unwrap_or(&event["number"]),
        head: &pull["head"]["sha"],
    }))
}

fn of_gitlab<'a>(name: &str, event: &'a Value) -> Option<Reading<'a>> {
    let object = &event["object_attributes"];
    let needs_review =
        has_any(object, &["oldrev"]) || has_any(&event["changes"], &["draft", "title", "labels", "target_branch"]);
    let (work, subject) = match (name, text(&object["action"]), text(&object["noteable_type"])) {
        ("merge_request", "open" | "reopen", _) => (Work::Review, object),
        ("merge_request", "update", _) if needs_review => (Work::Review, object),
        // Resolving the last thread is an update too.
        ("merge_request", "update" | "close" | "merge", _) => (Work::Respond, object),
        ("note", "" | "create", "MergeRequest") => (work_of_comment(&object["note"], true)?, &event["merge_request"]),
        ("note", "" | "create", "Issue") => (work_of_comment(&object["note"], false)?, &event["issue"]),
        _ => return None,
    };
    let repository = text(&event["project"]["path_with_namespace"]).to_owned();
    Some(Reading { work, repository, number: &subject["iid"], head: &subject["last_commit"]["id"] })
}

fn of_bitbucket<'a>(name: &str, event: &'a Value) -> Option<Reading<'a>> {
    let (pull, comment) = (&event["pullrequest"], &event["comment"]["content"]["raw"]);
    let (work, subject) = match name {
        "pullrequest:created" | "pullrequest:updated" | "pullrequest:push" => (Work::Review, pull),
        "pullrequest:fulfilled" | "pullrequest:rejected" | "pullrequest:comment_resolved" => (Work::Respond, pull),
        "pullrequest:comment_created" => (work_of_comment(comment, true)?, pull),
        "issue:comment_created" => (work_of_comment(comment, false)?, &event["issue"]),
        _ => return None,
    };
    let repository = text(&event["repository"]["full_name"]).to_owned();
    Some(Reading { work, repository, number: &subject["id"], head: &pull["source"]["commit"]["hash"] })
}

fn of_azure<'a>(name: &str, event: &'a Value) -> Option<Reading<'a>> {
    let resource = &event["resource"];
    let (work, pull) = match name {
        // A job reviews no pull request that it finds closed.
        "git.pullrequest.created" | "git.pullrequest.updated" => (Work::Review, resource),
        "ms.vss-code.git-pullrequest-comment-event" => {
            (work_of_comment(&resource["comment"]["content"], true)?, &resource["pullRequest"])
        }
        _ => return None,
    };
    let repository = format!("{}/{}", text(&pull["repository"]["project"]["name"]), text(&pull["repository"]["name"]));
    Some(Reading { work, repository, number: &pull["pullRequestId"], head: &pull["lastMergeSourceCommit"]["commitId"] })
}
