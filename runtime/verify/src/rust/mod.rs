//! The Rust runner: a confined, offline Cargo builds the tests for WASI.

mod cargo;
mod inline;

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::Error;
use crate::compiled::Compiled;
use crate::runner::{Bench, FileRole, Inline, Project, Runner, Tools, file_name, is_within, topmost};
use cargo::Cargo;

const CONFIGURATION: [&str; 5] = ["cargo.toml", "cargo.lock", "build.rs", "rust-toolchain", "rust-toolchain.toml"];
#[rustfmt::skip]
const FRAMEWORK: [&str; 10] = [
    "macro_rules!assert", "asassert", "macro_rules!panic", "cfg!(test", "target_arch", "target_os", "target_family",
    "target_pointer_width", "testresult:", "set_hook",
];

pub(crate) struct Rust;

impl Runner for Rust {
    fn name(&self) -> &str {
        "rust"
    }

    fn owns(&self, path: &str) -> bool {
        path.ends_with(".rs")
    }

    fn role(&self, path: &str) -> FileRole {
        let path = path.to_lowercase();
        let is_module = is_within(&path, &["src"]) && self.owns(&path);
        match file_name(&path) {
            name if (CONFIGURATION.contains(&name) && !is_module) || is_within(&path, &[".cargo", "vendor"]) => {
                FileRole::Configuration
            }
            "tests.rs" => FileRole::Test,
            _ if is_within(&path, &["tests", "testdata", "snapshots"]) => FileRole::Test,
            name if self.owns(name) => FileRole::Source,
            _ => FileRole::Other,
        }
    }

    fn touches_framework(&self, line: &str) -> bool {
        let code: String = line.split_whitespace().collect();
        !code.starts_with("//") && FRAMEWORK.iter().any(|sign| code.contains(sign))
    }

    fn inline_tests(&self, before: &str, after: &str) -> Inline {
        inline::compare(before, after)
    }

    fn detect(&self, paths: &[String]) -> Option<Vec<String>> {
        topmost(paths, "Cargo.toml").map(|_| Vec::new())
    }

    fn readiness<'a>(&'a self, _: &'a Tools) -> BoxFuture<'a, Result<(), String>> {
        async { Cargo::find().await.map(drop) }.boxed()
    }

    fn install<'a>(&'a self, tools: &'a Tools) -> BoxFuture<'a, Result<(), Error>> {
        async { self.readiness(tools).await.map_err(|reason| Error::install("rust", reason)) }.boxed()
    }

    fn bench(&self, project: Project) -> BoxFuture<'_, Result<Box<dyn Bench>, Error>> {
        async { Compiled::bench(Cargo::find().await.map_err(|reason| Error::install("rust", reason))?, project) }
            .boxed()
    }
}
