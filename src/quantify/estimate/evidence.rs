//! A pane as the trackers read it: likelihood ratios, whichever model versions made them.

use std::sync::Arc;

use ndarray::{Array1, Array2, Axis, concatenate};

use crate::model::series::Series;
use crate::model::settings::Method;
use crate::numeric::linear::covariance_on_simplex;
use crate::numeric::{Unsolved, finite};
use crate::quantify::methods::sld::Likelihood;
use crate::quantify::quantifier::{Quantifier, ReferenceStats, check};
use crate::summary::Observation;

/// The part of a pane that was read through one reference.
#[derive(Clone, Debug)]
pub struct BinnedScores {
    /// The reference's hash.
    pub reference: Arc<str>,
    pub reference_stats: Arc<ReferenceStats>,
    pub events: f64,
    /// Rows in each of the fit test's bins.
    pub histogram: Array1<f64>,
}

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

impl Evidence {
    /// Needs parts. Every number in the result is finite.
    pub(in crate::quantify) fn of(
        parts: &[(&Arc<str>, &Quantifier, &Observation)],
        series: &Series,
    ) -> Result<Self, Unsolved> {
        let events: f64 = parts.iter().map(|part| part.2.events).sum();
        let classes = parts[0].2.means.len();
        let (mut ratios, mut by_reference, mut bias) = (Vec::new(), Vec::new(), None);
        for &(reference, quantifier, observation) in parts {
            check(observation)?;
            let window = quantifier.window(&observation.scores, &observation.weights);
            let rows = if observation.sampled { observation.weights.len() as f64 } else { observation.events };
            let histogram = quantifier.histogram(&window) * (rows / observation.events);
            by_reference.push(BinnedScores {
                reference: reference.clone(),
                reference_stats: quantifier.reference_stats.clone(),
                histogram,
                events: observation.events,
            });
            ratios.push(window.rows * quantifier.prior().recip().insert_axis(Axis(1)));
            if quantifier.has_drift(series) && observation.events >= 25.0 {
                let answer = quantifier.answer(observation, series)?;
                let part = (answer.interval.shares - &answer.methods[&Method::Sld]) * (observation.events / events);
                bias = Some(bias.map_or(part.clone(), |bias: Array1<f64>| bias + part));
            }
        }
        let weights: Array1<f64> = parts.iter().flat_map(|part| part.2.weights.iter().copied()).collect();
        let ratios = match ratios.len() {
            1 => ratios.remove(0),
            _ => concatenate(Axis(1), &ratios.iter().map(|each| each.view()).collect::<Vec<_>>())
                .expect("every version has the same classes")
                .as_standard_layout()
                .into_owned(),
        };

        // A sample says no more than its rows do, however many events they stand for.
        let events = if parts.iter().any(|part| part.2.sampled) { events.min(weights.len() as f64) } else { events };
        let weights = &weights * (events / weights.sum());
        finite(ratios.iter().chain(&weights))?;
        let sld = (events >= 25.0 && events >= 10.0 * classes as f64).then(|| {
            let likelihood = Likelihood { rows: &ratios, weights: &weights, prior: &Array1::ones(classes) };
            let shares = likelihood.maximise(None).checked()?.shares;
            let covariance =
                covariance_on_simplex(&(likelihood.information(&shares) + Array2::<f64>::eye(classes) * 1e-9))?;
            Ok((shares, covariance.diag().mapv(|variance| variance.max(1e-12))))
        });
        Ok(Self { events, ratios, weights, sld: sld.transpose()?, bias, by_reference })
    }
}
