//! Decides which jobs there are, and when each enters the queue.
//!
//! A job is `waiting`, then `queued`, then `running`, and ends as `done`, `failed` or `replaced`. It waits while its
//! pull request has a job that is queued or running, or its repository has its share of those. So a pull request has
//! one job at a time, and at most one more that waits, which stands for all events since.

use serde::Serialize;

use super::database::{Database, Transaction, values};
use super::queue;
use crate::clock;
use crate::error::Result;
use crate::subject::{Repository, Wanted, Work};

pub(crate) const STATES: [&str; 6] = ["waiting", "queued", "running", "done", "failed", "replaced"];
/// Forges repeat a delivery within days, if at all.
const KEEP_SECONDS: i64 = 30 * 86_400;
const ROWS_REMOVED_AT_ONCE: i64 = 1000;

#[derive(Debug, Clone, PartialEq, sqlx::FromRow)]
pub(crate) struct Job {
    pub id: i64,
    /// The repository's key.
    pub repository: String,
    /// The repository's name.
    pub name: String,
    pub topic: String,
    pub number: i64,
    pub work: String,
    pub head: String,
    pub state: String,
    pub ticket: String,
    pub attempts: i64,
    pub failures: i64,
    pub is_outdated: i64,
    pub note: String,
    pub not_before: i64,
    pub created: i64,
    pub updated: i64,
}

impl Job {
    pub(crate) fn wanted(&self) -> Option<Wanted> {
        let (repository, work) = (Repository::new(&self.name)?, Work::named(&self.work)?);
        Some(Wanted { repository, work, number: self.number, head: self.head.clone() })
    }
}

/// What came of a delivery.
#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase", tag = "outcome", content = "job")]
pub(crate) enum Accepted {
    /// It was delivered before.
    Repeated,
    /// The job with this id will see to it.
    Stored(i64),
}

/// Stores a delivery and the job for it, both or neither. `share` is how many jobs a repository may have in the queue.
pub(crate) async fn accept(database: &Database, delivery: &str, wanted: &Wanted, share: i64) -> Result<Accepted> {
    let mut transaction = database.write().await?;
    let remember = "INSERT INTO palisade_deliveries (key, received) VALUES ($1, $2) ON CONFLICT DO NOTHING";
    if transaction.execute(remember, values![delivery, clock::seconds()]).await? == 0 {
        return Ok(Accepted::Repeated);
    }
    let id = add(&mut transaction, wanted, share).await?;
    transaction.commit().await?;
    Ok(Accepted::Stored(id))
}

/// Does the work of a failed job again. It returns false if there is no such job.
pub(crate) async fn retry(database: &Database, id: i64, share: i64) -> Result<bool> {
    let mut transaction = database.write().await?;
    let failed = "SELECT * FROM palisade_jobs WHERE id = $1 AND state = 'failed'";
    let Some(job) = transaction.row::<Job>(failed, values![id]).await? else { return Ok(false) };
    let Some(wanted) = job.wanted() else { return Ok(false) };
    end(&mut transaction, &job, "replaced", &job.note).await?;
    // Its commit may be an old one by now, and must not outdate a review that is running.
    add(&mut transaction, &Wanted { head: String::new(), ..wanted }, share).await?;
    transaction.commit().await?;
    Ok(true)
}

/// Sees to it that a job will do `wanted`, and returns that job's id.
pub(super) async fn add(transaction: &mut Transaction, wanted: &Wanted, share: i64) -> Result<i64> {
    let (repository, topic, now) = (wanted.repository.key(), wanted.work.topic(), clock::seconds());
    let unfinished = "SELECT * FROM palisade_jobs WHERE state IN ('waiting', 'queued', 'running') \
        AND repository = $1 AND topic = $2 AND number = $3";
    let jobs: Vec<Job> = transaction.rows(unfinished, values![&repository, topic, wanted.number]).await?;
    let is_review = wanted.work == Work::Review;
    let is_other_head = |job: &Job| is_review && !wanted.head.is_empty() && !is_same_commit(&job.head, &wanted.head);

    if let Some(running) = jobs.iter().find(|job| job.state == "running" && job.work == "review" && is_other_head(job))
    {
        transaction.execute("UPDATE palisade_jobs SET is_outdated = 1 WHERE id = $1", values![running.id]).await?;
    }
    // A job reads the pull request when it starts, so one that has not started covers this event too.
    let mut work = wanted.work;
    for job in jobs.iter().filter(|job| job.state != "running") {
        let does_as_much = !is_review || job.work == "review";
        if does_as_much && !is_other_head(job) && job.not_before <= now {
            return Ok(job.id);
        }
        if job.work == "review" {
            work = Work::Review;
        }
        end(transaction, job, "replaced", "").await?;
    }

    let id = transaction.number("SELECT MAX(id) FROM palisade_jobs", &[]).await? + 1;
    let insert = "INSERT INTO palisade_jobs (id, repository, name, topic, number, work, head, state, created, updated) \
        VALUES ($1, $2, $3, $4, $5, $6, $7, 'waiting', $8, $8)";
    let name = wanted.repository.name();
    transaction
        .execute(insert, values![id, &repository, name, topic, wanted.number, work.name(), &wanted.head, now])
        .await?;
    admit(transaction, &repository, share).await?;
    Ok(id)
}

