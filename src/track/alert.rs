//! A firing shift, and what the shares have done since.

use super::comparison::Comparison;
use super::prior::{Allowance, BASELINE_ERRORS};
use super::units::{log_likelihood_ratio, sign, spread, within_reach};
use crate::model::record::{Direction, Movement, Shift};
use crate::quantify::correction::auto::Ends;
use crate::stored::mirror;

/// A return is tested against this part of the shift. At half an alarm's threshold, that makes a false return as rare
/// as a false alarm.
const RETURN_FROM: f64 = 2.0 / 3.0;
/// A pane gives at most one part in so many of the evidence for a return, which therefore takes three.
pub const RETURN_PANES: f64 = 2.5;
/// A further move is large if it adds this part of the shift so far, and so many `min_effect`s.
const LARGE_PART: f64 = 0.5;
const LARGE_EFFECTS: f64 = 2.0;
/// A shift may begin within a pane, so it can settle at up to this many times what was announced.
const MOST_SETTLED: f64 = 2.0;

/// A weighted mean of departures from the baseline.
#[derive(Clone, Copy, Debug, Default)]
pub struct MeanDeparture {
    pub mean: Ends,
    pub weight: f64,
}

mirror!(struct MeanDeparture as MeanDeparture { mean, weight });

impl MeanDeparture {
    fn add(&mut self, departure: Ends, weight: f64) {
        self.weight += weight;
        self.mean = self.mean + (departure - self.mean) * (weight / self.weight);
    }
}

/// One class since the alert fired.
#[derive(Clone, Copy, Debug, Default)]
pub struct Course {
    /// Over about the last quarter of the alert's life, with the mean baseline of those panes.
    pub recent: MeanDeparture,
    pub expected: Ends,
    /// Over the panes in which the share seemed to be neither returning nor moving on.
    settled: MeanDeparture,
}

mirror!(struct Course as Course { recent, expected, settled });

#[derive(Clone, Debug)]
pub struct Alert {
    pub shift: Shift,
    /// Whether it has records. One that `alert_on` leaves out is still followed, so that the baseline can adopt it.
    pub is_announced: bool,
    /// Whether it stands for the moves that other classes had made by then too, as an alert of format 1 does.
    pub speaks_for_all: bool,
    /// Of changed scores: the problem that they are in.
    pub problem: usize,
    /// Of a prior shift: how far `from` was from the baseline.
    origin: f64,
    pub courses: Vec<Course>,
    /// The evidence that the share has returned, and the panes that gave it.
    return_evidence: f64,
    returning: MeanDeparture,
}

mirror!(struct Alert as Alert { shift, is_announced, speaks_for_all, problem, origin, courses, return_evidence, returning });

impl Alert {
    pub fn new(shift: Shift, is_announced: bool, problem: usize, origin: f64, classes: usize) -> Self {
        let courses = vec![Course::default(); classes];
        Self {
            shift,
            is_announced,
            speaks_for_all: false,
            problem,
            origin,
            courses,
            return_evidence: 0.0,
            returning: Default::default(),
        }
    }

    pub fn is_about(&self, class: usize) -> bool {
        self.shift.movement.is_some_and(|movement| movement.class == class)
    }

    /// In milliseconds.
    pub fn age(&self, pane: &Comparison) -> f64 {
        (pane.context.span.end - self.shift.detected) as f64
    }

    /// Takes a pane into the recent course.
    pub fn follow(&mut self, pane: &Comparison) {
        let keep = (1.0 - 4.0 * pane.rules.pane / self.age(pane)).max(0.0);
        for (class, course) in self.courses.iter_mut().enumerate() {
            let weight = pane.weight(class);
            course.recent.weight *= keep;
            course.recent.add(pane.departure(class), weight);
            let gain = weight / course.recent.weight;
            course.expected = course.expected + (pane.expected[class].ends - course.expected) * gain;
        }
    }

    /// Takes a pane into the level of a class that shows no sign of a further move.
    pub fn settle(&mut self, pane: &Comparison, class: usize) {
        if !self.is_returning() {
            self.courses[class].settled.add(pane.departure(class), pane.weight(class));
        }
    }

