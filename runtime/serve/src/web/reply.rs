//! What routes have in common: refusals, JSON, and reading a body within limits.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::error::Error;

const MAX_BODY_BYTES: usize = 4 << 20;
const MAX_BODY_TIME: Duration = Duration::from_secs(10);

/// A status, and a sentence of plain text.
pub(super) struct Refusal(pub StatusCode, pub String);

pub(super) type Reply = Result<Response, Refusal>;

impl Refusal {
    pub(super) fn new(status: StatusCode, text: impl ToString) -> Self {
        Self(status, text.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1 + "\n").into_response()
    }
}

/// The cause goes to the log alone, since the sender of a webhook may show the answer to anyone.
impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        tracing::warn!("{error}");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the database cannot be used just now; try again")
    }
}

pub(super) fn json(status: StatusCode, document: &impl serde::Serialize) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], palisade_report::inert::json(document)).into_response()
}

/// Reads a request's body. One that says that it is too large is refused unread.
pub(super) async fn read_body(body: Body) -> Result<Bytes, Refusal> {
    let too_large = || Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "a body may have at most 4 MiB");
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(MAX_BODY_TIME, axum::body::to_bytes(body, MAX_BODY_BYTES)).await {
        Ok(bytes) => bytes.map_err(|_| too_large()),
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive within 10 seconds")),
    }
}
