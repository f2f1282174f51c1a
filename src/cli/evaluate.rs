//! `priorwatch evaluate`: how wrong each method will be with this classifier and this window size.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, bail};
use indicatif::ProgressBar;
use serde_json::{Map, Value, json};

use super::flags::MonitorFlags;
use super::output::{Format, printable, table};
use crate::commands::evaluate::{EvaluationData, Testbed, expectation};
use crate::commands::outfile::PathsInUse;
use crate::config::value::{number, per_class};
use crate::mistake;
use crate::model::mistake::Mistake;
use crate::model::settings::Method;
use crate::quantify::evaluate::{Evaluation, Experiment, MethodScore, Protocol};
use crate::serve::page;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Labelled scores to draw the samples from [default: the reference, with resamples of it fitted]
    #[arg(long, value_name = "FILE")]
    test: Option<PathBuf>,
    /// The samples' true shares: app (uniform on the simplex), grid, npp (natural) or smooth (for ordinal classes)
    #[arg(long, default_value = "app")]
    protocol: Protocol,
    /// Draw every sample at these shares, as 0.995,0.005 or ham=0.995,spam=0.005: those of your stream
    #[arg(long, value_name = "SHARES", conflicts_with = "protocol")]
    shares: Option<String>,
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

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let mut monitor = arguments.monitor.resolve(arguments.test.is_some())?;
    let format = Format::or_default(arguments.format);
    if format == Format::Openmetrics {
        bail!(mistake!("--format: an evaluation has no times; choose table, jsonl or csv"));
    }
    let flags = &arguments.monitor.settings.0;
    let names_the_scores = ["scores", "score_columns", "decision"].iter().any(|&key| flags.contains_key(key));
    let rows = EvaluationData::read(&mut monitor, arguments.test.as_deref(), names_the_scores)?;
    for note in &rows.notes {
        eprintln!("{}", printable(note));
    }
    let inputs = [arguments.test.as_ref(), arguments.monitor.config.as_ref()];
    let report = PathsInUse::new(&monitor, &inputs)?.create(arguments.report.as_ref())?;

    let shares =
        arguments.shares.map(|text| per_class(&text.into(), number)?.shares(&rows.classes, !monitor.is_multilabel()));
    let shares = shares.transpose().map_err(|mistake| mistake.at("--shares"))?;
    let experiment = Experiment {
        task: monitor.estimation.task,
        protocol: if shares.is_some() { Protocol::Natural } else { arguments.protocol },
        shares,
        size: arguments.size as usize,
        samples: arguments.samples as usize,
        seed: arguments.seed,
    };
    let classes = rows.classes.clone();
    let bar = ProgressBar::new(arguments.samples.into());
    let testbed = rows.fit(&monitor, &experiment)?;
    let evaluation = testbed.run(&experiment, || bar.inc(1))?;
    bar.finish_and_clear();

    let method = monitor.estimation.method;
    let conclusion = conclusion(&testbed, &evaluation, &experiment, method)?;

    // The report comes first, since whoever reads standard output may close it.
    if let Some(mut file) = report {
        let mut data = serde_json::to_value(&evaluation)?;
        data["classes"] = json!(classes.names());
        data["protocol"] = json!(experiment.protocol);
        data["size"] = json!(experiment.size);
        data["method"] = json!(method);
        data["conclusion"] = json!(conclusion);
        file.write_all(page::EVALUATION.render(&data).as_bytes()).context("writing the report")?;
        file.finish()?;
    }
    print(&evaluation, &experiment, format, &conclusion.join("\n"))
}

fn conclusion(
    testbed: &Testbed,
    evaluation: &Evaluation,
    experiment: &Experiment,
    method: Method,
) -> Result<Vec<String>, Mistake> {
    let mut lines = vec![effect_of_adjusting(evaluation)];
    lines.extend(testbed.basis().map(String::from));
    let shares = match experiment.protocol {
        Protocol::Artificial | Protocol::Grid => "over all class mixes",
        Protocol::Natural if experiment.shares.is_some() => "at those shares",
        Protocol::Natural => "at the test rows' own class mix",
        Protocol::Smooth => "over smooth class mixes",
    };
    lines.push(expectation(evaluation, method, experiment.size, shares));
    if experiment.protocol != Protocol::Natural {
        // Most of those mixes are far from any that the stream will have.
        let samples = experiment.samples.min(80);
        let usual = Experiment { protocol: Protocol::Natural, shares: Some(testbed.shares()), samples, ..*experiment };
        lines.push(expectation(&testbed.run(&usual, || ())?, method, usual.size, "at the reference's own mix"));
    }
    lines.extend(testbed.doubts(evaluation));
    Ok(lines)
}

fn effect_of_adjusting(Evaluation { before, after, .. }: &Evaluation) -> String {
    format!(
        "Adjusting the scores to each window's prevalence {}: accuracy {:.3} -> {:.3}, Brier score {:.4} -> {:.4} \
         (calibration {:.4} -> {:.4}, refinement {:.4} -> {:.4}).",
        if after.brier < before.brier { "helps" } else { "does not help" },
        before.accuracy,
        after.accuracy,
        before.brier,
        after.brier,
        before.calibration,
        after.calibration,
        before.refinement,
        after.refinement,
    )
}

fn print(evaluation: &Evaluation, experiment: &Experiment, format: Format, conclusion: &str) -> anyhow::Result<()> {
    let rows: Vec<_> = evaluation.methods.iter().map(fields).collect();
    let header: Vec<&str> = rows[0].keys().map(String::as_str).collect();
    let mut out = std::io::stdout().lock();
    match format {
        Format::Table => {
            let cells = rows.iter().map(|row| cells(row, 4)).collect();
            return Ok(writeln!(out, "{}\n\n{conclusion}", table(&header, 1..header.len(), cells))?);
        }
        Format::Csv => {
            writeln!(out, "{}", header.join(","))?;
            for row in &rows {
                writeln!(out, "{}", cells(row, 8).join(","))?;
            }
        }
        Format::Jsonl | Format::Openmetrics => {
            for mut row in rows.iter().cloned().map(Value::Object) {
                row["protocol"] = json!(experiment.protocol);
                row["size"] = json!(experiment.size);
                row["samples"] = json!(evaluation.samples.len());
                writeln!(out, "{row}")?;
            }
        }
    }
    eprintln!("{conclusion}");
    Ok(())
}

fn fields(score: &MethodScore) -> Map<String, Value> {
    json!(score).as_object().cloned().unwrap_or_default()
}

fn cells(row: &Map<String, Value>, digits: usize) -> Vec<String> {
    let cell = |value: &Value| match value.as_f64() {
        Some(number) => format!("{number:.digits$}"),
        None => value.as_str().unwrap_or_default().into(),
    };
    row.values().map(cell).collect()
}
