//! The records that priorwatch publishes: one for each window, and one for each turn of a shift.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::classes::Classes;
use super::series::{Series, escape};
use super::settings::Method;
use super::time::{Millis, timestamp};
use super::words::words;

words! {
    /// A doubt about a window's estimate.
    Flag {
        FewEvents = "few_events",
        FewLabels = "few_labels",
        Partial = "partial",
        Incomplete = "incomplete",
        Sampled = "sampled",
        UnknownVersion = "unknown_version",
        NotConverged = "not_converged",
        IllConditioned = "ill_conditioned",
        Uncalibrated = "uncalibrated",
        PoorFit = "poor_fit",
        BiasedAudit = "biased_audit",
        BiasedReference = "biased_reference",
        Misread = "misread",
    }
}

/// A number with its interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Bounded {
    #[serde(serialize_with = "rounded")]
    pub value: f64,
    #[serde(serialize_with = "rounded")]
    pub lower: f64,
    #[serde(serialize_with = "rounded")]
    pub upper: f64,
}

/// How well the classifier did on a window, estimated without labels.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quality {
    pub accuracy: f64,
    /// NaN for a class that was never decided.
    pub precision: Vec<f64>,
    /// NaN for a class that is absent.
    pub recall: Vec<f64>,
}

/// What a quantifier says of a set of events. Every vector is in class order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Estimate {
    pub prevalence: Vec<f64>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    /// The answer of every method that the inputs allow.
    pub methods: BTreeMap<Method, Vec<f64>>,
    pub flags: BTreeSet<Flag>,
    /// Multiply a calibrated posterior by these and normalise, to move it to this prevalence.
    pub weights: Option<Vec<f64>>,
    pub quality: Option<Quality>,
    /// The mean grade, in an ordinal task.
    pub mean: Option<Bounded>,
    /// About what part of the variance more events would remove. More reference rows would remove the rest.
    pub from_events: f64,
    /// The audit labels that entered the estimate.
    pub audited: u64,
}

/// The largest difference in one class's prevalence between the values of a segment column.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gap {
    #[serde(flatten)]
    pub size: Bounded,
    pub highest: Arc<str>,
    pub lowest: Arc<str>,
}

/// What all the records of a monitor share.
#[derive(Clone, Debug)]
pub struct Heading {
    pub monitor: String,
    pub classes: Arc<Classes>,
    pub method: Method,
    pub generation: u32,
}

/// One revision of one window of one series.
#[derive(Clone, Debug)]
pub struct WindowRecord {
    pub heading: Arc<Heading>,
    pub window: Arc<str>,
    pub series: Series,
    /// Start and end. Only a whole file without times has none.
    pub span: Option<(Millis, Millis)>,
    pub revision: u32,
    pub events: u64,
    /// A hash of the reference in force.
    pub reference: Arc<str>,
    pub estimate: Estimate,
    pub trend: Vec<f64>,
    /// For the whole stream: each segment column's gap in each class.
    pub gaps: BTreeMap<Arc<str>, Vec<Gap>>,
}

impl WindowRecord {
    /// The Kafka key: `monitor/window/segment/start`.
    pub fn key(&self) -> String {
        let start = timestamp(self.span.unwrap_or_default().0);
        format!("{}/{}/{}/{start}", self.heading.monitor, self.window, self.series.escaped())
    }
}

impl Serialize for WindowRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { heading, estimate, .. } = self;
        let shares = |values| by_class(&heading.classes, values, |&share| Rounded(share));
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("monitor", &heading.monitor)?;
        map.serialize_entry("window", &self.window)?;
        map.serialize_entry("segment", &segment(&self.series))?;
        map.serialize_entry("start", &self.span.map(|span| timestamp(span.0)))?;
        map.serialize_entry("end", &self.span.map(|span| timestamp(span.1)))?;
        map.serialize_entry("generation", &heading.generation)?;
        map.serialize_entry("revision", &self.revision)?;
        map.serialize_entry("events", &self.events)?;
        map.serialize_entry("method", &heading.method)?;
        map.serialize_entry("reference", &self.reference)?;
        map.serialize_entry("prevalence", &shares(&estimate.prevalence))?;
        map.serialize_entry("lower", &shares(&estimate.lower))?;
        map.serialize_entry("upper", &shares(&estimate.upper))?;
        map.serialize_entry("trend", &shares(&self.trend))?;
        map.serialize_entry(
            "estimates",
            &Map(estimate.methods.iter().map(|(method, values)| (method, shares(values)))),
        )?;
        if let Some(weights) = &estimate.weights {
            map.serialize_entry("weights", &shares(weights))?;
        }
        if let Some(quality) = &estimate.quality {
            map.serialize_entry("accuracy", &Rounded(quality.accuracy))?;
            map.serialize_entry("precision", &shares(&quality.precision))?;
            map.serialize_entry("recall", &shares(&quality.recall))?;
        }
        if let Some(mean) = &estimate.mean {
            map.serialize_entry("mean", mean)?;
        }
        if !self.gaps.is_empty() {
            let columns = self.gaps.iter().map(|(column, gaps)| (column, by_class(&heading.classes, gaps, |gap| gap)));
            map.serialize_entry("gaps", &Map(columns))?;
        }
        if estimate.audited > 0 {
            map.serialize_entry("audited", &estimate.audited)?;
        }
        map.serialize_entry("flags", &estimate.flags)?;
        map.end()
    }
}

