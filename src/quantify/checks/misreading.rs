//! Tests of whether some scores can be the reference's classifier's, read as they were meant.
//!
//! Under prior shift, events are a mix of the reference's classes. A wrong reading of a record usually
//! gives scores that no mix could: all ranked the same way, all certain, or fitting only in another order.
//! The tests are on raw scores and need no calibration, so that many readings can be tried quickly.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1};
use statrs::function::beta::ln_beta;

use crate::model::reference::Reference;
use crate::summary::Observation;

/// The edges of the bins of doubt, 1 − the top score. They are about evenly spaced in the logit, and lie off the
/// round numbers on which a forest's scores pile up.
const DOUBT_EDGES: [f64; 6] = [0.3473, 0.2131, 0.1073, 0.0331, 0.0107, 0.00213];
const LEVELS: usize = DOUBT_EDGES.len() + 1;
/// Up to this many classes, the runner-up has bins too. It is what tells one order of symmetric classes from another.
const WITH_RUNNER_UP: usize = 8;
/// Up to this many classes every order is tried, and up to the next number those that swaps lead to.
const EVERY_ORDER: usize = 5;
const SWAPPED: usize = 12;
const EM_PASSES: usize = 50;
/// A reading fits far better than another if it leaves under this part of its misfit. Drift alone does not make
/// another order do so on any real stream of the accuracy benchmark.
const FAR_BETTER: f64 = 0.1;

/// What all events have in common when they are misread in one of the usual ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// As in a list that was sorted by size.
    Falling,
    /// As when a lone score is the confidence of a decision.
    Rising,
    /// Every score is 0 or 1, as when decisions are taken for scores.
    Certain,
}

impl Pattern {
    const ALL: [Self; 3] = [Self::Falling, Self::Rising, Self::Certain];

    fn holds(self, scores: ArrayView1<f64>) -> bool {
        let mut neighbours = scores.iter().tuple_windows();
        match self {
            Self::Falling => neighbours.all(|(a, b)| a >= b),
            Self::Rising => neighbours.all(|(a, b)| a <= b),
            Self::Certain => scores.iter().all(|&score| score == 0.0 || score == 1.0),
        }
    }

    /// Rankings are compared among events that are equally doubtful, so that a stretch of easy events of one class
    /// is no surprise.
    fn stratum(self, scores: ArrayView1<f64>) -> usize {
        match self {
            Self::Falling | Self::Rising => level_of(scores.iter().copied().fold(0.0, f64::max)),
            Self::Certain => 0,
        }
    }
}

/// The rows of one class in each stratum that have a pattern, and those that do not.
#[derive(Clone, Copy, Debug, Default)]
struct PatternCounts {
    with: [f64; LEVELS],
    without: [f64; LEVELS],
}

impl PatternCounts {
    /// The chance that so many events in each stratum all have the pattern, where a row counts as `worth`.
    ///
    /// Real events come in runs of alike ones, which one view or the other takes for a surprise. So this is the
    /// greater of the chances with the strata apart and pooled.
    fn chance_of_all(&self, events: &[f64; LEVELS], worth: f64) -> f64 {
        let in_stratum = |at: usize| chance_of_all(events[at], self.with[at] * worth, self.without[at] * worth);
        let apart: f64 = (0..LEVELS).map(in_stratum).product();
        let total = |counts: &[f64; LEVELS]| counts.iter().sum::<f64>();
        let pooled = chance_of_all(total(events), total(&self.with) * worth, total(&self.without) * worth);
        apart.max(pooled)
    }
}

/// The chance that all of some events have what `with` rows had and `without` rows lacked. The rate has a Beta
/// posterior from Jeffreys's prior, and the chance for n events is its n-th moment.
fn chance_of_all(events: f64, with: f64, without: f64) -> f64 {
    (ln_beta(with + 0.5 + events, without + 0.5) - ln_beta(with + 0.5, without + 0.5)).exp()
}

/// How far some events are from the nearest mix of the classes, as four times the squared Hellinger distance.
/// By chance alone, that is a chi-square over the number of events.
#[derive(Clone, Copy, Debug)]
pub struct Misfit {
    distance: f64,
    /// What chance leaves, at three standard deviations.
    chance: f64,
    /// What chance leaves for each degree of freedom.
    noise: f64,
}

/// An order in which some events fit better than as they were read.
#[derive(Clone, Debug)]
pub struct BetterOrder {
    /// The class of each of their scores in turn.
    pub order: Vec<usize>,
    pub misfit: Misfit,
    /// Whether it fits far better. If not, drift could have done it.
    pub is_clear: bool,
}

impl Misfit {
    pub fn is_beyond_chance(self) -> bool {
        self.distance > self.chance
    }

    /// Whether this leaves a clear misfit, of which the other leaves little.
    pub fn is_far_worse_than(self, other: Self) -> bool {
        self.distance > 2.0 * self.chance && self.is_removed_by(other)
    }

