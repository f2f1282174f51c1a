//! `priorwatch replay`: the engine over a file.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, bail};

use super::flags::MonitorFlags;
use super::output::{Format, Printer, is_broken_pipe, printable};
use crate::commands::adjusted::Adjuster;
use crate::commands::outfile::{OutputFile, PathsInUse};
use crate::commands::replay::PreparedReplay;
use crate::engine::estimate::Output;
use crate::mistake;
use crate::model::record::Flag;
use crate::references::References;
use crate::serve::history::History;
use crate::serve::page;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Scored events: CSV, JSON Lines, Parquet, Arrow or a workbook, a folder of such files, or - for standard input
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
    /// `None` once whoever reads standard output has had enough.
    printer: Option<Printer>,
    shifts: Option<BufWriter<OutputFile>>,
    report: Option<(OutputFile, History)>,
    adjusted: Option<(OutputFile, Adjuster)>,
    fired: usize,
    flags: BTreeSet<Flag>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let monitor = arguments.monitor.resolve(arguments.audit.is_some())?;
    if monitor.timing.windows.is_empty() && arguments.shifts.is_some() {
        bail!(mistake!("--shifts needs a --window, such as 5m"));
    }
    let inputs = [Some(&arguments.events), arguments.audit.as_ref(), arguments.monitor.config.as_ref()];
    let mut in_use = PathsInUse::new(&monitor, &inputs)?;
    let report = in_use.create(arguments.report.as_ref())?;
    let adjusted = in_use.create(arguments.adjusted.as_ref())?;
    let shifts = in_use.create(arguments.shifts.as_ref())?;

    let format = Format::or_default(arguments.format);
    let note = &mut |line: String| eprintln!("{}", printable(&line));
    let prepared = PreparedReplay::new(
        monitor,
        &arguments.events,
        arguments.audit.as_deref(),
        format == Format::Openmetrics,
        note,
    )?;
    let plan = &prepared.plan;
    let mut outlets = Outlets {
        printer: Some(Printer::new(format)),
        shifts: shifts.map(BufWriter::new),
        report: report.map(|file| (file, History::new(&plan.monitor, plan.heading.classes.clone(), false))),
        adjusted: adjusted.map(|file| (file, Adjuster::new(plan))),
        fired: 0,
        flags: BTreeSet::new(),
    };
    prepared.run(note, |output| outlets.take(&output))?;
    outlets.finish(&prepared)
}

impl Outlets {
    fn take(&mut self, output: &Output) -> anyhow::Result<()> {
        for record in &output.windows {
            self.flags.extend(&record.estimate.flags);
            if let Some((_, history)) = &mut self.report {
                history.add_record(record);
            }
            if let Some((_, adjuster)) = &mut self.adjusted {
                adjuster.note(record);
            }
        }
        for record in &output.shifts {
            self.fired += usize::from(record.shift.ended.is_none());
            let json = serde_json::to_value(record)?;
            if let Some(file) = &mut self.shifts {
                writeln!(file, "{json}").context("writing the shifts")?;
            }
            if let Some((_, history)) = &mut self.report {
                history.add_shift(json);
            }
        }
        let printed = self.printer.as_mut().map_or(Ok(()), |printer| printer.print(&output.windows));
        self.carry_on_if_unread(printed)
    }

    /// The files are still wanted when a reader such as `head` has closed standard output.
    fn carry_on_if_unread(&mut self, printed: anyhow::Result<()>) -> anyhow::Result<()> {
        let has_files = self.shifts.is_some() || self.report.is_some() || self.adjusted.is_some();
        if has_files && printed.as_ref().is_err_and(is_broken_pipe) {
            self.printer = None;
            return Ok(());
        }
        printed
    }

    fn finish(mut self, prepared: &PreparedReplay) -> anyhow::Result<()> {
        let printed = self.printer.take().map_or(Ok(()), Printer::finish);
        self.carry_on_if_unread(printed)?;
        for flag in [Flag::BiasedReference, Flag::Misread].into_iter().filter(|flag| self.flags.contains(flag)) {
            eprintln!("warning: {}", References::advice(flag));
        }
        if self.fired > 0 && self.shifts.is_none() {
            eprintln!("{} shift(s) fired; --shifts FILE writes them, and --report FILE.html draws them", self.fired);
        }

        // No file is replaced before all have been written.
        let mut written = Vec::new();
        if let Some(file) = self.shifts {
            written.push(file.into_inner().map_err(|error| error.into_error()).context("writing the shifts")?);
        }
        if let Some((mut file, history)) = self.report {
            file.write_all(page::MONITOR.render(&history.report()).as_bytes()).context("writing the report")?;
            written.push(file);
        }
        if let Some((mut file, adjuster)) = self.adjusted {
            adjuster
                .write(&prepared.events, &prepared.references.models, &mut file)
                .context("writing the adjusted scores")?;
            written.push(file);
        }
        written.into_iter().try_for_each(OutputFile::finish)
    }
}
