//! A look at records of unknown layout: which paths they have, and what is found there.

use indexmap::{IndexMap, IndexSet};

use super::event::unpack;
use super::sink::{Scalar, Sink};
use crate::model::classes::loose;
use crate::model::limits;
use crate::model::path::{Path, Step};

/// Only so many items of a list are looked into. The rest are counted.
const ITEMS: usize = 8;
/// Strings are looked into down to this many steps.
const PACKED_DEPTH: usize = 12;
const PLACES: usize = 8 * limits::CLASSES;

/// What the records held at one path.
#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub steps: Vec<Step>,
    /// The first distinct values, as text.
    pub values: IndexSet<String>,
    /// How many of the values seen were numbers, and how many were not.
    pub numbers: usize,
    pub others: usize,
    /// The length of the longest list.
    pub items: usize,
    children: IndexMap<String, usize>,
}

impl Finding {
    pub fn path(&self) -> Path {
        Path::Payload(self.steps.clone())
    }

    pub fn is_container(&self) -> bool {
        !self.children.is_empty()
    }

    /// The name of the innermost field on the way here.
    pub fn name(&self) -> &str {
        self.steps
            .iter()
            .rev()
            .find_map(|step| if let Step::Field(name) = step { Some(&**name) } else { None })
            .unwrap_or("")
    }
}

#[derive(Clone, Debug)]
pub struct Survey {
    findings: Vec<Finding>,
    /// Only this top-level field is looked into, if any is named.
    focus: Option<Vec<u8>>,
    /// How many values of each path are kept.
    values: usize,
}

impl Default for Survey {
    fn default() -> Self {
        Self { findings: vec![Finding::default()], focus: None, values: 32 }
    }
}

impl Survey {
    /// A survey of the values at one path, up to more than there can be classes. It skips the other fields.
    pub fn of(path: &Path) -> Self {
        let focus = match path {
            Path::Payload(steps) => match &steps[..] {
                [Step::Field(name)] => Some(loose(name.as_bytes())),
                _ => None,
            },
            _ => None,
        };
        Self { focus, values: 2 * limits::CLASSES, ..Self::default() }
    }

    /// Drops the values, and keeps the paths.
    pub fn forget_values(&mut self) {
        self.findings.iter_mut().for_each(|finding| finding.values.clear());
    }

    /// Every path, the whole record first, then in the order they were met.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// What was at a path, forgiving letter case and stray spaces.
    pub fn find(&self, path: &Path) -> Option<&Finding> {
        let Path::Payload(steps) = path else { return None };
        self.follow(steps).or_else(|| self.follow(&[Step::Field(path.to_string())]))
    }

    fn follow(&self, steps: &[Step]) -> Option<&Finding> {
        steps.iter().try_fold(&self.findings[0], |finding, step| {
            let is_step = |child: &&Finding| match (child.steps.last(), step) {
                (Some(Step::Field(found)), Step::Field(name)) => loose(found.as_bytes()) == loose(name.as_bytes()),
                (Some(found), Step::Each) => *found == Step::Item(0),
                (found, _) => found == Some(step),
            };
            let children = || self.children(finding);
            children().find(|child| child.steps.last() == Some(step)).or_else(|| children().find(is_step))
        })
    }

    /// What was directly under a finding.
    pub fn children<'a>(&'a self, of: &'a Finding) -> impl Iterator<Item = &'a Finding> {
        of.children.values().map(|&child| &self.findings[child])
    }

    /// The names of the fields of the map at a finding.
    pub fn fields<'a>(&'a self, of: &'a Finding) -> impl Iterator<Item = &'a str> {
        let steps = self.children(of).filter_map(|child| child.steps.last());
        steps.filter_map(|step| if let Step::Field(name) = step { Some(name.as_str()) } else { None })
    }

    /// The names of the record's own fields or columns.
    pub fn top_fields(&self) -> Vec<&str> {
        self.fields(&self.findings[0]).collect()
    }

    fn child(&mut self, at: usize, key: String, step: impl FnOnce() -> Step) -> Option<usize> {
        if let Some(&known) = self.findings[at].children.get(&key) {
            return Some(known);
        }
        let place = Some(self.findings.len()).filter(|&place| place < PLACES)?;
        let steps = self.findings[at].steps.iter().cloned().chain([step()]).collect();
        self.findings[at].children.insert(key, place);
        self.findings.push(Finding { steps, ..Finding::default() });
        Some(place)
    }
}

impl Sink for Survey {
    type Place = usize;

    fn begin(&mut self) -> usize {
        0
    }

    fn field(&mut self, at: usize, name: &[u8]) -> Option<usize> {
        if at == 0 && self.focus.as_ref().is_some_and(|focus| *focus != loose(name)) {
            return None;
        }
        let name = String::from_utf8_lossy(name);
        self.child(at, format!(".{name}"), || Step::Field(name.trim().into()))
    }

    fn item(&mut self, at: usize, index: usize) -> Option<usize> {
        self.findings[at].items = self.findings[at].items.max(index + 1);
        (index < ITEMS).then(|| self.child(at, index.to_string(), || Step::Item(index)))?
    }

    fn columns(&mut self, names: &[String]) -> Vec<Option<usize>> {
        names.iter().map(|name| self.field(0, name.as_bytes())).collect()
    }

    fn put(&mut self, at: usize, value: Scalar) {
        let finding = &mut self.findings[at];
        match value {
            Scalar::Null => return,
            _ if value.number().is_some() => finding.numbers += 1,
            _ => finding.others += 1,
        }
        if finding.values.len() <= self.values {
            finding.values.insert(value.spelled());
        }
        let is_packed = |text: &&[u8]| matches!(text.trim_ascii_start(), [b'{' | b'[' | b'`', ..] | [b'e', b'y', ..]);
        if self.focus.is_none()
            && finding.steps.len() < PACKED_DEPTH
            && let Some(text) = value.text().filter(is_packed)
        {
            unpack(text, at, self);
        }
    }
}
