//! The command line: each command's arguments, and what it prints. The work is in `commands` and `daemon`.

mod check;
mod demo;
mod evaluate;
mod flags;
mod init;
mod output;
mod replay;
mod reset;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tracing_subscriber::EnvFilter;

use crate::config::Config;
use crate::daemon::Daemon;
use crate::model::mistake::Mistake;

/// True class prevalence from a classifier's scores, on Kafka or in files, with alerts when it shifts.
#[derive(Debug, Parser)]
#[command(
    name = "priorwatch",
    version,
    mut_subcommand("init", init::with_daemon_flags),
    after_help = "Start with `priorwatch demo`. Exit status: 0 done, 2 a mistake in usage, configuration or reference, 1 any other failure."
)]
enum Command {
    /// See it work: the daemon on an embedded broker, fed real scores whose true prevalence is known
    Demo(demo::Arguments),
    /// Look at a topic's events and print a configuration for them
    Init(init::Arguments),
    /// Report every mistake in the configuration, references, topics and events, and change nothing
    Check(check::Arguments),
    /// Run the daemon. Start more copies to scale out
    Run {
        /// The configuration
        #[arg(long, value_name = "FILE", default_value = "priorwatch.toml")]
        config: PathBuf,
    },
    /// Estimate prevalence in a file of scored events, with the daemon's engine
    Replay(replay::Arguments),
    /// Measure how wrong each method will be with this classifier and window size
    Evaluate(evaluate::Arguments),
    /// Start a monitor again, dropping its state
    Reset(reset::Arguments),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

/// Runs the command that the process was given.
pub fn main() -> ExitCode {
    let command = Command::parse();
    start_logging(match command {
        Command::Run { .. } => "info",
        Command::Demo(_) => "warn",
        _ => "off",
    });
    // It fails only if a program that embeds this has made its own pool, which then serves.
    let _ = rayon::ThreadPoolBuilder::new().thread_name(|_| "solve".into()).build_global();
    let outcome = match command {
        Command::Demo(arguments) => demo::run(arguments),
        Command::Init(arguments) => init::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Run { config } => {
            Config::load(&config).map_err(Into::into).and_then(Daemon::start).and_then(Daemon::wait)
        }
        Command::Replay(arguments) => replay::run(arguments),
        Command::Evaluate(arguments) => evaluate::run(arguments),
        Command::Reset(arguments) => reset::run(arguments),
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Command::command(), "priorwatch", &mut std::io::stdout());
            Ok(())
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if output::is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            format!("{error:#}").lines().for_each(|line| eprintln!("error: {}", output::printable(line)));
            ExitCode::from(if error.is::<Mistake>() { 2 } else { 1 })
        }
    }
}

/// Logs go to standard error: for people on a terminal, and as JSON otherwise. `RUST_LOG` sets the level.
fn start_logging(level: &str) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(format!("priorwatch={level}")));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    if std::io::stderr().is_terminal() { logs.init() } else { logs.json().flatten_event(true).init() }
}
