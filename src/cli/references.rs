//! A monitor's reference files: finding them, fitting them, and noticing when they change.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use itertools::Itertools;

use super::config::monitor::VERSION;
use crate::formats::files::ReferenceFile;
use crate::mistake;
use crate::model::classes::Classes;
use crate::model::limits;
use crate::model::mistake::{Mistake, listed};
use crate::model::reference::Reference;
use crate::model::settings::{Monitor, Task};
use crate::quantify::models::{Model, Models};
use crate::quantify::quantifier::FEW;

/// One version's file, as it is now.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Found {
    /// When it or any of its parts last changed, and their size.
    stamp: (Option<SystemTime>, u64),
    pub version: Arc<str>,
    pub path: PathBuf,
}

impl Found {
    fn new(version: &str, path: PathBuf) -> Self {
        let parts =
            walkdir::WalkDir::new(&path).follow_links(true).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
        let stamp = parts.fold((None, 0), |(time, size), part| (part.modified().ok().max(time), size + part.len()));
        Self { stamp, version: version.into(), path }
    }
}

/// The monitor's reference files, the newest last.
///
/// Versions are read off the names of the files that exist. No path is ever made from an event, so an
/// event cannot name a file outside the folder.
pub fn find(monitor: &Monitor) -> Result<Vec<Found>, Mistake> {
    let Some(pattern) = &monitor.knowledge.reference else { return Ok(Vec::new()) };
    let text = pattern.to_string_lossy();
    let Some((before, after)) = text.split_once(VERSION) else { return Ok(vec![Found::new("", pattern.clone())]) };
    let (folder, prefix) = before
        .rsplit_once('/')
        .map_or((".", before), |(folder, prefix)| (if folder.is_empty() { "/" } else { folder }, prefix));
    let suffix = after.split('/').next().unwrap_or_default();
    let entries = std::fs::read_dir(folder).map_err(|error| mistake!("{folder}: {error}"))?;
    let found = entries.filter_map(|entry| {
        let name = entry.ok()?.file_name().into_string().ok().filter(|name| !name.starts_with('.'))?;
        let version = name.strip_prefix(prefix)?.strip_suffix(suffix).filter(|version| !version.is_empty())?;
        Some(PathBuf::from(text.replace(VERSION, version)))
            .filter(|path| path.exists())
            .map(|path| Found::new(version, path))
    });
    let newest: Vec<_> = found.sorted().tail(limits::VERSIONS).collect();
    if newest.is_empty() {
        Err(mistake!("{text}: no file has such a name; at least one version needs its reference"))
    } else {
        Ok(newest)
    }
}

/// The monitor's classes: as its settings say, or else as its reference or its stated rates imply.
pub fn classes(monitor: &Monitor) -> Result<Arc<Classes>, Mistake> {
    let knowledge = &monitor.knowledge;
    let stated = || {
        knowledge
            .confusion
            .as_ref()
            .and_then(|rows| rows.names())
            .or(knowledge.training_prior.as_ref().and_then(|prior| prior.names()))
    };
    // Of several versions the first by name decides, so that a new one cannot change the order.
    let file = find(monitor)?.into_iter().min_by(|a, b| a.version.cmp(&b.version));
    let names = match (&knowledge.classes, &file) {
        (Some(names), _) => names.clone(),
        (None, Some(found)) => ReferenceFile::open(&found.path, monitor)?.class_names()?,
        (None, None) if knowledge.sensitivity.is_some() => {
            vec!["negative".into(), knowledge.positive.clone().unwrap_or("positive".into())]
        }
        (None, None) => stated()
            .ok_or_else(|| mistake!("without a reference, set `classes` to the names of the classes in order"))?,
    };
    let classes = Classes::new(names, knowledge.positive.as_deref());
    classes.map(Arc::new).map_err(|mistake| {
        file.filter(|_| knowledge.classes.is_none()).map_or(mistake.clone(), |found| mistake.at(found.path.display()))
    })
}

pub fn read(path: &std::path::Path, monitor: &Monitor, classes: &Arc<Classes>) -> Result<Reference, Mistake> {
    ReferenceFile::open(path, monitor)?.read(classes)
}

/// A monitor's classes and fitted models, kept up with the files.
#[derive(Debug)]
pub struct References {
    pub classes: Arc<Classes>,
    pub models: Arc<Models>,
    /// The files as they were last looked at, and as they were last tried.
    seen: Vec<Found>,
    tried: Vec<(Found, Option<Mistake>)>,
}

