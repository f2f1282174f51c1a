//! Ordinal and multi-label tasks.

use crate::support::{Classifier, Files, Row, mean, true_share};

const GRADES: usize = 6;

/// Windows of a weak classifier, in which the grades have the shares that `shares` gives each.
fn graded(seed: u64, windows: usize, events: usize, shares: impl Fn(usize) -> Vec<f64>) -> (Files, Vec<Vec<Row>>) {
    let mut classifier = Classifier::new(seed);
    classifier.apart = 1.0;
    let reference = classifier.reference(GRADES, 1_000);
    let panes: Vec<_> = (0..windows).map(|window| classifier.rows(&shares(window), events)).collect();
    (Files::new(&reference, &panes), panes)
}

#[test]
fn ordinal_smoothing_helps_small_windows_and_the_mean_grade_is_covered() {
    let bell = |window: usize| {
        let centre = (window % 11) as f64 / 2.0;
        (0..GRADES).map(|grade| (-(grade as f64 - centre).powi(2) / 8.0).exp()).collect()
    };
    let (files, panes) = graded(30, 200, 100, bell);
    let replay = files.replay("--task ordinal --values 1,2,3,4,5,6");
    let error = |field: &str| mean((0..GRADES).map(|grade| replay.error(&panes, field, grade)));
    for method in ["acc", "pacc", "sld"] {
        let gain = error(&format!("estimates/o-{method}")) / error(&format!("estimates/{method}"));
        assert!(gain < 0.9, "{method}: {gain}");
    }
    assert!(error("prevalence") < 0.9 * error("estimates/sld"));

    let covered = replay.windows.iter().zip(&panes).map(|(window, rows)| {
        let truth = mean(rows.iter().map(|row| row.labels[0] as f64 + 1.0));
        (window.number("mean/lower")..=window.number("mean/upper")).contains(&truth).into()
    });
    assert!(mean(covered) >= 0.9);
    let width = mean(replay.windows.iter().map(|window| window.number("mean/upper") - window.number("mean/lower")));
    assert!(width < 1.7, "{width}");
}

#[test]
fn ordinal_smoothing_leaves_the_jagged_shares_of_a_large_window() {
    let (files, panes) = graded(31, 5, 10_000, |_| vec![0.4, 0.02, 0.3, 0.02, 0.02, 0.24]);
    let replay = files.replay("--task ordinal");
    assert!(mean((0..GRADES).map(|grade| replay.error(&panes, "prevalence", grade))) < 0.02);
}

/// Rows of three labels, each of which applies with its own chance.
fn labelled(classifier: &mut Classifier, chances: [f64; 3], count: usize) -> Vec<Row> {
    let mut rows = vec![Row::default(); count];
    for row in &mut rows {
        for (label, chance) in chances.into_iter().enumerate() {
            let applies = classifier.uniform() < chance;
            row.scores.push(classifier.row(2, applies.into()).scores[1]);
            row.labels.extend(applies.then_some(label));
        }
    }
    rows
}

#[test]
fn each_label_is_corrected_and_covered_from_scores_or_from_verdicts() {
    for (as_verdicts, largest_error) in [(false, 0.02), (true, 0.03)] {
        let mut classifier = Classifier::new(32);
        let mut reference = labelled(&mut classifier, [0.3; 3], 6_000);
        let chances = |pane: usize| [0.05, 0.9, 0.1 + pane as f64 / 100.0];
        let mut panes: Vec<_> = (0..80).map(|pane| labelled(&mut classifier, chances(pane), 500)).collect();
        if as_verdicts {
            for row in reference.iter_mut().chain(panes.iter_mut().flatten()) {
                row.scores = row.scores.iter().map(|score| score.round()).collect();
            }
        }
        let replay = Files::new(&reference, &panes).replay("--task multilabel");
        for label in 0..3 {
            let error = replay.error(&panes, "prevalence", label);
            assert!(error < largest_error && error < replay.error(&panes, "estimates/cc", label) / 2.0, "{error}");
        }
        assert!(mean((0..3).map(|label| replay.coverage(&panes, label))) >= 0.88);
        assert_eq!(replay.flagged("biased_reference"), 0.0);
    }
}

#[test]
fn a_label_whose_scores_rise_with_another_label_is_not_misled_by_it() {
    let mut classifier = Classifier::new(35);
    let mut entangled = |first_chance: f64, count: usize| {
        let mut rows = labelled(&mut classifier, [first_chance, 0.2, 0.1], count);
        for row in rows.iter_mut().filter(|row| row.labels.contains(&0)) {
            let score = row.scores[1];
            row.scores[1] = 20.0 * score / (1.0 + 19.0 * score);
        }
        rows
    };
    let reference = entangled(0.3, 6_000);
    let panes: Vec<_> = [0.0, 0.7, 0.9].repeat(5).into_iter().map(|chance| entangled(chance, 1_000)).collect();
    let replay = Files::new(&reference, &panes).replay("--task multilabel");
    assert!(replay.error(&panes, "prevalence", 1) < replay.error(&panes, "estimates/sld", 1) / 2.0);
    assert!(replay.coverage(&panes, 1) >= 0.85);
    assert_eq!(replay.flagged("biased_reference"), 0.0);
}

#[test]
fn only_the_label_that_moved_fires() {
    let mut classifier = Classifier::new(33);
    let reference = labelled(&mut classifier, [0.3; 3], 6_000);
    let chances = |pane| [0.2, if pane < 120 { 0.1 } else { 0.3 }, 0.5];
    let panes: Vec<_> = (0..130).map(|pane| labelled(&mut classifier, chances(pane), 500)).collect();
    let replay = Files::new(&reference, &panes).replay("--task multilabel");
    assert_eq!(replay.story(), ["firing prior b up"]);
    assert!(replay.windows[129].covers(1, true_share(&panes[129], 1)));
}

#[test]
fn a_label_that_gives_way_to_another_and_shares_its_scores_does_not_fire() {
    let mut classifier = Classifier::new(36);
    // The second label is never on a row of the first, but scores as if it often were.
    let mut rows = |first_chance: f64, count: usize| {
        let row = |_| {
            let is_first = classifier.uniform() < first_chance;
            let chances = if is_first { [1.0, 0.6, 0.1] } else { [0.0, 0.4, 0.1] };
            let mut row = labelled(&mut classifier, chances, 1).remove(0);
            row.labels.retain(|&label| !(is_first && label == 1));
            row
        };
        (0..count).map(row).collect::<Vec<_>>()
    };
    let reference = rows(0.15, 8_000);
    let panes: Vec<_> = (0..120).map(|pane| rows(if pane < 100 { 0.15 } else { 0.5 }, 1_000)).collect();
    let replay = Files::new(&reference, &panes).replay("--task multilabel");
    assert_eq!(replay.story(), ["firing prior a up"]);
    let last = &replay.windows[119];
    assert!(last.share("estimates/sld", 1) > 0.35 && (last.share("trend", 1) - 0.2).abs() < 0.05, "{last:?}");
}

#[test]
fn a_multi_label_reference_drawn_by_one_labels_score_is_flagged() {
    let mut classifier = Classifier::new(34);
    let mut reference = labelled(&mut classifier, [0.3, 0.02, 0.3], 30_000);
    reference.retain(|row| row.scores[1] > 0.8 || classifier.uniform() < 0.05);
    let panes: Vec<_> = (0..10).map(|_| labelled(&mut classifier, [0.3, 0.005, 0.3], 500)).collect();
    assert_eq!(Files::new(&reference, &panes).replay("--task multilabel").flagged("biased_reference"), 1.0);
}
