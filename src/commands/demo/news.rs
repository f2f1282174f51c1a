//! What the demo's daemon publishes about the whole stream, in the order in which it happened.

use std::time::Duration;

use serde_json::{Value, json};

use crate::formats::envelope::Envelope;
use crate::kafka::reader::Reader;
use crate::serve::history::Published;
use crate::serve::site::Site;

pub enum News<'a> {
    /// A one-minute window, and its true share of late flights.
    Window(&'a Published, f64),
    /// A shift record.
    Shift(&'a Value),
}

/// Follows the output topics until the site's stop.
pub fn follow(site: &Site, mut tell: impl FnMut(News) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let names = &site.cluster.connection.names;
    let mut windows = Reader::whole(&site.cluster, &names.trend())?;
    let mut shifts = Reader::whole(&site.cluster, &names.shifts())?;
    let mut waiting: Vec<Value> = Vec::new();
    let mut told_until = String::new();
    while !site.stop.is_signalled() {
        windows.poll(Duration::from_millis(100), |record| {
            let window: Published = serde_json::from_slice(record.payload().unwrap_or_default())?;
            let is_wanted = window.window == "1m" && window.segment.is_empty();
            if is_wanted && let Some(truth) = true_share(site, &window) {
                told_until = window.end.to_string();
                tell(News::Window(&window, truth))?;
            }
            Ok(())
        })?;
        shifts.poll(Duration::ZERO, |record| {
            waiting.push(serde_json::from_slice(record.payload().unwrap_or_default())?);
            Ok(())
        })?;

        // A shift is told after the window that showed it.
        let is_due = |shift: &mut Value| shift.get("ended").unwrap_or(&shift["detected"]).as_str() <= Some(&told_until);
        for shift in waiting.extract_if(.., is_due).filter(|shift| shift["segment"] == json!({})) {
            tell(News::Shift(&shift))?;
        }
    }
    Ok(())
}

fn true_share(site: &Site, window: &Published) -> Option<f64> {
    let history = site.histories[0].lock();
    let counts = history.truth.get(&window.start.as_millisecond())?;
    Some(counts[1] as f64 / counts.iter().sum::<u64>() as f64)
}
