//! Protocol Buffers, walked on the wire by their descriptors, without building messages.

mod builtin;
mod editions;
mod source;
mod value;
mod well_known;

use std::path::Path;

use itertools::Itertools;
use prost::encoding::{WireType, decode_varint};
use prost_reflect::{FieldDescriptor, FileDescriptor, Kind, MessageDescriptor};
use smallvec::{SmallVec, smallvec};

use self::value::{Raw, Type, next_field};
use self::well_known::Fields;
use super::framing::Selector;
use super::numbers::signed;
use crate::formats::sink::{Scalar, Sink};
use crate::model::limits;
use crate::model::mistake::listed;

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
    DateTime,
    ConfluentDecimal,
    /// `google.protobuf.DoubleValue` and its like, which stand for their only field.
    Wrapper,
}

impl Meaning {
    fn of(message: &MessageDescriptor) -> Self {
        match message.full_name() {
            "google.protobuf.Timestamp" => Self::Timestamp,
            "google.type.Date" | "google.type.DateTime" => Self::DateTime,
            "google.type.Decimal" => Self::Wrapper,
            "confluent.type.Decimal" => Self::ConfluentDecimal,
            _ if message.parent_file().name() == "google/protobuf/wrappers.proto" => Self::Wrapper,
            _ if message.is_map_entry() => Self::MapEntry,
            _ => Self::Record,
        }
    }
}

#[derive(Debug)]
struct Message {
    full_name: String,
    meaning: Meaning,
    fields: Vec<Field>,
    /// The messages declared inside, map entries among them.
    nested: Vec<usize>,
}

impl Message {
    /// Whether this is its full name, or the last parts of it.
    fn is_called(&self, name: &str) -> bool {
        self.full_name.strip_suffix(name).is_some_and(|scope| scope.is_empty() || scope.ends_with('.'))
    }
}

#[derive(Debug)]
pub struct Protobuf {
    /// Those of the imports too.
    messages: Vec<Message>,
    /// The file's outermost messages, in their order.
    top: Vec<usize>,
    /// All the file's messages, by full name.
    sorted: Vec<usize>,
    /// The one that the setting `message` names.
    wanted: Option<usize>,
}

impl Protobuf {
    /// Compiles a `.proto` text. Its imports are among `references`, or files under `folder`.
    pub fn parse(
        text: &str,
        references: &[(String, String)],
        folder: Option<&Path>,
        message: Option<&str>,
    ) -> Result<Self, String> {
        let mut schema = Self::compile(&source::compile(text, references, folder)?);
        if let Some(name) = message {
            let Some(wanted) = schema.find(name.trim_start_matches('.')) else {
                let records = schema.sorted.iter().map(|&own| &schema.messages[own]);
                let records = records.filter(|message| message.meaning == Meaning::Record);
                let names: Vec<_> = records.map(|message| &message.full_name).collect();
                return Err(format!("set `message` to one of the schema's messages ({})", listed(&names)));
            };
            schema.wanted = Some(wanted);
        } else if schema.top.is_empty() {
            return Err("the schema declares no message".into());
        }
        Ok(schema)
    }

