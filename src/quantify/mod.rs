//! From a window's scores to its class shares: calibration, estimators, intervals and evaluation.
//!
//! [`quantifier::Quantifier`] is fitted on one reference for one single-label problem.
//! [`models::Models`] has one for each model version and label, and is what the engine calls.

mod adjust;
pub mod audit;
mod auto;
mod bins;
mod calibration;
mod correction;
mod drift;
pub mod evaluate;
pub mod evidence;
pub mod gap;
mod labelled;
pub mod misreading;
pub mod models;
mod multilabel;
mod ordinal;
pub mod quantifier;
pub mod sampling;
pub mod scoring;
mod selection;
pub mod sld;
mod stated;
mod unmix;
mod verdicts;
pub mod vetting;
