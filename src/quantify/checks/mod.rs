//! Tests of whether a reference is sound, and belongs with the events. They refuse it or raise a flag.

pub mod misreading;
pub mod selection;
pub mod vetting;
