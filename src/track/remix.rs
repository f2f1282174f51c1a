//! How much of a change in a stream's histogram no re-mix of its classes explains. Distances are chi-square per event.

use ndarray::{Array1, Array2};

use crate::numeric::kernels::{dot, lines, mix, slice, weigh};
use crate::quantify::correction::histograms::ClassHistograms;

/// Imperfect class histograms may leave this part of the distance that a re-mix explains.
const LEAK: f64 = 0.02;
/// A surge of a misdescribed class multiplies the stream's misfit by up to about this, as it does that class's share.
const SURGE_MISFIT: f64 = 5.0;
/// A bin's mass is slight up to this part of an average bin's.
const SLIGHT_BIN: f64 = 0.1;

/// The classes' histograms as they are on this stream.
pub struct StreamClasses<'a> {
    usual: Array1<f64>,
    /// The reference's, with each bin scaled so that their best mix is the usual histogram.
    histograms: Array2<f64>,
    /// Where the reference has always misjudged a bin, a re-mix's effect on that bin is as much in doubt.
    leak: Array1<f64>,
    /// The usual histogram's distance from the reference's best mix.
    misfit: f64,
    reference_rows: &'a Array1<f64>,
}

/// What no re-mix of the classes explains of a change in the histogram.
pub struct Unexplained {
    /// The residual over its variance.
    pub signature: Array1<f64>,
    pub distance: f64,
    /// The residual's total variation, if it is beyond what a surge leaves.
    pub displaced: f64,
    /// The distance that a true prior shift may leave.
    pub allowed: f64,
}

impl<'a> StreamClasses<'a> {
    pub fn of(usual: Array1<f64>, reference: &'a ClassHistograms) -> Self {
        let precision = (&usual + &mix(&reference.histograms, reference.shares.view()) + 1e-9).recip();
        let shares = remix(&reference.histograms, &precision, &usual).clamp(0.0, 1.0);
        let fitted = mix(&reference.histograms, shares.view());
        let misjudged = ((&usual - &fitted) * 2.0 / (&usual + &fitted + 1e-9)).pow2();
        let misfit = misjudged.dot(&usual);
        // A bin that is all but empty in both says nothing of its scale.
        let slight = SLIGHT_BIN / usual.len() as f64;
        Self {
            histograms: &reference.histograms * &((&usual + slight) / (fitted + slight)),
            leak: misfit + LEAK + misjudged,
            misfit,
            reference_rows: &reference.counts,
            usual,
        }
    }

    pub fn unexplained(&self, seen: &Array1<f64>) -> Unexplained {
        let change = seen - &self.usual;
        let precision = ((seen + &self.usual) / 2.0 + 1e-9).recip();
        let remix = remix(&self.histograms, &precision, &change);
        let explained = mix(&self.histograms, remix.view());
        let residual = change - &explained;
        let doubt =
            explained.pow2() * &self.leak + mix(&self.histograms, (remix.pow2() / self.reference_rows).view()) * 2.0;
        let distance = residual.pow2().dot(&precision);
        // Where the reference misdescribes the classes, a true surge leaves a residual too.
        let beyond_misfit = if distance > SURGE_MISFIT * self.misfit { residual.abs().sum() / 2.0 } else { 0.0 };
        Unexplained {
            distance,
            displaced: beyond_misfit,
            allowed: doubt.dot(&precision),
            signature: residual * precision,
        }
    }
}

/// The weighted least-squares mix of the class histograms that is nearest to `target`, by preconditioned
/// conjugate gradients, whose steps cost no more than reading the histograms.
fn remix(histograms: &Array2<f64>, precision: &Array1<f64>, target: &Array1<f64>) -> Array1<f64> {
    let scale: Array1<f64> =
        lines(histograms).map(|line| 1.0 / dot(slice(&(precision * &ndarray::aview1(line))), line)).collect();
    let mut solution = Array1::zeros(scale.len());
    let mut residual = weigh(histograms, &(precision * target));
    let mut direction = &scale * &residual;
    let mut norm = scale.dot(&residual.pow2());
    for _ in 0..scale.len().min(12) {
        if norm < 1e-12 {
            break;
        }
        let image = weigh(histograms, &(mix(histograms, direction.view()) * precision));
        let step = norm / direction.dot(&image);
        solution.scaled_add(step, &direction);
        residual.scaled_add(-step, &image);
        let last = std::mem::replace(&mut norm, scale.dot(&residual.pow2()));
        direction = &scale * &residual + direction * (norm / last);
    }
    solution
}
