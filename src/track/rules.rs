//! The alerting settings in the terms that the trackers use.

use std::ops::Range;

use crate::model::classes::Classes;
use crate::model::mistake::Mistake;
use crate::model::settings::{Baseline, MinEffect, Monitor, Season, Task};
use crate::model::time::{DAY, HOUR, Millis};
use crate::quantify::correction::histograms::ClassHistograms;

/// Durations are in milliseconds.
#[derive(Clone, Debug)]
pub struct Rules {
    /// The usual length of a pane.
    pub pane: f64,
    pub min_effect: MinEffect,
    pub adopt_after: f64,
    /// The length of a season, or 0, and the slots that it is cut into.
    pub season: f64,
    pub slots: usize,
    /// The class that is named when one of two moves.
    pub positive: usize,
    false_alarm_every: f64,
    given: Option<Vec<f64>>,
    from_reference: bool,
    problems: usize,
}

/// A pane's place in time, and in its monitor.
#[derive(Clone, Debug)]
pub struct Moment {
    pub span: Range<Millis>,
    /// Its slot in the season.
    pub slot: usize,
    /// This series' Bonferroni divisor: it has one part in so many of the monitor's budget of false alerts.
    pub alarm_divisor: f64,
    /// Whether the pane is of the reference's past, which teaches and never alerts.
    pub history: bool,
}

impl Rules {
    pub fn new(monitor: &Monitor, classes: &Classes, pane: Millis) -> Result<Self, Mistake> {
        let alerting = &monitor.alerting;
        let multilabel = monitor.estimation.task == Task::Multilabel;
        let given = match &alerting.baseline {
            Baseline::Given(shares) => {
                Some(shares.shares(classes, !multilabel).map_err(|mistake| mistake.at("baseline"))?)
            }
            _ => None,
        };
        let season = alerting.season.map_or(0, |season| if season == Season::Day { DAY } else { 7 * DAY });
        let slots = (season / pane.max(HOUR)).max(1);
        Ok(Self {
            pane: pane as f64,
            min_effect: alerting.min_effect,
            adopt_after: alerting.adopt_after.map_or(f64::INFINITY, |time| time as f64),
            season: if slots > 1 { season as f64 } else { 0.0 },
            slots: slots as usize,
            positive: if multilabel { 1 } else { classes.positive() },
            false_alarm_every: alerting.false_alarm_every as f64,
            given,
            from_reference: alerting.baseline == Baseline::Reference,
            problems: if multilabel { classes.count() } else { 1 },
        })
    }

    /// The slot of the season in which the local clock shows this.
    pub fn slot(&self, local: Millis) -> usize {
        if self.slots == 1 {
            0
        } else {
            ((local as f64).rem_euclid(self.season) / self.season * self.slots as f64) as usize
        }
    }

    /// The baseline that the settings fix, for the one problem or for a label. `None` if it is learned.
    pub(super) fn fixed(&self, label: Option<usize>, reference_stats: &ClassHistograms) -> Option<Vec<f64>> {
        match (&self.given, label) {
            (Some(given), Some(label)) => Some(vec![1.0 - given[label], given[label]]),
            (Some(given), None) => Some(given.clone()),
            (None, _) => self.from_reference.then(|| reference_stats.shares.to_vec()),
        }
    }

    /// A CUSUM passes h at most once in eʰ steps (Lorden, 1971). All the monitor's tests share the budget.
    pub fn threshold(&self, alarm_divisor: f64, tests: usize) -> f64 {
        ((self.false_alarm_every / self.pane).max(20.0) * alarm_divisor * (tests * self.problems) as f64).ln()
    }

    /// About the smallest change in a share that is found within so many events, given how much an event
    /// says of its class beside a true label.
    pub fn smallest_change(&self, share: f64, efficiency: f64, events: f64, classes: usize) -> f64 {
        let effect = self.min_effect.at(share);
        let noise = super::units::spread(share) / (events * efficiency).sqrt();
        (effect / 2.0 + noise * (2.0 * self.threshold(1.0, if classes == 2 { 1 } else { classes })).sqrt()).max(effect)
    }
}
