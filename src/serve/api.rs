//! The JSON API that the page reads.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use parking_lot::MutexGuard;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::follower;
use super::history::History;
use super::site::Site;

#[derive(Deserialize)]
struct Selection {
    monitor: String,
    window: Option<String>,
    segment: Option<String>,
    class: Option<String>,
}

/// What a request named that does not exist, such as "monitor".
struct Unknown(&'static str);

pub fn routes() -> Router<Arc<Site>> {
    Router::new().route("/monitors", get(monitors)).route("/series", get(series)).route("/shifts", get(shifts))
}

async fn monitors(State(site): State<Arc<Site>>) -> Response {
    answer(site, |site| Ok(site.histories.values().map(|history| history.lock().describe()).collect())).await
}

async fn series(State(site): State<Arc<Site>>, Query(selection): Query<Selection>) -> Response {
    answer(site, move |site| {
        let history = history(site, &selection.monitor)?;
        let class = match &selection.class {
            Some(name) => history.classes.exactly(name.as_bytes()).ok_or(Unknown("class"))?,
            None => history.classes.positive(),
        };
        let window = selection.window.as_deref().unwrap_or_default();
        let segment = selection.segment.as_deref().unwrap_or("all");
        history.columns(window, segment, class).ok_or(Unknown("window"))
    })
    .await
}

async fn shifts(State(site): State<Arc<Site>>, Query(selection): Query<Selection>) -> Response {
    answer(site, move |site| Ok(history(site, &selection.monitor)?.shifts())).await
}

fn history<'a>(site: &'a Site, monitor: &str) -> Result<MutexGuard<'a, History>, Unknown> {
    site.histories.get(monitor).map(|history| history.lock()).ok_or(Unknown("monitor"))
}

/// Answers are made one at a time and away from the server's thread, so that open pages delay no probe or scrape.
async fn answer(site: Arc<Site>, make: impl FnOnce(&Site) -> Result<Value, Unknown> + Send + 'static) -> Response {
    static TURN: Semaphore = Semaphore::const_new(1);
    // History is read from Kafka only once somebody asks for it.
    site.following.call_once(|| {
        let site = site.clone();
        std::thread::spawn(move || follower::follow(&site));
    });

    let _turn = TURN.acquire().await;
    let response = tokio::task::spawn_blocking(move || match make(&site) {
        Ok(value) => Json(value).into_response(),
        Err(Unknown(what)) => {
            (StatusCode::NOT_FOUND, Json(json!({"error": format!("there is no such {what}")}))).into_response()
        }
    });
    response.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}
