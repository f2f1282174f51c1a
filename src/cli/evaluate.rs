//! `priorwatch evaluate`: how wrong each method will be with this classifier and this window size.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};
use indicatif::ProgressBar;
use serde_json::{Value, json};

use super::config::flags::MonitorFlags;
use super::outfile::Taken;
use super::output::{Format, table};
use super::references;
use crate::mistake;
use crate::model::classes::Classes;
use crate::model::mistake::Mistake;
use crate::model::reference::Reference;
use crate::model::settings::{Method, Monitor};
use crate::quantify::evaluate::{Evaluation, Experiment, Protocol, Verdict, split};
use crate::quantify::models::Models;
use crate::quantify::vetting::vet;
use crate::serve::page;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Labelled scores to draw the samples from [default: two fifths of the reference, held out]
    #[arg(long, value_name = "FILE")]
    test: Option<PathBuf>,
    /// The samples' true shares: app (uniform on the simplex), grid, npp (natural) or smooth (for ordinal classes)
    #[arg(long, default_value = "app")]
    protocol: Protocol,
    /// Events in a sample: the size of your windows
    #[arg(long, default_value_t = 1_000, value_parser = clap::value_parser!(u32).range(1..=100_000_000))]
    size: u32,
    /// How many samples to draw
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    samples: u32,
    /// The same seed gives the same samples
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// table, jsonl or csv [default: table on a terminal, else jsonl]
    #[arg(long, hide_possible_values = true)]
    format: Option<Format>,
    /// Draw the results in one HTML file
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    monitor: MonitorFlags,
}

/// Fits on the reference and tests on `test`, or without one on rows that are held out of the fit.
pub fn evaluate(
    monitor: &Monitor,
    classes: &Arc<Classes>,
    (reference, test): (Option<Reference>, Option<Reference>),
    experiment: &Experiment,
    bar: &ProgressBar,
) -> Result<Evaluation, Mistake> {
    let multilabel = experiment.task == crate::model::settings::Task::Multilabel;
    reference.iter().try_for_each(|reference| vet(reference, classes, multilabel))?;
    let (fit, test) = match (reference, test) {
        (fit, Some(test)) => (fit, test),
        (Some(reference), None) => {
            let (fit, test) = split(&reference, experiment);
            (Some(fit), test)
        }
        (None, None) => return Err(mistake!("with no --reference, give labelled rows to test on with --test")),
    };
    let mut monitor = monitor.clone();
    let headline = std::mem::replace(&mut monitor.estimation.method, Method::Auto);
    let evaluation = experiment.run(&Models::fit(fit, &monitor, classes)?, &test, classes.positive(), || bar.inc(1));
    match evaluation.methods.iter().any(|verdict| verdict.method == headline) {
        true => Ok(evaluation),
        false if evaluation.samples.is_empty() => {
            Err(mistake!("there are too few labelled rows to hold any out; label more, or give --test"))
        }
        false => Err(mistake!("method: {headline} needs more than these settings give")),
    }
}

