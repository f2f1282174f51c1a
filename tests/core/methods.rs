//! The estimators against independent answers.

use crate::model::classes::PerClass;
use crate::model::record::Flag;
use crate::model::settings::{Method, Monitor};
use crate::numeric::simplex::minimise;
use crate::quantify::estimate::{EstimateContext, WindowPart};
use crate::quantify::methods::sld::Likelihood;
use crate::quantify::models::Models;
use crate::quantify::reference::sampling::{Random, seeded, uniform_shares};
use crate::summary::{Shape, Summary, Total, origin};
use crate::{Estimate, Fitted};
use ndarray::{Array1, Array2};
use rand::RngExt;
use rand_distr::Distribution;
use rand_distr::weighted::WeightedIndex;

use super::support::{classes, labelled, posteriors, scores};

/// The paper's own iteration, run far past any usual stop.
fn em(rows: &[Vec<f64>], prior: &[f64]) -> Vec<f64> {
    (0..5_000).fold(prior.to_vec(), |shares, _| {
        let mut next = vec![0.0; prior.len()];
        for row in rows {
            let moved = |class: usize| row[class] * shares[class] / prior[class];
            let total: f64 = (0..prior.len()).map(moved).sum();
            for (class, sum) in next.iter_mut().enumerate() {
                *sum += moved(class) / total / rows.len() as f64;
            }
        }
        next
    })
}

fn sld(shape: Shape, rows: &[Vec<f64>], prior: &[f64]) -> Array1<f64> {
    let mut summary = Summary::new(shape);
    for row in rows.iter() {
        summary.add(shape, posteriors(row), 0);
    }
    let seen = Total::of(shape, &summary).observe().remove(0);
    let found = Likelihood { rows: &seen.scores, weights: &seen.weights, prior: &prior.to_vec().into() }.maximise(None);
    assert!(found.converged);
    found.shares
}

#[test]
fn sld_reaches_the_fixed_point_of_em_inside_and_at_the_boundary() {
    for (classes, present, within) in [(2, 2, 2e-4), (2, 1, 2e-4), (3, 3, 1e-6), (9, 4, 1e-6)] {
        let mut random = seeded(classes as u64);
        let rows: Vec<_> = (0..300).map(|row| scores(classes, row % 7 % present, &mut random)).collect();
        let prior = vec![1.0 / classes as f64; classes];
        let gap = sld(Shape::Classes(classes), &rows, &prior) - Array1::from(em(&rows, &prior));
        assert!(gap.iter().all(|gap| gap.abs() < within), "{classes} classes: {gap}");
    }
}

#[test]
fn scores_at_and_next_to_0_and_1_survive_the_histogram() {
    let rows: Vec<_> = [0.0, 1e-30, 1e-12, 1e-7, 0.5]
        .into_iter()
        .flat_map(|small| [vec![1.0 - small, small], vec![small, 1.0 - small]])
        .collect();
    let mut summary = Summary::new(Shape::Classes(2));
    for row in &rows {
        summary.add(Shape::Classes(2), posteriors(row), 0);
    }
    let seen = Total::of(Shape::Classes(2), &summary).observe().remove(0);
    for row in rows {
        let same = |kept: ndarray::ArrayView1<f64>| {
            kept.iter().zip(&row).all(|(kept, given)| (kept - given).abs() <= 1e-3 * given)
        };
        assert!(seen.scores.columns().into_iter().any(same), "{row:?}");
    }
}

#[test]
fn the_simplex_solver_meets_the_optimality_conditions() {
    let mut random = seeded(4);
    for case in 0..300 {
        // Every third matrix is singular.
        let size = 2 + case % 30;
        let factor =
            Array2::from_shape_fn((if case % 3 == 0 { size / 2 } else { size }, size), |_| random.random::<f64>());
        let target = Array1::from_shape_fn(factor.nrows(), |_| random.random::<f64>());
        let a = factor.t().dot(&factor);
        let b = factor.t().dot(&target);
        let p = minimise(&a, &b).unwrap();
        let gradient = a.dot(&p) - &b;
        assert!(p.iter().all(|&share| share >= 0.0) && (p.sum() - 1.0).abs() < 1e-12);
        assert!(gradient.dot(&p) - gradient.fold(f64::MAX, |low, &x| low.min(x)) < 1e-7, "case {case}");
    }
}

