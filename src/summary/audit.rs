//! Labelled copies of some of a pane's events.

use crate::model::event::Truth;
use crate::stored::{self, mirror};

/// Audit labels that a summary keeps. Beyond that, those with the lowest hash of their origin stay.
const ROWS: usize = 8_192;

#[derive(Clone, Debug)]
pub struct AuditRow {
    origin: u32,
    pub scores: Box<[f32]>,
    pub labels: Box<[u16]>,
    pub weight: Option<f64>,
}

mirror!(struct AuditRow as AuditRow { origin, scores, labels, weight });

#[derive(Clone, Debug, Default)]
pub struct Audits(Vec<AuditRow>);

mirror!(wrapper Audits as Vec<stored::AuditRow>);

impl Audits {
    pub(super) fn add(&mut self, scores: &[f64], truth: Truth, origin: u32) {
        let scores = scores.iter().map(|&score| score as f32).collect();
        self.0.push(AuditRow { origin, scores, labels: truth.labels.into(), weight: truth.weight });
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
        if self.0.len() > ROWS {
            self.0.sort_by_key(|row| row.origin);
            self.0.truncate(ROWS);
        }
    }

    /// Moves the rows out, in groups of about `bytes`.
    pub(super) fn drain(&mut self, bytes: usize) -> Vec<Self> {
        let step = (bytes * self.0.len() / self.bytes().max(1)).max(1);
        std::mem::take(&mut self.0).chunks(step).map(|rows| Self(rows.to_vec())).collect()
    }

    pub fn rows(&self) -> &[AuditRow] {
        &self.0
    }

    pub(super) fn fits(&self, width: usize) -> bool {
        self.0.iter().all(|row| row.scores.len() == width && row.labels.iter().all(|&label| usize::from(label) < width))
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.first().map_or(0, |row| self.0.len() * (size_of::<AuditRow>() + 6 * row.scores.len()))
    }
}
