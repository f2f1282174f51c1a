//! Every method for one single-label problem, fitted on one reference.
//!
//! `fit` makes a [`Quantifier`], and `apply` runs it on a window.

mod apply;
mod fit;
mod smoothing;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ndarray::{Array1, Array2};

pub use self::apply::Past;
use crate::model::record::Flag;
use crate::model::series::Series;
use crate::model::settings::Method;
use crate::numeric::Unsolved;
use crate::quantify::calibration::Calibration;
use crate::quantify::correction::calibrated::{CalibratedReference, CalibratedWindow};
use crate::quantify::correction::histograms::ClassHistograms;
use crate::quantify::correction::prior_shift::Correction;
use crate::quantify::methods::acc::ClassMeans;
use crate::quantify::methods::adjust::adjusted;
use crate::quantify::methods::interval::IntervalEstimate;
use crate::quantify::methods::ordinal::OrdinalSmoother;
use crate::quantify::methods::quality::ExpectedConfusion;
use crate::quantify::reference::labelled::LabelledRows;
use crate::summary::Observation;

/// Fails unless the mean scores are shares. They are not if a summary has taken in a score that is no number.
pub(super) fn check_means(observation: &Observation) -> Result<(), Unsolved> {
    let in_range = observation.means.iter().all(|mean| (-1e-9..=1.0 + 1e-9).contains(mean));
    if in_range && (observation.means.sum() - 1.0).abs() < 1e-3 { Ok(()) } else { Err(Unsolved::NoShares) }
}

/// What the methods say of one observation.
#[derive(Clone, Debug)]
pub struct MethodEstimates {
    /// `auto`'s estimate.
    pub interval: IntervalEstimate,
    pub covariance: Array2<f64>,
    /// The shares by every other method.
    pub methods: BTreeMap<Method, Array1<f64>>,
    pub flags: BTreeSet<Flag>,
    /// What moves a calibrated posterior to `auto`'s shares.
    pub weights: Array1<f64>,
    pub confusion: ExpectedConfusion,
    /// The part of the variance that more events would remove.
    pub variance_from_events: f64,
    /// The rows, calibrated.
    pub calibrated: Array2<f64>,
}

/// How the shares of ordered classes are smoothed.
#[derive(Clone, Debug)]
enum OrdinalPenalty {
    None,
    /// The matrix for a τ that the user has fixed.
    Fixed(Array2<f64>),
    /// Chosen for each window. The uncalibrated reference gives PACC's noise.
    Chosen(OrdinalSmoother, Arc<LabelledRows>),
}

/// All that the methods have learned from one reference about one problem.
#[derive(Clone, Debug)]
pub struct Quantifier {
    calibration: Calibration,
    calibrated: CalibratedReference,
    /// Each class's mean decision, from a reference or from stated rates.
    acc: Option<ClassMeans>,
    /// Each class's mean scores, from a reference.
    pacc: Option<ClassMeans>,
    /// The prior by which textbook SLD divides the raw scores, where that is asked for.
    textbook_prior: Option<Array1<f64>>,
    /// For the segments that are read through their own reference rows.
    segments: BTreeMap<Series, Quantifier>,
    indistinguishable: Vec<(usize, usize)>,
    ordinal_penalty: OrdinalPenalty,
    /// Those that every window gets.
    flags: BTreeSet<Flag>,
    deviate: f64,
}

impl Quantifier {
    /// The quantifier that reads a series.
    pub fn of(&self, series: &Series) -> &Self {
        self.segments.get(series).unwrap_or(self)
    }

    /// The methods that what it was fitted on allows, beside `auto`.
    pub fn methods(&self) -> Vec<Method> {
        let allows = |method: &Method| match method {
            Method::Cc | Method::Sld => true,
            Method::Pcc => !self.is_stated(),
            Method::Acc => self.acc.is_some(),
            Method::Pacc => self.pacc.is_some(),
            Method::OrdinalAcc | Method::OrdinalPacc | Method::OrdinalSld => {
                !matches!(self.ordinal_penalty, OrdinalPenalty::None)
            }
            Method::Auto => false,
        };
        Method::ALL.iter().copied().filter(allows).collect()
    }

    /// Whether it was made from stated error rates.
    fn is_stated(&self) -> bool {
        self.acc.is_some() && self.pacc.is_none()
    }

    /// The effective number of reference rows of each class.
    pub fn counts(&self) -> &Array1<f64> {
        &self.calibrated.counts
    }

    /// The reference's class shares.
    pub fn shares(&self) -> &Array1<f64> {
        &self.histograms().shares
    }

    pub(super) fn calibrated(&self) -> &CalibratedReference {
        &self.calibrated
    }

    /// The shares at full trust. With only a prior, there are no labelled rows to refine SLD by.
    pub(super) fn corrected_shares<'a>(&self, correction: &'a Correction) -> &'a Array1<f64> {
        if self.acc.is_some() { &correction.corrected } else { &correction.sld.shares }
    }

    pub fn histograms(&self) -> &ClassHistograms {
        &self.calibrated.classes
    }

    /// How much an event says of a class at the reference's shares, beside a true label.
    pub fn efficiency(&self, class: usize) -> f64 {
        self.histograms().efficiency[class]
    }

    /// Pairs of classes that the classifier cannot tell apart.
    pub fn indistinguishable(&self) -> &[(usize, usize)] {
        &self.indistinguishable
    }

    /// Whether the scores are changed before SLD reads them.
    pub fn is_calibrated(&self) -> bool {
        matches!(self.calibration, Calibration::Scaled(_))
    }

    /// The prior under which the calibrated posteriors hold.
    pub(super) fn prior(&self) -> &Array1<f64> {
        &self.calibrated.prior
    }

    /// Rows of scores, calibrated.
    pub fn calibrate(&self, scores: &Array2<f64>) -> Array2<f64> {
        self.calibration.apply(scores)
    }

    /// What moves a calibrated posterior to these shares.
    pub fn weights(&self, shares: &Array1<f64>) -> Array1<f64> {
        (shares + 1e-9) / self.prior()
    }

    /// Rows of scores, calibrated and moved to these shares.
    pub fn adjust(&self, scores: &Array2<f64>, shares: &Array1<f64>) -> Array2<f64> {
        adjusted(&self.calibrate(scores), &self.weights(shares))
    }

    pub(super) fn window<'a>(&self, observation: &'a Observation) -> CalibratedWindow<'a> {
        CalibratedWindow { rows: self.calibrate(&observation.scores), weights: &observation.weights }
    }

    /// The rows of a window in each of the fit test's bins. A sample says no more than its rows do.
    pub(super) fn histogram(&self, observation: &Observation, window: &CalibratedWindow) -> Array1<f64> {
        let bins = &self.calibrated.bins;
        let events = bins.histogram(&bins.of(&observation.scores, &window.rows), window.weights);
        events * (observation.rows() / observation.events)
    }
}
