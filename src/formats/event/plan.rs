//! A layout's paths as one tree, so that a record is walked once and the rest of it is skipped.

use super::keys::{Key, STATED_NAMES};
use crate::model::path::{Path, Step};
use crate::model::pattern::{Affixes, ClassPattern};
use crate::model::settings::{Layout, ScoreFields};

/// Where the time is looked for by default, the first found winning.
pub const TIME_FIELDS: [&str; 3] = ["ts", "time", "timestamp"];
/// The same for the true label.
pub const LABEL_FIELDS: [&str; 2] = ["label", "labels"];

/// What records are read for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Purpose {
    /// Whether a record without a readable time is refused.
    pub timed: bool,
    /// Whether each record has a true label, and perhaps a weight.
    pub labelled: bool,
}

/// What a value is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    EventPart(EventPart),
    /// The true label. Of several, the one of the lowest rank counts.
    Label(usize),
    /// A `y_<label>` field.
    Applies,
    Weight,
    /// The score of the class that a field on the way here was named after.
    ClassScore,
}

/// What an event has beside its scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventPart {
    /// Of several times, the one of the lowest rank counts.
    Time(usize),
    Segment(usize),
    Version,
    Filter(usize),
}

/// What is kept whole until the record ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kept {
    Scores,
    Sibling(Key),
}

/// Which fields beside the scores may name their classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Siblings {
    #[default]
    None,
    /// The usual lists of names.
    Lists,
    /// Those, and the usual single names, as in an item of `results[*].score`.
    ListsAndNames,
}

/// Fields that are named after a class.
#[derive(Clone, Debug)]
pub struct ClassFields {
    pub affixes: Affixes,
    /// Whether a class's position or truth value may stand for its name.
    pub by_position: bool,
    pub node: u16,
}

#[derive(Clone, Debug, Default)]
pub struct PathNode {
    pub fields: Vec<(Box<[u8]>, u16)>,
    pub class_fields: Vec<ClassFields>,
    pub items: Vec<(usize, u16)>,
    /// `[*]`.
    pub each: Option<u16>,
    /// Whether it is under a `[*]`.
    pub per_item: bool,
    pub roles: Vec<Role>,
    pub kept: Option<Kept>,
    pub siblings: Siblings,
}

impl PathNode {
    pub fn is_leaf(&self) -> bool {
        self.fields.is_empty() && self.class_fields.is_empty() && self.items.is_empty() && self.each.is_none()
    }

    /// Whether it is the record's one place for scores, and nothing else is wanted from there.
    #[inline]
    pub fn is_plain_list(&self) -> bool {
        self.kept == Some(Kept::Scores) && !self.per_item && self.is_leaf()
    }

    pub fn is_label(&self) -> bool {
        self.roles.iter().any(|role| matches!(role, Role::Label(_)))
    }
}

pub const PAYLOAD: u16 = 0;
pub const KEY: u16 = 1;
/// Its fields are the names of headers.
pub const HEADERS: u16 = 2;
pub const TIMESTAMP: u16 = 3;

#[derive(Clone, Debug)]
pub struct Plan {
    pub nodes: Vec<PathNode>,
    /// Each payload path as it was written, which a flattened table has as a column's name.
    pub written: Vec<(String, u16)>,
    /// Whether a record that is a list is the scores.
    pub takes_bare_list: bool,
}

impl Plan {
    /// A plan for everything but the scores.
    pub fn of_parts(layout: &Layout) -> Self {
        let mut plan = Self { nodes: vec![PathNode::default(); 4], written: Vec::new(), takes_bare_list: false };
        let mut times = or_usual(&layout.time, &TIME_FIELDS);
        times.extend(layout.time.is_none().then_some(Path::Timestamp));
        for (rank, path) in times.iter().enumerate() {
            plan.node(path).roles.push(Role::EventPart(EventPart::Time(rank)));
        }
        for (column, segment) in layout.segments.iter().enumerate() {
            plan.node(&segment.path).roles.push(Role::EventPart(EventPart::Segment(column)));
        }
        for (filter, (path, _)) in layout.filters.iter().enumerate() {
            plan.node(path).roles.push(Role::EventPart(EventPart::Filter(filter)));
        }
        if let Some(path) = &layout.version {
            plan.node(path).roles.push(Role::EventPart(EventPart::Version));
        }
        plan
    }

    pub fn add_truth(&mut self, layout: &Layout, multilabel: bool) {
        for (rank, path) in or_usual(&layout.label, &LABEL_FIELDS).iter().enumerate() {
            self.node(path).roles.push(Role::Label(rank));
        }
        if let Some(path) = &layout.weight {
            self.node(path).roles.push(Role::Weight);
        }
        if multilabel && layout.label.is_none() {
            self.add_pattern(&ClassPattern::prefixed("y_"), false, Role::Applies);
        }
    }

