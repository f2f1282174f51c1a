//! Every method for one single-label problem, fitted on one reference.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ndarray::{Array1, Array2};
use rayon::prelude::*;

use crate::quantify::calibration::Calibration;
use crate::quantify::correction::auto::IntervalEstimate;
use crate::quantify::correction::corrector::{CalibratedWindow, Correction, Corrector};
use crate::quantify::correction::drift::{Drifts, Strata};
use crate::quantify::methods::adjust::{ExpectedConfusion, adjusted};

use crate::model::record::Flag;
use crate::model::reference::Reference;
use crate::model::series::Series;
use crate::model::settings::{Calibrate, Estimation, Method, Task};
use crate::numeric::kernels::gram;
use crate::numeric::simplex::{minimise, project};
use crate::numeric::{Unsolved, deviate, finite};
use crate::quantify::methods::gls::{Statistic, noise_weights};
use crate::quantify::methods::ordinal::{OrdinalSmoother, penalty};
use crate::quantify::methods::sld::Likelihood;
use crate::quantify::reference::labelled::LabelledRows;
use crate::quantify::reference::weights::{EXACT, FEW, kish};
use crate::quantify::verdicts::outcomes::{Confusion, OutcomeCounts, are_verdicts, may_be_absent};
use crate::quantify::verdicts::stated::StatedConfusion;
use crate::summary::Observation;

/// A segment with this many reference rows of every class loses little by standing alone.
const AMPLE: f64 = 200.0;
/// A class that weighs under this part of one effective row is lost on a calibration, whose prior outweighs it.
const LEAST_CLASS_WEIGHT: f64 = 0.01;
/// A misfit beyond this is a `poor_fit`.
const POOR_FIT: f64 = 0.5;

/// Fails unless the mean scores are shares. They are not if a summary has taken in a score that is no number.
pub(in crate::quantify) fn check(observation: &Observation) -> Result<(), Unsolved> {
    let in_range = observation.means.iter().all(|mean| (-1e-9..=1.0 + 1e-9).contains(mean));
    if in_range && (observation.means.sum() - 1.0).abs() < 1e-3 { Ok(()) } else { Err(Unsolved::NoShares) }
}

/// What the trackers need to know of a reference.
#[derive(Clone, Debug)]
pub struct ReferenceStats {
    pub shares: Array1<f64>,
    /// Effective rows of each class.
    pub counts: Array1<f64>,
    /// Line `c` is class `c`'s histogram over the fit test's bins.
    pub histograms: Array2<f64>,
}

impl ReferenceStats {
    pub(in crate::quantify) fn of(corrector: &Corrector, shares: Array1<f64>) -> Arc<Self> {
        Arc::new(Self { shares, counts: corrector.counts.clone(), histograms: corrector.histograms.clone() })
    }
}

/// What the methods say of one observation.
#[derive(Clone, Debug)]
pub struct MethodEstimates {
    /// `auto`'s.
    pub interval: IntervalEstimate,
    pub covariance: Array2<f64>,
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

/// The class means of a statistic, with which ACC or PACC solves q = Mp.
#[derive(Clone, Debug)]
struct ClassMeans {
    means: Array2<f64>,
    /// MᵀM.
    normal: Array2<f64>,
}

impl ClassMeans {
    fn new(means: Array2<f64>) -> Self {
        Self { normal: means.t().dot(&means), means }
    }

