//! `priorwatch check`: reports every mistake that it can find, and changes nothing.

use std::path::PathBuf;

use anyhow::bail;
use itertools::Itertools;

use super::output::printable;
use crate::commands::check::{Remark, check};
use crate::config::Document;
use crate::model::mistake::Mistake;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The configuration
    #[arg(long, value_name = "FILE", default_value = "priorwatch.toml")]
    config: PathBuf,
    /// Leave Kafka out
    #[arg(long)]
    offline: bool,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (config, mistakes) = Document::load(&arguments.config)?.read();
    let mut problems: Vec<anyhow::Error> = Vec::new();
    let mut report = |finding: Remark| {
        print(&finding);
        if let Remark::Problem(problem) = finding {
            problems.push(problem);
        }
    };
    if mistakes.is_empty() {
        report(Remark::Ok(format!("{}: {} monitor(s)", arguments.config.display(), config.monitors.len())));
    }
    for mistake in mistakes {
        report(Remark::Problem(mistake.into()));
    }
    check(&config, arguments.offline, &mut report);

    if problems.is_empty() {
        println!("\nNo problems.");
        return Ok(());
    }
    let lines = problems.iter().map(|problem| format!("{problem:#}")).join("\n");
    let summary = format!("{} problem(s):\n{lines}", problems.len());
    if problems.iter().any(|problem| problem.is::<Mistake>()) { bail!(Mistake(summary)) } else { bail!(summary) }
}

fn print(finding: &Remark) {
    let marked = |mark: &str, text: &str| println!("{mark:<8} {}", printable(text));
    match finding {
        Remark::Monitor(name) => println!("\nmonitor {name}"),
        Remark::Reading(line) => eprintln!("{}", printable(line)),
        Remark::Ok(text) => marked("ok", text),
        Remark::Note(text) => marked("note", text),
        Remark::Warning(text) => marked("warning", text),
        Remark::Problem(problem) => marked("error", &format!("{problem:#}")),
    }
}
