//! A firing shift, and what the shares have done since.

use super::baseline::Expectation;
use super::reading::{Reading, Slopes};
use super::units::{lifted, spread};
use crate::model::record::{Direction, Shift};
use crate::stored::mirror;

/// One class since the alert fired.
#[derive(Clone, Copy, Debug, Default)]
struct Course {
    /// Means over about the last quarter of the alert's life, and the effective events behind them.
    expected: f64,
    change: f64,
    size: f64,
    /// The weighted sum of the change over its whole life, and the weight.
    total: f64,
    weight: f64,
}

mirror!(struct Course as Course { expected, change, size, total, weight });

#[derive(Clone, Debug)]
pub struct Alert {
    pub shift: Shift,
    /// The class that moved within its own problem, and +1 or −1 for its direction.
    moved: Option<(usize, f64)>,
    courses: Vec<Course>,
    /// The evidence that the share has returned.
    back: f64,
}

mirror!(struct Alert as Alert { shift, moved, courses, back });

/// Excess variance caps what one pane can say.
fn trust(reading: &Reading, expected: &Expectation) -> f64 {
    1.0 / (1.0 + reading.size * expected.excess_variance)
}

impl Alert {
    pub fn new(shift: Shift, class: Option<usize>, classes: usize) -> Self {
        let sign = shift.movement.map(|movement| if movement.direction == Direction::Up { 1.0 } else { -1.0 });
        Self { shift, moved: class.zip(sign), courses: vec![Course::default(); classes], back: 0.0 }
    }

    /// Takes in a pane, when the alert is so many panes old.
    pub fn follow(&mut self, readings: &[Reading], expected: &[Expectation], age: f64) {
        let keep = (1.0 - 4.0 / age).max(0.0);
        for ((course, reading), expected) in self.courses.iter_mut().zip(readings).zip(expected) {
            let size = trust(reading, expected) * reading.size;
            let change = reading.share - expected.share;
            course.total += size * change;
            course.weight += size;
            course.size = keep * course.size + size;
            course.change += size / course.size * (change - course.change);
            course.expected += size / course.size * (expected.share - course.expected);
        }
    }

    /// A CUSUM of the baseline against half the shift. It turns half-way there, well under where the alert
    /// trips, so the alert does not flap. It takes three panes at least.
    pub fn has_returned(
        &mut self,
        slopes: &Slopes,
        readings: &[Reading],
        expected: &[Expectation],
        threshold: f64,
    ) -> bool {
        let Some((class, sign)) = self.moved else { return false };
        let course = self.courses[class];
        let expected = &expected[class];
        let least = expected.effect.max(3.0 * expected.excess_variance.sqrt() * spread(expected.share));
        let away = expected.share + sign * least.max(sign * course.total / course.weight / 2.0);
        let gained = slopes.log_likelihood(class, expected.share, expected.share)
            - slopes.log_likelihood(class, away, expected.share);
        self.back = (self.back + (trust(&readings[class], expected) * gained).min(threshold / 2.5)).max(0.0);
        self.back > threshold
    }

    /// Whether evidence of a return is building.
    pub fn is_returning(&self) -> bool {
        self.back > 0.0
    }

    /// Whether a prior shift has lately been too small to adopt, as on a stream too thin to prove its return.
    pub fn has_faded(&self, expected: &[Expectation]) -> bool {
        self.moved.is_some_and(|(class, sign)| sign * self.courses[class].change < expected[class].effect / 2.0)
    }

    /// By which factor each share has lately differed from the baseline, and the effective events behind that.
    pub fn level(&self) -> (Vec<f64>, Vec<f64>) {
        let now = lifted(self.courses.iter().map(|course| (course.expected + course.change, 1e-6)));
        now.iter().zip(&self.courses).map(|(now, course)| (now / course.expected, course.size)).unzip()
    }

    /// Forgets its recent course, which was measured against a baseline that has been replaced.
    pub fn rebase(&mut self) {
        for course in &mut self.courses {
            course.size = 0.0;
        }
    }
}
