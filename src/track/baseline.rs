//! The shares that a series is expected to have, in each slot of its season.
//!
//! A learned baseline is a weighted mean that stops moving once it is precise, and while evidence of a
//! shift builds, so it cannot follow a creep. On a restless stream it never is precise, and then forgets.

use itertools::izip;

use super::excess_variance::{Block, ExcessVariance};
use super::reading::Reading;
use super::rules::{Moment, Rules};
use super::units::{lifted, spread};
use crate::model::time::{DAY, Millis};
use crate::stored::mirror;

/// How long the baseline of a restless stream remembers.
pub const MEMORY: f64 = 28.0 * DAY as f64;
/// Learning ends after this many panes or this long, however imprecise the baseline still is.
const PATIENCE: (f64, Millis) = (400.0, 7 * DAY);

#[derive(Clone, Debug)]
struct Slot {
    /// The mean share of each class, and the effective events behind it.
    means: Vec<f64>,
    sizes: Vec<f64>,
    /// The mean bias of those panes.
    biases: Vec<f64>,
    /// The panes in the mean.
    visits: f64,
}

mirror!(struct Slot as Slot { means, sizes, biases, visits });

#[derive(Clone, Debug)]
pub struct Baseline {
    /// The shares that the settings fixed, or `None` if they are learned.
    fixed: Option<Vec<f64>>,
    slots: Vec<Slot>,
    pub excess_variances: Vec<ExcessVariance>,
    pub learning: bool,
    since: Option<Millis>,
}

mirror!(struct Baseline as Baseline { fixed, slots, excess_variances, learning, since });

/// What is expected of one class in one pane. Variances are in standard units.
#[derive(Clone, Copy, Debug)]
pub struct Expectation {
    pub share: f64,
    pub bias: f64,
    /// `min_effect` at that share.
    pub effect: f64,
    /// The variance of the baseline from sampling, and beyond it.
    pub noise: f64,
    pub drift: f64,
    /// The variance of one pane beyond sampling noise.
    pub excess_variance: f64,
    /// The mean of p(1−p) over the season's slots. `None` without a season.
    typical: Option<f64>,
}

impl Expectation {
    /// Excess variance multiplies the odds, so in standard units it is larger in the slots with even odds.
    pub fn scale(&self, share: f64) -> f64 {
        self.typical.map_or(1.0, |typical| spread(share).powi(2) / typical.max(1e-9))
    }
}

impl Baseline {
    pub fn new(rules: &Rules, fixed: Option<Vec<f64>>, reference: &[f64]) -> Self {
        let slot = Slot {
            means: fixed.clone().unwrap_or(reference.into()),
            sizes: vec![0.0; reference.len()],
            biases: vec![0.0; reference.len()],
            visits: 0.0,
        };
        let excess_variances = vec![ExcessVariance::new(rules.pane); reference.len()];
        Self { learning: fixed.is_none(), fixed, slots: vec![slot; rules.slots], excess_variances, since: None }
    }

    /// Whether it was made for these settings.
    pub fn suits(&self, rules: &Rules, fixed: &Option<Vec<f64>>) -> bool {
        self.slots.len() == rules.slots && self.fixed == *fixed
    }

    pub fn shares(&self, slot: usize) -> Vec<f64> {
        let Slot { means, sizes, visits, .. } = &self.slots[slot];
        lifted(
            means
                .iter()
                .zip(sizes)
                .map(|(&mean, size)| (mean, if *visits > 0.0 { (1.0 / (size + 2.0)).max(1e-6) } else { 1e-6 })),
        )
    }

    pub fn biases(&self, slot: usize) -> &[f64] {
        &self.slots[slot].biases
    }

    /// `reference_noise` is by how much each class may be misread, which a fixed baseline does not share.
    pub fn expect(&self, rules: &Rules, slot: usize, reference_noise: &[f64]) -> Vec<Expectation> {
        let Slot { sizes, biases, visits, .. } = &self.slots[slot];
        // A slot's visits are one block in each season.
        let seasons =
            if rules.slots > 1 { (visits * rules.pane * rules.slots as f64 / rules.season).max(1.0) } else { 1.0 };
        let all_visits = self.slots.iter().map(|slot| slot.visits).sum::<f64>().max(1.0);
        let typical = |class: usize| {
            self.slots.iter().map(|slot| slot.visits * spread(slot.means[class]).powi(2)).sum::<f64>() / all_visits
        };
        let expect = |(class, share): (usize, f64)| Expectation {
            share,
            bias: biases[class],
            effect: rules.min_effect.at(share),
            noise: if self.fixed.is_some() { reference_noise[class] } else { 1.0 / (sizes[class] + 1.0) },
            drift: self.excess_variances[class].over(visits / seasons) / seasons,
            excess_variance: self.excess_variances[class].over(1.0),
            typical: (rules.slots > 1).then(|| typical(class)),
        };
        self.shares(slot).into_iter().enumerate().map(expect).collect()
    }

