//! Builds the Python runner on first use, from pinned packages, and keeps it in the cache.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use palisade_sandbox::Program;
use palisade_sandbox::cache::{Cache, Shelf};
use tokio::process::Command;

use crate::{Error, Tools};

macro_rules! sources {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!(concat!("../../python/", $path)))),*] };
}

const SOURCES: [(&str, &str); 11] = sources![
    "requirements.txt",
    "runner.wit",
    "app.py",
    "palisade_runner/__init__.py",
    "palisade_runner/gaps.py",
    "palisade_runner/library.py",
    "palisade_runner/options.py",
    "palisade_runner/posix.py",
    "palisade_runner/reach.py",
    "palisade_runner/script.py",
    "palisade_runner/suite.py",
];

/// What pip needs to find Python and its index. No key or token of Palisade's is among them.
const PIP_VARIABLES: [&str; 15] = [
    "PATH",
    "HOME",
    "XDG_",
    "LANG",
    "LC_",
    "PIP_",
    "PYENV_",
    "ASDF_",
    "LD_LIBRARY_PATH",
    "SSL_CERT_",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
];

const MAX_STEP_TIME: Duration = Duration::from_secs(600);

fn id() -> String {
    format!("python-{}", &blake3::hash(format!("{SOURCES:?}").as_bytes()).to_hex()[..16])
}

pub(super) async fn install(Tools { sandbox, progress }: &Tools) -> Result<Program, Error> {
    let id = id();
    if let Some(program) = sandbox.compiled(&id)? {
        return Ok(program);
    }
    progress("setting up the Python runner, which is done once and takes about a minute");
    let cache = sandbox.cache()?;
    let _building = cache.lock("python").await?;
    let component = match cache.get(Shelf::Runners, &id) {
        Some(component) => component,
        None => {
            let component =
                build(&cache, progress.as_ref()).await.map_err(|reason| Error::Install { runner: "python", reason })?;
            cache.put(Shelf::Runners, &id, &component)?;
            component
        }
    };
    progress("compiling the Python runner for this machine");
    Ok(sandbox.compile_as(&id, component.into(), MAX_STEP_TIME).await?)
}

async fn build(cache: &Cache, progress: &(dyn Fn(&str) + Send + Sync)) -> Result<Vec<u8>, String> {
    let staging = cache.stage().map_err(|error| error.to_string())?;
    let dir = staging.path();
    let write = || -> std::io::Result<()> {
        // The builder takes in the packages of whatever environment it finds, so it is shown an empty one.
        ["source/palisade_runner", "empty/lib/site-packages"]
            .iter()
            .try_for_each(|path| std::fs::create_dir_all(dir.join(path)))?;
        SOURCES.iter().try_for_each(|(path, text)| std::fs::write(dir.join("source").join(path), text))
    };
    write().map_err(|error| error.to_string())?;

    progress("fetching pytest and componentize-py");
    let interpreter =
        run(with_pip_variables(python("python3", dir)).args(["-c", "import sys; print(sys.executable)"])).await?;
    let mut pip = with_pip_variables(python(interpreter.trim(), dir));
    pip.args([
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-input",
        "--no-deps",
        "--no-compile",
        "--only-binary=:all:",
        "--require-hashes",
    ]);
    pip.args(["--ignore-requires-python", "--target=packages", "--requirement=source/requirements.txt"]);
    run(&mut pip).await.map_err(|error| format!("pip failed: {error}"))?;

    progress("building CPython and pytest into a component");
    let mut builder = python(interpreter.trim(), dir);
    builder.envs(std::env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)));
    builder.env("PYTHONPATH", "packages").env("VIRTUAL_ENV", dir.join("empty")).env("HOME", dir);
    builder.args([
        "-c",
        "import componentize_py; componentize_py.script()",
        "--wit-path=source/runner.wit",
        "--world=runner",
    ]);
    builder.args(["componentize", "--python-path=source", "--python-path=packages", "--output=runner.wasm", "app"]);
    run(&mut builder).await.map_err(|error| format!("componentize-py failed: {error}"))?;
    std::fs::read(dir.join("runner.wasm")).map_err(|error| error.to_string())
}

/// Runs in the staging directory: in the repository, Python would import the change's files.
fn python(program: &str, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).env_clear().env("TMPDIR", dir).stdin(Stdio::null()).kill_on_drop(true);
    // SAFETY: the hook makes one system call, and neither allocates nor locks.
    unsafe {
        command.pre_exec(|| {
            palisade_sandbox::die_with_parent();
            Ok(())
        })
    };
    command
}

fn with_pip_variables(mut command: Command) -> Command {
    let is_needed = |name: &str| PIP_VARIABLES.iter().any(|prefix| name.to_uppercase().starts_with(prefix));
    command.envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_needed)));
    command
}

async fn run(command: &mut Command) -> Result<String, String> {
    let output =
        tokio::time::timeout(MAX_STEP_TIME, command.output()).await.map_err(|_| "it took more than ten minutes")?;
    let output = output.map_err(|error| format!("it needs `python3` (3.9 or later, with pip) on PATH: {error}"))?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        let lines: Vec<&str> = errors.lines().collect();
        return Err(lines[lines.len().saturating_sub(12)..].join("\n"));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
