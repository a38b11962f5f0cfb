//! Sees one attempt at a job through: starts its process, answers it, and stores how it ended.

use std::collections::VecDeque;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Instant;

use palisade_sandbox::cache::remove_folder;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::{mpsc, watch};

use super::calls::Calls;
use super::context::{Context, once_the_database_is_up};
use crate::error::{Error, Result};
use crate::job;
use crate::protocol::{self, Ending, FromJob, Order, ToJob};
use crate::store::jobs::Job;
use crate::store::reviews::{self, Source};
use crate::store::{spending, turns};

const MAX_LOG_BYTES: u64 = 1 << 20;
const LAST_LINES_KEPT: usize = 3;

/// How a running job stands, as of the last heartbeat. Until `lease_ends`, no other instance can take it over.
#[derive(Clone, Copy)]
pub(super) enum Standing {
    Held {
        lease_ends: Instant,
    },
    /// A push has outdated it.
    Outdated {
        lease_ends: Instant,
    },
    /// Its instance is stopping.
    Stopping {
        lease_ends: Instant,
    },
    /// Another instance has it.
    Lost,
}

/// How far a job is with writing to the forge. One that has begun is left to finish, unless it is lost.
#[derive(Clone, Copy, PartialEq)]
enum Posting {
    NotYet,
    Wanted,
    Begun,
}

#[tracing::instrument(name = "job", skip_all, fields(id = job.id, repository = job.name, number = job.number, work = job.work))]
pub(super) async fn run(context: Arc<Context>, calls: Arc<Calls>, job: Job, mut standing: watch::Receiver<Standing>) {
    let scratch = context.scratch().join(format!("{}-{}", job.id, job.attempts));
    let attempt = Attempt { context: context.clone(), calls, job: job.clone() };
    let ending = attempt.carry_out(&scratch, &mut standing).await.unwrap_or_else(|error| Ending::from(&error));
    match &ending {
        Ending::Failed(note) | Ending::TimedOut(note) => tracing::warn!("{}#{} failed: {note}", job.name, job.number),
        Ending::Postponed(note) => tracing::warn!("{}#{} will be tried again: {note}", job.name, job.number),
        other => tracing::info!(ending = ?other),
    }
    // A job's process announces its own failures, but cannot announce these.
    let is_given_up = matches!(ending, Ending::Postponed(_)) && turns::is_last_try(&job);
    if (is_given_up || matches!(ending, Ending::TimedOut(_)))
        && let Some(wanted) = job.wanted()
        && let Err(error) = context.forge.announce_failure(&job.name, wanted.work.topic_of(job.number as u64)).await
    {
        tracing::warn!("the failure could not be posted: {error}");
    }
    let share = context.settings.jobs_per_repository();
    if let Err(error) = once_the_database_is_up(|| turns::finish(&context.database, &job, &ending, share)).await {
        tracing::error!(%error);
    }
    context.wake.notify_one();
    let _ = tokio::task::spawn_blocking(move || remove_folder(&scratch)).await;
}

#[derive(Clone)]
struct Attempt {
    context: Arc<Context>,
    calls: Arc<Calls>,
    job: Job,
}

impl Attempt {
    async fn carry_out(&self, scratch: &Path, standing: &mut watch::Receiver<Standing>) -> Result<Ending> {
        let order = self.order(scratch).await?;
        if !order.treatment.enabled {
            return Ok(Ending::Done("the service no longer serves this repository".into()));
        }
        let mut child = self.start(scratch)?;
        let log =
            tokio::spawn(tracing::Instrument::in_current_span(relay_log(child.stderr.take().expect("it is piped"))));
        let ending = self.converse(&mut child, &order, standing).await;
        // Nothing of this attempt may still be posting when the pull request's next job starts.
        let _ = child.kill().await;
        if let Some(ending) = ending {
            return Ok(ending);
        }
        let status = child.wait().await.map_err(Error::at(&self.context.program))?;
        let last_lines = log.await.unwrap_or_default();
        Ok(Ending::Postponed(protocol::note(&format!("its process ended early ({status}) {last_lines}"))))
    }

    async fn order(&self, scratch: &Path) -> Result<Order> {
        let Context { settings, forge, team, data, .. } = &*self.context;
        let wanted = self.job.wanted().ok_or_else(|| Error::setup("this release does not know this kind of job"))?;
        let checkouts =
            settings.dependencies.iter().flat_map(|top| [top.join(&self.job.name), top.join(&self.job.repository)]);
        let checkout = checkouts.filter_map(|checkout| checkout.canonicalize().ok()).next();
        Ok(Order {
            token: forge.token_for(&self.job.name).await?,
            repository: wanted.repository,
            number: wanted.number as u64,
            work: wanted.work,
            treatment: settings.treatment_of(&self.job.repository),
            team: team.clone(),
            data: data.clone(),
            scratch: scratch.to_owned(),
            checkout,
        })
    }

