//! A pane as the trackers read it: for each class or label, a share and the effective number of events behind it.
//!
//! The share is that of `correction::auto`, so that trends and alerts are on the windows' scale. Only the shrinking
//! against chance is left out, since the trackers average many panes.

use std::sync::Arc;

use itertools::izip;
use ndarray::Array1;

use super::evidence::{Evidence, ProblemEvidence, VersionEvidence};
use crate::model::limits;
use crate::numeric::kernels::{mix, weigh};
use crate::quantify::correction::auto::Ends;
use crate::quantify::correction::drift::{Drift, VersionDrift};
use crate::quantify::correction::histograms::slope_of_trusted;
use crate::quantify::correction::learner::DriftLearner;
use crate::stored::mirror;

/// A pane's own estimate is taken if it is so many standard errors from 0 and 1, or from the trend.
const CLEAR: f64 = 5.0;
/// A class's efficiency is learned from about so many of its members.
const EFFICIENCY_MEMORY: f64 = 30.0;
/// Trust is judged on about so many events, or on the pane if it has more or has jumped.
const TRUST_MEMORY: f64 = 300.0;

/// One class in one pane. In a small pane, the share may lie outside [0, 1].
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub ends: Ends,
    pub trust: f64,
    /// So many true labels would say as much.
    pub size: f64,
    /// The share at which that size holds.
    pub level: f64,
}

impl Reading {
    pub fn share(&self) -> f64 {
        self.ends.at(self.trust)
    }
}

/// A pane with its readings.
pub struct ReadPane<'a> {
    pub evidence: &'a Evidence<'a>,
    pub readings: Vec<Reading>,
    /// As `evidence.versions`, with this pane included.
    pub drifts: Vec<VersionDrift>,
}

impl ReadPane<'_> {
    /// For each class, how far a correction to these shares is now trusted.
    pub fn trusts(&self, corrected: &[f64]) -> Vec<f64> {
        let drift = self.drifts[0].drift.shown;
        let classes = self.evidence.own_classes().len();
        let problems = self.evidence.main().binned.iter().zip(self.evidence.models.by_problem(corrected));
        let trusts = problems.map(|(binned, shares)| binned.reference.trust(drift, &shares.clamp(0.0, 1.0)));
        trusts.flat_map(|trust| std::iter::repeat_n(trust, classes)).collect()
    }
}

/// What it takes from a series' past to read its next pane.
#[derive(Clone, Debug, Default)]
pub struct PaneReader {
    /// An event's information on each class, over that of a true label.
    efficiency: Vec<f64>,
    /// The corrected shares of the recent events.
    recent: Vec<f64>,
    /// By [`Model::identity`](crate::quantify::models::Model::identity), the newest last.
    learners: Vec<(Arc<str>, DriftLearner)>,
}

mirror!(struct PaneReader as PaneReader { efficiency, recent, learners });

impl PaneReader {
    /// Reads the next pane. `trend` is that before it, and `whole` has the whole stream's drifts, if this is a segment.
    pub fn read<'a>(&mut self, evidence: &'a Evidence, trend: &[f64], whole: &[VersionDrift]) -> ReadPane<'a> {
        let readings = self.correct(evidence, trend);
        let corrected: Vec<f64> = readings.iter().map(|reading| reading.ends.corrected).collect();
        let shares = evidence.models.by_problem(&corrected);
        let drifts = evidence.versions.iter().map(|version| self.learn_drift(version, &shares, whole)).collect();

        if self.recent.is_empty() {
            self.recent = trend.to_vec();
        }
        let is_far = |(reading, recent): (&Reading, &f64)| {
            let variance = reading.level * (1.0 - reading.level) / reading.size;
            (reading.ends.corrected - recent).powi(2) > CLEAR.powi(2) * variance
        };
        let has_jumped = evidence.is_solved() && readings.iter().zip(&self.recent).any(is_far);
        let gain = if has_jumped { 1.0 } else { 1.0 - (-evidence.events / TRUST_MEMORY).exp() };
        for (recent, corrected) in self.recent.iter_mut().zip(corrected) {
            *recent += gain * (corrected - *recent);
        }

        let mut pane = ReadPane { evidence, readings, drifts };
        let trusts = pane.trusts(&self.recent);
        for (reading, trust, &efficiency) in izip!(&mut pane.readings, trusts, &self.efficiency) {
            reading.trust = trust;
            // `plain` is less noisy than labels, but one event can move it as far, and the tests go by binomial tails.
            reading.size = (reading.size / steepness(trust, efficiency).powi(2)).min(evidence.events);
        }
        regress_labels(&mut pane);
        pane
    }

    /// The readings at full trust.
    fn correct(&mut self, evidence: &Evidence, trend: &[f64]) -> Vec<Reading> {
        self.efficiency.resize(trend.len(), 0.5);
        let mut efficiencies = self.efficiency.iter_mut();
        let mut readings = Vec::with_capacity(trend.len());
        for (problem, level) in evidence.problems.iter().zip(evidence.models.by_problem(trend)) {
            let slopes = LikelihoodSlopes::at(problem, &level);
            for (class, efficiency) in evidence.own_classes().zip(&mut efficiencies) {
                readings.push(correct_class(problem, &slopes, class, level[class], efficiency));
            }
        }
        readings
    }

    fn learn_drift(
        &mut self,
        version: &VersionEvidence,
        shares: &[Array1<f64>],
        whole: &[VersionDrift],
    ) -> VersionDrift {
        let reference = &version.model.identity;
        let known = self.learners.iter().position(|(each, _)| each == reference);
        let (_, mut learner) = known.map(|position| self.learners.remove(position)).unwrap_or_default();
        learner.add(&version.binned, shares);
        let drift = learner.drift(Drift::among(whole, reference));
        self.learners.push((reference.clone(), learner));
        if self.learners.len() > limits::VERSIONS {
            self.learners.remove(0);
        }
        VersionDrift { version: version.name.clone(), reference: reference.clone(), drift }
    }
}

