//! The panes of every series, within the limits on segments, versions and memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use super::batch::Cell;
use super::state::{Key, Pane, SeriesState};
use crate::model::limits;
use crate::model::series::{OTHER, Series};
use crate::model::settings::Bounds;
use crate::model::time::Millis;
use crate::quantify::estimate::gap::PrevalenceMargins;

/// Small panes may take this much memory ahead of the frontier, before the partitions that lead are paused.
const CROWDED: usize = 16 << 20;

/// All that is held of one series.
#[derive(Debug, Default)]
pub struct SeriesData {
    pub state: SeriesState,
    /// By their start.
    pub panes: BTreeMap<Millis, Pane>,
    /// The published estimates of a segment's windows, by schedule and number. A cache.
    pub margins: BTreeMap<(usize, i64), PrevalenceMargins>,
}

impl SeriesData {
    /// The events in its panes.
    pub fn events(&self) -> u64 {
        self.panes.values().map(Pane::events).sum()
    }
}

#[derive(Debug)]
pub struct Store {
    bounds: Bounds,
    pub series: BTreeMap<Series, SeriesData>,
    /// How many values each segment column has, the pool aside.
    values: HashMap<Arc<str>, usize>,
    /// The memory that the panes of each start take.
    bytes: BTreeMap<Millis, usize>,
    row_bytes: usize,
    /// What has changed since it was last stored. `None` where nothing is stored.
    changed: Option<BTreeSet<Key>>,
}

impl Store {
    pub fn new(bounds: Bounds, stored: bool) -> Self {
        Self {
            bounds,
            series: BTreeMap::new(),
            values: HashMap::default(),
            bytes: BTreeMap::new(),
            row_bytes: 0,
            changed: stored.then(BTreeSet::new),
        }
    }

    /// The series that takes a cell's events: its own, or the pool if its column is full.
    pub fn admit(&self, series: &Series) -> Series {
        match series {
            Series::Segment { column, .. } if self.is_full(column) && !self.series.contains_key(series) => {
                Series::Segment { column: column.clone(), value: OTHER.into() }
            }
            _ => series.clone(),
        }
    }

    pub fn is_full(&self, column: &str) -> bool {
        self.values.get(column).is_some_and(|&values| values >= self.bounds.max_segments)
    }

    pub fn series_mut(&mut self, series: &Series) -> &mut SeriesData {
        self.series.entry(series.clone()).or_insert_with(|| {
            if let Some(column) = counted(series) {
                *self.values.entry(column.clone()).or_default() += 1;
            }
            SeriesData::default()
        })
    }

    /// Merges a cell into its pane, and returns the version that it went under. A version with a
    /// reference is always kept apart.
    pub fn merge(&mut self, cell: Cell, has_reference: bool) -> Arc<str> {
        let Cell { pane: start, series, mut version, summary } = cell;
        self.change(&series, start, |pane| {
            let position =
                |pane: &Pane, version: &Arc<str>| pane.summaries.binary_search_by(|(each, _)| each.cmp(version));
            if position(pane, &version).is_err() && pane.summaries.len() >= limits::VERSIONS && !has_reference {
                version = OTHER.into();
            }
            match position(pane, &version) {
                Ok(found) => pane.summaries[found].1.merge(&summary),
                Err(gap) => {
                    pane.summaries.reserve_exact(1);
                    pane.summaries.insert(gap, (version.clone(), summary));
                }
            }
        });
        version
    }

    /// Changes a pane, making it if need be, and keeps the accounts.
    pub fn change(&mut self, series: &Series, start: Millis, change: impl FnOnce(&mut Pane)) {
        let pane = self.series_mut(series).panes.entry(start).or_default();
        let bytes_before = pane.bytes();
        let row_bytes_before = row_bytes(pane);
        change(pane);
        let bytes_after = pane.bytes();
        let row_bytes_after = row_bytes(pane);
        let bytes = self.bytes.entry(start).or_default();
        *bytes = *bytes + bytes_after - bytes_before;
        self.row_bytes = self.row_bytes + row_bytes_after - row_bytes_before;
        self.touch(|| Key::Pane(series.clone(), start));
    }

