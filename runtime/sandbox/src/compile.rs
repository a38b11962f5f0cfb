//! Has a worker compile a program to native code, and keeps the result in the cache.
//!
//! The supervisor never runs the compiler itself, because the program is untrusted input.

use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use bytesize::ByteSize;
use futures::{SinkExt, StreamExt};
use palisade_policy::toml_file::read_limited;

use crate::cache::{Cache, Namespace, Staging};
use crate::error::{CompileError, Error};
use crate::protocol::{self, Effort, Job, RemoteError, Setup};
use crate::run::{Compiled, Program};
use crate::supervisor::Sandbox;

/// The largest program, or other file that a user names as input.
const MAX_INPUT_SIZE: u64 = 64 << 20;

const MAX_COMPILE_MEMORY: u64 = 3 << 30;

/// Reads a file that a user named, refusing one past 64 MiB.
pub fn read_input(path: &Path) -> io::Result<Bytes> {
    read_limited(path, MAX_INPUT_SIZE).map(Bytes::from)
}

impl Sandbox {
    /// Compiles a component, or a preview-1 module as a command, within `time`.
    pub async fn compile(&self, wasm: Bytes, time: Duration) -> Result<Program, Error> {
        self.compile_as(&*self.cache()?, &blake3::hash(&wasm).to_hex(), wasm, time).await
    }

    /// The program that [`Self::compile_as`] kept under `id`, if its seal is still valid.
    pub fn compiled(&self, cache: &Cache, id: &str) -> Result<Option<Program>, Error> {
        Ok(cache.path(Namespace::Code, &entry_name(id)?).map(cached))
    }

    /// Like [`Self::compile`], for a caller whose `id` names the contents of `wasm`.
    pub async fn compile_as(&self, cache: &Cache, id: &str, wasm: Bytes, time: Duration) -> Result<Program, Error> {
        if let Some(program) = self.compiled(cache, id)? {
            return Ok(program);
        }
        let staging = cache.stage()?;
        let staged = staging.path().join("code");
        self.compile_to(&staged, Effort::Optimised, wasm, time).await?;
        Ok(cached(cache.adopt(Namespace::Code, &entry_name(id)?, &staged)?))
    }

    /// Keeps the precompiled code in `file` under `id`, if it has the BLAKE3 `digest`.
    ///
    /// That code will run natively, so `digest` must be part of this executable.
    pub fn adopt_code(&self, cache: &Cache, id: &str, file: &Path, digest: &str) -> Result<Option<Program>, Error> {
        let staging = cache.stage()?;
        let staged = staging.path().join("code");
        // The private copy is what is checked, since `file` may change meanwhile.
        let mut copy = File::create(&staged)?;
        io::copy(&mut File::open(file)?, &mut copy)?;
        if blake3::Hasher::new().update_reader(File::open(&staged)?)?.finalize().to_hex().as_str() != digest {
            return Ok(None);
        }
        Ok(Some(cached(cache.adopt(Namespace::Code, &entry_name(id)?, &staged)?)))
    }

    /// Compiles a program that is not worth caching. It lasts as long as `staging`.
    ///
    /// The caller must let no confined process write at the top of `staging`, because the code has no seal.
    pub async fn compile_into(
        &self,
        staging: &Staging,
        effort: Effort,
        wasm: Bytes,
        time: Duration,
    ) -> Result<Program, Error> {
        let path = staging.path().join(blake3::hash(&wasm).to_hex().as_str());
        self.compile_to(&path, effort, wasm, time).await?;
        Ok(Program::Compiled(Compiled { path, effort }))
    }

    async fn compile_to(&self, path: &Path, effort: Effort, wasm: Bytes, time: Duration) -> Result<(), Error> {
        let setup = Setup { memory: MAX_COMPILE_MEMORY, job: Job::Compile(effort) };
        let (mut child, mut socket) = self.spawn(setup, File::create(path)?).await?;
        let answer = tokio::time::timeout(time, async {
            socket.send(wasm).await.ok()?;
            protocol::decode::<Result<(), RemoteError>>(&socket.next().await?.ok()?).ok()
        });
        let answer = answer.await;
        // End the worker first, so that nothing can write to the file once it is sealed.
        child.kill().await?;
        match answer {
            Ok(Some(Ok(()))) => Ok(()),
            Ok(Some(Err(reason))) => Err(CompileError::Invalid(reason).into()),
            Ok(None) => Err(CompileError::Crashed(ByteSize(MAX_COMPILE_MEMORY)).into()),
            Err(_) => Err(CompileError::TimedOut(time).into()),
        }
    }
}

/// The program in the cache's entry at `path`.
fn cached(path: PathBuf) -> Program {
    Program::Compiled(Compiled { path, effort: Effort::Optimised })
}

/// The name in the cache of the code for `id`.
///
/// It covers the version and settings of wasmtime and the processor, because native code fits no
/// others. It covers the source of the preview-1 adaptation too, whose result is in the code.
fn entry_name(id: &str) -> io::Result<String> {
    let mut hasher = std::hash::DefaultHasher::new();
    [include_str!("worker/adapt.rs"), include_str!("worker/go_heap.rs")].hash(&mut hasher);
    palisade_engine::native().map_err(io::Error::other)?.precompile_compatibility_hash().hash(&mut hasher);
    Ok(format!("{id}-{}-{:x}", env!("CARGO_PKG_VERSION"), hasher.finish()))
}

#[cfg(test)]
mod tests {
    use palisade_environment::Environment;
    use palisade_policy::SecondWall;

    use super::*;

    #[test]
    fn shipped_code_is_sealed_only_if_it_has_its_digest() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::open_in(&folder.path().join("cache"), &folder.path().join("state")).unwrap();
        let sandbox = Sandbox::new(SecondWall::Required, &Environment::default());
        let (file, digest) = (folder.path().join("shipped"), blake3::hash(b"code").to_hex());
        for (contents, is_right) in [("edoc", false), ("", false), ("code", true)] {
            std::fs::write(&file, contents).unwrap();
            assert_eq!(sandbox.adopt_code(&cache, "runner", &file, &digest).unwrap().is_some(), is_right);
            assert_eq!(sandbox.compiled(&cache, "runner").unwrap().is_some(), is_right);
        }
    }
}
