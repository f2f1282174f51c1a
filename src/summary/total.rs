//! The sum of a run of summaries: a window's events.

use std::collections::VecDeque;

use ndarray::{Array1, Array2, array};

use super::audit::AuditRow;
use super::counts::Counts;
use super::histogram::Dense;
use super::observation::Observation;
use super::pane::Summary;
use super::raking::rake;
use super::sample::RowSample;
use super::shape::Shape;

/// Summaries enter at one end and leave at the other, so a window slides at the cost of two panes.
#[derive(Debug)]
pub struct Total<'a> {
    shape: Shape,
    counts: Counts,
    histograms: Vec<Dense>,
    members: VecDeque<&'a Summary>,
}

impl<'a> Total<'a> {
    pub fn new(shape: Shape) -> Self {
        let histograms = vec![Dense::default(); shape.histograms()];
        Self { shape, counts: Counts::new(shape.width()), histograms, members: VecDeque::new() }
    }

    /// The total of one summary.
    pub fn of(shape: Shape, summary: &'a Summary) -> Self {
        let mut total = Self::new(shape);
        total.push(summary);
        total
    }

    pub fn push(&mut self, summary: &'a Summary) {
        self.counts.add(&summary.counts);
        for (dense, histogram) in self.histograms.iter_mut().zip(&summary.histograms) {
            dense.add(histogram);
        }
        self.members.push_back(summary);
    }

    /// Takes out the summary that has been in longest.
    pub fn pop(&mut self) {
        if let Some(summary) = self.members.pop_front() {
            self.counts.subtract(&summary.counts);
            for (dense, histogram) in self.histograms.iter_mut().zip(&summary.histograms) {
                dense.subtract(histogram);
            }
        }
    }

    pub fn events(&self) -> u64 {
        self.counts.events
    }

    /// The mean score of each class or label. Needs events.
    pub fn means(&self) -> Vec<f64> {
        self.counts.means()
    }

    /// The audit labels of all the summaries.
    pub fn audits(&self) -> Vec<&'a AuditRow> {
        self.members.iter().flat_map(|summary| summary.audits.rows()).collect()
    }

    /// One observation, or in a multi-label task one of two classes for each label. Needs events.
    pub fn observe(&self) -> Vec<Observation> {
        let decided = self.counts.decided();
        let means = self.counts.means();
        match self.shape {
            Shape::Classes(2) => vec![self.binned(0, decided.into(), means.into())],
            Shape::Classes(_) => vec![self.sampled(decided.into(), means.into())],
            Shape::Labels(labels) => {
                let pair = |share: f64| array![1.0 - share, share];
                (0..labels).map(|label| self.binned(label, pair(decided[label]), pair(means[label]))).collect()
            }
        }
    }

    fn binned(&self, histogram: usize, decided: Array1<f64>, means: Array1<f64>) -> Observation {
        let mut rows: Vec<_> = self.histograms[histogram].rows().collect();
        if rows.is_empty() {
            // The counts of a large summary may arrive ahead of its bins.
            rows.push(([means[0], means[1]], self.events() as f64));
        }
        let scores = Array2::from_shape_fn((2, rows.len()), |(class, row)| rows[row].0[class]);
        let weights = rows.iter().map(|row| row.1).collect();
        Observation { events: self.events() as f64, decided, means, scores, weights, sampled: false }
    }

    fn sampled(&self, decided: Array1<f64>, means: Array1<f64>) -> Observation {
        let width = self.shape.width();
        let events = self.events() as f64;
        let samples = || self.members.iter().filter_map(|summary| Some((summary.sample.as_deref()?, &summary.counts)));

        // A pane that the budget thinned sets the rate for all, so that every pane weighs what it should.
        let mut rows = RowSample::new(width);
        let mut thresholds = rows.thresholds(&self.counts);
        for (sample, counts) in samples().filter(|(sample, counts)| (sample.rows() as u64) < counts.events) {
            for (lowest, its) in thresholds.iter_mut().zip(sample.thresholds(counts)) {
                *lowest = its.min(*lowest);
            }
        }
        for (sample, _) in samples() {
            rows.extend(sample, &thresholds);
        }

        // The rows of each decided class share its events. A class left without rows gets a certain one.
        let mut kept = vec![0.0; width];
        for &class in rows.decided() {
            kept[usize::from(class)] += 1.0;
        }
        let each: Vec<f64> =
            self.counts.decisions.iter().zip(&kept).map(|(&count, kept)| count as f64 / kept).collect();
        let lost: Vec<usize> = (0..width).filter(|&class| kept[class] == 0.0 && decided[class] > 0.0).collect();
        let weights = rows.decided().iter().map(|&class| each[usize::from(class)]);
        let mut weights: Array1<f64> = weights.chain(lost.iter().map(|&class| decided[class] * events)).collect();

        let mut scores = Array2::zeros((width, weights.len()));
        for (block, chunk) in rows.scores().chunks(256 * width).enumerate() {
            for (class, mut line) in scores.outer_iter_mut().enumerate() {
                let line = &mut line.as_slice_mut().expect("lines are contiguous")[256 * block..];
                for (score, row) in line.iter_mut().zip(chunk.chunks_exact(width)) {
                    *score = f64::from(row[class]);
                }
            }
        }
        for (row, &class) in (rows.rows()..).zip(&lost) {
            scores[[class, row]] = 1.0;
        }

        let sampled = (rows.rows() as u64) < self.events();
        if sampled {
            rake(&scores, &mut weights, &means);
        }
        Observation { events, decided, means, scores, weights, sampled }
    }
}
