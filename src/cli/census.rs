//! What became of some records, for a person to read.

use std::collections::BTreeMap;

use crate::formats::event::Decoded;
use crate::model::event::Reason;
use crate::model::reference::Reference;
use crate::model::settings::{Monitor, Task};
use crate::quantify::vetting::is_drawn_by_score;
use crate::summary::{Shape, Summary, Total, origin};

/// Scores that are kept to compare with the reference's.
const COMPARED: usize = 200_000;

#[derive(Debug)]
pub struct Census {
    pub accepted: u64,
    pub filtered: u64,
    /// For each reason: how many, and the first of them.
    pub rejected: BTreeMap<Reason, (u64, String)>,
    shape: Shape,
    first_events: Summary,
}

impl Census {
    pub fn new(shape: Shape) -> Self {
        Self { accepted: 0, filtered: 0, rejected: BTreeMap::new(), shape, first_events: Summary::new(shape) }
    }

    #[inline]
    pub fn count(&mut self, decoded: &Decoded, place: &dyn std::fmt::Display) {
        match decoded {
            Decoded::Event(event) => {
                if self.accepted as usize * event.scores.len() < COMPARED {
                    self.first_events.add(self.shape, event.scores, origin(0, self.accepted as i64, 0));
                }
                self.accepted += 1;
            }
            Decoded::Filtered => self.filtered += 1,
            Decoded::Rejected(why) => {
                self.rejected.entry(why.reason).or_insert_with(|| (0, format!("{place}: {why}"))).0 += 1
            }
        }
    }

    pub fn refused(&self) -> u64 {
        self.rejected.values().map(|(count, _)| count).sum()
    }

    /// A line for each reason.
    pub fn reasons(&self) -> Vec<String> {
        let line = |(reason, (count, first)): (&Reason, &(u64, String))| {
            format!("{count} {reason}, such as {}", super::output::printable(first))
        };
        self.rejected.iter().map(line).collect()
    }

    /// Whether so many scores are off the scale that those which passed did so by chance.
    pub fn is_off_scale(&self) -> bool {
        let off: u64 =
            [Reason::Logits, Reason::Percentages].iter().filter_map(|reason| Some(self.rejected.get(reason)?.0)).sum();
        off >= 20 && off > self.accepted / 4
    }

    /// A warning if the reference, beside these events, looks drawn by score.
    pub fn bias_warning(&self, reference: &Reference, monitor: &Monitor) -> Option<&'static str> {
        let observations = (self.accepted > 0).then(|| Total::of(self.shape, &self.first_events).observe())?;
        let biased = observations.iter().enumerate().any(|(label, events)| match monitor.estimation.task {
            Task::Multilabel => is_drawn_by_score(&reference.binary(label), events),
            _ => is_drawn_by_score(reference, events),
        });
        biased.then_some(
            "the reference has far more high scores than any mix of its classes could give these events. If it was drawn by \
             score, such as from flagged items, every estimate is biased: give each row the inverse of its chance of being \
             drawn, and name that column with `weight`. Otherwise it may be of another model",
        )
    }
}
