//! A file of events, and how a monitor's layout applies to it.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use rayon::prelude::*;

use super::ahead;
use super::chunk::Chunk;
use super::source::{Location, Source};
use crate::formats::event::{Decoded, EventReader, Purpose, ScoreSource, TIME_FIELDS};
use crate::formats::survey::{Finding, Survey};
use crate::mistake;
use crate::model::classes::{Classes, loose};
use crate::model::event::Reason;
use crate::model::mistake::{Mistake, did_you_mean, listed};
use crate::model::path::Path;
use crate::model::settings::Monitor;
use crate::model::time::{Millis, TimeFormat, TimeReader};

/// Records looked at to learn which fields a file has.
const SURVEYED: usize = 1_000;
/// Columns that hold the scores, where no setting says and there are no `p_<class>` columns.
const SCORE_FIELDS: [&str; 8] =
    ["scores", "score", "probabilities", "probability", "proba", "prob", "prediction", "result"];

#[derive(Debug)]
pub struct EventFile {
    source: Source,
    survey: Survey,
    /// The monitor, with its paths bent to this file.
    monitor: Monitor,
    /// The paths of `where` into keys and headers for which the file has no column.
    pub unfiltered: Vec<Path>,
}

impl EventFile {
    pub fn open(path: &std::path::Path, monitor: &Monitor) -> Result<Self, Mistake> {
        let layout = &monitor.layout;
        let paths =
            [&layout.scores, &layout.time, &layout.label, &layout.weight, &layout.version].into_iter().flatten();
        let names = paths.map(Path::to_string).chain(layout.segments.iter().map(|column| column.name.clone()));
        let usual = SCORE_FIELDS.iter().chain(&TIME_FIELDS).chain(&["label", "labels"]).map(|&name| name.into());
        let landmarks = names.chain(usual).chain(monitor.knowledge.classes.iter().flatten().cloned());
        let source = Source::open(path, landmarks.map(|name| loose(name.as_bytes())).collect())?;

        let survey = source.survey(Survey::default(), SURVEYED)?;
        let mut file = Self { source, survey, monitor: monitor.clone(), unfiltered: Vec::new() };
        // A file has no keys or headers, and may be flat. Then a segment or a filter is in the column of its name.
        for column in &mut file.monitor.layout.segments {
            if file.survey.find(&column.path).is_none() && file.survey.find(&Path::field(&column.name)).is_some() {
                column.path = Path::field(&column.name);
            }
        }
        for (path, wanted) in std::mem::take(&mut file.monitor.layout.filters) {
            let column = Path::field(path.column_name());
            match path {
                Path::Payload(_) => file.monitor.layout.filters.push((path, wanted)),
                _ if file.survey.find(&column).is_some() => file.monitor.layout.filters.push((column, wanted)),
                _ => file.unfiltered.push(path),
            }
        }
        file.monitor.layout.time.take_if(|path| !matches!(path, Path::Payload(_)));
        Ok(file)
    }

    pub fn name(&self) -> &str {
        self.source.name()
    }

    pub(super) fn source(&self) -> &Source {
        &self.source
    }

    pub(super) fn survey(&self) -> &Survey {
        &self.survey
    }

    pub(super) fn monitor_mut(&mut self) -> &mut Monitor {
        &mut self.monitor
    }

    /// Fails with the nearest name if the file's first records have nothing at a path that `setting` gives.
    pub fn require(&self, setting: &str, path: &Path) -> Result<&Finding, Mistake> {
        self.survey.find(path).ok_or_else(|| {
            let fields = self.survey.top_fields();
            let hint = did_you_mean(&path.to_string(), fields.iter().copied());
            mistake!(
                "{}: there is no `{path}` for `{setting}` among its columns ({}){hint}",
                self.name(),
                listed(&fields)
            )
        })
    }

    /// Fails unless the file has the times, segments and versions that the monitor asks for.
    pub fn require_layout(&self, timed: bool) -> Result<(), Mistake> {
        let layout = &self.monitor.layout;
        let segments = layout.segments.iter().map(|column| ("segments", &column.path));
        let others = [("time", &layout.time), ("version_field", &layout.version)];
        for (setting, path) in
            segments.chain(others.into_iter().filter_map(|(setting, path)| Some((setting, path.as_ref()?))))
        {
            // A survey does not look into strings, where the rest of a path may be packed.
            let packed = matches!(path, Path::Payload(steps) if steps.len() > 1 && self.survey.find(&Path::Payload(steps[..1].into())).is_some());
            if !packed && (timed || setting != "time") {
                self.require(setting, path)?;
            }
        }
        if timed && layout.time.is_none() && self.times().is_none() {
            let fields = listed(&self.survey.top_fields());
            return Err(mistake!(
                "{}: windows need times, and none of its columns ({fields}) is ts, time or timestamp; name it with `time`",
                self.name()
            ));
        }
        Ok(())
    }

