//! Every method for one single-label problem, fitted on one reference.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ndarray::{Array1, Array2};
use rayon::prelude::*;

use super::adjust::{Hits, adjusted};
use super::auto::Belief;
use super::calibration::Calibration;
use super::correction::{Correction, Corrector, Window};
use super::drift::{Drifts, Strata};
use super::evidence::Profile;
use super::labelled::{Labelled, kish};
use super::ordinal::{Smoother, penalty};
use super::sld::Likelihood;
use super::stated::Stated;
use super::unmix::{Statistic, loads};
use super::verdicts::{Confusion, Tally, are_verdicts, may_be_absent};
use crate::model::record::Flag;
use crate::model::reference::Reference;
use crate::model::series::Series;
use crate::model::settings::{Calibrate, Estimation, Method, Task};
use crate::numeric::kernels::gram;
use crate::numeric::simplex::{minimise, project};
use crate::numeric::{Unsolved, deviate, finite};
use crate::summary::Observation;

/// Under this many events, or effective reference rows of a class, a window says so.
pub const FEW: f64 = 30.0;
/// A segment with this many reference rows of every class loses little by standing alone.
const AMPLE: f64 = 200.0;
/// A class that weighs under this part of one effective row is lost on a calibration, whose prior outweighs it.
const LEAST_CLASS_WEIGHT: f64 = 0.01;
/// A misfit beyond this is a `poor_fit`.
const POOR_FIT: f64 = 0.5;

/// Fails unless the mean scores are shares. They are not if a summary has taken in a score that is no number.
pub(super) fn check(observation: &Observation) -> Result<(), Unsolved> {
    let in_range = observation.means.iter().all(|mean| (-1e-9..=1.0 + 1e-9).contains(mean));
    if in_range && (observation.means.sum() - 1.0).abs() < 1e-3 { Ok(()) } else { Err(Unsolved::NoShares) }
}

/// What the methods say of one observation.
#[derive(Clone, Debug)]
pub struct Answer {
    /// `auto`'s.
    pub belief: Belief,
    pub covariance: Array2<f64>,
    pub methods: BTreeMap<Method, Array1<f64>>,
    pub flags: BTreeSet<Flag>,
    /// What moves a calibrated posterior to `auto`'s shares.
    pub weights: Array1<f64>,
    pub hits: Hits,
    /// The part of the variance that more events would remove.
    pub own: f64,
    /// The rows, calibrated.
    pub calibrated: Array2<f64>,
}

/// The class means of a statistic, with which ACC or PACC solves q = Mp.
#[derive(Clone, Debug)]
struct Rates {
    means: Array2<f64>,
    /// MᵀM.
    normal: Array2<f64>,
}