    /// The least-squares solution on the simplex, with ½ pᵀRp added for a `penalty` R.
    fn solve(&self, observed: &Array1<f64>, penalty: Option<&Array2<f64>>) -> Result<Array1<f64>, Unsolved> {
        let slope = self.means.t().dot(observed);
        penalty.map_or_else(
            || minimise(&self.normal, &slope),
            |penalty| minimise(&(&self.normal + &(penalty / 2.0)), &slope),
        )
    }
}

#[derive(Clone, Debug)]
enum OrdinalPenalty {
    None,
    Fixed(Array2<f64>),
    /// With the uncalibrated reference, which gives PACC's noise.
    Chosen(OrdinalSmoother, Arc<LabelledRows>),
}

#[derive(Clone, Debug)]
pub struct Quantifier {
    calibration: Calibration,
    corrector: Corrector,
    decisions: Option<ClassMeans>,
    scores: Option<ClassMeans>,
    /// The prior by which textbook SLD divides the raw scores, where that is asked for.
    textbook: Option<Array1<f64>>,
    drifts: Drifts,
    /// For the segments that are read through their own reference rows.
    segments: BTreeMap<Series, Quantifier>,
    indistinguishable: Vec<(usize, usize)>,
    order: OrdinalPenalty,
    flags: BTreeSet<Flag>,
    deviate: f64,
    pub(in crate::quantify) reference_stats: Arc<ReferenceStats>,
}

impl Quantifier {
    fn bare(calibration: Calibration, corrector: Corrector, shares: Array1<f64>, estimation: &Estimation) -> Self {
        let few = corrector.counts.iter().any(|&count| count < FEW);
        Self {
            reference_stats: ReferenceStats::of(&corrector, shares),
            calibration,
            corrector,
            decisions: None,
            scores: None,
            textbook: None,
            drifts: Drifts::default(),
            segments: BTreeMap::new(),
            indistinguishable: Vec::new(),
            order: OrdinalPenalty::None,
            flags: few.then_some(Flag::FewLabels).into_iter().collect(),
            deviate: deviate(estimation.confidence),
        }
    }

    /// Fits on a reference that has rows of every class. `columns` names its segment columns.
    pub fn fit(
        reference: &Reference,
        estimation: &Estimation,
        training_prior: Option<Array1<f64>>,
        columns: &[String],
    ) -> Result<Self, Unsolved> {
        let (classes, all) = (reference.classes(), LabelledRows::of(reference, 0..reference.rows()));
        let (within, shares) = (all.within(), all.totals() / all.weights.sum());
        let means = all.class_sums(&within);
        finite(&means)?;
        let of_verdicts = are_verdicts(&all.scores);
        let confusion = if of_verdicts { means.clone() } else { all.decision_rates() };

        let rows = all.bounded();
        let calibrated = estimation.calibration == Calibrate::Auto;
        let lightest = shares.iter().copied().fold(1.0, f64::min) * kish(rows.weights.iter().copied());
        let can_calibrate = calibrated && lightest >= LEAST_CLASS_WEIGHT;
        let calibration = match (of_verdicts, can_calibrate) {
            (true, _) => Calibration::Verdicts(Confusion::fit(&rows)),
            (false, true) => Calibration::choose(&rows)?,
            (false, false) => Calibration::None,
        };
        // A confusion matrix is the labelled rows themselves, so it adds nothing to them.
        let trusted = can_calibrate && !of_verdicts;
        let order = match (estimation.task, estimation.tau) {
            (Task::Ordinal, Some(tau)) if classes > 2 => OrdinalPenalty::Fixed(penalty(classes, tau)),
            (Task::Ordinal, None) if classes > 2 => {
                OrdinalPenalty::Chosen(OrdinalSmoother::new(&shares), rows.clone().into())
            }
            _ => OrdinalPenalty::None,
        };
        let counts = rows.counts();
        let corrector = Corrector::new(rows, counts, |scores| calibration.apply(scores), trusted);

        let mut quantifier = Self {
            decisions: Some(ClassMeans::new(confusion)),
            scores: Some(ClassMeans::new(means)),
            textbook: (!calibrated).then(|| training_prior.unwrap_or_else(|| shares.clone())),
            indistinguishable: corrector.indistinguishable(),
            order,
            ..Self::bare(calibration, corrector, shares, estimation)
        };

        if !calibrated && estimation.method == Method::Sld {
            quantifier.flags.insert(Flag::Uncalibrated);
        }
        let strata = Strata::of(reference, columns);
        let own = |(series, rows): &(Series, Vec<usize>)| {
            let segment = quantifier.fit_segment(reference, rows, trusted).transpose()?;
            Some(segment.map(|segment| (series.clone(), segment)))
        };
        let mut segments: BTreeMap<_, _> = strata.segments.par_iter().filter_map(own).collect::<Result<_, _>>()?;
        quantifier.drifts =
            Drifts::learn(&strata, |series, rows| segments.get(series).unwrap_or(&quantifier).correct(rows))?;
        segments.values_mut().for_each(|segment| segment.drifts = quantifier.drifts.clone());
        Ok(Self { segments, ..quantifier })
    }

