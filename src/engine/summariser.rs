//! Adds each event to the summaries of its pane: the whole stream's, and one for each segment column.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::batch::{Batch, Cell};
use super::plan::MonitorPlan;
use crate::model::event::Event;
use crate::model::limits;
use crate::model::series::{MISSING, OTHER, Series};
use crate::model::time::Millis;
use crate::summary::{Counts, Summary};

/// A batch is handed on when it takes this much memory.
const FULL: usize = 4 << 20;
/// The counts of a cell are remembered if a batch adds this many events to it, and of so many cells at most.
const BUSY: u64 = 256;
const REMEMBERED: usize = 1_024;

/// A pane's start, a version, and a segment column with its value. Names are positions in `names`.
type SummaryKey = (Millis, u32, Option<(u16, u32)>);

#[derive(Debug)]
pub struct Summariser {
    plan: Arc<MonitorPlan>,
    /// In the order of first sight, which decides the segment values that get in under the limit.
    cells: IndexMap<SummaryKey, Summary, RandomState>,
    names: IndexSet<Arc<str>, RandomState>,
    /// The last event's pane, version and whole-stream cell. The next event's are mostly the same.
    last: Option<(Range<Millis>, u32, usize)>,
    span: Option<(Millis, Millis)>,
    /// At least the memory that `cells` takes.
    bytes_at_most: usize,
    /// What earlier batches had of the busy cells. Rows that their merge would drop need not be sent.
    earlier: HashMap<(Millis, Arc<str>, Series), Counts>,
}

impl Summariser {
    pub fn new(plan: Arc<MonitorPlan>) -> Self {
        Self {
            plan,
            cells: IndexMap::default(),
            names: IndexSet::default(),
            last: None,
            span: None,
            bytes_at_most: 0,
            earlier: HashMap::default(),
        }
    }

    /// Counts an event, or keeps it as an audit label if it has its truth.
    #[inline]
    pub fn add(&mut self, event: &Event, origin: u32) {
        let shape = self.plan.shape;
        let add = |summary: &mut Summary| match event.truth {
            None => summary.add(shape, event.scores, origin),
            Some(truth) => summary.audit(event.scores, truth, origin),
        };
        let time = event.time.unwrap_or(0);
        let (pane, version, whole) = match &self.last {
            Some((pane, version, whole)) if pane.contains(&time) && self.is_named(*version, event.version) => {
                (pane.start, *version, *whole)
            }
            _ => self.enter(time, event.version),
        };
        add(&mut self.cells[whole]);
        for (column, value) in event.segments.iter().enumerate() {
            let value = self.name(segment_value(value));
            let cell = self.cell((pane, version, Some((column as u16, value))));
            add(&mut self.cells[cell]);
        }
        self.bytes_at_most +=
            (1 + event.segments.len()) * (6 + 4 * event.scores.len() + 64 * usize::from(event.truth.is_some()));
        if let (Some(time), None) = (event.time, event.truth) {
            self.span = Some(self.span.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
        }
    }

    #[inline]
    fn is_named(&self, position: u32, name: &str) -> bool {
        let known = &*self.names[position as usize];
        known.len() == name.len() && (name.is_empty() || known == name)
    }

    fn enter(&mut self, time: Millis, version: &str) -> (Millis, u32, usize) {
        let pane = self.plan.pane(time);
        let version = self.name(version);
        let whole = self.cell((pane.start, version, None));
        self.last = Some((pane.clone(), version, whole));
        (pane.start, version, whole)
    }

    #[inline]
    fn name(&mut self, name: &str) -> u32 {
        let name = short_name(name);
        self.names.get_index_of(name).unwrap_or_else(|| self.names.insert_full(name.into()).0) as u32
    }

    #[inline]
    fn cell(&mut self, key: SummaryKey) -> usize {
        self.cells.get_index_of(&key).unwrap_or_else(|| {
            let shape = self.plan.shape;
            let earlier = if self.earlier.is_empty() { None } else { self.earlier.get(&self.named(key)) };
            let summary = earlier.map_or_else(|| Summary::new(shape), |earlier| Summary::following(shape, earlier));
            self.bytes_at_most += summary.bytes();
            self.cells.insert_full(key, summary).0
        })
    }

    /// Whether it is time to hand on a batch for its size alone.
    #[inline]
    pub fn is_full(&mut self) -> bool {
        if self.bytes_at_most < FULL {
            return false;
        }
        let bytes: usize = self.cells.values().map(Summary::bytes).sum();
        let full = bytes >= FULL * 3 / 4;
        self.bytes_at_most = if full { FULL } else { bytes };
        full
    }

    fn named(&self, (pane, version, segment): SummaryKey) -> (Millis, Arc<str>, Series) {
        let name = |position: u32| self.names[position as usize].clone();
        let column = |position: u16| self.plan.columns[usize::from(position)].clone();
        let series =
            segment.map_or(Series::All, |(at, value)| Series::Segment { column: column(at), value: name(value) });
        (pane, name(version), series)
    }

    /// Everything since the last batch.
    pub fn drain(&mut self) -> Batch {
        let mut cells = Vec::with_capacity(self.cells.len());
        for (key, mut summary) in std::mem::take(&mut self.cells) {
            summary.settle();
            let (pane, version, series) = self.named(key);
            if summary.events() >= BUSY && self.plan.shape.histograms() == 0 {
                let known = self.earlier.entry((pane, version.clone(), series.clone()));
                known.and_modify(|known| known.add(summary.counts())).or_insert_with(|| summary.counts().clone());
            }
            cells.push(Cell { pane, series, version, summary });
        }
        // Forgetting is safe: it only sends more rows.
        if self.earlier.len() > REMEMBERED {
            self.earlier.clear();
        }
        self.names = IndexSet::default();
        self.last = None;
        self.bytes_at_most = 0;
        Batch { cells, span: self.span.take(), ..Batch::default() }
    }
}

#[inline]
pub fn segment_value(value: &str) -> &str {
    if value.is_empty() { MISSING } else { value }
}

/// A segment value or a version, or the pool's name if it is too long.
#[inline]
pub fn short_name(name: &str) -> &str {
    if name.len() > limits::NAME_BYTES { OTHER } else { name }
}
