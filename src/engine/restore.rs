//! Puts stored entries back into the estimate stage's state.
//!
//! A series that was stored under a name that is not canonical is merged into the series of the canonical name, and
//! its entries are removed by the next commit.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::batch::Cell;
use super::plan::MonitorPlan;
use super::state::{Key, MonitorState, Pane, SeriesState};
use super::store::{SeriesData, Store};
use crate::model::series::Series;
use crate::model::time::Millis;
use crate::quantify::audit::Auditor;
use crate::quantify::models::Models;
use crate::stored::{Entry, Mirror};

/// `None` if the entries do not fit the plan.
pub fn restore(
    plan: &MonitorPlan,
    models: &Models,
    entries: impl IntoIterator<Item = Entry>,
) -> Option<(MonitorState, Auditor, Store)> {
    let mut monitor = MonitorState::default();
    let mut auditor = Auditor::default();
    let mut store = Store::new(plan.monitor.bounds.clone(), true);
    let mut misnamed: BTreeMap<Series, SeriesData> = BTreeMap::new();
    // The panes that no longer are what their windows were published from.
    let mut altered: Vec<(Series, Millis)> = Vec::new();

    for entry in entries {
        match entry {
            Entry::Monitor(stored) => monitor = MonitorState::from_stored(*stored),
            Entry::Auditor(stored) => auditor = Auditor::from_stored(stored),
            Entry::Series(record) => {
                let series = Series::from_stored(record.series);
                let data = match series == series.canonical() {
                    true => store.series_mut(&series),
                    false => misnamed.entry(series).or_default(),
                };
                data.state = SeriesState::from_stored(record.state);
            }
            Entry::Pane(record) => {
                let series = Series::from_stored(record.series);
                let canonical = series.canonical();
                let pane = Pane::from_stored(record.pane);
                if !pane.summaries.iter().all(|(_, summary)| summary.fits(plan.shape)) {
                    return None;
                }
                if record.repaired || series != canonical {
                    altered.push((canonical.clone(), record.start));
                }
                if series == canonical {
                    store.change(&series, record.start, |empty| *empty = pane);
                } else {
                    misnamed.entry(series).or_default().panes.insert(record.start, pane);
                }
            }
        }
    }
    store.take_changed();

    let mut misnamed = Vec::from_iter(misnamed);
    misnamed.sort_by_cached_key(|(_, data)| Reverse(data.events()));
    for (series, data) in misnamed {
        merge(&mut store, models, &series, data);
    }
    for (series, start) in altered {
        revise(&mut store, plan, monitor.sealed, &series, start);
    }
    Some((monitor, auditor, store))
}

/// Moves a series into that of its canonical name.
///
/// Panes are summed. Trackers cannot be, so those that have lately read more events go on, and the others' shifts
/// are resolved. Revisions are counted for each key, so the old name's counts are of no use under the new one.
fn merge(store: &mut Store, models: &Models, old_name: &Series, old: SeriesData) {
    let name = old_name.canonical();
    let old_events = old.events();
    let SeriesState { mut tracker, mut untracked, read_until, .. } = old.state;
    tracker.note_former_name(old_name);
    for shift in &mut untracked {
        shift.fired_as = Some(old_name.clone());
    }

    let data = store.series_mut(&name);
    let takes_over = tracker.last().is_some() && (data.state.tracker.last().is_none() || old_events > data.events());
    if takes_over {
        std::mem::swap(&mut data.state.tracker, &mut tracker);
        data.state.read_until = read_until;
    }
    data.state.untracked.extend(untracked);
    data.state.untracked.extend(tracker.status().firing);
    store.touch(|| Key::Series(name.clone()));
    store.touch(|| Key::Series(old_name.clone()));

    for (start, pane) in old.panes {
        for (version, summary) in pane.summaries {
            let has_reference = models.knows(&version);
            store.merge(Cell { pane: start, series: name.clone(), version, summary }, has_reference);
        }
        if takes_over {
            store.change(&name, start, |merged| {
                merged.trend = pane.trend;
                merged.drifts = pane.drifts;
                merged.usual = pane.usual;
            });
        }
        store.touch(|| Key::Pane(old_name.clone(), start));
    }
}

/// Has a pane stored again, and its windows published again.
///
/// Windows that ended by `sealed` are left: their revisions are no longer counted, so one would be used twice.
fn revise(store: &mut Store, plan: &MonitorPlan, sealed: Option<Millis>, series: &Series, start: Millis) {
    let ledgers = &mut store.series_mut(series).state.ledgers;
    for schedule in &plan.schedules {
        let windows = schedule.covering(start);
        let revisable = sealed.map_or(i64::MIN, |sealed| schedule.first_open(sealed));
        ledgers.entry(schedule.name().clone()).or_default().owe(windows.start.max(revisable)..windows.end);
    }
    store.touch(|| Key::Series(series.clone()));
    store.touch(|| Key::Pane(series.clone(), start));
}