    /// A segment's own class distributions, if it has ample rows or the whole reference's misread them by more than
    /// chance. That is usual where the classifier knows the segment.
    fn fit_segment(&self, reference: &Reference, rows: &[usize], trusted: bool) -> Result<Option<Self>, Unsolved> {
        let rows = LabelledRows::of(reference, rows.iter().copied()).bounded();
        let (counts, shares) = (rows.counts(), rows.totals() / rows.weights.sum());
        if counts.iter().any(|&count| count < FEW) {
            return Ok(None);
        }
        let read = self.correct(&rows.clone().into_window())?;
        let errors = (&read.corrected - &shares).pow2() / (&read.covariance.diag() * read.variance_from_events + 1e-18);
        let by_chance =
            read.misfit == 0.0 && errors.iter().all(|&error| error < 4.0 + 2.0 * (shares.len() as f64 / 2.0).ln());
        if by_chance && counts.iter().any(|&count| count < AMPLE) {
            return Ok(None);
        }
        let calibration = match &self.calibration {
            Calibration::Verdicts(_) => Calibration::Verdicts(Confusion::fit(&rows)),
            shared => shared.clone(),
        };
        let corrector = Corrector::new(rows, counts, |scores| calibration.apply(scores), trusted);
        Ok(Some(Self {
            reference_stats: ReferenceStats::of(&corrector, shares),
            indistinguishable: corrector.indistinguishable(),
            corrector,
            calibration,
            decisions: self.decisions.clone(),
            scores: self.scores.clone(),
            textbook: self.textbook.clone(),
            drifts: Drifts::default(),
            segments: BTreeMap::new(),
            order: self.order.clone(),
            flags: self.flags.clone(),
            deviate: self.deviate,
        }))
    }

    fn correct(&self, rows: &LabelledRows) -> Result<Correction, Unsolved> {
        self.corrector.correct(&self.window(&rows.scores, &rows.weights))
    }

    /// The quantifier that reads a series.
    pub fn of(&self, series: &Series) -> &Self {
        self.segments.get(series).unwrap_or(self)
    }

    /// For hard labels, from stated error rates.
    pub(in crate::quantify) fn from_rates(stated: &StatedConfusion, estimation: &Estimation) -> Self {
        let rows = stated.rows();
        let classes = rows.classes();
        let decisions = ClassMeans::new(rows.class_sums(&rows.within()));
        let calibration = Calibration::Verdicts(Confusion::fit(&rows));
        let corrector = Corrector::new(rows, stated.counts.clone(), |scores| calibration.apply(scores), false);
        let counted = stated.counts.iter().all(|&count| count < EXACT);
        let shares = if counted {
            &stated.counts / stated.counts.sum()
        } else {
            Array1::from_elem(classes, 1.0 / classes as f64)
        };
        Self {
            decisions: Some(decisions),
            indistinguishable: corrector.indistinguishable(),
            ..Self::bare(calibration, corrector, shares, estimation)
        }
    }

    /// With no labelled scores at all: the scores are taken for calibrated under this prior.
    pub fn from_prior(prior: Array1<f64>, estimation: &Estimation) -> Self {
        let mut quantifier =
            Self::bare(Calibration::None, Corrector::without_rows(prior.clone()), prior.clone(), estimation);
        quantifier.textbook = Some(prior);
        quantifier.flags.insert(Flag::Uncalibrated);
        quantifier
    }

    /// The methods that what it was fitted on allows, beside `auto`.
    pub fn methods(&self) -> Vec<Method> {
        let allows = |method: &Method| match method {
            Method::Cc | Method::Sld => true,
            Method::Pcc => !self.is_stated(),
            Method::Acc => self.decisions.is_some(),
            Method::Pacc => self.scores.is_some(),
            Method::OrdinalAcc | Method::OrdinalPacc | Method::OrdinalSld => {
                !matches!(self.order, OrdinalPenalty::None)
            }
            Method::Auto => false,
        };
        Method::ALL.iter().copied().filter(allows).collect()
    }

    /// Whether it was made from stated error rates.
    fn is_stated(&self) -> bool {
        self.decisions.is_some() && self.scores.is_none()
    }

    /// The effective number of reference rows of each class.
    pub fn counts(&self) -> &Array1<f64> {
        &self.corrector.counts
    }

