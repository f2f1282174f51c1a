//! Tests of the program, as users run it on files.

#[path = "../common/close.rs"]
mod close;
mod files;
#[path = "../common/gaussians.rs"]
mod gaussians;
mod reading;
mod support;
mod usage;
