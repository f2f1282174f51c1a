//! Avro, read by the schema that it was written with. Fields are found by name, so schemas may evolve.
//!
//! A value that the sink does not want is stepped over, and never interpreted.

mod names;

use serde_avro_fast::schema::{LogicalType, RegularType, SchemaKey, SchemaMut, SchemaNode};
use serde_json::Value;

use self::names::DefinedNames;
use super::numbers::{put_decimal, signed};
use crate::formats::sink::{Scalar, Sink};
use crate::model::limits;
use crate::model::time::DAY;

/// Nulls and empty records take no bytes, so a datum's length alone does not bound the work of reading it.
const VALUES_PER_BYTE: usize = 16;

/// What a logical type makes of its underlying value.
#[derive(Clone, Copy, Debug)]
enum Meaning {
    Plain,
    Date,
    Instant {
        ticks_per_milli: i64,
    },
    Local {
        ticks_per_milli: i64,
    },
    Decimal {
        scale: i32,
    },
    /// A decimal that carries its own scale.
    BigDecimal,
}

impl Meaning {
    fn of(node: &SchemaNode) -> Self {
        let Some(logical) = &node.logical_type else { return Self::Plain };
        if let LogicalType::Decimal(decimal) = logical {
            return Self::Decimal { scale: decimal.scale.try_into().unwrap_or(i32::MAX) };
        }
        match logical.as_str() {
            "date" => Self::Date,
            "timestamp-millis" => Self::Instant { ticks_per_milli: 1 },
            "timestamp-micros" => Self::Instant { ticks_per_milli: 1_000 },
            "timestamp-nanos" => Self::Instant { ticks_per_milli: 1_000_000 },
            "local-timestamp-millis" => Self::Local { ticks_per_milli: 1 },
            "local-timestamp-micros" => Self::Local { ticks_per_milli: 1_000 },
            "local-timestamp-nanos" => Self::Local { ticks_per_milli: 1_000_000 },
            "big-decimal" => Self::BigDecimal,
            _ => Self::Plain,
        }
    }

    #[inline]
    fn integer(self, integer: i64) -> Scalar<'static> {
        match self {
            Self::Date => Scalar::Local(integer.saturating_mul(DAY)),
            Self::Instant { ticks_per_milli } => Scalar::Instant(integer.div_euclid(ticks_per_milli)),
            Self::Local { ticks_per_milli } => Scalar::Local(integer.div_euclid(ticks_per_milli)),
            _ => Scalar::Integer(integer),
        }
    }
}

#[derive(Debug)]
pub struct Avro {
    /// Every type of the schema, by its [`SchemaKey`].
    types: Vec<(RegularType, Meaning)>,
    /// The CRC-64-AVRO of the schema's canonical form, by which single-object encoding names it.
    pub fingerprint: [u8; 8],
}

impl Avro {
    /// `references` are the schemas of the named types that `text` uses without defining them.
    pub fn parse(text: &str, references: &[(String, String)]) -> Result<Self, String> {
        Self::compile(text, references).map_err(|error| format!("not an Avro schema: {error}"))
    }

    fn compile(text: &str, references: &[(String, String)]) -> Result<Self, Box<dyn std::error::Error>> {
        let mut names = DefinedNames::default();
        for (_, reference) in references {
            names.learn(&serde_json::from_str(reference)?, "");
        }
        let mut whole: Value = serde_json::from_str(text)?;
        names.complete(&mut whole, "", 0)?;
        let schema: SchemaMut = whole.to_string().parse()?;
        Ok(Self {
            types: schema.nodes().iter().map(|node| (node.type_.clone(), Meaning::of(node))).collect(),
            fingerprint: schema.canonical_form_rabin_fingerprint()?,
        })
    }

    /// Walks a datum to its last byte. With no place, it is only checked.
    #[inline]
    pub fn walk<S: Sink>(&self, datum: &[u8], at: Option<S::Place>, sink: &mut S) -> Result<(), String> {
        let values_left = limits::LIST_ITEMS + VALUES_PER_BYTE * datum.len();
        let mut walk = Walk { types: &self.types, bytes: datum, values_left, sink };
        match walk.value(SchemaKey::root(), at, limits::NESTING) {
            None => Err("not Avro of its schema".into()),
            Some(()) if walk.bytes.is_empty() => Ok(()),
            Some(()) => Err("not Avro of its schema: bytes are left over".into()),
        }
    }
}

