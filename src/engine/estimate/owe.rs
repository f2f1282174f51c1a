//! Marks windows as owed a record.
//!
//! A window is published again only while it has all its panes and its count of revisions. So no revision is used
//! twice, and none has fewer events than the one before.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::EstimateStage;
use crate::engine::state::Key;
use crate::model::series::Series;
use crate::model::time::Millis;
use crate::quantify::models::Models;

impl EstimateStage {
    /// Marks every window that holds a pane. The pane must not be sealed.
    pub(super) fn owe(&mut self, series: &Series, pane: Millis) {
        let ledgers = &mut self.store.series_mut(series).state.ledgers;
        let mut news = false;
        for schedule in &self.plan.schedules {
            news |= ledgers.entry(schedule.name().clone()).or_default().owe(schedule.covering(pane));
        }
        if news {
            self.store.touch(|| Key::Series(series.clone()));
        }
    }

    /// Marks the published windows that overlap a stretch, where they can still be reached.
    pub(super) fn revise(&mut self, series: &Series, span: &Range<Millis>) {
        let ledgers = &mut self.store.series_mut(series).state.ledgers;
        let mut news = false;
        for schedule in &self.plan.schedules {
            if let Some(ledger) = ledgers.get_mut(schedule.name()) {
                let windows = schedule.overlapping(span);
                news |= ledger.revise(windows.start.max(self.state.first_reachable(schedule))..windows.end);
            }
        }
        if news {
            self.store.touch(|| Key::Series(series.clone()));
        }
    }

    /// Puts other references in force. Windows that were waiting for one of them are revised. Panes that a replaced
    /// reference has read stay with it.
    pub fn use_models(&mut self, models: Arc<Models>) {
        let awaited = std::mem::take(&mut self.state.unknown);
        let (arrived, still_awaited) = awaited.into_iter().partition(|(version, _)| models.knows(version));
        self.state.unknown = still_awaited;
        let panes = self.store.series.values().flat_map(|data| data.panes.values());
        let used: BTreeSet<&str> = panes.flat_map(|pane| &pane.drifts).map(|each| &*each.reference).collect();
        self.models = Arc::new(models.succeeding(&self.models, |model| used.contains(&*model.identity)));

        let mut corrected = Vec::new();
        for (series, data) in &self.store.series {
            for (&start, pane) in &data.panes {
                for (version, _) in &pane.summaries {
                    if arrived.contains_key(version) {
                        corrected.push((series.clone(), start));
                    } else if !self.models.knows(version) {
                        // Its reference may have gone away, and the next windows are published without it.
                        self.state.await_reference(version, start);
                    }
                }
            }
        }
        for (series, start) in corrected {
            self.revise(&series, &self.plan.pane(start));
        }
    }
}
