//! Speaks the part of GitHub's REST API that Gitea has too: issues, their comments, reviews and permissions.

use palisade_secrets::Masked;
use reqwest::Method;
use serde_json::json;

use crate::api::{Api, escaped};
use crate::error::Tolerate;
use crate::reply::{List, Text, replies, was_edited};
use crate::{Body, Comment, HeadLocation, Pull, Result, Stance, Topic};

/// Asks for the largest page. Each forge ignores the other's parameter.
pub(super) const PAGE_SIZE: &str = "per_page=100&limit=50";
/// The most comments that are posted in one review.
pub(super) const THREADS_PER_REVIEW: usize = 30;

// The texts of the reviews that carry Palisade's stance.
pub(super) const BLOCKS: &str = "Palisade requests changes. Its summary comment says why.";
pub(super) const APPROVES: &str = "Palisade approves. Its summary comment says what it read.";
pub(super) const WITHDRAWS: &str = "This no longer holds. Palisade's summary comment has its present verdict.";

replies! {
    pub(super) struct User {
        id: Option<i64>,
        login: Text,
        #[serde(rename = "type")]
        kind: Text,
    }

    /// A comment on an issue, on a pull request, or on a line.
    pub(super) struct CommentReply {
        id: Text,
        user: User,
        body: Text,
        created_at: Text,
        updated_at: Text,
        /// On GitHub, the first comment of the thread that it is in.
        in_reply_to_id: Text,
        /// Its file.
        path: Option<String>,
        /// On Gitea, its line in the head.
        position: Option<i64>,
        /// On Gitea, its line in the base.
        original_position: Option<i64>,
        /// On Gitea, who resolved its thread.
        resolver: Option<User>,
    }

    pub(super) struct Review {
        id: Text,
        user: User,
        state: Text,
        dismissed: bool,
        comments_count: Option<u64>,
    }

    /// A pull request, or an issue.
    struct PullReply {
        number: u64,
        title: Text,
        body: Text,
        user: User,
        draft: bool,
        state: Text,
        labels: List<Label>,
        head: Branch,
        base: Branch,
        html_url: Text,
    }

    struct Branch {
        #[serde(rename = "ref")]
        name: Text,
        sha: Text,
        repo: Repository,
    }

    struct Repository {
        full_name: Text,
    }

    struct Label {
        name: Text,
    }

    struct Reaction {
        content: Text,
    }

    struct Collaborator {
        permission: Text,
    }
}

impl User {
    /// A comment by this user that has no text.
    pub(super) fn to_comment(&self) -> Comment {
        // Gitea's built-in accounts, such as that of its Actions, have negative ids.
        let is_built_in = self.id.is_some_and(|id| id < 0);
        Comment {
            author: self.login.to_string(),
            name: self.login.to_string(),
            is_bot: self.kind.is("Bot") || self.login.as_str().ends_with("[bot]") || is_built_in,
            ..Comment::default()
        }
    }
}

impl CommentReply {
    pub(super) fn to_comment(&self) -> Comment {
        Comment {
            id: self.id.to_string(),
            is_edited: was_edited(&self.created_at, &self.updated_at),
            body: self.body.to_string(),
            anchor: format!("#issuecomment-{}", self.id),
            ..self.user.to_comment()
        }
    }
}

impl PullReply {
    fn is_fork(&self) -> bool {
        // On Gitea, anyone who can read a repository can push a pull request that has no branch.
        self.head.repo.full_name != self.base.repo.full_name || self.head.name.as_str().starts_with("refs/pull/")
    }
}

/// One repository on GitHub or Gitea.
pub(super) struct GitHubLike {
    pub api: Api,
    /// The repository's path in the API: `repos/owner/name`.
    pub root: String,
}

impl GitHubLike {
    pub(super) fn new(api: Api, repository: &str) -> Self {
        Self { api, root: format!("repos/{repository}") }
    }

    /// The token's user. The token of a pipeline or of an app has none.
    pub(super) async fn user(&self) -> Result<Option<String>> {
        Ok(self.api.get::<User>("user").await.tolerate(&[403])?.map(|user| user.login.to_string()))
    }

    pub(super) async fn past_pulls(&self) -> Result<Vec<u64>> {
        let pulls: List<PullReply> = self.api.get(&format!("{}/pulls?state=closed&{PAGE_SIZE}", self.root)).await?;
        Ok(pulls.iter().map(|pull| pull.number).collect())
    }

