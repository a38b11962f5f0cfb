//! End-to-end tests: each drives the `palisade` binary on a repository and servers of its own.

mod support;

mod caching;
mod changes;
mod codex;
mod fixes;
mod hostile;
mod isolation;
mod linters;
mod models;
mod observability;
mod ollama;
mod real_projects;
mod routing;
mod run;
mod scale;
mod secrets;
mod team;
mod usage;
mod verify;