    fn start(&self, scratch: &Path) -> Result<Child> {
        std::fs::create_dir_all(scratch).map_err(Error::at(scratch))?;
        let mut command = Command::new(&self.context.program);
        command.arg(job::ARGUMENT).env_clear().envs(self.context.job_environment.variables()).env("TMPDIR", scratch);
        // In a group of its own, it does not get the Ctrl-C that is meant for the service.
        command.process_group(0).kill_on_drop(true).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().map_err(Error::at(&self.context.program))
    }

    /// Answers the process until the attempt has an ending. There is none if the process dies.
    async fn converse(
        &self,
        child: &mut Child,
        order: &Order,
        standing: &mut watch::Receiver<Standing>,
    ) -> Option<Ending> {
        let (mut input, mut lines) = (child.stdin.take()?, BufReader::new(child.stdout.take()?).lines());
        input.write_all(protocol::line(order).as_bytes()).await.ok()?;
        let (answer_sender, mut answers) = mpsc::unbounded_channel();
        let time = self.context.settings.job_time;
        let mut deadline = std::pin::pin!(tokio::time::sleep(time.0));
        let mut posting = Posting::NotYet;
        standing.mark_changed();
        loop {
            tokio::select! {
                line = lines.next_line() => match serde_json::from_str(&line.ok()??).ok()? {
                    FromJob::Ended(ending) => return Some(ending),
                    FromJob::WantsLease => {
                        if posting == Posting::NotYet {
                            posting = Posting::Wanted;
                        }
                        self.context.wake.notify_one();
                    }
                    message => {
                        if let Err(error) = self.take_in(message, &answer_sender).await {
                            return Some(Ending::from(&error));
                        }
                    }
                },
                Some(answer) = answers.recv() => tell(&mut input, &answer).await,
                Ok(()) = standing.changed() => {
                    let lease_ends = match (*standing.borrow_and_update(), posting) {
                        (Standing::Lost, _) => return Some(Ending::Released),
                        (Standing::Outdated { .. }, Posting::NotYet | Posting::Wanted) => return Some(Ending::Replaced),
                        (Standing::Stopping { .. }, Posting::NotYet | Posting::Wanted) => return Some(Ending::Released),
                        (Standing::Held { .. }, Posting::NotYet) => continue,
                        (Standing::Held { lease_ends } | Standing::Outdated { lease_ends } | Standing::Stopping { lease_ends }, _) => lease_ends,
                    };
                    if let Some(left) = lease_ends.checked_duration_since(Instant::now()) {
                        posting = Posting::Begun;
                        tell(&mut input, &ToJob::Lease(left)).await;
                    }
                }
                () = &mut deadline => return Some(Ending::TimedOut(format!("it took longer than {time} (the setting `serve.job_time`)"))),
            }
        }
    }

    async fn take_in(&self, message: FromJob, answers: &mpsc::UnboundedSender<ToJob>) -> Result<()> {
        let (database, job) = (&self.context.database, &self.job);
        match message {
            FromJob::Head(head) if head != job.head => {
                once_the_database_is_up(|| turns::note_head(database, job, &head)).await?
            }
            FromJob::Admit { call, planned } => {
                let (Self { context, calls, job }, answers) = (self.clone(), answers.clone());
                tokio::spawn(async move {
                    let answer = calls.admit(&context, &job, call, &planned).await;
                    let _ = answers.send(ToJob::Admission { call, answer });
                });
            }
            FromJob::Settle { call, cost, pause } => {
                once_the_database_is_up(|| spending::settle(database, job, call as i64, cost, pause)).await?;
                self.calls.settled.notify_one();
            }
            FromJob::Record { record, page } => {
                once_the_database_is_up(|| reviews::record(database, Source::Service, &record, page.as_deref()))
                    .await?;
            }
            FromJob::Head(_) | FromJob::WantsLease | FromJob::Ended(_) => {}
        }
        Ok(())
    }
}

/// A process that has ended takes nothing, and what it said before that is still to be read.
async fn tell(input: &mut ChildStdin, message: &ToJob) {
    let _ = input.write_all(protocol::line(message).as_bytes()).await;
}

/// Logs what a job's process writes to standard error, and returns the last lines of it.
async fn relay_log(stream: impl AsyncRead + Unpin) -> String {
    let (mut lines, mut last) = (BufReader::new(stream.take(MAX_LOG_BYTES)).lines(), VecDeque::new());
    while let Ok(Some(line)) = lines.next_line().await {
        tracing::warn!("{}", protocol::note(&line));
        last.push_back(line);
        if last.len() > LAST_LINES_KEPT {
            last.pop_front();
        }
    }
    Vec::from(last).join(" ")
}
