//! The estimate stage: merges batches, follows the frontier, and publishes the windows that it passes.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::batch::{Batch, Cell, Feed, Progress};
use super::blueprint::Blueprint;
use super::board::{Board, Newest, SeriesBoard};
use super::publish::{self, Publisher, Slot};
use super::restore::restore;
use super::state::{Key, MonitorState};
use super::store::Store;
use super::tracking::Tracking;
use crate::model::limits;
use crate::model::record::{ShiftRecord, WindowRecord};
use crate::model::series::Series;
use crate::model::time::{DAY, Millis, SECOND};
use crate::quantify::audit::Auditor;
use crate::quantify::estimate::gap::PrevalenceMargins;
use crate::quantify::models::Models;
use crate::stored::{Entry, Mirror, PaneRecord, SeriesRecord};

/// Rows may be this far over the budget between steps, so that a batch is not thinned just before it is published.
const UNPUBLISHED: usize = 8 << 20;
/// How much longer than usual panes are kept for a model version that has no reference yet.
const AWAIT_REFERENCE: Millis = DAY;

/// What one step has to publish.
#[derive(Debug, Default)]
pub struct Output {
    pub windows: Vec<Arc<WindowRecord>>,
    pub shifts: Vec<ShiftRecord>,
    /// Whether the trackers read any pane.
    pub tracked: bool,
    /// Whether more windows are ready than the step could take.
    pub more: bool,
}

#[derive(Debug)]
pub struct EstimateStage {
    blueprint: Arc<Blueprint>,
    models: Arc<Models>,
    state: MonitorState,
    store: Store,
    auditor: Auditor,
    /// The newest record of each series and schedule: its window, itself, and when it was published.
    newest: HashMap<(Series, usize), (i64, Arc<WindowRecord>, Millis)>,
    ended: bool,
}

impl EstimateStage {
    /// An empty stage. If `stored`, it keeps track of what [`Self::changes`] must report.
    pub fn new(blueprint: Arc<Blueprint>, models: Arc<Models>, stored: bool) -> Self {
        let store = Store::new(blueprint.monitor.bounds.clone(), stored);
        let (state, auditor, newest) = Default::default();
        Self { blueprint, models, state, store, auditor, newest, ended: false }
    }

    /// The stage as it was stored. `None` if the entries do not fit the blueprint.
    pub fn restore(
        blueprint: Arc<Blueprint>,
        models: Arc<Models>,
        entries: impl IntoIterator<Item = Entry>,
        wall: Millis,
    ) -> Option<Self> {
        let (state, auditor, store) = restore(&blueprint, &models, entries)?;
        let mut stage = Self { state, auditor, store, ..Self::new(blueprint.clone(), models.clone(), true) };
        stage.store.keep_to_budget(0);
        stage.state.frontier.wake(wall + blueprint.monitor.timing.idle_after);

        let newest = stage.store.series.iter().flat_map(|(series, data)| {
            blueprint.schedules.iter().enumerate().filter_map(|(schedule, each)| {
                Some(Slot { series: series.clone(), schedule, window: data.state.ledgers.get(each.name())?.newest()? })
            })
        });
        stage.records(newest.collect(), wall);
        stage.use_models(models);
        Some(stage)
    }

    /// Puts other references in force. Windows that were waiting for one of them are revised.
    pub fn use_models(&mut self, models: Arc<Models>) {
        let (arrived, waiting) =
            std::mem::take(&mut self.state.unknown).into_iter().partition(|(version, _)| models.knows(version));
        (self.models, self.state.unknown) = (models, waiting);
        let panes =
            self.store.series.iter().flat_map(|(series, data)| data.panes.iter().map(move |pane| (series, pane)));
        let touched =
            panes.filter(|(_, (_, pane))| pane.summaries.iter().any(|(version, _)| arrived.contains_key(version)));
        for (series, start) in touched.map(|(series, (&start, _))| (series.clone(), start)).collect::<Vec<_>>() {
            self.owe(&series, start);
        }
    }

