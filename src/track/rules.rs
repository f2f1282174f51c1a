//! The alerting settings in the terms that the trackers use.

use std::ops::Range;

use crate::model::classes::Classes;
use crate::model::mistake::Mistake;
use crate::model::record::Direction;
use crate::model::settings::{AlertOn, Baseline, MinEffect, Monitor, Season, Task};
use crate::model::time::{DAY, HOUR, Millis};
use crate::quantify::correction::drift::VersionDrift;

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
    /// How many classes or labels there are, and whether their shares sum to 1.
    pub classes: usize,
    pub exclusive: bool,
    /// Those that are tested for prior shift. Of two classes, one tells of both.
    pub tested: Vec<usize>,
    /// For each class. `None` if it raises no alert.
    alert_on: Vec<Option<AlertOn>>,
    false_alarm_every: f64,
    given: Option<Vec<f64>>,
    from_reference: bool,
}

/// A pane's place in time, and in its monitor.
#[derive(Clone, Debug)]
pub struct PaneContext<'a> {
    pub span: Range<Millis>,
    /// Its slot in the season.
    pub slot: usize,
    /// This series' Bonferroni divisor: it has one part in so many of the monitor's budget of false alerts.
    pub alarm_divisor: f64,
    /// Whether the pane is of the reference's past, which teaches and never alerts.
    pub history: bool,
    /// In a segment: the whole stream's drifts by this pane.
    pub whole_drifts: &'a [VersionDrift],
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
        let mut alert_on = vec![alerting.alert_on.is_empty().then_some(AlertOn::Both); classes.count()];
        for (name, way) in &alerting.alert_on {
            alert_on[classes.require(name).map_err(|mistake| mistake.at("alert_on"))?] = Some(*way);
        }
        let tested = match (classes.count(), multilabel) {
            (2, false) if alerting.alert_on.is_empty() => vec![classes.positive()],
            (2, false) => (0..2).filter(|&class| alert_on[class].is_some()).collect(),
            (count, _) => (0..count).collect(),
        };
        let season = alerting.season.map_or(0, |season| if season == Season::Day { DAY } else { 7 * DAY });
        let slots = (season / pane.max(HOUR)).max(1);
        Ok(Self {
            pane: pane as f64,
            min_effect: alerting.min_effect,
            adopt_after: alerting.adopt_after.map_or(f64::INFINITY, |time| time as f64),
            season: if slots > 1 { season as f64 } else { 0.0 },
            slots: slots as usize,
            classes: classes.count(),
            exclusive: !multilabel,
            tested,
            alert_on,
            false_alarm_every: alerting.false_alarm_every as f64,
            given,
            from_reference: alerting.baseline == Baseline::Reference,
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

    /// The single-label problem that a class or label is in.
    pub(super) fn problem_of(&self, class: usize) -> usize {
        if self.exclusive { 0 } else { class }
    }

    /// Whether `alert_on` lets this move raise an alert.
    pub(super) fn announces(&self, class: usize, direction: Direction) -> bool {
        matches!(
            (self.alert_on[class], direction),
            (Some(AlertOn::Both), _) | (Some(AlertOn::Up), Direction::Up) | (Some(AlertOn::Down), Direction::Down)
        )
    }

    /// The baseline that the settings fix. `None` if it is learned.
    pub(super) fn fixed(&self, reference_shares: &[f64]) -> Option<Vec<f64>> {
        self.given.clone().or_else(|| self.from_reference.then(|| reference_shares.to_vec()))
    }

    /// A CUSUM passes h at most once in eʰ steps (Lorden, 1971). All the monitor's tests share the budget.
    pub fn threshold(&self, alarm_divisor: f64, tests: usize) -> f64 {
        ((self.false_alarm_every / self.pane).max(20.0) * alarm_divisor * tests as f64).ln()
    }

    /// About the smallest change in a share that is found within so many events, given how much an event
    /// says of its class beside a true label.
    pub fn smallest_change(&self, share: f64, efficiency: f64, events: f64) -> f64 {
        let effect = self.min_effect.at(share);
        let noise = super::units::spread(share) / (events * efficiency).sqrt();
        (effect / 2.0 + noise * (2.0 * self.threshold(1.0, self.tested.len())).sqrt()).max(effect)
    }
}
