//! The recent windows and shifts of a monitor, in the shapes that the page draws.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::exposition::seconds;
use crate::model::classes::Classes;
use crate::model::record::{Flag, WindowRecord};
use crate::model::settings::{Method, Monitor};
use crate::model::time::Millis;

/// Windows of one series, bytes of all the segments' windows, and shifts that the live page keeps.
const WINDOWS: usize = 1_500;
const BYTES: usize = 24 << 20;
const SHIFTS: usize = 2_000;
const COLUMNS: [&str; 5] = ["prevalence", "lower", "upper", "trend", "counted"];

#[derive(Debug)]
struct Point {
    end: Option<Millis>,
    revision: u32,
    events: u64,
    flags: Box<[Flag]>,
    /// Each of [`COLUMNS`] for each class, then the mean grade and its bounds if there is one.
    values: Box<[f32]>,
}

impl Point {
    /// One of the values, to the seven decimals that an `f32` holds.
    fn rounded(&self, place: usize) -> Option<f64> {
        self.values.get(place).map(|&value| (f64::from(value) * 1e7).round() / 1e7)
    }
}

type Shares = HashMap<String, f64>;

/// The parts of a published window record that the page needs.
#[derive(Deserialize)]
pub struct Published {
    pub monitor: String,
    pub window: String,
    pub segment: BTreeMap<String, String>,
    pub start: Timestamp,
    pub end: Timestamp,
    generation: u32,
    revision: u32,
    pub events: u64,
    pub prevalence: Shares,
    pub lower: Shares,
    pub upper: Shares,
    trend: Shares,
    pub estimates: Counted,
    mean: Option<BTreeMap<String, f64>>,
    flags: Box<[Flag]>,
}

impl Published {
    /// As a [`Point`] keeps them. `None` if the record is of other classes.
    fn values(&self, classes: &Classes) -> Option<Box<[f32]>> {
        let mut values = Vec::new();
        for shares in [&self.prevalence, &self.lower, &self.upper, &self.trend, &self.estimates.cc] {
            for class in classes.names() {
                values.push(*shares.get(class)? as f32);
            }
        }
        if let Some(mean) = &self.mean {
            for part in ["value", "lower", "upper"] {
                values.push(*mean.get(part)? as f32);
            }
        }
        Some(values.into())
    }
}

#[derive(Deserialize)]
pub struct Counted {
    pub cc: Shares,
}

#[derive(Debug)]
pub struct History {
    description: Value,
    pub classes: Arc<Classes>,
    windows: Vec<String>,
    /// Whether old windows are dropped.
    bounded: bool,
    generation: u32,
    /// By window and segment, then by start.
    series: BTreeMap<(String, String), BTreeMap<Option<Millis>, Point>>,
    shifts: IndexMap<String, Value>,
    /// The demo's count of each class, for the whole stream, by minute.
    pub truth: BTreeMap<Millis, Vec<u64>>,
}

impl History {
    pub fn new(monitor: &Monitor, classes: Arc<Classes>, bounded: bool) -> Self {
        let mut windows: Vec<String> = monitor.timing.windows.iter().map(|window| window.name().to_string()).collect();
        if windows.is_empty() {
            windows.push("all".into());
        }
        let estimation = &monitor.estimation;
        let description = json!({
            "name": monitor.name, "classes": classes.names(), "positive": classes.names()[classes.positive()],
            "task": estimation.task, "method": estimation.method, "confidence": estimation.confidence, "windows": windows,
        });
        Self {
            description,
            classes,
            windows,
            bounded,
            generation: 0,
            series: BTreeMap::new(),
            shifts: IndexMap::new(),
            truth: BTreeMap::new(),
        }
    }

    /// Takes in a record that was read back from the trend topic.
    pub fn add_published(&mut self, record: Published) {
        if !self.enter_generation(record.generation) || !self.windows.contains(&record.window) {
            return;
        }
        let Some(values) = record.values(&self.classes) else { return };
        let segment = match record.segment.first_key_value() {
            Some((column, value)) => format!("{column}={value}"),
            None => "all".into(),
        };
        let point = Point {
            end: Some(record.end.as_millisecond()),
            revision: record.revision,
            events: record.events,
            flags: record.flags,
            values,
        };
        self.insert((record.window, segment), Some(record.start.as_millisecond()), point);
    }

    pub fn add_record(&mut self, record: &WindowRecord) {
        let estimate = &record.estimate;
        let columns =
            [&estimate.prevalence, &estimate.lower, &estimate.upper, &record.trend, &estimate.methods[&Method::Cc]];
        let mean = estimate.mean.iter().flat_map(|mean| [mean.value, mean.lower, mean.upper]);
        let values = columns.into_iter().flatten().copied().chain(mean).map(|value| value as f32).collect();
        let flags = estimate.flags.iter().copied().collect();
        let point = Point {
            end: record.span.map(|span| span.1),
            revision: record.revision,
            events: record.events,
            flags,
            values,
        };
        self.insert((record.window.to_string(), record.series.to_string()), record.span.map(|span| span.0), point);
    }

