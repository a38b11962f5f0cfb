//! Compiles a program, first making a component of a preview-1 module.
//!
//! Wasmtime's own preview-1 layer would reach for its own filesystem, not ours.

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
};
use wasmtime::{Engine, Result, bail, format_err};

const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";

pub(super) fn compile(engine: &Engine, wasm: &[u8]) -> Result<Vec<u8>> {
    if !wasm.starts_with(b"\0asm") {
        bail!("it is not a WebAssembly binary");
    }
    if !wasm.starts_with(CORE_MODULE) {
        return engine.precompile_component(wasm);
    }
    let component = wit_component::ComponentEncoder::default()
        .validate(true)
        .module(wasm)
        .and_then(|encoder| {
            encoder.adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER)
        })
        .and_then(|mut encoder| encoder.encode())
        .map_err(|error| format_err!("it is not a WASI preview-1 command: {error:#}"))?;
    engine.precompile_component(&component)
}
