//! How wrong each method will be with a classifier and a window size.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::Mistake;
use crate::model::reference::Reference;
use crate::model::settings::{Method, Monitor};
use crate::quantify::checks::vetting::vet;
use crate::quantify::evaluate::{Evaluation, Experiment, resampled};
use crate::quantify::models::Models;
use crate::quantify::reference::weights::FEW;
use crate::references::{LabelledFile, UnfittedReferences};

/// A reference is resampled at most so often, and so that rows × classes² over all the fits stay under the second.
const RESAMPLES: usize = 40;
const FITTING_WORK: usize = 30_000_000;
/// A fit of several labels takes about so many times as long, for its regression.
const MULTILABEL_WORK: usize = 10;
/// Coverage is poor this far under `confidence`, which a few hundred samples seldom are by chance.
const POOR_COVERAGE: f64 = 0.1;

/// The labelled rows of an evaluation.
pub struct EvaluationData {
    pub classes: Arc<Classes>,
    /// The newest reference.
    pub reference: Option<Reference>,
    /// The rows to draw samples from. Without them, the reference's own are drawn.
    pub test: Option<Reference>,
    /// For the user: which fields were taken for what, and the doubts about that.
    pub notes: Vec<String>,
}

impl EvaluationData {
    /// Reads the files, and narrows the monitor to the scores that both have. If `names_the_scores`, the user has
    /// named their place for this very command, so some file must have it.
    pub fn read(monitor: &mut Monitor, test: Option<&Path>, names_the_scores: bool) -> Result<Self, Mistake> {
        let mut loaded = UnfittedReferences::read(monitor)?;
        let mut notes: Vec<String> = loaded.descriptions().map(String::from).collect();
        notes.extend(loaded.doubts().map(|doubt| format!("warning: {doubt}")));
        let mut is_followed = loaded.follows_the_settings;
        let mut test_rows = None;
        if let Some(path) = test {
            let file = LabelledFile::open(path, monitor)?;
            let rows = file.read(&loaded.classes).map_err(|refusal| file.refusal(refusal))?;
            is_followed |= file.follows_the_settings();
            notes.push(rows.description.clone());
            test_rows = Some(rows);
        }
        if names_the_scores && !is_followed && (test.is_some() || !loaded.files.is_empty()) {
            return Err(mistake!("no labelled file has the fields that --scores, --score-columns or --decision name"));
        }
        loaded.narrow(monitor);
        if let Some(rows) = &test_rows {
            rows.narrow(monitor);
        }
        Ok(Self {
            reference: loaded.files.pop().map(|(_, rows)| rows.for_monitor(monitor)),
            test: test_rows.map(|rows| rows.for_monitor(monitor)),
            classes: loaded.classes,
            notes,
        })
    }

    /// Fits what an experiment tests.
    pub fn fit(self, monitor: &Monitor, experiment: &Experiment) -> Result<Testbed, Mistake> {
        let classes = self.classes;
        if let Some(reference) = &self.reference {
            vet(reference, &classes, monitor.is_multilabel())?;
        }
        let mut monitor = monitor.clone();
        let headline = std::mem::replace(&mut monitor.estimation.method, Method::Auto);
        let fit = |reference| Models::fit(reference, &monitor, &classes);

        let (fits, test, basis) = match (self.reference, self.test) {
            (reference, Some(test)) => (vec![fit(reference)?], test, Basis::TestFile),
            (Some(reference), None) => match experiment.split_by_time(&reference) {
                Some((past, future)) => (vec![fit(Some(past))?], future, Basis::LaterRows),
                None => {
                    let labels = if monitor.is_multilabel() { MULTILABEL_WORK } else { 1 };
                    let work = reference.rows() * classes.count().pow(2) * labels;
                    let count = (FITTING_WORK / work).clamp(1, RESAMPLES).min(experiment.samples) as u64;
                    let fits = (0..count).into_par_iter().map(|number| fit(Some(resampled(&reference, number))));
                    let (fits, failures): (Vec<_>, Vec<_>) = fits.collect::<Vec<_>>().into_iter().partition_result();
                    if let Some(failure) = failures.into_iter().next().filter(|_| fits.is_empty()) {
                        return Err(failure);
                    }
                    (fits, reference, Basis::Resamples)
                }
            },
            (None, None) => return Err(mistake!("with no --reference, give labelled rows to test on with --test")),
        };
        Ok(Testbed { fits, test, basis, classes, headline, confidence: monitor.estimation.confidence })
    }
}

