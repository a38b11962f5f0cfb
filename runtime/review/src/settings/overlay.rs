//! Lays a repository's settings file on top of the operator's. Each key that has no effect gets a note.

use std::collections::BTreeSet;

use palisade_gateway::settings::Routes;

use super::file::{RepositoryFile, is_rule_id};
use super::in_force::Settings;

pub(super) const REPOSITORY_SETTINGS: &str = ".palisade/config.toml";

impl Settings {
    pub(super) fn overlay(&mut self, file: RepositoryFile) {
        self.ignore_operators_keys(&file);
        let mut routes = file.routing;
        if routes.as_ref().is_some_and(|routes| !self.offers_all_models_of(routes)) {
            self.ignore("routing", "it names a model that the operator does not offer");
            routes = None;
        }

        // A repository can lower a budget, and never raise one.
        if let Some(tokens) = self.unless_locked("budget.tokens", file.budget.tokens) {
            self.budget.tokens = Some(self.budget.tokens.map_or(tokens, |own| own.min(tokens)));
        }
        if let Some(usd) = self.unless_locked("budget.usd", file.budget.usd) {
            self.budget.usd = Some(self.budget.usd.map_or(usd, |own| own.min(usd)));
        }
        if let Some(time) = self.unless_locked("budget.time", file.budget.time) {
            self.budget.time = Some(self.budget.time.map_or(time, |own| own.min(time)));
        }
        if let Some(tokens) = self.unless_locked("budget.pull_tokens", file.budget.pull_tokens) {
            self.budget.pull_tokens = Some(self.pull_tokens().min(tokens));
        }
        if let Some(usd) = self.unless_locked("budget.pull_usd", file.budget.pull_usd) {
            self.budget.pull_usd = Some(self.budget.pull_usd.map_or(usd, |own| own.min(usd)));
        }

        // Like a lower budget, this can only make a review stricter.
        self.all_tests |= self.unless_locked("tests.all", file.tests.all).unwrap_or_default();

        if let Some(tier) = self.unless_locked("review.min_tier", file.review.min_tier) {
            self.review.min_tier = Some(tier);
        }
        if let Some(paths) = self.unless_locked("review.ignore", file.review.ignore) {
            self.review.ignore = Some(paths);
        }
        if let Some(paths) = self.unless_locked("review.sensitive", file.review.sensitive) {
            self.review.sensitive = Some(paths);
        }
        if let Some(mut names) = self.unless_locked("review.disabled", file.review.disabled) {
            names.retain(|name| !is_rule_id(name) || self.may_change_rule("review.disabled", name));
            names.extend(self.disabled_rules().into_iter().map(str::to_owned));
            self.review.disabled = Some(names);
        }
        if let Some(mut severities) = self.unless_locked("review.severity", file.review.severity) {
            severities.retain(|rule, _| self.may_change_rule("review.severity", rule));
            let all = self.review.severity.get_or_insert_default();
            all.retain(|rule, _| !severities.keys().any(|theirs| theirs.eq_ignore_ascii_case(rule)));
            all.extend(severities);
        }
        if let Some(severity) = self.unless_locked("review.min_severity", file.review.min_severity) {
            self.review.min_severity = Some(severity);
        }
        if let Some(language) = self.unless_locked("review.language", file.review.language) {
            self.review.language = Some(language);
        }
        if let Some(skip) = self.unless_locked("review.skip", file.review.skip) {
            self.review.skip = Some(skip);
        }
        if let Some(limit) = self.unless_locked("review.max_fixes", file.review.max_fixes) {
            self.review.max_fixes = Some(limit);
        }
        if let Some(arguments) = self.unless_locked("tests.arguments", file.tests.arguments) {
            self.test_arguments = arguments;
        }
        for root in self.unless_locked("tests.roots", file.tests.roots).into_iter().flatten() {
            let root = root.into_inner();
            if self.operators_roots.iter().any(|own| own.path == root.path) {
                self.ignore("tests.roots", &format!("the operator has settings for `./{}`", root.path));
            } else {
                self.repository_roots.push(root);
            }
        }
        if !file.instructions.is_empty()
            && let Some(instructions) = self.unless_locked("instructions", Some(file.instructions))
        {
            self.instructions.extend(instructions);
        }
        if let Some(routes) = self.unless_locked("routing", routes) {
            self.overlay_routes(routes);
        }
    }

