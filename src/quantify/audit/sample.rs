//! Audit labels in their own window, by prediction-powered inference (Angelopoulos et al., 2023): the mean
//! adjusted posterior of all events, plus its mean error on the labelled ones.

use ndarray::{Array1, Array2, Axis};

use crate::numeric::Unsolved;
use crate::numeric::kernels::weigh;
use crate::numeric::simplex::project;
use crate::quantify::methods::adjust::adjusted;
use crate::quantify::methods::interval::IntervalEstimate;
use crate::quantify::quantifier::{MethodEstimates, Quantifier};
use crate::quantify::reference::weights::{kish, relative};
use crate::summary::{AuditRow, Observation};

/// A sample is plainly not random if a random one would look so with a chance under e⁻¹².
const SURPRISE: f64 = 12.0;
/// A small sample often shows no error at all, so the model's own expectation counts for this many rows.
const PRIOR_ROWS: f64 = 10.0;

/// Whether a label's scores are numbers. Stored state may hold one whose scores are not.
pub fn is_sound(row: &AuditRow) -> bool {
    row.scores.iter().all(|score| score.is_finite())
}

/// Audit labels of one single-label problem.
#[derive(Clone, Debug)]
pub struct AuditSample {
    scores: Array2<f64>,
    /// One line for each class: 1 where it is the true one.
    truth: Array2<f64>,
    weights: Array1<f64>,
    weighted: bool,
}

impl AuditSample {
    /// With a `label`, the two-class problem of that label of a multi-label task.
    pub fn of(rows: &[&AuditRow], label: Option<usize>) -> Self {
        let classes = if label.is_some() { 2 } else { rows.first().map_or(2, |row| row.scores.len()) };
        let table = |value: &dyn Fn(&AuditRow, usize) -> f64| {
            Array2::from_shape_fn((classes, rows.len()), |(class, row)| match (label, class) {
                (None, _) => value(rows[row], class),
                (Some(label), 0) => 1.0 - value(rows[row], label),
                (Some(label), _) => value(rows[row], label),
            })
        };
        Self {
            scores: table(&|row, class| f64::from(row.scores[class])),
            truth: table(&|row, class| f64::from(row.labels.contains(&(class as u16)))),
            weights: relative(rows.iter().map(|row| row.weight.unwrap_or(1.0))),
            weighted: rows.iter().any(|row| row.weight.is_some()),
        }
    }

    /// Whether the sample has no weights and its scores show that it was not drawn at random from events
    /// with these mean scores and decisions.
    ///
    /// By Hoeffding's bound for values in [0, 1], a mean this far off has a chance under e^(−m·KL).
    pub fn is_biased(&self, decided: &Array1<f64>, means: &Array1<f64>) -> bool {
        let sample = Observation::of_rows(self.scores.clone(), Array1::ones(self.weights.len()));
        let pairs = sample.decided.iter().zip(decided).chain(sample.means.iter().zip(means));
        let largest = pairs.map(|(&seen, &expected)| bernoulli_divergence(seen, expected)).fold(0.0, f64::max);
        !self.weighted && sample.events * largest > SURPRISE + (means.len() as f64 / 2.0).ln()
    }

    /// Weighs the prediction-powered estimate against the model's own.
    pub fn blend_with_model(
        &self,
        estimates: &MethodEstimates,
        quantifier: &Quantifier,
        observation: &Observation,
        deviate: f64,
    ) -> Result<IntervalEstimate, Unsolved> {
        let events = observation.events;
        let size = kish(self.weights.iter().copied());
        let classes = estimates.weights.len() as f64;
        let posteriors = adjusted(&estimates.calibrated, &estimates.weights);
        let row_shares = &self.weights / self.weights.sum();
        let errors = &self.truth - &quantifier.adjust(&self.scores, &estimates.interval.shares);
        let bias = weigh(&errors, &row_shares);
        let prediction_powered = weigh(&posteriors, &observation.weights) / events + &bias;
        let gap = prediction_powered - &estimates.interval.shares;

        let seen = weigh(&(errors - bias.insert_axis(Axis(1))).pow2(), &row_shares);
        let expected = weigh(&(&posteriors * &(1.0 - &posteriors)), &observation.weights) / events;
        let row_variance = (seen * size + expected * PRIOR_ROWS + 1.0 / classes) / (size + (PRIOR_ROWS - 1.0));
        let finite_population = (1.0 - size / events).max(1.0 / events);
        let noise = row_variance / size * finite_population;
        combine(&estimates.interval, gap, noise, deviate)
    }
}

/// The inverse-variance mean of the model's estimate and one that lies `gap` from it, with the variance `noise`.
///
/// Labels that contradict the model win: its variance is first raised until it explains the gap.
fn combine(
    model: &IntervalEstimate,
    gap: Array1<f64>,
    noise: Array1<f64>,
    deviate: f64,
) -> Result<IntervalEstimate, Unsolved> {
    let claimed = &model.variance + 1e-18;
    let raised = &claimed * ((gap.dot(&gap) - noise.sum()) / claimed.sum()).max(1.0);
    let gain = raised.sum() / (raised.sum() + noise.sum());
    let shares = project(&(gap * gain + &model.shares))?;
    let variance = raised * (1.0 - gain).powi(2) + noise * gain.powi(2);
    Ok(IntervalEstimate::normal(shares, variance, deviate))
}

/// The Kullback-Leibler divergence of one rate from another.
fn bernoulli_divergence(seen: f64, expected: f64) -> f64 {
    let term = |p: f64, q: f64| if p > 0.0 { p * (p / q.max(1e-9)).ln() } else { 0.0 };
    term(seen, expected) + term(1.0 - seen, 1.0 - expected)
}
