//! Speaks to GitLab, where a pull request is a merge request, a comment a note, and a thread a discussion.
//!
//! Its REST API cannot request changes, so there the failed job is the block. An account is a user's
//! numeric id, because a user name can be given up and taken by someone else.

use async_trait::async_trait;
use palisade_secrets::Masked;
use reqwest::Method;
use serde_json::{Map, Value, json};

use crate::api::{Api, escaped};
use crate::dialect::Suggestions;
use crate::error::Tolerate;
use crate::reply::{List, Text, replies, was_edited};
use crate::{Body, Comment, Dialect, Forge, HeadLocation, Inline, Outage, Pull, Result, Stance, Thread, Topic};

/// The lowest level of access that can push.
const DEVELOPER_ACCESS: u64 = 30;

replies! {
    struct User {
        id: Text,
        username: Text,
        bot: bool,
    }

    struct Note {
        id: Text,
        author: User,
        body: Text,
        created_at: Text,
        updated_at: Text,
        /// Whether GitLab wrote it, to record an event such as a push.
        system: bool,
        /// Present if it is on a line.
        position: Option<Position>,
        resolved: bool,
        resolved_at: Text,
        resolved_by: Option<User>,
    }

    struct Position {
        new_path: Text,
    }

    struct Award {
        name: Text,
    }

    struct Discussion {
        id: Text,
        notes: List<Note>,
    }

    /// A merge request, or an issue.
    struct MergeRequest {
        iid: u64,
        source_branch: Text,
        target_branch: Text,
        labels: List<Text>,
        draft: bool,
        state: Text,
        title: Text,
        description: Text,
        author: User,
        sha: Text,
        source_project_id: Text,
        target_project_id: Text,
        web_url: Text,
        confidential: bool,
        /// The commits of its diff. They are sent back whole in the position of each comment on a line.
        diff_refs: Map<String, Value>,
    }

    struct Approvals {
        approved_by: List<Approver>,
    }

    struct Approver {
        user: User,
    }

    struct Member {
        access_level: u64,
    }
}

impl User {
    /// A comment by this user that has no text.
    fn to_comment(&self) -> Comment {
        let name = self.username.to_string();
        // The account of an access token is named like `project_7_bot_1a2b`.
        let is_token = (name.starts_with("project_") || name.starts_with("group_")) && name.contains("_bot");
        Comment { author: self.id.to_string(), name, is_bot: self.bot || is_token, ..Comment::default() }
    }
}

impl Note {
    fn to_comment(&self) -> Comment {
        // Resolving a thread updates each of its notes too.
        let was_only_resolved = self.resolved && !was_edited(&self.resolved_at, &self.updated_at);
        Comment {
            id: self.id.to_string(),
            is_edited: was_edited(&self.created_at, &self.updated_at) && !was_only_resolved,
            anchor: format!("#note_{}", self.id),
            body: self.body.to_string(),
            ..self.author.to_comment()
        }
    }
}

impl Discussion {
    /// Its notes, without those that GitLab wrote.
    fn written_notes(&self) -> impl Iterator<Item = &Note> {
        self.notes.iter().filter(|note| !note.system)
    }

    fn is_on_a_line(&self) -> bool {
        self.written_notes().next().is_some_and(|first| first.position.is_some())
    }

    fn to_thread(&self) -> Option<Thread> {
        let first = self.written_notes().next()?;
        Some(Thread {
            id: escaped(self.id.as_str()),
            path: first.position.as_ref()?.new_path.to_string(),
            comments: self.written_notes().map(Note::to_comment).collect(),
            resolved: first.resolved,
            resolver: first.resolved_by.as_ref().map(User::to_comment),
        })
    }
}

impl MergeRequest {
    fn is_fork(&self) -> bool {
        self.source_project_id != self.target_project_id
    }
}

pub(crate) struct GitLab {
    api: Api,
    /// The project's path in the API.
    root: String,
}

impl GitLab {
    pub(crate) fn new(api: Api, project: &str) -> Self {
        Self { api, root: format!("projects/{}", escaped(project)) }
    }

    /// The path of `topic`, followed by `rest`.
    fn path(&self, topic: Topic, rest: &str) -> String {
        match topic {
            Topic::Pull(number) => format!("{}/merge_requests/{number}{rest}", self.root),
            Topic::Issue(number) => format!("{}/issues/{number}{rest}", self.root),
        }
    }

    async fn discussions(&self, topic: Topic) -> Result<Vec<Discussion>> {
        self.api.list(&self.path(topic, "/discussions?per_page=100")).await
    }
}

/// Where `inline` goes in the diff between `diff_refs`. A side that lacks the line is left out.
fn position(diff_refs: &Map<String, Value>, inline: &Inline) -> Map<String, Value> {
    let mut position = diff_refs.clone();
    position.insert("position_type".into(), json!("text"));
    position.insert("new_path".into(), json!(inline.path));
    position.insert("old_path".into(), json!(inline.old_path));
    position.insert("new_line".into(), json!(inline.line.new));
    position.insert("old_line".into(), json!(inline.line.old));
    position.retain(|_, value| !value.is_null());
    position
}

#[async_trait]
impl Forge for GitLab {
    fn dialect(&self) -> Dialect {
        Dialect { limit: 200_000, html: true, suggestions: Suggestions::Offsets }
    }

    async fn account(&self) -> Result<String> {
        Ok(self.api.get::<User>("user").await?.id.to_string())
    }

