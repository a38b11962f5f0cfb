//! Why the service cannot start, or cannot do one thing. No message holds a credential.

use std::path::{Path, PathBuf};

/// Why the service cannot start, or cannot do one thing.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A variable, flag or setting that the operator must mend.
    #[error("{0}")]
    Setup(String),
    /// The settings file has a mistake.
    #[error(transparent)]
    File(#[from] palisade_policy::toml_file::Mistake),
    /// A review could not be made under these settings.
    #[error(transparent)]
    App(#[from] palisade_app::Error),
    /// The forge did not do as it was asked.
    #[error(transparent)]
    Forge(#[from] palisade_forge::Error),
    /// A task's agent did not get its work done.
    #[error("{0}")]
    Stopped(String),
    /// A repository could not be fetched.
    #[error("cannot fetch from the forge: {0}")]
    Fetch(String),
    /// The database cannot be used just now.
    #[error("cannot use the database: {0}")]
    Database(#[from] sqlx::Error),
    /// A file or folder cannot be used.
    #[error("cannot use {}: {cause}", path.display())]
    Disk {
        /// Which.
        path: PathBuf,
        /// Why.
        cause: std::io::Error,
    },
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn setup(message: impl ToString) -> Self {
        Self::Setup(message.to_string())
    }

    /// For `map_err`: names the path that an error is about.
    pub(crate) fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Disk { path: path.to_owned(), cause }
    }

    /// Whether trying again later may succeed with nothing mended.
    pub(crate) fn may_pass(&self) -> bool {
        use palisade_app::Error as App;
        use palisade_forge::Error::Down;
        matches!(
            self,
            Self::Forge(Down(_))
                | Self::App(App::Forge(Down(_)) | App::Task(palisade_task::Error::Forge(Down(_))))
                | Self::Fetch(_)
                | Self::Database(_)
                | Self::Disk { .. }
        )
    }
}
