//! Streams whose scores move in ways that no class mix explains.

use crate::support::{Classifier, Files, MINUTE, Replay, Row, mean, minute, timed, true_share};

/// The reference of a weak classifier whose scores are calibrated.
fn reference(classifier: &mut Classifier) -> Vec<Row> {
    classifier.calibrated(-1.0, 1.5, 6_000)
}

/// Its scores bunch up and wander, and keep their meaning.
fn drifting(classifier: &mut Classifier, panes: usize, events: usize) -> Vec<Vec<Row>> {
    (0..panes).map(|pane| classifier.calibrated(-0.3 + 0.1 * (pane as f64 / 3.0).sin(), 0.7, events)).collect()
}

/// The rows drawn again, with the odds of the second class multiplied.
fn surged(classifier: &mut Classifier, rows: &[Row], factor: f64) -> Vec<Row> {
    let mut drawn = Vec::new();
    while drawn.len() < rows.len() {
        let row = &rows[(classifier.uniform() * rows.len() as f64) as usize];
        if row.labels == [1] || classifier.uniform() < 1.0 / factor {
            drawn.push(row.clone());
        }
    }
    drawn
}

#[test]
fn under_drift_the_estimate_falls_back_to_the_mean_score_with_or_without_times() {
    let mut classifier = Classifier::new(60);
    let reference = reference(&mut classifier);
    let panes = drifting(&mut classifier, 60, 1_000);
    let replay = Files::new(&reference, &panes).replay("");
    assert!(replay.error(&panes, "estimates/sld", 1) > 0.2);
    assert!(replay.error(&panes, "prevalence", 1) < 0.02 && replay.error(&panes, "trend", 1) < 0.02);
    assert_eq!((replay.coverage(&panes, 1), replay.story()), (1.0, vec![]));

    let in_stretches: Vec<Vec<Row>> = reference.chunks(200).map(<[Row]>::to_vec).collect();
    let with_times = Files::new(&timed(&in_stretches, MINUTE), &panes).replay("");
    for (timed, untimed) in with_times.windows.iter().zip(&replay.windows) {
        assert_eq!(timed.0["estimates"], untimed.0["estimates"]);
        assert_ne!(timed.0["reference"], untimed.0["reference"]);
    }
}

#[test]
fn windows_too_small_to_show_drift_learn_it_from_the_stream_and_segments_from_the_whole() {
    let mut classifier = Classifier::new(61);
    let reference = reference(&mut classifier);
    let mut panes: Vec<_> = (0..200).map(|_| classifier.calibrated(-0.3, 1.1, 60)).collect();
    for (place, row) in panes.iter_mut().flatten().enumerate() {
        row.tag = if place % 6_000 >= 5_940 { "seldom" } else { "usual" }.into();
    }
    let replay = Files::new(&reference, &panes).replay("--segment tag");
    let truth = true_share(&panes.concat(), 1);
    for segment in [None, Some("usual"), Some("seldom")] {
        let windows = replay.windows.iter().filter(|window| window.0["segment"]["tag"].as_str() == segment);
        let later: Vec<_> = windows.filter(|window| minute(&window.0, "start") >= 60).collect();
        let bias = |field| mean(later.iter().map(|window| window.share(field, 1))) - truth;
        assert!(bias("estimates/sld") > 0.12 && bias("prevalence").abs() < 0.05, "{segment:?}");
    }
    assert_eq!(replay.story(), [""; 0], "learning of a drift is no shift");
}

#[test]
fn the_interval_allows_that_drifted_scores_have_lost_their_meaning_too() {
    let mut classifier = Classifier::new(62);
    let reference = reference(&mut classifier);
    // The scores understate the odds, and SLD understates them more.
    let understated = |row: Row| row.tilted(0.55);
    let panes: Vec<Vec<_>> =
        (0..20).map(|_| classifier.calibrated(-0.6, 0.6, 2_000).into_iter().map(understated).collect()).collect();
    let replay = Files::new(&reference, &panes).replay("");
    assert!(replay.error(&panes, "prevalence", 1) > 0.08);
    assert!(replay.coverage(&panes, 1) >= 0.9 && replay.width(1) < 0.6, "{:?}", replay.windows[19]);
}

#[test]
fn a_surge_on_a_drifting_stream_is_in_the_interval_and_fires() {
    let mut classifier = Classifier::new(63);
    let reference = reference(&mut classifier);
    let mut panes: Vec<_> = (0..80).map(|_| classifier.calibrated(-2.0, 1.25, 3_000)).collect();
    for pane in &mut panes[60..65] {
        *pane = surged(&mut classifier, pane, 20.0);
    }
    let replay = Files::new(&reference, &panes).replay("");
    let during = Replay { windows: replay.windows.into_iter().skip(60).take(5).collect(), shifts: replay.shifts };
    assert_eq!(during.coverage(&panes[60..65], 1), 1.0);
    let story: Vec<_> = during.story().into_iter().filter(|line| line.contains("prior")).collect();
    assert_eq!(story, ["firing prior b up", "resolved prior b up"]);
    assert_eq!(minute(&during.shifts[0], "detected"), 61);
}

