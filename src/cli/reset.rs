//! `priorwatch reset`: starts a monitor again.

use std::path::PathBuf;

use anyhow::bail;

use crate::config::{Config, choose, parse};
use crate::kafka::cluster::Cluster;
use crate::kafka::reset::{require_stopped, reset};
use crate::model::settings::Start;
use crate::model::time::timestamp;
use crate::references::UnfittedReferences;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The configuration
    #[arg(long, value_name = "FILE", default_value = "priorwatch.toml")]
    config: PathBuf,
    /// The monitor to start again
    #[arg(long, value_name = "NAME")]
    monitor: String,
    /// Where it begins: earliest, latest or an instant [default: its `start` setting]
    #[arg(long, value_name = "INSTANT")]
    from: Option<String>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let config = Config::load(&arguments.config)?;
    let names: Vec<String> = config.monitors.iter().map(|monitor| monitor.name.clone()).collect();
    let name = choose(&names, Some(&arguments.monitor)).map_err(|mistake| mistake.at(arguments.config.display()))?;
    let monitor = config.monitors.iter().find(|monitor| monitor.name == name).expect("it was chosen among them");
    let start = match &arguments.from {
        Some(from) => parse::start(from, &monitor.timing.zone).map_err(|mistake| mistake.at("--from"))?,
        None => monitor.input.start,
    };
    let classes = UnfittedReferences::classes_of(monitor)?;

    let cluster = Cluster::new(config.connection.clone())?;
    require_stopped(&cluster, name)?;
    let begins = match start {
        Start::Earliest => "its earliest record".into(),
        Start::Latest => "its end".into(),
        Start::At(instant) => timestamp(instant).to_string(),
    };
    if !arguments.yes {
        eprint!(
            "This drops the open windows, baselines and firing shifts of {name}, and reads {} again from {begins}.\n\
             Published records stay. Go on? [y/N] ",
            monitor.input.topic
        );
        let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
        if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
            bail!("nothing was changed; answer y, or pass --yes");
        }
    }
    let generation = reset(&cluster, monitor, &classes, start)?;
    println!("{name} starts again from {begins}, as generation {generation}.");
    Ok(())
}
