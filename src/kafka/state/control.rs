//! A monitor's control topic: the setup recorded at its first start, and the estimate stage's progress.

use std::collections::BTreeMap;
use std::time::Duration;

use super::fatal::Fatal;
use crate::engine::batch::Progress;
use crate::engine::plan::FixedSettings;
use crate::formats::envelope::Envelope;
use crate::kafka::client::batch::Record;
use crate::kafka::client::cluster::{Cluster, Edge};
use crate::kafka::client::reader::Reader;
use crate::kafka::client::transaction::{Outgoing, Transactor};
use crate::model::classes::Classes;
use crate::model::settings::{Monitor, Start};
use crate::model::time::Millis;
use crate::stored::{self, Mirror, mirror};

pub(super) const SETUP: &str = "setup";
const CHECKPOINT: &str = "checkpoint";

/// How a monitor began, at its first start or its last reset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setup {
    /// Random, and new at each reset. Offsets and progress of another setup are ignored.
    pub id: u64,
    pub generation: u32,
    pub fixed: FixedSettings,
    /// Where each input partition was first read. Any other is read from its start.
    pub first_offsets: Vec<i64>,
    /// Events before this instant are left out.
    pub from: Option<Millis>,
    /// Where its summaries begin in the panes topic.
    pub first_pane_offset: i64,
    /// Kafka's ids of the input and the audit topic when it began, where they are known.
    pub topic_id: Option<u128>,
    pub audit_topic_id: Option<u128>,
}

mirror!(struct Setup as Setup { id, generation, fixed, first_offsets, from, first_pane_offset, topic_id, audit_topic_id });

impl Setup {
    /// The setup of a monitor that begins now.
    pub fn new(
        cluster: &Cluster,
        monitor: &Monitor,
        classes: &Classes,
        start: Start,
        generation: u32,
    ) -> anyhow::Result<Self> {
        let (edge, from) = match start {
            Start::Earliest => (Edge::Start, None),
            Start::Latest => (Edge::End, None),
            Start::At(instant) => (Edge::At(instant), Some(instant)),
        };
        // The ids come before the offsets: a topic that is made again in between is then read from its start.
        let topic_id = cluster.topic_id(&monitor.input.topic)?;
        let audit_topic_id = match &monitor.input.audit_topic {
            Some(topic) if cluster.partitions(topic)?.is_some() => cluster.topic_id(topic)?,
            _ => None,
        };
        Ok(Self {
            id: uuid::Uuid::new_v4().as_u64_pair().1,
            generation,
            fixed: FixedSettings::of(monitor, classes)?,
            first_offsets: cluster.offsets(&monitor.input.topic, edge)?,
            from,
            first_pane_offset: cluster.offsets(&cluster.connection.names.panes(&monitor.name), Edge::End)?[0],
            topic_id,
            audit_topic_id,
        })
    }

    pub(super) fn record<'a>(&self, topic: &'a str) -> Outgoing<'a> {
        Outgoing::own(topic, Some(SETUP), Some(stored::encode(&self.to_stored())))
    }
}

/// What the estimate stage last said.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint {
    pub setup_id: u64,
    /// The next offset of the panes topic that it will read.
    pub position: i64,
    pub progress: Progress,
    /// Whether the state topic holds state of this setup.
    pub has_state: bool,
}

mirror!(struct Checkpoint as Checkpoint { setup_id, position, progress, has_state });

impl Checkpoint {
    pub(in crate::kafka) fn record<'a>(&self, topic: &'a str) -> Outgoing<'a> {
        Outgoing::own(topic, Some(CHECKPOINT), Some(stored::encode(&self.to_stored())))
    }
}

/// The latest of each record on a control topic.
#[derive(Clone, Debug, Default)]
pub struct Recorded {
    pub setup: Option<Setup>,
    checkpoint: Checkpoint,
}

impl Recorded {
    /// The checkpoint of a setup, or the one that it starts with.
    pub fn checkpoint(&self, of: &Setup) -> Checkpoint {
        if self.checkpoint.setup_id == of.id {
            return self.checkpoint.clone();
        }
        Checkpoint { setup_id: of.id, position: of.first_pane_offset, ..Checkpoint::default() }
    }
}

/// Follows a control topic.
pub struct Control {
    reader: Reader,
    topic: String,
    /// The offset and value of each key that has arrived. Only the latest must be readable.
    arrived: BTreeMap<Vec<u8>, (i64, Vec<u8>)>,
    pub recorded: Recorded,
}

impl Control {
    /// Reads the topic to its end.
    pub fn open(cluster: &Cluster, monitor: &str) -> anyhow::Result<Self> {
        let topic = cluster.connection.names.control(monitor);
        let mut control = Self {
            reader: Reader::whole(cluster, &topic)?,
            topic,
            arrived: BTreeMap::new(),
            recorded: Recorded::default(),
        };
        control.catch_up(cluster)?;
        Ok(control)
    }

    pub fn catch_up(&mut self, cluster: &Cluster) -> anyhow::Result<()> {
        self.reader.catch_up(cluster, |record| keep(&mut self.arrived, record))?;
        self.decode().map(drop)
    }

    /// Takes in what has arrived. Returns whether there was anything.
    pub fn poll(&mut self) -> anyhow::Result<bool> {
        self.reader.poll(Duration::ZERO, |record| keep(&mut self.arrived, record))?;
        self.decode()
    }

    fn decode(&mut self) -> anyhow::Result<bool> {
        let any = !self.arrived.is_empty();
        for (key, (offset, value)) in std::mem::take(&mut self.arrived) {
            let unreadable = |why| Fatal::unreadable(&self.topic, offset, why);
            if key == SETUP.as_bytes() {
                self.recorded.setup = Some(Setup::from_stored(stored::decode(&value).map_err(unreadable)?));
            } else if key == CHECKPOINT.as_bytes() {
                self.recorded.checkpoint = Checkpoint::from_stored(stored::decode(&value).map_err(unreadable)?);
            }
        }
        Ok(any)
    }
}

fn keep(arrived: &mut BTreeMap<Vec<u8>, (i64, Vec<u8>)>, record: &Record) -> anyhow::Result<()> {
    let key = record.key().unwrap_or_default();
    let value = record.payload().unwrap_or_default();
    arrived.insert(key.into(), (record.offset, value.into()));
    Ok(())
}

/// The monitor's recorded setup, which is written now if this is its first start.
pub fn establish(cluster: &Cluster, monitor: &Monitor, classes: &Classes) -> anyhow::Result<Setup> {
    let mut control = Control::open(cluster, &monitor.name)?;
    if control.recorded.setup.is_none() {
        // Of instances that start together, the last to take the id fences the others, and it has read
        // whatever they committed. So only one setup is ever written.
        let transactor = Transactor::new(&cluster.connection, &cluster.connection.names.own(&monitor.name, SETUP), "")?;
        control.catch_up(cluster)?;
        if control.recorded.setup.is_none() {
            if control.recorded.checkpoint.has_state {
                return Err(Fatal::new(format!("the topic {} has lost its setup record", control.topic)).into());
            }
            let setup = Setup::new(cluster, monitor, classes, monitor.input.start, 0)?;
            transactor.commit(vec![setup.record(&control.topic)], None)?;
            return Ok(setup);
        }
    }
    let setup = control.recorded.setup.expect("it was just checked");
    setup.fixed.admit(monitor, classes)?;
    Ok(setup)
}
