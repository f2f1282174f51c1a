//! Protocol Buffers, walked on the wire by their descriptors, without building messages.

use prost::encoding::{WireType, decode_key, decode_varint};
use prost_reflect::{FileDescriptor, Kind, MessageDescriptor};
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver, IncludeFileResolver};
use smallvec::{SmallVec, smallvec};

use crate::formats::sink::{Scalar, Sink};
use crate::model::limits;
use crate::model::mistake::listed;

/// How a field's value is laid out. A message is known by its position in [`Protobuf::messages`].
#[derive(Clone, Debug)]
enum Type {
    Varint,
    ZigZag,
    Bool,
    Double,
    Float,
    Fixed32 { signed: bool },
    Fixed64,
    Text,
    Enum(Box<[(i64, String)]>),
    Message(usize),
}

#[derive(Debug)]
struct Field {
    number: u32,
    name: Box<[u8]>,
    kind: Type,
    repeated: bool,
    /// Whether leaving the field out means its zero value, as in proto3.
    implied: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Meaning {
    Record,
    MapEntry,
    Timestamp,
    /// `google.protobuf.DoubleValue` and its like.
    Wrapper,
}

#[derive(Debug)]
struct Message {
    meaning: Meaning,
    fields: Vec<Field>,
    /// The messages declared inside, which Confluent's framing counts through.
    nested: Vec<usize>,
}

#[derive(Debug)]
pub struct Protobuf {
    messages: Vec<Message>,
    top: Vec<usize>,
    /// The message of a record without framing.
    unframed: usize,
}

struct Sources(Vec<(String, String)>);

impl FileResolver for Sources {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let source = self.0.iter().find(|source| source.0 == name);
        source.map_or_else(|| Err(protox::Error::file_not_found(name)), |source| File::from_source(name, &source.1))
    }
}

impl Protobuf {
    /// Compiles a `.proto` text. Its imports are among `references`, or files under `folder`.
    pub fn parse(
        text: &str,
        references: &[(String, String)],
        folder: Option<&std::path::Path>,
        message: Option<&str>,
    ) -> Result<Self, String> {
        const MAIN: &str = "the-schema.proto";
        let mut resolver = ChainFileResolver::new();
        resolver.add(Sources(references.iter().cloned().chain([(MAIN.into(), text.into())]).collect()));
        resolver.add(GoogleFileResolver::new());
        folder.into_iter().for_each(|folder| resolver.add(IncludeFileResolver::new(folder.into())));
        let mut compiler = protox::Compiler::with_file_resolver(resolver);
        compiler.open_file(MAIN).map_err(|error| format!("not a Protobuf schema: {error:?}"))?;
        let file = compiler.descriptor_pool().get_file_by_name(MAIN).ok_or("not a Protobuf schema")?;
        Self::compile(&file, message)
    }

    fn compile(file: &FileDescriptor, wanted: Option<&str>) -> Result<Self, String> {
        let all: Vec<MessageDescriptor> = file.parent_pool().all_messages().collect();
        let position = |message: MessageDescriptor| all.iter().position(|each| *each == message).unwrap_or_default();
        let field = |field: prost_reflect::FieldDescriptor| Field {
            number: field.number(),
            name: field.name().as_bytes().into(),
            repeated: field.is_list(),
            implied: !field.supports_presence() && !field.is_list() && !field.is_map(),
            kind: match field.kind() {
                Kind::Int32 | Kind::Int64 | Kind::Uint32 | Kind::Uint64 => Type::Varint,
                Kind::Sint32 | Kind::Sint64 => Type::ZigZag,
                Kind::Bool => Type::Bool,
                Kind::Double => Type::Double,
                Kind::Float => Type::Float,
                kind @ (Kind::Fixed32 | Kind::Sfixed32) => Type::Fixed32 { signed: kind == Kind::Sfixed32 },
                Kind::Fixed64 | Kind::Sfixed64 => Type::Fixed64,
                Kind::String | Kind::Bytes => Type::Text,
                Kind::Enum(of) => {
                    Type::Enum(of.values().map(|value| (value.number().into(), value.name().into())).collect())
                }
                Kind::Message(message) => Type::Message(position(message)),
            },
        };
        let messages = all.iter().map(|message| Message {
            meaning: match message.parent_file().name() {
                _ if message.is_map_entry() => Meaning::MapEntry,
                "google/protobuf/timestamp.proto" => Meaning::Timestamp,
                "google/protobuf/wrappers.proto" => Meaning::Wrapper,
                _ => Meaning::Record,
            },
            fields: message.fields().map(field).collect(),
            nested: message.child_messages().filter(|child| !child.is_map_entry()).map(position).collect(),
        });

        let names: Vec<_> = file.messages().map(|message| message.full_name().to_owned()).collect();
        let unframed = match wanted {
            Some(name) => all.iter().find(|message| message.full_name() == name || message.name() == name).cloned(),
            None => file.messages().next(),
        };
        let unframed =
            unframed.ok_or_else(|| format!("set `message` to one of the schema's messages ({})", listed(&names)))?;
        Ok(Self {
            messages: messages.collect(),
            top: file.messages().map(position).collect(),
            unframed: position(unframed),
        })
    }

