//! The layout of the folder `--data`. Only the database in it has to be kept.
//!
//! All that comes from one repository is in that repository's own folder. A job holds a shared lock on the
//! folder's lock file while it runs, and whoever removes or repacks the folder holds the exclusive one.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::subject::Repository;

const PAUSE_FOR_LOCK: Duration = Duration::from_millis(15);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct DataFolder(PathBuf);

impl DataFolder {
    /// Makes what is missing of it, for this user alone.
    pub(crate) fn create(path: &Path) -> Result<Self> {
        let data = Self(std::path::absolute(path).map_err(Error::at(path))?);
        for folder in [data.repositories(), data.scratch(), data.slots()] {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(Error::at(&folder))?;
        }
        Ok(data)
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.0.join("palisade.sqlite")
    }

    pub(crate) fn repositories(&self) -> PathBuf {
        self.0.join("repositories")
    }

    /// Has a folder for each instance, in which each of its jobs has one.
    pub(crate) fn scratch(&self) -> PathBuf {
        self.0.join("scratch")
    }

    /// The locks that limit how many runs of tests the machine has at once.
    pub(crate) fn slots(&self) -> PathBuf {
        self.0.join("slots")
    }

    pub(crate) fn of(&self, repository: &Repository) -> RepositoryFolder {
        RepositoryFolder(self.repositories().join(&blake3::hash(repository.key().as_bytes()).to_hex()[..32]))
    }
}

pub(crate) struct RepositoryFolder(pub PathBuf);

impl RepositoryFolder {
    /// It stands beside the folder, so that it outlives it. Its time is that of the last job.
    pub(crate) fn lock_file(&self) -> PathBuf {
        self.0.with_extension("lock")
    }

    pub(crate) fn mirror(&self) -> PathBuf {
        self.0.join("mirror.git")
    }

    /// What a stranger's change leaves in a cache is used for no other pull request.
    pub(crate) fn cache(&self, fork_pull: Option<u64>) -> PathBuf {
        self.0.join(fork_pull.map_or("cache".to_owned(), |number| format!("cache-of-fork-{number}")))
    }
}

/// Waits until `try_lock` succeeds on the file at `path`, which is made or touched first.
pub(crate) async fn lock(path: &Path, try_lock: fn(&File) -> Result<(), TryLockError>) -> Result<File> {
    let file = File::create(path).map_err(Error::at(path))?;
    loop {
        match try_lock(&file) {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(PAUSE_FOR_LOCK).await,
            Err(TryLockError::Error(cause)) => return Err(Error::at(path)(cause)),
        }
    }
}
