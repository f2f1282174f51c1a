//! `prevalence`, `trend`, and a shift's `from` and `to` are on one scale.

use crate::support::{Classifier, Files, Row, mean, minute, true_share};

#[test]
fn a_window_has_the_trend_of_its_own_span() {
    let mut classifier = Classifier::new(70);
    let reference = classifier.reference(2, 5_000);
    let panes = classifier.panes(60, 500, |pane| if pane < 55 { 0.2 } else { 0.9 });
    let replay = Files::new(&reference, &panes).replay("--window 1m --window 1h");
    let hour = replay.windows.iter().find(|window| window.0["window"] == "1h").unwrap();
    assert!((hour.share("trend", 1) - true_share(&panes.concat(), 1)).abs() < 0.015, "{hour:?}");
}

#[test]
fn the_trend_of_panes_with_an_event_or_two_has_no_bias() {
    for (seed, events) in (78..).zip([1, 2]) {
        let mut classifier = Classifier::new(seed);
        let reference = classifier.rows(&[0.9, 0.1], 5_000);
        let panes = classifier.panes(8_000, events, |_| 0.1);
        let replay = Files::new(&reference, &panes).replay("");
        let trend = mean(replay.windows[2_000..].iter().map(|window| window.share("trend", 1)));
        assert!((trend - 0.1).abs() < 0.025 && replay.fired().len() <= 1, "{trend}: {:?}", replay.story());
    }
}

#[test]
fn a_shift_from_none_to_all_shows_by_the_second_pane() {
    for (seed, (events, apart, from)) in (71..).zip([(100, 1.8, 0.0), (1_000, 1.0, 0.0), (5_000, 3.0, 1.0)]) {
        let mut classifier = Classifier::new(seed);
        classifier.apart = apart;
        let reference = classifier.reference(2, 5_000);
        let panes = classifier.panes(50, events, |pane| if pane < 40 { from } else { 1.0 - from });
        let replay = Files::new(&reference, &panes).replay("");
        let shift = &replay.shifts[0];
        assert!(replay.shifts.len() == 1 && minute(shift, "detected") <= 43, "{:?}", replay.shifts);
        for found in [replay.windows[41].share("trend", 1), shift["to"].as_f64().unwrap()] {
            assert!((found - (1.0 - from)).abs() < 0.1, "{found} at {events}: {:?}", replay.windows[41]);
        }
    }
}

#[test]
fn an_alert_gives_the_figures_of_the_windows_under_drift_too() {
    for (seed, sharpness) in (74..).zip([1.0, 0.6]) {
        let mut classifier = Classifier::new(seed);
        let reference = classifier.rows(&[0.8, 0.2], 8_000);
        classifier.sharpness = sharpness;
        let panes = classifier.panes(70, 3_000, |pane| if pane < 60 { 0.05 } else { 0.3 });
        let replay = Files::new(&reference, &panes).replay("");
        assert_eq!(replay.story(), ["firing prior b up"]);
        for (field, windows) in [("from", &replay.windows[20..60]), ("to", &replay.windows[60..])] {
            let said = replay.shifts[0][field].as_f64().unwrap();
            for figure in ["prevalence", "trend"] {
                let shown = mean(windows.iter().map(|window| window.share(figure, 1)));
                assert!((said - shown).abs() < 0.1 * shown, "{field} is {said} and {figure} {shown} at {sharpness}");
            }
        }
    }
}

#[test]
fn a_steady_rare_class_neither_reads_nil_nor_falls_by_accident_of_the_reference() {
    let mut lowest: f64 = 1.0;
    for seed in 80..88 {
        let mut classifier = Classifier::new(seed);
        classifier.apart = 1.2;
        let reference = classifier.rows(&[0.97, 0.03], 2_000);
        let panes = classifier.panes(40, 5_000, |_| 0.002);
        let replay = Files::new(&reference, &panes).replay("--min-effect 50%");
        assert_eq!(replay.story(), [""; 0], "seed {seed}");
        for window in &replay.windows {
            lowest = lowest.min(window.share("estimates/sld", 1));
            assert!(window.share("prevalence", 1).min(window.share("trend", 1)) > 1e-4, "{window:?}");
        }
    }
    assert!(lowest < 1e-6, "no reference was unlucky");
}

#[test]
fn a_version_without_a_reference_is_guessed_to_be_as_the_stream_was() {
    let mut classifier = Classifier::new(90);
    let reference = classifier.rows(&[0.98, 0.02], 10_000);
    let mut panes = classifier.panes(40, 2_000, |_| 0.01);
    for (minute, pane) in panes.iter_mut().enumerate() {
        let version = |row: Row| if minute < 30 { row.tagged("old") } else { row.tilted(40.0).tagged("new") };
        *pane = pane.drain(..).map(version).collect();
    }
    let files = Files::new(&reference, &panes);
    files.add_labelled("model-old.csv", &reference);
    for window in &files.replay("--version-field tag --reference model-{version}.csv").windows[30..] {
        assert!((window.share("prevalence", 1) - 0.01).abs() < 0.005 && window.width(1) == 1.0, "{window:?}");
    }
}
