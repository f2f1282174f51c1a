//! A reference's rows as a matrix, made small enough to go over for every window.

use std::collections::BTreeMap;
use std::ops::Range;

use ndarray::{Array1, Array2, Axis};

use super::weights::{kish, relative};
use crate::model::reference::Reference;
use crate::numeric::kernels::{dot, lines, slice, tops};
use crate::summary::{origin, rank};

/// Weighted rows with their true classes, sorted by class.
#[derive(Clone, Debug)]
pub struct LabelledRows {
    pub scores: Array2<f64>,
    pub labels: Vec<usize>,
    pub weights: Array1<f64>,
}

impl LabelledRows {
    /// These rows of a reference.
    pub fn of(reference: &Reference, rows: impl IntoIterator<Item = usize>) -> Self {
        let mut rows: Vec<usize> = rows.into_iter().collect();
        rows.sort_by_key(|&row| reference.label(row));

        // Ratios within a class are kept apart from those between classes, so that a light class keeps its own.
        let by_class: Vec<_> = rows.chunk_by(|&a, &b| reference.label(a) == reference.label(b)).collect();
        let heaviest = by_class.iter().map(|rows| rows.iter().map(|&row| reference.weight(row)).fold(0.0, f64::max));
        let mut weights = Vec::with_capacity(rows.len());
        for (rows, scale) in by_class.iter().zip(relative(heaviest)) {
            weights.extend(relative(rows.iter().map(|&row| reference.weight(row))) * scale);
        }
        Self {
            scores: Array2::from_shape_fn((reference.classes(), rows.len()), |(class, i)| {
                reference.scores(rows[i])[class]
            }),
            labels: rows.iter().map(|&row| reference.label(row)).collect(),
            weights: weights.into(),
        }
    }

    pub fn classes(&self) -> usize {
        self.scores.nrows()
    }

    pub fn rows(&self) -> usize {
        self.labels.len()
    }

    /// The rows of one class.
    pub fn class(&self, class: usize) -> Range<usize> {
        self.labels.partition_point(|&label| label < class)..self.labels.partition_point(|&label| label <= class)
    }

    /// The weight of each class.
    pub fn totals(&self) -> Array1<f64> {
        (0..self.classes()).map(|class| self.class(class).map(|row| self.weights[row]).sum()).collect()
    }

    /// Each class's share of the weight.
    pub fn shares(&self) -> Array1<f64> {
        self.totals() / self.weights.sum()
    }

    /// The effective number of rows of each class.
    pub fn counts(&self) -> Array1<f64> {
        (0..self.classes()).map(|class| kish(self.class(class).map(|row| self.weights[row]))).collect()
    }

    /// Each row's share of its class.
    pub fn within(&self) -> Array1<f64> {
        let totals = self.totals();
        self.labels.iter().zip(&self.weights).map(|(&label, weight)| weight / totals[label]).collect()
    }

    /// Column `c` is the sum of class `c`'s rows, each times its factor.
    pub fn class_sums(&self, factors: &Array1<f64>) -> Array2<f64> {
        let ranges: Vec<_> = (0..self.classes()).map(|class| self.class(class)).collect();
        let sums = lines(&self.scores)
            .flat_map(|line| ranges.iter().map(|rows| dot(&line[rows.clone()], &slice(factors)[rows.clone()])));
        Array2::from_shape_vec((self.classes(), self.classes()), sums.collect())
            .expect("one sum for each pair of classes")
    }

    /// Column `c` is how often each class has the top score when `c` is true.
    pub fn decision_rates(&self) -> Array2<f64> {
        let (_, decided) = tops(&self.scores);
        let mut rates = Array2::zeros((self.classes(), self.classes()));
        for (row, share) in self.within().into_iter().enumerate() {
            rates[[decided[row], self.labels[row]]] += share;
        }
        rates
    }

    /// These rows, in rising order.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            scores: Array2::from_shape_fn((self.classes(), rows.len()), |(class, i)| self.scores[[class, rows[i]]]),
            labels: rows.iter().map(|&row| self.labels[row]).collect(),
            weights: self.weights.select(Axis(0), rows),
        }
    }

    /// About `limit` rows at most. Rare classes stay whole; the others are sampled and weighted up.
    /// `None` if there are no more than that.
    pub fn thinned(&self, limit: usize) -> Option<Self> {
        if self.rows() <= limit {
            return None;
        }
        let sizes: Vec<usize> = (0..self.classes()).map(|class| self.class(class).len()).collect();
        let fair = limit as f64 / 2.0 / self.classes() as f64;
        let rate = |label: usize| (limit as f64 / 2.0 / self.rows() as f64).max(fair / sizes[label] as f64);
        let is_first = |row: usize| row == 0 || self.labels[row - 1] != self.labels[row];
        let drawn = |&row: &usize| {
            is_first(row) || f64::from(origin(0, row as i64, 0)) < rate(self.labels[row]) * f64::from(u32::MAX)
        };
        let mut kept = self.select(&(0..self.rows()).filter(drawn).collect::<Vec<_>>());
        let growth = self.totals() / kept.totals();
        for (weight, &label) in kept.weights.iter_mut().zip(&kept.labels) {
            *weight *= growth[label];
        }
        Some(kept)
    }

    /// Every window goes over the rows of three or more classes, so their number is bounded.
    pub fn bounded(self) -> Self {
        let limit = if self.classes() == 2 { usize::MAX } else { ((1 << 20) / self.classes()).clamp(20_000, 65_536) };
        self.thinned(limit).unwrap_or(self)
    }

    /// The rows as a window of as many events as they are worth.
    pub fn into_window(mut self) -> Self {
        self.weights *= kish(self.weights.iter().copied()) / self.weights.sum();
        self.binned()
    }

    /// With two classes, one row for each class and histogram bin, at the mean of those that it stands for.
    pub fn binned(self) -> Self {
        if self.classes() != 2 {
            return self;
        }
        let mut bins: BTreeMap<(usize, usize), BinSums> = BTreeMap::new();
        for ((row, &label), &weight) in self.scores.columns().into_iter().zip(&self.labels).zip(&self.weights) {
            let sums = bins.entry((label, rank(row[0], row[1]))).or_default();
            sums.scores[0] += weight * row[0];
            sums.scores[1] += weight * row[1];
            sums.weight += weight;
        }
        let (labels, sums): (Vec<usize>, Vec<BinSums>) =
            bins.into_iter().map(|((label, _), sums)| (label, sums)).unzip();
        let scores = Array2::from_shape_fn((2, sums.len()), |(class, row)| sums[row].scores[class] / sums[row].weight);
        Self { scores, labels, weights: sums.iter().map(|sums| sums.weight).collect() }
    }
}

/// The weighted sums of a two-class bin's scores, and its weight.
#[derive(Default)]
struct BinSums {
    scores: [f64; 2],
    weight: f64,
}
