//! No input, however extreme, makes an output that is not finite, off the simplex or outside its interval.

use crate::Estimate;
use crate::model::event::{Event, Truth};
use crate::model::posteriors::Posteriors;
use crate::model::record::Flag;
use crate::model::reference::Reference;
use crate::model::series::Series;
use crate::model::settings::{Calibrate, Method, Monitor, Task};
use crate::numeric::linear::{Cholesky, covariance_on_simplex, eigen};
use crate::numeric::simplex::{minimise, normalised, project};
use crate::quantify::estimate::reading::{PaneReader, Reading};
use crate::quantify::estimate::{EstimateContext, WindowPart};
use crate::quantify::models::Models;
use crate::quantify::reference::sampling::{Random, seeded};
use crate::summary::{Shape, Summary, Total, origin};
use ndarray::{Array2, array};
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::support::{classes, posteriors, reference, scores};

fn pick<T: Copy>(choices: &[T], random: &mut Random) -> T {
    *choices.choose(random).unwrap()
}

/// What a classifier's scores are like.
#[derive(Clone, Copy, Debug)]
enum Scores {
    /// Posteriors to this power. A high one gives scores of exactly 0 and 1, and subnormal ones.
    Power(f64),
    /// The best so many, with the rest spread evenly over the other classes.
    Top(usize),
    Verdicts,
    /// Those of the first class, whatever the truth.
    Stuck,
}

impl Scores {
    fn any(random: &mut Random) -> Self {
        let powers = [0.0, 1e-9, 1.0, 1.0, 8.0, 200.0].map(Self::Power);
        pick(&[&powers[..], &[Self::Top(1), Self::Top(2), Self::Verdicts, Self::Stuck]].concat(), random)
    }

    fn row(self, classes: usize, label: usize, random: &mut Random) -> Vec<f64> {
        let exact = scores(classes, label, random);
        let mut ranked = exact.clone();
        ranked.sort_by(|a, b| b.total_cmp(a));
        let odds: Vec<f64> = match self {
            Self::Power(power) => exact.iter().map(|score| (score / ranked[0]).powf(power)).collect(),
            Self::Top(kept) if kept < classes => {
                let rest = ranked[kept..].iter().sum::<f64>() / (classes - kept) as f64;
                exact.iter().map(|&score| if score > ranked[kept] { score } else { rest }).collect()
            }
            Self::Top(_) => exact,
            Self::Verdicts => exact.iter().map(|&score| f64::from(score == ranked[0] || ranked[0] < 0.6)).collect(),
            Self::Stuck => (0..classes).map(|class| f64::from(class == 0)).collect(),
        };
        odds.iter().map(|each| each / odds.iter().sum::<f64>()).collect()
    }
}

#[derive(Clone, Copy, Debug)]
enum Weights {
    None,
    All(f64),
    FirstRow(f64),
    FirstClass(f64),
    /// Any power of ten up to this one, or down to its inverse.
    Scattered(f64),
}

impl Weights {
    fn any(random: &mut Random) -> Self {
        let extreme = pick(&[f64::MAX, 1e200, 1e8, 1e-8, 1e-200, 5e-324], random);
        let scattered = Self::Scattered(pick(&[1.0, 10.0, 300.0], random));
        pick(&[Self::None, Self::All(extreme), Self::FirstRow(extreme), Self::FirstClass(extreme), scattered], random)
    }

    fn of(self, row: usize, label: usize, random: &mut Random) -> Option<f64> {
        match self {
            Self::None => None,
            Self::All(weight) => Some(weight),
            Self::FirstRow(weight) => Some(if row == 0 { weight } else { 1.0 }),
            Self::FirstClass(weight) => Some(if label == 0 { weight } else { 1.0 }),
            Self::Scattered(power) => Some(10_f64.powf(random.random_range(-power..power))),
        }
    }
}

/// The scores of an item that has one class, or one label.
fn item(shape: Shape, kind: Scores, label: usize, random: &mut Random) -> Vec<f64> {
    match shape {
        Shape::Classes(classes) => kind.row(classes, label, random),
        Shape::Labels(labels) => (0..labels).map(|each| kind.row(2, usize::from(each == label), random)[1]).collect(),
    }
}

fn labelled(shape: Shape, rows: usize, kind: Scores, weights: Weights, timed: bool, random: &mut Random) -> Reference {
    let mut reference = Reference::new(shape.width());
    for row in 0..rows {
        let label = row % shape.width();
        let scores = item(shape, kind, label, random);
        let truth = Truth { labels: &[label as u16], weight: weights.of(row, label, random) };
        let time = timed.then_some(row as i64);
        reference.push(&Event { scores: posteriors(&scores), truth: Some(truth), time, ..Event::default() });
    }
    reference
}