    /// What this alert has already said of a class and direction. Changed scores have `displaced` a part of the events,
    /// and are taken to explain a change of share up to twice that.
    pub fn allowance(&self, pane: &Comparison, class: usize, direction: Direction, displaced: f64) -> Allowance {
        let settled = self.courses[class].settled;
        let has_settled = settled.weight > 0.0;
        let seen = if has_settled { sign(direction) * pane.change(class, settled.mean) } else { f64::INFINITY };
        let level = match self.shift.movement {
            Some(_) if self.speaks_for_all => seen.max(0.0),
            Some(movement) => {
                let announced = (movement.to - movement.from).abs();
                let origin = sign(direction) * self.origin;
                origin + (seen - origin).clamp(announced, MOST_SETTLED * announced)
            }
            None => seen.clamp(0.0, 2.0 * displaced),
        };
        let own_part = if self.shift.movement.is_some() { LARGE_PART * level } else { 0.0 };
        Allowance {
            level,
            noise: if has_settled { 1.0 / settled.weight } else { 0.0 },
            slack: 0.0,
            least: own_part.max(LARGE_EFFECTS * pane.expected[class].effect),
        }
    }

    /// A CUSUM of where a prior shift came from, against where it went. A share that only falls back part of the way
    /// gets a new level, and has not returned.
    pub fn has_returned(&mut self, pane: &Comparison, movement: Movement) -> bool {
        let class = movement.class;
        let expected = &pane.expected[class];
        let sign = sign(movement.direction);
        let home = within_reach(expected.share + self.origin, expected.share);
        let swing = expected.excess_variance.sqrt() * spread(home);
        // It turns half-way there, which is well under where an alert trips, so the alert does not flap.
        let distance = (RETURN_FROM * self.proven_size(pane, movement)).max(expected.effect).max(3.0 * swing);
        let away = within_reach(home + sign * distance, home);

        let threshold = pane.threshold / 2.0;
        let gained = pane.weight(class) * log_likelihood_ratio(pane.readings[class].share(), home, away);
        self.return_evidence += gained.min(threshold / RETURN_PANES);
        self.returning.add(pane.departure(class), pane.weight(class));
        if self.return_evidence > threshold {
            let left = sign * (pane.change(class, self.returning.mean) - self.origin);
            let error = (1.0 / self.returning.weight + expected.noise).sqrt() * spread(home);
            if left <= (expected.effect / 2.0).max(BASELINE_ERRORS * error.max(swing)) {
                return true;
            }
            self.courses[class].settled = self.returning;
            self.return_evidence = 0.0;
        }
        if self.return_evidence <= 0.0 {
            self.return_evidence = 0.0;
            self.returning = MeanDeparture::default();
        }
        false
    }

    /// The size of a prior shift: as announced, unless its later panes say less or prove more.
    fn proven_size(&self, pane: &Comparison, movement: Movement) -> f64 {
        let announced = (movement.to - movement.from).abs();
        let settled = self.courses[movement.class].settled;
        if settled.weight == 0.0 {
            return announced;
        }
        let seen = sign(movement.direction) * (pane.change(movement.class, settled.mean) - self.origin);
        announced.clamp(seen - BASELINE_ERRORS * 0.5 / settled.weight.sqrt(), seen)
    }

    /// Whether evidence of a return is building.
    pub fn is_returning(&self) -> bool {
        self.return_evidence > 0.0
    }

    /// Whether a prior shift has lately been too small to adopt, as on a stream too thin to prove its return.
    pub fn has_faded(&self, pane: &Comparison) -> bool {
        self.shift.movement.is_some_and(|Movement { class, direction, .. }| {
            let change = pane.change(class, self.courses[class].recent.mean) - self.origin;
            sign(direction) * change < pane.expected[class].effect / 2.0
        })
    }

    /// Forgets the courses of the other classes, which were measured against a baseline that has moved.
    pub fn rebase(&mut self) {
        for class in 0..self.courses.len() {
            if !self.is_about(class) {
                self.courses[class] = Course::default();
            }
        }
    }
}
