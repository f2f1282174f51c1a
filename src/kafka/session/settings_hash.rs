//! A hash of the settings that decide which events count, and as what. Instances compare theirs.

use sha2::{Digest, Sha256};

use crate::model::classes::Classes;
use crate::model::settings::Monitor;

/// It is only compared between running instances, so it may change from one release to the next.
pub fn settings_hash(monitor: &Monitor, classes: &Classes) -> u64 {
    let mut layout = monitor.layout.clone();
    // This follows from the reference, and is no setting.
    layout.only_verdicts = false;
    // The order in which these are written means nothing.
    layout.segments.sort_by(|one, other| one.name.cmp(&other.name));
    for (_, values) in &mut layout.filters {
        values.sort();
    }
    layout.filters.sort_by_cached_key(|filter| format!("{filter:?}"));

    let timing = &monitor.timing;
    let time_limits = [timing.lateness, timing.revise_for, timing.future_tolerance];
    let settings = (layout, monitor.input.encoding, classes.names(), time_limits);
    let digest = Sha256::digest(format!("{settings:?}"));
    u64::from_be_bytes(*digest.first_chunk().expect("a digest has 32 bytes"))
}
