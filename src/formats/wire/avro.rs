//! Avro, read by the schema that it was written with. Fields are found by name, so schemas may evolve.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_avro_fast::de::read::SliceRead;
use serde_avro_fast::de::{DeserializerConfig, DeserializerState};
use serde_json::Value;

use crate::formats::sink::{Scalar, Sink};
use crate::model::limits;

#[derive(Debug)]
pub struct Avro(serde_avro_fast::Schema);

impl Avro {
    /// `references` are the schemas of the named types that `text` uses without defining them.
    pub fn parse(text: &str, references: &[(String, String)]) -> Result<Self, String> {
        let json =
            |text: &str| serde_json::from_str::<Value>(text).map_err(|error| format!("not an Avro schema: {error}"));
        let mut named =
            references.iter().map(|(name, text)| Ok((&**name, json(text)?))).collect::<Result<_, String>>()?;
        let mut schema = json(text)?;
        inline(&mut schema, &mut named);
        schema.to_string().parse().map(Self).map_err(|error| format!("not an Avro schema: {error}"))
    }

    #[inline]
    pub fn walk<S: Sink>(&self, datum: &[u8], at: S::Place, sink: &mut S) -> Result<(), String> {
        let mut config = DeserializerConfig::new(&self.0);
        (config.max_seq_size, config.allowed_depth) = (limits::LIST_ITEMS, limits::NESTING);
        let mut state = DeserializerState::with_config(SliceRead::new(datum), config);
        Walk { at: Some(at), sink }
            .deserialize(state.deserializer())
            .map_err(|error| format!("not Avro of its schema: {error}"))?;
        match std::io::Read::read(&mut state.into_reader(), &mut [0]) {
            Ok(0) => Ok(()),
            _ => Err("not Avro of its schema: bytes are left over".into()),
        }
    }
}

/// Puts each named type's definition where it is first used.
fn inline(schema: &mut Value, named: &mut Vec<(&str, Value)>) {
    match schema {
        Value::String(used) => {
            let is_used = |name: &str| name == used || name.rsplit('.').next() == Some(used);
            if let Some(found) = named.iter().position(|(name, _)| is_used(name)) {
                *schema = named.swap_remove(found).1;
                inline(schema, named);
            }
        }
        Value::Array(members) => members.iter_mut().for_each(|member| inline(member, named)),
        Value::Object(parts) => {
            let types =
                parts.iter_mut().filter(|(key, _)| ["type", "fields", "items", "values"].contains(&key.as_str()));
            types.for_each(|(_, part)| inline(part, named));
        }
        _ => {}
    }
}

struct Walk<'s, S: Sink> {
    at: Option<S::Place>,
    sink: &'s mut S,
}

impl<S: Sink> Walk<'_, S> {
    #[inline]
    fn put<E>(self, value: Scalar) -> Result<(), E> {
        self.at.into_iter().for_each(|at| self.sink.put(at, value));
        Ok(())
    }
}

impl<'de, S: Sink> DeserializeSeed<'de> for Walk<'_, S> {
    type Value = ();

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        match self.at {
            Some(_) => input.deserialize_any(self),
            None => input.deserialize_ignored_any(IgnoredAny).map(drop),
        }
    }
}

impl<'de, S: Sink> Visitor<'de> for Walk<'_, S> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.put(Scalar::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<(), E> {
        self.put(Scalar::Bool(truth))
    }

    fn visit_i64<E>(self, integer: i64) -> Result<(), E> {
        self.put(Scalar::Integer(integer))
    }

    fn visit_u64<E>(self, integer: u64) -> Result<(), E> {
        self.put(Scalar::Number(integer as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        self.put(Scalar::Number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.put(Scalar::Text(text.as_bytes()))
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<(), E> {
        self.put(Scalar::Text(bytes))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        for index in 0.. {
            let at = self.at.and_then(|at| self.sink.item(at, index));
            if items.next_element_seed(Walk { at, sink: &mut *self.sink })?.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(at) = fields.next_key_seed(Name(Walk { at: self.at, sink: &mut *self.sink }))? {
            fields.next_value_seed(Walk { at, sink: &mut *self.sink })?;
        }
        Ok(())
    }
}

/// Reads a field's name, and gives its place.
struct Name<'s, S: Sink>(Walk<'s, S>);

impl<'de, S: Sink> DeserializeSeed<'de> for Name<'_, S> {
    type Value = Option<S::Place>;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        input.deserialize_str(self)
    }
}

impl<S: Sink> Visitor<'_> for Name<'_, S> {
    type Value = Option<S::Place>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a field's name")
    }

    #[inline]
    fn visit_str<E>(self, name: &str) -> Result<Self::Value, E> {
        Ok(self.0.at.and_then(|at| self.0.sink.field(at, name.as_bytes())))
    }
}
