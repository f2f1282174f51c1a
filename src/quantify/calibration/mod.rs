//! Calibration: softmax(Σ slopeᶠ · ln(score + floorᶠ) + bias).
//!
//! With one floor this is bias-corrected temperature scaling (Alexandari et al., 2020), made safe on
//! scores of exactly 0. Several floors give a curve, for classifiers that no temperature mends.

use ndarray::{Array1, Array2, Axis, aview1, azip, s};
use rayon::prelude::*;

use crate::numeric::Unsolved;
use crate::numeric::kernels::{add_logs, dot, gram, lines, slice, softmax, weigh};
use crate::numeric::linear::Cholesky;
use crate::quantify::reference::labelled::LabelledRows;
use crate::quantify::verdicts::outcomes::VerdictPosteriors;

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
    /// For verdicts: the posterior after each outcome.
    Verdicts(VerdictPosteriors),
}

#[derive(Clone, Debug)]
pub struct Scaling {
    floors: &'static [f64],
    /// A slope for each floor, then a bias for each class.
    parameters: Array1<f64>,
    /// The prior variance of the biases.
    spread: f64,
}

impl Calibration {
    /// The candidate with the best BIC, or none if held-out rows show that it hurts.
    pub fn choose(reference: &LabelledRows) -> Result<Self, Unsolved> {
        let mut rows = reference
            .thinned((SCORES / reference.classes()).max(4 * reference.classes()))
            .unwrap_or_else(|| reference.clone());
        // Weights are scaled to the information held: Kish's size, counted on the rows that the classifier gets wrong.
        let columns = rows.scores.columns().into_iter().zip(&rows.labels);
        let wrong: Array1<f64> = columns.map(|(row, &label)| row.dot(&row) - 2.0 * row[label] + 1.0 + 1e-12).collect();
        rows.weights *= rows.weights.dot(&wrong) / rows.weights.pow2().dot(&wrong);

        let (all, penalty) = (rows.clone().binned(), rows.weights.sum().max(1.0).ln() / 2.0);
        let fits = CANDIDATES.par_iter().map(|floors| Scaling::flat(floors, all.classes()).fit(&all));
        let fits: Vec<Scaling> = fits.collect::<Result<_, _>>()?;
        let scored = fits
            .into_par_iter()
            .map(|fit| (loss(&fit.apply(&all.scores), &all) + penalty * fit.floors.len() as f64, fit));
        let (_, best) = scored.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are candidates");

        // Rows are sorted by class, so dealing them in turn gives each fold its part of every class.
        let part = |fold: usize, held: bool| {
            rows.select(&(0..rows.rows()).filter(|row| (row % FOLDS == fold) == held).collect::<Vec<_>>()).binned()
        };
        let gain = |fold| {
            let fit = best.clone().fit(&part(fold, false))?;
            let held = part(fold, true);
            Ok(loss(&Self::None.apply(&held.scores), &held) - loss(&fit.apply(&held.scores), &held))
        };
        let gains: Vec<f64> = (0..FOLDS).into_par_iter().map(gain).collect::<Result<_, Unsolved>>()?;
        Ok(if gains.iter().sum::<f64>() > 0.0 { Self::Scaled(best) } else { Self::None })
    }

    /// The calibrated posteriors of rows of scores.
    pub fn apply(&self, scores: &Array2<f64>) -> Array2<f64> {
        match self {
            Self::None => scores + 1e-12,
            Self::Scaled(scaling) => scaling.apply(scores),
            Self::Verdicts(confusion) => confusion.posteriors(scores) + 1e-12,
        }
    }
}

/// The weighted log loss.
fn loss(posteriors: &Array2<f64>, rows: &LabelledRows) -> f64 {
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

    /// Newton stalls on saturated scores, so it starts from flat ones.
    fn flat(floors: &'static [f64], classes: usize) -> Self {
        let slope = 1.0 / (1.0 + 0.1 * floors[0].ln().powi(2));
        Self {
            floors,
            parameters: Array1::from_shape_fn(floors.len() + classes, |i| slope * f64::from(i == 0)),
            spread: 4.0,
        }
    }

    /// Newton steps on the log loss, with Gaussian priors centred on "change nothing".
    ///
    /// The prior variance of the biases is learned on the way (MacKay, 1992), so a thin reference moves
    /// them only as far as its rows prove.
    fn fit(self, rows: &LabelledRows) -> Result<Self, Unsolved> {
        let (floors, slopes, classes) = (self.floors, self.floors.len(), rows.classes());

        let centre = Array1::from_shape_fn(slopes + classes, |i| f64::from(i == 0));
        let (mut posteriors, mut fit) = (self.apply(&rows.scores), self);
        for _ in 0..50 {
            let spread = fit.spread;
            let ridge = Array1::from_shape_fn(slopes + classes, |i| if i < slopes { 1.0 } else { 1.0 / spread });
            let penalty = |fit: &Self| ridge.dot(&(&fit.parameters - &centre).pow2()) / 2.0;
            let (gradient, hessian) = derivatives(&posteriors, floors, rows, spread)?;
            let gradient = gradient + &ridge * &(&fit.parameters - &centre);
            let (step, trace) = hessian.solve(&gradient)?;
            let level = loss(&posteriors, rows) + penalty(&fit);
            drop(posteriors);

            let trials = (0..30).map(|halvings| Self {
                floors,
                parameters: &fit.parameters - &step * 0.5_f64.powi(halvings),
                spread,
            });
            let mut trials = trials.map(|trial| (trial.apply(&rows.scores), trial));
            let Some(better) = trials.find(|(posteriors, trial)| loss(posteriors, rows) + penalty(trial) <= level)
            else {
                break;
            };
            (posteriors, fit) = better;

            let left = gradient.dot(&step);
            if left < (classes as f64 / 2.0).max(1.0) {
                let determined = classes as f64 - trace / spread;

                // One imagined bias of about 0.3 keeps the variance off zero.
                fit.spread = (fit.parameters.slice(s![slopes..]).pow2().sum() + 0.1) / (determined + 1.0);
                if left < 1e-4 * classes as f64 && (fit.spread / spread - 1.0).abs() < 0.02 {
                    break;
                }
            }
        }
        Ok(fit)
    }
}

