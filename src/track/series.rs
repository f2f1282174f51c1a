//! All that is learned of one series: how to read its panes, its trend, and its shifts.

use super::detectors::Detectors;
use super::rules::{PaneContext, Rules};
use super::trend::Trend;
use super::units::fading;
use crate::model::record::{Shift, ShiftState};
use crate::model::series::Series;
use crate::model::time::Millis;
use crate::quantify::correction::drift::VersionDrift;
use crate::quantify::estimate::evidence::Evidence;
use crate::quantify::estimate::reading::PaneReader;
use crate::stored::mirror;

/// What a series' gauges show. The vectors are empty before its first pane.
#[derive(Clone, Debug, Default)]
pub struct Status {
    pub trend: Vec<f64>,
    pub baseline: Vec<f64>,
    pub learning: bool,
    pub firing: Vec<Shift>,
}

/// What came of one pane.
pub struct TrackedPane {
    /// Those that began or ended with it.
    pub shifts: Vec<Shift>,
    pub drifts: Vec<VersionDrift>,
    /// The long-run mean of the trend before it. Empty at first.
    pub usual: Vec<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct SeriesTracker {
    reader: PaneReader,
    trend: Trend,
    /// The long-run mean of the trend, and the events behind it.
    usual: Vec<f64>,
    usual_events: f64,
    detectors: Detectors,
    /// The end of the last pane.
    last: Option<Millis>,
}

mirror!(struct SeriesTracker as SeriesTracker { reader, trend, usual, usual_events, detectors, last });

impl SeriesTracker {
    /// Reads the next pane.
    pub fn read(&mut self, rules: &Rules, context: &PaneContext, evidence: &Evidence) -> TrackedPane {
        if self.trend.level.is_empty() {
            self.trend = Trend::new(&evidence.of_reference(|reference| reference.shares.clone()), rules.exclusive);
        }
        let since_last = self.last.replace(context.span.end).map(|last| (context.span.end - last) as f64);
        let gap = since_last.map_or(1.0, |time| (time / rules.pane).max(1.0));

        let pane = self.reader.read(evidence, &self.trend.level, context.whole_drifts);
        self.detectors.allow_for_references(&pane, &self.trend.level);
        self.trend.update(&pane, gap, rules.exclusive);
        let shifts = self.detectors.read(rules, context, &pane, &self.trend.level);
        let usual = self.usual.clone();
        self.learn_usual(rules, evidence.events);
        TrackedPane { shifts, drifts: pane.drifts, usual }
    }

    /// Unlike the baseline, this follows no setting, so the intervals that use it do not.
    fn learn_usual(&mut self, rules: &Rules, events: f64) {
        self.usual.resize(self.trend.level.len(), 0.0);
        self.usual_events = fading(rules.pane) * self.usual_events + events;
        for (usual, trend) in self.usual.iter_mut().zip(&self.trend.level) {
            *usual += events / self.usual_events * (trend - *usual);
        }
    }

    /// The end of the last pane that was read.
    pub fn last(&self) -> Option<Millis> {
        self.last
    }

    /// The smoothed share of each class or label.
    pub fn trend(&self) -> &[f64] {
        &self.trend.level
    }

    pub fn status(&self) -> Status {
        Status {
            trend: self.trend.level.clone(),
            baseline: self.detectors.baseline_shares.clone(),
            learning: self.detectors.is_learning(),
            firing: self.detectors.alerts.announced().cloned().collect(),
        }
    }

    /// Forgets the series. Returns its firing shifts, resolved at `time`.
    pub fn forget(&mut self, time: Millis) -> Vec<Shift> {
        std::mem::take(self).detectors.alerts.end(|_| true, ShiftState::Resolved, time)
    }

    /// Notes that the series was called this when the shifts that are now firing began.
    pub fn note_former_name(&mut self, name: &Series) {
        for alert in self.detectors.alerts.iter_mut() {
            alert.shift.fired_as.get_or_insert_with(|| name.clone());
        }
    }
}
