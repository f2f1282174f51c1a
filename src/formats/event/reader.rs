//! The sink that turns records into events.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::embedded::unpack;
use super::label::{class_of, label_list};
use super::plan::{HEADERS, KEY, PAYLOAD, Plan, Purpose, Role, ScoreSource, TIME_FIELDS, TIMESTAMP};
use super::scores::Expected;
use super::shapes::{Shapes, Spot};
use crate::formats::sink::{Scalar, Sink};
use crate::formats::wire::Envelope;
use crate::mistake;
use crate::model::classes::{Classes, loose};
use crate::model::event::{Event, Reason, Rejection, Truth};
use crate::model::mistake::{Mistake, listed, quoted};
use crate::model::path::Path;
use crate::model::settings::{Layout, Monitor, Task};
use crate::model::time::{Millis, TimeReader, possible, timestamp};

/// Strings are unpacked to this depth.
const PACKINGS: u8 = 3;

/// What became of a record, or of one event of its batch.
#[derive(Debug)]
pub enum Decoded<'a> {
    Event(Event<'a>),
    Rejected(Rejection),
    /// Left out by `where`.
    Filtered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Node {
        node: u32,
        row: u32,
    },
    Scores(Spot),
    /// A `y_<label>` field.
    Applies(u16),
}

const ROOT: Place = Place::Node { node: PAYLOAD, row: 0 };

/// The parts of the current record, other than its scores.
#[derive(Clone, Debug, Default)]
struct Parts {
    time: Option<(usize, Result<Millis, Mistake>)>,
    segments: Vec<String>,
    version: String,
    /// A bit for each filter that was met.
    matched: u64,
    labels: Vec<u16>,
    label_found: bool,
    weight: Option<f64>,
    fault: Option<Rejection>,
}

#[derive(Clone, Debug)]
pub struct EventReader {
    plan: Plan,
    layout: Layout,
    purpose: Purpose,
    classes: Arc<Classes>,
    multilabel: bool,
    times: TimeReader,
    shapes: Shapes,
    parts: Parts,
    scores: Vec<f64>,
    packings: u8,
}

impl EventReader {
    /// A reader of the monitor's events, with the scores where its settings say.
    pub fn new(monitor: &Monitor, classes: Arc<Classes>, purpose: Purpose) -> Self {
        let source = monitor.layout.scores.clone().map_or(ScoreSource::Usual, ScoreSource::At);
        Self::with_scores(monitor, classes, purpose, source)
    }

    pub fn with_scores(monitor: &Monitor, classes: Arc<Classes>, purpose: Purpose, source: ScoreSource) -> Self {
        let layout = monitor.layout.clone();
        let multilabel = monitor.estimation.task == Task::Multilabel;
        let hard = monitor.knowledge.hard_labels();
        let expected = Expected { scale: layout.scale, exclusive: !multilabel, top_k: layout.top_k, hard };
        Self {
            plan: Plan::new(&layout, source, purpose),
            times: TimeReader::new(layout.time_format.clone(), monitor.timing.zone.clone()),
            shapes: Shapes::new(classes.clone(), expected),
            parts: Parts { segments: vec![String::new(); layout.segments.len()], ..Parts::default() },
            scores: vec![0.0; classes.count()],
            packings: 0,
            layout,
            purpose,
            classes,
            multilabel,
        }
    }

    /// Reads what is wanted from a record's key and headers. `false` if `where` already rules it out.
    #[inline]
    pub fn open(&mut self, envelope: &impl Envelope) -> bool {
        let key = &self.plan.nodes[KEY as usize];
        if !(key.is_leaf() && key.roles.is_empty())
            && let Some(key) = envelope.key()
        {
            self.put(Place::Node { node: KEY, row: 0 }, Scalar::Text(key));
        }
        for header in 0..self.plan.nodes[HEADERS as usize].fields.len() {
            let (name, node) = &self.plan.nodes[HEADERS as usize].fields[header];
            if let Some(value) = envelope.header(name) {
                self.put(Place::Node { node: *node, row: 0 }, Scalar::Text(value));
            }
        }
        let mut filters = self.layout.filters.iter().enumerate();
        filters.all(|(i, (path, _))| matches!(path, Path::Payload(_)) || self.parts.matched >> i & 1 == 1)
    }