#[test]
fn auto_mends_overconfident_scores_and_its_intervals_cover() {
    let sharpen = |scores: Vec<f64>| {
        let total: f64 = scores.iter().map(|score| score.powi(4)).sum();
        scores.iter().map(|score| score.powi(4) / total).collect::<Vec<_>>()
    };
    for size in [5, 500] {
        let mut covered = 0;
        let mut errors = [0.0; 2];
        let mut random = seeded(size);
        for seed in 0..10 {
            let fitted = Fitted::new(
                &["a", "b", "c"],
                labelled(3, 900, seed).into_iter().map(|(scores, label)| (sharpen(scores), label)),
            )
            .unwrap();
            for _ in 0..20 {
                let counts: Vec<usize> =
                    uniform_shares(3, &mut random).iter().map(|share| (share * size as f64).round() as usize).collect();
                let rows: Vec<_> = (0..3)
                    .flat_map(|class| vec![class; counts[class]])
                    .map(|class| sharpen(scores(3, class, &mut random)))
                    .collect();
                let estimate = fitted.quantify(&rows).unwrap();
                assert_eq!(estimate.flags.contains(&Flag::FewEvents), size == 5);
                for (class, truth) in counts.iter().map(|&count| count as f64 / rows.len() as f64).enumerate() {
                    covered += usize::from((estimate.lower[class]..=estimate.upper[class]).contains(&truth));
                    errors[0] += (estimate.prevalence[class] - truth).abs();
                    errors[1] += (estimate.methods[&Method::Cc][class] - truth).abs();
                }
            }
        }
        assert!(covered > 540, "{size} events: {covered} of 600");
        assert!(size == 5 || errors[0] < errors[1] / 2.0, "{errors:?}");
    }
}

#[test]
fn classes_that_cannot_be_told_apart_are_flagged_and_wide() {
    let mut random = seeded(1);
    let mut row = |label: usize| {
        let pair = scores(2, label.min(1), &mut random);
        vec![pair[0], pair[1] / 2.0, pair[1] / 2.0]
    };
    let fitted = Fitted::new(&["a", "b", "c"], (0..3_000).map(|i| (row(i % 3), i % 3)).collect::<Vec<_>>()).unwrap();
    let estimate = fitted.quantify((0..4_000).map(|i| row(i % 2))).unwrap();
    assert!(estimate.flags.contains(&Flag::IllConditioned));
    assert!(
        estimate.lower[2] == 0.0 && estimate.upper[1] >= 0.5 && (estimate.prevalence[0] - 0.5).abs() < 0.04,
        "{estimate:?}"
    );
}

#[test]
fn scores_that_no_class_mix_explains_are_a_poor_fit() {
    let fitted = Fitted::new(&["a", "b"], labelled(2, 2_000, 1)).unwrap();
    let sound = labelled(2, 5_000, 2).into_iter().map(|row| row.0);
    let stuck = sound.clone().enumerate().map(|(i, scores)| if i % 3 == 0 { vec![0.45, 0.55] } else { scores });
    let sound = fitted.quantify(sound).unwrap();
    let stuck = fitted.quantify(stuck).unwrap();
    assert_eq!([&sound, &stuck].map(|estimate| estimate.flags.contains(&Flag::PoorFit)), [false, true]);
    assert!(stuck.upper[1] - stuck.lower[1] > 2.0 * (sound.upper[1] - sound.lower[1]));
}

#[test]
fn a_class_with_one_row_gives_sound_numbers_and_one_with_none_is_refused_by_name() {
    let rows = labelled(3, 600, 1);
    let with = |kept: usize| {
        rows.iter().enumerate().filter(move |(i, row)| row.1 != 2 || *i < 3 * kept).map(|(_, row)| row.clone())
    };
    let estimate = Fitted::new(&["a", "b", "rare"], with(1)).unwrap().quantify(rows.iter().map(|row| &row.0)).unwrap();
    assert!(
        estimate.flags.contains(&Flag::FewLabels)
            && estimate.methods.values().flatten().all(|share| (0.0..=1.0).contains(share))
    );
    assert!((estimate.lower[2]..=estimate.upper[2]).contains(&(1.0 / 3.0)));
    assert!(Fitted::new(&["a", "b", "rare"], with(0)).unwrap_err().0.contains("no row labelled rare"));
}

