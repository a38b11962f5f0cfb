//! Follows what becomes of each finding. A finding counts once for its pull request, however many reviews show it.

use palisade_report::{Record, RecordedFinding, RecordedFindings, Severity, shorten};

use super::database::{Transaction, values};
use crate::clock;
use crate::error::Result;

const MAX_NAME_BYTES: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    /// A later commit no longer has it.
    Fixed,
    /// A person dismissed or waived it.
    WavedOff,
    /// A maintainer lifted the block that it caused.
    Overridden,
    /// Its pull request was closed while it stood.
    Left,
    /// Palisade itself took it back.
    Withdrawn,
    Open,
}

impl Outcome {
    pub(crate) const ALL: [Self; 6] =
        [Self::Fixed, Self::WavedOff, Self::Overridden, Self::Left, Self::Withdrawn, Self::Open];

    /// Its name in the database, in metrics and in styles.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Fixed => "fixed",
            Self::WavedOff => "waved-off",
            Self::Overridden => "overridden",
            Self::Left => "left",
            Self::Withdrawn => "withdrawn",
            Self::Open => "open",
        }
    }
}

pub(super) async fn update(transaction: &mut Transaction, repository: &str, record: &Record) -> Result<()> {
    let number = record.number as i64;
    if let Some(shown) = &record.findings {
        let undecided = "SELECT id, head, is_by_model FROM palisade_findings \
            WHERE repository = $1 AND number = $2 AND outcome IN ('open', 'overridden', 'left')";
        for (id, head, is_by_model) in
            transaction.rows::<(String, String, i64)>(undecided, values![repository, number]).await?
        {
            let Some(outcome) = if_missing(shown, &id, &head, is_by_model != 0) else { continue };
            let decide = "UPDATE palisade_findings SET outcome = $4 WHERE repository = $1 AND number = $2 AND id = $3";
            transaction.execute(decide, values![repository, number, &id, outcome.name()]).await?;
        }
        for finding in &shown.standing {
            let is_overridden = shown.is_overridden && finding.severity == Severity::Critical;
            let outcome = if is_overridden { Outcome::Overridden } else { Outcome::Open };
            store(transaction, repository, number, &shown.head, finding, outcome).await?;
        }
        for finding in &shown.waved_off {
            store(transaction, repository, number, &shown.head, finding, Outcome::WavedOff).await?;
        }
    }
    if record.is_closed {
        let close =
            "UPDATE palisade_findings SET outcome = 'left' WHERE repository = $1 AND number = $2 AND outcome = 'open'";
        transaction.execute(close, values![repository, number]).await?;
    }
    Ok(())
}

/// What became of a finding that was last seen on the commit `head`, if `shown` does not list it.
fn if_missing(shown: &RecordedFindings, id: &str, head: &str, is_by_model: bool) -> Option<Outcome> {
    if shown.withdrawn.iter().any(|withdrawn| withdrawn == id) {
        Some(Outcome::Withdrawn)
    } else if !shown.is_complete || (is_by_model && !shown.had_models) {
        None
    } else if head == shown.head {
        // Nobody has changed the code.
        Some(Outcome::Withdrawn)
    } else {
        Some(Outcome::Fixed)
    }
}

async fn store(
    transaction: &mut Transaction,
    repository: &str,
    number: i64,
    head: &str,
    finding: &RecordedFinding,
    outcome: Outcome,
) -> Result<()> {
    let statement = "INSERT INTO palisade_findings (repository, number, id, agent, rule, is_by_model, head, day, outcome) \
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (repository, number, id) DO UPDATE SET head = $7, outcome = $9";
    let agent = shorten(&finding.agent, MAX_NAME_BYTES);
    let rule = shorten(finding.rule.as_deref().unwrap_or_default(), MAX_NAME_BYTES);
    let is_by_model = i64::from(finding.is_by_model);
    let row =
        values![repository, number, &finding.id, &agent, &rule, is_by_model, head, clock::today(), outcome.name()];
    transaction.execute(statement, row).await.map(drop)
}
