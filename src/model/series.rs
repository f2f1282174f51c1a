//! A series: the whole stream, or one value of one segment column.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::limits;

/// The segment value or model version into which those beyond a limit are pooled.
pub const OTHER: &str = "_other";
/// The segment value of events that have none.
pub const MISSING: &str = "_missing";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Series {
    All,
    Segment { column: Arc<str>, value: Arc<str> },
}

impl Series {
    /// The series that an event with this one's value goes to.
    pub fn canonical(&self) -> Self {
        let Self::Segment { column, value } = self else { return Self::All };
        let value = match &*canonical(value) {
            "" => MISSING.into(),
            long if long.len() > limits::NAME_BYTES => OTHER.into(),
            value => value.into(),
        };
        Self::Segment { column: column.clone(), value }
    }

    /// The length of its names.
    pub fn bytes(&self) -> usize {
        match self {
            Self::All => 0,
            Self::Segment { column, value } => column.len() + value.len(),
        }
    }

    /// The series within a record's key, where `/` separates the parts.
    pub fn escaped(&self) -> String {
        match self {
            Self::All => "all".into(),
            Self::Segment { column, value } => format!("{}={}", escape(column), escape(value)),
        }
    }
}

/// The series as a metric's label: `all`, or `region=eu`.
impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all"),
            Self::Segment { column, value } => write!(f, "{column}={value}"),
        }
    }
}

/// The one spelling of a segment value: without white space around it, and in Unicode's composed form (NFC).
///
/// It may be empty, which a series calls [`MISSING`].
#[inline]
pub fn canonical(value: &str) -> Cow<'_, str> {
    let value = value.trim();
    if value.is_ascii() || is_nfc(value) { Cow::Borrowed(value) } else { Cow::Owned(value.nfc().collect()) }
}

/// Percent-encodes the characters that have a meaning in a key.
pub fn escape(part: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &percent_encoding::CONTROLS.add(b'%').add(b'/').add(b'=');
    percent_encoding::utf8_percent_encode(part, RESERVED).to_string()
}
