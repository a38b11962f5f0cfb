//! Brings a database to the schema of this release.
//!
//! The schema's version is the number of migrations that it has had. A released migration is never edited.

use super::database::{Database, Transaction, values};
use super::queue;
use crate::error::{Error, Result};

const MIGRATIONS: [&str; 1] = [include_str!("../../migrations/1.sql")];

pub(crate) async fn migrate(database: &Database) -> Result<()> {
    let mut transaction = database.write().await?;
    transaction.execute("CREATE TABLE IF NOT EXISTS palisade_schema (version BIGINT PRIMARY KEY)", &[]).await?;
    let version = transaction.number("SELECT MAX(version) FROM palisade_schema", &[]).await?;
    if version > MIGRATIONS.len() as i64 {
        return Err(Error::setup(format!(
            "the database has version {version} of the schema, and this release knows only {}; \
             run the later release, or restore a backup",
            MIGRATIONS.len()
        )));
    }
    for (number, migration) in (1_i64..).zip(MIGRATIONS).skip(version as usize) {
        match &mut transaction {
            Transaction::Sqlite(inner) => _ = sqlx::raw_sql(migration).execute(&mut **inner).await?,
            Transaction::Postgres(inner) => _ = sqlx::raw_sql(migration).execute(&mut **inner).await?,
        }
        transaction.execute("INSERT INTO palisade_schema (version) VALUES ($1)", values![number]).await?;
    }
    transaction.commit().await?;
    queue::migrate(database).await
}
