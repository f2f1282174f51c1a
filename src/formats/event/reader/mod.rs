//! The sink that follows a plan through a record, and keeps what its events are made of.

mod finish;

use std::sync::Arc;

use super::draft::{Drafts, Forms};
use super::embedded::unpack;
use super::keys::{self, Key};
use super::label::{class_in_field, class_of};
use super::parts::{PartReader, Parts};
use super::plan::{HEADERS, KEY, Kept, PAYLOAD, PathNode, Plan, Purpose, Role, Siblings, TIMESTAMP};
use super::shapes::ShapeRules;
use super::tree::{FIRST_SCORES, FIRST_SIBLINGS, SCORES, SIBLINGS, Spot, Tree};
use super::truth::TruthReader;
use crate::formats::envelope::Envelope;
use crate::formats::sink::{Scalar, Sink};
use crate::model::classes::{Classes, loose};
use crate::model::event::Event;
use crate::model::limits;
use crate::model::path::Path;
use crate::model::rejection::Rejection;
use crate::model::scores::Expected;
use crate::model::settings::{Layout, Monitor, Scale};
use crate::model::time::Millis;

/// Strings are unpacked to this depth.
const PACKINGS: u8 = 3;
/// The scores of a record without `[*]`.
const ONLY_SCORES: Spot = Spot { parent: SCORES, key: Key::Item(0) };

/// What became of a record, or of one event of its batch.
#[derive(Debug)]
pub enum Decoded<'a> {
    Event(Event<'a>),
    Rejected(Rejection),
    /// Left out by `where`.
    Filtered,
}

/// A place on the plan's paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    node: u16,
    /// The class that a field on the way was named after.
    class: u16,
    /// The `[*]` item that it is in.
    item: u32,
}

