//! Tells what git ignores, or does not track, in the working tree. No file is opened.

use gix::dir::entry::{Kind, Status};
use gix::dir::walk::EmissionMode;

use crate::Result;
use crate::error::git;
use crate::repo::{Repo, path_text};

impl Repo {
    /// Whether `path` is certainly not in the index, so that no checkout has put it there.
    pub fn is_untracked(&self, path: &str) -> bool {
        // A bare repository has no index to tell by.
        self.work_dir().is_some()
            && self.git().index_or_empty().is_ok_and(|index| index.entry_by_path(path.into()).is_none())
    }

    /// The ignored files and folders, without what lies in those folders. Links and other
    /// repositories are left out.
    pub fn ignored(&self) -> Result<Vec<String>> {
        let repo = self.git();
        let index = repo.index_or_empty().map_err(git)?;
        let options = repo.dirwalk_options().map_err(git)?.emit_untracked(EmissionMode::Matching);
        let options = options.emit_ignored(Some(EmissionMode::Matching));
        let mut walked = gix::dir::walk::delegate::Collect::default();
        repo.dirwalk(&index, None::<&str>, &Default::default(), options, &mut walked).map_err(git)?;
        let mut paths = Vec::new();
        for (entry, _) in walked.unorded_entries {
            if matches!(entry.status, Status::Ignored(_))
                && matches!(entry.disk_kind, Some(Kind::File | Kind::Directory))
            {
                paths.push(path_text(&entry.rela_path));
            }
        }
        paths.sort();
        Ok(paths)
    }
}
