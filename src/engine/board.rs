//! What a monitor shows now: each series' newest windows, trend and shifts.

use std::sync::Arc;

use crate::model::record::{Heading, WindowRecord};
use crate::model::series::Series;
use crate::model::time::Millis;
use crate::quantify::audit::AuditError;
use crate::stored::mirror;
use crate::track::Status;

#[derive(Clone, Debug)]
pub struct Board {
    pub heading: Arc<Heading>,
    pub frontier: Option<Millis>,
    /// How far it is behind the partition that leads, unless that is for a backlog.
    pub frontier_held: Millis,
    pub series: Vec<SeriesBoard>,
    pub audit_error: AuditError,
    /// How many standard errors its interval reaches.
    pub deviate: f64,
    /// Model versions that have events and no reference.
    pub unknown_versions: usize,
    /// Whether instances that are running now count different events.
    pub settings_disagree: bool,
    pub totals: EventTotals,
    /// Events that are in no published window yet.
    pub unpublished_events: u64,
    /// The wall time at which the frontier last moved, or at which the stage was restored if it has not since.
    pub frontier_moved_at: Option<Millis>,
}

/// What became of the events that ingest accepted, since the monitor began. They are stored, and never go down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EventTotals {
    /// They are in no window: their pane was gone when they reached the estimate stage, or had no room.
    pub lost: u64,
    /// The whole stream's detectors have read them.
    pub reached_detectors: u64,
    /// They are in their windows, but came after the whole stream's detectors had read their pane.
    pub missed_detectors: u64,
}

mirror!(struct EventTotals as EventTotals { lost, reached_detectors, missed_detectors });

#[derive(Clone, Debug)]
pub struct SeriesBoard {
    pub series: Series,
    pub windows: Vec<Newest>,
    pub status: Status,
    /// How much longer than `lateness` its detectors wait for a pane's events.
    pub detector_wait: Millis,
}

/// The newest window of a schedule that has its events.
#[derive(Clone, Debug)]
pub struct Newest {
    pub window: Arc<str>,
    pub end: Millis,
    /// `None` if it had no events.
    pub record: Option<Arc<WindowRecord>>,
}

/// The record of a window that the gauges show.
#[derive(Debug)]
pub struct Shown {
    pub window: i64,
    pub record: Arc<WindowRecord>,
    /// The wall time at which it was made.
    pub made_at: Millis,
}
