//! Fills the monitors' histories from the trend and shifts topics, so that any instance can show them.

use std::time::Duration;

use serde_json::Value;

use super::history::Published;
use super::site::Site;
use crate::formats::envelope::Envelope;
use crate::kafka::cluster::{Cluster, Edge};
use crate::kafka::reader::Reader;

/// How far back in each partition the history begins.
const RECORDS: i64 = 200_000;
const WAIT: Duration = Duration::from_millis(100);

/// Follows the topics until the stop comes.
pub fn follow(site: &Site) {
    while let Err(error) = read(site) {
        tracing::debug!(error = format!("{error:#}"), "cannot read the history");
        if !site.stop.sleep(Duration::from_secs(2)) {
            break;
        }
    }
}

fn recent(cluster: &Cluster, topic: &str) -> anyhow::Result<Reader> {
    let starts = cluster.offsets(topic, Edge::Start)?;
    let ends = cluster.offsets(topic, Edge::End)?;
    let from = starts.into_iter().zip(ends).map(|(start, end)| start.max(end - RECORDS));
    Reader::new(cluster, topic, from.collect())
}

fn read(site: &Site) -> anyhow::Result<()> {
    let names = &site.cluster.connection.names;
    let mut windows = recent(&site.cluster, &names.trend())?;
    let mut shifts = recent(&site.cluster, &names.shifts())?;
    // Records that are not this daemon's, or not records at all, are passed over.
    while !site.stop.is_signalled() {
        windows.poll(WAIT, |record| {
            if let Ok(window) = serde_json::from_slice::<Published>(record.payload().unwrap_or_default())
                && let Some(history) = site.histories.get(&window.monitor)
            {
                history.lock().add_published(window);
            }
            Ok(())
        })?;
        shifts.poll(Duration::ZERO, |record| {
            if let Ok(shift) = serde_json::from_slice::<Value>(record.payload().unwrap_or_default())
                && let Some(history) = shift["monitor"].as_str().and_then(|monitor| site.histories.get(monitor))
            {
                history.lock().add_shift(shift);
            }
            Ok(())
        })?;
    }
    Ok(())
}
