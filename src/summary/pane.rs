//! The summary of one pane: its counts, its rows and its audit labels.

use super::audit::Audits;
use super::counts::Counts;
use super::histogram::Histogram;
use super::sample::RowSample;
use super::shape::Shape;
use crate::model::event::Truth;
use crate::model::posteriors::Posteriors;
use crate::stored::mirror;

/// The events of one pane, series and model version. Merging is associative and commutative.
#[derive(Clone, Debug)]
pub struct Summary {
    pub(super) counts: Counts,
    pub(super) histograms: Box<[Histogram]>,
    pub(super) sample: Option<Box<RowSample>>,
    pub(super) audits: Audits,
}

mirror!(struct Summary as Summary { counts, histograms, sample, audits });

impl Summary {
    pub fn new(shape: Shape) -> Self {
        Self {
            counts: Counts::new(shape.width()),
            histograms: vec![Histogram::default(); shape.histograms()].into(),
            sample: (shape.histograms() == 0).then(|| Box::new(RowSample::new(shape.width()))),
            audits: Audits::default(),
        }
    }

    /// An empty summary that will be merged into one with these counts, and so can keep fewer rows.
    pub fn following(shape: Shape, earlier: &Counts) -> Self {
        let mut summary = Self::new(shape);
        if let Some(sample) = &mut summary.sample {
            sample.expect(earlier);
        }
        summary
    }

    pub fn counts(&self) -> &Counts {
        &self.counts
    }

    /// Counts an event. `origin` is a well-mixed hash of where it was read.
    #[inline]
    pub fn add(&mut self, shape: Shape, scores: Posteriors, origin: u32) {
        let scores = &*scores;
        if let Shape::Labels(_) = shape {
            self.counts.add_labels(scores);
            for (histogram, &score) in self.histograms.iter_mut().zip(scores) {
                histogram.add(1.0 - score, score);
            }
            return;
        }
        let decided = self.counts.add_classes(scores);
        match &mut self.sample {
            Some(sample) => sample.add(&self.counts, scores, decided, origin),
            None => self.histograms[0].add(scores[0], scores[1]),
        }
    }

    /// Keeps a labelled copy of an event, which does not count as one.
    pub fn audit(&mut self, scores: Posteriors, truth: Truth, origin: u32) {
        self.audits.add(&scores, truth, origin);
    }

    /// Brings the summary to its smallest form. Do this before it is stored.
    pub fn settle(&mut self) {
        self.histograms.iter_mut().for_each(Histogram::settle);
        if let Some(sample) = &mut self.sample {
            sample.prune(&self.counts);
        }
    }

    /// Makes it cheaper to add to many windows.
    pub fn sort(&mut self) {
        if let Some(sample) = &mut self.sample {
            sample.sort();
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.counts.add(&other.counts);
        for (mine, theirs) in self.histograms.iter_mut().zip(&other.histograms) {
            mine.merge(theirs);
        }
        if let (Some(mine), Some(theirs)) = (&mut self.sample, &other.sample) {
            mine.merge(&self.counts, theirs);
        }
        self.audits.merge(&other.audits);
    }

    /// Summaries of about `bytes` at most that merge into this one, the counts first.
    pub fn split(mut self, shape: Shape, bytes: usize) -> Vec<Self> {
        if self.bytes() <= bytes {
            return vec![self];
        }
        let blank = || Self::new(shape);
        let mut pieces = Vec::new();
        if let Some(sample) = &mut self.sample {
            pieces.extend(sample.drain(bytes).into_iter().map(|rows| Self { sample: Some(Box::new(rows)), ..blank() }));
        }
        for (group, histograms) in self.histograms.chunks_mut(32).enumerate().skip(1) {
            let mut piece = blank();
            piece.histograms[32 * group..][..histograms.len()].swap_with_slice(histograms);
            pieces.push(piece);
        }
        pieces.extend(self.audits.drain(bytes).into_iter().map(|audits| Self { audits, ..blank() }));
        pieces.insert(0, self);
        pieces
    }

    /// Keeps about `rows` rows at most from now on. Counts and sums stay exact.
    pub fn thin(&mut self, rows: usize) {
        if let Some(sample) = &mut self.sample {
            sample.thin(&self.counts, rows);
        }
    }

    /// Whether the summary is of this shape and consistent, as one that was read back must be.
    pub fn fits(&self, shape: Shape) -> bool {
        self.counts.fits(shape.width())
            && self.histograms.len() == shape.histograms()
            && self.histograms.iter().all(Histogram::is_sound)
            && self.sample.as_ref().map_or(shape.histograms() > 0, |sample| sample.fits(shape.width()))
            && self.audits.fits(shape.width())
    }

    pub fn events(&self) -> u64 {
        self.counts.events
    }

    pub fn audits(&self) -> &Audits {
        &self.audits
    }

    /// Rows that the `memory` budget counts.
    pub fn rows(&self) -> usize {
        self.sample.as_ref().map_or(0, |sample| sample.rows())
    }

    /// Bytes that the `memory` budget counts.
    pub fn row_bytes(&self) -> usize {
        self.sample.as_ref().map_or(0, |sample| sample.bytes())
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let histograms: usize = self.histograms.iter().map(Histogram::bytes).sum();
        size_of::<Self>() + self.counts.bytes() + histograms + self.row_bytes() + self.audits.bytes()
    }
}
