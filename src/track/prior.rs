//! The detector of prior shift: Page's CUSUM of the rows' log-likelihood ratio, for each class,
//! direction and size of change.
//!
//! The null is the edge of a band of half `min_effect` around the baseline. So a change well under
//! `min_effect` loses evidence with every event, and huge panes trip at three quarters of it.

use super::baseline::Expectation;
use super::excess_variance::ExcessVariance;
use super::reading::{Reading, Slopes};
use super::units::spread;
use crate::model::record::{Direction, Movement};
use crate::model::time::Millis;
use crate::stored::{self, mirror};

/// The alternatives, in `min_effect`s beyond the edge.
const STEPS: [f64; 5] = [0.5, 1.0, 2.0, 4.0, 8.0];
/// Fewer events cannot tell a prior shift from changed scores.
const EVENTS: f64 = 300.0;

/// Sums over a CUSUM's current run.
#[derive(Clone, Copy, Debug, Default)]
struct Run {
    began: Millis,
    evidence: f64,
    weight: f64,
    /// Each weighted: the expected share; and as users see them, the expected share and the one that was read.
    expected: f64,
    from: f64,
    to: f64,
    panes: f64,
    events: f64,
}

mirror!(struct Run as Run { began, evidence, weight, expected, from, to, panes, events });

/// What one class shows in one pane.
pub struct Sighting<'a> {
    pub class: usize,
    pub reading: Reading,
    pub expected: Expectation,
    pub excess_variance: &'a ExcessVariance,
}

/// The run that is nearest to firing.
#[derive(Clone, Copy, Debug)]
pub struct Suspicion {
    /// It fires above 1.
    pub strength: f64,
    pub began: Millis,
    pub movement: Movement,
}

/// For each class, the runs upward and downward. `None` where there is no evidence.
#[derive(Clone, Debug, Default)]
pub struct PriorDetector(Vec<[[Option<Run>; STEPS.len()]; 2]>);

mirror!(wrapper PriorDetector as stored::PriorRuns);

impl PriorDetector {
    /// Adds a pane that began at `start` to one class's runs, and returns the strongest.
    pub fn update(
        &mut self,
        sighting: &Sighting,
        slopes: &Slopes,
        (start, events): (Millis, f64),
        threshold: f64,
    ) -> Option<Suspicion> {
        let &Sighting { class, reading, expected, excess_variance } = sighting;
        self.0.resize(self.0.len().max(class + 1), Default::default());
        let unit = spread(expected.share);
        // The band also covers the baseline's own error, which no number of new events averages out.
        let edge = (expected.effect / 2.0).max(2.5 * expected.noise.sqrt() * unit);
        let stride = expected.effect.max(expected.excess_variance.sqrt() * unit / 2.0);
        // Quasi-likelihood (Wedderburn, 1974): excess variance caps what one pane can say.
        let trust = 1.0 / (1.0 + reading.size * expected.excess_variance * expected.scale(expected.share));

        let mut strongest: Option<Suspicion> = None;
        for (runs, (direction, sign)) in self.0[class].iter_mut().zip([(Direction::Up, 1.0), (Direction::Down, -1.0)]) {
            let at = |step: f64| slopes.log_likelihood(class, expected.share + sign * (edge + step), expected.share);
            let null = at(0.0);
            let mut hopeless = false;
            for (slot, step) in runs.iter_mut().zip(STEPS.map(|step| step * stride)) {
                // The likelihood is concave: once an alternative loses to the null, those beyond it do too.
                if hopeless && slot.is_none() {
                    continue;
                }
                let gained = trust * (at(step) - null);
                hopeless = gained <= 0.0;
                let run = slot.get_or_insert(Run { began: start, ..Run::default() });
                let weight = trust * reading.size;
                run.evidence += gained;
                run.weight += weight;
                run.expected += weight * expected.share;
                run.from += weight * (expected.share + expected.bias);
                run.to += weight * (reading.share + reading.bias);
                run.panes += 1.0;
                run.events += events;
                slot.take_if(|run| run.evidence <= 0.0);
                let Some(run) = slot.filter(|run| run.events >= EVENTS) else { continue };

                // Slow swings do not average out over a run, so the variance of the run's mean discounts it.
                let lasting =
                    (excess_variance.over(run.panes) - expected.excess_variance / run.panes).max(0.0) + expected.drift;
                let discount = 1.0 + run.weight * lasting * expected.scale(run.expected / run.weight);
                // A test that gains under a nat a pane has that many fewer chances to err (Siegmund, 1985).
                let gain = (run.weight / run.panes * (step / unit).powi(2) / 2.0 / discount)
                    .clamp((-threshold / 3.0).exp(), 1.0)
                    / 2.0;
                // A steady stream sits inside the band, which steepens the tail. Only part of that is counted on.
                let limit = (threshold + gain.ln()) / (1.0 + edge / step).min(1.15);
                let strength = run.evidence / discount / limit;
                if strongest.is_none_or(|strongest| strength > strongest.strength) {
                    let [from, to] = [run.from, run.to].map(|sum| (sum / run.weight).clamp(0.0, 1.0));
                    let movement = Movement { class, direction, from, to };
                    strongest = Some(Suspicion { strength, began: run.began, movement });
                }
            }
        }
        strongest
    }
}