impl References {
    pub fn load(monitor: &Monitor) -> Result<Self, Mistake> {
        let (classes, seen) = (classes(monitor)?, find(monitor)?);
        let fitted = seen
            .iter()
            .map(|found| Ok((found.version.clone(), fit(found, monitor, &classes)?)))
            .collect::<Result<Vec<_>, Mistake>>()?;
        let models = if fitted.is_empty() {
            Models::fit(None, monitor, &classes)
        } else {
            Models::new(fitted, monitor, &classes)
        };
        Ok(Self {
            models: Arc::new(models?),
            classes,
            tried: seen.iter().map(|found| (found.clone(), None)).collect(),
            seen,
        })
    }

    /// Fits the files that have changed and then stood still since the last call. A broken one leaves its
    /// old model in force. Returns whether anything was tried.
    pub fn refresh(&mut self, monitor: &Monitor) -> bool {
        let now = find(monitor).unwrap_or_default();
        if std::mem::replace(&mut self.seen, now.clone()) != now
            || now.iter().eq(self.tried.iter().map(|tried| &tried.0))
            || now.is_empty()
        {
            return false;
        }
        let (before, mut versions) = (std::mem::take(&mut self.tried), Vec::new());
        for found in now {
            let old = self
                .models
                .versions()
                .iter()
                .find(|(version, _)| *version == found.version)
                .map(|(_, model)| model.clone());
            let (model, mistake) = match before.iter().find(|tried| tried.0 == found) {
                Some((_, mistake)) => (old, mistake.clone()),
                None => fit(&found, monitor, &self.classes)
                    .map_or_else(|mistake| (old, Some(mistake)), |model| (Some(model), None)),
            };
            versions.extend(model.map(|model| (found.version.clone(), model)));
            self.tried.push((found, mistake));
        }
        if let Some(Ok(models)) = (!versions.is_empty()).then(|| Models::new(versions, monitor, &self.classes)) {
            self.models = Arc::new(models);
        }
        true
    }

    /// What is wrong with the files that could not be put in force.
    pub fn broken(&self) -> Vec<&Mistake> {
        self.tried.iter().filter_map(|tried| tried.1.as_ref()).collect()
    }

    /// What a user should know of the references, a sentence each.
    pub fn warnings(&self, monitor: &Monitor) -> Vec<String> {
        let (names, multilabel, mut warnings) =
            (self.classes.names(), monitor.estimation.task == Task::Multilabel, Vec::new());
        for (version, model) in self.models.versions() {
            let which = if version.is_empty() {
                "the reference".into()
            } else {
                format!("the reference of version {version:?}")
            };
            let counts: Vec<f64> = match multilabel {
                true => model.quantifiers.iter().map(|each| each.counts()[0].min(each.counts()[1])).collect(),
                false => model.quantifiers[0].counts().to_vec(),
            };
            let thin: Vec<_> = names
                .iter()
                .zip(counts)
                .filter(|(_, count)| *count < FEW)
                .map(|(name, count)| format!("{name} ({count:.0})"))
                .collect();
            if !thin.is_empty() {
                warnings.push(format!(
                    "few_labels: {which} has under {FEW} rows of {}; label more of them to narrow the intervals",
                    listed(&thin)
                ));
            }
            let twins = model
                .quantifiers
                .iter()
                .enumerate()
                .flat_map(|(label, each)| each.twins().iter().map(move |pair| (label, *pair)));
            let twins: Vec<_> = twins
                .map(|(label, (a, b))| {
                    if multilabel {
                        format!("{} from its absence", names[label])
                    } else {
                        format!("{} from {}", names[a], names[b])
                    }
                })
                .collect();
            if !twins.is_empty() {
                warnings.push(format!(
                    "ill_conditioned: the classifier cannot tell {}, so those intervals are wide",
                    listed(&twins)
                ));
            }
        }
        if monitor.knowledge.reference.is_none() && !monitor.knowledge.hard_labels() {
            warnings.push("uncalibrated: with no reference the scores are taken on trust, and the intervals leave out their error".into());
        }
        warnings
    }
}

fn fit(found: &Found, monitor: &Monitor, classes: &Arc<Classes>) -> Result<Arc<Model>, Mistake> {
    let reference = read(&found.path, monitor, classes)?;
    Model::fit(Some(reference), monitor, classes).map(Arc::new).map_err(|mistake| mistake.at(found.path.display()))
}
