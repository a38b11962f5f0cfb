//! Keeps a bare copy of a repository, into which each job fetches only what it lacks.
//!
//! Nothing is ever checked out, so no hook, filter or script of the repository's can run.

use std::fs::File;
use std::path::{Path, PathBuf};

use palisade_change::Repo;
use palisade_environment::Environment;
use palisade_forge::{HeadLocation, Place, Pull};
use palisade_verify::toolchain;

use crate::data::{self, RepositoryFolder};
use crate::error::{Error, Result};
use crate::forge_access;
use crate::subject::Repository;

pub(super) struct Mirror<'a> {
    pub path: PathBuf,
    folder: &'a RepositoryFolder,
    place: &'a Place,
    environment: &'a Environment,
}

/// The two ends of a pull request, as ids of commits.
pub(super) struct Ends {
    pub base: String,
    pub head: String,
}

impl<'a> Mirror<'a> {
    pub(super) fn new(folder: &'a RepositoryFolder, place: &'a Place, environment: &'a Environment) -> Self {
        Self { path: folder.mirror(), folder, place, environment }
    }

    /// Fetches the tip of a pull request's target, and its head. It returns nothing if the forge has another head by now.
    pub(super) async fn fetch_pull(&self, number: u64, pull: &Pull) -> Result<Option<Ends>> {
        let _fetching = self.lock_for_fetching().await?;
        // Branches are kept under digests, since a name that was a branch once can be a folder of branches later.
        let base = format!("refs/targets/{}", &blake3::hash(pull.target.as_bytes()).to_hex()[..32]);
        let (target, branch) = (format!("refs/heads/{}", pull.target), format!("refs/heads/{}", pull.branch));
        let head = format!("refs/pulls/{number}");
        match &pull.head_location {
            HeadLocation::Branch => self.fetch(&self.place.clone_url, &[(&target, &base), (&branch, &head)]).await?,
            HeadLocation::Reference(at) => self.fetch(&self.place.clone_url, &[(&target, &base), (at, &head)]).await?,
            HeadLocation::Fork(name) => {
                let fork = Repository::new(name).ok_or_else(|| Error::setup("the pull request's fork is gone"))?;
                let fork = forge_access::place(&self.environment.with([("PALISADE_REPOSITORY", fork.name())]))?;
                self.fetch(&self.place.clone_url, &[(&target, &base)]).await?;
                self.fetch(&fork.clone_url, &[(&branch, &head)]).await?;
            }
        }
        let repo = Repo::discover_at(&self.path).map_err(not_fetched)?;
        let base = repo.id_of(&base).map_err(not_fetched)?;
        Ok(repo.id_of(&pull.head).ok().map(|head| Ends { base, head }))
    }

    /// Makes a repository at `path` whose `HEAD` is the default branch, and which borrows the mirror's objects.
    pub(super) async fn clone_default_branch(&self, path: &Path) -> Result<()> {
        let _fetching = self.lock_for_fetching().await?;
        let url = &self.place.clone_url;
        self.fetch(url, &[("HEAD", "refs/default")]).await?;
        let path = path.to_string_lossy();
        self.git(
            &self.path,
            &["clone", "--bare", "--single-branch", "--no-tags", "--template=", "--reference=.", "--", url, &path],
        )
        .await
    }

    /// Waits until no other job fetches, and makes the mirror if there is none.
    async fn lock_for_fetching(&self) -> Result<File> {
        let folder = &self.folder.0;
        std::fs::create_dir_all(folder).map_err(Error::at(folder))?;
        let lock = data::lock(&folder.join("fetching.lock"), File::try_lock).await?;
        if !self.path.exists() {
            // It appears whole or not at all.
            let new = tempfile::tempdir_in(folder).map_err(Error::at(folder))?;
            self.git(new.path(), &["init", "--bare", "--template="]).await?;
            std::fs::rename(new.path(), &self.path).map_err(Error::at(&self.path))?;
        }
        Ok(lock)
    }

    /// Fetches each pair's first reference from `url` into its second.
    async fn fetch(&self, url: &str, references: &[(&str, &str)]) -> Result<()> {
        for (_, own) in references {
            // A job that was killed may have left it.
            let _ = std::fs::remove_file(self.path.join(format!("{own}.lock")));
        }
        let specifications: Vec<String> = references.iter().map(|(theirs, own)| format!("+{theirs}:{own}")).collect();
        let mut arguments = vec!["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--", url];
        arguments.extend(specifications.iter().map(String::as_str));
        self.git(&self.path, &arguments).await
    }

    async fn git(&self, folder: &Path, arguments: &[&str]) -> Result<()> {
        let mut git = palisade_task::git_with_token(self.place, self.environment, folder);
        // A forge that stops sending would hold up every job of this repository.
        git.args(["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"]);
        toolchain::run(git.args(arguments), "`git`").await.map(drop).map_err(not_fetched)
    }
}

fn not_fetched(cause: impl ToString) -> Error {
    Error::Fetch(cause.to_string())
}
