//! The largest difference in prevalence between the values of a segment column.

use std::sync::Arc;

use itertools::izip;

use crate::model::record::{Bounded, Estimate, Gap};
use crate::numeric::deviate;

/// A prevalence, and how far its interval reaches below and above. Many are kept, so they are small.
#[derive(Clone, Copy, Debug)]
struct Margins {
    share: f32,
    below: f32,
    above: f32,
}

impl Margins {
    /// The margin above for a positive `reach`, and below for a negative one.
    fn toward(self, reach: f64) -> f64 {
        f64::from(if reach >= 0.0 { self.above } else { self.below })
    }

    /// How high the share is, once it is moved up by `reach` times its margin.
    fn highness(self, reach: f64) -> f64 {
        f64::from(self.share) + reach * self.toward(reach)
    }

    /// How low the share is, once it is moved down by `reach` times its margin.
    fn lowness(self, reach: f64) -> f64 {
        reach * self.toward(-reach) - f64::from(self.share)
    }
}

/// What gaps need of a segment's estimate: each class's prevalence with its margins of error.
#[derive(Clone, Debug)]
pub struct PrevalenceMargins(Box<[Margins]>);

impl PrevalenceMargins {
    pub fn of(estimate: &Estimate) -> Self {
        let each = izip!(&estimate.prevalence, &estimate.lower, &estimate.upper);
        let margins = each.map(|(share, lower, upper)| Margins {
            share: *share as f32,
            below: (share - lower) as f32,
            above: (upper - share) as f32,
        });
        Self(margins.collect())
    }
}

/// The gap of each class, or `None` with fewer than two values.
///
/// The largest of many noisy differences is too large, so the lower bound holds for all pairs at once
/// (Bonferroni). The upper bound is the highest of any pair's.
pub fn largest_gaps(values: &[(&Arc<str>, &PrevalenceMargins)], confidence: f64) -> Option<Vec<Gap>> {
    let (_, PrevalenceMargins(second)) = values.get(1)?;
    let classes = second.len();
    let pairs = (values.len() * (values.len() - 1) / 2) as f64;
    let stricter = deviate(1.0 - (1.0 - confidence) / pairs) / deviate(confidence);
    let mut gaps = Vec::new();
    for class in 0..classes {
        let margins: Vec<Margins> = values.iter().map(|(_, PrevalenceMargins(each))| each[class]).collect();
        let widest = SegmentPair::widest(&margins, 0.0);
        let value = widest.difference;
        let lower = SegmentPair::widest(&margins, -stricter).difference.clamp(0.0, value);
        let upper = SegmentPair::widest(&margins, 1.0).difference.clamp(value, 1.0);
        gaps.push(Gap {
            size: Bounded { value, lower, upper },
            highest: values[widest.high].0.clone(),
            lowest: values[widest.low].0.clone(),
        });
    }
    Some(gaps)
}

/// Two segment values by their positions, and the difference of their prevalences or a bound on it.
struct SegmentPair {
    high: usize,
    low: usize,
    difference: f64,
}

impl SegmentPair {
    /// The pair that lies furthest apart when each end is moved outward by `reach` times its margin.
    /// The two margins add in squares, as in Newcombe's (1998) interval for a difference.
    fn widest(margins: &[Margins], reach: f64) -> Self {
        let all = 0..margins.len();
        let high =
            all.clone().max_by(|&a, &b| margins[a].highness(reach).total_cmp(&margins[b].highness(reach))).unwrap_or(0);
        let others = all.filter(|&value| value != high);
        let low = others.max_by(|&a, &b| margins[a].lowness(reach).total_cmp(&margins[b].lowness(reach))).unwrap_or(0);
        let margin = margins[high].toward(reach).hypot(margins[low].toward(-reach));
        let difference = f64::from(margins[high].share) - f64::from(margins[low].share) + reach * margin;
        Self { high, low, difference }
    }
}
