//! Describes one run of one guest: its program, its files, its limits and who answers its calls.
//!
//! A guest gets nothing that its [`Run`] and its [`HostCalls`] do not give it.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use palisade_policy::Limits;
use palisade_tree::Tree;

use crate::protocol::{Effort, Entry, Journal, MountSpec, RunSpec};

/// Something that can be run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Program {
    /// A component that was compiled into the binary.
    BuiltIn(String),
    /// A checked entry of the cache, from [`Sandbox::compile`](crate::Sandbox::compile).
    Compiled(Compiled),
}

/// A file of native code. Only this crate can make one, because loading the file runs it natively.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Compiled {
    pub(crate) path: PathBuf,
    pub(crate) effort: Effort,
}

/// A directory at the top of a guest's filesystem.
#[derive(Clone)]
pub struct Mount {
    /// Its path, without the first slash. Under a preopened root it must be one name.
    pub at: String,
    /// What it starts with. Writes never reach this tree, and end with the run.
    pub tree: Option<Arc<dyn Tree>>,
    /// Whether the guest may write to it.
    pub writable: bool,
}

impl Mount {
    /// An empty directory that the guest may fill.
    pub fn empty(at: &str) -> Self {
        Self { at: at.into(), tree: None, writable: true }
    }

    /// A tree that the guest may only read.
    pub fn read_only(at: &str, tree: Arc<dyn Tree>) -> Self {
        Self { at: at.into(), tree: Some(tree), writable: false }
    }

    /// A tree over which the guest may write.
    pub fn writable(at: &str, tree: Arc<dyn Tree>) -> Self {
        Self { writable: true, ..Self::read_only(at, tree) }
    }
}

/// One run of one guest.
pub struct Run {
    /// What to run.
    pub program: Program,
    /// What to call in it.
    pub entry: Entry,
    /// What it may consume.
    pub limits: Limits,
    /// Its arguments, starting with its own name.
    pub args: Vec<String>,
    /// Its variables. None ever comes from the host's environment.
    pub env: Vec<(String, String)>,
    /// With a seed, its clocks and random numbers are the same in every run.
    pub seed: Option<u64>,
    /// Its filesystem.
    pub mounts: Vec<Mount>,
    /// Preopen `/`, with a `/dev/null`, in place of each mount. Language runtimes expect that.
    pub preopen_root: bool,
    /// Where it records its progress.
    pub journal: Option<Journal>,
}

impl Run {
    /// A run without arguments, variables or files.
    pub fn new(program: Program, entry: Entry, limits: Limits) -> Self {
        let (args, env, mounts) = Default::default();
        Self { program, entry, limits, args, env, seed: None, mounts, preopen_root: false, journal: None }
    }

    /// The part of this run that is sent to the worker.
    pub(crate) fn spec(&self) -> RunSpec {
        let mounts = self.mounts.iter().map(|mount| MountSpec {
            at: mount.at.clone(),
            filled: mount.tree.is_some(),
            writable: mount.writable,
        });
        RunSpec {
            built_in: match &self.program {
                Program::BuiltIn(name) => Some(name.clone()),
                Program::Compiled(_) => None,
            },
            entry: self.entry.clone(),
            limits: self.limits.clone(),
            args: self.args.clone(),
            env: self.env.clone(),
            seed: self.seed,
            mounts: mounts.collect(),
            preopen_root: self.preopen_root,
            journal: self.journal.clone(),
        }
    }
}

/// Answers a guest's calls to the interfaces that are not WASI's.
pub trait HostCalls: Send {
    /// Why a call has no answer.
    type Error: std::error::Error;

    /// Answers one call. An error traps the guest, with the error's message.
    fn call(&mut self, function: &str, arguments: &[u8]) -> impl Future<Output = Result<Bytes, Self::Error>> + Send;
}

/// The host of a guest that gets WASI alone.
pub struct NoHost;

/// A guest that gets WASI alone called a function that is not WASI's.
#[derive(Debug, thiserror::Error)]
#[error("only agents can call {function}")]
pub struct NotAnAgent {
    function: String,
}

impl HostCalls for NoHost {
    type Error = NotAnAgent;

    async fn call(&mut self, function: &str, _: &[u8]) -> Result<Bytes, NotAnAgent> {
        Err(NotAnAgent { function: function.to_owned() })
    }
}
