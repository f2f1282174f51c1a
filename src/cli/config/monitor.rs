//! A monitor's settings, read from a table of TOML or of flags.

use std::path::{Path as FilePath, PathBuf};

use itertools::Itertools;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::value::{Table, count, duration, flattened, list, number, number_that, parsed, per_class, text};
use crate::mistake;
use crate::model::length::WindowSpec;
use crate::model::limits;
use crate::model::mistake::Mistake;
use crate::model::settings::{Baseline, MinEffect, Monitor, SegmentColumn, Start, Task};
use crate::model::time::{SECOND, TimeFormat, TimeReader};
use crate::window::grid::Grid;

/// What stands for the model version in `reference`.
pub const VERSION: &str = "{version}";

/// Reads every setting that is there. Paths of files are relative to `folder`.
pub fn read(name: &str, table: &mut Table, folder: &FilePath) -> Monitor {
    let mut monitor = Monitor { name: name.into(), ..Monitor::default() };
    let file = |value: &Value| text(value).map(|path| folder.join(path.replace('\\', "/")));
    let Monitor { input, layout, knowledge, estimation, timing, bounds, alerting, .. } = &mut monitor;

    table.set("windows", &mut timing.windows, windows);
    table.set("timezone", &mut timing.zone, zone);
    table.set("lateness", &mut timing.lateness, duration);
    table.set("revise_for", &mut timing.revise_for, duration);
    table.set("idle_after", &mut timing.idle_after, duration);
    table.set("future_tolerance", &mut timing.future_tolerance, duration);

    table.set("topic", &mut input.topic, topic);
    input.audit_topic = table.take("audit_topic", topic);
    table.set("start", &mut input.start, |value| start(&text(value)?, &timing.zone));
    table.set("encoding", &mut input.encoding, parsed);
    input.schema = table.take("schema", file);
    input.message = table.take("message", text);

    layout.scores = table.take("scores", parsed);
    table.set("scale", &mut layout.scale, parsed);
    layout.top_k = table.take("top_k", |value| count(value, limits::CLASSES));
    layout.time = table.take("time", parsed);
    table.set("time_format", &mut layout.time_format, parsed);
    table.set("segments", &mut layout.segments, segments);
    layout.version = table.take("version_field", parsed);
    table.set("where", &mut layout.filters, |value| {
        let filters = flattened(value)?.into_iter().map(|(path, wanted)| {
            Ok((path.parse()?, if wanted.is_array() { list(&wanted, text)? } else { vec![text(&wanted)?] }))
        });
        at_most(filters.collect::<Result<_, Mistake>>()?, 32)
    });
    layout.label = table.take("label", parsed);
    layout.weight = table.take("weight", parsed);

    let rate = |value: &Value| number_that(value, |rate| (0.0..=1.0).contains(&rate), "a rate from 0 to 1");
    let had_knowledge =
        ["reference", "training_prior", "confusion", "sensitivity", "specificity"].iter().any(|key| table.has(key));
    let had_rates = (table.has("sensitivity"), table.has("specificity"));
    knowledge.reference =
        table.take("reference", |value| if value == "-" { Ok(PathBuf::from("-")) } else { file(value) });
    knowledge.classes = table.take("classes", |value| list(value, text));
    knowledge.positive = table.take("positive", text);
    knowledge.training_prior = table.take("training_prior", |value| per_class(value, number));
    knowledge.confusion = table.take("confusion", |value| per_class(value, |row| per_class(row, number)));
    knowledge.sensitivity = table.take("sensitivity", rate);
    knowledge.specificity = table.take("specificity", rate);

    table.set("task", &mut estimation.task, parsed);
    table.set("method", &mut estimation.method, parsed);
    table.set("calibration", &mut estimation.calibration, parsed);
    table.set("confidence", &mut estimation.confidence, |value| {
        number_that(value, |x| (0.5..1.0).contains(&x), "from 0.5 to under 1, such as 0.95")
    });
    estimation.tau = table.take("tau", |value| number_that(value, |tau| tau >= 0.0, "0 or more"));
    estimation.values = table.take("values", |value| per_class(value, number));

    table.set("max_segments", &mut bounds.max_segments, |value| count(value, limits::SEGMENT_VALUES));
    table.set("memory", &mut bounds.memory, memory);

    table.set("baseline", &mut alerting.baseline, baseline);
    table.set("min_effect", &mut alerting.min_effect, min_effect);
    table.set("false_alarm_every", &mut alerting.false_alarm_every, |value| {
        duration(value).and_then(|time| if time >= SECOND { Ok(time) } else { Err(mistake!("this is at least 1s")) })
    });
    table
        .set("adopt_after", &mut alerting.adopt_after, |value| (value != "never").then(|| duration(value)).transpose());
    table.set("season", &mut alerting.season, |value| (value != "none").then(|| parsed(value)).transpose());

    if !had_knowledge {
        table.refuse("reference", mistake!("name a file of labelled scores, or else give `training_prior`, `confusion`, or `sensitivity` and `specificity`"));
    }
    if had_rates.0 != had_rates.1 {
        table.refuse(
            if had_rates.0 { "specificity" } else { "sensitivity" },
            mistake!("`sensitivity` and `specificity` go together"),
        );
    }
    conflicts(&monitor).into_iter().for_each(|(key, why)| table.refuse(key, Mistake(why.into())));
    monitor
}

