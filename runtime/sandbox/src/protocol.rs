//! Defines the messages between the supervisor and a worker: postcard in length-prefixed frames.
//!
//! The supervisor first sends a [`Setup`]. The worker confines itself and answers with a [`Ready`].
//! What follows depends on the [`Job`]. Both ends are the same executable, so the format has no version.
//!
//! A guest may have taken its worker over. So the supervisor believes nothing that a worker sends
//! beyond what its guests could say.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use palisade_policy::{Limits, NativeLimits};
use palisade_report::Denial;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::net::UnixStream;
use tokio_util::codec::{Framed, LengthDelimitedCodec};

/// The first argument of a worker. An executable that gets it must call `worker::main` before anything else.
pub const WORKER_ARGUMENT: &str = "__worker";

/// Either end of the one connection between the supervisor and a worker.
pub(crate) type Socket = Framed<UnixStream, LengthDelimitedCodec>;

/// The largest message, and so the most output and collected files that a run can return.
pub(crate) const MAX_FRAME: usize = 96 << 20;

pub(crate) fn codec() -> LengthDelimitedCodec {
    LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME).new_codec()
}

pub(crate) fn encode(message: &impl Serialize) -> Bytes {
    postcard::to_stdvec(message).expect("messages are plain data").into()
}

pub(crate) fn decode<T: DeserializeOwned>(frame: &[u8]) -> io::Result<T> {
    postcard::from_bytes(frame).map_err(io::Error::other)
}

/// An error from the other end of the socket. Only its message crosses.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct RemoteError(String);

impl RemoteError {
    pub(crate) fn new(error: impl fmt::Display) -> Self {
        Self(error.to_string())
    }

    /// An error of wasmtime's, with its causes.
    pub(crate) fn with_causes(error: &wasmtime::Error) -> Self {
        Self(format!("{error:#}"))
    }
}

/// A worker's first message: whether it is confined, or why it cannot do its job.
pub(crate) type Ready = Result<Wall, RemoteError>;

/// The supervisor's answer to a [`Request`]. An error traps a host call, and fails a read.
pub(crate) type Answer = Result<Bytes, RemoteError>;

/// Whether the kernel confines a worker.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wall {
    /// Every layer of the confinement is in force.
    Up,
    /// At least one is not, for this reason.
    Down(String),
}

/// What to call in a guest.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Entry {
    /// `wasi:cli/run`.
    Command,
    /// A function without parameters that returns an exit code as `u8`, or `result<_, string>`.
    Function(String),
}

/// A file in which a guest records its progress. It is returned however the run ends.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Journal {
    /// Its path in the guest.
    pub path: String,
    /// The run times out when the file has not grown for this long.
    pub patience: Duration,
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// The guest returned or exited with this code.
    Exited(i32),
    /// The guest returned this error.
    Failed(String),
    /// It used up its fuel.
    OutOfFuel,
    /// It asked for more memory than it may have.
    OutOfMemory,
    /// It ran out of time.
    TimedOut,
    /// It trapped, or broke a limit that has no outcome of its own.
    Trapped(String),
    /// It was never started, because its imports or exports do not match the host's.
    Refused(String),
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "it exited with {code}"),
            Self::Failed(message) => write!(f, "it failed: {message}"),
            Self::OutOfFuel => f.write_str("it ran out of fuel"),
            Self::OutOfMemory => f.write_str("it ran out of memory"),
            Self::TimedOut => f.write_str("it ran out of time"),
            Self::Trapped(message) => write!(f, "it trapped: {message}"),
            Self::Refused(message) => write!(f, "it was not started: {message}"),
        }
    }
}

/// All that is known about a run that has ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finished {
    /// How it ended.
    pub outcome: Outcome,
    /// Whether its entry point returned, as opposed to exiting or being stopped.
    pub returned: bool,
    /// The fuel that it used.
    pub fuel: u64,
    /// Its standard output.
    pub stdout: Bytes,
    /// Its standard error.
    pub stderr: Bytes,
    /// What it was refused.
    pub denials: Vec<Denial>,
    /// The contents of its [`Journal`].
    pub journal: Bytes,
}

impl From<Outcome> for Finished {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            returned: false,
            fuel: 0,
            stdout: Bytes::new(),
            stderr: Bytes::new(),
            denials: Vec::new(),
            journal: Bytes::new(),
        }
    }
}

