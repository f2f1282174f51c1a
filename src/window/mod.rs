//! Event time: where panes and windows lie, and how far the stream has got.

pub mod calendar;
pub mod clock;
pub mod frontier;
pub mod grid;
pub mod ledger;
pub mod schedule;
