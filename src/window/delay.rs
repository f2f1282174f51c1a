//! How late the events of one series come, and so how long its detectors wait for a pane.
//!
//! An event's delay is how far the frontier, less `lateness`, was past the end of its pane when it arrived. Delays
//! are counted in geometric bins, period by period, where a period ends as the frontier passes a pane. The detectors
//! wait for a delay that is both common and recurring: neither a trickle nor one producer's flush holds them up.

use std::collections::{BTreeMap, VecDeque};

use itertools::Itertools;

use crate::model::time::{Millis, SECOND};
use crate::stored::mirror;

/// Bins for each doubling of the delay. A wait is then at most 19 % longer than it needs to be.
const BINS_IN_OCTAVE: f64 = 4.0;
/// So small a share of the events is a trickle. It cannot move a share of 10 % by twice the default `min_effect`.
const TRICKLE: f64 = 0.03;
/// A wait that is needed anyway is extended to the end of its source: over the next bins that hold this share.
const TAIL: f64 = 0.001;
/// A delay recurs if it was needed in so many of the last so many periods.
const RECURRENCES: usize = 3;
const PERIODS: usize = 48;
/// The pooled counts fade by this factor in each period, while they hold enough events to tell a trickle.
const FADE: f64 = 0.9;
const ENOUGH: f64 = 500.0;

/// Events by the bin of their delay. Bin 0 holds those that were in time.
type DelayCounts = BTreeMap<u16, f64>;

#[derive(Clone, Debug, Default)]
pub struct Delays {
    period: DelayCounts,
    pooled: DelayCounts,
    /// The bin that each of the last periods would have needed.
    needs: VecDeque<u16>,
    /// The bin that is waited for.
    awaited: u16,
}

mirror!(struct Delays as Delays { period, pooled, needs, awaited });

impl Delays {
    /// Counts events. A negative delay is in time.
    pub fn count(&mut self, delay: Millis, events: u64) {
        *self.period.entry(bin(delay)).or_default() += events as f64;
    }

    /// Ends a period in which the frontier moved by `stride`. Returns whether the wait has changed.
    pub fn end_period(&mut self, stride: Millis, pane_width: Millis) -> bool {
        let mut period = std::mem::take(&mut self.period);
        let Some(&longest) = period.keys().next_back() else { return false };
        // In a backlog, only the events near the start of a stride have the chance to be seen late.
        if let Some(in_time) = period.get_mut(&0) {
            *in_time *= (upper_edge(longest).max(pane_width) as f64 / stride as f64).min(1.0);
        }

        if self.needs.len() >= PERIODS {
            self.needs.pop_front();
        }
        self.needs.push_back(needed(&period));
        let recurring = self.needs.iter().copied().k_largest(RECURRENCES).last().unwrap_or(0);

        let fade = (ENOUGH / self.pooled.values().sum::<f64>()).clamp(FADE, 1.0);
        self.pooled.retain(|_, events| {
            *events *= fade;
            *events > ENOUGH * TAIL
        });
        for (bin, events) in period {
            *self.pooled.entry(bin).or_default() += events;
        }

        let before = self.awaited;
        self.awaited = needed(&self.pooled).min(recurring);
        self.awaited != before
    }

    pub fn wait(&self) -> Millis {
        upper_edge(self.awaited)
    }
}

fn bin(delay: Millis) -> u16 {
    match delay {
        ..0 => 0,
        0..SECOND => 1,
        _ => 2 + (BINS_IN_OCTAVE * (delay as f64 / SECOND as f64).log2()) as u16,
    }
}

/// The shortest wait that gets all the events of a bin.
fn upper_edge(bin: u16) -> Millis {
    match bin {
        0 => 0,
        _ => (SECOND as f64 * (f64::from(bin - 1) / BINS_IN_OCTAVE).exp2()).ceil() as Millis,
    }
}

/// The bin to wait for, so as to miss no more than a trickle.
fn needed(histogram: &DelayCounts) -> u16 {
    let total: f64 = histogram.values().sum();
    let mut missed = total;
    let mut needed = 0;
    for (&bin, &events) in histogram {
        let continues_source = needed > 0 && bin <= needed + 2 && events >= TAIL * total;
        if missed <= TRICKLE * total && !continues_source {
            break;
        }
        needed = bin;
        missed -= events;
    }
    needed
}
