//! `auto`: how much of a window's correction to apply, and the interval around the result.

use crate::numeric::Unsolved;
use crate::numeric::simplex::normalised;
use crate::quantify::correction::drift::Drift;
use crate::quantify::correction::prior_shift::Correction;
use crate::quantify::methods::interval::IntervalEstimate;

/// A window escapes the replayed drift only if it fits this many times better than the replay did.
const CAUTION: f64 = 4.0;

impl IntervalEstimate {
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
        let size = step.dot(&step) + 1e-30;
        let mut extra = &whole.variance * correction.misfit;
        let mut trust = beyond(correction.shift_statistic, 1.0).min(size / (size + extra.sum()));
        let mut start = correction.uncorrected.clone();

        if let Some(drift) = drift {
            // A window that fits better than the replayed ones did, and is large enough to show it, has drifted less.
            let likeness = CAUTION * (1.0 + correction.misfit) * correction.resolution / (drift.distance + 1e-30);
            let excess = drift.excess_at(correction.events) * likeness.min(1.0);
            let noise = correction.variance_from_events * whole.variance.sum();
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
}
