//! The shares that a stream is taken to have while nothing tells otherwise.
//!
//! Those are the reference's, unless it was drawn by class. People resample toward balance, a reference as well as a
//! training set. So where the two disagree by much, the less balanced one is the natural one.

use ndarray::{Array1, Array2};

use crate::numeric::simplex::minimise;
use crate::quantify::reference::labelled::LabelledRows;

/// The root mean square of the shares' log ratios from which the two disagree: about threefold in a rare class of two.
/// Between periods of one stream they differ by less.
const FAR_APART: f64 = 0.75;
/// The same, for a reference that is known to be drawn by class.
const APART: f64 = 0.2;
/// Classes this near to equal in size were made so. By chance it takes millions of rows, or luck.
const EQUAL: f64 = 0.002;

/// `None` if nothing tells of them, as both the reference and the training set are balanced.
pub fn natural_shares(rows: &LabelledRows, shares: &Array1<f64>) -> Option<Array1<f64>> {
    let classes = shares.len() as f64;
    let is_balanced = shares.iter().all(|share| (share * classes - 1.0).abs() < EQUAL);
    let trained = training_shares(rows).filter(|trained| {
        let distance = ((trained / shares).ln().pow2().sum() / classes).sqrt();
        trained.dot(trained) > shares.dot(shares) && distance > if is_balanced { APART } else { FAR_APART }
    });
    trained.or_else(|| (!is_balanced).then(|| shares.clone()))
}

/// The shares at which the mean raw score is right: p = Mp, where column c of M is class c's mean score. For a
/// calibrated classifier they are those that it was trained at.
fn training_shares(rows: &LabelledRows) -> Option<Array1<f64>> {
    let errors = rows.class_sums(&rows.within()) - Array2::<f64>::eye(rows.classes());
    let squared = errors.t().dot(&errors);
    // The constant changes nothing on the simplex, and makes the matrix definite.
    let definite = &squared + squared.diag().sum() / rows.classes() as f64;
    let shares = minimise(&definite, &Array1::zeros(rows.classes())).ok()? + 1.0 / rows.weights.sum();
    Some(&shares / shares.sum())
}
