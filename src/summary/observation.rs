//! What an estimator reads.

use ndarray::{Array1, Array2};

use crate::numeric::kernels::{tops, weigh};

/// A set of events of one single-label problem, as exact moments and weighted rows.
#[derive(Clone, Debug)]
pub struct Observation {
    pub events: f64,
    /// The share of events decided for each class.
    pub decided: Array1<f64>,
    /// The mean score of each class.
    pub means: Array1<f64>,
    /// One line for each class and one column for each row, so that kernels run along the rows.
    pub scores: Array2<f64>,
    /// The events that each row stands for. They sum to `events`.
    pub weights: Array1<f64>,
    /// Whether the rows are a sample of the events.
    pub sampled: bool,
}

impl Observation {
    /// The observation of rows that are all at hand: one line of `scores` for each class.
    pub fn of_rows(scores: Array2<f64>, weights: Array1<f64>) -> Self {
        let events = weights.sum();
        let (_, decisions) = tops(&scores);
        let mut decided = Array1::zeros(scores.nrows());
        for (class, weight) in decisions.into_iter().zip(&weights) {
            decided[class] += weight / events;
        }
        Self { events, decided, means: weigh(&scores, &weights) / events, scores, weights, sampled: false }
    }

    /// How many events its rows were really taken from.
    pub fn rows(&self) -> f64 {
        if self.sampled { self.weights.len() as f64 } else { self.events }
    }
}
