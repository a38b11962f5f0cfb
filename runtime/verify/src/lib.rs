//! Tests a patch in WASI and judges the result.
//!
//! A [`Verifier`] runs a project's tests once as they are, and compares each patch with that,
//! test by test. Both sides run in the sandbox, so what WASI cannot do counts for neither.

mod journal;
mod judge;
pub mod python;
mod runner;
mod suite;
mod verifier;

pub use runner::{FileRole, Progress, RUNNERS, Runner, Tools};
pub use verifier::{Options, Verifier};

/// Why a patch could not be tested. A patch that was tested has a status instead.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The patch is not a patch.
    #[error("{0}")]
    MalformedPatch(String),
    /// A runner could not be set up.
    #[error("cannot set up the {runner} runner: {reason}")]
    Install {
        /// Its name.
        runner: &'static str,
        /// What went wrong, and what to do.
        reason: String,
    },
    /// The sandbox cannot be used.
    #[error(transparent)]
    Sandbox(#[from] palisade_sandbox::Error),
    /// The repository cannot be read.
    #[error(transparent)]
    Repository(#[from] palisade_change::Error),
}

impl From<palisade_sandbox::cache::CacheError> for Error {
    fn from(error: palisade_sandbox::cache::CacheError) -> Self {
        Self::Sandbox(error.into())
    }
}
