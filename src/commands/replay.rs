//! The engine over a file.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use anyhow::bail;

use crate::engine::estimate::Output;
use crate::engine::plan::MonitorPlan;
use crate::engine::replay::Replay;
use crate::formats::event::{Decoded, EventReader, Purpose};
use crate::formats::files::EventFile;
use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::{Mistake, listed};
use crate::model::settings::{Monitor, Start};
use crate::model::time::Millis;
use crate::reading::{DecodeStats, FileRole, Question, Yardstick, adapt, describe, settle_dates};
use crate::references::{References, UnfittedReferences};

/// When open windows take this much memory, the file is searched for how far back its times still go.
const LOOK_AHEAD_AT: usize = 48 << 20;

/// Is told what a user should know, a line at a time.
pub type Notes<'a> = dyn FnMut(String) + 'a;

/// A file of events or of audit labels, and how it is read.
pub struct InputFile {
    pub file: EventFile,
    /// With the paths of this file.
    monitor: Monitor,
    classes: Arc<Classes>,
    purpose: Purpose,
    /// Whether its scores pass by chance if they are on another scale.
    has_lone_scores: bool,
}

impl InputFile {
    fn new(
        file: EventFile,
        monitor: &Monitor,
        classes: &Arc<Classes>,
        yardstick: Option<&Yardstick>,
        purpose: Purpose,
        notes: &mut Notes,
    ) -> Result<Self, Mistake> {
        let monitor = &adapt(monitor, &file, FileRole::Events { timed: purpose.timed })?;
        let labelled = purpose.labelled;
        let question = Question { records: &file, monitor, classes, yardstick, labelled, takes_any_field: false };
        let reading = question.answer().map_err(|refusal| refusal.about(&file))?;
        notes(describe(&file, &reading.trial, classes, labelled, true));
        if let Some(doubt) = &reading.warning {
            notes(format!("warning: {}: {}", file.name(), doubt.why));
        }
        let has_lone_scores = reading.trial.is_lone() || monitor.is_multilabel();
        let mut monitor = reading.trial.monitor;
        if labelled && monitor.layout.weight.as_ref().is_some_and(|path| file.survey.find(path).is_none()) {
            notes(format!("note: {} has no column of weights, so its labels count as a random sample", file.name()));
        }
        settle_dates(&mut monitor, &file, classes)?;
        Ok(Self { file, monitor, classes: classes.clone(), purpose, has_lone_scores })
    }

    /// Has the monitor keep no more of the scores than this file has.
    fn narrow(&self, monitor: &mut Monitor) {
        monitor.layout.only_verdicts |= self.monitor.layout.answer.is_verdict();
        monitor.layout.top_k = [monitor.layout.top_k, self.monitor.top_k()].into_iter().flatten().min();
    }

    /// Keeps no more of this file's scores than the monitor does.
    fn follow(&mut self, monitor: &Monitor) {
        self.monitor.layout.only_verdicts = monitor.reads_verdicts();
        self.monitor.layout.top_k = monitor.top_k();
    }

    /// Hands over what became of each event, with the number of its chunk, until `each` says to stop.
    pub fn read(&self, mut each: impl FnMut(usize, &Decoded) -> ControlFlow<()>) -> Result<DecodeStats, Mistake> {
        let from = match self.monitor.input.start {
            Start::At(instant) => Some(instant),
            Start::Earliest | Start::Latest => None,
        };
        let mut stats = DecodeStats::default();
        self.file.read(EventReader::new(&self.monitor, self.classes.clone(), self.purpose), |at, mut decoded| {
            if from.is_some() && matches!(&decoded, Decoded::Event(event) if event.time < from) {
                decoded = Decoded::Filtered;
            }
            stats.count(&decoded, &at);
            each(at.chunk, &decoded)
        })?;
        Ok(stats)
    }

    /// Tells of the rejections, and fails if they leave nothing to trust.
    fn review(&self, stats: &DecodeStats, notes: &mut Notes) -> anyhow::Result<()> {
        let file = self.file.name();
        let refused = stats.refused();
        if refused > 0 {
            notes(format!("{file}: rejected {refused} of {} rows", stats.accepted + refused + stats.filtered));
            stats.reasons().iter().for_each(|line| notes(format!("  {line}")));
        }
        match (stats.accepted, stats.off_scale(self.has_lone_scores)) {
            (0, _) if stats.filtered > 0 => {
                bail!("{file}: no row was accepted; `where` or `start` left out {}", stats.filtered)
            }
            (0, _) => bail!("{file}: no row was accepted"),
            (_, Some(why)) => bail!(mistake!("{file}: {why}")),
            (_, None) => Ok(()),
        }
    }
}

/// Files that are ready to be replayed.
pub struct PreparedReplay {
    pub plan: MonitorPlan,
    pub references: References,
    pub events: InputFile,
    audit: Option<InputFile>,
}

