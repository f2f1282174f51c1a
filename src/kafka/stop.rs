//! A signal to stop, which also cuts waits short.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

#[derive(Debug, Default)]
pub struct Stop {
    stopped: Mutex<bool>,
    changed: Condvar,
}

impl Stop {
    pub fn signal(&self) {
        *self.stopped.lock() = true;
        self.changed.notify_all();
    }

    pub fn is_signalled(&self) -> bool {
        *self.stopped.lock()
    }

    /// Waits for the time to pass. Returns `false`, perhaps early, if it is time to stop.
    pub fn sleep(&self, time: Duration) -> bool {
        let mut stopped = self.stopped.lock();
        self.changed.wait_while_for(&mut stopped, |stopped| !*stopped, time);
        !*stopped
    }
}
