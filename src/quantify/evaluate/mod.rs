//! How wrong each method is on samples whose true shares are known.

mod protocol;
mod scoring;

use std::collections::BTreeMap;

use itertools::izip;
use rayon::prelude::*;
use serde::Serialize;

use self::protocol::ProtocolSampler;
pub use self::protocol::{Experiment, Protocol, resampled};
use self::scoring::{Brier, Errors, ReliabilityPoint, reliability};
use crate::model::record::Estimate;
use crate::model::reference::Reference;
use crate::model::settings::Method;
use crate::quantify::estimate::{EstimateContext, WindowPart};
use crate::quantify::models::Models;
use crate::quantify::reference::sampling::{summarise, true_shares};
use crate::quantify::reference::weights::relative;
use crate::summary::{Shape, Total};

/// Posterior adjustment is scored on this many samples, and this many scores of each.
const ADJUSTED_SAMPLES: usize = 50;
const ADJUSTED_SCORES: usize = 20_000;
/// The reliability diagram is drawn from at most this many scores.
const RELIABILITY_SCORES: usize = 1 << 18;

/// One sample's true shares, beside each method's estimate.
#[derive(Clone, Debug, Serialize)]
pub struct TestSample {
    pub truth: Vec<f64>,
    /// The mean absolute distance from the reference's shares.
    pub shift: f64,
    pub estimates: BTreeMap<Method, Vec<f64>>,
}

/// One method's means over the samples.
#[derive(Clone, Debug, Serialize)]
pub struct MethodScore {
    pub method: Method,
    #[serde(flatten)]
    pub errors: Errors,
    /// How often the interval held the truth, and its mean width. Only `auto` has an interval of its own.
    pub coverage: Option<f64>,
    pub width: Option<f64>,
}

/// The reliability diagrams before and after calibration.
#[derive(Clone, Debug, Serialize)]
pub struct Reliability {
    pub raw: Vec<ReliabilityPoint>,
    pub calibrated: Vec<ReliabilityPoint>,
}

/// The results of an experiment.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    pub methods: Vec<MethodScore>,
    pub samples: Vec<TestSample>,
    /// The scores as they are, and adjusted to each sample's estimate.
    pub before: Brier,
    pub after: Brier,
    pub reliability: Reliability,
    /// About what part of the variance more events would remove.
    pub from_events: f64,
}

/// All that was measured on one sample.
struct SampleResult {
    truth: Vec<f64>,
    estimate: Estimate,
    /// Of the raw scores and of the adjusted ones, in the first samples.
    briers: Option<[Brier; 2]>,
}

impl Experiment {
    /// Runs every method on samples of `test`, with each of the `fits` in turn. Those must have `auto` as their method.
    /// `tick` is called after each sample.
    pub fn run(&self, fits: &[Models], test: &Reference, positive: usize, tick: impl Fn() + Sync) -> Evaluation {
        let sampler = ProtocolSampler::new(self, test);
        let results: Vec<SampleResult> = (0..sampler.samples())
            .into_par_iter()
            .filter_map(|number| {
                self.measure(&fits[number % fits.len()], test, &sampler.draw(number), number < ADJUSTED_SAMPLES)
            })
            .inspect(|_| tick())
            .collect();

        let models = &fits[0];
        let reference_shares = models.newest().shares();
        let methods = results.iter().take(1).flat_map(|first| first.estimate.methods.keys());
        let briers = results.iter().filter_map(|result| result.briers);
        Evaluation {
            methods: methods.map(|&method| self.score(method, &results)).collect(),
            samples: results.iter().map(|result| TestSample::of(result, &reference_shares)).collect(),
            before: Brier::mean(briers.clone().map(|[raw, _]| raw)),
            after: Brier::mean(briers.map(|[_, adjusted]| adjusted)),
            reliability: Reliability::of(models, test, positive),
            from_events: results.iter().map(|result| result.estimate.from_events).sum::<f64>() / results.len() as f64,
        }
    }

