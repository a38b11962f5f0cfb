//! Speaks to Bitbucket Cloud.
//!
//! A thread is a comment on a line with all that descends from it, and has that comment's id.
//! An account is a user's UUID.

use async_trait::async_trait;
use palisade_secrets::Masked;
use reqwest::Method;
use serde_json::json;

use crate::api::{Api, escaped};
use crate::dialect::Suggestions;
use crate::error::Tolerate;
use crate::reply::{List, Text, replies};
use crate::{Body, Comment, Dialect, Forge, HeadLocation, Inline, Pull, Result, SetupError, Stance, Thread, Topic};

replies! {
    struct User {
        uuid: Text,
        display_name: Text,
        #[serde(rename = "type")]
        kind: Text,
    }

    struct CommentReply {
        id: Text,
        user: User,
        content: Content,
        deleted: bool,
        /// Whether it is a draft.
        pending: bool,
        /// Present if it is on a line.
        inline: Option<Position>,
        parent: Parent,
        resolution: Option<Resolution>,
    }

    struct Content {
        raw: Text,
    }

    struct Position {
        path: Text,
    }

    struct PullPage {
        values: List<PullReply>,
    }

    struct Name {
        name: Text,
    }

    struct Parent {
        id: Text,
    }

    struct Resolution {
        user: Option<User>,
    }

    /// A pull request, or an issue.
    struct PullReply {
        id: u64,
        draft: bool,
        state: Text,
        title: Text,
        /// A pull request's text.
        description: Text,
        /// An issue's text.
        content: Content,
        /// Who opened a pull request.
        author: User,
        /// Who opened an issue.
        reporter: User,
        source: Branch,
        destination: Branch,
        participants: List<Participant>,
        links: Links,
    }

    struct Branch {
        branch: Name,
        commit: Commit,
        repository: Repository,
    }

    struct Commit {
        hash: Text,
    }

    struct Repository {
        full_name: Text,
    }

    struct Participant {
        user: User,
        state: Text,
    }

    struct Links {
        html: Link,
    }

    struct Link {
        href: Text,
    }

    struct Permission {
        user: User,
        permission: Text,
    }
}

impl User {
    /// A comment by this user that has no text.
    fn to_comment(&self) -> Comment {
        Comment {
            author: self.uuid.to_string(),
            name: self.display_name.to_string(),
            is_bot: !self.kind.is("user"),
            ..Comment::default()
        }
    }
}

impl CommentReply {
    fn to_comment(&self) -> Comment {
        Comment {
            id: self.id.to_string(),
            // Only its writer can edit a comment here, so its words are always theirs.
            is_edited: false,
            anchor: format!("#comment-{}", self.id),
            body: self.content.raw.to_string(),
            ..self.user.to_comment()
        }
    }

    /// The thread that this comment starts.
    fn to_thread(&self) -> Thread {
        let resolver = self.resolution.as_ref().and_then(|resolution| resolution.user.as_ref());
        Thread {
            id: self.id.to_string(),
            path: self.inline.as_ref().map(|position| position.path.to_string()).unwrap_or_default(),
            comments: vec![self.to_comment()],
            resolved: self.resolution.is_some(),
            resolver: resolver.map(User::to_comment),
        }
    }
}

pub(crate) struct Bitbucket {
    api: Api,
    /// `workspace/name`.
    repository: String,
}

impl Bitbucket {
    pub(crate) fn new(api: Api, repository: &str) -> Self {
        Self { api, repository: repository.to_owned() }
    }

    /// The path of `topic`, followed by `rest`.
    fn path(&self, topic: Topic, rest: &str) -> String {
        match topic {
            Topic::Pull(number) => format!("repositories/{}/pullrequests/{number}{rest}", self.repository),
            Topic::Issue(number) => format!("repositories/{}/issues/{number}{rest}", self.repository),
        }
    }

