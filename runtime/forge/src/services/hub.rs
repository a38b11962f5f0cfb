//! The part of GitHub's API that Gitea has too.

use reqwest::Method;
use serde_json::{Value, json};

use crate::http::{Http, differ, escaped, text, unless};
use crate::{Body, Comment, Pull, Result, Topic};

/// Each forge ignores the other's word for the size of a page.
pub(super) const PAGE: &str = "per_page=100&limit=50";

pub(super) struct Hub {
    pub http: Http,
    /// `repos/owner/name`.
    pub root: String,
}

pub(super) fn comment(value: &Value) -> Comment {
    let login = text(&value["user"]["login"]);
    Comment {
        id: text(&value["id"]),
        is_bot: value["user"]["type"] == "Bot"
            || login.ends_with("[bot]")
            || value["user"]["id"].as_i64().is_some_and(|id| id < 0),
        name: login.clone(),
        author: login,
        is_edited: differ(&value["created_at"], &value["updated_at"]),
        body: text(&value["body"]),
    }
}

impl Hub {
    /// A pipeline's own token has no user, and posts as `pipeline`.
    pub(super) async fn account(&self, pipeline: &str) -> Result<String> {
        Ok(unless(&[403], self.http.get("user").await)?.map_or(pipeline.into(), |user| text(&user["login"])))
    }

    pub(super) async fn read(&self, topic: Topic) -> Result<Pull> {
        let path = match topic {
            Topic::Pull(number) => format!("pulls/{number}"),
            Topic::Issue(number) => format!("issues/{number}"),
        };
        let pull = self.http.get(&format!("{}/{path}", self.root)).await?;
        Ok(Pull {
            title: text(&pull["title"]),
            body: text(&pull["body"]),
            author: text(&pull["user"]["login"]),
            head: text(&pull["head"]["sha"]),
            is_fork: pull["head"]["repo"]["full_name"] != pull["base"]["repo"]["full_name"],
        })
    }

    pub(super) async fn comments(&self, (Topic::Pull(number) | Topic::Issue(number)): Topic) -> Result<Vec<Comment>> {
        Ok(self
            .http
            .list(&format!("{}/issues/{number}/comments?{PAGE}", self.root))
            .await?
            .iter()
            .map(comment)
            .collect())
    }

    pub(super) async fn write(&self, topic: Topic, id: Option<&str>, body: &Body) -> Result<()> {
        let (Topic::Pull(number) | Topic::Issue(number)) = topic;
        let (method, path) = match id {
            Some(id) => (Method::PATCH, format!("comments/{}", escaped(id))),
            None => (Method::POST, format!("{number}/comments")),
        };
        self.http.send(method, &format!("{}/issues/{path}", self.root), json!({ "body": body })).await.map(drop)
    }

    pub(super) fn reviews(&self, pull: u64) -> String {
        format!("{}/pulls/{pull}/reviews", self.root)
    }

    /// The reviews by `account` that are in one of `states` and not dismissed, oldest first.
    pub(super) async fn own_reviews(&self, pull: u64, account: &str, states: &[&str]) -> Result<Vec<Value>> {
        let mut reviews = self.http.list(&format!("{}?{PAGE}", self.reviews(pull))).await?;
        reviews.retain(|review| {
            review["user"]["login"] == account
                && review["dismissed"] != true
                && states.iter().any(|state| review["state"] == *state)
        });
        Ok(reviews)
    }

    pub(super) async fn can_write(&self, comment: &Comment) -> Result<bool> {
        let answer =
            self.http.get(&format!("{}/collaborators/{}/permission", self.root, escaped(&comment.author))).await;
        Ok(unless(&[404], answer)?
            .is_some_and(|answer| ["write", "admin", "owner"].iter().any(|level| answer["permission"] == *level)))
    }

    pub(super) async fn open_pull(&self, branch: &str, base: &str, title: &str, body: &Body) -> Result<String> {
        let open = self.http.list(&format!("{}/pulls?state=open&{PAGE}", self.root)).await?;
        let is_ours = |pull: &Value| {
            pull["head"]["ref"] == branch && pull["head"]["repo"]["full_name"] == pull["base"]["repo"]["full_name"]
        };
        let pull = match open.into_iter().find(is_ours) {
            Some(pull) => pull,
            None => {
                self.http
                    .post(
                        &format!("{}/pulls", self.root),
                        json!({ "head": branch, "base": base, "title": title, "body": body }),
                    )
                    .await?
            }
        };
        Ok(text(&pull["html_url"]))
    }
}
