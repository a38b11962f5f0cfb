//! Measures what the processes of a jail consume together.
//!
//! Control groups are seldom open to an ordinary process, and resource limits bind neither root nor a
//! whole family of processes. So the keeper looks, several times a second.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::Pid;

use super::mounts::TEMPORARY;
use crate::protocol::{Jail, Jailed};

/// Whether the process or thread `id` is in `group`.
pub(super) fn is_in_group(id: i32, group: Pid) -> bool {
    // SAFETY: the call takes no pointer. Rustix's version is not used, because it cannot return the
    // group 0, which the kernel's own threads have.
    unsafe { libc::getpgid(id) == group.as_raw_pid() }
}

/// The processes of a jail at one moment.
pub(super) struct Processes(Vec<PathBuf>);

impl Processes {
    /// The tests' processes. Under Landlock they are those of `group`.
    pub(super) fn of(jail: Jail, group: Pid) -> Self {
        let is_a_test = |pid: Pid| match jail {
            Jail::Namespaces => !pid.is_init(),
            Jail::Landlock => is_in_group(pid.as_raw_pid(), group),
        };
        let mut found = Vec::new();
        for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
            let pid = entry.file_name().to_str().and_then(|name| name.parse().ok()).and_then(Pid::from_raw);
            if pid.is_some_and(is_a_test) {
                found.push(entry.path());
            }
        }
        Self(found)
    }

    /// How many threads they have, and how many bytes of memory that no file backs.
    pub(super) fn threads_and_memory(&self) -> (u64, u64) {
        let (mut threads, mut memory) = (0, 0);
        for process in &self.0 {
            // A process names itself, so its status need not be text.
            let status = fs::read(process.join("status")).unwrap_or_default();
            let status = String::from_utf8_lossy(&status);
            let number = |field: &str| {
                let value = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
                value.and_then(|value| value.parse::<u64>().ok()).unwrap_or(0)
            };
            threads += number("Threads:");
            memory += (number("RssAnon:") + number("RssShmem:") + number("VmSwap:")) * 1024;
        }
        (threads, memory)
    }

    /// The size of the files that they hold open and that no folder lists.
    pub(super) fn unnamed_files(&self) -> u64 {
        let descriptors = self.0.iter().flat_map(|process| fs::read_dir(process.join("fd"))).flatten().flatten();
        let files = descriptors.flat_map(|descriptor| fs::metadata(descriptor.path()));
        let unnamed = files.filter(|file| file.is_file() && file.nlink() == 0);
        let by_inode: std::collections::HashMap<(u64, u64), u64> =
            unnamed.map(|file| ((file.dev(), file.ino()), space_of(&file))).collect();
        by_inode.values().sum()
    }
}

/// The folders that tests may write.
pub(super) struct Folders {
    /// Their real paths.
    pub paths: Vec<PathBuf>,
    size_at_start: u64,
}

impl Folders {
    pub(super) fn of(jail: Jail, jailed: &Jailed) -> Self {
        let mut paths: Vec<PathBuf> = jailed.command.write.iter().flat_map(|path| path.canonicalize()).collect();
        if jail == Jail::Namespaces {
            paths.extend(TEMPORARY.map(PathBuf::from));
        }
        Self { size_at_start: paths.iter().map(|path| size_of_folder(path)).sum(), paths }
    }

    /// By how many bytes they have grown.
    pub(super) fn growth(&self) -> u64 {
        let sizes = self.paths.iter().map(|path| size_of_folder(path));
        sizes.fold(0, u64::saturating_add).saturating_sub(self.size_at_start)
    }
}

/// The space that is taken below `top` on its own filesystem. No link is followed.
fn size_of_folder(top: &Path) -> u64 {
    let Ok(device) = fs::metadata(top).map(|folder| folder.dev()) else { return 0 };
    let (mut size, mut folders) = (0, vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(file) = entry.metadata() else { continue };
            if file.is_dir() && file.dev() != device {
                continue;
            }
            size += space_of(&file);
            if file.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    size
}

/// An empty file counts as one block, so that their number is bounded too.
fn space_of(file: &fs::Metadata) -> u64 {
    (file.blocks() * 512).max(4096)
}