    /// Merges a batch. Returns the number of its events that came too late.
    pub fn absorb(&mut self, batch: Batch) -> u64 {
        let too_late = batch.cells.into_iter().map(|cell| self.absorb_cell(cell)).sum();
        self.store.keep_to_budget(UNPUBLISHED);
        if let Some((first, last)) = batch.span {
            let first = self.state.sealed.map_or(first, |sealed| first.max(sealed));
            self.state.span = Some(self.state.span.map_or((first, last), |span| (span.0.min(first), span.1.max(last))));
        }
        match batch.reports {
            Some(reports) if reports.feed == Feed::Events => {
                let idle_after = self.blueprint.monitor.timing.idle_after;
                self.state.frontier.hear(&reports.owned, reports.partitions, reports.wall, idle_after);
            }
            Some(reports) => {
                self.state.audit_offsets.extend(reports.owned.iter().map(|report| (report.partition, report.next)))
            }
            None => {}
        }
        too_late
    }

    fn absorb_cell(&mut self, cell: Cell) -> u64 {
        let (start, whole) = (cell.pane, cell.series == Series::All);
        if whole && Some(start) < self.state.tracked && !cell.summary.audits().rows().is_empty() {
            self.auditor.add(&cell.version, cell.summary.audits().rows());
            self.store.touch(|| Key::Auditor);
        }
        if Some(start) < self.state.sealed {
            return if whole { cell.summary.events() } else { 0 };
        }
        let (series, known) = (self.store.admit(&cell.series), self.models.knows(&cell.version));
        let version = self.store.merge(Cell { series: series.clone(), ..cell }, known);
        if !known && (self.state.unknown.len() < limits::VERSIONS || self.state.unknown.contains_key(&version)) {
            self.state.unknown.entry(version).and_modify(|oldest| *oldest = start.min(*oldest)).or_insert(start);
        }
        self.owe(&series, start);
        0
    }

    /// Marks every window that holds a pane, and is still whole, as owed a record.
    fn owe(&mut self, series: &Series, pane: Millis) {
        let ledgers = &mut self.store.series_mut(series).state.ledgers;
        let mut news = false;
        for schedule in &self.blueprint.schedules {
            let windows = schedule.covering(pane);
            news |= ledgers.entry(schedule.name().clone()).or_default().owe(windows);
        }
        if news {
            self.store.touch(|| Key::Series(series.clone()));
        }
    }

    /// Declares that no event before this time is still to come, as can be known of a file.
    pub fn reach(&mut self, time: Millis, ended: bool) {
        self.state.frontier.reach(time);
        self.ended = ended;
    }

    /// Tracks the panes that the frontier has passed, and publishes up to `limit` windows. Windows that
    /// already have a record wait unless `revisions`.
    pub fn advance(&mut self, limit: usize, revisions: bool, wall: Millis) -> Output {
        let lateness = self.blueprint.monitor.timing.lateness;
        let (blueprint, mut output) = (self.blueprint.clone(), Output::default());
        let Some(closed) = self.state.frontier.horizon().map(|horizon| horizon - lateness) else { return output };
        let slots = publish::due(&blueprint, &self.store, closed, limit, revisions);

        let mut tracking = Tracking {
            blueprint: &blueprint,
            models: &self.models,
            store: &mut self.store,
            auditor: &mut self.auditor,
        };
        if let Some(tracked) = self.state.tracked {
            output.shifts = tracking.resolve_untracked(tracked);
        }
        let passed = self.state.frontier.reached().map(|reached| blueprint.pane(reached - lateness).start);
        if let Some(passed) = passed.filter(|&passed| Some(passed) > self.state.tracked && blueprint.is_windowed()) {
            let (shifts, any_panes) = tracking.read(self.state.tracked.unwrap_or(Millis::MIN)..passed);
            output.shifts.extend(shifts);
            output.tracked = any_panes;
            self.state.tracked = Some(passed);
        }
        if blueprint.is_windowed() && Some(blueprint.pane(closed).start) > passed {
            let series: BTreeSet<_> = slots.iter().map(|slot| &slot.series).collect();
            tracking.preview(&series, self.state.tracked.unwrap_or(Millis::MIN)..blueprint.pane(closed).start);
        }

        output.more = slots.len() == limit;
        let mut records = self.records(slots, wall);
        records.sort_by_cached_key(|(slot, record)| {
            (record.as_ref().map(|record| record.span.map(|span| span.1)), slot.schedule)
        });
        for (slot, record) in records {
            let ledgers = &mut self.store.series_mut(&slot.series).state.ledgers;
            ledgers
                .entry(blueprint.schedules[slot.schedule].name().clone())
                .or_default()
                .settle(slot.window, record.is_some());
            self.store.touch(|| Key::Series(slot.series));
            output.windows.extend(record);
        }
        if revisions && !output.more {
            if self.auditor.assess(&self.models) {
                self.store.touch(|| Key::Auditor);
            }
            output.shifts.extend(self.expire());
            self.store.keep_to_budget(0);
        }
        output
    }

