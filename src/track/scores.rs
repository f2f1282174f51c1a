//! The detector of changed scores: recent histograms against the stream's own usual one, after the best
//! re-mix of the reference's classes. Distances are chi-square per event.
//!
//! Comparing with the stream's own past, not the reference, is why a reference that always fitted poorly
//! raises no alert.

use ndarray::{Array1, Array2};

use super::baseline::MEMORY;
use super::rules::{Moment, Rules};
use crate::model::time::Millis;
use crate::numeric::kernels::{dot, lines, mix, slice, weigh};
use crate::quantify::correction::histograms::ClassHistograms;
use crate::quantify::estimate::evidence::BinnedScores;
use crate::stored::mirror;

/// As far as a change of half the `auto` `min_effect`.
const FLOOR: f64 = 0.025 * 0.025;
/// Imperfect class histograms may leave this part of the distance that a re-mix explains.
const LEAK: f64 = 0.02;
/// Tests before the first that may fire.
const WARM_UP: f64 = 24.0;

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
    recent: [Recent; 3],
    /// The shortest scale's mean distance beyond chance, and the tests behind that mean.
    ordinary: f64,
    tests: f64,
    /// Whether the scores look changed enough that a prior shift should wait to be told apart.
    pub suspect: bool,
    change: Option<ScoresChange>,
}

mirror!(struct ScoresDetector as ScoresDetector { usual, recent, ordinary, tests, suspect, change });

impl ScoresDetector {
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
            suspect: false,
            change: None,
        }
    }

    pub fn bins(&self) -> usize {
        self.usual.len()
    }

    /// Reads a pane. If the scores have changed, returns since when.
    pub fn update(&mut self, rules: &Rules, moment: &Moment, binned: &BinnedScores, learning: bool) -> Option<Millis> {
        let events = binned.histogram.sum();
        let fade = 1.0 - 1.0 / (MEMORY / rules.pane).max(16.0);
        self.usual = &self.usual * fade + &binned.histogram;
        for recent in &mut self.recent {
            let keep = fade * (-events / recent.memory).exp();
            recent.counts = &recent.counts * keep + &binned.histogram;
            recent.squares = recent.squares * keep * keep + events;
        }
        let freedom = self.bins() as f64 - binned.reference_stats.shares.len() as f64;
        if freedom < 1.0 || self.recent[0].counts.sum() < 50.0 {
            return None;
        }

        let all = self.usual.sum();
        let reference_stats = &*binned.reference_stats;
        let usual = &self.usual / all;
        let leak = leak(&usual, reference_stats);
        let found = self
            .recent
            .each_ref()
            .map(|recent| Unexplained::of(&(&recent.counts / recent.counts.sum()), &usual, &leak, reference_stats));
        // `usual` holds the recent events too.
        let noise =
            self.recent.each_ref().map(|recent| (recent.squares / recent.counts.sum().powi(2) - 1.0 / all).max(0.0));
        // Chance is by Laurent and Massart's chi-square bound. Excess variance counts as if along one direction.
        let excess = |scale: usize, h: f64| {
            let chance = noise[scale] * (freedom + 2.0 * (freedom * h).sqrt() + 2.0 * h);
            found[scale].distance / (FLOOR + found[scale].allowed + chance + 2.0 * h * self.ordinary.max(0.0))
        };
        let h = rules.threshold(moment.alarm_divisor, 3);
        let calm = [0, 1, 2].map(|scale| excess(scale, 1.0) <= 1.0);
        let worst = (0..3).max_by(|&a, &b| excess(a, h).total_cmp(&excess(b, h))).unwrap_or(0);
        let changed = excess(worst, h) > 1.0;
        self.suspect = (0..3).any(|scale| excess(scale, 3.0) > 1.0);
        for (recent, is_calm) in self.recent.iter_mut().zip(calm) {
            if is_calm {
                recent.calm_at = moment.span.end;
            }
        }

        if changed && !learning && self.tests >= WARM_UP {
            self.change = Some(ScoresChange {
                signature: found[worst].signature.clone(),
                distance: found[worst].distance,
                back: 0.0,
            });
            self.usual = (&self.usual - &self.recent[worst].counts).mapv(|count| count.max(0.0) + 1e-9);
            for recent in &mut self.recent {
                recent.counts = Array1::zeros(usual.len());
                recent.squares = 0.0;
            }
            self.suspect = false;
            return Some(self.recent[worst].calm_at.min(moment.span.start));
        }
        self.tests = (self.tests + 1.0).min((MEMORY / rules.pane).max(32.0));
        let beyond = found[0].distance - 1.25 * noise[0] * freedom;
        self.ordinary += (beyond - beyond.clamp(0.0, found[0].allowed) - self.ordinary) / self.tests;
        None
    }

    /// A CUSUM of how little of the change's signature the panes still show. It takes three panes at least.
    pub fn has_returned(&mut self, binned: &BinnedScores, threshold: f64) -> bool {
        let Some(change) = &mut self.change else { return true };
        let events = binned.histogram.sum();
        let shown = change.signature.dot(&(&binned.histogram / events - &self.usual / self.usual.sum()));
        change.back = (change.back + (events * (change.distance / 4.0 - shown)).min(threshold / 2.5)).max(0.0);
        change.back > threshold
    }
}

