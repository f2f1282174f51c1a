//! All that can be worked out of a pane without the stream's past, so that panes can be prepared in parallel.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array1, Array2, Axis, concatenate};

use crate::model::series::Series;
use crate::numeric::linear::covariance_on_simplex;
use crate::numeric::{Unsolved, finite};
use crate::quantify::correction::histograms::ClassHistograms;
use crate::quantify::correction::learner::BinnedScores;
use crate::quantify::methods::sld::Likelihood;
use crate::quantify::models::{Model, Models};
use crate::quantify::quantifier::{Quantifier, check_means};
use crate::summary::{Observation, Total};

/// A pane is solved by itself from this many events, and only with this many for each class.
const LEAST_EVENTS: f64 = 25.0;
const LEAST_EVENTS_A_CLASS: f64 = 10.0;

/// What a pane's events say, as far as their model versions have references. Every number is finite.
pub struct Evidence<'a> {
    pub(super) models: &'a Models,
    pub events: f64,
    /// The one with the most events first.
    pub versions: Vec<VersionEvidence<'a>>,
    pub(super) problems: Vec<ProblemEvidence>,
    /// The mean raw score of each class or label.
    pub(super) mean_scores: Array1<f64>,
}

/// One model version's part of a pane.
pub struct VersionEvidence<'a> {
    pub name: Arc<str>,
    pub model: &'a Model,
    pub events: f64,
    /// For each problem.
    pub binned: Vec<BinnedScores<'a>>,
}

/// The events of all versions in one problem.
pub(super) struct ProblemEvidence {
    /// One line for each class: how likely each row is in that class, up to a factor for the row.
    pub ratios: Array2<f64>,
    /// They sum to the rows, since a sample says no more than its rows do.
    pub weights: Array1<f64>,
    pub plain: Array1<f64>,
    pub solved: Option<Solved>,
}

/// A pane's own corrected shares, and their sampling variances.
pub(super) struct Solved {
    pub shares: Array1<f64>,
    pub variances: Array1<f64>,
}

impl Models {
    /// `None` if no version is known, or the solvers fail.
    pub fn evidence(&self, totals: &[(Arc<str>, Total)], series: &Series) -> Option<Evidence<'_>> {
        let mut versions = Vec::new();
        let mut totals: Vec<_> = totals.iter().filter(|(name, total)| total.events() > 0 && self.knows(name)).collect();
        totals.sort_by_key(|(_, total)| std::cmp::Reverse(total.events()));
        let events = totals.iter().map(|(_, total)| total.events() as f64).sum();
        let mean_scores =
            totals.iter().map(|(_, total)| Array1::from(total.means()) * (total.events() as f64 / events));
        let mean_scores = mean_scores.reduce(|a, b| a + b)?;

        let mut problems: Vec<_> = self.newest().quantifiers.iter().map(|_| ProblemSums::default()).collect();
        for (name, total) in totals {
            let model = self.of(name)?;
            let mut binned = Vec::new();
            for ((quantifier, observation), sums) in model.quantifiers.iter().zip(total.observe()).zip(&mut problems) {
                binned.push(sums.add(quantifier.of(series), &observation, events).ok()?);
            }
            versions.push(VersionEvidence { name: name.clone(), model, events: total.events() as f64, binned });
        }
        let problems = problems.into_iter().map(|sums| sums.finish().ok()).collect::<Option<_>>()?;
        Some(Evidence { models: self, events, versions, problems, mean_scores })
    }
}

