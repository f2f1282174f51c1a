//! `auto`: how much of a window's correction to apply, and the interval around the result.

use ndarray::Array1;

use crate::numeric::Unsolved;
use crate::numeric::simplex::normalised;
use crate::quantify::correction::corrector::Correction;
use crate::quantify::correction::drift::Drift;

/// A window escapes the replayed drift only if it fits this many times better than the replay did.
const CAUTION: f64 = 4.0;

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

    /// Stretches the bounds to hold these too.
    pub fn extend_to(&mut self, lower: &Array1<f64>, upper: &Array1<f64>) {
        self.lower.zip_mut_with(lower, |mine, &theirs| *mine = mine.min(theirs));
        self.upper.zip_mut_with(upper, |mine, &theirs| *mine = mine.max(theirs));
    }

    /// Adds variance that the model did not know of.
    pub fn widen(&mut self, excess: &Array1<f64>, deviate: f64) {
        let wider = Self::normal(self.shares.clone(), &self.variance + excess, deviate);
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

    /// The whole correction.
    pub fn corrected(correction: &Correction, deviate: f64) -> Self {
        Self::normal(correction.corrected.clone(), correction.covariance.diag().to_owned(), deviate)
    }

    /// The correction as far as it stands clear of chance, of the misfit, and of the stream's own drift.
    pub fn shrunk(correction: &Correction, drift: Option<&Drift>, deviate: f64) -> Result<Self, Unsolved> {
        // This fades fast, so that large shifts and rare rates pass whole.
        let beyond = |signal: f64, noise: f64| (1.0 - (noise / (signal + 1e-30)).powi(2)).max(0.0);
        let whole = Self::corrected(correction, deviate);
        let step = &correction.corrected - &correction.uncorrected;
        let (size, mut extra) = (step.dot(&step) + 1e-30, &whole.variance * correction.misfit);
        let mut trust = beyond(correction.shift_statistic, 1.0).min(size / (size + extra.sum()));
        let mut start = correction.uncorrected.clone();

        if let Some(drift) = drift {
            // A window that fits better than the replayed ones did, and is large enough to show it, has drifted less.
            let likeness = CAUTION * (1.0 + correction.misfit) * correction.resolution / (drift.distance + 1e-30);
            let (excess, noise) = (
                drift.excess_at(correction.events) * likeness.min(1.0),
                correction.variance_from_events * whole.variance.sum(),
            );
            let everyday = drift.real / (drift.real + noise + excess.sum() + 1e-30);
            let unusual =
                beyond(size, noise * (1.0 + 4.0 * (2.0 / (step.len() - 1) as f64).sqrt()) + 2.0 * excess.sum());
            let withheld = (trust - everyday.max(unusual)).max(0.0);
            trust -= withheld;
            extra.zip_mut_with(&excess, |extra, &excess| *extra = extra.max(excess));
            extra += &(&step * withheld).pow2();
            start += &drift.offset;
        }

        let shares = normalised((&correction.corrected - &start) * trust + start)?;
        let mut interval = Self::normal(shares, &whole.variance + &extra, deviate);
        // The interval holds whether or not the part that was withheld was real.
        interval.extend_to(&whole.lower, &whole.upper);
        Ok(interval)
    }

    /// Classes that cannot be told apart may split their sum in any way.
    pub fn merge_indistinguishable(&mut self, indistinguishable: &[(usize, usize)]) {
        let upper = self.upper.clone();
        for (one, other) in indistinguishable.iter().flat_map(|&(a, b)| [(a, b), (b, a)]) {
            (self.lower[one], self.upper[one]) = (0.0, (self.upper[one] + upper[other]).min(1.0));
        }
    }
}
