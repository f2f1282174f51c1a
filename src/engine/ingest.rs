//! The ingest stage: summarises the events of the partitions that one instance owns, and keeps their clocks.

use std::sync::Arc;

use super::batch::{Batch, Feed, Progress, Reports};
use super::blueprint::Blueprint;
use super::summariser::Summariser;
use crate::model::event::{Event, Reason, Rejection};
use crate::model::length::spell;
use crate::model::time::{Millis, timestamp};
use crate::stored::{Mirror, Note};
use crate::summary::origin;
use crate::window::clock::Clock;
use crate::window::frontier::Report;

/// Where the reading of a partition stands. It is committed with the summaries.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bookmark {
    pub partition: i32,
    /// The next offset to read.
    pub next: i64,
    pub clock: Clock,
    /// Kafka's id of the topic, where it is known.
    pub topic_id: Option<u128>,
}

impl Bookmark {
    /// What is committed beside the offset.
    pub fn note(&self, setup_id: u64) -> Note {
        let topic_id = self.topic_id.map(|id| ((id >> 64) as u64, id as u64));
        Note { setup_id, clock: self.clock.to_stored(), topic_id }
    }

    pub fn from_note(partition: i32, next: i64, note: Note) -> Self {
        let topic_id = note.topic_id.map(|(high, low)| u128::from(high) << 64 | u128::from(low));
        Self { partition, next, clock: Clock::from_stored(note.clock), topic_id }
    }
}

/// The end offset of every partition of a topic, as asked for at wall time `asked`.
#[derive(Clone, Debug, Default)]
pub struct Ends {
    pub asked: Millis,
    /// `None` where the broker did not answer.
    pub offsets: Vec<Option<i64>>,
}

#[derive(Debug)]
struct Partition {
    bookmark: Bookmark,
    /// The wall time of its last counted event, or of the assignment.
    active_at: Millis,
    idle_at: Option<Millis>,
}

#[derive(Debug)]
pub struct IngestStage {
    blueprint: Arc<Blueprint>,
    feed: Feed,
    summariser: Summariser,
    /// By partition number; `None` for those of other instances.
    partitions: Vec<Option<Partition>>,
    progress: Progress,
    settings_hash: Option<u64>,
    /// The time of the record being read, once one of its events has counted.
    record_time: Option<Millis>,
}

impl IngestStage {
    pub fn new(blueprint: Arc<Blueprint>, feed: Feed, owned: Vec<Bookmark>, wall: Millis) -> Self {
        let mut partitions = Vec::new();
        for bookmark in owned {
            let number = bookmark.partition as usize;
            partitions.resize_with(partitions.len().max(number + 1), || None);
            partitions[number] = Some(Partition { bookmark, active_at: wall, idle_at: None });
        }
        let summariser = Summariser::new(blueprint.clone());
        Self {
            blueprint,
            feed,
            summariser,
            partitions,
            progress: Progress::default(),
            settings_hash: None,
            record_time: None,
        }
    }

    /// Has the reports carry a hash of the settings that decide which events count.
    pub fn with_settings_hash(self, hash: u64) -> Self {
        Self { settings_hash: Some(hash), ..self }
    }

    /// Notes that records of a partition are lost between those read so far and `next`, where reading goes on.
    pub fn lose(&mut self, partition: i32, next: i64) {
        let Some(Some(owned)) = self.partitions.get_mut(partition as usize) else { return };
        owned.bookmark.next = owned.bookmark.next.max(next);
    }

    /// Takes note of how far the estimate stage has got.
    pub fn follow(&mut self, progress: &Progress) {
        self.progress.clone_from(progress);
    }

    /// Whether a record is of an owned partition, and not yet read.
    #[inline]
    pub fn expects(&self, partition: i32, offset: i64) -> bool {
        matches!(self.partitions.get(partition as usize), Some(Some(owned)) if offset >= owned.bookmark.next)
    }

    /// Counts event number `row` of a record, unless its time rules it out.
    #[inline]
    pub fn add(
        &mut self,
        (partition, offset, row): (i32, i64, usize),
        event: &Event,
        wall: Millis,
    ) -> Result<(), Rejection> {
        let timing = &self.blueprint.monitor.timing;
        let time = event.time.unwrap_or(wall);
        if time > wall + timing.future_tolerance {
            let tolerance = spell(timing.future_tolerance);
            return Err(
                Reason::Future.because(format!("{} is ahead of the clock by more than {tolerance}", timestamp(time)))
            );
        }
        if self.feed == Feed::Events && Some(time) < self.progress.sealed {
            let limit = spell(timing.revise_for);
            return Err(Reason::TooLate
                .because(format!("the pane of {} closed over {limit} ago (`revise_for`)", timestamp(time))));
        }
        self.summariser.add(event, origin(partition, offset, row));
        self.record_time = self.record_time.max(Some(time));
        Ok(())
    }

    /// Notes that a partition has been read up to `next`. Call it after each record.
    #[inline]
    pub fn pass(&mut self, partition: i32, next: i64, wall: Millis) {
        let Some(Some(owned)) = self.partitions.get_mut(partition as usize) else { return };
        owned.bookmark.next = owned.bookmark.next.max(next);
        if let Some(time) = self.record_time.take() {
            owned.bookmark.clock.see(time);
            (owned.active_at, owned.idle_at) = (wall, None);
        }
    }

    /// Whether a batch should be handed on now, for its size.
    pub fn is_full(&mut self) -> bool {
        self.summariser.is_full()
    }

    pub fn bookmarks(&self) -> impl Iterator<Item = &Bookmark> {
        self.partitions.iter().flatten().map(|owned| &owned.bookmark)
    }

    /// Whether a partition has run so far ahead of the frontier that it should wait.
    pub fn is_ahead(&self, bookmark: &Bookmark) -> bool {
        let limit = self.progress.pause_after.filter(|_| self.feed == Feed::Events);
        limit.is_some() && bookmark.clock.time() > limit
    }

    /// The records of the owned partitions that are still to be read.
    pub fn lag(&self, ends: &Ends) -> i64 {
        let behind = |mark: &Bookmark| Some(((*ends.offsets.get(mark.partition as usize)?)? - mark.next).max(0));
        self.bookmarks().filter_map(behind).sum()
    }

    /// The summaries since the last batch, with the state of every owned partition.
    ///
    /// Silence is not idleness, since an unreachable broker is silent too. A partition is idle only as
    /// of a query that showed it read to the end.
    pub fn batch(&mut self, ends: &Ends, wall: Millis) -> Batch {
        let idle_after = self.blueprint.monitor.timing.idle_after;
        let report = |owned: &mut Partition| {
            let Bookmark { partition, next, ref clock, .. } = owned.bookmark;
            let end = ends.offsets.get(partition as usize).copied().flatten();
            if end.is_some_and(|end| next >= end) && ends.asked >= owned.active_at + idle_after {
                owned.idle_at = Some(ends.asked);
            }
            Report { partition, next, clock: clock.time(), idle_at: owned.idle_at }
        };
        let owned = self.partitions.iter_mut().flatten().map(report).collect();
        let topic_id = self.bookmarks().find_map(|bookmark| bookmark.topic_id);
        Batch {
            reports: Some(Reports {
                feed: self.feed,
                owned,
                partitions: ends.offsets.len(),
                wall,
                topic_id,
                settings_hash: self.settings_hash,
            }),
            ..self.summariser.drain()
        }
    }
}