impl PreparedReplay {
    /// Opens the files, works out how each is read, and fits the references. `needs_times` even without windows.
    pub fn new(
        mut monitor: Monitor,
        events: &Path,
        audit: Option<&Path>,
        needs_times: bool,
        notes: &mut Notes,
    ) -> Result<Self, Mistake> {
        let from_standard_input = [Some(events), audit, monitor.knowledge.reference.as_deref()].into_iter().flatten();
        if from_standard_input.filter(|&path| path == Path::new("-")).count() > 1 {
            return Err(mistake!("only one file can be standard input"));
        }
        let (loaded, file) = rayon::join(|| UnfittedReferences::read(&monitor), || EventFile::open(events, &monitor));
        let loaded = loaded?;
        let file = file?;
        let classes = loaded.classes.clone();
        notes(format!("classes, in the order in which an array of scores is read: {}", listed(classes.names())));
        loaded.descriptions().for_each(|line| notes(line.into()));
        loaded.doubts().for_each(|doubt| notes(format!("warning: {doubt}")));

        let yardstick = loaded.yardstick();
        let is_windowed = !monitor.timing.windows.is_empty();
        let timed = is_windowed || needs_times || matches!(monitor.input.start, Start::At(_));
        let mut labels_monitor = monitor.clone();
        loaded.narrow(&mut labels_monitor);
        let purpose = Purpose { timed, labelled: false };
        let mut events = InputFile::new(file, &monitor, &classes, yardstick.as_ref(), purpose, notes)?;
        let mut audit = match audit {
            Some(path) => {
                let file = EventFile::open(path, &monitor)?;
                let purpose = Purpose { timed, labelled: true };
                Some(InputFile::new(file, &labels_monitor, &classes, yardstick.as_ref(), purpose, notes)?)
            }
            None => None,
        };

        loaded.narrow(&mut monitor);
        for input in [&events].into_iter().chain(&audit) {
            input.narrow(&mut monitor);
        }
        for input in [&mut events].into_iter().chain(&mut audit) {
            input.follow(&monitor);
        }
        if monitor.reads_verdicts() && monitor.knowledge.reference.is_none() && !monitor.knowledge.hard_labels() {
            let cure = "which only a `reference` or stated error rates can correct; if it has scores, set `scores`";
            return Err(mistake!("{}: it holds verdicts, {cure}", events.file.name()));
        }
        let references = References::fit(loaded, &monitor)?;
        references.warnings(&monitor).iter().for_each(|warning| notes(format!("warning: {warning}")));
        if monitor.input.audit_topic.is_some() && audit.is_none() {
            notes("note: `audit_topic` is not read here; give its labels with --audit".into());
        }
        Ok(Self { plan: MonitorPlan::new(&monitor, classes)?, references, events, audit })
    }

    /// Hands over each step's records.
    pub fn run(&self, notes: &mut Notes, mut take: impl FnMut(Output) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let mut replay = Replay::new(self.plan.clone(), self.references.models.clone());
        if let Some(audit) = &self.audit {
            let stats = audit.read(|_, decoded| {
                if let Decoded::Event(label) = decoded {
                    replay.add(label);
                }
                ControlFlow::Continue(())
            })?;
            audit.review(&stats, notes)?;
        }
        let stats = self.feed(&mut replay, &mut take)?;
        self.events.review(&stats, notes)?;
        replay.finish().try_for_each(take)
    }

    /// Reads the events. While their windows fit in memory that takes one pass, in any order. Beyond that, a
    /// second pass shows which windows no later row can belong to, and those are published and dropped.
    fn feed(
        &self,
        replay: &mut Replay,
        take: &mut impl FnMut(Output) -> anyhow::Result<()>,
    ) -> anyhow::Result<DecodeStats> {
        let events = &self.events;
        let is_windowed = self.plan.is_windowed();
        let crowded = LOOK_AHEAD_AT.min(events.monitor.bounds.memory / 4);
        let mut earliest_left: Option<Vec<Millis>> = None;
        let mut relieve = |replay: &mut Replay, chunk: usize, bytes: usize| {
            if earliest_left.is_none() && is_windowed && bytes > crowded {
                earliest_left = Some(events.file.earliest_left(&events.monitor, &events.classes)?);
            }
            match earliest_left.as_ref().and_then(|times| times.get(chunk)) {
                Some(&time) => replay.close(time).try_for_each(&mut *take),
                None => Ok(()),
            }
        };
        let mut outcome = Ok(());
        let stats = events.read(|chunk, decoded| {
            if let Decoded::Event(event) = decoded
                && let Some(bytes) = replay.add(event)
            {
                outcome = relieve(replay, chunk, bytes);
            }
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        outcome.map(|()| stats)
    }
}
