//! A regression on top of one quantifier for each label (Moreo, Francisco and Sebastiani, 2022).
//!
//! When one label's share moves, the scores of the labels that it goes with move too, which misleads
//! their quantifiers. Samples drawn from the reference show by how much.

use ndarray::{Array1, Array2, Axis};
use rand::RngExt;
use rayon::prelude::*;

use crate::model::reference::Reference;
use crate::numeric::Unsolved;
use crate::numeric::linear::Cholesky;
use crate::quantify::methods::interval::IntervalEstimate;
use crate::quantify::quantifier::{Past, Quantifier};
use crate::quantify::reference::sampling::{StratifiedSampler, seeded, summarise, true_shares};
use crate::quantify::reference::weights::relative;
use crate::summary::{Shape, Total};

/// With more labels than this, the samples needed would take too long to draw.
const LABELS: usize = 64;
/// The window sizes for which a regression is fitted: the fewer the events, the less it can rely on them.
const SIZES: [usize; 2] = [100, 1_000];
/// A label's regression is used if it leaves at most this part of the squared error on held-out samples.
const GAIN: f64 = 0.9;
/// The ridge penalties that are tried, for each sample.
const RIDGES: [f64; 4] = [1e-6, 1e-5, 1e-4, 1e-3];

/// The regression for windows of about one size.
#[derive(Clone, Debug)]
struct RidgeFit {
    /// From the features to each label's error. A label that gains nothing has zeros.
    slopes: Array2<f64>,
    /// What is left of each label's squared error, on held-out samples.
    variance: Array1<f64>,
}

/// Predicts each label's error from the estimates and mean scores of all the labels.
#[derive(Clone, Debug)]
pub struct LabelRegression {
    /// The features of the reference itself. There is no intercept, so a stream like it is left alone.
    centre: Array1<f64>,
    fits: Vec<RidgeFit>,
}

impl LabelRegression {
    /// `None` with too many labels or too few rows.
    pub fn fit(reference: &Reference, quantifiers: &[Quantifier]) -> Result<Option<Self>, Unsolved> {
        let labels = quantifiers.len();
        let rows = reference.rows();
        if labels > LABELS || rows < 20 * labels {
            return Ok(None);
        }
        let weights = relative((0..rows).map(|row| reference.weight(row)));
        let means = (0..labels)
            .map(|label| (0..rows).map(|row| weights[row] * reference.scores(row)[label]).sum::<f64>() / weights.sum());
        let centre: Array1<f64> = quantifiers.iter().map(|quantifier| quantifier.shares()[1]).chain(means).collect();

        let mut fits = Vec::new();
        for size in SIZES {
            let first = TrainingSet::draw(reference, quantifiers, &centre, 0, size)?;
            let second = TrainingSet::draw(reference, quantifiers, &centre, 1, size)?;
            fits.push(RidgeFit::best(&first, &second)?);
        }
        Ok(Some(Self { centre, fits }))
    }

    fn fit_for(&self, events: f64) -> &RidgeFit {
        &self.fits[usize::from(events >= 300.0)]
    }

    /// What to add to each label's share, given the others' and the mean scores.
    pub fn steps(&self, shares: &Array1<f64>, means: &Array1<f64>, events: f64) -> Array1<f64> {
        features(shares, means, &self.centre).dot(&self.fit_for(events).slopes)
    }

    /// Corrects each label's estimate by the others'. An interval grows to hold both answers.
    pub fn apply(&self, interval: &mut IntervalEstimate, means: &Array1<f64>, events: f64, deviate: f64) {
        let fit = self.fit_for(events);
        let shares = (self.steps(&interval.shares, means, events) + &interval.shares).clamp(0.0, 1.0);
        // The regression errs in proportion to how much it does, and by no more than on held-out samples.
        let doubt = ndarray::Zip::from(&(&shares - &interval.shares))
            .and(&fit.variance)
            .map_collect(|step, &left| left.min(step * step));
        let regressed = IntervalEstimate::normal(shares, &interval.variance + &doubt, deviate);
        interval.extend_to(&regressed.lower, &regressed.upper);
        interval.shares = regressed.shares;
        interval.variance = regressed.variance;
    }
}

/// How far each label's estimate and mean score are from the reference's.
fn features(estimates: &Array1<f64>, means: &Array1<f64>, centre: &Array1<f64>) -> Array1<f64> {
    estimates.iter().chain(means).zip(centre).map(|(feature, centre)| feature - centre).collect()
}

