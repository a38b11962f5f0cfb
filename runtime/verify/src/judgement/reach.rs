//! Decides whether a test that did not run may reach a patch, from what it loaded and from its imports.
//!
//! When in doubt, the answer is that it may, because a wrong "no" would hide a missing test.

use std::collections::{HashMap, HashSet};

use crate::conventions::{Conventions, FileRole, Uses};
use crate::error::Error;
use crate::files::Files;
use crate::parser::Parser;

/// Where one file leads.
#[derive(Default)]
struct Node {
    /// The files that it imports or names.
    leads_to: Vec<String>,
    /// It may load any file of its own language.
    loads_anything: bool,
    /// It starts a program, which may load a file of any language.
    starts_programs: bool,
}

/// The import graph of one language, which is explored as it is asked about.
pub(super) struct Reach<'a> {
    parser: &'a Parser,
    conventions: &'a dyn Conventions,
    files: &'a Files,
    patched: &'a [String],
    nodes: HashMap<String, Node>,
    /// The files that are known not to lead to the patch.
    cleared: HashSet<String>,
}

impl<'a> Reach<'a> {
    /// `patched` has the paths that the patch touches, and `files` is the tree that it gives.
    pub(super) fn new(
        parser: &'a Parser,
        conventions: &'a dyn Conventions,
        files: &'a Files,
        patched: &'a [String],
    ) -> Self {
        Self { parser, conventions, files, patched, nodes: HashMap::new(), cleared: HashSet::new() }
    }

    /// Whether code in the files `entry_files` may come to use a patched file.
    pub(super) async fn may_reach_patch(&mut self, entry_files: Vec<String>) -> Result<bool, Error> {
        let is_own_language = self.patched.iter().any(|path| self.conventions.owns(path));
        let mut seen: HashSet<String> = entry_files.iter().cloned().collect();
        let mut level = entry_files;
        while !level.is_empty() {
            if level.iter().any(|path| self.patched.contains(path)) {
                return Ok(true);
            }
            self.explore(&level).await?;
            let mut next = Vec::new();
            for node in level.iter().filter_map(|path| self.nodes.get(path)) {
                if node.starts_programs || (node.loads_anything && is_own_language) {
                    return Ok(true);
                }
                let unknown = node.leads_to.iter().filter(|path| !self.cleared.contains(*path));
                next.extend(unknown.filter(|path| seen.insert(path.to_string())).cloned());
            }
            level = next;
        }
        self.cleared.extend(seen);
        Ok(false)
    }

    /// Explores all that `entry_files` lead to. Before many questions this is quicker, since few parsers are started.
    pub(super) async fn explore_from(&mut self, entry_files: Vec<String>) -> Result<(), Error> {
        let mut seen: HashSet<String> = entry_files.into_iter().collect();
        let mut level: Vec<String> = seen.iter().cloned().collect();
        while !level.is_empty() {
            self.explore(&level).await?;
            let next = level.iter().filter_map(|path| self.nodes.get(path)).flat_map(|node| &node.leads_to);
            level = next.filter(|path| seen.insert(path.to_string())).cloned().collect();
        }
        Ok(())
    }

    /// Makes nodes of the source files among `paths`.
    async fn explore(&mut self, paths: &[String]) -> Result<(), Error> {
        let is_new = |path: &&String| self.conventions.owns(path) && !self.nodes.contains_key(*path);
        let new: Vec<String> = paths.iter().filter(is_new).cloned().collect();
        let outlines = match self.conventions.language() {
            Some(language) => self.parser.outlines(language, self.files.view(), &new).await?,
            None => vec![None; new.len()],
        };
        for (path, outline) in new.into_iter().zip(outlines) {
            let Some(outline) = outline.filter(|outline| outline.error.is_none()) else {
                self.nodes.insert(path, Node { loads_anything: true, ..Node::default() });
                continue;
            };
            // Only a test that starts a program may reach other languages. A program that source code
            // starts is taken to be a tool, or the project in its own language.
            let is_source = self.conventions.role(&path) == FileRole::Source;
            let mut node = Node {
                leads_to: outline.strings.iter().flat_map(|string| self.files_named_by(string)).collect(),
                loads_anything: outline.loads_unnamed_code || outline.starts_programs,
                starts_programs: outline.starts_programs && !is_source,
            };
            match self.conventions.uses(self.files, &path, &outline) {
                Uses::Files(used) => node.leads_to.extend(used),
                Uses::Anything => node.loads_anything = true,
            }
            self.nodes.insert(path, node);
        }
        Ok(())
    }

    /// The files that a string such as `../scripts/build.py` or `README.md` may be the path of.
    fn files_named_by(&self, string: &str) -> Vec<String> {
        let ending = string.rsplit("../").next().unwrap_or(string).trim_start_matches("./").trim_start_matches('/');
        if ending.contains('.') { self.files.ending_with(ending).cloned().collect() } else { Vec::new() }
    }
}

/// The files from which the tests in `place`, a file or a folder, begin.
pub(super) fn entry_files(conventions: &dyn Conventions, files: &Files, place: &str) -> Vec<String> {
    let test_files: Vec<String> = if files.contains(place) {
        vec![place.to_owned()]
    } else {
        let folder = if place == "." { "" } else { place };
        files.below(folder).filter(|path| conventions.may_hold_tests(path)).cloned().collect()
    };
    // A file in another language, such as a text with examples, is left out, because its imports are not known.
    let known = test_files.into_iter().filter(|file| conventions.owns(file));
    known.flat_map(|file| [conventions.set_up_files(files, &file), vec![file]].concat()).collect()
}
