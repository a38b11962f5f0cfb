//! Keeps all jobs of all instances within the budgets, and within each provider's limits.
//!
//! A call reserves the most that it can cost before it is sent, and settles for its real cost afterwards.
//! So a cap holds however many calls are in flight.

use std::time::Duration;

use palisade_gateway::{Amount, PlannedCall};

use super::database::{Database, Transaction, values};
use super::jobs::Job;
use crate::clock;
use crate::error::Result;
use crate::settings::Budget;

/// What stands for the whole organisation in place of a repository.
pub(crate) const ORGANISATION: &str = "";
const SUMS: &str = "CAST(COALESCE(SUM(tokens), 0) AS BIGINT), CAST(COALESCE(SUM(usd), 0) AS DOUBLE PRECISION)";

#[derive(Debug, PartialEq)]
pub(crate) enum Admission {
    Granted,
    /// Why it cannot be afforded.
    Refused(String),
    /// It has to wait until another call is settled.
    AfterOthers,
    /// It has to wait for the provider's rate.
    After(Duration),
}

/// A call that a running job wants to make.
pub(crate) struct Request<'a> {
    pub job: &'a Job,
    pub number: i64,
    pub call: &'a PlannedCall,
    pub own_budget: Budget,
    pub organisations_budget: Budget,
}

pub(crate) async fn admit(database: &Database, request: &Request<'_>) -> Result<Admission> {
    let Request { job, call, .. } = *request;
    let mut transaction = database.write().await?;
    let is_held = "SELECT COUNT(*) FROM palisade_jobs WHERE id = $1 AND attempts = $2 AND state = 'running'";
    if transaction.number(is_held, values![job.id, job.attempts]).await? == 0 {
        return Ok(Admission::Refused("this job was ended, or taken over".into()));
    }
    // An earlier try may have reserved it, although its commit seemed to fail.
    let forget = "DELETE FROM palisade_calls WHERE job = $1 AND attempt = $2 AND call_number = $3";
    transaction.execute(forget, values![job.id, job.attempts, request.number]).await?;
    for (whose, budget) in [(job.repository.as_str(), request.own_budget), (ORGANISATION, request.organisations_budget)]
    {
        let admission = check_budget(&mut transaction, whose, budget, call).await?;
        if admission != Admission::Granted {
            return Ok(admission);
        }
    }

    let (provider, now) = (call.provider(), clock::millis());
    let in_flight = "SELECT COUNT(*) FROM palisade_calls WHERE provider = $1";
    if let Some(limit) = call.concurrency
        && transaction.number(in_flight, values![provider]).await? >= limit.into()
    {
        return Ok(Admission::AfterOthers);
    }
    let next_call =
        transaction.number("SELECT next_call FROM palisade_providers WHERE name = $1", values![provider]).await?;
    if next_call > now {
        return Ok(Admission::After(Duration::from_millis((next_call - now) as u64)));
    }
    if let Some(limit) = call.requests_per_minute {
        hold_back(&mut transaction, provider, now + i64::from(60_000_u32.div_ceil(limit))).await?;
    }
    let reserve = "INSERT INTO palisade_calls (job, attempt, call_number, repository, provider, day, tokens, usd) \
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
    let Amount { tokens, usd } = call.worst_cost;
    let reservation =
        values![job.id, job.attempts, request.number, &job.repository, provider, clock::today(), tokens as i64, usd];
    transaction.execute(reserve, reservation).await?;
    transaction.commit().await?;
    Ok(Admission::Granted)
}

async fn check_budget(
    transaction: &mut Transaction,
    whose: &str,
    budget: Budget,
    call: &PlannedCall,
) -> Result<Admission> {
    if budget == Budget::default() {
        return Ok(Admission::Granted);
    }
    let owner = if whose == ORGANISATION { "the organisation's" } else { "this repository's" };
    if budget.counts_dollars() && !call.has_price {
        return Ok(Admission::Refused(format!("{owner} budget is in dollars, and {} has no price", call.model)));
    }
    let reserved = format!("SELECT {SUMS} FROM palisade_calls WHERE $1 IN (repository, '')");
    let reserved: (i64, f64) = transaction.row(&reserved, values![whose]).await?.unwrap_or_default();
    let today = clock::today();
    let mut admission = Admission::Granted;
    for (period, since, token_cap, usd_cap) in [
        ("monthly", clock::start_of_month(today), budget.monthly_tokens, budget.monthly_usd),
        ("daily", today, budget.daily_tokens, budget.daily_usd),
    ] {
        let spent = spent_since(transaction, whose, since).await?;
        for (unit, cap, needed, reserved) in [
            (
                "tokens",
                token_cap.map(|cap| cap as f64),
                (spent.tokens + call.worst_cost.tokens) as f64,
                reserved.0 as f64,
            ),
            ("usd", usd_cap, spent.usd + call.worst_cost.usd, reserved.1),
        ] {
            if cap.is_some_and(|cap| needed > cap) {
                return Ok(Admission::Refused(format!(
                    "{owner} {period} budget is used up (the service's `{period}_{unit}`)"
                )));
            }
            if cap.is_some_and(|cap| needed + reserved > cap) {
                admission = Admission::AfterOthers;
            }
        }
    }
    Ok(admission)
}

