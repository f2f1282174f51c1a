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
const CONVERGED_GAP: f64 = 1e-10;
/// Where rounding stops the steps before that, this is near enough.
const STALLED_GAP: f64 = 1e-6;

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

    /// The gradient of the mean log-likelihood.
    fn slope(self, mixture: &Array1<f64>, events: f64) -> Array1<f64> {
        weigh(self.rows, &self.per_unit(mixture)) / self.prior / events
    }

    /// Where a few passes of the paper's EM lead from equal shares, kept just off the boundary.
    fn em_start(self, events: f64) -> Array1<f64> {
        let classes = self.prior.len();
        let mut shares = Array1::from_elem(classes, 1.0 / classes as f64);
        // With many classes a pass costs little beside a Newton step, and shows which shares are zero.
        for _ in 0..EM_PASSES + classes / 16 {
            shares = &shares * &self.slope(&self.mixture(&shares), events) * (1.0 - 1e-9) + 1e-9 / classes as f64;
        }
        shares
    }

    fn iterate(self, shares: Array1<f64>, mixture: Array1<f64>, events: f64, penalty: Option<&Array2<f64>>) -> Iterate {
        let log_likelihood = log_sum(slice(self.weights), slice(&mixture), 0.0, 1.0) / events;
        let objective = log_likelihood - shares.dot(&penalty_gradient(penalty, &shares)) / 2.0;
        Iterate { shares, mixture, objective }
    }

    /// Halves the step toward `target` until the objective does not fall.
    fn line_search(
        self,
        from: &Iterate,
        target: Array1<f64>,
        events: f64,
        penalty: Option<&Array2<f64>>,
    ) -> Option<Iterate> {
        // Stopping short of the boundary keeps every row's likelihood above zero.
        let step = (target - &from.shares) * (1.0 - 1e-6);
        let change = self.mixture(&step);
        for halvings in 0..40 {
            let size = 0.5_f64.powi(halvings);
            let trial = self.iterate(&from.shares + &(&step * size), &change * size + &from.mixture, events, penalty);
            if trial.objective >= from.objective - 1e-13 {
                return Some(trial);
            }
        }
        None
    }

    /// Maximises the mean log-likelihood, less ½ pᵀRp if there is a `penalty` R.
    pub fn maximise(self, penalty: Option<&Array2<f64>>) -> SldSolution {
        let classes = self.prior.len();
        let events = self.weights.sum();
        let start = self.em_start(events);
        let mixture = self.mixture(&start);
        let mut current = self.iterate(start, mixture, events, penalty);
        let mut hessian = Array2::zeros((0, 0));
        let mut last_gap = 0.0;
        for _ in 0..NEWTON_STEPS {
            let gradient = self.slope(&current.mixture, events) - penalty_gradient(penalty, &current.shares);
            let mean_slope = gradient.dot(&current.shares);
            // By concavity, the maximum is no higher than the steepest slope toward a corner.
            let gap = gradient.fold(f64::MIN, |top, &x| top.max(x)) - mean_slope;
            if gap < CONVERGED_GAP {
                return SldSolution { shares: current.shares, converged: true };
            }
            // With many classes the Hessian is most of the work, so it is kept while it serves.
            if classes < 8 || gap > last_gap / 5.0 {
                hessian = self.curvature(&current.mixture) / events;
                if let Some(penalty) = penalty {
                    hessian += penalty;
                }
            }
            last_gap = gap;
            let least = 1e-3 / classes as f64;
            let each = current.shares.iter().zip(&gradient);
            let free = each.map(|(&share, &slope)| share > least || slope > mean_slope).collect();
            let Ok(target) = minimise_from(&hessian, &(hessian.dot(&current.shares) + gradient), free) else {
                return SldSolution { shares: current.shares, converged: false };
            };
            let Some(better) = self.line_search(&current, target, events, penalty) else { break };
            current = better;
        }
        SldSolution { shares: current.shares, converged: last_gap < STALLED_GAP }
    }
}

/// Shares on the way to the maximum, with each row's likelihood under them and the objective's value.
struct Iterate {
    shares: Array1<f64>,
    mixture: Array1<f64>,
    objective: f64,
}

/// Rp.
fn penalty_gradient(penalty: Option<&Array2<f64>>, shares: &Array1<f64>) -> Array1<f64> {
    match penalty {
        Some(penalty) => penalty.dot(shares),
        None => Array1::zeros(shares.len()),
    }
}
