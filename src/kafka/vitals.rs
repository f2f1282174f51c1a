//! What the running stages tell the outside: counters, signs of life, and the board.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::now;
use crate::engine::board::Board;
use crate::model::event::Reason;
use crate::model::time::SECOND;

/// A stage that has not come round its loop for this long is stuck. Every call to Kafka times out sooner.
pub const STUCK_AFTER: Duration = Duration::from_secs(120);

/// What became of the input. Counted when its transaction commits.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub accepted: u64,
    pub filtered: u64,
    pub rejected: BTreeMap<Reason, u64>,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.accepted += other.accepted;
        self.filtered += other.filtered;
        other.rejected.iter().for_each(|(&reason, &count)| self.reject(reason, count));
    }

    pub fn reject(&mut self, reason: Reason, count: u64) {
        *self.rejected.entry(reason).or_default() += count;
    }
}

/// How one stage of one monitor is doing.
#[derive(Clone, Debug)]
pub struct Pulse {
    pub beat: Instant,
    /// Whether it is in its group and working.
    pub ready: bool,
    pub recoveries: u64,
    /// The partitions that it owns, and their records that it has yet to read.
    pub partitions: usize,
    pub lag: i64,
    pub paused: usize,
    pub tally: Tally,
}

#[derive(Clone, Debug, Default)]
pub struct Readings {
    /// By the stage's name.
    pub stages: BTreeMap<&'static str, Pulse>,
    /// Present while this instance estimates.
    pub board: Option<Arc<Board>>,
    pub windows_published: u64,
    /// Input records that were gone before they could be read.
    pub skipped: u64,
    /// Whether a changed reference could not be put in force.
    pub reference_broken: bool,
    /// Why the monitor has stopped for good.
    pub failure: Option<String>,
}

impl Readings {
    pub fn stage(&mut self, name: &'static str) -> &mut Pulse {
        let first = || Pulse {
            beat: Instant::now(),
            ready: false,
            recoveries: 0,
            partitions: 0,
            lag: 0,
            paused: 0,
            tally: Tally::default(),
        };
        self.stages.entry(name).or_insert_with(first)
    }

    pub fn is_ready(&self) -> bool {
        self.failure.is_none() && !self.stages.is_empty() && self.stages.values().all(|pulse| pulse.ready)
    }

    /// The stage that has been silent longest, and for how long.
    pub fn silence(&self) -> Option<(&'static str, Duration)> {
        let silences = self.stages.iter().map(|(&name, pulse)| (name, pulse.beat.elapsed()));
        silences.max_by_key(|silence| silence.1).filter(|_| self.failure.is_none())
    }
}

/// The readings of one monitor, shared between its stages and the HTTP server.
#[derive(Debug)]
pub struct Vitals {
    pub monitor: String,
    readings: Mutex<Readings>,
}

impl Vitals {
    pub fn new(monitor: &str) -> Self {
        Self { monitor: monitor.into(), readings: Mutex::default() }
    }

    pub fn lock(&self) -> MutexGuard<'_, Readings> {
        self.readings.lock()
    }
}

/// Lets a log line through once in ten seconds.
#[derive(Debug, Default)]
pub struct Throttle(AtomicI64);

impl Throttle {
    pub const fn new() -> Self {
        Self(AtomicI64::new(0))
    }

    pub fn admits(&self) -> bool {
        let now = now();
        self.0
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |last| {
                ((now - last).abs() >= 10 * SECOND).then_some(now)
            })
            .is_ok()
    }
}
