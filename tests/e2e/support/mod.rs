//! What the tests share.

pub mod act;
mod azure_rules;
pub mod clouds;
mod converse;
pub mod forge;
mod forge_rules;
pub mod gitea;
pub mod guests;
pub mod kernel;
mod model;
pub mod organisation;
pub mod postgres;
mod project;
pub mod servers;
pub mod service;
#[path = "../../../runtime/cloud/src/tests/verifier.rs"]
mod signatures;
mod wire;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use model::{Answer, StandIn, Turn, call, done, finding, finish};
pub use project::{Project, Ran, python_runner, runner, with_default_signals, with_package_managers};
pub use serde_json::{Value, json};
pub use wire::Protocol;

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// Something that tests/setup.sh fetched.
pub fn tool(path: &str) -> PathBuf {
    let path = root().join("target/tools").join(path);
    assert!(path.exists(), "{} is missing; run the tests with `make test`", path.display());
    path
}

/// A made-up GitHub token, so that none stands in the source.
pub fn token(seed: &str) -> String {
    format!("ghp_{}", &blake3::hash(seed.as_bytes()).to_hex()[..36])
}

/// `count` distinct lines of Python.
pub fn lines(name: &str, count: usize) -> String {
    (1..=count).map(|line| format!("{name}_{line} = compute(order, rate={line})\n")).collect()
}

/// One field of each object in a list, as text.
pub fn each(list: &Value, field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}")).iter().map(|item| text(&item[field])).collect()
}

/// The first object in a list whose `field` is `value`.
#[track_caller]
pub fn find<'a>(list: &'a Value, field: &str, value: &str) -> &'a Value {
    list.as_array()
        .unwrap()
        .iter()
        .find(|item| item[field] == value)
        .unwrap_or_else(|| panic!("no {field} is {value} in {list:#}"))
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text}");
}

/// Waits for something that is bound to happen. The limit only keeps a failure from hanging.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The processes that `pid` has started.
pub fn children(pid: u32) -> Vec<u32> {
    let parent = |process: u32| status(process, "PPid");
    let processes =
        std::fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    processes.filter(|process| parent(*process) == Some(pid.into())).collect()
}

/// A number from a living process's status.
pub fn status(pid: u32, field: &str) -> Option<u64> {
    let status =
        std::fs::read_to_string(format!("/proc/{pid}/status")).ok().filter(|status| !status.contains("(zombie)"))?;
    status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.split_whitespace().next()?.parse().ok())
}

/// The JSON of a run that has `patch` as its one verified fix.
pub fn verified_run(patch: &str) -> String {
    let verification = palisade_report::Verification::without_tests(palisade_report::Status::Verified, "it is");
    let mut fix = json!({
        "finding": "0".repeat(12), "patch": patch, "attempts": 1, "conflicts": [], "checked": true, "bases": {},
    });
    fix.as_object_mut().unwrap().extend(json!(verification).as_object().unwrap().clone());
    json!({ "format": 1, "findings": [], "fixes": [fix] }).to_string()
}
