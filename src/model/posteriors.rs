//! The only form in which scores enter a summary or a reference.

use std::ops::Deref;

use super::rejection::{Reason, Rejection};

/// What floating-point arithmetic may leave between 1 and the sum of normalised scores.
const ROUNDING: f64 = 1e-6;

/// One event's probabilities in class order. Each is from 0 to 1, and those of exclusive classes sum to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Posteriors<'a>(&'a [f64]);

impl<'a> Posteriors<'a> {
    /// Those of classes of which exactly one is true.
    #[inline]
    pub fn of_classes(scores: &'a [f64]) -> Result<Self, Rejection> {
        let posteriors = Self::of_labels(scores)?;
        if (scores.iter().sum::<f64>() - 1.0).abs() > ROUNDING {
            return Err(Reason::BadSum.because("the scores do not sum to 1"));
        }
        Ok(posteriors)
    }

    /// Those of independent labels.
    #[inline]
    pub fn of_labels(scores: &'a [f64]) -> Result<Self, Rejection> {
        if !scores.iter().all(|score| (0.0..=1.0).contains(score)) {
            return Err(Reason::NotANumber.because("a score is not a probability"));
        }
        Ok(Self(scores))
    }

    /// For tests of what would happen if a bad value did get in.
    #[cfg(test)]
    pub fn unchecked(scores: &'a [f64]) -> Self {
        Self(scores)
    }
}

impl Deref for Posteriors<'_> {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        self.0
    }
}

/// The posteriors of many events, end to end.
#[derive(Clone, Debug, Default)]
pub struct PosteriorRows {
    classes: usize,
    scores: Vec<f64>,
}

impl PosteriorRows {
    pub fn new(classes: usize) -> Self {
        Self { classes, scores: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, row: Posteriors) {
        assert_eq!(row.len(), self.classes, "a row has one score for each class");
        self.scores.extend_from_slice(&row);
    }

    pub fn clear(&mut self) {
        self.scores.clear();
    }

    pub fn classes(&self) -> usize {
        self.classes
    }

    #[inline]
    pub fn row(&self, row: usize) -> Posteriors<'_> {
        Posteriors(self.scores_of(row))
    }

    #[inline]
    pub fn scores_of(&self, row: usize) -> &[f64] {
        &self.scores[row * self.classes..][..self.classes]
    }

    pub fn all_scores(&self) -> &[f64] {
        &self.scores
    }
}
