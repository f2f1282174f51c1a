//! A regression on top of one quantifier for each label (Moreo, Francisco and Sebastiani, 2022).
//!
//! When one label's share moves, the scores of the labels that it goes with move too, which misleads
//! their quantifiers. Samples drawn from the reference show by how much.

use ndarray::{Array1, Array2, Axis};
use rand::RngExt;
use rayon::prelude::*;

use crate::model::reference::Reference;
use crate::model::series::Series;
use crate::numeric::Unsolved;
use crate::numeric::linear::Cholesky;
use crate::quantify::correction::auto::IntervalEstimate;
use crate::quantify::quantifier::Quantifier;
use crate::quantify::reference::sampling::{StratifiedSampler, seeded, summarise, true_shares};
use crate::quantify::reference::weights::relative;
use crate::summary::{Shape, Total};

/// With more labels than this, the samples needed would take too long to draw.
const LABELS: usize = 64;
/// The window sizes for which a regression is fitted: the fewer the events, the less it can lean on them.
const SIZES: [usize; 2] = [100, 1_000];
/// A label's regression is used if it leaves at most this part of the squared error on held-out samples.
const GAIN: f64 = 0.9;

/// The regression for windows of about one size.
#[derive(Clone, Debug)]
struct RidgeFit {
    /// From the features to each label's error. A label that gains nothing has zeros.
    slopes: Array2<f64>,
    /// What is left of each label's squared error, on held-out samples.
    variance: Array1<f64>,
}

#[derive(Clone, Debug)]
pub struct LabelRegression {
    /// The features of the reference itself. There is no intercept, so a stream like it is left alone.
    centre: Array1<f64>,
    fits: Vec<RidgeFit>,
}

impl LabelRegression {
    /// `None` with too many labels or too few rows.
    pub fn fit(reference: &Reference, quantifiers: &[Quantifier]) -> Result<Option<Self>, Unsolved> {
        let (labels, rows) = (quantifiers.len(), reference.rows());
        if labels > LABELS || rows < 20 * labels {
            return Ok(None);
        }
        let weights = relative((0..rows).map(|row| reference.weight(row)));
        let means = (0..labels)
            .map(|label| (0..rows).map(|row| weights[row] * reference.scores(row)[label]).sum::<f64>() / weights.sum());
        let centre: Array1<f64> = quantifiers.iter().map(|quantifier| quantifier.shares()[1]).chain(means).collect();

        let samples = |half: usize, size: usize| {
            let urns: Vec<_> = (0..labels)
                .map(|label| StratifiedSampler::by_label(reference, (half..rows).step_by(2), label))
                .collect();
            let draw = |number: usize| {
                let mut random = seeded((2 * (number + size * rows) + half) as u64);
                let share = random.random::<f64>().powi(1 + (number / labels % 2) as i32);
                urns[number % labels].draw(&[1.0 - share, share], size, &mut random)
            };
            let features_and_errors = |drawn: Vec<usize>| {
                let summary = summarise(reference, Shape::Labels(labels), &drawn);
                let observations = Total::of(Shape::Labels(labels), &summary).observe();
                let mut estimates = Array1::zeros(labels);
                for (label, observation) in observations.iter().enumerate() {
                    estimates[label] = quantifiers[label].answer(observation, &Series::All)?.interval.shares[1];
                }
                let features = features(&estimates, &observations.iter().map(|each| each.means[1]).collect(), &centre);
                Ok((features, Array1::from(true_shares(reference, &drawn)) - estimates))
            };
            let drawn = (0..(12 * labels).max(200)).into_par_iter().map(draw).filter(|drawn| !drawn.is_empty());
            let drawn: Vec<_> = drawn.map(features_and_errors).collect::<Result<_, Unsolved>>()?;
            let features = Array2::from_shape_fn((drawn.len(), 2 * labels), |(i, j)| drawn[i].0[j]);
            Ok((features, Array2::from_shape_fn((drawn.len(), labels), |(i, j)| drawn[i].1[j])))
        };
        let fits = SIZES.iter().map(|&size| RidgeFit::new([samples(0, size)?, samples(1, size)?]));
        let fits = fits.collect::<Result<_, _>>()?;
        Ok(Some(Self { centre, fits }))
    }

    /// Corrects each label's estimate by the others'. An interval grows to hold both answers.
    pub fn apply(&self, interval: &mut IntervalEstimate, means: &Array1<f64>, events: f64, deviate: f64) {
        let fit = &self.fits[usize::from(events >= 300.0)];
        let shares =
            (features(&interval.shares, means, &self.centre).dot(&fit.slopes) + &interval.shares).clamp(0.0, 1.0);
        // The regression errs in proportion to how much it does, and by no more than on held-out samples.
        let doubt = ndarray::Zip::from(&(&shares - &interval.shares))
            .and(&fit.variance)
            .map_collect(|step, &left| left.min(step * step));
        let regressed = IntervalEstimate::normal(shares, &interval.variance + &doubt, deviate);
        interval.extend_to(&regressed.lower, &regressed.upper);
        (interval.shares, interval.variance) = (regressed.shares, regressed.variance);
    }
}

/// How far each label's estimate and mean score are from the reference's.
fn features(estimates: &Array1<f64>, means: &Array1<f64>, centre: &Array1<f64>) -> Array1<f64> {
    estimates.iter().chain(means).zip(centre).map(|(feature, centre)| feature - centre).collect()
}

impl RidgeFit {
    /// Each half of the reference gives samples to fit on, and judges the other half's fit.
    fn new(halves: [(Array2<f64>, Array2<f64>); 2]) -> Result<Self, Unsolved> {
        let ridged = |ridge: f64| {
            let [first, second] = halves.each_ref().map(|(x, y)| {
                let normal = x.t().dot(x) + Array2::<f64>::eye(x.ncols()) * (ridge * x.nrows() as f64);
                Cholesky::new(&normal)?.solve_many(&x.t().dot(y))
            });
            let slopes = [first?, second?];
            let left = |slopes: &Array2<f64>, (x, y): &(Array2<f64>, Array2<f64>)| mean_square(&(y - &x.dot(slopes)));
            Ok(Self {
                variance: (left(&slopes[0], &halves[1]) + left(&slopes[1], &halves[0])) / 2.0,
                slopes: (&slopes[0] + &slopes[1]) / 2.0,
            })
        };
        let fits = [1e-6, 1e-5, 1e-4, 1e-3].map(ridged).into_iter().collect::<Result<Vec<_>, Unsolved>>()?;
        let mut best =
            fits.into_iter().min_by(|a, b| a.variance.sum().total_cmp(&b.variance.sum())).expect("there are ridges");
        let before = (mean_square(&halves[0].1) + mean_square(&halves[1].1)) / 2.0;
        for label in (0..before.len()).filter(|&label| best.variance[label] > GAIN * before[label]).collect::<Vec<_>>()
        {
            best.slopes.column_mut(label).fill(0.0);
        }
        Ok(best)
    }
}

fn mean_square(errors: &Array2<f64>) -> Array1<f64> {
    errors.pow2().sum_axis(Axis(0)) / errors.nrows().max(1) as f64
}
