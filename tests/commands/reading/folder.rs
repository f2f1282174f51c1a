//! A folder of input files, in which the program is run.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::Arc;

use arrow::json::ReaderBuilder;
use arrow::json::reader::infer_json_schema_from_iterator;
use serde_json::{Value, json};

use super::items::{Item, Names, events, reference};
use crate::support::{assert_close, lines, run};

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With the usual items in the plain layout, as `plain.csv` and `ref.csv`.
    pub fn of(classes: Names) -> Self {
        let folder = Self::new();
        folder.write("plain.csv", events(classes).iter().map(Item::plain));
        folder.write("ref.csv", reference(classes).iter().map(Item::labelled));
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    fn place(&self, name: &str) -> PathBuf {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write_text(&self, name: &str, text: &str) {
        std::fs::write(self.place(name), text).unwrap();
    }

    pub fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap()
    }

    /// Writes records in the format that the name ends with.
    pub fn write(&self, name: &str, records: impl IntoIterator<Item = Value>) {
        let records: Vec<Value> = records.into_iter().collect();
        match name.rsplit('.').next().unwrap() {
            "csv" => write_csv(&self.place(name), &records),
            "parquet" => write_parquet(&self.place(name), &records),
            _ => self.write_text(name, &records.iter().map(|record| record.to_string() + "\n").collect::<String>()),
        }
    }

    pub fn run(&self, arguments: &str) -> Output {
        run(self.path(), arguments.trim())
    }

    /// The first window of a `replay` that succeeds.
    #[track_caller]
    pub fn window(&self, arguments: &str) -> Value {
        lines(&self.run(&format!("replay {arguments}"))).remove(0)
    }
}

/// A list or a map is JSON in its cell.
fn write_csv(path: &Path, records: &[Value]) {
    let mut writer = csv::Writer::from_path(path).unwrap();
    let names: Vec<&String> = records[0].as_object().unwrap().keys().collect();
    writer.write_record(&names).unwrap();
    for record in records {
        let cell = |name: &&String| match &record[name.as_str()] {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        writer.write_record(names.iter().map(cell)).unwrap();
    }
}

fn write_parquet(path: &Path, records: &[Value]) {
    let schema = Arc::new(infer_json_schema_from_iterator(records.iter().map(Ok)).unwrap());
    let mut decoder = ReaderBuilder::new(schema.clone()).with_batch_size(records.len()).build_decoder().unwrap();
    decoder.serialize(records).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(File::create(path).unwrap(), schema, None).unwrap();
    writer.write(&decoder.flush().unwrap().unwrap()).unwrap();
    writer.close().unwrap();
}

/// Asserts that two windows count as many events, and that every method finds the same in them.
#[track_caller]
pub fn assert_same(found: &Value, expected: &Value) {
    let answer = |window: &Value| json!([window["events"], window["estimates"], window["lower"], window["upper"]]);
    assert_close(&answer(found), &answer(expected), 1e-5);
}

/// Asserts that a window's estimate of a class is near the true share, and that its interval holds it.
#[track_caller]
pub fn assert_finds(window: &Value, class: &str, truth: f64) {
    let [lower, share, upper] = ["lower", "prevalence", "upper"].map(|field| window[field][class].as_f64().unwrap());
    assert!((share - truth).abs() < 0.05 && (lower..=upper).contains(&truth), "{class} is {truth}: {window}");
}

pub fn has_flag(window: &Value, flag: &str) -> bool {
    window["flags"].as_array().unwrap().contains(&json!(flag))
}