#[test]
fn scores_in_another_order_than_the_classes_are_refused() {
    let swapped = labelled(2, 200, 1).into_iter().map(|(scores, label)| (scores, 1 - label));
    assert!(Fitted::new(&["a", "b"], swapped).unwrap_err().0.contains("mismatched"));
}

/// For each true class, how often a judge gives each verdict, and last how often it is unsure.
const TWO_CLASS_JUDGE: &[&[f64]] = &[&[0.85, 0.1, 0.05], &[0.1, 0.5, 0.4]];
const THREE_CLASS_JUDGE: &[&[f64]] = &[&[0.8, 0.1, 0.05, 0.05], &[0.1, 0.4, 0.1, 0.4], &[0.05, 0.05, 0.7, 0.2]];

fn verdict(classes: usize, outcome: usize) -> Vec<f64> {
    let score = |class| if outcome == classes { 1.0 / classes as f64 } else { f64::from(class == outcome) };
    (0..classes).map(score).collect()
}

/// So many rows of each class, with outcomes at exactly the judge's rates.
fn judged_exactly(judge: &[&[f64]], counts: &[usize]) -> Vec<(Vec<f64>, usize)> {
    let mut rows = Vec::new();
    for (label, rates) in judge.iter().enumerate() {
        for (outcome, rate) in rates.iter().enumerate() {
            let count = (rate * counts[label] as f64).round() as usize;
            rows.extend(vec![(verdict(judge.len(), outcome), label); count]);
        }
    }
    rows
}

fn judged_at_random(judge: &[&[f64]], counts: &[usize], random: &mut Random) -> Vec<(Vec<f64>, usize)> {
    let mut rows = Vec::new();
    for (label, rates) in judge.iter().enumerate() {
        let outcomes = WeightedIndex::new(*rates).unwrap();
        rows.extend((0..counts[label]).map(|_| (verdict(judge.len(), outcomes.sample(random)), label)));
    }
    rows
}

fn fit(rows: Vec<(Vec<f64>, usize)>) -> Fitted {
    Fitted::new(&["a", "b", "c"][..rows[0].0.len()], rows).unwrap()
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], within: f64) {
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= within), "{found:?} is not {expected:?}");
}

#[test]
fn a_judge_that_is_unsure_of_one_class_more_than_another_gives_the_true_shares() {
    // The second window is large enough for its rows to be sampled.
    for (judge, counts) in [(TWO_CLASS_JUDGE, &[2_000, 8_000][..]), (THREE_CLASS_JUDGE, &[10_000, 70_000, 20_000])] {
        let classes = judge.len();
        let events = judged_exactly(judge, counts);
        let estimate = fit(judged_exactly(judge, &vec![1_000; classes])).quantify(events.iter().map(|row| &row.0));
        let estimate = estimate.unwrap();
        let truth: Vec<f64> = counts.iter().map(|&count| count as f64 / events.len() as f64).collect();
        assert_near(&estimate.prevalence, &truth, 1e-3);
        for method in [Method::Acc, Method::Pacc, Method::Sld] {
            assert_near(&estimate.methods[&method], &truth, 1e-6);
        }

        let decided = |class: usize| events.iter().filter(|row| row.0[class] == 1.0).count() as f64;
        let right = |class: usize| events.iter().filter(|row| row.0[class] == 1.0 && row.1 == class).count() as f64;
        let each = |of: &dyn Fn(usize) -> f64| (0..classes).map(of).collect::<Vec<_>>();
        let verdicts: f64 = each(&decided).iter().sum();
        assert_near(&estimate.methods[&Method::Cc], &each(&|class| decided(class) / verdicts), 1e-9);
        let quality = estimate.quality.unwrap();
        assert_near(&[quality.accuracy], &[each(&right).iter().sum::<f64>() / events.len() as f64], 1e-3);
        assert_near(&quality.precision, &each(&|class| right(class) / decided(class)), 2e-3);
        assert_near(&quality.recall, &each(&|class| judge[class][class]), 2e-3);
        assert!(estimate.flags.is_empty(), "{:?}", estimate.flags);
    }
}

