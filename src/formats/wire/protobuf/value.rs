//! Protobuf's values as the wire has them.

use prost::encoding::{WireType, decode_key, decode_varint};

use crate::formats::sink::Scalar;
use crate::formats::wire::numbers::zigzag;

/// How a field's value is laid out. A message is known by its position among the schema's messages.
#[derive(Clone, Debug)]
pub enum Type {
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

/// A value as the wire has it.
#[derive(Clone, Copy)]
pub enum Raw<'a> {
    Bits(WireType, u64),
    Bytes(&'a [u8]),
}

impl<'a> Raw<'a> {
    #[inline]
    pub fn read(wire: WireType, bytes: &mut &'a [u8]) -> Option<Self> {
        let bits = match wire {
            WireType::Varint => decode_varint(bytes).ok()?,
            WireType::SixtyFourBit => u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?),
            WireType::ThirtyTwoBit => u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?).into(),
            WireType::LengthDelimited => {
                let length = usize::try_from(decode_varint(bytes).ok()?).ok()?;
                return bytes.split_off(..length).map(Self::Bytes);
            }
            WireType::StartGroup => return group(bytes).map(Self::Bytes),
            WireType::EndGroup => return None,
        };
        Some(Self::Bits(wire, bits))
    }
}

#[inline]
pub fn next_field<'a>(bytes: &mut &'a [u8]) -> Option<(u32, Raw<'a>)> {
    let (number, wire) = decode_key(bytes).ok()?;
    Some((number, Raw::read(wire, bytes)?))
}

/// The fields of a group, up to its end. They are those of a message, delimited in another way.
#[cold]
fn group<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let whole = *bytes;
    let mut open = 1_usize;
    loop {
        let length = whole.len() - bytes.len();
        match decode_key(bytes).ok()?.1 {
            WireType::StartGroup => open += 1,
            WireType::EndGroup if open == 1 => return Some(&whole[..length]),
            WireType::EndGroup => open -= 1,
            wire => _ = Raw::read(wire, bytes)?,
        }
    }
}

impl Type {
    #[inline]
    pub fn wire_type(&self) -> WireType {
        match self {
            Self::Varint | Self::ZigZag | Self::Bool | Self::Enum(_) => WireType::Varint,
            Self::Double | Self::Fixed64 => WireType::SixtyFourBit,
            Self::Float | Self::Fixed32 { .. } => WireType::ThirtyTwoBit,
            Self::Text | Self::Message(_) => WireType::LengthDelimited,
        }
    }

    /// The value, or the type's zero where the field was left out. `None` if the wire has another type.
    #[inline]
    pub fn scalar<'a>(&'a self, raw: Option<Raw<'a>>) -> Option<Scalar<'a>> {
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
