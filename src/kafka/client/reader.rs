//! Reading a topic from given offsets, outside any group.

use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use rdkafka::Offset;

use super::batch::{BatchConsumer, Delivery, Record};
use super::cluster::{Cluster, Edge};
use super::connection::Complaints;
use super::deadline::TimedClose;

/// A crashed writer's open transaction holds a reader back for its time-out and the broker's sweep.
const STALL: Duration = Duration::from_secs(40);

pub struct Reader {
    consumer: TimedClose<BatchConsumer<Complaints>>,
    topic: String,
    /// By partition.
    next: Vec<i64>,
}

impl Reader {
    /// Reads the first partitions of a topic, each from its offset in `starts`.
    pub fn new(cluster: &Cluster, topic: &str, starts: Vec<i64>) -> anyhow::Result<Self> {
        let mut config = cluster.connection.consumer(&cluster.connection.names.reader());
        // A compacted topic may lose its first segment while it is being opened.
        config.set("auto.offset.reset", "earliest");
        let consumer = BatchConsumer::new(config.create_with_context(Complaints::default())?);
        consumer.assign(topic, (0..).zip(starts.iter().map(|&start| Offset::Offset(start))))?;
        Ok(Self { consumer: TimedClose::new(consumer), topic: topic.into(), next: starts })
    }

    /// Reads partition 0 of a topic from its start.
    pub fn whole(cluster: &Cluster, topic: &str) -> anyhow::Result<Self> {
        Self::new(cluster, topic, cluster.offsets(topic, Edge::Start)?.into_iter().take(1).collect())
    }

    /// Hands over the records that come within `wait`. Returns whether there was any news.
    pub fn poll(
        &mut self,
        wait: Duration,
        mut each: impl FnMut(&Record) -> anyhow::Result<()>,
    ) -> anyhow::Result<bool> {
        self.consumer.consumer().poll(Duration::ZERO);
        let delivered = self.consumer.drain(256, wait, |delivery| {
            match delivery {
                Delivery::Record(record) => {
                    each(&record)?;
                    self.next[record.partition as usize] = record.offset + 1;
                }
                Delivery::End { partition, next } => self.next[partition as usize] = next,
                Delivery::Unreadable(batch) => bail!("the topic {}: {batch}", self.topic),
            }
            anyhow::Ok(())
        })?;
        Ok(delivered > 0)
    }

    /// Whether every partition has been read up to its offset in `ends`.
    fn has_reached(&self, ends: &[i64]) -> bool {
        self.next.iter().zip(ends).all(|(next, end)| next >= end)
    }

    /// Hands over every record up to the topic's true end, waiting out any open transaction.
    pub fn catch_up(
        &mut self,
        cluster: &Cluster,
        mut each: impl FnMut(&Record) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let ends = cluster.offsets(&self.topic, Edge::End)?;
        let mut moved = Instant::now();
        while !self.has_reached(&ends) {
            if self.poll(Duration::from_millis(10), &mut each)? {
                moved = Instant::now();
            }
            ensure!(moved.elapsed() < STALL, "the topic {} cannot be read to its end", self.topic);
        }
        Ok(())
    }
}
