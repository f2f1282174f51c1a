//! Results on standard output, in the format that was asked for.

use std::borrow::Cow;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};
use std::sync::Arc;

use comfy_table::{CellAlignment, Table, presets};
use itertools::Itertools;
use rayon::prelude::*;

use crate::model::mistake::percent;
use crate::model::record::{WindowRecord, round};
use crate::model::settings::Method;
use crate::model::time::timestamp;
use crate::serve::exposition::{Exposition, TREND};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Jsonl,
    Csv,
    Openmetrics,
}

impl Format {
    /// A table on a terminal, and JSON Lines otherwise.
    pub fn or_default(asked: Option<Self>) -> Self {
        asked.unwrap_or(if io::stdout().is_terminal() { Self::Table } else { Self::Jsonl })
    }
}

/// A user's text as a CSV cell that a spreadsheet will not take for a formula.
pub fn inert(text: &str) -> Cow<'_, str> {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    if is_formula && !text.parse::<f64>().is_ok_and(f64::is_finite) { format!("'{text}").into() } else { text.into() }
}

/// A user's text with nothing in it that a terminal would act on.
pub fn printable(text: &str) -> String {
    text.chars().flat_map(|c| if c.is_control() { c.escape_default().collect() } else { vec![c] }).collect()
}

/// Whether whoever reads standard output, such as `head`, has had enough.
pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Rows under a header, with the columns in `numeric` aligned to the right.
pub fn table(header: &[&str], numeric: std::ops::Range<usize>, rows: Vec<Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header.to_vec()).add_rows(rows);
    for column in table.column_iter_mut().take(numeric.end).skip(numeric.start) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.trim_fmt()
}

const TABLE: [&str; 10] =
    ["window", "start", "segment", "class", "events", "prevalence", "lower", "upper", "counted", "flags"];
const CSV: [&str; 13] = [
    "monitor",
    "window",
    "segment",
    "start",
    "end",
    "events",
    "class",
    "method",
    "prevalence",
    "lower",
    "upper",
    "trend",
    "flags",
];

/// Writes window records. A table and OpenMetrics are written at the end, since they need them all.
pub struct Printer {
    format: Format,
    out: BufWriter<StdoutLock<'static>>,
    rows: Vec<Vec<String>>,
    exposition: Exposition,
    has_header: bool,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            out: BufWriter::with_capacity(1 << 16, io::stdout().lock()),
            rows: Vec::new(),
            exposition: Exposition::default(),
            has_header: false,
        }
    }

    pub fn print(&mut self, records: &[Arc<WindowRecord>]) -> anyhow::Result<()> {
        match self.format {
            Format::Jsonl => {
                for line in records.par_iter().map(|record| serde_json::to_vec(&**record)).collect::<Vec<_>>() {
                    self.out.write_all(&line?).and_then(|()| self.out.write_all(b"\n"))?;
                }
            }
            Format::Csv => self.csv(records)?,
            Format::Table => self.rows.extend(records.iter().flat_map(|record| table_rows(record))),
            Format::Openmetrics => {
                for record in records {
                    self.exposition.time = record.span.map(|span| span.1.div_euclid(1_000));
                    self.exposition.window(record);
                    let labels = [("monitor", &*record.heading.monitor), ("segment", &record.series.to_string())];
                    self.exposition.by_class(TREND, &labels, record.heading.classes.names(), &record.trend);
                }
            }
        }
        Ok(())
    }

    fn csv(&mut self, records: &[Arc<WindowRecord>]) -> anyhow::Result<()> {
        let mut text = csv::Writer::from_writer(Vec::new());
        for record in records {
            let WindowRecord { heading, estimate, .. } = &**record;
            if !self.has_header {
                text.write_record(CSV.into_iter().chain(estimate.methods.keys().map(|method| method.word())))?;
                self.has_header = true;
            }
            let (start, end) = edges(record);
            let segment = record.series.to_string();
            let events = record.events.to_string();
            let flags = estimate.flags.iter().join(" ");
            for (class, name) in heading.classes.names().iter().enumerate() {
                let words =
                    [&*heading.monitor, &record.window, &segment, &start, &end, &events, name, heading.method.word()];
                for word in words {
                    text.write_field(&*inert(word))?;
                }
                let number = |values: &Vec<f64>| round(values[class]).to_string();
                for values in [&estimate.prevalence, &estimate.lower, &estimate.upper, &record.trend] {
                    text.write_field(number(values))?;
                }
                text.write_field(&flags)?;
                text.write_record(estimate.methods.values().map(number))?;
            }
        }
        Ok(self.out.write_all(&text.into_inner()?)?)
    }

    pub fn finish(mut self) -> anyhow::Result<()> {
        match self.format {
            Format::Table => writeln!(self.out, "{}", table(&TABLE, 4..9, self.rows))?,
            Format::Openmetrics => self.out.write_all(&self.exposition.open_metrics()?)?,
            Format::Jsonl | Format::Csv => {}
        }
        Ok(self.out.flush()?)
    }
}

/// The window's start and end, which are empty for a whole input.
fn edges(record: &WindowRecord) -> (String, String) {
    let spelled = record.span.map(|(start, end)| (timestamp(start).to_string(), timestamp(end).to_string()));
    spelled.unwrap_or_default()
}

/// A row for each class, and one for an ordinal mean. Only the first says which window it is.
fn table_rows(record: &WindowRecord) -> Vec<Vec<String>> {
    let estimate = &record.estimate;
    let columns = [&estimate.prevalence, &estimate.lower, &estimate.upper, &estimate.methods[&Method::Cc]];
    let mut lines: Vec<(&str, Vec<String>)> = Vec::new();
    for (class, name) in record.heading.classes.names().iter().enumerate() {
        lines.push((name, columns.map(|shares| percent(shares[class])).into()));
    }
    if let Some(mean) = estimate.mean {
        lines.push(("(mean grade)", [mean.value, mean.lower, mean.upper].map(|grade| format!("{grade:.3}")).into()));
    }

    let (start, _) = edges(record);
    let mut rows = Vec::new();
    for (name, numbers) in lines {
        let once = |text: &str| if rows.is_empty() { printable(text) } else { String::new() };
        let mut row = vec![once(&record.window), once(&start), once(&record.series.to_string())];
        row.push(printable(name));
        row.push(once(&record.events.to_string()));
        row.extend(numbers);
        row.push(once(&estimate.flags.iter().join(" ")));
        rows.push(row);
    }
    rows
}
