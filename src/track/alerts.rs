//! The open shifts of one series: what they already explain, and how they end.

use super::alert::Alert;
use super::baseline::{AdoptedLevel, Baseline};
use super::comparison::Comparison;
use super::prior::Allowance;
use super::scores::ScoresVerdict;
use super::units::sign;
use crate::model::record::{Direction, Movement, Shift, ShiftState};
use crate::model::time::Millis;
use crate::stored::{self, mirror};

/// In the order in which they fired.
#[derive(Clone, Debug, Default)]
pub struct Alerts(Vec<Alert>);

mirror!(wrapper Alerts as Vec<stored::Alert>);

impl Alerts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Alert> {
        self.0.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Alert> {
        self.0.iter_mut()
    }

    pub fn announced(&self) -> impl Iterator<Item = &Shift> {
        self.0.iter().filter(|alert| alert.is_announced).map(|alert| &alert.shift)
    }

    pub fn has_changed_scores(&self, problem: usize) -> bool {
        self.0.iter().any(|alert| alert.shift.movement.is_none() && alert.problem == problem)
    }

    /// Returns its record, if it has one.
    pub fn open(&mut self, alert: Alert) -> Option<Shift> {
        let record = alert.is_announced.then(|| alert.shift.clone());
        self.0.push(alert);
        record
    }

    /// Ends some alerts, and returns their last records.
    pub fn end(&mut self, ends: impl Fn(&Alert) -> bool, state: ShiftState, time: Millis) -> Vec<Shift> {
        let ended = self.0.extract_if(.., |alert| ends(alert)).filter(|alert| alert.is_announced);
        ended.map(|alert| Shift { state, ended: Some(time), ..alert.shift }).collect()
    }

    /// What the open shifts explain of a class's move in one direction. `displaced` is from its problem's scores.
    pub fn allowance(&self, pane: &Comparison, class: usize, direction: Direction, displaced: f64) -> Allowance {
        let mut furthest = Allowance::default();
        let mut slack = 0.0;
        for alert in &self.0 {
            let is_own = match alert.shift.movement {
                Some(movement) => alert.speaks_for_all || (movement.class == class && movement.direction == direction),
                None => alert.problem == pane.rules.problem_of(class),
            };
            if is_own {
                let own = alert.allowance(pane, class, direction, displaced);
                furthest = if own.level > furthest.level { own } else { furthest };
            }
            if let Some(other) = alert.shift.movement.filter(|_| alert.is_announced) {
                slack += given_way(pane, class, direction, other);
            }
        }
        Allowance { slack, ..furthest }
    }

    /// Takes in a pane, and resolves the shifts that have returned. `scores` has a verdict for each problem.
    pub fn resolve(&mut self, pane: &Comparison, scores: &[ScoresVerdict]) -> Vec<Shift> {
        let mut returned = Vec::new();
        for alert in &mut self.0 {
            alert.follow(pane);
            let has_returned = match alert.shift.movement {
                Some(movement) => alert.has_returned(pane, movement),
                None => scores[alert.problem].has_returned,
            };
            if has_returned {
                returned.push(alert.clone());
            }
        }
        // A further move goes with the shift that it came on top of.
        let is_over = |alert: &Alert| {
            returned.iter().any(|back| same_subject(back, alert) && back.shift.detected <= alert.shift.detected)
        };
        self.end(is_over, ShiftState::Resolved, pane.context.span.end)
    }

    /// The first shift that has lasted `adopt_after` at one level, and longer than the stream's ordinary swings do.
    pub fn lasting(&self, pane: &Comparison, baseline: &Baseline) -> Option<Alert> {
        let lasting = self.0.iter().enumerate().find(|&(position, alert)| {
            let age = alert.age(pane);
            age >= pane.rules.adopt_after
                && !alert.is_returning()
                && !self.0[position + 1..].iter().any(|later| same_subject(later, alert))
                && baseline.is_outlasted(age / pane.rules.pane, &pane.expected)
        });
        lasting.map(|(_, alert)| alert.clone())
    }

    /// Makes a lasting shift's level the baseline, but for the classes that have shifts of their own.
    pub fn adopt(&mut self, adopted: &Alert, pane: &Comparison, baseline: &mut Baseline) -> Vec<Shift> {
        let records = self.end(|alert| same_subject(alert, adopted), ShiftState::Adopted, pane.context.span.end);
        let level = |class: usize| {
            let is_held = self.0.iter().any(|alert| alert.is_about(class));
            let is_involved = adopted.shift.movement.is_some() || pane.rules.problem_of(class) == adopted.problem;
            let course = &adopted.courses[class];
            (is_involved && !is_held).then(|| AdoptedLevel {
                before: course.expected,
                after: course.expected + course.recent.mean,
                size: course.recent.weight,
                has_moved: adopted.is_about(class),
            })
        };
        let levels: Vec<_> = (0..adopted.courses.len()).map(level).collect();
        baseline.adopt(&levels, pane.rules.exclusive);
        for alert in &mut self.0 {
            alert.rebase();
        }
        records
    }
}

/// Whether two alerts are about one class, or about one problem's scores.
fn same_subject(one: &Alert, other: &Alert) -> bool {
    match one.shift.movement {
        Some(movement) => other.is_about(movement.class),
        None => other.shift.movement.is_none() && other.problem == one.problem,
    }
}

/// How far a class may move only because another has moved the other way.
///
/// A rise may take all its events from one class. A fall leaves its room to the others in proportion, and one that
/// gains more than that has risen.
fn given_way(pane: &Comparison, class: usize, direction: Direction, other: Movement) -> f64 {
    if other.class == class || other.direction == direction {
        return 0.0;
    }
    let usual = pane.expected[other.class].share;
    let moved = |share: f64| (sign(other.direction) * (share - usual)).max(0.0);
    let change = moved(pane.trend[other.class]).max(moved(pane.readings[other.class].share()));
    match direction {
        Direction::Down => change,
        Direction::Up => change * pane.expected[class].share / (1.0 - usual),
    }
}
