//! What every test of a reading has at hand, and what it may find.

use std::sync::Arc;

use super::candidates::Fields;
use super::records::{Extent, Records};
use super::trial::Trial;
use crate::model::classes::Classes;
use crate::model::mistake::Mistake;
use crate::model::path::Path;
use crate::model::reference::Reference;
use crate::model::settings::{Monitor, ScoreFields};

/// A reference, as what events are held against.
#[derive(Clone, Debug)]
pub struct Yardstick {
    /// Its rows, or a sample of them.
    pub rows: Reference,
    /// Where its scores were read from.
    pub answer: ScoreFields,
    /// Whether they speak of the positive class alone, so that its labels have shown which class that is.
    pub is_by_positive: bool,
}

/// Why a reading cannot be right.
#[derive(Clone, Debug)]
pub struct Doubt {
    /// What is wrong, and the setting that settles it.
    pub why: String,
    pub cure: Option<Cure>,
    /// Whether the user has set this very thing, and the records leave room for it to be right.
    pub is_overruled: bool,
    /// Whether it would be wrong to fall back on the verdicts beside these scores.
    pub rules_out_verdicts: bool,
}

/// A change of the settings under which the records fit.
#[derive(Clone, Debug, PartialEq)]
pub enum Cure {
    Classes(Vec<String>),
    Positive(String),
}

impl Doubt {
    pub(super) fn new(why: String) -> Self {
        Self { why, cure: None, is_overruled: false, rules_out_verdicts: false }
    }

    pub(super) fn overruled_if(self, is_overruled: bool) -> Self {
        Self { is_overruled, ..self }
    }
}

/// Examines trials of the same records.
pub struct Examiner<'a> {
    pub records: &'a dyn Records,
    pub fields: &'a Fields<'a>,
    pub classes: &'a Arc<Classes>,
    pub yardstick: Option<&'a Yardstick>,
    /// Where the settings say that the answer is.
    pub stated: &'a ScoreFields,
    pub labelled: bool,
    pub extent: Extent,
}

impl Examiner<'_> {
    pub fn run(&self, monitor: Monitor) -> Result<Trial, Mistake> {
        Trial::run(self.records, monitor, self.classes, self.labelled, self.extent)
    }

    /// The same trial, with the class at this path taken for each record's label.
    pub(super) fn labelled_by(&self, trial: &Trial, label: &Path) -> Result<Trial, Mistake> {
        let mut monitor = trial.monitor.clone();
        monitor.layout.label = Some(label.clone());
        monitor.layout.weight = None;
        Trial::run(self.records, monitor, self.classes, true, self.extent)
    }
}
