//! The two stages as state machines: values in, values out, with wall time as an argument.
//!
//! [`ingest`] turns events into a [`batch::Batch`] of summaries. [`estimate`] merges batches, closes
//! windows and tracks shifts. The daemon joins them by a topic, and [`replay`] by a function call.

pub mod batch;
pub mod board;
pub mod estimate;
pub mod ingest;
pub mod plan;
mod publish;
mod refused;
pub mod replay;
mod restore;
pub mod senders;
mod sliding;
pub mod state;
mod store;
mod summariser;
mod tracking;
