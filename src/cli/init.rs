//! `priorwatch init`: looks at a few events and prints a configuration that reads them.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::flags::{LISTS, SettingFlags};
use super::output::printable;
use crate::commands::init::{ProposedConfig, init};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Kafka's bootstrap servers. Credentials come from PRIORWATCH__KAFKA__PROPERTIES__… variables
    #[arg(long, value_name = "HOST:PORT", default_value = "localhost:9092")]
    brokers: String,
    /// The schema registry, for Avro, Protobuf and JSON Schema
    #[arg(long, value_name = "URL")]
    registry: Option<String>,
    #[command(flatten)]
    settings: SettingFlags,
}

/// Shows the flags that only `init` has a use for.
pub fn with_daemon_flags(command: clap::Command) -> clap::Command {
    let show = |help: &'static str| move |flag: clap::Arg| flag.hide(false).help(help).help_heading(None);
    command
        .mut_arg("topic", |flag| show("The topic of scored events")(flag).required(true))
        .mut_arg("schema", show("An .avsc or .proto file, in place of a registry"))
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let mut given = arguments.settings.0;
    let mut settings = Map::new();
    settings.extend(["topic", "reference"].into_iter().filter_map(|key| given.shift_remove_entry(key)));
    settings.insert("windows".into(), json!("5m,1h/5m"));
    settings.extend(given);
    for (key, value) in &mut settings {
        let Value::String(text) = value else { continue };
        if ["reference", "schema"].contains(&key.as_str()) {
            *value = json!(std::path::absolute(Path::new(text))?);
        } else if LISTS.contains(&key.as_str()) || key == "classes" {
            *value = text.split(',').map(str::trim).collect();
        }
    }
    let ProposedConfig { configuration, notes } = init(&arguments.brokers, arguments.registry.as_deref(), settings)?;
    for note in notes {
        eprintln!("{}", printable(&note));
    }
    print!("{configuration}");
    Ok(())
}
