//! Turns settings and the environment into models that can be called.

mod provider;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use palisade_report::Class;

pub(crate) use provider::Provider;

use crate::BYTES_PER_TOKEN;
use crate::breaker::Breaker;
use crate::settings::{ModelSettings, Presets, ProviderSettings, Routes};

const DEFAULT_CONTEXT: u64 = 128_000;
const DEFAULT_MAX_OUTPUT: u64 = 16_000;

/// Reads a variable of the environment. An empty one counts as unset.
pub(crate) type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Settings that name no usable model.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RoutingError(pub String);

/// A model at a provider.
pub struct Model {
    /// `provider/name`.
    pub id: String,
    pub(crate) name: String,
    pub(crate) provider: Arc<Provider>,
    pub(crate) settings: ModelSettings,
    pub(crate) max_output: u64,
    pub(crate) breaker: Breaker,
    pub(crate) refuses_tools: AtomicBool,
    input_room: AtomicU64,
}

impl Model {
    /// How many bytes a request to it may hold.
    pub fn room(&self) -> u64 {
        self.input_room.load(Ordering::Relaxed)
    }

    /// Notes that the provider refused a request of this size as too long.
    pub(crate) fn overflowed(&self, bytes: u64) {
        self.input_room.fetch_min(bytes.saturating_sub(1), Ordering::Relaxed);
    }

    /// All that decides its replies, and no secret.
    pub(crate) fn identity(&self) -> String {
        format!(
            "{} {} {:?} {:?}",
            self.name,
            self.provider.url,
            self.max_output,
            (&self.settings.effort, self.settings.temperature, self.settings.tools)
        )
    }
}

type Chain = Vec<Arc<Model>>;

/// The chain of models for each class and agent.
pub struct Routing {
    classes: [Chain; 3],
    agents: BTreeMap<String, Chain>,
}

impl Routing {
    /// The routes that a key in the environment gives, if there is one.
    pub fn automatic(env: Env) -> Option<Routes> {
        Presets::built_in()
            .automatic
            .into_iter()
            .find(|routes| env(&routes.when).is_some())
            .map(|routes| routes.routing)
    }

    /// Resolves `routes`. A class without a chain borrows that of the nearest class with one.
    pub fn new(
        routes: &Routes,
        providers: &BTreeMap<String, ProviderSettings>,
        models: &BTreeMap<String, ModelSettings>,
        env: Env,
    ) -> Result<Self, RoutingError> {
        let mut resolver = Resolver {
            presets: Presets::built_in(),
            providers,
            models,
            env,
            open_providers: BTreeMap::new(),
            open_models: BTreeMap::new(),
        };
        let Routes { light, standard, deep, agents } = routes;
        let mut class =
            |choices: [&Vec<String>; 3]| {
                let chain = choices.into_iter().find(|chain| !chain.is_empty());
                resolver.chain(chain.ok_or_else(|| {
                    RoutingError("`routing` names no model for any of light, standard and deep".into())
                })?)
            };
        let classes =
            [class([light, standard, deep])?, class([standard, deep, light])?, class([deep, standard, light])?];
        let agents = agents
            .iter()
            .filter(|(_, chain)| !chain.is_empty())
            .map(|(agent, chain)| Ok((agent.clone(), resolver.chain(chain)?)));
        Ok(Self { classes, agents: agents.collect::<Result<_, _>>()? })
    }

    /// The models to try, in order. There is at least one.
    pub fn chain(&self, agent: &str, class: Class) -> &[Arc<Model>] {
        self.agents.get(agent).unwrap_or(&self.classes[class as usize])
    }

    /// Every model of every chain.
    pub fn models(&self) -> impl Iterator<Item = &Arc<Model>> {
        self.classes.iter().chain(self.agents.values()).flatten()
    }

    /// Text that differs whenever the same request could get another reply.
    pub fn identity(&self) -> String {
        let chain = |chain: &Chain| chain.iter().map(|model| model.identity()).collect::<Vec<_>>();
        format!(
            "{:?}",
            (
                self.classes.each_ref().map(chain),
                self.agents.iter().map(|(agent, models)| (agent, chain(models))).collect::<Vec<_>>()
            )
        )
    }
}

struct Resolver<'a> {
    presets: Presets,
    providers: &'a BTreeMap<String, ProviderSettings>,
    models: &'a BTreeMap<String, ModelSettings>,
    env: Env<'a>,
    open_providers: BTreeMap<String, Arc<Provider>>,
    open_models: BTreeMap<String, Arc<Model>>,
}

impl Resolver<'_> {
    fn chain(&mut self, ids: &[String]) -> Result<Chain, RoutingError> {
        ids.iter().map(|id| self.model(id)).collect()
    }

    fn model(&mut self, id: &str) -> Result<Arc<Model>, RoutingError> {
        if let Some(model) = self.open_models.get(id) {
            return Ok(model.clone());
        }
        let parts = id.split_once('/').filter(|(_, name)| !name.is_empty());
        let (provider, name) = parts.ok_or_else(|| {
            RoutingError(format!("`{id}` is not a model; write PROVIDER/NAME, such as anthropic/claude-sonnet-5-6"))
        })?;
        let provider = self.provider(provider)?;
        let settings = self
            .models
            .get(id)
            .cloned()
            .unwrap_or_default()
            .over(&self.presets.models.get(name).cloned().unwrap_or_default());
        if settings.price.is_some_and(|price| !price.is_sound()) {
            return Err(RoutingError(format!("the price of `{id}` must be numbers from 0")));
        }
        let context = settings.context.map(u64::from).or(provider.context).unwrap_or(DEFAULT_CONTEXT);
        let max_output = settings.max_output.map_or(DEFAULT_MAX_OUTPUT.min(context / 8), u64::from);
        let model = Arc::new(Model {
            id: id.to_owned(),
            name: name.to_owned(),
            provider,
            max_output,
            breaker: Breaker::default(),
            refuses_tools: AtomicBool::new(settings.tools == Some(false)),
            input_room: AtomicU64::new(context.saturating_sub(max_output).saturating_mul(BYTES_PER_TOKEN)),
            settings,
        });
        self.open_models.insert(id.to_owned(), model.clone());
        Ok(model)
    }

    fn provider(&mut self, name: &str) -> Result<Arc<Provider>, RoutingError> {
        if let Some(provider) = self.open_providers.get(name) {
            return Ok(provider.clone());
        }
        let (own, preset) = (self.providers.get(name), self.presets.providers.get(&name.to_lowercase()));
        if own.is_none() && preset.is_none() {
            let known: Vec<&str> =
                self.presets.providers.keys().chain(self.providers.keys()).map(String::as_str).collect();
            return Err(RoutingError(format!("unknown provider `{name}`; expected one of: {}", known.join(", "))));
        }
        let provider = Provider::new(&own.cloned().unwrap_or_default(), &preset.cloned().unwrap_or_default(), self.env);
        let provider = Arc::new(provider.map_err(|reason| RoutingError(format!("the provider `{name}` {reason}")))?);
        self.open_providers.insert(name.to_owned(), provider.clone());
        Ok(provider)
    }
}
