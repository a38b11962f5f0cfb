//! Connects to either kind of database, and runs statements on it.
//!
//! Transactions that write take turns, on all instances. They are short, and that way each can read, decide and
//! write without a race. One that has committed is on disk.

use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use sqlx::pool::PoolOptions;
use sqlx::postgres::{PgConnectOptions, PgRow};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteRow, SqliteSynchronous};
use sqlx::{AssertSqlSafe, FromRow, PgPool, Pool, Postgres, Sqlite, SqlitePool};

use crate::error::{Error, Result};

const WAIT_FOR_CONNECTION: Duration = Duration::from_secs(5);
const READERS: u32 = 4;
/// The time limits keep an instance that has frozen from holding up the others. The lock's number is arbitrary.
const BEGIN_WRITING_POSTGRES: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '15s'; \
    SET LOCAL lock_timeout = '30s'; SELECT pg_advisory_xact_lock(7061616973)";

/// It is cheap to clone. The writer's pool has one connection, for which callers wait in order.
#[derive(Clone)]
pub(crate) enum Database {
    Sqlite { writer: SqlitePool, readers: SqlitePool },
    Postgres { writer: PgPool, readers: PgPool },
}

/// It is rolled back unless it is committed.
pub(crate) enum Transaction {
    Sqlite(sqlx::Transaction<'static, Sqlite>),
    Postgres(sqlx::Transaction<'static, Postgres>),
}

/// What stands for `$1`, `$2` and so on in a statement.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Integer(i64),
    Real(f64),
    Text(&'a str),
}

/// A list of [`Value`]s, from numbers and borrowed texts.
macro_rules! values {
    ($($value:expr),* $(,)?) => { &[$(crate::store::database::Value::from($value)),*] };
}
pub(super) use values;

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<f64> for Value<'_> {
    fn from(number: f64) -> Self {
        Self::Real(number)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text)
    }
}

/// A type that a row of either database can be read into.
pub(crate) trait Row: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin {}

impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin> Row for T {}

impl Database {
    /// The database at `url`, or else SQLite in the file `default`. No connection is made yet.
    pub(crate) fn at(url: Option<&str>, default: &Path) -> Result<Self> {
        let options = match url.map(|url| (url, url.split(':').next().unwrap_or_default())) {
            None => SqliteConnectOptions::new().filename(default),
            Some((url, "sqlite")) if !url.contains("memory") => SqliteConnectOptions::from_str(url)?,
            Some((url, "postgres" | "postgresql")) => {
                let options = PgConnectOptions::from_str(url)?;
                return Ok(Self::Postgres { writer: pool(options.clone(), 1), readers: pool(options, READERS) });
            }
            Some(_) => return Err(Error::setup("--database takes postgres://USER:PASSWORD@HOST/NAME, or sqlite:FILE")),
        };
        let options = options.create_if_missing(true).journal_mode(SqliteJournalMode::Wal);
        // Deleted reports hold source code, so they are overwritten.
        let options = options.synchronous(SqliteSynchronous::Full).pragma("secure_delete", "on");
        Ok(Self::Sqlite { writer: pool(options.clone(), 1), readers: pool(options, READERS) })
    }

    pub(crate) async fn write(&self) -> Result<Transaction> {
        Ok(match self {
            Self::Sqlite { writer, .. } => Transaction::Sqlite(writer.begin_with("BEGIN IMMEDIATE").await?),
            Self::Postgres { writer, .. } => Transaction::Postgres(writer.begin_with(BEGIN_WRITING_POSTGRES).await?),
        })
    }

    /// A transaction that only reads, and so waits for no other.
    pub(crate) async fn read(&self) -> Result<Transaction> {
        Ok(match self {
            Self::Sqlite { readers, .. } => Transaction::Sqlite(readers.begin().await?),
            Self::Postgres { readers, .. } => Transaction::Postgres(readers.begin().await?),
        })
    }

    /// Closes every connection. SQLite is then one whole file.
    pub(crate) async fn close(&self) {
        match self {
            Self::Sqlite { writer, readers } => {
                readers.close().await;
                writer.close().await;
            }
            Self::Postgres { writer, readers } => {
                readers.close().await;
                writer.close().await;
            }
        }
    }
}

fn pool<Kind: sqlx::Database>(options: <Kind::Connection as sqlx::Connection>::Options, size: u32) -> Pool<Kind> {
    PoolOptions::new().max_connections(size).acquire_timeout(WAIT_FOR_CONNECTION).connect_lazy_with(options)
}

/// Binds `$values` to `$query`. The two databases' queries have no trait in common for that.
macro_rules! bound {
    ($query:expr, $values:expr) => {
        $values.iter().fold($query, |query, value| match *value {
            Value::Integer(number) => query.bind(number),
            Value::Real(number) => query.bind(number),
            // PostgreSQL refuses a text with this character.
            Value::Text(text) => query.bind(text.replace('\0', "\u{fffd}")),
        })
    };
}

/// The text of a statement is always the program's own. All else goes into its values.
impl Transaction {
    /// Runs a statement, and returns how many rows it changed.
    pub(crate) async fn execute(&mut self, statement: &str, values: &[Value<'_>]) -> Result<u64> {
        let statement = AssertSqlSafe(statement);
        Ok(match self {
            Self::Sqlite(inner) => bound!(sqlx::query(statement), values).execute(&mut **inner).await?.rows_affected(),
            Self::Postgres(inner) => {
                bound!(sqlx::query(statement), values).execute(&mut **inner).await?.rows_affected()
            }
        })
    }

    pub(crate) async fn rows<T: Row>(&mut self, statement: &str, values: &[Value<'_>]) -> Result<Vec<T>> {
        let statement = AssertSqlSafe(statement);
        Ok(match self {
            Self::Sqlite(inner) => bound!(sqlx::query_as(statement), values).fetch_all(&mut **inner).await?,
            Self::Postgres(inner) => bound!(sqlx::query_as(statement), values).fetch_all(&mut **inner).await?,
        })
    }

    pub(crate) async fn row<T: Row>(&mut self, statement: &str, values: &[Value<'_>]) -> Result<Option<T>> {
        Ok(self.rows(statement, values).await?.pop())
    }

    /// The one number that a statement selects, or 0 if it selects none.
    pub(crate) async fn number(&mut self, statement: &str, values: &[Value<'_>]) -> Result<i64> {
        let row: Option<(Option<i64>,)> = self.row(statement, values).await?;
        Ok(row.and_then(|(number,)| number).unwrap_or(0))
    }

    pub(crate) async fn commit(self) -> Result<()> {
        match self {
            Self::Sqlite(inner) => inner.commit().await?,
            Self::Postgres(inner) => inner.commit().await?,
        }
        Ok(())
    }
}
