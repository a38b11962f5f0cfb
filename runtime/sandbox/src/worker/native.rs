//! Starts a native command under a confinement of its own, and sees that nothing of it outlives the supervisor.

use std::fs::File;
use std::io;
use std::process::Stdio;

use futures::{SinkExt, StreamExt};

use super::system;
use crate::protocol::{self, Native, NativeError, Ready, RemoteError, Socket, Wall};

/// Runs `native`, tells the supervisor how it ended, and kills this process with its whole group.
pub(super) async fn run(mut socket: Socket, native: Native, memory: u64, output: File) -> io::Result<()> {
    // Do not die with the supervisor: this process has to outlive it for long enough to end its group.
    system::outlive_parent()?;
    // The command is confined or is not started, so the wall is never down for it.
    let ready: Ready = Ok(Wall::Up);
    socket.send(protocol::encode(&ready)).await?;
    let mut command = tokio::process::Command::new(&native.program);
    command.args(&native.args).envs(native.env.clone()).current_dir(&native.dir);
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
    let program = native.program.display().to_string();
    // SAFETY: this process has one thread, so its child may allocate before it executes.
    unsafe {
        command.pre_exec(move || {
            let confined = system::confine_compiler(&native, memory);
            // Only an error number reaches the parent. This one stands for any layer that failed.
            confined.map_err(|_| io::Error::from_raw_os_error(libc::ENOSYS))
        })
    };
    let result = match command.spawn() {
        Ok(mut child) => tokio::select! {
            status = child.wait() => match status {
                Ok(status) => Ok(status.success()),
                Err(error) => Err(NativeError::CannotWait(RemoteError::new(error))),
            },
            // The supervisor sends nothing more, so it has gone.
            _ = socket.next() => Err(NativeError::WorkerEnded),
        },
        Err(error) if error.raw_os_error() == Some(libc::ENOSYS) => Err(NativeError::CannotConfine),
        Err(error) => Err(NativeError::CannotStart { program, reason: RemoteError::new(error) }),
    };
    let _ = socket.send(protocol::encode(&result)).await;
    Ok(rustix::process::kill_current_process_group(rustix::process::Signal::KILL)?)
}
