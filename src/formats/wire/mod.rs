//! The encodings of a Kafka record, and the choice among them.

pub mod arrow;
mod avro;
pub mod ipc;
pub mod json;
mod protobuf;
pub mod registry;
mod schema;
pub mod text;

use std::sync::Arc;

use self::registry::{Lookup, Registry};
use self::schema::Schema;
use super::event::{Decoded, EventReader};
use super::sink::Sink;
use crate::model::event::{Reason, Rejection};
use crate::model::limits;
use crate::model::mistake::Mistake;
use crate::model::settings::{Encoding, Input};
use crate::model::time::Millis;

/// The headers that decoding needs. Whoever keeps a record for later must keep these with it.
pub const FRAMING_HEADERS: &[&str] = &["__value_schema_id", "apicurio.value.globalId", "apicurio.value.contentId"];

/// A Kafka record.
pub trait Envelope {
    fn payload(&self) -> Option<&[u8]>;
    fn key(&self) -> Option<&[u8]>;
    fn header(&self, name: &[u8]) -> Option<&[u8]>;
    fn timestamp(&self) -> Option<Millis>;
}

/// The schema registry cannot answer now. The record is not at fault, and must be read again.
#[derive(Debug, thiserror::Error)]
#[error("the schema registry is unavailable: {0}")]
pub struct Unavailable(String);

/// Decodes payloads in whatever encoding a monitor's topic has.
#[derive(Debug)]
pub struct Wire {
    encoding: Encoding,
    local: Option<Arc<Schema>>,
    registry: Option<Registry>,
}

impl Wire {
    /// Reads the monitor's schema file, if it has one.
    pub fn new(input: &Input, registry: Option<Registry>) -> Result<Self, Mistake> {
        if matches!(input.encoding, Encoding::Avro | Encoding::Protobuf) && input.schema.is_none() && registry.is_none()
        {
            return Err(crate::mistake!("encoding: {} needs a `schema` file or a `[registry]`", input.encoding));
        }
        let local = input
            .schema
            .as_deref()
            .map(|path| Schema::from_file(path, input).map_err(|error| error.at(path.display())));
        Ok(Self { encoding: input.encoding, local: local.transpose()?.map(Arc::new), registry })
    }

    /// Hands over what became of each event of a record.
    #[inline]
    pub fn decode(
        &mut self,
        envelope: &impl Envelope,
        reader: &mut EventReader,
        mut each: impl FnMut(Decoded),
    ) -> Result<(), Unavailable> {
        let prepare = |reader: &mut EventReader| reader.open(envelope);
        self.walk(envelope, reader, prepare, |reader, outcome| match outcome {
            Ok(true) => {
                reader.stamp(envelope);
                reader.finish(&mut each);
            }
            Ok(false) => each(Decoded::Filtered),
            Err(rejection) => each(Decoded::Rejected(rejection)),
        })
    }

    /// Walks a record, or each row of an Arrow batch, into the sink, and calls `done` after each.
    /// `prepare` comes first, and may turn the payload down unread; `done` is then told `false`.
    #[inline]
    pub fn walk<S: Sink>(
        &mut self,
        envelope: &impl Envelope,
        sink: &mut S,
        prepare: impl Fn(&mut S) -> bool,
        mut done: impl FnMut(&mut S, Result<bool, Rejection>),
    ) -> Result<(), Unavailable> {
        let root = sink.begin();
        let Some(payload) = envelope.payload() else {
            done(sink, Err(Reason::Tombstone.because("the record has no value")));
            return Ok(());
        };
        let outcome = if !prepare(sink) {
            Ok(false)
        } else if payload.len() > limits::RECORD_BYTES {
            Err(Reason::TooLarge.because(format!("the record has {} bytes, over the limit of 16 MiB", payload.len())))
        } else if self.encoding == Encoding::Arrow || (self.local.is_none() && ipc::is_ipc(payload)) {
            match arrow::walk_message(payload, sink, prepare, |sink| done(sink, Ok(true))) {
                Ok(()) => return Ok(()),
                Err(error) => Err(Reason::Undecodable.because(error)),
            }
        } else {
            let walked = match (payload, &self.local, &mut self.registry) {
                ([0, a, b, c, d, body @ ..], _, Some(registry)) => match registry.schema(u32::from_be_bytes([*a, *b, *c, *d]))? {
                    Lookup::Found(schema) => schema.walk(body, true, root, sink),
                    Lookup::Unusable(why) => Err(why.clone()),
                },
                // Bare Avro may begin with zeros too. It must be read to its last byte, which tells the two apart.
                ([0, 0, _, _, _, body @ ..], Some(schema), None) => schema.walk(body, true, root, sink).or_else(|_| {
                    let root = sink.begin();
                    prepare(sink);
                    schema.walk(payload, false, root, sink)
                }),
                (_, Some(schema), _) => schema.walk(payload, false, root, sink),
                ([0, _, _, _, _, body @ ..], None, None) => json::walk(body, root, sink).map_err(|_| {
                    "the record looks like Confluent's wire format; set `[registry] url`, or `schema` to a schema file".into()
                }),
                _ => json::walk(payload, root, sink),
            };
            walked.map(|()| true).map_err(|error| Reason::Undecodable.because(error))
        };
        done(sink, outcome);
        Ok(())
    }
}
