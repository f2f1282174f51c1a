//! Mergeable summaries of events: exact counts and sums, and weighted rows for the likelihood.
//!
//! A summary knows nothing of the reference, so a new reference never invalidates stored state.

mod audit;
mod counts;
mod histogram;
mod observation;
mod raking;
mod sample;
mod total;

pub use self::audit::{AuditRow, Audits};
pub use self::counts::Counts;
use self::histogram::Histogram;
pub use self::histogram::rank;
pub use self::observation::Observation;
use self::sample::RowSample;
pub use self::total::Total;
use crate::model::event::Truth;
use crate::model::posteriors::Posteriors;
use crate::model::settings::Task;
use crate::stored::mirror;

/// How many scores an event has, and whether they compete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Classes(usize),
    Labels(usize),
}

impl Shape {
    pub fn new(task: Task, width: usize) -> Self {
        if task == Task::Multilabel { Self::Labels(width) } else { Self::Classes(width) }
    }

    /// Scores in an event.
    pub fn width(self) -> usize {
        let (Self::Classes(width) | Self::Labels(width)) = self;
        width
    }

    /// The two-class problems whose rows are binned. With none, rows are sampled.
    pub fn histograms(self) -> usize {
        match self {
            Self::Classes(2) => 1,
            Self::Classes(_) => 0,
            Self::Labels(labels) => labels,
        }
    }
}

/// The events of one pane, series and model version. Merging is associative and commutative.
#[derive(Clone, Debug)]
pub struct Summary {
    counts: Counts,
    histograms: Box<[Histogram]>,
    sample: Option<Box<RowSample>>,
    audits: Audits,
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

/// Gives back a vector's spare room. `shrink_to_fit` does not: mimalloc keeps a block that stays half full.
fn shrink<T: Clone>(items: &mut Vec<T>) {
    if items.capacity() > items.len() + items.len() / 16 {
        *items = items.to_vec();
    }
}

/// A well-mixed hash of the place where an event was read: SplitMix64's finaliser.
#[inline]
pub fn origin(partition: i32, offset: i64, row: usize) -> u32 {
    let place = (offset as u64) ^ ((partition as u64) << 48) ^ (row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (place ^ (place >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    ((mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb) >> 32) as u32
}
