//! Builds the Python runner, which is CPython and pytest as one component. Its own code is in `python/`.

use std::path::Path;

use futures::FutureExt;

use super::component::{Component, sources};
use super::interpreted::Interpreted;
use super::with_python;
use crate::toolchain;
use crate::tools::Tools;

/// The runner's component.
pub static PYTHON: Component = Component {
    name: "python",
    sources: sources!("../../python/":
        "requirements.txt", "runner.wit", "app.py", "palisade_runner/__init__.py", "palisade_runner/annotations.py",
        "palisade_runner/django_project.py", "palisade_runner/errors.py", "palisade_runner/gaps.py",
        "palisade_runner/imports.py", "palisade_runner/journal.py", "palisade_runner/plan.py",
        "palisade_runner/reach.py", "palisade_runner/recorder.py", "palisade_runner/skips.py",
        "palisade_runner/tree.py", "palisade_runner/watcher.py", "palisade_runner/native/__init__.py",
        "palisade_runner/native/__main__.py", "palisade_runner/native/children.py",
        "palisade_runner/native/discovery.py", "palisade_runner/native/editable.py", "palisade_runner/native/gaps.py",
        "palisade_runner/native/suite.py", "palisade_runner/native/watcher.py",
        "palisade_runner/native/with_unittest.py", "palisade_runner/site/sitecustomize.py",
        "palisade_runner/wasi/__init__.py", "palisade_runner/wasi/assertions.py",
        "palisade_runner/wasi/built_ins.py", "palisade_runner/wasi/deprecations.py",
        "palisade_runner/wasi/framework.py", "palisade_runner/wasi/gaps.py", "palisade_runner/wasi/library.py",
        "palisade_runner/wasi/places.py", "palisade_runner/wasi/posix.py", "palisade_runner/wasi/script.py",
        "palisade_runner/wasi/suite.py", "palisade_runner/wasi/time_zones.py", "palisade_runner/wasi/unloadable.py",
        "palisade_runner/wasi/watcher.py", "palisade_runner/wasi/loopback/__init__.py",
        "palisade_runner/wasi/loopback/addresses.py", "palisade_runner/wasi/loopback/network.py",
        "palisade_runner/wasi/loopback/polling.py", "palisade_runner/wasi/loopback/sockets.py",
        "palisade_runner/wasi/stand_ins/__init__.py", "palisade_runner/wasi/stand_ins/compression.py",
        "palisade_runner/wasi/stand_ins/foreign.py", "palisade_runner/wasi/stand_ins/members.py",
        "palisade_runner/wasi/stand_ins/refusals.py", "palisade_runner/wasi/stand_ins/tls.py",
        "palisade_runner/wasi/stand_ins/unix.py", "palisade_runner/wasi/threads/__init__.py",
        "palisade_runner/wasi/threads/calls.py", "palisade_runner/wasi/threads/primitives.py",
        "palisade_runner/wasi/threads/rewriting.py", "palisade_runner/wasi/threads/scheduler.py",
        "palisade_runner/wasi/threads/sqlite.py", "palisade_runner/with_pytest/__init__.py",
        "palisade_runner/with_pytest/django_tests.py", "palisade_runner/with_pytest/exclusions.py",
        "palisade_runner/with_pytest/options.py", "palisade_runner/with_pytest/plugins.py",
        "palisade_runner/with_pytest/reporting.py", "palisade_runner/with_pytest/session.py",
        "palisade_runner/with_pytest/sweeps.py"),
    build: |dir, tools| build(dir, tools).boxed(),
};

async fn build(dir: &Path, tools: &Tools) -> Result<Vec<u8>, toolchain::Error> {
    let Tools { progress, environment, .. } = tools;
    progress("fetching pytest and componentize-py");
    let python = toolchain::pip_install(environment, dir, "source/requirements.txt").await?;
    progress("building CPython and pytest into a component");
    let arguments = "--wit-path=source/runner.wit --world=runner componentize --python-path=source \
                     --python-path=packages --output=runner.wasm app";
    toolchain::componentize_py(environment, &python, dir, &arguments.split(' ').collect::<Vec<_>>()).await?;
    std::fs::read(dir.join("runner.wasm")).map_err(toolchain::Error::Read)
}

pub(crate) static BACKEND: Interpreted = Interpreted {
    component: &PYTHON,
    native_sources: PYTHON.sources,
    find: |project| with_python::find(project).boxed(),
};
