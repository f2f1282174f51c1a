//! Questions to the cluster: which topics exist, where their partitions begin and end, who is in a group.

use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::connection::{Complaints, Connection, TIMEOUT};
use super::deadline::TimedClose;
use super::describe;
use crate::mistake;
use crate::model::time::Millis;

/// How long one broker may take to name a topic's id, before another is asked.
const DESCRIBING: Duration = Duration::from_secs(2);

/// A place in a partition.
#[derive(Clone, Copy, Debug)]
pub enum Edge {
    Start,
    /// The true end, which is past any open transaction.
    End,
    /// The first record stamped at or after an instant, or the end if there is none.
    At(Millis),
}

pub struct Cluster {
    pub connection: Connection,
    client: TimedClose<BaseConsumer<Complaints>>,
}

impl Cluster {
    /// Makes a client. Nothing is asked of Kafka yet.
    pub fn new(connection: Connection) -> anyhow::Result<Self> {
        // Under read_committed the end of a partition would be its last stable offset.
        Self::with_isolation(connection, "read_uncommitted")
    }

    fn with_isolation(connection: Connection, level: &str) -> anyhow::Result<Self> {
        let client = connection.client().set("isolation.level", level).create_with_context(Complaints::default());
        let client = client.map_err(|error| mistake!("kafka.properties: {error}"))?;
        Ok(Self { client: TimedClose::new(client), connection })
    }

    /// How many brokers are up. It fails with the cause if none answers.
    pub fn brokers(&self) -> anyhow::Result<usize> {
        let metadata = self.client.fetch_metadata(Some(&self.connection.names.trend()), TIMEOUT / 2);
        Ok(self.explained(metadata)?.brokers().len())
    }

    /// How many partitions a topic has, or `None` if it does not exist.
    pub fn partitions(&self, topic: &str) -> anyhow::Result<Option<usize>> {
        let metadata = self.explained(self.client.fetch_metadata(Some(topic), TIMEOUT))?;
        let Some(found) = metadata.topics().first() else { return Ok(None) };
        match found.error().map(RDKafkaErrorCode::from) {
            None => Ok(Some(found.partitions().len())),
            Some(RDKafkaErrorCode::UnknownTopicOrPartition | RDKafkaErrorCode::UnknownTopic) => Ok(None),
            Some(error) => Err(anyhow!("the topic {topic}: {error}")),
        }
    }

    /// How many replicas a topic has, on brokers that are up or not. `None` if the topic cannot be seen.
    pub fn replicas(&self, topic: &str) -> anyhow::Result<Option<usize>> {
        let metadata = self.explained(self.client.fetch_metadata(Some(topic), TIMEOUT))?;
        let partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
        Ok(partitions.map(|partition| partition.replicas().len()).max())
    }

    /// The id of a topic that must exist. One that is made again has another. `None` before Kafka 2.8.
    pub fn topic_id(&self, topic: &str) -> anyhow::Result<Option<u128>> {
        if self.connection.embedded {
            return Ok(None);
        }
        let began = Instant::now();
        loop {
            match describe::topic_id(self.client.client(), topic, DESCRIBING) {
                Ok(0) => return Ok(None),
                Ok(id) => return Ok(Some(id)),
                Err(code) if began.elapsed() >= TIMEOUT => return self.explained(Err(KafkaError::AdminOp(code))),
                // This fails if the topic is gone, and otherwise learns which brokers are left.
                Err(_) => self.require(topic)?,
            };
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// How many partitions a topic has that must exist.
    pub fn require(&self, topic: &str) -> anyhow::Result<usize> {
        self.partitions(topic)?
            .with_context(|| format!("the topic {topic} does not exist; create it, or correct its name"))
    }

    /// The offset at an edge of each of a topic's first `partitions`, where its leader answers.
    pub fn try_offsets(&self, topic: &str, partitions: usize, edge: Edge) -> anyhow::Result<Vec<Option<i64>>> {
        let wanted = match edge {
            Edge::Start => Offset::Beginning,
            Edge::End => Offset::End,
            Edge::At(instant) => Offset::Offset(instant.max(0)),
        };
        let mut list = TopicPartitionList::new();
        for partition in 0..partitions as i32 {
            list.add_partition_offset(topic, partition, wanted)?;
        }
        let answers = self.explained(self.client.offsets_for_times(list, TIMEOUT))?;
        let mut offsets = vec![None; partitions];
        for answer in answers.elements().iter().filter(|answer| answer.error().is_ok()) {
            if let Offset::Offset(offset) = answer.offset() {
                offsets[answer.partition() as usize] = Some(offset);
            }
        }
        Ok(offsets)
    }

    /// The offset at an edge of every partition of a topic.
    pub fn offsets(&self, topic: &str, edge: Edge) -> anyhow::Result<Vec<i64>> {
        let partitions = self.require(topic)?;
        // The ends are asked for first, so that a record that arrives in between is not passed over.
        let ends = if matches!(edge, Edge::At(_)) { self.offsets(topic, Edge::End)? } else { Vec::new() };
        let mut offsets = Vec::new();
        for (partition, found) in self.try_offsets(topic, partitions, edge)?.into_iter().enumerate() {
            let offset = found.or(ends.get(partition).copied());
            offsets.push(offset.with_context(|| format!("a partition of {topic} has no leader"))?);
        }
        Ok(offsets)
    }

    /// Where the committed records of every partition end, which is before any open transaction.
    pub fn stable_ends(&self, topic: &str) -> anyhow::Result<Vec<i64>> {
        Self::with_isolation(self.connection.clone(), "read_committed")?.offsets(topic, Edge::End)
    }

    /// How many members a group has.
    pub fn members(&self, group: &str) -> anyhow::Result<usize> {
        let groups = self.explained(self.client.fetch_group_list(Some(group), TIMEOUT))?;
        Ok(groups.groups().iter().map(|group| group.members().len()).sum())
    }

    /// Serves the client's events, and adds the connection's last complaint to a failure.
    fn explained<T>(&self, result: Result<T, KafkaError>) -> anyhow::Result<T> {
        let events = if result.is_ok() { 4 } else { 1_000 };
        for _ in 0..events {
            self.client.poll(Duration::ZERO);
        }
        result.map_err(|error| {
            let cause = self.client.context().last().unwrap_or_else(|| error.to_string());
            anyhow!("Kafka at {} does not answer: {cause}", self.connection.brokers)
        })
    }
}
