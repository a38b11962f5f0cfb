//! What all pages have in common.

use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Deserialize;

use crate::clock;

const PAGES: [(&str, &str); 4] =
    [("/", "Overview"), ("/findings", "Findings"), ("/reviews", "Reviews"), ("/queue", "Queue")];
const PERIODS: [i64; 4] = [7, 30, 90, 365];

pub(super) fn page(title: &str, content: Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Palisade" }
                style { (PreEscaped(include_str!("dashboard.css"))) }
            }
            body {
                header {
                    b { "Palisade" }
                    nav { @for (path, name) in PAGES { a href=(path) aria-current=[(name == title).then_some("page")] { (name) } } }
                }
                main { (content) }
            }
        }
    };
    Html(page.into_string()).into_response()
}

/// The days that a page is about, which end with today.
#[derive(Clone, Copy, Deserialize)]
pub(crate) struct Period {
    days: Option<i64>,
}

impl Period {
    pub(super) fn days(self) -> i64 {
        self.days.unwrap_or(30).clamp(1, 365)
    }

    pub(super) fn first_day(self) -> i64 {
        clock::today() - self.days() + 1
    }

    /// A page's heading, with links to the other periods.
    pub(super) fn heading(self, title: &str) -> Markup {
        html! { div.heading {
            h1 { (title) }
            nav aria-label="Period" { @for days in PERIODS {
                a href={ "?days=" (days) } aria-current=[(days == self.days()).then_some("page")] { (days) " days" }
            } }
        } }
    }
}

/// One headline figure.
pub(super) fn tile(label: &str, figure: &str, remark: &str) -> Markup {
    html! { div.tile { span.dim { (label) } strong { (figure) } span.dim { (remark) } } }
}

pub(super) fn legend(names: impl IntoIterator<Item = &'static str>) -> Markup {
    html! { div.legend { @for name in names { span { i class=(name) {} (name.replace('-', " ")) } } } }
}

/// The address of the list of a repository's reviews.
pub(super) fn reviews_of(repository: &str) -> String {
    format!("/reviews?repository={}", url::form_urlencoded::byte_serialize(repository.as_bytes()).collect::<String>())
}
