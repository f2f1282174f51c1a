//! What a window's estimate is made from: its events, and what the stream's past adds to them.

use ndarray::Array1;

use crate::model::series::Series;
use crate::quantify::correction::drift::Drift;
use crate::summary::Total;

/// The events of a window that have one model version, and came under one reference.
#[derive(Debug)]
pub struct WindowPart<'a> {
    pub version: &'a str,
    pub total: &'a Total<'a>,
    /// The identity of the reference under which they came, if it has been replaced since.
    pub replaced: Option<&'a str>,
    /// What had been learned by the window's end.
    pub drift: Drift,
    /// The long-run mean of the trend, before the window.
    pub usual: Option<&'a [f64]>,
    /// The mean trend over these events, if they have one.
    pub trend: Option<Array1<f64>>,
}

impl<'a> WindowPart<'a> {
    /// Events with no past.
    pub fn alone(version: &'a str, total: &'a Total) -> Self {
        Self { version, total, replaced: None, drift: Drift::default(), usual: None, trend: None }
    }
}

/// What bears on all the parts of a window.
#[derive(Clone, Copy, Debug)]
pub struct EstimateContext<'a> {
    pub series: &'a Series,
    /// The variance that audit labels have shown the estimates to have, for each class. May be empty.
    pub excess: &'a [f64],
    /// The hash of a reference that earlier panes have shown to be drawn by score.
    pub biased_reference: Option<&'a str>,
}

impl EstimateContext<'_> {
    /// The whole stream, with no audit labels before.
    pub const WHOLE_STREAM: EstimateContext<'static> =
        EstimateContext { series: &Series::All, excess: &[], biased_reference: None };
}
