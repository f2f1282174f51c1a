//! What the running stages tell the outside: counters, signs of life, and the board.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::settings_hash::settings_hash;
use crate::engine::board::Board;
use crate::model::classes::Classes;
use crate::model::rejection::Reason;
use crate::model::settings::Monitor;
use crate::model::time::Millis;

/// A stage that has not come round its loop for this long is stuck. Every call to Kafka times out sooner.
pub const STUCK_AFTER: Duration = Duration::from_secs(120);

/// What became of the input. Counted when its transaction commits.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub accepted: u64,
    pub filtered: u64,
    pub rejected: BTreeMap<Reason, u64>,
    /// Records that were deleted before they were read, or could not be read.
    pub skipped: u64,
    /// Times that the topic turned out to have been made again.
    pub topics_recreated: u64,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.accepted += other.accepted;
        self.filtered += other.filtered;
        for (&reason, &count) in &other.rejected {
            self.reject(reason, count);
        }
        self.skipped += other.skipped;
        self.topics_recreated += other.topics_recreated;
    }

    pub fn reject(&mut self, reason: Reason, count: u64) {
        *self.rejected.entry(reason).or_default() += count;
    }
}

/// How one stage of one monitor is doing.
#[derive(Clone, Debug)]
pub struct StageStatus {
    pub heartbeat: Instant,
    /// Whether it is in its group and working.
    pub ready: bool,
    pub recoveries: u64,
    /// Those of them that were for a partition which delivered nothing.
    pub stalls: u32,
    /// The partitions that it owns, and their records that it has yet to read.
    pub partitions: usize,
    pub lag: i64,
    pub paused: usize,
    pub tally: Tally,
}

impl Default for StageStatus {
    fn default() -> Self {
        Self {
            heartbeat: Instant::now(),
            ready: false,
            recoveries: 0,
            stalls: 0,
            partitions: 0,
            lag: 0,
            paused: 0,
            tally: Tally::default(),
        }
    }
}

impl StageStatus {
    pub fn note_assignment(&mut self, partitions: usize) {
        self.ready = true;
        self.partitions = partitions;
        self.lag = 0;
        self.paused = 0;
    }

    pub fn note_recovery(&mut self) {
        self.note_assignment(0);
        self.ready = false;
        self.recoveries += 1;
    }
}

#[derive(Clone, Debug, Default)]
pub struct Readings {
    /// By the stage's name.
    pub stages: BTreeMap<&'static str, StageStatus>,
    /// Present while this instance estimates.
    pub board: Option<Arc<Board>>,
    pub windows_published: u64,
    /// Since when this instance has had events to publish, and has published no window. It outlasts a recovery.
    pub unpublished_since: Option<Instant>,
    /// Whether a changed reference could not be put in force.
    pub reference_broken: bool,
    /// Why the monitor has stopped for good.
    pub failure: Option<String>,
}

impl Readings {
    pub fn stage(&mut self, name: &'static str) -> &mut StageStatus {
        self.stages.entry(name).or_default()
    }

    pub fn is_ready(&self) -> bool {
        self.failure.is_none() && !self.stages.is_empty() && self.stages.values().all(|stage| stage.ready)
    }

    /// The stage that has been stuck longest, and for how long.
    pub fn stuck(&self) -> Option<(&'static str, Duration)> {
        let (&name, stage) = self.stages.iter().min_by_key(|(_, stage)| stage.heartbeat)?;
        let silence = stage.heartbeat.elapsed();
        (self.failure.is_none() && silence > STUCK_AFTER).then_some((name, silence))
    }
}

/// The readings of one monitor, shared between its stages and the HTTP server.
#[derive(Debug)]
pub struct Vitals {
    pub monitor: String,
    pub settings_hash: u64,
    /// The longest that an event waits for its first window when all is well: the shortest slide, and `lateness`.
    pub publish_interval: Millis,
    readings: Mutex<Readings>,
}

impl Vitals {
    pub fn new(monitor: &Monitor, classes: &Classes) -> Self {
        let shortest_slide = monitor.timing.windows.iter().map(|window| window.slide().nominal()).min();
        Self {
            monitor: monitor.name.clone(),
            settings_hash: settings_hash(monitor, classes),
            publish_interval: shortest_slide.unwrap_or(0) + monitor.timing.lateness,
            readings: Mutex::default(),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, Readings> {
        self.readings.lock()
    }
}
