//! Fitting a quantifier: on a reference and its segments, on stated error rates, or on a prior alone.

use std::collections::BTreeMap;

use ndarray::Array1;
use rayon::prelude::*;

use super::{OrdinalPenalty, Quantifier};
use crate::model::record::Flag;
use crate::model::reference::Reference;
use crate::model::series::Series;
use crate::model::settings::{Calibrate, Estimation, Method, Task};
use crate::numeric::{Unsolved, deviate, finite};
use crate::quantify::calibration::Calibration;
use crate::quantify::correction::calibrated::CalibratedReference;
use crate::quantify::methods::acc::ClassMeans;
use crate::quantify::methods::ordinal::{OrdinalSmoother, penalty};
use crate::quantify::reference::labelled::LabelledRows;
use crate::quantify::reference::strata::Strata;
use crate::quantify::reference::weights::{EXACT, FEW, kish};
use crate::quantify::verdicts::outcomes::{VerdictPosteriors, are_verdicts};
use crate::quantify::verdicts::stated::StatedConfusion;
use crate::summary::Observation;

/// A segment with this many reference rows of every class loses little by standing alone.
const AMPLE: f64 = 200.0;
/// A class that weighs under this part of one effective row is lost on a calibration, whose prior outweighs it.
const LEAST_CLASS_WEIGHT: f64 = 0.01;

impl Quantifier {
    /// Fits on a reference that has rows of every class. `columns` names its segment columns.
    pub fn fit(
        reference: &Reference,
        estimation: &Estimation,
        training_prior: Option<Array1<f64>>,
        columns: &[String],
    ) -> Result<Self, Unsolved> {
        let all = LabelledRows::of(reference, 0..reference.rows());
        let shares = all.shares();
        let mean_scores = all.class_sums(&all.within());
        finite(&mean_scores)?;
        let of_verdicts = are_verdicts(&all.scores);
        let mean_decisions = if of_verdicts { mean_scores.clone() } else { all.decision_rates() };

        let rows = all.bounded();
        let is_textbook = estimation.calibration != Calibrate::Auto;
        let lightest = shares.iter().copied().fold(1.0, f64::min) * kish(rows.weights.iter().copied());
        let can_calibrate = !is_textbook && lightest >= LEAST_CLASS_WEIGHT;
        let calibration = match (of_verdicts, can_calibrate) {
            (true, _) => Calibration::Verdicts(VerdictPosteriors::fit(&rows)),
            (false, true) => Calibration::choose(&rows)?,
            (false, false) => Calibration::None,
        };
        // A confusion matrix is the labelled rows themselves, so it adds nothing to them.
        let trusted = can_calibrate && !of_verdicts;
        let ordinal_penalty = ordinal_penalty(estimation, &rows, &shares);
        let counts = rows.counts();
        let calibrated =
            CalibratedReference::new(rows, shares.clone(), counts, |scores| calibration.apply(scores), trusted);

        let mut quantifier = Self {
            acc: Some(ClassMeans::new(mean_decisions)),
            pacc: Some(ClassMeans::new(mean_scores)),
            textbook_prior: is_textbook.then(|| training_prior.unwrap_or(shares)),
            indistinguishable: calibrated.indistinguishable(),
            ordinal_penalty,
            ..Self::bare(calibration, calibrated, estimation)
        };
        if is_textbook && estimation.method == Method::Sld {
            quantifier.flags.insert(Flag::Uncalibrated);
        }

        let strata = Strata::of(reference, columns);
        quantifier.segments = quantifier.fit_segments(reference, &strata, trusted)?;
        Ok(quantifier)
    }

    /// For hard labels, from stated error rates.
    pub(in crate::quantify) fn from_rates(stated: &StatedConfusion, estimation: &Estimation) -> Self {
        let rows = stated.rows();
        let classes = rows.classes();
        let acc = ClassMeans::new(rows.class_sums(&rows.within()));
        let calibration = Calibration::Verdicts(VerdictPosteriors::fit(&rows));
        let counted = stated.counts.iter().all(|&count| count < EXACT);
        let shares = if counted {
            &stated.counts / stated.counts.sum()
        } else {
            Array1::from_elem(classes, 1.0 / classes as f64)
        };
        let calibrated =
            CalibratedReference::new(rows, shares, stated.counts.clone(), |scores| calibration.apply(scores), false);
        Self {
            acc: Some(acc),
            indistinguishable: calibrated.indistinguishable(),
            ..Self::bare(calibration, calibrated, estimation)
        }
    }

