//! The log decides what counts: wrong stamps, idleness and losses, under any schedule of reading.

use std::collections::BTreeMap;

use crate::engine::batch::Feed;
use crate::model::record::Flag;
use crate::model::rejection::Reason;
use crate::model::series::Series;
use crate::model::time::{DAY, HOUR, MINUTE, Millis, SECOND};
use crate::quantify::reference::sampling::{Random, seeded};
use rand::RngExt;

use super::simulation::{Logged, Simulation, Tally};

/// 2027-01-02T10:00:00Z.
const T: Millis = 1_798_884_000_000;

fn every(gap: Millis, from: Millis, to: Millis) -> impl Iterator<Item = Millis> {
    (from..to).step_by(gap as usize)
}

fn frontier(run: &Simulation) -> Option<Millis> {
    run.estimate.board(run.wall).frontier
}

fn lost(run: &Simulation) -> u64 {
    run.estimate.board(run.wall).totals.lost
}

/// The events of each of the whole stream's windows, by its start.
fn counts(run: &Simulation) -> BTreeMap<Millis, u64> {
    let whole = run.latest_records().into_values().filter(|record| record.series == Series::All);
    whole.map(|record| (record.span.unwrap().0, record.events)).collect()
}

fn count_by_hand(times: impl IntoIterator<Item = Millis>, width: Millis) -> BTreeMap<Millis, u64> {
    let mut counts = BTreeMap::new();
    for time in times {
        *counts.entry(time - time.rem_euclid(width)).or_default() += 1;
    }
    counts
}

/// The keys of the incomplete windows, without the monitor's name and the date.
fn incomplete(run: &Simulation) -> Vec<String> {
    let flagged =
        run.latest_records().into_iter().filter(|(_, record)| record.estimate.flags.contains(&Flag::Incomplete));
    flagged.map(|(key, _)| key[2..].replace("2027-01-02T", "").replace(":00Z", "")).collect()
}

/// One random thing of those that Kafka and the instances may do.
fn stir(run: &mut Simulation, stride: usize, random: &mut Random) {
    let partition = random.random_range(0..run.partitions());
    let instance = random.random_range(0..run.instances.len());
    match random.random_range(0..100) {
        0..40 => run.read(partition, random.random_range(1..=stride)),
        40..65 => run.commit_ingest(instance),
        65..75 => run.absorb(random.random_range(1..10)),
        75..88 => drop(run.step()),
        88..94 => run.wall += random.random_range(0..5 * SECOND),
        94..96 => run.crash_ingest(instance),
        96..98 => run.crash(),
        98 => run.instances[instance].is_alive = false,
        _ => {
            let instances = random.random_range(1..=3);
            run.rebalance(instances, |_| random.random_range(0..instances));
        }
    }
}

/// Reads the logs to their end under a random schedule, and lets the last windows close.
fn read_somehow(run: &mut Simulation, random: &mut Random) {
    let stride = [20, 200, 2_000][random.random_range(0..3)];
    run.control_delay = random.random_range(0..10 * SECOND);
    while !run.is_read() {
        stir(run, stride, random);
    }
    run.rebalance(1, |_| 0);
    for _ in 0..4 {
        run.tick(20 * SECOND);
    }
}

/// A partition's records, each with whether its stamp is right. Up to a fifth are wrong, singly and in runs of up to
/// a hundred, by a fixed or a random amount, early or late.
fn log_with_wrong_stamps(span: Millis, random: &mut Random) -> Vec<(Millis, bool)> {
    let records = [30, 600, 2_500][random.random_range(0..3)];
    let longest_run = [1, 3, 100][random.random_range(0..3)].min(records / 10);
    let fixed_error = [8 * HOUR, 50 * MINUTE, -8 * HOUR, 0][random.random_range(0..4)];
    let mut log = Vec::new();
    let mut until_wrong = 0;
    for record in 0..records {
        let time = T + span * record / records;
        if until_wrong == 0 {
            for _ in 0..longest_run {
                let error = if fixed_error == 0 { random.random_range(-DAY..DAY) } else { fixed_error };
                log.push((time + error, false));
            }
            until_wrong = random.random_range(4 * longest_run..8 * longest_run);
        }
        until_wrong -= 1;
        // Good records are out of order too, by less than `revise_for`.
        log.push((time - random.random_range(0..2 * MINUTE) * Millis::from(record % 7 == 0), true));
    }
    log
}

