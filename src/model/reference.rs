//! Labelled scores, from which a quantifier learns how the classifier errs.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::event::Event;
use super::posteriors::{PosteriorRows, Posteriors};
use super::time::Millis;

/// Rows of scores with their true labels, and whatever weights, times and segments they have.
#[derive(Clone, Debug, Default)]
pub struct Reference {
    scores: PosteriorRows,
    labels: Vec<u16>,
    /// Where each row's labels end: a multi-label row has any number of them.
    label_ends: Vec<usize>,
    weights: Vec<f64>,
    times: Vec<Option<Millis>>,
    /// The segment values of each row in turn, as positions in `values`.
    segments: Vec<u32>,
    values: indexmap::IndexSet<Arc<str>, foldhash::fast::RandomState>,
}

impl Reference {
    pub fn new(classes: usize) -> Self {
        Self { scores: PosteriorRows::new(classes), ..Self::default() }
    }

    /// A reference of one label a row, from the scores of each row in turn.
    pub fn of<'a>(classes: usize, rows: impl IntoIterator<Item = (Posteriors<'a>, usize)>) -> Self {
        let mut reference = Self::new(classes);
        for (scores, label) in rows {
            reference.push_row(scores, &[label as u16], 1.0, None, []);
        }
        reference
    }

    /// Adds a labelled event.
    pub fn push(&mut self, event: &Event) {
        let (labels, weight) = event.truth.map_or((&[][..], None), |truth| (truth.labels, truth.weight));
        let segments = event.segments.iter().map(String::as_str);
        self.push_row(event.scores, labels, weight.unwrap_or(1.0), event.time, segments);
    }

    fn push_row<'a>(
        &mut self,
        scores: Posteriors,
        labels: &[u16],
        weight: f64,
        time: Option<Millis>,
        segments: impl IntoIterator<Item = &'a str>,
    ) {
        self.scores.push(scores);
        self.labels.extend_from_slice(labels);
        self.label_ends.push(self.labels.len());
        self.weights.push(weight);
        self.times.push(time);
        for value in segments {
            let known = self.values.get_index_of(value);
            self.segments.push(known.unwrap_or_else(|| self.values.insert_full(value.into()).0) as u32);
        }
    }

    pub fn classes(&self) -> usize {
        self.scores.classes()
    }

    pub fn rows(&self) -> usize {
        self.weights.len()
    }

    pub fn scores(&self, row: usize) -> &[f64] {
        self.scores.scores_of(row)
    }

    pub fn posteriors(&self, row: usize) -> Posteriors<'_> {
        self.scores.row(row)
    }

    pub fn labels(&self, row: usize) -> &[u16] {
        &self.labels[row.checked_sub(1).map_or(0, |before| self.label_ends[before])..self.label_ends[row]]
    }

    /// The true class of a row in a single-label task.
    pub fn label(&self, row: usize) -> usize {
        usize::from(self.labels[row])
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights[row]
    }

    pub fn time(&self, row: usize) -> Option<Millis> {
        self.times[row]
    }

    /// The row's value in each segment column; empty where it has none.
    pub fn segments(&self, row: usize) -> impl Iterator<Item = &str> {
        let columns = self.segments.len() / self.rows();
        self.segments[row * columns..][..columns].iter().map(|&value| &*self.values[value as usize])
    }

    /// These rows, in this order.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let mut chosen = Self::new(self.classes());
        for row in rows {
            chosen.push_row(
                self.posteriors(row),
                self.labels(row),
                self.weight(row),
                self.time(row),
                self.segments(row),
            );
        }
        chosen
    }

    /// One label of a multi-label reference as two classes: absent, present.
    pub fn binary(&self, label: usize) -> Self {
        let mut binary = Self::new(2);
        for row in 0..self.rows() {
            let score = self.scores(row)[label];
            let present = self.labels(row).contains(&(label as u16));
            let scores = [1.0 - score, score];
            let posteriors = Posteriors::of_classes(&scores).expect("a probability and its complement sum to 1");
            binary.push_row(posteriors, &[present.into()], self.weight(row), self.time(row), self.segments(row));
        }
        binary
    }

    /// A hash of the scores, labels, weights, times and segments, whichever file format held them.
    pub fn hash(&self) -> String {
        let scores =
            self.scores.all_scores().iter().chain(&self.weights).flat_map(|&value| (value as f32).to_le_bytes());
        let labels = self.labels.iter().flat_map(|label| label.to_le_bytes());
        let times = self.times.iter().flatten().flat_map(|time| time.to_le_bytes());
        let values = self.segments.iter().map(|&value| &self.values[value as usize]).enumerate();
        let filled = values.filter(|(_, value)| !value.is_empty());
        let segments = filled.flat_map(|(place, value)| (place as u64).to_le_bytes().into_iter().chain(value.bytes()));
        short_hash(&scores.chain(labels).chain(times).chain(segments).collect::<Vec<_>>())
    }
}

/// The first twelve hexadecimal digits of the bytes' SHA-256.
pub fn short_hash(bytes: &[u8]) -> String {
    Sha256::digest(bytes)[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}
