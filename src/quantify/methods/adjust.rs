//! Posteriors moved to a window's prevalence, by Bayes's rule.

use ndarray::{Array1, Array2, Axis};

use crate::numeric::kernels::mix;

/// Calibrated rows, each multiplied by `weights` and normalised.
pub fn adjusted(rows: &Array2<f64>, weights: &Array1<f64>) -> Array2<f64> {
    rows * &weights.view().insert_axis(Axis(1)) / mix(rows, weights.view())
}
