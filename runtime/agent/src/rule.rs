//! One rule of an organisation's codex.

use std::sync::OnceLock;

use palisade_policy::PathSet;
use palisade_report::Severity;
use regex::{Regex, RegexBuilder};

/// The folder in which a repository keeps its own rules.
pub const REPOSITORY_CODEX: &str = ".palisade/codex";

/// A valid regular expression. A codex can have thousands, so each is held compiled only once it has matched.
#[derive(Debug, Clone)]
pub struct Pattern {
    source: String,
    compiled: OnceLock<Regex>,
}

impl Pattern {
    /// Checks `source`.
    pub fn new(source: &str) -> Result<Self, regex::Error> {
        compile(source)?;
        Ok(Self { source: source.to_owned(), compiled: OnceLock::new() })
    }

    /// It as it was written.
    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// Whether `line` matches.
    pub fn is_match(&self, line: &str) -> bool {
        self.compiled.get_or_init(|| compile(&self.source).expect("it was checked")).is_match(line)
    }

    /// Whether any of `lines` matches. Nothing is held afterwards.
    pub(crate) fn matches_any<'a>(&self, lines: impl Iterator<Item = &'a str>) -> bool {
        let mut lines = lines.peekable();
        if lines.peek().is_none() {
            return false;
        }
        let regex = compile(&self.source).expect("it was checked");
        lines.any(|line| regex.is_match(line))
    }
}

fn compile(source: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(source).size_limit(2 << 20).build()
}

/// A rule, which either a pattern or a model applies.
#[derive(Debug, Clone)]
pub struct Rule {
    /// What findings cite it by, such as `SEC-1`.
    pub id: String,
    /// The rest of its heading.
    pub title: String,
    /// What it says, which may be nothing.
    pub text: String,
    /// Whether it is a MUST, and not a SHOULD.
    pub mandatory: bool,
    /// The severity of a breach.
    pub severity: Severity,
    /// The paths that it applies to. Without any, it applies to all.
    pub paths: Option<PathSet>,
    /// The paths among those that it does not apply to.
    pub except: Option<PathSet>,
    /// What a line that breaches it matches. Without one, a model decides.
    pub pattern: Option<Pattern>,
    /// What a match of the pattern should become.
    pub rewrite: Option<String>,
}

impl Rule {
    /// Whether it applies to the file at `path`.
    pub fn covers(&self, path: &str) -> bool {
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
    pub fn identity(&self) -> String {
        let paths = [&self.paths, &self.except].map(|paths| paths.as_ref().map(PathSet::patterns));
        let pattern = self.pattern.as_ref().map(Pattern::as_str);
        format!("{:?}", (self.quotation(), &self.title, self.severity, paths, pattern, &self.rewrite))
    }
}
