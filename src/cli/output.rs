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
    table
        .column_iter_mut()
        .take(numeric.end)
        .skip(numeric.start)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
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
    began: bool,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            out: BufWriter::with_capacity(1 << 16, io::stdout().lock()),
            rows: Vec::new(),
            exposition: Exposition::default(),
            began: false,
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
            let (heading, estimate) = (&record.heading, &record.estimate);
            if !std::mem::replace(&mut self.began, true) {
                text.write_record(CSV.into_iter().chain(estimate.methods.keys().map(|method| method.word())))?;
            }
            let [start, end] = [|span: (_, _)| span.0, |span: (_, _)| span.1]
                .map(|edge| record.span.map_or(String::new(), |span| timestamp(edge(span)).to_string()));
            let (segment, events, flags) =
                (record.series.to_string(), record.events.to_string(), estimate.flags.iter().join(" "));
            for (class, name) in heading.classes.names().iter().enumerate() {
                let words =
                    [&*heading.monitor, &record.window, &segment, &start, &end, &events, name, heading.method.word()];
                words.into_iter().try_for_each(|word| text.write_field(&*inert(word)))?;
                let number = |values: &Vec<f64>| round(values[class]).to_string();
                let headline = [&estimate.prevalence, &estimate.lower, &estimate.upper, &record.trend].map(number);
                text.write_record(
                    headline.into_iter().chain([flags.clone()]).chain(estimate.methods.values().map(number)),
                )?;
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

fn table_rows(record: &WindowRecord) -> Vec<Vec<String>> {
    let estimate = &record.estimate;
    let start = record.span.map_or(String::new(), |span| timestamp(span.0).to_string());
    let row = |first: bool, name: &str, numbers: Vec<String>| {
        let once = |text: &str| if first { printable(text) } else { String::new() };
        let words = [
            once(&record.window),
            once(&start),
            once(&record.series.to_string()),
            printable(name),
            once(&record.events.to_string()),
        ];
        words.into_iter().chain(numbers).chain([once(&estimate.flags.iter().join(" "))]).collect()
    };
    let columns = [&estimate.prevalence, &estimate.lower, &estimate.upper, &estimate.methods[&Method::Cc]];
    let classes = record.heading.classes.names().iter().enumerate();
    let shares = classes
        .map(|(class, name)| row(class == 0, name, columns.iter().map(|values| percent(values[class])).collect()));
    let mean = estimate.mean.map(|mean| {
        row(false, "(mean grade)", [mean.value, mean.lower, mean.upper].iter().map(|x| format!("{x:.3}")).collect())
    });
    shares.chain(mean).collect()
}
