//! The codex: an organisation's rules, from the operator and from the base of the repository.

mod extract;
mod parse;

use std::path::Path;

use palisade_change::Snapshot;
use palisade_report::Severity;
use palisade_sandbox::policy::PathSet;
use palisade_sandbox::toml_file::{self, Mistake};
use regex::Regex;

pub use extract::{Drafts, extract};

use crate::{Result, trusted_text};

const REPOSITORY_CODEX: &str = ".palisade/codex";

/// One rule.
#[derive(Debug, Clone)]
pub(crate) struct Rule {
    pub id: String,
    pub title: String,
    pub text: String,
    pub mandatory: bool,
    pub severity: Severity,
    /// Every path, if there are none.
    pub paths: Option<PathSet>,
    pub except: Option<PathSet>,
    pub pattern: Option<Regex>,
    pub rewrite: Option<String>,
}

impl Rule {
    pub(crate) fn covers(&self, path: &str) -> bool {
        // A rule that quotes what it forbids does not breach itself.
        !path.starts_with(REPOSITORY_CODEX)
            && self.paths.as_ref().is_none_or(|paths| paths.matches(path))
            && !self.except.as_ref().is_some_and(|except| except.matches(path))
    }

    /// The rule in its own words, for the body of a finding.
    pub(crate) fn quotation(&self) -> String {
        let words = if self.text.is_empty() { &self.title } else { &self.text };
        format!("{} ({}): {words}", self.id, if self.mandatory { "MUST" } else { "SHOULD" })
    }

    /// Text that differs whenever the rule does.
    pub(crate) fn identity(&self) -> String {
        let paths = [&self.paths, &self.except].map(|paths| paths.as_ref().map(PathSet::patterns));
        format!("{:?}", (self.quotation(), &self.title, self.severity, paths, &self.pattern, &self.rewrite))
    }
}

fn is_codex_file(path: &str) -> bool {
    let path = path.to_lowercase();
    path.ends_with(".md") && path.rsplit('/').next() != Some("readme.md")
}

/// Reads every rule. An id stands for one rule, so a repository cannot replace the operator's.
pub(crate) fn load(operator_dirs: &[impl AsRef<Path>], trusted: &Snapshot) -> Result<Vec<Rule>> {
    let mut files = Vec::new();
    for dir in operator_dirs.iter().map(AsRef::as_ref) {
        let listing = std::fs::read_dir(dir)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>());
        let mut paths = listing.map_err(|error| {
            Mistake::new(&dir.display().to_string(), format!("cannot read this codex folder: {error}"))
        })?;
        paths.sort();
        for path in paths.iter().filter(|path| is_codex_file(&path.to_string_lossy())) {
            files.push((path.display().to_string(), toml_file::read(path)?));
        }
    }
    for (path, _) in trusted.walk(REPOSITORY_CODEX, |_| true)?.iter().filter(|(path, _)| is_codex_file(path)) {
        files.extend(trusted_text(trusted, path)?);
    }
    let mut rules: Vec<Rule> = Vec::new();
    for (name, text) in files {
        for rule in parse::rules(&name, &text)? {
            if rules.iter().any(|known| known.id.eq_ignore_ascii_case(&rule.id)) {
                return Err(Mistake::new(&name, format!("another rule has the id {} already", rule.id)).into());
            }
            rules.push(rule);
        }
    }
    Ok(rules)
}
