//! Records and scores that are packed into a string: JSON, rows of numbers, or either in base64.

use base64::Engine;

use crate::formats::sink::{Scalar, Sink};
use crate::formats::wire::json;

/// Walks what a string holds as if it stood in the string's place. `false` if it holds nothing known.
pub fn unpack<S: Sink>(text: &[u8], at: S::Place, sink: &mut S) -> bool {
    plain(text, at, sink)
        || base64::engine::general_purpose::STANDARD
            .decode(text.trim_ascii())
            .is_ok_and(|bytes| plain(&bytes, at, sink))
}

fn plain<S: Sink>(text: &[u8], at: S::Place, sink: &mut S) -> bool {
    let text = text.trim_ascii();
    // NumPy prints a list without commas, and wraps it over lines.
    let listed = text.strip_prefix(b"[").and_then(|rest| rest.strip_suffix(b"]"));
    let rows: Option<Vec<_>> = match listed {
        Some(inner) => numbers(inner).map(|row| vec![row]),
        None => text.split(|&byte| byte == b'\n').map(numbers).collect(),
    };
    let Some(rows) = rows else {
        return matches!(text.first(), Some(b'{' | b'[')) && json::walk(text, at, sink).is_ok();
    };
    for (index, row) in rows.iter().enumerate() {
        let Some(at) = sink.item(at, index) else { continue };
        for (index, &number) in row.iter().enumerate() {
            if let Some(at) = sink.item(at, index) {
                sink.put(at, Scalar::Number(number));
            }
        }
    }
    true
}

fn numbers(line: &[u8]) -> Option<Vec<f64>> {
    let cells = line.split(|byte| b",; \t\r\n".contains(byte)).filter(|cell| !cell.is_empty());
    cells.map(|cell| Scalar::Text(cell).number()).collect::<Option<Vec<_>>>().filter(|row| !row.is_empty())
}
