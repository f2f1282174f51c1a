//! One file of a source, whose format is told by its first bytes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::ensure;
use itertools::Itertools;

use super::chunk::{Chunk, RawRecords};
use super::partition::FolderColumns;
use super::row::Pieces;
use super::workbook::{self, Sheet};
use super::{columnar, delimited, lines};
use crate::formats::sink::Sink;
use crate::formats::wire::ipc;
use crate::formats::wire::text::utf8;

/// How much of a text file is looked at to find its format and its header.
const HEAD_BYTES: u64 = 1 << 20;
/// A Parquet or Arrow file inside gzip or zstd is unpacked to disk. It may take this much, or …
const SPOOL_BYTES: u64 = 256 << 20;
/// … so many times its packed size.
const SPOOL_RATIO: u64 = 100;

#[derive(Debug)]
pub struct Part {
    pub name: String,
    path: PathBuf,
    partition: Arc<FolderColumns>,
    /// A workbook cannot be read in pieces, so it is read once and kept.
    sheet: Option<Arc<Sheet>>,
}

impl Part {
    /// `landmarks` are the names by which a header is recognised.
    pub fn open(
        name: String,
        path: PathBuf,
        partition: FolderColumns,
        landmarks: &[Vec<u8>],
        allowance: &mut workbook::Allowance,
    ) -> anyhow::Result<Self> {
        let mut bytes = Unpacked::open(&path)?.bytes;
        let sheet = match workbook::is_workbook(bytes.fill_buf()?) {
            true => Some(workbook::read(bytes, landmarks, allowance)?.into()),
            false => None,
        };
        Ok(Self { name, path, partition: partition.into(), sheet })
    }

    /// Its chunks, holding at least the columns that the sink wants.
    pub fn chunks(&self, landmarks: &[Vec<u8>], sink: &mut impl Sink) -> anyhow::Result<Pieces<Chunk>> {
        let partition = self.partition.clone();
        let pieces = self.records(landmarks, sink)?;
        Ok(Box::new(pieces.map_ok(move |records| Chunk { records, partition: partition.clone() })))
    }

    fn records(&self, landmarks: &[Vec<u8>], sink: &mut impl Sink) -> anyhow::Result<Pieces<RawRecords>> {
        if let Some(sheet) = self.sheet.clone() {
            return Ok(Box::new(sheet.pieces().map(move |rows| Ok(RawRecords::Sheet(sheet.clone(), rows)))));
        }
        let mut unpacked = Unpacked::open(&self.path)?;
        let batches = match unpacked.bytes.fill_buf()? {
            head if columnar::needs_seeking(head) => columnar::file(unpacked.seekable(&self.path)?, sink)?,
            head if ipc::is_ipc(head) => columnar::stream(unpacked.bytes),
            _ => return self.text_records(unpacked.bytes, landmarks, sink),
        };
        Ok(Box::new(batches.map_ok(|(batch, first)| RawRecords::Batch(batch, first))))
    }

    fn text_records(
        &self,
        bytes: impl Read + Send + 'static,
        landmarks: &[Vec<u8>],
        sink: &mut impl Sink,
    ) -> anyhow::Result<Pieces<RawRecords>> {
        let mut text = utf8(bytes);
        let mut head = Vec::new();
        text.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        ensure!(
            !head.contains(&0),
            "this is not CSV, JSON Lines, Parquet, Arrow or a workbook; if it is text, save it as UTF-8"
        );
        if !lines::is_json(&head) {
            let pieces = delimited::chunks(head, text, landmarks, sink)?;
            return Ok(Box::new(pieces.map_ok(|(text, dialect)| RawRecords::Delimited(text, dialect))));
        }
        let file_name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let is_named_json = file_name.split('.').any(|part| part == "json");
        Ok(Box::new(
            lines::chunks(head, text, is_named_json).map_ok(|(text, position)| RawRecords::Json(text, position)),
        ))
    }
}

/// A file's bytes, out of the gzip or zstd that may be around them.
struct Unpacked {
    bytes: BufReader<Box<dyn Read + Send>>,
    was_packed: bool,
}

impl Unpacked {
    fn open(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let (bytes, was_packed): (Box<dyn Read + Send>, _) = match file.fill_buf()? {
            [0x1f, 0x8b, ..] => (Box::new(flate2::bufread::MultiGzDecoder::new(file)), true),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => (Box::new(zstd::Decoder::with_buffer(file)?), true),
            _ => (Box::new(file), false),
        };
        Ok(Self { bytes: BufReader::new(bytes), was_packed })
    }

    /// The file at `path` itself, or else a temporary one with what it unpacks to.
    fn seekable(self, path: &Path) -> anyhow::Result<File> {
        if !self.was_packed {
            return Ok(File::open(path)?);
        }
        let limit = SPOOL_BYTES.max(SPOOL_RATIO * path.metadata()?.len());
        let mut plain = tempfile::tempfile()?;
        ensure!(
            io::copy(&mut self.bytes.take(limit + 1), &mut plain)? <= limit,
            "it unpacks to over the limit of 256 MiB and {SPOOL_RATIO} times its size; unpack it first"
        );
        plain.rewind()?;
        Ok(plain)
    }
}
