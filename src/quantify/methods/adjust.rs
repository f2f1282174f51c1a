//! Posteriors moved to a window's prevalence, and what they say of the classifier there.

use ndarray::{Array1, Array2, Axis};

use crate::model::record::Quality;
use crate::numeric::kernels::{lines, mix, slice, tops};
use crate::summary::Observation;

/// Calibrated rows, each multiplied by `weights` and normalised.
pub fn adjusted(rows: &Array2<f64>, weights: &Array1<f64>) -> Array2<f64> {
    rows * &weights.view().insert_axis(Axis(1)) / mix(rows, weights.view())
}

/// The diagonal and margins of the expected confusion matrix, as shares of the events.
#[derive(Clone, Debug)]
pub struct ExpectedConfusion {
    pub right: Array1<f64>,
    pub decided: Array1<f64>,
    pub present: Array1<f64>,
}

impl ExpectedConfusion {
    /// An adjusted posterior is the chance that a decision for its class was right.
    pub fn expected(observation: &Observation, calibrated: &Array2<f64>, weights: &Array1<f64>) -> Self {
        let scale = &observation.weights / mix(calibrated, weights.view()) / observation.events;
        let (lines, mut right) = (lines(calibrated).collect::<Vec<_>>(), Array1::zeros(weights.len()));
        for (row, (class, scale)) in tops(&observation.scores).1.into_iter().zip(slice(&scale)).enumerate() {
            right[class] += lines[class][row] * scale;
        }
        let present = crate::numeric::kernels::weigh(calibrated, &scale) * weights;
        Self { right: right * weights, decided: observation.decided.clone(), present }
    }

    pub fn quality(&self) -> Quality {
        let rate = |of: &Array1<f64>| {
            self.right
                .iter()
                .zip(of)
                .map(|(right, &all)| if all > 1e-8 { (right / all).min(1.0) } else { f64::NAN })
                .collect()
        };
        Quality { accuracy: self.right.sum(), precision: rate(&self.decided), recall: rate(&self.present) }
    }
}