impl Cursor {
    const fn at(node: u16) -> Self {
        Self { node, class: 0, item: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Planned(Cursor),
    /// An item of the record's one list of scores, which stays out of the tree while all are numbers.
    Listed(u32),
    Kept(Spot),
    /// Inside what is kept, and on the way to a segment or a time too.
    Both(Cursor, Spot),
}

impl Place {
    #[inline]
    fn of(cursor: Option<Cursor>, spot: Option<Spot>) -> Option<Self> {
        match (cursor, spot) {
            (Some(cursor), None) => Some(Self::Planned(cursor)),
            (Some(cursor), Some(spot)) => Some(Self::Both(cursor, spot)),
            (None, spot) => spot.map(Self::Kept),
        }
    }
}

#[derive(Clone, Debug)]
pub struct EventReader {
    plan: Plan,
    layout: Layout,
    purpose: Purpose,
    classes: Arc<Classes>,
    rules: ShapeRules,
    part_reader: PartReader,
    /// Whether a path of a part has `[*]`.
    has_item_parts: bool,

    // What the current record holds.
    parts: Parts,
    item_parts: Vec<Parts>,
    truth: TruthReader,
    listed: Vec<f64>,
    /// The item, the class and the score of each field that is named after a class.
    class_scores: Vec<(u32, u16, f64)>,
    tree: Tree,
    packings: u8,

    drafts: Drafts,
    scores: Vec<f64>,
}

impl EventReader {
    /// A reader of the monitor's events.
    pub fn new(monitor: &Monitor, classes: Arc<Classes>, purpose: Purpose) -> Self {
        let mut reader = Self::without_scores(monitor, classes, purpose);
        reader.plan.add_scores(&monitor.layout.answer);
        if purpose.labelled {
            reader.plan.add_truth(&monitor.layout, monitor.is_multilabel());
        }
        reader
    }

    /// A reader that skips the scores, for [`Self::earliest_time`].
    pub fn without_scores(monitor: &Monitor, classes: Arc<Classes>, purpose: Purpose) -> Self {
        let layout = monitor.layout.clone();
        let answer = &layout.answer;
        let knowledge = &monitor.knowledge;
        let names_setting = match (&answer.decision, &answer.names) {
            (Some(_), _) if !answer.is_verdict() => Some("decision"),
            (_, Some(_)) => Some("score_names"),
            _ => None,
        };
        let rules = ShapeRules {
            expected: Expected::of(monitor),
            allows_unsure: !knowledge.hard_labels() || knowledge.states_abstentions(&classes),
            is_decision: answer.is_verdict(),
            names_setting,
        };
        let plan = Plan::of_parts(&layout);
        Self {
            has_item_parts: plan.nodes.iter().any(|node| node.per_item),
            part_reader: PartReader::new(monitor),
            parts: Parts::new(&layout),
            item_parts: Vec::new(),
            truth: TruthReader::new(monitor),
            listed: Vec::new(),
            class_scores: Vec::new(),
            tree: Tree::default(),
            packings: 0,
            drafts: Drafts::default(),
            scores: vec![0.0; classes.count()],
            plan,
            layout,
            purpose,
            classes,
            rules,
        }
    }

    /// Whether the monitor's paths can all be followed in one walk.
    pub fn can_follow(monitor: &Monitor) -> bool {
        let mut plan = Plan::of_parts(&monitor.layout);
        plan.add_scores(&monitor.layout.answer);
        !plan.enters_a_list_twice()
    }

    /// Reads what is wanted from a record's key and headers. `false` if `where` already rules it out.
    #[inline]
    pub fn open(&mut self, envelope: &impl Envelope) -> bool {
        let key = self.node(KEY);
        if !(key.is_leaf() && key.roles.is_empty() && key.kept.is_none())
            && let Some(key) = envelope.key()
        {
            self.put_planned(Cursor::at(KEY), Scalar::Text(key));
        }
        for header in 0..self.node(HEADERS).fields.len() {
            let (name, node) = &self.node(HEADERS).fields[header];
            if let Some(value) = envelope.header(name) {
                self.put_planned(Cursor::at(*node), Scalar::Text(value));
            }
        }
        let may_still_match = |(filter, (path, _)): (usize, &(Path, _))| {
            matches!(path, Path::Payload(_)) || path.has_each() || self.parts.matched >> filter & 1 == 1
        };
        self.layout.filters.iter().enumerate().all(may_still_match)
    }

    /// Falls back on the record's own timestamp, if the layout allows it and the payload had no time.
    #[inline]
    pub fn stamp(&mut self, envelope: &impl Envelope) {
        if self.parts.time.is_none()
            && let Some(time) = envelope.timestamp()
        {
            self.put_planned(Cursor::at(TIMESTAMP), Scalar::Instant(time));
        }
    }

    /// How many scores an event has, and how many words: its segments and its version, unless it has neither.
    pub fn widths(&self) -> (usize, usize) {
        let worded = !self.layout.segments.is_empty() || self.layout.version.is_some();
        (self.scores.len(), if worded { self.layout.segments.len() + 1 } else { 0 })
    }

    /// The earliest sound time in the record that was just walked.
    pub fn earliest_time(&self) -> Option<Millis> {
        let all = self.item_parts.iter().chain([&self.parts]);
        all.filter_map(|parts| parts.time.as_ref()?.1.as_ref().ok().copied()).min()
    }

    /// In which forms the events so far have come.
    pub fn forms(&self) -> Forms {
        self.drafts.forms
    }

    /// How many records so far had a list of flags as their label.
    pub fn flag_lists(&self) -> u64 {
        self.truth.flag_lists
    }

    #[inline]
    fn node(&self, node: u16) -> &PathNode {
        &self.plan.nodes[usize::from(node)]
    }

    /// The spot of a planned place whose content is kept.
    fn spot_of(&mut self, cursor: Cursor) -> Option<Spot> {
        let item = Key::Item(cursor.item);
        match self.node(cursor.node).kept? {
            Kept::Scores => Some(Spot { parent: SCORES, key: item }),
            Kept::Sibling(key) => self.sibling(cursor, key),
        }
    }

    fn sibling(&mut self, cursor: Cursor, key: Key) -> Option<Spot> {
        Some(Spot { parent: self.tree.open(Spot { parent: SIBLINGS, key: Key::Item(cursor.item) })?, key })
    }

    /// The list turns out to hold more than numbers, so the tree takes over.
    fn move_list_to_tree(&mut self) {
        if !self.listed.is_empty()
            && let Some(parent) = self.tree.open(ONLY_SCORES)
        {
            for (index, number) in (0..).zip(self.listed.drain(..)) {
                self.tree.put(Spot { parent, key: Key::Item(index) }, Scalar::Number(number));
            }
        }
    }

    fn spot_of_listed(&mut self, index: u32) -> Option<Spot> {
        self.move_list_to_tree();
        Some(Spot { parent: self.tree.open(ONLY_SCORES)?, key: Key::Item(index) })
    }

    #[inline]
    fn planned_field(&self, cursor: Cursor, name: &[u8]) -> Option<Cursor> {
        let here = self.node(cursor.node);
        // Names are short, and a call to compare them costs more than this loop.
        if let Some(&(_, node)) =
            here.fields.iter().find(|(field, _)| field.len() == name.len() && field.iter().eq(name))
        {
            return Some(Cursor { node, ..cursor });
        }
        here.class_fields.iter().find_map(|fields| {
            let part = fields.affixes.strip(name)?;
            let class = if fields.by_position { class_in_field(part, &self.classes) } else { self.classes.find(part) };
            Some(Cursor { node: fields.node, class: class? as u16, item: cursor.item })
        })
    }

    /// The meaning of a field that stands beside the scores, if it may name their classes.
    #[inline]
    fn sibling_key(&self, cursor: Cursor, name: &[u8]) -> Option<Key> {
        match self.node(cursor.node).siblings {
            Siblings::None => None,
            Siblings::Lists => keys::listing_names(name),
            Siblings::ListsAndNames => {
                keys::usual(name).filter(|key| matches!(key, Key::Name(_) | Key::Names(_) | Key::Positions(_)))
            }
        }
    }

    fn kept_field(&mut self, at: Spot, name: &[u8]) -> Option<Spot> {
        let key = keys::of_field(name, &self.classes);
        let is_in_list = matches!(at.key, Key::Item(_)) && at.parent != SCORES;
        if key == Key::Other && !is_in_list {
            return None;
        }
        Some(Spot { parent: self.tree.open(at)?, key })
    }

    #[inline]
    fn kept_item(&mut self, at: Spot, index: usize) -> Option<Spot> {
        if at.key == Key::Other {
            return None;
        }
        Some(Spot { parent: self.tree.open(at)?, key: Key::Item(index as u32) })
    }

    fn field_in_general(&mut self, at: Place, name: &[u8]) -> Option<Place> {
        let (cursor, spot) = self.sides(at);
        let planned = cursor.and_then(|cursor| self.planned_field(cursor, name));
        // The true label is not the name of a score.
        let is_label = planned.is_some_and(|cursor| self.node(cursor.node).roles.contains(&Role::Label(0)));
        let kept = match (spot, cursor) {
            _ if is_label => None,
            (Some(spot), _) => self.kept_field(spot, name),
            (None, Some(cursor)) => self.sibling_key(cursor, name).and_then(|key| self.sibling(cursor, key)),
            (None, None) => None,
        };
        Place::of(planned, kept)
    }

    fn item_in_general(&mut self, at: Place, index: usize) -> Option<Place> {
        let (cursor, mut spot) = self.sides(at);
        if cursor.is_some_and(|cursor| cursor.node == PAYLOAD) && self.plan.takes_bare_list {
            spot = Some(ONLY_SCORES);
        }
        let planned = cursor.and_then(|cursor| {
            let here = self.node(cursor.node);
            match here.each {
                Some(node) => Some(Cursor { node, item: index as u32, ..cursor }),
                None if here.is_label() => Some(cursor),
                None => here.items.iter().find(|item| item.0 == index).map(|&(_, node)| Cursor { node, ..cursor }),
            }
        });
        if planned.is_some_and(|cursor| self.leads_to_parts(cursor.node)) {
            self.parts_of_item(index as u32);
        }
        Place::of(planned, spot.and_then(|spot| self.kept_item(spot, index)))
    }

    fn leads_to_parts(&self, node: u16) -> bool {
        let here = self.node(node);
        self.has_item_parts
            && here.per_item
            && (here.roles.iter().any(|role| matches!(role, Role::EventPart(_)))
                || here.fields.iter().any(|&(_, child)| self.leads_to_parts(child)))
    }

    /// Where a place is on the plan, and where in the tree.
    fn sides(&mut self, at: Place) -> (Option<Cursor>, Option<Spot>) {
        match at {
            Place::Planned(cursor) => (Some(cursor), self.spot_of(cursor)),
            Place::Listed(index) => (None, self.spot_of_listed(index)),
            Place::Kept(spot) => (None, Some(spot)),
            Place::Both(cursor, spot) => (Some(cursor), Some(spot)),
        }
    }

    /// Makes the parts of an item, and returns their position. Items past the limit share one.
    fn parts_of_item(&mut self, item: u32) -> usize {
        let item = (item as usize).min(limits::RECORD_EVENTS);
        if self.item_parts.len() <= item {
            self.item_parts.resize(item + 1, Parts::new(&self.layout));
        }
        item
    }

    #[inline]
    fn put_roles(&mut self, cursor: Cursor, value: Scalar) {
        for role in 0..self.node(cursor.node).roles.len() {
            let here = self.node(cursor.node);
            match here.roles[role] {
                Role::EventPart(part) if !here.per_item => self.part_reader.put(&mut self.parts, part, value),
                Role::EventPart(part) => {
                    let item = self.parts_of_item(cursor.item);
                    self.part_reader.put(&mut self.item_parts[item], part, value);
                }
                Role::ClassScore => {
                    let score = self.rules.score(self.on_scale(value));
                    self.class_scores.push((cursor.item, cursor.class, score));
                }
                Role::Label(rank) => self.truth.put_label(rank, value, &self.classes),
                Role::Applies => self.truth.put_applies(cursor.class, value, &self.classes),
                Role::Weight => self.truth.put_weight(value),
            }
        }
    }

    #[inline]
    fn put_planned(&mut self, cursor: Cursor, value: Scalar) {
        self.put_roles(cursor, value);
        let here = self.node(cursor.node);
        if here.kept.is_some() {
            if let Some(spot) = self.spot_of(cursor) {
                self.put_kept(Place::Planned(cursor), spot, value);
            }
        } else if let Some(text) = value.text().filter(|_| !here.is_leaf()) {
            self.put_packed(Place::Planned(cursor), text);
        }
    }

    fn put_in_general(&mut self, at: Place, value: Scalar) {
        let (cursor, spot) = self.sides(at);
        if let Some(cursor) = cursor {
            self.put_roles(cursor, value);
        }
        if let Some(spot) = spot {
            self.put_kept(at, spot, value);
        }
    }

    fn put_kept(&mut self, at: Place, spot: Spot, value: Scalar) {
        let is_root = spot.parent == SCORES;
        let holds_names = matches!(spot.key, Key::Name(_) | Key::Other | Key::RawTensor | Key::Datatype);
        let value = if holds_names { value } else { self.on_scale(value) };
        let may_be_packed = is_root || matches!(spot.key, Key::Scores(_) | Key::Names(_) | Key::Positions(_));
        if let Some(text) = value.text().filter(|_| may_be_packed && value.number().is_none())
            && class_of(value, &self.classes).is_none()
            && self.put_packed(at, text)
        {
            return;
        }
        self.tree.put(spot, value);
    }

    /// A cell's number, by the rules of its file and on the monitor's scale. Anything else stays as it is.
    #[inline]
    fn on_scale<'a>(&self, value: Scalar<'a>) -> Scalar<'a> {
        let Scalar::Cell { text, .. } = value else { return value };
        let Some(number) = value.number() else { return value };
        Scalar::Number(match self.rules.expected.scale {
            Scale::Percentages if text.ends_with(b"%") => 100.0 * number,
            // A probability of over a thousand is no reading, but such a logit is.
            Scale::Logits | Scale::LogProbabilities if value.has_two_readings() => f64::NAN,
            _ => number,
        })
    }

