//! What a decoder may ask of a record.

use crate::model::time::Millis;

/// A Kafka record.
pub trait Envelope {
    fn payload(&self) -> Option<&[u8]>;
    fn key(&self) -> Option<&[u8]>;
    fn header(&self, name: &[u8]) -> Option<&[u8]>;
    fn timestamp(&self) -> Option<Millis>;
}
