//! A file of labelled scores, and the classes that it implies.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::events::EventFile;
use crate::formats::event::{Decoded, Purpose, ScoreSource, label_list};
use crate::formats::sink::Scalar;
use crate::formats::survey::Survey;
use crate::mistake;
use crate::model::classes::{Classes, loose};
use crate::model::event::{Reason, Rejection};
use crate::model::mistake::{Mistake, listed};
use crate::model::path::Path;
use crate::model::reference::Reference;
use crate::model::settings::{Monitor, Scale, Task};

#[derive(Debug)]
pub struct ReferenceFile {
    file: EventFile,
    label: Path,
    multilabel: bool,
    declared_scale: Scale,
}

impl ReferenceFile {
    /// A reference need not be laid out as the events are: paths that it lacks fall back on the usual names.
    pub fn open(path: &std::path::Path, monitor: &Monitor) -> Result<Self, Mistake> {
        let mut file = EventFile::open(path, monitor)?;
        let multilabel = monitor.estimation.task == Task::Multilabel;
        let lacks = |file: &EventFile, path: &Option<Path>| {
            path.as_ref().is_some_and(|path| file.survey().find(path).is_none())
        };
        let (no_scores, no_time) = (lacks(&file, &monitor.layout.scores), lacks(&file, &monitor.layout.time));

        let usual = if lacks(&file, &Some(Path::field("labels"))) { "label" } else { "labels" };
        let label = monitor.layout.label.clone().unwrap_or(Path::field(usual));
        let flags = !file.prefixed("y_").is_empty();
        if !(multilabel && flags) {
            let cure = if flags { "; for `y_<label>` columns, set `task = \"multilabel\"`" } else { "" };
            file.require("label", &label).map_err(|missing| mistake!("{missing}{cure}"))?;
        }
        if let Some(weight) = &monitor.layout.weight {
            file.require("weight", weight)?;
        }

        let layout = &mut file.monitor_mut().layout;
        layout.scores.take_if(|_| no_scores);
        layout.time.take_if(|_| no_time);
        (layout.filters, layout.version, layout.scale) = (Vec::new(), None, Scale::Probabilities);
        Ok(Self { file, label, multilabel, declared_scale: monitor.layout.scale })
    }

    /// Whether the file's columns put the classes in an order.
    pub fn orders_classes(&self) -> bool {
        let columns = self.file.survey().top_fields();
        !self.file.prefixed("p_").is_empty()
            || self.class_names().is_ok_and(|names| names.iter().all(|name| columns.contains(&name.as_str())))
    }

    /// The class names in the file's own order. Where only the labels name them, they are sorted, as
    /// scikit-learn sorts them.
    pub fn class_names(&self) -> Result<Vec<String>, Mistake> {
        let survey = self.file.survey();
        let prefixed = self.file.prefixed("p_");
        let keys: Vec<String> = match self.file.score_source(None) {
            ScoreSource::At(path) => survey.find(&path),
            ScoreSource::Usual => survey.find(&Path::field("scores")),
            _ => None,
        }
        .map_or(Vec::new(), |scores| survey.fields(scores).map(String::from).collect());
        if prefixed.len() >= 2 {
            return Ok(prefixed);
        }
        if self.multilabel && self.file.prefixed("y_").len() >= 2 {
            return Ok(self.file.prefixed("y_"));
        }

        let mut labels = self.labels()?;
        let is_label = |name: &&str| labels.iter().any(|label| loose(label.as_bytes()) == loose(name.as_bytes()));
        let columns: Vec<String> = survey.top_fields().into_iter().filter(is_label).map(String::from).collect();
        if keys.len() >= 2 && keys.iter().any(|key| is_label(&key.as_str())) {
            return Ok(keys);
        }
        if columns.len() >= 2 {
            return Ok(columns);
        }
        if let [positive] = &prefixed[..] {
            // One column of scores speaks of the positive class, which comes last.
            if labels.iter().all(|label| Scalar::Text(label.as_bytes()).boolean().is_some())
                && !is_label(&positive.as_str())
            {
                return Ok(vec![format!("not_{positive}"), positive.clone()]);
            }
            labels.sort_by_key(|label| loose(label.as_bytes()) == loose(positive.as_bytes()));
        }
        Ok(labels)
    }

    /// The distinct labels, sorted, with `1.0` and `1`, or `Spam` and `spam`, as one.
    fn labels(&self) -> Result<Vec<String>, Mistake> {
        let survey = self.file.source().survey(Survey::of(&self.label), usize::MAX)?;
        let steps = survey.find(&self.label).map(|finding| finding.steps.clone()).unwrap_or_default();
        let values = survey
            .findings()
            .iter()
            .filter(|finding| finding.steps.starts_with(&steps))
            .flat_map(|finding| &finding.values);
        let mut labels: Vec<String> = Vec::new();
        for value in values {
            let parts: Vec<&[u8]> =
                if self.multilabel { label_list(value.as_bytes()).collect() } else { vec![value.as_bytes()] };
            for text in parts {
                let cell = Scalar::Cell { text, european: true };
                let label = cell.number().map_or_else(|| cell.spelled().trim().into(), |number| number.to_string());
                if labels.iter().all(|known| loose(known.as_bytes()) != loose(label.as_bytes())) {
                    labels.push(label);
                }
            }
        }
        labels.sort_by(|a, b| match (a.parse::<f64>(), b.parse::<f64>()) {
            (Ok(a), Ok(b)) => a.total_cmp(&b),
            (a_number, b_number) => b_number.is_ok().cmp(&a_number.is_ok()).then(a.cmp(b)),
        });
        Ok(labels)
    }

    /// All the rows. One bad row is a mistake: a reference with rows quietly missing would be biased.
    pub fn read(mut self, classes: &Arc<Classes>) -> Result<Reference, Mistake> {
        let stray = self.file.prefixed("p_").into_iter().find(|name| classes.find(name.as_bytes()).is_none());
        if let (Some(name), false) = (stray, self.multilabel)
            && self.file.score_source(Some(classes)) == ScoreSource::Prefixed
        {
            return Err(mistake!(
                "{}: its column p_{name} is not among the classes ({})",
                self.file.name(),
                listed(classes.names())
            ));
        }
        self.file.settle_dates(classes)?;
        let mut read = self.rows(classes)?;
        // The reference may hold probabilities although the events do not.
        let off_scale = [Reason::Logits, Reason::Percentages, Reason::BadSum, Reason::NegativeScore];
        if self.declared_scale != Scale::Probabilities
            && read.as_ref().is_err_and(|(_, why)| off_scale.contains(&why.reason))
        {
            self.file.monitor_mut().layout.scale = self.declared_scale;
            read = self.rows(classes)?;
        }
        read.map_err(|(at, why)| mistake!("{at}: {why}"))
    }

    fn rows(&self, classes: &Arc<Classes>) -> Result<Result<Reference, (String, Rejection)>, Mistake> {
        let (mut reference, mut bad) = (Reference::new(classes.count()), None);
        self.file.read(classes, Purpose { timed: false, labelled: true }, |at, decoded| {
            match decoded {
                Decoded::Event(event) => reference.push(&event),
                Decoded::Rejected(rejection) => bad = Some((at.to_string(), rejection)),
                Decoded::Filtered => {}
            }
            if bad.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(bad.map_or(Ok(reference), Err))
    }
}
