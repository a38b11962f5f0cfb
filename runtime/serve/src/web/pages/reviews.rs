//! Lists reviews, newest first, and shows the report of each.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse};
use maud::{Markup, html};
use serde::Deserialize;

use super::figures::{count, dollars, duration, moment};
use super::layout::{page, reviews_of};
use crate::store::reviews::{self, Review};
use crate::web::reply::Reply;
use crate::worker::Context;

const ROWS_SHOWN: i64 = 50;

#[derive(Deserialize)]
pub(crate) struct Filter {
    #[serde(default)]
    repository: String,
    /// Only reviews with a lower id.
    before: Option<i64>,
}

pub(crate) async fn reviews(context: &Context, filter: Filter) -> Reply {
    let (repository, keep) = (filter.repository.trim().to_lowercase(), context.settings.keep_runs);
    let only = Some(repository.as_str()).filter(|name| !name.is_empty());
    let listed = reviews::list(&context.database, only, filter.before.unwrap_or(i64::MAX), ROWS_SHOWN, keep.0).await?;
    let content = html! {
        div.heading {
            h1 { "Reviews" }
            form { input name="repository" value=(repository) placeholder="owner/name" aria-label="Repository"; " " button { "Filter" } }
        }
        @if listed.is_empty() { p.empty { "No reviews are recorded here." } } @else { table {
            thead { tr {
                @for name in ["Pull request", "Title", "Verdict"] { th { (name) } }
                @for name in ["Findings", "Time", "Cost"] { th.number { (name) } }
                @for name in ["When (UTC)", "Report"] { th { (name) } }
            } }
            tbody { @for review in &listed { (row(review)) } }
        } }
        @if let Some(last) = listed.last().filter(|_| listed.len() as i64 == ROWS_SHOWN) {
            p { a href={ (reviews_of(&repository)) "&before=" (last.id) } { "Older reviews" } }
        }
    };
    Ok(page("Reviews", content))
}

fn row(review: &Review) -> Markup {
    html! { tr {
        td.name { a href=(reviews_of(&review.repository)) { (review.repository) } "#" (review.number) }
        td.wide { (review.title) }
        td { span class={ "badge " (review.verdict) } { (review.verdict) } }
        td.number data-label="Findings" { (count(review.findings)) }
        td.number { (duration(review.millis as f64 / 1000.0)) }
        td.number { @if review.is_unpriced != 0 { span.dim { "no price" } } @else { (dollars(review.usd)) } }
        td.time { (moment(review.finished)) }
        td.time {
            @if review.has_run != 0 { a href={ "/runs/" (review.id) } { "Open" } }
            @else if review.source == "ci" { span.dim { "in CI" } }
            @else { span.dim { "expired" } }
        }
    } }
}

pub(crate) async fn run(context: &Context, id: i64) -> Reply {
    let keep = context.settings.keep_runs;
    Ok(match reviews::page(&context.database, id, keep.0).await? {
        Some(report) => Html(report).into_response(),
        None => {
            let content = html! { p.empty { "There is no such report. Reports hold source code, so they expire after " (keep) "." } };
            (StatusCode::NOT_FOUND, page("No report", content)).into_response()
        }
    })
}
