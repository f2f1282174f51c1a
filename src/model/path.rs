//! Paths into an event, such as `results[0].scores`.

use std::fmt;
use std::str::FromStr;

use super::mistake::Mistake;
use crate::mistake;

/// One step of a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Field(String),
    Item(usize),
    /// `[*]`: every item of a list, each an event of its own.
    Each,
}

/// Where a value is found: in the payload, in the record's key, or in a header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Path {
    /// `a.b[0]`, or `$` for the whole payload.
    Payload(Vec<Step>),
    /// `key:` for the whole key as text, or `key:a.b` for a field of a JSON key.
    Key(Vec<Step>),
    /// `header:name`.
    Header(String),
    /// `kafka:timestamp`, the time that the producer or the broker gave the record.
    Timestamp,
}

impl Path {
    /// A top-level field, whatever characters its name has.
    pub fn field(name: impl Into<String>) -> Self {
        Self::Payload(vec![Step::Field(name.into())])
    }

    /// Whether it leads to every item of a list.
    pub fn has_each(&self) -> bool {
        matches!(self, Self::Payload(steps) | Self::Key(steps) if steps.contains(&Step::Each))
    }

    /// What a table would call it: a key's or a header's path without its prefix.
    pub fn column_name(&self) -> String {
        match self {
            Self::Key(steps) if steps.is_empty() => "key".into(),
            Self::Key(steps) => Self::Payload(steps.clone()).to_string(),
            Self::Header(name) => name.clone(),
            _ => self.to_string(),
        }
    }
}

impl FromStr for Path {
    type Err = Mistake;

    fn from_str(text: &str) -> Result<Self, Mistake> {
        let malformed =
            || mistake!("{text:?} is not a path; write one like results[0].scores, meta[\"a.b\"], header:name or key:");
        if text == "kafka:timestamp" {
            return Ok(Self::Timestamp);
        }
        if let Some(name) = text.strip_prefix("header:") {
            return if name.is_empty() { Err(malformed()) } else { Ok(Self::Header(name.into())) };
        }
        if text.matches("[*]").count() > 1 {
            return Err(mistake!("{text:?} has [*] twice; end the path at the inner list, which is read as a batch"));
        }
        match text.strip_prefix("key:") {
            Some(rest) => steps(rest).map(Self::Key),
            None if text.is_empty() => None,
            None => {
                steps(text.strip_prefix('$').filter(|rest| !rest.starts_with(char::is_alphanumeric)).unwrap_or(text))
                    .map(Self::Payload)
            }
        }
        .ok_or_else(malformed)
    }
}

fn steps(mut rest: &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let (step, after) = if let Some(inner) = rest.strip_prefix("[\"") {
            let (name, after) = inner.split_once("\"]")?;
            (Step::Field(name.into()), after)
        } else if let Some(inner) = rest.strip_prefix('[') {
            let (index, after) = inner.split_once(']')?;
            (if index == "*" { Step::Each } else { Step::Item(index.parse().ok()?) }, after)
        } else {
            let inner = rest.strip_prefix('.').unwrap_or(rest);
            let (name, after) = inner.split_at(inner.find(['.', '[']).unwrap_or(inner.len()));
            (Step::Field(Some(name).filter(|name| !name.is_empty())?.into()), after)
        };
        steps.push(step);
        rest = after;
    }
    Some(steps)
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = match self {
            Self::Timestamp => return f.write_str("kafka:timestamp"),
            Self::Header(name) => return write!(f, "header:{name}"),
            Self::Payload(steps) if steps.is_empty() => return f.write_str("$"),
            Self::Payload(steps) => steps,
            Self::Key(steps) => f.write_str("key:").map(|()| steps)?,
        };
        steps.iter().enumerate().try_for_each(|(i, step)| match step {
            Step::Field(name) if name.is_empty() || name.contains(['.', '[', '$', ':']) => write!(f, "[\"{name}\"]"),
            Step::Field(name) => write!(f, "{}{name}", if i == 0 { "" } else { "." }),
            Step::Item(index) => write!(f, "[{index}]"),
            Step::Each => f.write_str("[*]"),
        })
    }
}
