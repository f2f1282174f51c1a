//! Files for results. Each is replaced whole or not at all, and never takes the place of a file that is read.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use same_file::is_same_file;
use tempfile::TempPath;

use crate::mistake;
use crate::model::mistake::Mistake;
use crate::model::settings::Monitor;
use crate::references;

/// The files and folders that a command reads, or is going to write.
pub struct PathsInUse(Vec<PathBuf>);

impl PathsInUse {
    /// The monitor's own files, and the command's other inputs.
    pub fn new(monitor: &Monitor, inputs: &[Option<&PathBuf>]) -> Result<Self, Mistake> {
        let mut paths: Vec<PathBuf> = references::find(monitor)?.into_iter().map(|found| found.path).collect();
        paths.extend(inputs.iter().copied().chain([monitor.input.schema.as_ref()]).flatten().cloned());
        Ok(Self(paths))
    }

    /// Begins the file, if one was asked for. One inside a folder of parts would be read as a part.
    pub fn create(&mut self, path: Option<&PathBuf>) -> Result<Option<OutputFile>, Mistake> {
        let Some(path) = path else { return Ok(None) };
        let failed = |error| mistake!("cannot write {}: {error}", path.display());
        if path.metadata().is_ok_and(|existing| !existing.is_file() && !existing.is_dir()) {
            // A pipe or a device has nothing to lose.
            return Ok(Some(OutputFile { file: File::create(path).map_err(failed)?, draft: None, path: path.clone() }));
        }
        let target = resolved(path).map_err(failed)?;
        let clashes = |used: &&PathBuf| {
            **used == target || target.ancestors().any(|place| is_same_file(used, place).unwrap_or(false))
        };
        if let Some(used) = self.0.iter().find(clashes) {
            let path = path.display();
            let used = used.display();
            return Err(mistake!(
                "writing {path} would change {used}, which this command also uses; choose another name"
            ));
        }
        self.0.push(target.clone());
        OutputFile::beside(target).map(Some).map_err(failed)
    }
}

/// The path without links, so that a link stays one and what it leads to is replaced.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| {
        let absolute = std::path::absolute(path)?;
        let name = absolute.file_name().ok_or(io::ErrorKind::IsADirectory)?;
        Ok(absolute.parent().unwrap_or(&absolute).canonicalize()?.join(name))
    })
}

/// A draft beside a file, which takes its place when it is finished and is removed otherwise.
pub struct OutputFile {
    file: File,
    draft: Option<TempPath>,
    pub path: PathBuf,
}

impl OutputFile {
    fn beside(path: PathBuf) -> io::Result<Self> {
        let existing = path.metadata().ok();
        if existing.is_some() {
            // This refuses a folder or a protected file now, and changes nothing.
            File::options().write(true).open(&path)?;
        }
        let (file, draft) = tempfile::Builder::new()
            .prefix(".priorwatch-")
            .permissions(existing.map_or(Permissions::from_mode(0o666), |existing| existing.permissions()))
            .tempfile_in(path.parent().unwrap_or(&path))?
            .into_parts();
        Ok(Self { file, draft: Some(draft), path })
    }

    pub fn finish(self) -> anyhow::Result<()> {
        let Some(draft) = self.draft else { return Ok(()) };
        let replaced = self.file.sync_all().and_then(|()| Ok(draft.persist(&self.path)?));
        replaced.with_context(|| format!("writing {}", self.path.display()))
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
