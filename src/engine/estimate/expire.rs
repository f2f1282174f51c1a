//! Seals the panes that are past `revise_for`, and drops what can no longer change.

use std::collections::BTreeSet;

use super::EstimateStage;
use crate::engine::state::Key;
use crate::model::record::ShiftRecord;
use crate::model::series::Series;
use crate::model::time::{DAY, Millis};

/// How much longer than usual panes are kept for a model version that has no reference yet.
const AWAIT_REFERENCE: Millis = DAY;

impl EstimateStage {
    /// Returns the shifts that ended with their series.
    pub(super) fn expire(&mut self, wall: Millis) -> Vec<ShiftRecord> {
        self.state.backfill.age(wall);
        let Some(sealed) = self.sealable().filter(|&sealed| Some(sealed) > self.state.sealed) else {
            return Vec::new();
        };
        self.state.sealed = Some(sealed);

        let expired = self.oldest_needed(sealed);
        if Some(expired) > self.state.expired {
            self.state.expired = Some(expired);
            self.store.expire(expired);
            self.state.missing.forget_before(expired);
            self.close_dropped_schedules();
        }
        self.forget_windows();

        let whole = self.store.series.get(&Series::All).into_iter().flat_map(|whole| whole.panes.values());
        let present: BTreeSet<_> = whole.flat_map(|pane| &pane.summaries).map(|(version, _)| version).collect();
        self.state.unknown.retain(|version, _| present.contains(version));

        // The end of a file says nothing of how long its segments then stayed silent.
        let ended = if self.ended { Vec::new() } else { self.tracking().retire(sealed) };
        self.shown.retain(|(series, _), _| self.store.series.contains_key(series));
        ended
    }

    /// The start of the first pane that must stay open. A backfill that has begun to count goes on while there is
    /// room, since windows that had only a part of it could not be flagged once their panes were gone.
    fn sealable(&self) -> Option<Millis> {
        let monitor = &self.plan.monitor;
        let usual = self.state.frontier.certain()? - monitor.timing.lateness - monitor.timing.revise_for;
        let held = match self.state.backfill.oldest() {
            Some(oldest) if oldest < usual => oldest.max(self.store.fitting_before(usual, monitor.bounds.memory / 8)),
            _ => usual,
        };
        Some(self.plan.pane(held).start)
    }

    /// The start of the oldest window that late events or a reference may still revise.
    fn oldest_needed(&self, sealed: Millis) -> Millis {
        let has_room = self.bytes() < self.plan.monitor.bounds.memory;
        let awaited = self.state.unknown.values().copied().min().filter(|_| has_room);
        let revisable = awaited.map_or(sealed, |oldest| oldest.clamp(sealed - AWAIT_REFERENCE, sealed));
        let starts = self.plan.schedules.iter().map(|schedule| schedule.span(schedule.first_open(revisable)).start);
        starts.min().unwrap_or(sealed)
    }

    /// Nothing keeps the panes of a window that is no longer in the settings. If it comes back, its records stand.
    fn close_dropped_schedules(&mut self) {
        let mut changed = Vec::new();
        for (series, data) in &mut self.store.series {
            for (name, ledger) in &mut data.state.ledgers {
                let is_dropped = self.plan.schedules.iter().all(|schedule| schedule.name() != name);
                if is_dropped && ledger.close_published() {
                    changed.push(series.clone());
                }
            }
        }
        for series in changed {
            self.store.touch(|| Key::Series(series));
        }
    }

    fn forget_windows(&mut self) {
        let schedules = &self.plan.schedules;
        let first: Vec<i64> = schedules.iter().map(|schedule| self.state.first_reachable(schedule)).collect();
        let sealed = self.state.sealed.unwrap_or(Millis::MIN);
        let first_open: Vec<i64> = schedules.iter().map(|schedule| schedule.first_open(sealed)).collect();
        for data in self.store.series.values_mut() {
            data.margins.retain(|&(schedule, window), _| window >= first_open[schedule]);
            if let Some(expired) = self.state.expired {
                data.state.missing.forget_before(expired);
            }
            for (schedule, &first) in schedules.iter().zip(&first) {
                if let Some(ledger) = data.state.ledgers.get_mut(schedule.name()) {
                    ledger.forget_before(first);
                }
            }
        }
    }
}