#[test]
fn a_large_shift_is_corrected_in_spite_of_a_slight_drift() {
    let mut classifier = Classifier::new(64);
    let reference = classifier.rows(&[0.9, 0.1], 20_000);
    classifier.sharpness = 1.15;
    let panes = classifier.panes(40, 5_000, |pane| if pane < 35 { 0.1 } else { 0.7 });
    let replay = Files::new(&reference, &panes).replay("");
    assert!(replay.flagged("poor_fit") > 0.5);
    assert!(
        replay.windows[35..].iter().all(|window| (window.share("prevalence", 1) - 0.7).abs() < 0.04),
        "{:?}",
        replay.windows[39]
    );
}

#[test]
fn trust_returns_once_a_drift_has_ended() {
    let mut classifier = Classifier::new(65);
    let reference = classifier.reference(2, 3_000);
    let mut panes = classifier.panes(60, 2_000, |_| 0.2);
    for row in panes[10..30].iter_mut().flatten().step_by(3) {
        row.scores = vec![0.5, 0.5];
    }
    let replay = Files::new(&reference, &panes).replay("");
    let later = Replay { windows: replay.windows.into_iter().skip(45).collect(), shifts: Vec::new() };
    assert!(later.error(&panes[45..], "prevalence", 1) < 0.012 && later.width(1) < 0.05);
}

#[test]
fn scores_with_fewer_or_more_decimals_than_the_reference_are_no_drift() {
    let rounded = |rows: &[Row]| -> Vec<Row> {
        let scores = |row: &Row| row.scores.iter().map(|score| (score * 100.0).round() / 100.0).collect();
        rows.iter().map(|row| Row { scores: scores(row), ..row.clone() }).collect()
    };
    let mut classifier = Classifier::new(66);
    classifier.sharpness = 2.0;
    let reference = classifier.reference(2, 3_000);
    let panes = classifier.panes(20, 3_000, |_| 0.1);
    let rounded_panes: Vec<_> = panes.iter().map(|pane| rounded(pane)).collect();
    for files in [Files::new(&reference, &rounded_panes), Files::new(&rounded(&reference), &panes)] {
        let replay = files.replay("");
        let error = replay.error(&panes, "prevalence", 1);
        assert!(error < 0.03 && replay.flagged("poor_fit") == 0.0, "{error}");
    }
}

#[test]
fn a_reference_drawn_by_class_does_not_pull_a_drifting_stream_toward_its_shares() {
    // The second class's odds in training, its rows for every 1,000 of the first, and the largest error.
    for (seed, (trained, rows, largest)) in (67..).zip([(0.05, 1_000, 0.02), (0.05, 400, 0.02), (1.0, 1_000, 0.04)]) {
        let mut classifier = Classifier::new(seed);
        let labels = std::iter::repeat_n(0, 3_000).chain(std::iter::repeat_n(1, 3 * rows));
        let reference: Vec<_> = labels.map(|label| classifier.row(2, label).tilted(trained)).collect();
        classifier.sharpness = 1.4;
        let mut panes = classifier.panes(10, 5_000, |_| 0.05);
        for row in panes.iter_mut().flatten() {
            *row = row.clone().tilted(trained);
        }
        let replay = Files::new(&reference, &panes).replay("");
        let error = replay.error(&panes, "prevalence", 1);
        assert!(replay.flagged("poor_fit") == 1.0 && error < largest, "{error} for seed {seed}");
    }
}

#[test]
fn a_segment_that_does_not_drift_is_corrected_in_full_beside_one_that_does() {
    let mut classifier = Classifier::new(69);
    let reference = classifier.rows(&[0.9, 0.1], 5_000);
    let mut panes = classifier.panes(40, 2_000, |_| 0.2);
    for (place, row) in panes.iter_mut().flatten().enumerate() {
        row.tag = ["sound", "stuck"][place % 2].into();
        if place % 4 == 1 {
            row.scores = vec![0.5, 0.5];
        }
    }
    let replay = Files::new(&reference, &panes).replay("--segment tag");
    let sound = replay.windows.iter().filter(|window| window.0["segment"]["tag"] == "sound");
    assert!((mean(sound.skip(10).map(|window| window.share("prevalence", 1))) - 0.2).abs() < 0.012);
}
