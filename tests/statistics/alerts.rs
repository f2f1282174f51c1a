//! When shifts fire, what they say, and how they end.

use crate::support::{Classifier, Files, HOUR, Row, mean, minute, timed};

/// The pane at which streams change. A baseline has been learned by then.
const CHANGE: usize = 120;

/// A reference, and a stream of two classes with a pane in each minute.
fn stream(seed: u64, panes: usize, events: usize, rate: impl Fn(usize) -> f64) -> Files {
    let mut classifier = Classifier::new(seed);
    Files::new(&classifier.reference(2, 5_000), &classifier.panes(panes, events, rate))
}

fn step(from: f64, to: f64) -> impl Fn(usize) -> f64 {
    move |pane| if pane < CHANGE { from } else { to }
}

#[test]
fn a_steady_stream_keeps_to_the_budget_of_false_alarms() {
    for (seed, shares) in (0..).zip([&[0.7, 0.3][..], &[0.97, 0.03], &[0.5, 0.3, 0.2]]) {
        let mut classifier = Classifier::new(seed);
        let reference = classifier.reference(shares.len(), 5_000);
        let panes: Vec<_> = (0..1_440).map(|_| classifier.rows(shares, 100)).collect();
        let files = Files::new(&reference, &panes);
        assert_eq!(files.replay("").story(), [""; 0], "{shares:?}");

        // A given baseline has no learning to hide behind. A day allows four alarms on average, and eight by chance.
        let baseline = shares.iter().map(f64::to_string).collect::<Vec<_>>().join(",");
        let eager = files.replay(&format!("--baseline {baseline} --false-alarm-every 6h"));
        assert!(eager.fired().len() <= 8, "{shares:?}: {:?}", eager.story());
    }
}

#[test]
fn thin_panes_of_a_rare_class_and_a_weak_classifier_raise_no_alert() {
    for (seed, shares) in (30..).zip([&[0.98, 0.02][..], &[0.65, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05]]) {
        let mut classifier = Classifier::new(seed);
        classifier.apart = 1.4;
        let reference = classifier.rows(shares, 10_000);
        let panes: Vec<_> = (0..4_000).map(|_| classifier.rows(shares, 60)).collect();
        assert_eq!(Files::new(&reference, &panes).replay("").story(), [""; 0], "{shares:?}");
    }
}

#[test]
fn a_step_fires_soon_and_says_what_moved() {
    // From, to, and the longest mean delay in panes of 500 events.
    for (from, to, slowest) in [(0.2, 0.4, 2.0), (0.2, 0.25, 10.0), (0.5, 0.4, 4.0), (0.02, 0.06, 6.0)] {
        let delay = |seed| {
            let replay = stream(seed, CHANGE + 25, 500, step(from, to)).replay("");
            let direction = if to > from { "up" } else { "down" };
            assert_eq!(replay.story(), [format!("firing prior b {direction}")], "{from} to {to}");

            let shift = &replay.shifts[0];
            let said = ["from", "to"].map(|field| shift[field].as_f64().unwrap());
            assert!((said[0] - from).abs() < 0.015 && (said[1] - to).abs() < 0.06, "{shift}");
            assert!((minute(shift, "began") - CHANGE as i64).abs() <= 10, "{shift}");
            assert!(minute(shift, "detected") > CHANGE as i64, "{shift}");
            (minute(shift, "detected") - CHANGE as i64) as f64
        };
        let delay = mean((0..3).map(delay));
        println!("{from} to {to}: {delay:.1} panes");
        assert!(delay <= slowest, "{from} to {to}");
    }
}

#[test]
fn among_several_classes_the_one_that_rose_is_named() {
    let mut classifier = Classifier::new(4);
    let reference = classifier.reference(4, 1_000);
    let shares = |pane| if pane < CHANGE { [0.4, 0.3, 0.1, 0.2] } else { [0.32, 0.24, 0.28, 0.16] };
    let panes: Vec<_> = (0..CHANGE + 10).map(|pane| classifier.rows(&shares(pane), 500)).collect();
    assert_eq!(Files::new(&reference, &panes).replay("").story(), ["firing prior c up"]);
}

#[test]
fn the_trend_is_smoother_than_the_windows_and_follows_a_step() {
    let replay = stream(5, CHANGE + 20, 500, step(0.2, 0.4)).replay("");
    let error = |field, panes: std::ops::Range<usize>, rate: f64| {
        mean(replay.windows[panes].iter().map(|window| (window.share(field, 1) - rate).abs()))
    };
    assert!(error("trend", 30..CHANGE, 0.2) < 0.6 * error("prevalence", 30..CHANGE, 0.2));
    assert!(error("trend", CHANGE + 2..CHANGE + 20, 0.4) < 0.025);
}