    /// Falls back on the record's own timestamp, if the layout allows it and the payload had no time.
    #[inline]
    pub fn stamp(&mut self, envelope: &impl Envelope) {
        if self.parts.time.is_none()
            && let Some(time) = envelope.timestamp()
        {
            self.put(Place::Node { node: TIMESTAMP, row: 0 }, Scalar::Instant(time));
        }
    }

    /// How many scores an event has, and how many words: its segments and its version, unless it has neither.
    pub fn widths(&self) -> (usize, usize) {
        let worded = !self.layout.segments.is_empty() || self.layout.version.is_some();
        (self.scores.len(), if worded { self.layout.segments.len() + 1 } else { 0 })
    }

    /// The time of the record that was just walked, if it has a sound one.
    pub fn event_time(&self) -> Option<Millis> {
        self.parts.time.as_ref()?.1.as_ref().ok().copied()
    }

    /// Hands over each event of the record that was just walked.
    #[inline]
    pub fn finish(&mut self, mut each: impl FnMut(Decoded)) {
        if self.parts.matched.trailing_ones() < self.layout.filters.len() as u32 {
            return each(Decoded::Filtered);
        }
        let (events, time) = match self.check() {
            Ok(checked) => checked,
            Err(rejection) => return each(Decoded::Rejected(rejection)),
        };
        let Parts { segments, version, labels, weight, .. } = &self.parts;
        let truth = self.purpose.labelled.then_some(Truth { labels, weight: *weight });
        for event in 0..events {
            each(match self.shapes.lay_out(event, &mut self.scores) {
                Ok(()) => Decoded::Event(Event { time, scores: &self.scores, segments, version, truth }),
                Err(rejection) => Decoded::Rejected(rejection),
            });
        }
    }

    /// The number of events and their time, unless something is wrong with the whole record.
    #[inline]
    fn check(&mut self) -> Result<(usize, Option<Millis>), Rejection> {
        let events = self.shapes.events()?;
        if events == 0 {
            return Err(Reason::MissingScores.because(match &self.plan.source {
                ScoreSource::At(path) => format!("there are no scores at `{path}`"),
                _ => "there is no `scores` field, and no `p_<class>` fields; set `scores` to their path".into(),
            }));
        }
        if self.purpose.labelled {
            self.check_truth(events)?;
        }
        match (&self.parts.time, self.purpose.timed) {
            (Some((_, Ok(time))), _) => Ok((events, Some(*time))),
            (_, false) => Ok((events, None)),
            (Some((_, Err(mistake))), true) => Err(Reason::BadTime.because(mistake)),
            (None, true) => Err(Reason::BadTime.because(match &self.layout.time {
                Some(path) => format!("there is no time at `{path}`"),
                None => format!("there is no time in {}; set `time` to its path", listed(&TIME_FIELDS)),
            })),
        }
    }

    fn check_truth(&mut self, events: usize) -> Result<(), Rejection> {
        if let Some(fault) = self.parts.fault.take() {
            return Err(fault);
        }
        self.parts.labels.sort_unstable();
        self.parts.labels.dedup();
        let sound = if self.multilabel { self.parts.label_found } else { self.parts.labels.len() == 1 };
        if !sound {
            let path = self.layout.label.as_ref().map_or("label".into(), Path::to_string);
            return Err(Reason::BadLabel.because(format!("`{path}` must hold the one true class")));
        }
        if events > 1 {
            return Err(Reason::BadLabel.because("a labelled record holds one event, not a batch"));
        }
        Ok(())
    }

    #[inline]
    fn put_role(&mut self, role: Role, value: Scalar) {
        match role {
            Role::Segment(column) => {
                self.parts.segments[column].clear();
                value.spell(&mut self.parts.segments[column]);
            }
            Role::Version => {
                self.parts.version.clear();
                value.spell(&mut self.parts.version);
            }
            Role::Label => self.put_label(value),
            _ if value == Scalar::Null => {}
            Role::Time(rank) => {
                if self.parts.time.as_ref().is_none_or(|found| rank < found.0) {
                    self.parts.time = Some((rank, self.time(value)));
                }
            }
            Role::Filter(filter) => {
                let spelled;
                let text = match value.text() {
                    Some(text) => text,
                    None => {
                        spelled = value.spelled();
                        spelled.as_bytes()
                    }
                };
                let met = self.layout.filters[filter].1.iter().any(|wanted| wanted.as_bytes() == text);
                self.parts.matched |= u64::from(met) << filter;
            }
            Role::Weight => self.put_weight(value),
        }
    }

