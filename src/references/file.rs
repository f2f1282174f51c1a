//! One file of labelled scores: a reference, or the rows that `evaluate` tests on.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::class_names::{self, ClassNames, named_by};
use crate::formats::event::{Decoded, EventReader, LABEL_FIELDS, Purpose};
use crate::formats::files::EventFile;
use crate::formats::sink::Scalar;
use crate::formats::survey::Finding;
use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::{Mistake, listed};
use crate::model::path::Path;
use crate::model::pattern::ClassPattern;
use crate::model::reference::Reference;
use crate::model::settings::{Monitor, Scale};
use crate::model::time::TimeFormat;
use crate::reading::{FileRole, Question, Reading, Refusal, adapt, describe, is_hinted, require, settle_dates};

/// Parts of the names that a column of true classes often has.
const TRUTH_HINTS: [&str; 7] = ["true", "truth", "target", "actual", "gold", "label", "class"];

#[derive(Debug)]
pub struct LabelledFile {
    file: EventFile,
    /// With its paths bent to this file.
    monitor: Monitor,
    /// `None` where the labels are in `y_<label>` columns.
    label: Option<Path>,
    /// The scale of the events, which the file may share.
    declared_scale: Scale,
}

/// A file's rows, with as much of their scores as it has.
#[derive(Clone, Debug)]
pub struct ReadRows {
    pub reference: Reference,
    pub reading: Reading,
    /// Says which fields were taken for what.
    pub description: String,
    /// Whether it has a lone score or a truth value, which speak of the positive class.
    pub is_by_positive: bool,
}

impl LabelledFile {
    pub fn open(path: &std::path::Path, monitor: &Monitor) -> Result<Self, Mistake> {
        let file = EventFile::open(path, monitor)?;
        let declared_scale = monitor.layout.scale;
        let mut monitor = adapt(monitor, &file, FileRole::Reference)?;
        monitor.layout.only_verdicts = false;
        let label = label_column(&file, &monitor)?;
        if let Some(weight) = &monitor.layout.weight {
            require(&file, "weight", weight)?;
        }
        Ok(Self { file, monitor, label, declared_scale })
    }

    /// Whether the file has its scores where the monitor's settings say, rather than somewhere of its own.
    pub fn follows_the_settings(&self) -> bool {
        !self.monitor.layout.answer.is_unset()
    }

    pub(super) fn class_names(&self) -> Result<ClassNames, Mistake> {
        class_names::of_reference(&self.file, &self.monitor, self.label.as_ref())
    }

    /// All the rows. One bad row is a mistake: a reference with rows quietly missing would be biased.
    pub fn read(&self, classes: &Arc<Classes>) -> Result<ReadRows, Refusal> {
        self.require_no_stray_column(classes)?;
        let mut reading = self.reading(classes)?;
        let monitor = &mut reading.trial.monitor;
        settle_dates(monitor, &self.file, classes)?;
        let mut reference = self.rows(monitor, classes)?;

        let has_all_times = |reference: &Reference| (0..reference.rows()).all(|row| reference.time(row).is_some());
        // The events' own way to write a time need not be the reference's.
        if monitor.layout.time_format != TimeFormat::Auto && !has_all_times(&reference) {
            monitor.layout.time_format = TimeFormat::Auto;
            reference = self.rows(monitor, classes)?;
        }
        if let Some(path) = &monitor.layout.time
            && (0..reference.rows()).all(|row| reference.time(row).is_none())
        {
            let name = self.file.name();
            return Err(
                mistake!("{name}: no time in `{path}` can be read; set `time_format`, or drop the column").into()
            );
        }
        let description = describe(&self.file, &reading.trial, classes, true, true);
        let is_by_positive =
            reading.trial.is_lone() || reading.trial.decides_by_truth_value(&self.file.survey, classes);
        Ok(ReadRows { reference, reading, description, is_by_positive })
    }

    pub fn refusal(&self, refusal: Refusal) -> Mistake {
        refusal.about(&self.file)
    }

