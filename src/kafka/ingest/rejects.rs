//! Records that were refused: copied to the rejected topic, and logged at a bounded rate.

use std::ops::Range;

use rdkafka::message::{Header, OwnedHeaders};

use super::route::Route;
use crate::formats::envelope::Envelope;
use crate::kafka::client::batch::{Record, UnreadableBatch};
use crate::kafka::client::transaction::Outgoing;
use crate::kafka::throttle::Throttle;
use crate::model::rejection::{Reason, Rejection};

/// A longer value or key is cut, so that the copy fits a message. Its headers lead to the original.
const VALUE_BYTES: usize = 512 << 10;
const KEY_BYTES: usize = 4 << 10;
/// About what a copy takes besides its key and value.
const OVERHEAD_BYTES: usize = 1_024;
/// Copies are handed on when they take this much memory.
const FULL: usize = 4 << 20;

pub struct Rejects<'a> {
    route: &'a Route<'a>,
    copies: Vec<Outgoing<'a>>,
    bytes: usize,
    /// By reason.
    logs: Vec<Throttle>,
}

impl<'a> Rejects<'a> {
    pub fn new(route: &'a Route<'a>) -> Self {
        Self { route, copies: Vec::new(), bytes: 0, logs: Reason::ALL.iter().map(|_| Throttle::new()).collect() }
    }

    #[cold]
    pub fn add(&mut self, record: &Record, Rejection { reason, detail }: &Rejection) {
        let Record { partition, offset, .. } = *record;
        let Some(value) = record.payload() else { return };
        if self.logs[*reason as usize].admits() {
            let monitor = self.route.context.monitor();
            let topic = self.route.topic;
            tracing::warn!(monitor, topic, partition, offset, %reason, detail, "rejected a record (logged once in 10 s for each reason)");
        }
        let headers = self.headers(reason.word(), detail, partition, offset);
        self.push(record.key().map(|key| cut(key, KEY_BYTES)), cut(value, VALUE_BYTES), headers);
    }

    /// Reports the lost offsets of a batch, with an empty record in place of a copy.
    pub fn add_unreadable(&mut self, UnreadableBatch { partition, cause, .. }: UnreadableBatch, lost: Range<i64>) {
        let monitor = self.route.context.monitor();
        let topic = self.route.topic;
        let offset = lost.start;
        let records = lost.end - lost.start;
        let detail = format!("a batch of {records} record(s) is corrupt or too large to unpack: {cause}");
        tracing::error!(monitor, topic, partition, offset, records, detail, "skipped records that cannot be read");
        self.push(None, Vec::new(), self.headers("unreadable", &detail, partition, offset));
    }

    fn headers(&self, reason: &str, detail: &str, partition: i32, offset: i64) -> OwnedHeaders {
        let facts = [
            ("reason", reason),
            ("detail", detail),
            ("monitor", self.route.context.monitor()),
            ("topic", self.route.topic),
            ("partition", &partition.to_string()),
            ("offset", &offset.to_string()),
        ];
        let mut headers = OwnedHeaders::new();
        for (key, value) in facts {
            headers = headers.insert(Header { key, value: Some(value) });
        }
        headers
    }

    fn push(&mut self, key: Option<Vec<u8>>, value: Vec<u8>, headers: OwnedHeaders) {
        self.bytes += OVERHEAD_BYTES + value.len() + key.as_ref().map_or(0, Vec::len);
        let topic = &self.route.rejected;
        self.copies.push(Outgoing { topic, partition: None, key, value: Some(value), headers: Some(headers) });
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= FULL
    }

    pub fn drain(&mut self) -> Vec<Outgoing<'a>> {
        self.bytes = 0;
        std::mem::take(&mut self.copies)
    }
}

fn cut(bytes: &[u8], limit: usize) -> Vec<u8> {
    bytes[..bytes.len().min(limit)].to_vec()
}
