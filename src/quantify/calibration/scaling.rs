//! Scaling: softmax(Σ slopeᶠ · ln(score + floorᶠ) + bias).
//!
//! With one floor this is bias-corrected temperature scaling (Alexandari et al., 2020), made safe on
//! scores of exactly 0. Several floors give a curve, for classifiers that no temperature mends.

use ndarray::{Array1, Array2, Axis, aview1, azip, s};

use crate::numeric::Unsolved;
use crate::numeric::kernels::{add_logs, dot, gram, lines, slice, softmax, weigh};
use crate::numeric::linear::Cholesky;
use crate::quantify::reference::labelled::LabelledRows;

/// Beyond this many classes, Newton steps leave out how the biases bear on each other.
const COUPLED: usize = 64;

/// A fitted map from scores to posteriors.
#[derive(Clone, Debug)]
pub struct Scaling {
    /// What is added to a score before each logarithm.
    pub floors: &'static [f64],
    /// A slope for each floor, then a bias for each class.
    parameters: Array1<f64>,
    /// The prior variance of the biases.
    bias_variance: f64,
}

/// The weighted log loss.
pub fn loss(posteriors: &Array2<f64>, rows: &LabelledRows) -> f64 {
    let each = rows.labels.iter().zip(&rows.weights).enumerate();
    each.map(|(row, (&label, weight))| -weight * (posteriors[[label, row]] + 1e-12).ln()).sum()
}

impl Scaling {
    pub fn apply(&self, scores: &Array2<f64>) -> Array2<f64> {
        let (slopes, biases) = slice(&self.parameters).split_at(self.floors.len());
        let mut logits = Vec::with_capacity(scores.len());
        for (line, &bias) in lines(scores).zip(biases) {
            let from = logits.len();
            logits.resize(from + line.len(), bias);
            for (&floor, &slope) in self.floors.iter().zip(slopes) {
                add_logs(&mut logits[from..], line, floor, slope);
            }
        }
        let mut posteriors = Array2::from_shape_vec(scores.raw_dim(), logits).expect("a logit for each score");
        softmax(&mut posteriors);
        posteriors
    }

    /// Newton stalls on saturated scores, so it starts from flat ones.
    pub fn flat(floors: &'static [f64], classes: usize) -> Self {
        let slope = 1.0 / (1.0 + 0.1 * floors[0].ln().powi(2));
        Self {
            floors,
            parameters: Array1::from_shape_fn(floors.len() + classes, |i| slope * f64::from(i == 0)),
            bias_variance: 4.0,
        }
    }

    /// Newton steps on the log loss, with Gaussian priors centred on "change nothing".
    ///
    /// The prior variance of the biases is learned on the way (MacKay, 1992), so a thin reference moves
    /// them only as far as its rows prove.
    pub fn fit(self, rows: &LabelledRows) -> Result<Self, Unsolved> {
        let slopes = self.floors.len();
        let classes = rows.classes();
        let mut posteriors = self.apply(&rows.scores);
        let mut fit = self;
        for _ in 0..50 {
            let bias_variance = fit.bias_variance;
            let (gradient, hessian) = derivatives(&posteriors, fit.floors, rows, bias_variance)?;
            let gradient = gradient + &fit.prior_precision() * &fit.departure();
            let (step, trace) = hessian.solve(&gradient)?;
            let level = loss(&posteriors, rows) + fit.penalty();
            drop(posteriors);
            let Some(better) = fit.line_search(&step, level, rows) else { break };
            (fit, posteriors) = better;

            let newton_decrement = gradient.dot(&step);
            if newton_decrement < (classes as f64 / 2.0).max(1.0) {
                let well_determined = classes as f64 - trace / bias_variance;
                // One imagined bias of about 0.3 keeps the variance off zero.
                fit.bias_variance = (fit.parameters.slice(s![slopes..]).pow2().sum() + 0.1) / (well_determined + 1.0);
                if newton_decrement < 1e-4 * classes as f64 && (fit.bias_variance / bias_variance - 1.0).abs() < 0.02 {
                    break;
                }
            }
        }
        Ok(fit)
    }

    /// The parameters less those that change nothing: a first slope of 1, and the rest 0.
    fn departure(&self) -> Array1<f64> {
        let mut departure = self.parameters.clone();
        departure[0] -= 1.0;
        departure
    }

    fn prior_precision(&self) -> Array1<f64> {
        Array1::from_shape_fn(
            self.parameters.len(),
            |i| if i < self.floors.len() { 1.0 } else { 1.0 / self.bias_variance },
        )
    }

