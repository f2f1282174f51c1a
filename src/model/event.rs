//! A decoded event.

use super::posteriors::Posteriors;
use super::time::Millis;

/// One classified item. It borrows from the decoder, so that decoding allocates nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Event<'a> {
    pub time: Option<Millis>,
    pub scores: Posteriors<'a>,
    /// One value for each segment column; empty where the event has none.
    pub segments: &'a [String],
    /// The model version; empty without `version_field`.
    pub version: &'a str,
    /// Present in a reference and in an audit sample.
    pub truth: Option<Truth<'a>>,
}

/// What a labelled row adds to an event.
#[derive(Clone, Copy, Debug)]
pub struct Truth<'a> {
    /// The true class, or in a multi-label task every label that applies.
    pub labels: &'a [u16],
    /// The sampling weight, where one is given.
    pub weight: Option<f64>,
}

/// The class with the highest score; the first of them in a tie.
#[inline]
pub fn decision(scores: &[f64]) -> usize {
    let mut best = (0, f64::NEG_INFINITY);
    for (class, &score) in scores.iter().enumerate() {
        best = std::hint::select_unpredictable(score > best.1, (class, score), best);
    }
    best.0
}