words! {
    /// Where a shift is in its life.
    ShiftState {
        Firing = "firing",
        Resolved = "resolved",
        Adopted = "adopted",
    }
}

words! {
    /// What changed.
    ShiftKind {
        /// The class mix.
        Prior = "prior",
        /// The scores, in a way that no class mix explains.
        Scores = "scores",
    }
}

words! {
    Direction {
        Up = "up",
        Down = "down",
    }
}

impl Direction {
    pub fn opposite(self) -> Self {
        if self == Self::Up { Self::Down } else { Self::Up }
    }
}

/// The change of share that explains a prior shift.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Movement {
    pub class: usize,
    pub direction: Direction,
    pub from: f64,
    pub to: f64,
}

/// A shift in one series.
#[derive(Clone, Debug, PartialEq)]
pub struct Shift {
    pub state: ShiftState,
    /// `None` for a shift of kind `scores`.
    pub movement: Option<Movement>,
    pub began: Millis,
    pub detected: Millis,
    /// When it was resolved or adopted.
    pub ended: Option<Millis>,
    /// The name that its series had when it fired, if that has changed since. All its records carry that name.
    pub fired_as: Option<Series>,
}

impl Shift {
    pub fn kind(&self) -> ShiftKind {
        if self.movement.is_some() { ShiftKind::Prior } else { ShiftKind::Scores }
    }
}

/// A shift, with the monitor and series that it belongs to.
#[derive(Clone, Debug)]
pub struct ShiftRecord {
    pub heading: Arc<Heading>,
    pub series: Series,
    pub shift: Shift,
}

impl ShiftRecord {
    /// The name of the class that moved.
    pub fn class(&self) -> Option<&str> {
        self.shift.movement.map(|movement| self.heading.classes.names()[movement.class].as_str())
    }

    /// The Kafka key, which all the records of one shift share.
    pub fn id(&self) -> String {
        let subject = self.class().map_or("_scores".into(), escape);
        format!("{}/{}/{subject}/{}", self.heading.monitor, self.series.escaped(), timestamp(self.shift.detected))
    }
}

impl Serialize for ShiftRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("id", &self.id())?;
        map.serialize_entry("monitor", &self.heading.monitor)?;
        map.serialize_entry("segment", &segment(&self.series))?;
        map.serialize_entry("generation", &self.heading.generation)?;
        map.serialize_entry("state", &self.shift.state)?;
        map.serialize_entry("kind", &self.shift.kind())?;
        if let Some(movement) = self.shift.movement {
            map.serialize_entry("class", &self.class())?;
            map.serialize_entry("direction", &movement.direction)?;
            map.serialize_entry("from", &Rounded(movement.from))?;
            map.serialize_entry("to", &Rounded(movement.to))?;
        }
        map.serialize_entry("began", &timestamp(self.shift.began))?;
        map.serialize_entry("detected", &timestamp(self.shift.detected))?;
        if let Some(ended) = self.shift.ended {
            map.serialize_entry("ended", &timestamp(ended))?;
        }
        map.end()
    }
}

/// A number to eight decimals, which hides the order in which floating-point sums were taken.
pub fn round(value: f64) -> f64 {
    (value * 1e8).round_ties_even() / 1e8 + 0.0
}

fn rounded<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(round(*value))
}

#[derive(Serialize)]
struct Rounded(#[serde(serialize_with = "rounded")] f64);

/// Pairs, written as a map.
struct Map<I>(I);

impl<K: Serialize, V: Serialize, I: Iterator<Item = (K, V)> + Clone> Serialize for Map<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

fn by_class<'a, T, V: Serialize>(classes: &'a Classes, values: &'a [T], show: fn(&'a T) -> V) -> impl Serialize {
    Map(classes.names().iter().zip(values.iter().map(show)))
}

fn segment(series: &Series) -> impl Serialize {
    Map(match series {
        Series::All => None,
        Series::Segment { column, value } => Some((column, value)),
    }
    .into_iter())
}
