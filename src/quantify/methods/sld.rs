//! SLD (Saerens, Latinne and Decaestecker, 2002): the class mix under which the scores are likeliest.
//!
//! The paper's EM can take thousands of passes, and stopping it early is a visible error. A few EM
//! passes and then Newton steps on the simplex reach the same fixed point in about ten.

use ndarray::{Array1, Array2};

use crate::numeric::kernels::{gram, log_sum, mix, slice, weigh};
use crate::numeric::linear::outer;
use crate::numeric::simplex::minimise_from;
use crate::numeric::{Unsolved, finite};

const EM_PASSES: usize = 3;
const NEWTON_STEPS: usize = 200;
/// The mean log-likelihood is then within this of its maximum.
const GAP: f64 = 1e-10;

/// The mixture likelihood of weighted rows of posteriors, which were made under `prior`.
#[derive(Clone, Copy, Debug)]
pub struct Likelihood<'a> {
    pub rows: &'a Array2<f64>,
    pub weights: &'a Array1<f64>,
    pub prior: &'a Array1<f64>,
}

/// The likeliest shares.
#[derive(Clone, Debug)]
pub struct SldSolution {
    pub shares: Array1<f64>,
    pub converged: bool,
}

impl SldSolution {
    /// Shares that have not converged are still the likeliest that were reached, unless they are no numbers.
    pub fn checked(self) -> Result<Self, Unsolved> {
        finite(&self.shares)?;
        Ok(self)
    }
}

impl Likelihood<'_> {
    /// Each row's likelihood under these shares.
    fn mixture(self, shares: &Array1<f64>) -> Array1<f64> {
        mix(self.rows, (shares / self.prior).view())
    }

    fn per_unit(self, mixture: &Array1<f64>) -> Array1<f64> {
        ndarray::Zip::from(self.weights).and(mixture).map_collect(|weight, mixed| weight / (mixed + 1e-150))
    }

    /// The observed information at these shares, over all the events.
    pub fn information(self, shares: &Array1<f64>) -> Array2<f64> {
        self.curvature(&self.mixture(shares))
    }

    fn curvature(self, mixture: &Array1<f64>) -> Array2<f64> {
        gram(self.rows, &(self.per_unit(mixture) / (mixture + 1e-150))) / outer(self.prior.view(), self.prior.view())
    }

    /// Maximises the mean log-likelihood, less ½ pᵀRp if there is a `penalty` R.
    pub fn maximise(self, penalty: Option<&Array2<f64>>) -> SldSolution {
        let (classes, events) = (self.prior.len(), self.weights.sum());
        let slope = |mixture: &Array1<f64>| weigh(self.rows, &self.per_unit(mixture)) / self.prior / events;
        let pull = |shares: &Array1<f64>| penalty.map_or_else(|| Array1::zeros(classes), |penalty| penalty.dot(shares));
        let value = |shares: &Array1<f64>, mixture: &Array1<f64>| {
            log_sum(slice(self.weights), slice(mixture), 0.0, 1.0) / events - shares.dot(&pull(shares)) / 2.0
        };

        let mut shares = Array1::from_elem(classes, 1.0 / classes as f64);
        // With many classes a pass costs little beside a Newton step, and shows which shares are zero.
        for _ in 0..EM_PASSES + classes / 16 {
            shares = &shares * &slope(&self.mixture(&shares)) * (1.0 - 1e-9) + 1e-9 / classes as f64;
        }
        let mut mixture = self.mixture(&shares);
        let (mut hessian, mut last_gap, mut level) = (Array2::zeros((0, 0)), 0.0, value(&shares, &mixture));
        for _ in 0..NEWTON_STEPS {
            let gradient = slope(&mixture) - pull(&shares);
            let gap = gradient.fold(f64::MIN, |top, &x| top.max(x)) - gradient.dot(&shares);
            if gap < GAP {
                return SldSolution { shares, converged: true };
            }
            // With many classes the Hessian is most of the work, so it is kept while it serves.
            if classes < 8 || gap > last_gap / 5.0 {
                hessian = self.curvature(&mixture) / events;
                penalty.into_iter().for_each(|penalty| hessian += penalty);
            }
            last_gap = gap;
            let (least, mean) = (1e-3 / classes as f64, gradient.dot(&shares));
            let free = shares.iter().zip(&gradient).map(|(&share, &slope)| share > least || slope > mean).collect();
            let Ok(target) = minimise_from(&hessian, &(hessian.dot(&shares) + gradient), free) else {
                return SldSolution { shares, converged: false };
            };

            // Stopping short of the boundary keeps every row's likelihood above zero.
            let step = (target - &shares) * (1.0 - 1e-6);
            let change = self.mixture(&step);
            let trials = (0..40)
                .map(|halvings| 0.5_f64.powi(halvings))
                .map(|size| (&shares + &(&step * size), &change * size + &mixture));
            let mut valued = trials.map(|(shares, mixture)| (value(&shares, &mixture), shares, mixture));
            let Some(better) = valued.find(|trial| trial.0 >= level - 1e-13) else { break };
            (level, shares, mixture) = better;
        }
        SldSolution { shares, converged: last_gap < 1e-6 }
    }
}
