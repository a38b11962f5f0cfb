//! A task's life on a forge: its issue, approvals by comment, its state between runners, its pull request.

use std::path::Path;
use std::sync::Arc;

use palisade_change::Repo;
use palisade_forge::{Body, Comment, Forge, Place, Topic};
use palisade_verify::toolchain;

use crate::state::{self, REPLIES, STATE};
use crate::{Error, Phase, Result, Task, documents, refuse};

/// Where the state branch has the task's files.
const FOLDER: &str = ".palisade-task";
const STORE_EVERY: std::time::Duration = std::time::Duration::from_secs(30);
const FILES: [&str; 5] = ["CLARIFY.md", "PLANS.md", "RESULT.md", "RESULT.patch", STATE];

/// The repository on its forge.
pub struct Remote {
    place: Place,
    forge: Arc<dyn Forge>,
    repo: Repo,
}

fn state_branch(issue: u64) -> String {
    format!("refs/heads/palisade-state/issue-{issue}")
}

impl Remote {
    /// Connects to the forge of `place`.
    pub fn new(place: Place, repo: Repo) -> Result<Self> {
        Ok(Self { forge: place.connect()?, place, repo })
    }

    /// Runs git in a repository of its own that shares only our objects, so that no hook, helper or
    /// rewritten address of the real one comes near the token.
    async fn git(&self, arguments: &[&str]) -> Result<String> {
        let (dir, url) = (tempfile::tempdir()?, &self.place.clone_url);
        let run = async |arguments: &[&str]| {
            let mut git = toolchain::command("git", dir.path());
            git.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")]);
            git.envs(std::env::vars_os().filter(|(name, _)| name == "GIT_SSL_CAINFO"))
                .env("GIT_OBJECT_DIRECTORY", self.repo.objects_dir()?);
            git.envs([("GIT_CONFIG_COUNT", "1"), ("GIT_CONFIG_KEY_0", "http.extraHeader")])
                .env("GIT_CONFIG_VALUE_0", self.place.git_header().unwrap_or_default());
            git.args("-c http.followRedirects=false -c gc.auto=0 -c maintenance.auto=false".split(' ')).args(arguments);
            toolchain::run(&mut git, "`git`")
                .await
                .map_err(|why| Error::Stopped(format!("git cannot use {url}: {why}")))
        };
        run(&["init", "--bare", "--template="]).await?;
        run(&[&arguments[..1], &[url.as_str()], &arguments[1..]].concat()).await
    }

    async fn account(&self) -> Result<String> {
        Ok(match &self.place.account {
            Some(account) => account.clone(),
            None => self.forge.account().await?,
        })
    }

    /// An issue's title and text.
    pub async fn specification(&self, issue: u64) -> Result<String> {
        let issue = self.forge.read(Topic::Issue(issue)).await?;
        Ok(format!("# {}\n\n{}", issue.title, issue.body))
    }

    async fn can_write(&self, comment: &Comment) -> Result<bool> {
        match self.forge.can_write(comment).await {
            Err(palisade_forge::Error::Refused(403, _)) => refuse(
                "this token may not ask who has write access; on Gitea and Bitbucket that takes an administrator's",
            ),
            answer => Ok(answer?),
        }
    }

    /// Each comment that gives Palisade an order, with its words if a person with write access gave it.
    async fn orders(&self, issue: u64) -> Result<Vec<(Comment, Option<String>)>> {
        let (account, mut orders) = (self.account().await?, Vec::new());
        for comment in self.forge.comments(Topic::Issue(issue)).await? {
            if comment.author != account && comment.body.trim_start().starts_with("/palisade") {
                let counts = comment.is_first_hand() && self.can_write(&comment).await?;
                let words = counts.then(|| comment.body.trim().trim_start_matches("/palisade").trim().to_owned());
                orders.push((comment, words));
            }
        }
        Ok(orders)
    }

    /// The first word of the last order. Refuses if that is a stranger's, who must not spend the models' budget.
    pub async fn last_order(&self, issue: u64) -> Result<Option<String>> {
        match self.orders(issue).await?.pop() {
            Some((comment, None)) => refuse(format!(
                "the last `/palisade` comment does not count: it was edited, or {} is no person with write access",
                comment.name
            )),
            last => Ok(last.and_then(|(_, words)| Some(words?.split_whitespace().next()?.to_lowercase()))),
        }
    }

    /// Records a comment that approves the document which awaits it, by the start of its digest.
    pub async fn take_approval(&self, task: &mut Task, issue: u64) -> Result<()> {
        let Some((_, digest)) = task.pending()? else { return Ok(()) };
        let mut orders = self.orders(issue).await?;
        // An approval that has lapsed must be given again, and not found again.
        let used =
            task.state.approvals.iter().filter_map(|approval| approval.comment.as_ref()?.parse::<u64>().ok()).max();
        orders.retain(|(comment, _)| comment.id.parse().ok() > used);
        for (comment, words) in orders {
            let rest = words
                .as_deref()
                .and_then(|words| words.strip_prefix("approve"))
                .map(str::trim_start)
                .unwrap_or_default();
            let (named, note) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            if named.len() >= 12 && digest.starts_with(named) {
                return task.approve(&comment.name, note.trim(), Some(comment.id));
            }
        }
        Ok(())
    }