#[test]
fn the_interval_of_verdicts_covers_the_error_of_a_small_matrix() {
    for (judge, counts) in [(TWO_CLASS_JUDGE, &[3_000, 1_000][..]), (THREE_CLASS_JUDGE, &[400, 2_400, 1_200])] {
        let mut random = seeded(7);
        let mut covered = 0;
        let mut width = 0.0;
        for _ in 0..200 {
            let fitted = fit(judged_at_random(judge, &vec![80; judge.len()], &mut random));
            let events = judged_at_random(judge, counts, &mut random);
            let estimate = fitted.quantify(events.iter().map(|row| &row.0)).unwrap();
            covered += usize::from((estimate.lower[1]..=estimate.upper[1]).contains(&(counts[1] as f64 / 4_000.0)));
            width += (estimate.upper[1] - estimate.lower[1]) / 200.0;
        }
        assert!(covered >= 180 && width < 0.4, "{} classes: {covered} of 200, {width} wide", judge.len());
    }
}

#[test]
fn an_outcome_that_the_reference_lacks_says_nothing() {
    let never_unsure: &[&[f64]] = &[&[0.9, 0.1], &[0.2, 0.8]];
    let fitted = fit(judged_exactly(never_unsure, &[1_000, 1_000]));
    let sure: Vec<_> = judged_exactly(never_unsure, &[6_000, 2_000]).into_iter().map(|row| row.0).collect();
    let unsure = vec![verdict(2, 2); 2_000];

    let without = fitted.quantify(&sure).unwrap();
    let with = fitted.quantify(sure.iter().chain(&unsure)).unwrap();
    assert_near(&with.prevalence, &without.prevalence, 1e-9);
    assert_near(&with.methods[&Method::Acc], &[0.75, 0.25], 1e-9);
    // The truth is 20 % if the unsure are all of the first class, and 40 % if they are all of the second.
    assert!((0.15..0.2).contains(&with.lower[1]) && (0.4..0.45).contains(&with.upper[1]), "{with:?}");

    let alone = fitted.quantify(&unsure).unwrap();
    assert_eq!((alone.lower, alone.upper), (vec![0.0; 2], vec![1.0; 2]));
}

#[test]
fn stated_confusion_may_have_a_column_for_abstentions() {
    let stating = |rows: [PerClass<f64>; 2]| {
        let mut monitor = Monitor::default();
        monitor.knowledge.confusion = Some(PerClass::Ordered(rows.into()));
        monitor
    };
    let ordered = |values: &[f64]| PerClass::Ordered(values.into());
    let named = |pairs: &[(&str, f64)]| PerClass::Named(pairs.iter().map(|&(name, x)| (name.into(), x)).collect());
    let first = named(&[("unsure", 5.0), ("a", 85.0), ("b", 10.0)]);

    let shape = Shape::Classes(2);
    let mut summary = Summary::new(shape);
    for (offset, (row, _)) in (0..).zip(judged_exactly(TWO_CLASS_JUDGE, &[2_000, 8_000])) {
        summary.add(shape, posteriors(&row), origin(0, offset, 0));
    }
    for monitor in [
        stating([ordered(TWO_CLASS_JUDGE[0]), ordered(TWO_CLASS_JUDGE[1])]),
        stating([first.clone(), named(&[("b", 50.0), ("unsure", 40.0), ("a", 10.0)])]),
    ] {
        assert!(monitor.knowledge.states_abstentions(&classes(2)));
        let models = Models::fit(None, &monitor, &classes(2)).unwrap();
        let estimate: Estimate =
            models.estimate(&[WindowPart::alone("", &Total::of(shape, &summary))], &EstimateContext::WHOLE_STREAM);
        assert_near(&estimate.prevalence, &[0.2, 0.8], 1e-6);
        assert_near(&estimate.methods[&Method::Acc], &[0.2, 0.8], 1e-6);
    }

    assert!(!stating([ordered(&[0.9, 0.1]), ordered(&[0.2, 0.8])]).knowledge.states_abstentions(&classes(2)));
    for (second, says) in [
        (ordered(&[20.0, 80.0]), "in every row"),
        (named(&[("a", 10.0), ("b", 50.0), ("maybe", 40.0)]), "under one name"),
        (named(&[("a", 10.0), ("bb", 50.0)]), "not among the classes"),
    ] {
        let mistake = Models::fit(None, &stating([first.clone(), second]), &classes(2)).unwrap_err();
        assert!(mistake.0.contains(says), "{mistake}");
    }
}
