//! The detectors and the gauges see a source that is late, and revisions never make a window worse.

use std::sync::Arc;

use crate::engine::board::SeriesBoard;
use crate::engine::plan::MonitorPlan;
use crate::engine::replay::Replay;
use crate::model::record::{Flag, ShiftState};
use crate::model::series::Series;
use crate::model::time::{DAY, HOUR, MINUTE, Millis, SECOND};
use crate::quantify::models::{Model, Models};
use crate::quantify::reference::sampling::{Random, seeded};
use rand::RngExt;
use serde_json::json;

use super::simulation::{Logged, Simulation};
use super::support::{assert_close, classes, monitor, reference, scores};

/// 2027-01-02T10:00:00Z.
const T: Millis = 1_798_884_000_000;
const TICK: Millis = 10 * SECOND;
const SURGE: Millis = T + 80 * MINUTE;

/// A region's producer.
struct Source {
    region: &'static str,
    /// Events in each tick.
    events: Millis,
    delay: Millis,
    /// Its share of the second class from `SURGE` on. Before, it is 10 %.
    surge: f64,
}

const PROMPT: Source = Source { region: "us", events: 100, delay: 0, surge: 0.1 };
const LATE: Source = Source { region: "eu", events: 50, delay: 5 * MINUTE, surge: 0.6 };

impl Source {
    /// What it sends in the tick that begins at a wall time.
    fn tick(&self, wall: Millis, random: &mut Random) -> Vec<Logged> {
        let event = |number| {
            let time = wall - self.delay + TICK * number / self.events;
            let label = random.random_bool(if time < SURGE { 0.1 } else { self.surge });
            Logged { scores: scores(2, label.into(), random), segments: vec![self.region.into()], ..Logged::at(time) }
        };
        (0..self.events).map(event).filter(|event| event.time >= T).collect()
    }
}

/// Appends one tick of the sources, mixed in the order in which they were sent.
fn produce(run: &mut Simulation, sources: &[Source], wall: Millis, random: &mut Random) {
    let mut sent = Vec::new();
    for source in sources {
        sent.extend(source.tick(wall, random).into_iter().map(|event| (event.time + source.delay, event)));
    }
    sent.sort_by_key(|(at, _)| *at);
    for (_, event) in sent {
        run.append(random.random_range(0..run.partitions()), [event]);
    }
}

fn live(run: &mut Simulation, sources: &[Source], until: Millis) {
    let mut random = seeded(run.wall as u64);
    while run.wall < until {
        produce(run, sources, run.wall, &mut random);
        run.tick(TICK);
        if run.wall % (17 * MINUTE) == 0 {
            run.crash();
            run.crash_ingest(0);
        }
    }
}

fn regions() -> Simulation {
    Simulation::new("segments = ['region']", 2, 2, T)
}

fn board_of(run: &Simulation, series: &str) -> SeriesBoard {
    run.estimate.board(run.wall).series.into_iter().find(|board| board.series.to_string() == series).unwrap()
}

/// The series of the shifts that have fired. Each must be the surge, found within three minutes of event time.
fn fired(run: &Simulation) -> Vec<String> {
    let firing = run.shifts.iter().filter(|record| record.shift.state == ShiftState::Firing);
    let mut series = Vec::new();
    for record in firing {
        assert!((SURGE..=SURGE + 3 * MINUTE).contains(&record.shift.detected), "{}", record.id());
        series.push(record.series.to_string());
    }
    series.sort();
    series
}

#[test]
fn a_steadily_late_source_gets_its_alerts_its_trend_and_its_gauges() {
    let mut run = regions();
    live(&mut run, &[PROMPT, LATE], SURGE);
    let missed_while_learning = run.estimate.board(run.wall).totals.missed_detectors;
    live(&mut run, &[PROMPT, LATE], SURGE + 9 * MINUTE);
    assert_eq!(fired(&run), ["all", "region=eu"]);
    live(&mut run, &[PROMPT, LATE], SURGE + 20 * MINUTE);

    let totals = run.estimate.board(run.wall).totals;
    assert_eq!(totals.missed_detectors, missed_while_learning);
    assert!(totals.missed_detectors <= 8 * 300 && totals.reached_detectors > 85 * 900, "{totals:?}");
    assert_eq!(board_of(&run, "region=us").detector_wait, 0);
    for (series, events, share) in [("all", 900, 0.8 / 3.0), ("region=eu", 300, 0.6)] {
        let board = board_of(&run, series);
        assert!((270 * SECOND..6 * MINUTE).contains(&board.detector_wait), "{}", board.detector_wait);
        let shown = board.windows[0].record.clone().unwrap();
        assert_eq!(shown.events, events);
        assert!(run.wall - board.windows[0].end <= 7 * MINUTE);
        assert_eq!(run.latest_records()[&shown.key()].trend, shown.trend);
        assert!((shown.trend[1] - share).abs() < 0.04, "{:?}", shown.trend);
    }
}

