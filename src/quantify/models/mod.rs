//! The quantifiers of a monitor, one for each model version and label, and their pooled estimate.

mod multilabel;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, array};
use rayon::prelude::*;

use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::Mistake;
use crate::model::record::{Bounded, Estimate, Flag, Quality};
use crate::model::reference::{Reference, short_hash};
use crate::model::series::Series;
use crate::model::settings::{Method, Monitor, Task};
use crate::numeric::{Unsolved, deviate, finite};
use crate::quantify::audit::{AuditSample, is_sound};
use crate::quantify::checks::misreading::MisreadingTest;
use crate::quantify::checks::selection::SelectionTest;
use crate::quantify::checks::vetting::vet;
use crate::quantify::correction::auto::IntervalEstimate;
use crate::quantify::estimate::EstimateContext;
use crate::quantify::estimate::evidence::Evidence;
use crate::quantify::methods::adjust::ExpectedConfusion;
use crate::quantify::models::multilabel::LabelRegression;
use crate::quantify::quantifier::{MethodEstimates, Quantifier, check};
use crate::quantify::reference::weights::FEW;
use crate::quantify::verdicts::stated::StatedConfusion;
use crate::summary::{AuditRow, Total};

/// What is known of one model version.
#[derive(Debug)]
pub struct Model {
    pub hash: Arc<str>,
    /// One, or in a multi-label task one for each label.
    pub quantifiers: Vec<Quantifier>,
    regression: Option<LabelRegression>,
    selection: SelectionTest,
    misreading_test: Option<MisreadingTest>,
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
        let (estimation, multilabel) = (&monitor.estimation, monitor.estimation.task == Task::Multilabel);
        let prior = monitor.knowledge.training_prior.as_ref().map(|prior| prior.shares(classes, !multilabel));
        let prior = prior.transpose().map_err(|mistake| mistake.at("training_prior"))?;
        if prior.iter().flatten().any(|&share| share <= 0.0 || share >= 1.0) {
            return Err(mistake!("training_prior: every share must be above 0 and under 1"));
        }
        let problems = if multilabel { classes.count() } else { 1 };
        let prior_of = |label: usize| {
            prior.as_ref().map(|all| if multilabel { array![1.0 - all[label], all[label]] } else { all.clone().into() })
        };

        let Some(reference) = reference else {
            let stated = StatedConfusion::of(&monitor.knowledge, classes)?;
            let numbers = stated
                .iter()
                .flat_map(|stated| stated.rates.iter().chain(&stated.counts))
                .chain(prior.iter().flatten());
            let hash = short_hash(&numbers.flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>()).into();
            let quantifiers = match &stated {
                Some(stated) => vec![Quantifier::from_rates(stated, estimation)],
                None => {
                    (0..problems).filter_map(prior_of).map(|prior| Quantifier::from_prior(prior, estimation)).collect()
                }
            };
            if quantifiers.is_empty() {
                return Err(mistake!(
                    "give a `reference`, or else `training_prior`, `confusion`, or `sensitivity` and `specificity`"
                ));
            }
            return Ok(Self {
                hash,
                quantifiers,
                regression: None,
                selection: SelectionTest::default(),
                misreading_test: None,
                history: None,
            });
        };

        vet(&reference, classes, multilabel)?;
        let columns: Vec<String> = monitor.layout.segments.iter().map(|column| column.name.clone()).collect();
        let fit = |label| match multilabel {
            true => Quantifier::fit(&reference.binary(label), estimation, prior_of(label), &columns),
            false => Quantifier::fit(&reference, estimation, prior_of(label), &columns),
        };
        let unfit = |why: Unsolved| mistake!("the reference cannot be fitted, as {why}; check its scores and weights");
        let quantifiers: Vec<_> = (0..problems).into_par_iter().map(fit).collect::<Result<_, _>>().map_err(unfit)?;
        let regression = if multilabel { LabelRegression::fit(&reference, &quantifiers).map_err(unfit)? } else { None };
        Ok(Self {
            hash: reference.hash().into(),
            quantifiers,
            regression,
            selection: SelectionTest::fit(&reference, multilabel, &columns),
            misreading_test: MisreadingTest::for_windows(&reference, multilabel),
            history: monitor.alerting.season.map(|_| reference),
        })
    }
}

