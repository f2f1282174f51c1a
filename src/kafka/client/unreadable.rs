//! Finds how far a batch that cannot be read reaches, so that no record beyond it is lost.
//!
//! librdkafka says only where such a batch begins. A fetch from any offset inside it fails in the same way, so
//! its end is found by an exponential search, in about 2 log₂ n fetches for n records.

use std::time::{Duration, Instant};

use anyhow::bail;
use rdkafka::Offset;

use super::batch::{BatchConsumer, Delivery};
use super::cluster::{Cluster, Edge};
use super::connection::{Complaints, TIMEOUT};
use super::deadline::TimedClose;

const WAIT: Duration = Duration::from_millis(10);

/// The offset after the batch that could not be read at `first`. It is `first` if a fetch of that batch alone works.
pub fn end_of_batch(cluster: &Cluster, topic: &str, partition: i32, first: i64) -> anyhow::Result<i64> {
    let mut probe = Probe::new(cluster, topic, partition, first)?;
    if probe.next_unreadable()? != Some(first) {
        return Ok(first);
    }
    let Some(&end) = cluster.offsets(topic, Edge::End)?.get(partition as usize) else {
        bail!("{topic} no longer has a partition {partition}");
    };

    let mut inside = first;
    let mut beyond = end;
    let mut stride = 1;
    while inside + 1 < beyond {
        let offset = inside + stride.min((beyond - inside) / 2);
        probe.consumer.seek(topic, partition, offset)?;
        if probe.next_unreadable()? == Some(first) {
            inside = offset;
            stride *= 2;
        } else {
            beyond = offset;
        }
    }
    Ok(inside + 1)
}

/// A consumer that fetches one batch at a time.
struct Probe<'a> {
    consumer: TimedClose<BatchConsumer<Complaints>>,
    topic: &'a str,
    partition: i32,
}

impl<'a> Probe<'a> {
    fn new(cluster: &Cluster, topic: &'a str, partition: i32, offset: i64) -> anyhow::Result<Self> {
        let mut config = cluster.connection.consumer(&cluster.connection.names.reader());
        // An open transaction would leave a fetch without an answer.
        config.set("isolation.level", "read_uncommitted");
        config.set("max.partition.fetch.bytes", "1").set("queued.min.messages", "1");
        config.set("fetch.wait.max.ms", "10").set("fetch.error.backoff.ms", "100");
        let consumer = BatchConsumer::new(config.create_with_context(Complaints::default())?);
        consumer.assign(topic, [(partition, Offset::Offset(offset))])?;
        Ok(Self { consumer: TimedClose::new(consumer), topic, partition })
    }

    /// Where the next batch begins, if it cannot be read.
    fn next_unreadable(&mut self) -> anyhow::Result<Option<i64>> {
        let began = Instant::now();
        while began.elapsed() < TIMEOUT {
            let mut unreadable = None;
            let delivered = self.consumer.drain(1, WAIT, |delivery| {
                if let Delivery::Unreadable(batch) = delivery {
                    unreadable = Some(batch.offset);
                }
                anyhow::Ok(())
            })?;
            if delivered > 0 {
                return Ok(unreadable);
            }
        }
        bail!("Kafka did not answer a fetch of partition {} of {}", self.partition, self.topic)
    }
}