#[test]
fn a_late_source_is_not_missed_in_a_backlog() {
    let mut run = regions();
    let mut random = seeded(1);
    for wall in (T..SURGE + 20 * MINUTE).step_by(TICK as usize) {
        produce(&mut run, &[PROMPT, LATE], wall, &mut random);
    }
    run.wall = T + DAY;
    while !run.is_read() {
        for partition in 0..2 {
            run.read(partition, 3_000);
            run.commit(partition);
        }
    }
    let mut replay = Replay::new((*run.plan).clone(), run.models.clone());
    for record in run.records() {
        replay.add(&record.event());
    }
    let replayed: Vec<_> = replay.close(SURGE + 10 * MINUTE).flat_map(|output| output.shifts).collect();
    assert_close(&json!(run.shifts), &json!(replayed), 2e-7);
    assert_eq!(fired(&run)[0], "all");
    assert_eq!(run.estimate.board(run.wall).totals.missed_detectors, 0);
    assert!(board_of(&run, "all").detector_wait > 4 * MINUTE);
}

#[test]
fn the_whole_stream_does_not_wait_for_a_trickle_and_counts_it_as_missed() {
    let sources = [Source { surge: 0.5, ..PROMPT }, Source { events: 1, delay: 30 * MINUTE, surge: 0.1, ..LATE }];
    let mut run = regions();
    live(&mut run, &sources, SURGE + 3 * MINUTE);
    assert_eq!(fired(&run), ["all", "region=us"]);
    assert_eq!(board_of(&run, "all").detector_wait, 0);
    assert!(board_of(&run, "region=eu").detector_wait >= 29 * MINUTE);
    assert_eq!(run.estimate.board(run.wall).totals.missed_detectors, (83 - 30) * 6);
}

#[test]
fn one_flush_of_old_events_starts_no_wait_and_a_wait_ends_with_its_cause() {
    let mut run = regions();
    live(&mut run, &[PROMPT], T + 30 * MINUTE);
    live(&mut run, &[PROMPT, Source { events: 3_000, delay: 20 * MINUTE, ..LATE }], T + 30 * MINUTE + TICK);
    live(&mut run, &[PROMPT], T + 33 * MINUTE);
    assert_eq!(board_of(&run, "all").detector_wait, 0);

    live(&mut run, &[PROMPT, LATE], T + 38 * MINUTE);
    assert!((4 * MINUTE..6 * MINUTE).contains(&board_of(&run, "all").detector_wait));
    live(&mut run, &[PROMPT], T + 90 * MINUTE);
    assert_eq!(board_of(&run, "all").detector_wait, 0);
}

#[test]
fn events_with_a_fast_clock_silence_no_alert_and_no_gauge() {
    for settings in ["", "revise_for = '5m'"] {
        let sources = [Source { surge: 0.5, ..PROMPT }];
        let mut run = Simulation::new(&format!("segments = ['region']\n{settings}"), 2, 1, T);
        live(&mut run, &sources, SURGE - 5 * MINUTE);
        run.append(0, vec![Logged { segments: vec!["us".into()], ..Logged::at(run.wall + 50 * MINUTE) }; 3]);
        run.commit(0);
        live(&mut run, &sources, SURGE + 3 * MINUTE);
        assert_eq!(fired(&run), ["all", "region=us"]);
        assert_eq!(run.tally.rejected, 0);
        let shown = &board_of(&run, "all").windows[0];
        assert_eq!((shown.end, shown.record.as_ref().unwrap().events), (SURGE + 2 * MINUTE, 600));
    }
}

