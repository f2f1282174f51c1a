//! The detector of prior shift: Page's (1954) CUSUM of the readings' log-likelihood ratio, for each class, direction
//! and size of change.
//!
//! The null is the edge of a band of half `min_effect` around the baseline. So a change well under
//! `min_effect` loses evidence with every event, and huge panes trip at three quarters of it.

use super::comparison::Comparison;
use super::excess_variance::ExcessVariance;
use super::units::{log_likelihood_ratio, sign, spread, within_reach};
use crate::model::record::{Direction, Movement};
use crate::model::time::Millis;
use crate::stored::{self, mirror};

/// The alternatives, in `min_effect`s beyond the edge.
const STEPS: [f64; 5] = [0.5, 1.0, 2.0, 4.0, 8.0];
/// Fewer events cannot tell a prior shift from changed scores.
pub const LEAST_EVENTS: f64 = 300.0;
/// The band also covers so many standard errors of the baseline, which no number of new events averages out.
pub const BASELINE_ERRORS: f64 = 2.5;
/// A steady stream sits inside the band, which steepens the tail of its CUSUMs. It is credited with at most this factor.
const MOST_TAIL_CREDIT: f64 = 1.15;

/// What is no news of one class in one direction. All but `noise` are changes of share in that direction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowance {
    /// How far beyond the baseline the share is known to be. A new shift is measured from there.
    pub level: f64,
    /// The variance of that level, in standard units.
    pub noise: f64,
    /// A further change that would have another cause.
    pub slack: f64,
    /// The smallest change beyond `level` that is worth one more alert.
    pub least: f64,
}

/// Sums over a CUSUM's current run.
#[derive(Clone, Copy, Debug, Default)]
struct Run {
    began: Millis,
    evidence: f64,
    weight: f64,
    /// Each weighted: the share that was expected, and the one that was read.
    from: f64,
    to: f64,
    panes: f64,
    events: f64,
}

mirror!(struct Run as Run { began, evidence, weight, from, to, panes, events });

/// The evidence that one class has moved in one direction.
#[derive(Clone, Copy, Debug)]
pub struct Suspicion {
    /// The evidence over what it takes to fire.
    pub strength: f64,
    pub is_proven: bool,
    pub began: Millis,
    pub movement: Movement,
    /// The allowance's level, from which the movement is measured.
    pub origin: f64,
}

/// For each class, the runs upward and downward. `None` where there is no evidence.
#[derive(Clone, Debug, Default)]
pub struct PriorDetector(Vec<[[Option<Run>; STEPS.len()]; 2]>);

mirror!(wrapper PriorDetector as stored::PriorRuns);

impl PriorDetector {
    /// Adds a pane to the runs of one class and direction, and returns the one that is nearest to firing.
    pub fn update(
        &mut self,
        pane: &Comparison,
        class: usize,
        direction: Direction,
        allowance: Allowance,
        swings: &ExcessVariance,
    ) -> Option<Suspicion> {
        let Some(test) = Test::of(pane, class, direction, allowance, swings) else {
            self.reset(class, direction);
            return None;
        };
        let runs = self.runs(class, direction).iter_mut().zip(STEPS);
        let suspicions = runs.filter_map(|(run, step)| test.advance(run, step * test.stride));
        suspicions.max_by(|a, b| a.is_proven.cmp(&b.is_proven).then(a.strength.total_cmp(&b.strength)))
    }

    pub fn reset(&mut self, class: usize, direction: Direction) {
        *self.runs(class, direction) = Default::default();
    }

    fn runs(&mut self, class: usize, direction: Direction) -> &mut [Option<Run>; STEPS.len()] {
        self.0.resize(self.0.len().max(class + 1), Default::default());
        &mut self.0[class][usize::from(direction == Direction::Down)]
    }
}

/// The hypotheses about one class and direction in one pane.
struct Test<'a> {
    pane: &'a Comparison<'a>,
    class: usize,
    direction: Direction,
    allowance: Allowance,
    swings: &'a ExcessVariance,
    /// The share that a shift would be from, and the null's distance from that.
    from: f64,
    edge: f64,
    /// The unit of `STEPS`.
    stride: f64,
}

