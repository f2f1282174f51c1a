//! A scrape. It is made afresh from the monitors' readings, so a series that has gone does not linger.

use std::sync::Arc;

use super::exposition::{Exposition, Family, Labels, TREND, WINDOW_END, WINDOW_EVENTS, seconds};
use crate::engine::batch::Feed;
use crate::engine::board::{Board, SeriesBoard};
use crate::kafka::session::vitals::{Readings, Tally, Vitals};
use crate::model::record::{Direction, ShiftKind};
use crate::model::rejection::Reason;
use crate::track::Status;

const BUILD: Family = ("build_info", "The running version.");

// Of every instance
const EVENTS: Family = ("events_total", "Events that were counted.");
const FILTERED: Family = ("events_filtered_total", "Events that `where` or `start` left out.");
const REJECTED: Family = ("events_rejected_total", "Events that were refused.");
const SKIPPED: Family = ("records_skipped_total", "Input records that were deleted unread, or could not be read.");
const RECREATED: Family =
    ("topics_recreated_total", "Times that the input or audit topic was found to have been made again.");
const LABELS: Family = ("audit_labels_total", "Audit labels that were read.");
const LABELS_REJECTED: Family = ("audit_rejected_total", "Audit labels that were refused.");
const LABELS_LAG: Family =
    ("audit_lag_records", "Records of this instance's audit partitions that are still to be read.");
const LABELS_PAUSED: Family =
    ("audit_partitions_paused", "Audit partitions that wait for the events, or for the schema registry.");
const LAG: Family = ("consumer_lag_records", "Records of this instance's partitions that are still to be read.");
const OWNED: Family = ("partitions_owned", "Input partitions that this instance reads.");
const PAUSED: Family = ("partitions_paused", "Partitions that wait for the others or for the schema registry.");
const PUBLISHED: Family = ("windows_published_total", "Window records that were committed.");
const UNPUBLISHED_FOR: Family =
    ("unpublished_seconds", "How long this instance has had events to publish and has published no window.");
const PUBLISH_INTERVAL: Family = ("publish_interval_seconds", "The shortest window's slide plus `lateness`.");
const ESTIMATING: Family = ("estimating", "1 on the instance that estimates the monitor.");
const FAILED: Family = ("monitor_failed", "1 if the monitor has stopped for good. The log says why.");
const REFERENCE_BROKEN: Family =
    ("reference_broken", "1 while a changed reference cannot be used, and the old one is in force.");
const SETTINGS: Family = ("settings_info", "A hash of this instance's settings that decide which events count.");
const RECOVERIES: Family = ("recoveries_total", "Times that a stage started again from what was committed.");

// Of the instance that estimates
const FRONTIER: Family = ("frontier_timestamp_seconds", "The event time that every partition has passed.");
const FRONTIER_MOVED: Family = ("frontier_moved_timestamp_seconds", "The wall time at which the frontier last moved.");
const FRONTIER_HELD: Family =
    ("frontier_held_seconds", "How far a partition with no backlog holds the frontier behind the one that leads.");
const UNPUBLISHED: Family = ("unpublished_events", "Accepted events that are in no published window yet.");
const LOST: Family = ("events_lost_total", "Accepted events that are in no window, since the monitor began.");
const TRACKED: Family = ("events_tracked_total", "Events that the detectors have read, since the monitor began.");
const UNTRACKED: Family = (
    "events_untracked_total",
    "Events that are in their windows but came too late for the detectors, since the monitor began.",
);
const SETTINGS_DISAGREE: Family = ("settings_disagree", "1 while running instances count different events.");
const UNKNOWN_VERSIONS: Family = ("unknown_versions", "Model versions that have events and no reference.");
const AUDIT_ERROR: Family = ("audit_error", "The trend less the truth, on the recent audit labels.");
const AUDIT_ERROR_LOWER: Family = ("audit_error_lower", "The lower bound of that error.");
const AUDIT_ERROR_UPPER: Family = ("audit_error_upper", "The upper bound of that error.");
const BASELINE: Family = ("baseline", "The share from which shifts are measured.");
const LEARNING: Family = ("learning", "1 while the baseline is being learned, and only a large jump can fire.");
const DETECTOR_WAIT: Family =
    ("detector_wait_seconds", "How much longer than `lateness` the detectors wait for events.");
const SHIFT: Family = ("shift_active", "1 while a shift fires.");

pub fn scrape(monitors: &[Arc<Vitals>]) -> prometheus::Result<Vec<u8>> {
    let mut out = Exposition::default();
    out.add(BUILD, &[("version", env!("CARGO_PKG_VERSION"))], &[], 1.0);
    for vitals in monitors {
        let readings = vitals.lock().clone();
        let labels = [("monitor", vitals.monitor.as_str())];
        input(&mut out, &labels, &readings);
        health(&mut out, &labels, vitals, &readings);
        if let Some(board) = &readings.board {
            progress(&mut out, &labels, board);
            audit_error(&mut out, &labels, board);
            for each in &board.series {
                series(&mut out, board, each);
            }
        }
    }
    out.text(prometheus::gather())
}

