//! `priorwatch check`: reports every mistake that it can find, and changes nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::bail;
use indicatif::ProgressBar;
use itertools::Itertools;

use super::census::Census;
use super::config::{Config, Document};
use super::evaluate::{evaluate, expectation};
use super::output::{percent, printable};
use super::references::{self, References};
use super::run::prepare;
use crate::engine::blueprint::Blueprint;
use crate::formats::event::{Decoded, EventReader, Purpose};
use crate::formats::wire::Wire;
use crate::kafka::cluster::Cluster;
use crate::kafka::control::Control;
use crate::kafka::peek::peek;
use crate::kafka::{now, topics};
use crate::mistake;
use crate::model::event::Reason;
use crate::model::mistake::{Mistake, listed};
use crate::model::reference::Reference;
use crate::model::settings::{Monitor, Task};
use crate::model::time::{DAY, HOUR, Millis, timestamp};
use crate::quantify::evaluate::{Experiment, Protocol};

const PEEKED: usize = 5_000;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The configuration
    #[arg(long, value_name = "FILE", default_value = "priorwatch.toml")]
    config: PathBuf,
    /// Leave Kafka out
    #[arg(long)]
    offline: bool,
}

/// Prints findings as they come, and counts the problems.
#[derive(Default)]
struct Findings {
    mistakes: Vec<String>,
    failures: Vec<String>,
}

impl Findings {
    fn say(&self, mark: &str, text: impl AsRef<str>) {
        println!("{mark:<8} {}", printable(text.as_ref()));
    }

    fn problem(&mut self, error: impl Into<anyhow::Error>) {
        let error = error.into();
        self.say("error", format!("{error:#}"));
        if error.is::<Mistake>() { &mut self.mistakes } else { &mut self.failures }.push(format!("{error:#}"));
    }
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let ((config, mistakes), mut findings) = (Document::load(&arguments.config)?.read(), Findings::default());
    if mistakes.is_empty() {
        findings.say("ok", format!("{}: {} monitor(s)", arguments.config.display(), config.monitors.len()));
    }
    mistakes.into_iter().for_each(|mistake| findings.problem(mistake));

    let connect = || Cluster::new(config.connection.clone()).and_then(|cluster| Ok((cluster.brokers()?, cluster)));
    let cluster =
        (!arguments.offline).then(connect).and_then(|reached| reached.map_err(|error| findings.problem(error)).ok());
    cluster.iter().for_each(|(brokers, _)| {
        findings.say("ok", format!("Kafka at {}: {brokers} broker(s)", config.connection.brokers))
    });

    for monitor in &config.monitors {
        println!("\nmonitor {}", monitor.name);
        if let Err(error) = check(&config, monitor, cluster.as_ref().map(|reached| &reached.1), &mut findings) {
            findings.problem(error);
        }
    }
    let problems = [findings.mistakes.clone(), findings.failures].concat();
    let summary = format!("{} problem(s):\n{}", problems.len(), problems.join("\n"));
    match problems.len() {
        0 => println!("\nNo problems."),
        _ if findings.mistakes.is_empty() => bail!(summary),
        _ => bail!(Mistake(summary)),
    }
    Ok(())
}

fn check(config: &Config, monitor: &Monitor, cluster: Option<&Cluster>, findings: &mut Findings) -> anyhow::Result<()> {
    // A bad reference does not hide a bad topic.
    let references = prepare(monitor, config.registry.as_ref()).map_err(|mistake| findings.problem(mistake));
    let topics =
        cluster.map(|cluster| check_topics(cluster, monitor, findings).map_err(|error| findings.problem(error)));
    let Ok(references) = references else { return Ok(()) };
    let classes = &references.classes;
    findings
        .say("ok", format!("classes, in the order in which an array of scores is read: {}", listed(classes.names())));
    let newest = references::find(monitor)?.pop();
    let reference = newest.as_ref().map(|found| references::read(&found.path, monitor, classes)).transpose()?;
    if let Some((found, reference)) = newest.iter().zip(&reference).next() {
        let calibrated = references.models.newest().quantifiers.iter().any(|each| each.is_calibrated());
        let scores = if calibrated { "scores are calibrated on it" } else { "scores are used as they are" };
        findings.say(
            "ok",
            format!(
                "{}: {} rows, hash {}; {scores}",
                found.path.display(),
                reference.rows(),
                references.models.newest().hash
            ),
        );
    }
    references.warnings(monitor).iter().for_each(|warning| findings.say("warning", warning));

    let mut rate = None;
    if let (Some(cluster), Some(Ok(started))) = (cluster, topics) {
        if let Some(setup) = started
            .then(|| Control::open(cluster, &monitor.name))
            .transpose()?
            .and_then(|control| control.recorded.setup)
        {
            match setup.foundation.admit(monitor, classes) {
                Ok(()) => {
                    findings.say("ok", format!("it carries on from its stored state, generation {}", setup.generation))
                }
                Err(mistake) => findings.problem(mistake),
            }
        }
        rate = check_events(config, cluster, monitor, &references, reference.as_ref(), findings)?;
    }
    forecast(monitor, &references, reference, rate, findings)
}

/// Returns whether the monitor has a control topic.
fn check_topics(cluster: &Cluster, monitor: &Monitor, findings: &Findings) -> anyhow::Result<bool> {
    let missing = topics::missing(cluster, &monitor.name)?;
    for topic in &missing {
        let settings = topic.settings.iter().map(|(name, value)| format!("{name}={value}")).join(" ");
        findings.say("note", format!("`run` will make the topic {} (1 partition, {settings})", topic.name));
    }
    for topic in [&monitor.input.topic].into_iter().chain(&monitor.input.audit_topic) {
        let partitions = cluster
            .partitions(topic)?
            .ok_or_else(|| mistake!("the topic {topic} does not exist; create it, or correct its name"))?;
        findings.say("ok", format!("the topic {topic} has {partitions} partition(s)"));
    }
    Ok(missing.iter().all(|topic| topic.name != cluster.connection.names.control(&monitor.name)))
}