/// A native command with all that it may touch. It gets no network and no other variable.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Native {
    /// The program.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<OsString>,
    /// Its whole environment.
    pub env: Vec<(String, OsString)>,
    /// Its working directory.
    pub dir: PathBuf,
    /// What it may read and run, beside the system's programs and libraries.
    pub read: Vec<PathBuf>,
    /// What it may write too.
    pub write: Vec<PathBuf>,
}

/// How the kernel confines a project's native tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Jail {
    /// They have their own users, files, processes and loopback network, and a seccomp filter.
    Namespaces,
    /// Landlock and seccomp confine them, and they can open no socket.
    Landlock,
}

/// A command that is to run in a [`Jail`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Jailed {
    /// The command, with the paths that it may read and write.
    pub command: Native,
    /// What all its processes may consume together.
    pub limits: NativeLimits,
    /// How long it may run.
    pub time: Duration,
    /// A file that it must keep adding to. The path is this machine's, and the contents are not returned.
    pub journal: Option<Journal>,
}

/// Why a [`Native`] command did not run to its end.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum NativeError {
    /// It was not started, because it could not be confined.
    #[error("this kernel cannot confine a compiler, which takes Landlock of Linux 6.2 and seccomp")]
    CannotConfine,
    /// It was not started, because its jail could not be built.
    #[error(transparent)]
    NoJail(RemoteError),
    /// Its program could not be executed.
    #[error("{program} cannot be started: {reason}")]
    CannotStart {
        /// The program's path.
        program: String,
        /// What the system said.
        reason: RemoteError,
    },
    /// Waiting for it failed.
    #[error(transparent)]
    CannotWait(RemoteError),
    /// The worker that started it ended without an answer.
    #[error("its process ended")]
    WorkerEnded,
    /// It was killed after this time.
    #[error("it took more than {} (the policy key `time`)", humantime::format_duration(*.0))]
    TimedOut(Duration),
}

/// A worker's job, which it is told before it gives up its rights.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Setup {
    /// The most private memory that the process may map.
    pub memory: u64,
    pub job: Job,
}

/// How much time the compiler spends on making a program fast.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effort {
    /// For code that is cached.
    Optimised,
    /// For code that runs once.
    Unoptimised,
    /// For code of which little ever runs, and which uses none of the later WebAssembly proposals.
    SinglePass,
}

/// What a worker is started for.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Job {
    /// Compile the Wasm in the next frame to standard output.
    Compile(Effort),
    /// Answer each frame with what the executable's parser makes of it.
    Parse(String),
    /// Run components that are part of the executable, side by side.
    RunBuiltIn,
    /// Run the precompiled code in this file, which the supervisor has checked.
    RunFile(PathBuf, Effort),
    /// Start this command, confined, and answer whether it succeeded.
    Native(Box<Native>),
    /// Start this command in a jail, and answer how it ended.
    Jailed(Jail, Box<Jailed>),
}

/// A [`Mount`](crate::Mount) without its tree, which stays in the supervisor.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct MountSpec {
    pub at: String,
    /// Whether it starts with the contents of the supervisor's tree of the same index.
    pub filled: bool,
    pub writable: bool,
}

/// What a worker needs of a [`Run`](crate::Run).
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RunSpec {
    /// The built-in component to run. Without one, it is the file that the [`Job`] names.
    pub built_in: Option<String>,
    pub entry: Entry,
    pub limits: Limits,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub seed: Option<u64>,
    pub mounts: Vec<MountSpec>,
    pub preopen_root: bool,
    pub journal: Option<Journal>,
}

/// A message to a worker that runs guests. The number is the run's id.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum ToWorker {
    Start(u64, Box<RunSpec>),
    /// The answer to the run's one open request.
    Answer(u64, Answer),
    Cancel(u64),
}

/// A message from such a worker. It is sent in a pair, after the run's id.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum FromGuest {
    Request(Request),
    Done(Box<Finished>),
}

/// What a guest asks for: a listing or a file of a mounted tree, or a call of a host function.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    List { mount: usize, path: String },
    Read { mount: usize, path: String },
    Host { function: String, arguments: Bytes },
}

/// Sends one message from a worker that has left its runtime.
pub(crate) fn send_blocking(socket: &mut impl std::io::Write, message: &impl Serialize) -> std::io::Result<()> {
    let mut frame = bytes::BytesMut::new();
    tokio_util::codec::Encoder::encode(&mut codec(), encode(message), &mut frame)?;
    socket.write_all(&frame)
}
