//! The shapes in which scores come: lists, maps, label and score pairs, sparse vectors, tensors,
//! and batches of any of these.

use std::sync::Arc;

use super::label::class_of;
use super::scores::{ABSENT, Expected};
use crate::formats::sink::Scalar;
use crate::model::classes::Classes;
use crate::model::event::{Reason, Rejection};
use crate::model::limits;
use crate::model::mistake::{listed, quoted};

/// Fields of a map that hold the scores themselves, one level down.
const WRAPPERS: [&[u8]; 7] =
    [b"values", b"data", b"scores", b"score", b"probabilities", b"probability", b"predictions"];

/// A place at or under the scores' path. `row` is the event within the record's batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spot {
    Top {
        row: u32,
    },
    Item {
        row: u32,
        index: u32,
    },
    /// An item of a list within the list, which makes the record a batch.
    Inner {
        row: u32,
    },
    /// `nullable` where a null means that a label does not apply.
    Named {
        row: u32,
        class: u16,
        nullable: bool,
    },
    PairLabel {
        row: u32,
    },
    PairScore {
        row: u32,
    },
    SparseSize {
        row: u32,
    },
    SparseIndex {
        row: u32,
    },
    Dimension,
    TooDeep,
}

/// What was found for one event.
#[derive(Clone, Debug, Default)]
struct Row {
    listed: Vec<f64>,
    named: Vec<(u16, f64)>,
    pair_labels: Vec<u16>,
    pair_scores: Vec<f64>,
    sparse: bool,
    sparse_indices: Vec<f64>,
    /// Whether one number may stand for two classes.
    may_be_lone: bool,
    /// Whether anything but `listed` is in use.
    unusual: bool,
    unknown: Option<String>,
}

/// Collects the scores of a record as it is walked, then lays them out event by event.
#[derive(Clone, Debug)]
pub struct Shapes {
    classes: Arc<Classes>,
    expected: Expected,
    rows: Vec<Row>,
    used: usize,
    dimensions: Vec<f64>,
    /// The width of the rows of a flat tensor, once [`Self::events`] has found it.
    stride: Option<usize>,
    fault: Option<Rejection>,
}

impl Shapes {
    pub fn new(classes: Arc<Classes>, expected: Expected) -> Self {
        Self { classes, expected, rows: Vec::new(), used: 0, dimensions: Vec::new(), stride: None, fault: None }
    }

    #[inline]
    pub fn clear(&mut self) {
        for row in &mut self.rows[..self.used] {
            row.listed.clear();
            row.named.clear();
            row.may_be_lone = false;
            if row.unusual {
                row.pair_labels.clear();
                row.pair_scores.clear();
                row.sparse_indices.clear();
                (row.sparse, row.unusual, row.unknown) = (false, false, None);
            }
        }
        self.dimensions.clear();
        (self.used, self.stride) = (0, None);
        if self.fault.is_some() {
            self.fault = None;
        }
    }

    #[inline]
    pub fn item(&mut self, at: Spot, index: usize) -> Option<Spot> {
        if index >= limits::LIST_ITEMS {
            self.refuse(Reason::TooLarge, "a list of scores is longer than the limit");
            return None;
        }
        Some(match at {
            Spot::Top { row } => Spot::Item { row, index: index as u32 },
            Spot::Item { row, index } => Spot::Inner { row: row.saturating_add(index) },
            Spot::SparseIndex { .. } | Spot::Dimension => at,
            _ => Spot::TooDeep,
        })
    }

    #[inline]
    pub fn field(&mut self, at: Spot, name: &[u8]) -> Option<Spot> {
        // Pairs in a list are one event's; any other map in a list is an event of its own.
        let (pair_row, row) = match at {
            Spot::Top { row } | Spot::Inner { row } => (row, row),
            Spot::Item { row, index } => (row, row.saturating_add(index)),
            _ => return Some(Spot::TooDeep),
        };
        let named = |class| Spot::Named { row, class: class as u16, nullable: !self.expected.exclusive };
        if let Some(class) = self.classes.exactly(name) {
            return Some(named(class));
        }
        match name {
            b"label" | b"class" => Some(Spot::PairLabel { row: pair_row }),
            b"score" if !matches!(at, Spot::Top { .. }) => Some(Spot::PairScore { row: pair_row }),
            b"size" => Some(Spot::SparseSize { row }),
            b"indices" => Some(Spot::SparseIndex { row }),
            b"shape" => Some(Spot::Dimension),
            _ if WRAPPERS.contains(&name) => Some(Spot::Top { row }),
            _ => self.prefixed(name, row).or_else(|| self.classes.find(name).map(named)),
        }
    }

