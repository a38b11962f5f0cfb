//! Starts worker processes, each with a memory limit that fits its job.
//!
//! A worker inherits no variable and no working directory. It gets its first untrusted input only
//! after it has said whether the kernel confines it, and only if the policy accepts that answer.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex, OnceLock};

use futures::{SinkExt, StreamExt};
use palisade_environment::Environment;
use palisade_policy::SecondWall;
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio_util::codec::Framed;

use crate::cache::Cache;
use crate::error::Error;
use crate::protocol::{self, Finished, Jail, Job, Ready, Setup, Socket, Wall};
use crate::run::{Compiled, HostCalls, Program, Run};
use crate::worker_handle::Worker;

/// Private memory that a worker may map beside its guests' memories, stacks, output and code.
/// This alone bounds what wasmtime keeps for each instance, which no limiter sees.
const WORKER_OVERHEAD: u64 = 80 << 20;

/// Starts worker processes by running the current executable again with
/// [`worker::ARGUMENT`](crate::worker::ARGUMENT).
pub struct Sandbox {
    second_wall: SecondWall,
    environment: Environment,
    wall: Mutex<Option<Wall>>,
    cache: OnceLock<Arc<Cache>>,
    /// The best jail that this machine has, once that is known.
    pub(crate) jail: OnceLock<Jail>,
}

impl Sandbox {
    /// A sandbox that has started nothing yet. `environment` says where the cache is; no worker sees it.
    pub fn new(second_wall: SecondWall, environment: &Environment) -> Self {
        Self {
            second_wall,
            environment: environment.clone(),
            wall: Mutex::default(),
            cache: OnceLock::new(),
            jail: OnceLock::new(),
        }
    }

    /// The user's cache, opened on first use.
    pub fn cache(&self) -> Result<Arc<Cache>, Error> {
        if let Some(cache) = self.cache.get() {
            return Ok(cache.clone());
        }
        let cache = Cache::open(&self.environment)?;
        Ok(self.cache.get_or_init(|| Arc::new(cache)).clone())
    }

    /// The cache of the test runners, which hold nothing of any repository.
    ///
    /// It is the user's cache, unless `PALISADE_RUNNER_CACHE_DIR` names one that many caches share.
    pub fn runner_cache(&self) -> Result<Arc<Cache>, Error> {
        match self.environment.get("PALISADE_RUNNER_CACHE_DIR") {
            Some(folder) => Ok(Arc::new(Cache::open(&self.environment.with([("PALISADE_CACHE_DIR", folder)]))?)),
            None => self.cache(),
        }
    }

    /// A text that changes whenever the executable is built or installed anew.
    pub fn build_stamp(&self) -> io::Result<String> {
        let metadata = own_executable()?.metadata()?;
        Ok(format!("{} {:?}", metadata.len(), metadata.modified()?))
    }

    /// The state of the second wall, once a worker has started. It is down if it was down for any worker.
    pub fn wall(&self) -> Option<Wall> {
        self.wall.lock().unwrap().clone()
    }

    /// Starts a worker for the built-in programs, with memory for `guests` runs at a time of up
    /// to `memory` bytes each.
    pub async fn shared_worker(&self, guests: u64, memory: u64) -> Result<Worker, Error> {
        self.worker(Job::RunBuiltIn, guests, memory.saturating_add(WORKER_OVERHEAD)).await
    }

    /// Runs a guest in a process of its own.
    pub async fn run_alone(&self, run: Run, host: &mut impl HostCalls) -> Result<Finished, Error> {
        let (job, code_size) = match &run.program {
            Program::BuiltIn(_) => (Job::RunBuiltIn, 0),
            Program::Compiled(Compiled { path, effort }) => {
                (Job::RunFile(path.clone(), *effort), path.metadata()?.len())
            }
        };
        // Allow for the output three times, because it is copied twice on its way to the supervisor.
        let output = 3 * run.limits.output.0.min(protocol::MAX_FRAME as u64);
        let worker = self.worker(job, 1, run.limits.memory.0.saturating_add(output + code_size)).await?;
        let finished = worker.run(run, host).await;
        worker.stop().await;
        Ok(finished)
    }

    async fn worker(&self, job: Job, guests: u64, memory: u64) -> Result<Worker, Error> {
        let each = memory.saturating_add(palisade_engine::STACK_RESERVATION as u64);
        let memory = each.saturating_mul(guests).saturating_add(WORKER_OVERHEAD);
        // The files that guests write are stored in this one. It has no name, so even a kill leaves nothing behind.
        let (child, socket) = self.spawn(Setup { memory, job }, tempfile::tempfile()?).await?;
        Ok(Worker::new(child, socket))
    }

    /// Starts a process that holds a socket as its input, `file` as its output, and nothing else.
    pub(crate) async fn spawn(&self, setup: Setup, file: File) -> Result<(Child, Socket), Error> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        // A jail's worker ends when its socket closes. If it were killed, the tests could outlive it.
        let ends_by_itself = matches!(setup.job, Job::Jailed(..));
        let child = Command::new(own_executable()?)
            .arg0("palisade")
            .arg(protocol::WORKER_ARGUMENT)
            .env_clear()
            .current_dir("/")
            .stdin(OwnedFd::from(theirs))
            .stdout(file)
            .stderr(Stdio::null())
            .kill_on_drop(!ends_by_itself)
            .spawn()?;
        ours.set_nonblocking(true)?;
        let mut socket = Framed::new(UnixStream::from_std(ours)?, protocol::codec());
        socket.send(protocol::encode(&setup)).await?;
        let frame = socket.next().await.ok_or_else(|| io::Error::other("it ended at once"))??;
        let wall = protocol::decode::<Ready>(&frame)?.map_err(io::Error::other)?;
        if let (Wall::Down(reason), SecondWall::Required) = (&wall, self.second_wall) {
            return Err(Error::NoSecondWall(reason.clone()));
        }
        self.record_wall(wall);
        Ok((child, socket))
    }

    fn record_wall(&self, wall: Wall) {
        let mut known = self.wall.lock().unwrap();
        if !matches!(*known, Some(Wall::Down(_))) {
            *known = Some(wall);
        }
    }
}

/// The executable that is running, whatever it is called. A worker must be the very same program,
/// because the protocol has no version.
fn own_executable() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") {
        // This name stays right when the binary is replaced during a run.
        Ok("/proc/self/exe".into())
    } else {
        std::env::current_exe()
    }
}