    #[inline]
    fn time(&self, value: Scalar) -> Result<Millis, Mistake> {
        match value {
            Scalar::Integer(epoch) => self.times.integer(epoch),
            Scalar::Number(epoch) => self.times.number(epoch),
            Scalar::Text(text) => self.times.text(text),
            Scalar::Cell { text, .. } => self
                .times
                .text(text)
                .or_else(|mistake| value.number().map_or(Err(mistake), |epoch| self.times.number(epoch))),
            Scalar::Instant(time) => possible(time),
            Scalar::Local(time) => {
                let shown = TimeZone::UTC.to_datetime(timestamp(time));
                possible(self.times.local(shown).unwrap_or(Millis::MAX))
            }
            Scalar::Null | Scalar::Bool(_) => Err(mistake!("{} is not a time", value.spelled())),
        }
    }

    fn put_label(&mut self, value: Scalar) {
        self.parts.label_found = true;
        let whole = class_of(value, &self.classes);
        let mut add = |value: Scalar, class: Option<usize>| match class {
            Some(class) => self.parts.labels.push(class as u16),
            None if value == Scalar::Null => {}
            None => {
                let known = listed(self.classes.names());
                let detail = format!("the label {} is not among the classes ({known})", quoted(value.spelled()));
                self.parts.fault = Some(Reason::BadLabel.because(detail));
            }
        };
        match value.text().filter(|_| self.multilabel && whole.is_none()) {
            Some(text) => {
                label_list(text).map(Scalar::Text).for_each(|label| add(label, class_of(label, &self.classes)))
            }
            None => add(value, whole),
        }
    }

    fn put_applies(&mut self, label: u16, value: Scalar) {
        self.parts.label_found = true;
        match value.boolean() {
            Some(applies) => self.parts.labels.extend(applies.then_some(label)),
            None => {
                let (name, value) = (&self.classes.names()[usize::from(label)], quoted(value.spelled()));
                self.parts.fault = Some(Reason::BadLabel.because(format!("y_{name} is {value}, not 0 or 1")));
            }
        }
    }

    fn put_weight(&mut self, value: Scalar) {
        self.parts.weight = value.number().filter(|weight| weight.is_finite() && *weight > 0.0);
        let grouped = |text: &[u8]| text.len() > 4 && text[0] != b'0' && text[text.len() - 4] == b',';
        let problem = match value {
            Scalar::Cell { text, european: false } if grouped(text) => {
                "may have a decimal comma or a thousands separator"
            }
            _ if self.parts.weight.is_none() => "is not a number above 0",
            _ => return,
        };
        self.parts.fault = Some(Reason::BadLabel.because(format!("the weight {} {problem}", quoted(value.spelled()))));
    }

    /// A text where scores or fields were expected may have them packed inside.
    #[cold]
    fn put_packed(&mut self, at: Place, text: &[u8]) -> bool {
        self.packings += 1;
        let unpacked = self.packings <= PACKINGS && unpack(text, at, self);
        self.packings -= 1;
        unpacked
    }

    #[inline]
    fn put_scores(&mut self, at: Place, spot: Spot, value: Scalar) {
        match (spot, value.text()) {
            (Spot::Top { .. }, Some(text)) if value.number().is_none() && self.shapes.hard_label(value).is_none() => {
                if !self.put_packed(at, text) {
                    self.shapes.put_unknown(spot, text);
                }
            }
            _ => self.shapes.put(spot, value),
        }
    }

