//! A monitor's settings, grouped by the part of the product that reads them.
//!
//! The `Default` implementations here are the only place where the defaults stand.

use std::path::PathBuf;
use std::str::FromStr;

use jiff::tz::TimeZone;

use super::classes::{Classes, PerClass};
use super::length::WindowSpec;
use super::mistake::Mistake;
use super::path::Path;
use super::pattern::ClassPattern;
use super::time::{DAY, HOUR, Millis, SECOND, TimeFormat};
use super::words::words;
use crate::mistake;

/// Everything that can be said about one monitor.
#[derive(Clone, Debug, Default)]
pub struct Monitor {
    pub name: String,
    pub input: Input,
    pub layout: Layout,
    pub knowledge: Knowledge,
    pub estimation: Estimation,
    pub timing: Timing,
    pub bounds: Bounds,
    pub alerting: Alerting,
}

impl Monitor {
    pub fn is_multilabel(&self) -> bool {
        self.estimation.task == Task::Multilabel
    }

    /// Whether only the classifier's decision counts, and not its scores.
    pub fn reads_verdicts(&self) -> bool {
        self.knowledge.hard_labels() || self.layout.answer.is_verdict() || self.layout.only_verdicts
    }

    /// How many of an event's scores count, if not all. A decision has only its own.
    pub fn top_k(&self) -> Option<usize> {
        let answer = &self.layout.answer;
        if answer.decision.is_some() && answer.scores.is_some() { Some(1) } else { self.layout.top_k }
    }
}

words! {
    /// How the records of a topic are encoded.
    #[derive(Default)]
    Encoding {
        /// JSON, or with a schema registry or file whatever that says.
        #[default]
        Auto = "auto",
        Json = "json",
        Avro = "avro",
        Protobuf = "protobuf",
        Arrow = "arrow",
    }
}

/// Where a new monitor begins to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Start {
    #[default]
    Earliest,
    Latest,
    At(Millis),
}

/// The topics that a monitor reads.
#[derive(Clone, Debug, Default)]
pub struct Input {
    pub topic: String,
    pub audit_topic: Option<String>,
    pub start: Start,
    pub encoding: Encoding,
    pub schema: Option<PathBuf>,
    /// The Protobuf message, where a schema file has several.
    pub message: Option<String>,
}

words! {
    /// What the numbers in an event are.
    #[derive(Default)]
    Scale {
        #[default]
        Probabilities = "probabilities",
        Logits = "logits",
        Percentages = "percentages",
        /// Natural logarithms of probabilities, as a language model gives for its tokens.
        LogProbabilities = "logprobs",
    }
}

/// A column by which the stream is split: `region`, or `region=header:x-region`.
#[derive(Clone, Debug, PartialEq)]
pub struct SegmentColumn {
    pub name: String,
    pub path: Path,
}

impl FromStr for SegmentColumn {
    type Err = Mistake;

    fn from_str(text: &str) -> Result<Self, Mistake> {
        let (name, path) = text.split_once('=').map_or((None, text), |(name, path)| (Some(name.trim()), path));
        let path: Path = path.trim().parse()?;
        let name = match (name, &path) {
            (Some(name), _) => name.into(),
            (None, Path::Payload(_)) => text.trim().into(),
            (None, _) => path.column_name(),
        };
        if name.is_empty() {
            return Err(mistake!("{text:?} has no name; write region or region=meta.region"));
        }
        Ok(Self { name, path })
    }
}

/// Where a record keeps the classifier's answer. With nothing set, it is under the usual names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ScoreFields {
    pub scores: Option<Path>,
    pub columns: Option<ClassPattern>,
    /// A list that names the class of each of the `scores`.
    pub names: Option<Path>,
    /// The predicted class: a verdict, or beside `scores` the class that a lone score speaks of.
    pub decision: Option<Path>,
}

impl ScoreFields {
    pub fn at(path: Path) -> Self {
        Self { scores: Some(path), ..Self::default() }
    }

    pub fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    /// Whether there is a decision and no score.
    pub fn is_verdict(&self) -> bool {
        self.decision.is_some() && self.scores.is_none()
    }
}

/// Where an event keeps each of its parts.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub answer: ScoreFields,
    pub scale: Scale,
    pub top_k: Option<usize>,
    pub time: Option<Path>,
    pub time_format: TimeFormat,
    pub segments: Vec<SegmentColumn>,
    pub version: Option<Path>,
    /// An event is kept if each path holds one of its values.
    pub filters: Vec<(Path, Vec<String>)>,
    pub label: Option<Path>,
    pub weight: Option<Path>,
    /// Whether, of two labels, the list `[0, 1]` is a flag for each rather than their positions.
    pub multi_hot: Option<bool>,
    /// Not a setting: whether the reference or the events have only verdicts, so that both are reduced to them.
    pub only_verdicts: bool,
}

/// What stands for the model version in `reference`.
pub const VERSION: &str = "{version}";

