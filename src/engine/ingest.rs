//! The ingest stage: summarises the events of the partitions that one instance owns, and keeps their clocks.

use std::sync::Arc;

use super::batch::{Batch, Feed, Loss, Progress, Reports};
use super::plan::MonitorPlan;
use super::refused::RefusedPanes;
use super::summariser::Summariser;
use crate::model::event::Event;
use crate::model::length::spell;
use crate::model::rejection::{Reason, Rejection};
use crate::model::time::{DAY, Millis, timestamp};
use crate::stored::{Mirror, Note};
use crate::summary::origin;
use crate::window::clock::{Clock, LostSpan, Position};
use crate::window::frontier::Report;

/// Events further behind their partition than this are taken as wrongly stamped, not as a backfill.
const OLDEST_BACKFILL: Millis = 31 * DAY;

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
    /// The wall time of its last vote, or of the assignment.
    active_at: Millis,
    idle_at: Option<Millis>,
    /// Whether it has voted since the last batch.
    has_news: bool,
}

impl Partition {
    /// Silence is not idleness, since an unreachable broker is silent too. A partition is idle only as
    /// of a query that showed it read to the end.
    fn report(&mut self, plan: &MonitorPlan, ends: &Ends, wall: Millis) -> Report {
        let Bookmark { partition, next, ref mut clock, .. } = self.bookmark;
        let end = ends.offsets.get(partition as usize).copied().flatten();
        let position = if end.is_none_or(|end| next < end) {
            Position::Midway
        } else if ends.asked < self.active_at + plan.monitor.timing.idle_after {
            Position::AtEnd
        } else {
            self.idle_at = Some(ends.asked);
            Position::Idle { pane_width: plan.grid.width() }
        };
        clock.update(position, wall);
        Report {
            partition,
            next,
            clock: clock.time(),
            certain: clock.certain(),
            idle_at: self.idle_at,
            has_backlog: end.is_some_and(|end| next < end),
        }
    }

    /// The times of the records that it has lost, once they are known.
    fn take_loss(&mut self, wall: Millis) -> Option<Loss> {
        let LostSpan { from, until } = self.bookmark.clock.take_hole(self.idle_at.is_some(), wall)?;
        Some(Loss { series: None, from, until })
    }
}

#[derive(Debug)]
pub struct IngestStage {
    plan: Arc<MonitorPlan>,
    feed: Feed,
    summariser: Summariser,
    /// By partition number; `None` for those of other instances.
    partitions: Vec<Option<Partition>>,
    progress: Progress,
    settings_hash: Option<u64>,
    /// The times of the counted events of the record being read.
    record_times: Vec<Millis>,
    /// These three are for the next batch.
    refused: RefusedPanes,
    losses: Vec<Loss>,
    backfill: Option<Millis>,
}

impl IngestStage {
    pub fn new(plan: Arc<MonitorPlan>, feed: Feed, owned: Vec<Bookmark>, wall: Millis) -> Self {
        let mut partitions = Vec::new();
        for bookmark in owned {
            let number = bookmark.partition as usize;
            partitions.resize_with(partitions.len().max(number + 1), || None);
            partitions[number] = Some(Partition { bookmark, active_at: wall, idle_at: None, has_news: false });
        }
        Self {
            summariser: Summariser::new(plan.clone()),
            plan,
            feed,
            partitions,
            progress: Progress::default(),
            settings_hash: None,
            record_times: Vec::new(),
            refused: RefusedPanes::default(),
            losses: Vec::new(),
            backfill: None,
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
        // A window without some of its labels still has its events.
        if self.feed == Feed::Events {
            self.losses.extend(owned.take_loss(owned.active_at));
            owned.bookmark.clock.open_hole();
        }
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
        let timing = &self.plan.monitor.timing;
        let time = event.time.unwrap_or(wall);
        if time > wall + timing.future_tolerance {
            let tolerance = spell(timing.future_tolerance);
            return Err(
                Reason::Future.because(format!("{} is ahead of the clock by more than {tolerance}", timestamp(time)))
            );
        }
        if self.feed == Feed::Events && Some(time) < self.progress.sealed {
            if Some(time) >= self.progress.expired {
                self.refused.add(&self.plan, event, time);
            }
            let limit = spell(timing.revise_for);
            return Err(Reason::TooLate
                .because(format!("the pane of {} closed over {limit} ago (`revise_for`)", timestamp(time))));
        }
        self.summariser.add(event, origin(partition, offset, row));
        self.record_times.push(time);
        Ok(())
    }

    /// Notes that a partition has been read up to `next`. Call it after each record.
    #[inline]
    pub fn pass(&mut self, partition: i32, next: i64, wall: Millis) {
        let Some(Some(owned)) = self.partitions.get_mut(partition as usize) else { return };
        owned.bookmark.next = owned.bookmark.next.max(next);
        // A record has one vote, however many events it holds.
        let time = match self.record_times[..] {
            [] => return,
            [time] => time,
            ref mut times => *times.select_nth_unstable(times.len() / 2).1,
        };
        self.record_times.clear();

        let timing = &self.plan.monitor.timing;
        let overdue_after = time + timing.lateness + timing.revise_for;
        let clock = &mut owned.bookmark.clock;
        if let Some(level) = clock.level().filter(|&level| level > overdue_after) {
            if self.feed == Feed::Events && level - time < OLDEST_BACKFILL {
                self.backfill = Some(self.backfill.map_or(time, |oldest| oldest.min(time)));
            }
            // A backfill has no vote, or it would stop the clock of the live events beside it.
            if clock.certain() > Some(overdue_after) {
                return;
            }
        }
        clock.see(time);
        owned.active_at = wall;
        owned.idle_at = None;
        owned.has_news = true;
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
        self.progress.pause_after.is_some_and(|limit| bookmark.clock.certain() > Some(limit))
    }

    /// The records of the owned partitions that are still to be read.
    pub fn lag(&self, ends: &Ends) -> i64 {
        let behind = |mark: &Bookmark| Some(((*ends.offsets.get(mark.partition as usize)?)? - mark.next).max(0));
        self.bookmarks().filter_map(behind).sum()
    }

    /// The summaries since the last batch, with the state of every owned partition.
    pub fn batch(&mut self, ends: &Ends, wall: Millis) -> Batch {
        let mut losses = std::mem::take(&mut self.losses);
        losses.extend(self.refused.drain());
        let mut owned = Vec::new();
        let mut senders_clocks = Vec::new();
        for partition in self.partitions.iter_mut().flatten() {
            let report = partition.report(&self.plan, ends, wall);
            if std::mem::take(&mut partition.has_news) {
                senders_clocks.push(report.clock);
            }
            losses.extend(partition.take_loss(wall));
            owned.push(report);
        }
        let reports = Reports {
            feed: self.feed,
            owned,
            partitions: ends.offsets.len(),
            wall,
            topic_id: self.bookmarks().find_map(|bookmark| bookmark.topic_id),
            settings_hash: self.settings_hash,
        };
        let all_known: Option<Vec<Millis>> = senders_clocks.into_iter().collect();
        Batch {
            reports: Some(reports),
            losses,
            backfill: self.backfill.take(),
            clock: all_known.and_then(|clocks| clocks.into_iter().max()),
            ..self.summariser.drain()
        }
    }
}