    /// The negative log of the prior, up to a constant.
    fn penalty(&self) -> f64 {
        self.prior_precision().dot(&self.departure().pow2()) / 2.0
    }

    /// Halves the step until the penalised loss is at most `level`. Returns that scaling with its posteriors.
    fn line_search(&self, step: &Array1<f64>, level: f64, rows: &LabelledRows) -> Option<(Self, Array2<f64>)> {
        for halvings in 0..30 {
            let trial = Self { parameters: &self.parameters - step * 0.5_f64.powi(halvings), ..*self };
            let posteriors = trial.apply(&rows.scores);
            if loss(&posteriors, rows) + trial.penalty() <= level {
                return Some((trial, posteriors));
            }
        }
        None
    }
}

/// The Hessian of the penalised log loss in the slopes and biases, by blocks.
struct Hessian {
    slopes: Array2<f64>,
    /// A line for each bias and a column for each slope.
    cross: Array2<f64>,
    /// The inverse of the biases' block, which with many classes is taken for diagonal.
    coupled: Option<Array2<f64>>,
    /// That diagonal.
    diagonal: Array1<f64>,
}

impl Hessian {
    /// The Newton step, and the trace of the inverse's block of biases, through the Schur complement.
    fn solve(&self, gradient: &Array1<f64>) -> Result<(Array1<f64>, f64), Unsolved> {
        let (of_slopes, of_biases) = gradient.view().split_at(Axis(0), self.slopes.nrows());
        let (reach, free, trace) = match &self.coupled {
            Some(inverse) => (inverse.dot(&self.cross), inverse.dot(&of_biases), inverse.diag().sum()),
            None => (
                &self.cross / &self.diagonal.view().insert_axis(Axis(1)),
                &of_biases / &self.diagonal,
                self.diagonal.recip().sum(),
            ),
        };
        let inverse = Cholesky::new(&(&self.slopes - &self.cross.t().dot(&reach)))?.inverse()?;
        let slopes = inverse.dot(&(&of_slopes - &reach.t().dot(&of_biases)));
        let biases = free - reach.dot(&slopes);
        Ok((slopes.into_iter().chain(biases).collect(), trace + (inverse * reach.t().dot(&reach)).sum()))
    }
}

/// The gradient of the log loss, and its Hessian with a prior of this `bias_variance` on the biases and of 1 on the slopes.
fn derivatives(
    posteriors: &Array2<f64>,
    floors: &[f64],
    rows: &LabelledRows,
    bias_variance: f64,
) -> Result<(Array1<f64>, Hessian), Unsolved> {
    let slopes = floors.len();
    let classes = rows.classes();
    let weights = slice(&rows.weights);
    let mut logs = Array2::zeros((slopes, rows.rows()));
    let mut means = Array2::zeros((slopes, rows.rows()));
    let mut square = Array2::eye(slopes);
    let mut cross = Array2::zeros((classes, slopes));
    let mut labelled = Array1::<f64>::zeros(slopes);
    let mut diagonal = Array1::zeros(classes);
    for (class, (scores, line)) in lines(&rows.scores).zip(lines(posteriors)).enumerate() {
        let weighted = &aview1(line) * &rows.weights;
        let of_class = rows.class(class);
        for (f, (mut logs, mut mean)) in logs.rows_mut().into_iter().zip(means.rows_mut()).enumerate() {
            logs.fill(0.0);
            let logs = logs.as_slice_mut().expect("lines are contiguous");
            add_logs(logs, scores, floors[f], 1.0);
            azip!((mean in &mut mean, log in &*logs, posterior in line) *mean += log * posterior);
            labelled[f] += dot(&logs[of_class.clone()], &weights[of_class.clone()]);
        }
        square += &gram(&logs, &weighted);
        cross.row_mut(class).assign(&weigh(&logs, &weighted));
        diagonal[class] = weighted.sum() - 0.9 * dot(slice(&weighted), line) + 1.0 / bias_variance;
    }
    for (mut cross, mean) in cross.columns_mut().into_iter().zip(means.rows()) {
        cross -= &weigh(posteriors, &(&mean * &rows.weights));
    }
    let mass = weigh(posteriors, &rows.weights);
    let coupled = (classes <= COUPLED).then(|| {
        Cholesky::new(&(Array2::from_diag(&(&mass + 1.0 / bias_variance)) - gram(posteriors, &rows.weights)))?.inverse()
    });
    let coupled = coupled.transpose()?;
    let gradient = (weigh(&means, &rows.weights) - labelled).into_iter().chain(mass - rows.totals()).collect();
    Ok((gradient, Hessian { slopes: square - gram(&means, &rows.weights), cross, coupled, diagonal }))
}
