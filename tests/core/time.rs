//! Event time, windows and idleness, in simulated time.

use crate::model::event::Event;
use crate::model::rejection::Reason;
use crate::model::time::{DAY, HOUR, MINUTE, Millis, SECOND, TimeFormat, TimeReader};

use super::simulation::Simulation;
use super::support::{at, posteriors};

/// 2027-01-02T10:00:00Z.
const T: Millis = 1_798_884_000_000;

fn seconds(from: Millis, to: Millis) -> impl Iterator<Item = Millis> {
    (from..to).step_by(SECOND as usize)
}

fn offer(run: &mut Simulation, time: Millis) -> Result<(), Reason> {
    run.offer(0, &Event { time: Some(time), scores: posteriors(&[0.7, 0.3]), ..Event::default() })
}

#[test]
fn a_window_waits_for_its_lateness_and_no_longer() {
    let mut run = Simulation::new("", 2, 1, T + DAY);
    run.send(0, seconds(T, T + 70 * SECOND));
    run.wait(1);
    assert_eq!(run.published(), []);
    run.send(0, [T + 70 * SECOND]);
    run.wait(1);
    assert_eq!(run.published(), [(T, 0, 60)]);
}

#[test]
fn the_last_windows_are_published_when_the_stream_goes_quiet() {
    let mut run = Simulation::new("", 2, 1, T + 90 * SECOND);
    run.send(0, seconds(T, T + 90 * SECOND));
    run.wait(39);
    assert_eq!(run.published(), [(T, 0, 60)]);
    run.wait(1);
    assert_eq!(run.published(), [(T, 0, 60), (T + MINUTE, 0, 30)]);
}

#[test]
fn a_partition_that_is_never_written_to_holds_nothing_open() {
    let mut run = Simulation::new("", 2, 2, T);
    for _ in 0..71 {
        run.send(0, [run.wall]);
        run.wait(1);
    }
    assert_eq!(run.published(), [(T, 0, 60)]);
}

#[test]
fn silence_is_not_idleness() {
    let mut run = Simulation::new("", 2, 2, T + DAY);
    run.send(0, seconds(T, T + 5 * MINUTE));
    run.broker_is_up = false;
    run.wait(100);
    (run.broker_is_up, run.unread[1]) = (true, 1);
    run.wait(100);
    assert_eq!(run.published(), []);
    run.unread[1] = 0;
    run.wait(1);
    assert_eq!(run.published().len(), 5);
}

#[test]
fn a_backlog_read_faster_on_one_partition_makes_no_event_late() {
    let mut run = Simulation::new("windows = ['1h']", 2, 2, T + 10 * DAY);
    run.send(0, (T..T + DAY).step_by(MINUTE as usize));
    run.unread[1] = 1;
    for hour in 0..24 {
        run.wait(5);
        run.send(1, (T + hour * HOUR..T + (hour + 1) * HOUR).step_by(MINUTE as usize));
    }
    run.unread[1] = 0;
    run.wait(31);
    assert_eq!(run.published(), (0..24).map(|hour| (T + hour * HOUR, 0, 120)).collect::<Vec<_>>());
}

#[test]
fn one_event_stamped_far_ahead_closes_nothing_and_loses_nothing() {
    for outlier_at in [0, 20] {
        let mut run = Simulation::new("", 2, 1, T + 10 * DAY);
        run.send(0, seconds(T, T + outlier_at * SECOND).chain([T + 5 * DAY]));
        run.wait(1);
        run.send(0, seconds(T + outlier_at * SECOND, T + MINUTE));
        run.wait(1);
        assert_eq!(run.published(), []);
        run.wait(30);
        assert_eq!(run.published(), [(T, 0, 60), (T + 5 * DAY, 0, 1)]);
    }
}

#[test]
fn an_event_ahead_of_the_wall_clock_is_refused() {
    let mut run = Simulation::new("", 2, 1, T);
    assert_eq!([T + HOUR, T + HOUR + 1].map(|time| offer(&mut run, time)), [Ok(()), Err(Reason::Future)]);
}

