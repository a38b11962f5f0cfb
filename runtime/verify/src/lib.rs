//! Tests a patch, in WASI or natively, and judges the result.
//!
//! A [`Verifier`] runs a project's tests once as they are, which is the *baseline*, and compares
//! each patch with that, test by test. What could not be run is unknown: it never counts for a
//! patch, and never against it. Every result is masked before it leaves this crate.
//!
//! Each language is a [`Runner`] of three separate parts, and `languages` lists them:
//!
//! | Module | Answers |
//! | --- | --- |
//! | `roots` | Where are its projects, and which dependencies and settings are each one's own? |
//! | `conventions` | What is a test, what configures tests, and what imports what? |
//! | `backend` | How is a suite run? It returns results, and knows nothing of patches. |
//!
//! `discovery` finds the projects that have tests, which are the *roots*. A `harness` runs those of one
//! language as one suite. The `judgement` of a patch, and `proving` a finding with a test, are the same for all languages.
//! So are `change_tests`, which compares the tests of a change's base and head, and `snippets`, which does that for a few lines of code.

mod backend;
mod change_tests;
mod conventions;
mod custom;
mod discovery;
mod error;
mod files;
mod generated;
mod harness;
mod ini;
mod inputs;
mod judgement;
mod kept_runs;
mod languages;
mod machine_slots;
mod options;
mod parser;
mod paths;
mod project_tests;
mod proving;
mod remedies;
mod results;
mod root_tests;
mod roots;
mod runner;
mod snippets;
mod survey;
pub mod toolchain;
mod tools;
mod verifier;

pub use backend::NativeOptions;
pub use backend::component::Component;
pub use backend::javascript::JAVASCRIPT;
pub use backend::python::PYTHON;
pub use change_tests::{FailingTests, Restorable, TestedChange};
pub use custom::CustomRunner;
pub use error::{Error, InstallError, SetupError};
pub use languages::built_in_runners;
pub use options::Options;
pub use parser::serve_parser;
pub use paths::is_prose;
pub use proving::Claim;
pub use roots::{RootMistake, RootSettings};
pub use runner::Runner;
pub use snippets::{Comparison, SnippetRun};
pub use survey::{Cause, RootSurvey, main_line};
pub use tools::{Progress, Tools};
pub use verifier::{TestRecord, Verifier};

/// Reads any bytes as a runner's journal.
#[cfg(fuzzing)]
pub fn fuzz_journal(journal: &[u8]) {
    let events = backend::journal::events(journal, "").collect();
    backend::journal::replay(events, std::time::Duration::from_secs(1), &mut results::Suite::default());
}
