//! Moment matching by generalised least squares: the shares whose mix of class means gives the mean seen.

use ndarray::{Array1, Array2};

use crate::numeric::Unsolved;
use crate::numeric::linear::{Cholesky, covariance_on_simplex};
use crate::numeric::simplex::minimise;

/// A statistic of one event that sums to 1, such as its decision or its posteriors.
pub struct Statistic<'a> {
    /// Column `c` is its mean in class `c`.
    pub means: &'a Array2<f64>,
    /// Its mean in the window.
    pub observed: &'a Array1<f64>,
}

/// How much each class's own spread adds to the noise of a mean: the window's part, then the reference's.
///
/// Noise between classes is left out, because the target is the share among these very events. The
/// shares are smoothed as Agresti and Coull do, which keeps the noise honest at the boundary.
pub fn noise_weights(shares: &Array1<f64>, events: f64, counts: &Array1<f64>) -> Array1<f64> {
    let smoothed = (shares * events + 4.0 / shares.len() as f64) / (events + 4.0);
    &smoothed / events + smoothed.pow2() / counts
}

impl Statistic<'_> {
    /// The shares and their covariance. `second` is Σ noise_weight꜀ · E꜀[xxᵀ], and `guess` a first answer.
    pub fn unmix(
        &self,
        second: Array2<f64>,
        noise_weights: &Array1<f64>,
        guess: &Array1<f64>,
        counts: &Array1<f64>,
    ) -> Result<(Array1<f64>, Array2<f64>), Unsolved> {
        let classes = guess.len();
        let mut noise = second - (self.means * noise_weights).dot(&self.means.t());
        // Mistakes too rare to have shown in the reference: half a row of each class, spread over the others.
        let unseen = noise_weights * 0.5 / (counts + 1.0) / (classes - 1) as f64;
        let all_unseen = unseen.sum();
        for ((i, j), noise) in noise.indexed_iter_mut() {
            *noise += if i == j { (classes as f64 - 2.0) * unseen[i] + all_unseen } else { -unseen[i] - unseen[j] };
        }
        // The constant fills the direction that a sum of 1 rules out.
        noise += noise.diag().sum().abs() / classes as f64 + 1e-18;
        let weighted = Cholesky::new(&noise)?.solve_many(self.means)?;
        // A prior of unit variance: what the scores cannot tell stays finite, and wide.
        let information = self.means.t().dot(&weighted) + Array2::<f64>::eye(classes);
        let shares = minimise(&information, &(weighted.t().dot(self.observed) + guess))?;
        Ok((shares, covariance_on_simplex(&information)?))
    }
}