    pub fn add_scores(&mut self, answer: &ScoreFields) {
        if let Some(pattern) = &answer.columns {
            return self.add_pattern(pattern, true, Role::ClassScore);
        }
        let usual = Path::field("scores");
        let Some(scores) = &answer.scores else {
            if let Some(decision) = &answer.decision {
                self.node(decision).kept = Some(Kept::Scores);
                return;
            }
            self.takes_bare_list = true;
            self.add_pattern(&ClassPattern::prefixed("p_"), false, Role::ClassScore);
            return self.add_scores(&ScoreFields { scores: Some(usual), ..answer.clone() });
        };
        self.node(scores).kept = Some(Kept::Scores);
        if let Some(names) = answer.decision.as_ref().or(answer.names.as_ref()) {
            self.node(names).kept = Some(Kept::Sibling(STATED_NAMES));
        } else if let Path::Payload(steps) = scores {
            self.add_siblings(steps);
        }
    }

    fn add_siblings(&mut self, scores: &[Step]) {
        match scores {
            [parent @ .., Step::Field(_)] => {
                let is_item = parent.last() == Some(&Step::Each);
                let parent = self.descend(PAYLOAD, parent);
                self.nodes[usize::from(parent)].siblings =
                    if is_item { Siblings::ListsAndNames } else { Siblings::Lists };
            }
            // The Open Inference Protocol may keep each output's bytes in a list beside `outputs`.
            [parent @ .., Step::Field(outputs), output] if outputs == "outputs" => {
                for name in ["raw_output_contents", "rawOutputContents"] {
                    let steps = [parent, &[Step::Field(name.into()), output.clone()]].concat();
                    self.node(&Path::Payload(steps)).kept = Some(Kept::Sibling(Key::RawTensor));
                }
            }
            _ => {}
        }
    }

    fn add_pattern(&mut self, pattern: &ClassPattern, by_position: bool, role: Role) {
        let mut add = |before: &[Step], affixes: &Affixes, after: &[Step]| {
            let parent = self.descend(PAYLOAD, before);
            let node = self.add_node(self.nodes[usize::from(parent)].per_item);
            let fields = ClassFields { affixes: affixes.clone(), by_position, node };
            self.nodes[usize::from(parent)].class_fields.push(fields);
            let leaf = self.descend(node, after);
            self.nodes[usize::from(leaf)].roles.push(role);
        };
        add(&[], &pattern.whole, &[]);
        if pattern.field != pattern.whole {
            add(&pattern.before, &pattern.field, &pattern.after);
        }
    }

    fn node(&mut self, path: &Path) -> &mut PathNode {
        let node = match path {
            Path::Payload(steps) => {
                let node = self.descend(PAYLOAD, steps);
                self.written.push((path.to_string(), node));
                node
            }
            Path::Key(steps) => self.descend(KEY, steps),
            Path::Header(name) => self.child(HEADERS, &Step::Field(name.clone())),
            Path::Timestamp => TIMESTAMP,
        };
        &mut self.nodes[usize::from(node)]
    }

    fn descend(&mut self, from: u16, steps: &[Step]) -> u16 {
        steps.iter().fold(from, |node, step| self.child(node, step))
    }

    fn child(&mut self, parent: u16, step: &Step) -> u16 {
        let here = &self.nodes[usize::from(parent)];
        let known = match step {
            Step::Field(name) => here.fields.iter().find(|field| *field.0 == *name.as_bytes()).map(|field| field.1),
            Step::Item(index) => here.items.iter().find(|item| item.0 == *index).map(|item| item.1),
            Step::Each => here.each,
        };
        if let Some(child) = known {
            return child;
        }
        let child = self.add_node(here.per_item || *step == Step::Each);
        let here = &mut self.nodes[usize::from(parent)];
        match step {
            Step::Field(name) => here.fields.push((name.as_bytes().into(), child)),
            Step::Item(index) => here.items.push((*index, child)),
            Step::Each => here.each = Some(child),
        }
        child
    }

    fn add_node(&mut self, per_item: bool) -> u16 {
        self.nodes.push(PathNode { per_item, ..PathNode::default() });
        (self.nodes.len() - 1) as u16
    }

    /// Whether some list is entered both by `[*]` and by a number, which one walk cannot do.
    pub fn enters_a_list_twice(&self) -> bool {
        self.nodes.iter().any(|node| node.each.is_some() && !node.items.is_empty())
    }
}

fn or_usual(path: &Option<Path>, usual: &[&str]) -> Vec<Path> {
    match path {
        Some(path) => vec![path.clone()],
        None => usual.iter().copied().map(Path::field).collect(),
    }
}
