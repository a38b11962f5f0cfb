//! What all parts of one instance share.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use palisade_environment::Environment;
use tokio::sync::Notify;

use crate::data::DataFolder;
use crate::error::{Error, Result};
use crate::forge_access::ForgeAccess;
use crate::protocol::TeamFlags;
use crate::settings::Settings;
use crate::store::Database;

const PAUSE_FOR_DATABASE: Duration = Duration::from_millis(500);

pub(crate) struct Context {
    /// The name of this run of this instance. No other ever has it.
    pub worker: String,
    pub settings: Settings,
    pub team: TeamFlags,
    pub database: Database,
    pub data: DataFolder,
    pub forge: ForgeAccess,
    /// The `palisade` binary.
    pub program: PathBuf,
    /// What the process of each job inherits.
    pub job_environment: Environment,
    /// Brings the next heartbeat forward, because there may be a job to take or to end.
    pub wake: Notify,
    /// When the database last took a heartbeat.
    pub last_heartbeat: Mutex<Instant>,
}

impl Context {
    pub(crate) fn scratch(&self) -> PathBuf {
        self.data.scratch().join(&self.worker)
    }
}

/// Does `step` until the database is there to take it. The step must be one that can be repeated.
pub(super) async fn once_the_database_is_up<T, Step: Future<Output = Result<T>>>(step: impl Fn() -> Step) -> Result<T> {
    loop {
        match step().await {
            Err(Error::Database(error)) if !is_permanent(&error) => tokio::time::sleep(PAUSE_FOR_DATABASE).await,
            result => return result,
        }
    }
}

/// Whether the database refuses the statement itself. PostgreSQL's codes for that start with these classes.
fn is_permanent(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|error| error.code()).unwrap_or_default();
    code.len() == 5 && ["22", "23", "42", "54"].iter().any(|class| code.starts_with(class))
}
