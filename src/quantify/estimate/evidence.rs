//! A pane as the trackers read it: likelihood ratios, whichever model versions made them.

use std::sync::Arc;

use ndarray::{Array1, Array2, Axis, concatenate};

use crate::model::series::Series;
use crate::numeric::linear::covariance_on_simplex;
use crate::numeric::{Unsolved, finite};
use crate::quantify::correction::histograms::ClassHistograms;
use crate::quantify::methods::sld::Likelihood;
use crate::quantify::models::Models;
use crate::quantify::quantifier::{Quantifier, check_means};
use crate::summary::{Observation, Total};

/// A pane's own estimates are used from this many events, and its SLD only with this many for each class.
const LEAST_EVENTS: f64 = 25.0;
const LEAST_EVENTS_A_CLASS: f64 = 10.0;

/// A histogram of the part of a pane that was read through one reference, for the detector of changed scores.
#[derive(Clone, Debug)]
pub struct BinnedScores {
    /// The reference's hash.
    pub reference: Arc<str>,
    pub reference_stats: Arc<ClassHistograms>,
    pub events: f64,
    /// Rows in each of the fit test's bins.
    pub histogram: Array1<f64>,
}

/// What a pane's events say to the trackers about one problem.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub events: f64,
    /// One line for each class: how likely each row is in that class, up to a factor for the row.
    pub ratios: Array2<f64>,
    pub weights: Array1<f64>,
    /// The pane's own SLD and its sampling variance, if it has enough events to be clear of the boundary.
    pub sld: Option<(Array1<f64>, Array1<f64>)>,
    /// `auto` less SLD, where the stream is known to drift.
    pub bias: Option<Array1<f64>>,
    pub by_reference: Vec<BinnedScores>,
}

/// One model version's events in one problem, with what reads them.
struct VersionEvents<'a> {
    reference: &'a Arc<str>,
    quantifier: &'a Quantifier,
    observation: &'a Observation,
}

impl Models {
    /// What a pane's events say to the trackers, for each single-label problem. Empty if no version is known,
    /// or the solvers fail.
    pub fn evidence(&self, totals: &[(&str, Total)], series: &Series) -> Vec<Evidence> {
        let with_events = totals.iter().filter(|(_, total)| total.events() > 0);
        let observed: Vec<_> =
            with_events.filter_map(|(version, total)| Some((self.of(version)?, total.observe()))).collect();
        if observed.is_empty() {
            return Vec::new();
        }
        let mut evidence = Vec::new();
        for problem in 0..self.newest().quantifiers.len() {
            let versions = observed.iter().map(|(model, observations)| VersionEvents {
                reference: &model.hash,
                quantifier: model.quantifiers[problem].of(series),
                observation: &observations[problem],
            });
            let Ok(of_problem) = Evidence::of(&versions.collect::<Vec<_>>()) else { return Vec::new() };
            evidence.push(of_problem);
        }
        evidence
    }
}

impl Evidence {
    /// Needs a version. Every number in the result is finite.
    fn of(versions: &[VersionEvents]) -> Result<Self, Unsolved> {
        let mut events: f64 = versions.iter().map(|version| version.observation.events).sum();
        let mut ratios = Vec::new();
        let mut by_reference = Vec::new();
        for &VersionEvents { reference, quantifier, observation } in versions {
            check_means(observation)?;
            let window = quantifier.window(observation);
            by_reference.push(BinnedScores {
                reference: reference.clone(),
                reference_stats: Arc::new(quantifier.histograms().clone()),
                histogram: quantifier.histogram(observation, &window),
                events: observation.events,
            });
            ratios.push(window.rows * quantifier.prior().recip().insert_axis(Axis(1)));
        }
        let bias = None;
        let ratios = joined(ratios);
        let weights: Array1<f64> = versions.iter().flat_map(|version| &version.observation.weights).copied().collect();

        // A sample says no more than its rows do, however many events they stand for.
        if versions.iter().any(|version| version.observation.sampled) {
            events = events.min(weights.len() as f64);
        }
        let weights = &weights * (events / weights.sum());
        finite(ratios.iter().chain(&weights))?;
        let has_enough = events >= LEAST_EVENTS && events >= LEAST_EVENTS_A_CLASS * ratios.nrows() as f64;
        let sld = if has_enough { Some(sld_with_variance(&ratios, &weights)?) } else { None };
        Ok(Self { events, ratios, weights, sld, bias, by_reference })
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

/// The likeliest shares, and their variances by the inverse of the observed information.
fn sld_with_variance(ratios: &Array2<f64>, weights: &Array1<f64>) -> Result<(Array1<f64>, Array1<f64>), Unsolved> {
    let classes = ratios.nrows();
    let likelihood = Likelihood { rows: ratios, weights, prior: &Array1::ones(classes) };
    let shares = likelihood.maximise(None).checked()?.shares;
    let information = likelihood.information(&shares) + Array2::<f64>::eye(classes) * 1e-9;
    let variances = covariance_on_simplex(&information)?.diag().mapv(|variance| variance.max(1e-12));
    Ok((shares, variances))
}