    fn publisher(&self) -> Publisher<'_> {
        Publisher {
            blueprint: &self.blueprint,
            models: &self.models,
            state: &self.state,
            store: &self.store,
            ended: self.ended,
        }
    }

    /// The windows' records, with the gaps between segments. The newest are kept for the board.
    fn records(&mut self, slots: Vec<Slot>, wall: Millis) -> Vec<(Slot, Option<Arc<WindowRecord>>)> {
        let mut records = self.publisher().records(slots);
        if !self.blueprint.columns.is_empty() {
            self.keep_margins(&records);
            let wholes = records.partition_point(|(slot, _)| slot.series == Series::All);
            let lacking = records[..wholes].iter().flat_map(|(slot, _)| self.publisher().unbriefed(slot)).collect();
            self.keep_margins(&self.publisher().records(lacking));
            for (slot, record) in &mut records[..wholes] {
                record.iter_mut().for_each(|record| record.gaps = self.publisher().gaps(slot));
            }
        }
        let records: Vec<_> = records.into_iter().map(|(slot, record)| (slot, record.map(Arc::new))).collect();
        for (slot, record) in &records {
            let key = (slot.series.clone(), slot.schedule);
            if let Some(record) =
                record.as_ref().filter(|_| self.newest.get(&key).is_none_or(|newest| newest.0 <= slot.window))
            {
                self.newest.insert(key, (slot.window, record.clone(), wall));
            }
        }
        records
    }

    fn keep_margins(&mut self, records: &[(Slot, Option<WindowRecord>)]) {
        for (slot, record) in records.iter().filter(|(slot, _)| slot.series != Series::All) {
            let margins = &mut self.store.series_mut(&slot.series).margins;
            margins.extend(
                record.iter().map(|record| ((slot.schedule, slot.window), PrevalenceMargins::of(&record.estimate))),
            );
        }
    }

    /// Drops what no event can revise any more. Returns the shifts that ended with their series.
    fn expire(&mut self) -> Vec<ShiftRecord> {
        let (blueprint, timing) = (&self.blueprint, &self.blueprint.monitor.timing);
        let Some(reached) = self.state.frontier.reached() else { return Vec::new() };
        let sealed = blueprint.pane(reached - timing.lateness - timing.revise_for).start;
        if Some(sealed) <= self.state.sealed {
            return Vec::new();
        }
        self.state.sealed = Some(sealed);

        let roomy = self.store.bytes_from(Millis::MIN) < blueprint.monitor.bounds.memory;
        let awaited = self.state.unknown.values().copied().min().filter(|_| roomy);
        let revisable = awaited.map_or(sealed, |oldest| oldest.clamp(sealed - AWAIT_REFERENCE, sealed));
        let first: Vec<i64> = blueprint.schedules.iter().map(|schedule| schedule.first_open(revisable)).collect();
        let starts = blueprint.schedules.iter().zip(&first).map(|(schedule, &window)| schedule.span(window).start);
        let expired = starts.min().unwrap_or(sealed);
        self.state.expired = self.state.expired.max(Some(expired));
        self.store.expire(expired);
        for data in self.store.series.values_mut() {
            data.margins.retain(|&(schedule, window), _| window >= first[schedule]);
            for (schedule, &first) in blueprint.schedules.iter().zip(&first) {
                data.state.ledgers.get_mut(schedule.name()).into_iter().for_each(|ledger| ledger.forget_before(first));
            }
        }
        let whole = self.store.series.get(&Series::All).into_iter().flat_map(|whole| whole.panes.values());
        let present: BTreeSet<_> = whole.flat_map(|pane| &pane.summaries).map(|(version, _)| version).collect();
        self.state.unknown.retain(|version, _| present.contains(version));

        let mut tracking =
            Tracking { blueprint, models: &self.models, store: &mut self.store, auditor: &mut self.auditor };
        let ended = tracking.retire(sealed);
        self.newest.retain(|(series, _), _| self.store.series.contains_key(series));
        ended
    }

    /// The memory that all the panes take.
    pub fn bytes(&self) -> usize {
        self.store.bytes_from(Millis::MIN)
    }

    /// What ingest paces itself by.
    pub fn progress(&self) -> Progress {
        let lateness = self.blueprint.monitor.timing.lateness;
        let next_pane =
            self.state.frontier.reached().map_or(Millis::MIN, |reached| self.blueprint.pane(reached).end + lateness);

        let events = self.state.frontier.reports().map(|report| (Feed::Events, report.partition, report.next));
        let audits = self.state.audit_offsets.iter().map(|(&partition, &next)| (Feed::Audits, partition, next));
        Progress {
            sealed: self.state.sealed,
            expired: self.state.expired,
            topic_ids: Vec::new(),
            pause_after: self.store.room_until(next_pane),
            offsets: events.chain(audits).collect(),
        }
    }

    /// Every piece of state that has changed since the last call, with `None` for one that is gone.
    pub fn changes(&mut self) -> impl Iterator<Item = (Key, Option<Entry>)> {
        self.store.touch(|| Key::Monitor);
        self.store.take_changed().into_iter().map(|key| {
            let entry = match &key {
                Key::Monitor => Some(Entry::Monitor(self.state.to_stored())),
                Key::Auditor => Some(Entry::Auditor(self.auditor.to_stored())),
                Key::Series(series) => self.store.series.get(series).map(|data| {
                    Entry::Series(SeriesRecord { series: series.to_stored(), state: data.state.to_stored() })
                }),
                &Key::Pane(ref series, start) => {
                    let pane = self.store.series.get(series).and_then(|data| data.panes.get(&start));
                    pane.map(|pane| {
                        let series = series.to_stored();
                        Entry::Pane(PaneRecord { series, start, pane: pane.to_stored(), repaired: false })
                    })
                }
            };
            (key, entry)
        })
    }

    /// What the gauges show.
    pub fn board(&self, wall: Millis) -> Board {
        let lateness = self.blueprint.monitor.timing.lateness;
        let frontier = &self.state.frontier;
        let last_closed = |time: Option<Millis>| -> Vec<Option<i64>> {
            self.blueprint
                .schedules
                .iter()
                .map(|schedule| time.map(|time| schedule.first_open(time - lateness) - 1))
                .collect()
        };
        let (by_events, by_wall) = (last_closed(frontier.reached()), last_closed(frontier.horizon()));
        let series = self.store.series.iter().filter_map(|(series, data)| {
            let status = data.state.watch.status();
            let windows = self.blueprint.schedules.iter().enumerate().filter_map(|(number, schedule)| {
                let (newest, closed) = (self.newest.get(&(series.clone(), number)), by_wall[number]);
                let owed = data
                    .state
                    .ledgers
                    .get(schedule.name())
                    .is_some_and(|ledger| ledger.due(closed.unwrap_or(0) + 1).next().is_some());
                // When only the wall clock has moved on, a record stands for one slide, as it would live.
                let stands = |&&(window, _, at): &&(i64, _, Millis)| {
                    let fresh = wall < at + schedule.slide() + 2 * SECOND;
                    owed || Some(window) >= closed || (Some(window) >= by_events[number] && fresh)
                };
                let (window, record) = match newest.filter(stands) {
                    Some((window, record, _)) => (*window, Some(record.clone())),
                    None => (closed?, None),
                };
                Some(Newest { window: schedule.name().clone(), end: schedule.span(window).end, record })
            });
            let shown = *series == Series::All || !data.panes.is_empty() || !status.firing.is_empty();
            shown.then(|| SeriesBoard { series: series.clone(), windows: windows.collect(), status, detector_wait: 0 })
        });
        Board {
            heading: self.blueprint.heading.clone(),
            frontier: frontier.reached(),
            series: series.collect(),
            audit_error: self.auditor.error().map(<[f64]>::to_vec),
            unknown_versions: self.state.unknown.len(),
            settings_disagree: false,
            totals: Default::default(),
            unpublished_events: 0,
            frontier_moved_at: None,
        }
    }
}
