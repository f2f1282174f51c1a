//! Which reference files there are.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use itertools::Itertools;

use crate::mistake;
use crate::model::limits;
use crate::model::mistake::Mistake;
use crate::model::settings::{Monitor, VERSION};

/// One version's file, as it is now.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Found {
    /// When it or any of its parts last changed, and their size.
    stamp: (Option<SystemTime>, u64),
    pub version: Arc<str>,
    pub path: PathBuf,
}

impl Found {
    fn new(version: &str, path: PathBuf) -> Self {
        let parts =
            walkdir::WalkDir::new(&path).follow_links(true).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
        // A pipe is read once, and its time says nothing.
        let parts = parts.filter(|part| part.is_file() || part.is_dir());
        let stamp = parts.fold((None, 0), |(time, size), part| (part.modified().ok().max(time), size + part.len()));
        Self { stamp, version: version.into(), path }
    }
}

/// The monitor's reference files, the newest last.
///
/// Versions are read off the names of the files that exist. No path is ever made from an event, so an
/// event cannot name a file outside the folder.
pub fn find(monitor: &Monitor) -> Result<Vec<Found>, Mistake> {
    let Some(pattern) = &monitor.knowledge.reference else { return Ok(Vec::new()) };
    let text = pattern.to_string_lossy();
    let Some((before, after)) = text.split_once(VERSION) else { return Ok(vec![Found::new("", pattern.clone())]) };
    let (folder, prefix) = before
        .rsplit_once('/')
        .map_or((".", before), |(folder, prefix)| (if folder.is_empty() { "/" } else { folder }, prefix));
    let suffix = after.split('/').next().unwrap_or_default();
    let entries = std::fs::read_dir(folder).map_err(|error| mistake!("{folder}: {error}"))?;
    let found = entries.filter_map(|entry| {
        let name = entry.ok()?.file_name().into_string().ok().filter(|name| !name.starts_with('.'))?;
        let version = name.strip_prefix(prefix)?.strip_suffix(suffix).filter(|version| !version.is_empty())?;
        Some(PathBuf::from(text.replace(VERSION, version)))
            .filter(|path| path.exists())
            .map(|path| Found::new(version, path))
    });
    let newest: Vec<_> = found.sorted().tail(limits::VERSIONS).collect();
    if newest.is_empty() {
        Err(mistake!("{text}: no file has such a name; at least one version needs its reference"))
    } else {
        Ok(newest)
    }
}
