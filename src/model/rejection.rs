//! The reasons for which a record is refused.

use super::words::words;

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