    /// `None` for a sample without rows.
    fn measure(&self, models: &Models, test: &Reference, rows: &[usize], with_briers: bool) -> Option<SampleResult> {
        if rows.is_empty() {
            return None;
        }
        let shape = Shape::new(self.task, test.classes());
        let summary = summarise(test, shape, rows);
        let total = Total::of(shape, &summary);
        let estimate =
            models.estimate(&[WindowPart::alone(newest_version(models), &total)], &EstimateContext::WHOLE_STREAM);
        let briers = with_briers.then(|| briers(models, test, rows, &estimate.prevalence));
        Some(SampleResult { truth: true_shares(test, rows), estimate, briers })
    }

    fn score(&self, method: Method, results: &[SampleResult]) -> MethodScore {
        let mut covered = Vec::new();
        let mut widths = Vec::new();
        for SampleResult { truth, estimate, .. } in results {
            for (truth, lower, upper) in izip!(truth, &estimate.lower, &estimate.upper) {
                covered.push(f64::from((lower - 1e-9..=upper + 1e-9).contains(truth)));
                widths.push(upper - lower);
            }
        }
        let mean =
            |values: Vec<f64>| (method == Method::Auto).then(|| values.iter().sum::<f64>() / values.len() as f64);
        let errors = results
            .iter()
            .map(|result| Errors::of(&result.truth, &result.estimate.methods[&method], self.size, self.task));
        MethodScore { method, errors: Errors::mean(errors), coverage: mean(covered), width: mean(widths) }
    }
}

impl TestSample {
    fn of(result: &SampleResult, reference_shares: &[f64]) -> Self {
        let distance: f64 = result.truth.iter().zip(reference_shares).map(|(a, b)| (a - b).abs()).sum();
        Self {
            shift: distance / reference_shares.len() as f64,
            truth: result.truth.clone(),
            estimates: result.estimate.methods.clone(),
        }
    }
}

impl Reliability {
    /// Of the `positive` class where there are two, and else of all together.
    fn of(models: &Models, test: &Reference, positive: usize) -> Self {
        let step = (test.rows() * test.classes()).div_ceil(RELIABILITY_SCORES).max(1);
        let shown: Vec<_> = (0..test.rows()).step_by(step).collect();
        let only = (test.classes() == 2 && !models.multilabel).then_some(positive);
        let weights = relative((0..test.rows()).map(|row| test.weight(row)));
        let mean_weight = weights.sum() / test.rows() as f64;
        let [raw, calibrated] = raw_and_adjusted(models, test, &shown, &models.newest().shares()).map(|scores| {
            let rows = scores.chunks(test.classes()).zip(&shown);
            reliability(rows.map(|(scores, &row)| (scores, test.labels(row), weights[row] / mean_weight)), only)
        });
        Self { raw, calibrated }
    }
}

fn newest_version(models: &Models) -> &str {
    let (name, _) = models.versions().last().expect("there is a version");
    name
}

/// The Brier scores of a sample as it is, and adjusted to these shares.
fn briers(models: &Models, test: &Reference, rows: &[usize], shares: &[f64]) -> [Brier; 2] {
    let step = (rows.len() * test.classes()).div_ceil(ADJUSTED_SCORES);
    let rows: Vec<usize> = rows.iter().copied().step_by(step).collect();
    let labels = rows.iter().map(|&row| test.labels(row));
    raw_and_adjusted(models, test, &rows, shares)
        .map(|scores| Brier::of(scores.chunks(test.classes()).zip(labels.clone()), models.multilabel))
}

/// The scores of these rows in turn: as they are, and adjusted to these shares.
fn raw_and_adjusted(models: &Models, test: &Reference, rows: &[usize], shares: &[f64]) -> [Vec<f64>; 2] {
    let raw: Vec<_> = rows.iter().map(|&row| test.scores(row)).collect();
    [raw.concat(), models.adjust(newest_version(models), &raw, shares)]
}