    /// The place of a field named `p_<class>`.
    #[inline]
    pub fn prefixed(&self, name: &[u8], row: u32) -> Option<Spot> {
        let class = self.classes.find(name.strip_prefix(b"p_").or_else(|| name.strip_prefix(b"P_"))?)?;
        Some(Spot::Named { row, class: class as u16, nullable: false })
    }

    #[inline]
    pub fn put(&mut self, at: Spot, value: Scalar) {
        let score = || value.number().filter(|&score| score != ABSENT).unwrap_or(f64::NAN);
        match at {
            Spot::Item { row, .. } => self.with(row, |row| row.listed.push(score())),
            Spot::Inner { row } => self.with(row, |row| {
                row.listed.push(score());
                row.may_be_lone = true;
            }),
            Spot::Named { row, class, nullable } => {
                self.with(row, |row| {
                    row.named.push((class, if nullable && value == Scalar::Null { 0.0 } else { score() }))
                });
            }
            _ if value == Scalar::Null => {}
            Spot::Top { row } => match self.hard_label(value) {
                Some(class) => self.certain(row, class),
                None => self.with(row, |row| {
                    row.listed.push(score());
                    row.may_be_lone = true;
                }),
            },
            _ => self.put_unusual(at, value, score()),
        }
    }

    fn put_unusual(&mut self, at: Spot, value: Scalar, number: f64) {
        let class = matches!(at, Spot::PairLabel { .. }).then(|| class_of(value, &self.classes)).flatten();
        match at {
            Spot::Dimension => self.dimensions.push(number),
            Spot::PairLabel { row }
            | Spot::PairScore { row }
            | Spot::SparseSize { row }
            | Spot::SparseIndex { row } => {
                self.with(row, |row| {
                    row.unusual = true;
                    match (at, class) {
                        (Spot::PairLabel { .. }, Some(class)) => row.pair_labels.push(class as u16),
                        (Spot::PairLabel { .. }, None) => row.unknown = Some(value.spelled()),
                        (Spot::PairScore { .. }, _) => row.pair_scores.push(number),
                        (Spot::SparseIndex { .. }, _) => row.sparse_indices.push(number),
                        _ => row.sparse = true,
                    }
                });
            }
            _ => self.refuse(
                Reason::WrongCount,
                "the scores are nested deeper than a batch of lists; lengthen the `scores` path",
            ),
        }
    }

    /// The class that a lone value names, where events carry decisions rather than scores.
    pub fn hard_label(&self, value: Scalar) -> Option<usize> {
        self.expected.hard.then(|| class_of(value, &self.classes))?
    }

    fn certain(&mut self, row: u32, class: usize) {
        let whole = match self.expected.scale {
            crate::model::settings::Scale::Percentages => 100.0,
            _ => 1.0,
        };
        let classes = self.classes.count();
        self.with(row, |row| row.listed.extend((0..classes).map(|each| if each == class { whole } else { 0.0 })));
    }

    /// Notes a text at the scores' place that is neither a number nor packed scores.
    pub fn put_unknown(&mut self, at: Spot, text: &[u8]) {
        let Spot::Top { row } = at else { return };
        self.with(row, |row| (row.unusual, row.unknown) = (true, Some(String::from_utf8_lossy(text).into())));
    }

    #[inline]
    fn with(&mut self, row: u32, change: impl FnOnce(&mut Row)) {
        let row = row as usize;
        if row >= self.used {
            if row >= limits::RECORD_EVENTS {
                return self.refuse(Reason::TooLarge, "the record's batch has more events than the limit of 100,000");
            }
            self.used = row + 1;
            if self.rows.len() < self.used {
                self.rows.resize_with(self.used, Row::default);
            }
        }
        change(&mut self.rows[row]);
    }

