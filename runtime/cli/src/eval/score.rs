//! Scoring: pure functions of what was expected and what was found.

use std::collections::BTreeMap;

use palisade_report::{Report, Severity, Status, Usage};
use serde::Serialize;

use super::case::Expected;

/// How far a finding may lie from where it is expected.
const SLACK: u32 = 2;
/// One that spans more is taken to point at its first lines, or it could not miss.
const MAX_SPAN: u32 = 15;

#[derive(Clone, Serialize)]
pub struct Found {
    pub agent: String,
    pub severity: Severity,
    pub path: String,
    pub line: u32,
    pub end_line: u32,
    pub title: String,
}

/// What became of one case.
#[derive(Serialize)]
pub struct Scored {
    pub case: String,
    pub matched: Vec<(Expected, Found)>,
    pub missed: Vec<Expected>,
    pub unexpected: Vec<Found>,
    /// Why the review was incomplete.
    pub failures: Vec<String>,
    pub seconds: f64,
    #[serde(skip)]
    pub report: Option<Report>,
    #[serde(skip)]
    pub transcript: Vec<serde_json::Value>,
}

impl Scored {
    /// Each finding answers at most one expectation, the nearest first.
    pub fn new(case: &str, mut missed: Vec<Expected>, mut unexpected: Vec<Found>) -> Self {
        let distance = |expected: &Expected, found: &Found| {
            let last = found.end_line.min(found.line.saturating_add(MAX_SPAN));
            let gap = expected.line.saturating_sub(last).max(found.line.saturating_sub(expected.end_line));
            (expected.path == found.path && gap <= SLACK).then(|| (gap, expected.agent.as_ref() != Some(&found.agent)))
        };
        let mut matched = Vec::new();
        loop {
            let pairs = (0..missed.len()).flat_map(|one| (0..unexpected.len()).map(move |other| (one, other)));
            let nearest =
                pairs.filter_map(|(one, other)| Some((distance(&missed[one], &unexpected[other])?, one, other))).min();
            let Some((_, one, other)) = nearest else { break };
            matched.push((missed.remove(one), unexpected.remove(other)));
        }
        Self {
            case: case.into(),
            matched,
            missed,
            unexpected,
            failures: Vec::new(),
            seconds: 0.0,
            report: None,
            transcript: Vec::new(),
        }
    }

    /// What went wrong, in words. With `exact`, another severity counts too.
    pub fn mistakes(&self, exact: bool) -> Vec<String> {
        let missed = self
            .missed
            .iter()
            .map(|one| format!("missed {}:{} {}", one.path, one.line, one.why.as_deref().unwrap_or_default()));
        let unexpected =
            self.unexpected.iter().map(|one| format!("unexpected {}:{} {}", one.path, one.line, one.title));
        let misgraded = self.matched.iter().filter_map(|(expected, found)| {
            let wanted = expected.severity.filter(|wanted| exact && *wanted != found.severity)?;
            Some(format!("{}:{} is graded {}, and not {wanted}", found.path, found.line, found.severity))
        });
        let printed = self
            .report
            .iter()
            .flat_map(|report| &report.agents)
            .filter(|agent| agent.error.is_some())
            .map(|agent| agent.output.clone());
        missed.chain(unexpected).chain(misgraded).chain(self.failures.clone()).chain(printed).collect()
    }
}

/// Precision counts findings under their own label, and recall expectations under theirs.
#[derive(Default, Clone, Copy, Serialize)]
pub struct Score {
    pub found: usize,
    pub right: usize,
    pub expected: usize,
    pub caught: usize,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: f64,
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

#[derive(Default, Serialize)]
pub struct Totals {
    pub overall: Score,
    pub by_agent: BTreeMap<String, Score>,
    pub by_severity: BTreeMap<String, Score>,
    pub clean_cases: usize,
    /// The clean cases that had any finding.
    pub false_alarms: usize,
    pub incomplete: usize,
    /// Of the findings, and of the fixes that were tried.
    pub reproduced: Option<f64>,
    pub fixes_verified: Option<f64>,
    pub usage: Usage,
    pub seconds: f64,
}

impl Totals {
    fn count(&mut self, agent: Option<&String>, severity: Option<Severity>, add: impl Fn(&mut Score)) {
        add(&mut self.overall);
        agent.into_iter().for_each(|agent| add(self.by_agent.entry(agent.clone()).or_default()));
        severity.into_iter().for_each(|severity| add(self.by_severity.entry(severity.to_string()).or_default()));
    }

    pub fn of(cases: &[Scored]) -> Self {
        let mut totals = Self::default();
        for case in cases {
            for (found, is_right) in
                case.matched.iter().map(|(_, found)| (found, 1)).chain(case.unexpected.iter().map(|found| (found, 0)))
            {
                totals.count(Some(&found.agent), Some(found.severity), |score| {
                    (score.found, score.right) = (score.found + 1, score.right + is_right)
                });
            }
            for (wanted, is_caught) in
                case.matched.iter().map(|(wanted, _)| (wanted, 1)).chain(case.missed.iter().map(|wanted| (wanted, 0)))
            {
                totals.count(wanted.agent.as_ref(), wanted.severity, |score| {
                    (score.expected, score.caught) = (score.expected + 1, score.caught + is_caught)
                });
            }
            let is_clean = case.matched.is_empty() && case.missed.is_empty();
            totals.clean_cases += usize::from(is_clean);
            totals.false_alarms += usize::from(is_clean && !case.unexpected.is_empty());
            totals.incomplete += usize::from(!case.failures.is_empty());
            totals.seconds += case.seconds;
            case.report.iter().for_each(|report| totals.usage += report.usage);
        }
        for score in
            [&mut totals.overall].into_iter().chain(totals.by_agent.values_mut()).chain(totals.by_severity.values_mut())
        {
            (score.precision, score.recall) = (share(score.right, score.found), share(score.caught, score.expected));
            let both = score.precision.zip(score.recall).filter(|(precision, recall)| precision + recall > 0.0);
            score.f1 = both.map_or(0.0, |(precision, recall)| 2.0 * precision * recall / (precision + recall));
        }
        let reports = || cases.iter().filter_map(|case| case.report.as_ref());
        let (findings, fixes) =
            (|| reports().flat_map(|report| &report.findings), || reports().flat_map(|report| &report.fixes));
        totals.reproduced = share(
            findings().filter(|found| found.proof.as_ref().is_some_and(|proof| proof.reproduced)).count(),
            findings().count(),
        )
        .filter(|_| findings().any(|found| found.proof.is_some()));
        totals.fixes_verified =
            share(fixes().filter(|fix| fix.verification.status == Status::Verified).count(), fixes().count());
        totals
    }
}
