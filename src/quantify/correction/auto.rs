//! `auto`: how much of a window's correction to apply, and the interval around the result.
//!
//! Two things move a stream's scores. Under *prior shift* the shares move, and the `corrected` estimate is right.
//! Under *drift* the scores move and keep their meaning, and the mean posterior, `plain`, is right. So
//!
//! ```text
//! true share = plain + trust × (corrected − plain) + error
//! ```
//!
//! `trust` is the part of the scores' movement that neither drift nor chance accounts for. `error` is that of sampling
//! the events and the reference, plus an error of the log odds that grows with the drift.

use std::ops::{Add, Mul, Sub};

use ndarray::Array1;

use super::calibrated::PlainEstimate;
use super::drift::{Drift, UNSEEN};
use super::histograms::ClassHistograms;
use super::prior_shift::Correction;
use crate::numeric::Unsolved;
use crate::numeric::simplex::normalised;
use crate::quantify::methods::interval::IntervalEstimate;
use crate::stored::mirror;

/// The variance of a class's log odds, for each unit of √drift, if its scores said nothing of its events.
/// The power and the factor are fitted on the tuning streams of docs/accuracy.md.
const LOG_ODDS_VARIANCE: f64 = 0.9;

/// With no labelled rows, nothing shows how far the scores are from calibrated, and SLD errs with about this standard
/// deviation between two classes. Fitted, so that the interval holds for the naive Bayes scores of docs/accuracy.md.
const UNLABELLED_ERROR: f64 = 1.0 / 6.0;

pub fn log_odds_variance(drift: f64) -> f64 {
    LOG_ODDS_VARIANCE * drift.sqrt()
}

/// The two estimates of one share between which trust chooses, or a change in them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ends {
    pub plain: f64,
    pub corrected: f64,
}

mirror!(struct Ends as Ends { plain, corrected });

impl Ends {
    pub fn both(share: f64) -> Self {
        Self { plain: share, corrected: share }
    }

    pub fn at(self, trust: f64) -> f64 {
        self.plain + trust * (self.corrected - self.plain)
    }
}

impl Add for Ends {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { plain: self.plain + other.plain, corrected: self.corrected + other.corrected }
    }
}

impl Sub for Ends {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + other * -1.0
    }
}

impl Mul<f64> for Ends {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { plain: self.plain * factor, corrected: self.corrected * factor }
    }
}

impl Correction {
    /// The whole correction, in the interval that holds under prior shift.
    pub fn whole(&self, reference: &ClassHistograms, deviate: f64) -> Result<IntervalEstimate, Unsolved> {
        let variance = self.covariance.diag().to_owned();
        let mut interval = IntervalEstimate::normal(self.corrected.clone(), variance, deviate);
        interval.move_to(lifted(&self.corrected, reference)?);
        Ok(interval)
    }

    /// SLD on scores that are only taken to be calibrated. Its error is shared out among the classes.
    pub fn unchecked(&self, reference: &ClassHistograms, deviate: f64) -> Result<IntervalEstimate, Unsolved> {
        let others = (self.sld.shares.len() - 1) as f64;
        let variance = &self.covariance.diag() + UNLABELLED_ERROR.powi(2) / others;
        Ok(IntervalEstimate::normal(lifted(&self.sld.shares, reference)?, variance, deviate))
    }

    /// The correction as far as it is trusted. `usual` is the stream's long-run estimate.
    pub fn trusted(
        &self,
        reference: &ClassHistograms,
        drift: Drift,
        usual: Option<&Array1<f64>>,
        deviate: f64,
    ) -> Result<IntervalEstimate, Unsolved> {
        let plain = &self.plain.shares;
        let step = &self.unshifted + (&self.corrected - &self.unshifted) * self.beyond_chance() - plain;
        let trust = reference.trust(drift.shown, &self.corrected);
        let shares = lifted(&(plain + &step * trust), reference)?;

        // An error of the log odds moves a share by p(1 − p), and the uncertain part of its events by `label_variance`.
        let sensitivity = &shares * &(1.0 - &shares) * &self.plain.label_variance;
        let sampling = &self.covariance.diag() * (1.0 + UNSEEN * (1.0 - self.variance_from_events));
        let variance = sampling + sensitivity * log_odds_variance(drift.shown);
        let mut interval = IntervalEstimate::normal(shares.clone(), variance.clone(), deviate);

        let mut allow = |shares: Array1<f64>| {
            let other = IntervalEstimate::normal(shares, variance.clone(), deviate);
            interval.extend_to(&other.lower, &other.upper);
        };
        // The drift may be more than has been shown.
        let least_trust = reference.trust(drift.likely, &self.corrected);
        allow(plain + &step * least_trust);
        // Or this window may be a true surge: from the stream's usual shares, or from the reference's.
        if let Some(usual) = usual {
            allow(&shares + self.surge(usual) * (1.0 - trust));
        }
        allow(self.corrected.clone());
        Ok(interval)
    }

    /// What `plain` misses of a prior shift from `usual`. It moves by only the efficiency, here that of the window's own
    /// scores, and taken to be a tenth at least.
    fn surge(&self, usual: &Array1<f64>) -> Array1<f64> {
        let PlainEstimate { shares, label_variance } = &self.plain;
        let efficiency = 1.0 - label_variance / &(shares * &(1.0 - shares) + 1e-12);
        (shares - usual) * (efficiency.clamp(0.1, 1.0).recip() - 1.0)
    }

    /// A James-Stein factor for the sampling noise, squared so that large shifts and rare rates pass whole.
    fn beyond_chance(&self) -> f64 {
        (1.0 - (self.shift_statistic + 1e-30).powi(-2)).max(0.0)
    }
}

fn lifted(shares: &Array1<f64>, reference: &ClassHistograms) -> Result<Array1<f64>, Unsolved> {
    let mut lifted = reference.least_shares.clone();
    lifted.zip_mut_with(shares, |least, &share| *least = least.max(share));
    normalised(lifted)
}