#[test]
fn a_late_event_revises_its_windows_until_it_is_too_late() {
    let mut run = Simulation::new("windows = ['2m/1m']\nrevise_for = '5m'", 2, 1, T + DAY);
    run.send(0, seconds(T, T + 6 * MINUTE + 10 * SECOND));
    run.wait(1);
    let before = run.windows.len();
    run.send(0, [T + 30 * SECOND]);
    run.wait(1);
    assert_eq!(run.published()[before..], [(T - MINUTE, 1, 61), (T, 1, 121)]);
    // It takes most of the recent records to seal a pane.
    run.send(0, [T + 6 * MINUTE + 10 * SECOND; 100]);
    run.wait(1);
    assert_eq!(offer(&mut run, T + 59 * SECOND), Ok(()));
    run.send(0, [T + 6 * MINUTE + 10 * SECOND; 160]);
    // That late event may be the start of a backfill, which keeps its pane open for two minutes more.
    run.wait(121);
    assert_eq!([T + 59 * SECOND, T + MINUTE].map(|time| offer(&mut run, time)), [Err(Reason::TooLate), Ok(())]);
}

#[test]
fn the_backlog_of_a_long_outage_upstream_is_published_once_and_tracked() {
    let mut run = Simulation::new("", 2, 2, T + MINUTE);
    (0..2).for_each(|partition| run.send(partition, seconds(T, T + MINUTE)));
    run.wall += DAY;
    run.wait(2);
    // One partition's backlog comes well before the other's.
    for partition in 0..2 {
        run.send(partition, seconds(T + MINUTE, T + 3 * HOUR));
        run.wait(10);
    }
    run.wait(31);
    assert_eq!(run.published(), (0..180).map(|minute| (T + minute * MINUTE, 0, 120)).collect::<Vec<_>>());
    assert_eq!(run.estimate.board(run.wall).frontier, Some(T + 3 * HOUR - SECOND));
}

#[test]
fn epochs_of_any_unit_and_texts_give_the_same_instant() {
    let reader = TimeReader::new(TimeFormat::Auto, jiff::tz::TimeZone::get("Europe/Berlin").unwrap());
    for scale in [1, 1_000, 1_000_000, 1_000_000_000] {
        assert_eq!(reader.integer(T / 1_000 * scale), Ok(T));
    }
    assert_eq!(reader.number(1_798_884_000.123), Ok(T + 123));
    let spellings = [
        "2027-01-02T10:00:00Z",
        "2027-01-02 15:30:00+05:30",
        "2027-01-02 11:00:00",
        "2027-01-02 10:00:00 UTC",
        "1798884000",
        "02.01.2027 11:00",
        "2027/01/02 11:00:00",
        "Jan 2, 2027 11:00 AM",
        "Sat, 02 Jan 2027 10:00:00 GMT",
    ];
    spellings.iter().for_each(|text| assert_eq!(reader.text(text.as_bytes()), Ok(T), "{text}"));
    for impossible in
        ["0", "-5", "45000.5", "20270102", "9999-01-01T00:00:00Z", "2027-02-30", "01/02/2027 10:00", "soon"]
    {
        assert!(reader.text(impossible.as_bytes()).is_err(), "{impossible}");
    }
}

#[test]
fn days_start_at_local_midnight_on_short_and_long_days_too() {
    for (midnight, hours) in [("2026-03-08T05:00:00Z", 23), ("2026-11-01T04:00:00Z", 25)] {
        let (mut run, start) =
            (Simulation::new("windows = ['1d']\ntimezone = 'America/New_York'", 2, 1, T), at(midnight));
        run.send(0, (start..start + (hours + 24) * HOUR).step_by(HOUR as usize));
        run.wait(31);
        assert_eq!(run.published(), [(start, 0, hours as u64), (start + hours * HOUR, 0, 24)]);
    }
}