    /// Walks a message. In Confluent's framing it begins with the indexes that lead to its type.
    #[inline]
    pub fn walk<S: Sink>(&self, mut bytes: &[u8], framed: bool, at: S::Place, sink: &mut S) -> Result<(), String> {
        let message = if framed { self.indexed(&mut bytes) } else { Some(self.unframed) };
        let walked =
            message.and_then(|message| self.message(&self.messages[message], bytes, at, sink, limits::NESTING));
        walked.ok_or_else(|| "not Protobuf of its schema".into())
    }

    fn indexed(&self, bytes: &mut &[u8]) -> Option<usize> {
        let mut index = || usize::try_from(zigzag(decode_varint(bytes).ok()?)).ok();
        let (mut message, mut choices) = (*self.top.first()?, &self.top);
        for _ in 0..index()? {
            message = *choices.get(index()?)?;
            choices = &self.messages[message].nested;
        }
        Some(message)
    }

    fn message<S: Sink>(&self, of: &Message, mut bytes: &[u8], at: S::Place, sink: &mut S, depth: usize) -> Option<()> {
        let depth = depth.checked_sub(1)?;
        if of.meaning != Meaning::Record {
            return self.special(of, bytes, at, sink, depth);
        }
        let mut seen: SmallVec<[u32; 16]> = smallvec![0; of.fields.len()];
        while !bytes.is_empty() {
            let (number, raw) = next_field(&mut bytes)?;
            let Some(position) = of.fields.iter().position(|field| field.number == number) else { continue };
            let (field, count) = (&of.fields[position], &mut seen[position]);
            let Some(place) = sink.field(at, &field.name) else { continue };
            let mut one = |raw| {
                let place = if field.repeated { sink.item(place, *count as usize) } else { Some(place) };
                *count += 1;
                place.map_or(Some(()), |place| self.value(&field.kind, Some(raw), place, sink, depth))
            };
            match (raw, field.kind.wire_type()) {
                (Raw::Bytes(mut packed), each) if each != WireType::LengthDelimited => {
                    while !packed.is_empty() {
                        one(Raw::read(each, &mut packed)?)?;
                    }
                }
                _ => one(raw)?,
            }
        }
        for (field, _) in of.fields.iter().zip(seen).filter(|(field, count)| field.implied && *count == 0) {
            if let Some(place) = sink.field(at, &field.name) {
                self.value(&field.kind, None, place, sink, depth)?;
            }
        }
        Some(())
    }

