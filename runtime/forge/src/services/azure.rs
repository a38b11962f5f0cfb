//! Speaks to Azure DevOps, where every comment is in a thread, and a stance is a reviewer's vote.
//!
//! A comment's id counts only within its thread, so here it is `THREAD.COMMENT`. An account is an
//! identity's GUID. The API does not tell who resolved a thread, so only a reply can dismiss a finding.

use async_trait::async_trait;
use palisade_secrets::Masked;
use reqwest::Method;
use serde_json::{Map, Value, json};

use crate::api::{Api, escaped};
use crate::dialect::Suggestions;
use crate::reply::{AnyObject, List, Text, replies};
use crate::{Body, Comment, Dialect, Forge, HeadLocation, Inline, Pull, Result, Stance, Thread, Topic};

const VERSION: &str = "api-version=7.0";
/// The security namespace of Git repositories, and its bit for pushing.
const GIT_NAMESPACE: &str = "2e9eb7ed-3c0a-47d4-87c1-0ffdd275fd87";
const CONTRIBUTE: u64 = 4;
const APPROVED: i64 = 10;
const WAITING_FOR_AUTHOR: i64 = -5;
/// The most characters in the description of a pull request.
const MAX_DESCRIPTION: usize = 4000;

replies! {
    #[serde(rename_all = "camelCase")]
    struct Identity {
        id: Text,
        display_name: Text,
        unique_name: Text,
        /// In a pull request it starts with the kind of account. From the service of identities, it is the key of its permissions.
        descriptor: Text,
        vote: i64,
    }

    #[serde(rename_all = "camelCase")]
    struct Connection {
        authenticated_user: Identity,
    }

    #[serde(rename_all = "camelCase")]
    struct PullReply {
        pull_request_id: u64,
        title: Text,
        description: Text,
        created_by: Identity,
        source_ref_name: Text,
        target_ref_name: Text,
        last_merge_source_commit: Commit,
        is_draft: bool,
        status: Text,
        fork_source: Option<AnyObject>,
        labels: List<Label>,
        reviewers: List<Identity>,
    }

    #[serde(rename_all = "camelCase")]
    struct Commit {
        commit_id: Text,
    }

    struct Label {
        name: Text,
    }

    struct Repository {
        id: Text,
        project: Identity,
    }

    #[serde(rename_all = "camelCase")]
    struct ThreadReply {
        id: Text,
        status: Text,
        is_deleted: bool,
        /// Present if it is on a file.
        thread_context: Option<Position>,
        comments: List<CommentReply>,
    }

    #[serde(rename_all = "camelCase")]
    struct Position {
        file_path: Text,
    }

    #[serde(rename_all = "camelCase")]
    struct CommentReply {
        id: Text,
        author: Identity,
        content: Text,
        comment_type: Text,
        is_deleted: bool,
    }

    #[serde(rename_all = "camelCase")]
    struct AccessList {
        aces_dictionary: Map<String, Value>,
    }

    struct Threads {
        value: List<ThreadReply>,
    }

    struct Pulls {
        value: List<PullReply>,
    }

    struct Identities {
        value: List<Identity>,
    }

    struct AccessLists {
        value: List<AccessList>,
    }
}

impl ThreadReply {
    /// What people and programs wrote in it. Only its writer can edit a comment, so none counts as edited.
    fn written(&self) -> Vec<Comment> {
        let is_written =
            |comment: &&CommentReply| !self.is_deleted && !comment.is_deleted && !comment.comment_type.is("system");
        let to_comment = |comment: &CommentReply| Comment {
            id: format!("{}.{}", self.id, comment.id),
            author: comment.author.id.to_string(),
            name: comment.author.display_name.to_string(),
            is_bot: ["svc.", "aadsp."].iter().any(|kind| comment.author.descriptor.as_str().starts_with(kind)),
            is_edited: false,
            body: comment.content.to_string(),
            anchor: format!("?discussionId={}", self.id),
        };
        self.comments.iter().filter(is_written).map(to_comment).collect()
    }
}

pub(crate) struct Azure {
    /// The organisation or, on a server, the collection.
    api: Api,
    /// Where its identities are. The hosted service keeps them on a host of their own.
    identities: Api,
    /// The repository's path in the API.
    root: String,
    /// The repository's page.
    page: String,
}

