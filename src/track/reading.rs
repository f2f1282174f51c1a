//! A pane as a share and an effective size for each class, and as a likelihood of any share.

use ndarray::{Array2, Axis};

use super::units::spread;
use crate::numeric::kernels::{dot, lines, log_sum, mix, slice};
use crate::quantify::estimate::evidence::Evidence;
use crate::stored::mirror;

/// One class in one pane. The share may lie outside [0, 1].
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub share: f64,
    pub size: f64,
    /// `auto`'s answer less the likelihood's, on a stream that is known to drift. Tests go by the
    /// likelihood; users see it with this added, so that it matches the windows.
    pub bias: f64,
}

/// The pane's likelihood as one class moves alone, the others keeping the proportions of `level`.
pub struct Slopes<'a> {
    evidence: &'a Evidence,
    level: Vec<f64>,
    /// Moving class `c` to `t` multiplies row `i`'s likelihood by 1 + (t − level[c]) · slopes[c, i].
    slopes: Array2<f64>,
}

impl<'a> Slopes<'a> {
    pub fn new(evidence: &'a Evidence, level: &[f64]) -> Self {
        let scale = mix(&evidence.ratios, level.into()).recip();
        let mut slopes = &evidence.ratios * &scale;
        for (mut line, share) in slopes.axis_iter_mut(Axis(0)).zip(level) {
            let scale = 1.0 / (1.0 - share);
            line.mapv_inplace(|ratio| (ratio - 1.0) * scale);
        }
        Self { evidence, level: level.into(), slopes }
    }

    fn line(&self, class: usize) -> &[f64] {
        lines(&self.slopes).nth(class).unwrap_or_default()
    }

    /// The log-likelihood of a class being at `share`, which is kept from nearing 0 or 1 more than
    /// twenty times as closely as `expected`.
    pub fn log_likelihood(&self, class: usize, share: f64, expected: f64) -> f64 {
        let share = share.clamp(expected / 20.0, 1.0 - (1.0 - expected) / 20.0);
        log_sum(slice(&self.evidence.weights), self.line(class), 1.0, share - self.level[class])
    }
}

/// Takes one Fisher-scoring step from the trend. That is linear in the rows, so tiny panes and rare
/// classes average without the boundary bias of a pane's own estimate.
#[derive(Clone, Debug)]
pub struct Reader {
    /// An event's information on each class, over that of a true label.
    pub efficiency: Vec<f64>,
}

mirror!(struct Reader as Reader { efficiency });

impl Reader {
    pub fn new(classes: usize) -> Self {
        Self { efficiency: vec![0.5; classes] }
    }

    pub fn read(&mut self, slopes: &Slopes) -> Vec<Reading> {
        let Evidence { events, weights, sld, bias, .. } = slopes.evidence;
        let mut weighted = Vec::with_capacity(weights.len());
        let read = |(class, efficiency): (usize, &mut f64)| {
            let level = slopes.level[class];
            let line = slopes.line(class);
            let unit = spread(level).powi(2);
            let size = events * *efficiency;
            weighted.clear();
            weighted.extend(line.iter().zip(slice(weights)).map(|(slope, weight)| slope * weight));
            let bias = bias.as_ref().map_or(0.0, |bias| bias[class]);
            let step = Reading { share: level + dot(slice(weights), line) * unit / size, size, bias };

            // Learned after use, so that it does not bias the step. It remembers about 30 members of the class.
            let seen = (dot(&weighted, line) * unit / events).max(1e-3);
            *efficiency = (*efficiency + (seen - *efficiency) / (1.0 + 30.0 / (events * unit))).min(1.0);

            // Clear of the boundary, the converged estimate is better after a jump.
            match sld.as_ref().map(|(shares, variances)| (shares[class], variances[class])) {
                Some((share, variance)) if share.min(1.0 - share) > 5.0 * variance.sqrt() => {
                    Reading { share, size: spread(share).powi(2) / variance, bias }
                }
                _ => step,
            }
        };
        self.efficiency.iter_mut().enumerate().map(read).collect()
    }
}
