//! A layout's paths as one tree, so that a record is walked once and the rest of it is skipped.

use crate::model::path::{Path, Step};
use crate::model::settings::Layout;

/// Where the time is looked for by default, the first found winning.
pub const TIME_FIELDS: [&str; 3] = ["ts", "time", "timestamp"];

/// What records are read for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Purpose {
    /// Whether a record without a readable time is refused.
    pub timed: bool,
    /// Whether each record has a true label, and perhaps a weight.
    pub labelled: bool,
}

/// Where the scores are.
#[derive(Clone, Debug, PartialEq)]
pub enum ScoreSource {
    /// The `scores` field, the `p_<class>` fields, or a list that is the whole record.
    Usual,
    At(Path),
    /// Top-level fields named `p_<class>`.
    Prefixed,
    /// Top-level fields named by the bare class.
    Bare,
    /// They are not read.
    Nowhere,
}

/// What a value other than a score is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The time. Of several, the one of the lowest rank counts.
    Time(usize),
    Segment(usize),
    Version,
    Filter(usize),
    Label,
    Weight,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub fields: Vec<(Box<[u8]>, u32)>,
    pub items: Vec<(usize, u32)>,
    /// `[*]`.
    pub each: Option<u32>,
    pub roles: Vec<Role>,
    pub scores: bool,
}

impl Node {
    pub fn is_leaf(&self) -> bool {
        self.fields.is_empty() && self.items.is_empty() && self.each.is_none()
    }
}

pub const PAYLOAD: u32 = 0;
pub const KEY: u32 = 1;
/// Its fields are the names of headers.
pub const HEADERS: u32 = 2;
pub const TIMESTAMP: u32 = 3;

#[derive(Clone, Debug)]
pub struct Plan {
    pub nodes: Vec<Node>,
    /// Each payload path as it was written, which a flattened table has as a column's name.
    pub written: Vec<(String, u32)>,
    pub source: ScoreSource,
}

impl Plan {
    pub fn new(layout: &Layout, source: ScoreSource, purpose: Purpose) -> Self {
        let mut plan = Self { nodes: vec![Node::default(); 4], written: Vec::new(), source: source.clone() };
        match &source {
            ScoreSource::Usual => plan.node(&Path::field("scores")).scores = true,
            ScoreSource::At(path) => plan.node(path).scores = true,
            ScoreSource::Prefixed | ScoreSource::Bare | ScoreSource::Nowhere => {}
        }

        let or_usual = |path: &Option<Path>, usual: &[&str]| match path {
            Some(path) => vec![path.clone()],
            None => usual.iter().copied().map(Path::field).collect(),
        };
        let mut times = or_usual(&layout.time, &TIME_FIELDS);
        times.extend(layout.time.is_none().then_some(Path::Timestamp));
        let mut roles: Vec<_> = times.into_iter().enumerate().map(|(rank, path)| (path, Role::Time(rank))).collect();
        roles.extend(layout.segments.iter().enumerate().map(|(i, column)| (column.path.clone(), Role::Segment(i))));
        roles.extend(layout.filters.iter().enumerate().map(|(i, (path, _))| (path.clone(), Role::Filter(i))));
        roles.extend(layout.version.clone().map(|path| (path, Role::Version)));
        if purpose.labelled {
            roles.extend(or_usual(&layout.label, &["label", "labels"]).into_iter().map(|path| (path, Role::Label)));
            roles.extend(layout.weight.clone().map(|path| (path, Role::Weight)));
        }
        for (path, role) in roles {
            plan.node(&path).roles.push(role);
        }
        plan
    }

    fn node(&mut self, path: &Path) -> &mut Node {
        let node = match path {
            Path::Payload(steps) => {
                let node = steps.iter().fold(PAYLOAD, |node, step| self.child(node, step));
                self.written.push((path.to_string(), node));
                node
            }
            Path::Key(steps) => steps.iter().fold(KEY, |node, step| self.child(node, step)),
            Path::Header(name) => self.child(HEADERS, &Step::Field(name.clone())),
            Path::Timestamp => TIMESTAMP,
        };
        &mut self.nodes[node as usize]
    }

    fn child(&mut self, parent: u32, step: &Step) -> u32 {
        fn entry<K: PartialEq>(children: &mut Vec<(K, u32)>, key: K, fresh: u32) -> u32 {
            children.iter().find(|child| child.0 == key).map(|child| child.1).unwrap_or_else(|| {
                children.push((key, fresh));
                fresh
            })
        }
        let fresh = self.nodes.len() as u32;
        let parent = &mut self.nodes[parent as usize];
        let child = match step {
            Step::Field(name) => entry(&mut parent.fields, name.as_bytes().into(), fresh),
            Step::Item(index) => entry(&mut parent.items, *index, fresh),
            Step::Each => *parent.each.get_or_insert(fresh),
        };
        if child == fresh {
            self.nodes.push(Node::default());
        }
        child
    }
}
