//! A monitor goes on from the records that the first release wrote. `tests/system/golden.py` describes the files.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::config::Document;
use crate::engine::batch::Batch;
use crate::engine::plan::MonitorPlan;
use crate::kafka::control::{Checkpoint, Setup};
use crate::model::classes::Classes;
use crate::model::event::{Event, Truth};
use crate::model::reference::Reference;
use crate::model::series::{MISSING, Series, canonical};
use crate::model::settings::Monitor;
use crate::model::time::Millis;
use crate::quantify::models::{Model, Models};
use crate::stored::{self, Entry, Mirror, Note, Unreadable};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::Deserialize;
use serde_json::{Value, json};

use super::simulation::Simulation;
use super::support::{assert_close, at, posteriors};

/// The cases in which nothing is renamed or repaired.
const PLAIN: [&str; 4] = ["two", "three", "ordinal", "multilabel"];
/// Long after every event.
const WALL: Millis = 1_798_884_000_000;

#[derive(Deserialize)]
struct Golden {
    settings: String,
    files: BTreeMap<String, String>,
    control: BTreeMap<String, String>,
    state: BTreeMap<String, String>,
    position: i64,
    batches: Vec<String>,
    offsets: BTreeMap<String, (i64, String)>,
    windows: Vec<Value>,
    shifts: Vec<Value>,
    later: Later,
    means: BTreeMap<String, Vec<f64>>,
}

#[derive(Deserialize)]
struct Later {
    events: Vec<LaterEvent>,
    windows: Vec<Value>,
}

#[derive(Deserialize)]
struct LaterEvent {
    ts: Millis,
    scores: Vec<f64>,
    region: String,
    model: String,
}

fn bytes(base64: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(base64).unwrap()
}

impl Golden {
    fn read(case: &str) -> Self {
        let path = format!("{}/tests/core/golden/format-1/{case}.json.gz", env!("CARGO_MANIFEST_DIR"));
        let file = flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap());
        serde_json::from_reader(std::io::BufReader::new(file)).unwrap()
    }

    fn setup(&self) -> Setup {
        Setup::from_stored(stored::decode(&bytes(&self.control["setup"])).unwrap())
    }

    /// Whether the monitor reads a model version.
    fn has_versions(&self) -> bool {
        self.files.len() > 1
    }

    fn models(&self, monitor: &Monitor, classes: &Classes) -> Models {
        let mut versions = Vec::new();
        for (text, version) in self.files.values().zip(["v1", "v2"]) {
            let mut reference = Reference::new(classes.count());
            for line in text.lines().skip(1) {
                let cells: Vec<&str> = line.split(',').collect();
                let is_true = |class: &u16| cells[0].split(';').any(|name| name == classes.names()[*class as usize]);
                let labels: Vec<u16> = (0..classes.count() as u16).filter(is_true).collect();
                let scores: Vec<f64> = cells[1..=classes.count()].iter().map(|cell| cell.parse().unwrap()).collect();
                let truth = Some(Truth { labels: &labels, weight: None });
                reference.push(&Event { scores: posteriors(&scores), truth, ..Event::default() });
            }
            let version = if self.has_versions() { version } else { "" };
            versions.push((version.into(), Model::fit(Some(reference), monitor, classes).unwrap().into()));
        }
        Models::new(versions, monitor, classes).unwrap()
    }

    /// This release, just after it has restored the state.
    fn restore(&self, case: &str) -> Simulation {
        let text = format!("[monitors.{case}]\n{}", self.settings);
        let (config, mistakes) = Document::parse(Path::new("test.toml"), &text).unwrap().read();
        assert_eq!(mistakes, []);
        let monitor = &config.monitors[0];
        let setup = self.setup();
        let classes = Arc::new(Classes::new(setup.fixed.classes.clone(), None).unwrap());
        assert_eq!(setup.fixed.admit(monitor, &classes), Ok(()));

        let models = Arc::new(self.models(monitor, &classes));
        let plan = MonitorPlan::on(&setup.fixed, setup.generation, monitor, classes).unwrap();
        let mut run = Simulation::of(plan, models, 1, WALL);
        run.setup_id = setup.id;
        run.stored = self.state.iter().map(|(key, value)| (key.clone(), bytes(value))).collect();
        run.crash();
        run
    }

    /// Reads the waiting batches and the later events, with a crash now and then.
    fn carry_on(&self, run: &mut Simulation) {
        for batch in &self.batches {
            let (setup_id, batch) = Batch::decode(&bytes(batch)).unwrap();
            assert_eq!(setup_id, run.setup_id);
            assert_eq!(run.estimate.absorb(batch), 0);
        }
        for events in self.later.events.chunks(500) {
            for event in events {
                let version = if self.has_versions() { &event.model } else { "" };
                let segments = &[event.region.as_str().into()];
                let event =
                    Event { time: Some(event.ts), scores: posteriors(&event.scores), segments, version, truth: None };
                run.offer(0, &event).unwrap();
            }
            run.commit(0);
            run.crash();
        }
    }

    /// The latest record of each window, from before the upgrade and after. No revision may be skipped or repeated.
    fn windows_after(&self, run: &Simulation) -> BTreeMap<WindowKey, Value> {
        let mut latest = by_key(&self.windows);
        for record in &run.windows {
            let record = serde_json::to_value(&**record).unwrap();
            let next = latest.get(&key(&record)).map_or(0, |last| last["revision"].as_u64().unwrap() + 1);
            assert_eq!(record["revision"], next, "{:?}", key(&record));
            latest.insert(key(&record), record);
        }
        latest
    }

    /// Asserts that every shift that was firing has been resolved, once, under its id and segment.
    /// Returns the directions of the shifts that fired since.
    fn assert_shifts_resolved(&self, run: &Simulation) -> Vec<Value> {
        let records: Vec<Value> = run.shifts.iter().map(|shift| serde_json::to_value(shift).unwrap()).collect();
        let firing: Vec<&Value> = self.shifts.iter().filter(|shift| shift["state"] == "firing").collect();
        assert!(firing.len() >= 3, "the whole stream and its segments have shifts");
        for old in &firing {
            let own = records.iter().filter(|new| new["id"] == old["id"]);
            let own: Vec<Value> = own.map(|new| json!([new["state"], new["segment"], new["began"]])).collect();
            assert_eq!(own, [json!(["resolved", old["segment"], old["began"]])], "{}", old["id"]);
        }
        records.iter().filter(|record| record["state"] == "firing").map(|record| record["direction"].clone()).collect()
    }
}

