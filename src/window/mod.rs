//! Event time: where panes and windows lie, and how far the stream has got.

pub mod backfill;
pub mod calendar;
pub mod clock;
pub mod delay;
pub mod frontier;
pub mod grid;
pub mod ledger;
pub mod missing;
pub mod schedule;
