//! Applies and writes patches, in memory.

#[cfg(test)]
mod tests;

use diffy::patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchKind, PatchSet};
use gix::bstr::ByteSlice;

use crate::repo::{is_plain_name, path_text};
use crate::snapshot::{Blob, Mode, Snapshot};
use crate::{View, secrets};

/// The largest patch that is read.
pub const MAX_PATCH_SIZE: usize = 8 << 20;

/// Why a patch or an edit was not made.
#[derive(Debug, thiserror::Error)]
pub enum PatchError {
    /// It is not a patch.
    #[error("{0}")]
    Malformed(String),
    /// It is one, but not for this tree, or not one that Palisade applies.
    #[error("{0}")]
    Refused(String),
    /// The tree cannot be read.
    #[error(transparent)]
    Repository(#[from] crate::Error),
}

type Result<T> = std::result::Result<T, PatchError>;

fn refuse<T>(path: &str, why: &str) -> Result<T> {
    Err(PatchError::Refused(format!("{path} {why}")))
}

impl Snapshot {
    /// The file at `path`, after checking that a patch may touch that place.
    fn editable(&self, path: &str) -> Result<Option<Blob>> {
        if path.len() > 4096 || !path.split('/').all(is_plain_name) {
            return refuse(path, "is outside the tree, or inside .git");
        }
        for parent in palisade_report::path_and_parents(path).skip(1) {
            if self.blob(parent)?.is_some() {
                return refuse(path, &format!("lies behind {parent}, which is not a directory"));
            }
        }
        match self.blob(path)? {
            Some(blob) if !blob.mode.is_file() => refuse(path, "is a symbolic link or a submodule"),
            None if !self.list(path)?.is_empty() => refuse(path, "is a directory"),
            blob => Ok(blob),
        }
    }

    /// Writes the file at `path`, or removes it. Only this snapshot changes.
    pub fn edit(&mut self, path: &str, contents: Option<Vec<u8>>) -> Result<()> {
        let mode = self.editable(path)?.map_or(Mode::File, |blob| blob.mode);
        self.set(path.to_owned(), contents.map(|contents| Blob::new(mode, contents)));
        Ok(())
    }

    /// This snapshot with a unified or git patch applied, all of it or none.
    pub fn patched(&self, patch: &[u8]) -> Result<Self> {
        if patch.len() > MAX_PATCH_SIZE {
            return Err(PatchError::Malformed(format!("it is larger than the limit of {} MiB", MAX_PATCH_SIZE >> 20)));
        }
        if patch.starts_with(b"\xff\xfe") || patch.starts_with(b"\xfe\xff") {
            return Err(PatchError::Malformed("it is UTF-16; write it with `git diff --output=FILE`".into()));
        }
        let mut text = patch.strip_prefix("\u{feff}".as_bytes()).unwrap_or(patch).to_vec();
        // Git never ends a header with CR, so there one means that every line was given one.
        let is_header = |line: &&[u8]| line.starts_with(b"diff --git ") || line.starts_with(b"+++ ");
        let saved_with_crlf = text.split_str("\n").find(is_header).is_some_and(|line| line.ends_with(b"\r"));
        if saved_with_crlf {
            text = text.replace("\r\n", "\n");
        }
        if !text.ends_with(b"\n") {
            text.push(b'\n');
        }
        let is_git = text.lines().any(|line| line.starts_with(b"diff --git "));
        let files =
            PatchSet::parse_bytes(&text, if is_git { ParseOptions::gitdiff() } else { ParseOptions::unidiff() });
        let files: Vec<_> = files
            .collect::<std::result::Result<_, _>>()
            .map_err(|error| PatchError::Malformed(format!("it is not a unified diff: {error}")))?;
        let mut patched = self.clone();
        files.iter().try_for_each(|file| patched.patch_file(file, saved_with_crlf))?;
        Ok(patched)
    }