#[test]
fn every_schedule_of_reading_counts_every_good_event_of_a_log_with_wrong_stamps() {
    for seed in 0..40 {
        let mut random = seeded(seed);
        let span = [HOUR, 12 * HOUR][random.random_range(0..2)];
        let logs: Vec<_> = (0..1 + seed % 3).map(|_| log_with_wrong_stamps(span, &mut random)).collect();
        let settings = "windows = ['10m']\nrevise_for = '5m'\nsegments = ['stamp']\nidle_after = '2s'";
        let mut run = Simulation::new(settings, 2, logs.len(), T + 3 * DAY);
        for (partition, log) in logs.iter().enumerate() {
            let record =
                |&(time, is_good): &(Millis, bool)| Logged { segments: vec![is_good.to_string()], ..Logged::at(time) };
            run.append(partition, log.iter().map(record));
        }
        read_somehow(&mut run, &mut random);

        let good = run.latest_records().into_values().filter(|record| record.series.to_string() == "stamp=true");
        let good: BTreeMap<Millis, u64> = good.map(|record| (record.span.unwrap().0, record.events)).collect();
        let good_times = logs.iter().flatten().filter(|(_, is_good)| *is_good).map(|&(time, _)| time);
        assert_eq!(good, count_by_hand(good_times, 10 * MINUTE), "seed {seed}");

        let Tally { accepted, rejected } = run.tally;
        assert_eq!(accepted + rejected, logs.iter().flatten().count() as u64, "seed {seed}");
        assert_eq!(counts(&run).values().sum::<u64>() + lost(&run), accepted, "seed {seed}");
    }
}

#[test]
fn a_minority_of_wrong_stamps_moves_no_clock() {
    let cases = [(10, 100), (SECOND, 100), (MINUTE, 3), (MINUTE, 7), (HOUR, 3)];
    for (gap, in_a_row) in cases {
        for error in [8 * HOUR, 50 * MINUTE, -DAY] {
            // An error of less than the usual gap cannot be told from the next record.
            if (0..gap).contains(&error) {
                continue;
            }
            let mut run = Simulation::new("", 2, 1, T + 100 * DAY);
            let last = T + 599 * gap;
            run.send(0, every(gap, T, last + 1));
            for record in 0..in_a_row {
                run.append(0, [Logged::at(last + error + record * gap)]);
                run.wait(1);
                assert!(frontier(&run) <= Some(last), "{gap} {error} {record}");
            }
            run.wait(31);
            assert!(frontier(&run) <= Some(last), "{gap} {error}");
            run.send(0, every(gap, last + gap, last + 300 * gap));
            run.wait(1);
            assert!(frontier(&run) >= Some(last + 290 * gap), "{gap} {error}");
        }
    }
}

#[test]
fn no_clock_is_ahead_of_the_wall_clock() {
    let mut run = Simulation::new("", 2, 1, T);
    run.send(0, every(SECOND, T + 40 * MINUTE, T + HOUR));
    run.wait(1);
    assert_eq!((frontier(&run), run.published()), (Some(run.wall), vec![]));
}

#[test]
fn a_sparse_partition_keeps_up_after_a_night_of_silence() {
    for delay in [0, 5 * MINUTE] {
        let mut run = Simulation::new("idle_after = '1d'", 2, 1, T);
        for silence in [0, 12 * HOUR] {
            run.tick(silence);
            for record in 0..20 {
                let time = run.wall - delay;
                run.send(0, [time]);
                run.tick(SECOND);
                if silence > 0 || record >= 8 {
                    assert_eq!(frontier(&run), Some(time));
                }
                run.tick(20 * MINUTE);
            }
        }
    }
}

#[test]
fn idleness_lapses_with_its_owner() {
    for idle_after in ["2s", "30s"] {
        let mut run = Simulation::new(&format!("idle_after = '{idle_after}'"), 2, 2, T + DAY);
        // The first partition stays in use, so the second is idle alone.
        for time in every(SECOND, T, T + MINUTE) {
            run.send(0, [time]);
            run.wait(1);
        }
        assert!(frontier(&run) > Some(T + 50 * SECOND));

        run.instances[1].is_alive = false;
        let backlog = || every(SECOND, T + MINUTE, T + 101 * MINUTE);
        run.append(0, backlog().map(Logged::at));
        run.append(1, backlog().map(Logged::at));
        run.wait(45);
        run.rebalance(1, |_| 0);
        run.wait(62);
        let all = every(SECOND, T, T + MINUTE).chain(backlog()).chain(backlog());
        assert_eq!(counts(&run), count_by_hand(all, MINUTE));
    }
}

