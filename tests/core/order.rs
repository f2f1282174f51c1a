//! A window depends only on the events in it.

use std::collections::BTreeMap;

use crate::engine::replay::Replay;
use crate::model::event::Event;
use crate::model::record::{Flag, ShiftState};
use crate::model::time::{DAY, MINUTE, Millis};
use crate::quantify::reference::sampling::{Random, seeded};
use crate::summary::{Shape, Summary, Total, origin};
use rand::RngExt;
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use super::simulation::Simulation;
use super::support::{assert_close, posteriors, scores};

const T: Millis = 1_798_884_000_000;

struct Item {
    time: Millis,
    scores: Vec<f64>,
    segments: [String; 1],
}

impl Item {
    fn new(time: Millis, classes: usize, label: usize, random: &mut Random) -> Self {
        Self {
            time,
            scores: scores(classes, label, random),
            segments: [["x", "y", "", "a/b"][random.random_range(0..4)].into()],
        }
    }

    fn event(&self) -> Event<'_> {
        Event { time: Some(self.time), scores: posteriors(&self.scores), segments: &self.segments, ..Event::default() }
    }
}

/// Sends the events to random partitions, with commits and crashes at random moments.
fn scatter(run: &mut Simulation, items: &[Item], commit_every: u32, random: &mut Random) {
    for item in items {
        let partition = random.random_range(0..run.partitions());
        run.offer(partition, &item.event()).unwrap();
        if random.random_ratio(1, commit_every) {
            match random.random_range(0..6) {
                0 => run.crash_ingest(partition),
                1 => {
                    run.commit_ingest(partition);
                    run.crash();
                }
                _ => run.commit(partition),
            }
        }
    }
    run.wait(32);
}

/// The windows by key and the shifts, from the events in one batch.
fn replayed(run: &Simulation, items: &[Item]) -> (BTreeMap<String, Value>, Vec<Value>) {
    let mut replay = Replay::new((*run.plan).clone(), run.models.clone());
    for item in items {
        replay.add(&item.event());
    }
    let outputs: Vec<_> = replay.finish().collect();
    let windows = outputs.iter().flat_map(|output| &output.windows).map(|record| (record.key(), json!(**record)));
    (windows.collect(), outputs.iter().flat_map(|output| &output.shifts).map(|shift| json!(shift)).collect())
}

fn assert_same(ours: &BTreeMap<String, Value>, theirs: &BTreeMap<String, Value>, fields: &[&str]) {
    assert_eq!(ours.keys().collect::<Vec<_>>(), theirs.keys().collect::<Vec<_>>());
    for (key, field) in ours.keys().flat_map(|key| fields.iter().map(move |field| (key, field))) {
        // Only the whole stream has gaps, and only with two segments or more.
        if *field == "gaps" && theirs[key].get(field).is_none() {
            assert_eq!(ours[key].get(field), None);
            continue;
        }
        assert_close(&ours[key][field], &theirs[key][field], 2e-7);
    }
}

#[test]
fn order_partitioning_batches_and_crashes_change_no_window() {
    for seed in 0..12 {
        let (mut random, classes) = (seeded(seed), [2, 3, 5][seed as usize % 3]);
        let mut item = |_| {
            Item::new(T + random.random_range(0..12 * MINUTE), classes, random.random_range(0..classes), &mut random)
        };
        let mut items: Vec<Item> = (0..500).map(&mut item).collect();
        let mut run =
            Simulation::new("windows = ['2m', '5m/3m']\nsegments = ['s']", classes, 1 + seed as usize % 4, T + DAY);
        let (expected, _) = replayed(&run, &items);
        items.shuffle(&mut random);
        scatter(&mut run, &items, 60, &mut random);
        assert_same(&run.latest(), &expected, &["events"]);
        // `auto` also reads what the trackers had learned, which lacks the events that came late.
        for (key, record) in run.latest() {
            for method in ["cc", "pcc", "acc", "pacc", "sld"] {
                assert_close(&record["estimates"][method], &expected[&key]["estimates"][method], 2e-7);
            }
        }

        // Against counting by hand.
        for record in run.latest().values().filter(|record| record["segment"] == json!({})) {
            let span = ["start", "end"].map(|edge| super::support::at(record[edge].as_str().unwrap()));
            let inside: Vec<_> = items.iter().filter(|item| (span[0]..span[1]).contains(&item.time)).collect();
            let mean = inside.iter().map(|item| item.scores[0]).sum::<f64>() / inside.len() as f64;
            assert_close(
                &json!([record["events"], record["estimates"]["pcc"]["a"]]),
                &json!([inside.len(), mean]),
                1e-8,
            );
        }
    }
}

