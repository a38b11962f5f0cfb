//! Reads the files that a project's build generated and git ignores, which its tests may need.
//!
//! Git also ignores what is private to one machine. So a file is taken only if it looks generated, or
//! if settings name it, and never if the policy hides it.

use std::path::Path;

use palisade_change::{Blob, Folder, Mode};
use palisade_report::join_path;
use palisade_sandbox::{EntryKind, Tree};

use crate::error::Error;
use crate::files::Files;
use crate::paths::{ending_of, file_name, folder_of, is_below, relative_to};
use crate::roots::RootSettings;

/// An ignored folder that would take the total past either of these is left out whole.
const MAX_BYTES: usize = 256 << 20;
const MAX_FILES: usize = 20_000;

const CODE_ENDINGS: &str = "cjs css cts go js jsx mjs mo mts node py pyi rs so ts tsx wasm";
/// Folders that hold what was built from a project's own source code.
const BUILD_FOLDERS: &str = "build cjs dist esm lib out";
/// Other folders in which every file was generated.
const GENERATED_FOLDERS: &str = ".astro .nuxt .react-router .svelte-kit __generated__ gen generated";
/// Folders of dependencies, caches and reports.
const NEVER: &str = "__pycache__ coverage env htmlcov node_modules site-packages target temp tmp vendor venv";
/// Words in the names of files that belong to one person.
const PRIVATE_WORDS: &str =
    "credential credentials key keys local password passwords private secret secrets token tokens";

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// Whether the generated file at `path` is in a folder of what was built from source code.
pub(crate) fn is_built_from_sources(path: &str) -> bool {
    folder_of(path).split('/').any(|step| is_in(BUILD_FOLDERS, step))
}

/// The generated files of the working tree.
#[derive(Default)]
pub(crate) struct Generated {
    /// Those that look generated, and those that settings name.
    pub all: Vec<(String, Blob)>,
    /// Those that settings name.
    pub named: Vec<(String, Blob)>,
}

impl Generated {
    pub(crate) fn read(files: &Files, work_dir: Option<&Path>, roots: &[RootSettings]) -> Result<Self, Error> {
        let Some(Ok(folder)) = work_dir.map(Folder::open) else { return Ok(Self::default()) };
        let search = Search { files, folder, roots };
        let repo = files.view().snapshot().repo();
        // Beside a bare repository, the folder is a checkout of another commit, and what was generated there may not fit.
        let ignored = if repo.work_dir().is_some() { repo.ignored()? } else { Vec::new() };
        let mut groups: Vec<Vec<String>> = ignored.iter().map(|path| search.wanted_at(path)).collect();
        groups.sort_by_key(Vec::len);

        let (mut generated, mut bytes) = (Self::default(), 0);
        for group in groups {
            if generated.all.len() + group.len() <= MAX_FILES
                && let Some(blobs) = search.read(group, MAX_BYTES - bytes)
            {
                bytes += blobs.iter().map(|(_, blob)| blob.held_bytes()).sum::<usize>();
                generated.all.extend(blobs);
            }
        }
        generated.named = generated.all.iter().filter(|(path, _)| search.is_named(path)).cloned().collect();
        Ok(generated)
    }
}

struct Search<'a> {
    files: &'a Files,
    folder: Folder,
    roots: &'a [RootSettings],
}

impl Search<'_> {
    /// The files to take at or below the ignored `path`. It stops once there are too many.
    fn wanted_at(&self, path: &str) -> Vec<String> {
        let (mut found, mut next) = (Vec::new(), vec![path.to_owned()]);
        while let Some(path) = next.pop().filter(|_| found.len() <= MAX_FILES) {
            let is_named = self.is_named(&path);
            if self.files.view().hides(&path) || (!is_named && path.split('/').any(is_never_taken)) {
                continue;
            }
            match self.folder.list(&path) {
                Ok(entries) if entries.iter().any(|entry| ["pyvenv.cfg", "conda-meta"].contains(&&*entry.name)) => {}
                Ok(entries) => {
                    let plain = entries.iter().filter(|entry| matches!(entry.kind, EntryKind::Dir | EntryKind::File));
                    next.extend(plain.map(|entry| join_path(&path, &entry.name)));
                }
                Err(_) if is_named || self.looks_generated(&path) => found.push(path),
                Err(_) => {}
            }
        }
        found
    }

    fn is_named(&self, path: &str) -> bool {
        let mut above = self.roots.iter().filter(|root| is_below(path, &root.path));
        above.any(|root| root.generated.as_ref().is_some_and(|set| set.matches(relative_to(path, &root.path))))
    }

    fn looks_generated(&self, path: &str) -> bool {
        let name = file_name(path).to_lowercase();
        let has_word = |list: &str| name.split(|c: char| !c.is_alphanumeric()).any(|word| is_in(list, word));
        let is_generated_folder = |step: &str| is_in(GENERATED_FOLDERS, step) || step.ends_with(".egg-info");
        let is_code = |path: &str| is_in(CODE_ENDINGS, ending_of(path));
        if folder_of(path).split('/').any(is_generated_folder) || has_word("gen generated") || name == "cargo.lock" {
            return true;
        }
        if is_built_from_sources(path) {
            return is_code(path) || ["json", "html", "svg"].contains(&ending_of(path));
        }
        let is_among_code = || {
            let is_a_project = self.files.has_any(folder_of(path), &["package.json", "pyproject.toml", "go.mod"]);
            !folder_of(path).is_empty()
                && !is_a_project
                && self.files.below(folder_of(path)).any(|other| is_code(other))
        };
        !has_word(PRIVATE_WORDS) && (is_code(path) || (ending_of(path) == "json" && is_among_code()))
    }

    /// The files at `paths`, unless together they have more than `room` bytes.
    fn read(&self, paths: Vec<String>, mut room: usize) -> Option<Vec<(String, Blob)>> {
        let mut blobs = Vec::new();
        for path in paths {
            let Ok(contents) = self.folder.read(&path) else { continue };
            room = room.checked_sub(contents.len())?;
            blobs.push((path, Blob::new(Mode::File, contents)));
        }
        Some(blobs)
    }
}

fn is_never_taken(name: &str) -> bool {
    is_in(NEVER, name) || (name.starts_with('.') && !is_in(GENERATED_FOLDERS, name))
}