#[test]
fn weeks_start_on_monday_and_months_on_the_first() {
    let mut run = Simulation::new("windows = ['1w', '1mo']", 2, 1, T);
    run.send(0, [at("2024-02-29T23:59:59Z")]);
    run.wait(31);
    let spans: Vec<_> = run.windows.iter().map(|record| record.span.unwrap()).collect();
    assert_eq!(
        spans,
        [(at("2024-02-01T00:00Z"), at("2024-03-01T00:00Z")), (at("2024-02-26T00:00Z"), at("2024-03-04T00:00Z"))]
    );
}

#[test]
fn every_event_is_in_every_window_that_covers_it_when_the_slide_does_not_divide_the_size() {
    let mut run = Simulation::new("windows = ['7m/3m']", 2, 1, T + DAY);
    let times: Vec<Millis> = (T..T + HOUR).step_by(7_001).collect();
    run.send(0, times.clone());
    run.wait(31);
    let count = |start: Millis| times.iter().filter(|time| (start..start + 7 * MINUTE).contains(time)).count() as u64;
    let starts = (T - 6 * MINUTE..T + HOUR).step_by(3 * MINUTE as usize);
    assert_eq!(run.published(), starts.map(|start| (start, 0, count(start))).collect::<Vec<_>>());
}

#[test]
fn a_window_without_events_shows_as_empty() {
    let mut run = Simulation::new("", 2, 1, T + MINUTE);
    run.send(0, seconds(T, T + MINUTE));
    let newest = |run: &Simulation| {
        let newest = run.estimate.board(run.wall).series[0].windows[0].clone();
        (newest.end, newest.record.map(|record| record.events))
    };
    run.wait(40);
    assert_eq!(newest(&run), (T + MINUTE, Some(60)));
    run.wait(60);
    assert_eq!((newest(&run), run.windows.len()), ((T + 2 * MINUTE, None), 1));
}

#[test]
fn only_partitions_that_lead_are_paused_and_only_while_much_is_waiting() {
    let mut run = Simulation::new("memory = '2MiB'", 2, 2, T + 100 * DAY);
    let is_ahead = |run: &Simulation| [0, 1].map(|partition| run.is_paused(partition));
    run.unread = vec![1, 1];
    run.send(0, seconds(T, T + MINUTE));
    run.send(1, (T..T + DAY / 4).step_by(MINUTE as usize));
    run.wait(1);
    assert_eq!(is_ahead(&run), [false, false]);
    run.send(1, (T + DAY / 4..T + 4 * DAY).step_by(MINUTE as usize));
    run.wait(1);
    assert_eq!(is_ahead(&run), [false, true]);
    run.send(0, (T + MINUTE..T + 3 * DAY).step_by(4 * MINUTE as usize));
    run.wait(1);
    assert_eq!(is_ahead(&run), [false, false]);
}

#[test]
fn fixed_windows_begin_at_midnight_of_the_present_standard_time() {
    let midnights = [
        ("Asia/Singapore", "2027-01-02T00:00:00+08:00"),
        ("Asia/Kathmandu", "2027-01-02T00:00:00+05:45"),
        ("Pacific/Kiritimati", "2027-01-02T00:00:00+14:00"),
        ("Europe/London", "2027-01-02T00:00:00Z"),
        ("Europe/Dublin", "2027-01-02T00:00:00Z"),
        // These have the standard time of 1970. Hobart began that year in summer time, and its windows stay there.
        ("America/New_York", "2027-01-02T00:00:00-05:00"),
        ("Australia/Sydney", "2027-01-02T00:00:00+10:00"),
        ("Australia/Hobart", "2027-01-02T00:00:00+11:00"),
        ("+05:30", "2027-01-02T00:00:00+05:30"),
    ];
    for (zone, midnight) in midnights {
        let midnight = at(midnight);
        let mut run =
            Simulation::new(&format!("windows = ['1h', '6h', '24h']\ntimezone = '{zone}'"), 2, 1, T + 2 * DAY);
        run.send(0, [midnight + MINUTE]);
        run.wait(31);
        assert_eq!(run.published(), [(midnight, 0, 1); 3], "{zone}");
    }
}
