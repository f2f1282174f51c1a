//! A file of events or of labelled rows, and the events that a monitor finds in it.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use rayon::prelude::*;

use super::ahead;
use super::chunk::Chunk;
use super::source::{Location, Source};
use crate::formats::event::{Decoded, EventReader, LABEL_FIELDS, Purpose, TIME_FIELDS};
use crate::formats::survey::Survey;
use crate::mistake;
use crate::model::classes::{Classes, loose};
use crate::model::mistake::Mistake;
use crate::model::path::Path;
use crate::model::settings::Monitor;
use crate::model::time::Millis;

/// Records looked at to learn which fields a file has.
const SURVEYED: usize = 1_000;
/// The usual columns of a classifier's scores, the likeliest first.
pub const SCORE_FIELDS: [&str; 6] = ["scores", "score", "probabilities", "probability", "proba", "prob"];
/// Columns that may hold scores, or any other answer.
pub const VAGUE_SCORE_FIELDS: [&str; 2] = ["prediction", "result"];

#[derive(Debug)]
pub struct EventFile {
    pub source: Source,
    pub survey: Survey,
}

impl EventFile {
    /// The monitor's paths help to find the header of a delimited file.
    pub fn open(path: &std::path::Path, monitor: &Monitor) -> Result<Self, Mistake> {
        let layout = &monitor.layout;
        let answer = &layout.answer;
        let paths = [&answer.scores, &answer.decision, &layout.time, &layout.label, &layout.weight, &layout.version];
        let mut landmarks: Vec<String> = paths.into_iter().flatten().map(Path::to_string).collect();
        landmarks.extend(layout.segments.iter().map(|column| column.name.clone()));
        let usual = itertools::chain!(SCORE_FIELDS, VAGUE_SCORE_FIELDS, TIME_FIELDS, LABEL_FIELDS);
        landmarks.extend(usual.map(Into::into));
        landmarks.extend(monitor.knowledge.classes.iter().flatten().cloned());
        let source = Source::open(path, landmarks.iter().map(|name| loose(name.as_bytes())).collect())?;
        Ok(Self { survey: source.survey(Survey::default(), SURVEYED)?, source })
    }

    pub fn name(&self) -> &str {
        self.source.name()
    }

    /// Hands over what became of each event, until `each` says to stop.
    pub fn read(
        &self,
        reader: EventReader,
        each: impl FnMut(Location, Decoded) -> ControlFlow<()>,
    ) -> Result<(), Mistake> {
        ahead::read(&self.source, reader, each)
    }

    /// For each chunk, the earliest time in it or after it. Nothing but the times is decoded.
    pub fn earliest_left(&self, monitor: &Monitor, classes: &Arc<Classes>) -> Result<Vec<Millis>, Mistake> {
        let mut monitor = monitor.clone();
        monitor.layout.segments.clear();
        monitor.layout.filters.clear();
        monitor.layout.version = None;
        let reader = EventReader::without_scores(&monitor, classes.clone(), Purpose { timed: true, labelled: false });
        let earliest = |reader: &mut EventReader, (number, chunk): (usize, Result<(&str, Chunk), Mistake>)| {
            let (file, chunk) = chunk?;
            let mut earliest = Millis::MAX;
            let note = |reader: &mut EventReader, _, _| {
                earliest = earliest.min(reader.earliest_time().unwrap_or(Millis::MAX));
                ControlFlow::Continue(())
            };
            chunk.walk(reader, note).map(|_| (number, earliest)).map_err(|error| mistake!("{file}: {error}"))
        };
        let found = self.source.chunks(reader.clone()).enumerate().par_bridge().map_with(reader, earliest);
        let mut times: Vec<Millis> = found.collect::<Result<BTreeMap<_, _>, _>>()?.into_values().collect();
        for chunk in (1..times.len()).rev() {
            times[chunk - 1] = times[chunk - 1].min(times[chunk]);
        }
        Ok(times)
    }
}
