//! The panes whose events ingest has refused as too late, so that their windows can be flagged.

use std::collections::BTreeSet;

use super::batch::Loss;
use super::plan::MonitorPlan;
use super::summariser::{segment_value, short_name};
use crate::model::event::Event;
use crate::model::limits;
use crate::model::series::Series;
use crate::model::time::Millis;

#[derive(Debug, Default)]
pub struct RefusedPanes {
    /// Each pane's start, with a series that lacks events in it.
    panes: BTreeSet<(Millis, Series)>,
    /// The first and last of those that were past the limit. They stand for every series.
    overflow: Option<(Millis, Millis)>,
}

impl RefusedPanes {
    pub fn add(&mut self, plan: &MonitorPlan, event: &Event, time: Millis) {
        let start = plan.pane(time).start;
        if self.panes.len() >= limits::MISSING_STRETCHES {
            let (first, last) = self.overflow.unwrap_or((start, start));
            self.overflow = Some((first.min(start), last.max(start)));
            return;
        }
        self.panes.insert((start, Series::All));
        for (column, value) in plan.columns.iter().zip(event.segments) {
            let value = short_name(segment_value(value)).into();
            self.panes.insert((start, Series::Segment { column: column.clone(), value }));
        }
    }

    pub fn drain(&mut self) -> Vec<Loss> {
        let loss = |series, from, until| Loss { series, from: Some(from), until: Some(until) };
        let Self { panes, overflow } = std::mem::take(self);
        let exact = panes.into_iter().map(|(start, series)| loss(Some(series), start, start));
        exact.chain(overflow.map(|(first, last)| loss(None, first, last))).collect()
    }
}