/// One model version's part of an estimate. Every vector has one entry for each class or label.
struct VersionEstimate {
    interval: IntervalEstimate,
    methods: BTreeMap<Method, Array1<f64>>,
    /// These two are `None` where the solvers failed.
    weights: Option<Array1<f64>>,
    confusion: Option<ExpectedConfusion>,
    /// The variance of the mean grade, over that which the shares' own variances would give.
    grade_variance: f64,
    /// Whether the events could be of any class.
    is_unknown: bool,
    variance_from_events: f64,
    flags: BTreeSet<Flag>,
    audited: u64,
}

#[derive(Clone, Debug)]
pub struct Models {
    /// By version, the newest last. Without `version_field` there is one, whose name is empty.
    versions: Vec<(Arc<str>, Arc<Model>)>,
    method: Method,
    multilabel: bool,
    /// The grade of each class, in an ordinal task.
    grades: Option<Array1<f64>>,
    deviate: f64,
}

impl Models {
    /// `versions` is not empty, and has the newest last.
    pub fn new(versions: Vec<(Arc<str>, Arc<Model>)>, monitor: &Monitor, classes: &Classes) -> Result<Self, Mistake> {
        let estimation = &monitor.estimation;
        let numbered = || classes.names().iter().map(|name| name.parse().ok()).collect::<Option<Vec<f64>>>();
        let grades = match &estimation.values {
            Some(values) => values.resolve(classes).map_err(|mistake| mistake.at("values"))?,
            None => numbered().unwrap_or_else(|| (0..classes.count()).map(|grade| grade as f64).collect()),
        };
        let models = Self {
            versions,
            method: estimation.method,
            multilabel: estimation.task == Task::Multilabel,
            grades: (estimation.task == Task::Ordinal).then(|| grades.into()),
            deviate: deviate(estimation.confidence),
        };
        let allowed = models.newest().quantifiers[0].methods();
        if models.method != Method::Auto && !allowed.contains(&models.method) {
            return Err(mistake!(
                "method: {} needs more than these settings give; they allow auto, {}",
                models.method,
                allowed.iter().join(", ")
            ));
        }
        Ok(models)
    }

    /// The models of a monitor without `version_field`.
    pub fn fit(reference: Option<Reference>, monitor: &Monitor, classes: &Classes) -> Result<Self, Mistake> {
        Self::new(vec![("".into(), Model::fit(reference, monitor, classes)?.into())], monitor, classes)
    }

    pub fn versions(&self) -> &[(Arc<str>, Arc<Model>)] {
        &self.versions
    }

    pub fn newest(&self) -> &Model {
        &self.versions.last().expect("there is a version").1
    }

    /// The model of a version. A monitor without versions has one for whatever its stored panes name.
    pub fn of(&self, version: &str) -> Option<&Model> {
        self.versions.iter().find(|(name, _)| name.is_empty() || **name == *version).map(|(_, model)| &**model)
    }

    pub fn knows(&self, version: &str) -> bool {
        self.of(version).is_some()
    }

