//! A window's published estimate: those of its model versions, pooled by count.

use std::collections::{BTreeMap, BTreeSet};

use ndarray::Array1;

use super::context::{EstimateContext, WindowPart};
use super::version::VersionEstimate;
use crate::model::record::{Bounded, Estimate, Flag, Quality};
use crate::model::settings::Method;
use crate::numeric::finite;
use crate::quantify::methods::interval::IntervalEstimate;
use crate::quantify::methods::quality::ExpectedConfusion;
use crate::quantify::models::{Model, Models};
use crate::quantify::reference::weights::FEW;

/// If the known versions have under this part of the events, they do not speak for the rest.
const LEAST_KNOWN: f64 = 0.1;

impl Models {
    /// The estimate for the events of each version, each corrected by its own reference and pooled by count.
    ///
    /// Events of a version with no reference could be of any class, as far as the interval goes. For the
    /// estimate they are taken to be like the others, or where there are hardly any, like the stream's past.
    /// Events for which the solvers fail count at their mean scores, and could be of any class too.
    pub fn estimate(&self, parts: &[WindowPart], context: &EstimateContext) -> Estimate {
        let pool = Pool::of(self, parts, context);
        let audited = pool.versions.iter().map(|(_, version)| version.audited).sum();
        let mut flags = pool.flags();
        let mut interval = pool.interval();
        if audited == 0 && context.excess.len() == interval.shares.len() && finite(context.excess).is_ok() {
            interval.widen(context.excess, self.deviate);
        }
        if pool.known_events < pool.events {
            flags.insert(Flag::UnknownVersion);
            let known = pool.known_events / pool.events;
            interval.extend_to(&(&interval.lower * known), &(&interval.upper * known + (1.0 - known)));
        }

        let mut methods = pool.methods();
        methods.insert(Method::Auto, interval.shares.clone());
        // Another method's interval is `auto`'s, extended to hold it: its own noise says nothing of its bias.
        let headline = &methods[&self.method];
        interval.extend_to(headline, headline);
        let largest = pool.largest();
        Estimate {
            mean: self.grades.as_ref().map(|grades| pool.mean_grade(grades, headline, &interval, self.deviate)),
            prevalence: headline.to_vec(),
            lower: interval.lower.to_vec(),
            upper: interval.upper.to_vec(),
            weights: largest.weights.as_ref().map(|weights| weights.to_vec()),
            quality: pool.quality(self.multilabel),
            from_events: largest.variance_from_events,
            methods: methods.into_iter().map(|(method, shares)| (method, shares.to_vec())).collect(),
            flags,
            audited,
        }
    }

    /// The model that reads a part: the one that its events came under, if that is at hand.
    pub fn reader_of(&self, part: &WindowPart) -> Option<&Model> {
        part.replaced.and_then(|identity| self.retired(identity)).or_else(|| self.of(part.version))
    }
}

/// The estimates of a window's model versions, ready to be pooled.
struct Pool {
    /// Each after its share of the events that were read.
    versions: Vec<(f64, VersionEstimate)>,
    events: f64,
    /// Those of versions that have a reference.
    known_events: f64,
}

impl Pool {
    fn of(models: &Models, parts: &[WindowPart], context: &EstimateContext) -> Self {
        let events = parts.iter().map(|part| part.total.events()).sum::<u64>() as f64;
        let known = parts.iter().filter(|part| models.knows(part.version));
        let known_events = known.map(|part| part.total.events()).sum::<u64>() as f64;
        let reads_all = known_events < LEAST_KNOWN * events;
        let read_events = if reads_all { events } else { known_events };

        let mut versions = Vec::new();
        for part in parts {
            let reader = models.reader_of(part);
            if reader.is_none() && !reads_all {
                continue;
            }
            let model = reader.unwrap_or(models.newest());
            let mut estimate = VersionEstimate::of(models, model, part, context);
            if reader.is_none() || part.replaced.is_some_and(|identity| *model.identity != *identity) {
                estimate.allow_for_foreign_reference(part.trend.as_ref());
            }
            versions.push((part.total.events() as f64 / read_events, estimate));
        }
        Self { versions, events, known_events }
    }

    /// The mean of a vector over the versions, weighted by their events.
    fn mean(&self, vector: impl Fn(&VersionEstimate) -> Array1<f64>) -> Array1<f64> {
        let weighted = self.versions.iter().map(|(share, version)| vector(version) * *share);
        weighted.reduce(|a, b| a + b).unwrap_or_default()
    }

    fn largest(&self) -> &VersionEstimate {
        &self.versions.iter().max_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a version").1
    }

    fn interval(&self) -> IntervalEstimate {
        // References often share their rows, so their errors are pooled as if they were one.
        let standard_error = self.mean(|version| version.interval.variance.sqrt());
        IntervalEstimate {
            shares: self.mean(|version| version.interval.shares.clone()),
            variance: standard_error.pow2(),
            lower: self.mean(|version| version.interval.lower.clone()),
            upper: self.mean(|version| version.interval.upper.clone()),
        }
    }

    fn methods(&self) -> BTreeMap<Method, Array1<f64>> {
        let (_, first) = &self.versions[0];
        first.methods.keys().map(|method| (*method, self.mean(|version| version.methods[method].clone()))).collect()
    }

    fn flags(&self) -> BTreeSet<Flag> {
        let mut flags: BTreeSet<Flag> = self.versions.iter().flat_map(|(_, version)| &version.flags).copied().collect();
        if self.events >= FEW {
            flags.remove(&Flag::FewEvents);
        }
        flags
    }

    fn quality(&self, multilabel: bool) -> Option<Quality> {
        let (_, first) = &self.versions[0];
        let mut confusion = ExpectedConfusion::zeros(first.interval.shares.len());
        for (share, version) in &self.versions {
            confusion.add(*share, version.confusion.as_ref()?);
        }
        let mut quality = confusion.quality();
        if multilabel {
            quality.accuracy = confusion.label_accuracy()?;
        }
        Some(quality)
    }

    /// The share of all the events that could be of any class.
    fn unknown_share(&self) -> f64 {
        let of_read: f64 = self.versions.iter().filter(|(_, version)| version.is_unknown).map(|(share, _)| share).sum();
        1.0 - (1.0 - of_read) * self.known_events / self.events
    }

    /// The headline's mean grade, in a normal interval around `auto`'s. Unknown events could have any grade.
    fn mean_grade(
        &self,
        grades: &Array1<f64>,
        headline: &Array1<f64>,
        interval: &IntervalEstimate,
        deviate: f64,
    ) -> Bounded {
        let least = grades.fold(f64::MAX, |least, &grade| grade.min(least));
        let most = grades.fold(f64::MIN, |most, &grade| grade.max(most));
        let value = grades.dot(headline);
        let auto = grades.dot(&interval.shares);
        let half = deviate * (self.largest().grade_variance_ratio * interval.variance.sum()).sqrt();
        let unknown = self.unknown_share();
        let lower = auto - half - unknown * (auto - least);
        let upper = auto + half + unknown * (most - auto);
        Bounded { value, lower: lower.max(least).min(value), upper: upper.min(most).max(value) }
    }
}
