//! JSON Lines, each line read exactly as a Kafka record is.

use std::io::{BufRead, Cursor};
use std::ops::ControlFlow;

use serde_json::value::RawValue;

use super::row::{Pieces, Position, Row, Text, texts};
use crate::formats::sink::Sink;
use crate::formats::wire::json;
use crate::model::event::Reason;
use crate::model::limits;

/// A JSON record on each line, and what its number stands for.
pub type Lines = Pieces<(Text, fn(u64) -> Position)>;

/// Whether most of the first lines begin as JSON records do.
pub fn is_json(head: &[u8]) -> bool {
    let starts: Vec<u8> =
        head.split(|&byte| byte == b'\n').filter_map(|line| line.trim_ascii().first().copied()).take(20).collect();
    let opens = |byte: &u8| b"{[".contains(byte);
    starts.first().is_some_and(opens) || 2 * starts.iter().filter(|&&byte| byte == b'{').count() > starts.len()
}

pub fn chunks(text: impl BufRead + Send + 'static, position: fn(u64) -> Position) -> Lines {
    let whole = |bytes: &[u8]| memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1);
    Box::new(texts(text, 1, whole).map(move |text| Ok((text?, position))))
}

/// One array of records, as pandas and R write, or else JSON Lines.
pub fn document(mut text: impl BufRead + Send + 'static) -> anyhow::Result<Lines> {
    if !text.fill_buf()?.trim_ascii().starts_with(b"[") {
        return Ok(chunks(text, Position::Line));
    }
    let mut whole = Vec::new();
    text.read_to_end(&mut whole)?;
    let Ok(records) = serde_json::from_slice::<Vec<&RawValue>>(&whole) else {
        return Ok(chunks(Cursor::new(whole), Position::Line));
    };
    // In JSON a line break is only ever white space.
    let lines: String = records.iter().map(|record| record.get().replace('\n', " ") + "\n").collect();
    Ok(chunks(Cursor::new(lines), Position::Row))
}

pub fn walk<S: Sink>(
    text: &Text,
    position: fn(u64) -> Position,
    sink: &mut S,
    mut row: impl Row<S>,
) -> ControlFlow<()> {
    let mut start = 0;
    for (end, number) in memchr::memchr_iter(b'\n', &text.bytes).chain([text.bytes.len()]).zip(text.first_line..) {
        let line = &text.bytes[std::mem::replace(&mut start, end + 1)..end];
        let outcome = if line.len() > limits::RECORD_BYTES {
            Err(Reason::TooLarge.because("the line is longer than the limit of 16 MiB"))
        } else if line.trim_ascii().is_empty() {
            continue;
        } else {
            let root = sink.begin();
            json::walk(line, root, sink).map_err(|error| Reason::Undecodable.because(error))
        };
        row(sink, position(number), outcome)?;
    }
    ControlFlow::Continue(())
}
