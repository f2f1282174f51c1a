//! The records that priorwatch keeps in Kafka for itself, as plain structs apart from the algorithms' types.
//!
//! A record is two magic bytes, the version of its kind, a CRC-32 of the rest, and the struct in postcard. The
//! note beside a committed offset is JSON instead. Postcard has no field names, so the order and the types of the
//! fields are the format, and a released struct never changes.
//!
//! | File | Holds |
//! | --- | --- |
//! | `v1` | Format 1, which is released and frozen. `tests/core/golden` has records of it. |
//! | `v2` | Format 2, which is written now and not yet released. It takes what has not changed from `v1`. |
//! | `upgrade` | For each kind of record, the function from version 1 to version 2 |
//! | `upgrade_tracker` | The part of those that seeds a series' tracker |
//! | `repair` | The part of those that mends values which are not numbers |
//! | `mirror` | Conversion between an algorithm's type and its stored struct |
//!
//! # Adding a field
//!
//! 1. Add it to the struct in `v2`. If `v2` takes that struct from `v1`, copy the struct there first, and those
//!    that contain it. A seal then also needs version 2 in its [`Record`] below.
//! 2. In `upgrade`, give it the value that a record of format 1 implies.
//! 3. Add it to the algorithm's type, and to the `mirror!` list beside that type. A series' is `SeriesState`, in
//!    `engine/state.rs`.
//!
//! The compiler finds a step that is left out. Once format 2 is released, freeze it, keep golden records of it,
//! and begin `v3` in the same way, for the kinds that change.

mod mirror;
mod repair;
mod upgrade;
mod upgrade_tracker;
mod v1;
mod v2;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::mirror::Mirror;
pub(crate) use self::mirror::mirror;
pub use self::v2::*;

const MAGIC: [u8; 2] = *b"pw";
const HEADER: usize = 7;

/// A stored record that cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("it is in format {0}, which is newer than this release; upgrade priorwatch")]
    Newer(u8),
    #[error("it is corrupt")]
    Corrupt,
}

/// A kind of record.
pub trait Record: Serialize + DeserializeOwned {
    /// The version that this release writes.
    const VERSION: u8;

    /// Reads the body of a record of an earlier version.
    fn from_older(_version: u8, _body: &[u8]) -> Result<Self, Unreadable> {
        Err(Unreadable::Corrupt)
    }
}

/// Declares a kind that is at version 2, with its function from version 1.
macro_rules! second_version {
    ($kind:ty, $upgrade:path) => {
        impl Record for $kind {
            const VERSION: u8 = 2;

            fn from_older(version: u8, body: &[u8]) -> Result<Self, Unreadable> {
                match version {
                    1 => parse(body).map($upgrade),
                    _ => Err(Unreadable::Corrupt),
                }
            }
        }
    };
}

second_version!(Setup, upgrade::setup);
second_version!(Checkpoint, upgrade::checkpoint);
second_version!(BatchRecord, upgrade::batch);
second_version!(MonitorState, upgrade::monitor);
second_version!(Auditor, upgrade::auditor);
second_version!(SeriesRecord, upgrade::series);
second_version!(PaneRecord, upgrade::pane);

impl Record for Seal {
    const VERSION: u8 = 1;
}

pub fn encode<R: Record>(record: &R) -> Vec<u8> {
    frame(R::VERSION, record)
}

/// Reads a record of this version or an earlier one.
pub fn decode<R: Record>(bytes: &[u8]) -> Result<R, Unreadable> {
    let (version, body) = unframe(bytes)?;
    read(version, body)
}

/// A piece of the estimate stage's state. Its body begins with a byte that says which kind it is.
#[derive(Debug)]
pub enum Entry {
    Monitor(Box<MonitorState>),
    Auditor(Auditor),
    Series(Box<SeriesRecord>),
    Pane(PaneRecord),
}

impl Entry {
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Monitor(monitor) => frame(MonitorState::VERSION, &(0_u8, monitor)),
            Self::Auditor(auditor) => frame(Auditor::VERSION, &(1_u8, auditor)),
            Self::Series(series) => frame(SeriesRecord::VERSION, &(2_u8, series)),
            Self::Pane(pane) => frame(PaneRecord::VERSION, &(3_u8, pane)),
        }
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Unreadable> {
        let (version, body) = unframe(bytes)?;
        match body.split_first().ok_or(Unreadable::Corrupt)? {
            (0, body) => read(version, body).map(Box::new).map(Self::Monitor),
            (1, body) => read(version, body).map(Self::Auditor),
            (2, body) => read(version, body).map(Box::new).map(Self::Series),
            (3, body) => read(version, body).map(Self::Pane),
            _ => Err(Unreadable::Newer(version)),
        }
    }
}

/// A note, with the version that those of format 1 lack.
#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: Option<u8>,
    #[serde(flatten)]
    note: T,
}

impl Note {
    const VERSION: u8 = 2;

    pub fn encode(&self) -> String {
        serde_json::to_string(&Versioned { version: Some(Self::VERSION), note: self }).expect("a note is plain JSON")
    }

    /// `None` if the text is no note, as when another tool has set the offset.
    pub fn decode(text: &str) -> Result<Option<Self>, Unreadable> {
        let Ok(Versioned { version, note }) = serde_json::from_str(text) else { return Ok(None) };
        match version.unwrap_or(1) {
            1 => Ok(serde_json::from_value(note).ok().map(upgrade::note)),
            Self::VERSION => Ok(serde_json::from_value(note).ok()),
            newer => Err(Unreadable::Newer(newer)),
        }
    }
}

fn frame(version: u8, value: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_extend(value, vec![0; HEADER]).expect("stored types have sequences of known length");
    let checksum = crc32fast::hash(&bytes[HEADER..]).to_le_bytes();
    bytes[..HEADER].copy_from_slice(&[&MAGIC[..], &[version], &checksum].concat());
    bytes
}

/// The version and the body.
fn unframe(bytes: &[u8]) -> Result<(u8, &[u8]), Unreadable> {
    match bytes.strip_prefix(&MAGIC) {
        Some(&[version, a, b, c, d, ref body @ ..]) if crc32fast::hash(body).to_le_bytes() == [a, b, c, d] => {
            Ok((version, body))
        }
        _ => Err(Unreadable::Corrupt),
    }
}

fn read<R: Record>(version: u8, body: &[u8]) -> Result<R, Unreadable> {
    match version.cmp(&R::VERSION) {
        std::cmp::Ordering::Less => R::from_older(version, body),
        std::cmp::Ordering::Equal => parse(body),
        std::cmp::Ordering::Greater => Err(Unreadable::Newer(version)),
    }
}

/// Bytes that are left over show that the record was written from another struct.
fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Unreadable> {
    match postcard::take_from_bytes(body) {
        Ok((value, [])) => Ok(value),
        _ => Err(Unreadable::Corrupt),
    }
}
