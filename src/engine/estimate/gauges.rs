//! Makes the board. It shows the newest window that has its events: one that the series' detectors no longer wait for.

use std::sync::Arc;

use super::EstimateStage;
use crate::engine::board::{Board, Newest, SeriesBoard, Shown};
use crate::engine::publish::SeriesWindow;
use crate::engine::store::SeriesData;
use crate::model::record::WindowRecord;
use crate::model::series::Series;
use crate::model::time::{Millis, SECOND};
use crate::numeric::deviate;
use crate::window::schedule::Schedule;

/// The time that it takes the next window to follow, beyond its slide.
const PUBLISHING: Millis = 2 * SECOND;

impl EstimateStage {
    pub fn board(&self, wall: Millis) -> Board {
        let series = self.store.series.iter().filter_map(|(series, data)| self.series_board(series, data, wall));
        Board {
            heading: self.plan.heading.clone(),
            frontier: self.state.frontier.reached(),
            frontier_held: self.state.frontier.held_back(),
            series: series.collect(),
            audit_error: self.auditor.error().clone(),
            deviate: deviate(self.plan.monitor.estimation.confidence),
            unknown_versions: self.state.unknown.len(),
            settings_disagree: self.settings.disagree(),
            totals: self.state.totals,
            unpublished_events: self.unpublished_events(),
            frontier_moved_at: self.last_move.map(|(_, at)| at),
        }
    }

    fn series_board(&self, series: &Series, data: &SeriesData, wall: Millis) -> Option<SeriesBoard> {
        let status = data.state.tracker.status();
        if *series != Series::All && data.panes.is_empty() && status.firing.is_empty() {
            return None;
        }
        let schedules = 0..self.plan.schedules.len();
        let windows = schedules.filter_map(|number| self.newest(series, data, number, wall)).collect();
        Some(SeriesBoard { series: series.clone(), windows, status, detector_wait: self.wait(data) })
    }

    fn newest(&self, series: &Series, data: &SeriesData, number: usize, wall: Millis) -> Option<Newest> {
        let schedule = &self.plan.schedules[number];
        let by_events = self.last_filled(data, schedule, self.state.frontier.reached());
        let by_wall = self.last_filled(data, schedule, self.state.frontier.horizon());
        let ledger = data.state.ledgers.get(schedule.name());
        let is_owed = ledger.zip(by_wall).is_some_and(|(ledger, last)| ledger.due(last + 1).next().is_some());

        let standing = self.shown.get(&(series.clone(), number)).filter(|shown| {
            // When only the wall clock has moved on, a record stands for one slide, as it would live.
            let is_fresh = wall < shown.made_at + schedule.slide() + PUBLISHING;
            is_owed || Some(shown.window) >= by_wall || (Some(shown.window) >= by_events && is_fresh)
        });
        let window = standing.map(|shown| shown.window).or(by_wall)?;
        Some(Newest {
            window: schedule.name().clone(),
            end: schedule.span(window).end,
            record: standing.map(|shown| shown.record.clone()),
        })
    }

    /// The last window that has its events once the stream has got to `time`.
    fn last_filled(&self, data: &SeriesData, schedule: &Schedule, time: Option<Millis>) -> Option<i64> {
        Some(schedule.first_open(time? - self.plan.monitor.timing.lateness - self.wait(data)) - 1)
    }

    /// Keeps a record that was just made, if it is the newest of a window that has its events.
    pub(super) fn offer_to_show(&mut self, slot: SeriesWindow, record: &Arc<WindowRecord>, wall: Millis) {
        let schedule = &self.plan.schedules[slot.schedule];
        let last = self.last_filled(&self.store.series[&slot.series], schedule, self.state.frontier.horizon());
        let is_filled = |window| last.is_none_or(|last| window <= last);
        let key = (slot.series, slot.schedule);
        let has_newer = self.shown.get(&key).is_some_and(|shown| shown.window > slot.window && is_filled(shown.window));
        if is_filled(slot.window) && !has_newer {
            self.shown.insert(key, Shown { window: slot.window, record: record.clone(), made_at: wall });
        }
    }

    /// Makes the records to show that are not at hand, as after a restore, or when a wait has run out.
    pub(super) fn refresh_shown(&mut self, wall: Millis) {
        let mut lacking = Vec::new();
        for (series, data) in &self.store.series {
            for (number, schedule) in self.plan.schedules.iter().enumerate() {
                let last = self.last_filled(data, schedule, self.state.frontier.horizon()).unwrap_or(i64::MAX - 1);
                let wanted = data.state.ledgers.get(schedule.name()).and_then(|ledger| ledger.newest_before(last + 1));
                let at_hand = self.shown.get(&(series.clone(), number)).map(|shown| shown.window);
                if let Some(window) = wanted.filter(|&window| Some(window) != at_hand)
                    && window >= self.state.first_reachable(schedule)
                {
                    lacking.push(SeriesWindow { series: series.clone(), schedule: number, window });
                }
            }
        }
        for (slot, record) in self.records(lacking) {
            if let Some(record) = record {
                let shown = Shown { window: slot.window, record: Arc::new(record), made_at: wall };
                self.shown.insert((slot.series, slot.schedule), shown);
            }
        }
    }

    /// The events that no schedule has published yet.
    fn unpublished_events(&self) -> u64 {
        let Some(whole) = self.store.series.get(&Series::All) else { return 0 };
        let published_until = self.plan.schedules.iter().map(|schedule| {
            let Some(ledger) = whole.state.ledgers.get(schedule.name()) else { return Millis::MIN };
            let first_waiting = ledger.due(i64::MAX).find(|&window| ledger.next_revision(window) == 0);
            first_waiting.map_or(Millis::MAX, |window| schedule.span(window - 1).end)
        });
        let waiting = whole.panes.range(published_until.max().unwrap_or(Millis::MIN)..);
        waiting.map(|(_, pane)| pane.events()).sum()
    }
}
