//! The real error of the label-free estimate, measured on the most recent audit labels whenever they came.
//!
//! Each label is set against the trend of its own pane, plus the amount by which its event's score differs from that
//! pane's mean score. That amount is 0 on average and goes with the label, so it only takes noise away: the difference
//! estimator of Cassel, Särndal and Wretman (1976).

use std::collections::VecDeque;
use std::sync::Arc;

use super::sample::is_sound;
use crate::quantify::reference::weights::{kish, relative};
use crate::stored::mirror;
use crate::summary::AuditRow;

/// The recent labels on which the error is measured: at most, and at least.
const RECENT: usize = 4_096;
const ENOUGH: usize = 50;
/// How much of its way to each pane the stream's usual level goes.
const GAIN: f64 = 0.02;
/// Labels without weights were not drawn at random if their mean score's odds are off by over e to this power, which is
/// 4.5 times. They may be of another hour than the stream's usual level, so less does not tell.
const BIASED_LOG_ODDS: f64 = 1.5;
/// An error widens the intervals once it is so many of its standard errors.
const SHOWN_ERRORS: f64 = 2.0;

/// What a pane of the whole stream was read as, for each class or label.
#[derive(Clone, Debug, Default)]
pub struct PaneLevel {
    pub trend: Vec<f64>,
    pub mean_scores: Vec<f64>,
}

mirror!(struct PaneLevel as PaneLevel { trend, mean_scores });

impl PaneLevel {
    fn offsets(&self) -> Vec<f32> {
        self.trend.iter().zip(&self.mean_scores).map(|(trend, mean)| (trend - mean) as f32).collect()
    }
}

#[derive(Clone, Debug)]
struct AuditLabel {
    /// The model version that scored its event.
    version: Arc<str>,
    row: AuditRow,
    /// Its pane's trend less its mean scores. Empty if that pane was not at hand.
    offsets: Vec<f32>,
}

mirror!(struct AuditLabel as AuditLabel { version, row, offsets });

/// The estimate less the truth, for each class or label.
#[derive(Clone, Debug, Default)]
pub struct AuditError {
    pub values: Vec<f64>,
    pub standard_errors: Vec<f64>,
}

mirror!(struct AuditError as AuditError { values, standard_errors });

/// The recent audit labels of the whole stream, and the error that they show.
#[derive(Clone, Debug, Default)]
pub struct Auditor {
    recent: VecDeque<AuditLabel>,
    /// The mean of the recent panes.
    usual: PaneLevel,
    changed: bool,
    error: AuditError,
}

mirror!(struct Auditor as Auditor { recent, usual, changed, error });

impl Auditor {
    pub fn add(&mut self, version: &Arc<str>, rows: &[AuditRow], pane: &PaneLevel) {
        let limit = rows.first().map_or(RECENT, |row| RECENT.min((1 << 19) / row.scores.len()));
        let label = |row: &AuditRow| AuditLabel { version: version.clone(), row: row.clone(), offsets: pane.offsets() };
        self.recent.extend(rows.iter().map(label));
        self.recent.drain(..self.recent.len().saturating_sub(limit));
        self.changed |= !rows.is_empty();
    }

    /// Takes note of the next pane.
    pub fn see(&mut self, pane: &PaneLevel) {
        for (usual, seen) in [(&mut self.usual.trend, &pane.trend), (&mut self.usual.mean_scores, &pane.mean_scores)] {
            if usual.is_empty() {
                usual.clone_from(seen);
            }
            for (usual, seen) in usual.iter_mut().zip(seen) {
                *usual += GAIN * (seen - *usual);
            }
        }
    }

    /// Measures again if labels have come. Returns whether it did.
    pub fn assess(&mut self) -> bool {
        if self.usual.trend.is_empty() || !std::mem::take(&mut self.changed) {
            return false;
        }
        let labels: Vec<_> = self.recent.iter().filter(|label| is_sound(&label.row)).collect();
        let can_tell = labels.len() >= ENOUGH && !self.look_biased(&labels);
        self.error = if can_tell { self.measure(&labels) } else { AuditError::default() };
        true
    }

    fn look_biased(&self, labels: &[&AuditLabel]) -> bool {
        if labels.iter().any(|label| label.row.weight.is_some()) {
            return false;
        }
        self.usual.mean_scores.iter().enumerate().any(|(class, &usual)| {
            let mean = labels.iter().map(|label| f64::from(label.row.scores[class])).sum::<f64>() / labels.len() as f64;
            (smoothed_logit(mean) - smoothed_logit(usual)).abs() > BIASED_LOG_ODDS
        })
    }

    fn measure(&self, labels: &[&AuditLabel]) -> AuditError {
        let weights = relative(labels.iter().map(|label| label.row.weight.unwrap_or(1.0)));
        let weights = &weights / weights.sum();
        // A few labels often hold no mistake at all, so the variance allows for one more.
        let unseen = kish(weights.iter().copied()).powi(-2);

        let mut error = AuditError::default();
        for (class, usual_offset) in self.usual.offsets().iter().enumerate() {
            let difference = |label: &&AuditLabel| {
                let expected = label.row.scores[class] + label.offsets.get(class).unwrap_or(usual_offset);
                f64::from(expected) - f64::from(label.row.labels.contains(&(class as u16)))
            };
            let differences: ndarray::Array1<f64> = labels.iter().map(difference).collect();
            let mean = differences.dot(&weights);
            error.values.push(mean);
            error.standard_errors.push((((differences - mean) * &weights).pow2().sum() + unseen).sqrt());
        }
        error
    }

    /// Empty until there are enough labels.
    pub fn error(&self) -> &AuditError {
        &self.error
    }

    /// The squared error of each class, as far as it is beyond the labels' own noise. Empty if no class's is.
    pub fn excess(&self) -> Vec<f64> {
        let each = self.error.values.iter().zip(&self.error.standard_errors);
        let shown = |(error, noise): (&f64, &f64)| match error.abs() > SHOWN_ERRORS * noise {
            true => error * error - noise * noise,
            false => 0.0,
        };
        let excess: Vec<f64> = each.map(shown).collect();
        if excess.iter().any(|&excess| excess > 0.0) { excess } else { Vec::new() }
    }
}

/// The log odds, kept finite at 0 and 1.
fn smoothed_logit(share: f64) -> f64 {
    ((share + 0.01) / (1.01 - share)).ln()
}
