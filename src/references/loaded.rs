//! A monitor's references, read once and not yet fitted.

use std::sync::Arc;

use super::file::{LabelledFile, ReadRows};
use super::locate::{Found, find};
use crate::mistake;
use crate::model::classes::Classes;
use crate::model::event::{Event, Truth};
use crate::model::mistake::Mistake;
use crate::model::reference::Reference;
use crate::model::settings::{Monitor, Task};
use crate::reading::{Cure, Refusal, Yardstick, holds_verdicts};

/// The scores of the references that events are held against.
const YARDSTICK_SCORES: usize = 1 << 20;

#[derive(Debug)]
pub struct UnfittedReferences {
    pub classes: Arc<Classes>,
    /// Whether a setting or a file shows the order of the classes.
    pub are_classes_ordered: bool,
    /// Whether some file has its scores where the settings say.
    pub follows_the_settings: bool,
    /// Each version's, the newest last.
    pub files: Vec<(Found, ReadRows)>,
}

impl UnfittedReferences {
    pub fn read(monitor: &Monitor) -> Result<Self, Mistake> {
        Self::try_read(monitor).map_err(|(mistake, _)| mistake)
    }

    /// The same, and with a mistake the change of settings that would cure it, if one is known.
    pub fn try_read(monitor: &Monitor) -> Result<Self, (Mistake, Option<Cure>)> {
        let incurable = |mistake| (mistake, None);
        let opened = Self::open(monitor).map_err(incurable)?;
        let (classes, are_classes_ordered) = classes(monitor, &opened).map_err(incurable)?;
        let follows_the_settings = opened.iter().any(|(_, file)| file.follows_the_settings());
        let mut files = Vec::new();
        for (found, file) in opened {
            let rows = file.read(&classes).map_err(|refusal| {
                let cure = if let Refusal::Doubt(doubt) = &refusal { doubt.cure.clone() } else { None };
                (file.refusal(refusal), cure)
            })?;
            files.push((found, rows));
        }
        Ok(Self { classes, are_classes_ordered, follows_the_settings, files })
    }

    /// The monitor's classes: as its settings say, or else as its reference or its stated rates imply.
    pub fn classes_of(monitor: &Monitor) -> Result<Arc<Classes>, Mistake> {
        let opened = if monitor.knowledge.classes.is_some() { Vec::new() } else { Self::open(monitor)? };
        classes(monitor, &opened).map(|(classes, _)| classes)
    }

    fn open(monitor: &Monitor) -> Result<Vec<(Found, LabelledFile)>, Mistake> {
        find(monitor)?
            .into_iter()
            .map(|found| LabelledFile::open(&found.path, monitor).map(|file| (found, file)))
            .collect()
    }

    /// Has the monitor keep no more of its events' scores than the references have, and read labels as they do.
    pub fn narrow(&self, monitor: &mut Monitor) {
        for (_, rows) in &self.files {
            rows.narrow(monitor);
        }
    }

    /// The rows of all versions, for events to be held against.
    pub fn yardstick(&self) -> Option<Yardstick> {
        let (_, newest) = self.files.last()?;
        let mut rows = Reference::new(self.classes.count());
        for (_, ReadRows { reference, .. }) in &self.files {
            let scores = reference.rows() * reference.classes() * self.files.len();
            // An odd step does not fall in with classes that take turns.
            let step = scores.div_ceil(YARDSTICK_SCORES) | 1;
            for row in (0..reference.rows()).step_by(step) {
                let truth = Truth { labels: reference.labels(row), weight: Some(reference.weight(row)) };
                rows.push(&Event { scores: reference.posteriors(row), truth: Some(truth), ..Event::default() });
            }
        }
        let answer = newest.reading.trial.monitor.layout.answer.clone();
        Some(Yardstick { rows, answer, is_by_positive: newest.is_by_positive })
    }

    /// For each file: which fields were taken for what.
    pub fn descriptions(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|(_, rows)| rows.description.as_str())
    }

    /// The doubts about the files that the settings overrule.
    pub fn doubts(&self) -> impl Iterator<Item = String> {
        let doubts = self.files.iter().filter_map(|(found, rows)| Some((found, rows.reading.warning.as_ref()?)));
        doubts.map(|(found, doubt)| format!("{}: {}", found.path.display(), doubt.why))
    }
}

impl ReadRows {
    pub fn narrow(&self, monitor: &mut Monitor) {
        let own = &self.reading.trial.monitor;
        let layout = &mut monitor.layout;
        layout.only_verdicts |= holds_verdicts(&self.reference);
        let is_cut = |&kept: &usize| kept + 1 < self.reference.classes();
        layout.top_k = [layout.top_k, own.top_k().filter(is_cut)].into_iter().flatten().min();
        layout.multi_hot = layout.multi_hot.or(own.layout.multi_hot.filter(|&is_so| is_so));
    }
}

/// The classes, and whether anything shows their order.
fn classes(monitor: &Monitor, files: &[(Found, LabelledFile)]) -> Result<(Arc<Classes>, bool), Mistake> {
    let knowledge = &monitor.knowledge;
    let positive = knowledge.positive.as_deref();
    // Of several versions the first by name decides, so that a new one cannot change the order.
    let first = files.iter().min_by_key(|(found, _)| &found.version);
    let (classes, are_ordered) = match (&knowledge.classes, first) {
        (Some(names), _) => (Classes::new(names.clone(), positive)?, true),
        (None, Some((found, file))) => {
            let implied = file.class_names()?;
            let classes = Classes::new(implied.names, positive).map_err(|mistake| mistake.at(found.path.display()))?;
            (classes, implied.are_ordered)
        }
        (None, None) => (Classes::new(stated_names(monitor)?, positive)?, true),
    };
    if positive.is_some() && classes.count() > 2 {
        return Err(mistake!("positive: this is for two classes, and there are {}; remove it", classes.count()));
    }
    if monitor.estimation.task == Task::Ordinal && monitor.estimation.tau.is_some() && classes.count() == 2 {
        return Err(mistake!("tau: the ordinal penalty needs three classes or more; remove it"));
    }
    Ok((Arc::new(classes), are_ordered))
}

fn stated_names(monitor: &Monitor) -> Result<Vec<String>, Mistake> {
    let knowledge = &monitor.knowledge;
    if knowledge.sensitivity.is_some() {
        return Ok(vec!["negative".into(), knowledge.positive.clone().unwrap_or("positive".into())]);
    }
    let in_confusion = knowledge.confusion.as_ref().and_then(|rows| rows.names());
    let in_prior = knowledge.training_prior.as_ref().and_then(|prior| prior.names());
    in_confusion
        .or(in_prior)
        .ok_or_else(|| mistake!("without a reference, set `classes` to the names of the classes in order"))
}
