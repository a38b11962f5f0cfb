//! A stand-in for a forge with many repositories, which speaks as much of Gitea and of GitHub as a clean review needs.
//!
//! Every repository serves the commits of one project through git's smart protocol, and has its own pull requests.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Project, Value, forge, json};

#[derive(Default)]
pub struct Pull {
    pub head: String,
    pub title: String,
    pub is_fork: bool,
    pub is_closed: bool,
    /// Its target, if that is not main.
    pub target: Option<&'static str>,
    /// The writer and the text of each. A comment's id is its key.
    pub comments: BTreeMap<u64, (String, String)>,
    pub reviews: Vec<Value>,
}

#[derive(Default)]
pub struct State {
    pub pulls: BTreeMap<(String, u64), Pull>,
    pub is_down: bool,
    /// If it is set, each repository takes only the installation token that was issued for it.
    pub is_app: bool,
    /// The JWTs with which tokens were asked for.
    pub app_proofs: Vec<String>,
    /// The bytes that git was sent for each fetch.
    pub fetched_bytes: Vec<usize>,
    tokens: HashMap<String, String>,
    comments_made: u64,
}

pub struct Organisation {
    pub url: String,
    pub project: Arc<Project>,
    state: Arc<Mutex<State>>,
    _runtime: tokio::runtime::Runtime,
}

impl Organisation {
    pub fn new(project: Project) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/api/v1", listener.local_addr().unwrap());
        let (project, state) = (Arc::new(project), Arc::new(Mutex::new(State::default())));
        let shared = (project.clone(), state.clone());
        let handler = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let (project, state) = shared.clone();
            async move {
                tokio::task::spawn_blocking(move || answer(&project, &state, &method, uri.path(), &headers, &body))
                    .await
                    .unwrap()
            }
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
        Self { url, project, state, _runtime: runtime }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// A new commit on main that writes one file.
    pub fn commit(&self, path: &str, contents: &str) -> String {
        self.project.git(&["switch", "--detach", "main"]);
        self.project.write(path, contents).commit().git(&["rev-parse", "HEAD"]).trim().to_owned()
    }

    /// Opens a pull request or moves its head, and returns the event that says so. No two repositories may use one number.
    pub fn push(&self, repository: &str, number: u64, head: &str) -> Value {
        let reference = self.project.dir.join(format!(".git/refs/pull/{number}/head"));
        self.project.write(self.project.beside("new-reference"), format!("{head}\n"));
        std::fs::create_dir_all(reference.parent().unwrap()).unwrap();
        std::fs::rename(self.project.beside("new-reference"), reference).unwrap();
        self.state().pulls.entry((repository.into(), number)).or_default().head = head.into();
        let elsewhere = "http://127.0.0.1:1/not-to-be-used";
        json!({
            "action": "synchronize",
            "pull_request": { "number": number, "head": { "sha": head, "repo": { "clone_url": elsewhere } } },
            "repository": { "full_name": repository, "clone_url": elsewhere, "url": elsewhere },
        })
    }

    /// Changes a pull request, and returns the event of a comment on it.
    pub fn change(&self, repository: &str, number: u64, edit: impl FnOnce(&mut Pull)) -> Value {
        edit(self.state().pulls.get_mut(&(repository.into(), number)).unwrap());
        // Closing asks for the same work as a comment does.
        json!({ "action": "closed", "number": number, "repository": { "full_name": repository } })
    }

    pub fn say(&self, repository: &str, number: u64, user: &str, text: &str) -> Value {
        self.state().comments_made += 1;
        let id = self.state().comments_made;
        self.change(repository, number, |pull| drop(pull.comments.insert(id, (user.into(), text.into()))))
    }

    /// The states of the reviews on a pull request that have not been dismissed.
    pub fn stances(&self, repository: &str, number: u64) -> Vec<Value> {
        let reviews = self.state().pulls[&(repository.into(), number)].reviews.clone();
        reviews
            .iter()
            .filter(|review| review["dismissed"] == false && review["state"] != "COMMENT")
            .map(|review| review["state"].clone())
            .collect()
    }

    /// The comments on a pull request.
    pub fn posted(&self, repository: &str, number: u64) -> Vec<String> {
        self.state().pulls[&(repository.into(), number)].comments.values().map(|(_, text)| text.clone()).collect()
    }

    /// The commit that each summary on a pull request is about.
    pub fn summarised(&self, repository: &str, number: u64) -> Vec<String> {
        self.posted(repository, number)
            .iter()
            .filter_map(|text| Some(summary_state(text)?["head"].as_str()?.to_owned()))
            .collect()
    }
}

/// What a summary keeps in its marker.
pub fn summary_state(comment: &str) -> Option<Value> {
    let encoded = comment.strip_prefix("<!-- palisade:summary v1 ")?.split(' ').next()?;
    serde_json::from_slice(&BASE64_STANDARD.decode(encoded).ok()?).ok()
}

