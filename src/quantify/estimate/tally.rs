//! Remembers that a reference was found to be drawn by score.
//!
//! One window cannot show that while its class is common enough to fill the gap in the high scores. The fault is the
//! reference's, so it holds for those windows too.

use std::sync::Arc;

use crate::model::series::Series;
use crate::quantify::models::Models;
use crate::stored::mirror;
use crate::summary::Total;

/// Drift can make a stretch of panes look so, but not nearly all. A reference is held to be biased once so many have
/// shown it, and this part of all. It is cleared when they are no longer the most.
const FEWEST: u64 = 5;
const NEARLY_ALL: f64 = 0.9;

/// How many of the whole stream's panes have shown selection, since this reference came into use.
#[derive(Clone, Debug, Default)]
pub struct SelectionTally {
    /// Its hash.
    reference: Arc<str>,
    panes: u64,
    showing: u64,
    is_biased: bool,
}

mirror!(struct SelectionTally as SelectionTally { reference, panes, showing, is_biased });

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
        let needed = if self.is_biased { 0.5 } else { NEARLY_ALL };
        self.is_biased = self.showing >= FEWEST && self.showing as f64 >= needed * self.panes as f64;
    }

    /// The hash of the reference, if it is held to be biased.
    pub fn biased_reference(&self) -> Option<Arc<str>> {
        self.is_biased.then(|| self.reference.clone())
    }
}