    /// The reference's class shares.
    pub fn shares(&self) -> &Array1<f64> {
        &self.reference_stats.shares
    }

    /// How much an event says of a class at the reference's shares, beside a true label.
    pub fn efficiency(&self, class: usize) -> f64 {
        self.corrector.efficiency(class)
    }

    /// Pairs of classes that the classifier cannot tell apart.
    pub fn indistinguishable(&self) -> &[(usize, usize)] {
        &self.indistinguishable
    }

    /// Whether the scores are changed before SLD reads them.
    pub fn is_calibrated(&self) -> bool {
        matches!(self.calibration, Calibration::Scaled(_))
    }

    pub(in crate::quantify) fn has_drift(&self, series: &Series) -> bool {
        self.drifts.of(series).is_some_and(|drift| drift.proven)
    }

    /// The prior under which the calibrated posteriors hold.
    pub(in crate::quantify) fn prior(&self) -> &Array1<f64> {
        &self.corrector.prior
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

    pub(in crate::quantify) fn window<'a>(
        &self,
        scores: &Array2<f64>,
        weights: &'a Array1<f64>,
    ) -> CalibratedWindow<'a> {
        let rows = self.calibrate(scores);
        CalibratedWindow { bins: self.corrector.bins.of(scores, &rows), rows, weights }
    }

    /// The events of a window in each of the fit test's bins.
    pub(in crate::quantify) fn histogram(&self, window: &CalibratedWindow) -> Array1<f64> {
        self.corrector.bins.histogram(&window.bins, window.weights)
    }

    /// Every method's answer for events of one series.
    pub fn answer(&self, observation: &Observation, series: &Series) -> Result<MethodEstimates, Unsolved> {
        check(observation)?;
        match &self.calibration {
            Calibration::Verdicts(confusion) => self.answer_verdicts(confusion, observation, series),
            _ => self.answer_scores(observation, series),
        }
    }

    /// Events with an outcome that the reference lacks say nothing: they are taken to be like the others
    /// for the estimate, and could be of any class for the interval.
    fn answer_verdicts(
        &self,
        confusion: &Confusion,
        observation: &Observation,
        series: &Series,
    ) -> Result<MethodEstimates, Unsolved> {
        let outcome_counts = OutcomeCounts::of(observation);
        let informative = confusion.informative(&outcome_counts);
        let read = if informative.events() > 0.0 { &informative } else { &outcome_counts };
        let read = read.observation();
        let mut answer = self.answer_scores(&read, series)?;
        self.allow_absence(&read, &mut answer.interval);
        answer.interval.allow_unknown(1.0 - informative.events() / outcome_counts.events(), self.deviate);

        answer.methods.insert(Method::Cc, outcome_counts.verdict_shares().unwrap_or_else(|| observation.means.clone()));
        if let Some(mean_scores) = answer.methods.get_mut(&Method::Pcc) {
            mean_scores.assign(&observation.means);
        }
        answer.confusion = outcome_counts.confusion(confusion, &answer.weights);
        answer.calibrated = self.calibrate(&observation.scores);
        Ok(answer)
    }

    /// Lets the interval of each class reach 0 unless its verdicts prove that it is there.
    fn allow_absence(&self, window: &Observation, interval: &mut IntervalEstimate) {
        let Some(decisions) = &self.decisions else { return };
        let classes = interval.shares.len();
        for class in 0..classes {
            if may_be_absent(class, window, &interval.shares, &decisions.means, self.counts(), self.deviate) {
                interval.lower[class] = 0.0;
                if classes == 2 {
                    interval.upper[1 - class] = 1.0;
                }
            }
        }
    }

