//! Which windows of one series are owed a record, and which revision each has reached.

use std::ops::Range;

use rangemap::{RangeMap, RangeSet};

use crate::stored::{self, Mirror};

/// Windows are known by their number in a schedule, and kept in runs, so a long one costs nothing.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    due: RangeSet<i64>,
    /// How many records each window has had.
    published: RangeMap<i64, u32>,
}

impl Ledger {
    /// Notes that these windows have changed. Returns whether that is news.
    pub fn owe(&mut self, windows: Range<i64>) -> bool {
        let news = !windows.is_empty() && self.due.gaps(&windows).next().is_some();
        if news {
            self.due.insert(windows);
        }
        news
    }

    /// The windows before `open` that are owed a record, in order.
    pub fn due(&self, open: i64) -> impl Iterator<Item = i64> {
        self.due.iter().flat_map(Range::clone).take_while(move |&window| window < open)
    }

    /// The revision that a window's next record has.
    pub fn next_revision(&self, window: i64) -> u32 {
        self.published.get(&window).copied().unwrap_or(0)
    }

    /// The newest window that has had a record.
    pub fn newest(&self) -> Option<i64> {
        self.published.last_range_value().map(|(windows, _)| windows.end - 1)
    }

    /// Notes that a window is no longer owed a record, and whether it got one.
    pub fn settle(&mut self, window: i64, published: bool) {
        self.due.remove(window..window + 1);
        if published {
            self.published.insert(window..window + 1, self.next_revision(window) + 1);
        }
    }

    /// Forgets the windows before `window`, which can no longer change.
    pub fn forget_before(&mut self, window: i64) {
        self.due.remove(i64::MIN..window);
        self.published.remove(i64::MIN..window);
    }
}

impl Mirror<stored::Ledger> for Ledger {
    fn to_stored(&self) -> stored::Ledger {
        stored::Ledger {
            due: self.due.iter().map(|run| (run.start, run.end)).collect(),
            published: self.published.iter().map(|(run, &records)| ((run.start, run.end), records)).collect(),
        }
    }

    fn from_stored(stored: stored::Ledger) -> Self {
        Self {
            due: stored.due.into_iter().map(|(start, end)| start..end).collect(),
            published: stored.published.into_iter().map(|((start, end), records)| (start..end, records)).collect(),
        }
    }
}