/// The derivatives of a pane's log-likelihood as each class moves alone, the others keeping their proportions.
struct LikelihoodSlopes {
    gradient: Array1<f64>,
    information: Array1<f64>,
}

impl LikelihoodSlopes {
    /// A row's slope in class c is (r − 1) / (1 − level꜀), where r is its ratio for c over its ratio for the mix.
    fn at(problem: &ProblemEvidence, level: &Array1<f64>) -> Self {
        let scale = mix(&problem.ratios, level.view()).recip();
        let events = problem.weights.sum();
        let first = weigh(&problem.ratios, &(&problem.weights * &scale));
        let second = weigh(&problem.ratios.pow2(), &(&problem.weights * scale.pow2()));
        let others = 1.0 - level;
        Self { gradient: (&first - events) / &others, information: (second - 2.0 * first + events) / others.pow2() }
    }
}

/// One Fisher-scoring step from the trend. That is linear in the rows, so tiny panes and rare classes average without
/// the boundary bias of a pane's own estimate. Where there is no such bias, or after a jump, the own one is better.
fn correct_class(
    problem: &ProblemEvidence,
    slopes: &LikelihoodSlopes,
    class: usize,
    level: f64,
    efficiency: &mut f64,
) -> Reading {
    let events = problem.weights.sum();
    let label_variance = level * (1.0 - level);
    let mut sized_at = level;
    let mut size = events * *efficiency;
    let mut corrected = level + slopes.gradient[class] * label_variance / size;

    // Learned after use, so that it does not bias the step.
    let seen = (slopes.information[class] * label_variance / events).max(1e-3);
    let gain = 1.0 / (1.0 + EFFICIENCY_MEMORY / (events * label_variance));
    *efficiency = (*efficiency + gain * (seen - *efficiency)).min(1.0);

    if let Some(solved) = &problem.solved {
        let share = solved.shares[class];
        let margin = CLEAR * solved.variances[class].sqrt();
        let is_inside = share.min(1.0 - share) > margin;
        if is_inside || (share - level).abs() > margin {
            corrected = share;
            sized_at = if is_inside { share } else { (share + level) / 2.0 };
            size = sized_at * (1.0 - sized_at) / solved.variances[class];
        }
    }
    Reading { ends: Ends { plain: problem.plain[class], corrected }, trust: 1.0, size, level: sized_at }
}

/// How far a reading moves with the corrected share. `plain` moves by the efficiency, and trust itself grows with the
/// correction.
fn steepness(trust: f64, efficiency: f64) -> f64 {
    efficiency + (1.0 - efficiency) * slope_of_trusted(trust)
}

/// Corrects each label by the others, as a window's estimate is.
fn regress_labels(pane: &mut ReadPane) {
    let Some(regression) = &pane.evidence.main().model.regression else { return };
    let shares = pane.readings.iter().map(Reading::share).collect();
    let steps = regression.steps(&shares, &pane.evidence.mean_scores, pane.evidence.events);
    for (reading, step) in pane.readings.iter_mut().zip(steps) {
        reading.ends = reading.ends + Ends::both(step);
    }
}
