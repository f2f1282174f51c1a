//! The test of whether a reference without weights was drawn by score.
//!
//! Under prior shift the events are a mix of the reference's classes, so above any score they have at least
//! the share of rows that the class with fewest has there. A reference drawn from the high scores breaks
//! that bound: every one of its classes has more rows above the cut than the events have.
//!
//! Scores that have drifted down break the bound too. But drift moves low scores as well, whereas
//! selection only thins them. So a window must also match the reference under the cut, and where the
//! reference has times, its shortfall must go beyond that of the reference's own stretches.

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::ArrayView1;
use rayon::prelude::*;
use statrs::distribution::{Binomial, DiscreteCDF};

use crate::model::reference::Reference;
use crate::model::series::Series;
use crate::numeric::wilson_bound;
use crate::quantify::reference::strata::Strata;
use crate::quantify::reference::weights::FEW;
use crate::quantify::reference::weights::kish;
use crate::summary::{Observation, rank};

/// What shows selection: how many times too few high scores the events have, how many times too low their mean
/// score is, and how far their share under the middle of the low scores may be from the reference's.
struct SelectionSign {
    shortfall: f64,
    lower_mean: f64,
    tilt: f64,
}

/// A cut with even sampling under it, and a chance of being drawn that rises with the score. The figures were
/// fitted on references drawn from GoEmotions scores in six such ways, against twelve drifting streams.
const SIGNS: [SelectionSign; 2] = [
    SelectionSign { shortfall: 1.5, lower_mean: 1.25, tilt: 0.1 },
    SelectionSign { shortfall: 2.0, lower_mean: 2.0, tilt: 0.25 },
];
/// Of two classes, a shortfall counts if it has less than this chance even at the lowered bound.
const CHANCE: f64 = 3e-3;
/// The normal deviate of a one-sided 95 % bound on a share of the reference's rows.
const DEVIATE: f64 = 1.645;
/// Cuts are tried at every twentieth of the rows.
const CUTS: usize = 20;
/// The stretches of time into which a reference is divided.
const STRETCHES: usize = 16;
/// These many scores of a reference, and rows of a window, have ample power and bound the work.
const REFERENCE_SCORES: usize = 1 << 22;
const WINDOW_ROWS: usize = 1_024;

/// The test for one model version. That of a reference with weights never fires.
#[derive(Debug, Default)]
pub struct SelectionTest {
    /// For each single-label problem: the cuts of the whole stream, and of segments with rows of their own.
    problems: Vec<BTreeMap<Series, Vec<Cuts>>>,
}

impl SelectionTest {
    /// `columns` names the reference's segment columns.
    pub fn fit(reference: &Reference, multilabel: bool, columns: &[String]) -> Self {
        let rows = reference.rows();
        let is_weighted = kish((0..rows).map(|row| reference.weight(row))) < 0.999 * rows as f64;
        if is_weighted {
            return Self::default();
        }
        let reference = &reference.select((0..rows).step_by((rows * reference.classes()).div_ceil(REFERENCE_SCORES)));
        let strata = Strata::of(reference, columns);
        if !multilabel {
            return Self { problems: vec![fit_problem(reference, &strata, Vec::new())] };
        }
        // A stream may fill with the rows of any one label, whose scores for the others are not typical.
        let mut rows_by_label = vec![Vec::new(); reference.classes()];
        for row in 0..reference.rows() {
            for &label in reference.labels(row) {
                rows_by_label[usize::from(label)].push(row);
            }
        }
        let fit_label = |label| fit_problem(&reference.binary(label), &strata, rows_by_label.clone());
        Self { problems: (0..reference.classes()).into_par_iter().map(fit_label).collect() }
    }

    /// Whether the whole stream's mean scores are low enough for the test to fire. It reads no rows.
    pub fn may_fire(&self, means: &[f64]) -> bool {
        match &self.problems[..] {
            [] => false,
            [only] => only[&Series::All].iter().any(|cuts| !cuts.signs(means[cuts.class]).is_empty()),
            _ => true,
        }
    }

