//! Merges a batch into the panes, and notes what is lost.

use std::ops::Range;

use super::EstimateStage;
use crate::engine::batch::{Batch, Cell, Feed, Loss, Reports};
use crate::engine::senders::ReportedTopic;
use crate::engine::state::Key;
use crate::model::limits;
use crate::model::series::Series;
use crate::model::time::{Millis, POSSIBLE};

/// Rows may be this far over the budget between steps, so that a batch is not thinned just before it is published.
const UNPUBLISHED: usize = 8 << 20;

impl EstimateStage {
    /// Merges a batch. Returns the number of its events that are lost.
    pub fn absorb(&mut self, batch: Batch) -> u64 {
        let lost_before = self.state.totals.lost;
        let full_after = batch.clock.and_then(|clock| self.full_after(clock));
        for cell in batch.cells {
            self.absorb_cell(cell, full_after);
        }
        self.store.keep_to_budget(UNPUBLISHED);
        for loss in batch.losses {
            self.absorb_loss(loss);
        }
        if let Some((first, last)) = batch.span {
            let first = self.state.sealed.map_or(first, |sealed| first.max(sealed));
            let (oldest, newest) = self.state.span.unwrap_or((first, last));
            self.state.span = Some((oldest.min(first), newest.max(last)));
        }
        if let Some(oldest) = batch.backfill.filter(|&oldest| Some(oldest) >= self.state.sealed) {
            self.state.backfill.see(oldest);
        }
        if let Some(reports) = batch.reports {
            self.hear(&reports);
        }
        self.state.totals.lost - lost_before
    }

    /// The time after which no more panes are made, if those far ahead of a sender's clock have used up their room.
    ///
    /// Pausing cannot hold back records that are wrongly stamped all over a backlog's future, and each takes a pane.
    fn full_after(&self, clock: Millis) -> Option<Millis> {
        let monitor = &self.plan.monitor;
        let far = self.plan.pane(clock + monitor.timing.future_tolerance).end;
        (self.store.bytes_from(far) > monitor.bounds.memory.max(limits::BYTES_FAR_AHEAD)).then_some(far)
    }

    fn absorb_cell(&mut self, cell: Cell, full_after: Option<Millis>) {
        let pane = self.plan.pane(cell.pane);
        let events = cell.summary.events();
        let is_whole = cell.series == Series::All;
        let whole_events = if is_whole { events } else { 0 };
        let is_tracked = Some(pane.start) < self.state.tracked;
        let series = self.store.admit(&cell.series);

        let labels = cell.summary.audits().rows();
        if is_whole && is_tracked && !labels.is_empty() {
            let own_pane = self.store.series.get(&Series::All).and_then(|whole| whole.panes.get(&pane.start));
            let level = own_pane.map(|pane| pane.level(self.plan.shape));
            self.auditor.add(&cell.version, labels, &level.unwrap_or_default());
            self.store.touch(|| Key::Auditor);
        }
        let is_sealed = Some(pane.start) < self.state.sealed;
        let has_no_room = full_after.is_some_and(|full| pane.start >= full) && !self.store.has_panes_at(pane.start);
        if is_sealed || has_no_room {
            self.state.totals.lost += whole_events;
            if events > 0 {
                self.note_missing(Some(&series).filter(|_| is_sealed), pane);
            }
            return;
        }

        let has_reference = self.models.knows(&cell.version);
        let version = self.store.merge(Cell { series: series.clone(), ..cell }, has_reference);
        if !has_reference {
            self.state.await_reference(&version, pane.start);
        }
        if is_tracked {
            self.state.totals.missed_detectors += whole_events;
        }
        self.count_delay(&series, pane.end, events);
        self.owe(&series, pane.start);
    }

    fn count_delay(&mut self, series: &Series, pane_end: Millis, events: u64) {
        let timing = &self.plan.monitor.timing;
        let Some(reached) = self.state.frontier.reached() else { return };
        let delay = reached - timing.lateness - pane_end;
        // No wait is long enough for the others.
        if events > 0 && delay < timing.revise_for {
            self.store.series_mut(series).state.delays.count(delay, events);
        }
    }

    fn absorb_loss(&mut self, loss: Loss) {
        let frontier = &self.state.frontier;
        let from = loss.from.or(frontier.reached()).unwrap_or(POSSIBLE.start);
        let until = loss.until.or(frontier.leader()).map_or(from, |until| until.max(from));
        let series = loss.series.map(|series| self.store.admit(&series));
        // Records that were lost unread were as late as the others are.
        let waits = self.store.series.values().map(|data| self.wait(data));
        let spread = if series.is_none() { waits.max().unwrap_or(0) } else { 0 };
        self.note_missing(series.as_ref(), from - spread..until + spread + 1);
    }

    /// Has the windows of a series, or of all, flagged as incomplete where they overlap a stretch.
    fn note_missing(&mut self, series: Option<&Series>, span: Range<Millis>) {
        let span = span.start.max(self.state.expired.unwrap_or(Millis::MIN))..span.end;
        let Some(series) = series else {
            for news in self.state.missing.add(span) {
                for series in Vec::from_iter(self.store.series.keys().cloned()) {
                    self.revise(&series, &news);
                }
            }
            return;
        };
        let Some(data) = self.store.series.get_mut(series) else { return };
        for news in data.state.missing.add(span) {
            self.store.touch(|| Key::Series(series.clone()));
            self.revise(series, &news);
        }
    }

    fn hear(&mut self, reports: &Reports) {
        if let Some(hash) = reports.settings_hash {
            self.settings.hear(hash, reports.wall);
        }
        let state = &mut self.state;
        let topic = match reports.feed {
            Feed::Events => state.topic.hear(reports.topic_id, reports.wall),
            Feed::Audits => state.audit_topic.hear(reports.topic_id, reports.wall),
        };
        match (topic, reports.feed) {
            (ReportedTopic::Former, _) => return,
            (ReportedTopic::New, Feed::Events) => state.frontier.forget_partitions(0),
            (ReportedTopic::Identified, Feed::Events) if reports.partitions > 0 => {
                state.frontier.forget_partitions(reports.partitions)
            }
            (ReportedTopic::New, Feed::Audits) => state.audit_offsets.clear(),
            (ReportedTopic::Same | ReportedTopic::Identified, _) => {}
        }
        match reports.feed {
            Feed::Events => {
                let idle_after = self.plan.monitor.timing.idle_after;
                state.frontier.hear(&reports.owned, reports.partitions, reports.wall, idle_after);
            }
            Feed::Audits => {
                state.audit_offsets.extend(reports.owned.iter().map(|report| (report.partition, report.next)))
            }
        }
    }
}
