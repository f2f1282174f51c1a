//! An event's time, segments and version, and whether it passes `where`.

use std::borrow::Cow;

use super::plan::EventPart;
use crate::formats::sink::Scalar;
use crate::mistake;
use crate::model::mistake::Mistake;
use crate::model::series::canonical;
use crate::model::settings::{Layout, Monitor};
use crate::model::time::{Millis, TimeReader, possible};

/// What a record has of these, or one item of its batch.
#[derive(Clone, Debug, Default)]
pub struct Parts {
    /// With the rank of its field.
    pub time: Option<(usize, Result<Millis, Mistake>)>,
    pub segments: Vec<String>,
    pub version: String,
    /// A bit for each filter that was met.
    pub matched: u64,
}

impl Parts {
    pub fn new(layout: &Layout) -> Self {
        Self { segments: vec![String::new(); layout.segments.len()], ..Self::default() }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.segments.iter_mut().for_each(String::clear);
        self.version.clear();
        self.time = None;
        self.matched = 0;
    }

    /// Takes from the record's own parts whatever this item lacks.
    pub fn inherit(&mut self, record: &Self) {
        let own = self.segments.iter_mut().chain([&mut self.version]);
        for (own, shared) in own.zip(record.segments.iter().chain([&record.version])) {
            if own.is_empty() {
                own.push_str(shared);
            }
        }
        if self.time.is_none() {
            self.time.clone_from(&record.time);
        }
        self.matched |= record.matched;
    }
}

/// Reads values into [`Parts`].
#[derive(Clone, Debug)]
pub struct PartReader {
    times: TimeReader,
    /// The values that each filter keeps.
    wanted: Vec<Vec<String>>,
    spelled: String,
}

impl PartReader {
    pub fn new(monitor: &Monitor) -> Self {
        let layout = &monitor.layout;
        let in_canonical_form = |values: &Vec<String>| values.iter().map(|value| canonical(value).into()).collect();
        Self {
            times: TimeReader::new(layout.time_format.clone(), monitor.timing.zone.clone()),
            wanted: layout.filters.iter().map(|(_, values)| in_canonical_form(values)).collect(),
            spelled: String::new(),
        }
    }

    /// Whether these parts have met every filter.
    #[inline]
    pub fn keeps(&self, parts: &Parts) -> bool {
        parts.matched.trailing_ones() as usize >= self.wanted.len()
    }

    #[inline]
    pub fn put(&mut self, parts: &mut Parts, part: EventPart, value: Scalar) {
        match part {
            EventPart::Segment(column) => spell(value, &mut parts.segments[column]),
            EventPart::Version => spell(value, &mut parts.version),
            _ if matches!(value, Scalar::Null) => {}
            EventPart::Time(rank) => {
                if parts.time.as_ref().is_none_or(|found| rank < found.0) {
                    parts.time = Some((rank, self.time(value)));
                }
            }
            EventPart::Filter(filter) => {
                spell(value, &mut self.spelled);
                parts.matched |= u64::from(self.wanted[filter].contains(&self.spelled)) << filter;
            }
        }
    }

    #[inline]
    fn time(&self, value: Scalar) -> Result<Millis, Mistake> {
        match value {
            Scalar::Integer(epoch) => self.times.integer(epoch),
            Scalar::Number(epoch) => self.times.number(epoch),
            Scalar::Text(text) => self.times.text(text),
            Scalar::Cell { text, .. } => self.times.text(text).or_else(|mistake| match value.number() {
                Some(epoch) if text.contains(&b',') && !text.contains(&b'E') => self.times.number(epoch),
                _ => Err(mistake),
            }),
            Scalar::Instant(time) => possible(time),
            Scalar::Local(time) => self.times.unzoned(time),
            Scalar::Null | Scalar::Bool(_) => Err(mistake!("{} is not a time", value.spelled())),
        }
    }
}

/// Writes a value in its canonical form, in place of what was there.
#[inline]
fn spell(value: Scalar, text: &mut String) {
    text.clear();
    value.spell(text);
    match canonical(text) {
        Cow::Borrowed(same) if same.len() == text.len() => {}
        other => *text = other.into_owned(),
    }
}
