//! The ways in which serializers say which schema wrote a record.
//!
//! | Framing | Before the body |
//! | --- | --- |
//! | Confluent | 0 and a 4-byte id, or 1 and a 16-byte GUID. Either may be in a header instead. |
//! | Apicurio | 0 and an 8-byte id, or an id in a header. Its 4-byte id is Confluent's framing. |
//! | AWS Glue | 3, then 0 for a plain body or 5 for zlib, and a 16-byte id |
//! | Avro's single object | C3 01 and the schema's 8-byte fingerprint |
//!
//! Bare Avro may begin with any of these bytes, so they only tell which framings are possible.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;

use smallvec::SmallVec;
use uuid::Uuid;

use crate::model::limits;

const CONFLUENT_HEADER: &str = "__value_schema_id";
const APICURIO_HEADERS: [&str; 2] = ["apicurio.value.globalId", "apicurio.value.contentId"];

/// The headers that decoding needs. Whoever keeps a record for later must keep these with it.
pub const FRAMING_HEADERS: &[&str] = &[CONFLUENT_HEADER, APICURIO_HEADERS[0], APICURIO_HEADERS[1]];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    Bare,
    Confluent,
    Apicurio,
    Glue,
    SingleObject,
}

impl fmt::Display for Framing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Bare => "a bare record",
            Self::Confluent => "Confluent's wire format",
            Self::Apicurio => "Apicurio's wire format",
            Self::Glue => "AWS Glue's wire format",
            Self::SingleObject => "Avro's single-object encoding",
        })
    }
}

/// What a registry with Confluent's API knows a schema by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(i32),
    Guid(Uuid),
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Guid(guid) => guid.fmt(f),
        }
    }
}

/// How a framing tells which message of a Protobuf schema a record is.
#[derive(Clone, Copy, Debug)]
pub enum Selector<'a> {
    None,
    /// Confluent's message indexes.
    IndexesInHeader(&'a [u8]),
    /// The body begins with Confluent's message indexes, or with the name that Apicurio writes.
    IndexesOrName,
    /// The body may begin with that name.
    NameOrNone,
    /// The body begins with Glue's varint: the message's place among all of its file, sorted by full name.
    SortedIndex,
}

/// One way to take a record apart.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    pub framing: Framing,
    pub id: Option<SchemaId>,
    pub fingerprint: Option<[u8; 8]>,
    pub selector: Selector<'a>,
    is_zlib: bool,
    body: &'a [u8],
}

impl<'a> Frame<'a> {
    fn new(framing: Framing, selector: Selector<'a>, body: &'a [u8]) -> Self {
        Self { framing, id: None, fingerprint: None, selector, is_zlib: false, body }
    }

    /// The frame that a record's headers declare, if they do.
    #[inline]
    pub fn declared(payload: &'a [u8], header: impl Fn(&[u8]) -> Option<&'a [u8]>) -> Option<Self> {
        if let Some((id, indexes)) = header(CONFLUENT_HEADER.as_bytes()).and_then(confluent_id) {
            let frame = Self::new(Framing::Confluent, Selector::IndexesInHeader(indexes), payload);
            return Some(Self { id: Some(id), ..frame });
        }
        let is_apicurio = APICURIO_HEADERS.iter().any(|name| header(name.as_bytes()).is_some());
        is_apicurio.then(|| Self::new(Framing::Apicurio, Selector::NameOrNone, payload))
    }

    /// The frames that a payload's first bytes allow, the likeliest first. The last is always the bare one.
    #[inline]
    pub fn possible(payload: &'a [u8]) -> SmallVec<[Self; 3]> {
        let mut frames = SmallVec::new();
        match payload {
            // No registry has handed out 2³² ids, so the upper half of an 8-byte id is zero.
            [0, 0, 0, 0, 0, _, _, _, _, body @ ..] => {
                frames.push(Self::new(Framing::Apicurio, Selector::NameOrNone, body));
            }
            [3, compression @ (0 | 5), rest @ ..] if rest.len() >= 16 => {
                let frame = Self::new(Framing::Glue, Selector::SortedIndex, &rest[16..]);
                frames.push(Self { is_zlib: *compression == 5, ..frame });
            }
            [0xc3, 1, rest @ ..] => {
                if let Some((fingerprint, body)) = rest.split_first_chunk() {
                    let frame = Self::new(Framing::SingleObject, Selector::None, body);
                    frames.push(Self { fingerprint: Some(*fingerprint), ..frame });
                }
            }
            _ => {}
        }
        if let Some((id, body)) = confluent_id(payload) {
            frames.push(Self { id: Some(id), ..Self::new(Framing::Confluent, Selector::IndexesOrName, body) });
        }
        frames.push(Self::new(Framing::Bare, Selector::None, payload));
        frames
    }

    /// What follows the framing, unpacked.
    #[inline]
    pub fn body(&self) -> Result<Cow<'a, [u8]>, String> {
        if !self.is_zlib {
            return Ok(self.body.into());
        }
        let mut body = Vec::new();
        let mut unpacked = flate2::bufread::ZlibDecoder::new(self.body).take(limits::RECORD_BYTES as u64 + 1);
        unpacked.read_to_end(&mut body).map_err(|error| format!("its zlib is damaged: {error}"))?;
        if body.len() > limits::RECORD_BYTES {
            return Err("it unpacks to over the limit of 16 MiB".into());
        }
        Ok(body.into())
    }
}

/// The id with which the bytes begin, and what follows it.
#[inline]
fn confluent_id(bytes: &[u8]) -> Option<(SchemaId, &[u8])> {
    match bytes.split_first()? {
        (0, rest) => {
            let (id, rest) = rest.split_first_chunk()?;
            let id = i32::from_be_bytes(*id);
            (id >= 0).then_some((SchemaId::Number(id), rest))
        }
        (1, rest) => rest.split_first_chunk().map(|(guid, rest)| (SchemaId::Guid(Uuid::from_bytes(*guid)), rest)),
        _ => None,
    }
}
