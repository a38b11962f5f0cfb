//! The variables and folders that a process was started with, as a value.
//!
//! Only the `palisade` binary reads the process's environment. It hands an [`Environment`] down, so
//! that a test, or a program that runs many reviews, can give each use case an environment of its own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The places on this machine that Palisade works in.
#[derive(Debug, Clone, Default)]
pub struct Folders {
    /// Where the repository is looked for.
    pub current: PathBuf,
    /// The user's home, if they have one.
    pub home: Option<PathBuf>,
    /// Where the user's programs keep what can be deleted, such as `~/.cache`.
    pub cache: Option<PathBuf>,
    /// Where the user's programs keep what must last, such as `~/.local/state`.
    pub state: Option<PathBuf>,
    /// The test runners that came with the binary.
    pub runners: ShippedRunners,
}

/// The test runners that a release brings.
#[derive(Debug, Clone, Default)]
pub struct ShippedRunners {
    /// Where they may be.
    pub places: Vec<PathBuf>,
    /// The id of each runner that was precompiled with this binary, and the BLAKE3 digest of its code.
    pub digests: &'static [(&'static str, &'static str)],
}

impl ShippedRunners {
    /// The shipped file that has this name.
    pub fn file(&self, name: &str) -> Option<PathBuf> {
        self.places.iter().map(|place| place.join(name)).find(|path| path.is_file())
    }
}

/// Variables and folders. It never changes, and is cheap to clone.
///
/// It has no `Debug`, because its variables include keys.
#[derive(Clone, Default)]
pub struct Environment {
    variables: Arc<BTreeMap<OsString, OsString>>,
    folders: Arc<Folders>,
}

impl Environment {
    /// An environment with these variables and folders.
    pub fn new<N, V>(variables: impl IntoIterator<Item = (N, V)>, folders: Folders) -> Self
    where
        N: Into<OsString>,
        V: Into<OsString>,
    {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self { variables: Arc::new(variables), folders: Arc::new(folders) }
    }

    /// The same with these variables too, in place of any that have their names.
    pub fn with<V: Into<OsString>>(&self, more: impl IntoIterator<Item = (&'static str, V)>) -> Self {
        let mut variables = (*self.variables).clone();
        variables.extend(more.into_iter().map(|(name, value)| (name.into(), value.into())));
        Self { variables: Arc::new(variables), folders: self.folders.clone() }
    }

    /// The same with another current folder.
    pub fn in_folder(&self, current: &Path) -> Self {
        let folders = Folders { current: current.to_owned(), ..(*self.folders).clone() };
        Self { variables: self.variables.clone(), folders: Arc::new(folders) }
    }

    /// A variable exactly as it is set. Use this for a path, and for what a child process inherits.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// A variable as a setting, without the spaces around it.
    ///
    /// An empty one counts as not set, because that is how CI systems pass a secret that does not exist.
    pub fn text(&self, name: &str) -> Option<String> {
        let value = self.get(name)?.to_str()?.trim();
        if value.is_empty() { None } else { Some(value.to_owned()) }
    }

    /// Every variable, by name.
    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.variables.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    /// The places that Palisade works in.
    pub fn folders(&self) -> &Folders {
        &self.folders
    }

    /// Where the repository is looked for.
    pub fn current_dir(&self) -> &Path {
        &self.folders.current
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_trimmed_and_an_empty_one_is_not_set() {
        let environment = Environment::new([("A", " one\r\n"), ("B", " ")], Folders::default());
        assert_eq!(environment.text("A").as_deref(), Some("one"));
        assert_eq!((environment.text("B"), environment.text("C")), (None, None));
        assert_eq!(environment.get("B"), Some(OsStr::new(" ")));
    }
}
