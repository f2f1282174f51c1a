//! One way to read some records, tried on the real decoder.

use std::sync::Arc;

use itertools::Itertools;
use ndarray::{Array1, Array2};

use super::records::{Extent, Records};
use super::stats::DecodeStats;
use crate::formats::event::{Decoded, EventReader, Forms, Purpose};
use crate::formats::sink::Scalar;
use crate::formats::survey::Survey;
use crate::model::classes::Classes;
use crate::model::event::{Event, Truth};
use crate::model::mistake::Mistake;
use crate::model::reference::Reference;
use crate::model::scores::Expected;
use crate::model::settings::Monitor;
use crate::summary::{Observation, origin};

/// The scores that a trial keeps. Beyond that, it keeps a random part of the events.
const KEPT_SCORES: usize = 1 << 18;
/// Scores of two readings that differ by less are the same.
const SAME: f64 = 1e-3;

#[derive(Clone, Debug)]
pub struct Trial {
    pub monitor: Monitor,
    pub stats: DecodeStats,
    pub forms: Forms,
    /// The accepted events, or a sample of them. They have labels if the records do.
    pub rows: Reference,
    /// Records with several events, and those of them whose events' last scores sum to 1.
    pub batches: u64,
    pub batches_summing_to_one: u64,
    /// Records whose label was a list with a flag for each class.
    pub flag_lists: u64,
    /// Whether records were left unread.
    pub has_more: bool,
    /// Whether the order of the classes decides what the scores mean. It is worked out only for a chosen reading.
    pub is_by_position: bool,
}

impl Trial {
    pub fn run(
        records: &dyn Records,
        monitor: Monitor,
        classes: &Arc<Classes>,
        labelled: bool,
        extent: Extent,
    ) -> Result<Self, Mistake> {
        let mut reader = EventReader::new(&monitor, classes.clone(), Purpose { timed: false, labelled });
        let mut stats = DecodeStats::default();
        let mut sample = KeptRows::new(classes.count());
        let mut batch = Vec::new();
        let mut batches = 0;
        let mut batches_summing_to_one = 0;
        let has_more = records.decode(&mut reader, extent, &mut |place, decoded| match decoded {
            Some(decoded) => {
                stats.count(&decoded, place);
                if let Decoded::Event(event) = decoded {
                    batch.push(event.scores[classes.positive()]);
                    sample.add(&event, stats.accepted);
                }
            }
            None => {
                if batch.len() > 1 {
                    batches += 1;
                    batches_summing_to_one += u64::from((batch.iter().sum::<f64>() - 1.0).abs() < 0.02);
                }
                batch.clear();
            }
        })?;
        let forms = reader.forms();
        let flag_lists = reader.flag_lists();
        Ok(Self {
            monitor,
            stats,
            forms,
            rows: sample.rows,
            batches,
            batches_summing_to_one,
            flag_lists,
            has_more,
            is_by_position: false,
        })
    }

    /// Whether most records gave events.
    pub fn works(&self) -> bool {
        self.stats.accepted > 3 * self.stats.refused()
    }

    /// Whether most events had one score, with no name.
    pub fn is_lone(&self) -> bool {
        2 * self.forms.lone > self.stats.accepted
    }

    /// Whether most events had a list of scores, with no names.
    pub fn is_listed(&self) -> bool {
        2 * (self.forms.lone + self.forms.named + self.forms.verdicts) < self.stats.accepted
    }

    /// Whether the decisions are such as `true` or `1`, which stand for the positive class.
    pub fn decides_by_truth_value(&self, survey: &Survey, classes: &Classes) -> bool {
        let decisions = self.monitor.layout.answer.decision.as_ref().and_then(|path| survey.find(path));
        let is_truth_value = |value: &String| {
            Scalar::Text(value.as_bytes()).boolean().is_some() && classes.find(value.as_bytes()).is_none()
        };
        classes.count() == 2 && decisions.is_some_and(|found| found.values.iter().any(is_truth_value))
    }

    pub fn scores(&self) -> impl Iterator<Item = &[f64]> + Clone {
        (0..self.rows.rows()).map(|row| self.rows.scores(row))
    }

    /// Whether the scores take so many values that they are a classifier's, rather than a test's few constants.
    pub fn is_varied(&self) -> bool {
        self.scores().map(|scores| scores[0].to_bits()).unique().nth(9).is_some()
    }

    /// Whether two readings gave the same events.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let is_same = |(own, its): (&[f64], &[f64])| own.iter().zip(its).all(|(a, b)| (a - b).abs() < SAME);
        self.stats.accepted == other.stats.accepted && self.scores().zip(other.scores()).all(is_same)
    }
}

/// Keeps the rows whose hash ends in enough zeros, and asks for one zero more whenever it is full.
struct KeptRows {
    rows: Reference,
    zeros_of_rows: Vec<u32>,
    zeros_wanted: u32,
}

impl KeptRows {
    fn new(classes: usize) -> Self {
        Self { rows: Reference::new(classes), zeros_of_rows: Vec::new(), zeros_wanted: 0 }
    }

    fn add(&mut self, event: &Event, number: u64) {
        let zeros = origin(0, number as i64, 0).trailing_zeros();
        if zeros >= self.zeros_wanted {
            self.rows.push(&Event { segments: &[], ..*event });
            self.zeros_of_rows.push(zeros);
        }
        if self.rows.rows() * self.rows.classes() > KEPT_SCORES.max(2_048 * self.rows.classes()) {
            self.zeros_wanted += 1;
            self.rows = self.rows.select(self.zeros_of_rows.iter().positions(|&zeros| zeros >= self.zeros_wanted));
            self.zeros_of_rows.retain(|&zeros| zeros >= self.zeros_wanted);
        }
    }
}

/// The rows as events.
pub fn observe(rows: &Reference) -> Observation {
    let scores = Array2::from_shape_fn((rows.classes(), rows.rows()), |(class, row)| rows.scores(row)[class]);
    Observation::of_rows(scores, Array1::ones(rows.rows()))
}

/// Whether the scores are those of a verdict that is no class.
pub fn is_unsure(scores: &[f64]) -> bool {
    scores.iter().all(|&score| score == 1.0 / scores.len() as f64)
}

/// Whether every row is a verdict rather than scores.
pub fn holds_verdicts(rows: &Reference) -> bool {
    let is_certain = |scores: &[f64]| scores.iter().all(|&score| score == 0.0 || score == 1.0);
    (0..rows.rows()).map(|row| rows.scores(row)).all(|scores| is_certain(scores) || is_unsure(scores))
}

/// The rows with only as much of their scores as a monitor's events have: the best few, or the verdict.
pub fn cut(rows: &Reference, monitor: &Monitor) -> Option<Reference> {
    let expected = Expected { scale: Default::default(), ..Expected::of(monitor) };
    if !expected.verdicts && expected.top_k.is_none_or(|kept| kept + 1 >= rows.classes()) {
        return None;
    }
    let mut cut = Reference::new(rows.classes());
    for row in 0..rows.rows() {
        let mut scores = rows.scores(row).to_vec();
        if !(expected.exclusive && is_unsure(&scores)) {
            expected.normalise(&mut scores).expect("a reference holds posteriors");
        }
        let segments: Vec<String> = rows.segments(row).map(String::from).collect();
        let truth = Truth { labels: rows.labels(row), weight: Some(rows.weight(row)) };
        cut.push(&Event {
            time: rows.time(row),
            scores: expected.posteriors(&scores).expect("they were normalised"),
            segments: &segments,
            version: "",
            truth: Some(truth),
        });
    }
    Some(cut)
}