fn input(out: &mut Exposition, labels: &Labels, readings: &Readings) {
    let events = readings.stages.get(Feed::Events.word()).cloned().unwrap_or_default();
    out.add(EVENTS, labels, &[], events.tally.accepted as f64);
    out.add(FILTERED, labels, &[], events.tally.filtered as f64);
    rejections(out, REJECTED, labels, &events.tally);
    out.add(LAG, labels, &[], events.lag as f64);
    out.add(OWNED, labels, &[], events.partitions as f64);
    out.add(PAUSED, labels, &[], events.paused as f64);

    let mut both = events.tally;
    if let Some(audits) = readings.stages.get(Feed::Audits.word()) {
        out.add(LABELS, labels, &[], audits.tally.accepted as f64);
        rejections(out, LABELS_REJECTED, labels, &audits.tally);
        out.add(LABELS_LAG, labels, &[], audits.lag as f64);
        out.add(LABELS_PAUSED, labels, &[], audits.paused as f64);
        both.add(&audits.tally);
    }
    out.add(SKIPPED, labels, &[], both.skipped as f64);
    out.add(RECREATED, labels, &[], both.topics_recreated as f64);
}

fn rejections(out: &mut Exposition, family: Family, labels: &Labels, tally: &Tally) {
    for reason in Reason::ALL {
        let count = tally.rejected.get(reason).copied().unwrap_or(0);
        out.add(family, labels, &[("reason", reason.word())], count as f64);
    }
}

fn health(out: &mut Exposition, labels: &Labels, vitals: &Vitals, readings: &Readings) {
    let unpublished_for = readings.unpublished_since.map_or(0, |since| since.elapsed().as_secs());
    out.add(PUBLISHED, labels, &[], readings.windows_published as f64);
    out.add(UNPUBLISHED_FOR, labels, &[], unpublished_for as f64);
    out.add(PUBLISH_INTERVAL, labels, &[], seconds(vitals.publish_interval));
    out.add(ESTIMATING, labels, &[], readings.board.is_some().into());
    out.add(FAILED, labels, &[], readings.failure.is_some().into());
    out.add(REFERENCE_BROKEN, labels, &[], readings.reference_broken.into());
    out.add(SETTINGS, labels, &[("hash", &format!("{:016x}", vitals.settings_hash))], 1.0);
    for (stage, status) in &readings.stages {
        out.add(RECOVERIES, labels, &[("stage", stage)], status.recoveries as f64);
    }
}

fn progress(out: &mut Exposition, labels: &Labels, board: &Board) {
    out.add(FRONTIER, labels, &[], board.frontier.map_or(f64::NAN, seconds));
    out.add(FRONTIER_MOVED, labels, &[], board.frontier_moved_at.map_or(f64::NAN, seconds));
    out.add(FRONTIER_HELD, labels, &[], seconds(board.frontier_held));
    out.add(UNPUBLISHED, labels, &[], board.unpublished_events as f64);
    out.add(LOST, labels, &[], board.totals.lost as f64);
    out.add(TRACKED, labels, &[], board.totals.reached_detectors as f64);
    out.add(UNTRACKED, labels, &[], board.totals.missed_detectors as f64);
    out.add(SETTINGS_DISAGREE, labels, &[], board.settings_disagree.into());
    out.add(UNKNOWN_VERSIONS, labels, &[], board.unknown_versions as f64);
}

fn audit_error(out: &mut Exposition, labels: &Labels, board: &Board) {
    let classes = board.heading.classes.names();
    let error = &board.audit_error;
    out.by_class(AUDIT_ERROR, labels, classes, &error.values);
    for (family, reach) in [(AUDIT_ERROR_LOWER, -board.deviate), (AUDIT_ERROR_UPPER, board.deviate)] {
        let bounds = error.values.iter().zip(&error.standard_errors).map(|(value, noise)| value + reach * noise);
        out.by_class(family, labels, classes, &bounds.collect::<Vec<_>>());
    }
}

fn series(out: &mut Exposition, board: &Board, each: &SeriesBoard) {
    let classes = board.heading.classes.names();
    let segment = each.series.to_string();
    let labels = [("monitor", &*board.heading.monitor), ("segment", &segment)];
    for newest in &each.windows {
        match &newest.record {
            Some(record) => out.window(record),
            None => {
                out.add(WINDOW_EVENTS, &labels, &[("window", &newest.window)], 0.0);
                out.add(WINDOW_END, &labels, &[("window", &newest.window)], seconds(newest.end));
            }
        }
    }
    if each.windows.iter().any(|newest| newest.record.is_some()) {
        out.by_class(TREND, &labels, classes, &each.status.trend);
    }
    out.by_class(BASELINE, &labels, classes, &each.status.baseline);
    out.add(LEARNING, &labels, &[], each.status.learning.into());
    out.add(DETECTOR_WAIT, &labels, &[], seconds(each.detector_wait));
    shifts(out, &labels, classes, &each.status);
}

fn shifts(out: &mut Exposition, labels: &Labels, classes: &[String], status: &Status) {
    let scores_changed = status.firing.iter().any(|shift| shift.kind() == ShiftKind::Scores);
    out.add(SHIFT, labels, &[("kind", "scores")], scores_changed.into());
    for (class, name) in classes.iter().enumerate() {
        for &direction in Direction::ALL {
            let mut movements = status.firing.iter().filter_map(|shift| shift.movement);
            let is_firing = movements.any(|movement| movement.class == class && movement.direction == direction);
            let which = [("kind", "prior"), ("class", name), ("direction", direction.word())];
            out.add(SHIFT, labels, &which, is_firing.into());
        }
    }
}
