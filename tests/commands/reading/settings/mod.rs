//! No setting is ignored: each takes effect in every file format, or the start is refused.
//!
//! Every setting has a row in one of three tables: of those that say where a record has its parts, of those that
//! change the results, and of those that a system test shows.

mod conflicts;
mod effects;
mod places;

use std::collections::BTreeSet;

const FORMATS: [&str; 3] = ["csv", "jsonl", "parquet"];

/// A setting, and the system test that shows its effect.
const OF_THE_DAEMON: &[(&str, &str, &str)] = &[
    ("topic", "test_operation.py", "test_it_waits_for_an_input_topic_that_is_not_there_yet"),
    ("audit_topic", "test_versions.py", "test_canary_roll_out_and_late_audit_labels"),
    ("encoding", "test_reading.py", "test_a_stated_encoding_is_the_only_one_read"),
    ("schema", "test_schemas.py", "test_local_schema_files"),
    ("message", "test_schemas.py", "test_local_schema_files"),
    ("memory", "test_reading.py", "test_rows_past_the_memory_budget_are_sampled"),
    ("lateness", "test_reading.py", "test_lateness_holds_a_window_open"),
    ("revise_for", "test_time.py", "test_an_event_after_revise_for_is_too_late"),
    ("idle_after", "test_time.py", "test_the_slowest_partition_holds_windows_open"),
    ("future_tolerance", "test_reading.py", "test_future_tolerance_says_how_far_ahead_an_event_may_be"),
];

fn source(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// From the table that declares them, since `--help` leaves out the daemon's own.
fn declared_settings() -> BTreeSet<String> {
    let table = source("src/config/monitor.rs");
    let rows = ["setting!(\"", "Setting { key: \""].into_iter().flat_map(|opening| table.split(opening).skip(1));
    rows.map(|row| row.split('"').next().unwrap().to_owned()).collect()
}

#[test]
fn every_setting_has_a_row() {
    let mut tested = BTreeSet::new();
    tested.extend(places::PLACES.iter().map(|row| row.setting.to_owned()));
    tested.extend(effects::EFFECTS.iter().map(|row| row.setting.to_owned()));
    tested.extend(OF_THE_DAEMON.iter().map(|row| row.0.to_owned()));
    let declared = declared_settings();
    let unmatched: Vec<_> = declared.symmetric_difference(&tested).collect();
    assert!(unmatched.is_empty(), "these settings have no row, or no longer exist: {unmatched:?}");
}

#[test]
fn the_settings_of_the_daemon_have_their_system_tests() {
    for (setting, file, test) in OF_THE_DAEMON {
        let has_test = source(&format!("tests/system/{file}")).contains(&format!("def {test}("));
        assert!(has_test, "`{setting}`: {file} has no {test}");
    }
}
