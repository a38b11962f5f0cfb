//! Gives Prometheus the figures of the whole service. They come from the database, so every instance reports the same.

use std::sync::atomic::AtomicU64;

use axum::http::header;
use axum::response::IntoResponse;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};

use super::reply::Reply;
use crate::store::findings::Outcome;
use crate::store::statistics::{self, Grouping};
use crate::store::{jobs, spending};
use crate::worker::Context;

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter<f64, AtomicU64>>;
type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

fn registered<M: Metric + Default + Clone>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

fn label(name: &'static str, value: &str) -> Labels {
    vec![(name, value.to_owned())]
}

pub(super) async fn render(context: &Context) -> Reply {
    let (database, mut registry) = (&context.database, Registry::with_prefix("palisade"));
    let in_state: Gauges = registered(&mut registry, "jobs", "Jobs of the last 30 days, by state");
    for (state, count) in jobs::counts(database).await? {
        in_state.get_or_create(&label("state", state)).set(count as f64);
    }

    let reviews: Counters = registered(&mut registry, "reviews", "Reviews, by verdict");
    let seconds: Counter<f64, AtomicU64> = registered(&mut registry, "review_seconds", "The time that reviews took");
    let cost: Counter<f64, AtomicU64> =
        registered(&mut registry, "review_cost_usd", "What reviews cost, at list prices");
    let tokens: Counters =
        registered(&mut registry, "review_tokens", "The tokens of reviews; cached ones are part of the input");
    for sums in statistics::reviews_since(database, 0).await? {
        reviews.get_or_create(&label("verdict", &sums.verdict)).inc_by(sums.reviews as f64);
        seconds.inc_by(sums.millis as f64 / 1000.0);
        cost.inc_by(sums.usd);
        for (kind, count) in
            [("input", sums.input_tokens), ("cached", sums.cached_tokens), ("output", sums.output_tokens)]
        {
            tokens.get_or_create(&label("kind", kind)).inc_by(count as f64);
        }
    }

    let findings: Gauges = registered(&mut registry, "findings", "Findings, by what became of them");
    let by_agent = statistics::findings_since(database, Grouping::Agent, 0).await?;
    for outcome in Outcome::ALL {
        let count: i64 = by_agent.values().map(|outcomes| outcomes.of(outcome)).sum();
        findings.get_or_create(&label("outcome", outcome.name())).set(count as f64);
    }

    let spent_usd: Gauges =
        registered(&mut registry, "spent_usd", "What counts against the organisation's budget, by period");
    let spent_tokens: Gauges = registered(&mut registry, "spent_tokens", "The same in tokens");
    for spent in spending::largest(database, 0).await? {
        for (period, amount) in [("day", spent.today), ("month", spent.this_month)] {
            spent_usd.get_or_create(&label("period", period)).set(amount.usd);
            spent_tokens.get_or_create(&label("period", period)).set(amount.tokens as f64);
        }
    }

    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).expect("writing to a string cannot fail");
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response())
}
