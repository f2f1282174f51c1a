//! A file, a folder of parts or standard input.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::chunk::Chunk;
use super::part::Part;
use super::partition::FolderColumns;
use super::row::Position;
use super::workbook::Allowance;
use crate::formats::sink::Sink;
use crate::formats::survey::Survey;
use crate::mistake;
use crate::model::mistake::Mistake;
use crate::model::rejection::Rejection;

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
    parts: Vec<Part>,
    /// Names by which the header of a delimited file or a sheet is recognised, in lower case.
    landmarks: Vec<Vec<u8>>,
    /// A copy of input that can be read only once.
    _spool: Option<NamedTempFile>,
}

impl Source {
    /// `-` is standard input.
    pub fn open(path: &Path, landmarks: Vec<Vec<u8>>) -> Result<Self, Mistake> {
        let name = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
        let failed = |error: io::Error| mistake!("{name}: {error}");
        let spool = spool(path).map_err(failed)?;
        let files = match &spool {
            Some(spool) => vec![(name.clone(), spool.path().into(), FolderColumns::default())],
            None if path.is_dir() => files_under(path).map_err(failed)?,
            None => vec![(name.clone(), path.into(), FolderColumns::default())],
        };
        if files.is_empty() {
            return Err(mistake!("{name}: the folder has no files"));
        }
        let mut allowance = Allowance::default();
        let mut parts = Vec::new();
        for (file, path, partition) in files {
            let part = Part::open(file.clone(), path, partition, &landmarks, &mut allowance);
            parts.push(part.map_err(|error| mistake!("{file}: {error}"))?);
        }
        Ok(Self { name, parts, landmarks, _spool: spool })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Every chunk with the name of its part, holding at least the columns that the sink wants.
    pub(super) fn chunks(
        &self,
        mut sink: impl Sink + Send,
    ) -> impl Iterator<Item = Result<(&str, Chunk), Mistake>> + Send {
        self.parts.iter().flat_map(move |part| {
            let file = &part.name;
            let chunks =
                part.chunks(&self.landmarks, &mut sink).unwrap_or_else(|error| Box::new([Err(error)].into_iter()));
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
}

/// A copy of the input, if it can be read only once.
fn spool(path: &Path) -> io::Result<Option<NamedTempFile>> {
    let mut once: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else if path.metadata()?.is_dir() || path.is_file() {
        return Ok(None);
    } else {
        Box::new(File::open(path)?)
    };
    let mut spool = NamedTempFile::new()?;
    io::copy(&mut once, &mut spool)?;
    Ok(Some(spool))
}

/// The name, path and partition of each data file under a folder, in order. Spark's `_SUCCESS`, hidden checksums
/// and the `~$` lock of an open workbook are not data.
fn files_under(folder: &Path) -> io::Result<Vec<(String, PathBuf, FolderColumns)>> {
    let is_data = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with(['_', '.']) || name.starts_with("~$"))
    };
    // The folder's own name may hold a value. Those above it are no part of the data.
    let above = folder.parent().unwrap_or(folder);
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_data)
    {
        let entry = entry?;
        if entry.file_type().is_file() {
            let folders = entry.path().strip_prefix(above).ok().and_then(Path::parent);
            let partition = folders.map(FolderColumns::of).unwrap_or_default();
            files.push((entry.path().display().to_string(), entry.into_path(), partition));
        }
    }
    Ok(files)
}
