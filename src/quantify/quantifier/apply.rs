//! Running every method on one window of scores or verdicts, and flagging what is doubtful.

use std::collections::{BTreeMap, BTreeSet};

use ndarray::Array1;

use super::{MethodEstimates, Quantifier, check_means};
use crate::model::record::Flag;
use crate::model::settings::Method;
use crate::numeric::{Unsolved, finite};
use crate::quantify::calibration::Calibration;
use crate::quantify::correction::drift::{Drift, Misfit};
use crate::quantify::correction::prior_shift::Correction;
use crate::quantify::methods::interval::IntervalEstimate;
use crate::quantify::methods::quality::ExpectedConfusion;
use crate::quantify::methods::sld::Likelihood;
use crate::quantify::reference::weights::FEW;
use crate::quantify::verdicts::absence::may_be_absent;
use crate::quantify::verdicts::outcomes::{OutcomeCounts, VerdictPosteriors};
use crate::summary::Observation;

/// A share with more variance than this is `ill_conditioned`. One that is uniform from 0 to 1 has 1/12.
const VAGUE: f64 = 0.1;

/// What the stream has shown before a window, in one problem.
#[derive(Clone, Debug, Default)]
pub struct Past {
    pub drift: Drift,
    /// Whether that drift already allows for the window's own misfit.
    pub includes_window: bool,
    /// The long-run mean of the trend.
    pub usual: Option<Array1<f64>>,
}

impl Quantifier {
    /// Every method's estimate.
    pub fn estimate(&self, observation: &Observation, past: &Past) -> Result<MethodEstimates, Unsolved> {
        check_means(observation)?;
        match &self.calibration {
            Calibration::Verdicts(posteriors) => self.estimate_verdicts(posteriors, observation, past),
            _ => self.estimate_scores(observation, past),
        }
    }

    /// The drift that a window shows by itself.
    pub fn drift(&self, observation: &Observation) -> Result<Drift, Unsolved> {
        let window = self.window(observation);
        Ok(self.histograms().misfit(&self.histogram(observation, &window), &window.mean())?.drift())
    }

    fn estimate_scores(&self, observation: &Observation, past: &Past) -> Result<MethodEstimates, Unsolved> {
        let window = self.window(observation);
        let correction = self.calibrated.correct(&window)?;
        let misfit = self.histograms().misfit(&self.histogram(observation, &window), &correction.sld.shares)?;
        let drift = if past.includes_window { past.drift } else { past.drift.max(misfit.drift()) };
        let likelihood = match &self.textbook_prior {
            Some(prior) => Likelihood { rows: &observation.scores, weights: &observation.weights, prior },
            None => Likelihood { rows: &window.rows, weights: &observation.weights, prior: self.prior() },
        };
        let sld = match self.textbook_prior {
            Some(_) => likelihood.maximise(None).checked()?,
            None => correction.sld.clone(),
        };

        let mut interval = self.auto(&correction, drift, past.usual.as_ref())?;
        let mut methods = self.counting_methods(observation)?;
        methods.insert(Method::Sld, sld.shares);
        self.smooth(observation, &correction, likelihood, &mut interval, &mut methods)?;
        finite(&interval.variance)?;

        let flags = self.flags(observation, &misfit, &interval, sld.converged);
        let weights = self.weights(&interval.shares);
        let confusion = ExpectedConfusion::of(observation, &window.rows, &weights);
        Ok(MethodEstimates {
            interval,
            covariance: correction.covariance,
            methods,
            flags,
            weights,
            confusion,
            variance_from_events: correction.variance_from_events,
            calibrated: window.rows,
        })
    }

    /// The trusted part of the correction with a reference, the whole with stated rates, and SLD with only a prior.
    fn auto(
        &self,
        correction: &Correction,
        drift: Drift,
        usual: Option<&Array1<f64>>,
    ) -> Result<IntervalEstimate, Unsolved> {
        let mut interval = match (&self.pacc, &self.acc) {
            (Some(_), _) => correction.trusted(self.histograms(), drift, usual, self.deviate)?,
            (None, Some(_)) => correction.whole(self.histograms(), self.deviate)?,
            (None, None) => correction.unchecked(self.histograms(), self.deviate)?,
        };
        interval.merge_indistinguishable(&self.indistinguishable);
        Ok(interval)
    }

    /// CC, PCC, ACC and PACC, where each is allowed.
    fn counting_methods(&self, observation: &Observation) -> Result<BTreeMap<Method, Array1<f64>>, Unsolved> {
        let mut methods = BTreeMap::from([(Method::Cc, observation.decided.clone())]);
        if !self.is_stated() {
            methods.insert(Method::Pcc, observation.means.clone());
        }
        if let Some(acc) = &self.acc {
            methods.insert(Method::Acc, acc.solve(&observation.decided, None)?);
        }
        if let Some(pacc) = &self.pacc {
            methods.insert(Method::Pacc, pacc.solve(&observation.means, None)?);
        }
        Ok(methods)
    }

    fn flags(
        &self,
        observation: &Observation,
        misfit: &Misfit,
        interval: &IntervalEstimate,
        converged: bool,
    ) -> BTreeSet<Flag> {
        let is_vague = observation.events >= FEW && interval.variance.iter().any(|&variance| variance > VAGUE);
        let doubts = [
            (Flag::FewEvents, observation.events < FEW),
            (Flag::Sampled, observation.sampled),
            (Flag::NotConverged, !converged),
            (Flag::IllConditioned, is_vague || !self.indistinguishable.is_empty()),
            (Flag::PoorFit, misfit.is_poor()),
        ];
        let mut flags = self.flags.clone();
        flags.extend(doubts.into_iter().filter_map(|(flag, raised)| raised.then_some(flag)));
        flags
    }

    /// Events with an outcome that the reference lacks say nothing: they are taken to be like the others
    /// for the estimate, and could be of any class for the interval.
    fn estimate_verdicts(
        &self,
        posteriors: &VerdictPosteriors,
        observation: &Observation,
        past: &Past,
    ) -> Result<MethodEstimates, Unsolved> {
        let all = OutcomeCounts::of(observation);
        let informative = posteriors.informative(&all);
        let read = if informative.events() > 0.0 { informative.observation() } else { all.observation() };
        let mut estimates = self.estimate_scores(&read, past)?;
        self.allow_absence(&read, &mut estimates.interval);
        estimates.interval.allow_unknown(1.0 - informative.events() / all.events(), self.deviate);

        estimates.methods.insert(Method::Cc, all.verdict_shares().unwrap_or_else(|| observation.means.clone()));
        if let Some(mean_scores) = estimates.methods.get_mut(&Method::Pcc) {
            mean_scores.assign(&observation.means);
        }
        estimates.confusion = all.expected_confusion(posteriors, &estimates.weights);
        estimates.calibrated = self.calibrate(&observation.scores);
        Ok(estimates)
    }

    /// Lets the interval of each class reach 0 unless its verdicts prove that it is there.
    fn allow_absence(&self, window: &Observation, interval: &mut IntervalEstimate) {
        let Some(acc) = &self.acc else { return };
        let classes = interval.shares.len();
        for class in 0..classes {
            if may_be_absent(class, window, &interval.shares, &acc.means, self.counts(), self.deviate) {
                interval.lower[class] = 0.0;
                if classes == 2 {
                    interval.upper[1 - class] = 1.0;
                }
            }
        }
    }
}
