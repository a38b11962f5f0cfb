//! Shows a snapshot as a guest may see it: without the paths that its policy hides, and with
//! credentials masked.
//!
//! A mask is as long as what it covers, so lines and offsets agree with the real files.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use palisade_report::join_path;
use palisade_tree::{DirEntry, EntryKind, Tree};

use crate::Result;
use crate::blob::{Blob, Mode};
use crate::snapshot::{Node, Snapshot};

/// A snapshot without its hidden paths, and with credentials masked.
#[derive(Clone)]
pub struct View {
    snapshot: Snapshot,
    hides: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    masks: bool,
}

impl View {
    /// A view of `snapshot`. If `hides` holds for a directory, it must hold for everything below it too.
    pub fn new(snapshot: Snapshot, hides: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { snapshot, hides: Arc::new(hides), masks: true }
    }

    /// The same view with credentials as they are, for tests whose output no model reads.
    pub fn unmasked(self) -> Self {
        Self { masks: false, ..self }
    }

    /// The same view of another snapshot.
    pub fn of(&self, snapshot: Snapshot) -> Self {
        Self { snapshot, ..self.clone() }
    }

    /// What is behind the view.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Whether `path` is kept out of it.
    pub fn hides(&self, path: &str) -> bool {
        (self.hides)(path)
    }

    /// The contents of the file at `path`, if the view has one there.
    pub fn file(&self, path: &str) -> Result<Option<Bytes>> {
        if self.hides(path) {
            return Ok(None);
        }
        Ok(self.snapshot.read(path)?.map(|contents| self.masked(contents)))
    }

    /// The paths of all its files.
    pub fn paths(&self) -> Result<Vec<String>> {
        Ok(self.blobs()?.into_iter().filter(|(_, blob)| blob.mode.is_file()).map(|(path, _)| path).collect())
    }

    /// All its files and links, by their paths.
    pub fn blobs(&self) -> Result<Vec<(String, Blob)>> {
        let mut found = self.snapshot.walk("", |path| !self.hides(path))?;
        found.retain(|(_, blob)| blob.mode != Mode::Submodule && !blob.is_filtered());
        Ok(found)
    }

    /// A text that is the same for two views only if they show the same.
    pub fn identity(&self) -> Result<String> {
        let entries: String =
            self.blobs()?.iter().map(|(path, blob)| format!("{path}\0{:?} {}\0", blob.mode, blob.id)).collect();
        Ok(format!("{} {entries}", self.masks))
    }

    /// The contents of one of its [`blobs`](Self::blobs), unless that is too large to read.
    pub fn contents(&self, blob: &Blob) -> Result<Option<Bytes>> {
        Ok(self.snapshot.contents(blob)?.map(|contents| self.masked(contents)))
    }

    fn masked(&self, contents: Bytes) -> Bytes {
        if self.masks
            && let Cow::Owned(masked) = palisade_secrets::mask_bytes(&contents)
        {
            return masked.into();
        }
        contents
    }

    fn kind(&self, path: &str, node: Node) -> Result<EntryKind> {
        Ok(match node {
            _ if self.hides(path) => EntryKind::Hidden,
            Node::Dir | Node::Blob(Blob { mode: Mode::Submodule, .. }) => EntryKind::Dir,
            Node::Blob(blob @ Blob { mode: Mode::Link, .. }) => {
                let target = self.masked(self.snapshot.contents(&blob)?.unwrap_or_default());
                EntryKind::Link(String::from_utf8_lossy(&target[..target.len().min(4096)]).into_owned())
            }
            Node::Blob(blob) if blob.is_filtered() => EntryKind::Hidden,
            Node::Blob(_) => EntryKind::File,
        })
    }
}

impl Tree for View {
    fn list(&self, dir: &str) -> io::Result<Vec<DirEntry>> {
        if !dir.is_empty() && self.hides(dir) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let entry =
            |(name, node): (String, Node)| Ok(DirEntry { kind: self.kind(&join_path(dir, &name), node)?, name });
        self.snapshot.list(dir).and_then(|entries| entries.into_iter().map(entry).collect()).map_err(io::Error::other)
    }

    fn read(&self, path: &str) -> io::Result<Bytes> {
        self.file(path).map_err(io::Error::other)?.ok_or(io::ErrorKind::NotFound.into())
    }
}
