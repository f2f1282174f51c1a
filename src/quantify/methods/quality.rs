//! The classifier's accuracy, precision and recall in a window, as its adjusted posteriors imply them.

use ndarray::{Array1, Array2};

use crate::model::record::Quality;
use crate::numeric::kernels::{lines, mix, slice, tops, weigh};
use crate::summary::Observation;

/// The diagonal and margins of the expected confusion matrix, as shares of the events.
#[derive(Clone, Debug)]
pub struct ExpectedConfusion {
    pub right: Array1<f64>,
    pub decided: Array1<f64>,
    pub present: Array1<f64>,
}

impl ExpectedConfusion {
    pub fn zeros(classes: usize) -> Self {
        Self { right: Array1::zeros(classes), decided: Array1::zeros(classes), present: Array1::zeros(classes) }
    }

    /// An adjusted posterior is the chance that a decision for its class was right.
    pub fn of(observation: &Observation, calibrated: &Array2<f64>, weights: &Array1<f64>) -> Self {
        let scale = &observation.weights / mix(calibrated, weights.view()) / observation.events;
        let lines: Vec<_> = lines(calibrated).collect();
        let (_, decisions) = tops(&observation.scores);
        let mut right = Array1::zeros(weights.len());
        for (row, (class, scale)) in decisions.into_iter().zip(slice(&scale)).enumerate() {
            right[class] += lines[class][row] * scale;
        }
        let present = weigh(calibrated, &scale) * weights;
        Self { right: right * weights, decided: observation.decided.clone(), present }
    }

    /// Adds that of other events, which are this `share` of the whole.
    pub fn add(&mut self, share: f64, other: &Self) {
        self.right.scaled_add(share, &other.right);
        self.decided.scaled_add(share, &other.decided);
        self.present.scaled_add(share, &other.present);
    }

    pub fn quality(&self) -> Quality {
        Quality {
            accuracy: self.right.sum(),
            precision: self.right_among(&self.decided),
            recall: self.right_among(&self.present),
        }
    }

    /// In a multi-label task: the share of all label decisions that are right.
    pub fn label_accuracy(&self) -> Option<f64> {
        (1.0 - &self.decided - &self.present + &self.right * 2.0).mean()
    }

    /// No number for a class whose margin is empty.
    fn right_among(&self, margin: &Array1<f64>) -> Vec<f64> {
        let each = self.right.iter().zip(margin);
        each.map(|(right, &all)| if all > 1e-8 { (right / all).min(1.0) } else { f64::NAN }).collect()
    }
}
