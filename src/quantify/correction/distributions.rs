//! How each class scores: a blend of its labelled rows with all rows weighted by their posteriors, which relies on
//! the labelled ones as there are more of them.

use itertools::izip;
use ndarray::{Array1, Array2, Axis};

use super::calibrated::{CalibratedReference, CalibratedWindow};
use crate::numeric::kernels::{gram, mix, weigh};
use crate::numeric::linear::outer;

/// Each class's distribution over the rows of the reference and the window.
///
/// Row `i` has the mass `normaliser[c] · importance[i] · posterior[c]` in class `c`, and a labelled row has
/// `labelled[c] · within[i]` more in its own.
pub struct ClassDistributions<'a> {
    reference: &'a CalibratedReference,
    window: &'a CalibratedWindow<'a>,
    /// Each row's weight over its likelihood among the rows of the reference and the window together.
    reference_importance: Array1<f64>,
    window_importance: Array1<f64>,
    normaliser: Array1<f64>,
}

/// The moments of a statistic x that generalised least squares needs.
pub struct Moments {
    /// Column `c` is the mean in class `c`.
    pub means: Array2<f64>,
    /// Σ noise_weight꜀ · E꜀[xxᵀ].
    pub second: Array2<f64>,
    /// The mean in the window.
    pub observed: Array1<f64>,
}

impl<'a> ClassDistributions<'a> {
    /// `shares` are the window's.
    pub fn new(reference: &'a CalibratedReference, window: &'a CalibratedWindow<'a>, shares: &Array1<f64>) -> Self {
        let pooled = shares * window.weights.sum() / &reference.prior + reference.size + 1e-9;
        let reference_importance = &reference.rows.weights / mix(&reference.rows.scores, pooled.view());
        let window_importance = window.weights / mix(&window.rows, pooled.view());
        let mass = weigh(&reference.rows.scores, &reference_importance) + weigh(&window.rows, &window_importance);
        let normaliser = (1.0 - &reference.labelled) / mass;
        Self { reference, window, reference_importance, window_importance, normaliser }
    }

    /// The moments of the posteriors, once they are re-weighted by `pivot` and normalised.
    pub fn moments(&self, pivot: &Array1<f64>, noise_weights: &Array1<f64>) -> Moments {
        let CalibratedReference { rows: reference, within, labelled, .. } = self.reference;
        let window = &self.window.rows;
        let reference_scale = mix(&reference.scores, pivot.view()).recip();
        let window_scale = mix(window, pivot.view()).recip();

        let implied_sums = gram(&reference.scores, &(&self.reference_importance * &reference_scale))
            + gram(window, &(&self.window_importance * &window_scale));
        let labelled_sums = reference.class_sums(&(within * &reference_scale));
        let means = (implied_sums * &self.normaliser + labelled_sums * labelled) * pivot.view().insert_axis(Axis(1));

        let implied_weights = &self.normaliser * noise_weights;
        let labelled_weights = labelled * noise_weights;
        let mut reference_mass = mix(&reference.scores, implied_weights.view()) * &self.reference_importance;
        for (mass, within, &label) in izip!(&mut reference_mass, within, &reference.labels) {
            *mass += within * labelled_weights[label];
        }
        let window_mass = mix(window, implied_weights.view()) * &self.window_importance;
        let second = gram(&reference.scores, &(reference_mass * reference_scale.pow2()))
            + gram(window, &(window_mass * window_scale.pow2()));

        let observed = weigh(window, &(self.window.weights * &window_scale)) * pivot / self.window.weights.sum();
        Moments { means, second: second * outer(pivot.view(), pivot.view()), observed }
    }
}
