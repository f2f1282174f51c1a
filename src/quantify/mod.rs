//! From a window's scores to its class shares: calibration, estimators, intervals and evaluation.
//!
//! A *problem* is a single-label one: the task itself, or one label of a multi-label task.
//! [`quantifier::Quantifier`] is fitted on one reference for one problem. [`models::Models`] has one for each model
//! version and problem, and is what the engine calls.
//!
//! A folder imports only from the groups that are declared before its own.

pub mod reference;

pub mod checks;
pub mod methods;

mod verdicts;

mod calibration;
pub mod correction;

pub mod quantifier;

pub mod models;

pub mod audit;

pub mod estimate;

pub mod evaluate;
