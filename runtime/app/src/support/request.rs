//! Makes the request that `palisade-review` takes. Each use case then lays its own wishes over it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use palisade_agent::TestsWanted;
use palisade_change::Change;
use palisade_review::custom::{self, Loaded};
use palisade_review::{LinterResults, Request};

use super::testing;
use crate::caller::{Caller, Release};
use crate::error::Result;
use crate::options::{Team, Testing};

/// A request for a first review of `change`, which keeps nothing. With `fix`, it also runs the tests, and proves and fixes findings.
pub(crate) async fn for_change(caller: &Caller, change: Change, team: &Team, fix: Option<&Testing>) -> Result<Request> {
    let mut settings = team.operator.settings(caller)?.for_change(&change)?;
    let sandbox = testing::tools(caller, &settings).sandbox;
    let Loaded { agents, identity } = custom::load_for_change(&team.agents, &mut settings, &change, &sandbox).await?;
    let testing = match fix {
        Some(wanted) => Some(testing::options(&change.repo, &settings, wanted, &sandbox).await?),
        None => None,
    };
    // What could not be proved in WASI may be natively, so such a review does not build on the other kind.
    let backend = if testing.as_ref().is_some_and(|options| options.native.is_some()) { "native" } else { "" };
    let Release { version, built_in_digest, .. } = caller.release;
    let progress = caller.progress.clone();
    Ok(Request {
        change,
        started: Instant::now(),
        settings,
        models: team.models.clone(),
        agents,
        code: format!("{version}{built_in_digest}{identity}{backend}"),
        built_in: built_in_digest.into(),
        linters: Vec::new(),
        previous: None,
        disputes: Vec::new(),
        cache: false,
        issues: Vec::new(),
        describe: false,
        skipped: None,
        tests: if testing.is_some() { TestsWanted::IfPossible } else { TestsWanted::No },
        fix: testing.is_some(),
        testing,
        replies: None,
        recording: None,
        only: None,
        rewrite: None,
        sandbox,
        observer: Arc::new(move |event| progress.show(&event)),
    })
}

/// The results in the SARIF `files`.
pub(crate) fn linters(files: &[PathBuf]) -> Result<Vec<LinterResults>> {
    files.iter().map(|path| Ok(LinterResults::read(path)?)).collect()
}
