//! The reference as it would look at another precision.
//!
//! Events are often logged with fewer decimals than the reference, or the other way round. That piles scores up at
//! round values, which is no drift. So the fit test also tries these forms of the reference.

use ndarray::{Array2, Axis, array};

use crate::quantify::reference::labelled::LabelledRows;

/// The steps of one to four decimals. With more, next to no score changes its bin.
const STEPS: [f64; 4] = [0.1, 0.01, 0.001, 0.0001];
/// With more classes, the histograms of the other forms would take too much memory.
const MOST_CLASSES: usize = 64;

/// Each form is some copies of the rows, which count alike.
pub fn other_precisions(rows: &LabelledRows) -> impl Iterator<Item = Vec<LabelledRows>> {
    let steps = if rows.classes() <= MOST_CLASSES { &STEPS[..] } else { &[] };
    // Scores pass through single precision.
    let is_own = |step: f64| rows.scores.iter().all(|&score| (rounded(score, step) - score).abs() < 1e-6);
    let coarser = steps.iter().take_while(|&&step| !is_own(step)).count();

    let fewer_decimals = steps[..coarser].iter().map(|&step| vec![rows.scores.mapv(|score| rounded(score, step))]);
    let own_step = steps.get(coarser).filter(|_| rows.classes() == 2);
    let unrounded = own_step.map(|step| vec![nudged(&rows.scores, -step / 4.0), nudged(&rows.scores, step / 4.0)]);
    fewer_decimals.chain(unrounded).map(|copies| copies.into_iter().map(|scores| with_scores(rows, scores)).collect())
}

fn rounded(score: f64, step: f64) -> f64 {
    (score / step).round() * step
}

fn with_scores(rows: &LabelledRows, scores: Array2<f64>) -> LabelledRows {
    let scores = &scores / &(scores.sum_axis(Axis(0)) + 1e-30);
    LabelledRows { scores, labels: rows.labels.clone(), weights: rows.weights.clone() }.binned()
}

/// Two classes' scores, moved a little, and back in where that would pass 0 or 1.
fn nudged(scores: &Array2<f64>, nudge: f64) -> Array2<f64> {
    (scores + &array![[-nudge], [nudge]]).mapv(|score| 1.0 - (1.0 - score.abs()).abs())
}
