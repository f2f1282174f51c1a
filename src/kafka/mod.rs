//! Kafka as the distributed engine: groups share the work, transactions make it exactly-once, and
//! topics hold the state.

#[allow(unsafe_code)]
pub mod batch;
pub mod cluster;
pub mod connection;
pub mod control;
mod ends;
pub mod estimate;
pub mod ingest;
mod member;
pub mod names;
mod pace;
pub mod peek;
pub mod reader;
mod rejects;
pub mod reset;
mod resume;
pub mod session;
pub mod snapshot;
pub mod topics;
mod transaction;
pub mod vitals;

/// The wall clock.
pub fn now() -> crate::model::time::Millis {
    jiff::Timestamp::now().as_millisecond()
}
