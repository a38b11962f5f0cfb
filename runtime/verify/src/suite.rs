//! Runs a test suite to its end. A test that hangs or crashes costs an instance, and the rest go
//! on in a new one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use palisade_change::View;
use palisade_report::Denial;
use palisade_sandbox::policy::Limits;
use palisade_sandbox::{self as sandbox, Entry, Finished, Journal, Mount, NoHost, Program, Run, Sandbox, Tree};

use crate::Error;
use crate::journal::{self, Event, Outcome, Plan, TestResult};
use crate::runner::OneFile;

const MAX_INSTANCES: usize = 25;
const MAX_HANGS: usize = 3;

/// What one run of a suite showed.
#[derive(Debug, Clone, Default)]
pub(crate) struct Suite {
    pub results: BTreeMap<String, TestResult>,
    /// Why some tests may not have had their turn.
    pub cut_short: Option<String>,
    pub denials: Vec<Denial>,
    /// The longest that it can have gone without a sign of life.
    pub longest_step: Duration,
}

impl Suite {
    /// The result of a test or, if it never ran, of the file or folder that did not load.
    pub(crate) fn result_for(&self, id: &str) -> Option<&TestResult> {
        let file = id.split("::").next().unwrap_or_default();
        let holders = palisade_report::path_and_parents(file).chain([".", ""]);
        self.results
            .get(id)
            .or_else(|| holders.filter_map(|holder| self.results.get(holder)).find(|result| result.loading))
    }

    pub(crate) fn outcome(&self, id: &str) -> Option<Outcome> {
        self.result_for(id).map(|result| result.outcome)
    }

    /// Of two results under one id, the worse stands.
    fn record(&mut self, result: TestResult) {
        if self.results.get(&result.id).is_none_or(|earlier| earlier.outcome < result.outcome) {
            self.results.insert(result.id.clone(), result);
        }
    }
}

/// All that stays the same between the runs for one project.
pub(crate) struct Bench {
    pub sandbox: Arc<Sandbox>,
    pub program: Program,
    pub limits: Limits,
    pub arguments: Vec<String>,
    pub dependencies: Option<Arc<dyn Tree>>,
    /// Each instance takes a core and may take all its memory.
    pub slots: tokio::sync::Semaphore,
}

#[derive(Clone, Copy)]
pub(crate) struct Selection<'a> {
    pub only: Option<&'a [String]>,
    pub patience: Duration,
    pub data_files: bool,
}

impl Bench {
    #[tracing::instrument(name = "test_run", skip_all)]
    pub(crate) async fn run(&self, view: &View, selection: Selection<'_>) -> Result<Suite, Error> {
        let _slot = self.slots.acquire().await;
        let mut suite = Suite::default();
        let mut hangs = 0;
        for _ in 0..MAX_INSTANCES {
            let (known, started) = (suite.results.len(), Instant::now());
            let (finished, events) = self.instance(view, selection, &suite).await?;
            let (mut running, mut code, mut outside_tests) = (None, None, started.elapsed());
            for event in events {
                match event {
                    Event::Start { id } => running = Some(id),
                    Event::Idle {} => running = None,
                    Event::Result(result) => {
                        let took =
                            Duration::try_from_secs_f64(result.seconds).unwrap_or_default().min(started.elapsed());
                        (running, outside_tests) = (None, outside_tests.saturating_sub(took));
                        suite.longest_step = suite.longest_step.max(took);
                        suite.record(result);
                    }
                    Event::End { code: ended } => code = Some(ended),
                }
            }
            suite.longest_step = suite.longest_step.max(outside_tests);
            finished.denials.iter().for_each(|denial| denial.clone().add_to(&mut suite.denials));

            let (outcome, what) = describe(&finished.outcome);
            let limit_was_shared = suite.results.len() > known
                && matches!(finished.outcome, sandbox::Outcome::OutOfFuel | sandbox::Outcome::OutOfMemory);
            match (running, code) {
                // Passed, failed, or nothing to run.
                (None, Some(0 | 1 | 5)) => return Ok(suite),
                (None, _) => {
                    let explained = suite.results.contains_key("");
                    suite.cut_short = (!explained).then(|| {
                        format!("the test run {}", last_words(&finished, if code.is_some() { "stopped" } else { what }))
                    });
                    return Ok(suite);
                }
                // The tests before it used up some of the limit, so it gets a turn with all of it.
                (Some(_), _) if limit_was_shared => {}
                (Some(id), _) => suite.record(TestResult {
                    loading: !id.contains("::"),
                    ..TestResult::new(&id, outcome, format!("it {what}"))
                }),
            }
            hangs += usize::from(outcome == Outcome::Hung);
            if hangs == MAX_HANGS || finished.denials.iter().any(|denial| denial.key.as_deref() == Some("time")) {
                break;
            }
        }
        suite.cut_short = Some("the tests ran out of time, or too many of them hung or crashed".into());
        Ok(suite)
    }

    async fn instance(
        &self,
        view: &View,
        selection: Selection<'_>,
        so_far: &Suite,
    ) -> Result<(Finished, Vec<Event>), Error> {
        let nonce = format!(
            "{:016x}",
            getrandom::u64().map_err(|error| sandbox::Error::from(std::io::Error::other(error.to_string())))?
        );
        let journal = Journal { path: "/journal/events".into(), patience: selection.patience };
        let plan = Plan {
            journal: &journal.path,
            nonce: &nonce,
            arguments: &self.arguments,
            only: selection.only,
            done: so_far.results.keys().map(String::as_str).collect(),
            data_files: selection.data_files,
        };
        let plan = OneFile {
            name: "plan.json".into(),
            contents: serde_json::to_vec(&plan).expect("a plan is plain data").into(),
        };
        let work = Mount { at: "work", tree: Some(Arc::new(view.clone())), writable: true };
        let mut mounts = vec![
            work,
            Mount::empty("tmp"),
            Mount::empty("journal"),
            Mount { at: "plan", tree: Some(Arc::new(plan)), writable: true },
        ];
        mounts.extend(self.dependencies.clone().map(|tree| Mount::read_only("deps", tree)));
        let run = Run {
            program: self.program.clone(),
            entry: Entry::Function("run".into()),
            limits: self.limits.clone(),
            args: ["runner", "suite", "/plan/plan.json"].map(String::from).into(),
            mounts,
            preopen_root: true,
            journal: Some(journal),
        };
        let finished = self.sandbox.run_alone(run, &mut NoHost).await?;
        let events = journal::events(&finished.journal, &nonce).collect();
        Ok((finished, events))
    }
}

fn describe(outcome: &sandbox::Outcome) -> (Outcome, &'static str) {
    match outcome {
        sandbox::Outcome::TimedOut => (Outcome::Hung, "hung, and was stopped"),
        sandbox::Outcome::OutOfFuel => (Outcome::Hung, "ran out of fuel"),
        sandbox::Outcome::OutOfMemory => (Outcome::Crashed, "ran out of memory"),
        sandbox::Outcome::Exited(_) => (Outcome::Crashed, "ended the process"),
        _ => (Outcome::Crashed, "crashed"),
    }
}

fn last_words(finished: &Finished, what: &str) -> String {
    let output = String::from_utf8_lossy(if finished.stderr.is_empty() { &finished.stdout } else { &finished.stderr });
    let mut lines: Vec<&str> = output.lines().map(str::trim).filter(|line| !line.is_empty()).rev().take(4).collect();
    lines.reverse();
    let words = palisade_change::secrets::mask_text(&lines.join(" / "));
    if words.is_empty() { what.to_owned() } else { format!("{what}: {}", palisade_report::shorten(&words, 500)) }
}
