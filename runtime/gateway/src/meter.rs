//! Lets a program that runs many reviews keep one account of all their calls to models.

use std::fmt::Debug;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::budget::Amount;

/// A call that is about to be sent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PlannedCall {
    /// Its model, as `provider/name`.
    pub model: String,
    /// The provider's setting `concurrency`, if it has one.
    pub concurrency: Option<u32>,
    /// The provider's setting `requests_per_minute`, if it has one.
    pub requests_per_minute: Option<u32>,
    /// The most that it can cost.
    pub worst_cost: Amount,
    /// Whether the model has a price. If not, only its tokens are known.
    pub has_price: bool,
}

impl PlannedCall {
    /// The name of its provider.
    pub fn provider(&self) -> &str {
        self.model.split('/').next().unwrap_or_default()
    }
}

/// Is asked before each call to a provider, and told what the call cost.
#[async_trait]
pub trait Meter: Debug + Send + Sync {
    /// Waits until `call` may be sent, and returns a number for it. The error says which budget refuses it.
    async fn admit(&self, call: PlannedCall) -> Result<u64, String>;

    /// Reports what an admitted call cost, and for how long its provider asks to be left alone.
    /// A call that is never reported counts at its worst cost.
    fn settle(&self, call: u64, cost: Amount, pause: Option<Duration>);
}
