//! How wrong each method will be with a classifier and a window size.

use std::path::Path;
use std::sync::Arc;

use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::Mistake;
use crate::model::reference::Reference;
use crate::model::settings::{Method, Monitor};
use crate::quantify::checks::vetting::vet;
use crate::quantify::evaluate::{Evaluation, Experiment, Protocol, split};
use crate::quantify::models::Models;
use crate::references::{LabelledFile, UnfittedReferences};

/// The labelled rows of an evaluation.
pub struct EvaluationData {
    pub classes: Arc<Classes>,
    /// The newest reference.
    pub reference: Option<Reference>,
    /// The rows to draw samples from. Without them, some of the reference's are held out of the fit.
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

    /// `tick` is called after each sample.
    pub fn evaluate(
        self,
        monitor: &Monitor,
        experiment: &Experiment,
        tick: impl Fn() + Sync,
    ) -> Result<Evaluation, Mistake> {
        let classes = &self.classes;
        if let Some(reference) = &self.reference {
            vet(reference, classes, monitor.is_multilabel())?;
        }
        let (fit, test) = match (self.reference, self.test) {
            (fit, Some(test)) => (fit, test),
            (Some(reference), None) => {
                let (fit, test) = split(&reference, experiment);
                (Some(fit), test)
            }
            (None, None) => return Err(mistake!("with no --reference, give labelled rows to test on with --test")),
        };
        let mut monitor = monitor.clone();
        let headline = std::mem::replace(&mut monitor.estimation.method, Method::Auto);
        let evaluation = experiment.run(&Models::fit(fit, &monitor, classes)?, &test, classes.positive(), tick);
        if evaluation.samples.is_empty() {
            return Err(mistake!("there are too few labelled rows to hold any out; label more, or give --test"));
        }
        if evaluation.methods.iter().all(|verdict| verdict.method != headline) {
            return Err(mistake!("method: {headline} needs more than these settings give"));
        }
        Ok(evaluation)
    }
}

/// What a user came for: the error to expect, and what would shrink it.
pub fn expectation(evaluation: &Evaluation, method: Method, experiment: &Experiment) -> String {
    let shares = match experiment.protocol {
        Protocol::Artificial | Protocol::Grid => "over all class mixes",
        Protocol::Natural => "at the test rows' own class mix",
        Protocol::Smooth => "over smooth class mixes",
    };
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
        experiment.size,
        points(method),
        points(Method::Cc)
    )
}
