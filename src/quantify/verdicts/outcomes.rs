//! The outcomes of events that carry verdicts, and the confusion matrix over them.
//!
//! An event has one of K + 1 outcomes: a verdict for one of the K classes, which is a one-hot row of
//! scores, or an abstention such as "unsure", which is the row whose scores all tie. Each true class gives
//! each outcome at a rate of its own, so an abstention is evidence like any other outcome.

use ndarray::{Array1, Array2, ArrayView1, Axis, s};

use crate::numeric::kernels::{mix, tops};

use crate::quantify::methods::quality::ExpectedConfusion;
use crate::quantify::reference::labelled::LabelledRows;
use crate::summary::Observation;

/// A share under this is left by rounding: a summary's mean scores are within 10⁻¹² of the exact ones.
const ROUNDING: f64 = 1e-11;

fn is_abstention(row: ArrayView1<f64>) -> bool {
    row.iter().all(|&score| score == row[0])
}

/// Whether every row is a verdict or an abstention.
pub fn are_verdicts(scores: &Array2<f64>) -> bool {
    let is_one_hot = |row: ArrayView1<f64>| row.iter().filter(|&&score| score != 0.0).count() == 1;
    scores.columns().into_iter().all(|row| is_one_hot(row) || is_abstention(row))
}

/// The outcome of each row: its top class, or K for an abstention.
fn outcomes(scores: &Array2<f64>) -> Vec<usize> {
    let (_, decided) = tops(scores);
    let rows = scores.columns().into_iter().zip(decided);
    rows.map(|(row, class)| if is_abstention(row) { scores.nrows() } else { class }).collect()
}

/// The rows of scores that stand for these outcomes.
pub fn rows_of(outcomes: &[usize], classes: usize) -> Array2<f64> {
    Array2::from_shape_fn((classes, outcomes.len()), |(class, row)| {
        if outcomes[row] == classes { 1.0 / classes as f64 } else { f64::from(outcomes[row] == class) }
    })
}

/// The K by K + 1 confusion matrix, as the posterior after each outcome.
#[derive(Clone, Debug)]
pub struct VerdictPosteriors {
    /// Column `o` is the posterior after the outcome `o`, at the class shares of the labelled rows.
    posteriors: Array2<f64>,
    /// Whether any labelled row has the outcome.
    seen: Vec<bool>,
}

impl VerdictPosteriors {
    /// The maximum-likelihood matrix. An outcome that no row has leaves the prior as it is.
    pub fn fit(rows: &LabelledRows) -> Self {
        let mut posteriors = Array2::<f64>::zeros((rows.classes(), rows.classes() + 1));
        for (row, outcome) in outcomes(&rows.scores).into_iter().enumerate() {
            posteriors[[rows.labels[row], outcome]] += rows.weights[row];
        }
        let seen: Vec<bool> = posteriors.sum_axis(Axis(0)).iter().map(|&weight| weight > 0.0).collect();
        let class_weights = rows.totals();
        for (mut column, &seen) in posteriors.columns_mut().into_iter().zip(&seen) {
            if !seen {
                column.assign(&class_weights);
            }
            column /= column.sum();
        }
        Self { posteriors, seen }
    }

    /// The posterior of each row.
    pub fn posteriors(&self, scores: &Array2<f64>) -> Array2<f64> {
        let outcomes = outcomes(scores);
        Array2::from_shape_fn(scores.raw_dim(), |(class, row)| self.posteriors[[class, outcomes[row]]])
    }

    /// The events whose outcome some labelled row has.
    pub fn informative(&self, outcome_counts: &OutcomeCounts) -> OutcomeCounts {
        let counts = outcome_counts.counts.iter().zip(&self.seen);
        OutcomeCounts { counts: counts.map(|(&count, &seen)| if seen { count } else { 0.0 }).collect() }
    }
}

/// How many of a window's events have each outcome.
#[derive(Clone, Debug)]
pub struct OutcomeCounts {
    counts: Array1<f64>,
}

impl OutcomeCounts {
    /// A summary counts a tie as a decision for the first class, but adds only 1/K to that class's sum of
    /// scores. The difference gives the abstentions exactly, even where the rows are a sample.
    pub fn of(observation: &Observation) -> Self {
        let classes = observation.means.len();
        let abstained = if are_verdicts(&observation.scores) {
            (observation.decided[0] - observation.means[0]) / (1.0 - 1.0 / classes as f64)
        } else {
            let rows = observation.scores.columns().into_iter().zip(&observation.weights);
            rows.filter(|(row, _)| is_abstention(row.view())).map(|(_, weight)| weight / observation.events).sum()
        };
        let abstained = abstained.clamp(0.0, observation.decided[0]);
        let mut shares: Array1<f64> = observation.decided.iter().copied().chain([abstained]).collect();
        shares[0] -= abstained;
        Self { counts: shares.mapv(|share| if share < ROUNDING { 0.0 } else { share * observation.events }) }
    }

    pub fn events(&self) -> f64 {
        self.counts.sum()
    }

    fn classes(&self) -> usize {
        self.counts.len() - 1
    }

    /// One row for each outcome that occurs. An abstention is 1/K of a decision for every class, as it is
    /// in the matrix by which ACC divides. Needs events.
    pub fn observation(&self) -> Observation {
        let occurring: Vec<usize> = (0..self.counts.len()).filter(|&outcome| self.counts[outcome] > 0.0).collect();
        let weights = self.counts.select(Axis(0), &occurring);
        let observation = Observation::of_rows(rows_of(&occurring, self.classes()), weights);
        Observation { decided: observation.means.clone(), ..observation }
    }

    /// Each class's share of the events that have a verdict, if any has.
    pub fn verdict_shares(&self) -> Option<Array1<f64>> {
        let verdicts = self.counts.slice(s![..-1]);
        (verdicts.sum() > 0.0).then(|| &verdicts / verdicts.sum())
    }

    /// The expected confusion matrix, with posteriors moved by `weights`. An abstention is no decision, and so never right.
    pub fn expected_confusion(&self, confusion: &VerdictPosteriors, weights: &Array1<f64>) -> ExpectedConfusion {
        let shares = &self.counts / self.events();
        let scale = &shares / mix(&confusion.posteriors, weights.view());
        let joint = &confusion.posteriors * &weights.view().insert_axis(Axis(1)) * scale;
        ExpectedConfusion {
            right: joint.diag().to_owned(),
            decided: shares.slice(s![..-1]).to_owned(),
            present: joint.sum_axis(Axis(1)),
        }
    }
}