/// What is known about the classifier.
#[derive(Clone, Debug, Default)]
pub struct Knowledge {
    pub reference: Option<PathBuf>,
    pub classes: Option<Vec<String>>,
    pub positive: Option<String>,
    pub training_prior: Option<PerClass<f64>>,
    /// For each true class, how often each class is decided.
    pub confusion: Option<PerClass<PerClass<f64>>>,
    pub sensitivity: Option<f64>,
    pub specificity: Option<f64>,
}

impl Knowledge {
    /// Whether events carry a decision or a test result rather than scores.
    pub fn hard_labels(&self) -> bool {
        self.confusion.is_some() || self.sensitivity.is_some()
    }

    /// Whether `confusion` has one more column than there are classes, for verdicts such as "unsure".
    pub fn states_abstentions(&self, classes: &Classes) -> bool {
        let rows = self.confusion.as_ref().and_then(|confusion| confusion.resolve(classes).ok());
        rows.unwrap_or_default().iter().any(|row| match row {
            PerClass::Ordered(values) => values.len() > classes.count(),
            PerClass::Named(pairs) => pairs.iter().any(|(name, _)| classes.find(name.as_bytes()).is_none()),
        })
    }
}

words! {
    /// How the classes relate to each other.
    #[derive(Default)]
    Task {
        #[default]
        Single = "single",
        Ordinal = "ordinal",
        Multilabel = "multilabel",
    }
}

words! {
    /// A way to estimate prevalence.
    #[derive(Default)]
    Method {
        Cc = "cc",
        Pcc = "pcc",
        Acc = "acc",
        Pacc = "pacc",
        Sld = "sld",
        OrdinalAcc = "o-acc",
        OrdinalPacc = "o-pacc",
        OrdinalSld = "o-sld",
        #[default]
        Auto = "auto",
    }
}

words! {
    /// Whether scores are calibrated on the reference before SLD reads them.
    #[derive(Default)]
    Calibrate {
        #[default]
        Auto = "auto",
        None = "none",
    }
}

/// How a window is estimated.
#[derive(Clone, Debug)]
pub struct Estimation {
    pub task: Task,
    pub method: Method,
    pub calibration: Calibrate,
    pub confidence: f64,
    /// The weight of the ordinal penalty, where the user fixes it.
    pub tau: Option<f64>,
    /// The grade of each ordinal class.
    pub values: Option<PerClass<f64>>,
}

impl Default for Estimation {
    fn default() -> Self {
        let (task, method, calibration) = Default::default();
        Self { task, method, calibration, confidence: 0.95, tau: None, values: None }
    }
}

/// Windows, and how long they wait.
#[derive(Clone, Debug)]
pub struct Timing {
    /// Empty for one estimate of a whole file.
    pub windows: Vec<WindowSpec>,
    pub zone: TimeZone,
    pub lateness: Millis,
    pub revise_for: Millis,
    pub idle_after: Millis,
    pub future_tolerance: Millis,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            windows: Vec::new(),
            zone: TimeZone::UTC,
            lateness: 10 * SECOND,
            revise_for: HOUR,
            idle_after: 30 * SECOND,
            future_tolerance: HOUR,
        }
    }
}

/// What bounds a monitor's memory.
#[derive(Clone, Debug)]
pub struct Bounds {
    /// Values of each segment column.
    pub max_segments: usize,
    /// Bytes of rows kept for SLD.
    pub memory: usize,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { max_segments: 1_000, memory: 256 << 20 }
    }
}

/// What a shift departs from.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Baseline {
    #[default]
    Learned,
    Reference,
    Given(PerClass<f64>),
}

/// The smallest change in a share that is worth an alert.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum MinEffect {
    #[default]
    Auto,
    Absolute(f64),
    Relative(f64),
}

impl MinEffect {
    /// The change, for a class whose baseline is `share`.
    pub fn at(self, share: f64) -> f64 {
        match self {
            Self::Auto => 0.05 * (share * (1.0 - share)).sqrt(),
            Self::Absolute(change) => change,
            Self::Relative(factor) => factor * share,
        }
    }
}

words! {
    /// The cycle that a stream's shares follow.
    Season {
        Day = "1d",
        Week = "1w",
    }
}

words! {
    /// The ways in which a class may move to raise an alert.
    AlertOn {
        Up = "up",
        Down = "down",
        Both = "both",
    }
}

/// When a change is an alert.
#[derive(Clone, Debug)]
pub struct Alerting {
    pub baseline: Baseline,
    pub min_effect: MinEffect,
    pub false_alarm_every: Millis,
    /// `None` for never.
    pub adopt_after: Option<Millis>,
    pub season: Option<Season>,
    /// By the names of the classes. Empty for all of them, both ways.
    pub alert_on: Vec<(String, AlertOn)>,
}

impl Default for Alerting {
    fn default() -> Self {
        Self {
            baseline: Baseline::default(),
            min_effect: MinEffect::default(),
            false_alarm_every: 30 * DAY,
            adopt_after: Some(DAY),
            season: None,
            alert_on: Vec::new(),
        }
    }
}
