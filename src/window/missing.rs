//! The stretches of event time from which events are known to be missing.

use std::ops::Range;

use itertools::Itertools;
use rangemap::RangeSet;

use crate::model::limits;
use crate::model::time::Millis;
use crate::stored::Mirror;

#[derive(Clone, Debug, Default)]
pub struct MissingTimes(RangeSet<Millis>);

impl MissingTimes {
    /// Adds a stretch, and returns the parts of it that are news. Past the limit, the two closest become one.
    pub fn add(&mut self, span: Range<Millis>) -> Vec<Range<Millis>> {
        if span.is_empty() {
            return Vec::new();
        }
        let news = self.0.gaps(&span).collect();
        self.0.insert(span);
        if self.0.len() > limits::MISSING_STRETCHES {
            let between = self.0.iter().tuple_windows().map(|(one, next)| one.end..next.start);
            let narrowest = between.min_by_key(|gap| gap.end - gap.start);
            self.0.extend(narrowest);
        }
        news
    }

    pub fn overlaps(&self, span: &Range<Millis>) -> bool {
        self.0.overlaps(span)
    }

    pub fn forget_before(&mut self, time: Millis) {
        self.0.remove(Millis::MIN..time);
    }
}

impl Mirror<Vec<(i64, i64)>> for MissingTimes {
    fn to_stored(&self) -> Vec<(i64, i64)> {
        self.0.iter().map(|span| (span.start, span.end)).collect()
    }

    fn from_stored(stored: Vec<(i64, i64)>) -> Self {
        Self(stored.into_iter().map(|(start, end)| start..end).collect())
    }
}