#[test]
fn a_backfill_that_is_read_from_the_start_counts_whole() {
    for seed in 0..4 {
        let mut random = seeded(seed);
        let mut times = Vec::new();
        for live in every(5 * SECOND, T, T + 3 * HOUR) {
            times.extend([live, T - DAY + random.random_range(0..2 * HOUR)]);
        }
        let mut run = Simulation::new("windows = ['10m']", 2, 1, T + DAY);
        run.append(0, times.iter().copied().map(Logged::at));
        read_somehow(&mut run, &mut random);
        assert_eq!(counts(&run), count_by_hand(times, 10 * MINUTE), "seed {seed}");
    }
}

#[test]
fn a_backfill_that_is_too_late_is_flagged_and_holds_up_no_live_window() {
    let mut run = Simulation::new("windows = ['1h', '1d']\nsegments = ['s']", 2, 1, T + 5 * HOUR);
    let record = |value: &str, time| Logged { segments: vec![value.into()], ..Logged::at(time) };
    for time in every(10 * SECOND, T, T + 5 * HOUR) {
        run.append(0, [record("x", time), record("y", time)]);
    }
    run.wait(1);
    for time in every(10 * SECOND, T + 5 * HOUR, T + 6 * HOUR + MINUTE) {
        run.append(0, [record("x", time)]);
        run.append(0, vec![record("y", T + HOUR); 5]);
        run.tick(10 * SECOND);
    }
    assert_eq!(run.tally.rejected, 5 * 366);
    assert_eq!(incomplete(&run), ["1h/all/11:00", "1h/s=y/11:00"]);
    assert_eq!(counts(&run)[&(T + 5 * HOUR)], 360);
    assert_eq!(run.windows.iter().map(|record| record.revision).max(), Some(1));

    run.crash();
    run.tick(DAY);
    assert_eq!(incomplete(&run), ["1d/all/00:00", "1d/s=y/00:00", "1h/all/11:00", "1h/s=y/11:00"]);
}

#[test]
fn an_event_whose_pane_is_sealed_between_the_stages_is_lost_and_not_rejected() {
    let mut run = Simulation::new("windows = ['1m', '1h']\nrevise_for = '5m'", 2, 1, T + DAY);
    run.control_delay = MINUTE;
    run.send(0, every(SECOND, T, T + 30 * MINUTE));
    run.wait(1);
    run.send(0, [T + MINUTE]);
    run.commit_ingest(0);
    run.crash();
    run.wait(62);
    assert_eq!((run.tally, lost(&run)), (Tally { accepted: 1_801, rejected: 0 }, 1));
    assert_eq!(incomplete(&run), ["1h/all/10:00", "1m/all/10:01"]);
    assert_eq!(run.offer(0, &Logged::at(T).event()), Err(Reason::TooLate));
}

#[test]
fn the_windows_around_lost_records_are_flagged() {
    let mut run = Simulation::new("", 2, 2, T + DAY);
    for partition in 0..2 {
        run.append(partition, every(SECOND, T, T + 10 * MINUTE).map(Logged::at));
    }
    run.read(0, 150);
    run.lose(0, 120);
    run.commit(0);
    run.crash_ingest(0);
    run.wait(31);
    assert_eq!(incomplete(&run), ["1m/all/10:02", "1m/all/10:03", "1m/all/10:04"]);
    assert_eq!(counts(&run).values().sum::<u64>(), 1_200 - 120);
}

#[test]
fn wrong_stamps_beside_lost_records_do_not_move_the_flags() {
    for (before, after) in [(30 * MINUTE, 0), (-30 * MINUTE, 0), (0, -30 * MINUTE), (0, 30 * MINUTE)] {
        let mut run = Simulation::new("", 2, 1, T + 5 * MINUTE);
        let error = |second: Millis| match second {
            140..150 => before,
            270..280 => after,
            _ => 0,
        };
        run.append(0, (0..300).map(|second| Logged::at(T + second * SECOND + error(second))));
        run.read(0, 150);
        run.lose(0, 120);
        run.wait(31);
        run.send(0, every(SECOND, T + 6 * MINUTE, T + 8 * MINUTE));
        run.wait(200);
        let flagged: Vec<_> = incomplete(&run).into_iter().filter(|key| key != "1m/all/10:05").collect();
        assert_eq!(flagged, ["1m/all/10:02", "1m/all/10:04"], "{before} before, {after} after");
    }
}