    /// The names after a prefix such as `p_`, in column order.
    pub fn prefixed(&self, prefix: &str) -> Vec<String> {
        let fields = self.survey.top_fields().into_iter().filter_map(|field| field.split_at_checked(prefix.len()));
        fields
            .filter(|(start, name)| start.eq_ignore_ascii_case(prefix) && !name.is_empty())
            .map(|(_, name)| name.trim().into())
            .collect()
    }

    /// Where this file has its scores.
    pub fn score_source(&self, classes: Option<&Classes>) -> ScoreSource {
        let has = |path: &Path| self.survey.find(path).is_some();
        let is_class = |name: &str| classes.is_none_or(|classes| classes.find(name.as_bytes()).is_some());
        let prefixed = self.prefixed("p_").iter().any(|name| is_class(name));
        let bare = classes.is_some() && self.survey.top_fields().into_iter().filter(|name| is_class(name)).count() >= 2;
        match &self.monitor.layout.scores {
            Some(path) if has(path) || !prefixed => ScoreSource::At(path.clone()),
            _ if has(&Path::field("scores")) => ScoreSource::Usual,
            _ if prefixed => ScoreSource::Prefixed,
            _ if bare => ScoreSource::Bare,
            _ => SCORE_FIELDS.into_iter().map(Path::field).find(has).map_or(ScoreSource::Usual, ScoreSource::At),
        }
    }

    fn times(&self) -> Option<&Finding> {
        match &self.monitor.layout.time {
            Some(path) => self.survey.find(path),
            None => TIME_FIELDS.iter().find_map(|&name| self.survey.find(&Path::field(name))),
        }
    }

    /// Settles whether dates such as 01/02/2027 have the day or the month first, if any row shows it.
    pub fn settle_dates(&mut self, classes: &Arc<Classes>) -> Result<(), Mistake> {
        let reader = TimeReader::new(TimeFormat::Auto, self.monitor.timing.zone.clone());
        let first = self.times().and_then(|times| times.values.first()).cloned().unwrap_or_default();
        if self.monitor.layout.time_format != TimeFormat::Auto || !reader.is_ambiguous(first.as_bytes()) {
            return Ok(());
        }
        let mut unread = [0_u64; 2];
        for (order, unread) in [TimeFormat::DayFirst, TimeFormat::MonthFirst].into_iter().zip(&mut unread) {
            self.monitor.layout.time_format = order;
            self.read(classes, Purpose { timed: true, labelled: false }, |_, decoded| {
                *unread +=
                    u64::from(matches!(decoded, Decoded::Rejected(rejection) if rejection.reason == Reason::BadTime));
                ControlFlow::Continue(())
            })?;
        }
        self.monitor.layout.time_format = match unread[0].cmp(&unread[1]) {
            std::cmp::Ordering::Less => TimeFormat::DayFirst,
            std::cmp::Ordering::Greater => TimeFormat::MonthFirst,
            std::cmp::Ordering::Equal => TimeFormat::Auto,
        };
        Ok(())
    }

    /// Hands over what became of each event, until `each` says to stop.
    pub fn read(
        &self,
        classes: &Arc<Classes>,
        purpose: Purpose,
        each: impl FnMut(Location, Decoded) -> ControlFlow<()>,
    ) -> Result<(), Mistake> {
        let scores = self.score_source(Some(classes));
        ahead::read(&self.source, EventReader::with_scores(&self.monitor, classes.clone(), purpose, scores), each)
    }

    /// For each chunk, the earliest time in it or after it. Nothing but the times is decoded.
    pub fn earliest_left(&self, classes: &Arc<Classes>) -> Result<Vec<Millis>, Mistake> {
        let mut monitor = self.monitor.clone();
        (monitor.layout.segments, monitor.layout.filters, monitor.layout.version) = Default::default();
        let purpose = Purpose { timed: true, labelled: false };
        let reader = EventReader::with_scores(&monitor, classes.clone(), purpose, ScoreSource::Nowhere);
        let earliest = |reader: &mut EventReader, (number, chunk): (usize, Result<(&str, Chunk), Mistake>)| {
            let ((file, chunk), mut earliest) = (chunk?, Millis::MAX);
            let note = |reader: &mut EventReader, _, _| {
                earliest = earliest.min(reader.event_time().unwrap_or(Millis::MAX));
                ControlFlow::Continue(())
            };
            chunk.walk(reader, note).map(|_| (number, earliest)).map_err(|error| mistake!("{file}: {error}"))
        };
        let found = self.source.chunks(reader.clone()).enumerate().par_bridge().map_with(reader, earliest);
        let mut times: Vec<Millis> = found.collect::<Result<BTreeMap<_, _>, _>>()?.into_values().collect();
        (1..times.len()).rev().for_each(|chunk| times[chunk - 1] = times[chunk - 1].min(times[chunk]));
        Ok(times)
    }
}
