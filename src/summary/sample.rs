//! The rows of three or more classes: all of them up to a cap, then a sample.
//!
//! A row is kept while the hash of its origin is under a threshold for its decided class. The
//! thresholds depend only on the counts and only fall as events are added, so the same rows survive
//! in whatever order summaries are merged.

use itertools::izip;

use super::counts::Counts;
use super::shrink::shrink;
use crate::stored::{self, Mirror};

/// Rows that a window keeps before it samples.
const ROWS: usize = 65_536;
/// The same in scores, which binds beyond 512 classes.
const SCORES: usize = 1 << 25;
/// A threshold that every hash is under.
const EVERY: u64 = 1 << 32;

#[derive(Clone, Debug)]
pub struct RowSample {
    width: usize,
    /// About how many rows are kept.
    cap: usize,
    hashes: Vec<u32>,
    decided: Vec<u16>,
    scores: Vec<f32>,
    /// The thresholds as last computed, which are at least the present ones. Empty before that.
    thresholds: Vec<u64>,
    /// Rows left by the last pruning.
    pruned_to: usize,
    /// So many of the first rows are known to be in order of class, then hash.
    sorted: usize,
}

impl RowSample {
    pub fn new(width: usize) -> Self {
        Self {
            width,
            cap: ROWS.min(SCORES / width),
            hashes: Vec::new(),
            decided: Vec::new(),
            scores: Vec::new(),
            thresholds: Vec::new(),
            pruned_to: 0,
            sorted: 0,
        }
    }

    /// Every class is sampled at the overall rate, or higher if that leaves it under its fair part.
    pub fn thresholds(&self, counts: &Counts) -> Vec<u64> {
        let cap = self.cap as f64;
        let fair = cap / self.width as f64;
        let rate = |&count: &u64| (cap / counts.events as f64).max(fair / count as f64).min(1.0);
        counts.decisions.iter().map(|count| (rate(count) * EVERY as f64) as u64).collect()
    }

    /// Keeps only the rows that would survive a merge with the events of these counts.
    pub fn expect(&mut self, counts: &Counts) {
        self.thresholds = self.thresholds(counts);
    }

    #[inline]
    pub fn add(&mut self, counts: &Counts, scores: &[f64], decided: usize, hash: u32) {
        if self.thresholds.get(decided).is_none_or(|&threshold| u64::from(hash) < threshold) {
            self.hashes.push(hash);
            self.decided.push(decided as u16);
            self.scores.extend(scores.iter().map(|&score| score as f32));
            self.prune_if_grown(counts);
        }
    }

    /// Takes in another sample. `counts` already includes the other's.
    pub fn merge(&mut self, counts: &Counts, other: &Self) {
        self.cap = self.cap.min(other.cap);
        self.extend(other, &self.thresholds(counts));
        self.prune_if_grown(counts);
    }

    /// Appends the other's rows that are under the thresholds.
    pub fn extend(&mut self, other: &Self, thresholds: &[u64]) {
        if thresholds.iter().all(|&threshold| threshold == EVERY) {
            return self.copy(other, 0..other.rows());
        }
        let mut from = 0;
        while from < other.sorted {
            let class = other.decided[from];
            let to = from + other.decided[from..other.sorted].partition_point(|&each| each == class);
            let under =
                other.hashes[from..to].partition_point(|&hash| u64::from(hash) < thresholds[usize::from(class)]);
            self.copy(other, from..from + under);
            from = to;
        }
        for (row, (&hash, &decided)) in other.hashes.iter().zip(&other.decided).enumerate().skip(from) {
            if u64::from(hash) < thresholds[usize::from(decided)] {
                self.copy(other, row..row + 1);
            }
        }
    }

    #[inline]
    fn copy(&mut self, other: &Self, rows: std::ops::Range<usize>) {
        self.scores.extend_from_slice(&other.scores[rows.start * self.width..rows.end * self.width]);
        self.decided.extend_from_slice(&other.decided[rows.clone()]);
        self.hashes.extend_from_slice(&other.hashes[rows]);
    }

    #[inline]
    fn prune_if_grown(&mut self, counts: &Counts) {
        if 2 * self.rows() > 3 * self.pruned_to.max(self.cap) {
            self.prune(counts);
        }
    }

    pub fn prune(&mut self, counts: &Counts) {
        if counts.events > self.cap as u64 {
            let all = self.take();
            let mut thresholds = self.thresholds(counts);
            for (new, &old) in thresholds.iter_mut().zip(&all.thresholds) {
                *new = old.min(*new);
            }
            self.extend(&all, &thresholds);
            self.sorted = if all.sorted == all.rows() { self.rows() } else { 0 };
            self.thresholds = thresholds;
            self.pruned_to = self.rows();
        }
        shrink(&mut self.hashes);
        shrink(&mut self.decided);
        shrink(&mut self.scores);
    }

    /// Orders the rows, so that a long window finds the few that it keeps without reading the rest.
    pub fn sort(&mut self) {
        let all = self.take();
        let mut order: Vec<_> = izip!(all.decided.iter().copied(), all.hashes.iter().copied(), 0_u32..).collect();
        order.sort_unstable();
        for (.., row) in order {
            self.copy(&all, row as usize..row as usize + 1);
        }
        self.sorted = self.rows();
    }

    pub fn thin(&mut self, counts: &Counts, cap: usize) {
        self.cap = self.cap.min(cap.max(1));
        self.prune(counts);
    }

    /// Moves the rows out, in samples of about `bytes`.
    pub fn drain(&mut self, bytes: usize) -> Vec<Self> {
        let all = self.take();
        let step = (bytes / self.row_bytes()).max(1);
        let piece = |from: usize| {
            let mut piece = self.clone();
            piece.copy(&all, from..all.rows().min(from + step));
            piece
        };
        (0..all.rows()).step_by(step).map(piece).collect()
    }

    fn take(&mut self) -> Self {
        let blank = Self { cap: self.cap, ..Self::new(self.width) };
        std::mem::replace(self, blank)
    }

    pub fn rows(&self) -> usize {
        self.hashes.len()
    }

    /// The class that each row was decided for.
    pub fn decided(&self) -> &[u16] {
        &self.decided
    }

    /// The scores of each row in turn.
    pub fn scores(&self) -> &[f32] {
        &self.scores
    }

    pub fn fits(&self, width: usize) -> bool {
        self.width == width
            && self.decided.len() == self.rows()
            && self.scores.len() == self.rows() * width
            && self.decided.iter().all(|&class| usize::from(class) < width)
    }

    fn row_bytes(&self) -> usize {
        6 + 4 * self.width
    }

    pub fn bytes(&self) -> usize {
        self.rows() * self.row_bytes()
    }
}

/// The thresholds and what is known of the rows' order are not stored.
impl Mirror<stored::RowSample> for Box<RowSample> {
    fn to_stored(&self) -> stored::RowSample {
        stored::RowSample {
            width: self.width,
            cap: self.cap,
            hashes: self.hashes.clone(),
            decided: self.decided.clone(),
            scores: self.scores.clone(),
        }
    }

    fn from_stored(stored: stored::RowSample) -> Self {
        let stored::RowSample { width, cap, hashes, decided, scores } = stored;
        Box::new(RowSample { width, cap, hashes, decided, scores, thresholds: Vec::new(), pruned_to: 0, sorted: 0 })
    }
}