/// Bitbucket gives only the start of a commit's id.
fn is_same_commit(one: &str, other: &str) -> bool {
    !one.is_empty() && (one.starts_with(other) || other.starts_with(one))
}

/// Gives a job its last state, and takes it out of the queue.
pub(super) async fn end(transaction: &mut Transaction, job: &Job, state: &str, note: &str) -> Result<()> {
    queue::remove(transaction, &job.ticket).await?;
    let update = "UPDATE palisade_jobs SET state = $2, note = $3, updated = $4, ticket = '', worker = '' WHERE id = $1";
    transaction.execute(update, values![job.id, state, note, clock::seconds()]).await.map(drop)
}

/// Queues those of a repository's waiting jobs that need wait no longer, oldest first.
pub(super) async fn admit(transaction: &mut Transaction, repository: &str, share: i64) -> Result<()> {
    // A job that is postponed uses nothing, and so does not count against the share.
    let count = "SELECT COUNT(*) FROM palisade_jobs WHERE state IN ('queued', 'running') AND repository = $1 AND not_before <= $2";
    let room = share - transaction.number(count, values![repository, clock::seconds()]).await?;
    let ready = "SELECT id FROM palisade_jobs AS job WHERE state = 'waiting' AND repository = $1 AND NOT EXISTS ( \
            SELECT 1 FROM palisade_jobs AS other WHERE other.state IN ('queued', 'running') \
            AND other.repository = job.repository AND other.topic = job.topic AND other.number = job.number) \
        ORDER BY id LIMIT $2";
    for (id,) in transaction.rows::<(i64,)>(ready, values![repository, room.max(0)]).await? {
        enqueue(transaction, id, repository, 0).await?;
    }
    Ok(())
}

/// Puts a job into the queue, behind those of its repository but ahead of all that another has piled up.
///
/// Each repository has at most one job in a turn, and a new job joins the first turn that is still to come.
pub(super) async fn enqueue(transaction: &mut Transaction, id: i64, repository: &str, not_before: i64) -> Result<()> {
    let now = clock::seconds();
    let first = "SELECT turn FROM palisade_jobs WHERE state = 'queued' AND not_before <= $1 ORDER BY turn LIMIT 1";
    let last_own = "SELECT MAX(turn) FROM palisade_jobs WHERE state = 'queued' AND repository = $1";
    let turn =
        transaction.number(first, values![now]).await?.max(transaction.number(last_own, values![repository]).await?)
            + 1;
    let ticket = queue::push(transaction, id, turn, not_before).await?;
    let update = "UPDATE palisade_jobs SET state = 'queued', turn = $2, ticket = $3, not_before = $4, updated = $5 WHERE id = $1";
    transaction.execute(update, values![id, turn, &ticket, not_before, now]).await.map(drop)
}

/// The latest jobs below the id `before` that are in one of `states`, newest first.
pub(crate) async fn list(database: &Database, states: &[&str], before: i64, limit: i64) -> Result<Vec<Job>> {
    let (mut transaction, mut jobs) = (database.read().await?, Vec::<Job>::new());
    for state in states {
        let select = "SELECT * FROM palisade_jobs WHERE state = $1 AND id < $2 ORDER BY id DESC LIMIT $3";
        jobs.extend(transaction.rows(select, values![*state, before, limit]).await?);
    }
    jobs.sort_by_key(|job| -job.id);
    jobs.truncate(limit as usize);
    Ok(jobs)
}

/// How many jobs there are in each of [`STATES`].
pub(crate) async fn counts(database: &Database) -> Result<[(&'static str, i64); 6]> {
    let select = "SELECT state, COUNT(*) FROM palisade_jobs GROUP BY state";
    let rows: Vec<(String, i64)> = database.read().await?.rows(select, &[]).await?;
    Ok(STATES.map(|state| (state, rows.iter().find(|(name, _)| name == state).map_or(0, |(_, count)| *count))))
}

/// Forgets some old deliveries, and jobs that ended long ago. The newest job stays, so that no id is used twice.
pub(crate) async fn expire(database: &Database) -> Result<()> {
    let deliveries = "DELETE FROM palisade_deliveries WHERE key IN (SELECT key FROM palisade_deliveries WHERE received < $1 LIMIT $2)";
    let jobs = "DELETE FROM palisade_jobs WHERE updated < $1 AND ticket = '' AND state <> 'waiting' \
        AND id IN (SELECT id FROM palisade_jobs ORDER BY id LIMIT $2) AND id < (SELECT MAX(id) FROM palisade_jobs)";
    let mut transaction = database.write().await?;
    for statement in [deliveries, jobs] {
        transaction.execute(statement, values![clock::seconds() - KEEP_SECONDS, ROWS_REMOVED_AT_ONCE]).await?;
    }
    transaction.commit().await
}
