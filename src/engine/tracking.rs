//! Feeds each closed pane to its series' trackers, on every core.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;

use super::plan::MonitorPlan;
use super::state::{Key, Pane};
use super::store::{SeriesData, Store};
use crate::model::record::{Shift, ShiftRecord, ShiftState};
use crate::model::series::Series;
use crate::model::time::{DAY, Millis};
use crate::quantify::audit::Auditor;
use crate::quantify::correction::drift::VersionDrift;
use crate::quantify::estimate::evidence::Evidence;
use crate::quantify::models::Models;
use crate::quantify::reference::sampling::summarise;
use crate::summary::Total;
use crate::track::SeriesTracker;
use crate::track::rules::PaneContext;

/// Panes whose evidence is worked out at once, before the tracker reads them in turn, and the bytes of their rows.
const AHEAD: usize = 16;
const AHEAD_BYTES: usize = 8 << 20;
/// A pane that is in so many windows is worth sorting.
const MUCH_READ: usize = 32;
/// A reference teaches a seasonal baseline only if it ends at most this long before the stream begins.
const RECENT: Millis = 7 * DAY;

/// For each series, the starts of the panes to read.
pub type Stretches = BTreeMap<Series, Range<Millis>>;

type Panes = BTreeMap<Millis, Pane>;

/// What came of reading panes.
#[derive(Debug, Default)]
pub struct Tracked {
    pub shifts: Vec<ShiftRecord>,
    /// The events in the whole stream's panes.
    pub events: u64,
    /// The panes that had no trend before.
    pub new_trends: Vec<(Series, Millis)>,
}

/// What came of one series' panes.
#[derive(Default)]
struct Fed {
    shifts: Vec<Shift>,
    new_trends: Vec<Millis>,
}

pub struct Tracking<'a> {
    pub plan: &'a MonitorPlan,
    pub models: &'a Models,
    pub store: &'a mut Store,
    pub auditor: &'a mut Auditor,
}

/// What it takes to read one series.
#[derive(Clone, Copy)]
struct Feeder<'a> {
    plan: &'a MonitorPlan,
    models: &'a Models,
    /// How many segments have each pane.
    segments: &'a BTreeMap<Millis, usize>,
    /// Whether the trackers are left as they were.
    is_preview: bool,
}

