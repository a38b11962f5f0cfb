//! The service's HTTP side: webhooks, the API, metrics and the dashboard.
//!
//! Pages are rendered here, load nothing and run no script. All text in them is escaped by `maud`.

mod api;
mod credentials;
mod intake;
mod metrics;
mod pages;
mod reply;
mod routes;
mod sign_in;

pub(crate) use credentials::Credentials;
pub(crate) use routes::serve;
