//! What true labels of some events add.

use crate::support::{Classifier, Files, MINUTE, Replay, Row, timed};

/// A stream in which half of the events that score like the second class are of the first. No test of the
/// scores can see that.
fn deceptive() -> (Files, Vec<Vec<Row>>) {
    let mut classifier = Classifier::new(20);
    let reference = classifier.reference(2, 2_000);
    let mut panes = classifier.panes(40, 2_000, |_| 0.4);
    for row in panes.iter_mut().flatten() {
        if classifier.uniform() < 0.5 {
            row.labels = vec![0];
        }
    }
    (Files::new(&reference, &panes), panes)
}

/// Replays with labels for some events. `chance` is that of an event being labelled, and its tag is `scale` over that.
fn audited(files: &Files, panes: &[Vec<Row>], chance: impl Fn(&Row) -> f64, scale: Option<f64>) -> Replay {
    let mut dice = Classifier::new(21);
    let mut labelled = Vec::new();
    for row in timed(panes, MINUTE) {
        let chance = chance(&row);
        if dice.uniform() < chance {
            labelled.push(row.tagged(format!("{:e}", scale.unwrap_or(1.0) / chance)));
        }
    }
    files.add_labelled("audit.csv", &labelled);
    if scale.is_none() {
        return files.replay("--audit audit.csv");
    }
    let reference: Vec<Row> = dice.reference(2, 2_000).into_iter().map(|row| row.tagged(1)).collect();
    files.add_labelled("weighted.csv", &reference);
    files.replay("--audit audit.csv --weight tag --reference weighted.csv")
}

fn mostly_flagged(row: &Row) -> f64 {
    if row.scores[1] > 0.5 { 0.25 } else { 0.03 }
}

#[test]
fn random_labels_correct_what_the_scores_cannot_show() {
    let (files, panes) = deceptive();
    assert!(files.replay("").error(&panes, "prevalence", 1) > 0.15);

    let replay = audited(&files, &panes, |_| 0.1, None);
    assert!(replay.error(&panes, "prevalence", 1) < 0.03);
    assert!(replay.coverage(&panes, 1) >= 0.85 && replay.width(1) < 0.13);
    assert!(replay.windows.iter().all(|window| window.number("audited") > 100.0));
}

#[test]
fn labels_of_earlier_windows_widen_the_intervals_of_later_ones() {
    let (files, panes) = deceptive();
    let replay = audited(&files, &panes[..20], |_| 0.1, None);
    let later = Replay { windows: replay.windows.into_iter().skip(22).collect(), shifts: Vec::new() };
    assert!(later.coverage(&panes[22..], 1) >= 0.85);
}

#[test]
fn labels_drawn_by_score_count_only_with_weights_of_whatever_scale() {
    let (files, panes) = deceptive();
    assert_eq!(audited(&files, &panes, mostly_flagged, None).flagged("biased_audit"), 1.0);

    for scale in [1.0, 1e200, 1e-200, 1e306] {
        let replay = audited(&files, &panes, mostly_flagged, Some(scale));
        assert_eq!(replay.flagged("biased_audit") + replay.flagged("not_converged"), 0.0, "at {scale:e}");
        assert!(replay.error(&panes, "prevalence", 1) < 0.035, "at {scale:e}");
        assert!(replay.coverage(&panes, 1) >= 0.85 && replay.width(1) < 0.2, "at {scale:e}");
    }
}
