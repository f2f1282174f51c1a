//! Files for results, which must never take the place of a file that the command reads.

use std::fs::File;
use std::path::{Path, PathBuf};

use same_file::is_same_file;

use super::config::flags::MonitorFlags;
use super::references;
use crate::mistake;
use crate::model::mistake::Mistake;
use crate::model::settings::Monitor;

/// The files and folders that a command reads, or already writes.
pub struct Taken(Vec<PathBuf>);

impl Taken {
    /// The monitor's own files, and the command's other inputs.
    pub fn new(flags: &MonitorFlags, monitor: &Monitor, inputs: &[Option<&PathBuf>]) -> Result<Self, Mistake> {
        let named = [flags.config.as_ref(), monitor.input.schema.as_ref()];
        let references = references::find(monitor)?.into_iter().map(|found| found.path);
        Ok(Self(named.iter().chain(inputs).flatten().map(|&path| path.clone()).chain(references).collect()))
    }

    /// Creates the file, if one was asked for. One inside a folder of parts would be read as a part.
    pub fn create(&mut self, path: Option<&PathBuf>) -> Result<Option<File>, Mistake> {
        let Some(path) = path else { return Ok(None) };
        let failed = |error| mistake!("cannot write {}: {error}", path.display());
        let absolute = std::path::absolute(path).map_err(failed)?;
        let folder = absolute.parent().unwrap_or(&absolute).canonicalize().map_err(failed)?;
        let places = || folder.ancestors().chain([path.as_path()]);
        let clashes = |taken: &&PathBuf| places().any(|place: &Path| is_same_file(taken, place).unwrap_or(false));
        if let Some(taken) = self.0.iter().find(clashes) {
            return Err(mistake!(
                "writing {} would change {}, which this command also uses; choose another name",
                path.display(),
                taken.display()
            ));
        }
        let file = File::create(path).map_err(failed)?;
        self.0.extend(path.is_file().then(|| path.clone()));
        Ok(Some(file))
    }
}
