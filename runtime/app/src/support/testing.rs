//! Sets up the sandbox, and the running of a project's tests in it.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use palisade_change::{Folder, Repo, View};
use palisade_policy::toml_file;
use palisade_review::settings::Settings;
use palisade_sandbox::{Sandbox, Wall};
use palisade_verify::{NativeOptions, Options, RootSettings, Runner, Tools, Verifier};

use super::repository;
use crate::caller::Caller;
use crate::error::{Error, Explain, Result};
use crate::options::{Operator, Testing};

/// Who will read what the tests print.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reader {
    /// The tests see the files as they are.
    Person,
    /// The tests see the files with their credentials masked, so that they cannot print one.
    Model,
}

/// A new sandbox under the policy of `settings`, with what runners need beside it.
pub(crate) fn tools(caller: &Caller, settings: &Settings) -> Tools {
    let (second_wall, _) = settings.policy.second_wall();
    let progress = caller.progress.clone();
    Tools {
        sandbox: Arc::new(Sandbox::new(second_wall, &caller.environment)),
        progress: Arc::new(move |text| progress.say(text)),
        environment: caller.environment.clone(),
    }
}

/// Warns if guests ran without the kernel's confinement. A review says that in its report instead.
pub(crate) fn warn_if_unconfined(caller: &Caller, sandbox: &Sandbox) {
    if let Some(Wall::Down(reason)) = sandbox.wall() {
        caller.progress.warn(&format!("guests ran without the second wall: {reason}"));
    }
}

pub(crate) fn runner_named(settings: &Settings, name: &str) -> Result<Runner> {
    let runners = settings.runners();
    let wanted = if ["js", "ts", "typescript"].contains(&name.to_lowercase().as_str()) { "javascript" } else { name };
    if let Some(runner) = runners.iter().find(|runner| runner.name().eq_ignore_ascii_case(wanted)) {
        return Ok(runner.clone());
    }
    let known: Vec<&str> = runners.iter().map(Runner::name).collect();
    Err(Error::usage(toml_file::unknown("runner", name, &known)))
}

/// What native tests get, if `is_asked_for` or the operator's settings want them.
///
/// They are refused if the policy forbids them, or if nothing on this machine would confine them.
pub(crate) async fn native(
    settings: &Settings,
    is_asked_for: bool,
    sandbox: &Sandbox,
) -> Result<Option<NativeOptions>> {
    if !is_asked_for && !settings.native {
        return Ok(None);
    }
    let (limits, sources) = settings.policy.native();
    if !limits.allowed {
        let source = sources.get("allowed").cloned().unwrap_or_default();
        return Err(Error::usage(format!("--native is refused: the policy lets tests run only in WASI ({source})")));
    }
    sandbox.jail().await?;
    let toolchains = settings.toolchains.iter().map(|path| real_folder(path, "the toolchain"));
    Ok(Some(NativeOptions { limits, toolchains: toolchains.collect::<Result<_>>()? }))
}

/// Lays `testing` over what the settings say of tests.
pub(crate) async fn options(repo: &Repo, settings: &Settings, testing: &Testing, sandbox: &Sandbox) -> Result<Options> {
    let dependencies = testing.deps.as_ref().or(settings.deps.as_ref());
    let runners = match &testing.runner {
        Some(name) => vec![runner_named(settings, name)?],
        None => settings.runners(),
    };
    let work_dir = testing.checkout.clone().or(repo.work_dir()).and_then(|folder| folder.canonicalize().ok());
    let mut roots = Vec::new();
    for (named, is_operators) in [(&settings.operators_roots, true), (&settings.repository_roots, false)] {
        for root in named {
            let runner = root.runner.as_ref().map(|name| runner_named(settings, name)).transpose()?;
            let deps = dependencies_of(root, work_dir.as_deref(), is_operators)?;
            roots.push(RootSettings { runner: runner.map(|it| it.name().to_owned()), deps, ..root.clone() });
        }
    }
    Ok(Options {
        forced: testing.runner.is_some(),
        runners,
        roots,
        dependencies: dependencies.map(|path| real_folder(path, "the dependencies")).transpose()?,
        work_dir,
        arguments: [&settings.test_arguments[..], &testing.arguments].concat(),
        allow_test_edits: testing.allow_test_edits,
        all_tests: testing.all_tests || settings.all_tests,
        native: native(settings, testing.native, sandbox).await?,
    })
}

fn real_folder(path: &Path, what: &str) -> Result<PathBuf> {
    Folder::open(path).and_then(|_| path.canonicalize()).explain(format!("cannot open {what} in {}", path.display()))
}

/// The real path of the dependencies that `root` names. If they have not been installed, it has none.
///
/// Only the operator can name a folder outside the working tree. Inside it, no link is followed,
/// because a change may have put one there.
fn dependencies_of(root: &RootSettings, work_dir: Option<&Path>, is_operators: bool) -> Result<Option<PathBuf>> {
    let Some(named) = &root.deps else { return Ok(None) };
    if is_operators && named.is_absolute() {
        return real_folder(named, "the dependencies").map(Some);
    }
    let refusal = || {
        let rule = "must be a folder of its own in the working tree; only the operator can name an absolute path";
        Error::usage(format!("`deps = \"{}\"` under [[tests.roots]] {rule}", named.display()))
    };
    let mut path = PathBuf::from(&root.path);
    for step in named.components() {
        match step {
            Component::Normal(name) => path.push(name),
            Component::CurDir => {}
            Component::ParentDir if path.pop() => {}
            _ => return Err(refusal()),
        }
    }
    if Path::new(&root.path).starts_with(&path) {
        return Err(refusal());
    }
    let is_installed = |top: &&Path| Folder::open(top).and_then(|top| top.subfolder(&path.to_string_lossy())).is_ok();
    Ok(work_dir.filter(is_installed).map(|top| top.join(&path)))
}

/// A verifier of the working tree, under the settings of `HEAD`, and the tools that it uses.
pub(crate) async fn verifier(
    caller: &Caller,
    operator: &Operator,
    testing: &Testing,
    reader: Reader,
) -> Result<(Verifier, Tools)> {
    let mut settings = operator.settings(caller)?;
    let repo = repository::open(caller)?;
    if repo.has("HEAD") {
        settings = settings.with_repository(&repo.snapshot("HEAD")?)?;
    }
    let tools = tools(caller, &settings);
    let options = options(&repo, &settings, testing, &tools.sandbox).await?;
    let grants = settings.policy.any_agent().grants;
    let masked = View::new(repo.working_tree()?, move |path| grants.hides(path));
    let view = match reader {
        Reader::Model => masked,
        Reader::Person => masked.unmasked(),
    };
    Ok((Verifier::new(tools.clone(), view, settings.policy.code().limits, options)?, tools))
}
