//! Confinement on macOS. Seatbelt confines workers, and a worker that it does not confine does nothing.
//!
//! Compilers and native tests are refused, because nothing here could end all the processes that they start.

use std::ffi::{CStr, CString, c_char, c_int};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::ptr::{null, null_mut};

use super::layer_error::LayerError;
use super::resources;
use crate::protocol::{self, Finished, Jail, Jailed, Native, NativeError, Ready, RemoteError, Wall};

/// What confines a worker, as users are told.
pub const SECOND_WALL: &str = "Seatbelt and resource limits";

/// Descriptors that are already open stay usable. Other names of `sysctl`, and `process-info`, which
/// `deny default` does not cover, would show the supervisor's environment.
const PROFILE: &CStr = cr#"(version 1)
(deny default)
(deny process-info*)
(allow process-info* (target self))
(allow signal (target self))
(allow sysctl-read (sysctl-name-prefix "hw."))
(allow dynamic-code-generation)
(if (param "CODE") (allow file-read* file-map-executable (literal (param "CODE"))))
"#;

unsafe extern "C" {
    /// `parameters` are names and values in turn, and end in a null pointer.
    fn sandbox_init_with_parameters(
        profile: *const c_char,
        flags: u64,
        parameters: *const *const c_char,
        error: *mut *mut c_char,
    ) -> c_int;
}

/// Does nothing, since macOS has no such signal. A worker ends when its socket closes.
pub fn die_with_parent() {}

/// Does nothing, like [`die_with_parent`].
pub fn outlive_parent() -> io::Result<()> {
    Ok(())
}

/// Confines this process for good. It can open no file but `code`. macOS enforces no limit on its memory.
pub fn confine_worker(_memory: u64, code: Option<&Path>) -> Result<Wall, LayerError> {
    resources::limit(None, 256)?;
    let code = code.map(real_path).transpose().map_err(|error| LayerError::Seatbelt(error.to_string()))?;
    let parameters = match &code {
        Some(code) => [c"CODE".as_ptr(), code.as_ptr(), null()],
        None => [null(); 3],
    };
    let mut error = null_mut();
    // SAFETY: each text ends in a zero and outlives the call, and `parameters` ends in a null pointer.
    if unsafe { sandbox_init_with_parameters(PROFILE.as_ptr(), 0, parameters.as_ptr(), &raw mut error) } == 0 {
        return Ok(Wall::Up);
    }
    // SAFETY: a pointer that the call has set is to a text that ends in a zero.
    let reason = if error.is_null() { c"it gave no reason" } else { unsafe { CStr::from_ptr(error) } };
    Err(LayerError::Seatbelt(reason.to_string_lossy().into_owned()))
}

/// Seatbelt matches a path after its links are followed.
fn real_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.canonicalize()?.as_os_str().as_bytes())?)
}

/// Does nothing, because a process can be given only one profile.
pub fn finish_loading() -> Result<(), LayerError> {
    Ok(())
}

/// Refuses the compiler.
pub fn confine_compiler(_: &Native, _memory: u64) -> Result<(), LayerError> {
    Err(LayerError::NeedsLinux)
}

/// Tells the supervisor that there is no jail.
pub fn serve_jail(mut socket: UnixStream, _: Jail, _: &Jailed) -> io::Result<()> {
    socket.set_nonblocking(false)?;
    let ready: Ready = Ok(Wall::Up);
    protocol::send_blocking(&mut socket, &ready)?;
    let refusal: Result<Finished, NativeError> = Err(NativeError::NoJail(RemoteError::new(LayerError::NeedsLinux)));
    protocol::send_blocking(&mut socket, &refusal)
}
