//! The durable queue, which is apalis: it hands each task to one worker, by priority and not before its time,
//! and takes back the tasks of a worker that has fallen silent.
//!
//! Its stores are called inside the service's own transactions, so that a job and its task always change together.
//! Its worker loop is not used, because that ends at the first error of the database, and sends no heartbeat
//! while its last tasks finish.

use std::time::Duration;

use apalis_core::backend::WorkerFilter;
use apalis_core::task::Task;
use apalis_core::task::builder::TaskBuilder;
use apalis_core::task::task_id::TaskId;
use apalis_core::worker::context::WorkerContext;
use apalis_postgres::queries as postgres;
use apalis_sqlite::queries as sqlite;

use super::database::{Database, Transaction, values};
use crate::error::{Error, Result};

const QUEUE: &str = "palisade";

fn failed(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Database(sqlx::Error::AnyDriverError(Box::new(error)))
}

pub(super) async fn migrate(database: &Database) -> Result<()> {
    // Its `setup` for SQLite would also turn off the wait for the disk.
    let migrated = match database {
        Database::Sqlite { writer, .. } => apalis_sqlite::SqliteStorage::migrations().run(writer).await,
        Database::Postgres { writer, .. } => apalis_postgres::PostgresStorage::migrations().run(writer).await,
    };
    Ok(migrated.map_err(sqlx::Error::from)?)
}

/// The table of tasks.
pub(super) fn table(transaction: &Transaction) -> &'static str {
    match transaction {
        Transaction::Sqlite(_) => "Jobs",
        Transaction::Postgres(_) => "apalis.jobs",
    }
}

/// Queues the job with this id, and returns the id of its task. A lower `turn` goes first.
pub(super) async fn push(transaction: &mut Transaction, job: i64, turn: i64, not_before: i64) -> Result<String> {
    let id = TaskId::from_ulid(ulid::Ulid::generate());
    let ticket = id.to_string();
    let task = TaskBuilder::new(job.to_string().into_bytes())
        .task_id(id)
        .priority((i64::from(i32::MAX) - turn).max(0) as usize)
        .run_at_timestamp(not_before as u64)
        .build();
    match transaction {
        Transaction::Sqlite(inner) => sqlite::push_tasks(&mut **inner, QUEUE, &[task]).await.map_err(failed)?,
        Transaction::Postgres(inner) => postgres::push_tasks(&mut **inner, QUEUE, vec![task]).await.map_err(failed)?,
    }
    Ok(ticket)
}

pub(super) async fn remove(transaction: &mut Transaction, ticket: &str) -> Result<()> {
    transaction.execute(&format!("DELETE FROM {} WHERE id = $1", table(transaction)), values![ticket]).await.map(drop)
}

/// Says that `worker` is alive. The first time, that also registers it.
pub(super) async fn send_heartbeat(transaction: &mut Transaction, worker: &str) -> Result<()> {
    let worker = WorkerContext::new(worker);
    match transaction {
        Transaction::Sqlite(inner) => {
            let config = apalis_sqlite::Config::default().queue(QUEUE);
            if sqlite::keep_alive(&mut **inner, &config, &worker).await.is_err() {
                sqlite::register_worker(&mut **inner, &config, &worker, QUEUE).await?;
            }
        }
        Transaction::Postgres(inner) => {
            if postgres::keep_alive(&mut **inner, QUEUE, &worker).await.is_err() {
                let long_ago = Default::default();
                postgres::register_worker(&mut **inner, QUEUE, &worker, &long_ago, QUEUE).await.map_err(failed)?;
                postgres::keep_alive(&mut **inner, QUEUE, &worker).await.map_err(failed)?;
            }
        }
    }
    Ok(())
}

/// Takes back the tasks of each worker that has been `silent` for this long, and returns how many those are.
pub(super) async fn take_back(transaction: &mut Transaction, silent: Duration) -> Result<u64> {
    let seconds = silent.as_secs();
    match transaction {
        Transaction::Sqlite(inner) => {
            Ok(sqlite::reenqueue_orphaned(&mut **inner, seconds as i64, QUEUE, &WorkerFilter::None).await?)
        }
        Transaction::Postgres(inner) => {
            postgres::reenqueue_orphaned(&mut **inner, QUEUE, seconds).await.map_err(failed)
        }
    }
}

/// Hands up to `count` tasks to `worker`, and returns the ids of their jobs.
pub(super) async fn take(transaction: &mut Transaction, worker: &str, count: usize) -> Result<Vec<i64>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let worker = WorkerContext::new(worker);
    let tasks: Vec<Task<Vec<u8>>> = match transaction {
        Transaction::Sqlite(inner) => {
            let config = apalis_sqlite::Config::default().queue(QUEUE).batch_size(count);
            sqlite::fetch_next(&mut **inner, &config, &worker).await.map_err(failed)?
        }
        Transaction::Postgres(inner) => {
            let config = apalis_postgres::Config::default().queue(QUEUE).batch_size(count);
            postgres::fetch_next(&mut **inner, &config, &worker).await.map_err(failed)?
        }
    };
    tasks.iter().map(|task| serde_json::from_slice(&task.args).map_err(failed)).collect()
}
