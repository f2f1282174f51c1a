//! The sampling protocols: how labelled rows are resampled or split, and drawn into samples whose true shares are known.

use itertools::Itertools;
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::model::reference::Reference;
use crate::model::settings::Task;
use crate::model::words::words;
use crate::quantify::reference::sampling::{Random, StratifiedSampler, seeded, uniform_shares};

/// The grid's shares are multiples of one over this.
const GRID_STEPS: usize = 20;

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

/// Which samples an evaluation draws.
#[derive(Clone, Debug)]
pub struct Experiment {
    pub task: Task,
    pub protocol: Protocol,
    /// For the natural protocol: the share of each class or label, in place of the test rows' own.
    pub shares: Option<Vec<f64>>,
    /// Events in a sample.
    pub size: usize,
    pub samples: usize,
    pub seed: u64,
}

impl Experiment {
    fn follows_time(&self, rows: &Reference) -> bool {
        let is_natural = self.protocol == Protocol::Natural && self.shares.is_none();
        is_natural && (0..rows.rows()).all(|row| rows.time(row).is_some())
    }

    /// The first three fifths of a reference and the rest, if it is to be tested in the order of its times.
    pub fn split_by_time(&self, reference: &Reference) -> Option<(Reference, Reference)> {
        if !self.follows_time(reference) {
            return None;
        }
        let rows = (0..reference.rows()).sorted_by_key(|&row| reference.time(row)).collect_vec();
        let (past, future) = rows.split_at(rows.len() * 3 / 5);
        Some((reference.select(past.iter().copied()), reference.select(future.iter().copied())))
    }
}

/// A reference that could have been drawn instead, by Efron's bootstrap within each class. It errs on the reference as
/// the reference does on the stream, so a forecast over several does not rest on the luck of one split.
pub fn resampled(reference: &Reference, number: u64) -> Reference {
    let random = &mut seeded(number);
    let groups = (0..reference.rows()).into_group_map_by(|&row| reference.labels(row));
    let drawn = (0..reference.rows()).filter_map(|row| groups[reference.labels(row)].choose(random));
    reference.select(drawn.copied())
}

/// Draws the samples of one experiment.
pub struct ProtocolSampler<'a> {
    experiment: &'a Experiment,
    classes: usize,
    /// One, or in a multi-label task one for each label.
    samplers: Vec<StratifiedSampler>,
    /// The rows in time order, for the natural protocol on enough unweighted rows with times.
    timeline: Option<Vec<usize>>,
}

impl<'a> ProtocolSampler<'a> {
    pub fn new(experiment: &'a Experiment, test: &Reference) -> Self {
        let all = 0..test.rows();
        let natural = experiment.protocol == Protocol::Natural && experiment.shares.is_none();
        let samplers = match experiment.task {
            _ if natural => vec![StratifiedSampler::new(test, all.clone(), 1, |_| 0)],
            Task::Multilabel => {
                (0..test.classes()).map(|label| StratifiedSampler::by_label(test, all.clone(), label)).collect()
            }
            _ => vec![StratifiedSampler::by_class(test)],
        };
        let ordered = experiment.follows_time(test)
            && test.rows() >= experiment.size
            && all.clone().all(|row| test.weight(row) == 1.0);
        let timeline = ordered.then(|| all.sorted_by_key(|&row| test.time(row)).collect());
        Self { experiment, classes: test.classes(), samplers, timeline }
    }

    pub fn samples(&self) -> usize {
        match &self.timeline {
            Some(rows) => self.experiment.samples.min(rows.len() / self.experiment.size),
            None => self.experiment.samples,
        }
    }

    /// The rows of a sample. They depend only on the seed and on its number.
    pub fn draw(&self, number: usize) -> Vec<usize> {
        let Experiment { protocol, size, task, seed, .. } = *self.experiment;
        if let Some(rows) = &self.timeline {
            return rows[number * (rows.len() / self.samples())..][..size].to_vec();
        }
        let random = &mut seeded(seed.wrapping_mul(1 << 32).wrapping_add(number as u64));
        let groups = if task == Task::Multilabel { 2 } else { self.classes };
        let shares = match protocol {
            Protocol::Natural => match &self.experiment.shares {
                Some(shares) if task == Task::Multilabel => {
                    let share = shares[number % shares.len()];
                    vec![1.0 - share, share]
                }
                Some(shares) => shares.clone(),
                None => vec![1.0],
            },
            Protocol::Artificial => uniform_shares(groups, random),
            Protocol::Grid if groups == 2 => {
                let share = (number / self.samplers.len() % (GRID_STEPS + 1)) as f64 / GRID_STEPS as f64;
                vec![1.0 - share, share]
            }
            Protocol::Grid => grid_shares(groups, random),
            Protocol::Smooth => bell_shares(groups, random),
        };
        self.samplers[number % self.samplers.len()].draw(&shares, size, random)
    }
}

/// A random point of the grid, by stars and bars: every way to share out the steps is as likely as any other.
fn grid_shares(groups: usize, random: &mut Random) -> Vec<f64> {
    let places = GRID_STEPS + groups - 1;
    let bars = rand::seq::index::sample(random, places, groups - 1).into_iter().sorted();
    let edges = [-1.0].into_iter().chain(bars.map(|bar| bar as f64)).chain([places as f64]);
    edges.tuple_windows().map(|(left, right)| (right - left - 1.0) / GRID_STEPS as f64).collect()
}

/// A Gaussian bell over the classes, of random centre and width.
fn bell_shares(classes: usize, random: &mut Random) -> Vec<f64> {
    let last = (classes - 1) as f64;
    let centre = last * random.random::<f64>();
    let width = last / 4.0 * (1.0 + 1.5 * random.random::<f64>());
    let bell: Vec<f64> = (0..classes).map(|class| (-((class as f64 - centre) / width).powi(2) / 2.0).exp()).collect();
    let total: f64 = bell.iter().sum();
    bell.iter().map(|height| height / total).collect()
}