    #[cold]
    fn refuse(&mut self, reason: Reason, detail: &str) {
        self.fault.get_or_insert_with(|| reason.because(detail));
    }

    /// How many events the record holds. 0 if it had no scores.
    #[inline]
    pub fn events(&mut self) -> Result<usize, Rejection> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        if self.dimensions.is_empty() || self.used != 1 {
            return Ok(self.used);
        }
        let (values, classes) = (self.rows[0].listed.len(), self.classes.count());
        let stride = match self.dimensions[..] {
            [_] if values != classes => 1,
            [.., last] => last as usize,
            [] => classes,
        };
        if self.dimensions.iter().product::<f64>() != values as f64
            || stride == 0
            || values / stride > limits::RECORD_EVENTS
        {
            return Err(
                Reason::WrongCount.because(format!("{values} scores do not fit the shape {:?}", self.dimensions))
            );
        }
        self.stride = Some(stride);
        Ok(values / stride)
    }

    /// Writes the posteriors of one event of the record.
    #[inline]
    pub fn lay_out(&self, event: usize, scores: &mut [f64]) -> Result<(), Rejection> {
        let (row, list) = match self.stride {
            Some(stride) => (&self.rows[0], &self.rows[0].listed[event * stride..][..stride]),
            None => (&self.rows[event], &self.rows[event].listed[..]),
        };
        if list.len() == scores.len() && !row.unusual {
            scores.iter_mut().zip(list).for_each(|(score, listed)| *score = *listed);
        } else {
            self.lay_out_by_class(row, list, scores)?;
        }
        self.expected.normalise(scores)
    }

    fn lay_out_by_class(&self, row: &Row, list: &[f64], scores: &mut [f64]) -> Result<(), Rejection> {
        let classes = scores.len();
        let sparse = row.sparse || !row.sparse_indices.is_empty();
        scores.fill(if sparse { 0.0 } else { ABSENT });
        let set = |(class, score): (usize, f64)| match std::mem::replace(&mut scores[class], score) {
            ABSENT | 0.0 => Ok(()),
            _ => Err(Reason::WrongCount
                .because(format!("the class {} has two scores", quoted(&self.classes.names()[class])))),
        };
        let lone =
            list.len() == 1 && classes == 2 && self.expected.exclusive && (row.may_be_lone || self.stride.is_some());

        if let Some(name) = row.unknown.as_ref().filter(|_| list.len() != classes) {
            let (name, known) = (quoted(name), listed(self.classes.names()));
            Err(match row.pair_scores.is_empty() && list.is_empty() && !self.expected.hard {
                true => Reason::NotANumber.because(format!("{name} is not a score")),
                false => Reason::UnknownClass.because(format!("{name} is not among the classes ({known})")),
            })
        } else if sparse && (list.len() != classes || !row.sparse_indices.is_empty()) {
            let indices = &row.sparse_indices;
            if indices.len() != list.len()
                || indices.iter().any(|&i| i.fract() != 0.0 || !(0.0..classes as f64).contains(&i))
            {
                return Err(Reason::WrongCount.because(format!("the sparse vector does not fit {classes} classes")));
            }
            indices.iter().map(|&index| index as usize).zip(list.iter().copied()).try_for_each(set)
        } else if list.len() == classes {
            list.iter().copied().enumerate().try_for_each(set)
        } else if !row.named.is_empty() {
            row.named.iter().map(|&(class, score)| (class.into(), score)).try_for_each(set)
        } else if !row.pair_labels.is_empty() && row.pair_labels.len() == row.pair_scores.len() + list.len() {
            let paired = row.pair_scores.iter().chain(list).copied();
            row.pair_labels.iter().map(|&class| class.into()).zip(paired).try_for_each(set)
        } else if lone {
            [(self.classes.positive(), list[0])].into_iter().try_for_each(set)
        } else {
            let count = list.len() + row.pair_scores.len();
            Err(Reason::WrongCount
                .because(format!("{count} scores for {classes} classes ({})", listed(self.classes.names()))))
        }
    }
}