/// The Hessian of the penalised log loss in the slopes and biases, by blocks.
struct Hessian {
    slopes: Array2<f64>,
    /// A line for each bias and a column for each slope.
    cross: Array2<f64>,
    /// The inverse of the biases' block, which with many classes is taken for diagonal.
    coupled: Option<Array2<f64>>,
    alone: Array1<f64>,
}

impl Hessian {
    /// The Newton step, and the trace of the inverse's block of biases, through the Schur complement.
    fn solve(&self, gradient: &Array1<f64>) -> Result<(Array1<f64>, f64), Unsolved> {
        let (of_slopes, of_biases) = gradient.view().split_at(Axis(0), self.slopes.nrows());
        let (reach, free, trace) = match &self.coupled {
            Some(inverse) => (inverse.dot(&self.cross), inverse.dot(&of_biases), inverse.diag().sum()),
            None => (
                &self.cross / &self.alone.view().insert_axis(Axis(1)),
                &of_biases / &self.alone,
                self.alone.recip().sum(),
            ),
        };
        let inverse = Cholesky::new(&(&self.slopes - &self.cross.t().dot(&reach)))?.inverse()?;
        let slopes = inverse.dot(&(&of_slopes - &reach.t().dot(&of_biases)));
        let biases = free - reach.dot(&slopes);
        Ok((slopes.into_iter().chain(biases).collect(), trace + (inverse * reach.t().dot(&reach)).sum()))
    }
}

/// The gradient of the log loss, and its Hessian with a prior of this `spread` on the biases and of 1 on the slopes.
fn derivatives(
    posteriors: &Array2<f64>,
    floors: &[f64],
    rows: &LabelledRows,
    spread: f64,
) -> Result<(Array1<f64>, Hessian), Unsolved> {
    let (slopes, classes, weights) = (floors.len(), rows.classes(), slice(&rows.weights));
    let (mut logs, mut means) = (Array2::zeros((slopes, rows.rows())), Array2::zeros((slopes, rows.rows())));
    let (mut square, mut cross) = (Array2::eye(slopes), Array2::zeros((classes, slopes)));
    let (mut labelled, mut alone) = (Array1::<f64>::zeros(slopes), Array1::zeros(classes));
    for (class, (scores, line)) in lines(&rows.scores).zip(lines(posteriors)).enumerate() {
        let (weighted, own) = (&aview1(line) * &rows.weights, rows.class(class));
        for (f, (mut logs, mut mean)) in logs.rows_mut().into_iter().zip(means.rows_mut()).enumerate() {
            logs.fill(0.0);
            let logs = logs.as_slice_mut().expect("lines are contiguous");
            add_logs(logs, scores, floors[f], 1.0);
            azip!((mean in &mut mean, log in &*logs, posterior in line) *mean += log * posterior);
            labelled[f] += dot(&logs[own.clone()], &weights[own.clone()]);
        }
        square += &gram(&logs, &weighted);
        cross.row_mut(class).assign(&weigh(&logs, &weighted));
        alone[class] = weighted.sum() - 0.9 * dot(slice(&weighted), line) + 1.0 / spread;
    }
    for (mut cross, mean) in cross.columns_mut().into_iter().zip(means.rows()) {
        cross -= &weigh(posteriors, &(&mean * &rows.weights));
    }
    let mass = weigh(posteriors, &rows.weights);
    let coupled = (classes <= COUPLED).then(|| {
        Cholesky::new(&(Array2::from_diag(&(&mass + 1.0 / spread)) - gram(posteriors, &rows.weights)))?.inverse()
    });
    let coupled = coupled.transpose()?;
    let gradient = (weigh(&means, &rows.weights) - labelled).into_iter().chain(mass - rows.totals()).collect();
    Ok((gradient, Hessian { slopes: square - gram(&means, &rows.weights), cross, coupled, alone }))
}
