//! Metric families, and those of a window record, which a scrape and a backfill share.

use indexmap::IndexMap;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};
use prometheus::{Encoder, TextEncoder};

use crate::model::record::{Bounded, WindowRecord, round};
use crate::model::series::Series;
use crate::model::time::Millis;

/// A metric's name after `priorwatch_`, and its help. A name that ends in `_total` is a counter's.
pub type Family = (&'static str, &'static str);
pub type Labels<'a> = [(&'a str, &'a str)];

const PREVALENCE: [Family; 3] = [
    ("prevalence", "Estimated true share of the class in the newest window."),
    ("prevalence_lower", "Lower bound of the share."),
    ("prevalence_upper", "Upper bound of the share."),
];
const MEAN: [Family; 3] = [
    ("mean", "Estimated mean grade in the newest window of an ordinal monitor."),
    ("mean_lower", "Lower bound of the mean grade."),
    ("mean_upper", "Upper bound of the mean grade."),
];
const GAP: [Family; 3] = [
    ("gap", "Largest difference in prevalence between the values of a segment column."),
    ("gap_lower", "Lower bound of the gap."),
    ("gap_upper", "Upper bound of the gap."),
];
const ESTIMATE: Family = ("estimate", "Each method's answer for the newest window. cc is the naive count.");
const FLAG: Family = ("flag", "1 for each doubt about the newest window.");
const ACCURACY: Family = ("accuracy", "The classifier's accuracy in the newest window, estimated without labels.");
const PRECISION: Family = ("precision", "The classifier's precision for the class, estimated without labels.");
const RECALL: Family = ("recall", "The classifier's recall of the class, estimated without labels.");
pub const WINDOW_EVENTS: Family = ("window_events", "Events in the newest window.");
pub const WINDOW_END: Family = ("window_end_timestamp_seconds", "When the newest window ended.");
pub const TREND: Family = ("trend", "The filtered share of the class.");

#[derive(Debug, Default)]
pub struct Exposition {
    families: IndexMap<Family, Vec<Metric>, foldhash::fast::RandomState>,
    /// The time that further samples get, in seconds.
    pub time: Option<i64>,
}

impl Exposition {
    /// Adds a sample, unless its value is not a number.
    pub fn add(&mut self, family: Family, labels: &Labels, more: &Labels, value: f64) {
        if value.is_nan() {
            return;
        }
        let pair = |&(name, value): &(&str, &str)| {
            let mut pair = LabelPair::default();
            pair.set_name(name.into());
            pair.set_value(value.into());
            pair
        };
        let mut metric = Metric::from_label(labels.iter().chain(more).map(pair).collect());
        if is_counter(family) {
            let mut counter = Counter::default();
            counter.set_value(value);
            metric.set_counter(counter);
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(if value.abs() < 1e6 { round(value) } else { value });
            metric.set_gauge(gauge);
        }
        // The encoder writes this number as it is, and OpenMetrics wants seconds.
        if let Some(seconds) = self.time {
            metric.set_timestamp_ms(seconds);
        }
        self.families.entry(family).or_default().push(metric);
    }

    /// Adds a sample for each class.
    pub fn by_class(&mut self, family: Family, labels: &Labels, classes: &[String], values: &[f64]) {
        for (class, &value) in classes.iter().zip(values) {
            self.add(family, labels, &[("class", class)], value);
        }
    }

    fn bounded(
        &mut self,
        families: [Family; 3],
        labels: &Labels,
        more: &Labels,
        Bounded { value, lower, upper }: Bounded,
    ) {
        for (family, value) in families.into_iter().zip([value, lower, upper]) {
            self.add(family, labels, more, value);
        }
    }

    /// Adds all that a record says, but for its trend, which belongs to no one window.
    pub fn window(&mut self, record: &WindowRecord) {
        let segment = record.series.to_string();
        let classes = record.heading.classes.names();
        let estimate = &record.estimate;
        let labels = [("monitor", &*record.heading.monitor), ("window", &*record.window), ("segment", &segment)];
        for (family, values) in PREVALENCE.into_iter().zip([&estimate.prevalence, &estimate.lower, &estimate.upper]) {
            self.by_class(family, &labels, classes, values);
        }
        self.add(WINDOW_EVENTS, &labels, &[], record.events as f64);
        self.add(WINDOW_END, &labels, &[], record.span.map_or(f64::NAN, |(_, end)| seconds(end)));
        for flag in &estimate.flags {
            self.add(FLAG, &labels, &[("flag", flag.word())], 1.0);
        }
        if let Some(mean) = estimate.mean {
            self.bounded(MEAN, &labels, &[], mean);
        }
        if record.series != Series::All {
            return;
        }
        for (method, values) in &estimate.methods {
            self.by_class(ESTIMATE, &[&labels[..], &[("method", method.word())]].concat(), classes, values);
        }
        if let Some(quality) = &estimate.quality {
            self.add(ACCURACY, &labels, &[], quality.accuracy);
            self.by_class(PRECISION, &labels, classes, &quality.precision);
            self.by_class(RECALL, &labels, classes, &quality.recall);
        }
        for (column, gaps) in &record.gaps {
            for (class, gap) in classes.iter().zip(gaps) {
                self.bounded(GAP, &labels[..2], &[("column", column), ("class", class)], gap.size);
            }
        }
    }

    /// Prometheus's text format, with other collectors' families after these.
    pub fn text(self, others: Vec<MetricFamily>) -> prometheus::Result<Vec<u8>> {
        let families = self.families.into_iter().map(|(named, metrics)| {
            let mut family = MetricFamily::default();
            family.set_name(format!("priorwatch_{}", named.0));
            family.set_help(named.1.into());
            family.set_field_type(if is_counter(named) { MetricType::COUNTER } else { MetricType::GAUGE });
            family.set_metric(metrics);
            family
        });
        let mut text = Vec::new();
        TextEncoder::new().encode(&families.chain(others).collect::<Vec<_>>(), &mut text).map(|()| text)
    }

    /// OpenMetrics for a backfill: gauges only, with each series' samples together and in order.
    pub fn open_metrics(mut self) -> prometheus::Result<Vec<u8>> {
        for metrics in self.families.values_mut() {
            metrics.sort_by(|a, b| {
                a.get_label().iter().map(LabelPair::value).cmp(b.get_label().iter().map(LabelPair::value))
            });
            metrics.dedup_by(|a, b| a.timestamp_ms() == b.timestamp_ms() && a.get_label() == b.get_label());
        }
        self.text(Vec::new()).map(|text| [text, b"# EOF\n".into()].concat())
    }
}

pub fn seconds(time: Millis) -> f64 {
    time as f64 / 1e3
}

fn is_counter((name, _): Family) -> bool {
    name.ends_with("_total")
}
