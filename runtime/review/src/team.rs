//! The agents, and which of them a change needs.

use palisade_report::{Class, Tier};
use palisade_sandbox::Program;
use palisade_sandbox::policy::Capability;

use crate::plan::paths;

pub(crate) const COMPLIANCE: &str = "compliance";
pub(crate) const GENERALIST: &str = "quality";
pub(crate) const COORDINATOR: &str = "coordinator";
pub(crate) const FIXER: &str = "fixer";

/// What an agent is for. It decides what is called in it, and bounds what a policy can grant it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Reports findings.
    Reviewer,
    /// Adds reviewers and judges findings.
    Coordinator,
    /// Fixes a finding.
    Fixer,
}

impl Role {
    /// The function that its world exports.
    pub(crate) fn entry(self) -> &'static str {
        match self {
            Self::Reviewer => "review",
            Self::Coordinator => "coordinate",
            Self::Fixer => "fix",
        }
    }

    /// Whether an agent in this role can have `capability`.
    pub fn admits(self, capability: Capability) -> bool {
        match capability {
            Capability::Reviewers => self == Self::Coordinator,
            Capability::Workspace => self == Self::Fixer,
            _ => true,
        }
    }
}

/// An agent that a review can run.
#[derive(Debug, Clone)]
pub struct Agent {
    /// Its name, in reports and policies.
    pub name: String,
    /// What it is for.
    pub role: Role,
    pub(crate) program: Program,
    pub(crate) class: Class,
    pub(crate) purpose: &'static str,
    /// The least tier at which it starts unasked.
    tier: Tier,
    has_work: fn(&Facts) -> bool,
}

/// What decides whether a reviewer has something to look at.
pub(crate) struct Facts<'a> {
    /// The changed files that models are to read.
    pub paths: Vec<&'a str>,
    pub has_agents_md: bool,
}

type Row = (&'static str, Role, Class, Tier, &'static str, fn(&Facts) -> bool);

#[rustfmt::skip]
const BUILT_IN: [Row; 9] = [
    ("security", Role::Reviewer, Class::Deep, Tier::Lite, "what can be exploited", |_| true),
    (GENERALIST, Role::Reviewer, Class::Standard, Tier::Trivial, "logic errors", |_| true),
    ("performance", Role::Reviewer, Class::Standard, Tier::Full, "measurable slowdowns", |facts| facts.paths.iter().any(|path| paths::is_code(path))),
    ("documentation", Role::Reviewer, Class::Light, Tier::Lite, "text that the change made wrong", |_| true),
    ("release", Role::Reviewer, Class::Light, Tier::Full, "versions, migrations and deployment", |facts| facts.paths.iter().any(|path| paths::bears_on_release(path))),
    ("agents-md", Role::Reviewer, Class::Light, Tier::Full, "an outdated AGENTS.md", |facts| facts.has_agents_md),
    (COMPLIANCE, Role::Reviewer, Class::Light, Tier::Trivial, "breaches of the codex", |_| true),
    (COORDINATOR, Role::Coordinator, Class::Deep, Tier::Trivial, "", |_| true),
    (FIXER, Role::Fixer, Class::Standard, Tier::Trivial, "", |_| true),
];

/// The agents in the binary.
pub fn built_in() -> Vec<Agent> {
    let agent = |(name, role, class, tier, purpose, has_work): Row| Agent {
        name: name.into(),
        role,
        program: Program::BuiltIn(name.into()),
        class,
        purpose,
        tier,
        has_work,
    };
    BUILT_IN.map(agent).into()
}

/// Whether a report gives `name` a meaning that no other agent may borrow.
pub fn is_reserved(name: &str) -> bool {
    BUILT_IN.iter().any(|(built_in, ..)| *built_in == name)
        || [crate::rules::SECRETS, crate::ledger::BY_HOST].contains(&name)
}

/// The reviewers that settings can turn off.
pub(crate) fn optional_reviewers() -> Vec<&'static str> {
    BUILT_IN.iter().filter(|(_, _, _, tier, ..)| *tier > Tier::Trivial).map(|(name, ..)| *name).collect()
}

impl Agent {
    /// A reviewer that the operator supplied. It reads every change.
    pub fn third_party(name: String, program: Program) -> Self {
        Self {
            name,
            role: Role::Reviewer,
            program,
            class: Class::Standard,
            purpose: "the operator's own reviewer",
            tier: Tier::Trivial,
            has_work: |_| true,
        }
    }

    pub(crate) fn is_built_in(&self) -> bool {
        matches!(self.program, Program::BuiltIn(_))
    }

    /// Whether it is in the least team for a change.
    pub(crate) fn starts(&self, tier: Tier, facts: &Facts) -> bool {
        self.role == Role::Reviewer && tier >= self.tier && (self.has_work)(facts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_team() {
        for (tier, path, has_agents_md, expected) in [
            (Tier::Trivial, "CHANGELOG.md", true, "quality compliance"),
            (Tier::Lite, "a.py", true, "security quality documentation compliance"),
            (Tier::Full, "guide.md", false, "security quality documentation compliance"),
            (Tier::Full, "a.py", true, "security quality performance documentation agents-md compliance"),
            (Tier::Full, "db/migrations/1.sql", false, "security quality performance documentation release compliance"),
        ] {
            let facts = Facts { paths: vec![path], has_agents_md };
            let team: Vec<_> =
                built_in().into_iter().filter(|agent| agent.starts(tier, &facts)).map(|agent| agent.name).collect();
            assert_eq!(team.join(" "), expected);
        }
    }
}
