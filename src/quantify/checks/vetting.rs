//! Faults of a reference that would give wrong numbers without a word.

use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::{Mistake, listed};
use crate::model::reference::Reference;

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
