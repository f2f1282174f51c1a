//! Calibration: softmax(Σ slopeᶠ · ln(score + floorᶠ) + bias).
//!
//! With one floor this is bias-corrected temperature scaling (Alexandari et al., 2020), made safe on
//! scores of exactly 0. Several floors give a curve, for classifiers that no temperature mends.

use ndarray::{Array1, Array2, Axis, s};
use rayon::prelude::*;

use super::labelled::Labelled;
use crate::numeric::kernels::{add_logs, dot, gram, lines, slice, softmax, weigh};
use crate::numeric::linear::Cholesky;

/// The floors of each candidate.
const CANDIDATES: [&[f64]; 7] = [&[1e-12], &[1e-6], &[1e-4], &[1e-3], &[1e-2], &[5e-2], &[1e-12, 1e-4, 1e-2, 0.3]];
/// A calibration is fitted on at most this many scores.
const SCORES: usize = 1 << 20;
/// Beyond this many classes, Newton steps leave out how the biases bear on each other.
const COUPLED: usize = 64;
const FOLDS: usize = 3;

#[derive(Clone, Debug)]
pub enum Calibration {
    /// The scores as they are, lifted off zero.
    None,
    Scaled(Scaling),
    /// For hard labels: column `d` is the posterior after the decision `d`.
    Table(Array2<f64>),
}

#[derive(Clone, Debug)]
pub struct Scaling {
    floors: &'static [f64],
    /// A slope for each floor, then a bias for each class.
    parameters: Array1<f64>,
}

impl Calibration {
    /// The candidate with the best BIC, or none if held-out rows show that it hurts.
    pub fn choose(reference: &Labelled) -> Self {
        let mut rows = reference.clone().thinned((SCORES / reference.classes()).max(4 * reference.classes()));
        // Weights are scaled to the information held: Kish's size, counted on the rows that the classifier gets wrong.
        let columns = rows.scores.columns().into_iter().zip(&rows.labels);
        let wrong: Array1<f64> = columns.map(|(row, &label)| row.dot(&row) - 2.0 * row[label] + 1.0 + 1e-12).collect();
        rows.weights *= rows.weights.dot(&wrong) / rows.weights.pow2().dot(&wrong);

        let (all, penalty) = (rows.clone().binned(), rows.weights.sum().max(1.0).ln() / 2.0);
        let fits = CANDIDATES.par_iter().map(|floors| Scaling::fit(&all, floors));
        let scored = fits.map(|fit| (loss(&fit.apply(&all.scores), &all) + penalty * fit.floors.len() as f64, fit));
        let (_, best) = scored.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are candidates");

        // Rows are sorted by class, so dealing them in turn gives each fold its part of every class.
        let part = |fold: usize, held: bool| {
            rows.select(&(0..rows.rows()).filter(|row| (row % FOLDS == fold) == held).collect::<Vec<_>>()).binned()
        };
        let gain = |fold| {
            let (fit, held) = (Scaling::fit(&part(fold, false), best.floors), part(fold, true));
            loss(&Self::None.apply(&held.scores), &held) - loss(&fit.apply(&held.scores), &held)
        };
        let gains: Vec<f64> = (0..FOLDS).into_par_iter().map(gain).collect();
        if gains.iter().sum::<f64>() > 0.0 { Self::Scaled(best) } else { Self::None }
    }

    /// The calibrated posteriors of rows of scores.
    pub fn apply(&self, scores: &Array2<f64>) -> Array2<f64> {
        match self {
            Self::None => scores + 1e-12,
            Self::Scaled(scaling) => scaling.apply(scores),
            Self::Table(table) => table.dot(scores).as_standard_layout().into_owned() + 1e-12,
        }
    }
}

/// The weighted log loss.
fn loss(posteriors: &Array2<f64>, rows: &Labelled) -> f64 {
    let each = rows.labels.iter().zip(&rows.weights).enumerate();
    each.map(|(row, (&label, weight))| -weight * (posteriors[[label, row]] + 1e-12).ln()).sum()
}

impl Scaling {
    fn apply(&self, scores: &Array2<f64>) -> Array2<f64> {
        let (slopes, biases) = slice(&self.parameters).split_at(self.floors.len());
        let mut logits = Vec::with_capacity(scores.len());
        for (line, &bias) in lines(scores).zip(biases) {
            let from = logits.len();
            logits.resize(from + line.len(), bias);
            self.floors
                .iter()
                .zip(slopes)
                .for_each(|(&floor, &slope)| add_logs(&mut logits[from..], line, floor, slope));
        }
        let mut posteriors = Array2::from_shape_vec(scores.raw_dim(), logits).expect("a logit for each score");
        softmax(&mut posteriors);
        posteriors
    }

