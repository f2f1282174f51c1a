//! References of several versions, with weights, and drawn by score.

use crate::support::{Classifier, Files, Row, mean, true_share};

#[test]
fn each_version_is_read_through_its_own_reference_and_a_rollout_is_no_shift() {
    let newer = |row: Row| row.tilted(6.0).tagged("new");
    let mut classifier = Classifier::new(40);
    let mut panes = classifier.panes(180, 500, |_| 0.2);
    for (minute, pane) in panes.iter_mut().enumerate() {
        let rolled_out = 25 * minute.saturating_sub(120);
        let version = |(place, row): (usize, Row)| if place < rolled_out { newer(row) } else { row.tagged("old") };
        *pane = pane.drain(..).enumerate().map(version).collect();
    }
    let reference = classifier.reference(2, 5_000);
    let files = Files::new(&reference, &panes);
    let blind = files.replay("");
    assert!(blind.error(&panes, "prevalence", 1) > 0.025 && !blind.fired().is_empty());

    let flags = "--version-field tag --reference model-{version}.csv";
    files.add_labelled("model-old.csv", &reference);
    let waiting = files.replay(flags);
    for (minute, window) in waiting.windows.iter().enumerate() {
        assert_eq!(window.has_flag("unknown_version"), minute > 120);
        assert!(minute < 124 || window.covers(1, true_share(&panes[minute], 1)), "{window:?}");
    }

    files.add_labelled("model-new.csv", &classifier.reference(2, 5_000).into_iter().map(newer).collect::<Vec<_>>());
    let aware = files.replay(flags);
    assert!(aware.error(&panes, "prevalence", 1) < 0.013 && aware.coverage(&panes, 1) >= 0.9);
    assert_eq!(aware.story(), [""; 0]);
}

/// Shares in which the last class has this rate, and the others are alike.
fn rare(classes: usize, rate: f64) -> Vec<f64> {
    (0..classes).map(|class| if class + 1 == classes { rate } else { (1.0 - rate) / (classes - 1) as f64 }).collect()
}

/// A reference drawn with a chance that depends on the last score. Each row's tag is `scale` over that chance.
fn drawn(classifier: &mut Classifier, classes: usize, chance: fn(f64) -> f64, scale: f64) -> Vec<Row> {
    let mut reference = Vec::new();
    for row in classifier.rows(&rare(classes, 0.02), 40_000) {
        let chance = chance(row.scores[classes - 1]);
        if classifier.uniform() < chance {
            reference.push(row.tagged(format!("{:e}", scale / chance)));
        }
    }
    reference
}

fn mostly_high(score: f64) -> f64 {
    if score > 0.8 { 1.0 } else { 0.03 }
}

#[test]
fn a_reference_drawn_by_score_flags_every_window_and_its_interval_holds_the_truth() {
    let only_flagged: fn(f64) -> f64 = |score| f64::from(score > 0.5);
    let by_band: fn(f64) -> f64 = |score| [0.03, 0.1, 0.3, 1.0, 1.0][(4.0 * score) as usize];
    // Classes, the chance of being drawn, events in a window, and further flags.
    let table = [
        (2, mostly_high as fn(f64) -> f64, 100, ""),
        (2, mostly_high, 10_000, ""),
        (2, only_flagged, 100, ""),
        (2, by_band, 1_000, ""),
        (4, mostly_high, 300, ""),
        (4, mostly_high, 3_000, "--task ordinal"),
    ];
    for (seed, (classes, chance, events, flags)) in (41..).zip(table) {
        let mut classifier = Classifier::new(seed);
        let reference = drawn(&mut classifier, classes, chance, 1.0);
        // By itself, a window in a surge would look sound.
        let rates = [[0.002, 0.005, 0.05].repeat(4), vec![0.4; 3]].concat();
        let panes: Vec<_> = rates.iter().map(|&rate| classifier.rows(&rare(classes, rate), events)).collect();
        let files = Files::new(&reference, &panes);
        let replay = files.replay(flags);
        assert_eq!(replay.flagged("biased_reference"), 1.0, "seed {seed}");
        assert_eq!(replay.coverage(&panes, classes - 1), 1.0, "seed {seed}");

        let sound = Files::new(&classifier.rows(&rare(classes, 0.02), 3_000), &panes);
        assert_eq!(sound.replay(flags).flagged("biased_reference"), 0.0, "seed {seed}");
    }
}

#[test]
fn the_windows_of_segments_are_flagged_too_but_not_for_having_low_scores() {
    let regional = |rows: Vec<Row>| -> Vec<Row> {
        let region = |(place, row): (usize, Row)| match place % 2 {
            0 => row.tilted(0.02).tagged("calm"),
            _ => row.tagged("busy"),
        };
        rows.into_iter().enumerate().map(region).collect()
    };
    let mut classifier = Classifier::new(50);
    let panes: Vec<_> = classifier.panes(10, 1_000, |_| 0.005).into_iter().map(regional).collect();
    let biased = regional(drawn(&mut classifier, 2, mostly_high, 1.0));
    let sound = regional(classifier.rows(&rare(2, 0.02), 3_000));
    for (reference, flagged) in [(biased, 1.0), (sound, 0.0)] {
        let replay = Files::new(&reference, &panes).replay("--segment tag");
        assert_eq!((replay.windows.len(), replay.flagged("biased_reference")), (30, flagged));
    }
}

#[test]
fn scores_that_have_drifted_down_are_not_taken_for_a_biased_reference() {
    let mut classifier = Classifier::new(51);
    let reference = classifier.reference(2, 2_000);
    let mut panes = classifier.panes(20, 2_000, |_| 0.02);
    for row in panes.iter_mut().flatten() {
        *row = row.clone().tilted(0.3);
    }
    assert_eq!(Files::new(&reference, &panes).replay("").flagged("biased_reference"), 0.0);
}

#[test]
fn weights_of_whatever_scale_undo_a_draw_by_score() {
    for scale in [1.0, 1e200, 1e-200, 1e306] {
        let mut classifier = Classifier::new(52);
        let mut coverages = Vec::new();
        // The windows of one reference share its error, so it takes several to judge the intervals.
        for _ in 0..10 {
            let reference = drawn(&mut classifier, 2, mostly_high, scale);
            let panes = classifier.panes(4, 3_000, |pane| 0.005 + pane as f64 / 20.0);
            let replay = Files::new(&reference, &panes).replay("--weight tag");
            assert_eq!(replay.flagged("biased_reference") + replay.flagged("not_converged"), 0.0, "at {scale:e}");
            assert!(replay.error(&panes, "prevalence", 1) < 0.02 && replay.width(1) < 0.05, "at {scale:e}");
            coverages.push(replay.coverage(&panes, 1));
        }
        let coverage = mean(coverages);
        assert!(coverage >= 0.85, "{coverage} at {scale:e}");
    }
}
