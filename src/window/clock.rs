//! The clock of one input partition: the newest event time that can be believed.

use crate::model::time::{MINUTE, Millis};
use crate::stored::mirror;

/// A step longer than this is a jump, which may be one wrongly stamped event.
const STEP: Millis = MINUTE;
/// The records that must follow a jump, as far ahead, before the clock takes it.
const WITNESSES: usize = 2;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    time: Option<Millis>,
    /// The latest records, if all of them were jumps.
    jumps: Vec<Millis>,
}

mirror!(struct Clock as Clock { time, jumps });

impl Clock {
    pub fn time(&self) -> Option<Millis> {
        self.time
    }

    /// Takes note of a record's time.
    #[inline]
    pub fn see(&mut self, time: Millis) {
        match &mut self.time {
            Some(clock) if time <= *clock + STEP => {
                *clock = time.max(*clock);
                self.jumps.clear();
            }
            _ => self.jump(time),
        }
    }

    fn jump(&mut self, time: Millis) {
        self.jumps.push(time);
        if self.jumps.len() > WITNESSES {
            self.jumps.sort_unstable();
            let mut clock = self.jumps[0];
            self.jumps.retain(|&jump| {
                let far = jump > clock + STEP;
                clock = if far { clock } else { jump };
                far
            });
            self.time = Some(clock);
        }
    }
}
