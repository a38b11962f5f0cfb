//! What every Unix can take from a process: what it inherited, and the use of resources.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::layer_error::LayerError;

/// Drops what a process inherits besides its environment: its terminal, and any descriptor
/// that a shell or CI runner left open. Must run before anything is opened.
pub fn drop_inherited_access() {
    let _ = rustix::process::setsid();
    let open: Vec<i32> = std::fs::read_dir("/dev/fd")
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // SAFETY: nothing in this process owns a descriptor yet, and no other thread exists.
        unsafe { libc::close(descriptor) };
    }
}

/// Forbids core dumps, and limits open files, the size of a file and any private `memory`. A hard limit
/// that is lower already stays.
pub(super) fn limit(memory: Option<u64>, files: u64) -> Result<(), LayerError> {
    let limits = [(Resource::Core, 0), (Resource::Nofile, files), (Resource::Fsize, 16 << 30)];
    for (resource, limit) in limits.into_iter().chain(memory.map(|memory| (Resource::Data, memory))) {
        let limit = Some(getrlimit(resource).maximum.map_or(limit, |maximum| maximum.min(limit)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit }).map_err(LayerError::ResourceLimits)?;
    }
    Ok(())
}
