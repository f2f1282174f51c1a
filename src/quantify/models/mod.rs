//! The quantifiers of a monitor: one for each model version and label.

mod model;
mod multilabel;

use std::sync::Arc;

use itertools::Itertools;
use ndarray::{Array1, array};

pub use self::model::Model;
use crate::mistake;
use crate::model::classes::Classes;
use crate::model::limits;
use crate::model::mistake::Mistake;
use crate::model::reference::{Reference, short_hash};
use crate::model::settings::{Estimation, Method, Monitor, Task};
use crate::numeric::deviate;

/// The fitted model of each version, with the settings that bear on their pooled estimate.
#[derive(Clone, Debug)]
pub struct Models {
    /// By version, the newest last. Without `version_field` there is one, whose name is empty.
    versions: Vec<(Arc<str>, Arc<Model>)>,
    /// Those that have been replaced, for the events that came under them.
    retired: Vec<Arc<Model>>,
    pub(super) method: Method,
    pub(super) multilabel: bool,
    /// The grade of each class, in an ordinal task.
    pub(super) grades: Option<Array1<f64>>,
    /// How many standard errors an interval reaches.
    pub(super) deviate: f64,
}

impl Models {
    /// `versions` is not empty, and has the newest last.
    pub fn new(versions: Vec<(Arc<str>, Arc<Model>)>, monitor: &Monitor, classes: &Classes) -> Result<Self, Mistake> {
        let estimation = &monitor.estimation;
        let grades = grades(estimation, classes)?;
        let models = Self {
            versions,
            retired: Vec::new(),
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

    /// These models, with those of `earlier` that are still needed.
    pub fn succeeding(&self, earlier: &Self, is_needed: impl Fn(&Model) -> bool) -> Self {
        let candidates = earlier.versions.iter().map(|(_, model)| model).chain(&earlier.retired);
        let retired = candidates.filter(|model| is_needed(model)).take(limits::VERSIONS);
        Self { retired: retired.cloned().collect(), ..self.clone() }
    }

    /// A replaced model by its identity. A process only has those that it once had in force.
    pub fn retired(&self, identity: &str) -> Option<&Model> {
        self.retired.iter().map(|model| &**model).find(|model| *model.identity == *identity)
    }

    /// One hash for the references of these models.
    pub fn hash<'a>(&self, models: impl Iterator<Item = &'a Model>) -> Arc<str> {
        let hashes: Vec<&Arc<str>> = models.map(|model| &model.hash).sorted().dedup().collect();
        match hashes[..] {
            [] => self.newest().hash.clone(),
            [only] => only.clone(),
            _ => short_hash(hashes.iter().join("").as_bytes()).into(),
        }
    }

    /// From a share for each class or label, the shares of each problem.
    pub(super) fn by_problem(&self, shares: &[f64]) -> Vec<Array1<f64>> {
        match self.multilabel {
            true => shares.iter().map(|&share| array![1.0 - share, share]).collect(),
            false => vec![shares.to_vec().into()],
        }
    }

    /// From a vector for each problem: the one problem's, or each label's entry for being present.
    pub(super) fn gather<'a>(&self, mut vectors: impl Iterator<Item = &'a Array1<f64>>) -> Array1<f64> {
        if self.multilabel {
            vectors.map(|pair| pair[1]).collect()
        } else {
            vectors.next().cloned().unwrap_or_default()
        }
    }
}

/// The `values` setting, or the classes' names if they are all numbers, or else their positions.
fn grades(estimation: &Estimation, classes: &Classes) -> Result<Vec<f64>, Mistake> {
    if let Some(values) = &estimation.values {
        return values.resolve(classes).map_err(|mistake| mistake.at("values"));
    }
    let numbers: Option<Vec<f64>> = classes.names().iter().map(|name| name.parse().ok()).collect();
    Ok(numbers.unwrap_or_else(|| (0..classes.count()).map(|grade| grade as f64).collect()))
}
