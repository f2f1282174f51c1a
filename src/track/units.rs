//! Arithmetic on shares that the trackers have in common.

/// The standard deviation of one event's class: the size of a standard unit.
pub fn spread(share: f64) -> f64 {
    (share * (1.0 - share)).max(0.0).sqrt()
}

/// Shares lifted to a floor, and scaled to sum to 1.
pub fn lifted(shares: impl Iterator<Item = (f64, f64)>) -> Vec<f64> {
    let shares: Vec<f64> = shares.map(|(share, floor)| share.max(floor)).collect();
    let total: f64 = shares.iter().sum();
    shares.iter().map(|share| share / total).collect()
}
