//! The HTTP server's routes, and the answers to the probes.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;
use tower_http::compression::{CompressionLayer, CompressionLevel};
use tower_http::timeout::TimeoutLayer;

use super::site::Site;
use super::{api, connections, metrics, page};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

/// Serves for as long as it is polled.
pub async fn serve(listener: TcpListener, site: Arc<Site>) {
    let document = bytes::Bytes::from(page::MONITOR.render(&serde_json::Value::Null));
    let policy = page::MONITOR.policy();
    let router = Router::new()
        .route("/", get(async move || ([(header::CONTENT_SECURITY_POLICY, policy)], Html(document))))
        .route("/metrics", get(scrape))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .nest("/api", api::routes())
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .layer(TimeoutLayer::with_status_code(StatusCode::SERVICE_UNAVAILABLE, ANSWER_TIMEOUT))
        .with_state(site);
    connections::accept(listener, router).await;
}

async fn scrape(State(site): State<Arc<Site>>) -> Response {
    match tokio::task::spawn_blocking(move || metrics::scrape(&site.vitals)).await {
        Ok(Ok(text)) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        _ => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

/// Red only where a restart would help. A broker that is away is not such a case.
async fn health(State(site): State<Arc<Site>>) -> Response {
    let mut problems = String::new();
    for vitals in &site.vitals {
        if let Some((stage, silence)) = vitals.lock().stuck() {
            problems += &format!("{}: {stage} has been stuck for {} s\n", vitals.monitor, silence.as_secs());
        }
    }
    verdict(problems)
}

async fn readiness(State(site): State<Arc<Site>>) -> Response {
    let mut problems = String::new();
    for vitals in &site.vitals {
        let readings = vitals.lock();
        if !readings.is_ready() {
            let why = readings.failure.as_deref().unwrap_or("not working with Kafka yet; see the log");
            problems += &format!("{}: {why}\n", vitals.monitor);
        }
    }
    verdict(problems)
}

fn verdict(problems: String) -> Response {
    if problems.is_empty() {
        "ok\n".into_response()
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, problems).into_response()
    }
}