/// The window, the start, and the region if it is a segment's.
type WindowKey = (String, String, Option<String>);

fn key(record: &Value) -> WindowKey {
    let text = |value: &Value| value.as_str().map(String::from);
    (text(&record["window"]).unwrap(), text(&record["start"]).unwrap(), text(&record["segment"]["region"]))
}

fn by_key(records: &[Value]) -> BTreeMap<WindowKey, Value> {
    records.iter().map(|record| (key(record), record.clone())).collect()
}

fn is_learning(run: &Simulation) -> bool {
    run.estimate.board(WALL).series.iter().any(|series| series.status.learning)
}

#[test]
fn windows_baselines_and_shifts_go_on_as_under_the_first_release() {
    for case in PLAIN {
        let golden = Golden::read(case);
        let mut run = golden.restore(case);
        assert!(!is_learning(&run), "{case}");
        run.commit(0);
        assert_eq!((run.windows.len(), run.shifts.len()), (0, 0), "an upgrade alone publishes nothing");

        golden.carry_on(&mut run);
        assert!(!is_learning(&run), "{case}");
        assert_eq!(golden.assert_shifts_resolved(&run), [""; 0], "{case}: an upgrade raises no alert");

        let found = golden.windows_after(&run);
        let expected = by_key(&golden.later.windows);
        assert!(found.keys().eq(expected.keys()), "{case}");
        for (found, expected) in found.values().zip(expected.values()) {
            assert_eq!(found.get("audited"), expected.get("audited"));
            for field in ["/end", "/events", "/estimates/cc", "/estimates/pcc", "/estimates/sld"] {
                assert_close(&json!(found.pointer(field)), &json!(expected.pointer(field)), 1e-6);
            }
        }
    }
}

