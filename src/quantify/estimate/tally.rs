//! Remembers that a reference was found to be drawn by score.
//!
//! One window cannot show that while its class is common enough to fill the gap in the high scores. The fault is the
//! reference's, so it holds for those windows too.

use std::sync::Arc;

use crate::model::series::Series;
use crate::quantify::models::Models;
use crate::stored::mirror;
use crate::summary::Total;

/// Drift can make a few panes look so. A reference is held to be biased once so many have, while they are the most.
const FEWEST: u64 = 5;

/// How many of the whole stream's panes have shown selection, since this reference came into use.
#[derive(Clone, Debug, Default)]
pub struct SelectionTally {
    /// Its hash.
    reference: Arc<str>,
    panes: u64,
    showing: u64,
}

mirror!(struct SelectionTally as SelectionTally { reference, panes, showing });

impl SelectionTally {
    /// Takes the events of a pane's main model version.
    pub fn add(&mut self, models: &Models, version: &str, total: &Total) {
        let Some(model) = models.of(version) else { return };
        if self.reference != model.hash {
            *self = Self { reference: model.hash.clone(), ..Self::default() };
        }
        let test = &model.selection_test;
        self.panes += 1;
        self.showing += u64::from(test.may_fire(&total.means()) && test.fires(&total.observe(), &Series::All));
    }

    /// The hash of the reference, if it is held to be biased.
    pub fn biased_reference(&self) -> Option<Arc<str>> {
        (self.showing >= FEWEST && 2 * self.showing > self.panes).then(|| self.reference.clone())
    }
}