/// Each step gives `None` if the bytes are not of the schema.
struct Walk<'a, S> {
    types: &'a [(RegularType, Meaning)],
    bytes: &'a [u8],
    values_left: usize,
    sink: &'a mut S,
}

impl<'a, S: Sink> Walk<'a, S> {
    fn value(&mut self, key: SchemaKey, at: Option<S::Place>, depth: usize) -> Option<()> {
        self.values_left = self.values_left.checked_sub(1)?;
        let (kind, meaning) = &self.types[key.idx()];
        let scalar = match kind {
            RegularType::Null => Scalar::Null,
            RegularType::Boolean => match self.array()? {
                [0] => Scalar::Bool(false),
                [1] => Scalar::Bool(true),
                _ => return None,
            },
            RegularType::Int => meaning.integer(i32::try_from(signed(&mut self.bytes)?).ok()?.into()),
            RegularType::Long => meaning.integer(signed(&mut self.bytes)?),
            RegularType::Float => Scalar::Number(f32::from_le_bytes(self.array()?).into()),
            RegularType::Double => Scalar::Number(f64::from_le_bytes(self.array()?)),
            RegularType::String => Scalar::Text(counted(&mut self.bytes)?),
            RegularType::Enum(of) => Scalar::Text(of.symbols.get(natural(&mut self.bytes)?)?.as_bytes()),
            RegularType::Bytes => {
                let bytes = counted(&mut self.bytes)?;
                return self.put_bytes(bytes, *meaning, at);
            }
            RegularType::Fixed(fixed) => {
                let bytes = self.bytes.split_off(..fixed.size)?;
                return self.put_bytes(bytes, *meaning, at);
            }
            RegularType::Union(union) => {
                let variant = *union.variants.get(natural(&mut self.bytes)?)?;
                return self.value(variant, at, depth.checked_sub(1)?);
            }
            RegularType::Record(record) => {
                for field in &record.fields {
                    let place = at.and_then(|at| self.sink.field(at, field.name.as_bytes()));
                    self.value(field.type_, place, depth.checked_sub(1)?)?;
                }
                return Some(());
            }
            RegularType::Array(array) => {
                // A list ends with a block of no items, so one that begins so is empty.
                if let Some(at) = at.filter(|_| self.bytes.first() == Some(&0)) {
                    self.sink.empty_list(at);
                }
                return self.blocks(|walk, index| {
                    let place = at.and_then(|at| walk.sink.item(at, index));
                    walk.value(array.items, place, depth.checked_sub(1)?)
                });
            }
            RegularType::Map(map) => {
                return self.blocks(|walk, _| {
                    let name = counted(&mut walk.bytes)?;
                    let place = at.and_then(|at| walk.sink.field(at, name));
                    walk.value(map.values, place, depth.checked_sub(1)?)
                });
            }
        };
        if let Some(at) = at {
            self.sink.put(at, scalar);
        }
        Some(())
    }

    /// Calls `member` with the index of each member of an array or a map. They come in counted blocks, up to
    /// an empty one. A negative count is followed by the block's size in bytes.
    #[inline]
    fn blocks(&mut self, mut member: impl FnMut(&mut Self, usize) -> Option<()>) -> Option<()> {
        let mut start: usize = 0;
        loop {
            let count = signed(&mut self.bytes)?;
            if count == 0 {
                return Some(());
            }
            if count < 0 {
                natural(&mut self.bytes)?;
            }
            let end = start.saturating_add(count.unsigned_abs().try_into().ok()?);
            if end > limits::LIST_ITEMS {
                return None;
            }
            for index in start..end {
                member(self, index)?;
            }
            start = end;
        }
    }

    fn put_bytes(&mut self, mut bytes: &[u8], meaning: Meaning, at: Option<S::Place>) -> Option<()> {
        let Some(at) = at else { return Some(()) };
        match meaning {
            Meaning::Decimal { scale } => put_decimal(bytes, scale, at, self.sink),
            Meaning::BigDecimal => {
                let unscaled = counted(&mut bytes)?;
                put_decimal(unscaled, signed(&mut bytes)?.try_into().ok()?, at, self.sink);
            }
            _ => self.sink.put(at, Scalar::Text(bytes)),
        }
        Some(())
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes.split_off(..N)?.try_into().ok()
    }
}

/// Takes a length or an index off the front.
#[inline]
fn natural(bytes: &mut &[u8]) -> Option<usize> {
    signed(bytes)?.try_into().ok()
}

/// Takes a length off the front, and then so many bytes.
#[inline]
fn counted<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = natural(bytes)?;
    bytes.split_off(..length)
}
