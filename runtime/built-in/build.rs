//! Builds every agent under `agents/` for WASI, and lists the components in `agents.rs`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const GUEST_TARGET: &str = "wasm32-wasip2";

fn main() {
    if let Err(error) = build() {
        println!("cargo::error={error}");
    }
}

fn build() -> Result<(), Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize()?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for input in ["agents", "guest-sdk/rust", "guest-sdk/wit", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }
    let mut names = fs::read_dir(root.join("agents"))?
        .map(|entry| Ok(entry?.file_name().display().to_string()))
        .collect::<Result<Vec<_>, std::io::Error>>()?;
    names.retain(|name| root.join("agents").join(name).join("Cargo.toml").exists());
    names.sort();

    // OUT_DIR is <target>/<profile>/build/<package>/out. A nested cargo needs a directory of
    // its own, and builds and lints can share this one.
    let target_dir = out.ancestors().nth(4).ok_or("OUT_DIR is not inside a target directory")?.join("guests");
    build_guests(&root, &target_dir, &names)?;

    let mut table = String::new();
    for name in &names {
        let built = target_dir.join(GUEST_TARGET).join(format!("guest/palisade_agent_{}.wasm", name.replace('-', "_")));
        let copy = out.join(format!("{name}.wasm"));
        fs::copy(built, &copy)?;
        table += &format!("({name:?}, include_bytes!({copy:?})),\n");
    }
    Ok(fs::write(out.join("agents.rs"), format!("&[\n{table}]"))?)
}

fn build_guests(root: &Path, target_dir: &Path, names: &[String]) -> Result<(), Box<dyn Error>> {
    let libraries =
        Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", GUEST_TARGET]).output()?;
    if !Path::new(String::from_utf8(libraries.stdout)?.trim()).exists() {
        return Err(format!("Palisade's agents need Rust's WASI target. Run: rustup target add {GUEST_TARGET}").into());
    }
    let built = Command::new(env::var("CARGO")?)
        .current_dir(root)
        .args(["build", "--locked", "--profile", "guest", "--target", GUEST_TARGET, "--target-dir"])
        .arg(target_dir)
        .args(names.iter().map(|name| format!("--package=palisade-agent-{name}")))
        // The outer build's flags are for the host, and its wrapper may be clippy.
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if built.success() { Ok(()) } else { Err("the agents did not build".into()) }
}
