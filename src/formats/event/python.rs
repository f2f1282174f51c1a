//! Python's `repr` of lists, tuples and dictionaries, which is what pandas writes for a cell that holds one.
//!
//! Parsers of Python's literals refuse NumPy's and PyTorch's wrappers, such as `np.float32(0.5)`, and most such
//! cells have them. So the text is turned into JSON, word by word.

/// The JSON that the text would be. What is not Python gives what is not JSON.
pub fn to_json(text: &[u8]) -> Vec<u8> {
    let mut json = Vec::with_capacity(text.len());
    // For each open parenthesis, whether it is a tuple's rather than a call's.
    let mut parentheses = Vec::new();
    let mut rest = text;
    while let Some((&byte, after)) = rest.split_first() {
        rest = match byte {
            b'\'' | b'"' => string(byte, after, &mut json),
            b'(' => {
                parentheses.push(true);
                json.push(b'[');
                after
            }
            b')' => {
                drop_trailing_comma(&mut json);
                json.extend(parentheses.pop().unwrap_or(true).then_some(b']'));
                after
            }
            _ if is_in_word(byte) => word(rest, &mut parentheses, &mut json),
            _ => {
                json.push(byte);
                after
            }
        };
    }
    json
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"._+-".contains(&byte)
}

fn drop_trailing_comma(json: &mut Vec<u8>) {
    json.truncate(json.trim_ascii_end().len());
    json.pop_if(|last| *last == b',');
}

/// Copies a string that `quote` has opened, and returns what follows it.
fn string<'a>(quote: u8, mut rest: &'a [u8], json: &mut Vec<u8>) -> &'a [u8] {
    json.push(b'"');
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        match (byte, after.split_first()) {
            _ if byte == quote => break,
            (b'"', _) => json.extend(b"\\\""),
            (b'\\', Some((&escaped, after))) => {
                rest = after;
                match escaped {
                    b'\'' => json.push(escaped),
                    b'x' => json.extend(b"\\u00"),
                    _ => json.extend([byte, escaped]),
                }
            }
            _ => json.push(byte),
        }
    }
    json.push(b'"');
    rest
}

/// Translates a number, a constant, a wrapper's name or its keyword argument, and returns what follows it.
fn word<'a>(text: &'a [u8], parentheses: &mut Vec<bool>, json: &mut Vec<u8>) -> &'a [u8] {
    let (word, rest) = text.split_at(text.iter().position(|&byte| !is_in_word(byte)).unwrap_or(text.len()));
    match (word, rest.first()) {
        (_, Some(b'(')) => {
            parentheses.push(false);
            return &rest[1..];
        }
        // Such as `dtype=float32`.
        (_, Some(b'=')) => return &rest[rest.iter().position(|&byte| byte == b')').unwrap_or(rest.len())..],
        // A dictionary may have numbers as keys.
        (_, Some(b':')) => json.extend([b"\"", word, b"\""].concat()),
        (b"True" | b"np.True_", _) => json.extend(b"true"),
        (b"False" | b"np.False_", _) => json.extend(b"false"),
        (b"None", _) => json.extend(b"null"),
        (b"nan", _) => json.extend(b"NaN"),
        _ => json.extend(word.strip_suffix(b".").unwrap_or(word)),
    }
    rest
}
