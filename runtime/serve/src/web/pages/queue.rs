//! Shows the jobs that have failed, each with a way to retry it, and those that have not ended.

use maud::{Markup, html};
use serde::Deserialize;

use super::figures::{count, moment};
use super::layout::{page, tile};
use crate::clock;
use crate::store::jobs::{self, Job};
use crate::web::reply::Reply;
use crate::worker::Context;

const ROWS_SHOWN: i64 = 50;

#[derive(Deserialize)]
pub(crate) struct Filter {
    /// Only failures with a lower id.
    before: Option<i64>,
}

pub(crate) async fn queue(context: &Context, filter: Filter) -> Reply {
    let database = &context.database;
    let counts = jobs::counts(database).await?;
    let failed = jobs::list(database, &["failed"], filter.before.unwrap_or(i64::MAX), ROWS_SHOWN).await?;
    let mut unfinished = jobs::list(database, &["running"], i64::MAX, ROWS_SHOWN).await?;
    unfinished.extend(jobs::list(database, &["queued", "waiting"], i64::MAX, ROWS_SHOWN).await?);
    let jobs_in = |state| count(counts.iter().find(|(name, _)| *name == state).map_or(0, |(_, jobs)| *jobs));
    let content = html! {
        h1 { "Queue" }
        section.tiles {
            (tile("Running", &jobs_in("running"), "on all instances"))
            (tile("Queued", &jobs_in("queued"), "for a worker, or a retry"))
            (tile("Waiting", &jobs_in("waiting"), "behind their repository's jobs"))
            (tile("Failed", &jobs_in("failed"), "in the last 30 days"))
        }
        h2 { "Failures" }
        @if failed.is_empty() { p.empty { "No job has failed." } } @else { (table(&failed)) }
        @if let Some(last) = failed.last().filter(|_| failed.len() as i64 == ROWS_SHOWN) { p { a href={ "?before=" (last.id) } { "Older failures" } } }
        h2 { "In progress" }
        @if unfinished.is_empty() { p.empty { "There is nothing to do." } } @else { (table(&unfinished)) }
    };
    Ok(page("Queue", content))
}

fn table(jobs: &[Job]) -> Markup {
    html! { table.jobs {
        thead { tr { @for name in ["Job", "Work", "State", "Since (UTC)", "Note", ""] { th { (name) } } } }
        tbody { @for job in jobs { tr {
            td.name { (job.name) "#" (job.number) }
            td { (job.work) }
            td { span class={ "badge " (job.state) } { (job.state) } }
            td.time { (moment(job.updated)) }
            td.wide {
                (job.note)
                @if job.state == "queued" && job.not_before > clock::seconds() { span.dim { " Next try: " (moment(job.not_before)) } }
            }
            td { @if job.state == "failed" { form method="post" action={ "/jobs/" (job.id) "/retry" } { button { "Retry" } } } }
        } } }
    } }
}
