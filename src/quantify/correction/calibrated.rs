//! The calibrated rows of the reference and of a window, which a correction compares.

use ndarray::{Array1, Array2};

use super::bins::Bins;
use super::histograms::ClassHistograms;
use super::natural::natural_shares;
use super::rounding::other_precisions;
use crate::numeric::kernels::{gram, weigh};
use crate::quantify::methods::adjust::adjusted;
use crate::quantify::reference::labelled::LabelledRows;
use crate::quantify::reference::weights::{EXACT, kish};

/// The calibrated model of a class counts for this many of its labelled rows.
const MODEL_ROWS: f64 = 200.0;
/// No share is read as under this part of the reference's standard error for it, or of its share there. That costs
/// little where the class is truly absent.
const LEAST_PART: f64 = 0.1;
/// With no reference, a small miscalibration takes any rate up to about this to 0.
const LEAST_UNLABELLED: f64 = 0.002;

/// Calibrated rows of a window.
#[derive(Clone, Debug)]
pub struct CalibratedWindow<'a> {
    pub rows: Array2<f64>,
    pub weights: &'a Array1<f64>,
}

impl CalibratedWindow<'_> {
    /// The mean posterior.
    pub fn mean(&self) -> Array1<f64> {
        weigh(&self.rows, self.weights) / self.weights.sum()
    }
}

/// The mean calibrated posterior of a window.
#[derive(Clone, Debug)]
pub struct PlainEstimate {
    pub shares: Array1<f64>,
    /// The mean of P(1 − P): how uncertain an event's label is, given its scores.
    pub label_variance: Array1<f64>,
}

/// The reference's rows after calibration, with the sums that every window's correction needs.
#[derive(Clone, Debug)]
pub struct CalibratedReference {
    /// Weights sum to `size`.
    pub(super) rows: LabelledRows,
    /// Each row's share of its class.
    pub(super) within: Array1<f64>,
    pub bins: Bins,
    pub classes: ClassHistograms,
    /// The mean posterior. Dividing by it, not by the label shares, gives likelihood ratios even where
    /// the calibration's biases were shrunk.
    pub prior: Array1<f64>,
    /// The factors that take `prior` to the label shares, as far as those differ by more than chance.
    debiasing: Array1<f64>,
    /// Effective rows: in all, behind `prior`, and in each class.
    pub(super) size: f64,
    pub(super) prior_size: f64,
    pub counts: Array1<f64>,
    /// How far each class's distribution is its labelled rows.
    pub(super) labelled: Array1<f64>,
    /// Σ weight · xxᵀ over the rows.
    pub(super) second: Array2<f64>,
}

impl CalibratedReference {
    /// `shares` and `counts` are each class's part of the rows, and its effective rows. Where the scores are not `trusted` as posteriors,
    /// only labelled rows describe a class.
    pub fn new(
        raw: LabelledRows,
        shares: Array1<f64>,
        counts: Array1<f64>,
        calibrate: impl Fn(&Array2<f64>) -> Array2<f64>,
        trusted: bool,
    ) -> Self {
        let size = kish(raw.weights.iter().copied());
        let posteriors = calibrate(&raw.scores);
        let weights = &raw.weights * (size / raw.weights.sum());
        let prior = weigh(&posteriors, &weights) / size;
        let prior_size = rows_behind_mean(&posteriors, &weights, &prior, size);
        drop(posteriors);

        let unbinned = LabelledRows { weights, ..raw };
        let raw = unbinned.clone().binned();
        let rows =
            LabelledRows { scores: calibrate(&raw.scores), labels: raw.labels.clone(), weights: raw.weights.clone() };
        let bins = Bins::fit(&raw, &rows.scores);
        let within = rows.within();
        let histograms = bins.by_class(&raw, &rows.scores);
        let other_forms = other_precisions(&unbinned).filter_map(|copies| {
            let each = copies.iter().map(|copy| bins.by_class(copy, &calibrate(&copy.scores)) / copies.len() as f64);
            // One that moves hardly a row is not worth trying.
            each.reduce(|a, b| a + b).filter(|form| (form - &histograms).abs().sum() > 0.02 * shares.len() as f64)
        });
        let other_forms = other_forms.collect();

        let labelled = if trusted { &counts / (&counts + MODEL_ROWS) } else { Array1::ones(counts.len()) };
        let second = gram(&rows.scores, &rows.weights);
        let posterior_variance = &second.diag() / size - prior.pow2();
        let efficiency = (posterior_variance / (&prior * &(1.0 - &prior) + 1e-30)).clamp(1e-3, 1.0);
        let debiasing = debiasing(&shares, &prior, (1.0 - second.diag().sum() / size) / size);
        let natural = natural_shares(&raw, &shares);
        let least_shares = Array1::zeros(shares.len());
        let mut classes = ClassHistograms {
            shares,
            natural,
            counts: counts.clone(),
            histograms,
            other_forms,
            efficiency,
            least_shares,
        };
        let variances = classes.noise() * &classes.shares * (1.0 - &classes.shares);
        let each = variances.iter().zip(&classes.shares);
        classes.least_shares = each.map(|(variance, &share)| LEAST_PART * variance.sqrt().min(share)).collect();
        Self { rows, within, bins, classes, prior, debiasing, size, prior_size, counts, labelled, second }
    }

