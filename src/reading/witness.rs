//! Holds scores against the predicted class that stands beside them.

use super::describe::scores_place;
use super::examiner::{Doubt, Examiner};
use super::labels::{area_under_curve, order_by_decisions};
use super::trial::{Trial, holds_verdicts};
use crate::model::mistake::Mistake;
use crate::model::path::Path;

/// A decision that was made from a score follows it at least this well, as the area under the ROC curve, even
/// if the threshold varies.
const FOLLOWS: f64 = 0.9;
/// With fewer decisions of either class, that area says little.
const FEWEST: usize = 10;

impl Examiner<'_> {
    /// A field that names the predicted class, and the order in which the scores agree with it, if they do not now.
    pub(super) fn order_by_witness(&self, trial: &Trial) -> Result<Option<(Path, Vec<usize>)>, Mistake> {
        if trial.monitor.is_multilabel() {
            return Ok(None);
        }
        for path in self.fields.named_decisions() {
            if let Some(order) = order_by_decisions(&self.labelled_by(trial, &path)?.rows) {
                return Ok(Some((path, order)));
            }
        }
        Ok(None)
    }

    /// Whether a lone score is not what the decision beside it was made from.
    pub(super) fn of_unrelated_decision(&self, trial: &Trial) -> Result<Option<Doubt>, Mistake> {
        if !trial.is_lone() || holds_verdicts(&trial.rows) {
            return Ok(None);
        }
        let mut unrelated = None;
        for path in self.fields.predictions() {
            let rows = self.labelled_by(trial, &path)?.rows;
            let decided_first = (0..rows.rows()).filter(|&row| rows.label(row) == 0).count();
            if decided_first.min(rows.rows() - decided_first) < FEWEST {
                continue;
            }
            let area = area_under_curve(&rows);
            if area.max(1.0 - area) >= FOLLOWS {
                return Ok(None);
            }
            unrelated = unrelated.or(Some(path));
        }
        Ok(unrelated.map(|path| {
            let place = scores_place(&trial.monitor.layout.answer);
            let why = format!(
                "the class in `{path}` does not follow the score at {place}, so that seems not to be one class's \
                 probability; set `decision` to {path}, or `scores` to the probability"
            );
            Doubt { rules_out_verdicts: true, ..Doubt::new(why) }.overruled_if(self.stated.scores.is_some())
        }))
    }
}