    fn ignore_operators_keys(&mut self, file: &RepositoryFile) {
        for (key, is_set) in [
            ("providers", file.providers.is_some()),
            ("models", file.models.is_some()),
            ("policy", file.policy.is_some()),
            ("codex", file.codex.is_some()),
            ("locked", file.locked.is_some()),
            ("agents", file.agents.is_some()),
            ("runners", file.runners.is_some()),
            ("serve", file.serve.is_some()),
            ("tests.deps", file.tests.deps.is_some()),
            ("tests.native", file.tests.native.is_some()),
            ("tests.toolchains", file.tests.toolchains.is_some()),
        ] {
            if is_set {
                self.ignore(key, "only the operator can set it");
            }
        }
    }

    fn offers_all_models_of(&self, routes: &Routes) -> bool {
        let offered: BTreeSet<&String> =
            self.routes.iter().flat_map(Routes::models).chain(self.models.keys()).collect();
        routes.models().all(|model| offered.contains(model))
    }

    /// A class of model that the repository does not route keeps the operator's route.
    fn overlay_routes(&mut self, theirs: Routes) {
        let own = self.routes.get_or_insert_default();
        for (own, theirs) in
            [(&mut own.light, theirs.light), (&mut own.standard, theirs.standard), (&mut own.deep, theirs.deep)]
        {
            if !theirs.is_empty() {
                *own = theirs;
            }
        }
        own.agents.extend(theirs.agents);
    }

    /// The repository's `value` for `key`, unless the operator has locked that key or its whole table.
    pub(super) fn unless_locked<T>(&mut self, key: &str, value: Option<T>) -> Option<T> {
        let table = key.split('.').next().unwrap_or(key);
        if value.is_some() && self.locked.iter().any(|locked| locked == key || locked == table) {
            self.ignore(key, "the operator has locked it");
            return None;
        }
        value
    }

    fn may_change_rule(&mut self, key: &str, rule: &str) -> bool {
        let is_locked = self.is_rule_locked(rule);
        if is_locked {
            self.ignore(key, &format!("the operator has locked the rule {rule}"));
        }
        !is_locked
    }

    fn ignore(&mut self, key: &str, why: &str) {
        self.notes.push(format!("`{key}` in {REPOSITORY_SETTINGS} was ignored: {why}"));
    }
}

#[cfg(test)]
mod tests {
    use palisade_environment::Environment;
    use palisade_report::Tier;

    use super::super::file::parse;
    use super::*;

    fn both(operator: &str, repository: &str) -> Settings {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, operator).unwrap();
        let mut settings = Settings::operator(&Environment::default(), Some(file.path()), None).unwrap();
        settings.overlay(parse("repository", repository).unwrap());
        settings
    }

    #[test]
    fn a_repository_chooses_within_the_operators_limits() {
        let operator = "locked = ['review.ignore']\n[routing]\nlight = ['p/small']\ndeep = ['p/big']\n[budget]\ntokens = 100\nusd = 5";
        let repository = "[routing]\ndeep = ['p/small']\n[budget]\ntokens = 900\nusd = 1\n[review]\nignore = ['*']\nmin_tier = 'full'";
        let settings = both(operator, repository);
        assert_eq!((settings.budget.tokens, settings.budget.usd), (Some(100), Some(1.0)));
        assert_eq!((settings.review.ignore, settings.review.min_tier), (None, Some(Tier::Full)));
        assert_eq!(settings.routes.unwrap().deep, ["p/small"]);
        assert_eq!(
            settings.notes,
            ["`review.ignore` in .palisade/config.toml was ignored: the operator has locked it"]
        );

        let settings = both(operator, "[routing]\ndeep = ['q/other']");
        assert_eq!(settings.routes.unwrap().deep, ["p/big"]);
    }
}