    /// A message of one or two fields that stands for something simpler.
    fn special<S: Sink>(&self, of: &Message, mut bytes: &[u8], at: S::Place, sink: &mut S, depth: usize) -> Option<()> {
        let mut parts = [None; 2];
        while !bytes.is_empty() {
            let (number, raw) = next_field(&mut bytes)?;
            parts.get_mut(number as usize - 1).into_iter().for_each(|part| *part = Some(raw));
        }
        let scalar = |part: usize| of.fields.get(part)?.kind.scalar(parts[part]);
        match of.meaning {
            Meaning::MapEntry => {
                let key = scalar(0)?;
                let place = match key.text() {
                    Some(name) => sink.field(at, name),
                    None => sink.field(at, key.spelled().as_bytes()),
                };
                place.map_or(Some(()), |place| self.value(&of.fields.get(1)?.kind, parts[1], place, sink, depth))?;
            }
            Meaning::Timestamp => {
                let (Scalar::Integer(seconds), Scalar::Integer(nanos)) = (scalar(0)?, scalar(1)?) else { return None };
                sink.put(at, Scalar::Instant(seconds.saturating_mul(1_000).saturating_add(nanos / 1_000_000)));
            }
            Meaning::Wrapper | Meaning::Record => sink.put(at, scalar(0)?),
        }
        Some(())
    }

    #[inline]
    fn value<S: Sink>(&self, kind: &Type, raw: Option<Raw>, at: S::Place, sink: &mut S, depth: usize) -> Option<()> {
        match (kind, raw) {
            (Type::Message(of), Some(Raw::Bytes(bytes))) => self.message(&self.messages[*of], bytes, at, sink, depth),
            (Type::Message(_), None) => Some(()),
            _ => kind.scalar(raw).map(|scalar| sink.put(at, scalar)),
        }
    }
}

/// A value as the wire has it.
#[derive(Clone, Copy)]
enum Raw<'a> {
    Bits(WireType, u64),
    Bytes(&'a [u8]),
}

impl<'a> Raw<'a> {
    #[inline]
    fn read(wire: WireType, bytes: &mut &'a [u8]) -> Option<Self> {
        let bits = match wire {
            WireType::Varint => decode_varint(bytes).ok()?,
            WireType::SixtyFourBit => u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?),
            WireType::ThirtyTwoBit => u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?).into(),
            WireType::LengthDelimited => {
                let length = usize::try_from(decode_varint(bytes).ok()?).ok()?;
                return bytes.split_off(..length).map(Self::Bytes);
            }
            WireType::StartGroup | WireType::EndGroup => return None,
        };
        Some(Self::Bits(wire, bits))
    }
}

#[inline]
fn next_field<'a>(bytes: &mut &'a [u8]) -> Option<(u32, Raw<'a>)> {
    let (number, wire) = decode_key(bytes).ok()?;
    Some((number, Raw::read(wire, bytes)?))
}

fn zigzag(bits: u64) -> i64 {
    (bits >> 1) as i64 ^ -((bits & 1) as i64)
}

impl Type {
    #[inline]
    fn wire_type(&self) -> WireType {
        match self {
            Self::Varint | Self::ZigZag | Self::Bool | Self::Enum(_) => WireType::Varint,
            Self::Double | Self::Fixed64 => WireType::SixtyFourBit,
            Self::Float | Self::Fixed32 { .. } => WireType::ThirtyTwoBit,
            Self::Text | Self::Message(_) => WireType::LengthDelimited,
        }
    }

    /// The value, or the type's zero where the field was left out. `None` if the wire has another type.
    #[inline]
    fn scalar<'a>(&'a self, raw: Option<Raw<'a>>) -> Option<Scalar<'a>> {
        let bits = match (self, raw) {
            (Self::Text, Some(Raw::Bytes(text))) => return Some(Scalar::Text(text)),
            (_, Some(Raw::Bits(wire, bits))) if wire == self.wire_type() => bits,
            (_, None) => 0,
            _ => return None,
        };
        Some(match self {
            Self::Fixed32 { signed: true } => Scalar::Integer((bits as i32).into()),
            Self::Varint | Self::Fixed32 { .. } | Self::Fixed64 => Scalar::Integer(bits as i64),
            Self::ZigZag => Scalar::Integer(zigzag(bits)),
            Self::Bool => Scalar::Bool(bits != 0),
            Self::Double => Scalar::Number(f64::from_bits(bits)),
            Self::Float => Scalar::Number(f32::from_bits(bits as u32).into()),
            Self::Enum(values) => match values.iter().find(|value| value.0 == bits as i64) {
                Some((_, name)) => Scalar::Text(name.as_bytes()),
                None => Scalar::Integer(bits as i64),
            },
            Self::Text | Self::Message(_) => Scalar::Null,
        })
    }
}
