//! Fitting one model version: its quantifiers, and the tests that its windows get.

use std::sync::Arc;

use ndarray::{Array1, array};
use rayon::prelude::*;

use super::multilabel::LabelRegression;
use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::Mistake;
use crate::model::reference::{Reference, short_hash};
use crate::model::settings::Monitor;
use crate::numeric::Unsolved;
use crate::quantify::checks::misreading::MisreadingTest;
use crate::quantify::checks::selection::SelectionTest;
use crate::quantify::checks::vetting::vet;
use crate::quantify::quantifier::Quantifier;
use crate::quantify::verdicts::stated::StatedConfusion;

/// What is known of one model version.
#[derive(Debug)]
pub struct Model {
    pub hash: Arc<str>,
    /// The same for two models only if they read events alike: the hash, and whether scores are calibrated.
    pub identity: Arc<str>,
    /// One, or in a multi-label task one for each label.
    pub quantifiers: Vec<Quantifier>,
    pub(in crate::quantify) regression: Option<LabelRegression>,
    pub(in crate::quantify) selection_test: SelectionTest,
    pub(in crate::quantify) misreading_test: Option<MisreadingTest>,
    /// Kept where its times can teach a seasonal baseline.
    pub history: Option<Reference>,
}

impl Model {
    /// The reference's share of each class or label.
    pub fn shares(&self) -> Vec<f64> {
        match &self.quantifiers[..] {
            [only] => only.shares().to_vec(),
            labels => labels.iter().map(|quantifier| quantifier.shares()[1]).collect(),
        }
    }

    /// Fits on a reference, or with none on what the settings state.
    pub fn fit(reference: Option<Reference>, monitor: &Monitor, classes: &Classes) -> Result<Self, Mistake> {
        let prior = training_prior(monitor, classes)?;
        let Some(reference) = reference else {
            return Self::from_settings(prior.as_deref(), monitor, classes);
        };
        vet(&reference, classes, monitor.is_multilabel())?;
        Self::from_reference(reference, prior.as_deref(), monitor, classes)
            .map_err(|why| mistake!("the reference cannot be fitted, as {why}; check its scores and weights"))
    }

    fn from_reference(
        reference: Reference,
        prior: Option<&[f64]>,
        monitor: &Monitor,
        classes: &Classes,
    ) -> Result<Self, Unsolved> {
        let multilabel = monitor.is_multilabel();
        let columns: Vec<String> = monitor.layout.segments.iter().map(|column| column.name.clone()).collect();
        let mut regression = None;
        let quantifiers = if multilabel {
            let fitted = (0..classes.count()).into_par_iter().map(|label| {
                let prior = prior.map(|shares| absent_and_present(shares[label]));
                Quantifier::fit(&reference.binary(label), &monitor.estimation, prior, &columns)
            });
            let quantifiers: Vec<_> = fitted.collect::<Result<_, _>>()?;
            regression = LabelRegression::fit(&reference, &quantifiers)?;
            quantifiers
        } else {
            let prior = prior.map(|shares| shares.to_vec().into());
            vec![Quantifier::fit(&reference, &monitor.estimation, prior, &columns)?]
        };
        let hash: Arc<str> = reference.hash().into();
        Ok(Self {
            identity: format!("{hash}/{}", monitor.estimation.calibration).into(),
            hash,
            quantifiers,
            regression,
            selection_test: SelectionTest::fit(&reference, multilabel, &columns),
            misreading_test: MisreadingTest::for_windows(&reference, multilabel),
            history: monitor.alerting.season.map(|_| reference),
        })
    }

    fn from_settings(prior: Option<&[f64]>, monitor: &Monitor, classes: &Classes) -> Result<Self, Mistake> {
        let estimation = &monitor.estimation;
        let stated = StatedConfusion::of(&monitor.knowledge, classes)?;
        let quantifiers = match (&stated, prior) {
            (Some(stated), _) => vec![Quantifier::from_rates(stated, estimation)],
            (None, Some(shares)) if monitor.is_multilabel() => {
                shares.iter().map(|&share| Quantifier::from_prior(absent_and_present(share), estimation)).collect()
            }
            (None, Some(shares)) => vec![Quantifier::from_prior(shares.to_vec().into(), estimation)],
            (None, None) => {
                return Err(mistake!(
                    "give a `reference`, or else `training_prior`, `confusion`, or `sensitivity` and `specificity`"
                ));
            }
        };
        let hash = hash_of_settings(stated.as_ref(), prior);
        Ok(Self {
            identity: hash.clone(),
            hash,
            quantifiers,
            regression: None,
            selection_test: SelectionTest::default(),
            misreading_test: None,
            history: None,
        })
    }
}

fn training_prior(monitor: &Monitor, classes: &Classes) -> Result<Option<Vec<f64>>, Mistake> {
    let Some(prior) = &monitor.knowledge.training_prior else { return Ok(None) };
    let shares = prior.shares(classes, !monitor.is_multilabel()).map_err(|mistake| mistake.at("training_prior"))?;
    if shares.iter().any(|&share| share <= 0.0 || share >= 1.0) {
        return Err(mistake!("training_prior: every share must be above 0 and under 1"));
    }
    Ok(Some(shares))
}

/// A label's share, as the shares of its two-class problem.
fn absent_and_present(share: f64) -> Array1<f64> {
    array![1.0 - share, share]
}

fn hash_of_settings(stated: Option<&StatedConfusion>, prior: Option<&[f64]>) -> Arc<str> {
    let mut numbers: Vec<f64> = Vec::new();
    if let Some(stated) = stated {
        numbers.extend(&stated.rates);
        numbers.extend(&stated.counts);
    }
    numbers.extend(prior.unwrap_or_default());
    let bytes: Vec<u8> = numbers.into_iter().flat_map(f64::to_le_bytes).collect();
    short_hash(&bytes).into()
}
