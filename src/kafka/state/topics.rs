//! The topics that priorwatch writes: making those that are missing, and vetting those that exist.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use futures_executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::error::RDKafkaErrorCode;

use crate::kafka::client::cluster::Cluster;
use crate::kafka::client::connection::{Complaints, TIMEOUT};
use crate::kafka::client::names::Names;
use crate::kafka::client::transaction::Transactor;
use crate::mistake;

const WEEK: &str = "604800000";
const QUARTER: &str = "7776000000";
/// The replicas of each topic, on a cluster that has as many brokers.
const REPLICATION: i32 = 3;
/// Where Kafka keeps its transactions.
const TRANSACTION_LOG: &str = "__transaction_state";

/// A topic of one partition, and its settings.
#[derive(Clone, Debug)]
pub struct Topic {
    pub name: String,
    pub settings: Vec<(&'static str, &'static str)>,
}

impl Topic {
    fn cleanup_policy(&self) -> Option<&'static str> {
        let setting = self.settings.iter().find(|(name, _)| *name == "cleanup.policy");
        setting.map(|&(_, policy)| policy)
    }
}

/// Every topic that a monitor writes.
pub fn needed(names: &Names, monitor: &str) -> Vec<Topic> {
    let topic = |name, settings: &[_]| Topic { name, settings: settings.into() };
    let results = [("cleanup.policy", "compact,delete"), ("retention.ms", QUARTER), ("segment.ms", "86400000")];
    // The open segment is never compacted, so small ones keep a restore short.
    let state = |bytes| {
        [
            ("cleanup.policy", "compact"),
            ("segment.bytes", bytes),
            ("segment.ms", "3600000"),
            ("delete.retention.ms", "3600000"),
        ]
    };
    vec![
        topic(names.trend(), &results),
        topic(names.shifts(), &results),
        topic(
            names.rejected(),
            &[("cleanup.policy", "delete"), ("retention.ms", WEEK), ("retention.bytes", "1073741824")],
        ),
        topic(names.panes(monitor), &[("cleanup.policy", "delete"), ("retention.ms", WEEK), ("retention.bytes", "-1")]),
        topic(names.state(monitor), &state("33554432")),
        topic(names.control(monitor), &state("1048576")),
    ]
}

/// The topics that do not exist yet. It fails if one that exists would lose state.
pub fn missing(cluster: &Cluster, monitor: &str) -> anyhow::Result<Vec<Topic>> {
    let mut missing = Vec::new();
    let mut present = Vec::new();
    for topic in needed(&cluster.connection.names, monitor) {
        match cluster.partitions(&topic.name)? {
            Some(_) => present.push(topic),
            None => missing.push(topic),
        }
    }
    if !cluster.connection.embedded {
        vet(cluster, &present)?;
    }
    Ok(missing)
}

/// Without the right to describe a topic's settings, it is taken on trust.
fn vet(cluster: &Cluster, topics: &[Topic]) -> anyhow::Result<()> {
    // How long results are kept is their readers' choice.
    let strict: Vec<_> = topics.iter().filter(|topic| topic.cleanup_policy() != Some("compact,delete")).collect();
    let asked: Vec<_> = strict.iter().map(|topic| ResourceSpecifier::Topic(&topic.name)).collect();
    if asked.is_empty() {
        return Ok(());
    }
    let described = block_on(admin(cluster)?.describe_configs(&asked, &options())).unwrap_or_default();
    for (topic, described) in strict.into_iter().zip(described) {
        let found = described.ok().and_then(|described| described.get("cleanup.policy")?.value.clone());
        if let Some(found) = found
            && let Some(wanted) = topic.cleanup_policy()
            && found != wanted
        {
            let name = &topic.name;
            bail!(mistake!(
                "the topic {name} has cleanup.policy={found}, which would lose its records; set it to {wanted}"
            ));
        }
    }
    Ok(())
}

