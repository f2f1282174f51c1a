//! A compiled schema of any kind, from a registry or a file.

use std::path::Path;

use super::avro::Avro;
use super::framing::Frame;
use super::protobuf::Protobuf;
use super::text::read_text;
use crate::formats::json;
use crate::formats::sink::Sink;
use crate::mistake;
use crate::model::mistake::Mistake;
use crate::model::settings::Encoding;

#[derive(Debug)]
pub enum Schema {
    /// JSON describes itself, so its schema is not needed to read it.
    Json,
    Avro(Avro),
    Protobuf(Protobuf),
}

impl Schema {
    /// The kind is `encoding`, or else follows from the file's extension.
    pub fn from_file(path: &Path, encoding: Encoding, message: Option<&str>) -> Result<Self, Mistake> {
        let text = read_text(path)?;
        let schema = match (encoding, path.extension().and_then(|extension| extension.to_str())) {
            (Encoding::Avro, _) | (Encoding::Auto, Some("avsc")) => Avro::parse(&text, &[]).map(Self::Avro),
            (Encoding::Protobuf, _) | (Encoding::Auto, Some("proto")) => {
                Protobuf::parse(&text, &[], path.parent(), message).map(Self::Protobuf)
            }
            _ => {
                return Err(mistake!(
                    "name the schema file .avsc or .proto, or set `encoding` to avro or protobuf; JSON needs no `schema`"
                ));
            }
        };
        schema.map_err(Mistake)
    }

    pub fn encoding(&self) -> Encoding {
        match self {
            Self::Json => Encoding::Json,
            Self::Avro(_) => Encoding::Avro,
            Self::Protobuf(_) => Encoding::Protobuf,
        }
    }

    /// Whether the frame carries this very schema's fingerprint.
    #[inline]
    pub fn is_named_by(&self, frame: &Frame) -> bool {
        matches!(self, Self::Avro(avro) if frame.fingerprint == Some(avro.fingerprint))
    }

    /// Walks a frame's body. With no place, it is only checked.
    #[inline]
    pub fn walk<S: Sink>(&self, frame: &Frame, at: Option<S::Place>, sink: &mut S) -> Result<(), String> {
        if frame.fingerprint.is_some() && !self.is_named_by(frame) {
            return Err("its fingerprint is that of another schema than `schema`".into());
        }
        let body = frame.body()?;
        match (self, at) {
            (Self::Json, Some(at)) => json::walk(&body, at, sink),
            (Self::Json, None) => json::check(&body),
            (Self::Avro(schema), _) => schema.walk(&body, at, sink),
            (Self::Protobuf(schema), _) => schema.walk(&body, frame.selector, at, sink),
        }
    }
}
