//! All that is done for a monitor before Kafka is asked anything.

use crate::config::Config;
use crate::engine::plan::MonitorPlan;
use crate::formats::wire::Wire;
use crate::kafka::window_size;
use crate::model::mistake::Mistake;
use crate::model::settings::Monitor;
use crate::references::{References, UnfittedReferences};

pub struct PreparedMonitor {
    /// It reads no more of its scores than its references have.
    pub monitor: Monitor,
    pub references: References,
}

/// Fits the references, and checks everything that needs no broker.
pub fn prepare(config: &Config, monitor: &Monitor) -> Result<PreparedMonitor, Mistake> {
    let mut monitor = monitor.clone();
    let loaded = UnfittedReferences::read(&monitor)?;
    window_size::require_fit(&config.connection, &monitor, &loaded.classes)?;
    for line in loaded.descriptions() {
        tracing::info!(monitor = monitor.name, "{line}");
    }
    for doubt in loaded.doubts() {
        tracing::warn!(monitor = monitor.name, "{doubt}");
    }
    loaded.narrow(&mut monitor);
    let references = References::fit(loaded, &monitor)?;
    MonitorPlan::new(&monitor, references.classes.clone())?;
    Wire::new(&monitor.input, config.registry.clone())?;
    Ok(PreparedMonitor { monitor, references })
}