impl Azure {
    /// `repository` is `project/name`.
    pub(crate) fn new(api: Api, repository: &str, api_url: &str) -> Result<Self> {
        let (project, name) = repository.split_once('/').unwrap_or((repository, repository));
        let (project, name, home) = (escaped(project), escaped(name), api_url.trim_end_matches('/'));
        let identities = match (home.strip_prefix("https://dev.azure.com/"), home.strip_suffix(".visualstudio.com")) {
            (Some(organisation), _) => format!("https://vssps.dev.azure.com/{organisation}"),
            (_, Some(start)) => format!("{start}.vssps.visualstudio.com"),
            _ => home.to_owned(),
        };
        let (root, page) =
            (format!("{project}/_apis/git/repositories/{name}"), format!("{home}/{project}/_git/{name}"));
        Ok(Self { identities: api.at(&identities)?, api, root, page })
    }

    fn path(&self, pull: u64, rest: &str) -> String {
        format!("{}/pullRequests/{pull}{rest}?{VERSION}", self.root)
    }

    async fn all_threads(&self, pull: u64) -> Result<List<ThreadReply>> {
        Ok(self.api.get::<Threads>(&self.path(pull, "/threads")).await?.value)
    }

    async fn edit(&self, pull: u64, id: &str, body: &Body) -> Result<()> {
        let (thread, comment) = id.split_once('.').unwrap_or_default();
        let path = self.path(pull, &format!("/threads/{}/comments/{}", escaped(thread), escaped(comment)));
        self.api.send(Method::PATCH, &path, json!({ "content": body })).await
    }

    fn page_of(&self, pull: &PullReply) -> String {
        format!("{}/pullrequest/{}", self.page, pull.pull_request_id)
    }
}

fn branch_name(reference: &Text) -> String {
    reference.as_str().trim_start_matches("refs/heads/").to_owned()
}

fn new_comment(body: &Body, parent: u64) -> Value {
    json!({ "content": body, "parentCommentId": parent, "commentType": "text" })
}

#[async_trait]
impl Forge for Azure {
    fn dialect(&self) -> Dialect {
        Dialect { limit: 100_000, html: true, suggestions: Suggestions::None }
    }

    async fn account(&self) -> Result<String> {
        Ok(self.api.get::<Connection>("_apis/connectionData").await?.authenticated_user.id.to_string())
    }

    async fn read(&self, topic: Topic) -> Result<Pull> {
        // A work item may be hidden from people who can read the repository, so none is read.
        let Topic::Pull(number) = topic else { return Ok(Pull { is_confidential: true, ..Pull::default() }) };
        let pull: PullReply = self.api.get(&self.path(number, "")).await?;
        Ok(Pull {
            title: pull.title.to_string(),
            body: pull.description.to_string(),
            author: pull.created_by.id.to_string(),
            head: pull.last_merge_source_commit.commit_id.to_string(),
            author_name: pull.created_by.unique_name.to_string(),
            branch: branch_name(&pull.source_ref_name),
            target: branch_name(&pull.target_ref_name),
            labels: pull.labels.iter().map(|label| label.name.to_string()).collect(),
            is_draft: pull.is_draft,
            is_closed: pull.status.is("completed") || pull.status.is("abandoned"),
            url: self.page_of(&pull),
            is_fork: pull.fork_source.is_some(),
            head_location: match pull.fork_source {
                // The head is a parent of this trial merge.
                Some(_) => HeadLocation::Reference(format!("refs/pull/{}/merge", topic.number())),
                None => HeadLocation::Branch,
            },
            is_confidential: false,
        })
    }

    async fn comments(&self, topic: Topic) -> Result<Vec<Comment>> {
        let threads = self.all_threads(topic.number()).await?;
        Ok(threads.iter().filter(|thread| thread.thread_context.is_none()).flat_map(ThreadReply::written).collect())
    }

    async fn write(&self, topic: Topic, id: Option<&str>, body: &Body) -> Result<()> {
        if let Some(id) = id {
            return self.edit(topic.number(), id, body).await;
        }
        // A thread with a status would have to be resolved, where a policy demands that of all.
        let thread = json!({ "comments": [new_comment(body, 0)] });
        self.api.send(Method::POST, &self.path(topic.number(), "/threads"), thread).await
    }

    async fn threads(&self, pull: u64) -> Result<Vec<Thread>> {
        let to_thread = |thread: &ThreadReply| {
            let path = thread.thread_context.as_ref()?.file_path.as_str().trim_start_matches('/').to_owned();
            let resolved = matches!(thread.status.as_str(), "fixed" | "wontFix" | "closed" | "byDesign");
            let comments = Some(thread.written()).filter(|comments| !comments.is_empty())?;
            Some(Thread { id: escaped(thread.id.as_str()), path, comments, resolved, resolver: None })
        };
        Ok(self.all_threads(pull).await?.iter().filter_map(to_thread).collect())
    }

