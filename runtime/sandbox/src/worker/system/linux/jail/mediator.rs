//! Answers the system calls that Landlock does not govern: signals, and changes of a file's mode or times.
//!
//! Tests need these for their own processes and files, so they cannot be refused outright. A signal
//! goes ahead if it stays within the tests' process group. A file is changed by the keeper itself,
//! through a descriptor that it has checked, so that a test cannot swap the path meanwhile.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps};
use rustix::process::Pid;

use super::usage::is_in_group;
use crate::worker::system::linux::seccomp::Calls;

/// The calls that the mediator must be asked about.
pub(super) fn calls() -> Result<Calls, seccompiler::Error> {
    let mut calls = Calls::of(&[
        libc::SYS_kill,
        libc::SYS_tkill,
        libc::SYS_fchmod,
        libc::SYS_fchmodat,
        libc::SYS_utimensat,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod,
    ]);
    // Go preempts its own threads with this signal all the time, and it does nothing to other programs.
    calls.add_unless(libc::SYS_tgkill, 2, libc::SIGURG as u32)?;
    Ok(calls)
}

/// What the tests may touch.
pub(super) struct Mediator {
    pub group: Pid,
    /// The real paths of the folders that they may write.
    pub writable: Vec<PathBuf>,
}

/// What becomes of a call that is not refused.
enum Answer {
    /// The kernel is to carry it out.
    GoAhead,
    /// The mediator has carried it out.
    Done,
}

impl Mediator {
    /// Answers the calls that come through `questions`, for as long as any process can make one.
    pub(super) fn serve(&self, questions: &OwnedFd) {
        loop {
            // SAFETY: all zeroes are a valid notification, and the kernel requires them.
            let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: the struct has the layout that this command writes.
            if unsafe { libc::ioctl(questions.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) } < 0 {
                // The caller was interrupted, or the last process has gone and the keeper is about to exit.
                std::thread::sleep(std::time::Duration::from_millis(1));
                continue;
            }
            let (error, flags) = match self.answer(&call) {
                Ok(Answer::GoAhead) => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
                Ok(Answer::Done) => (0, 0),
                Err(error) => (-error.raw_os_error().unwrap_or(libc::EPERM), 0),
            };
            let reply = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags };
            // SAFETY: the struct has the layout that this command reads. It fails only if the caller has gone.
            unsafe { libc::ioctl(questions.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const reply) };
        }
    }

    fn answer(&self, call: &libc::seccomp_notif) -> io::Result<Answer> {
        let (caller, [first, second, third, fourth, ..]) = (call.pid, call.data.args);
        match libc::c_long::from(call.data.nr) {
            libc::SYS_kill | libc::SYS_tkill | libc::SYS_tgkill => self.allow_signal(first as i32),
            libc::SYS_fchmod => set_mode(&self.open(caller, first as i32, None, 0)?, second),
            libc::SYS_fchmodat => set_mode(&self.open(caller, first as i32, Some(second), 0)?, third),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chmod => set_mode(&self.open(caller, libc::AT_FDCWD, Some(first), 0)?, second),
            libc::SYS_utimensat => {
                let path = if second == 0 { None } else { Some(second) };
                set_times(&self.open(caller, first as i32, path, fourth as i32)?, caller, third)
            }
            _ => Err(refused()),
        }
    }

    /// Allows a signal to the caller's own group, which is 0, or to any process in it.
    fn allow_signal(&self, target: i32) -> io::Result<Answer> {
        let is_within = match target {
            0 => true,
            ..0 => target == -self.group.as_raw_pid(),
            _ => is_in_group(target, self.group),
        };
        // To the tests, a process that is not theirs does not exist.
        if is_within { Ok(Answer::GoAhead) } else { Err(io::Error::from_raw_os_error(libc::ESRCH)) }
    }

    /// Opens the file that `caller` means by its descriptor `start` and the path at `address` in its
    /// memory, if tests may write there.
    fn open(&self, caller: u32, start: i32, address: Option<u64>, flags: i32) -> io::Result<OwnedFd> {
        let process = PathBuf::from(format!("/proc/{caller}"));
        let mut path = if start == libc::AT_FDCWD { process.join("cwd") } else { process.join(format!("fd/{start}")) };
        let mut options = OFlags::PATH | OFlags::CLOEXEC;
        if let Some(address) = address {
            let bytes = read_memory(caller, address, libc::PATH_MAX as usize)?;
            let named = Path::new(OsStr::from_bytes(bytes.split(|byte| *byte == 0).next().unwrap_or_default()));
            path = match named.strip_prefix("/proc/self") {
                Ok(own) => process.join(own),
                Err(_) => path.join(named),
            };
            options.set(OFlags::NOFOLLOW, flags & libc::AT_SYMLINK_NOFOLLOW != 0);
        }
        let file = rustix::fs::open(&path, options, Mode::empty())?;
        let real = fs::read_link(path_of(&file))?;
        if self.writable.iter().any(|folder| real.starts_with(folder)) { Ok(file) } else { Err(refused()) }
    }
}

fn set_mode(file: &OwnedFd, mode: u64) -> io::Result<Answer> {
    // The bits that would let a program run as its owner are left out.
    fs::set_permissions(path_of(file), fs::Permissions::from_mode(mode as u32 & 0o1777))?;
    Ok(Answer::Done)
}

/// Gives `file` the two times at `address` in the caller's memory or, without an address, the present.
fn set_times(file: &OwnedFd, caller: u32, address: u64) -> io::Result<Answer> {
    let mut numbers = [0, rustix::fs::UTIME_NOW, 0, rustix::fs::UTIME_NOW];
    if address != 0 {
        let bytes = read_memory(caller, address, size_of_val(&numbers))?;
        for (number, bytes) in numbers.iter_mut().zip(bytes.as_chunks().0) {
            *number = i64::from_ne_bytes(*bytes);
        }
    }
    let times = Timestamps {
        last_access: Timespec { tv_sec: numbers[0], tv_nsec: numbers[1] },
        last_modification: Timespec { tv_sec: numbers[2], tv_nsec: numbers[3] },
    };
    rustix::fs::utimensat(CWD, path_of(file), &times, AtFlags::empty())?;
    Ok(Answer::Done)
}

/// Up to `length` bytes of the memory of `process`.
fn read_memory(process: u32, address: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    let read = File::open(format!("/proc/{process}/mem"))?.read_at(&mut bytes, address)?;
    bytes.truncate(read);
    Ok(bytes)
}

/// A path that leads to exactly the file that is open.
fn path_of(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn refused() -> io::Error {
    io::Error::from_raw_os_error(libc::EPERM)
}
