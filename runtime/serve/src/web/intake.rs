//! Takes in what others send: a forge's webhooks, and the records of CI jobs. Each is stored before it is acknowledged.

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use palisade_forge::Kind;
use palisade_report::{FORMAT, Record, RecordedFinding, is_finding_id};
use serde_json::json;

use super::reply::{self, Refusal, Reply};
use crate::hooks;
use crate::store::jobs::{self, Accepted};
use crate::store::reviews::{self, Source};
use crate::subject::{Repository, Work};
use crate::worker::Context;

const MAX_FINDINGS: usize = 5000;
const MAX_KEY_BYTES: usize = 64;

/// `forge` is the last step of the webhook's address.
pub(super) async fn hook(context: &Context, secret: &str, forge: &str, headers: &HeaderMap, body: Body) -> Reply {
    let kind = context.forge.kind;
    let unsigned = || Refusal::new(StatusCode::UNAUTHORIZED, "the webhook is not signed with the service's secret");
    if !hooks::is_signed(kind, headers) {
        return Err(unsigned());
    }
    let body = reply::read_body(body).await?;
    // Gitea signs only the JSON within a form, so this cause has to be named before the signature is checked.
    if body.starts_with(b"payload=") && headers.contains_key(header::CONTENT_TYPE) {
        return Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "set the webhook's content type to application/json",
        ));
    }
    if !hooks::is_authentic(kind, secret, headers, &body) {
        return Err(unsigned());
    }
    if Kind::named(forge) != Some(kind) {
        return Err(Refusal::new(StatusCode::NOT_FOUND, "the service is set up for another forge"));
    }

    let wanted =
        hooks::read(kind, headers, &body).map_err(|malformed| Refusal::new(StatusCode::BAD_REQUEST, malformed))?;
    let wanted = wanted.filter(|wanted| {
        let treatment = context.settings.treatment_of(&wanted.repository.key());
        treatment.enabled && (treatment.tasks || wanted.work != Work::Task)
    });
    let Some(wanted) = wanted else { return Ok(reply::json(StatusCode::OK, &json!({ "outcome": "ignored" }))) };
    let (delivery, share) = (hooks::delivery_key(headers, &body), context.settings.jobs_per_repository());
    let accepted = jobs::accept(&context.database, &delivery, &wanted, share).await?;
    context.wake.notify_one();
    Ok(reply::json(if accepted == Accepted::Repeated { StatusCode::OK } else { StatusCode::ACCEPTED }, &accepted))
}

pub(super) async fn record(context: &Context, body: Body) -> Reply {
    let record: Record = serde_json::from_slice(&reply::read_body(body).await?)
        .map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, format!("this is no record: {error}")))?;
    if let Some(mistake) = mistake_in(&record) {
        return Err(Refusal::new(StatusCode::BAD_REQUEST, mistake));
    }
    reviews::record(&context.database, Source::Ci, &record, None).await?;
    Ok(reply::json(StatusCode::OK, &json!({ "outcome": "stored" })))
}

fn mistake_in(record: &Record) -> Option<&'static str> {
    let findings: Vec<&RecordedFinding> =
        record.findings.iter().flat_map(|all| all.standing.iter().chain(&all.waved_off)).collect();
    let mut keys = record
        .review
        .iter()
        .flat_map(|review| [&review.key, &review.head])
        .chain(record.findings.iter().map(|all| &all.head));
    if record.format != FORMAT {
        Some("this release reads only format 1 of a record")
    } else if Repository::new(&record.repository).is_none() {
        Some("`repository` must be owner/name")
    } else if record.number == 0 || i64::try_from(record.number).is_err() {
        Some("`number` is no pull request's")
    } else if keys.any(|key| key.is_empty() || key.len() > MAX_KEY_BYTES) {
        Some("`key` and `head` must have 1 to 64 bytes")
    } else if findings.len() > MAX_FINDINGS || !findings.iter().all(|finding| is_finding_id(&finding.id)) {
        Some("a record may have 5,000 findings, each with an id of twelve hexadecimal digits")
    } else {
        None
    }
}
