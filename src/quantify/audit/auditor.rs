//! The estimator's real error, measured on the most recent audit labels whenever they came.

use std::collections::VecDeque;
use std::sync::Arc;

use itertools::Itertools;

use super::sample::{AuditSample, Trial, is_sound};
use crate::quantify::models::Models;
use crate::stored::mirror;
use crate::summary::AuditRow;

/// The recent labels on which the estimator's error is measured: at most, and at least.
const RECENT: usize = 4_096;
const ENOUGH: usize = 50;

/// An audit label, after the model version that scored its event.
type VersionedRow = (Arc<str>, AuditRow);

/// The recent audit labels of one series, and the error that they show.
#[derive(Clone, Debug, Default)]
pub struct Auditor {
    recent: VecDeque<VersionedRow>,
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
        for (known, seen) in self.stream.iter_mut().zip(means) {
            *known += gain * (seen - *known);
        }
    }

    /// Measures again if labels have come. Returns whether any had.
    pub fn assess(&mut self, models: &Models) -> bool {
        if !std::mem::take(&mut self.changed) {
            return false;
        }
        let rows: Vec<_> = self.recent.iter().filter(|(version, row)| models.knows(version) && is_sound(row)).collect();
        let can_tell = rows.len() >= ENOUGH && !self.look_biased(&rows);
        let trial = if can_tell { trial(models, &rows).unwrap_or_default() } else { Trial::default() };
        self.error = trial.error.to_vec();
        self.excess = excess_variance(&trial);
        true
    }

    /// The labels may be of another hour than `stream`, so only a mean score that is far off tells.
    fn look_biased(&self, rows: &[&VersionedRow]) -> bool {
        if rows.iter().any(|(_, row)| row.weight.is_some()) {
            return false;
        }
        self.stream.iter().enumerate().any(|(class, &stream)| {
            let mean = rows.iter().map(|(_, row)| f64::from(row.scores[class])).sum::<f64>() / rows.len() as f64;
            (smoothed_logit(mean) - smoothed_logit(stream)).abs() > 1.5
        })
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

/// The log odds, kept finite at 0 and 1.
fn smoothed_logit(share: f64) -> f64 {
    ((share + 0.01) / (1.01 - share)).ln()
}

/// Runs the estimator on labelled events of known versions, pooled by count. `None` if the solvers fail.
fn trial(models: &Models, rows: &[&VersionedRow]) -> Option<Trial> {
    let by_version = rows.iter().map(|(version, row)| (&**version, row)).into_group_map();
    let mut trials = Vec::new();
    for (version, of_version) in by_version.into_iter().sorted_by_key(|(version, _)| *version) {
        let mut by_problem = Vec::new();
        for (label, quantifier) in models.of(version)?.quantifiers.iter().enumerate() {
            let sample = AuditSample::of(&of_version, models.multilabel.then_some(label));
            by_problem.push(sample.trial(quantifier).ok()?);
        }
        let share = of_version.len() as f64 / rows.len() as f64;
        trials.push(Trial {
            error: models.gather(by_problem.iter().map(|trial| &trial.error)) * share,
            variance: models.gather(by_problem.iter().map(|trial| &trial.variance)) * share * share,
        });
    }
    trials.into_iter().reduce(|a, b| Trial { error: a.error + b.error, variance: a.variance + b.variance })
}

/// The variance that an interval must lack where the error is more than two of its standard errors.
/// Empty if no class's is.
fn excess_variance(trial: &Trial) -> Vec<f64> {
    let each = trial.error.iter().zip(&trial.variance);
    let excess: Vec<f64> = each
        .map(|(error, variance)| if error * error > 4.0 * variance { error * error - variance } else { 0.0 })
        .collect();
    if excess.iter().any(|&excess| excess > 0.0) { excess } else { Vec::new() }
}
