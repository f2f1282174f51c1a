//! Tensors: flat numbers with a `shape`, as in the Open Inference Protocol.

use arrow::datatypes::{ArrowPrimitiveType, Float16Type};
use base64::Engine;

use super::keys::Key;
use super::pairs::{holder_of_scores, number_or_nan};
use super::tree::Branch;
use crate::model::limits;
use crate::model::mistake::quoted;
use crate::model::rejection::{Reason, Rejection};

/// A tensor's numbers, and how many of them each event has.
pub struct Tensor {
    pub numbers: Vec<f64>,
    pub width: usize,
}

impl Tensor {
    /// Reads a map that has a `shape`. Its numbers are in it, or else in the bytes of `raw`.
    pub fn read(map: Branch, shape: Branch, raw: Option<Branch>, classes: usize) -> Result<Self, Rejection> {
        let dimensions: Vec<f64> = shape.items().map(|size| size.number().unwrap_or(f64::NAN)).collect();
        let count: f64 = dimensions.iter().product();
        let mut numbers = Vec::new();
        flatten(map, &mut numbers);
        if let Some(bytes) = raw.and_then(|raw| raw.leaf()?.text()).filter(|_| numbers.is_empty()) {
            let datatype = map.child(Key::Datatype).and_then(|datatype| datatype.word());
            numbers = decode(bytes, datatype.unwrap_or_default(), count)?;
        }
        let width = match dimensions[..] {
            [_] if !is_one_event(&numbers, classes) => 1,
            [.., last] => last as usize,
            [] => classes,
        };
        if count != numbers.len() as f64 || width == 0 || numbers.len() / width > limits::RECORD_EVENTS {
            let detail = format!("{} scores do not fit the shape {dimensions:?}", numbers.len());
            return Err(Reason::WrongCount.because(detail));
        }
        Ok(Self { numbers, width })
    }
}

/// Whether a tensor of one dimension is the scores of one event, rather than a lone score for each of several.
fn is_one_event(numbers: &[f64], classes: usize) -> bool {
    /// The two scores of one event are each other's complement, up to their last digit.
    const ROUNDING: f64 = 1.1e-4;
    match numbers {
        [first, second] if classes == 2 && numbers.iter().all(|number| (0.0..=1.0).contains(number)) => {
            (first + second - 1.0).abs() <= ROUNDING
        }
        _ => numbers.len() == classes,
    }
}

fn flatten(branch: Branch, numbers: &mut Vec<f64>) {
    if let Some(value) = branch.leaf() {
        numbers.push(number_or_nan(value, false));
    } else if branch.is_list() {
        branch.children().for_each(|item| flatten(item, numbers));
    } else if let Some(holder) = holder_of_scores(branch).filter(|holder| holder.leaf().is_none()) {
        flatten(holder, numbers);
    }
}

/// The little-endian floats in bytes, which JSON has in base64.
fn decode(bytes: &[u8], datatype: &[u8], count: f64) -> Result<Vec<f64>, Rejection> {
    type Half = <Float16Type as ArrowPrimitiveType>::Native;
    let size = match datatype {
        b"FP16" | b"BF16" => 2,
        b"FP32" => 4,
        b"FP64" => 8,
        other => return Err(Reason::NotANumber.because(format!("a tensor of {} holds no scores", quoted(other)))),
    };
    let unpacked;
    let mut bytes = bytes;
    if bytes.len() as f64 != count * f64::from(size) {
        unpacked = base64::engine::general_purpose::STANDARD.decode(bytes).unwrap_or_default();
        bytes = &unpacked;
    }
    let halves = bytes.as_chunks::<2>().0.iter();
    Ok(match datatype {
        b"FP16" => halves.map(|&half| Half::from_le_bytes(half).into()).collect(),
        b"BF16" => halves.map(|&[low, high]| f32::from_le_bytes([0, 0, low, high]).into()).collect(),
        b"FP32" => bytes.as_chunks().0.iter().map(|&single| f32::from_le_bytes(single).into()).collect(),
        _ => bytes.as_chunks().0.iter().map(|&double| f64::from_le_bytes(double)).collect(),
    })
}
