//! What the stream's past adds to a window's estimate.

use crate::model::series::Series;

/// What bears on a window's estimate, other than its events.
#[derive(Clone, Copy, Debug)]
pub struct EstimateContext<'a> {
    pub series: &'a Series,
    /// The variance that audit labels have shown the intervals to lack, for each class. May be empty.
    pub excess: &'a [f64],
    /// The hash of a reference that earlier panes have shown to be drawn by score.
    pub biased_reference: Option<&'a str>,
}

impl EstimateContext<'_> {
    /// The whole stream, with no audit labels before.
    pub const WHOLE_STREAM: EstimateContext<'static> =
        EstimateContext { series: &Series::All, excess: &[], biased_reference: None };
}
