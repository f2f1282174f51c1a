//! The one recovery path: whatever goes wrong, a stage discards its clients and its memory, and starts
//! again from what was committed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::cluster::Cluster;
use super::control::Setup;
use super::vitals::Vitals;
use crate::engine::blueprint::Blueprint;
use crate::formats::wire::registry::Registry;
use crate::model::mistake::Mistake;
use crate::quantify::models::Models;
use crate::stored::Unreadable;

/// Stored state that cannot be used. Starting again would meet it again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fatal(String);

impl Fatal {
    pub fn new(what: String) -> Self {
        let cure = "To start the monitor again without it, stop every instance and run `priorwatch reset`";
        Self(format!("{what}. {cure}"))
    }

    pub fn unreadable(topic: &str, offset: i64, why: Unreadable) -> Self {
        Self::new(format!("the record at offset {offset} of {topic} cannot be read: {why}"))
    }
}

/// A signal to stop, which also cuts waits short.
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

/// What the stages of one monitor share.
pub struct Context {
    pub cluster: Arc<Cluster>,
    pub blueprint: Arc<Blueprint>,
    pub setup: Setup,
    /// The references in force, which are replaced when their files change.
    pub models: Mutex<Arc<Models>>,
    pub registry: Option<Registry>,
    pub vitals: Arc<Vitals>,
    pub stop: Arc<Stop>,
}

impl Context {
    pub fn monitor(&self) -> &str {
        &self.blueprint.monitor.name
    }

    /// Shows that a stage is alive.
    pub(super) fn beat(&self, stage: &'static str) {
        self.vitals.lock().stage(stage).beat = Instant::now();
    }

    /// Fails if the control topic shows that the monitor was reset under this instance.
    pub(super) fn require_setup(&self, recorded: Option<&Setup>) -> Result<(), Mistake> {
        match recorded {
            Some(setup) if setup.id == self.setup.id => Ok(()),
            _ => Err(crate::mistake!("the monitor {} was reset while this instance ran; restart it", self.monitor())),
        }
    }
}

/// Runs `attempt` until it succeeds or the stop comes. Only a mistake or unusable state ends it with an error.
pub fn persist<T>(
    stage: &'static str,
    vitals: &Vitals,
    stop: &Stop,
    mut attempt: impl FnMut() -> anyhow::Result<T>,
) -> anyhow::Result<Option<T>> {
    const SHORTEST: Duration = Duration::from_millis(200);
    let mut pause = SHORTEST;
    while !stop.is_signalled() {
        let began = Instant::now();
        vitals.lock().stage(stage).beat = began;
        let error = match attempt() {
            Ok(value) => return Ok(Some(value)),
            Err(error) if error.is::<Mistake>() || error.is::<Fatal>() => return Err(error),
            Err(error) => error,
        };
        pause =
            if began.elapsed() > Duration::from_secs(5) { SHORTEST } else { (2 * pause).min(Duration::from_secs(5)) };
        tracing::warn!(
            monitor = vitals.monitor,
            stage,
            error = format!("{error:#}"),
            "starting again from what was committed"
        );
        let mut readings = vitals.lock();
        let pulse = readings.stage(stage);
        (pulse.ready, pulse.partitions, pulse.lag, pulse.paused) = (false, 0, 0, 0);
        pulse.recoveries += 1;
        drop(readings);
        stop.sleep(pause);
    }
    Ok(None)
}

/// Makes a call that may never return, on a thread that is abandoned when the time is up.
pub(super) fn within<T: Send + 'static>(time: Duration, call: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (done, waiting) = std::sync::mpsc::channel();
    std::thread::spawn(move || done.send(call()));
    waiting.recv_timeout(time).ok()
}

/// Holds Kafka clients, whose closing can hang, and gives that a deadline.
pub(super) struct Bounded<T: Send + 'static>(Option<T>);

impl<T: Send + 'static> Bounded<T> {
    pub fn new(clients: T) -> Self {
        Self(Some(clients))
    }
}

impl<T: Send + 'static> std::ops::Deref for Bounded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is taken only when dropped")
    }
}

impl<T: Send + 'static> std::ops::DerefMut for Bounded<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("it is taken only when dropped")
    }
}

impl<T: Send + 'static> Drop for Bounded<T> {
    fn drop(&mut self) {
        let clients = self.0.take();
        within(Duration::from_secs(3), move || drop(clients));
    }
}
