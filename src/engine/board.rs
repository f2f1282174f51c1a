//! What a monitor shows now: each series' newest windows, trend and shifts.

use std::sync::Arc;

use crate::model::record::{Heading, WindowRecord};
use crate::model::series::Series;
use crate::model::time::Millis;
use crate::track::Status;

#[derive(Clone, Debug)]
pub struct Board {
    pub heading: Arc<Heading>,
    pub frontier: Option<Millis>,
    pub series: Vec<SeriesBoard>,
    /// The estimate less the truth, class by class, on the recent audit labels.
    pub audit_error: Option<Vec<f64>>,
    /// Model versions that have events and no reference.
    pub unknown_versions: usize,
}

#[derive(Clone, Debug)]
pub struct SeriesBoard {
    pub series: Series,
    pub windows: Vec<Newest>,
    pub status: Status,
}

/// The newest closed window of a schedule.
#[derive(Clone, Debug)]
pub struct Newest {
    pub window: Arc<str>,
    pub end: Millis,
    /// `None` if it had no events.
    pub record: Option<Arc<WindowRecord>>,
}