    /// Whether a window of this series, with one observation for each problem, shows selection.
    pub fn fires(&self, observations: &[Observation], series: &Series) -> bool {
        let scores: usize = observations.iter().map(|observation| observation.means.len()).sum();
        let chance = CHANCE * 2.0 / scores as f64;
        self.problems.iter().zip(observations).any(|(by_series, observation)| {
            let by_class = by_series.get(series).unwrap_or_else(|| &by_series[&Series::All]);
            by_class.iter().any(|cuts| cuts.fire(observation, chance))
        })
    }
}

/// The cuts of each series and class. `subgroups` are sets of rows that a window may consist of.
fn fit_problem(reference: &Reference, strata: &Strata, mut subgroups: Vec<Vec<usize>>) -> BTreeMap<Series, Vec<Cuts>> {
    if let Some(timeline) = strata.timeline() {
        for stretch in timeline.chunks(timeline.len().div_ceil(STRETCHES)) {
            subgroups.extend(rows_by_class(reference, stretch));
        }
    }
    let all = rows_by_class(reference, &(0..reference.rows()).collect_vec());
    let mut series = vec![(Series::All, all.clone())];
    for (segment, rows) in &strata.segments {
        series.extend(segment_rows(reference, rows, &all).map(|by_class| (segment.clone(), by_class)));
    }

    let mut fitted: BTreeMap<Series, Vec<Cuts>> = BTreeMap::new();
    for class in 0..reference.classes() {
        let heights = |rows: &Vec<usize>| {
            EmpiricalCdf::of(rows.iter().map(|&row| (height(reference.scores(row).into(), class), 1.0)).collect())
        };
        let mean =
            |rows: &Vec<usize>| rows.iter().map(|&row| reference.scores(row)[class]).sum::<f64>() / rows.len() as f64;
        let subgroups = subgroups.iter().filter(|rows| !rows.is_empty()).map(heights).collect_vec();
        for (series, by_class) in &series {
            let least_mean = by_class.iter().filter(|rows| !rows.is_empty()).map(mean).fold(1.0, f64::min);
            let cuts = fit_cuts(class, &by_class.iter().map(heights).collect_vec(), &subgroups);
            fitted.entry(series.clone()).or_default().push(Cuts { class, least_mean, cuts });
        }
    }
    fitted
}

fn rows_by_class(reference: &Reference, rows: &[usize]) -> Vec<Vec<usize>> {
    let mut by_class = vec![Vec::new(); reference.classes()];
    for &row in rows {
        by_class[reference.label(row)].push(row);
    }
    by_class
}

/// A segment's rows of each class, with some of the whole reference's for a class of which it has few.
/// `None` if most would be borrowed.
fn segment_rows(reference: &Reference, rows: &[usize], all: &[Vec<usize>]) -> Option<Vec<Vec<usize>>> {
    let few = FEW as usize;
    let mut by_class = rows_by_class(reference, rows);
    let mut borrowed = 0;
    for (in_segment, all) in by_class.iter_mut().zip(all).filter(|(in_segment, _)| in_segment.len() < few) {
        *in_segment = all.iter().copied().step_by((all.len() / few).max(1)).collect();
        borrowed += in_segment.len();
    }
    (2 * borrowed < by_class.iter().map(Vec::len).sum::<usize>()).then_some(by_class)
}

/// How high a row's score for a class is, as finely as a summary keeps it.
fn height(scores: ArrayView1<f64>, class: usize) -> f32 {
    match (scores.len(), class) {
        (2, 0) => -(rank(scores[0], scores[1]) as f32),
        (2, _) => rank(scores[0], scores[1]) as f32,
        _ => scores[class] as f32,
    }
}

/// The empirical distribution of some rows' heights.
struct EmpiricalCdf {
    /// Each row's height in rising order, with the weight of the rows up to and including it.
    cumulative: Vec<(f32, f64)>,
}

impl EmpiricalCdf {
    fn of(mut weighted: Vec<(f32, f64)>) -> Self {
        weighted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut total = 0.0;
        for (_, weight) in &mut weighted {
            total += *weight;
            *weight = total;
        }
        Self { cumulative: weighted }
    }

    /// The weight at or under a height.
    fn under(&self, height: f32) -> f64 {
        let rows = self.cumulative.partition_point(|row| row.0 <= height);
        rows.checked_sub(1).map_or(0.0, |last| self.cumulative[last].1)
    }

    fn total(&self) -> f64 {
        self.cumulative.last().map_or(0.0, |row| row.1)
    }

