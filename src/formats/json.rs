//! JSON, with the bare `NaN` and `Infinity` that Python writes.

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, NumberAny, NumberInt, Peek};

use crate::formats::sink::{Scalar, Sink};
use crate::model::limits;

#[inline]
pub fn walk<S: Sink>(text: &[u8], at: S::Place, sink: &mut S) -> Result<(), String> {
    let mut json = parser(text);
    let walked = json.peek().and_then(|next| value(&mut json, next, Some(at), sink, limits::NESTING));
    walked.and_then(|()| json.finish()).map_err(|error| format!("not JSON: {error}"))
}

/// Fails unless the text is one JSON value.
pub fn check(text: &[u8]) -> Result<(), String> {
    let mut json = parser(text);
    json.next_skip().and_then(|()| json.finish()).map_err(|error| format!("not JSON: {error}"))
}

#[inline]
pub fn parser(text: &[u8]) -> Jiter<'_> {
    Jiter::new(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)).with_allow_inf_nan()
}

#[inline(always)]
fn value<S: Sink>(
    json: &mut Jiter,
    next: Peek,
    at: Option<S::Place>,
    sink: &mut S,
    depth: usize,
) -> Result<(), JiterError> {
    let Some(at) = at else { return json.known_skip(next) };
    let start = json.current_index();
    let scalar = match next {
        Peek::Object | Peek::Array => return container(json, next, at, sink, depth),
        Peek::String => Scalar::Text(json.known_str()?.as_bytes()),
        Peek::Null => json.known_null().map(|()| Scalar::Null)?,
        Peek::True | Peek::False => Scalar::Bool(json.known_bool(next)?),
        _ if sink.wants_float(at) => Scalar::Number(json.known_float(next)?),
        _ => match json.known_number(next)? {
            NumberAny::Int(NumberInt::Int(integer)) => Scalar::Integer(integer),
            NumberAny::Int(_) => Scalar::Text(json.slice_to_current(start)),
            NumberAny::Float(number) => Scalar::Number(number),
        },
    };
    sink.put(at, scalar);
    Ok(())
}

fn container<S: Sink>(
    json: &mut Jiter,
    kind: Peek,
    at: S::Place,
    sink: &mut S,
    depth: usize,
) -> Result<(), JiterError> {
    let Some(depth) = depth.checked_sub(1) else {
        let error_type = JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded);
        return Err(JiterError { error_type, index: json.current_index() });
    };
    if kind == Peek::Object {
        let mut field = json.known_object()?.map(|name| sink.field(at, name.as_bytes()));
        while let Some(place) = field {
            let next = json.peek()?;
            value(json, next, place, sink, depth)?;
            field = json.next_key()?.map(|name| sink.field(at, name.as_bytes()));
        }
    } else {
        let mut item = json.known_array()?;
        let mut index = 0;
        if item.is_none() {
            sink.empty_list(at);
        }
        while let Some(next) = item {
            let place = sink.item(at, index);
            value(json, next, place, sink, depth)?;
            item = json.array_step()?;
            index += 1;
        }
    }
    Ok(())
}
