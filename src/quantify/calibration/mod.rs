//! Calibration: choosing how scores become posteriors, and applying that.

mod scaling;

use ndarray::{Array1, Array2};
use rayon::prelude::*;

use self::scaling::{Scaling, loss};
use crate::numeric::Unsolved;
use crate::quantify::reference::labelled::LabelledRows;
use crate::quantify::verdicts::outcomes::VerdictPosteriors;

/// The floors of each candidate.
const CANDIDATES: [&[f64]; 7] = [&[1e-12], &[1e-6], &[1e-4], &[1e-3], &[1e-2], &[5e-2], &[1e-12, 1e-4, 1e-2, 0.3]];
/// A calibration is fitted on at most this many scores.
const SCORES: usize = 1 << 20;
/// The folds of the cross-validation.
const FOLDS: usize = 3;

/// How raw scores are turned into posteriors.
#[derive(Clone, Debug)]
pub enum Calibration {
    /// The scores as they are, lifted off zero.
    None,
    Scaled(Scaling),
    /// For verdicts: the posterior after each outcome.
    Verdicts(VerdictPosteriors),
}

impl Calibration {
    /// The candidate with the best BIC, or none if held-out rows show that it hurts.
    pub fn choose(reference: &LabelledRows) -> Result<Self, Unsolved> {
        let mut rows = reference
            .thinned((SCORES / reference.classes()).max(4 * reference.classes()))
            .unwrap_or_else(|| reference.clone());
        scale_to_information(&mut rows);
        let best = best_by_bic(&rows)?;
        let gains: Vec<f64> =
            (0..FOLDS).into_par_iter().map(|fold| held_out_gain(&best, &rows, fold)).collect::<Result<_, _>>()?;
        Ok(if gains.iter().sum::<f64>() > 0.0 { Self::Scaled(best) } else { Self::None })
    }

    /// The calibrated posteriors of rows of scores.
    pub fn apply(&self, scores: &Array2<f64>) -> Array2<f64> {
        match self {
            Self::None => scores + 1e-12,
            Self::Scaled(scaling) => scaling.apply(scores),
            Self::Verdicts(outcomes) => outcomes.posteriors(scores) + 1e-12,
        }
    }
}

/// Scales the weights to the information held: Kish's size, counted on the rows that the classifier gets wrong.
fn scale_to_information(rows: &mut LabelledRows) {
    let each = rows.scores.columns().into_iter().zip(&rows.labels);
    let brier_scores: Array1<f64> = each.map(|(row, &label)| row.dot(&row) - 2.0 * row[label] + 1.0 + 1e-12).collect();
    rows.weights *= rows.weights.dot(&brier_scores) / rows.weights.pow2().dot(&brier_scores);
}

/// The candidate with the least log loss, once each slope has cost ½ ln n (Schwarz, 1978).
fn best_by_bic(rows: &LabelledRows) -> Result<Scaling, Unsolved> {
    let cost_of_slope = rows.weights.sum().max(1.0).ln() / 2.0;
    let binned = rows.clone().binned();
    let fits = CANDIDATES.par_iter().map(|floors| Scaling::flat(floors, binned.classes()).fit(&binned));
    let fits: Vec<Scaling> = fits.collect::<Result<_, _>>()?;
    let scored = fits.into_par_iter().map(|fit| {
        let criterion = loss(&fit.apply(&binned.scores), &binned) + cost_of_slope * fit.floors.len() as f64;
        (criterion, fit)
    });
    let (_, best) = scored.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are candidates");
    Ok(best)
}

/// The log loss that a scaling saves on one fold, when it is fitted on the others.
fn held_out_gain(scaling: &Scaling, rows: &LabelledRows, fold: usize) -> Result<f64, Unsolved> {
    // Rows are sorted by class, so dealing them in turn gives each fold its part of every class.
    let (held, others): (Vec<usize>, Vec<usize>) = (0..rows.rows()).partition(|row| row % FOLDS == fold);
    let fit = scaling.clone().fit(&rows.select(&others).binned())?;
    let held = rows.select(&held).binned();
    Ok(loss(&Calibration::None.apply(&held.scores), &held) - loss(&fit.apply(&held.scores), &held))
}