    /// Wilson's bound on the share above a height: the lower one for a negative `deviate`.
    fn bound_above(&self, height: f32, deviate: f64) -> f64 {
        let rows = self.total();
        wilson_bound((rows - self.under(height)) / rows.max(1.0), rows, deviate)
    }
}

/// One height at which a reference may have been cut.
#[derive(Debug)]
struct Cut {
    height: f32,
    /// Any mix of the reference's classes has at least this share above the cut.
    least_above: f64,
    /// The other classes' rows at or under the cut: how many, their median, and the share at or under that.
    low_rows: f64,
    middle: f32,
    under_middle: f64,
}

/// The cuts in one class's scores.
#[derive(Debug)]
struct Cuts {
    class: usize,
    /// Any mix of the reference's classes has at least this mean score.
    least_mean: f64,
    cuts: Vec<Cut>,
}

fn fit_cuts(class: usize, by_class: &[EmpiricalCdf], subgroups: &[EmpiricalCdf]) -> Vec<Cut> {
    let other_classes = by_class.iter().enumerate().filter(|(other, _)| *other != class);
    let others = other_classes.flat_map(|(_, heights)| &heights.cumulative).map(|row| (row.0, 1.0));
    let others = EmpiricalCdf::of(others.collect());
    let sorted = &others.cumulative;
    let Some(lowest) = sorted.first() else { return Vec::new() };

    // A reference of flagged items alone was cut just under its lowest score.
    let quantiles = (1..CUTS - 1).map(|step| sorted[step * sorted.len() / CUTS].0);
    let heights = [lowest.0.next_down()].into_iter().chain(quantiles).dedup();
    let cut = |height: f32| {
        let of_classes = by_class.iter().map(|rows| rows.bound_above(height, -DEVIATE));
        let of_subgroups = subgroups.iter().map(|rows| rows.bound_above(height, DEVIATE));
        let low_rows = others.under(height);
        let middle = sorted[(low_rows as usize).saturating_sub(1) / 2].0;
        Cut {
            height,
            least_above: of_classes.chain(of_subgroups).fold(1.0, f64::min),
            low_rows,
            middle,
            under_middle: others.under(middle) / low_rows.max(1.0),
        }
    };
    heights.map(cut).collect()
}

impl Cuts {
    /// Those for which this mean score is low enough.
    fn signs(&self, mean: f64) -> Vec<&'static SelectionSign> {
        SIGNS.iter().filter(|sign| mean * sign.lower_mean < self.least_mean).collect()
    }

    fn fire(&self, observation: &Observation, chance: f64) -> bool {
        // Most windows end here, before any row is read.
        let signs = self.signs(observation.means[self.class]);
        if signs.is_empty() {
            return false;
        }
        let rows = observation.weights.len();
        let step = rows.div_ceil(WINDOW_ROWS);
        let weighted = |row: usize| (height(observation.scores.column(row), self.class), observation.weights[row]);
        let events = EmpiricalCdf::of((0..rows).step_by(step).map(weighted).collect());
        // A sample says no more than its rows do.
        let is_sample = observation.sampled || step > 1;
        let trials = if is_sample { events.cumulative.len() as f64 } else { observation.events };
        self.cuts.iter().cartesian_product(signs).any(|(cut, sign)| cut.shows(sign, &events, trials, chance))
    }
}

impl Cut {
    fn shows(&self, sign: &SelectionSign, events: &EmpiricalCdf, trials: f64, chance: f64) -> bool {
        let above = 1.0 - events.under(self.height) / events.total();
        let bound = self.least_above / sign.shortfall;
        if above >= bound || !self.matches_under(events, trials * (1.0 - above), sign.tilt) {
            return false;
        }
        let successes = (above * trials).round() as u64;
        Binomial::new(bound, trials as u64).is_ok_and(|binomial| binomial.cdf(successes) < chance)
    }

    /// Whether the events under the cut lie as the reference's rows do, within `tilt` or two standard errors.
    fn matches_under(&self, events: &EmpiricalCdf, low_trials: f64, tilt: f64) -> bool {
        if self.low_rows == 0.0 {
            return true;
        }
        let difference = events.under(self.middle) / events.under(self.height) - self.under_middle;
        let error = (0.25 / low_trials + 0.25 / self.low_rows).sqrt();
        difference.abs() <= tilt.max(2.0 * error)
    }
}