impl Tracking<'_> {
    /// Has the trackers read panes, each for the only time.
    pub fn read(&mut self, stretches: &Stretches) -> Tracked {
        let segments = self.count_segments(stretches);
        let feeder = Feeder { plan: self.plan, models: self.models, segments: &segments, is_preview: false };
        let outcomes = feeder.feed_all(self.store, stretches);

        let mut tracked = Tracked::default();
        for (series, fed) in outcomes {
            let panes = self.store.series[&series].panes.range(stretches[&series].clone());
            let panes: Vec<(Millis, u64)> = panes.map(|(&start, pane)| (start, pane.events())).collect();
            for (start, events) in panes {
                self.close(&series, start);
                if series == Series::All {
                    self.audit(start);
                    self.tally_selection(start);
                    tracked.events += events;
                }
            }
            self.store.touch(|| Key::Series(series.clone()));
            tracked.shifts.extend(self.records(&series, fed.shifts));
            tracked.new_trends.extend(fed.new_trends.into_iter().map(|start| (series.clone(), start)));
        }
        tracked.shifts.sort_by_key(|record| record.shift.ended.unwrap_or(record.shift.detected));
        tracked
    }

    /// Resolves the shifts that have no tracker to end them.
    pub fn resolve_untracked(&mut self, now: Millis) -> Vec<ShiftRecord> {
        let waiting = self.store.series.iter().filter(|(_, data)| !data.state.untracked.is_empty());
        let waiting: Vec<Series> = waiting.map(|(series, _)| series.clone()).collect();
        let mut records = Vec::new();
        for series in waiting {
            let firing = std::mem::take(&mut self.store.series_mut(&series).state.untracked);
            let ended =
                firing.into_iter().map(|shift| Shift { state: ShiftState::Resolved, ended: Some(now), ..shift });
            records.extend(self.records(&series, ended.collect()));
            self.store.touch(|| Key::Series(series));
        }
        records
    }

    /// Gives panes the trend that they will have if no more events come, and changes no tracker. Returns the panes
    /// that had none before.
    pub fn preview(&mut self, stretches: &Stretches) -> Vec<(Series, Millis)> {
        let feeder = Feeder { plan: self.plan, models: self.models, segments: &BTreeMap::new(), is_preview: true };
        let mut new_trends = Vec::new();
        for (series, fed) in feeder.feed_all(self.store, stretches) {
            new_trends.extend(fed.new_trends.into_iter().map(|start| (series.clone(), start)));
        }
        for (series, start) in &new_trends {
            self.store.touch(|| Key::Pane(series.clone(), *start));
        }
        new_trends
    }

    /// Forgets the segments that have no panes left and have long been silent, or whose place is needed.
    pub fn retire(&mut self, now: Millis) -> Vec<ShiftRecord> {
        let is_spent = |(series, data): &(&Series, &SeriesData)| {
            let Series::Segment { column, .. } = series else { return false };
            let silent = data.state.tracker.last().is_none_or(|last| now - last > forget_after(self.plan));
            data.panes.is_empty() && (silent || self.store.is_full(column))
        };
        let spent: Vec<Series> = self.store.series.iter().filter(is_spent).map(|(series, _)| series.clone()).collect();
        let mut records = Vec::new();
        for series in spent {
            let tracker = &mut self.store.series_mut(&series).state.tracker;
            let shifts = tracker.forget(tracker.last().map_or(now, |last| now.min(last + forget_after(self.plan))));
            records.extend(self.records(&series, shifts));
            self.store.remove(&series);
        }
        records
    }

    /// Few events will come to a pane that has been read, so it gives back its room to grow.
    fn close(&mut self, series: &Series, start: Millis) {
        self.store.series_mut(series).state.read_until = Some(self.plan.pane(start).end);
        let windows = self.plan.schedules.iter().map(|schedule| schedule.covering(start).count());
        let is_much_read = windows.sum::<usize>() >= MUCH_READ;
        self.store.change(series, start, |pane| {
            for (_, summary) in &mut pane.summaries {
                if is_much_read {
                    summary.sort();
                }
                summary.settle();
            }
        });
    }

    /// Shows a pane of the whole stream to the auditor, and notes in it what the labels before it showed.
    fn audit(&mut self, start: Millis) {
        let Some(pane) = self.store.series_mut(&Series::All).panes.get_mut(&start) else { return };
        let mut changed = self.auditor.assess();
        pane.excess = self.auditor.excess().into();
        let level = pane.level(self.plan.shape);
        self.auditor.see(&level);
        for (version, summary) in &pane.summaries {
            self.auditor.see_version(version, &pane.level_of([summary], self.plan.shape), summary.events() as f64);
            self.auditor.add(version, summary.audits().rows(), &level);
            changed |= !summary.audits().rows().is_empty();
        }
        if changed {
            self.store.touch(|| Key::Auditor);
        }
    }

    /// Counts whether a pane of the whole stream shows its reference to be drawn by score, and notes the verdict in it.
    fn tally_selection(&mut self, start: Millis) {
        let SeriesData { state, panes, .. } = self.store.series_mut(&Series::All);
        let Some(pane) = panes.get_mut(&start) else { return };
        let filled = pane.summaries.iter().filter(|(_, summary)| summary.events() > 0);
        if let Some((version, summary)) = filled.max_by_key(|(_, summary)| summary.events()) {
            state.selection.add(self.models, version, &Total::of(self.plan.shape, summary));
        }
        pane.biased_reference = state.selection.biased_reference();
    }

    fn count_segments(&self, stretches: &Stretches) -> BTreeMap<Millis, usize> {
        let mut counts = BTreeMap::new();
        for (series, starts) in stretches {
            for (&start, _) in self.store.series[series].panes.range(starts.clone()) {
                counts.entry(start).or_insert_with(|| {
                    let segments = self.store.series.iter().filter(|(series, _)| **series != Series::All);
                    segments.filter(|(_, data)| data.panes.contains_key(&start)).count()
                });
            }
        }
        counts
    }

    fn records(&self, series: &Series, shifts: Vec<Shift>) -> Vec<ShiftRecord> {
        let record = |shift: Shift| ShiftRecord {
            heading: self.plan.heading.clone(),
            series: shift.fired_as.as_ref().unwrap_or(series).clone(),
            shift,
        };
        shifts.into_iter().map(record).collect()
    }
}

/// A segment that has been silent this long starts afresh.
fn forget_after(plan: &MonitorPlan) -> Millis {
    (7 * DAY).max(3 * plan.rules.season as Millis).max(30 * plan.grid.width())
}

impl<'a> Feeder<'a> {
    /// The whole stream goes first, since segments borrow from what it has learned.
    fn feed_all(self, store: &mut Store, stretches: &Stretches) -> Vec<(Series, Fed)> {
        let (mut whole, segments): (Vec<_>, Vec<_>) =
            store.series.iter_mut().partition(|(each, _)| **each == Series::All);
        let feed = |series: &Series, data: &mut SeriesData, whole: Option<&Panes>| {
            Some((series.clone(), self.feed(series, data, stretches.get(series)?.clone(), whole)))
        };
        let mut outcomes = Vec::from_iter(whole.first_mut().and_then(|(series, data)| feed(series, data, None)));
        let whole = whole.first().map(|(_, data)| &data.panes);
        outcomes.par_extend(segments.into_par_iter().filter_map(|(series, data)| feed(series, data, whole)));
        outcomes
    }

