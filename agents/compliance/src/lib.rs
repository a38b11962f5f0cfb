//! Applies the organisation's codex: patterns by itself, and the other rules through a model.

use std::collections::{BTreeMap, BTreeSet};

use palisade_sdk::codex::{self, Rule};
use palisade_sdk::{Draft, Error, Result, change, findings};
use regex::Regex;

fn review() -> Result<()> {
    let (patterns, prose): (Vec<Rule>, Vec<Rule>) =
        codex::rules()?.into_iter().partition(|rule| rule.pattern.is_some());
    match_patterns(patterns)?;
    if prose.is_empty() {
        return Ok(());
    }
    let assigned: BTreeSet<String> =
        change::files()?.into_iter().filter(|file| file.assigned).map(|file| file.path).collect();
    let rules: String = prose.iter().map(|rule| describe(rule, &assigned)).collect();
    palisade_sdk::review::with_brief(&[include_str!("../prompt.md"), &rules].concat())
}

fn match_patterns(mut rules: Vec<Rule>) -> Result<()> {
    // If the budget of findings runs out, it should not be on suggestions.
    rules.sort_by_key(|rule| std::cmp::Reverse(rule.severity));
    let mut added = BTreeMap::new();
    for rule in &rules {
        let pattern = Regex::new(rule.pattern.as_deref().unwrap_or_default()).map_err(Error::invalid)?;
        for path in &rule.paths {
            if !added.contains_key(path) {
                added.insert(path, change::added_lines(path)?);
            }
            for line in added[path].iter().filter(|line| pattern.is_match(&line.text)) {
                findings::report(&Draft {
                    rule: Some(rule.id.clone()),
                    replacement: rule
                        .rewrite
                        .as_ref()
                        .map(|rewrite| pattern.replace_all(&line.text, rewrite).into_owned()),
                    ..Draft::new(rule.severity, path, line.number, &rule.title)
                })?;
            }
        }
    }
    Ok(())
}

fn describe(rule: &Rule, assigned: &BTreeSet<String>) -> String {
    let covers_all = assigned.iter().all(|path| rule.paths.contains(path));
    let scope = if covers_all { "all files shown".to_owned() } else { format!("{:?}", rule.paths) };
    let level = if rule.mandatory { "MUST" } else { "SHOULD" };
    format!("\n### {} ({level}): {}\nCovers {scope}.\n{}\n", rule.id, rule.title, rule.text)
}

palisade_sdk::reviewer!(review);
