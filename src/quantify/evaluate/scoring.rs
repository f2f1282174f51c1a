//! Measures of error: for shares (Sebastiani, 2020) and for posteriors.

use serde::Serialize;

use crate::model::event::decision;
use crate::model::settings::Task;

const BINS: usize = 10;

/// How far estimated shares are from the true ones, by each usual measure.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Errors {
    /// Absolute and relative absolute error, Kullback-Leibler divergence, and absolute error over the worst possible.
    pub ae: f64,
    pub rae: f64,
    pub kld: f64,
    pub nae: f64,
    /// In an ordinal task: the earth mover's distance over the worst possible.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nmd: Option<f64>,
}

impl Errors {
    /// RAE and KLD are smoothed by 1/(2·size), which keeps them finite where a class is absent.
    pub fn of(truth: &[f64], estimate: &[f64], size: usize, task: Task) -> Self {
        if task == Task::Multilabel {
            let each = truth.iter().zip(estimate);
            return Self::mean(each.map(|(&p, &q)| Self::of(&[1.0 - p, p], &[1.0 - q, q], size, Task::Single)));
        }
        let classes = truth.len() as f64;
        let smoothing = 0.5 / size as f64;
        let pairs = || truth.iter().copied().zip(estimate.iter().copied());
        let smoothed = || {
            pairs().map(|(p, q)| {
                ((p + smoothing) / (1.0 + smoothing * classes), (q + smoothing) / (1.0 + smoothing * classes))
            })
        };
        let distance: f64 = pairs().map(|(p, q)| (p - q).abs()).sum();
        let moved = pairs().scan(0.0, |carried, (p, q)| {
            *carried += p - q;
            Some(f64::abs(*carried))
        });
        Self {
            ae: distance / classes,
            rae: smoothed().map(|(p, q)| (p - q).abs() / p).sum::<f64>() / classes,
            kld: smoothed().map(|(p, q)| p * (p / q).ln()).sum(),
            nae: distance / (2.0 * (1.0 - truth.iter().copied().fold(1.0, f64::min))),
            nmd: (task == Task::Ordinal).then(|| moved.sum::<f64>() / (classes - 1.0)),
        }
    }

    pub fn mean(all: impl Iterator<Item = Self>) -> Self {
        let all: Vec<Self> = all.collect();
        let mean = |of: fn(&Self) -> f64| all.iter().map(of).sum::<f64>() / all.len() as f64;
        let nmd = all.first().and_then(|first| first.nmd).map(|_| mean(|each| each.nmd.unwrap_or(0.0)));
        Self {
            ae: mean(|each| each.ae),
            rae: mean(|each| each.rae),
            kld: mean(|each| each.kld),
            nae: mean(|each| each.nae),
            nmd,
        }
    }
}

/// The quality of posteriors. The Brier score is the sum of its two parts, and lower is better.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Brier {
    pub accuracy: f64,
    pub brier: f64,
    /// How far the scores are from the frequencies that they claim.
    pub calibration: f64,
    /// What would be left with perfect calibration.
    pub refinement: f64,
}

/// For a bin of scores: the weight, and the weighted sums of the scores and of the outcomes.
#[derive(Clone, Copy, Debug, Default)]
struct Bin {
    weight: f64,
    scores: f64,
    outcomes: f64,
}

fn add_to_bin(bins: &mut [Bin; BINS], score: f64, happened: bool, weight: f64) {
    let bin = &mut bins[((score * BINS as f64) as usize).min(BINS - 1)];
    bin.weight += weight;
    bin.scores += weight * score;
    bin.outcomes += weight * f64::from(happened);
}

impl Brier {
    /// Of rows of scores with their true labels, as a mean over rows and classes.
    pub fn of<'a, 'b>(rows: impl Iterator<Item = (&'a [f64], &'b [u16])>, multilabel: bool) -> Self {
        let mut bins = Vec::new();
        let mut cells = 0.0;
        let mut squares = 0.0;
        let mut right = 0.0;
        for (scores, labels) in rows {
            bins.resize(scores.len(), [Bin::default(); BINS]);
            let is_true = |class: usize| labels.contains(&(class as u16));
            let decided_right = is_true(decision(scores));
            for (class, &score) in scores.iter().enumerate() {
                add_to_bin(&mut bins[class], score, is_true(class), 1.0);
                cells += 1.0;
                squares += (score - f64::from(is_true(class))).powi(2);
                right += f64::from(if multilabel { (score > 0.5) == is_true(class) } else { decided_right });
            }
        }
        let occupied = bins.iter().flatten().filter(|bin| bin.weight > 0.0);
        let calibration = occupied.map(|bin| (bin.scores - bin.outcomes).powi(2) / bin.weight).sum::<f64>() / cells;
        Self { accuracy: right / cells, brier: squares / cells, calibration, refinement: squares / cells - calibration }
    }

    pub fn mean(all: impl Iterator<Item = Self>) -> Self {
        let all: Vec<Self> = all.collect();
        let mean = |of: fn(&Self) -> f64| all.iter().map(of).sum::<f64>() / all.len() as f64;
        let brier = mean(|each| each.brier);
        let calibration = mean(|each| each.calibration);
        Self { accuracy: mean(|each| each.accuracy), brier, calibration, refinement: brier - calibration }
    }
}

/// A point of a reliability diagram.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct ReliabilityPoint {
    pub score: f64,
    pub frequency: f64,
    pub rows: f64,
}

/// How often a class is true at each level of its score: of one class, or of all together.
pub fn reliability<'a, 'b>(
    rows: impl Iterator<Item = (&'a [f64], &'b [u16], f64)>,
    only: Option<usize>,
) -> Vec<ReliabilityPoint> {
    let mut bins = [Bin::default(); BINS];
    for (scores, labels, weight) in rows {
        for (class, &score) in scores.iter().enumerate().filter(|(class, _)| only.is_none_or(|only| only == *class)) {
            add_to_bin(&mut bins, score, labels.contains(&(class as u16)), weight);
        }
    }
    let occupied = bins.into_iter().filter(|bin| bin.weight > 0.0);
    occupied
        .map(|bin| ReliabilityPoint {
            score: bin.scores / bin.weight,
            frequency: bin.outcomes / bin.weight,
            rows: bin.weight.round(),
        })
        .collect()
}