    /// Takes in a shift record as JSON.
    pub fn add_shift(&mut self, record: Value) {
        let generation = record["generation"].as_u64().unwrap_or(0) as u32;
        if let Some(id) = record["id"].as_str()
            && self.enter_generation(generation)
        {
            self.shifts.insert(id.into(), record);
        }
        if self.bounded && self.shifts.len() > SHIFTS {
            self.shifts.shift_remove_index(0);
        }
    }

    /// Whether a generation is the highest so far. A higher one wipes the history.
    fn enter_generation(&mut self, generation: u32) -> bool {
        if generation > self.generation {
            self.generation = generation;
            self.series.clear();
            self.shifts.clear();
        }
        generation == self.generation
    }

    fn insert(&mut self, key: (String, String), start: Option<Millis>, point: Point) {
        let room = BYTES / (2 * size_of::<Point>() + size_of_val(&*point.values));
        if self.bounded && self.series.len() > room / 2 {
            self.drop_silent_segments();
        }
        let (_, segment) = &key;
        let sharers = if segment == "all" { self.windows.len() } else { self.series.len() + 1 };
        let limit = (room / sharers).clamp(2, WINDOWS);
        let points = self.series.entry(key).or_default();
        if points.get(&start).is_none_or(|known| known.revision <= point.revision) {
            points.insert(start, point);
        }
        while self.bounded && points.len() > limit {
            points.pop_first();
        }
    }

    /// Segments come and go. The half that have been silent longest make way.
    fn drop_silent_segments(&mut self) {
        let newest = |points: &BTreeMap<_, Point>| points.last_key_value().and_then(|(start, _)| *start);
        let mut starts: Vec<_> = self.series.values().map(newest).collect();
        let (_, &mut median, _) = starts.select_nth_unstable(self.series.len() / 2);
        self.series.retain(|(_, segment), points| segment == "all" || newest(points) > median);
    }

    /// The monitor, with the segments that have been seen.
    pub fn describe(&self) -> Value {
        let segments: BTreeSet<&str> =
            self.series.keys().map(|(_, segment)| segment.as_str()).filter(|&segment| segment != "all").collect();
        let mut description = self.description.clone();
        description["segments"] = ["all"].into_iter().chain(segments).collect();
        description
    }

    /// One class of one series, column by column. `None` for a window that the monitor does not have.
    pub fn columns(&self, window: &str, segment: &str, class: usize) -> Option<Value> {
        self.windows.iter().find(|known| *known == window)?;
        let none = BTreeMap::new();
        let points = self.series.get(&(window.into(), segment.into())).unwrap_or(&none);

        let mut columns = json!({
            "start": Value::from_iter(points.keys().map(|start| start.map(seconds))),
            "end": Value::from_iter(points.values().map(|point| point.end.map(seconds))),
            "events": Value::from_iter(points.values().map(|point| point.events)),
            "flags": Value::from_iter(points.values().map(|point| json!(point.flags))),
            "truth": null,
            "mean": null,
        });
        if segment == "all" && !self.truth.is_empty() {
            columns["truth"] = points.iter().map(|(&start, point)| self.true_share(start, point.end, class)).collect();
        }
        let column = |place: usize| Value::from_iter(points.values().map(|point| point.rounded(place)));
        let mean = COLUMNS.len() * self.classes.count();
        if points.values().any(|point| point.values.len() > mean) {
            columns["mean"] = json!({"value": column(mean), "lower": column(mean + 1), "upper": column(mean + 2)});
        }
        for (number, name) in COLUMNS.into_iter().enumerate() {
            columns[name] = column(number * self.classes.count() + class);
        }
        Some(columns)
    }

    fn true_share(&self, start: Option<Millis>, end: Option<Millis>, class: usize) -> Option<f64> {
        let mut of_class = 0;
        let mut total = 0;
        for (_, counts) in self.truth.range(start.unwrap_or(0)..end.unwrap_or(0)) {
            of_class += counts[class];
            total += counts.iter().sum::<u64>();
        }
        (total > 0).then(|| of_class as f64 / total as f64)
    }

    /// The latest record of each shift.
    pub fn shifts(&self) -> Value {
        self.shifts.values().cloned().collect()
    }

    /// Everything, for a report that stands alone.
    pub fn report(&self) -> Value {
        let mut series = Vec::new();
        for (window, segment) in self.series.keys() {
            for (class, name) in self.classes.names().iter().enumerate() {
                let data = self.columns(window, segment, class);
                series.push(json!({"window": window, "segment": segment, "class": name, "data": data}));
            }
        }
        json!({"monitors": [self.describe()], "series": series, "shifts": self.shifts()})
    }
}
