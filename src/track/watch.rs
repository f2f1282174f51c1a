//! The trackers of one series, and which of their shifts are announced.

use super::rules::{Moment, Rules};
use super::tracker::Tracker;
use crate::model::record::{Shift, ShiftKind, ShiftState};
use crate::model::series::Series;
use crate::model::time::Millis;
use crate::quantify::estimate::evidence::Evidence;
use crate::stored::mirror;

/// What a series' gauges show. The vectors are empty before its first pane.
#[derive(Clone, Debug, Default)]
pub struct Status {
    pub trend: Vec<f64>,
    pub baseline: Vec<f64>,
    pub learning: bool,
    pub firing: Vec<Shift>,
}

/// The trackers of one series: one, or in a multi-label task one for each label.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    trackers: Vec<Tracker>,
    /// The label whose changed scores were announced. Labels share a model, so one alert speaks for all.
    announced: Option<usize>,
    /// The end of the last pane.
    last: Option<Millis>,
}

mirror!(struct Watch as Watch { trackers, announced, last });

impl Watch {
    /// Reads the next pane, and returns the shifts that began or ended with it.
    pub fn read(&mut self, rules: &Rules, moment: &Moment, evidence: &[Evidence]) -> Vec<Shift> {
        if evidence.is_empty() {
            return Vec::new();
        }
        let labels = evidence.len();
        let label = |problem: usize| (labels > 1).then_some(problem);
        if self.trackers.len() != labels {
            self.trackers = evidence.iter().map(Tracker::new).collect();
        }
        let gap = self
            .last
            .replace(moment.span.end)
            .map_or(1.0, |last| ((moment.span.end - last) as f64 / rules.pane).max(1.0));
        let each = self.trackers.iter_mut().zip(evidence).enumerate();
        let shifts = each.flat_map(|(problem, (tracker, evidence))| {
            tracker.read(rules, label(problem), moment, gap, evidence).into_iter().map(move |shift| (problem, shift))
        });
        let mut shifts: Vec<_> = shifts.collect();

        // One label's prior shift changes the scores of those that go with it.
        let explained =
            labels > 1 && self.trackers.iter().flat_map(Tracker::firing).any(|shift| shift.kind() == ShiftKind::Prior);
        shifts.retain(|(problem, shift)| match (shift.kind(), shift.state) {
            (ShiftKind::Prior, _) => true,
            (ShiftKind::Scores, ShiftState::Firing) => {
                !explained && *self.announced.get_or_insert(*problem) == *problem
            }
            (ShiftKind::Scores, _) => self.announced.take_if(|announced| announced == problem).is_some(),
        });
        shifts.into_iter().map(|(_, shift)| shift).collect()
    }

    /// The end of the last pane that was read.
    pub fn last(&self) -> Option<Millis> {
        self.last
    }

    /// The filtered rate of each class or label.
    pub fn trend(&self) -> Vec<f64> {
        self.gather(Tracker::trend)
    }

    pub fn status(&self) -> Status {
        let each = self.trackers.iter().enumerate();
        let firing = each.flat_map(|(problem, tracker)| {
            tracker.firing().filter(move |shift| shift.kind() == ShiftKind::Prior || self.announced == Some(problem))
        });
        Status {
            trend: self.trend(),
            baseline: self.gather(Tracker::baseline),
            learning: self.trackers.is_empty() || self.trackers.iter().any(Tracker::is_learning),
            firing: firing.cloned().collect(),
        }
    }

    /// Forgets the series. Returns its firing shifts, resolved at `time`.
    pub fn forget(&mut self, time: Millis) -> Vec<Shift> {
        let firing = std::mem::take(self).status().firing.into_iter();
        firing.map(|shift| Shift { state: ShiftState::Resolved, ended: Some(time), ..shift }).collect()
    }

    /// Notes that the series was called this when the shifts that are now firing began.
    pub fn note_former_name(&mut self, name: &Series) {
        for shift in self.trackers.iter_mut().flat_map(Tracker::firing_mut) {
            shift.fired_as.get_or_insert_with(|| name.clone());
        }
    }

    fn gather(&self, of: impl Fn(&Tracker) -> Vec<f64>) -> Vec<f64> {
        match &self.trackers[..] {
            [only] => of(only),
            labels => labels.iter().map(|tracker| of(tracker)[1]).collect(),
        }
    }
}
