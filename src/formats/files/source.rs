//! A file, a folder of parts or standard input, whose format is told by its first bytes.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use tempfile::NamedTempFile;

use super::chunk::Chunk;
use super::row::{Pieces, Position};
use super::{columnar, delimited, lines, utf8};
use crate::formats::sink::Sink;
use crate::formats::survey::Survey;
use crate::formats::wire::arrow;
use crate::mistake;
use crate::model::event::Rejection;
use crate::model::mistake::Mistake;

/// How much of a text file is looked at to find its format and its header.
const HEAD_BYTES: u64 = 1 << 20;

/// Where a record was read.
#[derive(Clone, Copy, Debug)]
pub struct Location<'a> {
    pub file: &'a str,
    pub position: Position,
    /// The number of its chunk, over all the parts.
    pub chunk: usize,
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Position::Line(line) => write!(f, "{}, line {line}", self.file),
            Position::Row(row) => write!(f, "{}, row {row}", self.file),
        }
    }
}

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

    /// Every chunk with the name of its part, holding at least the columns that the sink wants.
    pub(super) fn chunks(
        &self,
        mut sink: impl Sink + Send,
    ) -> impl Iterator<Item = Result<(&str, Chunk), Mistake>> + Send {
        self.parts.iter().flat_map(move |(file, path)| {
            let chunks = self.open_part(path, &mut sink).unwrap_or_else(|error| Box::new([Err(error)].into_iter()));
            chunks.map(move |chunk| chunk.map(|chunk| (&**file, chunk)).map_err(|error| mistake!("{file}: {error}")))
        })
    }

    /// Walks each of the first `rows` records into the sink, and calls `each` after it.
    pub fn walk<S: Sink + Clone + Send>(
        &self,
        sink: &mut S,
        rows: usize,
        mut each: impl FnMut(&mut S, Location, Result<(), Rejection>),
    ) -> Result<(), Mistake> {
        let mut left = rows;
        let mut chunks = self.chunks(sink.clone()).enumerate();
        while left > 0
            && let Some((number, chunk)) = chunks.next()
        {
            let (file, chunk) = chunk?;
            let row = |sink: &mut S, position, outcome| {
                each(sink, Location { file, position, chunk: number }, outcome);
                left -= 1;
                if left > 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            };
            chunk.walk(sink, row).map(drop).map_err(|error| mistake!("{file}: {error}"))?;
        }
        Ok(())
    }

    /// Fills a survey from the first `rows` records.
    pub fn survey(&self, mut survey: Survey, rows: usize) -> Result<Survey, Mistake> {
        let mut is_empty = true;
        self.walk(&mut survey, rows, |_, _, _| is_empty = false)?;
        if is_empty { Err(mistake!("{}: there are no rows", self.name)) } else { Ok(survey) }
    }

    fn open_part(&self, path: &Path, sink: &mut impl Sink) -> anyhow::Result<Pieces<Chunk>> {
        let mut file = BufReader::new(File::open(path)?);
        let mut bytes: BufReader<Box<dyn Read + Send>> = BufReader::new(match file.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(file)?),
            head if columnar::needs_seeking(head) => return columnar::file(File::open(path)?, sink).map(batches),
            _ => Box::new(file),
        });
        match bytes.fill_buf()? {
            head if columnar::needs_seeking(head) => {
                let mut plain = tempfile::tempfile()?;
                io::copy(&mut bytes, &mut plain).and_then(|_| plain.rewind())?;
                return columnar::file(plain, sink).map(batches);
            }
            head if arrow::is_ipc(head) => return columnar::stream(bytes).map(batches),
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
        if !lines::is_json(&head) {
            let pieces = delimited::chunks(head, text, &self.landmarks, sink)?;
            return Ok(Box::new(pieces.map_ok(|(text, dialect)| Chunk::Delimited(text, dialect))));
        }
        let named_json =
            path.file_name().is_some_and(|name| name.to_string_lossy().split('.').any(|part| part == "json"));
        let opens_array =
            head.trim_ascii_start().split(|&byte| byte == b'\n').next().is_some_and(|line| line.trim_ascii() == b"[");
        let whole = BufReader::new(Cursor::new(head).chain(text));
        let pieces = match named_json || opens_array {
            true => lines::document(whole)?,
            false => lines::chunks(whole, Position::Line),
        };
        Ok(Box::new(pieces.map_ok(|(text, position)| Chunk::Json(text, position))))
    }
}

fn batches(pieces: columnar::Batches) -> Pieces<Chunk> {
    Box::new(pieces.map_ok(|(batch, first)| Chunk::Batch(batch, first)))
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