/// Samples of the reference, a line for each: its features, and the error of each label's estimate.
struct TrainingSet {
    features: Array2<f64>,
    errors: Array2<f64>,
}

impl TrainingSet {
    /// Samples of `size` rows from the even (0) or odd (1) `half`. In each, one label's share is moved at random.
    fn draw(
        reference: &Reference,
        quantifiers: &[Quantifier],
        centre: &Array1<f64>,
        half: usize,
        size: usize,
    ) -> Result<Self, Unsolved> {
        let labels = quantifiers.len();
        let rows = reference.rows();
        let samplers: Vec<_> =
            (0..labels).map(|label| StratifiedSampler::by_label(reference, (half..rows).step_by(2), label)).collect();
        let samples = (0..(12 * labels).max(200)).into_par_iter().map(|number| {
            let mut random = seeded((2 * (number + size * rows) + half) as u64);
            // Every other round squares the share, which favours low ones.
            let share = random.random::<f64>().powi(1 + (number / labels % 2) as i32);
            samplers[number % labels].draw(&[1.0 - share, share], size, &mut random)
        });
        let lines: Vec<_> = samples
            .filter(|sample| !sample.is_empty())
            .map(|sample| features_and_errors(reference, quantifiers, centre, &sample))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            features: Array2::from_shape_fn((lines.len(), 2 * labels), |(i, j)| lines[i].0[j]),
            errors: Array2::from_shape_fn((lines.len(), labels), |(i, j)| lines[i].1[j]),
        })
    }

    /// (XᵀX + ridge · n · I)⁻¹ XᵀY.
    fn ridge_slopes(&self, ridge: f64) -> Result<Array2<f64>, Unsolved> {
        let x = &self.features;
        let normal = x.t().dot(x) + Array2::<f64>::eye(x.ncols()) * (ridge * x.nrows() as f64);
        Cholesky::new(&normal)?.solve_many(&x.t().dot(&self.errors))
    }

    fn residual_variance(&self, slopes: &Array2<f64>) -> Array1<f64> {
        mean_square(&(&self.errors - &self.features.dot(slopes)))
    }
}

fn features_and_errors(
    reference: &Reference,
    quantifiers: &[Quantifier],
    centre: &Array1<f64>,
    sample: &[usize],
) -> Result<(Array1<f64>, Array1<f64>), Unsolved> {
    let shape = Shape::Labels(quantifiers.len());
    let observations = Total::of(shape, &summarise(reference, shape, sample)).observe();
    let mut estimates = Array1::zeros(quantifiers.len());
    let no_drift = Past { includes_window: true, ..Past::default() };
    for (label, observation) in observations.iter().enumerate() {
        estimates[label] = quantifiers[label].estimate(observation, &no_drift)?.interval.shares[1];
    }
    let means = observations.iter().map(|each| each.means[1]).collect();
    let features = features(&estimates, &means, centre);
    let errors = Array1::from(true_shares(reference, sample)) - estimates;
    Ok((features, errors))
}

impl RidgeFit {
    /// The ridge that leaves the least error, for the labels that gain by it.
    fn best(first: &TrainingSet, second: &TrainingSet) -> Result<Self, Unsolved> {
        let fits: Vec<_> =
            RIDGES.iter().map(|&ridge| Self::cross_validated(first, second, ridge)).collect::<Result<_, _>>()?;
        let mut best =
            fits.into_iter().min_by(|a, b| a.variance.sum().total_cmp(&b.variance.sum())).expect("there are ridges");
        let before = (mean_square(&first.errors) + mean_square(&second.errors)) / 2.0;
        for (label, before) in before.iter().enumerate() {
            if best.variance[label] > GAIN * before {
                best.slopes.column_mut(label).fill(0.0);
            }
        }
        Ok(best)
    }

    /// Each half of the reference gives samples to fit on, and judges the other half's fit.
    fn cross_validated(first: &TrainingSet, second: &TrainingSet, ridge: f64) -> Result<Self, Unsolved> {
        let of_first = first.ridge_slopes(ridge)?;
        let of_second = second.ridge_slopes(ridge)?;
        Ok(Self {
            variance: (second.residual_variance(&of_first) + first.residual_variance(&of_second)) / 2.0,
            slopes: (&of_first + &of_second) / 2.0,
        })
    }
}

fn mean_square(errors: &Array2<f64>) -> Array1<f64> {
    errors.pow2().sum_axis(Axis(0)) / errors.nrows().max(1) as f64
}
