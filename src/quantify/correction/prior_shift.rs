//! The correction of one window as if only the class mix had moved, and the test of whether it has moved at all.
//!
//! SLD is precise where the calibration is right, and PACC is unbiased where it is not. Both match the
//! window's mean to a mix of class means. Here the class means are those of `distributions`.

use ndarray::{Array1, Array2};

use super::calibrated::{CalibratedReference, CalibratedWindow, PlainEstimate};
use super::distributions::{ClassDistributions, Moments};
use crate::numeric::Unsolved;
use crate::numeric::kernels::gram;
use crate::numeric::linear::{Cholesky, outer};
use crate::quantify::methods::gls::{Statistic, noise_weights};
use crate::quantify::methods::sld::{Likelihood, SldSolution};

/// One window under pure prior shift, before any shrinking.
#[derive(Clone, Debug)]
pub struct Correction {
    pub plain: PlainEstimate,
    /// The best answer if the class mix is the reference's. That is `plain`, unless the reference was drawn by class.
    pub unshifted: Array1<f64>,
    pub sld: SldSolution,
    pub corrected: Array1<f64>,
    /// Of `corrected`.
    pub covariance: Array2<f64>,
    /// The part of that covariance which more events would remove.
    pub variance_from_events: f64,
    /// Chi-square per degree of freedom of "the class mix is still the reference's".
    pub shift_statistic: f64,
}

impl CalibratedReference {
    pub fn correct(&self, window: &CalibratedWindow) -> Result<Correction, Unsolved> {
        let events = window.weights.sum();
        let classes = self.prior.len() as f64;
        let resolution = 1.0 / events + if self.size > 0.0 { 1.0 / self.size } else { 0.0 };
        let sld =
            Likelihood { rows: &window.rows, weights: window.weights, prior: &self.prior }.maximise(None).checked()?;
        let distributions = ClassDistributions::new(self, window, &sld.shares);

        // Posteriors moved to the answer are the most informative statistic. The pivot stays a noise's
        // width off the boundary, where they would say nothing of a class.
        let pivot = (&sld.shares + 2.0 * resolution.sqrt() / classes) / &self.prior;
        let noise_weights = noise_weights(&sld.shares, events, &self.counts);
        let Moments { means, second, observed } = distributions.moments(&pivot, &noise_weights);
        let (corrected, covariance) = Statistic { means: &means, observed: &observed }.unmix(
            second,
            &noise_weights,
            &sld.shares,
            &self.counts,
        )?;

        let mean = window.mean();
        let second = gram(&window.rows, window.weights);
        Ok(Correction {
            plain: self.plain(window),
            unshifted: self.debiased(&mean),
            variance_from_events: 1.0 / (1.0 + events * (sld.shares.pow2() / &self.counts).sum()),
            shift_statistic: self.shift_statistic(&mean, &second, events)?,
            sld,
            corrected,
            covariance,
        })
    }

    /// A two-sample test of the mean posterior, in all classes at once or in any one. `second` is the window's Σ xxᵀ.
    fn shift_statistic(&self, uncorrected: &Array1<f64>, second: &Array2<f64>, events: f64) -> Result<f64, Unsolved> {
        let classes = uncorrected.len() as f64;
        let mean = (uncorrected * events + &self.prior * self.size) / (events + self.size);
        let change = uncorrected - &self.prior;
        let pooled = (&self.second + second) / (events + self.size) - outer(mean.view(), mean.view());
        // Posteriors sum to 1. The constant fills that direction, in which there is no change to test.
        let chance =
            (&pooled + &(Array2::<f64>::eye(uncorrected.len()) * 1e-12)) * (1.0 / events + 1.0 / self.prior_size);
        let together = change.dot(&Cholesky::new(&(&chance + chance.diag().sum()))?.solve(&change)?) / (classes - 1.0);
        let alone = (change.pow2() / chance.diag()).fold(0.0, |top: f64, &x| top.max(x)) / (4.0 * classes.ln());
        Ok(together.max(alone))
    }

    /// Pairs of classes whose mean posteriors differ by little, and by no more than chance.
    pub fn indistinguishable(&self) -> Vec<(usize, usize)> {
        let classes = self.prior.len();
        let empty = CalibratedWindow { rows: Array2::zeros((classes, 0)), weights: &Array1::zeros(0) };
        let distributions = ClassDistributions::new(self, &empty, &self.prior);
        let means = distributions.moments(&self.prior.recip(), &Array1::zeros(classes)).means;
        let mut pairs = Vec::new();
        for j in 0..classes {
            for i in 0..j {
                let right = means[[i, i]] + means[[j, j]];
                let wrong = means[[i, j]] + means[[j, i]];
                let chance = (4.0 / self.counts[i] + 4.0 / self.counts[j]).clamp(1e-3, 0.05);
                if (right - wrong).abs() / (right + wrong) < chance {
                    pairs.push((i, j));
                }
            }
        }
        pairs
    }
}
