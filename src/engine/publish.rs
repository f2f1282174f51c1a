//! Turns the windows that are due into records, on every core.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::plan::MonitorPlan;
use super::sliding::SlidingWindow;
use super::state::MonitorState;
use super::store::{SeriesData, Store};
use crate::model::record::{Flag, Gap, WindowRecord};
use crate::model::series::{OTHER, Series};
use crate::model::time::Millis;
use crate::quantify::estimate::EstimateContext;
use crate::quantify::estimate::gap::{PrevalenceMargins, largest_gaps};
use crate::quantify::models::Models;

/// One task slides over so many windows of a series.
const RUN: usize = 64;
/// A window is `partial` if the input misses more than one part in so many of it.
const PARTIAL: Millis = 20;

/// A window of a series.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SeriesWindow {
    pub series: Series,
    pub schedule: usize,
    pub window: i64,
}

/// The first `limit` windows that are owed a record and ended by `closed`, in order of their ends.
/// At each end the whole stream comes last, since its record compares the segments'.
pub fn due(plan: &MonitorPlan, store: &Store, closed: Millis, limit: usize, revisions: bool) -> Vec<SeriesWindow> {
    let queues = plan.schedules.iter().enumerate().flat_map(|(number, schedule)| {
        let open = schedule.first_open(closed);
        store.series.iter().filter_map(move |(series, data)| {
            let ledger = data.state.ledgers.get(schedule.name())?;
            let windows = ledger.due(open).filter(move |&window| revisions || ledger.next_revision(window) == 0);
            Some(windows.map(move |window| (schedule.span(window).end, *series == Series::All, series, number, window)))
        })
    });
    let first = queues.kmerge().take(limit);
    first.map(|(_, _, series, schedule, window)| SeriesWindow { series: series.clone(), schedule, window }).collect()
}

/// Everything that a record is made from.
#[derive(Clone, Copy)]
pub struct Publisher<'a> {
    pub plan: &'a MonitorPlan,
    pub models: &'a Models,
    pub state: &'a MonitorState,
    pub store: &'a Store,
    /// Whether the input is known to have ended, as a file's does.
    pub ended: bool,
}

impl Publisher<'_> {
    /// The record of each window, or `None` where it has no events.
    pub fn records(self, mut slots: Vec<SeriesWindow>) -> Vec<(SeriesWindow, Option<WindowRecord>)> {
        slots.sort();
        let series = slots.chunk_by(|a, b| (&a.series, a.schedule) == (&b.series, b.schedule));
        let runs: Vec<&[SeriesWindow]> =
            series.flat_map(|slots| slots.chunks(RUN.min(slots.len().div_ceil(4)))).collect();
        let records: Vec<_> = runs.into_par_iter().flat_map_iter(|run| self.run(run)).collect();
        slots.into_iter().zip(records).collect()
    }

    /// Slides over windows of one series and schedule, in order.
    fn run(self, slots: &[SeriesWindow]) -> Vec<Option<WindowRecord>> {
        let data = &self.store.series[&slots[0].series];
        let schedule = &self.plan.schedules[slots[0].schedule];
        let mut window = SlidingWindow::new(self.models, self.plan.shape, &data.panes);
        let records = slots.iter().map(|slot| {
            let span = schedule.span(slot.window);
            window.slide_to(&span);
            self.record(slot, data, span, &window)
        });
        records.collect()
    }

    fn record(
        self,
        slot: &SeriesWindow,
        data: &SeriesData,
        span: Range<Millis>,
        window: &SlidingWindow,
    ) -> Option<WindowRecord> {
        let parts = window.parts();
        if parts.is_empty() {
            return None;
        }
        let schedule = &self.plan.schedules[slot.schedule];
        let last_read = self.store.series.get(&Series::All).and_then(|whole| {
            let end = span.end.min(whole.state.read_until?);
            whole.panes.range(..end).next_back()
        });
        let context = EstimateContext {
            series: &slot.series,
            excess: last_read.map_or(&[], |(_, pane)| &pane.excess),
            biased_reference: last_read.and_then(|(_, pane)| pane.biased_reference.as_deref()),
        };
        let mut estimate = self.models.estimate(&parts, &context);
        if self.is_partial(&span) {
            estimate.flags.insert(Flag::Partial);
        }
        if self.state.missing.overlaps(&span) || data.state.missing.overlaps(&span) {
            estimate.flags.insert(Flag::Incomplete);
        }
        Some(WindowRecord {
            heading: self.plan.heading.clone(),
            window: schedule.name().clone(),
            series: slot.series.clone(),
            span: match self.plan.is_windowed() {
                true => Some((span.start, span.end)),
                false => self.state.span.map(|(first, last)| (first, last + 1)),
            },
            revision: data.state.ledgers.get(schedule.name()).map_or(0, |ledger| ledger.next_revision(slot.window)),
            events: parts.iter().map(|part| part.total.events()).sum(),
            reference: self.models.hash(parts.iter().filter_map(|part| self.models.reader_of(part))),
            trend: window.trend().unwrap_or_else(|| estimate.prevalence.clone()),
            estimate,
            gaps: BTreeMap::new(),
        })
    }

    fn is_partial(self, span: &Range<Millis>) -> bool {
        let Some((first, last)) = self.state.span.filter(|_| self.plan.is_windowed()) else { return false };
        let slack = (span.end - span.start) / PARTIAL;
        first > span.start + slack || self.state.expired > Some(span.start) || (self.ended && last < span.end - slack)
    }

    /// The segments' windows that a whole-stream window compares, and whose estimates are not at hand.
    pub fn lacking_margins(self, whole: &SeriesWindow) -> Vec<SeriesWindow> {
        let span = self.plan.schedules[whole.schedule].span(whole.window);
        let lacking = self.store.series.iter().skip(1).filter(|(_, data)| {
            !data.margins.contains_key(&(whole.schedule, whole.window))
                && data.panes.range(span.clone()).next().is_some()
        });
        lacking.map(|(series, _)| SeriesWindow { series: series.clone(), ..*whole }).collect()
    }

    /// For each segment column with two values or more in a window, the largest gap in each class.
    pub fn gaps(self, whole: &SeriesWindow) -> BTreeMap<Arc<str>, Vec<Gap>> {
        let margins = self.store.series.iter().filter_map(|(series, data)| match series {
            Series::Segment { column, value } if &**value != OTHER => {
                Some((column, (value, data.margins.get(&(whole.schedule, whole.window))?)))
            }
            _ => None,
        });
        let confidence = self.plan.monitor.estimation.confidence;
        let columns = margins.chunk_by(|(column, _)| *column);
        let gaps = columns.into_iter().filter_map(|(column, values)| {
            let values: Vec<(&Arc<str>, &PrevalenceMargins)> = values.map(|(_, value)| value).collect();
            Some((column.clone(), largest_gaps(&values, confidence)?))
        });
        gaps.collect()
    }
}
