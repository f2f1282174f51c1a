//! How a stream really errs, learned by replaying its reference in stretches.
//!
//! Real streams change in more than their class mix, and then part of every correction is false. A
//! reference with times shows how much, and one with segment columns shows each segment's own bias.

use std::collections::BTreeMap;
use std::sync::Arc;

use ndarray::Array1;
use rayon::prelude::*;

use crate::model::series::Series;
use crate::numeric::Unsolved;
use crate::quantify::correction::prior_shift::Correction;
use crate::quantify::reference::labelled::LabelledRows;
use crate::quantify::reference::strata::Strata;
use crate::quantify::reference::weights::kish;

/// At most this many stretches are replayed, each of at most this many rows.
const STRETCHES: usize = 32;
const STRETCH_ROWS: usize = 8_192;
/// The whole stream counts for this many of a segment's stretches.
const SHRINKAGE: f64 = 4.0;

/// Means over the stretches of one series.
#[derive(Clone, Debug)]
pub struct Drift {
    /// correction · (truth − uncorrected): the squared size of the corrections that were real.
    pub real: f64,
    /// misfit · resolution.
    pub distance: f64,
    /// Each class's squared error beyond its sampling noise.
    excess: Array1<f64>,
    /// truth − uncorrected.
    pub offset: Array1<f64>,
    /// The events in a stretch. An excess that may be chance fades in longer windows, as chance does.
    events: f64,
    /// Whether the stretches erred by more than chance.
    pub proven: bool,
}

impl Drift {
    /// The excess to expect in a window of so many events.
    pub fn excess_at(&self, events: f64) -> Array1<f64> {
        &self.excess * if self.proven { 1.0 } else { (self.events / events).min(1.0) }
    }

    fn of(stretch: &LabelledRows, correction: &Correction) -> Self {
        let truth = stretch.shares();
        let offset = &truth - &correction.uncorrected;
        Self {
            real: (&correction.corrected - &correction.uncorrected).dot(&offset),
            distance: correction.misfit * correction.resolution,
            excess: (&correction.corrected - &truth).pow2()
                - &correction.covariance.diag() * correction.variance_from_events,
            offset,
            events: correction.events,
            proven: false,
        }
    }

    /// The mean of the stretches, shrunk toward the whole stream's. `None` if there is nothing to take it of.
    fn mean(stretches: &[Self], whole: Option<&Self>) -> Option<Self> {
        let weighted = || stretches.iter().map(|stretch| (stretch, 1.0)).chain(whole.map(|whole| (whole, SHRINKAGE)));
        let total: f64 = weighted().map(|(_, weight)| weight).sum();
        let scalar =
            |of: &dyn Fn(&Self) -> f64| weighted().map(|(each, weight)| of(each) * weight).sum::<f64>() / total;
        let vector = |of: fn(&Self) -> &Array1<f64>| {
            weighted().map(|(each, weight)| of(each) * (weight / total)).reduce(|a, b| a + b)
        };

        let excess = scalar(&|each| each.excess.sum());
        let error = (scalar(&|each| (each.excess.sum() - excess).powi(2)) / total).sqrt();
        let misfits = stretches.iter().filter(|stretch| stretch.distance > 0.0).count();
        let shown = stretches.len() >= 4 && (excess > 2.0 * error || misfits >= 3.max(stretches.len() / 8));
        let excess = vector(|each| &each.excess)?.mapv(|x| x.max(0.0));
        let offset = vector(|each| &each.offset)?;
        Some(Self {
            real: scalar(&|each| each.real).max(0.0),
            distance: scalar(&|each| each.distance),
            events: scalar(&|each| each.events),
            proven: shown || whole.is_some_and(|whole| whole.proven),
            excess,
            offset,
        })
    }
}

/// The drift of the whole stream and of each segment, where the reference shows any.
#[derive(Clone, Debug, Default)]
pub struct Drifts(Arc<BTreeMap<Series, Drift>>);

impl Drifts {
    pub fn learn(
        strata: &Strata,
        correct: impl Fn(&Series, &LabelledRows) -> Result<Correction, Unsolved> + Sync,
    ) -> Result<Self, Unsolved> {
        let Strata { reference, timed, .. } = *strata;
        let replay = |series: &Series, rows: &[usize], shortest: usize| -> Result<Vec<Drift>, Unsolved> {
            let effective = kish(rows.iter().map(|&row| reference.weight(row))) as usize;
            let count = (effective / shortest.max(4 * reference.classes())).min(STRETCHES);
            let stretch = |number: usize| {
                // Without times, rows are dealt in turn, since a file may be sorted by anything.
                let (from, to) = if timed {
                    (number * rows.len() / count, (number + 1) * rows.len() / count)
                } else {
                    (number, rows.len())
                };
                let step = if timed { 1 } else { count } * (rows.len() / count).div_ceil(STRETCH_ROWS);
                let stretch = LabelledRows::of(reference, rows[from..to].iter().step_by(step).copied()).into_window();
                Ok(Drift::of(&stretch, &correct(series, &stretch)?))
            };
            (0..count).into_par_iter().map(stretch).collect()
        };

        let stretches = if timed { replay(&Series::All, &strata.all, 100)? } else { Vec::new() };
        let whole = if stretches.len() >= 8 { Drift::mean(&stretches, None) } else { None };
        let mut drifts = BTreeMap::new();
        for (series, rows) in &strata.segments {
            let Some(drift) = Drift::mean(&replay(series, rows, 50)?, whole.as_ref()) else { continue };
            // Without times, stretches say nothing of how far shares move, so a segment must prove its bias.
            if drift.proven || whole.is_some() {
                drifts.insert(series.clone(), drift);
            }
        }
        drifts.extend(whole.map(|drift| (Series::All, drift)));
        Ok(Self(Arc::new(drifts)))
    }

    /// A segment that the reference does not have drifts as the whole stream does.
    pub fn of(&self, series: &Series) -> Option<&Drift> {
        self.0.get(series).or_else(|| self.0.get(&Series::All))
    }
}
