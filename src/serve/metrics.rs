//! A scrape. It is made afresh from the monitors' readings, so a series that has gone does not linger.

use std::sync::Arc;

use super::exposition::{Exposition, Family, TREND, WINDOW_END, WINDOW_EVENTS};
use crate::engine::batch::Feed;
use crate::engine::board::{Board, SeriesBoard};
use crate::kafka::vitals::{Readings, Tally, Vitals};
use crate::model::event::Reason;
use crate::model::record::{Direction, ShiftKind};

const SHIFT: Family = ("shift_active", "1 while a shift fires.");

pub fn scrape(monitors: &[Arc<Vitals>]) -> prometheus::Result<Vec<u8>> {
    let mut out = Exposition::default();
    out.add(("build_info", "The running version."), &[("version", env!("CARGO_PKG_VERSION"))], &[], 1.0);
    for vitals in monitors {
        let readings = vitals.lock().clone();
        health(&mut out, &vitals.monitor, &readings);
        readings.board.iter().for_each(|board| results(&mut out, board));
    }
    out.text(prometheus::gather())
}

fn health(out: &mut Exposition, monitor: &str, readings: &Readings) {
    let (labels, audit) = ([("monitor", monitor)], readings.stages.get(Feed::Audits.word()));
    let mut tally = Tally::default();
    readings
        .stages
        .iter()
        .filter(|(stage, _)| **stage != Feed::Audits.word())
        .for_each(|(_, pulse)| tally.add(&pulse.tally));
    let ingest = |of: fn(&crate::kafka::vitals::Pulse) -> f64| readings.stages.get(Feed::Events.word()).map_or(0.0, of);
    let plain: [(Family, f64); 11] = [
        (("events_total", "Events that were counted."), tally.accepted as f64),
        (("events_filtered_total", "Events that `where` or `start` left out."), tally.filtered as f64),
        (
            ("records_skipped_total", "Input records that were deleted before they could be read."),
            readings.skipped as f64,
        ),
        (
            ("audit_labels_total", "Audit labels that were read."),
            audit.map_or(f64::NAN, |pulse| pulse.tally.accepted as f64),
        ),
        (("windows_published_total", "Window records that were committed."), readings.windows_published as f64),
        (
            ("consumer_lag_records", "Records of this instance's partitions that are still to be read."),
            ingest(|pulse| pulse.lag as f64),
        ),
        (("partitions_owned", "Input partitions that this instance reads."), ingest(|pulse| pulse.partitions as f64)),
        (
            ("partitions_paused", "Partitions that wait for the others or for the schema registry."),
            ingest(|pulse| pulse.paused as f64),
        ),
        (("estimating", "1 on the instance that estimates the monitor."), readings.board.is_some().into()),
        (
            ("monitor_failed", "1 if the monitor has stopped for good. The log says why."),
            readings.failure.is_some().into(),
        ),
        (
            ("reference_broken", "1 while a changed reference cannot be used, and the old one is in force."),
            readings.reference_broken.into(),
        ),
    ];
    plain.into_iter().for_each(|(family, value)| out.add(family, &labels, &[], value));
    for reason in Reason::ALL {
        let count = |tally: &Tally| tally.rejected.get(reason).copied().unwrap_or(0) as f64;
        let why = [("reason", reason.word())];
        out.add(("events_rejected_total", "Events that were refused."), &labels, &why, count(&tally));
        out.add(
            ("audit_rejected_total", "Audit labels that were refused."),
            &labels,
            &why,
            audit.map_or(f64::NAN, |pulse| count(&pulse.tally)),
        );
    }
    for (stage, pulse) in &readings.stages {
        out.add(
            ("recoveries_total", "Times that a stage started again from what was committed."),
            &labels,
            &[("stage", stage)],
            pulse.recoveries as f64,
        );
    }
}

fn results(out: &mut Exposition, board: &Board) {
    let (monitor, classes) = ([("monitor", &*board.heading.monitor)], board.heading.classes.names());
    let frontier = board.frontier.map_or(f64::NAN, |time| time as f64 / 1e3);
    out.add(("frontier_timestamp_seconds", "The event time that every partition has passed."), &monitor, &[], frontier);
    out.add(
        ("unknown_versions", "Model versions that have events and no reference."),
        &monitor,
        &[],
        board.unknown_versions as f64,
    );
    let error = board.audit_error.as_deref().unwrap_or_default();
    out.by_class(("audit_error", "The estimate less the truth, on the recent audit labels."), &monitor, classes, error);

    for SeriesBoard { series, windows, status, .. } in &board.series {
        let segment = series.to_string();
        let labels = [monitor[0], ("segment", &segment)];
        for newest in windows {
            match &newest.record {
                Some(record) => out.window(record),
                None => {
                    out.add(WINDOW_EVENTS, &labels, &[("window", &newest.window)], 0.0);
                    out.add(WINDOW_END, &labels, &[("window", &newest.window)], newest.end as f64 / 1e3);
                }
            }
        }
        if windows.iter().any(|newest| newest.record.is_some()) {
            out.by_class(TREND, &labels, classes, &status.trend);
        }
        out.by_class(("baseline", "The share from which shifts are measured."), &labels, classes, &status.baseline);
        out.add(
            ("learning", "1 while the baseline is being learned, and no shift can fire."),
            &labels,
            &[],
            status.learning.into(),
        );

        let scores = status.firing.iter().any(|shift| shift.kind() == ShiftKind::Scores);
        out.add(SHIFT, &labels, &[("kind", "scores")], scores.into());
        for (class, direction) in
            (0..classes.len()).flat_map(|class| Direction::ALL.iter().map(move |&direction| (class, direction)))
        {
            let mut movements = status.firing.iter().filter_map(|shift| shift.movement);
            let firing = movements.any(|movement| (movement.class, movement.direction) == (class, direction));
            out.add(
                SHIFT,
                &labels,
                &[("kind", "prior"), ("class", &classes[class]), ("direction", direction.word())],
                firing.into(),
            );
        }
    }
}
