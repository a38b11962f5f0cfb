//! Configures wasmtime, in one place for all who use it.
//!
//! Precompiled code loads only into an engine with the settings that compiled it. So the build script
//! that compiles the built-in agents and the sandbox that runs them both get their engine here.

use wasmtime::{Config, Engine, OptLevel, Strategy, WasmFeatures};

/// The size of a guest's stack. CPython needs this much to turn runaway recursion into
/// `RecursionError` before it traps.
const WASM_STACK: usize = 32 << 20;

/// What a running guest's stack takes of its process's address space.
pub const STACK_RESERVATION: usize = WASM_STACK + (2 << 20);

/// An engine for this machine.
pub fn native() -> wasmtime::Result<Engine> {
    Engine::new(&config())
}

/// An engine for this machine that compiles sooner, for code that runs once. [`native`] loads what it makes.
pub fn unoptimised() -> wasmtime::Result<Engine> {
    Engine::new(config().cranelift_opt_level(OptLevel::None))
}

/// An engine for this machine that compiles soonest, with Winch, to code that is slower and loads into no other.
///
/// Winch lacks the later WebAssembly proposals. It is used only on x86-64, because wasmtime promises security
/// fixes on no other processor, and Cranelift is the better tried there.
pub fn single_pass() -> wasmtime::Result<Engine> {
    if cfg!(target_arch = "x86_64") { Engine::new(config().strategy(Strategy::Winch)) } else { unoptimised() }
}

/// An engine whose code runs on every processor of `target`, for code that ships in the binary.
pub fn portable(target: &str) -> wasmtime::Result<Engine> {
    Engine::new(config().target(target)?)
}

fn config() -> Config {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .max_wasm_stack(WASM_STACK)
        .async_stack_size(STACK_RESERVATION)
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(false)
        // Traps then arrive as signals, so a worker under Seatbelt needs no Mach ports.
        .macos_use_mach_ports(false)
        // These are turned off: no guest needs them, and most of wasmtime's advisories have been in such features.
        .wasm_features(
            WasmFeatures::GC
                | WasmFeatures::EXCEPTIONS
                | WasmFeatures::THREADS
                | WasmFeatures::MEMORY64
                | WasmFeatures::RELAXED_SIMD
                | WasmFeatures::CM_ASYNC,
            false,
        );
    config
}
