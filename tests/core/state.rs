//! State that a release stored opens in every later one, and damaged state is never an empty start.

use std::collections::BTreeMap;

use crate::engine::batch::{Batch, Feed};
use crate::engine::plan::FixedSettings;
use crate::kafka::control::{Checkpoint, Setup};
use crate::kafka::snapshot::LatestValues;
use crate::model::event::{Event, Truth};
use crate::model::time::{DAY, MINUTE, Millis};
use crate::quantify::reference::sampling::seeded;
use crate::stored::{self, Mirror};
use serde_json::json;

use super::simulation::Simulation;
use super::support::{assert_close, classes, monitor, posteriors, scores};

const T: Millis = 1_798_884_000_000;
const SETTINGS: &str = "windows = ['2m/1m']\nsegments = ['s']\nrevise_for = '1m'\nbaseline = 'reference'";

/// Minutes of a stream in which the last class surges at minute 3.
fn feed(run: &mut Simulation, minutes: std::ops::Range<Millis>) {
    let classes = run.plan.shape.width();
    for minute in minutes {
        let mut random = seeded(minute as u64);
        for i in 0..120 {
            let label = if minute >= 3 { classes - 1 } else { i % classes };
            let (time, scores) = (Some(T + minute * MINUTE + 500 * i as Millis), scores(classes, label, &mut random));
            let event = Event { time, scores: posteriors(&scores), segments: &["x".into()], ..Event::default() };
            run.offer(0, &event).unwrap();
            if i % 40 == 0 {
                run.offer(0, &Event { truth: Some(Truth { labels: &[label as u16], weight: None }), ..event }).unwrap();
            }
        }
        run.commit(0);
    }
}

fn halfway(classes: usize) -> Simulation {
    let mut run = Simulation::new(SETTINGS, classes, 1, T + DAY);
    feed(&mut run, 0..8);
    run
}

fn golden(classes: usize) -> String {
    format!("{}/tests/core/golden/format-1-{classes}-classes.bin", env!("CARGO_MANIFEST_DIR"))
}

/// A setup, a checkpoint, a batch and the state topic, each as it is in Kafka.
type Golden = (Vec<u8>, Vec<u8>, Vec<u8>, BTreeMap<String, Vec<u8>>);

#[test]
fn golden_records_of_format_1_open_whole() {
    for count in [2, 3] {
        let (setup, checkpoint, batch, state): Golden =
            postcard::from_bytes(&std::fs::read(golden(count)).unwrap()).unwrap();
        let setup = Setup::from_stored(stored::decode(&setup).unwrap());
        let checkpoint = Checkpoint::from_stored(stored::decode(&checkpoint).unwrap());
        assert_eq!((setup.generation, setup.from, setup.first_pane_offset), (2, Some(T), 7));
        assert_eq!(setup.fixed.admit(&monitor(SETTINGS), &classes(count)), Ok(()));
        assert_eq!((checkpoint.position, checkpoint.progress.offsets), (9, vec![(Feed::Events, 0, 984)]));
        let (_, batch) = Batch::decode(&batch).unwrap();
        assert_eq!((batch.cells[0].pane, batch.cells[0].summary.events()), (T, 1));

        let (mut unbroken, mut restored) = (halfway(count), halfway(count));
        restored.stored = state;
        restored.crash();
        let firing = restored.estimate.board(restored.wall).series[0].status.firing.clone();
        assert_eq!(firing.iter().map(|shift| shift.movement.unwrap().class).collect::<Vec<_>>(), [count - 1]);
        for run in [&mut unbroken, &mut restored] {
            feed(run, 8..10);
            run.wait(31);
        }
        let moments = |run: &Simulation| {
            run.latest()
                .values()
                .map(|w| {
                    json!([
                        w["events"],
                        w["audited"].as_u64().unwrap_or(0),
                        w["estimates"]["pcc"],
                        w["estimates"]["sld"]
                    ])
                })
                .collect()
        };
        assert_close(&moments(&restored), &moments(&unbroken), 1e-6);
    }
}

#[test]
fn corrupt_newer_or_missing_state_is_an_error_with_its_cause() {
    let state = halfway(2).stored;
    let error = |change: &dyn Fn(&str, &mut Vec<u8>) -> bool| {
        let mut loaded = LatestValues::default();
        for (key, mut value) in state.clone() {
            let kept = change(&key, &mut value);
            loaded.take(key.as_bytes(), kept.then_some(&value));
        }
        loaded.restore("state", 1).unwrap_err().to_string()
    };
    let with_byte = |at: usize, byte: u8| {
        error(&move |key, value| {
            if key == "head#0" {
                value[at] = byte;
            }
            true
        })
    };
    assert!(with_byte(12, 0xfe).contains("head of state cannot be read: it is corrupt"));
    assert!(with_byte(2, 200).contains("format 200"));
    assert!(error(&|key, _| key != "book/all#0").contains("should have"));
    assert!(error(&|key, _| key != "seal#0").contains("missing"));
}

#[test]
fn expired_panes_leave_the_state() {
    let mut run = halfway(2);
    let before = run.stored.len();
    feed(&mut run, 8..40);
    assert_eq!(run.stored.len(), before);
}

#[test]
fn settings_that_do_not_fit_the_stored_state_are_refused_with_the_cure() {
    let fixed = FixedSettings::of(&monitor("windows = ['1h/5m']"), &classes(2)).unwrap();
    assert_eq!(fixed.admit(&monitor("windows = ['10m', '1d']\nmin_effect = 0.1"), &classes(2)), Ok(()));
    let changes = [
        ("windows = ['7m']", 2, "7m"),
        ("segments = ['s']", 2, "segments"),
        ("timezone = 'Asia/Tokyo'", 2, "timezone"),
        ("", 3, "classes"),
    ];
    for (settings, count, cause) in changes {
        let refusal = fixed.admit(&monitor(settings), &classes(count)).unwrap_err().0;
        assert!(refusal.contains(cause) && refusal.contains("priorwatch reset"), "{refusal}");
    }
}
