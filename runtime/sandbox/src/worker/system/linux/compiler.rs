//! Confines a compiler, which runs code of the change: build scripts and macros.
//!
//! Landlock keeps it to its own folders, and seccomp from sockets, other processes, and what Landlock leaves open.

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
    path_beneath_rules,
};
use libc::*;

use super::seccomp::Calls;
use crate::worker::system::layer_error::LayerError;
use crate::worker::system::resources;

/// The system's programs, libraries and devices, which every command may read and run.
#[rustfmt::skip]
const SYSTEM: [&str; 12] = [
    "/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/include", "/nix/store",
    "/etc/ld.so.cache", "/dev/urandom", "/dev/zero",
];

/// The system calls that a command may make beside those of a worker.
#[rustfmt::skip]
pub const ALLOWED: &[c_long] = &[
    SYS_openat, SYS_statx, SYS_newfstatat, SYS_statfs, SYS_fstatfs, SYS_faccessat, SYS_faccessat2, SYS_readlinkat,
    SYS_getdents64, SYS_getcwd, SYS_chdir, SYS_fchdir, SYS_mkdirat, SYS_unlinkat, SYS_renameat2, SYS_linkat,
    SYS_symlinkat, SYS_ftruncate, SYS_fallocate, SYS_fsync, SYS_fdatasync, SYS_flock, SYS_umask,
    SYS_copy_file_range, SYS_sendfile, SYS_splice, SYS_msync, SYS_dup, SYS_dup3, SYS_pipe2, SYS_close_range,
    SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_eventfd2, SYS_nanosleep, SYS_gettimeofday, SYS_times,
    SYS_execve, SYS_wait4, SYS_waitid, SYS_set_tid_address, SYS_uname, SYS_sysinfo, SYS_getrusage, SYS_getppid,
    SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_mincore, SYS_recvmsg, SYS_rt_sigsuspend,
];

/// Older forms of those calls, which depend on the architecture.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
pub const OLDER: &[c_long] = &[
    SYS_open, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_mkdir, SYS_rmdir, SYS_unlink, SYS_rename,
    SYS_renameat, SYS_link, SYS_symlink, SYS_dup2, SYS_pipe, SYS_poll, SYS_vfork, SYS_arch_prctl, SYS_getrlimit,
];
#[cfg(not(target_arch = "x86_64"))]
pub const OLDER: &[c_long] = &[38 /* renameat */];

/// These succeed and do nothing, because Landlock does not govern them, and tools give up if they fail.
const IGNORED: &[c_long] = &[
    SYS_fchmod,
    SYS_fchmodat,
    SYS_utimensat,
    #[cfg(target_arch = "x86_64")]
    SYS_chmod,
];

/// Confines this process, which is about to execute `native`.
pub fn confine_compiler(native: &crate::Native, memory: u64) -> Result<(), LayerError> {
    resources::limit(Some(memory), 4096)?;
    landlock(&SYSTEM, native)?;
    drop_capabilities()?;
    seccomp()
}

/// Denies every path but those of `system` and of `native`, and every signal to another process.
pub fn landlock(system: &[impl AsRef<std::path::Path>], native: &crate::Native) -> Result<(), LayerError> {
    let writable = AccessFs::from_all(ABI::V3) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    // Require the third version. Before it, Landlock lets a file that can be read be truncated.
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V3))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessNet::from_all(ABI::V6))?
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .add_rules(path_beneath_rules(system, AccessFs::from_read(ABI::V3)))?
        .add_rules(path_beneath_rules(&native.read, AccessFs::from_read(ABI::V3)))?
        .add_rules(path_beneath_rules(["/dev/null"], writable))?
        .add_rules(path_beneath_rules(&native.write, writable))?
        .restrict_self()?;
    Ok(())
}

/// Gives up root's capabilities for good. Landlock has set `no_new_privs`, so even root does not
/// get them back by executing a program.
pub fn drop_capabilities() -> Result<(), LayerError> {
    const VERSION_3: u32 = 0x2008_0522;
    let (header, none) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: the two arrays have the layouts that the call reads.
    match unsafe { syscall(SYS_capset, header.as_ptr(), none.as_ptr()) } {
        0 => Ok(()),
        _ => Err(LayerError::Capabilities(std::io::Error::last_os_error())),
    }
}

fn seccomp() -> Result<(), LayerError> {
    Calls::of(IGNORED).ignore()?;

    let mut allowed = Calls::of(&[super::wall::ALLOWED, ALLOWED, OLDER, IGNORED].concat());
    let namespaces =
        CLONE_NEWNS | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;
    // Each row is a call, the index of an argument, a mask (-1 for all bits), and the value to allow.
    let conditional = [
        (SYS_clone, 0, namespaces, 0),
        // Allow only connected pairs, which are pipes. One for datagrams could send to any local socket.
        (SYS_socketpair, 1, 0xf, SOCK_STREAM),
        (SYS_socketpair, 1, 0xf, SOCK_SEQPACKET),
        // Go preempts its own threads with this signal, which does nothing to other programs.
        (SYS_tgkill, 2, -1, SIGURG),
        (SYS_prlimit64, 0, -1, 0),
        (SYS_prctl, 0, -1, PR_SET_NAME),
        (SYS_ioctl, 1, -1, FIONBIO as c_int),
        (SYS_ioctl, 1, -1, FIOCLEX as c_int),
    ];
    // Allow only these commands of `fcntl`. Its others can have the kernel signal any process.
    let controls =
        [F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK, F_SETLK, F_SETLKW, F_GETPIPE_SZ];
    for (call, argument, mask, value) in
        conditional.into_iter().chain(controls.map(|command| (SYS_fcntl, 1, -1, command)))
    {
        allowed.add_if(call, argument, mask as u32, value as u32)?;
    }
    Ok(allowed.allow_only()?)
}
