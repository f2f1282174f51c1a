//! The ordinal penalty (Bunse, Moreo, Sebastiani and Senz, 2022): τ/2 times the sum of squared second
//! differences of neighbouring shares.

use ndarray::{Array1, Array2};

use crate::numeric::Unsolved;
use crate::numeric::linear::eigen;
use crate::numeric::simplex::{normalised, project};

/// D, whose rows take second differences.
fn differences(classes: usize) -> Array2<f64> {
    let entry = |(i, j): (usize, usize)| {
        j.checked_sub(i).and_then(|offset| [1.0, -2.0, 1.0].get(offset).copied()).unwrap_or(0.0)
    };
    Array2::from_shape_fn((classes - 2, classes), entry)
}

/// τDᵀD, for a τ that the user has fixed.
pub fn penalty(classes: usize, tau: f64) -> Array2<f64> {
    differences(classes).t().dot(&differences(classes)) * tau
}

/// Chooses τ window by window.
///
/// The penalty is a Gaussian prior on the curvature. Its strengths run from that of shares uniform on
/// the simplex down to very smooth ones. Each is weighed by how well it explains the reference's
/// shares and the window's, so a jagged window turns the penalty down.
#[derive(Clone, Debug)]
pub struct OrdinalSmoother {
    differences: Array2<f64>,
    /// 1/τ, with the log of its weight from the reference.
    strengths: Vec<(f64, f64)>,
}

impl OrdinalSmoother {
    pub fn new(reference_shares: &Array1<f64>) -> Self {
        let classes = reference_shares.len();
        let differences = differences(classes);
        let curvature = differences.dot(reference_shares).pow2().mean().unwrap_or(0.0);
        // The reference is one example of the stream's shares, and counts as half a degree of freedom.
        let weighed = |variance: f64| (variance, -(curvature / variance + variance.ln()).min(16.0) / 4.0);
        Self {
            differences,
            strengths: (0..5).map(|step| weighed(8.0 / 4_f64.powi(step) / (classes * classes) as f64)).collect(),
        }
    }

    /// The shares under the penalty. With `covariance` from the window's events alone, it fades as they grow.
    pub fn smooth(&self, shares: &Array1<f64>, covariance: &Array2<f64>) -> Result<Array1<f64>, Unsolved> {
        let across = covariance.dot(&self.differences.t());
        let (noise, axes) = eigen(&self.differences.dot(&across))?;
        let noise = noise.mapv(|noise| noise.max(0.0));
        let curvature = axes.t().dot(&self.differences.dot(shares));
        let evidence = |&(variance, prior): &(f64, f64)| {
            prior - (curvature.pow2() / (&noise + variance) + (&noise + variance).ln()).sum() / 2.0
        };
        let evidence: Array1<f64> = self.strengths.iter().map(evidence).collect();
        let weights = normalised((&evidence - evidence.fold(f64::MIN, |top, &x| top.max(x))).exp())?;
        let mut pull = Array1::<f64>::zeros(noise.len());
        for ((variance, _), weight) in self.strengths.iter().zip(weights) {
            pull += &(&curvature / (&noise + *variance) * weight);
        }
        project(&(shares - &across.dot(&axes.dot(&pull))))
    }
}
