//! The ways in which a class is written.

use itertools::Itertools;

use crate::formats::sink::Scalar;
use crate::model::classes::Classes;

/// The class that a value names: by its name, as a truth value, or by its position from 0.
pub fn class_of(value: Scalar, classes: &Classes) -> Option<usize> {
    let by_name = match value.text() {
        Some(text) => classes.find(text).or_else(|| classes.find(without_prefix(text)?)),
        None => classes.find(value.spelled().as_bytes()),
    };
    by_name.or_else(|| unnamed_class(value, classes))
}

/// fastText writes `__label__spam`, and Weka `2:spam`.
fn without_prefix(text: &[u8]) -> Option<&[u8]> {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    text.strip_prefix(b"__label__").or(text[digits..].strip_prefix(b":").filter(|_| digits > 0))
}

fn unnamed_class(value: Scalar, classes: &Classes) -> Option<usize> {
    let number = value.number().or_else(|| Scalar::Text(value.text()?.strip_prefix(b"LABEL_")?).number());
    let as_number = |name: &String| name.parse::<f64>().ok();
    if classes.names().iter().any(|name| as_number(name).is_some()) {
        // Where classes are named by numbers, a number is a name, never a position.
        let number = number.or(value.boolean().map(f64::from))?;
        return classes.names().iter().position(|name| as_number(name) == Some(number));
    }
    if let (2, Some(truth)) = (classes.count(), value.boolean()) {
        let says_so = |name: &String| Scalar::Text(name.as_bytes()).boolean() == Some(truth);
        let by_name = classes.names().iter().position(says_so).filter(|_| number.is_none());
        let positive = classes.positive();
        let by_truth = if truth { positive } else { 1 - positive };
        return classes.find(truth.to_string().as_bytes()).or(by_name).or(Some(by_truth));
    }
    let is_position = |number: &f64| number.fract() == 0.0 && (0.0..classes.count() as f64).contains(number);
    number.filter(is_position).map(|position| position as usize)
}

/// The class that part of a field's name stands for. One letter, as in `p_y`, is too little to go by.
pub fn class_in_field(name: &[u8], classes: &Classes) -> Option<usize> {
    let is_one_letter = matches!(name, [letter] if letter.is_ascii_alphabetic());
    if is_one_letter { classes.find(name) } else { class_of(Scalar::Text(name), classes) }
}

/// The class of a verdict, which a language model may dress as `Verdict: **Spam.**` or set among its reasons.
///
/// The first line after any `</think>` is the answer. Failing that, exactly one class must be a whole clause of it.
pub fn verdict_of(value: Scalar, classes: &Classes) -> Option<usize> {
    class_of(value, classes).or_else(|| {
        let said = str::from_utf8(value.text()?).ok()?.rsplit("</think>").next()?;
        let line = said.trim().lines().next()?;
        class_of(undressed(line), classes).or_else(|| class_among_clauses(line, classes))
    })
}

fn undressed(text: &str) -> Scalar<'_> {
    Scalar::Text(text.trim_matches(|c: char| c.is_whitespace() || "*`'\".!".contains(c)).as_bytes())
}

fn class_among_clauses(line: &str, classes: &Classes) -> Option<usize> {
    let clauses =
        line.split(" - ").flat_map(|part| part.split([':', ';', ',', '.', '(', ')', '–', '—'])).map(undressed);
    let class = |clause: Scalar| classes.find(clause.text()?).filter(|_| clause.number().is_none());
    // `Spam: no` names a class to deny it.
    let is_denied = clauses.clone().any(|clause| class(clause).is_none() && clause.boolean() == Some(false));
    clauses.filter_map(class).all_equal_value().ok().filter(|_| !is_denied)
}

/// The class that a language model's token is, or begins in at least `shortest` bytes and no other does.
pub fn class_of_token(token: &[u8], shortest: usize, classes: &Classes) -> Option<usize> {
    // Tokenisers show a leading space as one of these.
    let word = str::from_utf8(token).ok()?.trim_start_matches(['Ġ', '▁']).trim().to_lowercase();
    class_in_field(word.as_bytes(), classes).or_else(|| {
        let names = classes.names().iter().enumerate();
        let mut begun = names.filter(|(_, name)| word.len() >= shortest && name.to_lowercase().starts_with(&word));
        begun.next().filter(|_| begun.next().is_none()).map(|(class, _)| class)
    })
}

/// The labels in a text such as `anger;joy` or `['anger', 'joy']`, or the flags in `[0 1 0]`.
pub fn label_list(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_numeric = !text.iter().any(u8::is_ascii_alphabetic) && text.is_ascii();
    let labels = text.split(move |byte| b",;|[]{}'\"".contains(byte) || (is_numeric && byte.is_ascii_whitespace()));
    labels.map(<[u8]>::trim_ascii).filter(|label| !label.is_empty())
}
