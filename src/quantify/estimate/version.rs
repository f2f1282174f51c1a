//! A window's estimate for one model version: its quantifiers, then the regression, the checks and audit labels.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use ndarray::{Array1, Array2, array};

use super::context::{EstimateContext, WindowPart};
use crate::model::record::Flag;
use crate::model::series::Series;
use crate::model::settings::Method;
use crate::numeric::{Unsolved, finite};
use crate::quantify::audit::sample::{AuditSample, is_sound};
use crate::quantify::correction::drift::Drift;
use crate::quantify::methods::interval::IntervalEstimate;
use crate::quantify::methods::quality::ExpectedConfusion;
use crate::quantify::models::{Model, Models};
use crate::quantify::quantifier::{MethodEstimates, Past, Quantifier, check_means};
use crate::summary::{AuditRow, Observation, Total};

/// One model version's part of an estimate. Every vector has one entry for each class or label.
pub struct VersionEstimate {
    pub interval: IntervalEstimate,
    pub methods: BTreeMap<Method, Array1<f64>>,
    /// These two are `None` where the solvers failed.
    pub weights: Option<Array1<f64>>,
    pub confusion: Option<ExpectedConfusion>,
    /// The variance of the mean grade, over that which the shares' own variances would give.
    pub grade_variance_ratio: f64,
    /// Whether the events could be of any class.
    pub is_unknown: bool,
    /// The part of the variance that more events would remove.
    pub variance_from_events: f64,
    pub flags: BTreeSet<Flag>,
    /// The audit labels that were used.
    pub audited: u64,
}

impl VersionEstimate {
    pub fn of(models: &Models, model: &Model, part: &WindowPart, context: &EstimateContext) -> Self {
        Self::solved(models, model, part, context).unwrap_or_else(|_| Self::unsolved(models, model, part.total))
    }

    /// The reference may be of another classifier, so the stream's trend is a better guess than its reading. With no
    /// trend, counting is better where the scores do not fit.
    pub fn allow_for_foreign_reference(&mut self, trend: Option<&Array1<f64>>) {
        let counted = self.flags.contains(&Flag::PoorFit).then(|| &self.methods[&Method::Cc]);
        if let Some(guess) = trend.or(counted).filter(|_| self.audited == 0) {
            let step = guess - &self.interval.shares;
            let moved = |bound: &Array1<f64>| (bound + &step).clamp(0.0, 1.0);
            self.interval.extend_to(&moved(&self.interval.lower), &moved(&self.interval.upper));
            self.interval.move_to(guess.clone());
        }
    }

    fn solved(models: &Models, model: &Model, part: &WindowPart, context: &EstimateContext) -> Result<Self, Unsolved> {
        let total = part.total;
        let series = context.series;
        let observations = total.observe();
        let mut problems = Problems::estimate(models, model, &observations, series, part)?;
        let mut flags: BTreeSet<Flag> = problems.estimates.iter().flat_map(|each| &each.flags).copied().collect();

        if let Some(regression) = &model.regression {
            let mut interval = problems.interval();
            regression.apply(&mut interval, &total.means().into(), total.events() as f64, models.deviate);
            problems.set_labels(&interval);
        }

        // For any shares, some way of drawing by score would have made this reference fit these events.
        let is_biased =
            context.biased_reference == Some(&model.hash) || model.selection_test.fires(&observations, series);
        if is_biased {
            flags.insert(Flag::BiasedReference);
            for each in &mut problems.estimates {
                each.interval.allow_unknown(1.0, models.deviate);
            }
        }

        // A biased reference can fit the mirror image of events that are read right.
        let tries_other_orders = *series == Series::All && flags.contains(&Flag::PoorFit) && !is_biased;
        if let Some(test) = &model.misreading_test
            && test.look_misread(&observations[0], tries_other_orders)
        {
            flags.insert(Flag::Misread);
        }

        let mut audits = total.audits();
        audits.retain(|row| is_sound(row));
        let mut audited = 0;
        if !audits.is_empty() {
            match problems.random_samples(&audits) {
                Some(samples) => {
                    problems.blend_with_labels(&samples)?;
                    audited = audits.len() as u64;
                }
                None => {
                    flags.insert(Flag::BiasedAudit);
                }
            }
        }

        let interval = problems.interval();
        finite([&interval.shares, &interval.variance, &interval.lower, &interval.upper].into_iter().flatten())?;
        let covariance = &problems.estimates[0].covariance;
        Ok(Self {
            interval,
            methods: problems.methods(),
            weights: Some(problems.weights()),
            confusion: Some(problems.confusion()),
            grade_variance_ratio: models.grades.as_ref().map_or(0.0, |grades| grade_variance_ratio(grades, covariance)),
            is_unknown: is_biased && audited == 0,
            variance_from_events: problems.variance_from_events(),
            flags,
            audited,
        })
    }

    /// What is known without a solver: the exact counts and mean scores, and nothing of the truth.
    fn unsolved(models: &Models, model: &Model, total: &Total) -> Self {
        let observations = total.observe();
        let decided = models.gather(observations.iter().map(|each| &each.decided));
        // A score that was no number spoils the sums, but not the counts.
        let shares =
            observations.iter().map(|each| if check_means(each).is_ok() { &each.means } else { &each.decided });
        let shares = models.gather(shares);

        let methods = model.quantifiers[0].methods().into_iter();
        let mut methods: BTreeMap<_, _> = methods.map(|method| (method, shares.clone())).collect();
        methods.insert(Method::Cc, decided);
        let variance = Array1::zeros(shares.len());
        let mut interval = IntervalEstimate::normal(shares, variance, models.deviate);
        interval.allow_unknown(1.0, models.deviate);
        Self {
            interval,
            methods,
            weights: None,
            confusion: None,
            grade_variance_ratio: 0.0,
            is_unknown: true,
            variance_from_events: 0.0,
            flags: BTreeSet::from([Flag::NotConverged]),
            audited: 0,
        }
    }
}

