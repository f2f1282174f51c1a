//! The method `auto`: a window's correction under prior shift, and how much of it to apply. `auto` states the model.

pub mod auto;
mod bins;
pub mod calibrated;
mod distributions;
pub mod drift;
pub mod histograms;
pub mod learner;
mod natural;
pub mod prior_shift;
mod rounding;
