//! A monitor's fitted models, kept up with their files.

use std::sync::Arc;

use super::file::{LabelledFile, ReadRows};
use super::loaded::UnfittedReferences;
use super::locate::{Found, find};
use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::Mistake;
use crate::model::reference::Reference;
use crate::model::scores::Expected;
use crate::model::settings::Monitor;
use crate::quantify::models::{Model, Models};
use crate::reading::cut;

#[derive(Debug)]
pub struct References {
    pub classes: Arc<Classes>,
    pub models: Arc<Models>,
    /// The files as they were last looked at.
    seen: Vec<Found>,
    /// The files as they were last tried, each with what was wrong with it.
    tried: Vec<(Found, Option<Mistake>)>,
}

impl References {
    /// Fits the references to a monitor that [`Loaded::narrow`] has been applied to.
    pub fn fit(loaded: UnfittedReferences, monitor: &Monitor) -> Result<Self, Mistake> {
        let UnfittedReferences { classes, files, .. } = loaded;
        let seen: Vec<Found> = files.iter().map(|(found, _)| found.clone()).collect();
        let mut versions = Vec::new();
        for (found, rows) in files {
            versions.push((found.version.clone(), fit(&found, rows, monitor, &classes)?));
        }
        let models = match versions.is_empty() {
            true => Models::fit(None, monitor, &classes)?,
            false => Models::new(versions, monitor, &classes)?,
        };
        let tried = seen.iter().map(|found| (found.clone(), None)).collect();
        Ok(Self { classes, models: Arc::new(models), seen, tried })
    }

    /// Fits the files that have changed and then stood still since the last call. A broken one leaves its
    /// old model in force. Returns whether anything was tried.
    pub fn refresh(&mut self, monitor: &Monitor) -> bool {
        let now = find(monitor).unwrap_or_default();
        let is_still = std::mem::replace(&mut self.seen, now.clone()) == now;
        let is_tried = now.iter().eq(self.tried.iter().map(|(found, _)| found));
        if !is_still || is_tried || now.is_empty() {
            return false;
        }
        let before = std::mem::take(&mut self.tried);
        let mut versions = Vec::new();
        for found in now {
            let in_force = self.models.versions().iter().find(|(version, _)| *version == found.version);
            let in_force = in_force.map(|(_, model)| model.clone());
            let (model, mistake) = match before.iter().find(|(tried, _)| *tried == found) {
                Some((_, mistake)) => (in_force, mistake.clone()),
                None => match self.reload(&found, monitor) {
                    Ok(model) => (Some(model), None),
                    Err(mistake) => (in_force, Some(mistake)),
                },
            };
            versions.extend(model.map(|model| (found.version.clone(), model)));
            self.tried.push((found, mistake));
        }
        if !versions.is_empty()
            && let Ok(models) = Models::new(versions, monitor, &self.classes)
        {
            self.models = Arc::new(models);
        }
        true
    }

    fn reload(&self, found: &Found, monitor: &Monitor) -> Result<Arc<Model>, Mistake> {
        let file = LabelledFile::open(&found.path, monitor)?;
        let rows = file.read(&self.classes).map_err(|refusal| file.refusal(refusal))?;
        let mut narrowed = monitor.clone();
        rows.narrow(&mut narrowed);
        let kept = |monitor: &Monitor| (Expected::of(monitor).top_k, monitor.reads_verdicts());
        if kept(&narrowed) != kept(monitor) {
            let why = "it has fewer of each row's scores than the events are read with; restart to read both alike";
            return Err(mistake!("{}: {why}", found.path.display()));
        }
        fit(found, rows, monitor, &self.classes)
    }

    /// What is wrong with the files that could not be put in force.
    pub fn broken(&self) -> Vec<&Mistake> {
        self.tried.iter().filter_map(|(_, mistake)| mistake.as_ref()).collect()
    }
}

impl ReadRows {
    /// The rows, with as much of their scores as the monitor's events have.
    pub fn for_monitor(self, monitor: &Monitor) -> Reference {
        let is_cut_already = self.reading.trial.monitor.top_k() == monitor.top_k() && !monitor.reads_verdicts();
        if is_cut_already { self.reference } else { cut(&self.reference, monitor).unwrap_or(self.reference) }
    }
}

fn fit(found: &Found, rows: ReadRows, monitor: &Monitor, classes: &Classes) -> Result<Arc<Model>, Mistake> {
    let model = Model::fit(Some(rows.for_monitor(monitor)), monitor, classes);
    model.map(Arc::new).map_err(|mistake| mistake.at(found.path.display()))
}
