//! Lists the system calls that native tests may make. Every other call fails as if the kernel lacked it.
//!
//! No list has a call that enters or makes a namespace, mounts, traces a process, or reaches the
//! kernel's keys, BPF or io_uring.

use libc::*;
use seccompiler::{BpfProgram, Error};

use crate::protocol::Jail;
use crate::worker::system::linux::seccomp::Calls;
use crate::worker::system::linux::{compiler, wall};

/// What tests may call in either jail, beside what a compiler may.
///
/// Under Landlock, the `mediator` also has to agree to those that send signals or set modes and times.
#[rustfmt::skip]
const COMMON: &[c_long] = &[
    SYS_preadv, SYS_pwritev, SYS_preadv2, SYS_pwritev2, SYS_truncate, SYS_fadvise64, SYS_readahead, SYS_tee,
    SYS_sync_file_range, SYS_mknodat, SYS_openat2, SYS_execveat, SYS_memfd_create, SYS_getxattr, SYS_lgetxattr,
    SYS_fgetxattr, SYS_listxattr, SYS_llistxattr, SYS_flistxattr, SYS_sendmsg, SYS_shutdown, SYS_getsockname,
    SYS_getpeername, SYS_getsockopt, SYS_setsockopt, SYS_rt_sigpending, SYS_rt_sigtimedwait, SYS_signalfd4,
    SYS_setitimer, SYS_getitimer, SYS_timer_create, SYS_timer_settime, SYS_timer_gettime, SYS_timer_getoverrun,
    SYS_timer_delete, SYS_timerfd_create, SYS_timerfd_settime, SYS_timerfd_gettime, SYS_getpgid, SYS_getsid,
    SYS_getgroups, SYS_getresuid, SYS_getresgid, SYS_setuid, SYS_setgid, SYS_setresuid, SYS_setresgid, SYS_capget,
    SYS_getpriority, SYS_getcpu, SYS_sched_getparam, SYS_sched_getscheduler, SYS_sched_get_priority_max,
    SYS_sched_get_priority_min, SYS_mlock, SYS_munlock, SYS_kill, SYS_tkill, SYS_tgkill, SYS_fchmod, SYS_fchmodat,
    SYS_utimensat, SYS_fchown, SYS_fchownat,
];

/// Older forms of those calls, which depend on the architecture.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLDER: &[c_long] = &[
    SYS_fork, SYS_select, SYS_alarm, SYS_pause, SYS_time, SYS_getpgrp, SYS_getdents, SYS_creat, SYS_mknod,
    SYS_epoll_create, SYS_eventfd, SYS_setrlimit, SYS_chmod, SYS_chown, SYS_lchown,
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER: &[c_long] = &[];

/// What is safe only where the tests have their own processes, network and files.
#[rustfmt::skip]
const IN_NAMESPACES: &[c_long] = &[
    SYS_socketpair, SYS_bind, SYS_listen, SYS_accept, SYS_accept4, SYS_connect, SYS_sendmmsg, SYS_recvmmsg,
    SYS_setsid, SYS_setpgid, SYS_pidfd_open, SYS_pidfd_send_signal, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo,
    SYS_prlimit64, SYS_prctl, SYS_ioctl, SYS_fcntl, SYS_setpriority, SYS_sched_setaffinity, SYS_shmget, SYS_shmat,
    SYS_shmdt, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl, SYS_inotify_init1,
    SYS_inotify_add_watch, SYS_inotify_rm_watch, SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr,
    SYS_lremovexattr, SYS_fremovexattr,
];

/// Under Landlock these succeed and do nothing. It does not govern them, and the tests have only one user.
const OWNERS: &[c_long] = &[
    SYS_fchown,
    SYS_fchownat,
    #[cfg(target_arch = "x86_64")]
    SYS_chown,
    #[cfg(target_arch = "x86_64")]
    SYS_lchown,
];

/// The filters of this kind of jail, in the order in which they must be installed.
pub(super) fn filters(jail: Jail) -> Result<Vec<BpfProgram>, Error> {
    let mut calls = [wall::ALLOWED, compiler::ALLOWED, compiler::OLDER, COMMON, OLDER].concat();
    // With this call, a test could fill the disk faster than the keeper measures it. On this error,
    // libc writes the file instead.
    let no_fallocate = Calls::of(&[SYS_fallocate]).failing_with(EOPNOTSUPP)?;
    if jail == Jail::Namespaces {
        calls.extend(IN_NAMESPACES);
    }
    let mut allowed = Calls::of(&calls);
    let namespaces =
        CLONE_NEWNS | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;
    allowed.add_if(SYS_clone, 0, namespaces as u32, 0)?;
    match jail {
        Jail::Namespaces => {
            // Other families, such as that of virtual machines, reach past a network namespace.
            for family in [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK] {
                allowed.add_if(SYS_socket, 0, u32::MAX, family as u32)?;
            }
            Ok(vec![no_fallocate, allowed.allowing_only()?])
        }
        Jail::Landlock => {
            allow_harmless_forms(&mut allowed)?;
            // `socket` has a filter of its own, which refuses it with an error that programs expect.
            allowed.add_if(SYS_socket, 0, 0, 0)?;
            let no_socket = Calls::of(&[SYS_socket]).failing_with(EACCES)?;
            Ok(vec![no_fallocate, no_socket, Calls::of(OWNERS).ignoring()?, allowed.allowing_only()?])
        }
    }
}

/// Of calls that can reach other processes or files, allows the forms that cannot.
fn allow_harmless_forms(allowed: &mut Calls) -> Result<(), Error> {
    // Only connected pairs are allowed, which are pipes. One for datagrams could send to any local socket.
    for kind in [SOCK_STREAM, SOCK_SEQPACKET] {
        allowed.add_if(SYS_socketpair, 1, 0xf, kind as u32)?;
    }
    for call in [SYS_prlimit64, SYS_sched_setaffinity] {
        allowed.add_if(call, 0, u32::MAX, 0)?;
    }
    for option in [PR_SET_NAME, PR_GET_NAME, PR_SET_PDEATHSIG] {
        allowed.add_if(SYS_prctl, 0, u32::MAX, option as u32)?;
    }
    for request in [FIONBIO, FIONREAD, FIOCLEX, FIONCLEX, TCGETS, TIOCGWINSZ] {
        allowed.add_if(SYS_ioctl, 1, u32::MAX, request as u32)?;
    }
    // The other commands of `fcntl` can have the kernel signal any process.
    let descriptors = [F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETPIPE_SZ, F_SETPIPE_SZ];
    let locks = [F_GETLK, F_SETLK, F_SETLKW, F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW];
    for command in descriptors.into_iter().chain(locks) {
        allowed.add_if(SYS_fcntl, 1, u32::MAX, command as u32)?;
    }
    Ok(())
}
