//! A window that slides over the panes of one series, at the cost of the panes that enter and leave.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use ndarray::{Array1, aview1};

use super::state::Pane;
use crate::model::time::Millis;
use crate::quantify::correction::drift::Drift;
use crate::quantify::estimate::WindowPart;
use crate::quantify::models::Models;
use crate::summary::{Shape, Total};

/// A model version, and the identity of the reference that read its events if that has been replaced since.
type PartName<'a> = (&'a str, Option<&'a str>);

/// The sum of the trends of some panes, each counted once for every event.
struct TrendSum {
    sum: Array1<f64>,
    events: f64,
}

impl TrendSum {
    fn new(shape: Shape) -> Self {
        Self { sum: Array1::zeros(shape.width()), events: 0.0 }
    }

    /// Negative `events` take a pane out again.
    fn add(&mut self, pane: &Pane, events: f64) {
        if !pane.trend.is_empty() {
            self.sum.scaled_add(events, &aview1(&pane.trend));
            self.events += events;
        }
    }

    fn mean(&self) -> Option<Array1<f64>> {
        (self.events > 0.0).then(|| (&self.sum / self.events).clamp(0.0, 1.0))
    }
}

pub struct SlidingWindow<'a> {
    models: &'a Models,
    shape: Shape,
    panes: &'a BTreeMap<Millis, Pane>,
    inside: VecDeque<(Millis, &'a Pane)>,
    end: Millis,
    parts: BTreeMap<PartName<'a>, (Total<'a>, TrendSum)>,
    trend: TrendSum,
}

impl<'a> SlidingWindow<'a> {
    pub fn new(models: &'a Models, shape: Shape, panes: &'a BTreeMap<Millis, Pane>) -> Self {
        let trend = TrendSum::new(shape);
        Self { models, shape, panes, inside: VecDeque::new(), end: Millis::MIN, parts: BTreeMap::new(), trend }
    }

    /// Neither end of the span may be earlier than it was.
    pub fn slide_to(&mut self, span: &Range<Millis>) {
        while let Some(&(_, pane)) = self.inside.front().filter(|(start, _)| *start < span.start) {
            for (version, summary) in &pane.summaries {
                let (total, trend) = self.part(version, pane);
                total.pop();
                trend.add(pane, -(summary.events() as f64));
            }
            self.trend.add(pane, -(pane.events() as f64));
            self.inside.pop_front();
        }
        for (&start, pane) in self.panes.range(span.start.max(self.end)..span.end) {
            for (version, summary) in &pane.summaries {
                let (total, trend) = self.part(version, pane);
                total.push(summary);
                trend.add(pane, summary.events() as f64);
            }
            self.trend.add(pane, pane.events() as f64);
            self.inside.push_back((start, pane));
        }
        self.end = span.end;
    }

    fn part(&mut self, version: &'a str, pane: &'a Pane) -> &mut (Total<'a>, TrendSum) {
        let read_by = pane.drifts.iter().find(|each| *each.version == *version).map(|each| &*each.reference);
        let replaced = read_by.filter(|&old| self.models.of(version).is_some_and(|now| *now.identity != *old));
        self.parts.entry((version, replaced)).or_insert_with(|| (Total::new(self.shape), TrendSum::new(self.shape)))
    }

    /// Those that have events.
    pub fn parts(&self) -> Vec<WindowPart<'_>> {
        let usual = self.inside.iter().map(|(_, pane)| &*pane.usual).find(|usual| !usual.is_empty());
        let filled = self.parts.iter().filter(|(_, (total, _))| total.events() > 0);
        let parts = filled.map(|(&(version, replaced), (total, trend))| {
            let reference = replaced.or_else(|| Some(&*self.models.of(version)?.identity));
            let drift = reference.and_then(|reference| self.drift(reference)).unwrap_or_default();
            WindowPart { version, total, replaced, drift, usual, trend: trend.mean() }
        });
        parts.collect()
    }

    /// As it was known after the last pane that a reference has read, up to the window's end.
    fn drift(&self, reference: &str) -> Option<Drift> {
        self.panes.range(..self.end).rev().find_map(|(_, pane)| Drift::among(&pane.drifts, reference))
    }

    /// The mean trend over the events of the panes that have been read.
    pub fn trend(&self) -> Option<Vec<f64>> {
        self.trend.mean().map(|mean| mean.to_vec())
    }
}
