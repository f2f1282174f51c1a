//! The estimate stage's state, in the pieces in which it is stored.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::series::Series;
use crate::model::time::Millis;
use crate::quantify::audit::Auditor;
use crate::summary::Summary;
use crate::track::Watch;
use crate::window::frontier::Frontier;
use crate::window::ledger::Ledger;

/// What a monitor has once. Every mark is the start of a pane, and never goes back.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Head {
    pub frontier: Frontier,
    /// The trackers have read the panes before this.
    pub tracked: Option<Millis>,
    /// Events before this are too late.
    pub sealed: Option<Millis>,
    /// The panes before this have been dropped.
    pub expired: Option<Millis>,
    /// The times of the oldest and newest event.
    pub span: Option<(Millis, Millis)>,
    /// Model versions that have no reference yet, each with its oldest pane.
    pub unknown: BTreeMap<Arc<str>, Millis>,
    /// The next offset of each partition of the audit topic.
    pub audit_offsets: BTreeMap<i32, i64>,
}

/// What a series has once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Book {
    /// By the window's name.
    pub ledgers: BTreeMap<Arc<str>, Ledger>,
    pub watch: Watch,
}

/// One pane of one series.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pane {
    /// By model version, in order.
    pub summaries: Vec<(Arc<str>, Summary)>,
    /// The trend at its end, once a tracker has read it.
    pub trend: Box<[f64]>,
    /// Of the whole stream: the variance that audit labels had shown the intervals to lack by then.
    pub excess: Box<[f64]>,
}

impl Pane {
    pub fn events(&self) -> u64 {
        self.summaries.iter().map(|(_, summary)| summary.events()).sum()
    }

    pub fn bytes(&self) -> usize {
        // A tree's nodes are about half full.
        self.summaries.iter().map(|(_, summary)| 2 * size_of::<Self>() + summary.bytes()).sum()
    }
}

/// The name of a piece of state.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Head,
    Auditor,
    Book(Series),
    Pane(Series, Millis),
}

/// A piece of state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry<'a> {
    Head(Cow<'a, Head>),
    Auditor(Cow<'a, Auditor>),
    Book(Series, Cow<'a, Book>),
    Pane(Series, Millis, Cow<'a, Pane>),
}
