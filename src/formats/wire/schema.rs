//! A compiled schema of any kind, from a registry or a file.

use std::path::Path;

use super::avro::Avro;
use super::json;
use super::protobuf::Protobuf;
use crate::formats::files::read_text;
use crate::formats::sink::Sink;
use crate::mistake;
use crate::model::mistake::Mistake;
use crate::model::settings::{Encoding, Input};

#[derive(Debug)]
pub enum Schema {
    /// JSON describes itself, so its schema is not needed to read it.
    Json,
    Avro(Avro),
    Protobuf(Protobuf),
}

impl Schema {
    /// The kind is the monitor's `encoding`, or else follows from the file's extension.
    pub fn from_file(path: &Path, input: &Input) -> Result<Self, Mistake> {
        let text = read_text(path)?;
        match (input.encoding, path.extension().and_then(|extension| extension.to_str())) {
            (Encoding::Avro, _) | (Encoding::Auto, Some("avsc")) => Avro::parse(&text, &[]).map(Self::Avro),
            (Encoding::Protobuf, _) | (Encoding::Auto, Some("proto")) => {
                Protobuf::parse(&text, &[], path.parent(), input.message.as_deref()).map(Self::Protobuf)
            }
            (Encoding::Json, _) => Ok(Self::Json),
            _ => {
                return Err(mistake!(
                    "name the schema file .avsc or .proto, or set `encoding` to avro, protobuf or json"
                ));
            }
        }
        .map_err(Mistake)
    }

    /// Walks a payload. `framed` if it followed the five bytes of Confluent's wire format.
    #[inline]
    pub fn walk<S: Sink>(&self, body: &[u8], framed: bool, at: S::Place, sink: &mut S) -> Result<(), String> {
        match self {
            Self::Json => json::walk(body, at, sink),
            Self::Avro(schema) => schema.walk(body, at, sink),
            Self::Protobuf(schema) => schema.walk(body, framed, at, sink),
        }
    }
}