fn answer(
    project: &Project,
    state: &Mutex<State>,
    method: &Method,
    path: &str,
    headers: &HeaderMap,
    body: &[u8],
) -> axum::response::Response {
    let authorization = headers.get("authorization").map_or("", |value| value.to_str().unwrap());
    let token = match authorization.split_once(' ').unwrap_or_default() {
        ("Basic", pair) => {
            String::from_utf8(BASE64_STANDARD.decode(pair).unwrap()).unwrap().split_once(':').unwrap().1.to_owned()
        }
        (_, token) => token.to_owned(),
    };
    if state.lock().unwrap().is_down {
        return StatusCode::BAD_GATEWAY.into_response();
    }
    let Some((repository, request)) = path[1..].split_once(".git/") else {
        let steps: Vec<&str> = path.trim_start_matches("/api/v1/").split('/').collect();
        let body = serde_json::from_slice(body).unwrap_or_default();
        return match api(&mut state.lock().unwrap(), &token, method.as_str(), &steps, &body) {
            Ok(answer) => answer.to_string().into_response(),
            Err(status) => status.into_response(),
        };
    };
    if !state.lock().unwrap().admits(&token, repository) {
        return StatusCode::FORBIDDEN.into_response();
    }
    let (kind, flags) =
        if request == "info/refs" { ("advertisement", &["--advertise-refs"][..]) } else { ("result", &[][..]) };
    let mut git = project.program("git");
    git.args(["upload-pack", "--stateless-rpc"]).args(flags).arg(".").env("GIT_PROTOCOL", "version=2");
    let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = git.stdin.take().unwrap();
    if headers.contains_key("content-encoding") {
        let mut gzip = project.program("gzip").arg("-d").stdin(Stdio::piped()).stdout(input).spawn().unwrap();
        gzip.stdin.take().unwrap().write_all(body).unwrap();
        gzip.wait().unwrap();
    } else {
        input.write_all(body).unwrap();
        drop(input);
    }
    let output = git.wait_with_output().unwrap().stdout;
    if output.windows(8).any(|bytes| bytes == b"packfile") {
        state.lock().unwrap().fetched_bytes.push(output.len());
    }
    ([("content-type", format!("application/x-git-upload-pack-{kind}"))], output).into_response()
}

impl State {
    fn admits(&self, token: &str, repository: &str) -> bool {
        if self.is_app { self.tokens.get(token).is_some_and(|own| own == repository) } else { token == forge::token() }
    }
}

fn api(state: &mut State, token: &str, method: &str, steps: &[&str], body: &Value) -> Result<Value, StatusCode> {
    let (repository, rest) = match steps {
        ["user"] => return Ok(json!({ "login": "palisade" })),
        [.., "graphql"] => {
            let threads = json!({ "nodes": [], "pageInfo": { "hasNextPage": false } });
            return Ok(json!({ "data": { "repository": { "pullRequest": { "reviewThreads": threads } } } }));
        }
        ["repos", _, _, "collaborators", "maintainer", "permission"] => return Ok(json!({ "permission": "write" })),
        ["repos", _, _, "installation"] => return Ok(json!({ "id": 9 })),
        ["app", "installations", "9", "access_tokens"] => {
            let [name] = &body["repositories"].as_array().unwrap()[..] else { return Err(StatusCode::BAD_REQUEST) };
            let issued = super::token(&state.tokens.len().to_string());
            state.app_proofs.push(token.into());
            state.tokens.insert(issued.clone(), format!("acme/{}", name.as_str().unwrap()));
            return Ok(json!({ "token": issued }));
        }
        ["repos", owner, name, rest @ ..] => (format!("{owner}/{name}"), rest),
        _ => return Err(StatusCode::NOT_FOUND),
    };
    if !state.admits(token, &repository) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let text = body["body"].as_str().unwrap_or_default().to_owned();
    if let ("PATCH", ["issues", "comments", id]) = (method, rest) {
        let comment = state.pulls.values_mut().find_map(|pull| pull.comments.get_mut(&id.parse().unwrap()));
        comment.unwrap().1 = text;
        return Ok(json!({}));
    }
    let number = rest.get(1).and_then(|number| number.parse().ok()).ok_or(StatusCode::NOT_FOUND)?;
    let pull = state.pulls.get_mut(&(repository.clone(), number)).ok_or(StatusCode::NOT_FOUND)?;
    Ok(match (method, rest) {
        ("GET", ["pulls", _]) => json!({
            "title": pull.title, "state": if pull.is_closed { "closed" } else { "open" }, "user": { "login": "author" },
            "head": { "sha": pull.head, "ref": "change", "repo": { "full_name": if pull.is_fork { "stranger/fork" } else { &repository } } },
            "base": { "ref": pull.target.unwrap_or("main"), "repo": { "full_name": repository } },
        }),
        ("GET", ["issues", _, "comments"]) => pull
            .comments
            .iter()
            .map(|(id, (user, text))| json!({ "id": id, "user": { "login": user }, "body": text }))
            .collect(),
        ("POST", ["issues", _, "comments"]) => {
            state.comments_made += 1;
            pull.comments.insert(state.comments_made, ("palisade".into(), text));
            json!({})
        }
        ("GET", ["pulls", _, "reviews"]) => json!(pull.reviews),
        ("POST", ["pulls", _, "reviews"]) => {
            pull.reviews.push(json!({ "id": pull.reviews.len(), "user": { "login": "palisade" }, "state": body["event"], "dismissed": false }));
            json!({})
        }
        ("POST", ["pulls", _, "reviews", id, "dismissals"]) => {
            pull.reviews[id.parse::<usize>().unwrap()]["dismissed"] = json!(true);
            json!({})
        }
        ("GET", _) => json!([]),
        _ => return Err(StatusCode::NOT_FOUND),
    })
}
