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
    let wire = (monitor.input.encoding, &monitor.input.message);
    let meaning = (classes.names(), classes.positive(), monitor.knowledge.hard_labels());
    let settings = (layout, wire, meaning, time_limits);
    let digest = Sha256::digest(format!("{settings:?}"));
    u64::from_be_bytes(*digest.first_chunk().expect("a digest has 32 bytes"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_class_that_a_lone_score_is_for_is_part_of_it() {
        let hash = |positive| {
            let classes = Classes::new(vec!["ham".into(), "spam".into()], Some(positive)).unwrap();
            settings_hash(&Monitor::default(), &classes)
        };
        assert_ne!(hash("ham"), hash("spam"));
    }
}
