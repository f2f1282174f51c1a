//! Weights that make a sample of rows reproduce the exact mean scores.
//!
//! This is linear calibration (Deville and Särndal, 1992): each weight is scaled by
//! 1 + λ·(x − x̄), with λ solving Cov(x) λ = target − x̄. It removes the part of the sampling error
//! that is linear in the scores, which is most of what an estimator would feel.

use nalgebra::{DMatrix, DVector};
use ndarray::{Array1, Array2, Axis};

/// Rescales `weights`, keeping their total, so that the weighted mean of `scores` nears `target`.
pub fn rake(scores: &Array2<f64>, weights: &mut Array1<f64>, target: &Array1<f64>) {
    let (classes, total) = (target.len(), weights.sum());
    let mean = scores.dot(&*weights) / total;
    let mut spread = scores - &mean.view().insert_axis(Axis(1));
    spread *= &weights.mapv(|weight| (weight / total).sqrt());
    let covariance = spread.dot(&spread.t());

    // Scores sum to 1, so their covariance is singular without the ridge.
    let ridge = 1e-6 * covariance.diag().sum() / classes as f64 + 1e-18;
    let system = DMatrix::from_fn(classes, classes, |i, j| covariance[[i, j]] + if i == j { ridge } else { 0.0 });
    let Some(factors) = system.cholesky() else { return };
    let slope =
        Array1::from_iter(factors.solve(&DVector::from_fn(classes, |i, _| target[i] - mean[i])).iter().copied());

    let centre = slope.dot(&mean);
    let mut tilt = Array1::from_elem(weights.len(), 1.0 - centre);
    scores.outer_iter().zip(&slope).for_each(|(line, &slope)| tilt.scaled_add(slope, &line));
    weights.zip_mut_with(&tilt, |weight, tilt| *weight *= tilt.clamp(0.1, 10.0));
    *weights *= total / weights.sum();
}
