//! Back-pressure on ingest: from the estimate stage as a whole, and partition by partition.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::{Offset, TopicPartitionList};

use super::connection::TIMEOUT;
use super::member::Member;
use crate::engine::ingest::IngestStage;

/// Ingest waits when this many bytes of its summaries are unread, until half are left.
const UNREAD_BYTES: usize = 16 << 20;
/// It also waits when the oldest is this old, long before the panes topic would drop it.
const UNREAD_AGE: Duration = Duration::from_secs(3_600);
/// How long a partition waits for the schema registry before its record is tried again.
const REGISTRY_PAUSE: Duration = Duration::from_secs(2);

/// The batches that the estimate stage has yet to read.
#[derive(Debug, Default)]
pub struct Unread {
    /// The offset after each, its size, and when it was written.
    batches: VecDeque<(i64, usize, Instant)>,
    bytes: usize,
    waiting: bool,
}

impl Unread {
    pub fn wrote(&mut self, next: i64, bytes: usize) {
        self.batches.push_back((next, bytes, Instant::now()));
        self.bytes += bytes;
    }

    /// Whether ingest should wait, now that the estimate stage has read up to `position`.
    pub fn is_too_much(&mut self, position: i64) -> bool {
        while let Some(&(_, bytes, _)) = self.batches.front().filter(|batch| batch.0 <= position) {
            self.bytes -= bytes;
            self.batches.pop_front();
        }
        let stale = self.batches.front().is_some_and(|batch| batch.2.elapsed() > UNREAD_AGE);
        self.waiting = stale || self.bytes > if self.waiting { UNREAD_BYTES / 2 } else { UNREAD_BYTES };
        self.waiting
    }
}

/// The partitions that are not being read.
#[derive(Debug, Default)]
pub struct Paused {
    paused: BTreeSet<i32>,
    /// Those whose next record needs the schema registry, and since when.
    blocked: BTreeSet<i32>,
    blocked_at: Option<Instant>,
}

impl Paused {
    /// Holds a partition at its next record for a while.
    pub fn block(&mut self, partition: i32) {
        self.blocked.insert(partition);
        self.blocked_at.get_or_insert_with(Instant::now);
    }

    /// Whether what a partition delivers now must be passed over. It is fetched again on resuming.
    #[inline]
    pub fn holds(&self, partition: i32) -> bool {
        self.blocked.contains(&partition) || self.paused.contains(&partition)
    }

    pub fn count(&self) -> usize {
        self.paused.len()
    }

    /// Pauses the partitions that are blocked or far ahead, and resumes the others.
    pub fn adjust(&mut self, member: &Member, topic: &str, stage: &IngestStage) -> anyhow::Result<()> {
        let (mut pause, mut resume) = (None, None);
        let retry = self.blocked_at.is_some_and(|at| at.elapsed() > REGISTRY_PAUSE);
        for bookmark in stage.bookmarks() {
            let (partition, is_paused) = (bookmark.partition, self.paused.contains(&bookmark.partition));
            if retry && is_paused {
                self.blocked.remove(&partition);
            }
            let list = match (is_paused, self.blocked.contains(&partition) || stage.is_ahead(bookmark)) {
                (false, true) if self.paused.insert(partition) => &mut pause,
                (true, false) if self.paused.remove(&partition) => &mut resume,
                _ => continue,
            };
            list.get_or_insert_with(TopicPartitionList::new).add_partition_offset(
                topic,
                partition,
                Offset::Offset(bookmark.next),
            )?;
        }
        self.blocked_at = self.blocked_at.filter(|_| !self.blocked.is_empty());

        let consumer = member.inbox.consumer();
        pause.map_or(Ok(()), |list| consumer.pause(&list))?;
        if let Some(list) = resume {
            // librdkafka would go on after the last record that it handed over, not the last that counted.
            consumer.resume(&list)?;
            consumer.seek_partitions(list, TIMEOUT)?.elements().iter().try_for_each(|sought| sought.error())?;
        }
        Ok(())
    }
}
