//! A file, a folder of parts or standard input, whose format is told by its first bytes.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::{columnar, delimited, lines, utf8};
use crate::formats::sink::Sink;
use crate::formats::survey::Survey;
use crate::formats::wire::arrow;
use crate::mistake;
use crate::model::event::Rejection;
use crate::model::mistake::Mistake;

/// How much of a text file is looked at to find its format and its header.
pub(super) const HEAD_BYTES: u64 = 1 << 20;

/// A line of a text file, or a row of another, counted from 1.
#[derive(Clone, Copy, Debug)]
pub enum Position {
    Line(u64),
    Row(u64),
}

/// Where a record was read.
#[derive(Clone, Copy, Debug)]
pub struct Whereabouts<'a> {
    pub file: &'a str,
    pub position: Position,
}

impl fmt::Display for Whereabouts<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Position::Line(line) => write!(f, "{}, line {line}", self.file),
            Position::Row(row) => write!(f, "{}, row {row}", self.file),
        }
    }
}

/// Called after each record has been walked into the sink, or found undecodable.
pub(super) trait Row<S>: FnMut(&mut S, Position, Result<(), Rejection>) -> ControlFlow<()> {}
impl<S, F: FnMut(&mut S, Position, Result<(), Rejection>) -> ControlFlow<()>> Row<S> for F {}

/// Records that can be read any number of times.
#[derive(Debug)]
pub struct Source {
    name: String,
    parts: Vec<(String, PathBuf)>,
    /// Names by which the header of a delimited file is recognised, in lower case.
    landmarks: Vec<Vec<u8>>,
    /// A copy of input that can be read only once.
    _spool: Option<NamedTempFile>,
}

impl Source {
    /// `-` is standard input.
    pub fn open(path: &Path, landmarks: Vec<Vec<u8>>) -> Result<Self, Mistake> {
        let name = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
        let opened = || {
            let once: Box<dyn Read> = match path == Path::new("-") {
                true => Box::new(io::stdin()),
                false if path.metadata()?.is_dir() => return Ok((parts_of(path)?, None)),
                false if path.is_file() => return Ok((vec![(name.clone(), path.into())], None)),
                false => Box::new(File::open(path)?),
            };
            let mut spool = NamedTempFile::new()?;
            io::copy(&mut { once }, &mut spool)?;
            io::Result::Ok((vec![(name.clone(), spool.path().into())], Some(spool)))
        };
        match opened() {
            Err(error) => Err(mistake!("{name}: {error}")),
            Ok((parts, _)) if parts.is_empty() => Err(mistake!("{name}: the folder has no files")),
            Ok((parts, _spool)) => Ok(Self { name, parts, landmarks, _spool }),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Walks each record into the sink and calls `row`, until that says to stop.
    pub fn scan<S: Sink>(
        &self,
        sink: &mut S,
        mut row: impl FnMut(&mut S, Whereabouts, Result<(), Rejection>) -> ControlFlow<()>,
    ) -> Result<(), Mistake> {
        for (file, path) in &self.parts {
            let row = |sink: &mut S, position, outcome| row(sink, Whereabouts { file, position }, outcome);
            if self.scan_part(path, sink, row).map_err(|error| mistake!("{file}: {error}"))?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Fills a survey from the first `rows` records.
    pub fn survey(&self, mut survey: Survey, rows: usize) -> Result<Survey, Mistake> {
        let mut seen = 0;
        self.scan(&mut survey, |_, _, _| {
            seen += 1;
            if seen < rows { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        if seen == 0 { Err(mistake!("{}: there are no rows", self.name)) } else { Ok(survey) }
    }

    fn scan_part<S: Sink>(&self, path: &Path, sink: &mut S, row: impl Row<S>) -> anyhow::Result<ControlFlow<()>> {
        let mut file = BufReader::new(File::open(path)?);
        let mut bytes: BufReader<Box<dyn Read>> = BufReader::new(match file.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(file)?),
            head if columnar::needs_seeking(head) => return columnar::scan_file(File::open(path)?, sink, row),
            _ => Box::new(file),
        });
        match bytes.fill_buf()? {
            head if columnar::needs_seeking(head) => {
                let mut plain = tempfile::tempfile()?;
                io::copy(&mut bytes, &mut plain).and_then(|_| plain.rewind())?;
                return columnar::scan_file(plain, sink, row);
            }
            head if arrow::is_ipc(head) => return columnar::scan_stream(bytes, sink, row),
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                anyhow::bail!("this is a workbook or a zip archive; save the sheet as CSV, or unpack it")
            }
            _ => {}
        }

        let (mut text, mut head) = (utf8(bytes), Vec::new());
        text.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        anyhow::ensure!(
            !head.contains(&0),
            "this is not CSV, JSON Lines, Parquet or Arrow; if it is text, save it as UTF-8"
        );
        let whole = BufReader::with_capacity(1 << 16, head.as_slice().chain(text));
        match lines::is_json(&head) {
            true if path.extension().is_some_and(|extension| extension == "json") => {
                lines::scan_document(whole, sink, row)
            }
            true => lines::scan(whole, sink, row),
            false => delimited::scan(whole, &head, &self.landmarks, sink, row),
        }
    }
}

/// The data files under a folder, in order. Spark's `_SUCCESS` and hidden checksums are not data.
fn parts_of(folder: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let is_data =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with(['_', '.']);
    let entries =
        walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_data);
    let files = entries.collect::<Result<Vec<_>, _>>()?.into_iter().filter(|entry| entry.file_type().is_file());
    Ok(files.map(|entry| (entry.path().display().to_string(), entry.into_path())).collect())
}
