//! The test of whether verdicts prove that a class is there at all.

use ndarray::{Array1, Array2};

use crate::numeric::wilson_bound;
use crate::summary::Observation;

/// Whether the verdicts for a class could all be the errors of the other classes.
///
/// Few errors in a reference leave their rate far more uncertain upward than a normal interval says. So the
/// difference of the two rates gets Newcombe's (1998) interval, which is built from Wilson's bounds on each.
/// Column `c` of `rates` is how often each class is decided when `c` is true, as seen in `counts[c]` rows.
pub fn may_be_absent(
    class: usize,
    window: &Observation,
    shares: &Array1<f64>,
    rates: &Array2<f64>,
    counts: &Array1<f64>,
    deviate: f64,
) -> bool {
    let mut others = shares + 1e-12;
    others[class] = 0.0;
    others /= others.sum();
    let error_rate = rates.row(class).dot(&others);
    let rows = 1.0 / (others.pow2() / counts).sum();
    let seen = window.means[class];
    let upward = wilson_bound(error_rate, rows, deviate) - error_rate;
    let downward = seen - wilson_bound(seen, window.events, -deviate);
    seen - error_rate <= upward.hypot(downward)
}
