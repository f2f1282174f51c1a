//! A class's ordinary variance beyond sampling noise, octave by octave, in standard units.
//!
//! This is the Allan variance, each octave estimated by DerSimonian and Laird's moments. It sees only
//! the differences of neighbouring blocks of panes, so a step or a creep adds little to it.

use super::units::spread;
use crate::model::time::DAY;
use crate::stored::{self, mirror};

/// An octave remembers about 200 differences.
const KEEP: f64 = 1.0 - 1.0 / 200.0;
/// A squared difference counts for at most this many times its variance: three standard deviations.
const OUTLIER: f64 = 9.0;

/// The mean of some panes.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub share: f64,
    pub expected: f64,
    pub size: f64,
}

mirror!(struct Block as Block { share, expected, size });

#[derive(Clone, Debug, Default)]
struct Octave {
    /// A block waiting for its neighbour.
    pending: Option<Block>,
    count: f64,
    chi_square: f64,
    precision: f64,
    variance: f64,
    /// The variance of the mean of a block of this length.
    of_mean: f64,
}

mirror!(struct Octave as Octave { pending, count, chi_square, precision, variance, of_mean });

#[derive(Clone, Debug)]
pub struct ExcessVariance(Vec<Octave>);

mirror!(wrapper ExcessVariance as Vec<stored::Octave>);

impl ExcessVariance {
    pub fn new(pane: f64) -> Self {
        Self(vec![Octave::default(); ((DAY as f64 / 8.0 / pane).log2() + 1.0).clamp(8.0, 12.0) as usize])
    }

    /// About how many pairs of panes it has learned from.
    pub fn pairs(&self) -> f64 {
        self.0[0].count
    }

    /// Whether it knows enough to tell an outlier, which from then on teaches little.
    fn clips_outliers(&self) -> bool {
        self.pairs() >= 8.0
    }

    /// Learns from a pane as if it were no further out than an outlier, once it can tell how far that is.
    pub fn learn_clipped(&mut self, block: Block) {
        if self.clips_outliers() {
            let reach = (OUTLIER * (1.0 / block.size + self.over(1.0))).sqrt() * spread(block.expected);
            self.learn(Block { share: block.share.clamp(block.expected - reach, block.expected + reach), ..block });
        }
    }

    pub fn learn(&mut self, mut block: Block) {
        for level in 0..self.0.len() {
            let Some(other) = self.0[level].pending.take() else {
                self.0[level].pending = Some(block);
                break;
            };
            let error = (block.share - block.expected - other.share + other.expected) / 2.0;
            let noise = (1.0 / block.size + 1.0 / other.size) / 4.0;
            let size = block.size + other.size;
            let mean = |of: fn(&Block) -> f64| (of(&block) * block.size + of(&other) * other.size) / size;
            block = Block { share: mean(|block| block.share), expected: mean(|block| block.expected), size };
            let mut square = error * error / spread(block.share).max(spread(block.expected)).powi(2).max(1e-9);
            if self.clips_outliers() {
                square = square
                    .min(OUTLIER * (noise + self.0[level.saturating_sub(1)].variance.max(self.0[level].variance)));
            }
            let octave = &mut self.0[level];
            octave.count = KEEP * octave.count + 1.0;
            octave.chi_square = KEEP * octave.chi_square + square / noise;
            octave.precision = KEEP * octave.precision + 1.0 / noise;
            octave.variance =
                (octave.chi_square - octave.count - 2.0 * (2.0 * octave.count).sqrt()).max(0.0) / octave.precision;
        }

        // Octaves not yet seen, and those beyond the last, are taken for white noise.
        let mut variance = 0.0;
        for octave in &mut self.0 {
            variance = if octave.count > 0.0 { octave.variance } else { variance / 2.0 };
            octave.of_mean = variance;
        }
        for octave in self.0.iter_mut().rev() {
            variance += octave.of_mean;
            octave.of_mean = variance;
        }
    }

    /// The variance of the mean of so many panes.
    pub fn over(&self, panes: f64) -> f64 {
        let panes = panes.max(1.0);
        let last = self.0.len() - 1;
        let level = ((panes as u64).ilog2() as usize).min(last);
        let low = self.0[level].of_mean;
        let high = self.0[(level + 1).min(last)].of_mean;
        let part = (panes / (1 << level) as f64 - 1.0).min(1.0);
        (low + part * (high - low)) * ((1 << last) as f64 / panes).min(1.0)
    }
}
