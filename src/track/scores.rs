//! The detector of changed scores: recent histograms against the stream's own usual one, after the best
//! re-mix of the reference's classes. Distances are chi-square per event.
//!
//! Comparing with the stream's own past, not the reference, is why a reference that always fitted poorly
//! raises no alert.

use ndarray::Array1;

use super::alert::RETURN_PANES;
use super::remix::{StreamClasses, Unexplained};
use super::rules::{PaneContext, Rules};
use super::units::{fading, steps_remembered};
use crate::model::time::Millis;
use crate::quantify::correction::learner::BinnedScores;
use crate::stored::mirror;

/// As far as a change of half the `auto` `min_effect`.
const FLOOR: f64 = 0.025 * 0.025;
/// Tests before the first that may fire.
const WARM_UP: f64 = 24.0;
/// While the baseline is being learned, only a change of this many times the usual limit fires.
const GROSS: f64 = 3.0;

/// The recent events, at one time scale.
#[derive(Clone, Debug)]
struct Recent {
    /// How many events it remembers.
    memory: f64,
    counts: Array1<f64>,
    /// The sum of the events' squared weights.
    squares: f64,
    /// The end of the last pane at which it was calm.
    calm_at: Millis,
}

mirror!(struct Recent as Recent { memory, counts, squares, calm_at });

impl Recent {
    fn add(&mut self, counts: &Array1<f64>, fade: f64) {
        let events = counts.sum();
        let keep = fade * (-events / self.memory).exp();
        self.counts = &self.counts * keep + counts;
        self.squares = self.squares * keep * keep + events;
    }

    fn histogram(&self) -> Array1<f64> {
        &self.counts / self.counts.sum()
    }
}

/// What the scores of a pane show.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScoresVerdict {
    /// If an alert begins with it: since when they have been changed.
    pub changed_since: Option<Millis>,
    /// Whether they look changed enough that a prior shift may be only that.
    pub is_suspect: bool,
    /// The part of the recent events that lie where no mix of the classes puts them.
    pub displaced: f64,
    pub has_returned: bool,
}

/// A change that has fired.
#[derive(Clone, Debug)]
struct ScoresChange {
    /// The direction in which the histogram moved, which no re-mix alters.
    signature: Array1<f64>,
    distance: f64,
    /// The evidence that it has gone again.
    back: f64,
}

mirror!(struct ScoresChange as ScoresChange { signature, distance, back });

#[derive(Clone, Debug)]
pub struct ScoresDetector {
    usual: Array1<f64>,
    recent: [Recent; Self::SCALES],
    /// The shortest scale's mean distance beyond chance, and the tests behind that mean.
    ordinary: f64,
    tests: f64,
    change: Option<ScoresChange>,
}

mirror!(struct ScoresDetector as ScoresDetector { usual, recent, ordinary, tests, change });

impl ScoresDetector {
    pub const SCALES: usize = 3;

    pub fn new(bins: usize, now: Millis) -> Self {
        let recent = |scale: f64| Recent {
            memory: scale * (5 * bins).max(400) as f64,
            counts: Array1::zeros(bins),
            squares: 0.0,
            calm_at: now,
        };
        Self {
            usual: Array1::zeros(bins),
            recent: [1.0, 10.0, 100.0].map(recent),
            ordinary: 0.0,
            tests: 0.0,
            change: None,
        }
    }

    pub fn bins(&self) -> usize {
        self.usual.len()
    }

    /// Takes the scores as they are now for usual.
    pub fn start_afresh(&mut self, now: Millis) {
        *self = Self::new(self.bins(), now);
    }

    /// Reads a pane while no change is firing. `threshold` is the negative logarithm of a test's chance to err.
    pub fn update(
        &mut self,
        rules: &Rules,
        context: &PaneContext,
        binned: &BinnedScores,
        threshold: f64,
        learning: bool,
    ) -> ScoresVerdict {
        let fade = fading(rules.pane);
        self.usual = &self.usual * fade + &binned.counts;
        for recent in &mut self.recent {
            recent.add(&binned.counts, fade);
        }
        let freedom = self.bins() as f64 - binned.reference.shares.len() as f64;
        if freedom < 1.0 || self.recent[0].counts.sum() < 50.0 {
            return ScoresVerdict::default();
        }

        let all = self.usual.sum();
        let usual = &self.usual / all;
        let classes = StreamClasses::of(usual, binned.reference);
        let found = self.recent.each_ref().map(|each| classes.unexplained(&each.histogram()));
        // `usual` holds the recent events too.
        let noise =
            self.recent.each_ref().map(|recent| (recent.squares / recent.counts.sum().powi(2) - 1.0 / all).max(0.0));
        // Chance is by Laurent and Massart's chi-square bound. Excess variance counts as if along one direction.
        let excess = |scale: usize, h: f64| {
            let chance = noise[scale] * (freedom + 2.0 * (freedom * h).sqrt() + 2.0 * h);
            found[scale].distance / (FLOOR + found[scale].allowed + chance + 2.0 * h * self.ordinary.max(0.0))
        };
        let scales = 0..Self::SCALES;
        let worst = scales.clone().max_by(|&a, &b| excess(a, threshold).total_cmp(&excess(b, threshold))).unwrap_or(0);
        let is_changed = excess(worst, threshold) > if learning { GROSS } else { 1.0 };
        let is_suspect = scales.clone().any(|scale| excess(scale, 3.0) > 1.0);
        let calm: Vec<usize> = scales.filter(|&scale| excess(scale, 1.0) <= 1.0).collect();
        for scale in calm {
            self.recent[scale].calm_at = context.span.end;
        }

        let mut verdict = ScoresVerdict { is_suspect, displaced: found[0].displaced, ..ScoresVerdict::default() };
        if is_changed && !context.history && self.tests >= WARM_UP {
            let Unexplained { signature, distance, .. } = &found[worst];
            self.change = Some(ScoresChange { signature: signature.clone(), distance: *distance, back: 0.0 });
            self.usual = (&self.usual - &self.recent[worst].counts).mapv(|count| count.max(0.0) + 1e-9);
            self.forget_recent();
            verdict.changed_since = Some(self.recent[worst].calm_at.min(context.span.start));
        } else {
            self.tests = (self.tests + 1.0).min(steps_remembered(rules.pane).max(32.0));
            let beyond = found[0].distance - 1.25 * noise[0] * freedom;
            self.ordinary += (beyond - beyond.clamp(0.0, found[0].allowed) - self.ordinary) / self.tests;
        }
        verdict
    }

    /// Reads a pane while a change is firing, with a CUSUM of how little of its signature the panes still show.
    pub fn follow(&mut self, binned: &BinnedScores, threshold: f64) -> ScoresVerdict {
        let Some(change) = &mut self.change else { return ScoresVerdict { has_returned: true, ..Default::default() } };
        let events = binned.counts.sum();
        let usual = &self.usual / self.usual.sum();
        let shown = change.signature.dot(&(&binned.counts / events - &usual));
        change.back = (change.back + (events * (change.distance / 4.0 - shown)).min(threshold / RETURN_PANES)).max(0.0);
        let has_returned = change.back > threshold;

        self.recent[0].add(&binned.counts, 1.0);
        let displaced = StreamClasses::of(usual, binned.reference).unexplained(&self.recent[0].histogram()).displaced;
        if has_returned {
            self.change = None;
            self.forget_recent();
        }
        ScoresVerdict { displaced, has_returned, ..ScoresVerdict::default() }
    }

    fn forget_recent(&mut self) {
        for recent in &mut self.recent {
            recent.counts.fill(0.0);
            recent.squares = 0.0;
        }
    }
}