    async fn start_threads(&self, pull: u64, _head: &str, comments: &[Inline]) -> Result<()> {
        for inline in comments {
            let (side, line) = inline.line.new.map_or(("left", inline.line.old), |line| ("right", Some(line)));
            let at = json!({ "line": line, "offset": 1 });
            let position = json!({ "filePath": format!("/{}", inline.path), format!("{side}FileStart"): at, format!("{side}FileEnd"): at });
            let thread =
                json!({ "comments": [new_comment(&inline.body, 0)], "status": "active", "threadContext": position });
            self.api.send(Method::POST, &self.path(pull, "/threads"), thread).await?;
        }
        Ok(())
    }

    async fn rewrite(&self, pull: u64, thread: &Thread, body: &Body) -> Result<()> {
        self.edit(pull, &thread.first().id, body).await
    }

    async fn reply(&self, pull: u64, thread: &Thread, body: &Body) -> Result<()> {
        let path = self.path(pull, &format!("/threads/{}/comments", thread.id));
        self.api.send(Method::POST, &path, new_comment(body, 1)).await
    }

    async fn resolve(&self, pull: u64, thread: &Thread) -> Result<()> {
        self.api
            .send(Method::PATCH, &self.path(pull, &format!("/threads/{}", thread.id)), json!({ "status": "fixed" }))
            .await
    }

    async fn stance(&self, pull: u64, account: &str) -> Result<Stance> {
        let pull: PullReply = self.api.get(&self.path(pull, "")).await?;
        Ok(match pull.reviewers.iter().find(|reviewer| reviewer.id.is(account)).map_or(0, |own| own.vote) {
            ..0 => Stance::Block,
            0 => Stance::Neutral,
            1.. => Stance::Approve,
        })
    }

    async fn take_stance(&self, pull: u64, account: &str, _head: &str, stance: Stance) -> Result<()> {
        let vote = match stance {
            Stance::Block => WAITING_FOR_AUTHOR,
            Stance::Neutral => 0,
            Stance::Approve => APPROVED,
        };
        self.api
            .send(Method::PUT, &self.path(pull, &format!("/reviewers/{}", escaped(account))), json!({ "vote": vote }))
            .await
    }

    async fn can_write(&self, comment: &Comment) -> Result<bool> {
        let path = format!("_apis/identities?identityIds={}&{VERSION}", escaped(&comment.author));
        let identities = self.identities.get::<Identities>(&path).await?.value;
        let Some(descriptor) =
            identities.first().map(|identity| identity.descriptor.as_str()).filter(|it| !it.is_empty())
        else {
            return Ok(false);
        };
        let repository: Repository = self.api.get(&format!("{}?{VERSION}", self.root)).await?;
        let token = escaped(&format!("repoV2/{}/{}", repository.project.id, repository.id));
        let query = format!("token={token}&descriptors={}&includeExtendedInfo=true&{VERSION}", escaped(descriptor));
        let lists: AccessLists = self.api.get(&format!("_apis/accesscontrollists/{GIT_NAMESPACE}?{query}")).await?;
        let allows = |entry: &Value| {
            let bits = |name: &str| entry["extendedInfo"][name].as_u64().unwrap_or(0);
            bits("effectiveAllow") & !bits("effectiveDeny") & CONTRIBUTE != 0
        };
        let entries = lists.value.iter().flat_map(|list| &list.aces_dictionary);
        Ok(entries.filter(|(whose, _)| whose.eq_ignore_ascii_case(descriptor)).any(|(_, entry)| allows(entry)))
    }

    async fn past_pulls(&self) -> Result<Vec<u64>> {
        let path = format!("{}/pullRequests?searchCriteria.status=completed&$top=100&{VERSION}", self.root);
        Ok(self.api.get::<Pulls>(&path).await?.value.iter().map(|pull| pull.pull_request_id).collect())
    }

    async fn open_pull(&self, branch: &str, base: &str, title: &Masked, body: &Body) -> Result<String> {
        let (source, path) = (format!("refs/heads/{branch}"), format!("{}/pullRequests?{VERSION}", self.root));
        let open: Pulls = self.api.get(&format!("{path}&searchCriteria.sourceRefName={}", escaped(&source))).await?;
        if let Some(pull) = open.value.iter().find(|pull| pull.fork_source.is_none()) {
            return Ok(self.page_of(pull));
        }
        // A body that is cut could leave a code block open, so one that is too long becomes the first comment.
        let fits = body.to_string().chars().count() <= MAX_DESCRIPTION;
        let request = json!({
            "sourceRefName": source,
            "targetRefName": format!("refs/heads/{base}"),
            "title": title,
            "description": fits.then_some(body),
        });
        let pull: PullReply = self.api.post(&path, request).await?;
        if !fits {
            self.write(Topic::Pull(pull.pull_request_id), None, body).await?;
        }
        Ok(self.page_of(&pull))
    }
}
