//! Each event's scores, moved to its window's prevalence.

use itertools::izip;
use ndarray::{Array2, array};

use crate::quantify::models::Models;

impl Models {
    /// Events' scores, calibrated and moved to these shares: those of each event in turn.
    pub fn adjust(&self, version: &str, rows: &[&[f64]], shares: &[f64]) -> Vec<f64> {
        let quantifiers = &self.of(version).unwrap_or(self.newest()).quantifiers;
        let mut lines = Array2::from_shape_fn((shares.len(), rows.len()), |(class, row)| rows[row][class]);
        if self.multilabel {
            for (mut line, quantifier, share) in izip!(lines.rows_mut(), quantifiers, shares) {
                let pairs = Array2::from_shape_fn((2, rows.len()), |(class, row)| [1.0 - line[row], line[row]][class]);
                line.assign(&quantifier.adjust(&pairs, &array![1.0 - share, *share]).row(1));
            }
        } else {
            lines = quantifiers[0].adjust(&lines, &shares.to_vec().into());
        }
        lines.t().iter().copied().collect()
    }
}
