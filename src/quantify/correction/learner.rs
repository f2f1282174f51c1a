//! Learns a stream's drift from the stream itself.
//!
//! Panes are gathered into blocks that are large enough for a fit test, and the blocks' misfits are averaged with
//! fading weights. So what is learned depends little on the length of a pane.

use ndarray::Array1;

use super::drift::{Drift, ERRORS, Misfit};
use super::histograms::ClassHistograms;
use crate::stored::mirror;

/// The events for each bin in the first block, and in a full one. Blocks double from one to the other.
const FIRST_BLOCK: f64 = 10.0;
const FULL_BLOCK: f64 = 50.0;
/// What is kept of the past with each full block. Memories from 10 to 100 blocks do alike on real streams.
const LONG_MEMORY: f64 = 0.97;
const SHORT_MEMORY: f64 = 0.7;
/// A drift has ended once the last few blocks rule out this part of it. Lasting drifts vary far less.
const ENDED: f64 = 0.1;

/// The scores of one problem in a pane.
pub struct BinnedScores<'a> {
    pub reference: &'a ClassHistograms,
    /// Rows in each of the fit test's bins.
    pub counts: Array1<f64>,
}

/// The scores of one problem in the block that is being filled.
#[derive(Clone, Debug)]
struct BlockScores {
    counts: Array1<f64>,
    /// The same rows, by their estimated class.
    members: Array1<f64>,
}

mirror!(struct BlockScores as BlockScores { counts, members });

/// Weighted sums over the blocks' misfits.
#[derive(Clone, Copy, Debug, Default)]
struct PooledMisfit {
    weight: f64,
    excess: f64,
    variance_of_events: f64,
    error_of_reference: f64,
}

mirror!(struct PooledMisfit as PooledMisfit { weight, excess, variance_of_events, error_of_reference });

impl PooledMisfit {
    fn add(&mut self, misfit: &Misfit, weight: f64, memory: f64) {
        let keep = memory.powf(weight);
        self.weight = keep * self.weight + weight;
        self.excess = keep * self.excess + weight * misfit.excess;
        self.variance_of_events = keep * keep * self.variance_of_events + (weight * misfit.error_of_events).powi(2);
        self.error_of_reference = keep * self.error_of_reference + weight * misfit.error_of_reference;
    }

    /// The mean excess, moved by so many of its standard errors.
    fn bound(&self, errors: f64) -> f64 {
        let error = self.variance_of_events.sqrt().hypot(self.error_of_reference);
        ((self.excess + errors * error) / (self.weight + 1e-30)).max(0.0)
    }
}

/// The drift of one series from one reference.
#[derive(Clone, Debug, Default)]
pub struct DriftLearner {
    /// For each problem.
    block: Vec<BlockScores>,
    /// The weight of all earlier blocks, of which a full one has 1.
    blocks: f64,
    long: PooledMisfit,
    short: PooledMisfit,
    /// What the last block showed by itself.
    latest: f64,
}

mirror!(struct DriftLearner as DriftLearner { block, blocks, long, short, latest });

impl DriftLearner {
    /// Takes in a pane: for each problem, its scores and its estimated shares.
    pub fn add(&mut self, problems: &[BinnedScores], shares: &[Array1<f64>]) {
        let fits = |(block, pane): (&BlockScores, &BinnedScores)| block.counts.len() == pane.counts.len();
        if !self.block.iter().zip(problems).all(fits) {
            self.block.clear();
        }
        for (problem, (pane, shares)) in problems.iter().zip(shares).enumerate() {
            let members = shares * pane.counts.sum();
            match self.block.get_mut(problem) {
                Some(block) => {
                    block.counts += &pane.counts;
                    block.members += &members;
                }
                None => self.block.push(BlockScores { counts: pane.counts.clone(), members }),
            }
        }

        let rows = self.block[0].counts.sum();
        let full = FULL_BLOCK * self.block[0].counts.len() as f64;
        // Sums of sampling weights are a rounding away from whole numbers.
        if rows + 1e-6 >= full * self.blocks.clamp(FIRST_BLOCK / FULL_BLOCK, 1.0) {
            let weight = (rows / full).min(1.0);
            self.blocks += weight;
            self.close_block(problems, weight);
        }
    }

    /// Of several labels, the one that fits best counts: a label's prior shift spoils the fit of those that go with it.
    fn close_block(&mut self, problems: &[BinnedScores], weight: f64) {
        let misfits = self.block.drain(..).zip(problems).filter_map(|(block, problem)| {
            let shares = (block.members / block.counts.sum()).clamp(0.0, 1.0);
            problem.reference.misfit(&block.counts, &shares).ok()
        });
        let Some(misfit) = misfits.min_by(|a, b| a.excess.total_cmp(&b.excess)) else { return };
        self.latest = misfit.drift().shown;
        self.long.add(&misfit, weight, LONG_MEMORY);
        self.short.add(&misfit, weight, SHORT_MEMORY);
        if self.short.bound(ERRORS) < ENDED * self.long.bound(0.0) {
            self.long = PooledMisfit::default();
            self.short = PooledMisfit::default();
        }
    }

    /// `whole` is the whole stream's, if this is a segment. Its part is halved by each full block of the segment's own.
    pub fn drift(&self, whole: Option<Drift>) -> Drift {
        // One block's chi-square is too skewed for a pool's margin.
        let shown = if self.long.weight > 2.0 { self.long.bound(-ERRORS) } else { 0.0 };
        let mut drift = Drift { shown, likely: self.long.bound(0.0) };
        if let Some(whole) = whole {
            let borrowed = 0.5_f64.powf(self.blocks);
            // What the segment's own events rule out is not borrowed at all.
            let most = if self.long.weight > 2.0 { self.long.bound(ERRORS) } else { f64::INFINITY };
            drift.shown += borrowed * (whole.shown.min(most) - drift.shown);
            drift.likely += borrowed * (whole.likely.min(most) - drift.likely);
        }
        drift.max(Drift { shown: self.latest, likely: self.latest })
    }
}
