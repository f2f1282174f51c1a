//! A pattern for fields that are named after the classes, such as `prob_{class}`.

use std::fmt;
use std::str::FromStr;

use super::mistake::Mistake;
use super::path::{Path, Step};
use crate::mistake;

/// What stands for the class.
pub const CLASS: &str = "{class}";

/// What comes before and after the class in one field's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Affixes {
    prefix: String,
    suffix: String,
}

impl Affixes {
    /// The part of a name that stands for the class, if the name fits in any letter case.
    #[inline]
    pub fn strip<'a>(&self, name: &'a [u8]) -> Option<&'a [u8]> {
        let (prefix, rest) = name.split_at_checked(self.prefix.len())?;
        let (class, suffix) = rest.split_at_checked(rest.len().checked_sub(self.suffix.len())?)?;
        let fits =
            prefix.eq_ignore_ascii_case(self.prefix.as_bytes()) && suffix.eq_ignore_ascii_case(self.suffix.as_bytes());
        (fits && !class.is_empty()).then_some(class)
    }

    fn of(text: &str) -> Option<Self> {
        let (prefix, suffix) = text.split_once(CLASS)?;
        Some(Self { prefix: prefix.into(), suffix: suffix.into() })
    }
}

/// The `score_columns` setting. Its text is tried both as a column's whole name and as a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClassPattern {
    /// The pattern as the name of a top-level field, dots and all.
    pub whole: Affixes,
    /// The pattern as a path: the steps to the field that names the class, that field, and the steps after it.
    pub before: Vec<Step>,
    pub field: Affixes,
    pub after: Vec<Step>,
}

impl ClassPattern {
    /// Top-level fields with this before the class.
    pub fn prefixed(prefix: &str) -> Self {
        let field = Affixes { prefix: prefix.into(), suffix: String::new() };
        Self { whole: field.clone(), before: Vec::new(), field, after: Vec::new() }
    }

    /// The part of a path that stands for the class, if the path fits.
    pub fn class_in<'a>(&self, steps: &'a [Step]) -> Option<&'a str> {
        let as_column = match steps {
            [Step::Field(name)] => self.whole.strip(name.as_bytes()),
            _ => None,
        };
        let as_path = || {
            let (before, rest) = steps.split_at_checked(self.before.len())?;
            let (Step::Field(name), after) = rest.split_first()? else { return None };
            let is_met = |(wanted, found): (&Step, &Step)| match wanted {
                Step::Each => matches!(found, Step::Item(_)),
                _ => wanted == found,
            };
            let fits = self.before.iter().zip(before).all(is_met) && after == self.after;
            self.field.strip(name.as_bytes()).filter(|_| fits)
        };
        str::from_utf8(as_column.or_else(as_path)?).ok()
    }
}

impl FromStr for ClassPattern {
    type Err = Mistake;

    fn from_str(text: &str) -> Result<Self, Mistake> {
        let whole = Affixes::of(text)
            .filter(|whole| !whole.suffix.contains(CLASS))
            .ok_or_else(|| mistake!("{text:?} must have {CLASS} once, as in prob_{CLASS}"))?;
        // A column's name need not be a sound path.
        let steps = match text.parse() {
            Ok(Path::Payload(steps)) => steps,
            Ok(_) => return Err(mistake!("{text:?} is outside the payload, where scores are not read")),
            Err(_) => vec![Step::Field(text.into())],
        };
        let named = steps.iter().enumerate().find_map(|(position, step)| match step {
            Step::Field(name) => Some((position, Affixes::of(name)?)),
            _ => None,
        });
        let (position, field) = named.ok_or_else(|| mistake!("{text:?} must have {CLASS} in the name of a field"))?;
        Ok(Self { whole, before: steps[..position].into(), field, after: steps[position + 1..].into() })
    }
}

impl fmt::Display for ClassPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{CLASS}{}", self.whole.prefix, self.whole.suffix)
    }
}
