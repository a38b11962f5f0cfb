//! The built-in agents, as Wasm components.
//!
//! This crate has no dependencies, so that the agents are built while wasmtime is, and not after it.

/// The name and the component of each agent, sorted by name.
pub static AGENTS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/agents.rs"));
