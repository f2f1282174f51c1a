//! What the readers of all file formats share: where a row is, and how text is cut between rows.

use std::io::{self, BufRead, Read};
use std::ops::ControlFlow;

use crate::model::limits;
use crate::model::rejection::Rejection;

const TEXT_BYTES: u64 = 256 << 10;

/// A line of a text file, or a row of another, counted from 1.
#[derive(Clone, Copy, Debug)]
pub enum Position {
    Line(u64),
    Row(u64),
}

/// Called after each record has been walked into the sink, or found undecodable.
pub trait Row<S>: FnMut(&mut S, Position, Result<(), Rejection>) -> ControlFlow<()> {}

impl<S, F: FnMut(&mut S, Position, Result<(), Rejection>) -> ControlFlow<()>> Row<S> for F {}

/// A file in pieces of whole records.
pub type Pieces<T> = Box<dyn Iterator<Item = anyhow::Result<T>> + Send>;

pub struct Text {
    pub bytes: Vec<u8>,
    pub first_line: u64,
}

/// Cuts a text where `whole` says that its last whole record ends. Of a record beyond the limit, only
/// enough is kept to show that it is.
pub fn texts(
    mut source: impl BufRead,
    mut line: u64,
    whole: impl Fn(&[u8]) -> usize,
) -> impl Iterator<Item = io::Result<Text>> {
    let mut rest = Vec::new();
    let mut next = move || {
        let mut bytes = std::mem::take(&mut rest);
        loop {
            let wanted = TEXT_BYTES.max(bytes.len() as u64 / 2);
            bytes.reserve(wanted as usize);
            if source.by_ref().take(wanted).read_to_end(&mut bytes)? < wanted as usize {
                break;
            }
            match whole(&bytes) {
                0 if bytes.len() <= limits::RECORD_BYTES => continue,
                0 => bytes.extend((source.skip_until(b'\n')? > 0).then_some(b'\n')),
                end => rest = bytes.split_off(end),
            }
            break;
        }
        let first_line = line;
        line += memchr::memchr_iter(b'\n', &bytes).count() as u64;
        Ok((!bytes.is_empty()).then_some(Text { bytes, first_line }))
    };
    std::iter::from_fn(move || next().transpose())
}
