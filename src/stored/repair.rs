//! Mends what the first release stored from bad input.
//!
//! It made NaN of every score of an event whose `top_k` scores were all 0, and took any positive audit weight. Such
//! an event was counted, and decided for the first class. Here it gets equal scores, which have that decision too.

use std::ops::RangeInclusive;

use super::v1::{AuditRow, Auditor, Baseline, Counts, PaneRecord, ScoresDetector, Summary, Tracker};

/// A score of 1 in a sum.
const UNIT: u128 = 1 << 40;
/// What a NaN added to a sum: its bits less those of 2⁵². 0 / 0 has its sign set on x86, and clear on Arm.
const NAN_TERMS: [u128; 2] = [(0xfff8 - 0x4330) << 48, (0x7ff8 - 0x4330) << 48];
/// A weight is one over a chance of being sampled, up to a factor. No sample has one outside this range.
const WEIGHTS: RangeInclusive<f64> = 1e-15..=1e15;

/// Returns whether any summary had to be changed.
pub fn pane(pane: &mut PaneRecord) -> bool {
    let mut changed = false;
    for (_, each) in &mut pane.summaries {
        changed |= summary(each);
    }
    // A tracker gave a wrong trend for the pane with the NaN, and equal shares from then on. A window without a trend
    // shows its own estimate.
    let is_stuck = pane.trend.len() > 2 && pane.trend.iter().all(|&share| share == pane.trend[0]);
    if changed || is_stuck || !are_finite(&pane.trend) {
        pane.trend.clear();
    }
    if !are_finite(&pane.excess) {
        pane.excess.clear();
    }
    changed
}

/// Returns whether it had to be changed.
pub fn summary(summary: &mut Summary) -> bool {
    // A multi-label summary has a histogram for each label. Its scores were never divided by their sum.
    let mut changed = summary.histograms.len() <= 1 && sums(&mut summary.counts);

    if let Some(sample) = &mut summary.sample {
        for row in sample.scores.chunks_mut(sample.width.max(1)) {
            if !row.iter().all(|score| score.is_finite()) {
                row.fill(1.0 / sample.width as f32);
                changed = true;
            }
        }
    }

    let audited = summary.audits.len();
    summary.audits.retain(is_usable);
    changed || summary.audits.len() < audited
}

/// Each event adds one `UNIT` to the total of the sums, but a bad one adds a NaN's term to every class. So the total
/// tells how many were bad, and the others' sums come back exactly.
fn sums(counts: &mut Counts) -> bool {
    let classes = counts.sums.len() as u128;
    let surplus = counts.sums.iter().sum::<u128>().saturating_sub(u128::from(counts.events) * UNIT);
    // Rounding comes to far less than one event.
    if surplus < UNIT {
        return false;
    }
    for term in NAN_TERMS {
        let surplus_of_one = classes * term - UNIT;
        let bad = (surplus + UNIT) / surplus_of_one;
        if surplus.abs_diff(bad * surplus_of_one) < UNIT && counts.sums.iter().all(|&sum| sum >= bad * term) {
            for sum in &mut counts.sums {
                *sum = *sum - bad * term + bad * UNIT / classes;
            }
            return true;
        }
    }
    // Both kinds of processor have added to these sums, and only the decisions are left to go by.
    counts.sums = counts.decisions.iter().map(|&decided| u128::from(decided) * UNIT).collect();
    true
}

fn is_usable(row: &AuditRow) -> bool {
    row.scores.iter().all(|score| score.is_finite()) && row.weight.is_none_or(|weight| WEIGHTS.contains(&weight))
}

/// Drops bad labels and a bad mean score, and has the error measured again without them.
pub fn auditor(auditor: &mut Auditor) {
    let labels = auditor.recent.len();
    auditor.recent.retain(|(_, row)| is_usable(row));
    // The reader let a score be a millionth over 1.
    let stream_is_bad = !auditor.stream.iter().all(|mean| (0.0..=1.00001).contains(mean));
    if stream_is_bad {
        auditor.stream.clear();
    }
    if stream_is_bad || auditor.recent.len() < labels || !are_finite(&auditor.error) || !are_finite(&auditor.excess) {
        auditor.error.clear();
        auditor.excess.clear();
        auditor.changed = true;
    }
}

/// Whether every number in a tracker is finite. A trend that is stuck at equal shares has NaN in its filters.
pub fn is_sound(tracker: &Tracker) -> bool {
    let mut filters = tracker.trend.banks.iter().flatten();
    let mut runs = tracker.prior.iter().flatten().flatten().flatten();
    let mut alerts = tracker.alerts.iter().map(|(_, alert)| alert);
    let mut courses = tracker.alerts.iter().flat_map(|(_, alert)| &alert.courses);
    are_finite(&tracker.reader.efficiency)
        && are_finite(&tracker.trend.level)
        && are_finite(&tracker.bias)
        && filters.all(|filter| are_finite(&[filter.mean, filter.variance, filter.weight]))
        && runs.all(|run| are_finite(&[run.evidence, run.weight, run.expected, run.from, run.to, run.events]))
        && alerts.all(|alert| alert.back.is_finite())
        && courses.all(|each| are_finite(&[each.expected, each.change, each.size, each.total, each.weight]))
        && tracker.references.iter().all(|(_, share)| share.is_finite())
        && tracker.baseline.as_ref().is_none_or(baseline_is_sound)
        && tracker.scores.as_ref().is_none_or(|(_, detector)| detector_is_sound(detector))
}

fn baseline_is_sound(baseline: &Baseline) -> bool {
    let mut octaves = baseline.excess_variances.iter().flatten();
    let mut blocks = baseline.excess_variances.iter().flatten().filter_map(|octave| octave.pending.as_ref());
    baseline.slots.iter().all(|slot| are_finite(&slot.means) && are_finite(&slot.sizes) && are_finite(&slot.biases))
        && octaves.all(|octave| are_finite(&[octave.chi_square, octave.precision, octave.variance, octave.of_mean]))
        && blocks.all(|block| are_finite(&[block.share, block.expected, block.size]))
}

fn detector_is_sound(detector: &ScoresDetector) -> bool {
    let mut changes = detector.change.iter();
    are_finite(&detector.usual.values)
        && detector.ordinary.is_finite()
        && detector.recent.iter().all(|recent| are_finite(&recent.counts.values) && recent.squares.is_finite())
        && changes.all(|change| are_finite(&change.signature.values) && are_finite(&[change.distance, change.back]))
}

fn are_finite(values: &[f64]) -> bool {
    values.iter().all(|value| value.is_finite())
}