    /// If rows are over the budget by more than `slack`, thins them until they fit: the largest summaries first, and
    /// of those the oldest.
    pub fn keep_to_budget(&mut self, slack: usize) {
        // Half of the setting goes to what the allocator holds around the rows, and to the windows made of them.
        let budget = self.bounds.memory / 2;
        if self.row_bytes <= budget + slack {
            return;
        }
        let rows = |pane: &Pane| pane.summaries.iter().map(|(_, summary)| summary.rows()).max().unwrap_or(0);
        let all = self.series.iter().flat_map(|(series, data)| data.panes.iter().map(move |pane| (series, pane)));
        let mut panes: Vec<_> = all.map(|(series, (&start, pane))| (start, series.clone(), rows(pane))).collect();
        panes.sort();
        let mut cap = panes.iter().map(|pane| pane.2).max().unwrap_or(0);
        // Going an eighth further spares the next batches this work.
        let enough = budget / 8 * 7;
        while self.row_bytes > enough && cap > 1 {
            cap /= 2;
            for (start, series, _) in panes.iter().filter(|pane| pane.2 > cap) {
                if self.row_bytes > enough {
                    self.change(series, *start, |pane| {
                        for (_, summary) in &mut pane.summaries {
                            summary.thin(cap);
                        }
                    });
                }
            }
        }
    }

    /// Drops the panes that start before an instant.
    pub fn expire(&mut self, before: Millis) {
        self.bytes = self.bytes.split_off(&before);
        for (series, data) in &mut self.series {
            while let Some(oldest) = data.panes.first_entry().filter(|oldest| *oldest.key() < before) {
                let (start, pane) = oldest.remove_entry();
                self.row_bytes -= row_bytes(&pane);
                if let Some(changed) = &mut self.changed {
                    changed.insert(Key::Pane(series.clone(), start));
                }
            }
        }
    }

    /// Forgets a series that has no panes left.
    pub fn remove(&mut self, series: &Series) {
        self.series.remove(series);
        if let Some(values) = counted(series).and_then(|column| self.values.get_mut(column)) {
            *values -= 1;
        }
        self.touch(|| Key::Series(series.clone()));
    }

    /// The memory that the panes from an instant on take.
    pub fn bytes_from(&self, start: Millis) -> usize {
        self.bytes.range(start..).map(|(_, bytes)| bytes).sum()
    }

    /// Whether any series has a pane that starts at an instant.
    pub fn has_panes_at(&self, start: Millis) -> bool {
        self.bytes.contains_key(&start)
    }

    /// The earliest instant from which the panes that start before `end` take no more than `room`.
    pub fn fitting_before(&self, end: Millis, room: usize) -> Millis {
        let mut taken = 0;
        let mut fitting = end;
        for (&start, bytes) in self.bytes.range(..end).rev() {
            taken += bytes;
            if taken > room {
                return fitting;
            }
            fitting = start;
        }
        Millis::MIN
    }

    /// If the panes from `start` on are crowded, the time up to which partitions may still be read.
    ///
    /// Under load librdkafka drains one partition after another, and a pause wastes what it had fetched.
    /// So the partitions that lag get a long stride, which shortens as they fill it.
    pub fn room_until(&self, start: Millis) -> Option<Millis> {
        let largest = self.bytes.values().max().copied().unwrap_or(0);
        let wanted = if self.row_bytes > 0 { usize::MAX } else { CROWDED.max(64 * largest) };
        let limit = wanted.min(self.bounds.memory / 6).max(1 << 20);
        if self.bytes_from(start) <= limit {
            return None;
        }
        let mut near = 0;
        for (&pane, bytes) in self.bytes.range(start..) {
            near += bytes;
            if near > limit / 3 {
                return Some(pane);
            }
        }
        None
    }

    /// Notes that a piece of state has changed, or gone.
    pub fn touch(&mut self, key: impl FnOnce() -> Key) {
        if let Some(changed) = &mut self.changed {
            changed.insert(key());
        }
    }

    pub fn take_changed(&mut self) -> BTreeSet<Key> {
        self.changed.as_mut().map(std::mem::take).unwrap_or_default()
    }
}

fn row_bytes(pane: &Pane) -> usize {
    pane.summaries.iter().map(|(_, summary)| summary.row_bytes()).sum()
}

/// The column against whose limit a series counts.
fn counted(series: &Series) -> Option<&Arc<str>> {
    match series {
        Series::Segment { column, value } if &**value != OTHER => Some(column),
        _ => None,
    }
}
