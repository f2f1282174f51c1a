//! How wrong each method is on samples whose true shares are known.

mod scoring;

use std::collections::BTreeMap;

use itertools::Itertools;
use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::Serialize;

use crate::model::record::Estimate;
use crate::model::reference::Reference;
use crate::model::settings::{Method, Task};
use crate::model::words::words;
use crate::quantify::estimate::EstimateContext;
use crate::quantify::evaluate::scoring::{Brier, Errors, ReliabilityPoint, reliability};
use crate::quantify::models::Models;
use crate::quantify::reference::sampling::{Random, StratifiedSampler, seeded, summarise, true_shares, uniform_shares};
use crate::quantify::reference::weights::relative;
use crate::summary::{Shape, Total};

/// Posterior adjustment is scored on this many samples, and this many scores of each.
const ADJUSTED: (usize, usize) = (50, 20_000);

words! {
    /// How the samples' true shares are chosen.
    Protocol {
        /// Uniformly on the simplex. In a multi-label task, one label's share uniformly from 0 to 1.
        Artificial = "app",
        /// On a regular grid.
        Grid = "grid",
        /// As they are: consecutive rows if the test set has times, else random ones.
        Natural = "npp",
        /// Bell-shaped over the classes' order.
        Smooth = "smooth",
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Experiment {
    pub task: Task,
    pub protocol: Protocol,
    /// Events in a sample.
    pub size: usize,
    pub samples: usize,
    pub seed: u64,
}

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
    /// How often its interval held the truth, and the interval's mean width.
    pub coverage: f64,
    pub width: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Reliability {
    pub raw: Vec<ReliabilityPoint>,
    pub calibrated: Vec<ReliabilityPoint>,
}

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

/// Deals three in five rows of each class to the first part, for fitting, and the rest to the second.
/// Rows with times are split by time instead for the natural protocol, as they would be in use.
pub fn split(reference: &Reference, experiment: &Experiment) -> (Reference, Reference) {
    let mut rows: Vec<usize> = (0..reference.rows()).collect();
    if experiment.protocol == Protocol::Natural && rows.iter().all(|&row| reference.time(row).is_some()) {
        rows.sort_by_key(|&row| reference.time(row));
        let (past, future) = rows.split_at(rows.len() * 3 / 5);
        return (reference.select(past.iter().copied()), reference.select(future.iter().copied()));
    }
    rows.shuffle(&mut seeded(experiment.seed));
    let groups = rows.into_iter().into_group_map_by(|&row| reference.labels(row)).into_iter().sorted();
    let dealt = groups.flat_map(|(_, rows)| rows.into_iter().enumerate().map(|(turn, row)| (row, turn % 5 % 2 == 0)));
    let (fit, test): (Vec<_>, Vec<_>) = dealt.sorted().partition(|dealt| dealt.1);
    (reference.select(fit.iter().map(|dealt| dealt.0)), reference.select(test.iter().map(|dealt| dealt.0)))
}

impl Experiment {
    /// Runs every method on samples of `test`. `models` must have `auto` as its method. `tick` is called after each sample.
    pub fn run(&self, models: &Models, test: &Reference, positive: usize, tick: impl Fn() + Sync) -> Evaluation {
        let (shape, multilabel) = (Shape::new(self.task, test.classes()), self.task == Task::Multilabel);
        let version = &*models.versions().last().expect("there is a version").0;
        let sampler = ProtocolSampler::new(self, test);
        let raw_and_adjusted = |rows: &[usize], shares: &[f64]| {
            let raw: Vec<_> = rows.iter().map(|&row| test.scores(row)).collect();
            [raw.concat(), models.adjust(version, &raw, shares)]
        };
        let trial = |number: usize| {
            let rows = sampler.draw(number, &mut seeded(self.seed.wrapping_mul(1 << 32).wrapping_add(number as u64)));
            let summary = summarise(test, shape, Some(&rows).filter(|rows| !rows.is_empty())?);
            let estimate = models.estimate(&[(version, &Total::of(shape, &summary))], &EstimateContext::WHOLE_STREAM);
            let briers = (number < ADJUSTED.0).then(|| {
                let rows: Vec<usize> =
                    rows.iter().copied().step_by((rows.len() * test.classes()).div_ceil(ADJUSTED.1)).collect();
                let labels = rows.iter().map(|&row| test.labels(row));
                raw_and_adjusted(&rows, &estimate.prevalence)
                    .map(|scores| Brier::of(scores.chunks(test.classes()).zip(labels.clone()), multilabel))
            });
            tick();
            Some((true_shares(test, &rows), estimate, briers))
        };
        let trials: Vec<_> = (0..sampler.samples()).into_par_iter().filter_map(trial).collect();

        let usual = models.newest().shares();
        let sample = |(truth, estimate, _): &(Vec<f64>, Estimate, _)| TestSample {
            shift: truth.iter().zip(&usual).map(|(a, b)| (a - b).abs()).sum::<f64>() / usual.len() as f64,
            truth: truth.clone(),
            estimates: estimate.methods.clone(),
        };
        let briers = |which: usize| Brier::mean(trials.iter().filter_map(|trial| Some(trial.2?[which])));
        let shown: Vec<_> = (0..test.rows()).step_by((test.rows() * test.classes()).div_ceil(1 << 18).max(1)).collect();
        let lone = (test.classes() == 2 && !multilabel).then_some(positive);
        let weights = relative((0..test.rows()).map(|row| test.weight(row)));
        let mean_weight = weights.sum() / test.rows() as f64;
        let [raw, calibrated] = raw_and_adjusted(&shown, &usual).map(|scores| {
            let rows = scores.chunks(test.classes()).zip(&shown);
            reliability(rows.map(|(scores, &row)| (scores, test.labels(row), weights[row] / mean_weight)), lone)
        });
        Evaluation {
            methods: trials
                .first()
                .iter()
                .flat_map(|first| first.1.methods.keys())
                .map(|&method| self.score(method, &trials))
                .collect(),
            samples: trials.iter().map(sample).collect(),
            before: briers(0),
            after: briers(1),
            reliability: Reliability { raw, calibrated },
            from_events: trials.iter().map(|trial| trial.1.from_events).sum::<f64>() / trials.len() as f64,
        }
    }

    fn score<T>(&self, method: Method, trials: &[(Vec<f64>, Estimate, T)]) -> MethodScore {
        let intervals = trials.iter().flat_map(|(truth, estimate, _)| {
            let stretched =
                |(class, &share): (usize, &f64)| (share.min(estimate.lower[class]), share.max(estimate.upper[class]));
            estimate.methods[&method].iter().enumerate().map(stretched).zip(truth)
        });
        let (mut count, mut covered, mut width) = (0.0, 0.0, 0.0);
        for ((lower, upper), truth) in intervals {
            (count, covered, width) = (
                count + 1.0,
                covered + f64::from((lower - 1e-9..=upper + 1e-9).contains(truth)),
                width + upper - lower,
            );
        }
        let errors = trials
            .iter()
            .map(|(truth, estimate, _)| Errors::of(truth, &estimate.methods[&method], self.size, self.task));
        MethodScore { method, errors: Errors::mean(errors), coverage: covered / count, width: width / count }
    }
}

/// Draws the samples of one protocol.
struct ProtocolSampler<'a> {
    experiment: &'a Experiment,
    classes: usize,
    /// One set of urns, or in a multi-label task one for each label.
    samplers: Vec<StratifiedSampler>,
    /// The rows in time order, for the natural protocol on enough unweighted rows with times.
    timeline: Option<Vec<usize>>,
}

impl<'a> ProtocolSampler<'a> {
    fn new(experiment: &'a Experiment, test: &Reference) -> Self {
        let (all, natural) = (0..test.rows(), experiment.protocol == Protocol::Natural);
        let samplers = match experiment.task {
            _ if natural => vec![StratifiedSampler::new(test, all.clone(), 1, |_| 0)],
            Task::Multilabel => {
                (0..test.classes()).map(|label| StratifiedSampler::by_label(test, all.clone(), label)).collect()
            }
            _ => vec![StratifiedSampler::by_class(test)],
        };
        let ordered = natural
            && test.rows() >= experiment.size
            && all.clone().all(|row| test.time(row).is_some() && test.weight(row) == 1.0);
        Self {
            experiment,
            classes: test.classes(),
            samplers,
            timeline: ordered.then(|| all.sorted_by_key(|&row| test.time(row)).collect()),
        }
    }

    fn samples(&self) -> usize {
        self.timeline.as_ref().map_or(usize::MAX, |rows| rows.len() / self.experiment.size).min(self.experiment.samples)
    }

    fn draw(&self, number: usize, random: &mut Random) -> Vec<usize> {
        let Experiment { protocol, size, task, .. } = *self.experiment;
        if let Some(rows) = &self.timeline {
            return rows[number * (rows.len() / self.samples())..][..size].to_vec();
        }
        let groups = if task == Task::Multilabel { 2 } else { self.classes };
        let shares = match protocol {
            Protocol::Natural => vec![1.0],
            Protocol::Artificial => uniform_shares(groups, random),
            Protocol::Grid if groups == 2 => {
                let share = (number / self.samplers.len() % 21) as f64 / 20.0;
                vec![1.0 - share, share]
            }
            Protocol::Grid => {
                // Stars and bars: every way to share out twenty steps is as likely as any other.
                let bars = rand::seq::index::sample(random, 20 + groups - 1, groups - 1)
                    .into_iter()
                    .sorted()
                    .map(|bar| bar as f64);
                [-1.0]
                    .into_iter()
                    .chain(bars)
                    .chain([(20 + groups - 1) as f64])
                    .tuple_windows()
                    .map(|(a, b)| (b - a - 1.0) / 20.0)
                    .collect()
            }
            Protocol::Smooth => {
                let last = (groups - 1) as f64;
                let (centre, width) =
                    (last * random.random::<f64>(), last / 4.0 * (1.0 + 1.5 * random.random::<f64>()));
                let bell: Vec<f64> =
                    (0..groups).map(|class| (-((class as f64 - centre) / width).powi(2) / 2.0).exp()).collect();
                bell.iter().map(|height| height / bell.iter().sum::<f64>()).collect()
            }
        };
        self.samplers[number % self.samplers.len()].draw(&shares, size, random)
    }
}