/// gᵀΣg over the trace of Σ.
fn grade_variance_ratio(grades: &Array1<f64>, covariance: &Array2<f64>) -> f64 {
    grades.dot(&covariance.dot(grades)).max(0.0) / (covariance.diag().sum() + 1e-30)
}

/// A label's prior shift spoils the fit of the labels that go with it, but not its own. Drift spoils them all.
fn least_drift(quantifiers: &[&Quantifier], observations: &[Observation]) -> Result<Drift, Unsolved> {
    let drifts = quantifiers.iter().zip(observations).map(|(quantifier, observation)| quantifier.drift(observation));
    drifts.process_results(|drifts| drifts.reduce(Drift::min).unwrap_or_default())
}

/// A window's single-label problems, side by side: one, or in a multi-label task one for each label.
struct Problems<'a> {
    models: &'a Models,
    quantifiers: Vec<&'a Quantifier>,
    observations: &'a [Observation],
    estimates: Vec<MethodEstimates>,
}

impl<'a> Problems<'a> {
    fn estimate(
        models: &'a Models,
        model: &'a Model,
        observations: &'a [Observation],
        series: &Series,
        part: &WindowPart,
    ) -> Result<Self, Unsolved> {
        let quantifiers: Vec<_> = model.quantifiers.iter().map(|quantifier| quantifier.of(series)).collect();
        let drift = match models.multilabel {
            true => part.drift.max(least_drift(&quantifiers, observations)?),
            false => part.drift,
        };
        let mut usual = part.usual.map(|usual| models.by_problem(usual)).into_iter().flatten();
        let mut estimates = Vec::new();
        for (quantifier, observation) in quantifiers.iter().zip(observations) {
            let past = Past { drift, includes_window: models.multilabel, usual: usual.next() };
            estimates.push(quantifier.estimate(observation, &past)?);
        }
        Ok(Self { models, quantifiers, observations, estimates })
    }

    /// Gives each label's problem its entry of `labels`.
    fn set_labels(&mut self, labels: &IntervalEstimate) {
        for (label, estimates) in self.estimates.iter_mut().enumerate() {
            estimates.interval = IntervalEstimate {
                shares: array![1.0 - labels.shares[label], labels.shares[label]],
                variance: Array1::from_elem(2, labels.variance[label]),
                lower: array![1.0 - labels.upper[label], labels.lower[label]],
                upper: array![1.0 - labels.lower[label], labels.upper[label]],
            };
            estimates.weights = self.quantifiers[label].weights(&estimates.interval.shares);
        }
    }

    /// The audit labels of each problem, unless those of any were plainly not drawn at random.
    fn random_samples(&self, audits: &[&AuditRow]) -> Option<Vec<AuditSample>> {
        let mut samples = Vec::new();
        for (label, observation) in self.observations.iter().enumerate() {
            let sample = AuditSample::of(audits, self.models.multilabel.then_some(label));
            if sample.is_biased(&observation.decided, &observation.means) {
                return None;
            }
            samples.push(sample);
        }
        Some(samples)
    }

    fn blend_with_labels(&mut self, samples: &[AuditSample]) -> Result<(), Unsolved> {
        for (problem, estimates) in self.estimates.iter_mut().enumerate() {
            let quantifier = self.quantifiers[problem];
            let observation = &self.observations[problem];
            estimates.interval =
                samples[problem].blend_with_model(estimates, quantifier, observation, self.models.deviate)?;
            estimates.weights = quantifier.weights(&estimates.interval.shares);
        }
        Ok(())
    }

    fn gather(&self, vector: impl Fn(&MethodEstimates) -> &Array1<f64>) -> Array1<f64> {
        self.models.gather(self.estimates.iter().map(vector))
    }

    fn interval(&self) -> IntervalEstimate {
        IntervalEstimate {
            shares: self.gather(|each| &each.interval.shares),
            variance: self.gather(|each| &each.interval.variance),
            lower: self.gather(|each| &each.interval.lower),
            upper: self.gather(|each| &each.interval.upper),
        }
    }

    fn methods(&self) -> BTreeMap<Method, Array1<f64>> {
        let methods = self.estimates[0].methods.keys();
        methods.map(|method| (*method, self.gather(|each| &each.methods[method]))).collect()
    }

    /// A label's weight multiplies its odds.
    fn weights(&self) -> Array1<f64> {
        if self.models.multilabel {
            self.estimates.iter().map(|each| each.weights[1] / each.weights[0]).collect()
        } else {
            self.estimates[0].weights.clone()
        }
    }

    fn confusion(&self) -> ExpectedConfusion {
        ExpectedConfusion {
            right: self.gather(|each| &each.confusion.right),
            decided: self.gather(|each| &each.confusion.decided),
            present: self.gather(|each| &each.confusion.present),
        }
    }

    fn variance_from_events(&self) -> f64 {
        self.estimates.iter().map(|each| each.variance_from_events).sum::<f64>() / self.estimates.len() as f64
    }
}
