//! Finds every mistake that it can in a configuration, its references, topics and events, and changes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::evaluate::{EvaluationData, expectation};
use crate::config::Config;
use crate::engine::plan::MonitorPlan;
use crate::formats::event::{Decoded, EventReader, Purpose};
use crate::formats::wire::Wire;
use crate::kafka::cluster::Cluster;
use crate::kafka::control::Control;
use crate::kafka::peek::peek;
use crate::kafka::{now, topics, window_size};
use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::{listed, percent};
use crate::model::record::Flag;
use crate::model::reference::Reference;
use crate::model::rejection::Reason;
use crate::model::settings::{Input, Method, Monitor};
use crate::model::time::{DAY, HOUR, MINUTE, Millis, timestamp};
use crate::quantify::estimate::{EstimateContext, WindowPart};
use crate::quantify::evaluate::{Experiment, Protocol};
use crate::quantify::reference::sampling::summarise;
use crate::reading::{DecodeStats, Records, TopicSample, Yardstick, describe, verify};
use crate::references::{References, UnfittedReferences};
use crate::summary::{Shape, Total};

const PEEKED: usize = 5_000;

#[derive(Debug)]
pub enum Remark {
    /// What follows is about this monitor.
    Monitor(String),
    /// Which fields were taken for what.
    Reading(String),
    Ok(String),
    Note(String),
    Warning(String),
    Problem(anyhow::Error),
}

/// Is told each finding as it comes.
pub type Remarks<'a> = dyn FnMut(Remark) + 'a;

/// With `offline`, Kafka is left out.
pub fn check(config: &Config, offline: bool, report: &mut Remarks) {
    let cluster = if offline { None } else { connect(config, report) };
    for monitor in &config.monitors {
        report(Remark::Monitor(monitor.name.clone()));
        if let Err(error) = check_monitor(config, monitor.clone(), cluster.as_ref(), report) {
            report(Remark::Problem(error));
        }
    }
}

fn connect(config: &Config, report: &mut Remarks) -> Option<Cluster> {
    let reached = Cluster::new(config.connection.clone()).and_then(|cluster| Ok((cluster.brokers()?, cluster)));
    let (brokers, cluster) = reached.map_err(|error| report(Remark::Problem(error))).ok()?;
    report(Remark::Ok(format!("Kafka at {}: {brokers} broker(s)", config.connection.brokers)));
    Some(cluster)
}

/// A monitor whose references have been read and fitted.
struct Subject<'a> {
    config: &'a Config,
    monitor: Monitor,
    classes: Arc<Classes>,
    references: References,
    yardstick: Option<Yardstick>,
    /// The newest reference's rows.
    newest: Option<Reference>,
}

fn check_monitor(
    config: &Config,
    monitor: Monitor,
    cluster: Option<&Cluster>,
    report: &mut Remarks,
) -> anyhow::Result<()> {
    // A bad reference does not hide a bad topic.
    let subject = Subject::load(config, monitor.clone(), report).map_err(|error| report(Remark::Problem(error)));
    let has_state = cluster.map(|cluster| check_topics(cluster, &monitor, report));
    let has_state = has_state.and_then(|outcome| outcome.map_err(|error| report(Remark::Problem(error))).ok());
    let Ok(subject) = subject else { return Ok(()) };

    let mut traffic = Traffic::default();
    if let Some((cluster, has_state)) = cluster.zip(has_state) {
        if has_state {
            subject.check_state(cluster, report)?;
        }
        traffic = subject.check_records(cluster, &monitor.input.topic, false, report)?;
        if let Some(topic) = &monitor.input.audit_topic {
            subject.check_records(cluster, topic, true, report)?;
        }
    }
    subject.forecast(traffic, report)
}

/// Returns whether the monitor has a control topic.
fn check_topics(cluster: &Cluster, monitor: &Monitor, report: &mut Remarks) -> anyhow::Result<bool> {
    let missing = topics::missing(cluster, &monitor.name)?;
    for topic in &missing {
        let settings = topic.settings.iter().map(|(name, value)| format!("{name}={value}")).join(" ");
        report(Remark::Note(format!("`run` will make the topic {} (1 partition, {settings})", topic.name)));
    }
    for topic in [&monitor.input.topic].into_iter().chain(&monitor.input.audit_topic) {
        let partitions = cluster
            .partitions(topic)?
            .ok_or_else(|| mistake!("the topic {topic} does not exist; create it, or correct its name"))?;
        report(Remark::Ok(format!("the topic {topic} has {partitions} partition(s)")));
    }
    Ok(missing.iter().all(|topic| topic.name != cluster.connection.names.control(&monitor.name)))
}

/// What a topic's newest events say of the stream.
#[derive(Default)]
struct Traffic {
    /// In events a millisecond.
    rate: Option<f64>,
    shares: Option<Vec<f64>>,
}

/// What a topic's newest records hold beside their scores.
#[derive(Default)]
struct Contents {
    stats: DecodeStats,
    /// By partition.
    times: BTreeMap<i32, Vec<Millis>>,
    /// For each segment column, whether any event has a value.
    has_values: Vec<bool>,
    unknown_version: Option<String>,
    weighted: u64,
}

