//! How Kafka is reached, and the settings of each kind of client.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::producer::BaseProducer;
use rdkafka::{ClientConfig, ClientContext};

use super::names::Names;
use crate::kafka::throttle::Throttle;
use crate::mistake;
use crate::model::mistake::Mistake;
use crate::model::secret::Secret;

/// How long one call to Kafka may take.
pub const TIMEOUT: Duration = Duration::from_secs(10);

/// What Kafka takes in one message by default. priorwatch's own records are cut to fit it.
const MESSAGE_BYTES: usize = 1_000_000;

type Properties = [(&'static str, &'static str)];

const ANY_CLIENT: &Properties =
    &[("client.id", "priorwatch"), ("socket.keepalive.enable", "true"), ("reconnect.backoff.max.ms", "2000")];

const CONSUMER: &Properties = &[
    // A crashed instance is noticed after the session, and its partitions move at the next heartbeat.
    ("session.timeout.ms", "15000"),
    ("heartbeat.interval.ms", "1000"),
    ("topic.metadata.refresh.interval.ms", "10000"),
    // A short prefetch queue that refills at once bounds memory at no cost in speed. A fetch is unpacked
    // whole, and small compressed records then take a hundred times their size on the wire.
    ("queued.min.messages", "10000"),
    ("queued.max.messages.kbytes", "8192"),
    ("fetch.max.bytes", "262144"),
    ("fetch.queue.backoff.ms", "2"),
    // An answer over this limit would close the connection for ever. The topic's `max.message.bytes` bounds it.
    ("receive.message.max.bytes", "2147483647"),
];

const PRODUCER: &Properties = &[
    // A crashed instance's open transaction blocks readers for this long, plus the broker's sweep.
    ("transaction.timeout.ms", "10000"),
    ("compression.type", "lz4"),
    ("linger.ms", "5"),
    ("message.max.bytes", "4194304"),
    ("batch.size", "900000"),
    ("queue.buffering.max.messages", "0"),
    ("partitioner", "murmur2_random"),
];

/// Exactly-once rests on these, so users cannot set them.
const FIXED_CONSUMER: &Properties = &[
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "error"),
    ("isolation.level", "read_committed"),
    ("enable.partition.eof", "true"),
    ("group.protocol", "classic"),
    ("partition.assignment.strategy", "range"),
    ("allow.auto.create.topics", "false"),
];
const FIXED_PRODUCER: &Properties =
    &[("enable.idempotence", "true"), ("acks", "all"), ("allow.auto.create.topics", "false")];
const OWN: [&str; 4] = ["group.id", "group.instance.id", "transactional.id", "bootstrap.servers"];

#[derive(Clone, Debug)]
pub struct Connection {
    pub brokers: String,
    pub names: Names,
    /// Passed to librdkafka. Any of them may be a secret.
    pub properties: BTreeMap<String, Secret>,
    /// Of the topics that priorwatch makes. By default 3, or all the brokers of a smaller cluster.
    pub replication: Option<i32>,
    /// The embedded broker has no topic administration.
    pub embedded: bool,
}

impl Connection {
    pub fn new(brokers: &str, prefix: &str) -> Self {
        Self {
            brokers: brokers.into(),
            names: Names::new(prefix),
            properties: BTreeMap::new(),
            replication: None,
            embedded: false,
        }
    }

    /// Adds a librdkafka property, unless librdkafka or exactly-once rules it out.
    pub fn set(&mut self, name: &str, value: Secret) -> Result<(), Mistake> {
        let mut fixed = FIXED_CONSUMER.iter().chain(FIXED_PRODUCER);
        let contradicts = fixed.any(|&(property, required)| property == name && required != value.expose());
        if OWN.contains(&name) || contradicts {
            return Err(mistake!("priorwatch sets this itself, to count each event once; remove it"));
        }
        if name == "message.max.bytes" && value.expose().parse().is_ok_and(|bytes: usize| bytes < MESSAGE_BYTES) {
            return Err(mistake!("priorwatch's own records need this to be {MESSAGE_BYTES} or more"));
        }
        if let Err(KafkaError::ClientConfig(_, why, ..)) =
            ClientConfig::new().set(name, value.expose()).create_native_config()
        {
            return Err(Mistake(why.replace(&format!("\"{}\"", value.expose()), "[hidden]")));
        }
        self.properties.insert(name.into(), value);
        Ok(())
    }

    /// The size of a message that the operator has said the cluster takes, if they have.
    pub fn stated_message_bytes(&self) -> Option<usize> {
        self.properties.get("message.max.bytes")?.expose().parse().ok()
    }

    /// The size that a message may have.
    pub fn message_bytes(&self) -> usize {
        self.stated_message_bytes().unwrap_or(MESSAGE_BYTES)
    }

    /// Fails if librdkafka refuses the properties together. Nothing is connected to.
    pub fn vet(&self) -> Result<(), Mistake> {
        let producer = self.producer("id").remove("bootstrap.servers").create::<BaseProducer>();
        let consumer = self.consumer("group").remove("bootstrap.servers").remove("group.id").create::<BaseConsumer>();
        producer.and(consumer).map(drop).map_err(|error| mistake!("{error}"))
    }

    /// For a client that neither consumes nor produces.
    pub fn client(&self) -> ClientConfig {
        self.config(&[], &[("allow.auto.create.topics", "false")])
    }

    pub fn consumer(&self, group: &str) -> ClientConfig {
        let mut config = self.config(CONSUMER, FIXED_CONSUMER);
        // librdkafka wants this under `fetch.max.bytes`. It does not limit the records that are read.
        config.set("group.id", group).set("message.max.bytes", "100000");
        config
    }

    pub fn producer(&self, transactional_id: &str) -> ClientConfig {
        let mut config = self.config(PRODUCER, FIXED_PRODUCER);
        config.set("transactional.id", transactional_id);
        config
    }

    fn config(&self, defaults: &Properties, fixed: &Properties) -> ClientConfig {
        let users = self.properties.iter().map(|(name, value)| (name.as_str(), value.expose()));
        let all = ANY_CLIENT.iter().chain(defaults).copied().chain(users).chain(fixed.iter().copied());
        let mut config: ClientConfig = all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        config.set("bootstrap.servers", &self.brokers).set_log_level(RDKafkaLogLevel::Warning);
        config
    }
}

/// Logs what librdkafka complains of, at a bounded rate, and remembers the last cause.
#[derive(Debug, Default)]
pub struct Complaints {
    last: Mutex<Option<String>>,
}

impl Complaints {
    /// Why the connection last failed, which a time-out alone does not say.
    pub fn last(&self) -> Option<String> {
        self.last.lock().clone()
    }
}

impl ConsumerContext for Complaints {}

impl ClientContext for Complaints {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(target: "librdkafka", facility, "{message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        static LOG: Throttle = Throttle::new();
        if !reason.contains("brokers are down") {
            *self.last.lock() = Some(reason.into());
            if LOG.admits() {
                tracing::warn!(%error, reason, "the connection to Kafka has trouble");
            }
        }
    }
}
