//! One JSON array of records, as pandas and R write, turned into JSON Lines as it is read.

use std::io::{self, ErrorKind, Read};

use jiter::{JiterErrorType, JsonErrorType};

use crate::formats::json;

/// Whether a text that begins so is one array of records. A line of JSON Lines may be an array too, of scores.
pub fn is_array(head: &[u8], is_named_json: bool) -> bool {
    use JsonErrorType::{EofWhileParsingList, EofWhileParsingObject, EofWhileParsingString, EofWhileParsingValue};
    let head = head.trim_ascii();
    if !head.starts_with(b"[") {
        return false;
    }
    let mut parser = json::parser(head);
    match parser.next_skip().map_err(|error| error.error_type) {
        Ok(()) => parser.finish().is_ok() && (is_named_json || head.contains(&b'\n')),
        Err(JiterErrorType::JsonError(
            EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue,
        )) => true,
        Err(_) => head.split(|&byte| byte == b'\n').next().is_some_and(|line| line.trim_ascii() == b"["),
    }
}

/// Gives each item of the array on a line of its own, by changing bytes in place.
pub struct ItemLines<R> {
    text: R,
    /// How many brackets and braces are open, the array's own among them.
    depth: usize,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Structure,
    InString,
    AfterBackslash,
    Closed,
}

impl<R> ItemLines<R> {
    pub fn new(text: R) -> Self {
        Self { text, depth: 0, state: State::Structure }
    }

    /// The byte to give for the next one of the text.
    #[inline]
    fn convert(&mut self, byte: u8) -> io::Result<u8> {
        match (self.state, byte) {
            (State::InString, b'"') => self.state = State::Structure,
            (State::InString, b'\\') => self.state = State::AfterBackslash,
            (State::InString, b'\n') => return Err(damaged("a string in the JSON array is never closed")),
            (State::AfterBackslash, _) | (State::Structure, b'"') => self.state = State::InString,
            (State::Structure | State::Closed, b'\n') => return Ok(b' '),
            (State::Structure, b',') if self.depth == 1 => return Ok(b'\n'),
            (State::Structure, b'[' | b'{') => {
                self.depth += 1;
                if self.depth == 1 {
                    return Ok(b' ');
                }
            }
            (State::Structure, b']' | b'}') => {
                self.depth = self.depth.saturating_sub(1);
                if self.depth == 0 {
                    self.state = State::Closed;
                    return Ok(b'\n');
                }
            }
            (State::Closed, _) if !byte.is_ascii_whitespace() => {
                return Err(damaged("there is more after the end of the JSON array"));
            }
            _ => {}
        }
        Ok(byte)
    }
}

impl<R: Read> Read for ItemLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        if length == 0 && !buffer.is_empty() && self.state != State::Closed {
            return Err(damaged("the JSON array is never closed"));
        }
        for byte in &mut buffer[..length] {
            *byte = self.convert(*byte)?;
        }
        Ok(length)
    }
}

fn damaged(how: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, how)
}
