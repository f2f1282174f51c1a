//! Sampling weights, and how many rows they are worth.

use ndarray::Array1;

/// Under this many events, or effective reference rows of a class, a window says so.
pub const FEW: f64 = 30.0;
/// Stands for a count that has no sampling error.
pub const EXACT: f64 = 1e12;
/// A weight counts for at least this part of the largest. Less would change no sum, and its powers would underflow.
const LEAST_WEIGHT: f64 = 1e-30;

/// Positive weights as parts of the largest. Only their ratios matter, and these can be summed and squared.
pub fn relative(weights: impl IntoIterator<Item = f64>) -> Array1<f64> {
    let weights: Array1<f64> = weights.into_iter().collect();
    let largest = weights.iter().copied().fold(0.0, f64::max);
    weights.mapv(|weight| (weight / largest).max(LEAST_WEIGHT))
}

/// Kish's effective sample size.
pub fn kish(weights: impl IntoIterator<Item = f64>) -> f64 {
    let weights = relative(weights);
    if weights.is_empty() { 0.0 } else { weights.sum().powi(2) / weights.pow2().sum() }
}
