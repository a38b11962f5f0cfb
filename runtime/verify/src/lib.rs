//! Tests a patch in WASI and judges the result.
//!
//! A [`Verifier`] runs a project's tests once as they are, and compares each patch with that,
//! test by test. Both sides run in the sandbox, so what WASI cannot do counts for neither.

mod compiled;
mod component;
mod custom;
mod go;
mod javascript;
mod journal;
mod journaled;
mod judge;
mod language;
mod proving;
mod python;
mod runner;
mod rust;
mod suite;
pub mod toolchain;
mod verifier;

pub use component::Component;
pub use custom::CustomRunner;
pub use javascript::JAVASCRIPT;
pub use python::PYTHON;
pub use runner::{FileRole, Progress, Runner, Tools, built_in_runners};
pub use verifier::{Options, TestRecord, Verifier};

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
        runner: String,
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

impl Error {
    fn install(runner: &str, reason: String) -> Self {
        Self::Install { runner: runner.to_owned(), reason }
    }
}

impl From<palisade_sandbox::cache::CacheError> for Error {
    fn from(error: palisade_sandbox::cache::CacheError) -> Self {
        Self::Sandbox(error.into())
    }
}