#[test]
fn the_checkpoint_the_notes_and_the_audit_labels_are_kept() {
    let golden = Golden::read("two");
    let setup = golden.setup();
    let checkpoint = Checkpoint::from_stored(stored::decode(&bytes(&golden.control["checkpoint"])).unwrap());
    assert_eq!((checkpoint.setup_id, checkpoint.position, checkpoint.has_state), (setup.id, golden.position, true));

    let note = Note::decode(&golden.offsets["ingest"].1).unwrap().unwrap();
    assert_eq!((note.setup_id, note.clock.time), (setup.id, Some(at("2024-01-09T07:59:45Z"))));
    assert_eq!(Note::decode(&note.encode()).unwrap().unwrap().clock.time, note.clock.time);
    assert_eq!(Note::decode(r#"{"version": 200}"#).unwrap_err(), Unreadable::Newer(200));
    assert!(Note::decode("").unwrap().is_none());

    assert_eq!(golden.restore("two").estimate.board(WALL).audit_error.values.len(), 2);
}

#[test]
fn a_monitor_keeps_the_origin_that_it_began_with() {
    let run = Golden::read("two").restore("two");
    let singapore_hour = run.plan.pane(at("2024-01-09T10:00:00+08:00"));
    assert_eq!(singapore_hour.start, at("2024-01-09T09:30:00+08:00"));
}

#[test]
fn series_whose_names_become_equal_are_merged() {
    let golden = Golden::read("renamed");
    let mut run = golden.restore("renamed");
    run.commit(0);
    run.crash();
    assert!(!is_learning(&run));
    let board = run.estimate.board(WALL);
    let names: Vec<String> = board.series.iter().map(|each| each.series.to_string()).collect();
    assert_eq!(names, ["all", "region=_missing", "region=caf\u{e9}", "region=us"]);
    let firing: Vec<usize> = board.series.iter().map(|each| each.status.firing.len()).collect();
    assert_eq!(firing, [1, 0, 1, 1]);
    // The decomposed spelling had more events, so its shift goes on, and the other's ends at once.
    let ended: Vec<String> = run.shifts.iter().map(|shift| shift.id()).collect();
    assert_eq!(ended, ["renamed/region=caf%C3%A9/b/2024-01-09T03:00:00Z"]);
    for (_, value) in run.stored.iter().filter(|(key, _)| *key != "seal#0") {
        let series = match Entry::decode(value).unwrap() {
            Entry::Series(record) => Series::from_stored(record.series),
            Entry::Pane(record) => Series::from_stored(record.series),
            _ => continue,
        };
        assert!(names.contains(&series.to_string()), "{series} is still stored");
    }

    golden.carry_on(&mut run);
    assert_eq!(golden.assert_shifts_resolved(&run), ["up"], "as under the first release, in the thinnest segment");
    let mut expected: BTreeMap<WindowKey, u64> = BTreeMap::new();
    for record in &golden.later.windows {
        let (window, start, region) = key(record);
        let region = region.map(|region| match &*canonical(&region) {
            "" => MISSING.to_owned(),
            region => region.to_owned(),
        });
        *expected.entry((window, start, region)).or_default() += record["events"].as_u64().unwrap();
    }
    // The last event before the upgrade was at 05:59, and `revise_for` is three hours.
    expected.retain(|(_, start, _), _| start.as_str() >= "2024-01-09T02:00:00Z");
    let found = golden.windows_after(&run);
    assert!(expected.len() > 100);
    for (key, events) in expected {
        assert_eq!(found[&key]["events"], events, "{key:?}");
    }
}

#[test]
fn a_poisoned_state_heals() {
    let golden = Golden::read("poisoned");
    let hour = |start: &str| ("1h".to_owned(), start.to_owned(), None);
    let bad_hours = ["2024-01-09T04:00:00Z", "2024-01-09T07:00:00Z"];
    let last_hour = hour("2024-01-09T22:00:00Z");
    let old = by_key(&golden.later.windows);
    assert_eq!(old[&last_hour]["trend"]["c"], 0.33333333, "the first release stayed stuck");

    let mut run = golden.restore("poisoned");
    golden.carry_on(&mut run);
    // Trackers that were beyond repair learn anew in the middle of the surge, so its end may fire.
    golden.assert_shifts_resolved(&run);
    let found = golden.windows_after(&run);
    assert!(found.keys().eq(old.keys()));
    assert!(found.iter().all(|(key, record)| record["events"] == old[key]["events"]));

    for start in bad_hours {
        let [a, b, c] = golden.means[start][..] else { panic!("there are three classes") };
        assert_close(&found[&hour(start)]["estimates"]["pcc"], &json!({"a": a, "b": b, "c": c}), 1e-6);
        // The true share is 0.7.
        assert_close(&found[&hour(start)]["trend"]["c"], &json!(0.7), 0.1);
    }
    // The true share is 0.15.
    assert_close(&found[&last_hour]["trend"]["c"], &json!(0.15), 0.06);
    for record in &run.windows {
        let estimate = &record.estimate;
        assert!(estimate.lower.iter().zip(&estimate.upper).all(|(lower, upper)| lower < upper), "{}", record.key());
    }
    let error = run.estimate.board(WALL).audit_error.values;
    assert!(error.len() == 3 && error.iter().all(|error| error.abs() < 0.2), "{error:?}");
}