#[test]
fn a_change_of_min_effect_fires_and_one_under_half_of_it_does_not() {
    // The share moves from 0.2 to this, and whether each setting then fires.
    for (to, fires) in [(0.24, [true, false, false]), (0.31, [true, true, true])] {
        let files = stream(6, CHANGE + 60, 1_000, step(0.2, to));
        for (min_effect, fires) in ["auto", "0.1", "50%"].into_iter().zip(fires) {
            let replay = files.replay(&format!("--min-effect {min_effect}"));
            assert_eq!(replay.fired().len(), usize::from(fires), "to {to} with {min_effect}");
        }
    }
}

#[test]
fn a_shift_resolves_when_it_ends_and_is_adopted_when_it_lasts() {
    let passing = stream(7, CHANGE + 60, 500, |pane| if (CHANGE..CHANGE + 20).contains(&pane) { 0.4 } else { 0.2 });
    let replay = passing.replay("");
    assert_eq!(replay.story(), ["firing prior b up", "resolved prior b up"]);
    assert_eq!(replay.shifts[0]["id"].as_str().unwrap(), replay.shifts[1]["id"].as_str().unwrap());
    assert!((21..=35).contains(&(minute(&replay.shifts[1], "ended") - CHANGE as i64)), "{}", replay.shifts[1]);

    // After adoption, the old level is a shift of its own.
    let lasting = stream(8, CHANGE + 160, 500, |pane| if (CHANGE..CHANGE + 130).contains(&pane) { 0.4 } else { 0.2 });
    assert_eq!(lasting.replay("--adopt-after never").story(), ["firing prior b up", "resolved prior b up"]);
    let replay = lasting.replay("--adopt-after 1h");
    assert_eq!(replay.story(), ["firing prior b up", "adopted prior b up", "firing prior b down"]);
    assert!((60..=70).contains(&(minute(&replay.shifts[1], "ended") - CHANGE as i64)), "{}", replay.shifts[1]);
}

#[test]
fn a_season_expects_the_daily_cycle_and_finds_a_night_that_looks_like_day() {
    const ODD_NIGHT: usize = 9 * 24;
    let is_high = |hour: usize| (8..20).contains(&(hour % 24)) || (ODD_NIGHT..ODD_NIGHT + 6).contains(&hour);
    let mut classifier = Classifier::new(9);
    let reference = classifier.reference(2, 5_000);
    let panes = classifier.panes(10 * 24, 1_000, |hour| if is_high(hour) { 0.35 } else { 0.1 });
    let replay = Files::of_events(&reference, &timed(&panes, HOUR)).replay("--window 1h --season 1d");
    assert_eq!(replay.story(), ["firing prior b up", "resolved prior b up"]);
    assert!((1..=3).contains(&(minute(&replay.shifts[0], "detected") / 60 - ODD_NIGHT as i64)));
}

#[test]
fn a_step_that_is_adopted_under_a_season_does_not_fire_again_each_day() {
    let usual = |hour: usize| if (8..20).contains(&(hour % 24)) { 0.3 } else { 0.1 };
    let mut classifier = Classifier::new(12);
    let reference = classifier.reference(2, 5_000);
    let panes = classifier.panes(14 * 24, 2_000, |hour| usual(hour) + if hour < 9 * 24 + 20 { 0.0 } else { 0.1 });
    let replay = Files::of_events(&reference, &timed(&panes, HOUR)).replay("--window 1h --season 1d");
    assert_eq!(replay.story(), ["firing prior b up", "adopted prior b up"]);
}

#[test]
fn the_shifts_of_segments_stay_open_at_the_end_of_a_file() {
    let replay = stream(13, CHANGE + 10, 500, step(0.2, 0.5)).replay("--segment tag");
    assert_eq!(replay.story(), ["firing prior b up"; 2]);
}

#[test]
fn scores_that_no_class_mix_explains_are_a_shift_of_their_own_kind() {
    fn stuck(place: usize, row: Row) -> Row {
        if place.is_multiple_of(5) { Row { scores: vec![0.45, 0.55], ..row } } else { row }
    }
    fn timid(_: usize, row: Row) -> Row {
        Row { scores: row.scores.iter().map(|score| 0.15 + 0.7 * score).collect(), ..row }
    }
    for (seed, fault) in (10..).zip([stuck, timid]) {
        let mut classifier = Classifier::new(seed);
        let reference = classifier.reference(2, 5_000);
        let mut panes = classifier.panes(CHANGE + 50, 500, |_| 0.3);
        for pane in &mut panes[CHANGE..CHANGE + 20] {
            *pane = pane.drain(..).enumerate().map(|(place, row)| fault(place, row)).collect();
        }
        let replay = Files::new(&reference, &panes).replay("");
        assert_eq!(replay.story(), ["firing scores", "resolved scores"]);
        assert!((1..=5).contains(&(minute(&replay.shifts[0], "detected") - CHANGE as i64)));
    }
}
