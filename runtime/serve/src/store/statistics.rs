//! Sums the records up, for the dashboard and the metrics. Each statement is one pass over one index.

use std::collections::BTreeMap;

use super::database::{Database, values};
use super::findings::Outcome;
use crate::error::Result;

/// The sums over the reviews of one day that have one verdict.
#[derive(sqlx::FromRow)]
pub(crate) struct Sums {
    pub day: i64,
    pub verdict: String,
    pub reviews: i64,
    pub millis: i64,
    pub usd: f64,
    /// How many of the reviews asked a model that has no price.
    pub unpriced: i64,
    pub input_tokens: i64,
    pub cached_tokens: i64,
    pub output_tokens: i64,
}

pub(crate) async fn reviews_since(database: &Database, day: i64) -> Result<Vec<Sums>> {
    let select = "SELECT day, verdict, COUNT(*) AS reviews, CAST(SUM(millis) AS BIGINT) AS millis, SUM(usd) AS usd, \
            CAST(SUM(is_unpriced) AS BIGINT) AS unpriced, CAST(SUM(input_tokens) AS BIGINT) AS input_tokens, \
            CAST(SUM(cached_tokens) AS BIGINT) AS cached_tokens, CAST(SUM(output_tokens) AS BIGINT) AS output_tokens \
        FROM palisade_reviews WHERE day >= $1 GROUP BY day, verdict";
    database.read().await?.rows(select, values![day]).await
}

/// What findings are counted by.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Grouping {
    Rule,
    Agent,
    Repository,
}

impl Grouping {
    pub(crate) fn column(self) -> &'static str {
        match self {
            Self::Rule => "rule",
            Self::Agent => "agent",
            Self::Repository => "repository",
        }
    }
}

/// How many findings had each [`Outcome`].
#[derive(Default)]
pub(crate) struct Outcomes([i64; Outcome::ALL.len()]);

impl Outcomes {
    pub(crate) fn of(&self, outcome: Outcome) -> i64 {
        self.0[outcome as usize]
    }

    pub(crate) fn total(&self) -> i64 {
        self.0.iter().sum()
    }

    /// The findings that are decided, and were not fixed.
    pub(crate) fn not_acted_on(&self) -> i64 {
        self.total() - self.of(Outcome::Open) - self.of(Outcome::Fixed)
    }

    /// The share of the decided findings that were fixed, if any is decided.
    pub(crate) fn acted_on(&self) -> Option<f64> {
        let decided = self.total() - self.of(Outcome::Open);
        (decided > 0).then(|| self.of(Outcome::Fixed) as f64 / decided as f64)
    }
}

/// By each name in the `grouping`, the outcomes of the findings that were first seen on `day` or later.
pub(crate) async fn findings_since(
    database: &Database,
    grouping: Grouping,
    day: i64,
) -> Result<BTreeMap<String, Outcomes>> {
    let column = grouping.column();
    let select = format!(
        "SELECT {column}, outcome, COUNT(*) FROM palisade_findings WHERE {column} > '' AND day >= $1 GROUP BY {column}, outcome"
    );
    let mut all: BTreeMap<String, Outcomes> = BTreeMap::new();
    for (name, outcome, count) in database.read().await?.rows::<(String, String, i64)>(&select, values![day]).await? {
        if let Some(outcome) = Outcome::ALL.into_iter().find(|known| known.name() == outcome) {
            all.entry(name).or_default().0[outcome as usize] = count;
        }
    }
    Ok(all)
}
