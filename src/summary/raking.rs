//! Weights that make a sample of rows reproduce the exact mean scores.
//!
//! This is linear calibration (Deville and Särndal, 1992): each weight is scaled by
//! 1 + λ·(x − x̄), with λ solving Cov(x) λ = target − x̄. It removes the part of the sampling error
//! that is linear in the scores, which is most of what an estimator would feel.

use ndarray::{Array1, Array2};

use crate::numeric::kernels::{gram, mix, weigh};
use crate::numeric::linear::{Cholesky, outer};

/// Rescales `weights`, keeping their total, so that the weighted mean of `scores` nears `target`.
///
/// Where there is no solution they stay the sampling weights, which are unbiased and only noisier.
pub fn rake(scores: &Array2<f64>, weights: &mut Array1<f64>, target: &Array1<f64>) {
    let total = weights.sum();
    let mean = weigh(scores, weights) / total;
    let mut covariance = gram(scores, weights) / total - outer(mean.view(), mean.view());
    // Scores sum to 1, so their covariance is singular without the ridge.
    let ridge = 1e-6 * covariance.diag().sum() / target.len() as f64 + 1e-12;
    covariance.diag_mut().mapv_inplace(|variance| variance + ridge);

    let Ok(slope) = Cholesky::new(&covariance).and_then(|factor| factor.solve(&(target - &mean))) else { return };
    let offset = 1.0 - slope.dot(&mean);
    weights.zip_mut_with(&mix(scores, slope.view()), |weight, tilt| *weight *= (offset + tilt).clamp(0.1, 10.0));
    *weights *= total / weights.sum();
}