    /// The comments that people can see, on a line or not, oldest first.
    async fn visible_comments(&self, topic: Topic) -> Result<Vec<CommentReply>> {
        let mut comments: Vec<CommentReply> = self.api.list(&self.path(topic, "/comments?pagelen=100")).await?;
        comments.retain(|comment| !comment.deleted && !comment.pending);
        comments.sort_by_key(|comment| comment.id.number());
        Ok(comments)
    }

    /// The path that is posted to for taking `stance`, and deleted for withdrawing it.
    fn stance_path(&self, pull: u64, stance: Stance) -> Option<String> {
        match stance {
            Stance::Block => Some(self.path(Topic::Pull(pull), "/request-changes")),
            Stance::Approve => Some(self.path(Topic::Pull(pull), "/approve")),
            Stance::Neutral => None,
        }
    }
}

#[async_trait]
impl Forge for Bitbucket {
    fn dialect(&self) -> Dialect {
        Dialect { limit: 31_000, html: false, suggestions: Suggestions::None }
    }

    async fn account(&self) -> Result<String> {
        let user = self.api.get::<User>("user").await.tolerate(&[403])?;
        Ok(user.ok_or(SetupError::UnknownBitbucketAccount)?.uuid.to_string())
    }

    async fn read(&self, topic: Topic) -> Result<Pull> {
        let pull: PullReply = self.api.get(&self.path(topic, "")).await?;
        let source = &pull.source.repository.full_name;
        let is_fork = *source != pull.destination.repository.full_name;
        // A pull request has the first field of each pair, and an issue the second.
        Ok(Pull {
            title: pull.title.to_string(),
            body: format!("{}{}", pull.description, pull.content.raw),
            author: format!("{}{}", pull.author.uuid, pull.reporter.uuid),
            head: pull.source.commit.hash.to_string(),
            author_name: pull.author.display_name.to_string(),
            branch: pull.source.branch.name.to_string(),
            target: pull.destination.branch.name.to_string(),
            labels: Vec::new(),
            is_draft: pull.draft,
            is_closed: ["MERGED", "DECLINED", "SUPERSEDED"].contains(&pull.state.as_str()),
            url: pull.links.html.href.to_string(),
            is_fork,
            head_location: if is_fork { HeadLocation::Fork(source.to_string()) } else { HeadLocation::Branch },
            is_confidential: false,
        })
    }

    async fn comments(&self, topic: Topic) -> Result<Vec<Comment>> {
        let comments = self.visible_comments(topic).await?;
        Ok(comments.iter().filter(|comment| comment.inline.is_none()).map(CommentReply::to_comment).collect())
    }

    async fn write(&self, topic: Topic, id: Option<&str>, body: &Body) -> Result<()> {
        let (method, path) = match id {
            Some(id) => (Method::PUT, self.path(topic, &format!("/comments/{}", escaped(id)))),
            None => (Method::POST, self.path(topic, "/comments")),
        };
        self.api.send(method, &path, json!({ "content": { "raw": body } })).await
    }

    async fn threads(&self, pull: u64) -> Result<Vec<Thread>> {
        let comments = self.visible_comments(Topic::Pull(pull)).await?;
        let mut threads: Vec<Thread> = Vec::new();
        for comment in comments.iter().filter(|comment| comment.inline.is_some()) {
            let parent = comment.parent.id.as_str();
            match threads.iter_mut().find(|thread| thread.comments.iter().any(|known| known.id == parent)) {
                Some(thread) => thread.comments.push(comment.to_comment()),
                // A list gives a resolution as `{}`. Only the comment by itself tells whether there is one, and whose.
                None if comment.resolution.as_ref().is_some_and(|resolution| resolution.user.is_none()) => {
                    let path = self.path(Topic::Pull(pull), &format!("/comments/{}", escaped(comment.id.as_str())));
                    threads.push(self.api.get::<CommentReply>(&path).await?.to_thread());
                }
                None => threads.push(comment.to_thread()),
            }
        }
        Ok(threads)
    }

