//! Carries out one command on a task, which takes a specification to a reviewed branch.
//!
//! The task for an issue also lives on the forge. Its state is fetched from there before the
//! command, and stored there afterwards, so that any machine can go on with it.

use std::path::{Path, PathBuf};

use palisade_change::{Change, Repo};
use palisade_policy::toml_file;
use palisade_review::settings::ModelChoice;
use palisade_task::{Error as TaskError, Flags, Phase, Remote, Requests, Status, Task};

use crate::caller::Caller;
use crate::error::{Error, Explain, Result};
use crate::options::{Operator, Team, Testing};
use crate::publish;
use crate::support::{repository, request};

/// A command, and the task that it is for. With neither `issue` nor `id`, that is the task last worked on.
pub struct Command {
    /// What to do.
    pub action: Action,
    /// The issue of the forge that the task is for.
    pub issue: Option<u64>,
    /// The task's name.
    pub id: Option<String>,
    /// Where tasks are kept. By default, in the repository's git folder.
    pub dir: Option<PathBuf>,
}

/// What can be done with a task.
pub enum Action {
    /// Starts one from a file, or else from the command's issue, and clarifies it.
    Start {
        /// The file.
        specification: Option<PathBuf>,
        /// The models and settings. The task remembers them.
        team: Team,
        /// Whether tests run natively. The task does not remember that.
        native: bool,
    },
    /// Changes nothing.
    Status,
    /// Approves the document that awaits it, as it is now.
    Approve {
        /// Answers or corrections for the next agent.
        note: String,
    },
    /// Does the work that the approvals allow.
    Continue {
        /// Whether to push the branch and open a pull request, once the result is approved.
        pull_request: bool,
        /// Models and settings that take the place of those which the task remembers.
        team: Team,
        /// How the tests are run.
        testing: Testing,
    },
    /// Gives the task up. Its files and its branch stay.
    Abort,
}

/// A task after a command.
pub struct Outcome {
    /// Where it stands.
    pub status: Status,
    /// Why an agent did not get its work done. Continuing tries again.
    pub stopped: Option<String>,
}

/// Carries out `command` in the caller's repository.
pub async fn task(caller: &Caller, command: Command) -> Result<Outcome> {
    let repo = repository::open(caller)?;
    let home = command.dir.clone().unwrap_or(repo.git_dir().join("palisade/tasks"));
    let home = std::path::absolute(home).explain("cannot find the folder of tasks")?;
    let only_reads = matches!(command.action, Action::Status);
    // Even a status writes to the folder if it has to fetch an issue's task.
    let _lock = if only_reads && command.issue.is_none() { None } else { Some(Task::lock(&home)?) };
    let tasks = Tasks { caller, repo, home };

    let order = tasks.fetch(&command).await?;
    let mut task = tasks.open_or_create(&command, order.as_deref()).await?;
    let result = tasks.act(&mut task, command.action, order.as_deref()).await?;
    if !only_reads && let Some(issue) = task.issue() {
        let remote = tasks.remote()?;
        remote.store(&task.status()?.dir, issue).await?;
        remote.ask_approval(&task, issue).await?;
    }
    let stopped = match result {
        Ok(()) => None,
        Err(TaskError::Stopped(why)) => Some(why.to_string()),
        Err(error) => return Err(error.into()),
    };
    Ok(Outcome { status: task.status()?, stopped })
}

impl Command {
    fn task_id(&self) -> Option<String> {
        self.issue.map(|issue| format!("issue-{issue}")).or(self.id.clone())
    }
}

/// The tasks of one repository.
struct Tasks<'a> {
    caller: &'a Caller,
    repo: Repo,
    /// The folder that has a folder for each.
    home: PathBuf,
}

