//! Builds a jail, starts a project's native tests in it, and ends all that they start.
//!
//! The process that does this is the jail's *keeper*. With namespaces it is their first process, so
//! the kernel ends the others when it ends. With Landlock the tests form a process group that they
//! cannot leave, and the keeper kills that. Either way it stops when the supervisor's socket closes.

mod calls;
mod keeper;
mod mediator;
mod mounts;
mod namespaces;
mod system;
mod usage;

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{self, DumpableBehavior};

use super::{compiler, wall};
use crate::protocol::{self, Finished, Jail, Jailed, NativeError, Ready, RemoteError, Wall};
use crate::worker::system::layer_error::LayerError;
use crate::worker::system::resources;

const MAX_OPEN_FILES: u64 = 8192;

/// Runs `jailed`, and tells the supervisor how it ended. This process must have only one thread.
pub fn serve_jail(mut socket: UnixStream, jail: Jail, jailed: &Jailed) -> io::Result<()> {
    socket.set_nonblocking(false)?;
    // The command is confined or is not started, so the wall is never down for it.
    let ready: Ready = Ok(Wall::Up);
    protocol::send_blocking(&mut socket, &ready)?;
    let result = run(socket.try_clone()?, jail, jailed);
    protocol::send_blocking(&mut socket, &result)
}

fn run(supervisor: UnixStream, jail: Jail, jailed: &Jailed) -> Result<Finished, NativeError> {
    match jail {
        Jail::Namespaces => namespaces::enter(jailed).map_err(no_jail)?,
        Jail::Landlock => {
            // This process has to outlive the supervisor for long enough to end the tests.
            wall::outlive_parent().map_err(no_jail)?;
            process::set_child_subreaper(Some(process::getpid())).map_err(no_jail)?;
        }
    }
    // The tests have this process's user, and must not be able to read its memory or take its socket.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable).map_err(no_jail)?;
    let folders = usage::Folders::of(jail, jailed);

    // Landlock, seccomp and capabilities bind one thread and what it starts, so the keeper stays free.
    let started = std::thread::scope(|scope| scope.spawn(|| confine_and_start(jail, jailed)).join());
    let (child, questions) = started.map_err(|_| NativeError::WorkerEnded)??;
    Ok(keeper::keep(child, questions, supervisor, &folders, jail, jailed))
}

/// Confines this thread, and starts the command from it. Under Landlock, the descriptor that is
/// returned brings the calls that the `mediator` must answer.
fn confine_and_start(jail: Jail, jailed: &Jailed) -> Result<(Child, Option<OwnedFd>), NativeError> {
    let native = &jailed.command;
    let mut command = Command::new(&native.program);
    command.args(&native.args).envs(native.env.clone()).current_dir(&native.dir).process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // This bounds one process between two of the keeper's looks. It is wide, because it counts what is
    // only reserved too.
    let reserved = jailed.limits.memory.0.saturating_mul(2).saturating_add(4 << 30);
    // The filters are installed last, once the command has a process group that they forbid it to leave.
    let filters = calls::filters(jail).map_err(no_jail)?;
    // SAFETY: the hook only makes system calls that are safe between fork and exec.
    unsafe {
        command.pre_exec(move || {
            let refused = io::Error::from_raw_os_error(libc::EPERM);
            let is_confined = resources::limit(Some(reserved), MAX_OPEN_FILES).is_ok()
                && filters.iter().all(|filter| seccompiler::apply_filter(filter).is_ok());
            if is_confined { Ok(()) } else { Err(refused) }
        })
    };
    let questions = confine(jail, jailed).map_err(no_jail)?;
    let program = native.program.display().to_string();
    let child =
        command.spawn().map_err(|error| NativeError::CannotStart { program, reason: RemoteError::new(error) })?;
    Ok((child, questions))
}

fn confine(jail: Jail, jailed: &Jailed) -> Result<Option<OwnedFd>, LayerError> {
    let mut questions = None;
    if jail == Jail::Landlock {
        compiler::landlock(&system::paths_under_landlock(), &jailed.command)?;
        questions = Some(mediator::calls()?.ask_about()?);
    }
    compiler::drop_capabilities()?;
    Ok(questions)
}

fn no_jail(error: impl std::fmt::Display) -> NativeError {
    NativeError::NoJail(RemoteError::new(error))
}