/// Decodes the newest events. Returns their rate, in events a millisecond.
fn check_events(
    config: &Config,
    cluster: &Cluster,
    monitor: &Monitor,
    references: &References,
    reference: Option<&Reference>,
    findings: &mut Findings,
) -> anyhow::Result<Option<f64>> {
    let blueprint = Blueprint::new(monitor, references.classes.clone())?;
    let mut reader = EventReader::new(monitor, references.classes.clone(), Purpose { timed: true, labelled: false });
    let (mut wire, mut census) = (Wire::new(&monitor.input, config.registry.clone())?, Census::new(blueprint.shape));
    let (mut times, mut has_value, mut unknown) =
        (BTreeMap::<i32, Vec<Millis>>::new(), vec![false; blueprint.columns.len()], None);
    peek(cluster, &monitor.input.topic, PEEKED, |record| {
        let place = format!("partition {}, offset {}", record.partition, record.offset);
        Ok(wire.decode(record, &mut reader, |decoded| match &decoded {
            Decoded::Event(event) if event.time > Some(now() + monitor.timing.future_tolerance) => {
                census.count(&Decoded::Rejected(Reason::Future.because("its time is ahead of the clock")), &place);
            }
            Decoded::Event(event) => {
                times.entry(record.partition).or_default().extend(event.time);
                has_value.iter_mut().zip(event.segments).for_each(|(has, value)| *has |= !value.is_empty());
                unknown =
                    unknown.take().or((!references.models.knows(event.version)).then(|| event.version.to_owned()));
                census.count(&decoded, &place);
            }
            _ => census.count(&decoded, &place),
        })?)
    })?;

    let (accepted, refused, topic) = (census.accepted, census.refused(), &monitor.input.topic);
    match times.values().flatten().max() {
        Some(&newest) => findings
            .say("ok", format!("{accepted} of the newest events are accepted; the last is of {}", timestamp(newest))),
        None if refused > 0 => {}
        None if census.filtered > 0 => {
            findings.say("warning", format!("`where` leaves out all of the {} newest events", census.filtered))
        }
        None => findings.say("note", format!("the topic {topic} has no events to look at")),
    }
    for line in census.reasons() {
        match refused > accepted || census.is_off_scale() {
            true => findings.problem(mistake!("events are rejected: {line}")),
            false => findings.say("warning", format!("events are rejected: {line}")),
        }
    }
    for (column, _) in blueprint.columns.iter().zip(has_value).filter(|(_, has)| !has && accepted > 0) {
        findings.problem(mistake!("segments: no event has a value at `{column}`"));
    }
    unknown.into_iter().for_each(|version| {
        findings.say("warning", format!("unknown_version: the version {version:?} has no reference"))
    });
    reference
        .and_then(|reference| census.bias_warning(reference, monitor))
        .into_iter()
        .for_each(|warning| findings.say("warning", warning));

    let rate = |times: &Vec<Millis>| {
        times
            .iter()
            .minmax()
            .into_option()
            .filter(|(a, b)| a < b)
            .map(|(a, b)| (times.len() - 1) as f64 / (b - a) as f64)
    };
    Ok(times.values().filter_map(rate).sum1())
}

/// The error to expect, and the smallest shift that can be found, at the topic's rate.
fn forecast(
    monitor: &Monitor,
    references: &References,
    reference: Option<Reference>,
    rate: Option<f64>,
    findings: &Findings,
) -> anyhow::Result<()> {
    let (classes, task) = (&references.classes, monitor.estimation.task);
    let Some(reference) = reference else { return Ok(()) };
    let model = references.models.newest();
    let class = if classes.count() == 2 {
        classes.positive()
    } else {
        model.shares().into_iter().position_min_by(f64::total_cmp).unwrap_or(0)
    };
    let efficiency = match task {
        Task::Multilabel => model.quantifiers[class].efficiency(1),
        _ => model.quantifiers[0].efficiency(class),
    };

    let shortest = monitor.timing.windows.iter().map(|window| window.size().nominal()).min().unwrap_or(HOUR);
    let size = rate.map_or(1_000, |rate| (rate * shortest as f64).clamp(1.0, 100_000.0) as usize);
    let samples = (200_000_000 / (classes.count() * classes.count() * (size + 20_000))).clamp(2, 60);
    let experiment = Experiment { task, protocol: Protocol::Artificial, size, samples, seed: 0 };
    if let Ok(evaluation) = evaluate(monitor, classes, (Some(reference), None), &experiment, &ProgressBar::hidden()) {
        findings.say("note", expectation(&evaluation, monitor.estimation.method, &experiment));
    }

    let (rules, share) = (Blueprint::new(monitor, classes.clone())?.rules, model.shares()[class]);
    let (rate, whose) = rate.map_or((1_000.0 / 60_000.0, "an assumed"), |rate| (rate, "the topic's"));
    let [hour, day] =
        [HOUR, DAY].map(|time| 100.0 * rules.smallest_change(share, efficiency, rate * time as f64, classes.count()));
    findings.say(
        "note",
        format!(
            "At {whose} {:.0} events a minute, the smallest change in {} (now {}) that is found is about {hour:.2} points in an hour and {day:.2} in a day.",
            rate * 60_000.0,
            classes.names()[class],
            percent(share)
        ),
    );
    Ok(())
}
