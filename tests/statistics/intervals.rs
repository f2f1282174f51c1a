//! Coverage, width and error under pure prior shift.

use priorwatch::Fitted;

use crate::support::{Classifier, Files, NAMES, mean, true_share};

#[test]
fn intervals_hold_the_truth_and_are_narrow() {
    // Classes, reference rows of each, events, sharpness, and the greatest mean width.
    let table = [
        (2, 2_000, 30, 1.0, 0.25),
        (2, 2_000, 1_000, 1.0, 0.05),
        (2, 50, 3_000, 1.0, 0.17),
        (2, 100, 20_000, 1.0, 0.12),
        (2, 500, 1_000, 4.0, 0.065),
        (3, 300, 500, 1.0, 0.09),
        (3, 300, 500, 0.3, 0.09),
        (8, 100, 500, 2.0, 0.095),
    ];
    for (seed, case) in (0..).zip(table) {
        let (classes, labelled, events, sharpness, widest) = case;
        let mut classifier = Classifier::new(seed);
        classifier.sharpness = sharpness;
        let mut covered = Vec::new();
        let mut widths = Vec::new();
        let mut errors = Vec::new();
        // Each reference has an error of its own, which its windows share.
        for _ in 0..50 {
            let reference = classifier.reference(classes, labelled);
            let labelled = reference.iter().map(|row| (&row.scores, row.labels[0]));
            let fitted = Fitted::new(&NAMES[..classes], labelled).unwrap();
            for _ in 0..5 {
                let shares = classifier.any_shares(classes);
                let rows = classifier.rows(&shares, events);
                let estimate = fitted.quantify(rows.iter().map(|row| &row.scores)).unwrap();
                for class in 0..classes {
                    let truth = true_share(&rows, class);
                    covered.push((estimate.lower[class]..=estimate.upper[class]).contains(&truth).into());
                    widths.push(estimate.upper[class] - estimate.lower[class]);
                    errors.push((estimate.prevalence[class] - truth).abs());
                }
            }
        }
        let [coverage, width, error] = [covered, widths, errors].map(mean);
        println!("{case:?}: coverage {coverage:.3}, width {width:.4}, error {error:.4}");
        assert!(coverage >= 0.91, "{case:?}");
        // A normal 95 % interval is 4.9 mean absolute errors wide.
        assert!(width <= widest && error <= widest / 4.9, "{case:?}");
    }
}

#[test]
fn intervals_hold_the_truth_as_often_as_confidence_says() {
    let mut classifier = Classifier::new(10);
    let reference = classifier.reference(2, 10_000);
    let panes = classifier.panes(400, 200, |pane| 0.1 + 0.2 * pane as f64 / 400.0);
    let files = Files::new(&reference, &panes);
    for (confidence, least, most) in [(0.5, 0.42, 0.62), (0.8, 0.74, 0.88), (0.99, 0.97, 1.0)] {
        let coverage = files.replay(&format!("--confidence {confidence}")).coverage(&panes, 1);
        assert!((least..=most).contains(&coverage), "{coverage} at {confidence}");
    }
}

#[test]
fn a_rare_class_is_read_far_better_than_by_counting() {
    let mut classifier = Classifier::new(11);
    let reference = classifier.reference(2, 5_000);
    for rate in [0.0, 0.005, 0.02] {
        let panes = classifier.panes(20, 3_000, |_| rate);
        let replay = Files::new(&reference, &panes).replay("");
        let error = replay.error(&panes, "prevalence", 1);
        assert!(error < replay.error(&panes, "estimates/cc", 1) / 15.0, "{error} at {rate}");
        assert!(replay.coverage(&panes, 1) >= 0.85 && replay.width(1) < 0.025, "at {rate}");
    }
}

#[test]
fn a_training_prior_alone_claims_no_calibration() {
    for (seed, sharpness, rate) in [(12, 0.7, 0.005), (13, 4.0, 0.005), (14, 4.0, 0.6)] {
        let mut classifier = Classifier::new(seed);
        classifier.sharpness = sharpness;
        let panes = classifier.panes(5, 10_000, |_| rate);
        let replay = Files::new(&panes[0], &panes).replay("--training-prior a=0.5,b=0.5");
        assert_eq!(replay.coverage(&panes, 1), 1.0, "{sharpness}");
        for window in &replay.windows {
            let share = window.share("prevalence", 1);
            assert!(share > 0.001 && (share - window.share("estimates/sld", 1)).abs() < 0.0021, "{window:?}");
        }
    }
}

#[test]
fn the_forecast_is_the_error_that_such_references_have_whatever_the_seed() {
    let mut classifier = Classifier::new(15);
    let rare = |classifier: &mut Classifier| classifier.rows(&[0.98, 0.02], 3_000);
    let events = classifier.rows(&[0.99, 0.01], 40_000);
    let real = mean((0..30).map(|_| {
        let reference = rare(&mut classifier);
        let fitted = Fitted::new(&NAMES[..2], reference.iter().map(|row| (&row.scores, row.labels[0]))).unwrap();
        (fitted.quantify(events.iter().map(|row| &row.scores)).unwrap().prevalence[1] - true_share(&events, 1)).abs()
    }));

    let files = Files::new(&rare(&mut classifier), &[events]);
    let forecasts = [1, 2, 3].map(|seed| {
        let (methods, conclusion) =
            files.evaluate(&format!("--shares 0.99,0.01 --size 40000 --samples 80 --seed {seed}"));
        assert!(!conclusion.contains("Coverage is poor"), "{conclusion}");
        assert!(methods.iter().all(|each| each["coverage"].is_null() == (each["method"] != "auto")));
        methods.last().unwrap()["ae"].as_f64().unwrap()
    });
    for forecast in forecasts {
        assert!(
            (0.6..1.6).contains(&(forecast / real)) && (forecast / forecasts[0] - 1.0).abs() < 0.15,
            "{forecasts:?} for {real}"
        );
    }
}

#[test]
fn evaluate_says_when_coverage_is_poor() {
    let mut classifier = Classifier::new(16);
    let mut mislabelled = classifier.reference(2, 3_000);
    let files = Files::new(&classifier.reference(2, 3_000), &[mislabelled.clone()]);
    for row in mislabelled.iter_mut().step_by(5) {
        row.labels = vec![0];
    }
    files.add_labelled("test.csv", &mislabelled);
    assert!(files.evaluate("--test test.csv --protocol npp --samples 20").1.contains("Coverage is poor"));
}
