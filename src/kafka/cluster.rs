//! Questions to the cluster: which topics exist, where their partitions begin and end, who is in a group.

use std::time::Duration;

use anyhow::{Context, anyhow};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::connection::{Complaints, Connection, TIMEOUT};
use crate::mistake;
use crate::model::time::Millis;

impl ConsumerContext for Complaints {}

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
    client: BaseConsumer<Complaints>,
}

impl Cluster {
    /// Makes a client. Nothing is asked of Kafka yet.
    pub fn new(connection: Connection) -> anyhow::Result<Self> {
        // Under read_committed the end of a partition would be its last stable offset.
        let client =
            connection.client().set("isolation.level", "read_uncommitted").create_with_context(Complaints::default());
        Ok(Self { client: client.map_err(|error| mistake!("kafka.properties: {error}"))?, connection })
    }

    /// How many brokers there are. It fails with the cause if none answers.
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
        (0..partitions as i32).try_for_each(|partition| list.add_partition_offset(topic, partition, wanted))?;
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
        let found = self.try_offsets(topic, partitions, edge)?.into_iter().enumerate();
        let offsets: Option<_> = found.map(|(partition, offset)| offset.or(ends.get(partition).copied())).collect();
        offsets.with_context(|| format!("a partition of {topic} has no leader"))
    }

    /// How many members a group has.
    pub fn members(&self, group: &str) -> anyhow::Result<usize> {
        let groups = self.explained(self.client.fetch_group_list(Some(group), TIMEOUT))?;
        Ok(groups.groups().iter().map(|group| group.members().len()).sum())
    }

    /// Serves the client's events, and adds the connection's last complaint to a failure.
    fn explained<T>(&self, result: Result<T, KafkaError>) -> anyhow::Result<T> {
        for _ in 0..if result.is_ok() { 4 } else { 1_000 } {
            self.client.poll(Duration::ZERO);
        }
        result.map_err(|error| {
            let cause = self.client.context().last().unwrap_or_else(|| error.to_string());
            anyhow!("Kafka at {} does not answer: {cause}", self.connection.brokers)
        })
    }
}