    /// With no reference, the window's own posteriors must describe the classes.
    pub fn without_rows(prior: Array1<f64>) -> Self {
        let classes = prior.len();
        Self {
            rows: LabelledRows { scores: Array2::zeros((classes, 0)), labels: Vec::new(), weights: Array1::zeros(0) },
            within: Array1::zeros(0),
            bins: Bins::default(),
            classes: ClassHistograms {
                shares: prior.clone(),
                natural: None,
                counts: Array1::from_elem(classes, EXACT),
                histograms: Array2::ones((classes, 1)),
                other_forms: Vec::new(),
                efficiency: Array1::ones(classes),
                least_shares: (&prior * LEAST_PART).clamp(0.0, LEAST_UNLABELLED / (classes - 1) as f64),
            },
            prior,
            debiasing: Array1::ones(classes),
            size: 0.0,
            prior_size: EXACT,
            counts: Array1::from_elem(classes, EXACT),
            labelled: Array1::zeros(classes),
            second: Array2::zeros((classes, classes)),
        }
    }

    /// A window as it is if its scores have drifted, and the stream has its natural shares.
    pub fn plain(&self, window: &CalibratedWindow) -> PlainEstimate {
        let natural = self.classes.natural.as_ref().filter(|natural| **natural != self.classes.shares);
        let moved = natural.map(|natural| adjusted(&window.rows, &(natural / &self.prior)));
        let rows = moved.as_ref().unwrap_or(&window.rows);
        let events = window.weights.sum();
        let mean = weigh(rows, window.weights) / events;
        let squares: Array1<f64> = rows.rows().into_iter().map(|line| line.pow2().dot(window.weights)).collect();
        PlainEstimate {
            label_variance: &mean - squares / events,
            shares: if natural.is_some() { mean } else { self.debiased(&mean) },
        }
    }

    /// A mean posterior, freed of the bias that the reference's own has: in a segment, or with no calibration.
    pub fn debiased(&self, mean: &Array1<f64>) -> Array1<f64> {
        let scaled = mean * &self.debiasing;
        &scaled / scaled.sum()
    }
}

/// James and Stein's estimate of the bias, as factors. `chance` is the squared size that it has from sampling alone.
fn debiasing(shares: &Array1<f64>, prior: &Array1<f64>, chance: f64) -> Array1<f64> {
    let bias = shares - prior;
    let real = (1.0 - chance / (bias.dot(&bias) + 1e-30)).clamp(0.0, 1.0);
    1.0 + bias * real / prior
}

/// Kish's size, counted on the rows whose posteriors depart from `prior`: they make the error of that mean.
fn rows_behind_mean(posteriors: &Array2<f64>, weights: &Array1<f64>, prior: &Array1<f64>, size: f64) -> f64 {
    let mut spread = Array1::from_elem(weights.len(), 1e-12);
    for (line, &mean) in posteriors.rows().into_iter().zip(prior) {
        spread += &(&line - mean).pow2();
    }
    size * weights.dot(&spread) / weights.pow2().dot(&spread)
}
