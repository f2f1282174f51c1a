//! The real error of the label-free estimate, measured on the most recent audit labels whenever they came.
//!
//! Each label is set against the trend of its own pane, plus the amount by which its event's score differs from that
//! pane's mean score. That amount is 0 on average and goes with the label, so it only takes noise away: the difference
//! estimator of Cassel, Särndal and Wretman (1976). Where the pane has expired, the trend is taken to have stood as far
//! from the mean score as it usually does for the label's model version.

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
/// The model versions whose usual offsets are kept: the ones seen last.
const VERSIONS: usize = 16;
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

/// The trend less one model version's mean scores, over the recent panes that hold the version.
#[derive(Clone, Debug)]
struct VersionOffsets {
    version: Arc<str>,
    offsets: Vec<f32>,
    events: f64,
}

mirror!(struct VersionOffsets as VersionOffsets { version, offsets, events });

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
    /// In the order in which they were last seen.
    versions: VecDeque<VersionOffsets>,
    changed: bool,
    error: AuditError,
}

mirror!(struct Auditor as Auditor { recent, usual, versions, changed, error });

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

    /// Takes note of one model version's `events` in the next pane.
    pub fn see_version(&mut self, version: &Arc<str>, level: &PaneLevel, events: f64) {
        let seen = level.offsets();
        if seen.is_empty() {
            return;
        }
        let position = self.versions.iter().position(|usual| usual.version == *version);
        let known = position.and_then(|position| self.versions.remove(position));
        let mut usual =
            known.unwrap_or_else(|| VersionOffsets { version: version.clone(), offsets: seen.clone(), events: 0.0 });
        usual.events = (1.0 - GAIN) * usual.events + events;
        let gain = (events / usual.events) as f32;
        for (usual, seen) in usual.offsets.iter_mut().zip(seen) {
            *usual += gain * (seen - *usual);
        }
        self.versions.push_back(usual);
        self.versions.drain(..self.versions.len().saturating_sub(VERSIONS));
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
                let expected = label.row.scores[class] + self.offsets_of(label).get(class).unwrap_or(usual_offset);
                f64::from(expected) - f64::from(label.row.labels.contains(&(class as u16)))
            };
            let differences: ndarray::Array1<f64> = labels.iter().map(difference).collect();
            let mean = differences.dot(&weights);
            error.values.push(mean);
            error.standard_errors.push((((differences - mean) * &weights).pow2().sum() + unseen).sqrt());
        }
        error
    }

    /// Those of its pane, or else those of its model version. Empty if neither is known.
    fn offsets_of<'a>(&'a self, label: &'a AuditLabel) -> &'a [f32] {
        if !label.offsets.is_empty() {
            return &label.offsets;
        }
        let usual = self.versions.iter().find(|usual| usual.version == label.version);
        usual.map_or(&[], |usual| &usual.offsets)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stored::{self, Mirror};

    #[test]
    fn labels_of_expired_panes_are_judged_by_their_own_model_version() {
        // The share is 20 % throughout, and the trend has it right. The newer model scores twice as high.
        let (older, newer): (Arc<str>, Arc<str>) = ("v1".into(), "v2".into());
        let mut auditor = Auditor::default();
        for (version, mean) in [(&older, 0.2), (&newer, 0.4)] {
            let level = PaneLevel { trend: vec![0.8, 0.2], mean_scores: vec![1.0 - mean, mean] };
            for _ in 0..100 {
                auditor.see(&level);
                auditor.see_version(version, &level, 1_000.0);
            }
        }
        let row = |index: u32| {
            let labels = vec![u16::from(index.is_multiple_of(5))];
            AuditRow::from_stored(stored::AuditRow { origin: index, scores: vec![0.8, 0.2], labels, weight: None })
        };
        auditor.add(&older, &(0..1_000).map(row).collect::<Vec<_>>(), &PaneLevel::default());
        assert!(auditor.assess());
        assert!(auditor.error().values[1].abs() < 1e-6, "{:?}", auditor.error());
    }
}
