//! Writing records and offsets as one: all of them, or none.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::{DeliveryResult, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer, ProducerContext};
use rdkafka::{ClientContext, Message, TopicPartitionList};

use super::connection::{Complaints, Connection, TIMEOUT};
use super::deadline::within;

/// A large transaction waits for Kafka after this many bytes, so that it is never in memory whole.
const QUEUED_BYTES: usize = 4 << 20;

/// A record to write. It is stamped when it is produced, so retention counts from then.
#[derive(Debug, Default)]
pub struct Outgoing<'a> {
    pub topic: &'a str,
    /// `None` leaves it to the key.
    pub partition: Option<i32>,
    pub key: Option<Vec<u8>>,
    /// `None` is a tombstone.
    pub value: Option<Vec<u8>>,
    pub headers: Option<OwnedHeaders>,
}

impl<'a> Outgoing<'a> {
    /// A result for users, in whichever partition its key falls.
    pub fn result(topic: &'a str, key: String, value: &impl serde::Serialize) -> serde_json::Result<Self> {
        Ok(Self { topic, key: Some(key.into()), value: Some(serde_json::to_vec(value)?), ..Self::default() })
    }

    /// One of priorwatch's own records, which all live in partition 0.
    pub fn own(topic: &'a str, key: Option<&str>, value: Option<Vec<u8>>) -> Self {
        Self { topic, partition: Some(0), key: key.map(Vec::from), value, headers: None }
    }
}

#[derive(Default)]
struct Deliveries {
    complaints: Complaints,
    watched: String,
    /// The offset after the last record that reached the watched topic.
    next: AtomicI64,
    failure: Mutex<Option<String>>,
}

impl ClientContext for Deliveries {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.complaints.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.complaints.error(error, reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        match result {
            Ok(record) if record.topic() == self.watched => {
                self.next.fetch_max(record.offset() + 1, Ordering::Relaxed);
            }
            Ok(_) => {}
            Err((error, record)) => {
                self.failure.lock().get_or_insert_with(|| format!("writing to {}: {error}", record.topic()));
            }
        }
    }
}

/// A group's offsets, and the generation of the member that commits them.
pub type Offsets = (TopicPartitionList, Arc<ConsumerGroupMetadata>);

pub struct Transactor {
    producer: Arc<BaseProducer<Deliveries>>,
}

impl Transactor {
    /// Fences every earlier producer with this id, and aborts what it left open.
    pub fn new(connection: &Connection, id: &str, watched: &str) -> anyhow::Result<Self> {
        let deliveries = Deliveries { watched: watched.into(), ..Deliveries::default() };
        let producer: BaseProducer<_> = connection.producer(id).create_with_context(deliveries)?;
        retried(|| producer.init_transactions(TIMEOUT))
            .with_context(|| format!("cannot take the transactional id {id}"))?;
        Ok(Self { producer: producer.into() })
    }

    /// The offset after the last record written to the watched topic.
    pub fn written(&self) -> i64 {
        self.producer.context().next.load(Ordering::Relaxed)
    }

    /// Commits the records with a group's offsets. After a failure, the transactor must be dropped.
    ///
    /// Only the offsets make Kafka check that the member is still in its group, so a stage always sends them.
    pub fn commit<'a>(
        &self,
        records: impl IntoIterator<Item = Outgoing<'a>>,
        offsets: Option<Offsets>,
    ) -> anyhow::Result<()> {
        let outcome = self.attempt(records, offsets);
        if outcome.is_err() {
            // Aborting frees the readers at once. If it fails too, the broker aborts at the time-out.
            self.producer.purge(rdkafka::producer::PurgeConfig::default().queue());
            self.producer.poll(Duration::from_millis(50));
            let _ = self.producer.abort_transaction(TIMEOUT / 5);
        }
        outcome
    }

    fn attempt<'a>(
        &self,
        records: impl IntoIterator<Item = Outgoing<'a>>,
        offsets: Option<Offsets>,
    ) -> anyhow::Result<()> {
        let producer = &self.producer;
        let mut queued = 0;
        producer.begin_transaction()?;
        for Outgoing { topic, partition, key, value, headers } in records {
            let record =
                BaseRecord { partition, key: key.as_ref(), payload: value.as_ref(), headers, ..BaseRecord::to(topic) };
            producer.send(record).map_err(|(error, _)| error).with_context(|| format!("writing to {topic}"))?;
            queued += value.map_or(0, |value| value.len());
            if queued > QUEUED_BYTES {
                self.deliver()?;
                queued = 0;
            }
        }
        if let Some((offsets, generation)) = offsets {
            // If a broker restarts during this call, librdkafka can lose it and wait past any time-out.
            let producer = producer.clone();
            let send = move || retried(|| producer.send_offsets_to_transaction(&offsets, &generation, TIMEOUT));
            within(TIMEOUT + TIMEOUT / 5, send).context("Kafka did not take the offsets in time")??;
        }
        self.deliver()?;
        Ok(retried(|| producer.commit_transaction(TIMEOUT))?)
    }

    /// Waits for what has been sent. rdkafka's own flush looks only ten times a second.
    fn deliver(&self) -> anyhow::Result<()> {
        let producer = &self.producer;
        let began = Instant::now();
        while let before @ 1.. = producer.in_flight_count() {
            ensure!(began.elapsed() < 2 * TIMEOUT, "Kafka did not take the records in time");
            producer.poll(Duration::ZERO);
            if producer.in_flight_count() == before {
                std::thread::sleep(Duration::from_millis(2));
            }
        }
        match producer.context().failure.lock().take() {
            Some(failure) => Err(anyhow!(failure)),
            None => Ok(()),
        }
    }
}

/// Calls once more if Kafka says that the same call may succeed.
fn retried(call: impl Fn() -> KafkaResult<()>) -> KafkaResult<()> {
    call().or_else(|error| match &error {
        KafkaError::Transaction(cause) if cause.is_retriable() => call(),
        _ => Err(error),
    })
}