    /// With no labelled scores at all: the scores are taken for calibrated under this prior.
    pub fn from_prior(prior: Array1<f64>, estimation: &Estimation) -> Self {
        let calibrated = CalibratedReference::without_rows(prior.clone());
        let mut quantifier = Self::bare(Calibration::None, calibrated, estimation);
        quantifier.textbook_prior = Some(prior);
        quantifier.flags.insert(Flag::Uncalibrated);
        quantifier
    }

    /// With only what every quantifier has.
    fn bare(calibration: Calibration, calibrated: CalibratedReference, estimation: &Estimation) -> Self {
        let few = calibrated.counts.iter().any(|&count| count < FEW);
        Self {
            calibration,
            calibrated,
            acc: None,
            pacc: None,
            textbook_prior: None,
            segments: BTreeMap::new(),
            indistinguishable: Vec::new(),
            ordinal_penalty: OrdinalPenalty::None,
            flags: few.then_some(Flag::FewLabels).into_iter().collect(),
            deviate: deviate(estimation.confidence),
        }
    }

    fn fit_segments(
        &self,
        reference: &Reference,
        strata: &Strata,
        trusted: bool,
    ) -> Result<BTreeMap<Series, Self>, Unsolved> {
        let fitted = strata.segments.par_iter().filter_map(|(series, rows)| {
            let segment = self.fit_segment(reference, rows, trusted).transpose()?;
            Some(segment.map(|segment| (series.clone(), segment)))
        });
        fitted.collect()
    }

    /// A segment's own class distributions, if it has ample rows or the whole reference's misread them by more than
    /// chance. That is usual where the classifier knows the segment.
    fn fit_segment(&self, reference: &Reference, rows: &[usize], trusted: bool) -> Result<Option<Self>, Unsolved> {
        let rows = LabelledRows::of(reference, rows.iter().copied()).bounded();
        let counts = rows.counts();
        if counts.iter().any(|&count| count < FEW) {
            return Ok(None);
        }
        let shares = rows.shares();
        if counts.iter().any(|&count| count < AMPLE) && self.errs_by_chance(&rows)? {
            return Ok(None);
        }
        let calibration = match &self.calibration {
            Calibration::Verdicts(_) => Calibration::Verdicts(VerdictPosteriors::fit(&rows)),
            shared => shared.clone(),
        };
        let calibrated = CalibratedReference::new(rows, shares, counts, |scores| calibration.apply(scores), trusted);
        Ok(Some(Self {
            indistinguishable: calibrated.indistinguishable(),
            calibrated,
            calibration,
            acc: self.acc.clone(),
            pacc: self.pacc.clone(),
            textbook_prior: self.textbook_prior.clone(),
            segments: BTreeMap::new(),
            ordinal_penalty: self.ordinal_penalty.clone(),
            flags: self.flags.clone(),
            deviate: self.deviate,
        }))
    }

    /// Whether the rows fit, and every class's error is within chance: two standard errors for two classes, and more
    /// for K, since the largest of K squared normal errors grows as 2 ln K.
    fn errs_by_chance(&self, rows: &LabelledRows) -> Result<bool, Unsolved> {
        let truth = rows.shares();
        let LabelledRows { scores, weights, .. } = rows.clone().into_window();
        let observation = Observation::of_rows(scores, weights);
        let window = self.window(&observation);
        let correction = self.calibrated.correct(&window)?;
        let misfit = self.histograms().misfit(&self.histogram(&observation, &window), &truth)?;

        let variance = &correction.covariance.diag() * correction.variance_from_events + 1e-18;
        let squared_errors = (&correction.corrected - &truth).pow2() / variance;
        let limit = 4.0 + 2.0 * (truth.len() as f64 / 2.0).ln();
        Ok(!misfit.is_poor() && squared_errors.iter().all(|&error| error < limit))
    }
}

fn ordinal_penalty(estimation: &Estimation, rows: &LabelledRows, shares: &Array1<f64>) -> OrdinalPenalty {
    if estimation.task != Task::Ordinal || rows.classes() <= 2 {
        return OrdinalPenalty::None;
    }
    match estimation.tau {
        Some(tau) => OrdinalPenalty::Fixed(penalty(rows.classes(), tau)),
        None => OrdinalPenalty::Chosen(OrdinalSmoother::new(shares), rows.clone().into()),
    }
}