/// Events of the first `present` classes in turn.
fn window(shape: Shape, events: usize, present: usize, kind: Scores, random: &mut Random) -> Summary {
    let mut summary = Summary::new(shape);
    for row in 0..events {
        summary.add(shape, posteriors(&item(shape, kind, row % present, random)), origin(0, row as i64, 0));
    }
    summary
}

fn audit(summary: &mut Summary, labelled: &Reference, weighted: bool) {
    for row in 0..labelled.rows() {
        let truth = Truth { labels: labelled.labels(row), weight: weighted.then(|| labelled.weight(row)) };
        summary.audit(labelled.posteriors(row), truth, origin(1, row as i64, 0));
    }
}

fn read(models: &Models, shape: Shape, summary: &Summary) -> (Estimate, Vec<Reading>) {
    let total = Total::of(shape, summary);
    let estimate = models.estimate(&[WindowPart::alone("", &total)], &EstimateContext::WHOLE_STREAM);
    let evidence = models.evidence(&[("".into(), total)], &Series::All);
    let even = vec![1.0 / shape.width().max(2) as f64; shape.width()];
    (estimate, evidence.map(|evidence| PaneReader::default().read(&evidence, &even, &[]).readings).unwrap_or_default())
}

#[track_caller]
fn assert_sound(estimate: &Estimate, readings: &[Reading], shape: Shape) {
    let is_share = |x: &f64| (-1e-6..=1.0 + 1e-6).contains(x);
    for shares in estimate.methods.values().chain([&estimate.prevalence]) {
        assert!(shares.len() == shape.width() && shares.iter().all(is_share), "{estimate:?}");
        assert!(matches!(shape, Shape::Labels(_)) || (shares.iter().sum::<f64>() - 1.0).abs() < 1e-6, "{estimate:?}");
    }
    assert!(estimate.lower.iter().chain(&estimate.upper).chain([&estimate.from_events]).all(is_share), "{estimate:?}");
    for (class, share) in estimate.prevalence.iter().enumerate() {
        assert!((estimate.lower[class]..=estimate.upper[class]).contains(share), "{estimate:?}");
    }
    assert!(estimate.weights.iter().flatten().all(|weight| weight.is_finite() && *weight > 0.0), "{estimate:?}");
    if let Some(quality) = &estimate.quality {
        // A class that is never decided has no precision, and one that is absent no recall.
        let mut rates = quality.precision.iter().chain(&quality.recall).filter(|rate| !rate.is_nan());
        assert!(is_share(&quality.accuracy) && rates.all(is_share), "{estimate:?}");
    }
    if let Some(mean) = estimate.mean {
        assert!((mean.lower..=mean.upper).contains(&mean.value) && (mean.upper - mean.lower).is_finite(), "{mean:?}");
    }
    for reading in readings {
        assert!(reading.share().is_finite() && reading.size.is_finite() && reading.size > 0.0, "{reading:?}");
    }
}

#[test]
fn every_output_is_finite_on_the_simplex_and_inside_its_interval() {
    for seed in 0..400 {
        let random = &mut seeded(seed);
        let mut monitor = Monitor::default();
        let task = pick(&[Task::Single, Task::Single, Task::Ordinal, Task::Multilabel], random);
        monitor.estimation.task = task;
        monitor.estimation.calibration = pick(&[Calibrate::Auto, Calibrate::Auto, Calibrate::None], random);
        monitor.estimation.method = pick(&[Method::Auto, Method::Auto, Method::Pcc, Method::Acc, Method::Sld], random);
        monitor.estimation.tau = pick(&[None, Some(1e-3), Some(1e3)], random);
        let width = pick(if task == Task::Multilabel { &[2, 3] } else { &[2, 2, 3, 5, 13, 30] }, random);
        let shape = Shape::new(task, width);
        let rows = pick(&[width, 3 * width, 15 * width, 900], random);
        let kind = Scores::any(random);
        let weights = Weights::any(random);
        println!("seed {seed}: {shape:?}, {rows} rows, {kind:?}, {weights:?}, {:?}", monitor.estimation);

        let reference = labelled(shape, rows, kind, weights, random.random(), random);
        let models = Models::fit(Some(reference), &monitor, &classes(width)).unwrap();
        for events in [1, 40, 500] {
            let kind = pick(&[kind, Scores::any(random)], random);
            let mut summary = window(shape, events, pick(&[1, 2, width], random), kind, random);
            let weights = Weights::any(random);
            let audited = labelled(shape, pick(&[0, 0, 1, 60], random), kind, weights, false, random);
            audit(&mut summary, &audited, !matches!(weights, Weights::None));
            if events == 500 && random.random_bool(0.3) {
                summary.thin(20);
            }
            let (estimate, evidence) = read(&models, shape, &summary);
            assert_sound(&estimate, &evidence, shape);
            // Each of these inputs has an answer, so none may pass by the fallback.
            assert!(estimate.quality.is_some() && !evidence.is_empty(), "{events} events, {kind:?}: {estimate:?}");
        }
    }
}

