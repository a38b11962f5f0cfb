//! All that the service keeps, in SQLite or PostgreSQL.
//!
//! Each statement is written once, in the SQL that both understand. No column is ever null.

mod database;
pub(crate) mod findings;
pub(crate) mod jobs;
mod queue;
pub(crate) mod reviews;
mod schema;
pub(crate) mod spending;
pub(crate) mod statistics;
#[cfg(test)]
mod tests;
pub(crate) mod turns;

pub(crate) use database::Database;
pub(crate) use schema::migrate;
