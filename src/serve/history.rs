//! The recent windows and shifts of a monitor, in the shapes that the page draws.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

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
    shifts: indexmap::IndexMap<String, Value>,
    /// The demo's count of each class, for the whole stream, by minute.
    pub truth: BTreeMap<Millis, Vec<u64>>,
}

impl History {
    pub fn new(monitor: &Monitor, classes: Arc<Classes>, bounded: bool) -> Self {
        let mut windows: Vec<String> = monitor.timing.windows.iter().map(|window| window.name().to_string()).collect();
        windows.extend(windows.is_empty().then(|| "all".into()));
        let estimation = &monitor.estimation;
        let description = json!({
            "name": monitor.name, "classes": classes.names(), "positive": classes.names()[classes.positive()],
            "task": estimation.task, "method": estimation.method, "confidence": estimation.confidence, "windows": windows,
        });
        let (series, shifts, truth) = Default::default();
        Self { description, classes, windows, bounded, generation: 0, series, shifts, truth }
    }

    /// Takes in a record that was read back from the trend topic.
    pub fn add_published(&mut self, record: Published) {
        let columns = [&record.prevalence, &record.lower, &record.upper, &record.trend, &record.estimates.cc];
        let shares =
            columns.into_iter().flat_map(|shares| self.classes.names().iter().map(|class| shares.get(class).copied()));
        let mean = record.mean.iter().flat_map(|mean| ["value", "lower", "upper"].map(|part| mean.get(part).copied()));
        let values: Option<_> = shares.chain(mean).map(|value| value.map(|value| value as f32)).collect();
        if let Some(values) =
            values.filter(|_| self.is_current(record.generation) && self.windows.contains(&record.window))
        {
            let segment =
                record.segment.first_key_value().map_or("all".into(), |(column, value)| format!("{column}={value}"));
            let point = Point {
                end: Some(record.end.as_millisecond()),
                revision: record.revision,
                events: record.events,
                flags: record.flags,
                values,
            };
            self.insert((record.window, segment), Some(record.start.as_millisecond()), point);
        }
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
        if let Some(id) =
            record["id"].as_str().filter(|_| self.is_current(record["generation"].as_u64().unwrap_or(0) as u32))
        {
            self.shifts.insert(id.into(), record);
        }
        if self.bounded && self.shifts.len() > SHIFTS {
            self.shifts.shift_remove_index(0);
        }
    }

    /// Whether a generation is the highest so far. A higher one wipes the history.
    fn is_current(&mut self, generation: u32) -> bool {
        if generation > self.generation {
            (self.generation, self.series, self.shifts) = (generation, BTreeMap::new(), indexmap::IndexMap::new());
        }
        generation == self.generation
    }

    fn insert(&mut self, key: (String, String), start: Option<Millis>, point: Point) {
        let room = BYTES / (2 * size_of::<Point>() + size_of_val(&*point.values));
        if self.bounded && self.series.len() > room / 2 {
            // Segments come and go. Those that have been silent longest make way.
            let newest = |points: &BTreeMap<_, Point>| points.last_key_value().and_then(|(start, _)| *start);
            let mut ages: Vec<_> = self.series.values().map(newest).collect();
            let (_, &mut middle, _) = ages.select_nth_unstable(self.series.len() / 2);
            self.series.retain(|(_, segment), points| segment == "all" || newest(points) > middle);
        }
        let limit =
            if key.1 == "all" { room / self.windows.len() } else { room / (self.series.len() + 1) }.clamp(2, WINDOWS);
        let points = self.series.entry(key).or_default();
        if points.get(&start).is_none_or(|known| known.revision <= point.revision) {
            points.insert(start, point);
        }
        while self.bounded && points.len() > limit {
            points.pop_first();
        }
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
        let points = self.series.get(&(window.into(), segment.into())).into_iter().flatten();
        let column = |of: &dyn Fn(Option<Millis>, &Point) -> Value| {
            points.clone().map(|(start, point)| of(*start, point)).collect::<Value>()
        };
        let value = |at: usize| {
            column(&|_, point| point.values.get(at).map(|&value| (f64::from(value) * 1e7).round() / 1e7).into())
        };
        let seconds = |time: Option<Millis>| time.map(|time| time as f64 / 1e3).into();
        let grade = COLUMNS.len() * self.classes.count();
        let true_share = |start: Option<Millis>, point: &Point| {
            let minutes = self.truth.range(start.unwrap_or(0)..point.end.unwrap_or(0)).map(|(_, counts)| counts);
            let (own, all) =
                minutes.fold((0, 0), |(own, all), counts| (own + counts[class], all + counts.iter().sum::<u64>()));
            (all > 0).then(|| own as f64 / all as f64).into()
        };
        let mut columns = json!({
            "start": column(&|start, _| seconds(start)),
            "end": column(&|_, point| seconds(point.end)),
            "events": column(&|_, point| point.events.into()),
            "flags": column(&|_, point| json!(point.flags)),
            "truth": (segment == "all" && !self.truth.is_empty()).then(|| column(&true_share)),
            "mean": points.clone().any(|(_, point)| point.values.len() > grade)
                .then(|| json!({"value": value(grade), "lower": value(grade + 1), "upper": value(grade + 2)})),
        });
        COLUMNS.iter().enumerate().for_each(|(i, &name)| columns[name] = value(i * self.classes.count() + class));
        Some(columns)
    }

    /// The latest record of each shift.
    pub fn shifts(&self) -> Value {
        self.shifts.values().cloned().collect()
    }

    /// Everything, for a report that stands alone.
    pub fn report(&self) -> Value {
        let series = self.series.keys().flat_map(|(window, segment)| {
            let classes = self.classes.names().iter().enumerate();
            classes.map(move |(i, class)| json!({"window": window, "segment": segment, "class": class, "data": self.columns(window, segment, i)}))
        });
        json!({"monitors": [self.describe()], "series": series.collect::<Value>(), "shifts": self.shifts()})
    }
}
