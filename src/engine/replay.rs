//! The two stages joined by a function call, for events from a file.
//!
//! A file may be in any order, so nothing is closed until the caller says that no earlier event is
//! left. Each window is then published once.

use std::sync::Arc;

use super::estimate::{EstimateStage, Output};
use super::plan::MonitorPlan;
use super::summariser::Summariser;
use crate::model::event::Event;
use crate::model::time::{Millis, POSSIBLE};
use crate::quantify::models::Models;
use crate::summary::origin;

/// Scores' worth of records in one step, which bounds the memory that they take.
const STEP: usize = 16_384;

#[derive(Debug)]
pub struct Replay {
    summariser: Summariser,
    stage: EstimateStage,
    classes: usize,
    rows: i64,
}

impl Replay {
    pub fn new(mut plan: MonitorPlan, models: Arc<Models>) -> Self {
        plan.monitor.timing.lateness = 0;
        plan.monitor.timing.revise_for = 0;
        let classes = plan.shape.width();
        let plan = Arc::new(plan);
        Self {
            summariser: Summariser::new(plan.clone()),
            stage: EstimateStage::new(plan, models, false),
            classes,
            rows: 0,
        }
    }

    /// Counts an event, or keeps it as an audit label if it has its truth. Now and then it returns the
    /// memory that the open windows take.
    #[inline]
    pub fn add(&mut self, event: &Event) -> Option<usize> {
        self.summariser.add(event, origin(0, self.rows, 0));
        self.rows += 1;
        self.summariser.is_full().then(|| {
            self.stage.absorb(self.summariser.drain());
            self.stage.bytes()
        })
    }

    /// Publishes, step by step, the windows that end by `time`. No earlier event may follow.
    pub fn close(&mut self, time: Millis) -> impl Iterator<Item = Output> {
        self.steps(time, false)
    }

    /// Publishes all the windows that are left.
    pub fn finish(&mut self) -> impl Iterator<Item = Output> {
        self.steps(POSSIBLE.end + (POSSIBLE.end - POSSIBLE.start) / 2, true)
    }

    fn steps(&mut self, time: Millis, ended: bool) -> impl Iterator<Item = Output> {
        self.stage.absorb(self.summariser.drain());
        self.stage.reach(time, ended);
        let mut more = true;
        std::iter::from_fn(move || {
            let output = more.then(|| self.stage.advance((STEP / self.classes).max(16), true, 0))?;
            more = output.more;
            Some(output)
        })
    }
}