impl Evidence<'_> {
    /// The version with the most events.
    pub fn main(&self) -> &VersionEvidence<'_> {
        &self.versions[0]
    }

    /// Whether a reference, by its [`Model::identity`], is still one of the monitor's.
    pub fn is_in_force(&self, reference: &str) -> bool {
        self.models.versions().iter().any(|(_, model)| *model.identity == *reference)
    }

    /// A figure of the main version's reference, for each class or label.
    pub fn of_reference(&self, figure: impl Fn(&ClassHistograms) -> Array1<f64>) -> Vec<f64> {
        let figures: Vec<_> = self.main().binned.iter().map(|binned| figure(binned.reference)).collect();
        self.models.gather(figures.iter()).to_vec()
    }

    /// Whether it has enough events to be solved by itself.
    pub(super) fn is_solved(&self) -> bool {
        self.problems[0].solved.is_some()
    }

    pub fn least_shares(&self) -> Vec<f64> {
        self.of_reference(|reference| reference.least_shares.clone())
    }

    /// The classes of a problem that the monitor has a share for: all, or only a label's presence.
    pub(super) fn own_classes(&self) -> Range<usize> {
        if self.models.multilabel { 1..2 } else { 0..self.mean_scores.len() }
    }
}

/// One problem's evidence, while the versions are added.
#[derive(Default)]
struct ProblemSums {
    ratios: Vec<Array2<f64>>,
    weights: Vec<f64>,
    rows: f64,
    /// Each version's shares, times its part of the events.
    plain: Vec<Array1<f64>>,
    sld: Vec<Array1<f64>>,
    corrected: Vec<Array1<f64>>,
}

impl ProblemSums {
    /// Adds one version's part of a pane with so many `events`.
    fn add<'a>(
        &mut self,
        quantifier: &'a Quantifier,
        observation: &Observation,
        events: f64,
    ) -> Result<BinnedScores<'a>, Unsolved> {
        check_means(observation)?;
        let part = observation.events / events;
        let window = quantifier.window(observation);
        let binned =
            BinnedScores { reference: quantifier.histograms(), counts: quantifier.histogram(observation, &window) };
        self.plain.push(quantifier.calibrated().plain(&window).shares * part);
        if events >= LEAST_EVENTS.max(LEAST_EVENTS_A_CLASS * observation.means.len() as f64) {
            let correction = quantifier.calibrated().correct(&window)?;
            self.corrected.push(quantifier.corrected_shares(&correction) * part);
            self.sld.push(correction.sld.shares * part);
        }
        self.ratios.push(window.rows * quantifier.prior().recip().insert_axis(Axis(1)));
        self.weights.extend(&observation.weights);
        self.rows += observation.rows();
        Ok(binned)
    }

    fn finish(self) -> Result<ProblemEvidence, Unsolved> {
        let sum = |parts: Vec<Array1<f64>>| parts.into_iter().reduce(|a, b| a + b);
        let ratios = joined(self.ratios);
        let weights = Array1::from(self.weights);
        let weights = &weights * (self.rows / weights.sum());
        let plain = sum(self.plain).unwrap_or_default();
        finite(ratios.iter().chain(&weights).chain(&plain))?;
        let solved = match sum(self.corrected).zip(sum(self.sld)) {
            Some((shares, sld)) => Some(Solved { shares, variances: variances(&ratios, &weights, &sld)? }),
            None => None,
        };
        Ok(ProblemEvidence { ratios, weights, plain, solved })
    }
}

/// The rows of all the matrices in one.
fn joined(mut matrices: Vec<Array2<f64>>) -> Array2<f64> {
    if matrices.len() == 1 {
        return matrices.remove(0);
    }
    let views: Vec<_> = matrices.iter().map(|each| each.view()).collect();
    let all = concatenate(Axis(1), &views).expect("every version has the same classes");
    all.as_standard_layout().into_owned()
}

/// The variances of the likeliest shares, by the inverse of the observed information.
fn variances(ratios: &Array2<f64>, weights: &Array1<f64>, shares: &Array1<f64>) -> Result<Array1<f64>, Unsolved> {
    let classes = ratios.nrows();
    let likelihood = Likelihood { rows: ratios, weights, prior: &Array1::ones(classes) };
    let information = likelihood.information(shares) + Array2::<f64>::eye(classes) * 1e-9;
    Ok(covariance_on_simplex(&information)?.diag().mapv(|variance| variance.max(1e-12)))
}