#[test]
fn a_topic_that_is_made_again_with_fewer_partitions_goes_on() {
    let mut run = Simulation::new("", 2, 3, T + DAY);
    for partition in 0..3 {
        run.send(partition, every(SECOND, T, T + 150 * SECOND));
    }
    run.wait(1);
    let old_id = run.bookmark(0).topic_id;
    let mut straggler = run.instances.remove(2);

    run.make_topic(1);
    let new_id = run.bookmark(0).topic_id;
    assert_eq!(run.estimate.progress().offsets_in(Feed::Events, new_id).count(), 0);
    run.lose(0, 0);
    run.send(0, every(SECOND, T + 200 * SECOND, T + 5 * MINUTE));
    run.wait(1);
    run.estimate.absorb(straggler.stage.batch(&Default::default(), run.wall));
    run.send(0, every(SECOND, T + 5 * MINUTE, T + 7 * MINUTE));
    run.wait(1);

    assert_eq!(Vec::from_iter(counts(&run).into_values()), [180, 180, 90, 40, 60, 60]);
    assert_eq!(incomplete(&run), ["1m/all/10:02", "1m/all/10:03"]);
    let progress = run.estimate.progress();
    assert_eq!(Vec::from_iter(progress.offsets_in(Feed::Events, new_id)), [(0, 220)]);
    assert_eq!(progress.offsets_in(Feed::Events, old_id).count(), 0);
}

#[test]
fn instances_with_other_settings_show_until_a_rolling_change_is_over() {
    let mut run = Simulation::new("", 2, 2, T);
    let mut disagreements = Vec::new();
    for changed in [None, Some(0), Some(1)] {
        if let Some(instance) = changed {
            run.settings_hashes.insert(instance, 7);
            run.crash_ingest(instance);
        }
        run.wait(31);
        disagreements.push(run.estimate.board(run.wall).settings_disagree);
    }
    assert_eq!(disagreements, [false, true, false]);
}

#[test]
fn a_frontier_that_is_held_shows_with_the_events_that_wait_for_it() {
    let mut run = Simulation::new("", 2, 2, T + DAY);
    for partition in 0..2 {
        run.send(partition, every(SECOND, T, T + 90 * SECOND));
    }
    run.wait(1);
    let stopped_at = run.wall;
    run.instances[1].is_alive = false;
    run.send(0, every(SECOND, T + 90 * SECOND, T + 10 * MINUTE));
    run.wait(100);
    let board = run.estimate.board(run.wall);
    assert_eq!((board.frontier_moved_at, board.unpublished_events), (Some(stopped_at), 540 + 30));
}

#[test]
fn windows_do_not_wait_for_a_trickle_that_is_far_behind_and_its_events_count() {
    // Events of the slow partition for every 200 of the other, and whether the frontier waits for it.
    for (slow, waits) in [(1, false), (5, false), (20, true)] {
        let mut run = Simulation::new("", 2, 2, T);
        let mut sent = Vec::new();
        for wall in every(10 * SECOND, T, T + 20 * MINUTE) {
            run.wall = wall + 10 * SECOND;
            let prompt = every(50, wall, run.wall);
            let behind = every(10 * SECOND / slow, wall, run.wall).map(|time| time - 2 * HOUR);
            for (partition, times) in [prompt.collect::<Vec<_>>(), behind.collect()].into_iter().enumerate() {
                sent.extend(&times);
                run.send(partition, times);
            }
            run.commit(0);
            run.commit(1);
        }
        let board = run.estimate.board(run.wall);
        assert_eq!(board.frontier < Some(T + 19 * MINUTE), waits, "{slow}");
        assert_eq!(board.frontier_held > HOUR, waits, "{slow}");
        run.wait(100);
        assert_eq!(counts(&run), count_by_hand(sent, MINUTE), "{slow}");
    }
}

#[test]
fn events_that_are_all_stamped_ahead_show_as_unpublished() {
    let mut run = Simulation::new("", 2, 1, T);
    run.send(0, every(SECOND, T + 30 * MINUTE, T + 40 * MINUTE));
    run.wait(100);
    assert_eq!((run.windows.len(), run.estimate.board(run.wall).unpublished_events), (0, 600));
}

#[test]
fn stamps_all_over_the_future_of_a_backlog_take_bounded_memory() {
    let mut run = Simulation::new("memory = '32MiB'", 2, 1, T + 1_000 * DAY);
    run.unread[0] = 1;
    let mut records = 0;
    let mut sizes = Vec::new();
    for _ in 0..14 {
        for _ in 0..10_000 {
            let good = T + records;
            run.append(0, [good, good, good, good, T + DAY + records * MINUTE].map(Logged::at));
            records += 1;
        }
        run.read(0, usize::MAX);
        run.commit_ingest(0);
        run.absorb(usize::MAX);
        sizes.push(run.estimate.bytes());
    }
    assert!(sizes.iter().all(|&bytes| bytes < 33 << 20), "{sizes:?}");
    assert!(lost(&run) > 10_000);
    run.estimate.reach(T + 10 * MINUTE, false);
    run.unread[0] = 0;
    run.commit(0);
    assert_eq!(counts(&run).values().sum::<u64>(), 4 * records as u64);
}
