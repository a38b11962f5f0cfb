//! One module for each command, and what they share. Each returns its exit code.

pub mod codex;
pub mod policy;
pub mod review;
pub mod run;
pub mod runner;
pub mod verify;

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use palisade_change::{Folder, Repo};
use palisade_review::settings::Settings;
use palisade_sandbox::{Sandbox, Tree, Wall, toml_file};
use palisade_verify::{Options, RUNNERS, Runner, Tools};

use crate::progress::Progress;

/// Prints a command's result. A reader that has gone away is no error.
fn print(text: &str) -> Result<()> {
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to standard output")
        }
        _ => Ok(()),
    }
}

fn read(path: &Path) -> Result<bytes::Bytes> {
    palisade_sandbox::read_input(path).with_context(|| format!("cannot read {}", path.display()))
}

fn repository() -> Result<Repo> {
    Ok(Repo::discover(&std::env::current_dir().context("cannot find the current directory")?)?)
}

/// The base that was asked for, or else the one that CI names, or else the default branch.
fn base(repo: &Repo, asked: Option<&str>) -> Result<String> {
    const VARIABLES: [&str; 5] = [
        "GITHUB_BASE_REF",
        "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
        "CI_MERGE_REQUEST_DIFF_BASE_SHA",
        "BITBUCKET_PR_DESTINATION_BRANCH",
        "BITBUCKET_PR_DESTINATION_COMMIT",
    ];
    if let Some(base) = asked {
        return Ok(base.to_owned());
    }
    let named: Vec<String> =
        VARIABLES.iter().filter_map(|name| std::env::var(name).ok()).filter(|value| !value.is_empty()).collect();
    let Some(first) = named.first() else { return Ok(repo.default_branch()?) };
    let found =
        named.iter().flat_map(|name| [format!("refs/remotes/origin/{name}"), name.clone()]).find(|name| repo.has(name));
    found.ok_or_else(|| {
        anyhow!(
            "this clone lacks the target branch `{first}`; fetch the whole history (on GitHub, with `fetch-depth: 0`)"
        )
    })
}

fn tools(settings: &Settings, progress: &Progress) -> Tools {
    let progress = progress.clone();
    Tools {
        sandbox: Arc::new(Sandbox::new(settings.policy.second_wall().0)),
        progress: Arc::new(move |text| progress.say(text)),
    }
}

/// A review says this in its report. Other commands say it here.
fn warn_if_unconfined(sandbox: &Sandbox, progress: &Progress) {
    if let Some(Wall::Down(reason)) = sandbox.wall() {
        progress.warn(&format!("guests ran without the second wall: {reason}"));
    }
}

fn runner_named(name: &str) -> Result<&'static dyn Runner> {
    let found = RUNNERS.iter().find(|runner| runner.name().eq_ignore_ascii_case(name)).copied();
    found.ok_or_else(|| {
        anyhow!(toml_file::unknown("runner", name, &RUNNERS.iter().map(|runner| runner.name()).collect::<Vec<_>>()))
    })
}

fn test_options(repo: &Repo, settings: &Settings, deps: Option<&Path>) -> Result<Options> {
    let open =
        |path: &Path| Folder::open(path).with_context(|| format!("cannot open the dependencies in {}", path.display()));
    let dependencies =
        deps.or(settings.deps.as_deref()).map(open).transpose()?.map(|folder| Arc::new(folder) as Arc<dyn Tree>);
    Ok(Options {
        dependencies,
        work_dir: repo.work_dir(),
        arguments: settings.test_arguments.clone(),
        ..Options::default()
    })
}

/// The name of the agent in the file at `path`.
fn agent_name(path: &Path) -> Result<String> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    ensure!(
        !palisade_review::team::is_reserved(&name),
        "`{name}` is the name of a part of Palisade; rename {}",
        path.display()
    );
    Ok(name)
}

/// A JSON document with the format's version in front of `body`'s fields.
fn document(body: impl serde::Serialize) -> String {
    #[derive(serde::Serialize)]
    struct Versioned<T> {
        format: u32,
        #[serde(flatten)]
        body: T,
    }
    palisade_report::inert::json(&Versioned { format: palisade_report::FORMAT, body })
}
