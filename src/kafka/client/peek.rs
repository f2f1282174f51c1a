//! A look at a topic's newest committed records, which joins no group and changes nothing.

use std::ops::Range;
use std::time::{Duration, Instant};

use rdkafka::Offset;

use super::batch::{BatchConsumer, Delivery, Record};
use super::cluster::{Cluster, Edge};
use super::connection::Complaints;
use super::deadline::TimedClose;
use super::unreadable::end_of_batch;

const PATIENCE: Duration = Duration::from_secs(8);
const WAIT: Duration = Duration::from_millis(20);
/// The least that is wanted of each partition.
const LEAST: usize = 8;

/// Hands over about `most` of the newest committed records, taken evenly from the partitions.
///
/// A stretch of offsets may hold only aborted records. A partition that has given under half of its part is
/// therefore searched further back, in stretches that double.
pub fn peek(
    cluster: &Cluster,
    topic: &str,
    most: usize,
    mut each: impl FnMut(&Record) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let starts = cluster.offsets(topic, Edge::Start)?;
    let ends = cluster.stable_ends(topic)?;
    let mut searches = Vec::new();
    for (partition, (start, end)) in (0..).zip(starts.into_iter().zip(ends)) {
        if start < end {
            searches.push(Search { partition, start, stretch: end..end, next: end, found: 0 });
        }
    }
    let part = most.div_ceil(searches.len().max(1)).max(LEAST);

    let mut config = cluster.connection.consumer(&cluster.connection.names.reader());
    config.set("auto.offset.reset", "earliest").set("fetch.wait.max.ms", "20");
    let consumer = TimedClose::new(BatchConsumer::new(config.create_with_context(Complaints::default())?));
    let mut look = Look { cluster, topic, consumer, part, deadline: Instant::now() + PATIENCE };

    let mut depth = part as i64;
    for search in &mut searches {
        search.step_back(depth);
    }
    look.consumer.assign(topic, searches.iter().map(|search| (search.partition, Offset::Offset(search.next))))?;
    while !searches.is_empty() {
        look.read(&mut searches, &mut each)?;
        if Instant::now() >= look.deadline {
            break;
        }
        searches.retain(|search| search.found < part / 2 && search.stretch.start > search.start);
        depth = depth.saturating_mul(2);
        for search in &mut searches {
            search.step_back(depth);
            look.consumer.seek(topic, search.partition, search.next)?;
        }
    }
    Ok(())
}

/// How far back one partition has been read.
struct Search {
    partition: i32,
    start: i64,
    /// The offsets that are being read, and the next of them.
    stretch: Range<i64>,
    next: i64,
    found: usize,
}

impl Search {
    fn step_back(&mut self, depth: i64) {
        let end = self.stretch.start;
        self.stretch = self.start.max(end - depth)..end;
        self.next = self.stretch.start;
    }

    fn wants_more(&self, part: usize) -> bool {
        self.next < self.stretch.end && self.found < part
    }
}

struct Look<'a> {
    cluster: &'a Cluster,
    topic: &'a str,
    consumer: TimedClose<BatchConsumer<Complaints>>,
    /// How many records are wanted of each partition.
    part: usize,
    deadline: Instant,
}

impl Look<'_> {
    /// Reads the present stretch of each search.
    fn read(
        &mut self,
        searches: &mut [Search],
        each: &mut impl FnMut(&Record) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        while searches.iter().any(|search| search.wants_more(self.part)) && Instant::now() < self.deadline {
            let mut skips = Vec::new();
            self.consumer.consumer().poll(Duration::ZERO);
            self.consumer.drain(256, WAIT, |delivery| {
                let search = searches.iter_mut().find(|search| search.partition == delivery.partition());
                let Some(search) = search.filter(|search| search.wants_more(self.part)) else { return Ok(()) };
                let next = match delivery {
                    Delivery::Record(record) => {
                        if (search.next..search.stretch.end).contains(&record.offset) {
                            each(&record)?;
                            search.found += 1;
                        }
                        record.offset + 1
                    }
                    Delivery::End { next, .. } => next,
                    Delivery::Unreadable(batch) => {
                        let end = end_of_batch(self.cluster, self.topic, batch.partition, batch.offset)?;
                        skips.push((batch.partition, end.max(search.next)));
                        end
                    }
                };
                search.next = search.next.max(next);
                anyhow::Ok(())
            })?;
            for (partition, next) in skips {
                self.consumer.seek(self.topic, partition, next)?;
            }
        }
        Ok(())
    }
}
