//! The estimate stage's state as records of a compacted topic.
//!
//! Each entry is cut into chunks that fit a message, keyed `<entry>#<number>`. A seal, written with
//! every commit, says how many chunks there are, so that a lost record is noticed.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::fatal::Fatal;
use crate::engine::state::Key;
use crate::stored::{self, Entry, Seal};

const CHUNK: usize = 512 << 10;
const SEAL: &str = "seal#0";

/// A record's key, and its value or `None` for a tombstone.
pub type StateRecord = (String, Option<Vec<u8>>);

/// Knows which chunks the topic holds, so as to remove those that an entry no longer needs.
#[derive(Debug, Default)]
pub struct Writer {
    chunks: HashMap<String, usize>,
    total: usize,
}

impl Writer {
    /// The records that bring the topic up to date. Each entry is encoded only when its turn comes.
    pub fn write(
        &mut self,
        changes: impl Iterator<Item = (Key, Option<Entry>)>,
        setup_id: u64,
        position: i64,
    ) -> impl Iterator<Item = StateRecord> {
        // `None` stands for the seal, which comes last since it counts the chunks.
        changes.map(Some).chain([None]).flat_map(move |change| match change {
            Some((key, entry)) => self.replace(key, entry),
            None => vec![(SEAL.into(), Some(stored::encode(&Seal { setup_id, position, chunks: self.total })))],
        })
    }

    fn replace(&mut self, key: Key, entry: Option<Entry>) -> Vec<StateRecord> {
        let name = match key {
            Key::Monitor => "head".into(),
            Key::Auditor => "auditor".into(),
            Key::Series(series) => format!("book/{}", series.escaped()),
            Key::Pane(series, start) => format!("pane/{}/{start}", series.escaped()),
        };
        let bytes = entry.map_or(Vec::new(), |entry| entry.encode());
        let chunks = bytes.len().div_ceil(CHUNK);
        let chunks_before = self.chunks.remove(&name).unwrap_or(0);

        let keys = (0..chunks.max(chunks_before)).map(|chunk| format!("{name}#{chunk}"));
        let tombstones = std::iter::repeat(None);
        let values = bytes.chunks(CHUNK).map(|chunk| Some(chunk.to_vec())).chain(tombstones);
        let records = keys.zip(values).collect();

        self.total = self.total + chunks - chunks_before;
        if chunks > 0 {
            self.chunks.insert(name, chunks);
        }
        records
    }
}

/// The latest value of each key of a state topic.
#[derive(Debug, Default)]
pub struct LatestValues(BTreeMap<Vec<u8>, Vec<u8>>);

/// State that was read back.
#[derive(Debug)]
pub struct Restored {
    pub entries: Vec<Entry>,
    pub position: i64,
    pub writer: Writer,
}

impl LatestValues {
    /// Takes in the topic's next record.
    pub fn take(&mut self, key: &[u8], value: Option<&[u8]>) {
        match value {
            Some(value) => self.0.insert(key.into(), value.into()),
            None => self.0.remove(key),
        };
    }

    pub fn into_keys(self) -> impl Iterator<Item = Vec<u8>> {
        self.0.into_keys()
    }

    /// The state of a setup. `None` only if the topic is empty.
    pub fn restore(mut self, topic: &str, setup_id: u64) -> Result<Option<Restored>, Fatal> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let broken = |key: &str, why: &dyn std::fmt::Display| {
            Fatal::new(format!("the record {key} of {topic} cannot be read: {why}"))
        };
        let seal = self.0.remove(SEAL.as_bytes()).ok_or_else(|| broken(SEAL, &"it is missing"))?;
        let seal: Seal = stored::decode(&seal).map_err(|why| broken(SEAL, &why))?;
        if seal.setup_id != setup_id {
            return Err(Fatal::new(format!("the topic {topic} holds the state of another start of the monitor")));
        }

        let mut writer = Writer { total: self.0.len(), ..Writer::default() };
        let mut entries = Vec::new();
        let names = self.0.keys().filter_map(|key| Some(str::from_utf8(key).ok()?.strip_suffix("#0")?.to_owned()));
        for name in names.collect::<Vec<_>>() {
            let chunks: Vec<_> = (0..).map_while(|chunk| self.0.remove(format!("{name}#{chunk}").as_bytes())).collect();
            entries.push(Entry::decode(&chunks.concat()).map_err(|why| broken(&name, &why))?);
            writer.chunks.insert(name, chunks.len());
        }
        if writer.total != seal.chunks || !self.0.is_empty() {
            return Err(Fatal::new(format!(
                "the topic {topic} has {} records of state, and should have {}",
                writer.total, seal.chunks
            )));
        }
        Ok(Some(Restored { entries, position: seal.position, writer }))
    }
}