    /// Takes in a pane during which no alert fires. `calm` if no evidence of one is building either.
    pub fn learn(
        &mut self,
        rules: &Rules,
        moment: &Moment,
        readings: &[Reading],
        expected: &[Expectation],
        calm: bool,
    ) {
        if self.fixed.is_some() {
            return;
        }
        let age = moment.span.end - *self.since.get_or_insert(moment.span.start);
        let slot = &mut self.slots[moment.slot];
        if slot.visits > 0.0 && age as f64 > rules.season {
            for (class, excess_variance) in self.excess_variances.iter_mut().enumerate() {
                let size = 1.0 / (1.0 / readings[class].size + 1.0 / slot.sizes[class]);
                excess_variance.learn(Block { share: readings[class].share, expected: expected[class].share, size });
            }
        }
        let effect = |class: usize| expected[class].effect / spread(expected[class].share);
        let imprecise = (0..expected.len())
            .any(|class| (expected[class].noise + expected[class].drift).sqrt() > effect(class) / 8.0);
        if self.learning || (calm && imprecise) {
            let keep = 1.0 - 1.0 / (MEMORY / rules.pane / rules.slots as f64).max(16.0);
            slot.visits = keep * slot.visits + 1.0;
            for (mean, bias, size, reading) in izip!(&mut slot.means, &mut slot.biases, &mut slot.sizes, readings) {
                *size = keep * *size + reading.size;
                *mean += reading.size / *size * (reading.share - *mean);
                *bias += reading.size / *size * (reading.bias - *bias);
            }
        }

        // Learning is done when twice `min_effect` stands clear of the baseline's error. A stream that shows
        // excess variance takes the full time, because its slower octaves are still unknown.
        if self.learning && self.excess_variances[0].pairs() >= 11.0 && age as f64 >= 2.0 * rules.season {
            let doubt = median((0..expected.len()).map(|class| {
                (1.0 / slot.sizes[class] + self.excess_variances[class].over(1.0)).sqrt() / effect(class)
            }));
            let size = median((0..expected.len()).map(|class| self.slots.iter().map(|slot| slot.sizes[class]).sum()));
            let visits: f64 = self.slots.iter().map(|slot| slot.visits).sum();
            self.learning = doubt > 0.25 && (visits < PATIENCE.0 || size < PATIENCE.0) && age < PATIENCE.1;
        }
    }

    /// Whether a shift has lasted longer than the stream's ordinary swings do, where that matters.
    pub fn is_outlasted(&self, panes: f64, expected: &[Expectation]) -> bool {
        let mut classes = self.excess_variances.iter().zip(expected);
        classes.all(|(excess_variance, expected)| {
            excess_variance.over(panes)
                <= (expected.excess_variance / 8.0).max((expected.effect / spread(expected.share)).powi(2))
        })
    }

    /// Multiplies every slot's shares by `factors`, which are known from `sizes` effective events.
    pub fn adopt(&mut self, factors: &[f64], sizes: &[f64], biases: &[f64]) {
        for slot in 0..self.slots.len() {
            self.slots[slot].biases = biases.into();
            self.slots[slot].means =
                lifted(self.shares(slot).iter().zip(factors).map(|(share, factor)| (share * factor, 1e-9)));
            for (size, known) in self.slots[slot].sizes.iter_mut().zip(sizes) {
                *size = size.min(*known).max(1e-9);
            }
        }
    }

    /// Adds to the baseline's variance, as when another reference starts to read the same stream.
    pub fn loosen(&mut self, variances: impl Iterator<Item = f64> + Clone) {
        for slot in &mut self.slots {
            for (size, variance) in slot.sizes.iter_mut().zip(variances.clone()) {
                *size /= 1.0 + *size * variance;
            }
        }
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2] + values[(values.len() - 1) / 2]) / 2.0
}