    /// Where a top-level field that no path names may still be wanted.
    #[inline]
    fn top_field(&self, name: &[u8]) -> Option<Place> {
        let score = match self.plan.source {
            ScoreSource::Usual | ScoreSource::Prefixed => self.shapes.prefixed(name, 0),
            ScoreSource::Bare => {
                self.classes.find(name).map(|class| Spot::Named { row: 0, class: class as u16, nullable: false })
            }
            ScoreSource::At(_) | ScoreSource::Nowhere => None,
        };
        score.map(Place::Scores).or_else(|| {
            let label = name.strip_prefix(b"y_").or_else(|| name.strip_prefix(b"Y_"));
            let label = label.filter(|_| self.multilabel && self.purpose.labelled)?;
            self.classes.find(label).map(|label| Place::Applies(label as u16))
        })
    }
}

impl Sink for EventReader {
    type Place = Place;

    #[inline]
    fn begin(&mut self) -> Place {
        self.shapes.clear();
        let parts = &mut self.parts;
        parts.segments.iter_mut().for_each(String::clear);
        parts.version.clear();
        (parts.time, parts.matched) = (None, 0);
        if self.purpose.labelled {
            parts.labels.clear();
            (parts.label_found, parts.weight, parts.fault) = (false, None, None);
        }
        ROOT
    }

    #[inline]
    fn field(&mut self, at: Place, name: &[u8]) -> Option<Place> {
        match at {
            Place::Node { node, row } => {
                let here = &self.plan.nodes[node as usize];
                // Names are short, and a call to compare them costs more than this loop.
                match here.fields.iter().find(|(field, _)| field.len() == name.len() && field.iter().eq(name)) {
                    Some(&(_, node)) => Some(Place::Node { node, row }),
                    None if here.scores => self.shapes.field(Spot::Top { row }, name).map(Place::Scores),
                    None if node == PAYLOAD => self.top_field(name),
                    None => None,
                }
            }
            Place::Scores(spot) => self.shapes.field(spot, name).map(Place::Scores),
            Place::Applies(_) => None,
        }
    }

    #[inline]
    fn item(&mut self, at: Place, index: usize) -> Option<Place> {
        match at {
            Place::Node { node, row } => {
                let here = &self.plan.nodes[node as usize];
                if here.scores || (node == PAYLOAD && self.plan.source == ScoreSource::Usual) {
                    self.shapes.item(Spot::Top { row }, index).map(Place::Scores)
                } else if let Some(node) = here.each {
                    Some(Place::Node { node, row: row.saturating_add(index as u32) })
                } else if here.roles.contains(&Role::Label) {
                    Some(at)
                } else {
                    here.items.iter().find(|item| item.0 == index).map(|&(_, node)| Place::Node { node, row })
                }
            }
            Place::Scores(spot) => self.shapes.item(spot, index).map(Place::Scores),
            Place::Applies(_) => None,
        }
    }

    fn columns(&mut self, names: &[String]) -> Vec<Option<Place>> {
        let exact: Vec<_> = names.iter().map(|name| self.field(ROOT, name.trim().as_bytes())).collect();
        let forgiven = |name: &String| {
            let fields = self.plan.nodes[PAYLOAD as usize].fields.iter().map(|(field, node)| (&**field, *node));
            let mut known = fields.chain(self.plan.written.iter().map(|(path, node)| (path.as_bytes(), *node)));
            let place = Place::Node { node: known.find(|known| loose(known.0) == loose(name.as_bytes()))?.1, row: 0 };
            (!exact.contains(&Some(place))).then_some(place)
        };
        names.iter().zip(&exact).map(|(name, place)| place.or_else(|| forgiven(name))).collect()
    }

    #[inline]
    fn put(&mut self, at: Place, value: Scalar) {
        match at {
            Place::Scores(spot) => self.put_scores(at, spot, value),
            Place::Applies(label) => self.put_applies(label, value),
            Place::Node { node, row } => {
                let node = node as usize;
                for role in 0..self.plan.nodes[node].roles.len() {
                    self.put_role(self.plan.nodes[node].roles[role], value);
                }
                if self.plan.nodes[node].scores {
                    self.put_scores(at, Spot::Top { row }, value);
                } else if let Some(text) = value.text().filter(|_| !self.plan.nodes[node].is_leaf()) {
                    self.put_packed(at, text);
                }
            }
        }
    }

    #[inline]
    fn wants_float(&self, at: Place) -> bool {
        matches!(at, Place::Scores(_))
    }
}
