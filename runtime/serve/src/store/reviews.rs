//! Keeps a record of every review, and for a while its report.

use std::time::Duration;

use palisade_report::{Record, inert, shorten};

use super::database::{Database, values};
use super::findings;
use crate::clock;
use crate::error::Result;

const MAX_TITLE_BYTES: usize = 300;
const RUNS_REMOVED_AT_ONCE: i64 = 50;

/// Who made a review.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Service,
    Ci,
}

#[derive(sqlx::FromRow)]
pub(crate) struct Review {
    pub id: i64,
    pub source: String,
    pub repository: String,
    pub number: i64,
    pub title: String,
    pub verdict: String,
    pub findings: i64,
    pub finished: i64,
    pub millis: i64,
    pub usd: f64,
    pub is_unpriced: i64,
    /// 1 if its report is still kept.
    pub has_run: i64,
}

/// Stores `record`, with the `page` of its report. Storing the record of one review again changes nothing.
pub(crate) async fn record(database: &Database, source: Source, record: &Record, page: Option<&str>) -> Result<()> {
    let mut transaction = database.write().await?;
    let (repository, number) = (record.repository.to_lowercase(), record.number as i64);
    if let Some(review) = &record.review {
        // No count that a CI job sends may make a sum overflow.
        let count = |count: u64| count.min(u32::MAX.into()) as i64;
        let id = transaction.number("SELECT MAX(id) FROM palisade_reviews", &[]).await? + 1;
        let insert = "INSERT INTO palisade_reviews (id, key, source, repository, number, title, head, verdict, findings, \
                finished, day, millis, usd, is_unpriced, input_tokens, cached_tokens, output_tokens) \
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17) ON CONFLICT DO NOTHING";
        let (usage, title) = (review.usage, shorten(&inert::line(&review.title), MAX_TITLE_BYTES));
        let row = values![
            id,
            &review.key,
            if matches!(source, Source::Ci) { "ci" } else { "service" },
            &repository,
            number,
            &title,
            &review.head,
            review.verdict.name(),
            record.findings.as_ref().map_or(0, |findings| findings.standing.len() as i64),
            clock::seconds(),
            clock::today(),
            count(review.millis),
            usage.cost_usd.unwrap_or(0.0).clamp(0.0, 1e6),
            i64::from(usage.calls > 0 && usage.cost_usd.is_none()),
            count(usage.input_tokens),
            count(usage.cached_tokens.min(usage.input_tokens)),
            count(usage.output_tokens),
        ];
        if transaction.execute(insert, row).await? == 0 {
            return Ok(());
        }
        if let Some(page) = page {
            let keep = "INSERT INTO palisade_runs (review, created, page) VALUES ($1, $2, $3)";
            transaction.execute(keep, values![id, clock::seconds(), page]).await?;
        }
    }
    findings::update(&mut transaction, &repository, record).await?;
    transaction.commit().await
}

fn oldest_kept(keep: Duration) -> i64 {
    clock::seconds() - keep.as_secs() as i64
}

/// The latest reviews below the id `before`, of one repository or of all.
pub(crate) async fn list(
    database: &Database,
    repository: Option<&str>,
    before: i64,
    limit: i64,
    keep: Duration,
) -> Result<Vec<Review>> {
    let select = format!(
        "SELECT *, (SELECT COUNT(*) FROM palisade_runs WHERE review = palisade_reviews.id AND created > $4) AS has_run \
         FROM palisade_reviews WHERE {} = $1 AND id < $2 ORDER BY id DESC LIMIT $3",
        if repository.is_some() { "repository" } else { "''" }
    );
    database
        .read()
        .await?
        .rows(&select, values![repository.unwrap_or_default(), before, limit, oldest_kept(keep)])
        .await
}

/// The report of a review, unless it has expired.
pub(crate) async fn page(database: &Database, review: i64, keep: Duration) -> Result<Option<String>> {
    let select = "SELECT page FROM palisade_runs WHERE review = $1 AND created > $2";
    let row: Option<(String,)> = database.read().await?.row(select, values![review, oldest_kept(keep)]).await?;
    Ok(row.map(|(page,)| page))
}

/// Removes the reports that are older than `keep`, a few at a time so that webhooks do not wait.
pub(crate) async fn expire(database: &Database, keep: Duration) -> Result<()> {
    loop {
        let mut transaction = database.write().await?;
        let delete =
            "DELETE FROM palisade_runs WHERE review IN (SELECT review FROM palisade_runs WHERE created <= $1 LIMIT $2)";
        if transaction.execute(delete, values![oldest_kept(keep), RUNS_REMOVED_AT_ONCE]).await? == 0 {
            return Ok(());
        }
        transaction.commit().await?;
    }
}