    fn patch_file(&mut self, patch: &FilePatch<'_, [u8]>, saved_with_crlf: bool) -> Result<()> {
        let (from, to) = self.paths(patch.operation())?;
        let name = to.as_ref().or(from.as_ref()).expect("a patch names a file");
        let old = match &from {
            Some(from) => Some(self.editable(from)?.map_or_else(|| refuse(from, "does not exist"), Ok)?),
            None => None,
        };
        let before = match &old {
            Some(blob) => self.contents(blob)?.map_or_else(|| refuse(name, "is too large to patch"), Ok)?,
            None => Default::default(),
        };
        let mode = match patch.new_mode() {
            None => old.map_or(Mode::File, |blob| blob.mode),
            Some(FileMode::Regular) => Mode::File,
            Some(FileMode::Executable) => Mode::Executable,
            Some(FileMode::Symlink | FileMode::Gitlink) => {
                return refuse(name, "would be a symbolic link or a submodule");
            }
        };
        let PatchKind::Text(hunks) = patch.patch() else {
            return refuse(name, "has a binary patch, which no reader could check");
        };
        let after = match diffy::apply_bytes(&before, hunks) {
            Ok(after) => after,
            // The file's own CRs were lost among those of the patch.
            Err(error) => match diffy::apply_bytes(&before.replace("\r\n", "\n"), hunks) {
                Ok(after) if saved_with_crlf => after.replace("\n", "\r\n"),
                Ok(_) => return refuse(name, "has CRLF line endings, and the patch does not"),
                Err(_) => return refuse(name, &format!("does not match the patch ({error})")),
            },
        };
        if to.is_none() && !after.is_empty() {
            return refuse(name, "holds more than the patch removes");
        }
        if let Some(from) = from.clone().filter(|_| !patch.operation().is_copy()) {
            self.set(from, None);
        }
        if let Some(to) = to {
            if self.editable(&to)?.is_some() {
                return refuse(&to, "exists already");
            }
            self.set(to, Some(Blob::new(mode, after)));
        }
        Ok(())
    }

    /// The path that an operation reads, and the one that it writes.
    fn paths(&self, operation: &FileOperation<'_, [u8]>) -> Result<(Option<String>, Option<String>)> {
        let without = |prefix: &str, path: &[u8]| Some(path_text(path.strip_prefix(prefix.as_bytes()).unwrap_or(path)));
        Ok(match operation {
            FileOperation::Create(path) => (None, without("b/", path)),
            FileOperation::Delete(path) => (without("a/", path), None),
            FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
                (Some(path_text(from)), Some(path_text(to)))
            }
            FileOperation::Modify { original, modified } => {
                let (original, modified) = (path_text(original), path_text(modified));
                let path = match (original.split_once('/'), modified.split_once('/')) {
                    (Some((one, rest)), Some((other, same))) if one != other && rest == same => rest.to_owned(),
                    _ if self.blob(&modified)?.is_some() => modified,
                    _ => original,
                };
                (Some(path.clone()), Some(path))
            }
        })
    }
}

/// The patch from `before` to `after`, which holds edits made to the files as the view shows them.
///
/// A patch is printed, so it can hold no credential, and must apply, so it can hold no mask.
/// Context shrinks until both are true; an edit to a credential's own line is refused.
pub fn between(before: &View, after: &Snapshot) -> Result<String> {
    let mut patch = String::new();
    for (path, old, new) in before.snapshot().differences(after)? {
        let [shown, real] = [before.file(&path)?, before.snapshot().read(&path)?].map(Option::unwrap_or_default);
        let edited = after.read(&path)?.unwrap_or_default();
        if shown == edited && old.is_some() == new.is_some() {
            continue;
        }
        let hunks = (0..=3).rev().find_map(|context| {
            let hunks = diffy::DiffOptions::new().set_context_len(context).create_patch_bytes(&shown, &edited);
            let applied = diffy::apply_bytes(&real, &hunks).ok()?;
            let text = String::from_utf8(hunks.to_bytes()).ok()?;
            (secrets::mask(&applied) == edited.as_ref())
                .then(|| text.splitn(3, '\n').nth(2).unwrap_or_default().to_owned())
        });
        let Some(hunks) = hunks else {
            return refuse(&path, "would change on a line that holds a credential or is not UTF-8");
        };
        let (a, b) = (quoted("a/", &path), quoted("b/", &path));
        let mode = |blob: &Blob| if blob.mode == Mode::Executable { "100755" } else { "100644" };
        patch += &format!("diff --git {a} {b}\n");
        let (a, b) = match (&old, &new) {
            (None, Some(new)) => {
                patch += &format!("new file mode {}\n", mode(new));
                ("/dev/null", b.as_str())
            }
            (Some(old), None) => {
                patch += &format!("deleted file mode {}\n", mode(old));
                (a.as_str(), "/dev/null")
            }
            _ => (a.as_str(), b.as_str()),
        };
        if !hunks.is_empty() {
            patch += &format!("--- {a}\n+++ {b}\n{hunks}");
        }
    }
    Ok(patch)
}

/// A path as git writes it in a header.
fn quoted(prefix: &str, path: &str) -> String {
    let is_special = |c: char| c.is_ascii_control() || matches!(c, '"' | '\\' | ' ');
    if !path.contains(is_special) {
        return format!("{prefix}{path}");
    }
    let escaped: String = path
        .chars()
        .map(|c| if is_special(c) && c != ' ' { format!("\\{:03o}", c as u8) } else { c.to_string() })
        .collect();
    format!("\"{prefix}{escaped}\"")
}
