//! One step: hands the panes that the frontier has passed to the trackers, and publishes the windows that are due.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{EstimateStage, Output};
use crate::engine::publish::{self, Publisher, SeriesWindow};
use crate::engine::state::Key;
use crate::engine::store::SeriesData;
use crate::engine::tracking::Stretches;
use crate::model::record::WindowRecord;
use crate::model::series::Series;
use crate::model::time::Millis;
use crate::quantify::estimate::gap::PrevalenceMargins;

impl EstimateStage {
    /// Tracks the panes that the frontier has passed, and publishes up to `limit` windows. Windows that
    /// already have a record wait unless `revisions`.
    pub fn advance(&mut self, limit: usize, revisions: bool, wall: Millis) -> Output {
        let mut output = Output::default();
        let reached = self.state.frontier.reached();
        if self.last_move.is_none_or(|(last, _)| last != reached) {
            self.last_move = Some((reached, wall));
        }
        let Some(horizon) = self.state.frontier.horizon() else { return output };
        let lateness = self.plan.monitor.timing.lateness;
        let holdback = self.holdback(wall);
        let closed = horizon - lateness - holdback;

        if let Some(tracked) = self.state.tracked {
            output.shifts = self.tracking().resolve_untracked(tracked);
        }
        if let Some(reached) = reached.filter(|_| self.plan.is_windowed()) {
            self.learn_delays(reached - lateness);
            self.track(reached - lateness, holdback, &mut output);
        }

        let slots = publish::due(&self.plan, &self.store, closed, limit, revisions);
        if self.plan.is_windowed() && Some(horizon) > reached {
            self.preview(&slots, closed);
        }
        output.more = slots.len() == limit;
        output.windows = self.publish(slots, wall);
        if output.more {
            return output;
        }
        if revisions {
            if self.auditor.assess() {
                self.store.touch(|| Key::Auditor);
            }
            output.shifts.extend(self.expire(wall));
            self.store.keep_to_budget(0);
        }
        self.refresh_shown(wall);
        output
    }

    /// How far the step stays behind the frontier. In a backlog the late events of a pane are already in the log, a
    /// little further on, so waiting for them costs moments.
    fn holdback(&self, wall: Millis) -> Millis {
        let monitor = &self.plan.monitor;
        let frontier = &self.state.frontier;
        match frontier.reached() {
            // With less room, rows would be thinned before their windows were published.
            Some(reached) if frontier.is_catching_up() && self.bytes() < monitor.bounds.memory / 4 => {
                (wall - reached).clamp(0, monitor.timing.revise_for)
            }
            _ => 0,
        }
    }

    /// How much longer than `lateness` a series' detectors wait for a pane.
    pub(super) fn wait(&self, data: &SeriesData) -> Millis {
        data.state.delays.wait().min(self.plan.monitor.timing.revise_for)
    }

    fn learn_delays(&mut self, passed: Millis) {
        let pane = self.plan.pane(passed).start;
        let last = *self.state.period_began.get_or_insert(pane);
        if pane <= last {
            return;
        }
        self.state.period_began = Some(pane);
        let mut changed = Vec::new();
        for (series, data) in &mut self.store.series {
            if data.state.delays.end_period(pane - last, self.plan.grid.width()) {
                changed.push(series.clone());
            }
        }
        for series in changed {
            self.store.touch(|| Key::Series(series));
        }
    }

    /// The start of the first pane that a series' trackers may still read.
    ///
    /// A segment goes on from the last pane that it had, since all its events may come late.
    fn unread_from(&self, series: &Series, data: &SeriesData) -> Millis {
        let mark = if *series == Series::All { self.state.tracked } else { data.state.read_until };
        mark.unwrap_or(Millis::MIN)
    }

    fn track(&mut self, passed: Millis, holdback: Millis, output: &mut Output) {
        let mut stretches = Stretches::new();
        let mut tracked = self.state.tracked;
        for (series, data) in &self.store.series {
            let from = self.unread_from(series, data);
            let until = self.plan.pane(passed - self.wait(data).max(holdback)).start;
            if from < until && data.panes.range(from..until).next().is_some() {
                stretches.insert(series.clone(), from..until);
            }
            if *series == Series::All {
                tracked = tracked.max(Some(until));
            }
        }
        self.state.tracked = tracked;
        if stretches.is_empty() {
            return;
        }

        let reading = self.tracking().read(&stretches);
        self.state.totals.reached_detectors += reading.events;
        self.revise_trends(reading.new_trends);
        output.shifts.extend(reading.shifts);
        output.tracked = true;
    }

    /// Gives a trend to windows that only the wall clock has closed.
    fn preview(&mut self, slots: &[SeriesWindow], closed: Millis) {
        let until = self.plan.pane(closed).start;
        let mut stretches = Stretches::new();
        for series in BTreeSet::from_iter(slots.iter().map(|slot| &slot.series)) {
            let from = self.unread_from(series, &self.store.series[series]);
            if from < until {
                stretches.insert(series.clone(), from..until);
            }
        }
        let new_trends = self.tracking().preview(&stretches);
        self.revise_trends(new_trends);
    }

    /// Windows that were published before their panes had been read get their trend in a revision.
    fn revise_trends(&mut self, panes: Vec<(Series, Millis)>) {
        for (series, start) in panes {
            self.revise(&series, &self.plan.pane(start));
        }
    }

    fn publish(&mut self, slots: Vec<SeriesWindow>, wall: Millis) -> Vec<Arc<WindowRecord>> {
        let mut records = self.records(slots);
        records.sort_by_cached_key(|(slot, record)| {
            (record.as_ref().map(|record| record.span.map(|span| span.1)), slot.schedule)
        });
        let mut published = Vec::new();
        for (slot, record) in records {
            let name = self.plan.schedules[slot.schedule].name().clone();
            let ledger = self.store.series_mut(&slot.series).state.ledgers.entry(name).or_default();
            ledger.settle(slot.window, record.is_some());
            self.store.touch(|| Key::Series(slot.series.clone()));
            if let Some(record) = record.map(Arc::new) {
                self.offer_to_show(slot, &record, wall);
                published.push(record);
            }
        }
        published
    }

    /// The windows' records, with the gaps between segments.
    pub(super) fn records(&mut self, slots: Vec<SeriesWindow>) -> Vec<(SeriesWindow, Option<WindowRecord>)> {
        let mut records = self.publisher().records(slots);
        if self.plan.columns.is_empty() {
            return records;
        }
        self.keep_margins(&records);
        let wholes = records.partition_point(|(slot, _)| slot.series == Series::All);
        let lacking = records[..wholes].iter().flat_map(|(slot, _)| self.publisher().lacking_margins(slot)).collect();
        self.keep_margins(&self.publisher().records(lacking));
        for (slot, record) in &mut records[..wholes] {
            if let Some(record) = record {
                record.gaps = self.publisher().gaps(slot);
            }
        }
        records
    }

    fn keep_margins(&mut self, records: &[(SeriesWindow, Option<WindowRecord>)]) {
        for (slot, record) in records.iter().filter(|(slot, _)| slot.series != Series::All) {
            if let Some(record) = record {
                let margins = &mut self.store.series_mut(&slot.series).margins;
                margins.insert((slot.schedule, slot.window), PrevalenceMargins::of(&record.estimate));
            }
        }
    }

    fn publisher(&self) -> Publisher<'_> {
        Publisher { plan: &self.plan, models: &self.models, state: &self.state, store: &self.store, ended: self.ended }
    }
}