/// Where the reference has always misjudged a bin, it misjudges a re-mix's effect on that bin as much.
fn leak(usual: &Array1<f64>, reference_stats: &ClassHistograms) -> Array1<f64> {
    let precision = (usual + &mix(&reference_stats.histograms, reference_stats.shares.view()) + 1e-9).recip();
    let fitted = mix(&reference_stats.histograms, remix(&reference_stats.histograms, &precision, usual).view())
        .mapv(|x| x.max(0.0));
    let misjudged = ((usual - &fitted) * 2.0 / (usual + &fitted + 1e-9)).pow2();
    misjudged.dot(usual) + LEAK + misjudged
}

/// What no re-mix of the classes explains of a change in the histogram.
struct Unexplained {
    /// The residual over its variance.
    signature: Array1<f64>,
    distance: f64,
    /// The distance that a true prior shift may leave.
    allowed: f64,
}

impl Unexplained {
    fn of(seen: &Array1<f64>, usual: &Array1<f64>, leak: &Array1<f64>, reference_stats: &ClassHistograms) -> Self {
        let change = seen - usual;
        let precision = ((seen + usual) / 2.0 + 1e-9).recip();
        let remix = remix(&reference_stats.histograms, &precision, &change);
        let explained = mix(&reference_stats.histograms, remix.view());
        let residual = change - &explained;
        let doubt = explained.pow2() * leak
            + mix(&reference_stats.histograms, (remix.pow2() / &reference_stats.counts).view()) * 2.0;
        Self {
            distance: residual.pow2().dot(&precision),
            allowed: doubt.dot(&precision),
            signature: residual * precision,
        }
    }
}

/// The weighted least-squares mix of the class histograms that is nearest to `target`, by preconditioned
/// conjugate gradients, whose steps cost no more than reading the histograms.
fn remix(histograms: &Array2<f64>, precision: &Array1<f64>, target: &Array1<f64>) -> Array1<f64> {
    let scale: Array1<f64> =
        lines(histograms).map(|line| 1.0 / dot(slice(&(precision * &ndarray::aview1(line))), line)).collect();
    let mut solution = Array1::zeros(scale.len());
    let mut residual = weigh(histograms, &(precision * target));
    let mut direction = &scale * &residual;
    let mut norm = scale.dot(&residual.pow2());
    for _ in 0..scale.len().min(12) {
        if norm < 1e-12 {
            break;
        }
        let image = weigh(histograms, &(mix(histograms, direction.view()) * precision));
        let step = norm / direction.dot(&image);
        solution.scaled_add(step, &direction);
        residual.scaled_add(-step, &image);
        let last = std::mem::replace(&mut norm, scale.dot(&residual.pow2()));
        direction = &scale * &residual + direction * (norm / last);
    }
    solution
}
