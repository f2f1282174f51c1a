//! The one recovery path: whatever goes wrong, a stage discards its clients and its memory, and starts
//! again from what was committed.

use std::time::{Duration, Instant};

use super::vitals::Vitals;
use crate::kafka::state::fatal::Fatal;
use crate::kafka::stop::Stop;
use crate::model::mistake::Mistake;

/// The pause between attempts doubles from the shortest to the longest.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Runs `attempt` until it succeeds or the stop comes. Only a mistake or unusable state ends it with an error.
pub fn retry_from_commit<T>(
    stage: &'static str,
    vitals: &Vitals,
    stop: &Stop,
    mut attempt: impl FnMut() -> anyhow::Result<T>,
) -> anyhow::Result<Option<T>> {
    let mut pause = SHORTEST_PAUSE;
    while !stop.is_signalled() {
        let began = Instant::now();
        vitals.lock().stage(stage).heartbeat = began;
        let error = match attempt() {
            Ok(value) => return Ok(Some(value)),
            Err(error) if error.is::<Mistake>() || error.is::<Fatal>() => return Err(error),
            Err(error) => format!("{error:#}"),
        };
        tracing::warn!(monitor = vitals.monitor, stage, error, "starting again from what was committed");
        vitals.lock().stage(stage).note_recovery();

        let had_worked = began.elapsed() > LONGEST_PAUSE;
        pause = if had_worked { SHORTEST_PAUSE } else { (2 * pause).min(LONGEST_PAUSE) };
        stop.sleep(pause);
    }
    Ok(None)
}