impl<'a> Subject<'a> {
    fn load(config: &'a Config, mut monitor: Monitor, report: &mut Remarks) -> anyhow::Result<Self> {
        let loaded = UnfittedReferences::read(&monitor)?;
        loaded.narrow(&mut monitor);
        let classes = loaded.classes.clone();
        window_size::require_fit(&config.connection, &monitor, &classes)?;
        let yardstick = loaded.yardstick();
        let newest = loaded.files.last().map(|(found, rows)| (found.path.clone(), rows.clone().for_monitor(&monitor)));
        loaded.descriptions().for_each(|line| report(Remark::Reading(line.into())));
        loaded.doubts().for_each(|doubt| report(Remark::Warning(doubt)));
        let references = References::fit(loaded, &monitor)?;
        MonitorPlan::new(&monitor, classes.clone())?;
        Wire::new(&monitor.input, config.registry.clone())?;

        report(Remark::Ok(format!(
            "classes, in the order in which an array of scores is read: {}",
            listed(classes.names())
        )));
        if let Some((path, rows)) = &newest {
            let model = references.models.newest();
            let is_calibrated = model.quantifiers.iter().any(|each| each.is_calibrated());
            let scores = if is_calibrated { "scores are calibrated on it" } else { "scores are used as they are" };
            report(Remark::Ok(format!("{}: {} rows, hash {}; {scores}", path.display(), rows.rows(), model.hash)));
        }
        references.warnings(&monitor).into_iter().for_each(|warning| report(Remark::Warning(warning)));
        Ok(Self { config, monitor, classes, references, yardstick, newest: newest.map(|(_, rows)| rows) })
    }

    fn check_state(&self, cluster: &Cluster, report: &mut Remarks) -> anyhow::Result<()> {
        let Some(setup) = Control::open(cluster, &self.monitor.name)?.recorded.setup else { return Ok(()) };
        report(match setup.fixed.admit(&self.monitor, &self.classes) {
            Ok(()) => Remark::Ok(format!("it carries on from its stored state, generation {}", setup.generation)),
            Err(mistake) => Remark::Problem(mistake.into()),
        });
        Ok(())
    }

    /// Decodes a topic's newest events, or its audit labels.
    fn check_records(
        &self,
        cluster: &Cluster,
        topic: &str,
        labelled: bool,
        report: &mut Remarks,
    ) -> anyhow::Result<Traffic> {
        let input = Input { topic: topic.into(), ..self.monitor.input.clone() };
        let mut sample = TopicSample::new(topic, Wire::new(&input, self.config.registry.clone())?, &self.monitor);
        peek(cluster, topic, PEEKED, |record| {
            sample.keep(record.partition, record.offset, record);
            Ok(())
        })?;
        sample.look()?;
        let what = if labelled { "audit labels" } else { "events" };
        if sample.records.is_empty() {
            report(Remark::Note(format!("the topic {topic} has no {what} to look at")));
            return Ok(Traffic::default());
        }

        let (trial, problem) = verify(&sample, &self.monitor, &self.classes, self.yardstick.as_ref(), labelled)?;
        report(Remark::Reading(describe(&sample, &trial, &self.classes, labelled, false)));
        if let Some(problem) = problem {
            report(Remark::Problem(problem.into()));
        }
        let contents = self.contents(&sample, labelled)?;
        self.review(&contents, sample.name(), what, report);
        let shares = if labelled { None } else { self.review_scores(&trial.rows, report) };
        let rate = |times: &Vec<Millis>| {
            let (first, last) = times.iter().minmax().into_option().filter(|(first, last)| first < last)?;
            Some((times.len() - 1) as f64 / (last - first) as f64)
        };
        Ok(Traffic { rate: contents.times.values().filter_map(rate).sum1(), shares })
    }

    fn contents(&self, sample: &TopicSample, labelled: bool) -> anyhow::Result<Contents> {
        let mut contents =
            Contents { has_values: vec![false; self.monitor.layout.segments.len()], ..Contents::default() };
        let mut reader = EventReader::new(&self.monitor, self.classes.clone(), Purpose { timed: true, labelled });
        let latest = now() + self.monitor.timing.future_tolerance;
        for record in &sample.records {
            sample.decode_one(record, &mut reader, |mut decoded| {
                if matches!(&decoded, Decoded::Event(event) if event.time > Some(latest)) {
                    decoded = Decoded::Rejected(Reason::Future.because("its time is ahead of the clock"));
                }
                contents.stats.count(&decoded, record);
                let Decoded::Event(event) = decoded else { return };
                contents.times.entry(record.partition).or_default().extend(event.time);
                for (has_value, value) in contents.has_values.iter_mut().zip(event.segments) {
                    *has_value |= !value.is_empty();
                }
                if !self.references.models.knows(event.version) {
                    contents.unknown_version.get_or_insert_with(|| event.version.into());
                }
                contents.weighted += u64::from(event.truth.is_some_and(|truth| truth.weight.is_some()));
            })?;
        }
        Ok(contents)
    }

