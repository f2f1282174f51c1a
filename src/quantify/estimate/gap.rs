//! The largest difference in prevalence between the values of a segment column.

use std::sync::Arc;

use crate::model::record::{Bounded, Estimate, Gap};
use crate::numeric::deviate;

/// Of each class: the prevalence, and how far its interval reaches below and above.
#[derive(Clone, Debug)]
pub struct PrevalenceMargins(Box<[[f32; 3]]>);

impl PrevalenceMargins {
    pub fn of(estimate: &Estimate) -> Self {
        let each = estimate.prevalence.iter().zip(&estimate.lower).zip(&estimate.upper);
        Self(each.map(|((share, lower), upper)| [*share, share - lower, upper - share].map(|x| x as f32)).collect())
    }
}

/// The gap of each class, or `None` with fewer than two values.
///
/// The largest of many noisy differences is too large, so the lower bound holds for all pairs at once
/// (Bonferroni). The upper bound is the highest of any pair's.
pub fn largest_gaps(values: &[(&Arc<str>, &PrevalenceMargins)], confidence: f64) -> Option<Vec<Gap>> {
    let classes = values.get(1)?.1.0.len();
    let pairs = (values.len() * (values.len() - 1) / 2) as f64;
    let stricter = deviate(1.0 - (1.0 - confidence) / pairs) / deviate(confidence);
    let gap = |class: usize| {
        let of = |value: usize| values[value].1.0[class].map(f64::from);
        let best = |by: &dyn Fn([f64; 3]) -> f64, except: Option<usize>| {
            (0..values.len())
                .filter(|&value| Some(value) != except)
                .max_by(|&a, &b| by(of(a)).total_cmp(&by(of(b))))
                .unwrap_or(0)
        };
        // The pair whose difference is largest when each end is moved by `reach` of its interval.
        let extreme = |reach: f64| {
            let (up, down) = if reach >= 0.0 { (2, 1) } else { (1, 2) };
            let high = best(&|x| x[0] + reach * x[up], None);
            let low = best(&|x| reach * x[down] - x[0], Some(high));
            (high, low, of(high)[0] - of(low)[0] + reach * of(high)[up].hypot(of(low)[down]))
        };
        let (high, low, value) = extreme(0.0);
        let size =
            Bounded { value, lower: extreme(-stricter).2.clamp(0.0, value), upper: extreme(1.0).2.clamp(value, 1.0) };
        Gap { size, highest: values[high].0.clone(), lowest: values[low].0.clone() }
    };
    Some((0..classes).map(gap).collect())
}
