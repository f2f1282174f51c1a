//! The shares that a series is expected to have, in each slot of its season.
//!
//! A learned baseline is a weighted mean that stops moving once it is precise, and while evidence of a
//! shift builds, so it cannot follow a creep. On a restless stream it never is precise, and then forgets.
//!
//! It keeps both [`Ends`] of each share, and is read at the present trust. So learning of a drift is no shift.

mod moving;

use itertools::izip;

pub use self::moving::AdoptedLevel;
use self::moving::Anchoring;
use super::excess_variance::{Block, ExcessVariance};
use super::rules::{PaneContext, Rules};
use super::units::{fading, lifted, sign, spread};
use crate::model::record::Direction;
use crate::model::time::{DAY, Millis};
use crate::quantify::correction::auto::Ends;
use crate::quantify::correction::histograms::ClassHistograms;
use crate::quantify::estimate::reading::{ReadPane, Reading};
use crate::stored::mirror;

/// Learning ends after this many panes or this long, however imprecise the baseline still is.
const PATIENCE: (f64, Millis) = (400.0, 7 * DAY);
/// Learning takes this many pairs of panes at least, to have seen the stream's swings.
const LEAST_PAIRS: f64 = 11.0;
/// While learning, a jump can fire after this many panes, if it multiplies the odds by more than this: half of the
/// fivefold that must be found. The factor is squared by each such alarm, so that a cycle is learned after one.
const PANES_BEFORE_JUMP: f64 = 2.5;
const JUMP_ODDS: f64 = 2.5;
/// Keeps logarithms finite.
const TINY: f64 = 1e-6;

#[derive(Clone, Debug)]
struct Slot {
    /// The mean share of each class, and the effective events behind it.
    means: Vec<Ends>,
    sizes: Vec<f64>,
    /// The panes in the mean.
    visits: f64,
}

mirror!(struct Slot as Slot { means, sizes, visits });

#[derive(Clone, Debug)]
pub struct Baseline {
    /// The shares that the settings fixed, or `None` if they are learned.
    fixed: Option<Vec<f64>>,
    slots: Vec<Slot>,
    pub excess_variances: Vec<ExcessVariance>,
    pub learning: bool,
    since: Option<Millis>,
    alarms_while_learning: u16,
    anchoring: Option<Anchoring>,
}

mirror!(struct Baseline as Baseline {
    fixed, slots, excess_variances, learning, since, alarms_while_learning, anchoring,
});