#[test]
fn with_nothing_late_all_equals_replay_through_crashes_and_drift() {
    let mut random = seeded(5);
    let rate = |minute| if (70..90).contains(&minute) { 0.6 } else { 0.3 };
    let mut item = |i: i64| Item::new(T + i * MINUTE / 400, 2, random.random_bool(rate(i / 400)).into(), &mut random);
    let mut items: Vec<Item> = (0..120 * 400).map(&mut item).collect();
    for item in items.iter_mut().step_by(20) {
        item.scores = vec![0.5, 0.5];
    }
    let mut run = Simulation::new("segments = ['s']", 2, 3, T + DAY);
    scatter(&mut run, &items, 300, &mut random);
    let (windows, shifts) = replayed(&run, &items);
    assert_same(&run.latest(), &windows, &["events", "estimates", "lower", "upper", "trend", "gaps", "accuracy"]);
    assert_close(&json!(run.shifts), &json!(shifts), 2e-7);

    let whole: Vec<_> =
        run.shifts.iter().filter(|record| record.id().starts_with("m/all/")).map(|record| &record.shift).collect();
    assert_eq!(whole.iter().map(|shift| shift.state).collect::<Vec<_>>(), [ShiftState::Firing, ShiftState::Resolved]);
    let movement = whole[0].movement.unwrap();
    assert_eq!((movement.class, whole[0].began), (1, T + 70 * MINUTE));
    assert!((movement.from - 0.3).abs() < 0.03 && (movement.to - 0.6).abs() < 0.08, "{movement:?}");
}

#[test]
fn the_same_rows_are_sampled_however_summaries_are_merged() {
    let (shape, mut random) = (Shape::Classes(3), seeded(9));
    let rows: Vec<_> = (0..250_000)
        .map(|row| scores(3, usize::from(row % 10 == 0) + usize::from(row % 50 == 0), &mut random))
        .collect();
    let observe = |parts: usize| {
        let mut summaries = vec![Summary::new(shape); parts];
        rows.iter()
            .enumerate()
            .for_each(|(row, scores)| summaries[row % parts].add(shape, posteriors(scores), origin(0, row as i64, 0)));
        let mut whole = Summary::new(shape);
        summaries.iter().rev().for_each(|summary| whole.merge(summary));
        Total::of(shape, &whole).observe().remove(0)
    };
    let (one, many) = (observe(1), observe(7));
    assert!(one.sampled && one.weights.len() < 2 * 65_536);
    assert_eq!((one.weights.len(), &one.means), (many.weights.len(), &many.means));
    assert!(
        (one.scores.sum_axis(ndarray::Axis(1)) - many.scores.sum_axis(ndarray::Axis(1)))
            .iter()
            .all(|gap| gap.abs() < 1e-6)
    );
    assert!((one.scores.dot(&one.weights) / one.events - &one.means).iter().all(|gap| gap.abs() < 1e-6));
}

#[test]
fn over_the_memory_budget_windows_are_sampled_and_counts_stay_exact() {
    let mut random = seeded(2);
    let items: Vec<Item> = (0..30_000).map(|i| Item::new(T + i * 10, 3, (i % 5 % 3) as usize, &mut random)).collect();
    let [exact, thin] = ["", "memory = '128KiB'"].map(|budget| {
        let mut run = Simulation::new(&format!("windows = ['5m']\nsegments = ['s']\n{budget}"), 3, 1, T + DAY);
        scatter(&mut run, &items, 2_000, &mut seeded(3));
        (run.windows[0].clone(), run.estimate.bytes())
    });
    assert!(thin.1 < 140 << 10 && exact.1 > 1 << 20);
    assert_eq!([&exact, &thin].map(|run| run.0.estimate.flags.contains(&Flag::Sampled)), [false, true]);
    let [exact, thin] = [exact, thin].map(|run| json!(*run.0)["estimates"].clone());
    ["cc", "pcc", "acc", "pacc"].iter().for_each(|method| assert_eq!(exact[method], thin[method]));
    assert_close(&exact["auto"], &thin["auto"], 0.01);
}

#[test]
fn values_beyond_max_segments_are_pooled_and_the_whole_stays_exact() {
    let mut run = Simulation::new("segments = ['s']\nmax_segments = 2", 2, 1, T + DAY);
    for value in ["a/b=c", "", "third", "fourth", &"long".repeat(100), ""] {
        run.offer(
            0,
            &Event { time: Some(T), scores: posteriors(&[0.5, 0.5]), segments: &[value.into()], ..Event::default() },
        )
        .unwrap();
    }
    run.wait(31);
    let counts: Vec<_> =
        run.windows.iter().map(|record| (record.key().replace("/2027-01-02T10:00:00Z", ""), record.events)).collect();
    let expected = [("m/1m/all", 6), ("m/1m/s=_missing", 2), ("m/1m/s=_other", 3), ("m/1m/s=a%2Fb%3Dc", 1)];
    assert_eq!(counts, expected.map(|(key, events)| (key.to_owned(), events)));
}
