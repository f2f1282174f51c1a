//! Tests of the crate's private modules, so `lib.rs` includes them. They need no broker.

mod clocks;
#[path = "../common/close.rs"]
mod close;
mod containers;
mod decoding;
mod encodings;
#[path = "../common/gaussians.rs"]
mod gaussians;
mod lateness;
mod methods;
mod order;
mod recorder;
mod replacing;
mod simulation;
mod soundness;
mod state;
mod support;
mod time;
mod upgrade;
