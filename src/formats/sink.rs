//! What every encoding is walked into.

use crate::model::time::Millis;

/// A leaf of a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Number(f64),
    Text(&'a [u8]),
    /// A cell of a delimited file, where a comma may be the decimal mark. It surely is if `european`.
    Cell {
        text: &'a [u8],
        european: bool,
    },
    Instant(Millis),
    /// A date and time without a zone, as if it were in UTC.
    Local(Millis),
}

impl<'a> Scalar<'a> {
    /// The text, if it is one.
    pub fn text(self) -> Option<&'a [u8]> {
        match self {
            Self::Text(text) | Self::Cell { text, .. } => Some(text),
            _ => None,
        }
    }

    /// The number that it is or spells.
    #[inline]
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(number),
            Self::Integer(integer) => Some(integer as f64),
            Self::Text(text) => fast_float2::parse(text.trim_ascii()).ok(),
            Self::Cell { text, .. } => fast_float2::parse(text).ok().or_else(|| spreadsheet_number(text)),
            _ => None,
        }
    }

    /// Whether it is a cell such as `1,234`, whose mark may part either the thousands or the decimals.
    /// The file's own decimal mark has one reading.
    pub fn has_two_readings(self) -> bool {
        let Self::Cell { text, european } = self else { return false };
        let other_mark = if european { b'.' } else { b',' };
        let digits = text.strip_prefix(b"-").unwrap_or(text);
        let is_plain = digits.iter().all(|&byte| byte.is_ascii_digit() || byte == other_mark);
        is_plain && digits.contains(&other_mark) && decimal_mark(text).is_none()
    }

    /// The truth value that it is or spells.
    pub fn boolean(self) -> Option<bool> {
        let says = |words: [&str; 6]| {
            self.text()
                .is_some_and(|text| words.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(text.trim_ascii())))
        };
        match (self, self.number()) {
            (Self::Bool(truth), _) => Some(truth),
            (_, Some(number)) => (number == 0.0 || number == 1.0).then_some(number == 1.0),
            _ if says(["true", "t", "yes", "y", "positive", "pos"]) => Some(true),
            _ if says(["false", "f", "no", "n", "negative", "neg"]) => Some(false),
            _ => None,
        }
    }

    /// Appends it as a segment value, a version or a class name is written. Null adds nothing.
    #[inline]
    pub fn spell(self, out: &mut String) {
        match self {
            Self::Null => {}
            Self::Text(text) | Self::Cell { text, .. } => match str::from_utf8(text) {
                Ok(text) => out.push_str(text),
                Err(_) => out.extend(text.escape_ascii().map(char::from)),
            },
            Self::Integer(integer) => out.push_str(itoa::Buffer::new().format(integer)),
            Self::Bool(truth) => out.push_str(if truth { "true" } else { "false" }),
            Self::Number(number) if number.is_nan() => {}
            Self::Number(number) => out.push_str(&number.to_string()),
            Self::Instant(time) | Self::Local(time) => out.push_str(&crate::model::time::timestamp(time).to_string()),
        }
    }

    /// It as [`Self::spell`] writes it.
    pub fn spelled(self) -> String {
        let mut text = String::new();
        self.spell(&mut text);
        text
    }
}

/// The mark in a number, if it cannot be parting the thousands: that of `0,25` or `1.5`, but not of `1,500`.
pub fn decimal_mark(number: &[u8]) -> Option<u8> {
    let number = number.strip_prefix(b"-").unwrap_or(number);
    let position = number.iter().position(|byte| !byte.is_ascii_digit())?;
    let (whole, mark, decimals) = (&number[..position], number[position], &number[position + 1..]);
    let is_number = b".,".contains(&mark) && !decimals.is_empty() && decimals.iter().all(u8::is_ascii_digit);
    let may_be_thousands = (1..=3).contains(&whole.len()) && whole[0] != b'0' && decimals.len() == 3;
    (is_number && !may_be_thousands).then_some(mark)
}

/// `0,25` or `25%`.
#[cold]
fn spreadsheet_number(text: &[u8]) -> Option<f64> {
    let (digits, scale) = text.strip_suffix(b"%").map_or((text, 1.0), |digits| (digits, 100.0));
    let pointed = str::from_utf8(digits).ok()?.trim().replacen(',', ".", 1).replace('−', "-");
    Some(fast_float2::parse::<f64, _>(pointed).ok()? / scale)
}

/// Takes in the parts of a record that it wants. A walker skips whatever has no place.
pub trait Sink {
    /// Where in a record the walker is.
    type Place: Copy;

    /// Forgets the last record, and gives the place of the whole next one.
    fn begin(&mut self) -> Self::Place;

    /// The place of a field of the map at `at`.
    fn field(&mut self, at: Self::Place, name: &[u8]) -> Option<Self::Place>;

    /// The place of an item of the list at `at`.
    fn item(&mut self, at: Self::Place, index: usize) -> Option<Self::Place>;

    /// The places of a table's columns, good for every row. Names that people typed are forgiven more.
    fn columns(&mut self, names: &[String]) -> Vec<Option<Self::Place>>;

    /// The leaf at `at`.
    fn put(&mut self, at: Self::Place, value: Scalar);

    /// Tells that the list at `at` has no items.
    fn empty_list(&mut self, _at: Self::Place) {}

    /// Whether a number at `at` is wanted as a float, which some encodings read faster.
    fn wants_float(&self, _at: Self::Place) -> bool {
        false
    }
}
