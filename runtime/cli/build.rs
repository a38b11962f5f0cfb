//! Compiles the built-in agents to native code for a baseline processor, so that starting one never waits for the compiler.
//!
//! If `PALISADE_RUNNERS` names a folder of runners' components, they are compiled too. Their code is too large for the
//! binary, so it is written beside them, and the binary gets its digests.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() {
    if let Err(error) = build() {
        println!("cargo::error={error}");
    }
}

fn build() -> Result<()> {
    let (out, target) = (PathBuf::from(env::var("OUT_DIR")?), env::var("TARGET")?);
    let engine = palisade_engine::portable(&target)
        .map_err(|error| format!("{error}; a build for another kind of processor needs `--features cross`"))?;
    let compile = |wasm: &[u8]| -> Result<Vec<u8>> {
        Ok(engine.precompile_component(wasm).map_err(|error| format!("{error:#}"))?)
    };
    fs::write(out.join("built_in.rs"), compile_agents(&out, compile)?)?;

    println!("cargo::rerun-if-env-changed=PALISADE_RUNNERS");
    let digests = match env::var_os("PALISADE_RUNNERS") {
        Some(folder) => compile_runners(Path::new(&folder), compile)?,
        None => Vec::new(),
    };
    Ok(fs::write(out.join("runner_digests.rs"), format!("&{digests:?}"))?)
}

/// Returns the source of a table of each agent's name and code.
fn compile_agents(out: &Path, compile: impl Fn(&[u8]) -> Result<Vec<u8>>) -> Result<String> {
    let (mut table, mut digest) = (String::new(), blake3::Hasher::new());
    for (name, wasm) in palisade_built_in::AGENTS {
        digest.update(wasm);
        let code = out.join(format!("{name}.cwasm"));
        fs::write(&code, compile(wasm).map_err(|error| format!("{name}: {error}"))?)?;
        table += &format!("({name:?}, include_bytes!({code:?})),\n");
    }
    println!("cargo::rustc-env=BUILT_IN_DIGEST={}", digest.finalize());
    Ok(format!("&[\n{table}]"))
}

/// Returns each runner's id with the digest of its code.
fn compile_runners(folder: &Path, compile: impl Fn(&[u8]) -> Result<Vec<u8>>) -> Result<Vec<(String, String)>> {
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut digests = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.path().extension().is_none() {
            let code = compile(&fs::read(entry.path())?)?;
            digests.push((entry.file_name().display().to_string(), blake3::hash(&code).to_string()));
            fs::write(entry.path().with_extension("cwasm"), code)?;
        }
    }
    digests.sort();
    Ok(digests)
}
