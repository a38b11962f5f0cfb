//! The format of a settings file, and the checks that need nothing but its text.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use palisade_agent::Instruction;
use palisade_gateway::settings::{ModelSettings, ProviderSettings, Routes};
use palisade_policy::toml_file::{self, Mistake};
use palisade_policy::{PathSet, Time};
use palisade_report::{Severity, Tier};
use palisade_verify::{CustomRunner, RootSettings};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use toml::Spanned;

use crate::error::Result;
use crate::team;

const LOCKABLE: [&str; 17] = [
    "routing",
    "budget",
    "instructions",
    "tests",
    "tests.arguments",
    "tests.roots",
    "review",
    "review.min_tier",
    "review.ignore",
    "review.sensitive",
    "review.disabled",
    "review.max_fixes",
    "review.min_severity",
    "review.language",
    "review.severity",
    "review.skip",
    "rules",
];

/// One settings file.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File<Providers, Models> {
    format: Option<u32>,
    pub providers: Option<Providers>,
    pub models: Option<Models>,
    pub policy: Option<String>,
    pub codex: Option<Vec<PathBuf>>,
    pub locked: Option<Vec<String>>,
    pub agents: Option<BTreeMap<String, Pinned>>,
    pub runners: Option<BTreeMap<String, CustomRunner>>,
    /// Only the service reads this table.
    pub serve: Option<IgnoredAny>,
    pub routing: Option<Routes>,
    #[serde(default)]
    pub budget: Budget,
    #[serde(default)]
    pub review: Review,
    #[serde(default)]
    pub tests: Tests,
    #[serde(default)]
    pub instructions: Vec<Instruction>,
}

pub(super) type OperatorFile = File<BTreeMap<String, ProviderSettings>, BTreeMap<String, ModelSettings>>;

/// A repository cannot set providers or models, so what it writes there is not even read.
pub(super) type RepositoryFile = File<IgnoredAny, IgnoredAny>;

/// `[budget]`: caps on one whole review.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Budget {
    pub tokens: Option<u64>,
    pub usd: Option<f64>,
    pub time: Option<Time>,
    /// Once all runs on a pull request have cost this much, its comments start no model.
    pub pull_tokens: Option<u64>,
    pub pull_usd: Option<f64>,
}

/// `[review]`: which files are read, and by whom.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Review {
    pub min_tier: Option<Tier>,
    pub ignore: Option<PathSet>,
    pub sensitive: Option<PathSet>,
    /// Reviewers and rules.
    pub disabled: Option<Vec<String>>,
    pub max_fixes: Option<usize>,
    pub min_severity: Option<Severity>,
    /// What models write in.
    pub language: Option<String>,
    /// By a rule's id, the severity of its findings.
    pub severity: Option<BTreeMap<String, Severity>>,
    pub skip: Option<Skip>,
}

/// `[review.skip]`: the pull requests that get no model. Each list holds patterns with `*`.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Skip {
    pub drafts: bool,
    pub labels: Vec<String>,
    pub branches: Vec<String>,
    pub targets: Vec<String>,
    pub titles: Vec<String>,
    pub authors: Vec<String>,
}

/// Whether an entry of `review.disabled` is meant as a rule's id. A reviewer's name is all in lower case.
pub(super) fn is_rule_id(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit() || c.is_uppercase() || c == '/')
}

/// `[tests]`: how the project's tests are run.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Tests {
    pub deps: Option<PathBuf>,
    pub arguments: Option<Vec<String>>,
    pub all: Option<bool>,
    pub native: Option<bool>,
    pub toolchains: Option<Vec<PathBuf>>,
    pub roots: Option<Vec<Spanned<RootSettings>>>,
}

/// `[agents.NAME]`: a component, by its path or its address, that must have this digest.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pinned {
    pub path: Option<PathBuf>,
    pub url: Option<String>,
    pub sha256: String,
}

/// Reads `text`. Mistakes call it `name`.
pub(super) fn parse<Providers, Models>(name: &str, text: &str) -> Result<File<Providers, Models>>
where
    File<Providers, Models>: DeserializeOwned,
{
    let file: File<Providers, Models> = toml_file::parse(name, text)?;
    toml_file::check_format(name, file.format)?;
    let check_words = |kind: &str, words: &Option<Vec<String>>, known: &[&str], is_a_rule: fn(&str) -> bool| {
        let Some(word) = words.iter().flatten().find(|word| !known.contains(&word.as_str()) && !is_a_rule(word)) else {
            return Ok(());
        };
        let offset = text.find(&format!("\"{word}\"")).or(text.find(word)).unwrap_or(0);
        Err(Mistake::at(name, text, offset, toml_file::unknown(kind, word, known)))
    };
    check_words("key to lock", &file.locked, &LOCKABLE, |word| word.starts_with("rules."))?;
    check_words("reviewer that can be disabled", &file.review.disabled, &team::optional_reviewers(), is_rule_id)?;
    if file.budget.usd.iter().chain(&file.budget.pull_usd).any(|usd| !(*usd >= 0.0 && usd.is_finite())) {
        let offset = text.find("usd").unwrap_or(0);
        return Err(Mistake::at(
            name,
            text,
            offset,
            "`budget.usd` must be a number from 0, and so must `budget.pull_usd`",
        )
        .into());
    }
    let mut seen = BTreeSet::new();
    for root in file.tests.roots.iter().flatten() {
        let mistake = |what: String| Mistake::at(name, text, root.span().start, what);
        root.get_ref().check().map_err(|error| mistake(error.to_string()))?;
        if !seen.insert((&root.get_ref().path, &root.get_ref().runner)) {
            return Err(mistake("an earlier [[tests.roots]] has the same `path` and `runner`".into()).into());
        }
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mistakes_name_their_line_and_the_likely_key() {
        for (text, expected) in [
            ("\r\n[budget]\r\ntoken = 1\r\n", "line 3: unknown key `token`; did you mean `tokens`?"),
            ("[providers.x]\nbaseurl = ''", "line 2: unknown key `baseurl`; did you mean `base_url`?"),
            ("\nlocked = ['budgte']", "line 2: unknown key to lock `budgte`; did you mean `budget`?"),
            ("[review]\ndisabled = ['relase']", "did you mean `release`?"),
            ("\n[[tests.roots]]\ncommand = 'rspec'", "line 2: `command` and `junit` go together"),
            ("[[tests.roots]]\npath = '../other'", "line 2: `../other` must be a relative path"),
            ("[[tests.roots]]\npath = 'a'\n[[tests.roots]]\npath = './a/'", "line 3: an earlier [[tests.roots]]"),
            ("[budget]\nusd = nan", "line 2: `budget.usd` must be"),
        ] {
            let parsed: Result<OperatorFile> = parse("operator", text);
            let message = parsed.err().unwrap().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