    async fn start_threads(&self, pull: u64, _head: &str, comments: &[Inline]) -> Result<()> {
        for inline in comments {
            let position = match inline.line.new {
                Some(line) => json!({ "path": inline.path, "to": line }),
                None => json!({ "path": inline.path, "from": inline.line.old }),
            };
            let comment = json!({ "content": { "raw": inline.body }, "inline": position });
            self.api.send(Method::POST, &self.path(Topic::Pull(pull), "/comments"), comment).await?;
        }
        Ok(())
    }

    async fn rewrite(&self, pull: u64, thread: &Thread, body: &Body) -> Result<()> {
        self.write(Topic::Pull(pull), Some(&thread.id), body).await
    }

    async fn reply(&self, pull: u64, thread: &Thread, body: &Body) -> Result<()> {
        let comment = json!({ "content": { "raw": body }, "parent": { "id": thread.id.parse::<u64>().ok() } });
        self.api.send(Method::POST, &self.path(Topic::Pull(pull), "/comments"), comment).await
    }

    async fn resolve(&self, pull: u64, thread: &Thread) -> Result<()> {
        let path = self.path(Topic::Pull(pull), &format!("/comments/{}/resolve", thread.id));
        // The status 409 says that it is resolved already.
        self.api.send_empty(Method::POST, &path).await.tolerate(&[409])?;
        Ok(())
    }

    async fn stance(&self, pull: u64, account: &str) -> Result<Stance> {
        let pull: PullReply = self.api.get(&self.path(Topic::Pull(pull), "")).await?;
        let own = pull.participants.iter().find(|participant| participant.user.uuid.is(account));
        Ok(match own.map(|participant| participant.state.as_str()) {
            Some("changes_requested") => Stance::Block,
            Some("approved") => Stance::Approve,
            _ => Stance::Neutral,
        })
    }

    async fn take_stance(&self, pull: u64, account: &str, _head: &str, stance: Stance) -> Result<()> {
        let earlier = self.stance(pull, account).await?;
        if let Some(path) = self.stance_path(pull, earlier) {
            self.api.send_empty(Method::DELETE, &path).await?;
        }
        if let Some(path) = self.stance_path(pull, stance) {
            self.api.send_empty(Method::POST, &path).await?;
        }
        Ok(())
    }

    async fn can_write(&self, comment: &Comment) -> Result<bool> {
        let (workspace, name) = self.repository.split_once('/').unwrap_or_default();
        let query = escaped(&format!("user.uuid={}", json!(comment.author)));
        let path = format!("workspaces/{workspace}/permissions/repositories/{name}?q={query}");
        let permissions: Vec<Permission> = self.api.list(&path).await?;
        Ok(permissions
            .iter()
            .any(|entry| entry.user.uuid.is(&comment.author) && matches!(entry.permission.as_str(), "write" | "admin")))
    }

    async fn past_pulls(&self) -> Result<Vec<u64>> {
        let path = format!("repositories/{}/pullrequests?state=MERGED&pagelen=50", self.repository);
        Ok(self.api.get::<PullPage>(&path).await?.values.iter().map(|pull| pull.id).collect())
    }

    async fn open_pull(&self, branch: &str, base: &str, title: &Masked, body: &Body) -> Result<String> {
        let path = format!("repositories/{}/pullrequests", self.repository);
        let query = escaped(&format!("source.branch.name={} AND state=\"OPEN\"", json!(branch)));
        let open: Vec<PullReply> = self.api.list(&format!("{path}?q={query}")).await?;
        if let Some(pull) = open.iter().find(|pull| pull.source.repository.full_name.is(&self.repository)) {
            return Ok(pull.links.html.href.to_string());
        }
        let request = json!({
            "source": { "branch": { "name": branch } },
            "destination": { "branch": { "name": base } },
            "title": title,
            "description": body,
        });
        Ok(self.api.post::<PullReply>(&path, request).await?.links.html.href.to_string())
    }
}
