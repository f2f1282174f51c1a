//! The comparison of JSON values that every test target uses.

use serde_json::Value;

/// Asserts that two JSON values are equal, but for numbers that differ by `within` at most.
///
/// Indexing by a name that is not there gives null, so null passes only as the value of a field that both have.
#[track_caller]
pub fn assert_close(a: &Value, b: &Value, within: f64) {
    match (a, b) {
        (Value::Null, _) | (_, Value::Null) => panic!("a field is missing: {a} beside {b}"),
        (Value::Number(x), Value::Number(y)) => {
            assert!((x.as_f64().unwrap() - y.as_f64().unwrap()).abs() <= within, "{x} is not {y}")
        }
        (Value::Array(x), Value::Array(y)) if x.len() == y.len() => {
            for (x, y) in x.iter().zip(y) {
                assert_close(x, y, within);
            }
        }
        (Value::Object(x), Value::Object(y)) if x.len() == y.len() => {
            for (name, x) in x {
                let Some(y) = y.get(name) else { panic!("the field {name:?} is missing from {b}") };
                if !(x.is_null() && y.is_null()) {
                    assert_close(x, y, within);
                }
            }
        }
        _ => assert_eq!(a, b),
    }
}
