//! `priorwatch init`: looks at a few events and prints a configuration that reads them.

use std::fmt::Write;
use std::path::{Path as FilePath, PathBuf};

use anyhow::bail;
use serde_json::json;

use super::config::Document;
use super::guess::{Kept, guess};
use super::references;
use crate::formats::wire::Wire;
use crate::kafka::cluster::Cluster;
use crate::kafka::peek::peek;
use crate::mistake;
use crate::model::mistake::Mistake;
use crate::model::settings::Monitor;

const PEEKED: usize = 200;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Kafka's bootstrap servers. Credentials come from PRIORWATCH__KAFKA__PROPERTIES__… variables
    #[arg(long, value_name = "HOST:PORT", default_value = "localhost:9092")]
    brokers: String,
    /// The topic of scored events
    #[arg(long)]
    topic: String,
    /// Labelled scores of the same classifier
    #[arg(long, value_name = "FILE")]
    reference: PathBuf,
    /// The classes, in the order of an event's unnamed scores [default: the reference's]
    #[arg(long, value_name = "A,B,..", value_delimiter = ',')]
    classes: Vec<String>,
    /// Where the scores are, if several fields could be them
    #[arg(long, value_name = "PATH")]
    scores: Option<String>,
    /// The schema registry, for Avro, Protobuf and JSON Schema
    #[arg(long, value_name = "URL")]
    registry: Option<String>,
    /// An .avsc or .proto file, in place of a registry
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    // JSON's strings and lists are TOML's too.
    let mut text = format!("[kafka]\nbrokers = {}\n\n", json!(arguments.brokers));
    arguments.registry.iter().try_for_each(|url| writeln!(text, "[registry]\nurl = {}\n", json!(url)))?;
    let name: String = arguments.topic.chars().take(64).map(|c| if c == '.' { '_' } else { c }).collect();
    let (reference, schema) =
        (std::path::absolute(&arguments.reference)?, arguments.schema.map(std::path::absolute).transpose()?);
    writeln!(
        text,
        "[monitors.{name}]\ntopic = {}\nreference = {}\nwindows = [\"5m\", \"1h/5m\"]",
        json!(arguments.topic),
        json!(reference)
    )?;
    schema.iter().try_for_each(|path| writeln!(text, "schema = {}", json!(path)))?;
    arguments.scores.iter().try_for_each(|path| writeln!(text, "scores = {}", json!(path)))?;
    if !arguments.classes.is_empty() {
        writeln!(text, "classes = {}", json!(arguments.classes))?;
    }

    let read = |text: &str| {
        let (config, mistakes) = Document::parse(FilePath::new("init"), text)?.read();
        Mistake::gather(mistakes).map(|()| config)
    };
    let classes_of = |monitor: &Monitor| {
        references::classes(monitor)
            .and_then(|classes| references::read(&reference, monitor, &classes).map(|_| classes))
    };
    let mut config = read(&text)?;
    let classes = classes_of(&config.monitors[0]).or_else(|mistake| {
        // The reference shows whether labels are independent, or scores on another scale.
        let other = ["task = \"multilabel\"\n", "scale = \"logits\"\n", "scale = \"percentages\"\n"]
            .into_iter()
            .find_map(|line| {
                let config = read(&(text.clone() + line)).ok()?;
                Some((line, classes_of(&config.monitors[0]).ok()?, config))
            });
        let (line, classes, fitting) = other.ok_or(mistake)?;
        (text, config) = (text.clone() + line, fitting);
        Ok::<_, Mistake>(classes)
    })?;

    let (cluster, mut records) = (Cluster::new(config.connection)?, Vec::new());
    peek(&cluster, &arguments.topic, PEEKED, |record| {
        records.push(Kept::of(record));
        Ok(())
    })?;
    if records.is_empty() {
        bail!(mistake!("the topic {} has no events to look at; send a few first", arguments.topic));
    }
    let monitor = &config.monitors[0];
    let guessed = guess(monitor, &classes, &mut Wire::new(&monitor.input, config.registry)?, &records)?;
    if guessed.by_position && arguments.classes.is_empty() {
        if !crate::formats::files::ReferenceFile::open(&reference, monitor)?.orders_classes() {
            bail!(mistake!(
                "the events' scores have no names, and the reference does not show their order; give it with --classes, such as --classes {}",
                classes.names().join(",")
            ));
        }
        writeln!(
            text,
            "# The events' scores have no names. This is the reference's order: correct it if the model's differs."
        )?;
        writeln!(text, "classes = {}", json!(classes.names()))?;
        eprintln!(
            "The events' scores have no names. Are the classes in this order: {}? If not, give --classes.",
            classes.names().join(", ")
        );
    }
    print!("{text}{}", guessed.settings);
    Ok(())
}
