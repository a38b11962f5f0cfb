//! Runs this machine's package managers and builders on Palisade's own sources, never on a change's.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

/// What package managers need to find themselves and their index. No key of Palisade's is among them.
#[rustfmt::skip]
const VARIABLES: [&str; 24] = [
    "PATH", "HOME", "XDG_", "LANG", "LC_", "LD_LIBRARY_PATH", "PIP_", "PYENV_", "ASDF_", "MISE_", "NPM_CONFIG_", "NVM_",
    "VOLTA_", "NODE_EXTRA_CA_CERTS", "RUSTUP_", "CARGO_HOME", "CARGO_HTTP_", "GOROOT", "SSL_CERT_",
    "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
];

pub(crate) const MAX_STEP_TIME: Duration = Duration::from_secs(600);

/// A command in `dir` that inherits only what a package manager needs. In a repository, an
/// interpreter would import the change's files, and a version manager obey its settings.
pub fn command(program: impl AsRef<OsStr>, dir: &Path) -> Command {
    let is_needed = |name: &str| VARIABLES.iter().any(|prefix| name.to_uppercase().starts_with(prefix));
    let mut command = Command::new(program);
    command.current_dir(dir).env_clear().stdin(Stdio::null()).kill_on_drop(true);
    command.envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_needed)));
    // SAFETY: the hook makes one system call, and neither allocates nor locks.
    unsafe {
        command.pre_exec(|| {
            palisade_sandbox::die_with_parent();
            Ok(())
        })
    };
    command
}

/// Runs `command`, and returns what it printed. `needs` names what has to be installed for it.
pub async fn run(command: &mut Command, needs: &str) -> Result<String, String> {
    let output =
        tokio::time::timeout(MAX_STEP_TIME, command.output()).await.map_err(|_| "it took more than ten minutes")?;
    let output = output.map_err(|error| format!("it needs {needs} on PATH: {error}"))?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
        let lines: Vec<&str> = errors.lines().collect();
        return Err(lines[lines.len().saturating_sub(30)..].join("\n"));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Writes files, each a path under `dir` and a text.
pub fn write_all(dir: &Path, files: &[(&str, &str)]) -> Result<(), String> {
    let write = |(path, text): &(&str, &str)| {
        let path = dir.join(path);
        std::fs::create_dir_all(path.parent().unwrap_or(dir))
            .and_then(|()| std::fs::write(&path, text))
            .map_err(|error| format!("cannot write {}: {error}", path.display()))
    };
    files.iter().try_for_each(write)
}

/// Installs the wheels that the file `requirements` pins into `dir/packages`, and returns the interpreter.
pub async fn pip_install(dir: &Path, requirements: &str) -> Result<String, String> {
    const NEEDS: &str = "`python3` (3.9 or later, with pip)";
    let python = run(command("python3", dir).args(["-c", "import sys; print(sys.executable)"]), NEEDS).await?;
    let mut pip = command(&python, dir);
    pip.env("TMPDIR", dir).args("-m pip install --quiet --no-input --no-deps --no-compile --upgrade".split(' '));
    pip.args("--only-binary=:all: --require-hashes --ignore-requires-python --target=packages".split(' '));
    run(pip.args(["--requirement", requirements]), NEEDS).await.map_err(|error| format!("pip failed: {error}"))?;
    Ok(python)
}

/// Runs the componentize-py in `dir/packages`.
pub async fn componentize_py(python: &str, dir: &Path, arguments: &[&str]) -> Result<(), String> {
    // The builder takes in the packages of whatever environment it finds, so it is shown an empty one.
    write_all(dir, &[("empty/lib/site-packages/.keep", "")])?;
    let mut builder = command(python, dir);
    builder.env("PYTHONPATH", "packages").env("VIRTUAL_ENV", dir.join("empty")).env("HOME", dir).env("TMPDIR", dir);
    builder.args(["-c", "import componentize_py; componentize_py.script()"]).args(arguments);
    run(&mut builder, "`python3`").await.map(drop).map_err(|error| format!("componentize-py failed: {error}"))
}

const NEEDS_NODE: &str = "`node` (20 or later) and `npm`";

/// Installs the packages that `dir/package-lock.json` pins, without running their scripts.
pub async fn npm_install(dir: &Path) -> Result<(), String> {
    let mut npm = command("npm", dir);
    npm.args("ci --ignore-scripts --no-audit --no-fund --prefer-offline --loglevel=error".split(' '));
    run(&mut npm, NEEDS_NODE).await.map(drop).map_err(|error| format!("npm failed: {error}"))
}

/// Runs `componentize` of the jco in `dir/node_modules`, for a world of the package in `dir/wit`.
pub async fn componentize_js(dir: &Path, arguments: &[&str]) -> Result<(), String> {
    let jco = dir.join("node_modules/@bytecodealliance/jco");
    // jco does not follow a link to these.
    run(command("cp", dir).arg("-RT").arg(jco.join("lib/wit/builtin/0.2.12")).arg("wit/deps"), "`cp`").await?;
    let mut builder = command("node", dir);
    builder.env("TMPDIR", dir).arg(jco.join("dist/jco.js")).arg("componentize").args(arguments);
    builder.args("--wit wit --bundle --with-nodejs-vfs-via wasi-filesystem --disable http fetch-event".split(' '));
    run(&mut builder, NEEDS_NODE).await.map(drop).map_err(|error| format!("jco failed: {error}"))
}
