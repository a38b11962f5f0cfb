//! Tells whether a folder of installed packages has changed, without reading its files.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Looking at more entries would cost more than a kept run saves.
const MAX_ENTRIES: usize = 300_000;

/// A digest of the name, size and time of change of all that is in `folders`. Links are not followed.
pub(super) fn of_folders<'a>(folders: impl Iterator<Item = &'a Path>) -> Option<blake3::Hash> {
    let (mut pending, mut entries): (Vec<_>, Vec<_>) = (folders.map(Path::to_owned).collect(), Vec::new());
    while let Some(folder) = pending.pop() {
        for entry in std::fs::read_dir(folder).ok()? {
            let entry = entry.ok()?;
            let metadata = entry.metadata().ok()?;
            if !metadata.is_dir() {
                entries.push((entry.path(), [metadata.len() as i64, metadata.ctime(), metadata.ctime_nsec()]));
            } else if entry.file_name() != "__pycache__" {
                pending.push(entry.path());
            }
        }
        if entries.len() > MAX_ENTRIES {
            return None;
        }
    }
    entries.sort();
    let mut hasher = blake3::Hasher::new();
    for (path, numbers) in entries {
        hasher
            .update(path.as_os_str().as_encoded_bytes())
            .update(&[0])
            .update(numbers.map(i64::to_le_bytes).as_flattened());
    }
    Some(hasher.finalize())
}
