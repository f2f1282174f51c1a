//! The JSON API that the page reads.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use parking_lot::MutexGuard;
use serde::Deserialize;
use serde_json::{Value, json};

use super::history::History;
use super::http::Site;

type Answer = Result<Json<Value>, (StatusCode, Json<Value>)>;

#[derive(Deserialize)]
struct Choice {
    monitor: String,
    window: Option<String>,
    segment: Option<String>,
    class: Option<String>,
}

pub fn routes() -> Router<Arc<Site>> {
    Router::new().route("/monitors", get(monitors)).route("/series", get(series)).route("/shifts", get(shifts))
}

fn unknown(what: &str) -> (StatusCode, Json<Value>) {
    (StatusCode::NOT_FOUND, Json(json!({"error": format!("there is no such {what}")})))
}

/// History is read from Kafka only once somebody asks for it.
fn wake(site: &Arc<Site>) {
    site.following.call_once(|| {
        let site = site.clone();
        std::thread::spawn(move || super::follower::follow(&site));
    });
}

fn history<'a>(site: &'a Arc<Site>, monitor: &str) -> Result<MutexGuard<'a, History>, (StatusCode, Json<Value>)> {
    wake(site);
    site.histories.get(monitor).map(|history| history.lock()).ok_or_else(|| unknown("monitor"))
}

async fn monitors(State(site): State<Arc<Site>>) -> Json<Value> {
    wake(&site);
    Json(site.histories.values().map(|history| history.lock().describe()).collect())
}

async fn series(State(site): State<Arc<Site>>, Query(choice): Query<Choice>) -> Answer {
    let history = history(&site, &choice.monitor)?;
    let class = choice.class.map_or(Some(history.classes.positive()), |name| history.classes.exactly(name.as_bytes()));
    let (window, segment) = (choice.window.unwrap_or_default(), choice.segment.unwrap_or("all".into()));
    history
        .columns(&window, &segment, class.ok_or_else(|| unknown("class"))?)
        .map(Json)
        .ok_or_else(|| unknown("window"))
}

async fn shifts(State(site): State<Arc<Site>>, Query(choice): Query<Choice>) -> Answer {
    Ok(Json(history(&site, &choice.monitor)?.shifts()))
}