#[test]
fn lopsided_weights_give_the_truth_or_an_interval_that_holds_it() {
    let kind = Scores::Power(2.0);
    for width in [2, 3] {
        let shape = Shape::Classes(width);
        let truth = 1.0 / width as f64;
        for extreme in [1e200, 1e6, 1e-6, 1e-200] {
            for weights in [Weights::All(extreme), Weights::FirstRow(extreme), Weights::FirstClass(extreme)] {
                let random = &mut seeded(width as u64);
                let mut summary = window(shape, 3_000, width, kind, random);
                let fit = |weights, random: &mut Random| {
                    let reference = labelled(shape, 1_800, kind, weights, false, random);
                    Models::fit(Some(reference), &Monitor::default(), &classes(width)).unwrap()
                };
                let mut estimates = vec![read(&fit(weights, random), shape, &summary).0];
                // Audit labels weighted by class would state other shares.
                if !matches!(weights, Weights::FirstClass(_)) {
                    audit(&mut summary, &labelled(shape, 300, kind, weights, false, random), true);
                    estimates.push(read(&fit(Weights::None, random), shape, &summary).0);
                }
                for estimate in estimates {
                    let is_right = (estimate.prevalence[0] - truth).abs() < 0.02;
                    let is_held = (estimate.lower[0]..=estimate.upper[0]).contains(&truth);
                    assert!(is_right || is_held, "{weights:?}: {estimate:?}");
                    assert!(estimate.upper[0] - estimate.lower[0] > 0.01, "{weights:?}: {estimate:?}");
                }
            }
        }
    }
}

#[test]
fn a_window_with_a_score_that_is_no_number_says_so_and_gives_the_trackers_nothing() {
    for task in [Task::Single, Task::Ordinal, Task::Multilabel] {
        let mut monitor = Monitor::default();
        monitor.estimation.task = task;
        let models = Models::fit(Some(reference(3)), &monitor, &classes(3)).unwrap();
        let shape = Shape::new(task, 3);
        let mut summary = window(shape, 1_000, 1, Scores::Power(1.0), &mut seeded(1));
        summary.add(shape, Posteriors::unchecked(&[f64::NAN; 3]), 0);

        let (estimate, evidence) = read(&models, shape, &summary);
        assert_sound(&estimate, &evidence, shape);
        assert!(evidence.is_empty() && estimate.flags.contains(&Flag::NotConverged), "{estimate:?}");
        assert_eq!((estimate.lower, estimate.upper), (vec![0.0; 3], vec![1.0; 3]));
        assert!(estimate.prevalence[0] > 0.7);
        assert!(estimate.mean.is_none_or(|mean| mean.lower < 1e-9 && mean.upper > 2.0 - 1e-9));
    }
}

#[test]
fn a_reference_that_cannot_be_fitted_is_a_mistake() {
    let mut spoilt = reference(3);
    let truth = Some(Truth { labels: &[0], weight: None });
    spoilt.push(&Event { scores: Posteriors::unchecked(&[f64::NAN; 3]), truth, ..Event::default() });
    for calibration in [Calibrate::Auto, Calibrate::None] {
        let mut monitor = Monitor::default();
        monitor.estimation.calibration = calibration;
        assert!(Models::fit(Some(spoilt.clone()), &monitor, &classes(3)).unwrap_err().0.contains("cannot be fitted"));
    }
}

#[test]
fn solvers_refuse_what_has_no_answer() {
    for bad in [f64::NAN, f64::INFINITY] {
        for size in [2, 3] {
            let mut matrix = Array2::eye(size);
            let mut vector = matrix.diag().to_owned();
            vector[0] = bad;
            assert!(minimise(&matrix, &vector).is_err() && Cholesky::new(&matrix).unwrap().solve(&vector).is_err());
            assert!(project(&vector).is_err() && normalised(vector).is_err());

            let vector = matrix.diag().to_owned();
            matrix[[1, 1]] = bad;
            assert!(minimise(&matrix, &vector).is_err() && Cholesky::new(&matrix).is_err());
            assert!(covariance_on_simplex(&matrix).is_err() && eigen(&matrix).is_err());
        }
    }
    assert!(normalised(array![0.0, -1.0]).is_err());
    assert!(Cholesky::new(&array![[1.0, 1e6], [1e6, 1.0]]).is_err());
}

#[test]
fn only_probabilities_are_posteriors() {
    for bad in [[f64::NAN, 0.5], [f64::INFINITY, 0.0], [-0.1, 1.1]] {
        assert!(Posteriors::of_labels(&bad).is_err() && Posteriors::of_classes(&bad).is_err());
    }
    assert!(Posteriors::of_classes(&[0.0, 0.0]).is_err());
    assert!(Posteriors::of_labels(&[0.0, 0.0]).is_ok());
}
