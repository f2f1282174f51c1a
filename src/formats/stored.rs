//! The records that priorwatch keeps in Kafka for itself.
//!
//! A record is two magic bytes, the format version, a CRC-32 of the rest, and the value in postcard.
//! Postcard has no field names, so any change to a stored type needs a new version and a migration.

use serde::Serialize;
use serde::de::DeserializeOwned;

const MAGIC: [u8; 2] = *b"pw";
/// The format that this release writes.
pub const VERSION: u8 = 1;
const HEADER: usize = 7;

/// A stored record that cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("it is in format {0}, and this release reads format {VERSION}; upgrade priorwatch")]
    Newer(u8),
    #[error("it is corrupt")]
    Corrupt,
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_extend(value, vec![0; HEADER]).expect("stored types have sequences of known length");
    let checksum = crc32fast::hash(&bytes[HEADER..]).to_le_bytes();
    bytes[..HEADER].copy_from_slice(&[&MAGIC[..], &[VERSION], &checksum].concat());
    bytes
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Unreadable> {
    match bytes.strip_prefix(&MAGIC) {
        Some(&[version, ..]) if version > VERSION => Err(Unreadable::Newer(version)),
        Some(&[VERSION, a, b, c, d, ref body @ ..]) if crc32fast::hash(body).to_le_bytes() == [a, b, c, d] => {
            postcard::from_bytes(body).map_err(|_| Unreadable::Corrupt)
        }
        _ => Err(Unreadable::Corrupt),
    }
}
