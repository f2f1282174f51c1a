//! JSON Lines, each line read exactly as a Kafka record is.

use std::io::{BufRead, Read};
use std::ops::ControlFlow;

use serde_json::value::RawValue;

use super::source::{Position, Row};
use crate::formats::sink::Sink;
use crate::formats::wire::json;
use crate::model::event::{Reason, Rejection};
use crate::model::limits;

/// Whether most of the first lines begin as JSON records do.
pub fn is_json(head: &[u8]) -> bool {
    let starts: Vec<u8> =
        head.split(|&byte| byte == b'\n').filter_map(|line| line.trim_ascii().first().copied()).take(20).collect();
    let opens = |byte: &u8| b"{[".contains(byte);
    starts.first().is_some_and(opens) || 2 * starts.iter().filter(|&&byte| byte == b'{').count() > starts.len()
}

pub fn scan<S: Sink>(mut text: impl BufRead, sink: &mut S, mut row: impl Row<S>) -> anyhow::Result<ControlFlow<()>> {
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        if text.by_ref().take(limits::RECORD_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let outcome = if line.len() > limits::RECORD_BYTES {
            if !line.ends_with(b"\n") {
                text.skip_until(b'\n')?;
            }
            Err(Reason::TooLarge.because("the line is longer than the limit of 16 MiB"))
        } else if line.trim_ascii().is_empty() {
            continue;
        } else {
            record(&line, sink)
        };
        if row(sink, Position::Line(number), outcome).is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}

/// A `.json` file: one array of records, as pandas and R write, or else JSON Lines.
pub fn scan_document<S: Sink>(
    mut text: impl BufRead,
    sink: &mut S,
    mut row: impl Row<S>,
) -> anyhow::Result<ControlFlow<()>> {
    if !text.fill_buf()?.trim_ascii().starts_with(b"[") {
        return scan(text, sink, row);
    }
    let mut whole = Vec::new();
    text.read_to_end(&mut whole)?;
    let Ok(records) = serde_json::from_slice::<Vec<&RawValue>>(&whole) else { return scan(&whole[..], sink, row) };
    Ok(records.iter().zip(1..).try_for_each(|(each, number)| {
        let outcome = record(each.get().as_bytes(), sink);
        row(sink, Position::Row(number), outcome)
    }))
}

#[inline]
fn record<S: Sink>(text: &[u8], sink: &mut S) -> Result<(), Rejection> {
    let root = sink.begin();
    json::walk(text, root, sink).map_err(|error| Reason::Undecodable.because(error))
}
