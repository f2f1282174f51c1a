//! `replay --adjusted`: each event's scores, calibrated and moved to the prevalence of its window.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, RecordBatch, RecordBatchWriter, TimestampMillisecondArray, UInt64Array};
use arrow::error::ArrowError;

use super::outfile::OutputFile;
use super::replay::InputFile;
use crate::engine::plan::MonitorPlan;
use crate::formats::event::Decoded;
use crate::model::classes::Classes;
use crate::model::record::{WindowRecord, round};
use crate::model::series::Series;
use crate::model::time::Millis;
use crate::quantify::models::Models;

const BATCH_SCORES: usize = 1 << 18;

pub struct Adjuster {
    classes: Arc<Classes>,
    window: Arc<str>,
    /// The whole stream's prevalence in the first kind of window, by the window's end.
    prevalence: BTreeMap<Millis, Vec<f64>>,
}

/// Events that wait to be written.
#[derive(Default)]
struct PendingRows {
    /// Each one's number among the input's rows, counted from 1.
    numbers: Vec<u64>,
    times: Vec<Option<Millis>>,
    scores: Vec<f64>,
    /// The positions of those of each window, by its end, and of each version.
    groups: BTreeMap<(Millis, String), Vec<usize>>,
}

impl Adjuster {
    pub fn new(plan: &MonitorPlan) -> Self {
        Self {
            classes: plan.heading.classes.clone(),
            window: plan.schedules[0].name().clone(),
            prevalence: BTreeMap::new(),
        }
    }

    pub fn note(&mut self, record: &WindowRecord) {
        if record.series == Series::All && record.window == self.window {
            self.prevalence.insert(record.span.map_or(Millis::MAX, |span| span.1), record.estimate.prevalence.clone());
        }
    }

    /// Reads the events again, and writes them in the format that the file's extension names.
    pub fn write(&self, events: &InputFile, models: &Models, file: &mut OutputFile) -> anyhow::Result<()> {
        let extension = file.path.extension().unwrap_or_default().to_ascii_lowercase();
        let mut out = BufWriter::new(file);
        match extension.to_str() {
            Some("parquet") => {
                let schema = self.batch(PendingRows::default(), models)?.schema();
                self.adjust(events, models, parquet::arrow::ArrowWriter::try_new(&mut out, schema, None)?)?;
            }
            Some("csv") => self.adjust(events, models, arrow::csv::Writer::new(&mut out))?,
            _ => self.adjust(events, models, arrow::json::LineDelimitedWriter::new(&mut out))?,
        }
        Ok(out.flush()?)
    }

    fn adjust(&self, events: &InputFile, models: &Models, mut writer: impl RecordBatchWriter) -> anyhow::Result<()> {
        let mut rows = PendingRows::default();
        let mut number = 0;
        let mut outcome = Ok(());
        events.read(|_, decoded| {
            number += 1;
            // Of the sliding windows that hold an event, the first to end has seen the least of its future.
            if let Decoded::Event(event) = decoded
                && let Some((&end, _)) = self.prevalence.range(event.time.map_or(Millis::MIN, |time| time + 1)..).next()
            {
                rows.groups.entry((end, event.version.into())).or_default().push(rows.numbers.len());
                rows.numbers.push(number);
                rows.times.push(event.time);
                rows.scores.extend_from_slice(&event.scores);
            }
            if rows.scores.len() >= BATCH_SCORES {
                outcome = self.batch(std::mem::take(&mut rows), models).and_then(|batch| writer.write(&batch));
            }
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        outcome?;
        writer.write(&self.batch(rows, models)?)?;
        Ok(writer.close()?)
    }

    fn batch(&self, rows: PendingRows, models: &Models) -> Result<RecordBatch, ArrowError> {
        let width = self.classes.count();
        let mut columns = vec![vec![0.0; rows.numbers.len()]; width];
        for ((end, version), members) in &rows.groups {
            let raw: Vec<_> = members.iter().map(|row| &rows.scores[row * width..][..width]).collect();
            for (scores, &row) in models.adjust(version, &raw, &self.prevalence[end]).chunks(width).zip(members) {
                columns.iter_mut().zip(scores).for_each(|(column, &score)| column[row] = round(score));
            }
        }
        let numbers: ArrayRef = Arc::new(UInt64Array::from(rows.numbers));
        let times: ArrayRef = Arc::new(TimestampMillisecondArray::from(rows.times).with_timezone_utc());
        let scores = self.classes.names().iter().zip(columns);
        let scores =
            scores.map(|(name, column)| (format!("p_{name}"), Arc::new(Float64Array::from(column)) as ArrayRef, false));
        RecordBatch::try_from_iter_with_nullable(
            [("row".into(), numbers, false), ("ts".into(), times, true)].into_iter().chain(scores),
        )
    }
}