    async fn read(&self, topic: Topic) -> Result<Pull> {
        let pull: MergeRequest = self.api.get(&self.path(topic, "")).await?;
        Ok(Pull {
            title: pull.title.to_string(),
            body: pull.description.to_string(),
            author: pull.author.id.to_string(),
            head: pull.sha.to_string(),
            author_name: pull.author.username.to_string(),
            branch: pull.source_branch.to_string(),
            target: pull.target_branch.to_string(),
            labels: pull.labels.iter().map(Text::to_string).collect(),
            is_draft: pull.draft,
            is_closed: pull.state.is("merged") || pull.state.is("closed"),
            url: pull.web_url.to_string(),
            is_fork: pull.is_fork(),
            head_location: HeadLocation::Reference(format!("refs/merge-requests/{}/head", topic.number())),
            is_confidential: pull.confidential,
        })
    }

    async fn comments(&self, topic: Topic) -> Result<Vec<Comment>> {
        let mut comments = Vec::new();
        for discussion in self.discussions(topic).await? {
            if !discussion.is_on_a_line() {
                comments.extend(discussion.written_notes().map(Note::to_comment));
            }
        }
        comments.sort_by_key(|comment| comment.id.parse::<u64>().ok());
        Ok(comments)
    }

    async fn write(&self, topic: Topic, id: Option<&str>, body: &Body) -> Result<()> {
        let (method, path) = match id {
            Some(id) => (Method::PUT, self.path(topic, &format!("/notes/{}", escaped(id)))),
            None => (Method::POST, self.path(topic, "/notes")),
        };
        self.api.send(method, &path, json!({ "body": body })).await
    }

    async fn threads(&self, pull: u64) -> Result<Vec<Thread>> {
        let discussions = self.discussions(Topic::Pull(pull)).await?;
        Ok(discussions
            .iter()
            .filter(|discussion| discussion.is_on_a_line())
            .filter_map(Discussion::to_thread)
            .collect())
    }

    async fn start_threads(&self, pull: u64, head: &str, comments: &[Inline]) -> Result<()> {
        let MergeRequest { diff_refs, .. } = self.api.get(&self.path(Topic::Pull(pull), "")).await?;
        if diff_refs.get("head_sha").and_then(Value::as_str) != Some(head) {
            return Err(Outage::DiffNotReady.into());
        }
        let path = self.path(Topic::Pull(pull), "/discussions");
        for inline in comments {
            let discussion = json!({ "body": inline.body, "position": position(&diff_refs, inline) });
            self.api.send(Method::POST, &path, discussion).await?;
        }
        Ok(())
    }

    async fn rewrite(&self, pull: u64, thread: &Thread, body: &Body) -> Result<()> {
        self.write(Topic::Pull(pull), Some(&thread.first().id), body).await
    }

    async fn reply(&self, pull: u64, thread: &Thread, body: &Body) -> Result<()> {
        let path = self.path(Topic::Pull(pull), &format!("/discussions/{}/notes", thread.id));
        self.api.send(Method::POST, &path, json!({ "body": body })).await
    }

    async fn resolve(&self, pull: u64, thread: &Thread) -> Result<()> {
        let path = self.path(Topic::Pull(pull), &format!("/discussions/{}", thread.id));
        self.api.send(Method::PUT, &path, json!({ "resolved": true })).await
    }

    async fn stance(&self, pull: u64, account: &str) -> Result<Stance> {
        let approvals: Approvals = self.api.get(&self.path(Topic::Pull(pull), "/approvals")).await?;
        let approves = approvals.approved_by.iter().any(|approver| approver.user.id.as_str() == account);
        Ok(if approves { Stance::Approve } else { Stance::Neutral })
    }

    async fn take_stance(&self, pull: u64, account: &str, head: &str, stance: Stance) -> Result<()> {
        if stance == Stance::Approve {
            self.api.send(Method::POST, &self.path(Topic::Pull(pull), "/approve"), json!({ "sha": head })).await?;
        } else if self.stance(pull, account).await? == Stance::Approve {
            self.api.send_empty(Method::POST, &self.path(Topic::Pull(pull), "/unapprove")).await.tolerate(&[404])?;
        }
        Ok(())
    }

    async fn can_write(&self, comment: &Comment) -> Result<bool> {
        let path = format!("{}/members/all/{}", self.root, escaped(&comment.author));
        let member = self.api.get::<Member>(&path).await.tolerate(&[404])?;
        Ok(member.is_some_and(|member| member.access_level >= DEVELOPER_ACCESS))
    }

    async fn past_pulls(&self) -> Result<Vec<u64>> {
        let pulls: List<MergeRequest> =
            self.api.get(&format!("{}/merge_requests?state=merged&per_page=100", self.root)).await?;
        Ok(pulls.iter().map(|pull| pull.iid).collect())
    }

    async fn dislikes(&self, pull: u64, thread: &Thread) -> Result<usize> {
        let path = self.path(Topic::Pull(pull), &format!("/notes/{}/award_emoji", escaped(&thread.first().id)));
        Ok(self.api.get::<List<Award>>(&path).await?.iter().filter(|award| award.name.is("thumbsdown")).count())
    }

    async fn open_pull(&self, branch: &str, base: &str, title: &Masked, body: &Body) -> Result<String> {
        let path = format!("{}/merge_requests", self.root);
        let open: Vec<MergeRequest> =
            self.api.list(&format!("{path}?state=opened&source_branch={}", escaped(branch))).await?;
        if let Some(pull) = open.iter().find(|pull| !pull.is_fork()) {
            return Ok(pull.web_url.to_string());
        }
        let request = json!({ "source_branch": branch, "target_branch": base, "title": title, "description": body });
        Ok(self.api.post::<MergeRequest>(&path, request).await?.web_url.to_string())
    }
}
