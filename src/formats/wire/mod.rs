//! The encodings of a Kafka record, and the choice among them.

pub mod arrow;
mod avro;
mod catalog;
mod framing;
pub mod ipc;
mod numbers;
mod protobuf;
pub mod registry;
mod schema;
mod schemas;
pub mod text;

use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

pub use self::framing::FRAMING_HEADERS;
use self::framing::{Frame, Framing};
use self::registry::Registry;
pub use self::registry::Unavailable;
use self::schemas::Schemas;
use super::envelope::Envelope;
use super::event::{Decoded, EventReader};
use super::json;
use super::sink::Sink;
use crate::model::limits;
use crate::model::mistake::Mistake;
use crate::model::rejection::{Reason, Rejection};
use crate::model::settings::{Encoding, Input};

/// Whether a record was walked, or why it is undecodable.
type Walked = Result<(), String>;

/// Decodes payloads in whatever encoding a monitor's topic has.
#[derive(Debug)]
pub struct Wire {
    schemas: Schemas,
    /// The framing of the last record that could be read in one way only.
    usual: Option<Framing>,
}

impl Wire {
    /// Reads the monitor's schema file, if it has one. Refuses settings that could have no effect.
    pub fn new(input: &Input, registry: Option<Registry>) -> Result<Self, Mistake> {
        Ok(Self { schemas: Schemas::new(input, registry)?, usual: None })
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
        } else if self.is_arrow(payload) {
            match arrow::walk_message(payload, sink, prepare, |sink| done(sink, Ok(true))) {
                Ok(()) => return Ok(()),
                Err(error) => Err(Reason::Undecodable.because(error)),
            }
        } else {
            // Every framing begins with a control character, or is no UTF-8. So plain JSON is spared the search.
            let is_json = self.schemas.is_json_only() && matches!(payload, [b'{' | b'[', ..]);
            let walked = match is_json {
                true => json::walk(payload, root, sink),
                false => self.walk_framed(&self.frames(envelope, payload), root, sink, prepare)?,
            };
            walked.map(|()| true).map_err(|error| Reason::Undecodable.because(error))
        };
        done(sink, outcome);
        Ok(())
    }

    #[inline]
    fn is_arrow(&self, payload: &[u8]) -> bool {
        match self.schemas.encoding() {
            Encoding::Arrow => true,
            Encoding::Auto => ipc::is_ipc(payload),
            _ => false,
        }
    }

    /// The ways in which a record may be framed, the likeliest first.
    #[inline]
    fn frames<'a>(&self, envelope: &'a impl Envelope, payload: &'a [u8]) -> SmallVec<[Frame<'a>; 3]> {
        if let Some(declared) = Frame::declared(payload, |name| envelope.header(name)) {
            return smallvec![declared];
        }
        let mut frames = Frame::possible(payload);
        // Eight bytes do not match by chance.
        if self.schemas.file().is_some_and(|schema| schema.is_named_by(&frames[0])) {
            frames.truncate(1);
        }
        frames
    }

    /// Walks a record in the topic's usual framing, or else in the only one in which it can be read to its last
    /// byte. A record that could be read in two is not guessed at.
    fn walk_framed<S: Sink>(
        &mut self,
        frames: &[Frame],
        root: S::Place,
        sink: &mut S,
        prepare: impl Fn(&mut S) -> bool,
    ) -> Result<Walked, Unavailable> {
        let expected = match frames {
            [only] => Some(only),
            _ => frames.iter().find(|frame| Some(frame.framing) == self.usual),
        };
        let mut first_failure = None;
        if let Some(frame) = expected {
            match self.schemas.walk(frame, Some(root), sink)? {
                Ok(()) => {
                    self.usual = Some(frame.framing);
                    return Ok(Ok(()));
                }
                Err(why) => first_failure = Some(why),
            }
        }

        let mut fitting = Vec::new();
        for frame in frames.iter().filter(|frame| expected.is_none_or(|tried| tried.framing != frame.framing)) {
            match self.schemas.walk(frame, None, sink)? {
                Ok(()) => fitting.push(frame),
                Err(why) => _ = first_failure.get_or_insert(why),
            }
        }
        match fitting[..] {
            [] => Ok(Err(first_failure.unwrap_or_default())),
            [frame] => {
                let root = sink.begin();
                prepare(sink);
                self.walk_framed(&[*frame], root, sink, prepare)
            }
            _ => {
                let framings = fitting.iter().map(|frame| frame.framing).join(" and as ");
                Ok(Err(format!("it can be read as {framings}, and no earlier record shows which is meant")))
            }
        }
    }
}
