//! The integers and decimals that Avro and Protobuf write alike.

use prost::encoding::decode_varint;

use crate::formats::sink::{Scalar, Sink};

/// The digits of the largest `i128`.
const EXACT_DIGITS: usize = 39;

#[inline]
pub fn zigzag(bits: u64) -> i64 {
    (bits >> 1) as i64 ^ -((bits & 1) as i64)
}

/// Takes a zigzag varint off the front.
#[inline]
pub fn signed(bytes: &mut &[u8]) -> Option<i64> {
    decode_varint(bytes).ok().map(zigzag)
}

/// Puts `unscaled` × 10^−`scale`, where `unscaled` is big-endian two's complement. It goes as its exact
/// digits, since it may be an id or a segment. Only what does not fit 128 bits is rounded to a float.
pub fn put_decimal<S: Sink>(unscaled: &[u8], scale: i32, at: S::Place, sink: &mut S) {
    let is_negative = unscaled.first().is_some_and(|byte| byte & 0x80 != 0);
    let sign_bits = -i128::from(is_negative);
    let exact = unscaled.iter().try_fold(sign_bits, |high, &byte| high.checked_mul(256)?.checked_add(byte.into()));
    match (exact, usize::try_from(scale)) {
        (Some(exact), Ok(scale @ ..=EXACT_DIGITS)) => {
            let mut text = format!("{:0width$}", exact.unsigned_abs(), width = scale + 1);
            if scale > 0 {
                text.insert(text.len() - scale, '.');
            }
            if is_negative {
                text.insert(0, '-');
            }
            sink.put(at, Scalar::Text(text.as_bytes()));
        }
        _ => {
            let rounded = unscaled.iter().fold(sign_bits as f64, |high, &byte| high * 256.0 + f64::from(byte));
            sink.put(at, Scalar::Number(rounded / 10_f64.powi(scale)));
        }
    }
}
