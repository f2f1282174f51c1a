//! Notices a table that has a row for each class of each event, as SQL's `UNNEST` makes.

use std::sync::Arc;

use itertools::Itertools;

use super::examiner::{Doubt, Examiner};
use super::records::Extent;
use super::trial::Trial;
use crate::model::classes::Classes;
use crate::model::mistake::Mistake;
use crate::model::settings::{Monitor, ScoreFields};

/// So many runs of rows do not all look like one event's by chance.
const FEWEST_RUNS: usize = 20;
/// How far from 1 the rounded scores of one event may sum.
const ROUNDING: f64 = 0.02;
/// A model that leaves classes out sends no more than this many.
const LONGEST_CUT: usize = 10;

impl Examiner<'_> {
    /// Whether a column of numbers holds each event's scores in consecutive rows.
    pub(super) fn of_long_form(&self) -> Result<Option<Doubt>, Mistake> {
        // With two classes, any one number is read as it is.
        let any_two = Arc::new(Classes::new(vec!["absent".into(), "present".into()], None)?);
        let classes = self.classes.count();
        for path in self.fields.score_columns() {
            let mut monitor = Monitor::default();
            monitor.layout.answer = ScoreFields::at(path.clone());
            let trial = Trial::run(self.records, monitor, &any_two, false, Extent::First)?;
            let numbers = trial.scores().map(|scores| scores[1]).collect_vec();
            let is_cut = (2..classes.min(LONGEST_CUT + 1)).any(|length| are_the_best_few(&numbers, length));
            if trial.is_varied() && (are_whole(&numbers, classes) || is_cut) {
                return Ok(Some(Doubt::new(format!(
                    "the scores in `{path}` add up over consecutive rows, so each row is one class of an event; pivot \
                     them to one row for each event, with a column for each class (`score_columns`)"
                ))));
            }
        }
        Ok(None)
    }
}

fn are_whole(numbers: &[f64], length: usize) -> bool {
    let mut runs = numbers.chunks_exact(length);
    runs.len() >= FEWEST_RUNS && runs.all(|run| (run.iter().sum::<f64>() - 1.0).abs() <= ROUNDING)
}

/// Whether each run falls and sums to at most 1. A file that is sorted by score does too, so the whole must not fall.
fn are_the_best_few(numbers: &[f64], length: usize) -> bool {
    let falls = |numbers: &[f64]| numbers.is_sorted_by(|a, b| a >= b);
    let runs = numbers.chunks_exact(length);
    let rises = runs.clone().tuple_windows().filter(|(run, next)| run[length - 1] < next[0]).count();
    rises >= FEWEST_RUNS && runs.into_iter().all(|run| falls(run) && run.iter().sum::<f64>() <= 1.0 + ROUNDING)
}