    /// The same for a misfit that is only just beyond chance. A gap of g times the noise between two distances has a
    /// standard deviation of about 2√g times it, so 40 is over three of those.
    fn is_worse_than(self, other: Self) -> bool {
        self.distance - other.distance > 40.0 * self.noise && self.is_removed_by(other)
    }

    fn is_removed_by(self, other: Self) -> bool {
        let excess = |misfit: Self| (misfit.distance - misfit.chance).max(0.0);
        excess(other) < FAR_BETTER * excess(self)
    }
}

/// How each class of a single-label reference scores, against which a reading of events is tested.
#[derive(Clone, Debug)]
pub struct MisreadingTest {
    /// A line for each class: its share in each bin.
    histograms: Array2<f64>,
    /// The effective rows of each class.
    counts: Array1<f64>,
    /// The effective rows that a unit of weight is worth, in each class.
    worth: Array1<f64>,
    /// A line for each pattern, and a column for each class.
    patterns: Array2<PatternCounts>,
}

/// A bin: the top class, the runner-up where that is kept and clear, and the level of doubt.
type Bin = (usize, usize, usize);

impl MisreadingTest {
    pub fn of(reference: &Reference) -> Self {
        let classes = reference.classes();
        let mut histograms = Array2::<f64>::zeros((classes, bins(classes)));
        let mut patterns = Array2::<PatternCounts>::default((Pattern::ALL.len(), classes));
        let mut totals = Array1::<f64>::zeros(classes);
        let mut squares = Array1::<f64>::zeros(classes);
        let heaviest = (0..reference.rows()).map(|row| reference.weight(row)).fold(f64::MIN_POSITIVE, f64::max);
        for row in 0..reference.rows() {
            let class = reference.label(row);
            let weight = reference.weight(row) / heaviest;
            let scores = ArrayView1::from(reference.scores(row));
            totals[class] += weight;
            squares[class] += weight * weight;
            if let Some(bin) = bin_of(scores) {
                histograms[[class, position(bin, classes)]] += weight;
            }
            for (line, pattern) in Pattern::ALL.into_iter().enumerate() {
                let counts = &mut patterns[[line, class]];
                let side = if pattern.holds(scores) { &mut counts.with } else { &mut counts.without };
                side[pattern.stratum(scores)] += weight;
            }
        }
        for mut histogram in histograms.rows_mut() {
            histogram /= histogram.sum().max(f64::MIN_POSITIVE);
        }
        let worth = &totals / (squares + f64::MIN_POSITIVE);
        let counts = (totals * &worth).mapv(|count| count.max(1.0));
        Self { histograms, counts, worth, patterns }
    }

    /// The test that every window gets, where it is small enough for that.
    pub fn for_windows(reference: &Reference, multilabel: bool) -> Option<Self> {
        /// With more classes, any misreading is a plain `poor_fit`.
        const CLASSES: usize = 100;
        (!multilabel && reference.classes() <= CLASSES).then(|| Self::of(reference))
    }

    /// Whether a window shows a sign of misreading. Other orders are tried only where they are few.
    pub fn look_misread(&self, window: &Observation, tries_other_orders: bool) -> bool {
        /// There are many windows, so this is stricter than one look at a sample needs to be.
        const UNLIKELY: f64 = 1e-4;
        let has_few_orders = self.counts.len() <= 3;
        self.shared_pattern(window).is_some_and(|(_, chance)| chance < UNLIKELY)
            || (tries_other_orders
                && has_few_orders
                && self.better_order(window, &[]).is_some_and(|better| better.is_clear))
    }

