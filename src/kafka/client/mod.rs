//! librdkafka's clients, wrapped for what the stages need. Nothing here knows of monitors.

#[allow(unsafe_code)]
pub mod batch;
pub mod cluster;
pub mod connection;
pub mod deadline;
#[allow(unsafe_code)]
mod describe;
pub mod member;
pub mod names;
pub mod peek;
pub mod reader;
pub mod transaction;
pub mod unreadable;
