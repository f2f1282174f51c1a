//! One pane beside its baseline.

use super::baseline::Expectation;
use super::rules::{PaneContext, Rules};
use crate::quantify::correction::auto::Ends;
use crate::quantify::estimate::reading::Reading;

/// Every slice has an entry for each class or label.
pub struct Comparison<'a> {
    pub rules: &'a Rules,
    pub context: &'a PaneContext<'a>,
    pub events: f64,
    pub readings: &'a [Reading],
    /// With this pane.
    pub trend: &'a [f64],
    pub expected: Vec<Expectation>,
    /// The threshold of the CUSUMs of prior shift.
    pub threshold: f64,
}

impl Comparison<'_> {
    /// A reading's effective events. By quasi-likelihood (Wedderburn, 1974), ordinary swings cap what one pane can say.
    pub fn weight(&self, class: usize) -> f64 {
        let expected = &self.expected[class];
        1.0 / (1.0 / self.readings[class].size + expected.excess_variance * expected.scale(expected.share))
    }

    /// The reading less the baseline.
    pub fn departure(&self, class: usize) -> Ends {
        self.readings[class].ends - self.expected[class].ends
    }

    /// What a departure comes to as a change of share, at this pane's trust.
    pub fn change(&self, class: usize, departure: Ends) -> f64 {
        let expected = &self.expected[class];
        (expected.ends + departure).at(self.readings[class].trust) - expected.share
    }
}
