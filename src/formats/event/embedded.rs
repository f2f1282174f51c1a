//! Records and scores that are packed into a string: JSON, Python's `repr`, rows of numbers, or any in base64.

use base64::Engine;

use super::python;
use crate::formats::json;
use crate::formats::sink::{Scalar, Sink};

/// Walks what a string holds as if it stood in the string's place. `false` if it holds nothing known.
pub fn unpack<S: Sink>(text: &[u8], at: S::Place, sink: &mut S) -> bool {
    if unpack_text(text, at, sink) {
        return true;
    }
    let decoded = base64::engine::general_purpose::STANDARD.decode(text.trim_ascii());
    decoded.is_ok_and(|bytes| unpack_text(&bytes, at, sink))
}

fn unpack_text<S: Sink>(text: &[u8], at: S::Place, sink: &mut S) -> bool {
    let text = without_code_fence(text.trim_ascii());
    // NumPy prints a list without commas, and wraps it over lines.
    if let Some(numbers) = text.strip_prefix(b"[").and_then(|rest| rest.strip_suffix(b"]")).and_then(numbers) {
        walk_numbers(&numbers, at, sink);
        return true;
    }
    if let Some(rows) = text.split(|&byte| byte == b'\n').map(numbers).collect::<Option<Vec<_>>>() {
        if let [only] = &rows[..] {
            walk_numbers(only, at, sink);
            return true;
        }
        for (index, row) in rows.iter().enumerate() {
            if let Some(at) = sink.item(at, index) {
                walk_numbers(row, at, sink);
            }
        }
        return true;
    }
    if !matches!(text.last(), Some(b'}' | b']' | b')')) {
        return false;
    }
    // A walk that fails half-way would leave its first half in the sink, so the syntax is tried first.
    let is_json = |text: &[u8]| json::walk(text, (), &mut Discard).is_ok();
    if is_json(text) {
        return json::walk(text, at, sink).is_ok();
    }
    let translated = python::to_json(text);
    is_json(&translated) && json::walk(&translated, at, sink).is_ok()
}

/// A language model puts its JSON between fences of Markdown.
fn without_code_fence(text: &[u8]) -> &[u8] {
    let inner = text.strip_prefix(b"```").and_then(|rest| rest.strip_suffix(b"```"));
    inner.map_or(text, |inner| inner.strip_prefix(b"json").unwrap_or(inner).trim_ascii())
}

fn numbers(line: &[u8]) -> Option<Vec<f64>> {
    let cells = line.split(|byte| b",; \t\r\n".contains(byte)).filter(|cell| !cell.is_empty());
    cells.map(|cell| Scalar::Text(cell).number()).collect::<Option<Vec<_>>>().filter(|row| !row.is_empty())
}

fn walk_numbers<S: Sink>(numbers: &[f64], at: S::Place, sink: &mut S) {
    for (index, &number) in numbers.iter().enumerate() {
        if let Some(at) = sink.item(at, index) {
            sink.put(at, Scalar::Number(number));
        }
    }
}

/// A sink that wants nothing.
struct Discard;

impl Sink for Discard {
    type Place = ();

    fn begin(&mut self) {}

    fn field(&mut self, (): (), _: &[u8]) -> Option<()> {
        None
    }

    fn item(&mut self, (): (), _: usize) -> Option<()> {
        None
    }

    fn columns(&mut self, names: &[String]) -> Vec<Option<()>> {
        vec![None; names.len()]
    }

    fn put(&mut self, (): (), _: Scalar) {}
}
