//! Membership of a consumer group, with rebalances as plain values.
//!
//! Rebalances are eager: all partitions are revoked, then some are assigned. The assignment is taken
//! up only when the stage knows where to start.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, ConsumerGroupMetadata};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, TopicPartitionList};

use super::batch::BatchConsumer;
use super::connection::{Complaints, Connection};

/// The partitions that a member has been given.
pub struct Assignment {
    pub partitions: Vec<i32>,
    /// Sent with every commit. Kafka refuses it once the group has moved on, which fences the member.
    pub generation: Arc<ConsumerGroupMetadata>,
}

pub enum Rebalance {
    Revoked,
    Assigned(Assignment),
}

/// A rebalance as the callback sees it, before the group's generation can be asked for.
enum Notice {
    Revoked,
    Assigned(Vec<i32>),
}

#[derive(Default)]
pub struct RebalanceListener {
    complaints: Complaints,
    latest: Mutex<Option<Notice>>,
    leaving: AtomicBool,
}

impl ClientContext for RebalanceListener {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.complaints.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.complaints.error(error, reason);
    }
}

impl ConsumerContext for RebalanceListener {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, kind: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        let is_leaving = self.leaving.load(Ordering::Relaxed);
        if kind == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS && !is_leaving {
            let numbers = partitions.elements().iter().map(|element| element.partition()).collect();
            *self.latest.lock() = Some(Notice::Assigned(numbers));
            return;
        }
        if let Err(error) = consumer.unassign() {
            tracing::debug!(%error, "cannot give up the partitions");
        }
        *self.latest.lock() = Some(Notice::Revoked);
    }
}

pub struct Member {
    pub inbox: BatchConsumer<RebalanceListener>,
}

impl Member {
    pub fn join(connection: &Connection, group: &str, topic: &str) -> anyhow::Result<Self> {
        let consumer: BaseConsumer<_> = connection.consumer(group).create_with_context(RebalanceListener::default())?;
        consumer.subscribe(&[topic])?;
        Ok(Self { inbox: BatchConsumer::new(consumer) })
    }

    /// Serves the group for up to `wait`. An assignment must be answered with `inbox.assign`.
    pub fn poll(&self, wait: Duration) -> anyhow::Result<Option<Rebalance>> {
        use RDKafkaErrorCode::{GroupAuthorizationFailed, TopicAuthorizationFailed};
        let consumer = self.inbox.consumer();
        match consumer.poll(wait) {
            Some(Ok(_)) => anyhow::bail!("a record came outside its batch"),
            Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => return Err(error.into()),
            Some(Err(error @ KafkaError::MessageConsumption(GroupAuthorizationFailed | TopicAuthorizationFailed))) => {
                return Err(error.into());
            }
            // librdkafka recovers from the rest by itself, and they have been logged.
            _ => {}
        }
        let latest = consumer.context().latest.lock().take();
        match latest {
            None => Ok(None),
            Some(Notice::Revoked) => Ok(Some(Rebalance::Revoked)),
            Some(Notice::Assigned(partitions)) => {
                let generation = consumer.group_metadata().context("the consumer has no group")?.into();
                Ok(Some(Rebalance::Assigned(Assignment { partitions, generation })))
            }
        }
    }
}

impl Drop for Member {
    /// Closing waits for any assignment to be answered.
    fn drop(&mut self) {
        self.inbox.consumer().context().leaving.store(true, Ordering::Relaxed);
        let _ = self.inbox.consumer().unassign();
    }
}
