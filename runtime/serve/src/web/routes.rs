//! Says which route does what, and guards them all. A route that is not named as open needs the admin's credentials.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::serve::Listener;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;

use super::credentials::{self, Credentials};
use super::reply::{Refusal, Reply};
use super::{api, intake, metrics, pages};
use crate::store::jobs;
use crate::worker::Context;

/// A connection that sends no request within this time is closed.
const MAX_HEADER_TIME: Duration = Duration::from_secs(15);
/// An instance whose heartbeats have not reached the database for this long is unhealthy.
const MAX_SILENCE: Duration = Duration::from_secs(30);
const SECURITY_HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

struct Shared {
    context: Arc<Context>,
    credentials: Credentials,
}

type Service = State<Arc<Shared>>;

pub(crate) async fn serve(mut listener: TcpListener, context: Arc<Context>, credentials: Credentials) {
    let router = router(Arc::new(Shared { context, credentials }));
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        let _ = stream.set_nodelay(true);
        let mut connection = hyper::server::conn::http1::Builder::new();
        connection.timer(TokioTimer::new()).header_read_timeout(MAX_HEADER_TIME);
        tokio::spawn(connection.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone())));
    }
}

fn router(shared: Arc<Shared>) -> Router {
    Router::new()
        .route("/", get(async |State(it): Service, Query(period)| pages::overview(&it.context, period).await))
        .route("/findings", get(async |State(it): Service, Query(period)| pages::findings(&it.context, period).await))
        .route("/reviews", get(async |State(it): Service, Query(filter)| pages::reviews(&it.context, filter).await))
        .route("/queue", get(async |State(it): Service, Query(filter)| pages::queue(&it.context, filter).await))
        .route("/runs/{id}", get(async |State(it): Service, Path(id)| pages::run(&it.context, id).await))
        .route("/jobs/{id}/retry", post(retry))
        .route("/api/jobs", get(async |State(it): Service, Query(filter)| api::jobs(&it.context, filter).await))
        .route("/metrics", get(async |State(it): Service| metrics::render(&it.context).await))
        .route("/api/records", post(async |State(it): Service, body: Body| intake::record(&it.context, body).await))
        .route("/hooks/{forge}", post(hook))
        .route("/healthz", get(health))
        .layer(middleware::from_fn_with_state(shared.clone(), guard))
        .with_state(shared)
}

async fn guard(State(shared): Service, request: Request, next: Next) -> Response {
    let (headers, is_post) = (request.headers(), request.method() == Method::POST);
    let is_allowed = match request.uri().path() {
        "/healthz" => true,
        // The route checks the signature itself, since that covers the body.
        path if is_post
            && path.strip_prefix("/hooks/").is_some_and(|forge| !forge.is_empty() && !forge.contains('/')) =>
        {
            true
        }
        "/api/records" => shared.credentials.may_record(headers),
        _ => shared.credentials.is_admin(headers).await,
    };
    let mut response = if is_allowed {
        // The request is seen through even if its client hangs up, so that no transaction is dropped halfway.
        tokio::spawn(next.run(request)).await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    } else {
        let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"Palisade\", charset=\"UTF-8\"")];
        (StatusCode::UNAUTHORIZED, challenge, "give the admin token as a bearer, or as the password of any name\n")
            .into_response()
    };
    for (name, value) in SECURITY_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn hook(State(shared): Service, Path(forge): Path<String>, headers: HeaderMap, body: Body) -> Reply {
    intake::hook(&shared.context, &shared.credentials.webhook_secret, &forge, &headers, body).await
}

async fn health(State(shared): Service) -> (StatusCode, &'static str) {
    if shared.context.last_heartbeat.lock().unwrap().elapsed() < MAX_SILENCE {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the database cannot be used\n")
    }
}

async fn retry(State(shared): Service, Path(id): Path<i64>, headers: HeaderMap) -> Reply {
    if credentials::is_from_another_site(&headers) {
        return Err(Refusal::new(StatusCode::FORBIDDEN, "a job can be retried only from the dashboard itself"));
    }
    let context = &shared.context;
    if !jobs::retry(&context.database, id, context.settings.jobs_per_repository()).await? {
        return Err(Refusal::new(
            StatusCode::NOT_FOUND,
            "no job of this id has failed; it may have been retried already",
        ));
    }
    context.wake.notify_one();
    Ok(Redirect::to("/queue").into_response())
}
