//! Deadlines for the calls into librdkafka that may never return.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

const CLOSING: Duration = Duration::from_secs(3);

/// Makes a call on a thread that is abandoned when the time is up.
pub fn within<T: Send + 'static>(time: Duration, call: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (done, waiting) = std::sync::mpsc::channel();
    std::thread::spawn(move || done.send(call()));
    waiting.recv_timeout(time).ok()
}

/// Holds a Kafka client, whose closing can hang, and gives that a deadline.
pub struct TimedClose<T: Send + 'static>(Option<T>);

impl<T: Send + 'static> TimedClose<T> {
    pub fn new(client: T) -> Self {
        Self(Some(client))
    }
}

impl<T: Send + 'static> Deref for TimedClose<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is taken only when dropped")
    }
}

impl<T: Send + 'static> DerefMut for TimedClose<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("it is taken only when dropped")
    }
}

impl<T: Send + 'static> Drop for TimedClose<T> {
    fn drop(&mut self) {
        let client = self.0.take();
        within(CLOSING, move || drop(client));
    }
}
