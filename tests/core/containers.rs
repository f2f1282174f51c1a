//! Folders, workbooks and packed files give their rows, within the stated limits.

use std::io::{Cursor, Write};
use std::path::Path;
use std::sync::Arc;

use crate::formats::files::Source;
use crate::formats::wire::{arrow::walk_message, ipc};
use arrow::array::{
    ArrayRef, DictionaryArray, Float64Array, Int8Array, Int32Array, Int64Array, ListArray, RecordBatch, RunArray,
    StringArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Field;
use arrow::ipc::CompressionType;
use arrow::ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::file::properties::WriterProperties;

use super::recorder::Recorder;

/// The first rows, each after its location less the file's name.
fn first_rows(path: &Path, rows: usize) -> Result<Vec<String>, String> {
    let landmarks = ["ts", "label", "score", "scores"].map(Vec::from).into();
    let mut all = Vec::new();
    let walked = Source::open(path, landmarks).and_then(|source| {
        source.walk(&mut Recorder::default(), rows, |sink, location, outcome| {
            let position = location.to_string().replace(&format!("{}, ", location.file), "");
            all.push(format!("{position}: {}", outcome.map_or("rejected".into(), |()| sink.record())));
        })
    });
    walked.map(|()| all).map_err(|mistake| mistake.to_string())
}

fn rows_of(name: &str, bytes: &[u8]) -> Result<Vec<String>, String> {
    let folder = tempfile::tempdir().unwrap();
    first_rows(&write(folder.path(), name, bytes), usize::MAX)
}

#[track_caller]
fn assert_refused(name: &str, bytes: &[u8], says: &str) {
    let why = rows_of(name, bytes).unwrap_err();
    assert!(why.contains(says), "{why}");
}

fn write(folder: &Path, name: &str, bytes: &[u8]) -> std::path::PathBuf {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, bytes).unwrap();
    path
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zip(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in entries {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn column(name: &str, values: ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter([(name, values)]).unwrap()
}

fn parquet(batch: &RecordBatch, has_arrow_schema: bool) -> Vec<u8> {
    let properties = WriterProperties::builder().set_dictionary_page_size_limit(4 << 20).build();
    let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(!has_arrow_schema);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

pub fn arrow_stream(batch: &RecordBatch, compression: Option<CompressionType>) -> Vec<u8> {
    let options = IpcWriteOptions::default().try_with_compression(compression).unwrap();
    let mut writer = StreamWriter::try_new_with_options(Vec::new(), &batch.schema(), options).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn arrow_file(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn workbook(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/core/workbooks").join(name)).unwrap()
}

#[test]
fn folder_names_are_columns_in_every_format() {
    let batch = column("score", Arc::new(Float64Array::from(vec![0.5])));
    let json = br#"{"score": 0.5}"#;
    for bytes in [
        parquet(&batch, true),
        gzip(&parquet(&batch, true)),
        arrow_file(&batch),
        arrow_stream(&batch, None),
        json.into(),
        b"score\n0.5\n".into(),
        workbook("review.xlsx"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("above=1/own=2");
        write(&root, "score=9/plain/the%20region=S%C3%A3o%2FPaulo+1/kind=__HIVE_DEFAULT_PARTITION__/a=b", &bytes);
        let row = &first_rows(&root, 1).unwrap()[0];
        assert!(row.ends_with(r" own='2' the region='S\xc3\xa3o/Paulo+1' kind=null"), "{row}");
        assert_eq!(row.matches("score=").count(), 1, "{row}");
    }
}

#[test]
fn a_workbook_gives_the_typed_rows_of_its_one_table() {
    let expected = [
        "row 5: ts=2027-01-02T10:30:15local Label='ham' score=0.25 checked=true",
        "row 7: ts=2027-01-03T00:00:00local Label='spam' score=1 checked=false",
        "row 10: ts=2027-01-03T23:59:59local Label=null score=0.125 checked=true",
    ];
    for name in ["review.xlsx", "review.xls", "review.ods"] {
        assert_eq!(rows_of("file", &workbook(name)).unwrap(), expected, "{name}");
        assert_eq!(rows_of("file", &gzip(&workbook(name))).unwrap(), expected, "{name}");
        assert_refused("file", &workbook(name)[..1_000], "cannot be read");
    }
    assert_refused("file", &workbook("two_tables.xlsx"), "several sheets could be meant (January, February)");
    assert_refused("file", &zip(&[("scores.csv", "score\n0.5\n")]), "unpack it");
}

#[test]
fn a_workbook_past_a_limit_is_refused_unread() {
    let ods = |rows: u32, columns: u32, text: &str| {
        let cell = format!(
            r#"<table:table-cell table:number-columns-repeated="{columns}" office:value-type="string"><text:p>{text}</text:p></table:table-cell>"#
        );
        let row = format!(r#"<table:table-row table:number-rows-repeated="{rows}">{cell}</table:table-row>"#);
        zip(&[("content.xml", &format!("<table:table>{row}</table:table>"))])
    };
    assert_refused("file", &ods(1_000_000, 90, "x"), "10 million cells");
    assert_refused("file", &ods(1_000, 1_000, &"x".repeat(10_000)), "256 MiB");

    // The unpacked size is 24 bytes into an entry of the archive's directory.
    let mut xlsx = zip(&[("xl/workbook.xml", "<workbook/>")]);
    let size = memchr::memmem::find(&xlsx, b"PK\x01\x02").unwrap() + 24;
    xlsx[size..size + 4].copy_from_slice(&(300_u32 << 20).to_le_bytes());
    assert_refused("file", &xlsx, "256 MiB");
}

#[test]
fn a_text_that_many_rows_share_is_held_once() {
    const ROWS: usize = 64;
    let text: ArrayRef = Arc::new(StringArray::from(vec!["x".repeat(10_000)]));
    let dictionary: ArrayRef = Arc::new(DictionaryArray::new(Int8Array::from(vec![0; ROWS]), text.clone()));
    let item = Arc::new(Field::new_list_field(dictionary.data_type().clone(), true));
    let lists = ListArray::new(item, OffsetBuffer::from_lengths([1; ROWS]), dictionary.clone(), None);
    let runs = column("a", Arc::new(RunArray::try_new(&Int32Array::from(vec![ROWS as i32]), &text).unwrap()));

    let mut files = vec![arrow_stream(&runs, None)];
    let mut messages = files.clone();
    for batch in [column("a", dictionary), column("a", Arc::new(lists))] {
        files.extend([parquet(&batch, true), parquet(&batch, false), arrow_file(&batch), arrow_stream(&batch, None)]);
        messages.extend([arrow_file(&batch), arrow_stream(&batch, Some(CompressionType::ZSTD))]);
    }
    let assert_shared = |rows: Vec<String>| {
        let values = rows.iter().map(|row| row.split_once("=10000bytes@").unwrap().1);
        assert_eq!(values.counts().into_values().collect_vec(), [ROWS]);
    };
    for bytes in files {
        assert_shared(rows_of("file", &bytes).unwrap());
    }
    for bytes in messages {
        let mut rows = Vec::new();
        walk_message(&bytes, &mut Recorder::default(), |_| true, |sink| rows.push(sink.record())).unwrap();
        assert_shared(rows);
    }
}

#[test]
fn an_arrow_batch_past_the_limit_is_refused_before_it_is_unpacked() {
    let batch = column("a", Arc::new(Int64Array::from(vec![0; 100_000])));
    let packed = arrow_stream(&batch, Some(CompressionType::ZSTD));
    assert_eq!(ipc::record(&packed, 900_000).unwrap(), [batch]);
    assert!(ipc::record(&packed, 700_000).unwrap_err().to_string().contains("over the limit"));

    let mut boastful = packed;
    let stated = memchr::memmem::find(&boastful, &800_000_u64.to_le_bytes()).unwrap();
    boastful[stated..stated + 8].copy_from_slice(&(2_u64 << 30).to_le_bytes());
    assert_refused("file", &boastful, "over the limit of 1.0 GiB");
}

#[test]
fn a_json_array_gives_its_items() {
    let items = [r#"row 1: a='],\"{\\' b[0]=1 b[1]=2"#, "row 2: a=2"];
    let compact = r#"[{"a": "],\"{\\", "b": [1, 2]}, {"a": 2}]"#;
    assert_eq!(rows_of("a.json", compact.as_bytes()).unwrap(), items);
    assert_eq!(rows_of("a.json.gz", &gzip(compact.as_bytes())).unwrap(), items);
    assert_eq!(rows_of("a", compact.replace(' ', "\r\n ").as_bytes()).unwrap(), items);
    assert_eq!(rows_of("a.json", b"[1, 2]\n[3, 4]\n").unwrap(), ["line 1: [0]=1 [1]=2", "line 2: [0]=3 [1]=4"]);
    assert_eq!(rows_of("a", b"[1, 2]\n").unwrap(), ["line 1: [0]=1 [1]=2"]);
    assert_eq!(rows_of("a", b"[\n{\"a\": x},\n{\"a\": 2}\n]").unwrap(), ["row 1: rejected", "row 2: a=2"]);
    assert_refused("a.json", br#"[{"a": 1}, {"a": 2}"#, "never closed");
}

#[test]
fn a_json_array_is_read_before_its_end_is_seen() {
    let packed = gzip(format!("[{}1]", r#"{"a": 1},"#.repeat(500_000)).as_bytes());
    let folder = tempfile::tempdir().unwrap();
    let cut_short = write(folder.path(), "a.gz", &packed[..packed.len() - 20]);
    assert_eq!(first_rows(&cut_short, 2).unwrap(), ["row 1: a=1", "row 2: a=1"]);
    assert!(first_rows(&cut_short, usize::MAX).is_err());
}
