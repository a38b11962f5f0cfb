//! Shows what became of findings, with the rules, agents and repositories whose findings are fixed least at the top.

use std::collections::BTreeMap;

use maud::{Markup, html};
use palisade_report::inert;

use super::figures::{count, percent};
use super::layout::{Period, legend, page, reviews_of};
use crate::store::findings::Outcome;
use crate::store::statistics::{self, Grouping, Outcomes};
use crate::web::reply::Reply;
use crate::worker::Context;

const ROWS_SHOWN: usize = 25;
/// A source of findings is noisy if at least this many were not acted on, and less than this share was.
const NOISY_COUNT: i64 = 5;
const NOISY_SHARE: f64 = 0.3;

pub(crate) async fn findings(context: &Context, period: Period) -> Reply {
    let since = |grouping| statistics::findings_since(&context.database, grouping, period.first_day());
    let (rules, agents, repositories) =
        tokio::try_join!(since(Grouping::Rule), since(Grouping::Agent), since(Grouping::Repository))?;
    let content = html! {
        (period.heading("Findings"))
        @if agents.is_empty() {
            p.empty { "No findings in this period." }
        } @else {
            p.dim { "A finding is acted on when a later commit no longer has it. Open findings do not count towards the share." }
            (legend(Outcome::ALL.map(Outcome::name)))
            (table(Grouping::Rule, &rules))
            (table(Grouping::Agent, &agents))
            (table(Grouping::Repository, &repositories))
        }
    };
    Ok(page("Findings", content))
}

fn is_noisy(outcomes: &Outcomes) -> bool {
    outcomes.not_acted_on() >= NOISY_COUNT && outcomes.acted_on() < Some(NOISY_SHARE)
}

fn table(grouping: Grouping, all: &BTreeMap<String, Outcomes>) -> Markup {
    let mut rows: Vec<_> = all.iter().collect();
    rows.sort_by_key(|(_, outcomes)| (!is_noisy(outcomes), -outcomes.not_acted_on(), -outcomes.total()));
    html! {
        h2 { "By " (grouping.column()) }
        @if rows.is_empty() { p.empty { "No finding names a rule." } } @else { table.outcomes {
            thead { tr { th { "Name" } th.number { "Findings" } th.number { "Acted on" } th { "What became of them" } } }
            tbody { @for (name, outcomes) in rows.iter().take(ROWS_SHOWN) { tr {
                td.name {
                    @if grouping == Grouping::Repository { a href=(reviews_of(name)) { (name) } } @else { (inert::line(name)) }
                    @if is_noisy(outcomes) { " " span.badge.noisy { "noisy" } }
                }
                td.number data-label="Findings" { (count(outcomes.total())) }
                td.number data-label="Acted on" { (outcomes.acted_on().map_or("–".into(), percent)) }
                td.wide { div.split { @for outcome in Outcome::ALL { @if outcomes.of(outcome) > 0 {
                    i class=(outcome.name()) style={ "flex:" (outcomes.of(outcome)) } title={ (count(outcomes.of(outcome))) " " (outcome.name()) } {}
                } } } }
            } } }
        } }
        @if rows.len() > ROWS_SHOWN { p.dim { (count((rows.len() - ROWS_SHOWN) as i64)) " more have fewer findings that were not acted on." } }
    }
}
