//! Builds the filesystem of a jail that has namespaces, and leaves this machine's behind.
//!
//! Each path that the command may use keeps its name. All are read-only, except for those that it
//! may write, and for `/tmp` and `/dev/shm`, which are in memory and end with the jail.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use libc::{MS_BIND, MS_NODEV, MS_NOEXEC, MS_NOSUID, MS_PRIVATE, MS_RDONLY, MS_REC};
use rustix::fs::{Mode, OFlags};

use super::system;
use crate::protocol::Jailed;

/// The user and the group that tests run as. It is not root, because servers such as PostgreSQL refuse that.
pub(super) const USER: u32 = 1000;
pub(super) const HOST_NAME: &str = "palisade";
/// The folders that are in memory.
pub(super) const TEMPORARY: [&str; 2] = ["/tmp", "/dev/shm"];

/// The new root is put together over this folder, which every machine has.
const NEW_ROOT: &str = "/tmp";

/// A file or folder of this machine that the jail gets.
struct Source {
    handle: OwnedFd,
    is_folder: bool,
    is_writable: bool,
}

pub(super) fn replace_root(jailed: &Jailed) -> io::Result<()> {
    mount("none", Path::new("/"), "", MS_REC | MS_PRIVATE, "")?;
    // The sources are opened first, because the new root may cover them.
    let (sources, links) = open_sources(jailed)?;
    mount("tmpfs", Path::new(NEW_ROOT), "tmpfs", MS_NOSUID, "mode=0755")?;
    for folder in TEMPORARY {
        let options = format!("mode=1777,size={},nr_inodes=200000", jailed.limits.disk.0.max(1 << 20));
        mount_new("tmpfs", folder, MS_NOSUID | MS_NODEV, &options)?;
    }
    // Where Palisade runs as root, a writable `/proc` would let tests change the kernel's settings.
    mount_new("proc", "/proc", MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_RDONLY, "")?;
    mount_new("devpts", "/dev/pts", MS_NOSUID | MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620")?;
    write_own_files(jailed)?;
    for (path, target) in links {
        symlink(target, inside(&path))?;
    }
    for (path, source) in &sources {
        bind(source, &inside(path))?;
    }
    make_read_only(Path::new(NEW_ROOT), 0)?;

    std::env::set_current_dir(NEW_ROOT)?;
    // SAFETY: both arguments are strings that end in a zero.
    checked("pivot_root", unsafe { libc::syscall(libc::SYS_pivot_root, c".".as_ptr(), c".".as_ptr()) } as i32)?;
    // SAFETY: as above.
    checked("umount", unsafe { libc::umount2(c".".as_ptr(), libc::MNT_DETACH) })?;
    std::env::set_current_dir("/")
}

/// What to mount at each path, parents first, and the links such as `/bin` that stand at the top.
#[expect(clippy::type_complexity, reason = "the two are only taken apart by the caller")]
fn open_sources(jailed: &Jailed) -> io::Result<(BTreeMap<PathBuf, Source>, Vec<(PathBuf, PathBuf)>)> {
    let (mut wanted, mut links) = (BTreeMap::new(), Vec::new());
    for path in system::paths() {
        match fs::read_link(&path) {
            Ok(target) if path.parent() == Some(Path::new("/")) => links.push((path, target)),
            _ => drop(wanted.insert(path, false)),
        }
    }
    for (paths, is_writable) in [(&jailed.command.read, false), (&jailed.command.write, true)] {
        for path in paths {
            // A program may know a folder by its real name as well as by the one that it was given.
            wanted.extend(path.canonicalize().map(|real| (real, is_writable)));
            wanted.insert(path.clone(), is_writable);
        }
    }
    let mut sources = BTreeMap::<PathBuf, Source>::new();
    for (path, is_writable) in wanted {
        let is_covered = |above: &Path| sources.get(above).is_some_and(|source| source.is_writable || !is_writable);
        let is_behind_link = links.iter().any(|(link, _)| path.starts_with(link));
        if !path.exists() || is_behind_link || path.ancestors().any(is_covered) {
            continue;
        }
        let handle = rustix::fs::open(&path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        sources.insert(path.clone(), Source { handle, is_folder: path.is_dir(), is_writable });
    }
    Ok((sources, links))
}

/// Writes the files that describe the jail's own user, host and devices.
fn write_own_files(jailed: &Jailed) -> io::Result<()> {
    let home = jailed.command.env.iter().find(|(name, _)| name == "HOME").map(|(_, home)| home.to_string_lossy());
    let home = home.unwrap_or("/tmp".into());
    let files = [
        ("passwd", format!("root:x:0:0::/:/bin/sh\npalisade:x:{USER}:{USER}::{home}:/bin/sh\n")),
        ("group", format!("root:x:0:\npalisade:x:{USER}:\n")),
        ("hosts", format!("127.0.0.1 localhost {HOST_NAME}\n::1 localhost\n")),
        ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n".to_owned()),
    ];
    let settings = inside(Path::new("/etc"));
    fs::create_dir(&settings)?;
    for (name, text) in files {
        fs::write(settings.join(name), text)?;
    }
    let devices = [
        ("fd", "/proc/self/fd"),
        ("stdin", "/proc/self/fd/0"),
        ("stdout", "/proc/self/fd/1"),
        ("stderr", "/proc/self/fd/2"),
        ("ptmx", "pts/ptmx"),
    ];
    for (name, target) in devices {
        symlink(target, inside(Path::new("/dev")).join(name))?;
    }
    Ok(())
}

fn bind(source: &Source, target: &Path) -> io::Result<()> {
    if source.is_folder {
        fs::create_dir_all(target)?;
    } else {
        fs::create_dir_all(target.parent().unwrap_or(target))?;
        fs::write(target, "")?;
    }
    mount(&format!("/proc/self/fd/{}", source.handle.as_raw_fd()), target, "", MS_BIND | MS_REC, "")?;
    // A device can still be written to, but its mode can no longer be changed.
    if source.is_writable { Ok(()) } else { make_read_only(target, libc::AT_RECURSIVE) }
}

/// Where `path` of the new root is while that is being put together.
fn inside(path: &Path) -> PathBuf {
    Path::new(NEW_ROOT).join(path.strip_prefix("/").unwrap_or(path))
}

/// Mounts a new filesystem of this `kind` at `folder` of the new root.
fn mount_new(kind: &str, folder: &str, flags: libc::c_ulong, options: &str) -> io::Result<()> {
    let target = inside(Path::new(folder));
    fs::create_dir_all(&target)?;
    mount(kind, &target, kind, flags, options)
}

fn mount(source: &str, target: &Path, kind: &str, flags: libc::c_ulong, options: &str) -> io::Result<()> {
    let (source, kind, options) = (CString::new(source)?, CString::new(kind)?, CString::new(options)?);
    let path = CString::new(target.as_os_str().as_bytes())?;
    // SAFETY: every pointer is to a string that ends in a zero.
    let result = unsafe { libc::mount(source.as_ptr(), path.as_ptr(), kind.as_ptr(), flags, options.as_ptr().cast()) };
    checked(&format!("mounting {}", target.display()), result).map(drop)
}

fn make_read_only(target: &Path, flags: libc::c_int) -> io::Result<()> {
    let path = CString::new(target.as_os_str().as_bytes())?;
    let attr_set = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID;
    let change = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let size = size_of_val(&change);
    // SAFETY: the path ends in a zero, and the size is that of the struct.
    let result = unsafe {
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), flags, &raw const change, size)
    };
    checked("mount_setattr", result as i32).map(drop)
}

/// The result of the system call that has just returned, with `what` it was for in any error.
pub(super) fn checked(what: &str, result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::other(format!("{what}: {}", io::Error::last_os_error()))) } else { Ok(result) }
}