    fn review(&self, contents: &Contents, place: &str, what: &str, report: &mut Remarks) {
        let DecodeStats { accepted, filtered, .. } = contents.stats;
        let refused = contents.stats.refused();
        if let Some(&newest) = contents.times.values().flatten().max() {
            report(Remark::Ok(format!(
                "{accepted} of the newest {what} are accepted; the last is of {}",
                timestamp(newest)
            )));
        } else if refused == 0 {
            report(Remark::Warning(format!("`where` leaves out all of the {filtered} newest {what}")));
        }
        for line in contents.stats.reasons() {
            let text = format!("{what} are rejected: {line}");
            report(if refused > accepted { Remark::Problem(mistake!("{text}").into()) } else { Remark::Warning(text) });
        }
        let columns = self.monitor.layout.segments.iter().zip(&contents.has_values);
        for (column, _) in columns.filter(|(_, has_values)| !**has_values && accepted > 0) {
            let text = format!("segments: none of the {what} has a value at `{}`", column.name);
            report(if what == "events" { Remark::Problem(mistake!("{text}").into()) } else { Remark::Warning(text) });
        }
        if let Some(version) = &contents.unknown_version {
            report(Remark::Warning(format!("unknown_version: the version {version:?} has no reference")));
        }
        if contents.weighted > 0 && contents.weighted < accepted {
            let lacking = accepted - contents.weighted;
            report(Remark::Problem(
                mistake!("{place}: {lacking} of the {what} lack the `weight` that the others have").into(),
            ));
        }
    }

    /// Warns of the flags that a window of these events would have, where the reference is at fault. Returns its shares.
    fn review_scores(&self, events: &Reference, report: &mut Remarks) -> Option<Vec<f64>> {
        let [(version, _)] = self.references.models.versions() else { return None };
        if events.rows() == 0 {
            return None;
        }
        let shape = Shape::new(self.monitor.estimation.task, self.classes.count());
        let summary = summarise(events, shape, &(0..events.rows()).collect_vec());
        let estimate = self
            .references
            .models
            .estimate(&[WindowPart::alone(version, &Total::of(shape, &summary))], &EstimateContext::WHOLE_STREAM);
        for advice in [Flag::BiasedReference, Flag::PoorFit].into_iter().filter(|flag| estimate.flags.contains(flag)) {
            report(Remark::Warning(References::advice(advice).into()));
        }
        Some(estimate.methods[&Method::Auto].clone())
    }

    /// The error to expect, and the smallest shift that can be found, at the topic's rate and shares.
    fn forecast(self, Traffic { rate, shares }: Traffic, report: &mut Remarks) -> anyhow::Result<()> {
        let Self { monitor, classes, references, newest: Some(reference), .. } = self else { return Ok(()) };
        let model = references.models.newest();
        let (mix, when) = if shares.is_some() {
            ("at the topic's shares", "now")
        } else {
            ("at the reference's shares", "in the reference")
        };
        let shares = shares.unwrap_or_else(|| model.shares());
        let rarest = shares.iter().copied().position_min_by(f64::total_cmp).unwrap_or(0);
        let class = if classes.count() == 2 { classes.positive() } else { rarest };
        let efficiency = match monitor.is_multilabel() {
            true => model.quantifiers[class].efficiency(1),
            false => model.quantifiers[0].efficiency(class),
        };

        let shortest = monitor.timing.windows.iter().map(|window| window.size().nominal()).min().unwrap_or(HOUR);
        let size = rate.map_or(1_000, |rate| (rate * shortest as f64).clamp(1.0, 100_000.0) as usize);
        // As many samples as take about a second.
        let samples = (200_000_000 / (classes.count().pow(2) * (size + 20_000))).clamp(2, 60);
        let task = monitor.estimation.task;
        let experiment =
            Experiment { task, protocol: Protocol::Natural, shares: Some(shares.clone()), size, samples, seed: 0 };
        let rows =
            EvaluationData { classes: classes.clone(), reference: Some(reference), test: None, notes: Vec::new() };
        if let Ok(testbed) = rows.fit(&monitor, &experiment)
            && let Ok(evaluation) = testbed.run(&experiment, || ())
        {
            report(Remark::Note(expectation(&evaluation, monitor.estimation.method, size, mix)));
            for doubt in testbed.doubts(&evaluation) {
                report(Remark::Note(doubt));
            }
        }

        let rules = MonitorPlan::new(&monitor, classes.clone())?.rules;
        let share = shares[class];
        let whose = if rate.is_some() { "the topic's" } else { "an assumed" };
        let rate = rate.unwrap_or(1_000.0 / MINUTE as f64);
        let points = |time: Millis| 100.0 * rules.smallest_change(share, efficiency, rate * time as f64);
        report(Remark::Note(format!(
            "At {whose} {:.0} events a minute, the smallest change in {} ({} {when}) that is found is about {:.2} points in \
             an hour and {:.2} in a day.",
            rate * MINUTE as f64,
            classes.names()[class],
            percent(share),
            points(HOUR),
            points(DAY),
        )));
        Ok(())
    }
}
