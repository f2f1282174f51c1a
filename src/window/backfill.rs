//! The oldest event time that a running backfill has lately written to.

use crate::model::time::{MINUTE, Millis};
use crate::stored::mirror;

/// A backfill has ended when no event of it has been read for one to two of these, in wall time.
const ROUND: Millis = MINUTE;

#[derive(Clone, Debug, Default)]
pub struct Backfill {
    this_round: Option<Millis>,
    last_round: Option<Millis>,
    /// The wall time at which this round began.
    began: Millis,
}

mirror!(struct Backfill as Backfill { this_round, last_round, began });

impl Backfill {
    pub fn see(&mut self, time: Millis) {
        self.this_round = Some(self.this_round.map_or(time, |oldest| oldest.min(time)));
    }

    pub fn age(&mut self, wall: Millis) {
        if wall >= self.began + ROUND {
            self.last_round = self.this_round.take();
            self.began = wall;
        }
    }

    /// Time in which the monitor did not run says nothing of the backfill.
    pub fn resume(&mut self, wall: Millis) {
        self.began = wall;
    }

    pub fn oldest(&self) -> Option<Millis> {
        self.this_round.into_iter().chain(self.last_round).min()
    }
}
