//! Gets requests answered by models: providers, routing, retries, budgets and caching.
//!
//! [`Routing`] turns settings into a chain of models for each class. A [`Gateway`] sends a [`Request`]
//! down such a chain, and each run of an agent reaches it through a [`Session`] with a budget of its own.
//!
//! Requests and replies are plain data. All that the host or an agent writes into a request is masked,
//! and a provider's key never leaves this crate, neither in a request's body nor in an error.

mod answerer;
mod breaker;
mod budget;
mod complaint;
mod endpoint;
mod extras;
mod failure;
mod gateway;
mod http;
mod meter;
mod model;
mod output_limit;
mod price;
mod probe;
mod protocol;
mod provider;
mod routing;
mod session;
pub mod settings;
mod stream;
mod tidying;
mod types;

pub use answerer::{Answerer, Seat};
pub use budget::{Amount, Budget, Caps};
pub use gateway::Gateway;
pub use meter::{Meter, PlannedCall};
pub use model::Model;
pub use probe::Probed;
pub use provider::ProviderError;
pub use routing::{Routing, RoutingError};
pub use session::{ReplyStore, Session};
pub use types::{BYTES_PER_TOKEN, Error, Message, Reply, Request, Tool, ToolCall};