/// Settings that are sound alone and not together.
fn conflicts(monitor: &Monitor) -> Vec<(&'static str, &'static str)> {
    let Monitor { layout, knowledge, estimation, input, .. } = monitor;
    let versioned = knowledge.reference.as_ref().is_some_and(|path| path.to_string_lossy().contains(VERSION));
    let (ordinal, multilabel) = (estimation.task == Task::Ordinal, estimation.task == Task::Multilabel);
    let rules = [
        (
            layout.version.is_some() && !versioned,
            "reference",
            "with `version_field`, put {version} in the path, as in refs/{version}.parquet",
        ),
        (
            layout.version.is_none() && versioned,
            "version_field",
            "`reference` has {version}, so name the field that holds it",
        ),
        (
            knowledge.hard_labels() && knowledge.reference.is_some(),
            "reference",
            "give either this or stated error rates, not both",
        ),
        (
            knowledge.confusion.is_some() && knowledge.sensitivity.is_some(),
            "confusion",
            "give either this or `sensitivity`, not both",
        ),
        (
            knowledge.hard_labels() && multilabel,
            "task",
            "a multi-label task needs scores and a reference, not stated error rates",
        ),
        (
            layout.top_k.is_some() && multilabel,
            "top_k",
            "a label that is left out has no score to stand in for it; send every label's",
        ),
        (estimation.tau.is_some() && !ordinal, "tau", "this needs `task = \"ordinal\"`"),
        (estimation.values.is_some() && !ordinal, "values", "this needs `task = \"ordinal\"`"),
        (input.audit_topic.as_ref() == Some(&input.topic), "audit_topic", "audit labels need a topic of their own"),
    ];
    rules.into_iter().filter(|rule| rule.0).map(|(_, key, why)| (key, why)).collect()
}

fn at_most<T>(items: Vec<T>, limit: usize) -> Result<Vec<T>, Mistake> {
    if items.len() <= limit { Ok(items) } else { Err(mistake!("{} are more than the limit of {limit}", items.len())) }
}

fn distinct<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<(), Mistake> {
    names.by_ref().duplicates().next().map_or(Ok(()), |name| Err(mistake!("{name:?} is given twice")))
}

fn windows(value: &Value) -> Result<Vec<WindowSpec>, Mistake> {
    let windows: Vec<WindowSpec> = at_most(list(value, parsed)?, limits::WINDOWS)?;
    distinct(windows.iter().map(|window| &**window.name()))?;
    Grid::of(&windows).map(|_| windows)
}

fn segments(value: &Value) -> Result<Vec<SegmentColumn>, Mistake> {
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

fn zone(value: &Value) -> Result<TimeZone, Mistake> {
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

fn memory(value: &Value) -> Result<usize, Mistake> {
    let text = text(value)?;
    let bytes = text.parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64() as usize);
    bytes
        .filter(|&bytes| bytes >= 64 << 10)
        .ok_or_else(|| mistake!("{text:?} is not a size of 64KiB or more, such as 256MiB"))
}

fn baseline(value: &Value) -> Result<Baseline, Mistake> {
    match value.as_str() {
        Some("learned") => Ok(Baseline::Learned),
        Some("reference") => Ok(Baseline::Reference),
        _ => per_class(value, number)
            .map(Baseline::Given)
            .map_err(|_| mistake!("write learned, reference, or shares such as {{ ham = 0.9, spam = 0.1 }}")),
    }
}

fn min_effect(value: &Value) -> Result<MinEffect, Mistake> {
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
