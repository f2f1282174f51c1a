//! The reference's classes as histograms of their scores, and what a stream's histogram shows against them.
//!
//! Prior shift can only re-mix these histograms. So a stream's distance from the reference has two parts: the
//! *movement* that a re-mix explains, and the *misfit* that none does. Distances are chi-square per event, with the
//! mean of the two histograms as the variance (Le Cam, 1986), which keeps them under 4.

use ndarray::{Array1, Array2};

use super::drift::{Misfit, UNSEEN};
use crate::numeric::Unsolved;
use crate::numeric::kernels::{gram, mix, weigh};
use crate::numeric::simplex::minimise;

/// By chance, this distance is up to a tenth more than a chi-square where some bins expect only a few events.
const SPARSE_BINS: f64 = 1.1;
/// For each unit of misfit, drift moves this far along the mixes, where it cannot be told from prior shift. Fitted
/// on the tuning streams of docs/accuracy.md, which would take more, and on large shifts of slightly distorted scores,
/// which would take less.
const HIDDEN_DRIFT: f64 = 15.0;
/// How sharply trust turns. Fitted with it.
const SHARPNESS: i32 = 3;

/// All that the fit test and the trackers need of a reference.
#[derive(Clone, Debug)]
pub struct ClassHistograms {
    pub shares: Array1<f64>,
    /// Those from which movement is measured. `None` if there are none to fall back on.
    pub natural: Option<Array1<f64>>,
    /// Effective rows of each class.
    pub counts: Array1<f64>,
    /// Line `c` is the histogram of class `c`'s labelled rows.
    pub histograms: Array2<f64>,
    /// The same at other precisions of the scores.
    pub other_forms: Vec<Array2<f64>>,
    /// The variance of each class's posterior, over that of its label: 1 for a perfect classifier.
    pub efficiency: Array1<f64>,
    /// The least that each share is read as. A reference can only bound a rate that is lower.
    pub least_shares: Array1<f64>,
}

impl ClassHistograms {
    /// The misfit of a histogram of events. `shares` are theirs, as nearly as is known.
    pub fn misfit(&self, counts: &Array1<f64>, shares: &Array1<f64>) -> Result<Misfit, Unsolved> {
        let mut least = self.misfit_to(&self.histograms, counts, shares)?;
        for form in &self.other_forms {
            if least.excess > least.error_of_events + least.error_of_reference {
                let other = self.misfit_to(form, counts, shares)?;
                least = if other.excess < least.excess { other } else { least };
            }
        }
        Ok(least)
    }

    fn misfit_to(
        &self,
        histograms: &Array2<f64>,
        counts: &Array1<f64>,
        shares: &Array1<f64>,
    ) -> Result<Misfit, Unsolved> {
        let bins = counts.len() as f64;
        let freedom = bins - shares.len() as f64;
        if freedom < 1.0 {
            return Ok(Misfit::default());
        }
        let events = counts.sum();
        let seen = counts / events;
        // The variances of the reference's bins, in the mix.
        let of_reference = mix(histograms, (shares.pow2() / &self.counts).view()) * (1.0 + UNSEEN);

        let expected = middle(&seen, &mix(histograms, shares.view()));
        let precision = (expected / events + &of_reference).recip();
        let nearest = minimise(&gram(histograms, &precision), &weigh(histograms, &(&seen * &precision)))?;
        let fitted = mix(histograms, nearest.view());

        // A chi-square's mean is its degrees of freedom, and its variance twice that. The fit takes some from each bin.
        let of_reference = of_reference / middle(&seen, &fitted);
        let unfitted = freedom / bins;
        let chance = SPARSE_BINS * freedom / events + unfitted * of_reference.sum();
        Ok(Misfit {
            excess: distance(&seen, &fitted) - chance,
            chance,
            error_of_events: (2.0 * freedom).sqrt() / events,
            error_of_reference: (2.0 * unfitted * of_reference.pow2().sum()).sqrt(),
        })
    }

    /// The part of a correction to these shares that is real, on a stream with this much drift.
    ///
    /// It is ½ where the drift alone would cause such a movement, and nears 0 and 1 quickly on either side. An
    /// accurate classifier's scores have far to drift before one class looks like another, so less of that is hidden.
    pub fn trust(&self, drift: f64, corrected: &Array1<f64>) -> f64 {
        let Some(natural) = self.natural.as_ref().filter(|_| drift > 0.0) else { return 1.0 };
        let usual = mix(&self.histograms, natural.view());
        let movement = distance(&mix(&self.histograms, corrected.view()), &usual);

        let label_variance = &self.shares * &(1.0 - &self.shares);
        let efficiency = label_variance.dot(&self.efficiency) / (label_variance.sum() + 1e-30);
        let overlap = ((1.0 - efficiency) / efficiency).clamp(1e-3, 1.0);
        let hidden = HIDDEN_DRIFT * overlap * drift;
        1.0 / (1.0 + (hidden / (movement + 1e-12)).powi(SHARPNESS))
    }

    /// The variance that the reference leaves in each share, over p(1 − p).
    pub fn noise(&self) -> Array1<f64> {
        (self.efficiency.recip() - 1.0) / self.counts.sum()
    }
}

/// d(trust × step) / d(step), since the movement grows with the square of the step.
pub fn slope_of_trusted(trust: f64) -> f64 {
    trust * (1.0 + 2.0 * f64::from(SHARPNESS) * (1.0 - trust))
}

fn middle(one: &Array1<f64>, other: &Array1<f64>) -> Array1<f64> {
    (one + other) / 2.0 + 1e-9
}

fn distance(one: &Array1<f64>, other: &Array1<f64>) -> f64 {
    ((one - other).pow2() / middle(one, other)).sum()
}
