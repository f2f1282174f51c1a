//! The values of the settings that have a syntax of their own.

use itertools::Itertools;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::value::{duration, flattened, list, number, number_that, parsed, per_class, text};
use crate::mistake;
use crate::model::length::WindowSpec;
use crate::model::limits;
use crate::model::mistake::Mistake;
use crate::model::path::Path;
use crate::model::settings::{AlertOn, Baseline, MinEffect, SegmentColumn, Start};
use crate::model::time::{Millis, SECOND, TimeFormat, TimeReader};
use crate::window::grid::Grid;

fn at_most<T>(items: Vec<T>, limit: usize) -> Result<Vec<T>, Mistake> {
    if items.len() <= limit { Ok(items) } else { Err(mistake!("{} are more than the limit of {limit}", items.len())) }
}

fn distinct<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<(), Mistake> {
    names.by_ref().duplicates().next().map_or(Ok(()), |name| Err(mistake!("{name:?} is given twice")))
}

pub fn windows(value: &Value) -> Result<Vec<WindowSpec>, Mistake> {
    let windows: Vec<WindowSpec> = at_most(list(value, parsed)?, limits::WINDOWS)?;
    distinct(windows.iter().map(|window| &**window.name()))?;
    Grid::of(&windows).map(|_| windows)
}

pub fn segments(value: &Value) -> Result<Vec<SegmentColumn>, Mistake> {
    let columns: Vec<SegmentColumn> = at_most(list(value, parsed)?, limits::SEGMENT_COLUMNS)?;
    distinct(columns.iter().map(|column| column.name.as_str())).map(|()| columns)
}

/// A name that Kafka allows for a topic.
pub fn topic(value: &Value) -> Result<String, Mistake> {
    let name = text(value)?;
    let sound = (1..=200).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if sound {
        Ok(name)
    } else {
        Err(mistake!("{name:?} cannot be in a topic's name; use letters, digits, `.`, `_` and `-`"))
    }
}

pub fn zone(value: &Value) -> Result<TimeZone, Mistake> {
    let name = text(value)?;
    let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name.trim());
    zone.map_err(|_| mistake!("{name:?} is not a time zone; write one like UTC, Europe/Berlin or +05:30"))
}

/// `earliest`, `latest` or an instant.
pub fn start(text: &str, zone: &TimeZone) -> Result<Start, Mistake> {
    match text {
        "earliest" => Ok(Start::Earliest),
        "latest" => Ok(Start::Latest),
        _ => {
            let instant = TimeReader::new(TimeFormat::Auto, zone.clone()).text(text.as_bytes());
            instant
                .map(Start::At)
                .map_err(|_| mistake!("{text:?} is not earliest, latest or an instant such as 2027-01-02T10:00:00Z"))
        }
    }
}

pub fn memory(value: &Value) -> Result<usize, Mistake> {
    let text = text(value)?;
    let bytes = text.parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64() as usize);
    bytes
        .filter(|&bytes| bytes >= 64 << 10)
        .ok_or_else(|| mistake!("{text:?} is not a size of 64KiB or more, such as 256MiB"))
}

pub fn baseline(value: &Value) -> Result<Baseline, Mistake> {
    match value.as_str() {
        Some("learned") => Ok(Baseline::Learned),
        Some("reference") => Ok(Baseline::Reference),
        _ => per_class(value, number)
            .map(Baseline::Given)
            .map_err(|_| mistake!("write learned, reference, or shares such as {{ ham = 0.9, spam = 0.1 }}")),
    }
}

pub fn alert_on(value: &Value) -> Result<Vec<(String, AlertOn)>, Mistake> {
    let form = || mistake!("name some classes, each with up, down or both: {{ spam = \"up\" }}, or spam=up as a flag");
    let ways = flattened(value).ok().filter(|ways| !ways.is_empty()).ok_or_else(form)?;
    ways.into_iter().map(|(class, way)| Ok((class, parsed(&way)?))).collect()
}

pub fn min_effect(value: &Value) -> Result<MinEffect, Mistake> {
    let text = text(value)?;
    match text.trim().strip_suffix('%') {
        _ if text == "auto" => Ok(MinEffect::Auto),
        Some(percent) => {
            number_that(&percent.into(), |x| x > 0.0, "above 0").map(|percent| MinEffect::Relative(percent / 100.0))
        }
        None => number_that(
            value,
            |x| x > 0.0 && x < 1.0,
            "a change of share such as 0.02, or a relative one such as \"50%\"",
        )
        .map(MinEffect::Absolute),
    }
}

pub fn filters(value: &Value) -> Result<Vec<(Path, Vec<String>)>, Mistake> {
    let mut filters = Vec::new();
    for (path, wanted) in flattened(value)? {
        // One value may have commas in it.
        let values = if wanted.is_array() { list(&wanted, text)? } else { vec![text(&wanted)?] };
        filters.push((path.parse()?, values));
    }
    at_most(filters, limits::FILTERS)
}

pub fn rate(value: &Value) -> Result<f64, Mistake> {
    number_that(value, |rate| (0.0..=1.0).contains(&rate), "a rate from 0 to 1")
}

pub fn confidence(value: &Value) -> Result<f64, Mistake> {
    number_that(value, |level| (0.5..1.0).contains(&level), "from 0.5 to under 1, such as 0.95")
}

pub fn at_least_a_second(value: &Value) -> Result<Millis, Mistake> {
    let time = duration(value)?;
    if time >= SECOND { Ok(time) } else { Err(mistake!("this is at least 1s")) }
}

/// `None` for the word that turns a setting off.
pub fn unless<T>(off: &str, value: &Value, read: fn(&Value) -> Result<T, Mistake>) -> Result<Option<T>, Mistake> {
    if value == off { Ok(None) } else { read(value).map(Some) }
}
