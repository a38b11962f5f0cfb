//! The agent contract's bindings, and the bridge that carries its calls out of the worker.
//!
//! In the worker, [`link`] makes each function of the contract forward its arguments. In the
//! supervisor, [`dispatch`] hands them to the traits in [`host`].

#[macro_use]
mod bridge;
pub mod host;
mod manifest;

use palisade_sandbox::worker::Guest;
use wasmtime::component::{HasSelf, Linker};

#[allow(missing_docs, clippy::undocumented_unsafe_blocks)]
mod bindings {
    wasmtime::component::bindgen!({
        path: "../../guest-sdk/wit",
        world: "host",
        imports: { default: async | trappable },
        additional_derives: [serde::Serialize, serde::Deserialize],
    });
}

pub use bindings::palisade::agent::{change, codex, findings, model, proofs, reviewers, types, workspaces};
pub use host::dispatch;
pub use manifest::{Manifest, WORLDS};

/// What a function of the contract returns.
pub type Answer<T> = Result<T, types::Failure>;

/// Adds the contract to a worker's linker.
pub fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    bindings::Host_::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

/// The interface of a function that [`dispatch`] is asked for.
pub fn interface_of(function: &str) -> &str {
    function.split_once('.').map_or(function, |(interface, _)| interface)
}

/// The encoded answer of any fallible function that fails with `failure`.
pub fn refusal(failure: types::Failure) -> Result<bytes::Bytes, String> {
    bridge::encode(&Answer::<()>::Err(failure))
}