    /// A text where scores or fields were expected may have them packed inside.
    #[cold]
    fn put_packed(&mut self, at: Place, text: &[u8]) -> bool {
        self.packings += 1;
        let unpacked = self.packings <= PACKINGS && unpack(text, at, self);
        self.packings -= 1;
        unpacked
    }
}

impl Sink for EventReader {
    type Place = Place;

    #[inline]
    fn begin(&mut self) -> Place {
        self.parts.clear();
        self.item_parts.clear();
        self.listed.clear();
        self.class_scores.clear();
        self.tree.clear();
        if self.purpose.labelled {
            self.truth.clear();
        }
        Place::Planned(Cursor::at(PAYLOAD))
    }

    #[inline]
    fn field(&mut self, at: Place, name: &[u8]) -> Option<Place> {
        match at {
            Place::Planned(cursor)
                if self.node(cursor.node).kept.is_none() && self.sibling_key(cursor, name).is_none() =>
            {
                self.planned_field(cursor, name).map(Place::Planned)
            }
            _ => self.field_in_general(at, name),
        }
    }

    #[inline]
    fn item(&mut self, at: Place, index: usize) -> Option<Place> {
        match at {
            Place::Planned(cursor) if self.node(cursor.node).is_plain_list() && index < limits::LIST_ITEMS => {
                Some(Place::Listed(index as u32))
            }
            Place::Kept(spot) => self.kept_item(spot, index).map(Place::Kept),
            _ => self.item_in_general(at, index),
        }
    }

