//! The ordinal methods: ACC, PACC, SLD and `auto` under the penalty of `methods::ordinal`.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2};

use super::{OrdinalPenalty, Quantifier};
use crate::model::settings::Method;
use crate::numeric::Unsolved;
use crate::numeric::kernels::gram;
use crate::numeric::simplex::project;
use crate::quantify::correction::prior_shift::Correction;
use crate::quantify::methods::gls::{Statistic, noise_weights};
use crate::quantify::methods::interval::IntervalEstimate;
use crate::quantify::methods::sld::Likelihood;
use crate::quantify::reference::labelled::LabelledRows;
use crate::summary::Observation;

impl Quantifier {
    /// In an ordinal task, adds the ordinal methods and smooths `auto` too.
    pub(super) fn smooth(
        &self,
        observation: &Observation,
        correction: &Correction,
        likelihood: Likelihood,
        interval: &mut IntervalEstimate,
        methods: &mut BTreeMap<Method, Array1<f64>>,
    ) -> Result<(), Unsolved> {
        let (Some(acc), Some(pacc)) = (&self.acc, &self.pacc) else { return Ok(()) };
        let auto = match &self.ordinal_penalty {
            OrdinalPenalty::None => return Ok(()),
            OrdinalPenalty::Fixed(penalty) => {
                methods.insert(Method::OrdinalAcc, acc.solve(&observation.decided, Some(penalty))?);
                methods.insert(Method::OrdinalPacc, pacc.solve(&observation.means, Some(penalty))?);
                methods.insert(Method::OrdinalSld, likelihood.maximise(Some(penalty)).checked()?.shares);
                // `auto` moves as far as the penalty moves SLD.
                project(&(&interval.shares + &methods[&Method::OrdinalSld] - &methods[&Method::Sld]))?
            }
            OrdinalPenalty::Chosen(smoother, reference) => {
                let guess = &correction.sld.shares;
                let noise_weights = noise_weights(guess, observation.events, self.counts());

                let decisions = Statistic { means: &acc.means, observed: &observation.decided };
                let second = Array2::from_diag(&acc.means.dot(&noise_weights));
                let (_, covariance) = decisions.unmix(second, &noise_weights, guess, self.counts())?;
                let covariance = covariance * correction.variance_from_events;
                methods.insert(Method::OrdinalAcc, smoother.smooth(&methods[&Method::Acc], &covariance)?);

                let scores = Statistic { means: &pacc.means, observed: &observation.means };
                let second = second_moment(reference, &noise_weights);
                let (_, covariance) = scores.unmix(second, &noise_weights, guess, self.counts())?;
                let covariance = covariance * correction.variance_from_events;
                methods.insert(Method::OrdinalPacc, smoother.smooth(&methods[&Method::Pacc], &covariance)?);

                let covariance = &correction.covariance * correction.variance_from_events;
                methods.insert(Method::OrdinalSld, smoother.smooth(&methods[&Method::Sld], &covariance)?);
                smoother.smooth(&interval.shares, &covariance)?
            }
        };
        interval.move_to(auto);
        Ok(())
    }
}

/// Σ noise_weight꜀ · E꜀[xxᵀ] of the raw scores.
fn second_moment(reference: &LabelledRows, noise_weights: &Array1<f64>) -> Array2<f64> {
    let of_rows: Array1<f64> = reference.labels.iter().map(|&label| noise_weights[label]).collect();
    gram(&reference.scores, &(reference.within() * of_rows))
}
