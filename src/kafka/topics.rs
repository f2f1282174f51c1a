//! The topics that priorwatch writes: making those that are missing, and vetting those that exist.

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use futures_executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::error::RDKafkaErrorCode;

use super::cluster::Cluster;
use super::connection::{Complaints, TIMEOUT};
use super::names::Names;
use crate::mistake;

const WEEK: &str = "604800000";
const QUARTER: &str = "7776000000";

/// A topic of one partition, and its settings.
#[derive(Clone, Debug)]
pub struct Topic {
    pub name: String,
    pub settings: Vec<(&'static str, &'static str)>,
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
    let (mut missing, mut present) = (Vec::new(), Vec::new());
    for topic in needed(&cluster.connection.names, monitor) {
        if cluster.partitions(&topic.name)?.is_some() { &mut present } else { &mut missing }.push(topic);
    }
    if !cluster.connection.embedded {
        vet(cluster, &present)?;
    }
    Ok(missing)
}

/// Without the right to describe a topic's settings, it is taken on trust.
fn vet(cluster: &Cluster, topics: &[Topic]) -> anyhow::Result<()> {
    let policy = |topic: &Topic| topic.settings[0].1;
    let strict: Vec<_> = topics.iter().filter(|topic| policy(topic) != "compact,delete").collect();
    let asked: Vec<_> = strict.iter().map(|topic| ResourceSpecifier::Topic(&topic.name)).collect();
    if asked.is_empty() {
        return Ok(());
    }
    let described = block_on(admin(cluster)?.describe_configs(&asked, &options())).unwrap_or_default();
    for (topic, described) in strict.into_iter().zip(described) {
        let found = described.ok().and_then(|described| described.get("cleanup.policy")?.value.clone());
        if let Some(found) = found.filter(|found| found != policy(topic)) {
            let (name, wanted) = (&topic.name, policy(topic));
            bail!(mistake!(
                "the topic {name} has cleanup.policy={found}, which would lose its records; set it to {wanted}"
            ));
        }
    }
    Ok(())
}

/// Makes the topics that a monitor lacks.
pub fn ensure(cluster: &Cluster, monitor: &str) -> anyhow::Result<()> {
    make(cluster, &missing(cluster, monitor)?)
}

/// Makes topics, unless they have come to exist, and waits until they can be seen.
pub fn make(cluster: &Cluster, missing: &[Topic]) -> anyhow::Result<()> {
    if missing.is_empty() {
        return Ok(());
    }
    let replication = cluster.connection.replication.unwrap_or(cluster.brokers()?.min(3) as i32);
    let requests = missing.iter().map(|topic| {
        let bare = NewTopic::new(&topic.name, 1, TopicReplication::Fixed(replication));
        let in_sync = [("min.insync.replicas", if replication >= 3 { "2" } else { "1" })];
        topic.settings.iter().chain(&in_sync).fold(bare, |request, (name, value)| request.set(name, value))
    });
    for outcome in block_on(admin(cluster)?.create_topics(&requests.collect::<Vec<_>>(), &options()))? {
        match outcome {
            Ok(topic) => tracing::info!(topic, replication, "made a topic"),
            Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
            Err((topic, error)) => {
                bail!(mistake!(
                    "cannot make the topic {topic}: {error}. Grant the right, or make the topics that `priorwatch check` lists"
                ))
            }
        }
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

fn admin(cluster: &Cluster) -> anyhow::Result<AdminClient<Complaints>> {
    cluster.connection.client().create_with_context(Complaints::default()).context("cannot make an admin client")
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(TIMEOUT)).operation_timeout(Some(TIMEOUT))
}