    fn rendered(&self, document: &str, digest: &str, first: &[(String, String)]) -> Body {
        let ((parts, rows), dialect) = (documents::dissect(document), self.forge.dialect());
        let parts: Vec<(&str, &str)> =
            first.iter().chain(&parts).map(|(heading, text)| (heading.as_str(), text.trim())).collect();
        dialect.with_table(dialect.document("task", &digest, &parts), &rows)
    }

    /// Posts the document that awaits approval, once.
    pub async fn ask_approval(&self, task: &Task, issue: u64) -> Result<()> {
        let Some((phase, digest)) = task.pending()? else { return Ok(()) };
        let (account, comments) = (self.account().await?, self.forge.comments(Topic::Issue(issue)).await?);
        let asked = format!("{digest} {}", task.state.approvals.len());
        if comments.iter().any(|comment| comment.marker(&account, "task") == Some(asked.clone())) {
            return Ok(());
        }
        let how = format!(
            "To approve, comment `/palisade approve {}`, with any answers or corrections after it. The branch `{}` has this in full, and any code in `RESULT.patch`.",
            &digest[..12],
            state_branch(issue).trim_start_matches("refs/heads/")
        );
        let body = self.rendered(
            &task.read(phase)?.unwrap_or_default(),
            &asked,
            &[(format!("{} awaits approval", phase.document()), how)],
        );
        Ok(self.forge.write(Topic::Issue(issue), None, &body).await?)
    }

    /// Brings an issue's task into `home`, if the forge has a later state of it.
    pub async fn fetch(&self, home: &Path, issue: u64) -> Result<()> {
        let (branch, dir) = (state_branch(issue), home.join(format!("issue-{issue}")));
        let listed = self.git(&["ls-remote", &branch]).await?;
        let Some(commit) = listed.lines().find_map(|line| Some(line.strip_suffix(&branch)?.trim())) else {
            return Ok(());
        };
        if !self.repo.has(commit) {
            self.git(&["fetch", "--no-tags", &branch]).await?;
        }
        let files = self.repo.snapshot(commit)?;
        let read = |name: &str| files.read(&format!("{FOLDER}/{name}"));
        let theirs = state::parse(&branch, &read(STATE)?.unwrap_or_default())?;
        if theirs.issue != Some(issue) || theirs.id != format!("issue-{issue}") {
            return refuse(format!("{branch} holds another task's state"));
        }
        if std::fs::read(dir.join(STATE))
            .ok()
            .and_then(|ours| state::parse(STATE, &ours).ok())
            .is_some_and(|ours| ours.revision >= theirs.revision)
        {
            return Ok(());
        }
        let replies = files.list(&format!("{FOLDER}/{REPLIES}"))?.into_keys().map(|key| format!("{REPLIES}/{key}"));
        for name in replies.chain(FILES.map(String::from)) {
            match read(&name)? {
                Some(contents) => state::write(&dir.join(name), &contents)?,
                None => drop(std::fs::remove_file(dir.join(name))),
            }
        }
        Ok(())
    }

    /// Leaves the state in `dir` on the forge, for the next runner.
    pub async fn store(&self, dir: &Path, issue: u64) -> Result<()> {
        let state = state::parse(STATE, &std::fs::read(dir.join(STATE))?)?;
        let mut files = self.repo.snapshot(&state.base)?;
        let replies = dir
            .join(REPLIES)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| format!("{REPLIES}/{}", entry.file_name().display()));
        for name in replies.chain(FILES.map(String::from)) {
            files
                .edit(&format!("{FOLDER}/{name}"), std::fs::read(dir.join(name)).ok())
                .map_err(|error| Error::Refused(error.to_string()))?;
        }
        let commit =
            self.repo.write_commit(&state.base, &files, "Keep a task's state [skip ci]", None, state.created as i64)?;
        self.git(&["push", &format!("+{commit}:{}", state_branch(issue))]).await.map(drop)
    }

    /// Stores the state again and again, since a runner can be taken away at any time.
    pub async fn keep_storing(&self, dir: &Path, issue: u64) -> Error {
        loop {
            tokio::time::sleep(STORE_EVERY).await;
            if let Err(error) = self.store(dir, issue).await {
                tracing::warn!(%error, "the task's state was not stored this time");
            }
        }
    }

    /// Pushes an approved result, and opens its pull request. Nothing is merged.
    pub async fn open_pull(&self, task: &mut Task) -> Result<()> {
        let Some(target) = task.state.target.clone() else {
            return refuse("the task started on no branch, so its pull request has no target");
        };
        let (tip, document) = (task.place_branch()?, task.read(Phase::Implement)?.unwrap_or_default());
        if task
            .approval(Phase::Implement)
            .is_none_or(|approval| approval.digest != palisade_review::custom::digest(document.as_bytes()))
            || !document.contains(&tip)
        {
            return refuse("RESULT.md or its commits are not as they were approved, so nothing was pushed");
        }
        self.git(&["push", &format!("{tip}:refs/heads/{}", task.branch())]).await?;
        let approvals: String = task
            .state
            .approvals
            .iter()
            .map(|one| format!("{} by {} at {}, digest {}\n", one.phase.document(), one.by, one.at, &one.digest[..12]))
            .collect();
        let body = self.rendered(&document, &tip, &[("Approvals".into(), approvals)]);
        let title = palisade_report::inert::title(&task.state.title);
        task.state.pull_request = Some(self.forge.open_pull(&task.branch(), &target, &title, &body).await?);
        task.save()
    }
}
