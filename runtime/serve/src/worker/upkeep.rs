//! Removes what has expired, and keeps the mirrors and their caches within their size.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use palisade_sandbox::cache::remove_folder;

use super::context::Context;
use crate::data::RepositoryFolder;
use crate::store::{jobs, reviews};

const INTERVAL: Duration = Duration::from_secs(10);

/// A repository's folder as it was last measured.
#[derive(Clone, Copy)]
struct Measured {
    last_used: SystemTime,
    bytes: u64,
    /// Whether no job was at work in it, so that the size holds until the next job.
    was_idle: bool,
}

/// Runs for as long as the instance does.
pub(crate) async fn keep_tidy(context: Arc<Context>) {
    let mut sizes = HashMap::new();
    loop {
        // The scheduler reports a database that is down.
        let _ = reviews::expire(&context.database, context.settings.keep_runs.0).await;
        let _ = jobs::expire(&context.database).await;
        let on_disk = context.clone();
        let tidying = tokio::task::spawn_blocking(move || {
            remove_abandoned_scratch(&on_disk)?;
            evict(&on_disk, &sizes)
        });
        sizes = tidying.await.unwrap_or_else(|error| Err(error.into())).unwrap_or_else(|error| {
            tracing::warn!("cannot tidy the data folder: {error}");
            HashMap::new()
        });
        tokio::time::sleep(INTERVAL).await;
    }
}

/// An instance locks its scratch folder for as long as it lives.
fn remove_abandoned_scratch(context: &Context) -> io::Result<()> {
    for folder in folders_in(&context.data.scratch())? {
        // A new folder may not be locked yet.
        let is_new = fs::metadata(&folder)?.modified()?.elapsed().unwrap_or_default() < INTERVAL;
        if !is_new && File::open(&folder)?.try_lock().is_ok() {
            remove_folder(&folder)?;
        }
    }
    Ok(())
}

/// Removes the repositories' folders that have expired, and then those used longest ago until the rest fit.
/// A folder in which a job is at work stays.
fn evict(context: &Context, earlier: &HashMap<PathBuf, Measured>) -> io::Result<HashMap<PathBuf, Measured>> {
    let mut all = Vec::new();
    for path in folders_in(&context.data.repositories())? {
        let folder = RepositoryFolder(path);
        let lock = File::options().append(true).create(true).open(folder.lock_file())?;
        let last_used = lock.metadata()?.modified()?;
        let measured = match earlier.get(&folder.0) {
            Some(known) if known.was_idle && known.last_used == last_used => *known,
            _ => {
                let was_idle = lock.try_lock().is_ok();
                if was_idle {
                    repack(context, &folder.mirror());
                }
                drop(lock);
                Measured { last_used, bytes: size_of(&folder.0), was_idle }
            }
        };
        all.push((folder, measured));
    }

    all.sort_by_key(|(_, measured)| measured.last_used);
    let mut total: u64 = all.iter().map(|(_, measured)| measured.bytes).sum();
    let mut kept = HashMap::new();
    for (folder, measured) in all {
        let has_expired = measured.last_used.elapsed().unwrap_or_default() > context.settings.keep_runs.0;
        if (has_expired || total > context.settings.disk.as_u64()) && remove_if_idle(context, &folder)? {
            total -= measured.bytes;
        } else {
            kept.insert(folder.0, measured);
        }
    }
    Ok(kept)
}

fn remove_if_idle(context: &Context, folder: &RepositoryFolder) -> io::Result<bool> {
    let lock = File::open(folder.lock_file())?;
    if lock.try_lock().is_err() {
        return Ok(false);
    }
    // It is moved first, so that no job ever finds half a mirror.
    let aside = context.scratch().join("evicted");
    let _ = remove_folder(&aside);
    fs::rename(&folder.0, &aside)?;
    drop(lock);
    remove_folder(&aside).map(|()| true)
}

/// Lets git pack the objects that many fetches have left, if it sees a need.
fn repack(context: &Context, mirror: &Path) {
    let mut git = Command::new("git");
    git.env_clear()
        .envs(context.job_environment.get("PATH").map(|path| ("PATH", path)))
        .env("GIT_CONFIG_NOSYSTEM", "1");
    git.arg("--git-dir").arg(mirror).args(["-c", "gc.autoDetach=false", "gc", "--auto", "--quiet"]);
    // A mirror that cannot be packed still works.
    let _ = git.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status();
}

fn folders_in(parent: &Path) -> io::Result<Vec<PathBuf>> {
    Ok(fs::read_dir(parent)?.flatten().map(|entry| entry.path()).filter(|path| path.is_dir()).collect())
}

/// The bytes of all files under `top`. Jobs may add and remove some meanwhile.
fn size_of(top: &Path) -> u64 {
    let (mut folders, mut bytes) = (vec![top.to_owned()], 0);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(metadata) if metadata.is_dir() => folders.push(entry.path()),
                Ok(metadata) => bytes += metadata.len(),
                Err(_) => {}
            }
        }
    }
    bytes
}
