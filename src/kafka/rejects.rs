//! Records that were refused: copied to the rejected topic, and logged at a bounded rate.

use rdkafka::message::{Header, OwnedHeaders};

use super::batch::Record;
use super::transaction::Outgoing;
use super::vitals::Throttle;
use crate::formats::wire::Envelope;
use crate::model::event::{Reason, Rejection};

/// A longer value or key is cut, so that the copy fits a message. Its headers lead to the original.
const VALUE_BYTES: usize = 512 << 10;
const KEY_BYTES: usize = 4 << 10;
/// Copies are handed on when they take this much memory.
const FULL: usize = 4 << 20;

pub struct Rejects<'a> {
    monitor: &'a str,
    from: &'a str,
    to: &'a str,
    copies: Vec<Outgoing<'a>>,
    bytes: usize,
    logs: Vec<Throttle>,
}

impl<'a> Rejects<'a> {
    pub fn new(monitor: &'a str, from: &'a str, to: &'a str) -> Self {
        Self {
            monitor,
            from,
            to,
            copies: Vec::new(),
            bytes: 0,
            logs: Reason::ALL.iter().map(|_| Throttle::new()).collect(),
        }
    }

    #[cold]
    pub fn add(&mut self, record: &Record, Rejection { reason, detail }: &Rejection) {
        let (monitor, topic, partition, offset) = (self.monitor, self.from, record.partition, record.offset);
        let Some(value) = record.payload() else { return };
        if self.logs[*reason as usize].admits() {
            tracing::warn!(monitor, topic, partition, offset, %reason, detail, "rejected a record (logged once in 10 s for each reason)");
        }
        let (partition, offset) = (partition.to_string(), offset.to_string());
        let facts = [
            ("reason", reason.word()),
            ("detail", detail),
            ("monitor", monitor),
            ("topic", topic),
            ("partition", &partition),
            ("offset", &offset),
        ];
        let headers = facts
            .into_iter()
            .fold(OwnedHeaders::new(), |all, (key, value)| all.insert(Header { key, value: Some(value) }));
        let cut = |bytes: &[u8], limit: usize| bytes[..bytes.len().min(limit)].to_vec();
        let (key, value) = (record.key().map(|key| cut(key, KEY_BYTES)), cut(value, VALUE_BYTES));
        self.bytes += 1_024 + value.len() + key.as_ref().map_or(0, Vec::len);
        self.copies.push(Outgoing { topic: self.to, partition: None, key, value: Some(value), headers: Some(headers) });
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= FULL
    }

    pub fn drain(&mut self) -> Vec<Outgoing<'a>> {
        self.bytes = 0;
        std::mem::take(&mut self.copies)
    }
}
