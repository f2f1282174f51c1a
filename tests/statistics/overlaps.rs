//! No shift hides behind another, and none is announced for giving way to another.

use crate::support::{Classifier, Files, Replay, Row, mean, minute};

/// Panes at which shares change. A baseline has been learned by the first.
const FIRST: usize = 100;
const SECOND: usize = 130;
const END: usize = 160;

/// A stream with these shares before `FIRST`, from then, and from `SECOND`.
fn stream(seed: u64, events: usize, stages: [&[f64]; 3]) -> Files {
    let mut classifier = Classifier::new(seed);
    let reference = classifier.reference(stages[0].len(), 2_000);
    let shares = |pane| stages[usize::from(pane >= FIRST) + usize::from(pane >= SECOND)];
    Files::new(&reference, &(0..END).map(|pane| classifier.rows(shares(pane), events)).collect::<Vec<_>>())
}

fn delay(replay: &Replay, alert: usize, change: usize) -> f64 {
    (minute(replay.fired()[alert], "detected") - change as i64) as f64
}

#[test]
fn a_second_class_or_a_further_rise_fires_nearly_as_soon_as_a_first() {
    let table: [([&[f64]; 3], &str); 2] = [
        ([&[0.8, 0.1, 0.1], &[0.72, 0.18, 0.1], &[0.64, 0.18, 0.18]], "firing prior c up"),
        ([&[0.9, 0.1], &[0.82, 0.18], &[0.71, 0.29]], "firing prior b up"),
    ];
    for (stages, second) in table {
        let replays: Vec<_> = (0..5).map(|seed| stream(seed, 600, stages).replay("")).collect();
        for replay in &replays {
            assert_eq!(replay.story(), ["firing prior b up", second]);
            assert_ne!(replay.shifts[0]["id"], replay.shifts[1]["id"]);
        }
        let delays =
            [(0, FIRST), (1, SECOND)].map(|(alert, at)| mean(replays.iter().map(|each| delay(each, alert, at))));
        assert!(delays[1] <= 1.5 * delays[0], "{second}: {delays:?}");
    }
}

#[test]
fn a_further_rise_is_from_the_first_level_and_a_small_one_is_no_news() {
    let replay = stream(5, 2_000, [&[0.9, 0.1], &[0.7, 0.3], &[0.4, 0.6]]).replay("");
    let said = ["from", "to"].map(|field| replay.shifts[1][field].as_f64().unwrap());
    assert!((said[0] - 0.3).abs() < 0.03 && (said[1] - 0.6).abs() < 0.04, "{said:?}");
    assert_eq!(stream(5, 2_000, [&[0.9, 0.1], &[0.7, 0.3], &[0.65, 0.35]]).replay("").story(), ["firing prior b up"]);
}

#[test]
fn a_class_that_only_gives_way_opens_no_shift() {
    let usual: &[f64] = &[0.7, 0.1, 0.1, 0.1];
    let table: [(&[f64], &[&str]); 5] = [
        (&[0.4, 0.4, 0.1, 0.1], &["firing prior b up"]),
        (&[0.467, 0.4, 0.067, 0.066], &["firing prior b up"]),
        (&[0.7, 0.19, 0.01, 0.1], &["firing prior c down", "firing prior b up"]),
        (&[0.77, 0.01, 0.11, 0.11], &["firing prior b down"]),
        (&[0.35, 0.3, 0.25, 0.1], &["firing prior b up", "firing prior c up"]),
    ];
    for (seed, (shares, story)) in (6..).zip(table) {
        assert_eq!(stream(seed, 2_000, [usual, shares, shares]).replay("").story(), story, "{shares:?}");
    }
}

#[test]
fn each_of_two_shifts_ends_by_itself() {
    let stages: [&[f64]; 3] = [&[0.8, 0.1, 0.1], &[0.45, 0.3, 0.25], &[0.65, 0.1, 0.25]];
    let replay = stream(11, 1_000, stages).replay("--adopt-after 45m");
    assert_eq!(replay.story(), ["firing prior b up", "firing prior c up", "resolved prior b up", "adopted prior c up"]);
}

#[test]
fn a_shift_that_falls_back_part_of_the_way_goes_on() {
    assert_eq!(stream(12, 1_000, [&[0.9, 0.1], &[0.4, 0.6], &[0.82, 0.18]]).replay("").story(), ["firing prior b up"]);
}

#[test]
fn a_surge_resolves_soon_after_it_ends_however_thin_the_stream() {
    for (seed, (events, usual, surge)) in (13..).zip([(40, 0.05, 0.2), (300, 0.005, 0.1), (2_000, 0.3, 0.4)]) {
        let mut classifier = Classifier::new(seed);
        let reference = classifier.rows(&[1.0 - usual, usual], 10_000);
        let panes = classifier.panes(560, events, |pane| if (440..500).contains(&pane) { surge } else { usual });
        let replay = Files::new(&reference, &panes).replay("");
        assert_eq!(replay.story(), ["firing prior b up", "resolved prior b up"], "{events}");
        assert!((503..=512).contains(&minute(&replay.shifts[1], "ended")), "{}", replay.shifts[1]);
    }
}

