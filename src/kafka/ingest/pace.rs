//! Back-pressure on ingest: from the estimate stage as a whole, and partition by partition.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::{Offset, TopicPartitionList};

use crate::engine::ingest::{Bookmark, IngestStage};
use crate::kafka::client::connection::TIMEOUT;
use crate::kafka::client::member::Member;

/// Ingest waits when this many bytes of its summaries are unread, until half are left.
const UNREAD_BYTES: usize = 16 << 20;
/// It also waits when the oldest is this old, long before the panes topic would drop it.
const UNREAD_AGE: Duration = Duration::from_secs(3_600);
/// How long a partition waits for the schema registry before its record is tried again.
const REGISTRY_PAUSE: Duration = Duration::from_secs(2);

/// The batches that the estimate stage has yet to read.
#[derive(Debug, Default)]
pub struct Unread {
    batches: VecDeque<Written>,
    bytes: usize,
    waiting: bool,
}

#[derive(Debug)]
struct Written {
    /// The offset after the batch.
    next: i64,
    bytes: usize,
    at: Instant,
}

impl Unread {
    pub fn wrote(&mut self, next: i64, bytes: usize) {
        self.batches.push_back(Written { next, bytes, at: Instant::now() });
        self.bytes += bytes;
    }

    /// Whether ingest should wait, now that the estimate stage has read up to `position`.
    pub fn is_too_much(&mut self, position: i64) -> bool {
        while let Some(batch) = self.batches.front().filter(|batch| batch.next <= position) {
            self.bytes -= batch.bytes;
            self.batches.pop_front();
        }
        let is_stale = self.batches.front().is_some_and(|batch| batch.at.elapsed() > UNREAD_AGE);
        let limit = if self.waiting { UNREAD_BYTES / 2 } else { UNREAD_BYTES };
        self.waiting = is_stale || self.bytes > limit;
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
    /// Those that must be fetched again from their bookmarks.
    misplaced: BTreeSet<i32>,
}

impl Paused {
    /// Holds a partition at its next record for a while.
    pub fn block(&mut self, partition: i32) {
        self.blocked.insert(partition);
        self.blocked_at.get_or_insert_with(Instant::now);
    }

    /// Has a partition fetched again from its bookmark.
    pub fn refetch(&mut self, partition: i32) {
        self.misplaced.insert(partition);
    }

    /// Whether what a partition delivers now must be passed over. It is fetched again on resuming.
    #[inline]
    pub fn holds(&self, partition: i32) -> bool {
        self.blocked.contains(&partition) || self.paused.contains(&partition) || self.misplaced.contains(&partition)
    }

    pub fn count(&self) -> usize {
        self.paused.len()
    }

    /// Pauses the partitions that are blocked or far ahead, and resumes the others.
    pub fn adjust(&mut self, member: &Member, topic: &str, stage: &IngestStage) -> anyhow::Result<()> {
        let mut pause = Vec::new();
        let mut resume = Vec::new();
        let is_time_to_retry = self.blocked_at.is_some_and(|at| at.elapsed() > REGISTRY_PAUSE);
        for bookmark in stage.bookmarks() {
            let partition = bookmark.partition;
            let is_paused = self.paused.contains(&partition);
            if is_time_to_retry && is_paused {
                self.blocked.remove(&partition);
            }
            let is_misplaced = self.misplaced.remove(&partition);
            let must_wait = self.blocked.contains(&partition) || stage.is_ahead(bookmark);
            if must_wait && !is_paused {
                self.paused.insert(partition);
                pause.push(bookmark);
            } else if !must_wait && (is_paused || is_misplaced) {
                self.paused.remove(&partition);
                resume.push(bookmark);
            }
        }
        if self.blocked.is_empty() {
            self.blocked_at = None;
        }

        let consumer = member.inbox.consumer();
        if !pause.is_empty() {
            consumer.pause(&list(topic, &pause))?;
        }
        if !resume.is_empty() {
            // librdkafka would go on after the last record that it handed over, not the last that counted.
            let resume = list(topic, &resume);
            consumer.resume(&resume)?;
            for sought in consumer.seek_partitions(resume, TIMEOUT)?.elements() {
                sought.error()?;
            }
        }
        Ok(())
    }
}

fn list(topic: &str, bookmarks: &[&Bookmark]) -> TopicPartitionList {
    bookmarks.iter().map(|bookmark| (topic.to_owned(), bookmark.partition, Offset::Offset(bookmark.next))).collect()
}
