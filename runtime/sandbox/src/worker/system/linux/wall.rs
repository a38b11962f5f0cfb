//! The second wall: what the kernel forbids a worker, whatever code comes to run in it.
//!
//! Seccomp admits a short list of system calls, none of which opens a file, makes a socket,
//! starts a program or touches another process. Landlock denies every path and TCP port as
//! well, so that a mistake in that list opens nothing. Resource limits bound the rest.

use std::path::Path;

use landlock::{ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope};
use rustix::process::{Signal, set_parent_process_death_signal};

use super::seccomp::Calls;
use crate::protocol::Wall;
use crate::worker::system::layer_error::LayerError;
use crate::worker::system::resources;

/// Has the kernel kill this process when its parent goes. Safe between `fork` and `exec`.
pub fn die_with_parent() {
    let _ = set_parent_process_death_signal(Some(Signal::KILL));
}

/// Takes back [`die_with_parent`].
pub fn outlive_parent() -> std::io::Result<()> {
    Ok(set_parent_process_death_signal(None)?)
}

/// Confines this process for good, as far as the kernel can. Until [`finish_loading`], it can still open `code`.
pub fn confine_worker(memory: u64, code: Option<&Path>) -> Result<Wall, LayerError> {
    let layers = [resources::limit(Some(memory), 256), landlock(code), seccomp(true)];
    let missing: Vec<String> = layers.into_iter().filter_map(Result::err).map(|error| error.to_string()).collect();
    Ok(if missing.is_empty() { Wall::Up } else { Wall::Down(missing.join(", and ")) })
}

/// Gives up the few calls that [`confine_worker`] left for loading precompiled code.
pub fn finish_loading() -> Result<(), LayerError> {
    seccomp(false)
}

/// Denies every path but `code`, and all else that this kernel's Landlock can deny.
fn landlock(code: Option<&Path>) -> Result<(), LayerError> {
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(ABI::V6))?
        .handle_access(AccessNet::from_all(ABI::V6))?
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .add_rules(landlock::path_beneath_rules(code, AccessFs::ReadFile))?
        .restrict_self()?;
    match status.ruleset {
        // Partial enforcement is enough: an older Landlock still denies every path, and seccomp
        // covers what it lacks.
        RulesetStatus::FullyEnforced | RulesetStatus::PartiallyEnforced => Ok(()),
        RulesetStatus::NotEnforced => Err(LayerError::LandlockNotOffered),
    }
}

/// The system calls that every worker may make.
#[rustfmt::skip]
pub const ALLOWED: &[libc::c_long] = &[
    libc::SYS_read, libc::SYS_readv, libc::SYS_pread64, libc::SYS_recvfrom, libc::SYS_lseek,
    libc::SYS_write, libc::SYS_writev, libc::SYS_pwrite64, libc::SYS_sendto, libc::SYS_close, libc::SYS_fstat,
    libc::SYS_brk, libc::SYS_mmap, libc::SYS_mremap, libc::SYS_munmap, libc::SYS_mprotect, libc::SYS_madvise,
    libc::SYS_membarrier, libc::SYS_futex, libc::SYS_rseq, libc::SYS_set_robust_list,
    libc::SYS_epoll_ctl, libc::SYS_epoll_pwait, libc::SYS_epoll_pwait2,
    #[cfg(target_arch = "x86_64")] libc::SYS_epoll_wait,
    libc::SYS_rt_sigaction, libc::SYS_rt_sigprocmask, libc::SYS_rt_sigreturn, libc::SYS_sigaltstack,
    libc::SYS_clock_gettime, libc::SYS_clock_getres, libc::SYS_clock_nanosleep, libc::SYS_restart_syscall,
    libc::SYS_getrandom, libc::SYS_getpid, libc::SYS_gettid, libc::SYS_sched_yield, libc::SYS_sched_getaffinity,
    libc::SYS_exit, libc::SYS_exit_group,
];

/// Allowed only until the code is loaded. Mapping its file and installing the last filter take
/// these, but they would also tell which paths exist.
const WHILE_LOADING: &[libc::c_long] =
    &[libc::SYS_openat, libc::SYS_statx, libc::SYS_newfstatat, libc::SYS_prctl, libc::SYS_seccomp];

fn seccomp(loading: bool) -> Result<(), LayerError> {
    let mut allowed = Calls::of(&[ALLOWED, if loading { WHILE_LOADING } else { &[] }].concat());
    // Allow `clone` only for threads, which the compiler needs. Its other uses would make a process.
    let thread = libc::CLONE_THREAD as u32;
    allowed.add_if(libc::SYS_clone, 0, thread, thread)?;
    Ok(allowed.allow_only()?)
}