#[test]
fn a_fivefold_jump_fires_while_the_baseline_is_learned_and_a_small_step_does_not() {
    for (seed, (at, from, to, fires)) in (16..).zip([(5, 0.02, 0.1, true), (15, 0.1, 0.5, true), (10, 0.2, 0.3, false)])
    {
        let mut classifier = Classifier::new(seed);
        let reference = classifier.reference(2, 5_000);
        let panes = classifier.panes(22, 1_000, |pane| if pane < at { from } else { to });
        let story = Files::new(&reference, &panes).replay("").story();
        assert_eq!(story, if fires { &["firing prior b up"][..] } else { &[] }, "{from} to {to}");
    }
}

#[test]
fn a_large_cycle_fires_once_while_it_is_learned() {
    let mut classifier = Classifier::new(19);
    let reference = classifier.reference(2, 5_000);
    let panes = classifier.panes(160, 500, |pane| if pane / 8 % 2 == 0 { 0.1 } else { 0.35 });
    assert_eq!(Files::new(&reference, &panes).replay("").fired().len(), 1);
}

#[test]
fn changed_scores_do_not_hide_a_surge() {
    let mut classifier = Classifier::new(20);
    let reference = classifier.reference(2, 5_000);
    let mut panes = classifier.panes(END + 20, 1_000, |pane| if (SECOND..END).contains(&pane) { 0.4 } else { 0.1 });
    for row in panes[FIRST..].iter_mut().flatten().step_by(5) {
        *row = Row { scores: vec![0.45, 0.55], ..row.clone() };
    }
    let replay = Files::new(&reference, &panes).replay("");
    assert_eq!(replay.story(), ["firing scores", "firing prior b up", "resolved prior b up"]);
    assert!(delay(&replay, 1, SECOND) <= 3.0);
}

#[test]
fn a_large_surge_fires_though_the_scores_change_with_it() {
    let mut classifier = Classifier::new(23);
    let reference = classifier.reference(2, 5_000);
    let mut panes = classifier.panes(SECOND, 5_000, |pane| if pane >= FIRST { 0.6 } else { 0.1 });
    for row in panes[FIRST..].iter_mut().flatten().step_by(5) {
        *row = Row { scores: vec![0.45, 0.55], ..row.clone() };
    }
    let replay = Files::new(&reference, &panes).replay("");
    let surge = replay.fired().into_iter().find(|shift| shift["kind"] == "prior").expect("a prior shift");
    assert!((1..=3).contains(&(minute(surge, "detected") - FIRST as i64)), "{surge}");
}

#[test]
fn a_gross_change_of_scores_fires_while_the_baseline_is_learned() {
    const EARLY: usize = 26;
    let mut classifier = Classifier::new(24);
    let reference = classifier.reference(2, 5_000);
    let mut panes = classifier.panes(EARLY + 3, 2_000, |_| 0.3);
    for row in panes[EARLY..].iter_mut().flatten().step_by(2) {
        *row = Row { scores: vec![0.45, 0.55], ..row.clone() };
    }
    assert_eq!(Files::new(&reference, &panes).replay("--season 1d").story(), ["firing scores"]);
}

#[test]
fn alert_on_limits_classes_and_directions() {
    let three = stream(21, 1_000, [&[0.6, 0.2, 0.2], &[0.45, 0.35, 0.2], &[0.6, 0.35, 0.05]]);
    let two = stream(22, 1_000, [&[0.6, 0.4], &[0.8, 0.2], &[0.8, 0.2]]);
    let table: [(&Files, &str, &[&str]); 6] = [
        (&three, "b=up", &["firing prior b up"]),
        (&three, "b=down,c=both", &["firing prior c down"]),
        (&three, "a=down", &["firing prior a down", "resolved prior a down"]),
        (&two, "b=up", &[]),
        (&two, "a=up", &["firing prior a up"]),
        (&two, "b=both", &["firing prior b down"]),
    ];
    for (files, alert_on, story) in table {
        assert_eq!(files.replay(&format!("--alert-on {alert_on}")).story(), story, "{alert_on}");
    }
}

#[test]
fn a_fall_that_raises_no_alert_is_still_adopted_so_that_a_rise_from_there_fires() {
    let files = stream(23, 1_000, [&[0.6, 0.4], &[0.9, 0.1], &[0.7, 0.3]]);
    assert_eq!(files.replay("--alert-on b=up --adopt-after 20m").story(), ["firing prior b up", "adopted prior b up"]);
}
