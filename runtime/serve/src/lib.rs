//! Palisade as one service for an organisation.
//!
//! A forge's webhook (`hooks`) becomes a job in the database (`store`). Each instance's `worker` takes jobs from
//! there, and starts a process for each (`job`), which calls the use cases of `palisade-app`. `web` has the routes
//! and the dashboard.
//!
//! A webhook says only which pull request to look at. All else is read from the forge that the operator named.
//! A job's process holds neither the service's secrets nor its database: it asks its instance, through `protocol`.

mod clock;
mod data;
mod error;
mod forge_access;
mod hooks;
pub mod job;
mod protocol;
mod service;
mod settings;
mod store;
mod subject;
mod web;
mod worker;

pub use error::Error;
pub use service::{Options, Service};
