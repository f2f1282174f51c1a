//! JSON Lines, each line read exactly as a Kafka record is.

use std::io::{BufRead, BufReader, Cursor, Read};
use std::ops::ControlFlow;

use super::array::{ItemLines, is_array};
use super::row::{Pieces, Position, Row, Text, texts};
use crate::formats::json;
use crate::formats::sink::Sink;
use crate::model::limits;
use crate::model::rejection::Reason;

/// A JSON record on each line, and what its number stands for.
pub type Lines = Pieces<(Text, fn(u64) -> Position)>;

/// Whether most of the first lines begin as JSON records do.
pub fn is_json(head: &[u8]) -> bool {
    let starts: Vec<u8> =
        head.split(|&byte| byte == b'\n').filter_map(|line| line.trim_ascii().first().copied()).take(20).collect();
    let opens = |byte: &u8| b"{[".contains(byte);
    starts.first().is_some_and(opens) || 2 * starts.iter().filter(|&&byte| byte == b'{').count() > starts.len()
}

/// JSON Lines, or one array of records. `head` is the text's beginning, and `rest` all after that.
pub fn chunks(head: Vec<u8>, rest: impl Read + Send + 'static, is_named_json: bool) -> Lines {
    let is_array = is_array(&head, is_named_json);
    let text = Cursor::new(head).chain(rest);
    match is_array {
        true => lines(BufReader::new(ItemLines::new(text)), Position::Row),
        false => lines(BufReader::new(text), Position::Line),
    }
}

fn lines(text: impl BufRead + Send + 'static, position: fn(u64) -> Position) -> Lines {
    let whole = |bytes: &[u8]| memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1);
    Box::new(texts(text, 1, whole).map(move |text| Ok((text?, position))))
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
