//! Runs Wasm components under a policy, behind two layers of isolation, which are called walls.
//!
//! Three parties take part. The *supervisor* is the process that the user started, which holds the
//! keys. It starts [`worker`] processes, and in those wasmtime runs the *guests*.
//!
//! The first wall is wasmtime. The second is the kernel's confinement of the worker: it has no
//! environment, files or network, and gets all that its guests see from the supervisor over one
//! socket. A project's native tests run in a [`Jail`] instead. Start reading at [`Sandbox`]. This crate knows nothing of reviews.

pub mod cache;
mod channel;
mod compile;
mod denials;
mod error;
mod fs;
mod jail;
mod native;
mod parse;
mod protocol;
mod run;
mod supervisor;
pub mod worker;
mod worker_handle;

pub use compile::read_input;
pub use error::{CompileError, Error};
pub use native::NativeOutput;
pub use palisade_tree::{DirEntry, EntryKind, MAX_FILE_SIZE, Tree};
pub use protocol::{Effort, Entry, Finished, Jail, Jailed, Journal, Native, NativeError, Outcome, RemoteError, Wall};
pub use run::{HostCalls, Mount, NoHost, NotAnAgent, Program, Run};
pub use supervisor::Sandbox;
pub use worker::system::{SECOND_WALL, die_with_parent};
pub use worker_handle::Worker;
