//! What the daemon shows over HTTP: metrics, health, the JSON API and the page. All of it is read-only.

mod api;
mod connections;
pub mod exposition;
mod follower;
pub mod history;
pub mod http;
mod metrics;
pub mod page;
pub mod site;
