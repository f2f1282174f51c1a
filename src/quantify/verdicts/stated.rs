//! Error rates that the user states, for events that carry a decision or a test result.

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis};

use crate::mistake;
use crate::model::classes::{Classes, PerClass, loose};
use crate::model::mistake::Mistake;
use crate::model::settings::Knowledge;
use crate::quantify::reference::labelled::LabelledRows;
use crate::quantify::reference::weights::EXACT;
use crate::quantify::verdicts::outcomes::rows_of;

/// The confusion matrix that the settings give in place of a reference.
#[derive(Clone, Debug)]
pub struct StatedConfusion {
    /// Column `c` is how often each class is decided when `c` is true. A last line beyond the classes is
    /// how often no class is.
    pub rates: Array2<f64>,
    /// The rows behind each column, where the user gave counts.
    pub counts: Array1<f64>,
}

impl StatedConfusion {
    /// `None` if the settings state no rates.
    pub fn of(knowledge: &Knowledge, classes: &Classes) -> Result<Option<Self>, Mistake> {
        let size = classes.count();
        let given: Vec<Vec<f64>> = match (&knowledge.confusion, knowledge.sensitivity.zip(knowledge.specificity)) {
            (Some(confusion), _) => resolve(confusion, classes).map_err(|mistake| mistake.at("confusion"))?,
            (None, Some(_)) if size != 2 => {
                return Err(mistake!(
                    "`sensitivity` and `specificity` describe two classes; for {size}, give `confusion`"
                ));
            }
            (None, Some((sensitivity, specificity))) => {
                let right = |class| if class == classes.positive() { sensitivity } else { specificity };
                vec![vec![right(0), 1.0 - right(0)], vec![1.0 - right(1), right(1)]]
            }
            (None, None) => return Ok(None),
        };
        let table = Array2::from_shape_fn((given[0].len(), size), |(outcome, truth)| given[truth][outcome]);
        let totals = table.sum_axis(Axis(0));
        let are_rates = totals.iter().all(|total| (total - 1.0).abs() < 0.021);
        let are_counts = table.iter().all(|count| count.fract() == 0.0) && totals.iter().all(|&total| total > 0.0);
        if table.iter().any(|&x| !(0.0..f64::INFINITY).contains(&x)) || !(are_rates || are_counts) {
            return Err(mistake!(
                "confusion: each row is one true class, and holds either counts or rates that sum to 1"
            ));
        }
        Ok(Some(Self {
            rates: &table / &totals,
            counts: if are_rates { Array1::from_elem(size, EXACT) } else { totals },
        }))
    }

    /// A reference that errs at exactly these rates.
    pub fn rows(&self) -> LabelledRows {
        let transposed = self.rates.t();
        let cells: Vec<_> = transposed.indexed_iter().filter(|(_, rate)| **rate > 0.0).collect();
        let outcomes: Vec<usize> = cells.iter().map(|((_, outcome), _)| *outcome).collect();
        LabelledRows {
            scores: rows_of(&outcomes, self.counts.len()),
            labels: cells.iter().map(|((truth, _), _)| *truth).collect(),
            weights: cells.iter().map(|(_, rate)| **rate).collect(),
        }
    }
}

/// For each true class, its values in class order, and then that for abstentions if the setting has them.
fn resolve(confusion: &PerClass<PerClass<f64>>, classes: &Classes) -> Result<Vec<Vec<f64>>, Mistake> {
    let mut rows = Vec::new();
    let mut abstention_names = Vec::new();
    for mut row in confusion.resolve(classes)? {
        // Only a row with one value too many has the column, so that a misspelt class is still a mistake.
        let abstentions = match &mut row {
            PerClass::Ordered(values) if values.len() == classes.count() + 1 => values.pop(),
            PerClass::Named(pairs) if pairs.len() == classes.count() + 1 => {
                let place = pairs.iter().position(|(name, _)| classes.find(name.as_bytes()).is_none());
                let pair = place.map(|place| pairs.remove(place));
                abstention_names.extend(pair.as_ref().map(|(name, _)| loose(name.as_bytes())));
                pair.map(|(_, value)| value)
            }
            _ => None,
        };
        let mut values = row.resolve(classes)?;
        values.extend(abstentions);
        rows.push(values);
    }
    if !rows.iter().map(Vec::len).all_equal() || !abstention_names.iter().all_equal() {
        return Err(mistake!("a column for verdicts that are no class must be in every row, under one name"));
    }
    Ok(rows)
}
