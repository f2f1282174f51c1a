//! How well some scores go with the labels beside them.

use itertools::Itertools;
use ndarray::{Array1, Array2};

use crate::model::event::decision;
use crate::model::reference::Reference;

/// The chance that a row with a label scores higher for it than a row without, as a mean over the labels.
pub fn area_under_curve(rows: &Reference) -> f64 {
    let area = |class: usize| {
        let scored = (0..rows.rows()).map(|row| (rows.scores(row)[class], rows.labels(row).contains(&(class as u16))));
        let ranked = scored.sorted_by(|a, b| a.0.total_cmp(&b.0)).collect_vec();
        let mut with = 0.0;
        let mut without = 0.0;
        let mut right_pairs = 0.0;
        for tied in ranked.chunk_by(|a, b| a.0 == b.0) {
            let tied_with = tied.iter().filter(|row| row.1).count() as f64;
            let tied_without = tied.len() as f64 - tied_with;
            right_pairs += tied_with * (without + tied_without / 2.0);
            with += tied_with;
            without += tied_without;
        }
        (with * without > 0.0).then(|| right_pairs / (with * without))
    };
    let areas = (0..rows.classes()).filter_map(area).collect_vec();
    if areas.is_empty() { 0.5 } else { areas.iter().sum::<f64>() / areas.len() as f64 }
}

/// An order in which the scores go with the true labels far better: the class of each score in turn.
///
/// For each score and label, z is how many standard errors the score is higher on that label's rows than on all.
/// The right order has the largest sum of them.
pub fn order_by_truth(rows: &Reference) -> Option<Vec<usize>> {
    /// Between two orders of scores that know nothing, the sums differ by a few.
    const CLEAR: f64 = 8.0;
    let classes = rows.classes();
    let count = rows.rows() as f64;
    let mut sums = Array2::<f64>::zeros((classes, classes));
    let mut labelled = Array1::<f64>::zeros(classes);
    let mut means = Array1::<f64>::zeros(classes);
    let mut squares = Array1::<f64>::zeros(classes);
    for row in 0..rows.rows() {
        let scores = ndarray::aview1(rows.scores(row));
        means.scaled_add(1.0 / count, &scores);
        squares.scaled_add(1.0 / count, &scores.pow2());
        for &label in rows.labels(row) {
            labelled[usize::from(label)] += 1.0;
            sums.column_mut(label.into()).scaled_add(1.0, &scores);
        }
    }
    let variances = squares - means.pow2();
    let deviates = Array2::from_shape_fn((classes, classes), |(score, label)| {
        let variance = variances[score].max(1e-12) * labelled[label] * (1.0 - labelled[label] / count);
        (sums[[score, label]] - labelled[label] * means[score]) / (variance + 1e-12).sqrt()
    });
    let order = best_order(&deviates, CLEAR);
    (!order.is_sorted()).then_some(order)
}

/// An order in which the top score is nearly always the class that its record names as predicted, if it is not now.
pub fn order_by_decisions(rows: &Reference) -> Option<Vec<usize>> {
    const NEARLY_ALWAYS: f64 = 0.9;
    /// Fewer disagreements may come of a threshold other than the top score.
    const FEWEST: f64 = 10.0;
    let mut counts = Array2::<f64>::zeros((rows.classes(), rows.classes()));
    for row in 0..rows.rows() {
        counts[[decision(rows.scores(row)), rows.label(row)]] += 1.0;
    }
    let order = best_order(&counts, FEWEST);
    let agreeing: f64 = order.iter().enumerate().map(|(score, &label)| counts[[score, label]]).sum();
    (!order.is_sorted() && agreeing >= NEARLY_ALWAYS * rows.rows() as f64).then_some(order)
}

/// Swaps the classes of two scores for as long as that gains at least `least` in the sum of `merits[score, class]`.
fn best_order(merits: &Array2<f64>, least: f64) -> Vec<usize> {
    let mut order: Vec<usize> = (0..merits.nrows()).collect();
    let mut is_improving = true;
    while std::mem::take(&mut is_improving) {
        for [a, b] in (0..order.len()).array_combinations() {
            let gain = merits[[a, order[b]]] + merits[[b, order[a]]] - merits[[a, order[a]]] - merits[[b, order[b]]];
            if gain >= least {
                order.swap(a, b);
                is_improving = true;
            }
        }
    }
    order
}

/// Whether every row's label is what the classifier decided.
pub fn are_the_decisions(rows: &Reference, multilabel: bool) -> bool {
    (0..rows.rows()).all(|row| {
        let scores = rows.scores(row);
        let labels = rows.labels(row).iter().map(|&label| usize::from(label));
        match multilabel {
            true => labels.eq(scores.iter().positions(|&score| score > 0.5)),
            // Rounding may have made a tie.
            false => scores[rows.label(row)] == scores[decision(scores)],
        }
    })
}

/// How many rows the classifier could hardly decide. True labels disagree with it on about half of those.
pub fn close_calls(rows: &Reference, multilabel: bool) -> usize {
    const MARGIN: f64 = 0.3;
    let is_close = |scores: &&[f64]| match multilabel {
        true => scores.iter().any(|score| (2.0 * score - 1.0).abs() < MARGIN),
        false => scores.iter().filter(|&&score| score > scores[decision(scores)] - MARGIN).count() > 1,
    };
    let close = (0..rows.rows()).map(|row| rows.scores(row)).filter(is_close);
    close.unique_by(|scores| scores[0].to_bits()).count()
}
