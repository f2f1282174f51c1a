//! `priorwatch replay`: the engine over a file.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};

use super::adjusted::Adjuster;
use super::census::Census;
use super::config::flags::MonitorFlags;
use super::outfile::Taken;
use super::output::{Format, Printer};
use super::references::{self, References};
use crate::engine::blueprint::Blueprint;
use crate::engine::estimate::Output;
use crate::engine::replay::Replay;
use crate::formats::event::{Decoded, Purpose};
use crate::formats::files::EventFile;
use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::listed;
use crate::model::settings::Monitor;
use crate::model::time::Millis;
use crate::serve::history::History;
use crate::serve::page;

/// When open windows take this much memory, the file is searched for how far back its times still go.
const LOOK_AHEAD_AT: usize = 48 << 20;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Scored events: CSV, JSON Lines, Parquet or Arrow, a folder of such files, or - for standard input
    events: PathBuf,
    /// How to print the windows [default: table on a terminal, else jsonl]
    #[arg(long)]
    format: Option<Format>,
    /// Draw the results in one HTML file
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Write the shift records, as JSON Lines
    #[arg(long, value_name = "FILE")]
    shifts: Option<PathBuf>,
    /// Write each event's scores moved to its window's prevalence, as .csv, .parquet or JSON Lines
    #[arg(long, value_name = "FILE")]
    adjusted: Option<PathBuf>,
    /// Labelled copies of a random sample of the events
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,
    #[command(flatten)]
    monitor: MonitorFlags,
}

/// Where the results go.
struct Outlets {
    printer: Printer,
    shifts: Option<BufWriter<File>>,
    history: Option<History>,
    adjuster: Option<Adjuster>,
    fired: usize,
}

impl Outlets {
    fn take(&mut self, mut steps: impl Iterator<Item = Output>) -> anyhow::Result<()> {
        steps.try_for_each(|output| {
            for record in &output.windows {
                self.history.iter_mut().for_each(|history| history.add_record(record));
                self.adjuster.iter_mut().for_each(|adjuster| adjuster.note(record));
            }
            for record in &output.shifts {
                self.fired += usize::from(record.shift.ended.is_none());
                let json = serde_json::to_value(record)?;
                self.shifts.iter_mut().try_for_each(|file| writeln!(file, "{json}"))?;
                self.history.iter_mut().for_each(|history| history.add_shift(json.clone()));
            }
            self.printer.print(&output.windows)
        })
    }
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let monitor = arguments.monitor.resolve()?;
    let (references, events) =
        rayon::join(|| References::load(&monitor), || EventFile::open(&arguments.events, &monitor));
    let (references, mut events, timed) = (references?, events?, !monitor.timing.windows.is_empty());
    let (classes, format) = (references.classes.clone(), Format::or_default(arguments.format));
    events.require_layout(timed || format == Format::Openmetrics)?;
    events.settle_dates(&classes)?;
    if !timed && arguments.shifts.is_some() {
        bail!(mistake!("--shifts needs a --window, such as 5m"));
    }
    eprintln!("classes, in the order in which an array of scores is read: {}", listed(classes.names()));
    references.warnings(&monitor).iter().for_each(|warning| eprintln!("warning: {warning}"));
    for path in &events.unfiltered {
        eprintln!("warning: the file has no column `{}`, so `where` on `{path}` keeps every row", path.column_name());
    }

    let blueprint = Blueprint::new(&monitor, classes.clone())?;
    let mut taken = Taken::new(&arguments.monitor, &monitor, &[Some(&arguments.events), arguments.audit.as_ref()])?;
    let (report, adjusted) = (taken.create(arguments.report.as_ref())?, taken.create(arguments.adjusted.as_ref())?);
    let mut outlets = Outlets {
        printer: Printer::new(format),
        shifts: taken.create(arguments.shifts.as_ref())?.map(BufWriter::new),
        history: report.as_ref().map(|_| History::new(&monitor, classes.clone(), false)),
        adjuster: adjusted.as_ref().map(|_| Adjuster::new(&blueprint)),
        fired: 0,
    };

