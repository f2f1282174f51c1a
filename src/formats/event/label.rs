//! The ways in which a class is written as a label.

use crate::formats::sink::Scalar;
use crate::model::classes::Classes;

/// The class that a value names: by its name, as a truth value, or by its position from 0.
pub fn class_of(value: Scalar, classes: &Classes) -> Option<usize> {
    let named = |name: &str| classes.find(name.as_bytes());
    let by_name = match value.text() {
        Some(text) => classes.find(text),
        None => named(&value.spelled()),
    };
    by_name.or_else(|| {
        let number = value.number().or_else(|| Scalar::Text(value.text()?.strip_prefix(b"LABEL_")?).number());
        let spelled_number = |name: &String| name.parse::<f64>().ok();
        if classes.names().iter().any(|name| spelled_number(name).is_some()) {
            // Where classes are named by numbers, a number is a name, never a position.
            let number = number.or(value.boolean().map(f64::from))?;
            return classes.names().iter().position(|name| spelled_number(name) == Some(number));
        }
        if let (2, Some(truth)) = (classes.count(), value.boolean()) {
            let positive = classes.positive();
            return named(&truth.to_string()).or(Some(if truth { positive } else { 1 - positive }));
        }
        number
            .filter(|number| number.fract() == 0.0 && (0.0..classes.count() as f64).contains(number))
            .map(|n| n as usize)
    })
}

/// The labels in a text such as `anger;joy` or `['anger', 'joy']`.
pub fn label_list(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let labels = text.split(|byte| b",;|[]'\"".contains(byte)).map(<[u8]>::trim_ascii);
    labels.filter(|label| !label.is_empty())
}