impl<'a> Test<'a> {
    /// `None` if the share has no room to move that way.
    fn of(
        pane: &'a Comparison,
        class: usize,
        direction: Direction,
        allowance: Allowance,
        swings: &'a ExcessVariance,
    ) -> Option<Self> {
        let expected = &pane.expected[class];
        let from = expected.share + sign(direction) * allowance.level;
        let effect = pane.rules.min_effect.at(from);
        let error = (expected.noise + allowance.noise).sqrt() * spread(from);
        let edge = (effect / 2.0).max(BASELINE_ERRORS * error) + allowance.slack;
        let stride = effect.max(expected.excess_variance.sqrt() * spread(from) / 2.0);

        let null = from + sign(direction) * edge;
        let end = if direction == Direction::Up { 1.0 - expected.least } else { expected.least };
        let has_room = 0.0 < from && from < 1.0 && sign(direction) * (end - null) > 0.0;
        let is_reachable = has_room && within_reach(null, from) == null;
        is_reachable.then_some(Self { pane, class, direction, allowance, swings, from, edge, stride })
    }

    /// Adds the pane to the run whose alternative is `step` beyond the null.
    fn advance(&self, slot: &mut Option<Run>, step: f64) -> Option<Suspicion> {
        let sign = sign(self.direction);
        let share = self.pane.readings[self.class].share();
        let null = self.from + sign * self.edge;
        if slot.is_none() && sign * (share - null) <= 0.0 {
            return None;
        }
        let alternative = within_reach(null + sign * step, self.from);
        let weight = self.weight();
        let run = slot.get_or_insert(Run { began: self.pane.context.span.start, ..Run::default() });
        run.evidence += weight * log_likelihood_ratio(share, alternative, null);
        run.weight += weight;
        run.from += weight * self.from;
        run.to += weight * share;
        run.panes += 1.0;
        run.events += self.pane.events;
        slot.take_if(|run| run.evidence <= 0.0);
        let run = (*slot)?;

        let strength = run.evidence / self.firing_limit(&run, step);
        let is_proven = strength > 1.0 && run.events >= LEAST_EVENTS;
        if is_proven && sign * (run.to - run.from) / run.weight <= self.allowance.least {
            *slot = None;
            return None;
        }
        let origin = sign * self.allowance.level;
        Some(Suspicion { strength, is_proven, began: run.began, movement: self.movement(&run), origin })
    }

    /// A reading is as noisy as the share at which it was taken. Just after a surge, that is more than a fall would be.
    fn weight(&self) -> f64 {
        let level = self.pane.readings[self.class].level;
        let is_behind = sign(self.direction) * (level - self.from) < 0.0;
        let noisier = if is_behind { (spread(level) / spread(self.from)).powi(2).max(1.0) } else { 1.0 };
        self.pane.weight(self.class) / noisier
    }

    /// The evidence at which a run fires.
    fn firing_limit(&self, run: &Run, step: f64) -> f64 {
        let expected = &self.pane.expected[self.class];
        let threshold = self.pane.threshold;
        // Slow swings do not average out over a run, so the variance of the run's mean discounts it.
        let lasting = (self.swings.over(run.panes) - expected.excess_variance / run.panes).max(0.0) + expected.wander;
        let discount = 1.0 + run.weight * lasting * expected.scale(run.from / run.weight);

        // A test that gains under a nat a pane has that many fewer chances to err (Siegmund, 1985). The credit for
        // that is at most a third of the threshold.
        let nats_a_pane = run.weight / run.panes * (step / spread(self.from)).powi(2) / 2.0 / discount;
        let chances = nats_a_pane.clamp((-threshold / 3.0).exp(), 1.0) / 2.0;
        let tail_credit = (1.0 + self.edge / step).min(MOST_TAIL_CREDIT);
        discount * (threshold + chances.ln()) / tail_credit
    }

    /// `to` is the run's mean, unless the trend has jumped clear of that: a run may have begun before the change.
    fn movement(&self, run: &Run) -> Movement {
        let mean = (run.to / run.weight).clamp(0.0, 1.0);
        let trend = self.pane.trend[self.class];
        let noise = spread(trend) / self.pane.readings[self.class].size.sqrt();
        let to = if sign(self.direction) * (trend - mean) > 2.0 * noise { trend } else { mean };
        Movement { class: self.class, direction: self.direction, from: run.from / run.weight, to }
    }
}
