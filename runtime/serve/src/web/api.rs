//! Lists jobs as JSON.

use axum::http::StatusCode;
use palisade_report::FORMAT;
use serde::Deserialize;
use serde_json::{Value, json};

use super::reply::{self, Refusal, Reply};
use crate::clock;
use crate::store::jobs::{self, Job, STATES};
use crate::worker::Context;

const JOBS_IN_A_PAGE: i64 = 1000;

#[derive(Deserialize)]
pub(super) struct JobFilter {
    state: Option<String>,
    /// Only jobs with a lower id.
    before: Option<i64>,
}

pub(super) async fn jobs(context: &Context, filter: JobFilter) -> Reply {
    let states = match filter.state.as_deref() {
        None => STATES.to_vec(),
        Some(state) if STATES.contains(&state) => vec![state],
        Some(_) => {
            return Err(Refusal::new(StatusCode::BAD_REQUEST, format!("`state` is one of {}", STATES.join(", "))));
        }
    };
    let jobs = jobs::list(&context.database, &states, filter.before.unwrap_or(i64::MAX), JOBS_IN_A_PAGE).await?;
    let next_before = jobs.last().filter(|_| jobs.len() as i64 == JOBS_IN_A_PAGE).map(|job| job.id);
    let jobs: Vec<Value> = jobs.iter().map(describe).collect();
    Ok(reply::json(StatusCode::OK, &json!({ "format": FORMAT, "jobs": jobs, "next_before": next_before })))
}

fn describe(job: &Job) -> Value {
    json!({
        "id": job.id,
        "repository": job.name,
        "number": job.number,
        "work": job.work,
        "head": job.head,
        "state": job.state,
        "attempts": job.attempts,
        "note": job.note,
        "created": clock::timestamp(job.created),
        "updated": clock::timestamp(job.updated),
    })
}