    /// A hash of the references by which these versions are corrected.
    pub fn hash<'a>(&self, versions: impl Iterator<Item = &'a str>) -> Arc<str> {
        let hashes: Vec<&Arc<str>> =
            versions.filter_map(|version| self.of(version)).map(|model| &model.hash).sorted().dedup().collect();
        match hashes[..] {
            [] => self.newest().hash.clone(),
            [only] => only.clone(),
            _ => short_hash(hashes.iter().join("").as_bytes()).into(),
        }
    }

    /// The estimate for the events of each version, each corrected by its own reference and pooled by count.
    ///
    /// Events of a version with no reference could be of any class, as far as the interval goes. For the
    /// estimate they are taken to be like the others, or where there are hardly any, read by the newest.
    /// Events for which the solvers fail count at their mean scores, and could be of any class too.
    pub fn estimate(&self, totals: &[(&str, &Total)], context: &EstimateContext) -> Estimate {
        let events = |known_only: bool| {
            totals
                .iter()
                .filter(|(version, _)| !known_only || self.knows(version))
                .map(|(_, total)| total.events())
                .sum::<u64>() as f64
        };
        let (all, known) = (events(false), events(true));
        let read_all = known < 0.1 * all;
        let used = totals
            .iter()
            .filter_map(|(version, total)| Some((self.of(version).or(read_all.then(|| self.newest()))?, total)));
        let parts: Vec<(f64, VersionEstimate)> = used
            .map(|(model, total)| {
                (
                    total.events() as f64 / if read_all { all } else { known },
                    self.part(model, total, context.series).unwrap_or_else(|_| self.unsolved_part(model, total)),
                )
            })
            .collect();
        let pool = |of: &dyn Fn(&VersionEstimate) -> &Array1<f64>| {
            parts.iter().map(|(share, part)| of(part) * *share).reduce(|a, b| a + b).unwrap_or_default()
        };

        // References often share their rows, so their errors are pooled as if they were one.
        let spread = parts
            .iter()
            .map(|(share, part)| part.interval.variance.sqrt() * *share)
            .reduce(|a, b| a + b)
            .unwrap_or_default();
        let mut interval = IntervalEstimate {
            shares: pool(&|p| &p.interval.shares),
            variance: spread.pow2(),
            lower: pool(&|p| &p.interval.lower),
            upper: pool(&|p| &p.interval.upper),
        };
        let (audited, mut flags) = (parts.iter().map(|(_, part)| part.audited).sum(), BTreeSet::new());
        if audited == 0 && context.excess.len() == interval.shares.len() && finite(context.excess).is_ok() {
            interval.widen(&context.excess.to_vec().into(), self.deviate);
        }
        flags.extend(
            parts.iter().flat_map(|(_, part)| &part.flags).filter(|&&flag| flag != Flag::FewEvents || all < FEW),
        );
        if known < all {
            flags.insert(Flag::UnknownVersion);
            interval.extend_to(
                &(&interval.lower * (known / all)),
                &(&interval.upper * (known / all) + (1.0 - known / all)),
            );
        }

        let mut methods: BTreeMap<_, _> =
            parts[0].1.methods.keys().map(|method| (*method, pool(&|part| &part.methods[method]))).collect();
        methods.insert(Method::Auto, interval.shares.clone());
        // Another method's interval is `auto`'s, stretched to hold it: its own noise says nothing of its bias.
        let headline = &methods[&self.method];
        interval.extend_to(headline, headline);
        let largest = &parts.iter().max_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a part").1;
        let unknown: f64 = parts.iter().filter(|(_, part)| part.is_unknown).map(|(share, _)| share).sum();
        let unknown = 1.0 - (1.0 - unknown) * known / all;
        Estimate {
            mean: self
                .grades
                .as_ref()
                .map(|grades| self.mean_grade(grades, headline, &interval, largest.grade_variance, unknown)),
            prevalence: headline.to_vec(),
            lower: interval.lower.to_vec(),
            upper: interval.upper.to_vec(),
            weights: largest.weights.as_ref().map(|weights| weights.to_vec()),
            quality: self.quality(&parts),
            from_events: largest.variance_from_events,
            methods: methods.into_iter().map(|(method, shares)| (method, shares.to_vec())).collect(),
            flags,
            audited,
        }
    }

    /// The classifier's quality over the parts, each with its share of the events.
    fn quality(&self, parts: &[(f64, VersionEstimate)]) -> Option<Quality> {
        let none = Array1::zeros(parts[0].1.interval.shares.len());
        let mut confusion = ExpectedConfusion { right: none.clone(), decided: none.clone(), present: none };
        for (share, part) in parts {
            let own = part.confusion.as_ref()?;
            confusion.right.scaled_add(*share, &own.right);
            confusion.decided.scaled_add(*share, &own.decided);
            confusion.present.scaled_add(*share, &own.present);
        }
        let mut quality = confusion.quality();
        if self.multilabel {
            // The share of all label decisions that are right.
            quality.accuracy = (1.0 - &confusion.decided - &confusion.present + &confusion.right * 2.0).mean()?;
        }
        Some(quality)
    }

    fn mean_grade(
        &self,
        grades: &Array1<f64>,
        headline: &Array1<f64>,
        interval: &IntervalEstimate,
        variance_ratio: f64,
        unknown: f64,
    ) -> Bounded {
        let (least, most) =
            grades.fold((f64::MAX, f64::MIN), |(least, most), &grade| (grade.min(least), grade.max(most)));
        let (value, auto) = (grades.dot(headline), grades.dot(&interval.shares));
        let half = self.deviate * (variance_ratio * interval.variance.sum()).sqrt();
        let (lower, upper) = (auto - half - unknown * (auto - least), auto + half + unknown * (most - auto));
        Bounded { value, lower: lower.max(least).min(value), upper: upper.min(most).max(value) }
    }

    fn part(&self, model: &Model, total: &Total, series: &Series) -> Result<VersionEstimate, Unsolved> {
        let observations = total.observe();
        let mut audits = total.audits();
        audits.retain(|row| is_sound(row));
        let quantifiers: Vec<_> = model.quantifiers.iter().map(|quantifier| quantifier.of(series)).collect();
        let mut answers: Vec<MethodEstimates> = quantifiers
            .iter()
            .zip(&observations)
            .map(|(quantifier, each)| quantifier.answer(each, series))
            .collect::<Result<_, _>>()?;
        let mut flags: BTreeSet<Flag> = answers.iter().flat_map(|answer| answer.flags.iter().copied()).collect();

        if let Some(regression) = &model.regression {
            let mut interval = self.interval(&answers);
            regression.apply(&mut interval, &total.means().into(), total.events() as f64, self.deviate);
            for (label, (answer, quantifier)) in answers.iter_mut().zip(&quantifiers).enumerate() {
                let pair = |of: &Array1<f64>, other: &Array1<f64>| array![1.0 - other[label], of[label]];
                let (shares, variance) =
                    (pair(&interval.shares, &interval.shares), Array1::from_elem(2, interval.variance[label]));
                answer.weights = quantifier.weights(&shares);
                answer.interval = IntervalEstimate {
                    shares,
                    variance,
                    lower: pair(&interval.lower, &interval.upper),
                    upper: pair(&interval.upper, &interval.lower),
                };
            }
        }

        let tries_other_orders = *series == Series::All && flags.contains(&Flag::PoorFit);
        if model
            .misreading_test
            .as_ref()
            .is_some_and(|misreading_test| misreading_test.look_misread(&observations[0], tries_other_orders))
        {
            flags.insert(Flag::Misread);
        }

        // For any shares, some way of drawing by score would have made this reference fit these events.
        let is_biased = model.selection.fires(&observations, series);
        if is_biased {
            flags.insert(Flag::BiasedReference);
            for answer in &mut answers {
                answer.interval.allow_unknown(1.0, self.deviate);
            }
        }

        let mut audited = audits.len() as u64;
        if audited > 0 {
            let samples: Vec<_> =
                (0..answers.len()).map(|label| AuditSample::of(&audits, self.multilabel.then_some(label))).collect();
            if samples.iter().zip(&observations).any(|(sample, each)| sample.is_biased(&each.decided, &each.means)) {
                flags.insert(Flag::BiasedAudit);
                audited = 0;
            } else {
                for (label, answer) in answers.iter_mut().enumerate() {
                    answer.interval =
                        samples[label].revise(answer, quantifiers[label], &observations[label], self.deviate)?;
                    answer.weights = quantifiers[label].weights(&answer.interval.shares);
                }
            }
        }

        let gather = |of: &dyn Fn(&MethodEstimates) -> &Array1<f64>| self.gather(answers.iter().map(of));
        let covariance = &answers[0].covariance;
        let interval = self.interval(&answers);
        finite([&interval.shares, &interval.variance, &interval.lower, &interval.upper].into_iter().flatten())?;
        Ok(VersionEstimate {
            interval,
            methods: answers[0]
                .methods
                .keys()
                .map(|method| (*method, gather(&|answer| &answer.methods[method])))
                .collect(),
            // A label's weight multiplies its odds.
            weights: Some(if self.multilabel {
                answers.iter().map(|answer| answer.weights[1] / answer.weights[0]).collect()
            } else {
                answers[0].weights.clone()
            }),
            confusion: Some(ExpectedConfusion {
                right: gather(&|a| &a.confusion.right),
                decided: gather(&|a| &a.confusion.decided),
                present: gather(&|a| &a.confusion.present),
            }),
            grade_variance: self
                .grades
                .as_ref()
                .map_or(0.0, |grades| grades.dot(&covariance.dot(grades)).max(0.0) / (covariance.diag().sum() + 1e-30)),
            is_unknown: is_biased && audited == 0,
            variance_from_events: answers.iter().map(|answer| answer.variance_from_events).sum::<f64>()
                / answers.len() as f64,
            flags,
            audited,
        })
    }

    /// What is known without a solver: the exact counts and mean scores, and nothing of the truth.
    fn unsolved_part(&self, model: &Model, total: &Total) -> VersionEstimate {
        let observations = total.observe();
        let decided = self.gather(observations.iter().map(|each| &each.decided));
        // A score that was no number spoils the sums, but not the counts.
        let shares = observations.iter().map(|each| if check(each).is_ok() { &each.means } else { &each.decided });
        let shares = self.gather(shares);

        let methods = model.quantifiers[0].methods().into_iter();
        let mut methods: BTreeMap<_, _> = methods.map(|method| (method, shares.clone())).collect();
        methods.insert(Method::Cc, decided);
        let mut interval = IntervalEstimate::normal(shares, Array1::zeros(methods[&Method::Cc].len()), self.deviate);
        interval.allow_unknown(1.0, self.deviate);
        VersionEstimate {
            interval,
            methods,
            weights: None,
            confusion: None,
            grade_variance: 0.0,
            is_unknown: true,
            variance_from_events: 0.0,
            flags: BTreeSet::from([Flag::NotConverged]),
            audited: 0,
        }
    }

    /// The one problem's vector, or each label's share of being present.
    fn gather<'a>(&self, mut vectors: impl Iterator<Item = &'a Array1<f64>>) -> Array1<f64> {
        if self.multilabel {
            vectors.map(|pair| pair[1]).collect()
        } else {
            vectors.next().cloned().unwrap_or_default()
        }
    }

    fn interval(&self, answers: &[MethodEstimates]) -> IntervalEstimate {
        let gather =
            |of: fn(&IntervalEstimate) -> &Array1<f64>| self.gather(answers.iter().map(|answer| of(&answer.interval)));
        IntervalEstimate {
            shares: gather(|b| &b.shares),
            variance: gather(|b| &b.variance),
            lower: gather(|b| &b.lower),
            upper: gather(|b| &b.upper),
        }
    }

    /// What a pane's events say to the trackers, for each single-label problem. Empty if no version is known,
    /// or the solvers fail.
    pub fn evidence(&self, totals: &[(&str, Total)], series: &Series) -> Vec<Evidence> {
        let known = totals.iter().filter(|(_, total)| total.events() > 0);
        let observed: Vec<_> =
            known.filter_map(|(version, total)| Some((self.of(version)?, total.observe()))).collect();
        if observed.is_empty() {
            return Vec::new();
        }
        let of_problem = |problem: usize| {
            let parts = observed.iter().map(|(model, observations)| {
                (&model.hash, model.quantifiers[problem].of(series), &observations[problem])
            });
            Evidence::of(&parts.collect::<Vec<_>>(), series)
        };
        (0..self.newest().quantifiers.len()).map(of_problem).collect::<Result<_, _>>().unwrap_or_default()
    }

    /// Events' scores, calibrated and moved to these shares: those of each event in turn.
    pub fn adjust(&self, version: &str, rows: &[&[f64]], shares: &[f64]) -> Vec<f64> {
        let quantifiers = &self.of(version).unwrap_or(self.newest()).quantifiers;
        let mut lines = Array2::from_shape_fn((shares.len(), rows.len()), |(class, row)| rows[row][class]);
        if self.multilabel {
            for (mut line, quantifier, share) in izip!(lines.rows_mut(), quantifiers, shares) {
                let pairs = Array2::from_shape_fn((2, rows.len()), |(class, row)| [1.0 - line[row], line[row]][class]);
                line.assign(&quantifier.adjust(&pairs, &array![1.0 - share, *share]).row(1));
            }
        } else {
            lines = quantifiers[0].adjust(&lines, &shares.to_vec().into());
        }
        lines.t().iter().copied().collect()
    }

    /// Runs the estimator on labelled events of known versions. Returns its error, and the variance that
    /// its intervals must lack if the error is more than two of their standard errors. Both are empty if
    /// the solvers fail.
    pub(in crate::quantify) fn trial(&self, rows: &[&(Arc<str>, AuditRow)]) -> (Vec<f64>, Vec<f64>) {
        let by_version = rows
            .iter()
            .map(|(version, row)| (&**version, row))
            .into_group_map()
            .into_iter()
            .sorted_by_key(|group| group.0);
        let trials = by_version.map(|(version, own)| {
            let each = self.of(version)?.quantifiers.iter().enumerate();
            let trials: Vec<_> = each
                .map(|(label, quantifier)| AuditSample::of(&own, self.multilabel.then_some(label)).trial(quantifier))
                .collect::<Result<_, _>>()
                .ok()?;
            let share = own.len() as f64 / rows.len() as f64;
            Some((
                self.gather(trials.iter().map(|trial| &trial.0)) * share,
                self.gather(trials.iter().map(|trial| &trial.1)) * share * share,
            ))
        });
        let trials = trials.collect::<Option<Vec<_>>>().unwrap_or_default();
        let (error, variance) = trials.into_iter().reduce(|a, b| (a.0 + b.0, a.1 + b.1)).unwrap_or_default();
        let excess = error
            .iter()
            .zip(variance)
            .map(|(error, variance)| if error * error > 4.0 * variance { error * error - variance } else { 0.0 });
        let excess: Vec<f64> = excess.collect();
        (error.to_vec(), if excess.iter().any(|&excess| excess > 0.0) { excess } else { Vec::new() })
    }
}
