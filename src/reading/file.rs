//! How a monitor's settings apply to a file, which has no keys or headers, and may be flat.

use std::ops::ControlFlow;
use std::sync::Arc;

use crate::formats::event::{Decoded, EventReader, LABEL_FIELDS, Purpose, TIME_FIELDS};
use crate::formats::files::EventFile;
use crate::formats::survey::Finding;
use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::{Mistake, did_you_mean, listed};
use crate::model::path::Path;
use crate::model::rejection::Reason;
use crate::model::settings::{Layout, Monitor, Scale, ScoreFields};
use crate::model::time::{TimeFormat, TimeReader};

/// What a file is read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileRole {
    /// Events or audit labels, to which every setting must apply. `timed` if they need times.
    Events { timed: bool },
    /// A reference need not be laid out as the events are. A setting applies to it if it has the column.
    Reference,
}

/// The monitor with its paths bent to the file. It fails if a setting would be left without effect.
pub fn adapt(monitor: &Monitor, file: &EventFile, role: FileRole) -> Result<Monitor, Mistake> {
    let mut monitor = monitor.clone();
    let layout = &mut monitor.layout;
    use_columns_of_the_same_name(layout, file);
    match role {
        FileRole::Events { timed } => require_all(layout, file, timed)?,
        FileRole::Reference => drop_what_is_missing(layout, file),
    }
    Ok(monitor)
}

fn use_columns_of_the_same_name(layout: &mut Layout, file: &EventFile) {
    let bend = |path: &mut Path, name: &str| {
        if file.survey.find(path).is_none() && file.survey.find(&Path::field(name)).is_some() {
            *path = Path::field(name);
        }
    };
    for column in &mut layout.segments {
        bend(&mut column.path, &column.name);
    }
    let ScoreFields { scores, names, decision, .. } = &mut layout.answer;
    let single =
        [scores, names, decision, &mut layout.time, &mut layout.version, &mut layout.label, &mut layout.weight];
    for path in single.into_iter().flatten().chain(layout.filters.iter_mut().map(|(path, _)| path)) {
        bend(path, &path.column_name());
    }
    // The record's own timestamp, or one in a header, is then under a usual name.
    layout.time.take_if(|path| !matches!(path, Path::Payload(_)));
}

fn require_all(layout: &Layout, file: &EventFile, timed: bool) -> Result<(), Mistake> {
    let answer = &layout.answer;
    for (setting, path) in [("scores", &answer.scores), ("score_names", &answer.names), ("decision", &answer.decision)]
    {
        if let Some(path) = path {
            require(file, setting, path)?;
        }
    }
    let mut values: Vec<_> = layout.segments.iter().map(|column| ("segments", &column.path)).collect();
    values.extend(layout.filters.iter().map(|(path, _)| ("where", path)));
    values.extend(layout.version.iter().map(|path| ("version_field", path)));
    values.extend(layout.time.iter().filter(|_| timed).map(|path| ("time", path)));
    for (setting, path) in values {
        let found = require(file, setting, path)?;
        if found.is_container() && found.values.is_empty() {
            return Err(mistake!("{}: `{path}` holds a list or a map, and `{setting}` needs one value", file.name()));
        }
    }
    if timed && times(layout, file).is_none() {
        return Err(mistake!(
            "{}: windows need times, and none of its columns ({}) is ts, time or timestamp; name it with `time`",
            file.name(),
            listed(&file.survey.top_fields())
        ));
    }
    Ok(())
}

fn drop_what_is_missing(layout: &mut Layout, file: &EventFile) {
    let lacks = |path: &Path| file.survey.find(path).is_none();
    let label = layout.label.clone().unwrap_or(Path::field(LABEL_FIELDS[0]));
    let is_label =
        |path: &Path| file.survey.find(path).map(Finding::path) == file.survey.find(&label).map(Finding::path);

    let answer = &layout.answer;
    // Every file has a `$`, so that tells nothing of this one.
    let is_of_no_use = |path: &Path| lacks(path) || is_label(path) || *path == Path::Payload(Vec::new());
    let has_paths = ![&answer.scores, &answer.names, &answer.decision].into_iter().flatten().any(is_of_no_use);
    let has_columns = answer
        .columns
        .as_ref()
        .is_none_or(|pattern| file.survey.findings().iter().any(|finding| pattern.class_in(&finding.steps).is_some()));
    if !has_columns || !has_paths {
        layout.answer = ScoreFields::default();
    }
    // Choosing events by their true class is a prior shift, which leaves the reference as it is.
    layout.filters.retain(|(path, _)| !lacks(path) && !is_label(path));
    layout.time.take_if(|path| lacks(path));
    layout.version = None;
    layout.scale = Scale::Probabilities;
}

/// What the file's first records have at a path that `setting` gives, or else a mistake with the nearest name.
pub fn require<'a>(file: &'a EventFile, setting: &str, path: &Path) -> Result<&'a Finding, Mistake> {
    file.survey.find(path).ok_or_else(|| {
        let fields = file.survey.top_fields();
        let name = path.column_name();
        let hint = did_you_mean(&name, fields.iter().copied());
        mistake!("{}: there is no `{name}` for `{setting}` among its columns ({}){hint}", file.name(), listed(&fields))
    })
}

/// Where the file has its times.
fn times<'a>(layout: &Layout, file: &'a EventFile) -> Option<&'a Finding> {
    match &layout.time {
        Some(path) => file.survey.find(path),
        None => TIME_FIELDS.iter().find_map(|&name| file.survey.find(&Path::field(name))),
    }
}

/// Settles whether dates such as 01/02/2027 have the day or the month first, if any row shows it.
pub fn settle_dates(monitor: &mut Monitor, file: &EventFile, classes: &Arc<Classes>) -> Result<(), Mistake> {
    let reader = TimeReader::new(TimeFormat::Auto, monitor.timing.zone.clone());
    let first = times(&monitor.layout, file).and_then(|times| times.values.first());
    if monitor.layout.time_format != TimeFormat::Auto || !first.is_some_and(|text| reader.is_ambiguous(text.as_bytes()))
    {
        return Ok(());
    }
    let unread = |order: TimeFormat| {
        let mut trial = monitor.clone();
        trial.layout.time_format = order;
        let mut unread = 0_u64;
        let reader = EventReader::new(&trial, classes.clone(), Purpose { timed: true, labelled: false });
        file.read(reader, |_, decoded| {
            unread += u64::from(matches!(decoded, Decoded::Rejected(why) if why.reason == Reason::BadTime));
            ControlFlow::Continue(())
        })?;
        Ok::<_, Mistake>(unread)
    };
    monitor.layout.time_format = match unread(TimeFormat::DayFirst)?.cmp(&unread(TimeFormat::MonthFirst)?) {
        std::cmp::Ordering::Less => TimeFormat::DayFirst,
        std::cmp::Ordering::Greater => TimeFormat::MonthFirst,
        std::cmp::Ordering::Equal => TimeFormat::Auto,
    };
    Ok(())
}