impl Rates {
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
enum Order {
    None,
    Fixed(Array2<f64>),
    /// With the uncalibrated reference, which gives PACC's noise.
    Chosen(Smoother, Arc<Labelled>),
}

#[derive(Clone, Debug)]
pub struct Quantifier {
    calibration: Calibration,
    corrector: Corrector,
    decisions: Option<Rates>,
    scores: Option<Rates>,
    /// The prior by which textbook SLD divides the raw scores, where that is asked for.
    textbook: Option<Array1<f64>>,
    drifts: Drifts,
    /// For the segments that are read through their own reference rows.
    segments: BTreeMap<Series, Quantifier>,
    twins: Vec<(usize, usize)>,
    order: Order,
    flags: BTreeSet<Flag>,
    deviate: f64,
    pub(super) profile: Arc<Profile>,
}

impl Quantifier {
    fn bare(calibration: Calibration, corrector: Corrector, shares: Array1<f64>, estimation: &Estimation) -> Self {
        let few = corrector.counts.iter().any(|&count| count < FEW);
        Self {
            profile: Profile::of(&corrector, shares),
            calibration,
            corrector,
            decisions: None,
            scores: None,
            textbook: None,
            drifts: Drifts::default(),
            segments: BTreeMap::new(),
            twins: Vec::new(),
            order: Order::None,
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
        let (classes, all) = (reference.classes(), Labelled::of(reference, 0..reference.rows()));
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
            (Task::Ordinal, Some(tau)) if classes > 2 => Order::Fixed(penalty(classes, tau)),
            (Task::Ordinal, None) if classes > 2 => Order::Chosen(Smoother::new(&shares), rows.clone().into()),
            _ => Order::None,
        };
        let counts = rows.counts();
        let corrector = Corrector::new(rows, counts, |scores| calibration.apply(scores), trusted);

        let mut quantifier = Self {
            decisions: Some(Rates::new(confusion)),
            scores: Some(Rates::new(means)),
            textbook: (!calibrated).then(|| training_prior.unwrap_or_else(|| shares.clone())),
            twins: corrector.twins(),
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
        let rows = Labelled::of(reference, rows.iter().copied()).bounded();
        let (counts, shares) = (rows.counts(), rows.totals() / rows.weights.sum());
        if counts.iter().any(|&count| count < FEW) {
            return Ok(None);
        }
        let read = self.correct(&rows.clone().into_window())?;
        let errors = (&read.corrected - &shares).pow2() / (&read.covariance.diag() * read.own + 1e-18);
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
            profile: Profile::of(&corrector, shares),
            twins: corrector.twins(),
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

    fn correct(&self, rows: &Labelled) -> Result<Correction, Unsolved> {
        self.corrector.correct(&self.window(&rows.scores, &rows.weights))
    }

    /// The quantifier that reads a series.
    pub fn of(&self, series: &Series) -> &Self {
        self.segments.get(series).unwrap_or(self)
    }

    /// For hard labels, from stated error rates.
    pub(super) fn from_rates(stated: &Stated, estimation: &Estimation) -> Self {
        let rows = stated.rows();
        let classes = rows.classes();
        let decisions = Rates::new(rows.class_sums(&rows.within()));
        let calibration = Calibration::Verdicts(Confusion::fit(&rows));
        let corrector = Corrector::new(rows, stated.counts.clone(), |scores| calibration.apply(scores), false);
        let counted = stated.counts.iter().all(|&count| count < super::correction::EXACT);
        let shares = if counted {
            &stated.counts / stated.counts.sum()
        } else {
            Array1::from_elem(classes, 1.0 / classes as f64)
        };
        Self {
            decisions: Some(decisions),
            twins: corrector.twins(),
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
            Method::OrdinalAcc | Method::OrdinalPacc | Method::OrdinalSld => !matches!(self.order, Order::None),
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
        &self.profile.shares
    }

    /// How much an event says of a class at the reference's shares, beside a true label.
    pub fn efficiency(&self, class: usize) -> f64 {
        self.corrector.efficiency(class)
    }

    /// Pairs of classes that the classifier cannot tell apart.
    pub fn twins(&self) -> &[(usize, usize)] {
        &self.twins
    }

    /// Whether the scores are changed before SLD reads them.
    pub fn is_calibrated(&self) -> bool {
        matches!(self.calibration, Calibration::Scaled(_))
    }

    pub(super) fn has_drift(&self, series: &Series) -> bool {
        self.drifts.of(series).is_some_and(|drift| drift.proven)
    }

    /// The prior under which the calibrated posteriors hold.
    pub(super) fn prior(&self) -> &Array1<f64> {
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

    pub(super) fn window<'a>(&self, scores: &Array2<f64>, weights: &'a Array1<f64>) -> Window<'a> {
        let rows = self.calibrate(scores);
        Window { bins: self.corrector.bins.of(scores, &rows), rows, weights }
    }

    /// The events of a window in each of the fit test's bins.
    pub(super) fn histogram(&self, window: &Window) -> Array1<f64> {
        self.corrector.bins.histogram(&window.bins, window.weights)
    }

    /// Every method's answer for events of one series.
    pub fn answer(&self, observation: &Observation, series: &Series) -> Result<Answer, Unsolved> {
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
    ) -> Result<Answer, Unsolved> {
        let tally = Tally::of(observation);
        let informative = confusion.informative(&tally);
        let read = if informative.events() > 0.0 { &informative } else { &tally };
        let read = read.observation();
        let mut answer = self.answer_scores(&read, series)?;
        self.allow_absence(&read, &mut answer.belief);
        answer.belief.allow_unknown(1.0 - informative.events() / tally.events(), self.deviate);

        answer.methods.insert(Method::Cc, tally.verdict_shares().unwrap_or_else(|| observation.means.clone()));
        if let Some(mean_scores) = answer.methods.get_mut(&Method::Pcc) {
            mean_scores.assign(&observation.means);
        }
        answer.hits = tally.hits(confusion, &answer.weights);
        answer.calibrated = self.calibrate(&observation.scores);
        Ok(answer)
    }

    /// Lets the interval of each class reach 0 unless its verdicts prove that it is there.
    fn allow_absence(&self, window: &Observation, belief: &mut Belief) {
        let Some(decisions) = &self.decisions else { return };
        let classes = belief.shares.len();
        for class in 0..classes {
            if may_be_absent(class, window, &belief.shares, &decisions.means, self.counts(), self.deviate) {
                belief.lower[class] = 0.0;
                if classes == 2 {
                    belief.upper[1 - class] = 1.0;
                }
            }
        }
    }

    fn answer_scores(&self, observation: &Observation, series: &Series) -> Result<Answer, Unsolved> {
        let window = self.window(&observation.scores, &observation.weights);
        let correction = self.corrector.correct(&window)?;
        let raw = |prior| Likelihood { rows: &observation.scores, weights: &observation.weights, prior };
        let likelihood = self.textbook.as_ref().map_or(Likelihood { rows: &window.rows, ..raw(self.prior()) }, raw);
        let likeliest =
            if self.textbook.is_some() { likelihood.maximise(None).checked()? } else { correction.likeliest.clone() };

        let mut belief = match (&self.scores, &self.decisions) {
            (Some(_), _) => Belief::shrunk(&correction, self.drifts.of(series), self.deviate)?,
            (None, Some(_)) => Belief::corrected(&correction, self.deviate),
            (None, None) => {
                Belief::normal(likeliest.shares.clone(), correction.covariance.diag().to_owned(), self.deviate)
            }
        };
        belief.merge_twins(&self.twins);

        let mut methods = BTreeMap::from([(Method::Cc, observation.decided.clone()), (Method::Sld, likeliest.shares)]);
        methods.extend((!self.is_stated()).then(|| (Method::Pcc, observation.means.clone())));
        if let Some(rates) = &self.decisions {
            methods.insert(Method::Acc, rates.solve(&observation.decided, None)?);
        }
        if let Some(rates) = &self.scores {
            methods.insert(Method::Pacc, rates.solve(&observation.means, None)?);
        }
        self.regularise(observation, &correction, likelihood, &mut belief, &mut methods)?;
        finite(&belief.variance)?;

        let doubts = [
            (Flag::FewEvents, observation.events < FEW),
            (Flag::Sampled, observation.sampled),
            (Flag::NotConverged, !likeliest.converged),
            (
                Flag::IllConditioned,
                !self.twins.is_empty()
                    || (observation.events >= FEW && belief.variance.iter().any(|&variance| variance > 0.1)),
            ),
            (Flag::PoorFit, correction.misfit > POOR_FIT),
        ];
        let flags = self
            .flags
            .iter()
            .copied()
            .chain(doubts.into_iter().filter_map(|(flag, raised)| raised.then_some(flag)))
            .collect();
        let weights = self.weights(&belief.shares);
        let hits = Hits::expected(observation, &window.rows, &weights);
        Ok(Answer {
            belief,
            covariance: correction.covariance,
            methods,
            flags,
            weights,
            hits,
            own: correction.own,
            calibrated: window.rows,
        })
    }

    /// Adds the ordinal methods, and smooths `auto` too.
    fn regularise(
        &self,
        observation: &Observation,
        correction: &Correction,
        likelihood: Likelihood,
        belief: &mut Belief,
        methods: &mut BTreeMap<Method, Array1<f64>>,
    ) -> Result<(), Unsolved> {
        let (Some(decisions), Some(scores)) = (&self.decisions, &self.scores) else { return Ok(()) };
        let (acc, pacc, sld, auto) = match &self.order {
            Order::None => return Ok(()),
            Order::Fixed(penalty) => {
                let sld = likelihood.maximise(Some(penalty)).checked()?.shares;
                let auto = project(&(&belief.shares + &sld - &methods[&Method::Sld]))?;
                (
                    decisions.solve(&observation.decided, Some(penalty))?,
                    scores.solve(&observation.means, Some(penalty))?,
                    sld,
                    auto,
                )
            }
            Order::Chosen(smoother, reference) => {
                let (guess, counts) = (&correction.likeliest.shares, self.counts());
                let loads = loads(guess, observation.events, counts);
                let smoothed = |rates: &Rates, observed, second, method| {
                    let (_, covariance) =
                        Statistic { means: &rates.means, observed }.unmix(second, &loads, guess, counts)?;
                    smoother.smooth(&methods[&method], &(covariance * correction.own))
                };
                let masses =
                    reference.within() * reference.labels.iter().map(|&label| loads[label]).collect::<Array1<f64>>();
                let covariance = &correction.covariance * correction.own;
                (
                    smoothed(
                        decisions,
                        &observation.decided,
                        Array2::from_diag(&decisions.means.dot(&loads)),
                        Method::Acc,
                    )?,
                    smoothed(scores, &observation.means, gram(&reference.scores, &masses), Method::Pacc)?,
                    smoother.smooth(&methods[&Method::Sld], &covariance)?,
                    smoother.smooth(&belief.shares, &covariance)?,
                )
            }
        };
        belief.stretch(&auto, &auto);
        belief.shares = auto;
        methods.extend([(Method::OrdinalAcc, acc), (Method::OrdinalPacc, pacc), (Method::OrdinalSld, sld)]);
        Ok(())
    }
}
