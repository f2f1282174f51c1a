//! What the engine asks of the models: a window's estimate, a pane's evidence, and the gaps between segments.

pub mod evidence;
pub mod gap;

use crate::model::series::Series;

/// What bears on a window's estimate, other than its events.
#[derive(Clone, Copy, Debug)]
pub struct EstimateContext<'a> {
    pub series: &'a Series,
    /// The variance that audit labels have shown the intervals to lack, for each class. May be empty.
    pub excess: &'a [f64],
}

impl EstimateContext<'_> {
    /// The whole stream, with no audit labels before.
    pub const WHOLE_STREAM: EstimateContext<'static> = EstimateContext { series: &Series::All, excess: &[] };
}
