//! Estimated shares with their confidence intervals, and the ways in which those are widened.

use ndarray::Array1;

/// Shares, with each one's variance and bounds.
#[derive(Clone, Debug)]
pub struct IntervalEstimate {
    pub shares: Array1<f64>,
    pub variance: Array1<f64>,
    pub lower: Array1<f64>,
    pub upper: Array1<f64>,
}

impl IntervalEstimate {
    /// Bounds at `deviate` standard errors, within 0 and 1. A variance that is no number stays so.
    pub fn normal(shares: Array1<f64>, variance: Array1<f64>, deviate: f64) -> Self {
        let variance = variance.clamp(0.0, f64::INFINITY);
        let half = variance.sqrt() * deviate;
        Self { lower: (&shares - &half).clamp(0.0, 1.0), upper: (&shares + &half).clamp(0.0, 1.0), shares, variance }
    }

    /// Extends the bounds to hold these too.
    pub fn extend_to(&mut self, lower: &Array1<f64>, upper: &Array1<f64>) {
        self.lower.zip_mut_with(lower, |mine, &theirs| *mine = mine.min(theirs));
        self.upper.zip_mut_with(upper, |mine, &theirs| *mine = mine.max(theirs));
    }

    /// Takes other shares for the estimate, and extends the bounds to hold them.
    pub fn move_to(&mut self, shares: Array1<f64>) {
        self.extend_to(&shares, &shares);
        self.shares = shares;
    }

    /// Raises the variance to these squared errors, where it is less.
    pub fn widen(&mut self, squared_errors: &[f64], deviate: f64) {
        let variance = self.variance.iter().zip(squared_errors).map(|(claimed, &shown)| claimed.max(shown));
        let wider = Self::normal(self.shares.clone(), variance.collect(), deviate);
        self.extend_to(&wider.lower, &wider.upper);
        self.variance = wider.variance;
    }

    /// Allows that this part of the events could be of any class.
    pub fn allow_unknown(&mut self, part: f64, deviate: f64) {
        let lower = &self.lower * (1.0 - part);
        let upper = &self.upper * (1.0 - part) + part;
        self.extend_to(&lower, &upper);
        // Audit labels and the mean grade go by the variance, so that must reach as far.
        self.variance += (part / deviate).powi(2);
    }

    /// Classes that cannot be told apart may split their sum in any way.
    pub fn merge_indistinguishable(&mut self, pairs: &[(usize, usize)]) {
        let upper = self.upper.clone();
        for (one, other) in pairs.iter().flat_map(|&(a, b)| [(a, b), (b, a)]) {
            self.lower[one] = 0.0;
            self.upper[one] = (self.upper[one] + upper[other]).min(1.0);
        }
    }
}
