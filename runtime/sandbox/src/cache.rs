//! The private cache: precompiled code, runners and model replies.
//!
//! An entry is its contents followed by a 32-byte BLAKE3 seal over its name and contents. It
//! appears by one rename, and is checked before every use; one that fails counts as absent.
//! Most seals are keyed, with a key kept outside the cache, so that a cache directory which
//! somebody else filled, as a restored CI cache may be, is worth nothing to them.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;
use tempfile::TempDir;

const SEAL: u64 = blake3::OUT_LEN as u64;

/// Entries of a [`Shelf::Results`] or [`Shelf::Code`] older than this are removed.
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

/// The cache cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {source}; PALISADE_CACHE_DIR and XDG_STATE_HOME name other places", path.display())]
pub struct CacheError {
    path: PathBuf,
    source: io::Error,
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> CacheError {
    move |source| CacheError { path: path.to_owned(), source }
}

/// A kind of entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shelf {
    /// Native code.
    Code,
    /// Model replies and reports.
    Results,
    /// Runner components. They only ever run as guests, so their seal needs no key, and they
    /// can move to another machine.
    Runners,
}

impl Shelf {
    fn dir(self) -> &'static str {
        match self {
            Self::Code => "code",
            Self::Results => "results",
            Self::Runners => "runners",
        }
    }
}

/// An open cache.
#[derive(Debug)]
pub struct Cache {
    root: PathBuf,
    key: [u8; 32],
}

/// A directory for work in progress. If its process dies, a later run removes it.
pub struct Staging {
    dir: TempDir,
    _in_use: File,
}

impl Staging {
    /// Where it is.
    pub fn path(&self) -> &Path {
        self.dir.path()
    }
}

impl Cache {
    /// Opens the user's cache, and clears away what killed runs left in it.
    pub fn open() -> Result<Self, CacheError> {
        let dirs = etcetera::choose_base_strategy().map_err(io::Error::other).map_err(at(Path::new("~")))?;
        let root =
            std::env::var_os("PALISADE_CACHE_DIR").map_or_else(|| dirs.cache_dir().join("palisade"), PathBuf::from);
        Self::open_in(&root, &dirs.state_dir().unwrap_or(dirs.data_dir()).join("palisade"))
    }

    /// Opens the cache in `root`, with its key in `state`.
    pub fn open_in(root: &Path, state: &Path) -> Result<Self, CacheError> {
        let root = std::path::absolute(root).map_err(at(root))?.join("v1");
        for dir in [&root, state] {
            private_dir(dir).map_err(at(dir))?;
        }
        let cache = Self { key: key(state).map_err(at(state))?, root };
        cache.sweep().map_err(at(&cache.root))?;
        Ok(cache)
    }

    /// The directory that holds the entries.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The path of a sound entry. The file ends in its seal.
    pub fn path(&self, shelf: Shelf, name: &str) -> Option<PathBuf> {
        let path = self.entry(shelf, name);
        let mut file = File::open(&path).ok()?;
        let length = file.metadata().ok()?.len().checked_sub(SEAL)?;
        let expected = self.hasher(shelf, name).update_reader((&mut file).take(length)).ok()?.finalize();
        let mut seal = [0; SEAL as usize];
        file.read_exact(&mut seal).ok()?;
        // The caller opens it later, so no other run may sweep it away as old.
        let _ = file.set_modified(std::time::SystemTime::now());
        (expected == seal).then_some(path)
    }

    /// The contents of a sound entry.
    pub fn get(&self, shelf: Shelf, name: &str) -> Option<Vec<u8>> {
        let mut contents = fs::read(self.entry(shelf, name)).ok()?;
        let seal = contents.split_off(contents.len().checked_sub(SEAL as usize)?);
        (self.hasher(shelf, name).update(&contents).finalize() == *seal).then_some(contents)
    }

    /// Stores an entry.
    pub fn put(&self, shelf: Shelf, name: &str, contents: &[u8]) -> Result<(), CacheError> {
        let staging = self.stage()?;
        let file = staging.path().join("entry");
        fs::write(&file, contents).map_err(at(&file))?;
        self.adopt(shelf, name, &file).map(drop)
    }

    /// Seals a finished file of a [`Staging`] directory and moves it into place.
    pub fn adopt(&self, shelf: Shelf, name: &str, staged: &Path) -> Result<PathBuf, CacheError> {
        let entry = self.entry(shelf, name);
        let adopt = || {
            let mut file = File::options().read(true).append(true).open(staged)?;
            let seal = self.hasher(shelf, name).update_reader(&mut file)?.finalize();
            file.write_all(seal.as_bytes())?;
            fs::create_dir_all(self.root.join(shelf.dir()))?;
            // A worker is let open one inode, so sound code must stay while another run may be loading it.
            let turn = File::open(self.root.join(shelf.dir()))?;
            turn.lock()?;
            if shelf == Shelf::Code && self.path(shelf, name).is_some() {
                return Ok(());
            }
            fs::rename(staged, &entry)
        };
        adopt().map_err(at(&entry))?;
        Ok(entry)
    }

    /// A folder that a tool fills and trims itself. Its name is keyed, and its contents are not sealed.
    pub fn folder(&self, tool: &str) -> Result<PathBuf, CacheError> {
        let path = self.root.join(tool).join(&blake3::keyed_hash(&self.key, tool.as_bytes()).to_hex()[..32]);
        fs::create_dir_all(&path).map_err(at(&path))?;
        Ok(path)
    }

