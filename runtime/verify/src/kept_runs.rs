//! Keeps runs of a tree's tests in the cache, under a digest of all that their results depend on.
//!
//! A run is kept for the day on which it was made, since tests may read the date. One that met a limit, a hang or a
//! missing package is not kept, since that may not happen again.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use palisade_change::View;
use palisade_report::Denial;
use palisade_sandbox::cache::{Cache, Namespace};
use serde::{Deserialize, Serialize};

use crate::inputs::SharedInputs;
use crate::results::{Gap, Selection, Suite, TestResult};
use crate::roots::TestRoot;

/// The longest that a second run of some tests is kept. It is all that shows that they still fail without a patch.
const SECOND_RUN_SECONDS: u64 = 15 * 60;

/// The runs of one root in one tree. No failure of the cache is an error: the tests then run.
#[derive(Clone)]
pub(crate) struct KeptRuns {
    cache: Arc<Cache>,
    key: blake3::Hash,
}

/// What a run without a patch shows.
#[derive(Serialize, Deserialize)]
struct Stored {
    /// In the order in which they ran.
    results: Vec<TestResult>,
    runtime: String,
    helpers: BTreeSet<String>,
    accounted_for: BTreeSet<String>,
    shadows: BTreeSet<String>,
    denials: Vec<Denial>,
    longest_step: Duration,
}

impl KeptRuns {
    /// `view` has the generated files too, and `environment` is the identity of what runs the tests.
    pub(crate) fn of(shared: &SharedInputs, root: &TestRoot, view: &View, environment: &str) -> Option<Self> {
        let sandbox = &shared.tools.sandbox;
        let day = UNIX_EPOCH.elapsed().ok()?.as_secs() / 86_400;
        let settings =
            (&root.folder, &root.nested, &root.arguments, root.oldest_version, &root.settings.env, &shared.limits);
        let inputs =
            format!("{day} {} {environment} {settings:?} {}", sandbox.build_stamp().ok()?, view.identity().ok()?);
        Some(Self { cache: sandbox.cache().ok()?, key: blake3::hash(inputs.as_bytes()) })
    }

    fn name(&self, selection: Selection) -> String {
        let period = selection.only.map(|_| UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / SECOND_RUN_SECONDS);
        format!("tests {} {period:?} {:?} {:?}", self.key, selection.only, selection.left_out)
    }

    pub(crate) fn get(&self, selection: Selection) -> Option<Suite> {
        let stored = serde_json::from_slice(&self.cache.get(Namespace::Results, &self.name(selection))?).ok()?;
        let Stored { results, runtime, helpers, accounted_for, shadows, denials, longest_step } = stored;
        let mut suite = Suite { runtime, helpers, accounted_for, shadows, denials, longest_step, ..Suite::default() };
        for result in results {
            suite.record(result);
        }
        Some(suite)
    }

    pub(crate) fn put(&self, selection: Selection, suite: &Suite) {
        let may_pass = |test: &TestResult| matches!(test.gap, Some(Gap::Package | Gap::Limit));
        if suite.cut_short.is_some() || suite.results.values().any(may_pass) {
            return;
        }
        let Suite { results, runtime, helpers, accounted_for, shadows, denials, longest_step, .. } = suite.clone();
        let mut results: Vec<TestResult> = results.into_values().collect();
        results.sort_by_key(|result| result.position);
        // A hang or a crash has no name in JSON, so a run with one is not kept either.
        if let Ok(json) =
            serde_json::to_vec(&Stored { results, runtime, helpers, accounted_for, shadows, denials, longest_step })
        {
            let _ = self.cache.put(Namespace::Results, &self.name(selection), &json);
        }
    }
}