/// References for these model versions.
fn models(run: &Simulation, versions: &[&str]) -> Arc<Models> {
    let monitor = &run.plan.monitor;
    let classes = classes(2);
    let fit = |&version: &&str| (version.into(), Model::fit(Some(reference(2)), monitor, &classes).unwrap().into());
    Arc::new(Models::new(versions.iter().map(fit).collect(), monitor, &classes).unwrap())
}

/// Events of version `v2`, one each 20 s, read half an hour at a time.
fn send_hours(run: &mut Simulation, hours: std::ops::Range<Millis>) {
    for start in (T + hours.start * HOUR..T + hours.end * HOUR).step_by(30 * MINUTE as usize) {
        let times = (start..start + 30 * MINUTE).step_by(20 * SECOND as usize);
        run.append(0, times.map(|time| Logged { version: "v2".into(), ..Logged::at(time) }));
        run.wait(1);
    }
}

#[test]
fn a_reference_that_comes_late_revises_only_the_windows_that_are_whole() {
    // It is away over a restart, or it arrives after 30 hours.
    for (at_first, hours_away) in [(&["v1", "v2"][..], 1), (&["v1"][..], 30)] {
        let mut run = Simulation::new("windows = ['5m', '1h/5m']", 2, 1, T + 10 * DAY);
        run.models = models(&run, at_first);
        run.crash();
        send_hours(&mut run, 0..5);
        run.models = models(&run, &["v1"]);
        run.crash();
        send_hours(&mut run, 5..5 + hours_away);
        run.models = models(&run, &["v1", "v2"]);
        run.estimate.use_models(run.models.clone());
        run.wait(1);

        let end = T + (5 + hours_away) * HOUR;
        for record in run.latest_records().values() {
            let (start, its_end) = record.span.unwrap();
            assert_eq!(record.events as Millis, (its_end - start.max(T)) / (20 * SECOND), "{}", record.key());
            let is_unknown = record.estimate.flags.contains(&Flag::UnknownVersion);
            assert!(!is_unknown || start < end - DAY, "{}", record.key());
        }
    }
}

#[test]
fn a_window_that_leaves_the_settings_and_comes_back_loses_no_events() {
    let restart = |run: &mut Simulation, windows: &str| {
        run.plan = Arc::new(MonitorPlan::new(&monitor(windows), classes(2)).unwrap());
        run.crash();
        run.crash_ingest(0);
    };
    let mut run = Simulation::new("windows = ['5m', '6h']", 2, 1, T + DAY);
    run.send(0, (T + 2 * HOUR..T + 8 * HOUR + 10 * MINUTE).step_by(5 * SECOND as usize));
    run.wait(1);
    restart(&mut run, "windows = ['5m']");
    run.send(0, (T + 8 * HOUR + 10 * MINUTE..T + 8 * HOUR + 30 * MINUTE).step_by(5 * SECOND as usize));
    run.wait(1);
    restart(&mut run, "windows = ['5m', '6h']");
    run.send(0, [T + 8 * HOUR - 1]);
    run.wait(1);
    assert_eq!(run.latest_records()["m/6h/all/2027-01-02T12:00:00Z"].events, 6 * 720);
}

#[test]
fn lost_records_of_a_late_source_are_flagged_in_the_windows_that_they_were_for() {
    let mut run = Simulation::new("segments = ['region']", 2, 1, T);
    live(&mut run, &[PROMPT, LATE], T + 30 * MINUTE);
    let mut random = seeded(1);
    for tick in 0..12 {
        produce(&mut run, &[PROMPT, LATE], T + 30 * MINUTE + tick * TICK, &mut random);
    }
    run.lose(0, 12 * (PROMPT.events + LATE.events));
    run.wall = T + 32 * MINUTE;
    live(&mut run, &[PROMPT, LATE], T + 50 * MINUTE);

    let full = (MINUTE / TICK * (PROMPT.events + LATE.events)) as u64;
    let settled = run
        .latest_records()
        .into_values()
        .filter(|record| record.series == Series::All && record.span.unwrap().1 <= T + 44 * MINUTE);
    let short: Vec<_> = settled.filter(|record| record.events < full).collect();
    assert_eq!(short.len(), 4);
    assert!(short.iter().all(|record| record.estimate.flags.contains(&Flag::Incomplete)));
}