impl Tasks<'_> {
    fn remote(&self) -> Result<Remote> {
        Ok(Remote::new(publish::require_place(self.caller)?, self.repo.clone(), &self.caller.environment)?)
    }

    fn is_in_ci(&self) -> bool {
        let is_set = |name| self.caller.environment.text(name).is_some_and(|value| value != "0" && value != "false");
        ["CI", "GITHUB_ACTIONS", "GITEA_ACTIONS"].into_iter().any(is_set)
    }

    fn open(&self, command: &Command) -> palisade_task::Result<Option<Task>> {
        Task::open(self.repo.clone(), &self.home, command.task_id().as_deref())
    }

    /// Fetches the task if it is an issue's, since the forge may have a later state of it. In CI,
    /// where a comment starts the job, also returns the last order that a person gave on the issue.
    async fn fetch(&self, command: &Command) -> Result<Option<String>> {
        let issue = match (command.issue, &command.action) {
            (Some(issue), _) => Some(issue),
            (None, Action::Start { .. } | Action::Status) => None,
            (None, _) => self.open(command).ok().flatten().and_then(|task| task.issue()),
        };
        let Some(issue) = issue else { return Ok(None) };
        let remote = self.remote()?;
        remote.fetch(&self.home, issue).await?;
        if self.is_in_ci() && matches!(command.action, Action::Continue { .. }) {
            return Ok(remote.last_order(issue).await?);
        }
        Ok(None)
    }

    async fn open_or_create(&self, command: &Command, order: Option<&str>) -> Result<Task> {
        if let Action::Start { specification, team, .. } = &command.action {
            return self.create(specification.as_deref(), command.issue, team).await;
        }
        match (self.open(command)?, &command.action) {
            (Some(task), _) => Ok(task),
            (None, Action::Continue { team, .. }) if order == Some("start") => {
                self.create(None, command.issue, team).await
            }
            (None, _) => Err(Error::usage("there is no such task here; `palisade task start` begins one")),
        }
    }

    async fn create(&self, file: Option<&Path>, issue: Option<u64>, team: &Team) -> Result<Task> {
        let (name, text) = match (file, issue) {
            (Some(file), None) => (file.file_stem().unwrap_or_default().to_string_lossy(), toml_file::read(file)?),
            (None, Some(issue)) => ("".into(), self.remote()?.specification(issue).await?),
            _ => return Err(Error::usage("a task starts from either a specification's file or --issue")),
        };
        if team.operator.settings(self.caller)?.gateway(&team.models)?.is_none() {
            return Err(Error::usage("a task needs a model; set ANTHROPIC_API_KEY or OPENAI_API_KEY, or pass --model"));
        }
        Ok(Task::create(self.repo.clone(), &self.home, &name, &text, issue, flags_of(team))?)
    }

    /// The outer error means that the task was not touched. After the inner result, its state has to be stored.
    async fn act(&self, task: &mut Task, action: Action, order: Option<&str>) -> Result<palisade_task::Result<()>> {
        Ok(match action {
            Action::Status => Ok(()),
            Action::Abort => task.abort(),
            Action::Continue { .. } if order == Some("abort") => task.abort(),
            Action::Approve { .. } if self.is_in_ci() && task.issue().is_some() => {
                return Err(Error::usage(
                    "in CI, an issue's task is approved by a comment from a person with write access",
                ));
            }
            Action::Approve { note } => task.approve(&self.user(), &note, None),
            Action::Start { team, native, .. } => {
                self.advance(task, team, &Testing { native, ..Testing::default() }).await
            }
            Action::Continue { pull_request, team, testing } => {
                if let Some(issue) = task.issue() {
                    self.remote()?.take_approval(task, issue).await?;
                }
                if pull_request {
                    self.advance_to_pull_request(task, team, &testing, &self.remote()?).await
                } else {
                    self.advance(task, team, &testing).await
                }
            }
        })
    }

    fn user(&self) -> String {
        match self.repo.user() {
            Some((name, email)) => format!("{name} <{email}>"),
            None => self.caller.environment.text("USER").unwrap_or("the local user".into()),
        }
    }

    async fn advance_to_pull_request(
        &self,
        task: &mut Task,
        team: Team,
        testing: &Testing,
        remote: &Remote,
    ) -> palisade_task::Result<()> {
        let is_done = |task: &Task| task.status().is_ok_and(|status| status.phase == Phase::Done);
        let advanced = if is_done(task) { Ok(()) } else { self.advance(task, team, testing).await };
        if is_done(task) { remote.open_pull(task).await } else { advanced }
    }

    /// Has agents do the next piece of work. An issue's task is stored on the forge meanwhile, in case the job is killed.
    async fn advance(&self, task: &mut Task, team: Team, testing: &Testing) -> palisade_task::Result<()> {
        let team = with_flags(team, task.flags());
        let request = async |change: Change| request::for_change(self.caller, change, &team, Some(testing)).await;
        let requests: Requests = &|change| Box::pin(async { Ok(request(change).await?) });
        let dir = task.status()?.dir;
        let issue = task.issue();
        let storing = async {
            match (issue, self.remote()) {
                (Some(issue), Ok(remote)) => remote.keep_storing(&dir, issue).await,
                _ => std::future::pending().await,
            }
        };
        tokio::select! {
            result = task.advance(requests) => result,
            error = storing => Err(error),
        }
    }
}

/// What a task remembers of `team`. Paths are made absolute, since later commands may run in another folder.
fn flags_of(team: &Team) -> Flags {
    let Operator { policy, config, .. } = &team.operator;
    let absolute_if_a_file = |name: &String| match Path::new(name).canonicalize() {
        Ok(path) => path.display().to_string(),
        Err(_) => name.clone(),
    };
    Flags {
        model: match &team.models {
            ModelChoice::One(model) => Some(model.clone()),
            ModelChoice::Configured | ModelChoice::Answerer(_) | ModelChoice::None => None,
        },
        config: config.as_ref().and_then(|path| path.canonicalize().ok()),
        policy: policy.as_ref().map(absolute_if_a_file),
    }
}

/// `team`, with what the task remembers wherever the user named nothing this time.
fn with_flags(team: Team, flags: Flags) -> Team {
    Team {
        models: match (team.models, flags.model) {
            (ModelChoice::Configured, Some(model)) => ModelChoice::One(model),
            (chosen, _) => chosen,
        },
        operator: Operator {
            policy: team.operator.policy.or(flags.policy),
            config: team.operator.config.or(flags.config),
            meter: team.operator.meter,
        },
        agents: team.agents,
    }
}
