//! What the host examines a change with, before any agent runs and on their behalf: the index and the verifier.

use std::sync::Arc;
use std::time::{Duration, Instant};

use palisade_agent::{Event, Observer, Role};
use palisade_change::View;
use palisade_index::Index;
use palisade_sandbox::Sandbox;
use palisade_verify::{Options, Tools, Verifier};

use crate::error::Result;
use crate::subject::Subject;

const DEFAULT_TIME: Duration = Duration::from_secs(3600);

pub(crate) struct Instruments {
    pub sandbox: Arc<Sandbox>,
    pub observer: Observer,
    pub index: Arc<Index>,
    /// There is one if the project's code is to run.
    pub verifier: Option<Arc<Verifier>>,
    /// When the review's time is up.
    pub deadline: Instant,
}

impl Instruments {
    /// Starts nothing yet. The review's time counts from `started`.
    pub(crate) fn new(subject: &Subject, sandbox: Arc<Sandbox>, observer: Observer, started: Instant) -> Result<Self> {
        let deadline = started + subject.settings.budget.time.map_or(DEFAULT_TIME, |time| time.0);
        let cache = subject.store.as_ref().map(|store| store.0.clone());
        let index = Arc::new(Index::new(subject.change().head.clone(), sandbox.clone(), cache));
        let verifier = subject.testing.as_ref().map(|options| verifier(subject, options, &sandbox, &observer));
        Ok(Self { verifier: verifier.transpose()?.map(Arc::new), sandbox, observer, index, deadline })
    }
}

fn verifier(subject: &Subject, options: &Options, sandbox: &Arc<Sandbox>, observer: &Observer) -> Result<Verifier> {
    // What tests print goes to the models of provers, fixers and most other agents, so tests see only what all of those may.
    let readers = subject.agents.iter().filter(|agent| matches!(agent.role, Role::Prover | Role::Fixer));
    let mut views: Vec<View> = readers.map(|agent| subject.material.view_for(&agent.name)).collect();
    views.push(subject.material.common_view());
    let view = View::new(subject.change().head.clone(), move |path| views.iter().any(|view| view.hides(path)));
    let observer = observer.clone();
    let tools = Tools {
        sandbox: sandbox.clone(),
        progress: Arc::new(move |text| observer(Event::Progress(text))),
        environment: subject.settings.environment.clone(),
    };
    Ok(Verifier::new(tools, view, subject.material.policy.code().limits, options.clone())?)
}
