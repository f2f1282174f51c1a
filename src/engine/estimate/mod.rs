//! The estimate stage: merges batches, follows the frontier, and publishes the windows that it passes.
//!
//! | File | Job |
//! | --- | --- |
//! | `absorb` | Merges a batch, and notes what is lost |
//! | `advance` | Hands panes to the trackers, and publishes the windows that are due |
//! | `owe` | Marks windows as due, first or again |
//! | `expire` | Seals panes, and drops what can no longer change |
//! | `gauges` | Makes the board |

mod absorb;
mod advance;
mod expire;
mod gauges;
mod owe;

use std::sync::Arc;

use foldhash::HashMap;

use super::batch::{Feed, Progress};
use super::board::Shown;
use super::plan::MonitorPlan;
use super::restore::restore;
use super::senders::SettingsInUse;
use super::state::{Key, MonitorState};
use super::store::Store;
use super::tracking::Tracking;
use crate::model::record::{ShiftRecord, WindowRecord};
use crate::model::series::Series;
use crate::model::time::Millis;
use crate::quantify::audit::Auditor;
use crate::quantify::models::Models;
use crate::stored::{Entry, Mirror, PaneRecord, SeriesRecord};

/// What one step has to publish.
#[derive(Debug, Default)]
pub struct Output {
    pub windows: Vec<Arc<WindowRecord>>,
    pub shifts: Vec<ShiftRecord>,
    /// Whether the trackers read any pane.
    pub tracked: bool,
    /// Whether more windows are ready than the step could take.
    pub more: bool,
}

#[derive(Debug)]
pub struct EstimateStage {
    plan: Arc<MonitorPlan>,
    models: Arc<Models>,
    state: MonitorState,
    store: Store,
    auditor: Auditor,
    /// The window that the gauges show, for each series and schedule.
    shown: HashMap<(Series, usize), Shown>,
    settings: SettingsInUse,
    /// The frontier at the last step, and the wall time at which it got there.
    last_move: Option<(Option<Millis>, Millis)>,
    /// Whether the input is known to have ended, as a file's does.
    ended: bool,
}

impl EstimateStage {
    /// An empty stage. If `stored`, it keeps track of what [`Self::changes`] must report.
    pub fn new(plan: Arc<MonitorPlan>, models: Arc<Models>, stored: bool) -> Self {
        Self {
            store: Store::new(plan.monitor.bounds.clone(), stored),
            plan,
            models,
            state: MonitorState::default(),
            auditor: Auditor::default(),
            shown: HashMap::default(),
            settings: SettingsInUse::default(),
            last_move: None,
            ended: false,
        }
    }

    /// The stage as it was stored. `None` if the entries do not fit the plan.
    pub fn restore(
        plan: Arc<MonitorPlan>,
        models: Arc<Models>,
        entries: impl IntoIterator<Item = Entry>,
        wall: Millis,
    ) -> Option<Self> {
        let (state, auditor, store) = restore(&plan, &models, entries)?;
        let mut stage = Self { state, auditor, store, ..Self::new(plan.clone(), models.clone(), true) };
        stage.store.keep_to_budget(0);
        stage.state.frontier.wake(wall + plan.monitor.timing.idle_after);
        stage.state.backfill.resume(wall);
        stage.last_move = Some((stage.state.frontier.reached(), wall));
        stage.refresh_shown(wall);
        stage.use_models(models);
        Some(stage)
    }

    /// Declares that no event before this time is still to come, as can be known of a file.
    pub fn reach(&mut self, time: Millis, ended: bool) {
        self.state.frontier.reach(time);
        self.ended = ended;
    }

    /// The memory that all the panes take.
    pub fn bytes(&self) -> usize {
        self.store.bytes_from(Millis::MIN)
    }

    /// What ingest paces itself by.
    pub fn progress(&self) -> Progress {
        let state = &self.state;
        let lateness = self.plan.monitor.timing.lateness;
        let next_pane = state.frontier.reached().map_or(Millis::MIN, |reached| self.plan.pane(reached).end + lateness);

        let events = state.frontier.reports().map(|report| (Feed::Events, report.partition, report.next));
        let audits = state.audit_offsets.iter().map(|(&partition, &next)| (Feed::Audits, partition, next));
        let topics = [(Feed::Events, &state.topic), (Feed::Audits, &state.audit_topic)];
        Progress {
            sealed: state.sealed,
            expired: state.expired,
            pause_after: self.store.room_until(next_pane),
            offsets: events.chain(audits).collect(),
            topic_ids: topics.into_iter().filter_map(|(feed, topic)| Some((feed, topic.id()?))).collect(),
        }
    }

    /// Every piece of state that has changed since the last call, with `None` for one that is gone.
    pub fn changes(&mut self) -> impl Iterator<Item = (Key, Option<Entry>)> {
        self.store.touch(|| Key::Monitor);
        self.store.take_changed().into_iter().map(|key| {
            let entry = self.entry(&key);
            (key, entry)
        })
    }

    fn entry(&self, key: &Key) -> Option<Entry> {
        Some(match key {
            Key::Monitor => Entry::Monitor(Box::new(self.state.to_stored())),
            Key::Auditor => Entry::Auditor(self.auditor.to_stored()),
            Key::Series(series) => {
                let state = self.store.series.get(series)?.state.to_stored();
                Entry::Series(Box::new(SeriesRecord { series: series.to_stored(), state }))
            }
            Key::Pane(series, start) => {
                let pane = self.store.series.get(series)?.panes.get(start)?.to_stored();
                Entry::Pane(PaneRecord { series: series.to_stored(), start: *start, pane, repaired: false })
            }
        })
    }

    fn tracking(&mut self) -> Tracking<'_> {
        Tracking { plan: &self.plan, models: &self.models, store: &mut self.store, auditor: &mut self.auditor }
    }
}
