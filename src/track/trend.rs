//! The trend: interacting local-level Kalman filters for each class (Blom and Bar-Shalom, 1988).
//!
//! One filter expects a jump, and the others drift so as to remember more or fewer panes. They are
//! mixed by how well each has predicted, which is how the smoothing adapts.

use itertools::izip;

use super::units::{lifted, spread};
use crate::quantify::estimate::reading::{ReadPane, Reading};
use crate::stored::mirror;

/// For each filter: the panes that it remembers (none for the jump), and the chance a pane of a switch to it.
/// These and `JUMP` are fitted on the steady, waving and stepping streams of docs/accuracy.md.
const FILTERS: [(Option<f64>, f64); 5] =
    [(None, 1e-3), (Some(3.0), 1e-3), (Some(10.0), 2e-3), (Some(30.0), 2e-3), (Some(1_000.0), 4e-3)];
const SWITCH: f64 = 1e-2;
/// The variance of a jump, in standard units.
const JUMP: f64 = 0.09;
/// A step is beyond doubt from so many of its standard errors.
const CERTAIN: f64 = 5.0;

#[derive(Clone, Copy, Debug)]
struct Filter {
    mean: f64,
    variance: f64,
    weight: f64,
}

mirror!(struct Filter as Filter { mean, variance, weight });

#[derive(Clone, Debug, Default)]
pub struct Trend {
    /// Above 0 and under 1. Empty before the first pane.
    pub level: Vec<f64>,
    banks: Vec<[Filter; FILTERS.len()]>,
}

mirror!(struct Trend as Trend { level, banks });

impl Trend {
    pub fn new(shares: &[f64], exclusive: bool) -> Self {
        let level = lifted(shares.iter().map(|&share| (share, 1e-6)), exclusive);
        let bank = |&mean: &f64| FILTERS.map(|(_, chance)| Filter { mean, variance: 1.0, weight: chance / SWITCH });
        Self { banks: level.iter().map(bank).collect(), level }
    }

    /// `gap` is the time since the last pane, in panes.
    pub fn update(&mut self, pane: &ReadPane, gap: f64, exclusive: bool) {
        // Tiny panes count as parts of one pane of 100 events.
        let part = (pane.evidence.events / 100.0).min(1.0);
        let classes = self.level.len() as f64;
        let least = pane.evidence.least_shares();
        let each = izip!(&mut self.banks, &pane.readings, &self.level, least).map(|(bank, reading, &level, least)| {
            interact(bank, (-gap * part * SWITCH).exp());
            observe(bank, *reading, level, part, gap);
            // A share well under its own error is not known to be that small.
            let error = bank.iter().map(|filter| filter.variance).fold(f64::MAX, f64::min).sqrt();
            (
                bank.iter().map(|filter| filter.weight * filter.mean).sum(),
                (0.3 * error).max(least).clamp(1e-6, 0.5 / classes),
            )
        });
        self.level = lifted(each, exclusive);
    }
}

/// Lets each filter take over from the mixture, as far as a switch to it is likely.
fn interact(bank: &mut [Filter], stay: f64) {
    let mean: f64 = bank.iter().map(|filter| filter.weight * filter.mean).sum();
    let variance: f64 =
        bank.iter().map(|filter| filter.weight * (filter.variance + (filter.mean - mean).powi(2))).sum();
    for (filter, (_, chance)) in bank.iter_mut().zip(FILTERS) {
        let entering = (1.0 - stay) * chance / SWITCH;
        filter.weight = stay * filter.weight + entering;
        let new = entering / filter.weight;
        filter.variance += new * (variance - filter.variance + (1.0 - new) * (mean - filter.mean).powi(2));
        filter.mean += new * (mean - filter.mean);
    }
}

fn observe(bank: &mut [Filter], reading: Reading, level: f64, part: f64, gap: f64) {
    let share = reading.share();
    let unit = spread(level).powi(2);
    // Judged by the noise half-way to the reading, one member of a rare class is not a jump, and a whole pane of them is.
    let half_way = unit.max(spread(((level + share) / 2.0).clamp(0.0, 1.0)).powi(2));
    // Jumps have a heavy tail: one that is beyond doubt is taken at its own size. For any other reading the gains must
    // not depend on it, or thin panes would be averaged with a bias.
    let step = (share.clamp(0.0, 1.0) - level).powi(2);
    let is_certain = step > CERTAIN.powi(2) * half_way / reading.size;
    let jump = if is_certain { step.max(part * JUMP * half_way) } else { part * JUMP * unit };
    let noise = if is_certain { half_way } else { unit } / reading.size;
    for (filter, (memory, _)) in bank.iter_mut().zip(FILTERS) {
        filter.variance += memory.map_or(jump, |memory| gap * (part / memory).powi(2) * noise);
        let error = share - filter.mean;
        let total = filter.variance + half_way / reading.size;
        filter.weight = filter.weight.ln() - (total.ln() + error * error / total) / 2.0;
        let gain = filter.variance / (filter.variance + noise);
        filter.mean += gain * error;
        filter.variance *= 1.0 - gain;
    }
    let top = bank.iter().map(|filter| filter.weight).fold(f64::MIN, f64::max);
    for filter in bank.iter_mut() {
        filter.weight = (filter.weight - top).exp();
    }
    let total: f64 = bank.iter().map(|filter| filter.weight).sum();
    for filter in bank {
        filter.weight /= total;
    }
}