/// Makes the topics that a monitor lacks.
pub fn ensure(cluster: &Cluster, monitor: &str) -> anyhow::Result<()> {
    let missing = missing(cluster, monitor)?;
    if missing.is_empty() {
        return Ok(());
    }
    // Kafka starts no transaction until enough brokers for its own log have joined. A new cluster is waited for so.
    Transactor::new(&cluster.connection, &cluster.connection.names.own(monitor, "topics"), "")?;
    make(cluster, &missing)
}

/// Makes topics, unless they have come to exist, and waits until they can be seen.
pub fn make(cluster: &Cluster, missing: &[Topic]) -> anyhow::Result<()> {
    let admin = admin(cluster)?;
    let replications = replications(cluster)?;
    for topic in missing {
        make_one(cluster, &admin, topic, replications.clone())?;
    }
    let began = Instant::now();
    for topic in missing {
        while cluster.partitions(&topic.name)?.is_none() {
            ensure!(began.elapsed() < TIMEOUT, "the new topic {} has not appeared", topic.name);
            std::thread::sleep(Duration::from_millis(50));
        }
    }
    Ok(())
}

/// The numbers of replicas that will do.
///
/// The brokers that answer are not all the brokers: Kafka also places replicas on those that are away. So the most
/// is asked for first, and never fewer than the cluster is known to have brokers.
fn replications(cluster: &Cluster) -> anyhow::Result<RangeInclusive<i32>> {
    if let Some(stated) = cluster.connection.replication {
        return Ok(stated..=stated);
    }
    let known_brokers = cluster.brokers()?.max(cluster.replicas(TRANSACTION_LOG)?.unwrap_or(1));
    Ok(REPLICATION.min(known_brokers as i32)..=REPLICATION)
}

fn make_one(
    cluster: &Cluster,
    admin: &AdminClient<Complaints>,
    topic: &Topic,
    replications: RangeInclusive<i32>,
) -> anyhow::Result<()> {
    use RDKafkaErrorCode::{
        InvalidReplicationFactor, NotController, RequestTimedOut, ThrottlingQuotaExceeded, TopicAlreadyExists,
    };
    let name = &topic.name;
    let message_bytes = cluster.connection.stated_message_bytes().map(|bytes| bytes.to_string());
    for replication in replications.clone().rev() {
        let mut request = NewTopic::new(name, 1, TopicReplication::Fixed(replication));
        request = request.set("min.insync.replicas", if replication >= 3 { "2" } else { "1" });
        for (setting, value) in &topic.settings {
            request = request.set(setting, value);
        }
        if let Some(bytes) = &message_bytes
            && *name == cluster.connection.names.trend()
        {
            request = request.set("max.message.bytes", bytes);
        }

        let outcome = block_on(admin.create_topics([&request], &options()))?.pop();
        match outcome.context("Kafka did not say whether it made a topic")? {
            Ok(_) => {
                tracing::info!(topic = name, replication, "made a topic");
                return Ok(());
            }
            Err((_, TopicAlreadyExists)) => return Ok(()),
            Err((_, InvalidReplicationFactor)) => {}
            Err((_, error @ (NotController | RequestTimedOut | ThrottlingQuotaExceeded))) => {
                bail!("cannot make the topic {name} yet: {error}")
            }
            Err((_, error)) => bail!(mistake!(
                "cannot make the topic {name}: {error}. Grant the right, or make the topics that `priorwatch check` lists"
            )),
        }
    }
    let least = replications.start();
    bail!(
        "cannot make the topic {name} with {least} replicas until more brokers are up, or `kafka.replication` is lower"
    )
}

fn admin(cluster: &Cluster) -> anyhow::Result<AdminClient<Complaints>> {
    cluster.connection.client().create_with_context(Complaints::default()).context("cannot make an admin client")
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(TIMEOUT)).operation_timeout(Some(TIMEOUT))
}
