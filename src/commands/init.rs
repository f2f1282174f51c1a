//! Works out a configuration from a topic's newest records and a reference.

use std::fmt::Write;
use std::path::Path;

use anyhow::bail;
use serde_json::{Map, Value, json};

use crate::config::{Config, Document};
use crate::formats::wire::Wire;
use crate::kafka::cluster::Cluster;
use crate::kafka::peek::peek;
use crate::mistake;
use crate::model::mistake::Mistake;
use crate::reading::{Cure, Doubt, Records, Refusal, TopicSample, describe, propose};
use crate::references::UnfittedReferences;

const PEEKED: usize = 2_000;

pub struct ProposedConfig {
    /// TOML.
    pub configuration: String,
    /// For the user: which fields were taken for what, and what had to be assumed.
    pub notes: Vec<String>,
}

/// A configuration that is being worked out.
#[derive(Clone)]
struct ConfigDraft<'a> {
    brokers: &'a str,
    registry: Option<&'a str>,
    /// The monitor's.
    settings: Map<String, Value>,
}

/// `settings` are those that the user gave.
pub fn init(brokers: &str, registry: Option<&str>, settings: Map<String, Value>) -> anyhow::Result<ProposedConfig> {
    let mut draft = ConfigDraft { brokers, registry, settings };
    let is_order_given = draft.settings.contains_key("classes") || draft.settings.contains_key("positive");
    let mut loaded = read_reference(&mut draft)?;
    let sample = sample_topic(&mut draft)?;

    let mut notes = Vec::new();
    let attempt = |draft: &ConfigDraft, loaded: &UnfittedReferences| {
        let config = draft.parse()?;
        propose(&sample, &config.monitors[0], &loaded.classes, loaded.yardstick().as_ref())
    };
    let proposal = match attempt(&draft, &loaded) {
        Err(Refusal::Doubt(Doubt { cure: Some(cure), why, .. })) if !is_order_given => {
            draft.apply(&cure);
            // A reference of unnamed scores has an order of its own, which the cure may contradict.
            loaded = UnfittedReferences::read(&draft.parse()?.monitors[0])
                .map_err(|_| Mistake(why.clone()).at(sample.name()))?;
            notes.push(format!("{}: {}", sample.name(), why.split("; set").next().unwrap_or_default()));
            attempt(&draft, &loaded)
        }
        outcome => outcome,
    };
    let proposal = proposal.map_err(|refusal| refusal.about(&sample))?;
    if let Some(doubt) = &proposal.reading.warning {
        bail!(Refusal::Doubt(doubt.clone()).about(&sample));
    }

    let names = loaded.classes.names();
    let mut comments = Map::new();
    if proposal.reading.trial.is_by_position
        && !draft.settings.contains_key("classes")
        && !draft.settings.contains_key("positive")
    {
        let is_alike = loaded.files.iter().all(|(_, rows)| rows.reading.trial.is_by_position);
        if !loaded.are_classes_ordered && !is_alike && !proposal.reading.trial.monitor.layout.answer.is_verdict() {
            bail!(mistake!(
                "the events' scores have no names, and the reference does not show their order; give it with --classes, \
                 such as --classes {}",
                names.join(",")
            ));
        }
        let comment =
            "The events' scores have no names. This is the reference's order: correct it if the model's differs.";
        comments.insert("classes".into(), comment.into());
        draft.settings.insert("classes".into(), json!(names));
        let order = names.join(", ");
        notes.push(format!(
            "The events' scores have no names. Are the classes in this order: {order}? If not, give --classes."
        ));
    }
    for (key, value) in proposal.settings {
        if value.is_null() {
            draft.settings.shift_remove(&key)
        } else {
            draft.settings.insert(key, value)
        };
    }
    // What is printed must start.
    let loaded = UnfittedReferences::read(&draft.parse()?.monitors[0])?;

    notes.extend(loaded.descriptions().map(String::from));
    notes.push(describe(&sample, &proposal.reading.trial, &loaded.classes, false, false));
    let mut configuration = draft.text(&comments);
    if !proposal.segments.is_empty() && !draft.settings.contains_key("segments") {
        writeln!(configuration, "# segments = {}", json!(proposal.segments))?;
    }
    Ok(ProposedConfig { configuration, notes })
}

/// Reads the reference. It shows whether labels are independent, its scores on another scale, or in another order.
fn read_reference(draft: &mut ConfigDraft) -> Result<UnfittedReferences, Mistake> {
    let (mistake, cure) = match UnfittedReferences::try_read(&draft.parse()?.monitors[0]) {
        Ok(loaded) => return Ok(loaded),
        Err(refusal) => refusal,
    };
    let others = [("task", json!("multilabel")), ("scale", json!("percentages")), ("scale", json!("logits"))];
    let changes = cure.as_ref().map_or(others.to_vec(), |cure| vec![setting_of(cure)]);
    for (key, value) in changes {
        let mut changed = draft.clone();
        if changed.settings.insert(key.into(), value).is_none()
            && let Ok(loaded) = changed.parse().and_then(|config| UnfittedReferences::read(&config.monitors[0]))
        {
            *draft = changed;
            return Ok(loaded);
        }
    }
    Err(mistake)
}

fn sample_topic(draft: &mut ConfigDraft) -> anyhow::Result<TopicSample> {
    let Config { connection, registry, monitors, .. } = draft.parse()?;
    let input = &monitors[0].input;
    let mut sample = TopicSample::new(&input.topic, Wire::new(input, registry)?, &monitors[0]);
    peek(&Cluster::new(connection)?, &input.topic, PEEKED, |record| {
        sample.keep(record.partition, record.offset, record);
        Ok(())
    })?;
    if sample.records.is_empty() {
        bail!(mistake!("the topic {} has no events to look at; send a few first", input.topic));
    }
    if !draft.settings.contains_key("where")
        && let Some(filter) = sample.keep_responses()
    {
        draft.settings.insert("where".into(), filter);
    }
    sample.look()?;
    Ok(sample)
}

fn setting_of(cure: &Cure) -> (&'static str, Value) {
    match cure {
        Cure::Classes(names) => ("classes", json!(names)),
        Cure::Positive(name) => ("positive", json!(name)),
    }
}

impl ConfigDraft<'_> {
    fn apply(&mut self, cure: &Cure) {
        let (key, value) = setting_of(cure);
        self.settings.insert(key.into(), value);
    }

    fn parse(&self) -> Result<Config, Mistake> {
        let (config, mistakes) = Document::parse(Path::new("init"), &self.text(&Map::new()))?.read();
        Mistake::gather(mistakes).map(|()| config)
    }

    /// `comments` go above the settings of the same keys.
    fn text(&self, comments: &Map<String, Value>) -> String {
        let mut lines = vec!["[kafka]".into(), format!("brokers = {}\n", toml_of(&json!(self.brokers)))];
        if let Some(url) = self.registry {
            lines.push(format!("[registry]\nurl = {}\n", toml_of(&json!(url))));
        }
        let topic = self.settings.get("topic").and_then(Value::as_str).unwrap_or_default();
        let name: String =
            topic.chars().take(64).map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
        lines.push(format!("[monitors.{name}]"));
        for (key, value) in &self.settings {
            lines.extend(comments.get(key).and_then(Value::as_str).map(|comment| format!("# {comment}")));
            lines.push(format!("{key} = {}", toml_of(value)));
        }
        lines.join("\n") + "\n"
    }
}

fn toml_of(value: &Value) -> toml::Value {
    toml::Value::try_from(value).expect("settings have no nulls")
}