    /// Newton steps on the log loss, with Gaussian priors centred on "change nothing".
    ///
    /// The prior variance of the biases is learned on the way (MacKay, 1992), so a thin reference moves
    /// them only as far as its rows prove.
    fn fit(rows: &Labelled, floors: &'static [f64]) -> Self {
        let (slopes, classes) = (floors.len(), rows.classes());
        let logs: Vec<Array2<f64>> =
            floors.iter().map(|floor| rows.scores.mapv(|score| (score + floor).ln())).collect();
        let centre = Array1::from_shape_fn(slopes + classes, |i| f64::from(i == 0));
        // Newton stalls on saturated scores, so it starts from flat ones.
        let mut fit = Self { floors, parameters: &centre / (1.0 + 0.1 * floors[0].ln().powi(2)) };
        let (mut spread, mut posteriors) = (4.0, fit.apply(&rows.scores));
        for _ in 0..50 {
            let ridge = Array1::from_shape_fn(slopes + classes, |i| if i < slopes { 1.0 } else { 1.0 / spread });
            let penalty = |fit: &Self| ridge.dot(&(&fit.parameters - &centre).pow2()) / 2.0;
            let (gradient, hessian) = derivatives(&posteriors, &logs, rows);
            let gradient = gradient + &ridge * &(&fit.parameters - &centre);
            let inverse = Cholesky::new(&(hessian + Array2::from_diag(&ridge))).inverse();
            let (step, level) = (inverse.dot(&gradient), loss(&posteriors, rows) + penalty(&fit));

            let trials =
                (0..30).map(|halvings| Self { floors, parameters: &fit.parameters - &step * 0.5_f64.powi(halvings) });
            let mut trials = trials.map(|trial| (trial.apply(&rows.scores), trial));
            let Some(better) = trials.find(|(posteriors, trial)| loss(posteriors, rows) + penalty(trial) <= level)
            else {
                break;
            };
            (posteriors, fit) = better;

            let left = gradient.dot(&step);
            if left < 1.0 {
                let determined = classes as f64 - inverse.diag().slice(s![slopes..]).sum() / spread;
                let before = spread;
                // One imagined bias of about 0.3 keeps the variance off zero.
                spread = (fit.parameters.slice(s![slopes..]).pow2().sum() + 0.1) / (determined + 1.0);
                if left < 1e-4 * classes as f64 && (spread / before - 1.0).abs() < 0.02 {
                    break;
                }
            }
        }
        fit
    }
}

/// The gradient and Hessian of the log loss in the slopes and biases.
fn derivatives(posteriors: &Array2<f64>, logs: &[Array2<f64>], rows: &Labelled) -> (Array1<f64>, Array2<f64>) {
    let (slopes, classes) = (logs.len(), rows.classes());
    let (mut gradient, mut hessian) =
        (Array1::zeros(slopes + classes), Array2::zeros((slopes + classes, slopes + classes)));
    let (weighted, mass) = (posteriors * &rows.weights, weigh(posteriors, &rows.weights));
    let centred: Vec<Array2<f64>> = logs.iter().map(|logs| logs - &(logs * posteriors).sum_axis(Axis(0))).collect();
    for (f, own) in centred.iter().enumerate() {
        gradient[f] = -(0..rows.rows()).map(|row| rows.weights[row] * own[[rows.labels[row], row]]).sum::<f64>();
        let scaled = own * &weighted;
        for (g, other) in centred.iter().enumerate() {
            hessian[[f, g]] = lines(&scaled).zip(lines(other)).map(|(a, b)| dot(a, b)).sum();
        }
        let cross = scaled.sum_axis(Axis(1));
        hessian.slice_mut(s![f, slopes..]).assign(&cross);
        hessian.slice_mut(s![slopes.., f]).assign(&cross);
    }
    gradient.slice_mut(s![slopes..]).assign(&(&mass - &rows.totals()));
    let shared = if classes <= COUPLED { gram(posteriors, &rows.weights) } else { Array2::zeros((classes, classes)) };
    let alone = if classes <= COUPLED { mass } else { mass - (weighted * posteriors).sum_axis(Axis(1)) * 0.9 };
    hessian.slice_mut(s![slopes.., slopes..]).assign(&(Array2::from_diag(&alone) - shared));
    (gradient, hessian)
}
