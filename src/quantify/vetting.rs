//! Faults of a reference that would give wrong numbers without a word.

use super::labelled::kish;
use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::{Mistake, listed};
use crate::model::reference::Reference;
use crate::summary::Observation;

/// Refuses a reference that lacks a class, or whose labels do not go with its scores.
pub fn vet(reference: &Reference, classes: &Classes, multilabel: bool) -> Result<(), Mistake> {
    // For the rows without and with each class: their number, and the sum of its scores and their squares.
    let mut sums = vec![[[0.0; 3]; 2]; classes.count()];
    for row in 0..reference.rows() {
        for (class, (sums, &score)) in sums.iter_mut().zip(reference.scores(row)).enumerate() {
            let sums = &mut sums[usize::from(reference.labels(row).contains(&(class as u16)))];
            *sums = [sums[0] + 1.0, sums[1] + score, sums[2] + score * score];
        }
    }
    let those = |test: &dyn Fn(&[[f64; 3]; 2]) -> bool| -> Vec<&String> {
        classes.names().iter().zip(&sums).filter(|(_, sums)| test(sums)).map(|(name, _)| name).collect()
    };
    let absent = those(&|[without, with]| with[0] == 0.0 || (multilabel && without[0] == 0.0));
    if !absent.is_empty() {
        let what =
            if multilabel { "needs rows with and without each label, which fails for" } else { "has no row labelled" };
        return Err(mistake!(
            "the reference {what} {}; label some, or leave it out of the model's classes",
            listed(&absent)
        ));
    }
    let reversed = those(&|[without, with]| {
        let rows = without[0] + with[0];
        let variance = (without[2] + with[2]) / rows - ((without[1] + with[1]) / rows).powi(2);
        let error = (variance.max(1e-12) * (1.0 / without[0] + 1.0 / with[0])).sqrt();
        with[1] / with[0] < without[1] / without[0] - 4.5 * error
    });
    if !reversed.is_empty() {
        return Err(mistake!(
            "rows labelled {} score lower for that class than other rows do, so scores and classes are mismatched; \
             set `classes` to the order of the scores, or `positive` to the class that a lone score speaks of",
            listed(&reversed)
        ));
    }
    Ok(())
}

/// Whether a reference without weights looks drawn by score, beside a sample of the events.
///
/// Whatever the class mix, the events have at least as many high scores as the class that has fewest.
/// A reference drawn from the high scores breaks that: each of its classes has more.
pub fn is_drawn_by_score(reference: &Reference, events: &Observation) -> bool {
    let (rows, classes) = (reference.rows(), reference.classes());
    if kish((0..rows).map(|row| reference.weight(row))) < 0.999 * rows as f64 {
        return false;
    }
    let too_many_above = |class: usize, edge: f64, seen: f64| {
        let mut tallies = vec![(0.0, 0.0); classes];
        for row in 0..rows {
            let (above, all) = &mut tallies[reference.label(row)];
            (*above, *all) = (*above + f64::from(reference.scores(row)[class] > edge), *all + 1.0);
        }
        let error = |(above, all): (f64, f64)| {
            (above.max(1.0) / (all * all) + seen.max(1.0 / events.events) / events.events).sqrt()
        };
        tallies.into_iter().all(|tally| tally.0 / tally.1 > 1.5 * seen + 4.0 * error(tally))
    };
    (0..classes).any(|class| {
        let mut ranked: Vec<(f64, f64)> =
            events.scores.row(class).iter().copied().zip(events.weights.iter().copied()).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let shares = ranked.iter().scan(0.0, |passed, &(score, weight)| {
            Some((score, std::mem::replace(passed, *passed + weight / events.events)))
        });
        let shares: Vec<(f64, f64)> = shares.collect();
        let edges = [0.01, 0.05, 0.2].into_iter().filter_map(|top| shares.iter().find(|(_, above)| *above >= top));
        edges.into_iter().any(|&(edge, above)| too_many_above(class, edge, above))
    })
}