    /// The thumbs down on a comment of this `kind`, which is `issues` or `pulls`.
    pub(super) async fn dislikes(&self, kind: &str, comment: &Comment) -> Result<usize> {
        let path = format!("{}/{kind}/comments/{}/reactions", self.root, escaped(&comment.id));
        Ok(self.api.get::<List<Reaction>>(&path).await?.iter().filter(|reaction| reaction.content.is("-1")).count())
    }

    pub(super) async fn read(&self, topic: Topic) -> Result<Pull> {
        let path = match topic {
            Topic::Pull(number) => format!("{}/pulls/{number}", self.root),
            Topic::Issue(number) => format!("{}/issues/{number}", self.root),
        };
        let pull: PullReply = self.api.get(&path).await?;
        Ok(Pull {
            title: pull.title.to_string(),
            body: pull.body.to_string(),
            author: pull.user.login.to_string(),
            head: pull.head.sha.to_string(),
            author_name: pull.user.login.to_string(),
            branch: pull.head.name.to_string(),
            target: pull.base.name.to_string(),
            labels: pull.labels.iter().map(|label| label.name.to_string()).collect(),
            is_draft: pull.draft,
            is_closed: pull.state.is("closed"),
            url: pull.html_url.to_string(),
            is_fork: pull.is_fork(),
            head_location: HeadLocation::Reference(format!("refs/pull/{}/head", topic.number())),
            is_confidential: false,
        })
    }

    pub(super) async fn comments(&self, topic: Topic) -> Result<Vec<Comment>> {
        let path = format!("{}/issues/{}/comments?{PAGE_SIZE}", self.root, topic.number());
        let comments: Vec<CommentReply> = self.api.list(&path).await?;
        Ok(comments.iter().map(CommentReply::to_comment).collect())
    }

    pub(super) async fn write(&self, topic: Topic, id: Option<&str>, body: &Body) -> Result<()> {
        let (method, path) = match id {
            Some(id) => (Method::PATCH, format!("{}/issues/comments/{}", self.root, escaped(id))),
            None => (Method::POST, format!("{}/issues/{}/comments", self.root, topic.number())),
        };
        self.api.send(method, &path, json!({ "body": body })).await
    }

    pub(super) fn reviews_path(&self, pull: u64) -> String {
        format!("{}/pulls/{pull}/reviews", self.root)
    }

    /// Every review of a pull request, oldest first.
    pub(super) async fn reviews(&self, pull: u64) -> Result<Vec<Review>> {
        self.api.list(&format!("{}?{PAGE_SIZE}", self.reviews_path(pull))).await
    }

    /// The reviews by `account` that are in one of `states` and not dismissed, oldest first.
    pub(super) async fn own_reviews(&self, pull: u64, account: &str, states: &[&str]) -> Result<Vec<Review>> {
        let mut reviews = self.reviews(pull).await?;
        reviews.retain(|review| {
            review.user.login.is(account) && !review.dismissed && states.contains(&review.state.as_str())
        });
        Ok(reviews)
    }

    /// The stance of the last review by `account` that is in one of `states`, which approve or block.
    pub(super) async fn stance(&self, pull: u64, account: &str, states: &[&str]) -> Result<Stance> {
        Ok(match self.own_reviews(pull, account, states).await?.last() {
            Some(review) if review.state.is("APPROVED") => Stance::Approve,
            Some(_) => Stance::Block,
            None => Stance::Neutral,
        })
    }

    pub(super) async fn can_write(&self, comment: &Comment) -> Result<bool> {
        let path = format!("{}/collaborators/{}/permission", self.root, escaped(&comment.author));
        let collaborator = self.api.get::<Collaborator>(&path).await.tolerate(&[404])?;
        Ok(collaborator.is_some_and(|found| matches!(found.permission.as_str(), "write" | "admin" | "owner")))
    }

    pub(super) async fn open_pull(&self, branch: &str, base: &str, title: &Masked, body: &Body) -> Result<String> {
        let path = format!("{}/pulls", self.root);
        let open: Vec<PullReply> = self.api.list(&format!("{path}?state=open&{PAGE_SIZE}")).await?;
        if let Some(pull) = open.iter().find(|pull| pull.head.name.is(branch) && !pull.is_fork()) {
            return Ok(pull.html_url.to_string());
        }
        let request = json!({ "head": branch, "base": base, "title": title, "body": body });
        Ok(self.api.post::<PullReply>(&path, request).await?.html_url.to_string())
    }
}
