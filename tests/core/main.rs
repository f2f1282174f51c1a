//! Tests that need no broker and nothing outside the repository.

mod clocks;
#[path = "../common/close.rs"]
mod close;
mod commands;
mod containers;
mod decoding;
mod encodings;
mod files;
mod lateness;
mod methods;
mod order;
mod reading;
mod recorder;
mod simulation;
mod soundness;
mod state;
mod support;
mod time;
mod upgrade;