    /// A new directory for work in progress.
    pub fn stage(&self) -> Result<Staging, CacheError> {
        let parent = self.root.join("staging");
        let stage = || {
            let in_use = File::open(&self.root)?;
            in_use.lock_shared()?;
            fs::create_dir_all(&parent)?;
            Ok(Staging { dir: TempDir::new_in(&parent)?, _in_use: in_use })
        };
        stage().map_err(at(&parent))
    }

    /// Waits until no other process is building `name`, so that slow work is done once.
    pub async fn lock(&self, name: &str) -> Result<File, CacheError> {
        let path = self.root.join(format!("{name}.lock"));
        let file = File::create(&path).map_err(at(&path))?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(fs::TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(50)).await,
                Err(fs::TryLockError::Error(error)) => return Err(at(&path)(error)),
            }
        }
    }

    /// Machines that share a cache have different keys, and must not evict each other's entries.
    fn entry(&self, shelf: Shelf, name: &str) -> PathBuf {
        let file = match shelf {
            Shelf::Runners => name.to_owned(),
            Shelf::Code | Shelf::Results => blake3::keyed_hash(&self.key, name.as_bytes()).to_hex()[..32].to_owned(),
        };
        self.root.join(shelf.dir()).join(file)
    }

    fn hasher(&self, shelf: Shelf, name: &str) -> blake3::Hasher {
        let mut hasher = match shelf {
            Shelf::Runners => blake3::Hasher::new(),
            Shelf::Code | Shelf::Results => blake3::Hasher::new_keyed(&self.key),
        };
        hasher.update(name.as_bytes()).update(&[0]);
        hasher
    }

    fn sweep(&self) -> io::Result<()> {
        let root = File::open(&self.root)?;
        if root.try_lock().is_err() {
            return Ok(());
        }
        let staging = self.root.join("staging");
        if staging.exists() {
            fs::remove_dir_all(staging)?;
        }
        let age =
            |path: &Path| fs::metadata(path).and_then(|meta| meta.modified()).ok().and_then(|time| time.elapsed().ok());
        let marker = self.root.join("swept");
        if age(&marker).is_some_and(|age| age < MAX_AGE / 30) {
            return Ok(());
        }
        for shelf in [Shelf::Code, Shelf::Results] {
            for entry in fs::read_dir(self.root.join(shelf.dir())).into_iter().flatten().flatten() {
                if age(&entry.path()).is_some_and(|age| age > MAX_AGE) {
                    fs::remove_file(entry.path())?;
                }
            }
        }
        fs::write(marker, "\n")
    }
}

fn private_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let meta = fs::metadata(dir)?;
    if meta.uid() != rustix::process::geteuid().as_raw() || meta.mode() & 0o022 != 0 {
        return Err(io::Error::other("another user owns it or can write to it"));
    }
    Ok(())
}

fn key(state: &Path) -> io::Result<[u8; 32]> {
    let mut file = File::options().read(true).append(true).create(true).open(state.join("cache.key"))?;
    file.lock()?;
    let mut key = [0; 32];
    if file.read_exact(&mut key).is_err() {
        getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
        file.set_len(0)?;
        file.write_all(&key)?;
    }
    Ok(key)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn open(dir: &TempDir, state: &str) -> Cache {
        Cache::open_in(&dir.path().join("cache"), &dir.path().join(state)).unwrap()
    }

    #[test]
    fn a_damaged_swapped_or_foreign_entry_is_absent() {
        let dir = TempDir::new().unwrap();
        let (ours, theirs) = (open(&dir, "ours"), open(&dir, "theirs"));
        ours.put(Shelf::Code, "a", b"first").unwrap();
        ours.put(Shelf::Code, "b", b"second").unwrap();
        theirs.put(Shelf::Code, "a", b"planted").unwrap();
        assert_eq!(ours.get(Shelf::Code, "a").unwrap(), b"first");
        let path = ours.path(Shelf::Code, "a").unwrap();
        let mut flipped = fs::read(&path).unwrap();
        flipped[0] ^= 1;
        let [swapped, foreign] =
            [ours.entry(Shelf::Code, "b"), theirs.entry(Shelf::Code, "a")].map(|path| fs::read(path).unwrap());
        for bad in [flipped, swapped, foreign, Vec::new()] {
            fs::write(&path, bad).unwrap();
            assert_eq!((ours.path(Shelf::Code, "a"), ours.get(Shelf::Code, "a")), (None, None));
        }
    }

    #[test]
    fn sound_code_keeps_its_inode_and_a_result_is_replaced() {
        let dir = TempDir::new().unwrap();
        let cache = open(&dir, "state");
        let put = |shelf, contents: &[u8]| {
            cache.put(shelf, "a", contents).unwrap();
            fs::metadata(cache.path(shelf, "a").unwrap()).unwrap().ino()
        };
        assert_eq!(put(Shelf::Code, b"code"), put(Shelf::Code, b"code"));
        assert_ne!(put(Shelf::Results, b"old"), put(Shelf::Results, b"new"));
    }

    #[test]
    fn opening_clears_abandoned_work_but_not_work_in_progress() {
        let dir = TempDir::new().unwrap();
        let Staging { dir: staged, _in_use: in_use } = open(&dir, "state").stage().unwrap();
        let staged = staged.keep();
        open(&dir, "state");
        assert!(staged.exists());
        drop(in_use);
        open(&dir, "state");
        assert!(!staged.exists());
    }

    #[test]
    fn a_cache_that_others_can_write_is_refused() {
        let dir = TempDir::new().unwrap();
        fs::set_permissions(open(&dir, "state").root(), fs::Permissions::from_mode(0o777)).unwrap();
        let error = Cache::open_in(&dir.path().join("cache"), &dir.path().join("state")).unwrap_err();
        assert!(error.to_string().contains("can write to it"), "{error}");
    }
}
