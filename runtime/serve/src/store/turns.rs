//! Hands jobs to workers, and takes in how each attempt ended.
//!
//! Every step here can be repeated, because a worker cannot know whether a commit that failed took effect.

use std::time::Duration;

use super::database::{Database, Transaction, values};
use super::jobs::{self, Job};
use super::{queue, spending};
use crate::clock;
use crate::error::Result;
use crate::protocol::Ending;
use crate::subject::{Wanted, Work};

/// A worker that has been silent for this long loses its jobs.
pub(crate) const TAKEOVER: Duration = Duration::from_secs(10);
/// The seconds to wait after each failure that may pass. After the last, the job has failed.
const RETRY_DELAYS: [i64; 10] = [2, 4, 8, 15, 30, 60, 180, 600, 1800, 3600];
/// A job that was started this often may itself be what ends its workers.
const MAX_ATTEMPTS: i64 = 50;

/// What a worker asks for at each heartbeat.
pub(crate) struct Heartbeat<'a> {
    pub worker: &'a str,
    /// How many more jobs it can run.
    pub room: usize,
    /// Takes over the jobs of workers that have been silent for this long.
    pub takeover: Option<Duration>,
    pub share: i64,
}

/// Says that a worker is alive, gives it more jobs, and returns all that it holds now.
pub(crate) async fn beat(database: &Database, heartbeat: &Heartbeat<'_>) -> Result<Vec<Job>> {
    let mut transaction = database.write().await?;
    queue::send_heartbeat(&mut transaction, heartbeat.worker).await?;
    if let Some(silent) = heartbeat.takeover
        && queue::take_back(&mut transaction, silent).await? > 0
    {
        let table = queue::table(&transaction);
        let orphans = format!(
            "SELECT * FROM palisade_jobs WHERE state = 'running' AND ticket IN (SELECT id FROM {table} WHERE status = 'Pending')"
        );
        for job in transaction.rows::<Job>(&orphans, &[]).await? {
            conclude(&mut transaction, &job, &Ending::Released, heartbeat.share).await?;
        }
    }
    for id in queue::take(&mut transaction, heartbeat.worker, heartbeat.room).await? {
        let start = "UPDATE palisade_jobs SET state = 'running', worker = $2, attempts = attempts + 1, updated = $3 WHERE id = $1";
        transaction.execute(start, values![id, heartbeat.worker, clock::seconds()]).await?;
    }
    let held = "SELECT * FROM palisade_jobs WHERE state = 'running' AND worker = $1 ORDER BY turn, id";
    let held = transaction.rows(held, values![heartbeat.worker]).await?;
    transaction.commit().await?;
    Ok(held)
}

/// Notes which commit a running job found, which may be a later one than its webhook named.
pub(crate) async fn note_head(database: &Database, job: &Job, head: &str) -> Result<()> {
    let mut transaction = database.write().await?;
    let update = "UPDATE palisade_jobs SET head = $3 WHERE id = $1 AND attempts = $2 AND state = 'running'";
    transaction.execute(update, values![job.id, job.attempts, head]).await?;
    transaction.commit().await
}

/// Whether `job` has failed if this attempt is postponed too.
pub(crate) fn is_last_try(job: &Job) -> bool {
    job.failures as usize >= RETRY_DELAYS.len()
}

/// Takes in how an attempt ended, unless the job was taken over meanwhile.
pub(crate) async fn finish(database: &Database, job: &Job, ending: &Ending, share: i64) -> Result<()> {
    let mut transaction = database.write().await?;
    let current = "SELECT * FROM palisade_jobs WHERE id = $1 AND attempts = $2 AND state = 'running'";
    if let Some(job) = transaction.row(current, values![job.id, job.attempts]).await? {
        conclude(&mut transaction, &job, ending, share).await?;
    }
    transaction.commit().await
}

async fn conclude(transaction: &mut Transaction, job: &Job, ending: &Ending, share: i64) -> Result<()> {
    spending::charge_unsettled(transaction, job.id).await?;
    let delay = RETRY_DELAYS.get(job.failures as usize);
    match (ending, delay) {
        (Ending::Done(note), _) => {
            jobs::end(transaction, job, "done", note).await?;
            forget_failures(transaction, job).await?;
        }
        (Ending::Failed(note) | Ending::TimedOut(note), _) | (Ending::Postponed(note), None) => {
            jobs::end(transaction, job, "failed", note).await?
        }
        (Ending::Replaced, _) => jobs::end(transaction, job, "replaced", "").await?,
        _ if job.is_outdated != 0 => jobs::end(transaction, job, "replaced", "").await?,
        _ if job.attempts >= MAX_ATTEMPTS => {
            jobs::end(transaction, job, "failed", "it was started many times, and never ended").await?;
        }
        (Ending::Postponed(note), Some(delay)) => {
            let count = "UPDATE palisade_jobs SET failures = failures + 1, note = $2 WHERE id = $1";
            transaction.execute(count, values![job.id, note]).await?;
            try_again(transaction, job, clock::seconds() + delay, share).await?;
        }
        (Ending::Moved | Ending::Released, _) => try_again(transaction, job, 0, share).await?,
    }
    jobs::admit(transaction, &job.repository, share).await
}

/// Queues a job again. If another already waits behind it, one job does the work of both.
async fn try_again(transaction: &mut Transaction, job: &Job, not_before: i64, share: i64) -> Result<()> {
    let behind =
        "SELECT COUNT(*) FROM palisade_jobs WHERE state = 'waiting' AND repository = $1 AND topic = $2 AND number = $3";
    let has_successor = transaction.number(behind, values![&job.repository, &job.topic, job.number]).await? > 0;
    if has_successor && let Some(wanted) = job.wanted() {
        jobs::end(transaction, job, "replaced", "").await?;
        return jobs::add(transaction, &Wanted { head: String::new(), ..wanted }, share).await.map(drop);
    }
    queue::remove(transaction, &job.ticket).await?;
    jobs::enqueue(transaction, job.id, &job.repository, not_before).await
}

/// Once a job has done the same work, earlier failures need no retry.
async fn forget_failures(transaction: &mut Transaction, job: &Job) -> Result<()> {
    let update = "UPDATE palisade_jobs SET state = 'replaced' WHERE state = 'failed' \
        AND repository = $1 AND topic = $2 AND number = $3 AND work IN ($4, $5)";
    transaction
        .execute(update, values![&job.repository, &job.topic, job.number, &job.work, Work::Respond.name()])
        .await
        .map(drop)
}