/// Where the tested rows come from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Basis {
    TestFile,
    LaterRows,
    Resamples,
}

/// Fitted models, and the rows that they are tested on.
pub struct Testbed {
    fits: Vec<Models>,
    test: Reference,
    basis: Basis,
    classes: Arc<Classes>,
    headline: Method,
    confidence: f64,
}

impl Testbed {
    /// `tick` is called after each sample.
    pub fn run(&self, experiment: &Experiment, tick: impl Fn() + Sync) -> Result<Evaluation, Mistake> {
        let evaluation = experiment.run(&self.fits, &self.test, self.classes.positive(), tick);
        if evaluation.samples.is_empty() {
            return Err(mistake!("there are too few labelled rows to test on; label more, or give --test"));
        }
        if evaluation.methods.iter().all(|score| score.method != self.headline) {
            return Err(mistake!("method: {} needs more than these settings give", self.headline));
        }
        Ok(evaluation)
    }

    /// The share of each class or label in what was fitted.
    pub fn shares(&self) -> Vec<f64> {
        self.fits[0].newest().shares()
    }

    /// What to bear in mind of the figures.
    pub fn basis(&self) -> Option<&'static str> {
        match self.basis {
            Basis::TestFile => None,
            Basis::LaterRows => Some("The first three fifths of the reference were fitted, and the rest tested on."),
            Basis::Resamples => {
                Some("The samples are the reference's own rows, so they have no drift, as a stream may.")
            }
        }
    }

    /// Why an evaluation's figures or the monitor's intervals should not be relied on.
    pub fn doubts(&self, evaluation: &Evaluation) -> Vec<String> {
        let mut doubts = Vec::new();
        let coverage = evaluation.methods.iter().find_map(|score| score.coverage);
        if let Some(coverage) = coverage.filter(|&coverage| coverage < self.confidence - POOR_COVERAGE) {
            doubts.push(format!(
                "Coverage is poor: the intervals held the truth {:.0} % of the time, not {:.0} %. Do not rely on them here.",
                100.0 * coverage,
                100.0 * self.confidence
            ));
        }
        let counts = self.fits[0].newest().quantifiers.iter().flat_map(|quantifier| quantifier.counts());
        if self.basis == Basis::Resamples && counts.into_iter().any(|&rows| rows < FEW) {
            doubts.push(format!("A class has under {FEW} labelled rows, too few to show all its errors. Expect more."));
        }
        doubts
    }
}

/// What a user came for: the error to expect, and what would shrink it.
/// `shares` says in words at which the samples were drawn.
pub fn expectation(evaluation: &Evaluation, method: Method, size: usize, shares: &str) -> String {
    let points = |method| {
        evaluation
            .methods
            .iter()
            .find(|verdict| verdict.method == method)
            .map_or(f64::NAN, |verdict| 100.0 * verdict.errors.ae)
    };
    let cure = match evaluation.from_events {
        0.67.. => "More events in a window would shrink it; more labelled rows would do little",
        ..0.33 => "More labelled rows would shrink it; more events in a window would do little",
        _ => "It would take both more events in a window and more labelled rows to shrink it much",
    };
    format!(
        "At {} events a window, expect {method} to be off by {:.2} points a class {shares}; counting is off by {:.2}. {cure}.",
        size,
        points(method),
        points(Method::Cc)
    )
}
