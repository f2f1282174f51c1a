//! What the statistics promise, checked against known truth on seeded scores.
//!
//! These tests go through `priorwatch replay` and `priorwatch::Fitted` alone, so that they hold for any
//! estimator and tracker behind them.

mod alerts;
mod audit;
#[path = "../common/close.rs"]
mod close;
mod drift;
mod intervals;
mod oracle;
mod overlaps;
mod references;
mod scale;
mod support;
mod tasks;
