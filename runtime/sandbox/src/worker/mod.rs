//! The worker: a confined process that compiles or runs guests, parses source code, or starts a
//! native command.
//!
//! All in this folder runs in that process, and not in the supervisor. Its standard input is the
//! socket to the supervisor, and its standard output is a file that the supervisor opened for it. It
//! confines itself before it reads any untrusted input. For a native command it confines the command.

mod adapt;
mod extensions;
mod go_heap;
mod guest;
mod limits;
mod native;
mod output;
mod repeatable;
mod serve;
pub(crate) mod system;

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::sync::Arc;

use futures::{SinkExt, StreamExt};
use tokio_util::codec::Framed;
use wasmtime::component::{Component, Linker};
use wasmtime::{Engine, Result, format_err};

pub use crate::protocol::WORKER_ARGUMENT as ARGUMENT;
pub use extensions::Extensions;
pub use guest::Guest;

use crate::fs::Blocks;
use crate::protocol::{self, Effort, Job, Ready, RemoteError, Setup, Socket, Wall};
use serve::Programs;

/// Serves the supervisor on standard input until it goes away.
pub fn main(extensions: &Extensions) -> ! {
    system::die_with_parent();
    system::drop_inherited_access();
    // A panic in one task would otherwise leave the supervisor waiting until the guest's time is up.
    std::panic::set_hook(Box::new(|_| std::process::exit(101)));
    // Use one thread, because Landlock binds only the thread that asks for it and those started later.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().event_interval(4).build();
    let served = runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(start(extensions)));
    std::process::exit(served.is_err().into())
}

async fn start(extensions: &Extensions) -> Result<()> {
    let socket = std::os::unix::net::UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    socket.set_nonblocking(true)?;
    let mut socket = Framed::new(tokio::net::UnixStream::from_std(socket)?, protocol::codec());
    let mut file = File::from(std::io::stdout().as_fd().try_clone_to_owned()?);
    let Setup { memory, job } = protocol::decode(&next_frame(&mut socket).await?)?;
    if let Job::Native(command) = job {
        return Ok(native::run(socket, *command, memory, file).await?);
    }
    if let Job::Jailed(jail, jailed) = job {
        return Ok(system::serve_jail(socket.into_inner().into_std()?, jail, &jailed)?);
    }

    let prepared = confine_and_load(&job, memory);
    let ready: Ready = match &prepared {
        Ok((_, _, wall)) => Ok(wall.clone()),
        Err(error) => Err(RemoteError::with_causes(error)),
    };
    socket.send(protocol::encode(&ready)).await?;
    let (engine, code, _) = prepared?;

    if let Job::Parse(wanted) = &job {
        let found = extensions.parsers.iter().find(|(name, _)| name == wanted);
        let (_, parse) = found.ok_or_else(|| format_err!("there is no parser `{wanted}`"))?;
        while let Some(input) = socket.next().await {
            socket.send(bytes::Bytes::from(parse(&input?))).await?;
        }
        return Ok(());
    }

    let mut linker = Linker::new(&engine);
    guest::link_wasi(&mut linker)?;
    (extensions.link)(&mut linker)?;
    if let Job::Compile(_) = job {
        let wasm = next_frame(&mut socket).await?;
        let compiled = adapt::compile(&engine, &wasm).and_then(|code| Ok(file.write_all(&code)?));
        socket.send(protocol::encode(&compiled.map_err(|error| RemoteError::with_causes(&error)))).await?;
        return Ok(());
    }
    serve::serve(socket, Programs::new(extensions, linker, code), Arc::new(Blocks::new(file))).await
}

/// Confines this process, and loads the precompiled code that `job` names, if it names any.
fn confine_and_load(job: &Job, memory: u64) -> Result<(Engine, Option<Component>, Wall)> {
    let code = if let Job::RunFile(path, _) = job { Some(path.as_path()) } else { None };
    let engine = match job {
        Job::Compile(Effort::Unoptimised) => palisade_engine::unoptimised()?,
        Job::Compile(Effort::SinglePass) | Job::RunFile(_, Effort::SinglePass) => palisade_engine::single_pass()?,
        _ => palisade_engine::native()?,
    };
    // In a static binary, the first use of WASI's randomness opens `/dev/urandom`, which the wall would refuse.
    drop(wasmtime_wasi::random::thread_rng());
    let mut wall = system::confine_worker(memory, code)?;
    // SAFETY: the supervisor checked the file's keyed seal, which only the output of our
    // compiler and the code that this binary was built with get, and entries of the private cache are never written in place.
    let code = code.map(|path| unsafe { Component::deserialize_file(&engine, path) }).transpose()?;
    if let (Err(error), Wall::Up) = (system::finish_loading(), &wall) {
        wall = Wall::Down(error.to_string());
    }
    Ok((engine, code, wall))
}

async fn next_frame(socket: &mut Socket) -> Result<bytes::BytesMut> {
    Ok(socket.next().await.ok_or_else(|| format_err!("the supervisor has gone"))??)
}
