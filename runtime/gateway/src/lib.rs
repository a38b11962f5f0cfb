//! Model providers, routing, retries, budgets and caching.
//!
//! Requests and replies are plain data. Keys never leave this crate, in a request's body or
//! in an error.

mod breaker;
mod budget;
mod download;
mod gateway;
mod http;
mod protocol;
mod routing;
mod session;
pub mod settings;
mod types;

pub use budget::{Budget, Caps};
pub use download::download;
pub use gateway::Gateway;
pub use http::install_tls;
pub use routing::{Model, Routing, RoutingError};
pub use session::{ReplyStore, Session};
pub use types::{BYTES_PER_TOKEN, Error, Message, Reply, Request, Tool, ToolCall};
