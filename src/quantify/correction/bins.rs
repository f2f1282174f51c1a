//! The bins over which a window's scores are compared with the reference's.

use ndarray::{Array1, Array2};

use crate::numeric::kernels::tops;
use crate::quantify::reference::labelled::LabelledRows;
use crate::summary::rank;

/// Bins of about equal mass, counted so that rare classes get their own.
#[derive(Clone, Debug, Default)]
pub struct Bins {
    edges: Vec<f64>,
}

/// Two classes lie along the bins of their summary, so that no summary's bin straddles an edge. More
/// lie by likeliest class, then by confidence.
fn positions(raw: &Array2<f64>, calibrated: &Array2<f64>) -> Vec<f64> {
    if raw.nrows() == 2 {
        return raw.columns().into_iter().map(|row| rank(row[0], row[1]) as f64).collect();
    }
    let (confidence, classes) = tops(calibrated);
    // Rounding makes scores that tie in a file tie here too, whichever precision they were kept in.
    confidence
        .into_iter()
        .zip(classes)
        .map(|(confidence, class)| class as f64 + (confidence * 99_900.0 + 0.317).floor() / 1e5)
        .collect()
}

impl Bins {
    pub fn fit(raw: &LabelledRows, calibrated: &Array2<f64>) -> Self {
        let positions = positions(&raw.scores, calibrated);
        let within = raw.within();
        let total = raw.weights.sum();
        let mut order: Vec<usize> = (0..raw.rows()).collect();
        order.sort_by(|&a, &b| positions[a].total_cmp(&positions[b]));
        let wanted = (3 * raw.classes()).max(10) as f64;
        let mut mass = 0.0;
        let mut edges = Vec::new();
        for row in order {
            let before = (mass * wanted) as usize;
            mass += (raw.weights[row] / total + within[row] / raw.classes() as f64) / 2.0;
            if ((mass * wanted) as usize).min(wanted as usize - 1) > before && edges.last() != Some(&positions[row]) {
                edges.push(positions[row]);
            }
        }
        Self { edges }
    }

    pub fn count(&self) -> usize {
        self.edges.len() + 1
    }

    /// The bin of each row.
    pub fn of(&self, raw: &Array2<f64>, calibrated: &Array2<f64>) -> Vec<usize> {
        positions(raw, calibrated)
            .into_iter()
            .map(|position| self.edges.partition_point(|&edge| edge < position))
            .collect()
    }

    /// Line `c` is the histogram of class `c`'s rows.
    pub fn by_class(&self, raw: &LabelledRows, calibrated: &Array2<f64>) -> Array2<f64> {
        let mut histograms = Array2::zeros((raw.classes(), self.count()));
        for (&label, bin, share) in itertools::izip!(&raw.labels, self.of(&raw.scores, calibrated), raw.within()) {
            histograms[[label, bin]] += share;
        }
        histograms
    }

    /// The weight in each bin.
    pub fn histogram(&self, bins: &[usize], weights: &Array1<f64>) -> Array1<f64> {
        let mut histogram = vec![0.0; self.count()];
        for (&bin, weight) in bins.iter().zip(weights) {
            histogram[bin] += weight;
        }
        histogram.into()
    }
}
