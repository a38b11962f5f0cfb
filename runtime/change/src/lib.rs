//! Reads git repositories: their snapshots and the change between two. It also applies patches.
//!
//! A [`Repo`] gives a [`Snapshot`] of a commit or of the working tree. A [`Change`] holds what differs
//! between two snapshots. A [`View`] is a snapshot as a guest may see it.
//!
//! Everything is read in this process, from the object database and the working tree. No hook,
//! filter, diff driver or other program that a repository configures is ever run. Only `apply` and
//! `commit` write to a repository.

pub mod apply;
mod blob;
mod change;
mod changed_file;
mod commit;
mod edits;
mod error;
mod filters;
mod folder;
mod formats;
mod history;
mod hunks;
mod ignored;
mod leaks;
mod line_diff;
pub mod patch;
mod renames;
mod repo;
mod snapshot;
mod view;
mod worktree;

pub use blob::{Blob, Mode};
pub use change::Change;
pub use changed_file::{ChangedFile, Content};
pub use edits::{Edit, edits_between, lines_before};
pub use error::{Error, Result};
pub use folder::Folder;
pub use history::{History, Touch, Touches};
pub use hunks::{Hunk, Line, LineKind, diff_texts};
pub use leaks::Leak;
pub use repo::Repo;
pub use snapshot::{Node, Snapshot, is_binary};
pub use view::View;
