//! Audit labels: true labels of a random sample of the events.
//!
//! They enter their window by prediction-powered inference (Angelopoulos et al., 2023): the mean
//! adjusted posterior of all events, plus its mean error on the labelled ones.

use std::collections::VecDeque;
use std::sync::Arc;

use ndarray::{Array1, Array2, Axis};

use crate::numeric::Unsolved;
use crate::numeric::kernels::weigh;
use crate::numeric::simplex::project;
use crate::quantify::correction::auto::IntervalEstimate;
use crate::quantify::methods::adjust::adjusted;
use crate::quantify::quantifier::{MethodEstimates, Quantifier};
use crate::quantify::reference::weights::{kish, relative};
use crate::stored::mirror;
use crate::summary::{AuditRow, Observation};

/// A sample is plainly not random if a random one would look so with a chance under e⁻¹².
const SURPRISE: f64 = 12.0;
/// The recent labels on which the estimator's error is measured: at most, and at least.
const RECENT: usize = 4_096;
const ENOUGH: usize = 50;

/// Whether a label's scores are numbers. Stored state may hold one whose scores are not.
pub(in crate::quantify) fn is_sound(row: &AuditRow) -> bool {
    row.scores.iter().all(|score| score.is_finite())
}

/// Audit labels of one single-label problem.
#[derive(Clone, Debug)]
pub struct AuditSample {
    scores: Array2<f64>,
    /// One line for each class: 1 where it is the true one.
    truth: Array2<f64>,
    weights: Array1<f64>,
    weighted: bool,
}

impl AuditSample {
    /// With a `label`, the two-class problem of that label of a multi-label task.
    pub fn of(rows: &[&AuditRow], label: Option<usize>) -> Self {
        let classes = if label.is_some() { 2 } else { rows.first().map_or(2, |row| row.scores.len()) };
        let table = |value: &dyn Fn(&AuditRow, usize) -> f64| {
            Array2::from_shape_fn((classes, rows.len()), |(class, row)| match (label, class) {
                (None, _) => value(rows[row], class),
                (Some(label), 0) => 1.0 - value(rows[row], label),
                (Some(label), _) => value(rows[row], label),
            })
        };
        Self {
            scores: table(&|row, class| f64::from(row.scores[class])),
            truth: table(&|row, class| f64::from(row.labels.contains(&(class as u16)))),
            weights: relative(rows.iter().map(|row| row.weight.unwrap_or(1.0))),
            weighted: rows.iter().any(|row| row.weight.is_some()),
        }
    }

    /// Whether the sample has no weights and its scores show that it was not drawn at random from events
    /// with these mean scores and decisions.
    ///
    /// By Hoeffding's bound for values in [0, 1], a mean this far off has a chance under e^(−m·KL).
    pub fn is_biased(&self, decided: &Array1<f64>, means: &Array1<f64>) -> bool {
        let own = Observation::of_rows(self.scores.clone(), Array1::ones(self.weights.len()));
        let divergence = |(&seen, &expected): (&f64, &f64)| {
            let term = |p: f64, q: f64| if p > 0.0 { p * (p / q.max(1e-9)).ln() } else { 0.0 };
            term(seen, expected) + term(1.0 - seen, 1.0 - expected)
        };
        let largest =
            own.decided.iter().zip(decided).chain(own.means.iter().zip(means)).map(divergence).fold(0.0, f64::max);
        !self.weighted && own.events * largest > SURPRISE + (means.len() as f64 / 2.0).ln()
    }