    fn feed(self, series: &Series, data: &mut SeriesData, starts: Range<Millis>, whole: Option<&Panes>) -> Fed {
        let mut copy = self.is_preview.then(|| data.state.tracker.clone());
        let tracker = copy.as_mut().unwrap_or(&mut data.state.tracker);
        let mut fed = Fed::default();
        let mut panes: Vec<_> = data.panes.range_mut(starts).filter(|(_, pane)| pane.events() > 0).collect();
        let largest = panes.iter().map(|(_, pane)| pane.bytes()).fold(1, usize::max);
        for panes in panes.chunks_mut((AHEAD_BYTES / largest).clamp(1, AHEAD)) {
            let evidence: Vec<_> = panes.par_iter().map(|(_, pane)| self.evidence(series, pane)).collect();
            for ((start, pane), evidence) in panes.iter_mut().zip(evidence) {
                match tracker.last().map(|last| last + forget_after(self.plan)) {
                    Some(forgotten) if **start > forgotten && *series != Series::All => {
                        fed.shifts.extend(tracker.forget(forgotten))
                    }
                    None if *series == Series::All => self.seed(tracker, **start),
                    _ => {}
                }
                if let Some(evidence) = evidence {
                    let context = self.context(series, **start, whole.map_or(&[], |panes| drifts_by(panes, **start)));
                    let tracked = tracker.read(&self.plan.rules, &context, &evidence);
                    fed.shifts.extend(tracked.shifts);
                    pane.drifts = tracked.drifts.into();
                    pane.usual = tracked.usual.into();
                }
                if pane.trend.is_empty() {
                    fed.new_trends.push(**start);
                }
                pane.trend = tracker.trend().into();
            }
        }
        fed
    }

    fn evidence(self, series: &Series, pane: &Pane) -> Option<Evidence<'a>> {
        let totals =
            pane.summaries.iter().map(|(version, summary)| (version.clone(), Total::of(self.plan.shape, summary)));
        self.models.evidence(&totals.collect::<Vec<_>>(), series)
    }

    /// With segments, half the budget of false alerts is the whole stream's, and they share the rest.
    fn context<'b>(self, series: &Series, start: Millis, whole_drifts: &'b [VersionDrift]) -> PaneContext<'b> {
        let alarm_divisor = match series {
            Series::All if self.plan.columns.is_empty() => 1,
            Series::All => 2,
            Series::Segment { .. } => 2 * self.segments.get(&start).copied().unwrap_or(1),
        };
        let slot = self.plan.rules.slot(self.plan.calendar.local(start));
        PaneContext {
            span: self.plan.pane(start),
            slot,
            alarm_divisor: alarm_divisor as f64,
            history: false,
            whole_drifts,
        }
    }

    /// Lets a new seasonal baseline learn from a reference that is the stream's own recent past.
    fn seed(self, tracker: &mut SeriesTracker, first: Millis) {
        let Some((version, reference)) =
            self.models.versions().last().and_then(|(name, model)| Some((name, model.history.as_ref()?)))
        else {
            return;
        };
        let mut panes: BTreeMap<Millis, Vec<usize>> = BTreeMap::new();
        for (row, time) in
            (0..reference.rows()).filter_map(|row| Some((row, reference.time(row).filter(|&time| time < first)?)))
        {
            panes.entry(self.plan.pane(time).start).or_default().push(row);
        }
        let unweighted = (0..reference.rows()).all(|row| reference.weight(row) == reference.weight(0));
        if unweighted && panes.last_key_value().is_some_and(|(last, _)| first - last <= RECENT) {
            for (start, rows) in panes {
                let pane = Pane {
                    summaries: vec![(version.clone(), summarise(reference, self.plan.shape, &rows))],
                    ..Pane::default()
                };
                if let Some(evidence) = self.evidence(&Series::All, &pane) {
                    let context = PaneContext { history: true, ..self.context(&Series::All, start, &[]) };
                    tracker.read(&self.plan.rules, &context, &evidence);
                }
            }
        }
    }
}

/// The drifts after the last pane that has been read, up to the one that begins at `start`.
fn drifts_by(panes: &Panes, start: Millis) -> &[VersionDrift] {
    panes.range(..=start).rev().map(|(_, pane)| &*pane.drifts).find(|drifts| !drifts.is_empty()).unwrap_or_default()
}
