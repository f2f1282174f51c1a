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
    /// The windows before this one are final, whatever comes.
    closed_before: Option<i64>,
}

impl Ledger {
    /// Notes that these windows have changed. Returns whether that is news.
    pub fn owe(&mut self, windows: Range<i64>) -> bool {
        let windows = windows.start.max(self.closed_before.unwrap_or(i64::MIN))..windows.end;
        let news = !windows.is_empty() && self.due.gaps(&windows).next().is_some();
        if news {
            self.due.insert(windows);
        }
        news
    }

    /// Notes that those of these windows that have had a record need another. Returns whether that is news.
    pub fn revise(&mut self, windows: Range<i64>) -> bool {
        if windows.is_empty() {
            return false;
        }
        let published: Vec<Range<i64>> = self.published.overlapping(&windows).map(|(run, _)| run.clone()).collect();
        let mut news = false;
        for run in published {
            news |= self.owe(run.start.max(windows.start)..run.end.min(windows.end));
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

    /// The newest window before `limit` that has had a record.
    pub fn newest_before(&self, limit: i64) -> Option<i64> {
        let (run, _) = self.published.iter().rev().find(|(run, _)| run.start < limit)?;
        Some(run.end.min(limit) - 1)
    }

    /// Notes that a window is no longer owed a record, and whether it got one.
    pub fn settle(&mut self, window: i64, published: bool) {
        self.due.remove(window..window + 1);
        if published {
            self.published.insert(window..window + 1, self.next_revision(window) + 1);
        }
    }

    /// Makes every window up to the newest with a record final. Returns whether there was one.
    pub fn close_published(&mut self) -> bool {
        let Some(newest) = self.newest_before(i64::MAX) else { return false };
        self.closed_before = Some(newest + 1);
        self.forget_before(newest + 1);
        true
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
            closed_before: self.closed_before,
        }
    }

    fn from_stored(stored: stored::Ledger) -> Self {
        Self {
            due: stored.due.into_iter().map(|(start, end)| start..end).collect(),
            published: stored.published.into_iter().map(|((start, end), records)| (start..end, records)).collect(),
            closed_before: stored.closed_before,
        }
    }
}