    fn compile(file: &FileDescriptor) -> Self {
        let all: Vec<MessageDescriptor> = file.parent_pool().all_messages().collect();
        let position = |message: MessageDescriptor| all.iter().position(|each| *each == message).unwrap_or_default();
        let field = |field: FieldDescriptor| Field {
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
            full_name: message.full_name().into(),
            meaning: Meaning::of(message),
            fields: message.fields().map(field).collect(),
            nested: message.child_messages().map(position).collect(),
        });
        let own = all.iter().positions(|message| message.parent_file() == *file);
        Self {
            messages: messages.collect(),
            top: file.messages().map(position).collect(),
            sorted: own.sorted_by_key(|&own| all[own].full_name()).collect(),
            wanted: None,
        }
    }

    /// The message of this full name. Or else the only one so called among the file's outermost messages, among
    /// all its own, or in its imports.
    fn find(&self, name: &str) -> Option<usize> {
        let is_called = |message: &usize| self.messages[*message].is_called(name);
        (self.messages.iter().position(|message| message.full_name == name))
            .or_else(|| self.top.iter().copied().filter(is_called).exactly_one().ok())
            .or_else(|| self.sorted.iter().copied().filter(is_called).exactly_one().ok())
            .or_else(|| (0..self.messages.len()).filter(is_called).exactly_one().ok())
    }

    /// Walks a message, whose type the selector tells. With no place, only its outermost fields are checked.
    #[inline]
    pub fn walk<S: Sink>(
        &self,
        mut bytes: &[u8],
        selector: Selector,
        at: Option<S::Place>,
        sink: &mut S,
    ) -> Result<(), String> {
        let message = self.select(selector, &mut bytes).ok_or("its framing names a message that the schema lacks")?;
        if let Some(wanted) = self.wanted.filter(|&wanted| wanted != message) {
            let [found, wanted] = [message, wanted].map(|message| &self.messages[message].full_name);
            return Err(format!("the record is a {found}, and `message` is {wanted}"));
        }
        let walked = match at {
            Some(at) => self.message(&self.messages[message], bytes, at, sink, limits::NESTING),
            None => Fields::<0>::read(bytes).map(drop),
        };
        walked.ok_or_else(|| "not Protobuf of its schema".into())
    }

    /// A record's message. What names it is taken off the front of the bytes.
    #[inline]
    fn select(&self, selector: Selector, bytes: &mut &[u8]) -> Option<usize> {
        let unnamed = self.wanted.or(self.top.first().copied());
        match selector {
            Selector::None => unnamed,
            Selector::IndexesInHeader([]) => unnamed,
            Selector::IndexesInHeader(mut indexes) => self.indexed(&mut indexes),
            Selector::IndexesOrName => match take_name(bytes) {
                Some(name) => self.find(name),
                None => self.indexed(bytes),
            },
            Selector::NameOrNone => match take_name(bytes) {
                Some(name) => self.find(name),
                // No field begins with a zero, so this is Confluent's index of the first message.
                None if bytes.starts_with(&[0]) => self.indexed(bytes),
                None => unnamed,
            },
            Selector::SortedIndex => self.sorted.get(usize::try_from(decode_varint(bytes).ok()?).ok()?).copied(),
        }
    }

    /// Follows Confluent's message indexes: their count, then each level's. None at all mean the first message.
    fn indexed(&self, bytes: &mut &[u8]) -> Option<usize> {
        let mut index = || usize::try_from(signed(bytes)?).ok();
        let is_entry = |message: &usize| self.messages[*message].meaning == Meaning::MapEntry;
        let mut message = *self.top.first()?;
        let mut choices = &self.top;
        for _ in 0..index()? {
            let index = index()?;
            message = *choices.get(index)?;
            // No record is a map entry. So this sender left them out of its count, as Java's does when it normalizes.
            if is_entry(&message) {
                message = choices.iter().copied().filter(|choice| !is_entry(choice)).nth(index)?;
            }
            choices = &self.messages[message].nested;
        }
        Some(message)
    }

    fn message<S: Sink>(&self, of: &Message, bytes: &[u8], at: S::Place, sink: &mut S, depth: usize) -> Option<()> {
        let depth = depth.checked_sub(1)?;
        let scalar = match of.meaning {
            Meaning::Record => return self.record(of, bytes, at, sink, depth),
            Meaning::MapEntry => return self.map_entry(of, bytes, at, sink, depth),
            Meaning::ConfluentDecimal => return well_known::put_confluent_decimal(bytes, at, sink),
            Meaning::Timestamp => Scalar::Instant(well_known::millis(bytes)?),
            Meaning::DateTime => well_known::date_time(bytes)?,
            Meaning::Wrapper => {
                let Fields([only]) = Fields::read(bytes)?;
                of.fields.first()?.kind.scalar(only)?
            }
        };
        sink.put(at, scalar);
        Some(())
    }

    #[inline]
    fn record<S: Sink>(&self, of: &Message, mut bytes: &[u8], at: S::Place, sink: &mut S, depth: usize) -> Option<()> {
        let mut seen: SmallVec<[u32; 16]> = smallvec![0; of.fields.len()];
        while !bytes.is_empty() {
            let (number, raw) = next_field(&mut bytes)?;
            let Some(position) = of.fields.iter().position(|field| field.number == number) else { continue };
            let field = &of.fields[position];
            let count = &mut seen[position];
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
        let absent = of.fields.iter().zip(seen).filter(|(_, count)| *count == 0);
        for (field, _) in absent.filter(|(field, _)| field.implied || field.repeated) {
            match sink.field(at, &field.name) {
                Some(place) if field.repeated => sink.empty_list(place),
                Some(place) => self.value(&field.kind, None, place, sink, depth)?,
                None => {}
            }
        }
        Some(())
    }

    fn map_entry<S: Sink>(&self, of: &Message, bytes: &[u8], at: S::Place, sink: &mut S, depth: usize) -> Option<()> {
        let Fields([key, value]) = Fields::read(bytes)?;
        let key = of.fields.first()?.kind.scalar(key)?;
        let place = match key.text() {
            Some(name) => sink.field(at, name),
            None => sink.field(at, key.spelled().as_bytes()),
        };
        place.map_or(Some(()), |place| self.value(&of.fields.get(1)?.kind, value, place, sink, depth))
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

/// Takes off what Apicurio writes before a message: a delimited message whose only field is the type's name.
#[inline]
fn take_name<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let mut rest = *bytes;
    let Raw::Bytes(mut reference) = Raw::read(WireType::LengthDelimited, &mut rest)? else { return None };
    let (1, Raw::Bytes(name)) = next_field(&mut reference)? else { return None };
    let is_name = !name.is_empty() && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(byte));
    if !is_name || !reference.is_empty() {
        return None;
    }
    *bytes = rest;
    str::from_utf8(name).ok()
}
