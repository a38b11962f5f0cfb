//! The settings in force, which start as the operator's, and the runners and models that follow from them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use palisade_agent::Instruction;
use palisade_environment::Environment;
use palisade_gateway::settings::{ModelSettings, ProviderSettings, Routes};
use palisade_gateway::{Answerer, Caps, Gateway, Meter, Routing};
use palisade_policy::{Policy, toml_file};
use palisade_verify::{CustomRunner, RootSettings, Runner};

use super::file::{self, Budget, OperatorFile, Pinned, Review};
use crate::error::Result;
use crate::mending::Mended;

/// Which models a run uses.
#[derive(Debug, Clone, Default)]
pub enum ModelChoice {
    /// Those of the settings, or else those that a key in the environment suggests.
    #[default]
    Configured,
    /// This one for every class.
    One(String),
    /// No provider, but this in its place.
    Answerer(Arc<dyn Answerer>),
    /// No model at all, whatever is configured.
    None,
}

/// The settings in force.
pub struct Settings {
    /// The policy, tightened by the repository's.
    pub policy: Policy,
    /// What was ignored, and why.
    pub notes: Vec<String>,
    /// A folder of dependencies for tests.
    pub deps: Option<PathBuf>,
    /// Arguments for the test framework.
    pub test_arguments: Vec<String>,
    /// Whether every test runs with and without each patch.
    pub all_tests: bool,
    /// Whether the operator wants tests to run natively.
    pub native: bool,
    /// The folders that native tests may read, and take programs from.
    pub toolchains: Vec<PathBuf>,
    /// What the operator says of test roots.
    pub operators_roots: Vec<RootSettings>,
    /// What the repository says of other test roots.
    pub repository_roots: Vec<RootSettings>,
    /// What every call to a provider must pass, where many runs share budgets.
    pub meter: Option<Arc<dyn Meter>>,
    /// The operator's environment. It has the providers' keys, and says where the toolchains are.
    pub(crate) environment: Environment,
    pub(crate) mended: Mended,
    pub(crate) agents: BTreeMap<String, Pinned>,
    pub(crate) codex_dirs: Vec<PathBuf>,
    pub(crate) budget: Budget,
    pub(crate) review: Review,
    pub(crate) instructions: Vec<Instruction>,
    pub(super) models: BTreeMap<String, ModelSettings>,
    pub(super) routes: Option<Routes>,
    /// The keys that a repository may not set.
    pub(super) locked: Vec<String>,
    providers: BTreeMap<String, ProviderSettings>,
    runners: Vec<CustomRunner>,
}

impl Settings {
    /// Reads the operator's file, if there is one, and the policy that `policy` or the file names.
    pub fn operator(environment: &Environment, path: Option<&Path>, policy: Option<&str>) -> Result<Self> {
        let file: OperatorFile = match path {
            Some(path) => file::parse(&path.display().to_string(), &toml_file::read(path)?)?,
            None => OperatorFile::default(),
        };
        // Paths in the file start from its own folder.
        let dir = path.and_then(Path::parent).unwrap_or(Path::new(""));
        let policy = match policy {
            Some(policy) => Policy::load(policy, Path::new(""))?,
            None => Policy::load(file.policy.as_deref().unwrap_or("default"), dir)?,
        };
        let mut agents = file.agents.unwrap_or_default();
        for path in agents.values_mut().filter_map(|agent| agent.path.as_mut()) {
            *path = dir.join(&path);
        }
        let mut providers = file.providers.unwrap_or_default();
        for path in providers.values_mut().filter_map(|provider| provider.ca_file.as_mut()) {
            *path = dir.join(&path);
        }
        let mut runners = Vec::new();
        for (name, mut runner) in file.runners.unwrap_or_default() {
            runner.name = name;
            runner.command = dir.join(&runner.command);
            runners.push(runner);
        }
        Ok(Self {
            policy,
            notes: Vec::new(),
            deps: file.tests.deps.map(|deps| dir.join(deps)),
            test_arguments: file.tests.arguments.unwrap_or_default(),
            all_tests: file.tests.all.unwrap_or_default(),
            native: file.tests.native.unwrap_or_default(),
            toolchains: file.tests.toolchains.iter().flatten().map(|folder| dir.join(folder)).collect(),
            operators_roots: file.tests.roots.into_iter().flatten().map(toml::Spanned::into_inner).collect(),
            repository_roots: Vec::new(),
            meter: None,
            environment: environment.clone(),
            mended: Mended::default(),
            agents,
            codex_dirs: file.codex.iter().flatten().map(|codex| dir.join(codex)).collect(),
            budget: file.budget,
            review: file.review,
            instructions: file.instructions,
            models: file.models.unwrap_or_default(),
            routes: file.routing.or_else(|| Routing::automatic(environment)),
            locked: file.locked.unwrap_or_default(),
            providers,
            runners,
        })
    }

    /// The operator's runners, and then the built-in ones that they do not replace.
    pub fn runners(&self) -> Vec<Runner> {
        let own = self.runners.iter().map(Runner::from);
        let is_kept = |runner: &Runner| self.runners.iter().all(|own| own.name != runner.name());
        own.chain(palisade_verify::built_in_runners().into_iter().filter(is_kept)).collect()
    }

    /// The gateway for `choice`, unless that comes to no model.
    pub fn gateway(&self, choice: &ModelChoice) -> Result<Option<Arc<Gateway>>> {
        let caps = Caps { tokens: self.budget.tokens, usd: self.budget.usd };
        let routes = match choice {
            ModelChoice::Configured => self.routes.clone().filter(|routes| routes.models().next().is_some()),
            ModelChoice::One(model) => Some(Routes { standard: vec![model.clone()], ..Routes::default() }),
            ModelChoice::Answerer(answerer) => {
                return Ok(Some(Arc::new(Gateway::new(Routing::to(answerer.clone()), caps)?)));
            }
            ModelChoice::None => None,
        };
        let Some(routes) = routes else { return Ok(None) };
        let routing = Routing::new(&routes, &self.providers, &self.models, &self.environment)?;
        Ok(Some(Arc::new(Gateway::new(routing, caps)?.metered_by(self.meter.clone()))))
    }
}
