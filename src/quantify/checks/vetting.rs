//! Faults of a reference that would give wrong numbers without a word.

use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::{Mistake, listed};
use crate::model::reference::Reference;

/// Refuses a reference that lacks a class, or whose labels do not go with its scores.
pub fn vet(reference: &Reference, classes: &Classes, multilabel: bool) -> Result<(), Mistake> {
    let mut by_class = vec![ClassScores::default(); classes.count()];
    for row in 0..reference.rows() {
        for (class, (scores, &score)) in by_class.iter_mut().zip(reference.scores(row)).enumerate() {
            scores.add(score, reference.labels(row).contains(&(class as u16)));
        }
    }
    let mut absent = Vec::new();
    let mut reversed = Vec::new();
    for (name, scores) in classes.names().iter().zip(&by_class) {
        if scores.with.rows == 0.0 || (multilabel && scores.without.rows == 0.0) {
            absent.push(name);
        } else if scores.are_reversed() {
            reversed.push(name);
        }
    }

    if !absent.is_empty() {
        let what =
            if multilabel { "needs rows with and without each label, which fails for" } else { "has no row labelled" };
        return Err(mistake!(
            "the reference {what} {}; label some, or leave it out of the model's classes",
            listed(&absent)
        ));
    }
    if !reversed.is_empty() {
        return Err(mistake!(
            "rows labelled {} score lower for that class than other rows do, so scores and classes are mismatched; \
             set `classes` to the order of the scores, or `positive` to the class that a lone score speaks of",
            listed(&reversed)
        ));
    }
    Ok(())
}

/// The number of some scores, their sum, and the sum of their squares.
#[derive(Clone, Copy, Default)]
struct Sums {
    rows: f64,
    scores: f64,
    squares: f64,
}

/// The scores for one class, in the rows that are labelled with it and in the others.
#[derive(Clone, Copy, Default)]
struct ClassScores {
    with: Sums,
    without: Sums,
}

impl ClassScores {
    fn add(&mut self, score: f64, has_class: bool) {
        let sums = if has_class { &mut self.with } else { &mut self.without };
        sums.rows += 1.0;
        sums.scores += score;
        sums.squares += score * score;
    }

    /// A two-sample z-test, at 4.5 standard errors, of whether the class's own rows score lower.
    fn are_reversed(&self) -> bool {
        let Self { with, without } = self;
        let rows = without.rows + with.rows;
        let variance = (without.squares + with.squares) / rows - ((without.scores + with.scores) / rows).powi(2);
        let error = (variance.max(1e-12) * (1.0 / without.rows + 1.0 / with.rows)).sqrt();
        with.scores / with.rows < without.scores / without.rows - 4.5 * error
    }
}
