//! Records that can be decoded again and again: those of a file, or a topic's newest.

use std::cell::RefCell;
use std::fmt::Display;

use crate::formats::envelope::Envelope;
use crate::formats::event::{Decoded, EventReader};
use crate::formats::files::EventFile;
use crate::formats::survey::Survey;
use crate::formats::wire::{FRAMING_HEADERS, Wire};
use crate::mistake;
use crate::model::mistake::Mistake;
use crate::model::path::Path;
use crate::model::settings::Monitor;
use crate::model::time::Millis;

/// The records of a file that a reading is first tried on.
const FIRST: usize = 2_000;
/// The header by which CloudEvents, and so KServe's logger, tell kinds of record apart.
pub const KIND_HEADER: &str = "ce_type";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    First,
    All,
}

/// Is told what became of each event, and where it was. It is called with `None` at the end of each record.
pub type Observer<'a> = dyn FnMut(&dyn Display, Option<Decoded>) + 'a;

pub trait Records {
    fn name(&self) -> &str;

    fn survey(&self) -> &Survey;

    /// Decodes records. Returns whether there may be more beyond the extent.
    fn decode(&self, reader: &mut EventReader, extent: Extent, each: &mut Observer) -> Result<bool, Mistake>;
}

impl Records for EventFile {
    fn name(&self) -> &str {
        self.source.name()
    }

    fn survey(&self) -> &Survey {
        &self.survey
    }

    fn decode(&self, reader: &mut EventReader, extent: Extent, each: &mut Observer) -> Result<bool, Mistake> {
        let most = if extent == Extent::First { FIRST } else { usize::MAX };
        let mut records = 0;
        self.source.walk(reader, most, |reader, at, outcome| {
            records += 1;
            match outcome {
                Ok(()) => reader.finish(|decoded| each(&at, Some(decoded))),
                Err(rejection) => each(&at, Some(Decoded::Rejected(rejection))),
            }
            each(&at, None);
        })?;
        Ok(records == most)
    }
}

/// A copy of a Kafka record, with the headers that may be wanted.
#[derive(Clone, Debug)]
pub struct KeptRecord {
    pub partition: i32,
    offset: i64,
    payload: Option<Vec<u8>>,
    key: Option<Vec<u8>>,
    headers: Vec<(String, Vec<u8>)>,
    timestamp: Option<Millis>,
}

impl Envelope for KeptRecord {
    fn payload(&self) -> Option<&[u8]> {
        self.payload.as_deref()
    }

    fn key(&self) -> Option<&[u8]> {
        self.key.as_deref()
    }

    fn header(&self, name: &[u8]) -> Option<&[u8]> {
        self.headers.iter().find(|header| header.0.as_bytes() == name).map(|header| &*header.1)
    }

    fn timestamp(&self) -> Option<Millis> {
        self.timestamp
    }
}

impl Display for KeptRecord {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "partition {}, offset {}", self.partition, self.offset)
    }
}

/// A topic's newest records.
pub struct TopicSample {
    name: String,
    wire: RefCell<Wire>,
    headers: Vec<String>,
    pub records: Vec<KeptRecord>,
    bytes: usize,
    survey: Survey,
}

impl TopicSample {
    /// No more records are kept once they take this much memory.
    const BYTES: usize = 64 << 20;

    pub fn new(topic: &str, wire: Wire, monitor: &Monitor) -> Self {
        let layout = &monitor.layout;
        let answer = &layout.answer;
        let single = [&answer.scores, &answer.names, &answer.decision, &layout.time, &layout.version];
        let paths = (single.into_iter().chain([&layout.label, &layout.weight]).flatten())
            .chain(layout.segments.iter().map(|column| &column.path))
            .chain(layout.filters.iter().map(|(path, _)| path));
        let named = paths.filter_map(|path| if let Path::Header(name) = path { Some(name.as_str()) } else { None });
        Self {
            name: format!("the topic {topic}"),
            wire: wire.into(),
            headers: named.chain([KIND_HEADER]).chain(FRAMING_HEADERS.iter().copied()).map(String::from).collect(),
            records: Vec::new(),
            bytes: 0,
            survey: Survey::default(),
        }
    }

    pub fn keep(&mut self, partition: i32, offset: i64, record: &impl Envelope) {
        let Some(payload) = record.payload().filter(|_| self.bytes < Self::BYTES) else { return };
        self.bytes += payload.len();
        let header = |name: &String| Some((name.clone(), record.header(name.as_bytes())?.to_vec()));
        self.records.push(KeptRecord {
            partition,
            offset,
            payload: Some(payload.into()),
            key: record.key().map(Vec::from),
            headers: self.headers.iter().filter_map(header).collect(),
            timestamp: record.timestamp(),
        });
    }

    /// Finds which fields the records have. It fails while the schema registry does not answer.
    pub fn look(&mut self) -> anyhow::Result<()> {
        self.survey = Survey::default();
        for record in &self.records {
            self.wire.get_mut().walk(record, &mut self.survey, |_| true, |_, _| ())?;
        }
        Ok(())
    }

    /// Hands over what became of each event of one record.
    pub fn decode_one(
        &self,
        record: &KeptRecord,
        reader: &mut EventReader,
        each: impl FnMut(Decoded),
    ) -> Result<(), Mistake> {
        self.wire.borrow_mut().decode(record, reader, each).map_err(|error| mistake!("{error}"))
    }
}

impl Records for TopicSample {
    fn name(&self) -> &str {
        &self.name
    }

    fn survey(&self) -> &Survey {
        &self.survey
    }

    fn decode(&self, reader: &mut EventReader, _: Extent, each: &mut Observer) -> Result<bool, Mistake> {
        for record in &self.records {
            self.decode_one(record, reader, |decoded| each(record, Some(decoded)))?;
            each(record, None);
        }
        Ok(false)
    }
}
