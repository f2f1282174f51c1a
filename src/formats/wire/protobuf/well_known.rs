//! Messages that stand for one value: a time, a decimal or a nullable scalar.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::value::{Raw, next_field};
use crate::formats::sink::{Scalar, Sink};
use crate::formats::wire::numbers::put_decimal;
use crate::model::time::{Millis, SECOND};

const NANOS_PER_MILLI: i64 = 1_000_000;

/// The fields numbered 1 to `N` of a message.
pub struct Fields<'a, const N: usize>(pub [Option<Raw<'a>>; N]);

impl<'a, const N: usize> Fields<'a, N> {
    #[inline]
    pub fn read(mut bytes: &'a [u8]) -> Option<Self> {
        let mut fields = [None; N];
        while !bytes.is_empty() {
            let (number, raw) = next_field(&mut bytes)?;
            if let Some(field) = fields.get_mut(number as usize - 1) {
                *field = Some(raw);
            }
        }
        Some(Self(fields))
    }

    fn integer(&self, number: usize) -> Option<i64> {
        match self.0[number - 1] {
            None => Some(0),
            Some(Raw::Bits(_, bits)) => Some(bits as i64),
            Some(Raw::Bytes(_)) => None,
        }
    }

    fn bytes(&self, number: usize) -> Option<&'a [u8]> {
        match self.0[number - 1] {
            None => Some(&[]),
            Some(Raw::Bytes(bytes)) => Some(bytes),
            Some(Raw::Bits(..)) => None,
        }
    }
}

/// A `google.protobuf.Timestamp` or `Duration`: seconds and nanoseconds.
#[inline]
pub fn millis(bytes: &[u8]) -> Option<Millis> {
    let fields = Fields::<2>::read(bytes)?;
    Some(fields.integer(1)?.saturating_mul(SECOND).saturating_add(fields.integer(2)? / NANOS_PER_MILLI))
}

/// A `google.type.DateTime`, or a `Date`, which has its first three fields. Both may hold a part of a date,
/// such as a birthday. That is given as a text, which is no time.
pub fn date_time(bytes: &[u8]) -> Option<Scalar<'static>> {
    Some(moment(&Fields::read(bytes)?).unwrap_or(Scalar::Text(b"an incomplete date, or an unknown zone")))
}

fn moment(fields: &Fields<9>) -> Option<Scalar<'static>> {
    const UTC_OFFSET: usize = 8;
    const TIME_ZONE: usize = 9;
    let part = |number| i8::try_from(fields.integer(number)?).ok();
    let year = i16::try_from(fields.integer(1)?).ok().filter(|&year| year > 0)?;
    let nanos = fields.integer(7)?.try_into().ok()?;
    let civil = DateTime::new(year, part(2)?, part(3)?, part(4)?, part(5)?, part(6)?, nanos).ok()?;
    let in_zone = |zone: TimeZone| Some(zone.to_timestamp(civil).ok()?.as_millisecond());

    if fields.0[UTC_OFFSET - 1].is_some() {
        let offset = millis(fields.bytes(UTC_OFFSET)?)?;
        Some(Scalar::Instant(in_zone(TimeZone::UTC)?.saturating_sub(offset)))
    } else if fields.0[TIME_ZONE - 1].is_some() {
        let name = Fields::<1>::read(fields.bytes(TIME_ZONE)?)?.bytes(1)?;
        in_zone(TimeZone::get(str::from_utf8(name).ok()?).ok()?).map(Scalar::Instant)
    } else {
        in_zone(TimeZone::UTC).map(Scalar::Local)
    }
}

/// A `confluent.type.Decimal`: its unscaled value, precision and scale.
pub fn put_confluent_decimal<S: Sink>(bytes: &[u8], at: S::Place, sink: &mut S) -> Option<()> {
    let fields = Fields::<3>::read(bytes)?;
    put_decimal(fields.bytes(1)?, fields.integer(3)? as i32, at, sink);
    Some(())
}
