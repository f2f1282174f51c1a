//! Decisions counted and scores summed, in integers, so that order never matters.

use crate::model::event::decision;
use crate::stored::mirror;

/// Scores are summed in units of 2⁻⁴⁰, which puts a mean within 10⁻¹² of the exact one.
const UNIT: f64 = (1u64 << 40) as f64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counts {
    pub events: u64,
    pub decisions: Box<[u64]>,
    sums: Box<[u128]>,
}

mirror!(struct Counts as Counts { events, decisions, sums });

impl Counts {
    pub fn new(width: usize) -> Self {
        Self { events: 0, decisions: vec![0; width].into(), sums: vec![0; width].into() }
    }

    /// Counts an event whose scores compete, and returns the class that it was decided for.
    #[inline]
    pub fn add_classes(&mut self, scores: &[f64]) -> usize {
        let decided = decision(scores);
        self.decisions[decided] += 1;
        self.add_scores(scores);
        decided
    }

    /// Counts an event with an independent score for each label.
    pub fn add_labels(&mut self, scores: &[f64]) {
        for (count, &score) in self.decisions.iter_mut().zip(scores) {
            *count += u64::from(score > 0.5);
        }
        self.add_scores(scores);
    }

    #[inline]
    fn add_scores(&mut self, scores: &[f64]) {
        // From 2⁵² on, a float's low bits are its value as a rounded integer.
        const SHIFT: f64 = (1u64 << 52) as f64;
        self.events += 1;
        for (sum, &score) in self.sums.iter_mut().zip(scores) {
            *sum += u128::from((score * UNIT + SHIFT).to_bits() - SHIFT.to_bits());
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.events += other.events;
        for (mine, theirs) in self.decisions.iter_mut().zip(&other.decisions) {
            *mine += theirs;
        }
        for (mine, theirs) in self.sums.iter_mut().zip(&other.sums) {
            *mine += theirs;
        }
    }

    pub fn subtract(&mut self, other: &Self) {
        self.events -= other.events;
        for (mine, theirs) in self.decisions.iter_mut().zip(&other.decisions) {
            *mine -= theirs;
        }
        for (mine, theirs) in self.sums.iter_mut().zip(&other.sums) {
            *mine -= theirs;
        }
    }

    /// The share of events decided for each class.
    pub fn decided(&self) -> Vec<f64> {
        self.decisions.iter().map(|&count| count as f64 / self.events as f64).collect()
    }

    /// The mean score of each class.
    pub fn means(&self) -> Vec<f64> {
        self.sums.iter().map(|&sum| sum as f64 / UNIT / self.events as f64).collect()
    }

    pub fn fits(&self, width: usize) -> bool {
        self.decisions.len() == width && self.sums.len() == width
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.decisions) + size_of_val(&*self.sums)
    }
}
