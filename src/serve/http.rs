//! The HTTP server, with a limit on connections and a time-out on each part of a request.

use std::sync::{Arc, Once};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tower_http::compression::{CompressionLayer, CompressionLevel};
use tower_http::timeout::TimeoutLayer;

use super::history::History;
use super::{api, metrics, page};
use crate::kafka::cluster::Cluster;
use crate::kafka::session::Stop;
use crate::kafka::vitals::{STUCK_AFTER, Vitals};

const CONNECTIONS: usize = 256;
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
/// A connection that lasts longer is asked to close, and soon dropped, so a reader that stalls holds nothing for long.
const CONNECTION_LIFE: Duration = Duration::from_secs(300);

/// All that the server shows.
pub struct Site {
    pub vitals: Vec<Arc<Vitals>>,
    /// By monitor.
    pub histories: IndexMap<String, Mutex<History>>,
    pub cluster: Arc<Cluster>,
    pub stop: Arc<Stop>,
    pub following: Once,
}

/// Serves for as long as it is polled.
pub async fn serve(listener: TcpListener, site: Arc<Site>) {
    let (document, policy) =
        (bytes::Bytes::from(page::MONITOR.render(&serde_json::Value::Null)), page::MONITOR.policy());
    let router = Router::new()
        .route("/", get(async move || ([(header::CONTENT_SECURITY_POLICY, policy)], Html(document))))
        .route("/metrics", get(scrape))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .nest("/api", api::routes())
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .layer(TimeoutLayer::with_status_code(StatusCode::SERVICE_UNAVAILABLE, ANSWER_TIMEOUT))
        .with_state(site);

    let places = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let service = TowerToHyperService::new(router.clone());
        tokio::spawn(async move {
            let mut http = hyper::server::conn::http1::Builder::new();
            let connection = http
                .timer(TokioTimer::new())
                .header_read_timeout(HEADER_TIMEOUT)
                .serve_connection(TokioIo::new(stream), service);
            let mut connection = std::pin::pin!(connection);
            if tokio::time::timeout(CONNECTION_LIFE, connection.as_mut()).await.is_err() {
                connection.as_mut().graceful_shutdown();
                let _ = tokio::time::timeout(ANSWER_TIMEOUT, connection).await;
            }
            drop(place);
        });
    }
}

async fn scrape(State(site): State<Arc<Site>>) -> Response {
    match tokio::task::spawn_blocking(move || metrics::scrape(&site.vitals)).await {
        Ok(Ok(text)) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        _ => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

/// Red only where a restart would help. A broker that is away is not such a case.
async fn health(State(site): State<Arc<Site>>) -> Response {
    verdict(site.vitals.iter().filter_map(|vitals| {
        let (stage, silence) = vitals.lock().silence().filter(|(_, silence)| *silence > STUCK_AFTER)?;
        Some(format!("{}: {stage} has been stuck for {} s\n", vitals.monitor, silence.as_secs()))
    }))
}

async fn readiness(State(site): State<Arc<Site>>) -> Response {
    verdict(site.vitals.iter().filter_map(|vitals| {
        let readings = vitals.lock();
        let why = readings.failure.as_deref().unwrap_or("not working with Kafka yet; see the log");
        (!readings.is_ready()).then(|| format!("{}: {why}\n", vitals.monitor))
    }))
}

fn verdict(problems: impl Iterator<Item = String>) -> Response {
    match problems.collect::<String>() {
        problems if problems.is_empty() => "ok\n".into_response(),
        problems => (StatusCode::SERVICE_UNAVAILABLE, problems).into_response(),
    }
}
