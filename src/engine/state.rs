//! The estimate stage's state, in the pieces in which it is stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::board::EventTotals;
use super::senders::TopicIdentity;
use crate::model::limits;
use crate::model::record::Shift;
use crate::model::series::Series;
use crate::model::time::Millis;
use crate::quantify::audit::PaneLevel;
use crate::quantify::correction::drift::VersionDrift;
use crate::quantify::estimate::tally::SelectionTally;
use crate::stored::mirror;
use crate::summary::{Shape, Summary, Total};
use crate::track::SeriesTracker;
use crate::window::backfill::Backfill;
use crate::window::delay::Delays;
use crate::window::frontier::Frontier;
use crate::window::ledger::Ledger;
use crate::window::missing::MissingTimes;
use crate::window::schedule::Schedule;

/// How far a monitor has got. Every mark is the start of a pane, and never goes back.
#[derive(Clone, Debug, Default)]
pub struct MonitorState {
    pub frontier: Frontier,
    /// The whole stream's trackers have read the panes before this.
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
    pub topic: TopicIdentity,
    pub audit_topic: TopicIdentity,
    /// Where events of any series are missing.
    pub missing: MissingTimes,
    pub backfill: Backfill,
    /// The pane in which the series' present period of [`Delays`] began.
    pub period_began: Option<Millis>,
    pub totals: EventTotals,
}

mirror!(struct MonitorState as MonitorState {
    frontier, tracked, sealed, expired, span, unknown, audit_offsets,
    topic, audit_topic, missing, backfill, period_began, totals,
});

impl MonitorState {
    /// The first window of a schedule that can still be published: it has lost no pane, or may still get events.
    pub fn first_reachable(&self, schedule: &Schedule) -> i64 {
        let whole = self.expired.map_or(i64::MIN, |expired| schedule.first_from(expired));
        let open = self.sealed.map_or(i64::MIN, |sealed| schedule.first_open(sealed));
        whole.min(open)
    }

    /// Notes that a pane has events of a version with no reference.
    pub fn await_reference(&mut self, version: &Arc<str>, pane: Millis) {
        if self.unknown.len() < limits::VERSIONS || self.unknown.contains_key(version) {
            let oldest = self.unknown.entry(version.clone()).or_insert(pane);
            *oldest = pane.min(*oldest);
        }
    }
}

/// What a series has besides its panes.
#[derive(Clone, Debug, Default)]
pub struct SeriesState {
    /// By the window's name.
    pub ledgers: BTreeMap<Arc<str>, Ledger>,
    pub tracker: SeriesTracker,
    /// Firing shifts whose trackers were dropped in an upgrade. The next step resolves them.
    pub untracked: Vec<Shift>,
    /// The end of the last pane that its trackers were given.
    pub read_until: Option<Millis>,
    pub delays: Delays,
    /// Where events of this series are missing.
    pub missing: MissingTimes,
    /// Only the whole stream's is kept up.
    pub selection: SelectionTally,
}

mirror!(struct SeriesState as SeriesState { ledgers, tracker, untracked, read_until, delays, missing, selection });

/// One pane of one series.
#[derive(Clone, Debug, Default)]
pub struct Pane {
    /// By model version, in order.
    pub summaries: Vec<(Arc<str>, Summary)>,
    /// The trend at its end, once a tracker has read it.
    pub trend: Box<[f64]>,
    /// Likewise: for each version, the reference that read it, and its drift by then.
    pub drifts: Box<[VersionDrift]>,
    /// Likewise: the long-run mean of the trend before it.
    pub usual: Box<[f64]>,
    /// Of the whole stream: the squared errors that audit labels had shown by then.
    pub excess: Box<[f64]>,
    /// Of the whole stream: the hash of a reference that was held to be drawn by score by then.
    pub biased_reference: Option<Arc<str>>,
}

mirror!(struct Pane as Pane { summaries, trend, drifts, usual, excess, biased_reference });

impl Pane {
    pub fn events(&self) -> u64 {
        self.summaries.iter().map(|(_, summary)| summary.events()).sum()
    }

    /// What its audit labels are set against.
    pub fn level(&self, shape: Shape) -> PaneLevel {
        self.level_of(self.summaries.iter().map(|(_, summary)| summary), shape)
    }

    /// Its trend, with the mean scores of some of its summaries.
    pub fn level_of<'a>(&self, summaries: impl IntoIterator<Item = &'a Summary>, shape: Shape) -> PaneLevel {
        let mut total = Total::new(shape);
        for summary in summaries {
            total.push(summary);
        }
        if total.events() == 0 || !total.means().iter().all(|mean| mean.is_finite()) {
            return PaneLevel::default();
        }
        PaneLevel { trend: self.trend.to_vec(), mean_scores: total.means() }
    }

    pub fn bytes(&self) -> usize {
        // A tree's nodes are about half full.
        self.summaries.iter().map(|(_, summary)| 2 * size_of::<Self>() + summary.bytes()).sum()
    }
}

/// The name of a piece of state.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Monitor,
    Auditor,
    Series(Series),
    Pane(Series, Millis),
}
