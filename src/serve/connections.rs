//! Accepts connections, with a limit on their number that never makes a probe or a scrape wait.
//!
//! The first connections are kept alive. Further ones get one answer each, and if those are too many as well, the
//! oldest of them is dropped.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;

/// Together they stay well under the usual limit of 1,024 open files.
const KEPT_ALIVE: usize = 256;
const ANSWERED_ONCE: usize = 256;
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that lasts longer is asked to close, and soon dropped, so a reader that stalls holds nothing for long.
const LIFE: Duration = Duration::from_secs(300);
const CLOSING: Duration = Duration::from_secs(30);
/// The pause after a failure to accept, such as a lack of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Serves for as long as it is polled.
pub async fn accept(listener: TcpListener, router: Router) {
    let places = Arc::new(Semaphore::new(KEPT_ALIVE));
    let mut answered_once: VecDeque<JoinHandle<()>> = VecDeque::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let place = places.clone().try_acquire_owned().ok();
        let is_kept_alive = place.is_some();
        let task = tokio::spawn(converse(stream, router.clone(), place));
        if !is_kept_alive {
            answered_once.retain(|task| !task.is_finished());
            answered_once.push_back(task);
        }
        if answered_once.len() > ANSWERED_ONCE
            && let Some(oldest) = answered_once.pop_front()
        {
            oldest.abort();
        }
    }
}

/// Answers the requests of one connection. Without a place, it answers only the first.
async fn converse(stream: TcpStream, router: Router, place: Option<OwnedSemaphorePermit>) {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).keep_alive(place.is_some());
    let connection = builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let mut connection = std::pin::pin!(connection);
    if tokio::time::timeout(LIFE, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        let _ = tokio::time::timeout(CLOSING, connection).await;
    }
}