    fn columns(&mut self, names: &[String]) -> Vec<Option<Place>> {
        let root = Place::Planned(Cursor::at(PAYLOAD));
        let parent = if self.node(PAYLOAD).kept.is_some() { FIRST_SCORES } else { FIRST_SIBLINGS };
        let for_every_row = |place: Place| match place {
            Place::Kept(spot) => Place::Kept(Spot { parent, ..spot }),
            Place::Both(cursor, spot) => Place::Both(cursor, Spot { parent, ..spot }),
            planned => planned,
        };
        let exact: Vec<_> =
            names.iter().map(|name| self.field(root, name.trim().as_bytes()).map(for_every_row)).collect();
        let forgiven = |name: &String| {
            let fields = self.node(PAYLOAD).fields.iter().map(|(field, node)| (&**field, *node));
            let mut known = fields.chain(self.plan.written.iter().map(|(path, node)| (path.as_bytes(), *node)));
            let (_, node) = known.find(|known| loose(known.0) == loose(name.as_bytes()))?;
            Some(Place::Planned(Cursor::at(node))).filter(|place| !exact.contains(&Some(*place)))
        };
        names.iter().zip(&exact).map(|(name, place)| place.or_else(|| forgiven(name))).collect()
    }

    #[inline]
    fn put(&mut self, at: Place, value: Scalar) {
        match (at, value) {
            (Place::Listed(_), Scalar::Number(number)) if self.tree.has_no_scores() && number != f64::NEG_INFINITY => {
                self.listed.push(number);
            }
            (Place::Planned(cursor), _) => self.put_planned(cursor, value),
            _ => self.put_in_general(at, value),
        }
    }

    fn empty_list(&mut self, at: Place) {
        if let Place::Planned(cursor) | Place::Both(cursor, _) = at {
            let here = self.node(cursor.node);
            let is_verdict =
                here.kept == Some(Kept::Scores) && self.rules.is_decision && !self.rules.expected.exclusive;
            if here.is_label() || is_verdict {
                self.put_planned(cursor, Scalar::Null);
            }
        }
    }

    #[inline]
    fn wants_float(&self, at: Place) -> bool {
        matches!(at, Place::Listed(_) | Place::Kept(_))
    }
}