    let (shape, purpose) = (blueprint.shape, Purpose { timed, labelled: false });
    let mut replay = Replay::new(blueprint, references.models.clone());
    if let Some(path) = &arguments.audit {
        let (mut labels, mut census) = (EventFile::open(path, &monitor)?, Census::new(shape));
        labels.require_layout(timed).and_then(|()| labels.settle_dates(&classes))?;
        labels.read(&classes, Purpose { timed, labelled: true }, |at, decoded| {
            census.count(&decoded, &at);
            if let Decoded::Event(event) = decoded {
                replay.add(&event);
            }
            ControlFlow::Continue(())
        })?;
        report_rejections(&census, labels.name())?;
    }
    let mut census = Census::new(shape);
    feed(&events, &classes, purpose, &monitor, &mut census, &mut replay, &mut outlets)?;
    report_rejections(&census, events.name())?;
    outlets.take(replay.finish())?;
    outlets.printer.finish()?;

    warn_of_bias(&census, &monitor, &references);
    outlets.shifts.iter_mut().try_for_each(BufWriter::flush).context("writing the shifts")?;
    if outlets.fired > 0 && arguments.shifts.is_none() {
        eprintln!("{} shift(s) fired; --shifts FILE writes them, and --report FILE.html draws them", outlets.fired);
    }
    if let Some((mut file, history)) = report.zip(outlets.history) {
        file.write_all(page::MONITOR.render(&history.report()).as_bytes()).context("writing the report")?;
    }
    if let Some(((file, path), adjuster)) = adjusted.zip(arguments.adjusted).zip(outlets.adjuster) {
        adjuster.write(&events, purpose, &references.models, file, &path).context("writing the adjusted scores")?;
    }
    Ok(())
}

/// Reads the events. While their windows fit in memory that takes one pass, in any order. Beyond that, a
/// second pass shows which windows no later row can belong to, and those are published and dropped.
fn feed(
    events: &EventFile,
    classes: &Arc<Classes>,
    purpose: Purpose,
    monitor: &Monitor,
    census: &mut Census,
    replay: &mut Replay,
    outlets: &mut Outlets,
) -> anyhow::Result<()> {
    let (mut earliest_left, mut outcome) = (None::<Vec<Millis>>, Ok(()));
    let mut relieve = |replay: &mut Replay, chunk: usize, bytes: usize| {
        if earliest_left.is_none() && purpose.timed && bytes > LOOK_AHEAD_AT.min(monitor.bounds.memory / 4) {
            earliest_left = Some(events.earliest_left(classes)?);
        }
        let time = earliest_left.as_ref().and_then(|times| times.get(chunk));
        time.map_or(Ok(()), |&time| outlets.take(replay.close(time)))
    };
    events.read(classes, purpose, |at, decoded| {
        census.count(&decoded, &at);
        if let Decoded::Event(event) = decoded
            && let Some(bytes) = replay.add(&event)
            && !census.is_off_scale()
        {
            outcome = relieve(replay, at.chunk, bytes);
        }
        if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    outcome
}

fn report_rejections(census: &Census, file: &str) -> anyhow::Result<()> {
    let (accepted, refused) = (census.accepted, census.refused());
    if refused > 0 {
        eprintln!("{file}: rejected {refused} of {} rows", accepted + refused + census.filtered);
        census.reasons().iter().for_each(|line| eprintln!("  {line}"));
    }
    match accepted {
        0 if census.filtered > 0 => bail!("{file}: no row was accepted; `where` left out {}", census.filtered),
        0 => bail!("{file}: no row was accepted"),
        _ if census.is_off_scale() => {
            bail!(mistake!("{file}: its scores are not probabilities; set `scale` to logits or percentages"))
        }
        _ => Ok(()),
    }
}

fn warn_of_bias(census: &Census, monitor: &Monitor, references: &References) {
    if let Ok([only]) = references::find(monitor).as_deref()
        && let Ok(reference) = references::read(&only.path, monitor, &references.classes)
        && let Some(warning) = census.bias_warning(&reference, monitor)
    {
        eprintln!("warning: {warning}");
    }
}
