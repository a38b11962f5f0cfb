//! One agent's use of the gateway: its budget, its bill, and the replies worth keeping.

use std::collections::BTreeSet;
use std::sync::Arc;

use palisade_report::{Class, Usage};

use crate::{Budget, Caps, Error, Gateway, Reply, Request};

/// Where replies are kept between reviews, under a digest of all that led to them.
pub trait ReplyStore: Send + Sync {
    /// What was kept under `key`.
    fn get(&self, key: &str) -> Option<Vec<u8>>;
    /// Keeps `value`, if it can.
    fn put(&self, key: &str, value: &[u8]);
    /// Whether it takes each reply as it comes, so that work which is killed can go on from there.
    fn is_eager(&self) -> bool {
        false
    }
}

/// One run of one agent.
pub struct Session {
    gateway: Arc<Gateway>,
    store: Option<Arc<dyn ReplyStore>>,
    agent: String,
    budget: Budget,
    fresh: Vec<(String, Vec<u8>)>,
    /// What it has cost.
    pub usage: Usage,
    /// The models that have answered it.
    pub models: BTreeSet<String>,
}

impl Session {
    /// A session for `agent`, which may spend `tokens`.
    pub fn new(gateway: Arc<Gateway>, store: Option<Arc<dyn ReplyStore>>, agent: &str, tokens: u64) -> Self {
        let budget = Budget::new(Caps { tokens: Some(tokens), usd: None });
        Self {
            gateway,
            store,
            agent: agent.to_owned(),
            budget,
            fresh: Vec::new(),
            usage: Usage::default(),
            models: BTreeSet::new(),
        }
    }

    /// How many bytes a request may hold, whichever model of the chain gets it.
    pub fn room(&self, class: Class) -> u64 {
        self.gateway.routing.chain(&self.agent, class).iter().map(|model| model.room()).min().unwrap_or(0)
    }

    /// Gets `request` answered, from the store if it was answered before.
    pub async fn send(&mut self, class: Class, request: &Request) -> Result<Reply, Error> {
        let chain = self.gateway.routing.chain(&self.agent, class);
        let mut key = blake3::Hasher::new();
        let identities: Vec<String> = chain.iter().map(|model| model.identity()).collect();
        serde_json::to_writer(&mut key, &("reply", identities, request)).expect("requests are plain data");
        let key = key.finalize().to_hex().to_string();

        let kept = self.store.as_ref().and_then(|store| serde_json::from_slice(&store.get(&key)?).ok());
        let reply: Reply = match kept {
            Some(reply) => reply,
            None => {
                let reply = self.gateway.send(chain, request, &self.budget).await?;
                self.fresh.extend(self.store.as_ref().and_then(|_| Some((key, serde_json::to_vec(&reply).ok()?))));
                if self.store.as_ref().is_some_and(|store| store.is_eager()) {
                    self.keep_replies();
                    self.fresh.clear();
                }
                reply
            }
        };
        self.usage += reply.usage;
        self.models.insert(reply.model.clone());
        Ok(reply)
    }

    /// Stores this session's replies. Only an agent that finished should, or nonsense would be
    /// served again for as long as the change stays the same.
    pub fn keep_replies(&self) {
        if let Some(store) = &self.store {
            self.fresh.iter().for_each(|(key, reply)| store.put(key, reply));
        }
    }
}