    /// Weighs the prediction-powered estimate against the model's own.
    pub fn revise(
        &self,
        answer: &MethodEstimates,
        quantifier: &Quantifier,
        observation: &Observation,
        deviate: f64,
    ) -> Result<IntervalEstimate, Unsolved> {
        let (events, size, classes) =
            (observation.events, kish(self.weights.iter().copied()), answer.weights.len() as f64);
        let (rows, share) = (adjusted(&answer.calibrated, &answer.weights), &self.weights / self.weights.sum());
        let errors = &self.truth - &quantifier.adjust(&self.scores, &answer.interval.shares);
        let bias = weigh(&errors, &share);
        let gap = weigh(&rows, &observation.weights) / events + &bias - &answer.interval.shares;

        // A small sample often shows no error at all, so the model's own expectation counts for ten rows.
        let seen = weigh(&(errors - bias.insert_axis(Axis(1))).pow2(), &share);
        let expected = weigh(&(&rows * &(1.0 - &rows)), &observation.weights) / events;
        let spread = (seen * size + expected * 10.0 + 1.0 / classes) / (size + 9.0);
        let noise = spread / size * (1.0 - size / events).max(1.0 / events);

        // Labels that contradict the model win.
        let own = &answer.interval.variance + 1e-18;
        let model = &own * ((gap.dot(&gap) - noise.sum()) / own.sum()).max(1.0);
        let gain = model.sum() / (model.sum() + noise.sum());
        Ok(IntervalEstimate::normal(
            project(&(gap * gain + &answer.interval.shares))?,
            model * (1.0 - gain).powi(2) + noise * gain.powi(2),
            deviate,
        ))
    }

    /// The estimator run on the sample itself: its error, and the variance that it expected.
    pub(in crate::quantify) fn trial(&self, quantifier: &Quantifier) -> Result<(Array1<f64>, Array1<f64>), Unsolved> {
        let weights = &self.weights * (kish(self.weights.iter().copied()) / self.weights.sum());
        let truth = weigh(&self.truth, &weights) / weights.sum();
        let interval = quantifier
            .answer(&Observation::of_rows(self.scores.clone(), weights), &crate::model::series::Series::All)?
            .interval;
        Ok((interval.shares - truth, interval.variance))
    }
}

/// Measures the estimator's real error on the most recent audit labels, whenever they came.
#[derive(Clone, Debug, Default)]
pub struct Auditor {
    recent: VecDeque<(Arc<str>, AuditRow)>,
    /// The stream's recent mean score for each class.
    stream: Vec<f64>,
    changed: bool,
    error: Vec<f64>,
    excess: Vec<f64>,
}

mirror!(struct Auditor as Auditor { recent, stream, changed, error, excess });

impl Auditor {
    pub fn add(&mut self, version: &Arc<str>, rows: &[AuditRow]) {
        let limit = rows.first().map_or(RECENT, |row| RECENT.min((1 << 20) / row.scores.len()));
        self.recent.extend(rows.iter().map(|row| (version.clone(), row.clone())));
        self.recent.drain(..self.recent.len().saturating_sub(limit));
        self.changed |= !rows.is_empty();
    }

    /// Takes note of a pane's mean scores, against which the labels are checked.
    pub fn see(&mut self, means: &[f64]) {
        let gain = if self.stream.is_empty() { 1.0 } else { 0.02 };
        self.stream.resize(means.len(), 0.0);
        self.stream.iter_mut().zip(means).for_each(|(known, seen)| *known += gain * (seen - *known));
    }

    /// Measures again if labels have come. Returns whether any had.
    pub fn assess(&mut self, models: &crate::quantify::models::Models) -> bool {
        if !std::mem::take(&mut self.changed) {
            return false;
        }
        let rows: Vec<_> = self.recent.iter().filter(|(version, row)| models.knows(version) && is_sound(row)).collect();
        // The labels may be of another hour than `stream`, so only a share that is far off tells.
        let far_off = |(class, stream): (usize, &f64)| {
            let mean = rows.iter().map(|(_, row)| f64::from(row.scores[class])).sum::<f64>() / rows.len() as f64;
            let odds = |share: f64| ((share + 0.01) / (1.01 - share)).ln();
            (odds(mean) - odds(*stream)).abs() > 1.5
        };
        let biased = rows.iter().all(|(_, row)| row.weight.is_none()) && self.stream.iter().enumerate().any(far_off);
        (self.error, self.excess) =
            if rows.len() < ENOUGH || biased { Default::default() } else { models.trial(&rows) };
        true
    }

    /// The estimate less the truth, class by class, once there are enough labels.
    pub fn error(&self) -> Option<&[f64]> {
        Some(&self.error[..]).filter(|error| !error.is_empty())
    }

    /// The variance that the intervals have been shown to lack. Empty if none is known.
    pub fn excess(&self) -> &[f64] {
        &self.excess
    }
}