/// What a user came for: the error to expect, and what would shrink it.
pub fn expectation(evaluation: &Evaluation, method: Method, experiment: &Experiment) -> String {
    let shares = match experiment.protocol {
        Protocol::Artificial | Protocol::Grid => "over all class mixes",
        Protocol::Natural => "at the test rows' own class mix",
        Protocol::Smooth => "over smooth class mixes",
    };
    let points = |method| {
        evaluation
            .methods
            .iter()
            .find(|verdict| verdict.method == method)
            .map_or(f64::NAN, |verdict| 100.0 * verdict.errors.ae)
    };
    let cure = match evaluation.from_events {
        0.67.. => "More events in a window would shrink it; more labelled rows would do little",
        ..0.33 => "More labelled rows would shrink it; more events in a window would do little",
        _ => "It would take both more events in a window and more labelled rows to shrink it much",
    };
    format!(
        "At {} events a window, expect {method} to be off by {:.2} points a class {shares}; counting is off by {:.2}. {cure}.",
        experiment.size,
        points(method),
        points(Method::Cc)
    )
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (monitor, format) = (arguments.monitor.resolve()?, Format::or_default(arguments.format));
    if format == Format::Openmetrics {
        bail!(mistake!("--format: an evaluation has no times; choose table, jsonl or csv"));
    }
    let classes = references::classes(&monitor)?;
    let read = |path: &PathBuf| references::read(path, &monitor, &classes);
    let data = (
        references::find(&monitor)?.last().map(|newest| read(&newest.path)).transpose()?,
        arguments.test.as_ref().map(read).transpose()?,
    );
    let report =
        Taken::new(&arguments.monitor, &monitor, &[arguments.test.as_ref()])?.create(arguments.report.as_ref())?;

    let Arguments { protocol, seed, .. } = arguments;
    let experiment = Experiment {
        task: monitor.estimation.task,
        protocol,
        size: arguments.size as usize,
        samples: arguments.samples as usize,
        seed,
    };
    let bar = ProgressBar::new(arguments.samples.into());
    let evaluation = evaluate(&monitor, &classes, data, &experiment, &bar)?;
    bar.finish_and_clear();

    let (before, after, method) = (evaluation.before, evaluation.after, monitor.estimation.method);
    let adjusting = format!(
        "Adjusting the scores to each window's prevalence {}: accuracy {:.3} -> {:.3}, Brier score {:.4} -> {:.4} (calibration {:.4} -> {:.4}, refinement {:.4} -> {:.4}).",
        if after.brier < before.brier { "helps" } else { "does not help" },
        before.accuracy,
        after.accuracy,
        before.brier,
        after.brier,
        before.calibration,
        after.calibration,
        before.refinement,
        after.refinement,
    );
    let held_out = arguments.test.is_none().then(|| {
        "Three fifths of the reference were fitted and the rest tested on, so the whole will do somewhat better.".into()
    });
    let conclusion: Vec<String> =
        [adjusting].into_iter().chain(held_out).chain([expectation(&evaluation, method, &experiment)]).collect();
    print(&evaluation, &experiment, format, &conclusion)?;

    if let Some(mut file) = report {
        let mut data = serde_json::to_value(&evaluation)?;
        let heading =
            [("classes", json!(classes.names())), ("protocol", json!(protocol)), ("size", json!(experiment.size))];
        heading
            .into_iter()
            .chain([("method", json!(method)), ("conclusion", json!(conclusion))])
            .for_each(|(key, value)| data[key] = value);
        file.write_all(page::EVALUATION.render(&data).as_bytes()).context("writing the report")?;
    }
    Ok(())
}

fn print(
    evaluation: &Evaluation,
    experiment: &Experiment,
    format: Format,
    conclusion: &[String],
) -> anyhow::Result<()> {
    let fields = |verdict: &Verdict| {
        serde_json::to_value(verdict).ok().and_then(|json| json.as_object().cloned()).unwrap_or_default()
    };
    let verdicts: Vec<_> = evaluation.methods.iter().map(fields).collect();
    let header: Vec<&str> = verdicts[0].keys().map(String::as_str).collect();
    let cells = |digits: usize| {
        let cell = move |value: &Value| {
            value.as_f64().map_or_else(|| value.as_str().unwrap_or("").into(), |number| format!("{number:.digits$}"))
        };
        verdicts.iter().map(move |verdict| verdict.values().map(cell).collect::<Vec<String>>())
    };
    let mut out = std::io::stdout().lock();
    match format {
        Format::Table => {
            return Ok(writeln!(
                out,
                "{}\n\n{}",
                table(&header, 1..header.len(), cells(4).collect()),
                conclusion.join("\n")
            )?);
        }
        Format::Csv => [header.join(",")]
            .into_iter()
            .chain(cells(8).map(|row| row.join(",")))
            .try_for_each(|line| writeln!(out, "{line}"))?,
        _ => {
            for mut verdict in verdicts.iter().cloned().map(Value::Object) {
                (verdict["protocol"], verdict["size"], verdict["samples"]) =
                    (json!(experiment.protocol), json!(experiment.size), json!(evaluation.samples.len()));
                writeln!(out, "{verdict}")?;
            }
        }
    }
    eprintln!("{}", conclusion.join("\n"));
    Ok(())
}