    fn answer_scores(&self, observation: &Observation, series: &Series) -> Result<MethodEstimates, Unsolved> {
        let window = self.window(&observation.scores, &observation.weights);
        let correction = self.corrector.correct(&window)?;
        let raw = |prior| Likelihood { rows: &observation.scores, weights: &observation.weights, prior };
        let likelihood = self.textbook.as_ref().map_or(Likelihood { rows: &window.rows, ..raw(self.prior()) }, raw);
        let sld = if self.textbook.is_some() { likelihood.maximise(None).checked()? } else { correction.sld.clone() };

        let mut interval = match (&self.scores, &self.decisions) {
            (Some(_), _) => IntervalEstimate::shrunk(&correction, self.drifts.of(series), self.deviate)?,
            (None, Some(_)) => IntervalEstimate::corrected(&correction, self.deviate),
            (None, None) => {
                IntervalEstimate::normal(sld.shares.clone(), correction.covariance.diag().to_owned(), self.deviate)
            }
        };
        interval.merge_indistinguishable(&self.indistinguishable);

        let mut methods = BTreeMap::from([(Method::Cc, observation.decided.clone()), (Method::Sld, sld.shares)]);
        methods.extend((!self.is_stated()).then(|| (Method::Pcc, observation.means.clone())));
        if let Some(rates) = &self.decisions {
            methods.insert(Method::Acc, rates.solve(&observation.decided, None)?);
        }
        if let Some(rates) = &self.scores {
            methods.insert(Method::Pacc, rates.solve(&observation.means, None)?);
        }
        self.regularise(observation, &correction, likelihood, &mut interval, &mut methods)?;
        finite(&interval.variance)?;

        let doubts = [
            (Flag::FewEvents, observation.events < FEW),
            (Flag::Sampled, observation.sampled),
            (Flag::NotConverged, !sld.converged),
            (
                Flag::IllConditioned,
                !self.indistinguishable.is_empty()
                    || (observation.events >= FEW && interval.variance.iter().any(|&variance| variance > 0.1)),
            ),
            (Flag::PoorFit, correction.misfit > POOR_FIT),
        ];
        let flags = self
            .flags
            .iter()
            .copied()
            .chain(doubts.into_iter().filter_map(|(flag, raised)| raised.then_some(flag)))
            .collect();
        let weights = self.weights(&interval.shares);
        let confusion = ExpectedConfusion::expected(observation, &window.rows, &weights);
        Ok(MethodEstimates {
            interval,
            covariance: correction.covariance,
            methods,
            flags,
            weights,
            confusion,
            variance_from_events: correction.variance_from_events,
            calibrated: window.rows,
        })
    }

    /// Adds the ordinal methods, and smooths `auto` too.
    fn regularise(
        &self,
        observation: &Observation,
        correction: &Correction,
        likelihood: Likelihood,
        interval: &mut IntervalEstimate,
        methods: &mut BTreeMap<Method, Array1<f64>>,
    ) -> Result<(), Unsolved> {
        let (Some(decisions), Some(scores)) = (&self.decisions, &self.scores) else { return Ok(()) };
        let (acc, pacc, sld, auto) = match &self.order {
            OrdinalPenalty::None => return Ok(()),
            OrdinalPenalty::Fixed(penalty) => {
                let sld = likelihood.maximise(Some(penalty)).checked()?.shares;
                let auto = project(&(&interval.shares + &sld - &methods[&Method::Sld]))?;
                (
                    decisions.solve(&observation.decided, Some(penalty))?,
                    scores.solve(&observation.means, Some(penalty))?,
                    sld,
                    auto,
                )
            }
            OrdinalPenalty::Chosen(smoother, reference) => {
                let (guess, counts) = (&correction.sld.shares, self.counts());
                let noise_weights = noise_weights(guess, observation.events, counts);
                let smoothed = |rates: &ClassMeans, observed, second, method| {
                    let (_, covariance) =
                        Statistic { means: &rates.means, observed }.unmix(second, &noise_weights, guess, counts)?;
                    smoother.smooth(&methods[&method], &(covariance * correction.variance_from_events))
                };
                let masses = reference.within()
                    * reference.labels.iter().map(|&label| noise_weights[label]).collect::<Array1<f64>>();
                let covariance = &correction.covariance * correction.variance_from_events;
                (
                    smoothed(
                        decisions,
                        &observation.decided,
                        Array2::from_diag(&decisions.means.dot(&noise_weights)),
                        Method::Acc,
                    )?,
                    smoothed(scores, &observation.means, gram(&reference.scores, &masses), Method::Pacc)?,
                    smoother.smooth(&methods[&Method::Sld], &covariance)?,
                    smoother.smooth(&interval.shares, &covariance)?,
                )
            }
        };
        interval.extend_to(&auto, &auto);
        interval.shares = auto;
        methods.extend([(Method::OrdinalAcc, acc), (Method::OrdinalPacc, pacc), (Method::OrdinalSld, sld)]);
        Ok(())
    }
}