async fn spent_since(transaction: &mut Transaction, whose: &str, day: i64) -> Result<Amount> {
    let select = format!("SELECT {SUMS} FROM palisade_spending WHERE repository = $1 AND day >= $2");
    let (tokens, usd): (i64, f64) = transaction.row(&select, values![whose, day]).await?.unwrap_or_default();
    Ok(Amount { tokens: tokens as u64, usd })
}

/// Lets no call to `provider` start before this time, in milliseconds.
async fn hold_back(transaction: &mut Transaction, provider: &str, until: i64) -> Result<()> {
    let statement = "INSERT INTO palisade_providers (name, next_call) VALUES ($1, $2) \
        ON CONFLICT (name) DO UPDATE SET next_call = $2 WHERE palisade_providers.next_call < $2";
    transaction.execute(statement, values![provider, until]).await.map(drop)
}

/// Charges a call's real cost in place of its reservation. A `pause` that its provider asked for binds every job.
pub(crate) async fn settle(
    database: &Database,
    job: &Job,
    number: i64,
    cost: Amount,
    pause: Option<Duration>,
) -> Result<()> {
    let mut transaction = database.write().await?;
    let release =
        "DELETE FROM palisade_calls WHERE job = $1 AND attempt = $2 AND call_number = $3 RETURNING provider, day";
    if let Some((provider, day)) =
        transaction.row::<(String, i64)>(release, values![job.id, job.attempts, number]).await?
    {
        charge(&mut transaction, &job.repository, day, cost.tokens.min(u32::MAX.into()) as i64, cost.usd).await?;
        if let Some(pause) = pause {
            hold_back(&mut transaction, &provider, clock::millis() + pause.as_millis() as i64).await?;
        }
    }
    transaction.commit().await
}

/// Charges the calls that a job left in flight at their worst, since the provider may bill them in full.
pub(super) async fn charge_unsettled(transaction: &mut Transaction, job: i64) -> Result<()> {
    let release = "DELETE FROM palisade_calls WHERE job = $1 RETURNING repository, day, tokens, usd";
    for (repository, day, tokens, usd) in transaction.rows::<(String, i64, i64, f64)>(release, values![job]).await? {
        charge(transaction, &repository, day, tokens, usd).await?;
    }
    Ok(())
}

async fn charge(transaction: &mut Transaction, repository: &str, day: i64, tokens: i64, usd: f64) -> Result<()> {
    let statement = "INSERT INTO palisade_spending (repository, day, tokens, usd) VALUES ($1, $2, $3, $4) \
        ON CONFLICT (repository, day) DO UPDATE SET tokens = palisade_spending.tokens + $3, usd = palisade_spending.usd + $4";
    for whose in [repository, ORGANISATION] {
        transaction.execute(statement, values![whose, day, tokens, usd]).await?;
    }
    Ok(())
}

/// What one repository, or the organisation, has spent.
pub(crate) struct Spent {
    pub whose: String,
    pub today: Amount,
    pub this_month: Amount,
}

/// The organisation's spending, and then that of the `limit` repositories that spent most this month.
pub(crate) async fn largest(database: &Database, limit: i64) -> Result<Vec<Spent>> {
    let (mut transaction, today) = (database.read().await?, clock::today());
    let month = clock::start_of_month(today);
    let select = "SELECT repository FROM palisade_spending WHERE day >= $1 AND repository <> '' \
        GROUP BY repository ORDER BY SUM(usd) DESC, SUM(tokens) DESC LIMIT $2";
    let repositories: Vec<(String,)> = transaction.rows(select, values![month, limit]).await?;
    let mut all = Vec::new();
    for whose in [ORGANISATION.to_owned()].into_iter().chain(repositories.into_iter().map(|(name,)| name)) {
        let this_month = spent_since(&mut transaction, &whose, month).await?;
        all.push(Spent { today: spent_since(&mut transaction, &whose, today).await?, this_month, whose });
    }
    Ok(all)
}