    fn reading(&self, classes: &Arc<Classes>) -> Result<Reading, Refusal> {
        let ask = |monitor: &Monitor| {
            Question { records: &self.file, monitor, classes, yardstick: None, labelled: true, takes_any_field: false }
                .answer()
        };
        let is_clean = |outcome: &Result<Reading, Refusal>| {
            outcome.as_ref().is_ok_and(|reading| reading.trial.stats.refused() == 0)
        };
        let mut monitor = self.monitor.clone();
        if monitor.is_multilabel() && monitor.layout.multi_hot.is_none() {
            monitor.layout.multi_hot = Some(true);
            let trial = ask(&monitor).map(|reading| reading.trial);
            monitor.layout.multi_hot = Some(trial.is_ok_and(|trial| trial.flag_lists == trial.stats.accepted));
        }
        // The reference may hold probabilities although the events do not.
        let as_probabilities = ask(&monitor);
        if self.declared_scale == Scale::Probabilities || is_clean(&as_probabilities) {
            return as_probabilities;
        }
        monitor.layout.scale = self.declared_scale;
        let as_declared = ask(&monitor);
        let mostly_worked = as_probabilities.as_ref().is_ok_and(|reading| reading.trial.works());
        if mostly_worked && !is_clean(&as_declared) { as_probabilities } else { as_declared }
    }

    fn rows(&self, monitor: &Monitor, classes: &Arc<Classes>) -> Result<Reference, Mistake> {
        let mut reference = Reference::new(classes.count());
        let mut outcome = Ok(());
        let reader = EventReader::new(monitor, classes.clone(), Purpose { timed: false, labelled: true });
        self.file.read(reader, |at, decoded| {
            match (decoded, &monitor.layout.weight) {
                (Decoded::Event(event), Some(path)) if event.truth.is_some_and(|truth| truth.weight.is_none()) => {
                    outcome = Err(mistake!("{at}: there is no weight at `{path}`"));
                }
                (Decoded::Event(event), _) => reference.push(&event),
                (Decoded::Rejected(why), _) => outcome = Err(mistake!("{at}: {why}")),
                (Decoded::Filtered, _) => {}
            }
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        outcome?;
        if reference.rows() == 0 {
            let name = self.file.name();
            return Err(mistake!(
                "{name}: `where` leaves out every row; if it is not for the reference, drop that column"
            ));
        }
        Ok(reference)
    }

    fn require_no_stray_column(&self, classes: &Classes) -> Result<(), Mistake> {
        let columns = named_by(&ClassPattern::prefixed("p_"), &self.file.survey);
        let (known, strays): (Vec<_>, Vec<_>) =
            columns.iter().partition(|name| classes.find(name.as_bytes()).is_some());
        let sum_is_needed = !self.monitor.is_multilabel() && self.monitor.layout.answer.is_unset();
        match strays.first() {
            Some(name)
                if sum_is_needed && !known.is_empty() && known.len() < classes.count() && !name.starts_with("val") =>
            {
                Err(mistake!(
                    "{}: its column p_{name} is not among the classes ({})",
                    self.file.name(),
                    listed(classes.names())
                ))
            }
            _ => Ok(()),
        }
    }
}

/// The column of true classes, or a mistake that points to the likeliest one.
fn label_column(file: &EventFile, monitor: &Monitor) -> Result<Option<Path>, Mistake> {
    if let Some(path) = &monitor.layout.label {
        return require(file, "label", path).map(|_| Some(path.clone()));
    }
    let flags = ClassPattern::prefixed("y_");
    let is_flag = |finding: &&Finding| {
        flags.class_in(&finding.steps).is_some()
            && finding.values.iter().all(|value| Scalar::Text(value.as_bytes()).boolean().is_some())
    };
    let flag_columns = file.survey.findings().iter().filter(is_flag).count();
    if monitor.is_multilabel() && flag_columns > 0 {
        return Ok(None);
    }
    let usual = LABEL_FIELDS.map(Path::field);
    if let Some(path) = usual.iter().find(|path| file.survey.find(path).is_some()) {
        return Ok(Some(path.clone()));
    }
    let missing = require(file, "label", &usual[0]).expect_err("it was just looked for");
    let columns = || file.survey.children(&file.survey.findings()[0]);
    let is_truth = |column: &&Finding| {
        let name = column.name().to_lowercase();
        (name == "y" || TRUTH_HINTS.iter().any(|hint| name.contains(hint))) && !name.contains("pred")
    };
    let is_scores = |column: &&Finding| is_hinted(column.name()) && column.values.len() > 2;
    Err(match (columns().find(is_truth), columns().find(is_scores)) {
        (Some(label), Some(scores)) => {
            let columns = listed(&file.survey.top_fields());
            let (label, scores) = (label.path(), scores.path());
            mistake!(
                "{}: none of its columns ({columns}) is `label`; try --label {label} --scores {scores}",
                file.name()
            )
        }
        (None, _) if flag_columns > 1 => mistake!("{missing}; for `y_<label>` columns, set `task = \"multilabel\"`"),
        _ => missing,
    })
}
