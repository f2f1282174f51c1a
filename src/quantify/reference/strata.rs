//! A reference's rows by time and by segment.

use itertools::Itertools;

use crate::model::reference::Reference;
use crate::model::series::{MISSING, Series};

/// A reference's rows, in time order if it has times: all of them, and those of each segment.
pub struct Strata {
    pub timed: bool,
    pub all: Vec<usize>,
    pub segments: Vec<(Series, Vec<usize>)>,
}

impl Strata {
    pub fn of(reference: &Reference, columns: &[String]) -> Self {
        let mut all: Vec<usize> = (0..reference.rows()).collect();
        let timed = all.iter().all(|&row| reference.time(row).is_some())
            && all.iter().any(|&row| reference.time(row) != reference.time(0));
        if timed {
            all.sort_by_key(|&row| reference.time(row));
        }
        let mut segments = Vec::new();
        for (position, column) in columns.iter().enumerate() {
            let value = |&row: &usize| reference.segments(row).nth(position).filter(|value| !value.is_empty());
            let values = all.iter().copied().into_group_map_by(|row| value(row).unwrap_or(MISSING));
            // A column that the reference lacks has one value, the missing one.
            if values.len() > 1 {
                let series = |value: &str| Series::Segment { column: column.as_str().into(), value: value.into() };
                segments.extend(values.into_iter().map(|(value, rows)| (series(value), rows)));
            }
        }
        Self { timed, all, segments }
    }

    /// All the rows in time order, if they have times.
    pub fn timeline(&self) -> Option<&[usize]> {
        self.timed.then_some(&self.all)
    }
}
