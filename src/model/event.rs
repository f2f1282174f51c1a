//! A decoded event, and the reasons for which a record is refused instead.

use super::posteriors::Posteriors;
use super::time::Millis;
use super::words::words;

/// One classified item. It borrows from the decoder, so that decoding allocates nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Event<'a> {
    pub time: Option<Millis>,
    pub scores: Posteriors<'a>,
    /// One value for each segment column; empty where the event has none.
    pub segments: &'a [String],
    /// The model version; empty without `version_field`.
    pub version: &'a str,
    /// Present in a reference and in an audit sample.
    pub truth: Option<Truth<'a>>,
}

/// What a labelled row adds to an event.
#[derive(Clone, Copy, Debug)]
pub struct Truth<'a> {
    /// The true class, or in a multi-label task every label that applies.
    pub labels: &'a [u16],
    /// The sampling weight, where one is given.
    pub weight: Option<f64>,
}

/// The class with the highest score; the first of them in a tie.
#[inline]
pub fn decision(scores: &[f64]) -> usize {
    let mut best = (0, f64::NEG_INFINITY);
    for (class, &score) in scores.iter().enumerate() {
        best = std::hint::select_unpredictable(score > best.1, (class, score), best);
    }
    best.0
}

words! {
    /// Why a record was not counted: the `reason` of `priorwatch_events_rejected_total`.
    Reason {
        Undecodable = "undecodable",
        Tombstone = "tombstone",
        TooLarge = "too_large",
        MissingScores = "missing_scores",
        WrongCount = "wrong_count",
        UnknownClass = "unknown_class",
        NotANumber = "not_a_number",
        NegativeScore = "negative_score",
        Logits = "logits",
        Percentages = "percentages",
        BadSum = "bad_sum",
        BadTime = "bad_time",
        Future = "future",
        TooLate = "too_late",
        BadLabel = "bad_label",
    }
}

/// A refusal: its counted reason, and what was wrong in words.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail}")]
pub struct Rejection {
    pub reason: Reason,
    pub detail: String,
}

impl Reason {
    #[cold]
    pub fn because(self, detail: impl ToString) -> Rejection {
        Rejection { reason: self, detail: detail.to_string() }
    }
}
