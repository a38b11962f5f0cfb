//! The first page: reviews, time, cost and cache share over a period, and how the budgets stand.

use maud::{Markup, html};

use super::figures::{count, dollars, duration, percent, whole};
use super::layout::{Period, page, reviews_of, tile};
use super::plot::{Column, Plot};
use crate::settings::Settings;
use crate::store::spending::{self, ORGANISATION, Spent};
use crate::store::statistics::{self, Sums};
use crate::web::reply::Reply;
use crate::worker::Context;

const VERDICTS: [&str; 5] = ["approve", "comment", "revise", "block", "incomplete"];
const REPOSITORIES_SHOWN: i64 = 10;

/// The sums of some days and verdicts.
struct Selection<'a>(Vec<&'a Sums>);

impl Selection<'_> {
    fn sum(&self, field: fn(&Sums) -> i64) -> i64 {
        self.0.iter().copied().map(field).sum()
    }

    fn reviews(&self) -> i64 {
        self.sum(|sums| sums.reviews)
    }

    fn usd(&self) -> f64 {
        self.0.iter().fold(0.0, |usd, sums| usd + sums.usd)
    }

    fn mean_seconds(&self) -> Option<f64> {
        ratio(self.sum(|sums| sums.millis), self.reviews()).map(|millis| millis / 1000.0)
    }

    fn cache_share(&self) -> Option<f64> {
        ratio(self.sum(|sums| sums.cached_tokens), self.sum(|sums| sums.input_tokens))
    }

    fn by_verdict(&self) -> Column {
        let reviews_with =
            |verdict| Some((verdict, self.0.iter().find(|sums| sums.verdict == verdict)?.reviews as f64));
        VERDICTS.into_iter().filter_map(reviews_with).collect()
    }
}

fn ratio(part: i64, all: i64) -> Option<f64> {
    (all > 0).then(|| part as f64 / all as f64)
}

pub(crate) async fn overview(context: &Context, period: Period) -> Reply {
    let first_day = period.first_day();
    let sums = statistics::reviews_since(&context.database, first_day).await?;
    let spent = spending::largest(&context.database, REPOSITORIES_SHOWN).await?;
    let content = html! {
        (period.heading("Overview"))
        @if sums.is_empty() {
            p.empty { "No reviews in this period. They appear here once the forge's webhook points at " code { "/hooks/" (context.forge.kind.name()) } " and a pull request is opened." }
        } @else {
            (tiles(&Selection(sums.iter().collect()), period))
            (plots(&sums, period))
        }
        (budgets(&spent, &context.settings))
    };
    Ok(page("Overview", content))
}

fn tiles(all: &Selection, period: Period) -> Markup {
    let (reviews, unpriced) = (all.reviews(), all.sum(|sums| sums.unpriced));
    let of_cost = match unpriced {
        0 => format!("{} a review", dollars(all.usd() / reviews as f64)),
        _ => format!("without {} whose model has no price", count(unpriced)),
    };
    let cost = if unpriced == reviews { "–".to_owned() } else { dollars(all.usd()) };
    html! { section.tiles {
        (tile("Reviews", &count(reviews), &format!("in {} days", period.days())))
        (tile("Time", &duration(all.mean_seconds().unwrap_or(0.0)), "a review, on average"))
        (tile("Cost", &cost, &of_cost))
        (tile("Cache share", &all.cache_share().map_or("–".into(), percent), "of input tokens"))
    } }
}

fn plots(sums: &[Sums], period: Period) -> Markup {
    let first_day = period.first_day();
    let on = |day| Selection(sums.iter().filter(|sums| sums.day == day).collect());
    let days: Vec<Selection> = (first_day..first_day + period.days()).map(on).collect();
    let plain = |title, value: fn(&Selection) -> Option<f64>, show, top| {
        let columns = days.iter().map(|day| value(day).map(|value| ("plain", value)).into_iter().collect()).collect();
        Plot { title, first_day, columns, show, top, legend: &[] }.render()
    };
    let columns = days.iter().map(Selection::by_verdict).collect();
    html! { section.plots {
        (Plot { title: "Reviews a day", first_day, columns, show: whole, top: None, legend: &VERDICTS }.render())
        (plain("Mean time of a review", |day| day.mean_seconds(), duration, None))
        (plain("Cost a day", |day| (day.reviews() > 0).then(|| day.usd()), dollars, None))
        (plain("Input served from the provider's cache", |day| day.cache_share(), percent, Some(1.0)))
    } }
}

fn budgets(spent: &[Spent], settings: &Settings) -> Markup {
    html! {
        h2 { "Spending and budgets" }
        p.dim { "All of the service's calls count here, those for answers, tasks and replaced reviews too. Days and months are in UTC." }
        table {
            thead { tr { th { "Who" } @for name in ["Today", "Tokens today", "This month", "Tokens this month"] { th.number { (name) } } } }
            tbody { @for Spent { whose, today, this_month } in spent {
                @let budget = if whose == ORGANISATION { settings.budget } else { settings.budget_of(whose) };
                tr {
                    td.name { @if whose == ORGANISATION { b { "The organisation" } } @else { a href=(reviews_of(whose)) { (whose) } } }
                    (against("Today", today.usd, budget.daily_usd, dollars))
                    (against("Tokens today", today.tokens as f64, budget.daily_tokens.map(|cap| cap as f64), whole))
                    (against("This month", this_month.usd, budget.monthly_usd, dollars))
                    (against("Tokens this month", this_month.tokens as f64, budget.monthly_tokens.map(|cap| cap as f64), whole))
                }
            } }
        }
    }
}

fn against(label: &str, spent: f64, cap: Option<f64>, show: fn(f64) -> String) -> Markup {
    html! { td.number data-label=(label) {
        span.alarm[cap.is_some_and(|cap| spent >= 0.8 * cap)] { (show(spent)) }
        @if let Some(cap) = cap { span.dim { " of " (show(cap)) } }
    } }
}
