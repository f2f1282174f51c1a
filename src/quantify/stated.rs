//! Error rates that the user states, for events that carry a decision or a test result.

use ndarray::{Array1, Array2, Axis};

use super::correction::EXACT;
use super::labelled::Labelled;
use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::Mistake;
use crate::model::settings::Knowledge;

/// A confusion matrix.
#[derive(Clone, Debug)]
pub struct Stated {
    /// Column `c` is how often each class is decided when `c` is true.
    pub rates: Array2<f64>,
    /// The rows behind each column, where the user gave counts.
    pub counts: Array1<f64>,
}

impl Stated {
    /// `None` if the settings state no rates.
    pub fn of(knowledge: &Knowledge, classes: &Classes) -> Result<Option<Self>, Mistake> {
        let size = classes.count();
        let given: Vec<Vec<f64>> = match (&knowledge.confusion, knowledge.sensitivity.zip(knowledge.specificity)) {
            (Some(confusion), _) => {
                let rows =
                    confusion.resolve(classes).and_then(|rows| rows.iter().map(|row| row.resolve(classes)).collect());
                rows.map_err(|mistake| mistake.at("confusion"))?
            }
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
        let table = Array2::from_shape_fn((size, size), |(decided, truth)| given[truth][decided]);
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

    /// Column `d` is the posterior after the decision `d`, with all classes equally likely before.
    pub fn posteriors(&self) -> Array2<f64> {
        let lifted = &self.rates + 1e-12;
        (&lifted / &lifted.sum_axis(Axis(1)).insert_axis(Axis(1))).reversed_axes()
    }

    /// A reference that errs at exactly these rates.
    pub fn rows(&self) -> Labelled {
        let transposed = self.rates.t();
        let cells: Vec<_> = transposed.indexed_iter().filter(|(_, rate)| **rate > 0.0).collect();
        Labelled {
            scores: Array2::from_shape_fn((self.counts.len(), cells.len()), |(class, row)| {
                f64::from(cells[row].0.1 == class)
            }),
            labels: cells.iter().map(|((truth, _), _)| *truth).collect(),
            weights: cells.iter().map(|(_, rate)| **rate).collect(),
        }
    }
}