/// What is expected of one class in one pane. Variances are in standard units.
#[derive(Clone, Copy, Debug)]
pub struct Expectation {
    pub ends: Ends,
    pub share: f64,
    /// The least that the share is ever read as.
    pub least: f64,
    /// `min_effect` at that share.
    pub effect: f64,
    /// The variance of the baseline from sampling, and from the stream's slow swings.
    pub noise: f64,
    pub wander: f64,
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
        let means = fixed.as_deref().unwrap_or(reference).iter().copied().map(Ends::both).collect();
        let slot = Slot { means, sizes: vec![0.0; reference.len()], visits: 0.0 };
        Self {
            learning: fixed.is_none(),
            fixed,
            slots: vec![slot; rules.slots],
            excess_variances: vec![ExcessVariance::new(rules.pane); reference.len()],
            since: None,
            alarms_while_learning: 0,
            anchoring: None,
        }
    }

    /// Whether it was made for these settings.
    pub fn suits(&self, rules: &Rules, fixed: &Option<Vec<f64>>) -> bool {
        self.slots.len() == rules.slots && self.fixed == *fixed
    }

    /// The shares of a slot, as they are read at the time of a pane.
    pub fn shares(&self, rules: &Rules, slot: usize, pane: &ReadPane) -> Vec<f64> {
        let Slot { means, sizes, visits } = &self.slots[slot];
        let trusts = pane.trusts(&means.iter().map(|mean| mean.corrected).collect::<Vec<_>>());
        let least = pane.evidence.least_shares();
        let each = izip!(means, trusts, sizes, least).map(|(mean, trust, size, least)| {
            // Laplace's rule: a class that has not been seen is not known to be absent.
            let floor = if *visits > 0.0 { least.max(1.0 / (size + 2.0)) } else { 0.0 };
            (mean.at(trust), floor.max(TINY))
        });
        lifted(each, rules.exclusive)
    }

    pub fn expect(&self, rules: &Rules, slot: usize, pane: &ReadPane) -> Vec<Expectation> {
        let Slot { means, sizes, visits } = &self.slots[slot];
        // A slot's visits are one block in each season.
        let seasons =
            if rules.slots > 1 { (visits * rules.pane * rules.slots as f64 / rules.season).max(1.0) } else { 1.0 };
        let least = pane.evidence.least_shares();
        // A learned baseline is misread by the reference as the panes are. A fixed one is not.
        let misreading = self.fixed.as_ref().map(|_| pane.evidence.of_reference(ClassHistograms::noise));
        let expect = |(class, share): (usize, f64)| Expectation {
            ends: means[class],
            share,
            least: least[class].max(TINY),
            effect: rules.min_effect.at(share),
            noise: misreading.as_ref().map_or(1.0 / (sizes[class] + 1.0), |noise| noise[class]),
            wander: self.excess_variances[class].over(visits / seasons) / seasons,
            excess_variance: self.excess_variances[class].over(1.0),
            typical: (rules.slots > 1).then(|| self.typical_variance(class, pane.readings[class].trust)),
        };
        self.shares(rules, slot, pane).into_iter().enumerate().map(expect).collect()
    }

    fn typical_variance(&self, class: usize, trust: f64) -> f64 {
        let visits = self.slots.iter().map(|slot| slot.visits).sum::<f64>().max(1.0);
        self.slots.iter().map(|slot| slot.visits * spread(slot.means[class].at(trust)).powi(2)).sum::<f64>() / visits
    }

    /// Whether a slot is known well enough for any test.
    pub fn can_tell(&self, slot: usize) -> bool {
        !self.learning || self.slots[slot].visits > PANES_BEFORE_JUMP
    }

    /// The change that may still prove to be one of the stream's ordinary swings.
    pub fn slack_while_learning(&self, share: f64, direction: Direction) -> f64 {
        if !self.learning {
            return 0.0;
        }
        let power = sign(direction) * 2_f64.powi(self.alarms_while_learning.min(8).into());
        let odds = share / (1.0 - share) * JUMP_ODDS.powf(power);
        (odds / (1.0 + odds) - share).abs()
    }

    pub fn note_alerts_ended(&mut self) {
        self.alarms_while_learning = self.alarms_while_learning.saturating_add(self.learning.into());
    }

    /// Takes a pane into the stream's ordinary swings. One that `may_be_shifted` counts as a large swing at most.
    pub fn learn_swings(
        &mut self,
        rules: &Rules,
        context: &PaneContext,
        readings: &[Reading],
        expected: &[Expectation],
        may_be_shifted: bool,
    ) {
        let age = context.span.end - *self.since.get_or_insert(context.span.start);
        let slot = &self.slots[context.slot];
        if self.fixed.is_some() || slot.visits == 0.0 || age as f64 <= rules.season {
            return;
        }
        for (swings, reading, expected, size) in izip!(&mut self.excess_variances, readings, expected, &slot.sizes) {
            let block = Block {
                share: reading.share(),
                expected: expected.share,
                size: 1.0 / (1.0 / reading.size + 1.0 / size),
            };
            if may_be_shifted {
                swings.learn_clipped(block);
            } else {
                swings.learn(block);
            }
        }
    }

    /// Takes in a pane during which no alert fires. `calm` if no evidence of one is building either.
    pub fn learn(
        &mut self,
        rules: &Rules,
        context: &PaneContext,
        readings: &[Reading],
        expected: &[Expectation],
        calm: bool,
    ) {
        if self.fixed.is_some() || (self.learning && !calm) {
            return;
        }
        let age = context.span.end - *self.since.get_or_insert(context.span.start);
        let slot = &mut self.slots[context.slot];
        let is_imprecise = |each: &Expectation| (each.noise + each.wander).sqrt() > effect_in_units(each) / 8.0;
        if self.learning || (calm && expected.iter().any(is_imprecise)) {
            let keep = fading(rules.pane * rules.slots as f64);
            slot.visits = keep * slot.visits + 1.0;
            for (mean, size, reading) in izip!(&mut slot.means, &mut slot.sizes, readings) {
                *size = keep * *size + reading.size;
                *mean = *mean + (reading.ends - *mean) * (reading.size / *size);
            }
        }
        self.learning = self.learning && !self.has_learned(rules, context.slot, expected, age);
    }

    /// Learning is done when twice `min_effect` stands clear of the baseline's error. A stream that shows
    /// excess variance takes the full time, because its slower octaves are still unknown.
    fn has_learned(&self, rules: &Rules, slot: usize, expected: &[Expectation], age: Millis) -> bool {
        if self.excess_variances[0].pairs() < LEAST_PAIRS || (age as f64) < 2.0 * rules.season {
            return false;
        }
        let each = izip!(&self.slots[slot].sizes, &self.excess_variances, expected);
        let doubt =
            median(each.map(|(size, swings, each)| (1.0 / size + swings.over(1.0)).sqrt() / effect_in_units(each)));
        let size = median((0..expected.len()).map(|class| self.slots.iter().map(|slot| slot.sizes[class]).sum()));
        let visits: f64 = self.slots.iter().map(|slot| slot.visits).sum();
        doubt <= 0.25 || visits.min(size) >= PATIENCE.0 || age >= PATIENCE.1
    }

    /// Whether a shift has lasted longer than the stream's ordinary swings do, where that matters.
    pub fn is_outlasted(&self, panes: f64, expected: &[Expectation]) -> bool {
        let mut classes = self.excess_variances.iter().zip(expected);
        classes
            .all(|(swings, each)| swings.over(panes) <= (each.excess_variance / 8.0).max(effect_in_units(each).powi(2)))
    }
}

fn effect_in_units(expected: &Expectation) -> f64 {
    expected.effect / spread(expected.share)
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2] + values[(values.len() - 1) / 2]) / 2.0
}
