//! `codex`: the organisation's rules.

use palisade_change::{ChangedFile, LineKind};
use palisade_contract::codex::Rule;
use palisade_contract::{Answer, host};

use crate::definition::COMPLIANCE;
use crate::host::Host;
use crate::host::wit_types::severity_to_wit;

impl host::Codex for Host<'_> {
    /// Each rule, with the files that this run is to check against it.
    ///
    /// A rule that needs a model is for the files in this run's part. A rule with a pattern is for
    /// every file with added lines, even one that models skip. The compliance agent runs once for
    /// each part, so only one of its runs gets the patterns. That one gets only those that match. Other agents always get them all.
    async fn rules(&mut self) -> Answer<Vec<Rule>> {
        let files = &self.change().files;
        let mut assigned: Vec<&String> = self.pieces().iter().map(|piece| &files[piece.file].path).collect();
        assigned.dedup();
        let gets_patterns = self.job.applies_patterns || self.job.agent.name != COMPLIANCE;
        let pattern_paths: Vec<&String> = files
            .iter()
            .filter(|file| gets_patterns && file.added > 0 && !self.view.hides(&file.path))
            .map(|file| &file.path)
            .collect();
        let mut applicable = Vec::new();
        for rule in &self.setup.material.rules {
            // The compliance agent would compile thousands of patterns to find that few match, and natively that is quicker.
            if let Some(pattern) = rule.pattern.as_ref().filter(|_| self.job.agent.name == COMPLIANCE) {
                let covered =
                    pattern_paths.iter().filter(|path| rule.covers(path)).filter_map(|path| self.change().file(path));
                let added = covered.flat_map(ChangedFile::lines).filter(|line| line.kind == LineKind::Added);
                let matches = pattern.matches_any(added.map(|line| line.text.as_str()));
                // This lets the time limits end the search.
                tokio::task::coop::consume_budget().await;
                if !matches {
                    continue;
                }
            }
            applicable.push(rule);
        }
        let rules = applicable.into_iter().map(|rule| Rule {
            id: rule.id.clone(),
            title: rule.title.clone(),
            text: rule.text.clone(),
            mandatory: rule.mandatory,
            severity: severity_to_wit(rule.severity),
            pattern: rule.pattern.as_ref().map(|pattern| pattern.as_str().to_owned()),
            rewrite: rule.rewrite.clone(),
            paths: if rule.pattern.is_some() { &pattern_paths } else { &assigned }
                .iter()
                .filter(|path| rule.covers(path))
                .map(|path| path.to_string())
                .collect(),
            extra: Vec::new(),
        });
        Ok(rules.filter(|rule| !rule.paths.is_empty()).collect())
    }
}