    /// A pattern that all the events have, and the chance of that under the class that makes it likeliest.
    pub fn shared_pattern(&self, events: &Observation) -> Option<(Pattern, f64)> {
        let is_shared = |pattern: Pattern| events.scores.columns().into_iter().all(|scores| pattern.holds(scores));
        let chance = |pattern: Pattern, of_classes: ArrayView1<PatternCounts>| {
            let mut sizes = [0.0; LEVELS];
            for (scores, &weight) in events.scores.columns().into_iter().zip(&events.weights) {
                sizes[pattern.stratum(scores)] += if events.sampled { 1.0 } else { weight };
            }
            let classes = of_classes.iter().zip(&self.worth);
            classes.map(|(counts, &worth)| counts.chance_of_all(&sizes, worth)).fold(0.0, f64::max)
        };
        let patterns = Pattern::ALL.into_iter().zip(self.patterns.rows());
        patterns
            .filter(|&(pattern, _)| is_shared(pattern))
            .map(|(pattern, of_classes)| (pattern, chance(pattern, of_classes)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }

    pub fn misfit(&self, events: &Observation) -> Misfit {
        let as_read: Vec<usize> = (0..self.counts.len()).collect();
        self.misfit_in_order(&histogram(events), &as_read)
    }

    /// With many classes, only `guesses` are tried.
    pub fn better_order(&self, events: &Observation, guesses: &[Vec<usize>]) -> Option<BetterOrder> {
        let classes = self.counts.len();
        let seen = histogram(events);
        let as_read: Vec<usize> = (0..classes).collect();
        let as_read_misfit = self.misfit_in_order(&seen, &as_read);
        if !as_read_misfit.is_beyond_chance() {
            return None;
        }
        let best_of = |orders: &mut dyn Iterator<Item = Vec<usize>>| {
            let fitted = orders.map(|order| (self.misfit_in_order(&seen, &order), order));
            fitted.min_by(|a, b| a.0.distance.total_cmp(&b.0.distance))
        };
        let (mut least, mut best) = match classes {
            ..=EVERY_ORDER => best_of(&mut (0..classes).permutations(classes))?,
            _ => best_of(&mut guesses.iter().cloned().chain([as_read]))?,
        };
        while (EVERY_ORDER + 1..=SWAPPED).contains(&classes) {
            let swapped = |[a, b]: [usize; 2]| {
                let mut order = best.clone();
                order.swap(a, b);
                order
            };
            let (misfit, order) = best_of(&mut (0..classes).array_combinations().map(swapped))?;
            if misfit.distance >= least.distance {
                break;
            }
            least = misfit;
            best = order;
        }
        let is_clear = as_read_misfit.is_far_worse_than(least);
        (is_clear || as_read_misfit.is_worse_than(least)).then_some(BetterOrder {
            order: best,
            misfit: least,
            is_clear,
        })
    }

    fn misfit_in_order(&self, seen: &[(Bin, f64)], order: &[usize]) -> Misfit {
        let classes = order.len();
        let events: f64 = seen.iter().map(|(_, count)| count).sum();
        let shares_seen: Array1<f64> = seen.iter().map(|(_, count)| count / events).collect();
        let moved =
            |&((top, runner_up, level), _): &(Bin, f64)| position((order[top], order[runner_up], level), classes);
        let model = self.histograms.select(ndarray::Axis(1), &seen.iter().map(moved).collect_vec());

        // The likeliest mix, by EM.
        let mut shares = Array1::from_elem(classes, 1.0 / classes as f64);
        for _ in 0..EM_PASSES {
            shares = &shares * &model.dot(&(&shares_seen / &(shares.dot(&model) + 1e-12)));
            shares /= shares.sum().max(f64::MIN_POSITIVE);
        }
        let affinity: f64 = (shares.dot(&model) * &shares_seen).sqrt().sum();
        let noise = 1.0 / events.max(1.0) + (shares.pow2() / &self.counts).sum();
        // A bin that is empty on one side adds about twice what a full one does.
        let occupied = (shares.dot(&self.histograms) * events).iter().filter(|&&count| count > 0.5).count();
        let freedom = 2.0 * (occupied.max(seen.len()) as f64 - 1.0).max(1.0);
        Misfit { distance: 8.0 * (1.0 - affinity), chance: noise * (freedom + 3.0 * (2.0 * freedom).sqrt()), noise }
    }
}

fn bins(classes: usize) -> usize {
    classes * runners_up(classes) * LEVELS
}

fn runners_up(classes: usize) -> usize {
    if (3..=WITH_RUNNER_UP).contains(&classes) { classes } else { 1 }
}

fn position((top, runner_up, level): Bin, classes: usize) -> usize {
    (top * runners_up(classes) + runner_up % runners_up(classes)) * LEVELS + level
}

fn level_of(top_score: f64) -> usize {
    DOUBT_EDGES.iter().filter(|&&edge| 1.0 - top_score < edge).count()
}

/// `None` for a tie at the top, which is in no class's bin. A tie for second place has the top class as its runner-up.
fn bin_of(scores: ArrayView1<f64>) -> Option<Bin> {
    let highest = |except: Option<usize>| {
        let others = (0..scores.len()).filter(|&class| Some(class) != except);
        others.max_set_by(|&a, &b| scores[a].total_cmp(&scores[b])).into_iter().exactly_one().ok()
    };
    let top = highest(None)?;
    let level = level_of(scores[top]);
    // Scores that are rounded to a few decimals lose the runner-up of a confident event.
    let is_kept = runners_up(scores.len()) > 1 && level < LEVELS - 2;
    Some((top, is_kept.then(|| highest(Some(top))).flatten().unwrap_or(top), level))
}

/// The events in each occupied bin.
fn histogram(events: &Observation) -> Vec<(Bin, f64)> {
    let rows = events.scores.columns().into_iter().zip(&events.weights);
    let binned = rows.filter_map(|(scores, &weight)| Some((bin_of(scores)?, weight)));
    binned.into_grouping_map().sum().into_iter().sorted_by_key(|(bin, _)| *bin).collect()
}
