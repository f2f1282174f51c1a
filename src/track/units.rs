//! Arithmetic on shares that the trackers have in common.

use crate::model::record::Direction;
use crate::model::time::DAY;

/// How long the usual state of a stream is remembered: four weeks, and sixteen steps at least.
pub fn steps_remembered(step: f64) -> f64 {
    (28.0 * DAY as f64 / step).max(16.0)
}

/// What is kept of that state with each step of so many milliseconds.
pub fn fading(step: f64) -> f64 {
    1.0 - 1.0 / steps_remembered(step)
}

/// The standard deviation of one event's class: the size of a standard unit.
pub fn spread(share: f64) -> f64 {
    (share * (1.0 - share)).max(0.0).sqrt()
}

pub fn sign(direction: Direction) -> f64 {
    if direction == Direction::Up { 1.0 } else { -1.0 }
}

/// Shares, each with its floor, kept that far from 0 and 1. If they are `exclusive`, they are scaled to sum to 1.
pub fn lifted(shares: impl Iterator<Item = (f64, f64)>, exclusive: bool) -> Vec<f64> {
    let shares: Vec<f64> = shares.map(|(share, floor)| share.min(1.0 - floor).max(floor)).collect();
    let total: f64 = if exclusive { shares.iter().sum() } else { 1.0 };
    shares.iter().map(|share| share / total).collect()
}

/// The log-likelihood ratio of `alternative` to `null`, for each event of a reading with this share.
///
/// Toward even odds a reading's tail is a binomial's at most (Bennett, 1962). Toward 0 or 1 it is longer, since a
/// reading can pass them, and is taken to be normal.
pub fn log_likelihood_ratio(share: f64, alternative: f64, null: f64) -> f64 {
    if spread(alternative) < spread(null) {
        (alternative - null) * (share - (alternative + null) / 2.0) / spread(null).powi(2)
    } else {
        share * (alternative / null).ln() + (1.0 - share) * ((1.0 - alternative) / (1.0 - null)).ln()
    }
}

/// A share that is kept from nearing 0 or 1 more than twenty times as closely as `origin`.
pub fn within_reach(share: f64, origin: f64) -> f64 {
    share.clamp(origin / 20.0, 1.0 - (1.0 - origin) / 20.0)
}
