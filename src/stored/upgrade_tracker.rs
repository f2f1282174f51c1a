//! From the trackers of format 1, one for each single-label problem, to the one tracker of a series.
//!
//! The old shares are those at full trust, so they seed the `corrected` ends. The baseline finds its `plain` ends from
//! the next events. Drift is learned anew, and the old offset for it is dropped.

use super::{v1, v2};

/// Of a problem's entries for its classes, those that the series keeps: all, or only a label's presence.
fn kept<T>(entries: Vec<T>, is_label: bool) -> impl Iterator<Item = T> {
    entries.into_iter().skip(is_label.into())
}

fn both(share: f64) -> v2::Ends {
    v2::Ends { plain: share, corrected: share }
}

pub fn series_tracker(old: v1::Watch) -> v2::SeriesTracker {
    let is_label = old.trackers.len() > 1;
    let labels = old.trackers.len();
    let mut new = v2::SeriesTracker { last: old.last, ..Default::default() };
    for (problem, tracker) in old.trackers.into_iter().enumerate() {
        let classes = tracker.trend.level.len();
        new.reader.efficiency.extend(kept(tracker.reader.efficiency, is_label));
        new.trend.level.extend(kept(tracker.trend.level, is_label));
        new.trend.banks.extend(kept(tracker.trend.banks, is_label));

        let detectors = &mut new.detectors;
        if let Some(baseline) = tracker.baseline {
            let usual = baseline.slots.get(tracker.slot).map(|slot| slot.means.clone()).unwrap_or_default();
            detectors.baseline_shares.extend(kept(usual, is_label).map(|share| share.clamp(0.0, 1.0)));
            add_baseline(&mut detectors.baseline, baseline, is_label);
        }
        // While an alert fired, the runs stood still where they had raised it.
        let mut runs = if tracker.alerts.is_empty() { tracker.prior } else { Vec::new() };
        runs.resize_with(classes, Default::default);
        detectors.prior.extend(kept(runs, is_label).map(|ways| ways.map(|steps| steps.map(|each| each.map(run)))));
        detectors.scores.extend(tracker.scores.map(|(_, detector)| scores_detector(detector)));

        for (kind, each) in tracker.alerts {
            let is_announced = is_published(&kind, problem, old.announced);
            let mut courses = vec![v2::Course::default(); if is_label { labels } else { classes }];
            for (new, old) in courses[problem..].iter_mut().zip(kept(each.courses, is_label)) {
                *new = course(old);
            }
            detectors.alerts.push(v2::Alert {
                shift: shift(each.shift),
                is_announced,
                speaks_for_all: !is_label,
                problem,
                origin: 0.0,
                courses,
                return_evidence: each.back,
                returning: v2::MeanDeparture::default(),
            });
        }
    }
    new
}

/// The shifts that have had a record.
pub fn published_shifts(old: v1::Watch) -> Vec<v2::Shift> {
    let mut shifts = Vec::new();
    for (problem, tracker) in old.trackers.into_iter().enumerate() {
        let published = tracker.alerts.into_iter().filter(|(kind, _)| is_published(kind, problem, old.announced));
        shifts.extend(published.map(|(_, alert)| shift(alert.shift)));
    }
    shifts
}

/// Of the shifts of kind `scores`, only one problem's was announced.
fn is_published(kind: &v1::ShiftKind, problem: usize, announced: Option<usize>) -> bool {
    matches!(kind, v1::ShiftKind::Prior) || announced == Some(problem)
}

fn add_baseline(merged: &mut Option<v2::Baseline>, old: v1::Baseline, is_label: bool) {
    let empty_slot = |slot: &v1::Slot| v2::Slot { means: Vec::new(), sizes: Vec::new(), visits: slot.visits };
    let new = merged.get_or_insert_with(|| v2::Baseline {
        fixed: None,
        slots: old.slots.iter().map(empty_slot).collect(),
        excess_variances: Vec::new(),
        learning: false,
        since: old.since,
        alarms_while_learning: 0,
        anchoring: old.fixed.is_none().then_some(v2::Anchoring { departures: None, events: 0.0, panes: 0.0 }),
    });
    if let Some(fixed) = old.fixed {
        new.fixed.get_or_insert_default().extend(kept(fixed, is_label));
    }
    for (slot, old) in new.slots.iter_mut().zip(old.slots) {
        slot.means.extend(kept(old.means, is_label).map(both));
        slot.sizes.extend(kept(old.sizes, is_label));
    }
    new.excess_variances.extend(kept(old.excess_variances, is_label));
    new.learning |= old.learning;
}

fn run(old: v1::Run) -> v2::Run {
    let offset = old.from - old.expected;
    let v1::Run { began, evidence, weight, panes, events, .. } = old;
    v2::Run { began, evidence, weight, from: old.expected, to: old.to - offset, panes, events }
}

fn scores_detector(old: v1::ScoresDetector) -> v2::ScoresDetector {
    let v1::ScoresDetector { usual, recent, ordinary, tests, change, .. } = old;
    v2::ScoresDetector { usual, recent, ordinary, tests, change }
}

fn course(old: v1::Course) -> v2::Course {
    let settled = if old.weight > 0.0 { old.total / old.weight } else { 0.0 };
    v2::Course {
        recent: v2::MeanDeparture { mean: both(old.change), weight: old.size },
        expected: both(old.expected),
        settled: v2::MeanDeparture { mean: both(settled), weight: old.weight },
    }
}

fn shift(old: v1::Shift) -> v2::Shift {
    let v1::Shift { state, movement, began, detected, ended } = old;
    v2::Shift { state, movement, began, detected, ended, fired_as: None }
}
