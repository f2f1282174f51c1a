//! The configuration: a TOML file under the environment, checked whole before anything connects.

mod conflicts;
pub mod monitor;
pub mod parse;
mod services;
pub mod value;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

pub use self::services::{LISTEN, PREFIX, address};
use self::value::Table;
use crate::formats::files::read_text;
use crate::formats::wire::registry::Registry;
use crate::kafka::connection::Connection;
use crate::mistake;
use crate::model::mistake::{Mistake, did_you_mean, listed};
use crate::model::settings::Monitor;

#[derive(Clone, Debug)]
pub struct Config {
    pub connection: Connection,
    pub registry: Option<Registry>,
    pub listen: SocketAddr,
    pub monitors: Vec<Monitor>,
}

/// The settings as they were written.
pub struct Document {
    path: PathBuf,
    root: Value,
}

impl Document {
    pub fn load(path: &Path) -> Result<Self, Mistake> {
        Self::parse(path, &read_text(path).map_err(|mistake| mistake.at(path.display()))?)
    }

    /// The text of a file at `path`, overridden by `PRIORWATCH__…` variables.
    pub fn parse(path: &Path, toml: &str) -> Result<Self, Mistake> {
        let environment = config::Environment::with_prefix("PRIORWATCH").prefix_separator("__").separator("__");
        let sources = config::Config::builder()
            .add_source(config::File::from_str(toml, config::FileFormat::Toml))
            .add_source(environment);
        let root = sources.build().and_then(config::Config::try_deserialize);
        Ok(Self { path: path.into(), root: root.map_err(|error| unreadable(path, toml, &error))? })
    }

    /// The name and settings of a monitor, or of the only one.
    pub fn monitor(&self, name: Option<&str>) -> Result<(String, Map<String, Value>), Mistake> {
        let monitors = self.root["monitors"].as_object().cloned().unwrap_or_default();
        let names: Vec<String> = monitors.keys().cloned().collect();
        let name = choose(&names, name).map_err(|mistake| mistake.at(self.path.display()))?;
        Ok((name.into(), monitors[name].as_object().cloned().unwrap_or_default()))
    }

    /// The configuration as far as it is sound, and every mistake in it. A monitor with one is left out.
    pub fn read(self) -> (Config, Vec<Mistake>) {
        let file = self.path.display();
        let folder = self.path.parent().unwrap_or(Path::new(""));
        let place = |key: &str| format!("{file}: {key}");
        let mut root = Table::new(Some(self.root), &place);

        let connection = root.section("kafka", |table| services::connection(table, folder));
        let listen = root.section("http", services::listen);
        let registry = root.section("registry", |table| services::registry(table, folder));
        let written = root.take("monitors", |value| Ok(value.as_object().cloned())).flatten().unwrap_or_default();
        if written.is_empty() {
            let cure = "there are none; add [monitors.NAME] with `topic`, `reference` and `windows`";
            root.refuse("monitors", Mistake(cure.into()));
        }

        let mut mistakes = root.finish();
        let mut monitors = Vec::new();
        for (name, settings) in written {
            match monitor_in_file(&self.path, &name, settings, folder) {
                Ok(monitor) => monitors.push(monitor),
                Err(its_own) => mistakes.extend(its_own),
            }
        }
        (Config { connection, registry, listen, monitors }, mistakes)
    }
}

/// A daemon's monitor, which needs a topic, windows, and a name that can be part of a topic's.
fn monitor_in_file(file: &Path, name: &str, settings: Value, folder: &Path) -> Result<Monitor, Vec<Mistake>> {
    let file = file.display();
    let place = |key: &str| format!("{file}: monitors.{name}.{key}");
    let mut table = Table::new(Some(settings), &place);
    for (key, example) in [("topic", r#""scores""#), ("windows", r#"["5m", "1h/5m"]"#)] {
        if !table.has(key) {
            table.refuse(key, mistake!("this is missing; add {key} = {example}"));
        }
    }
    let monitor = monitor::read(name, &mut table, folder);
    let mut mistakes = table.finish();
    mistakes.extend(monitor::unused(&monitor, monitor.input.audit_topic.is_some(), &place));
    if mistakes.is_empty() && monitor.timing.windows.is_empty() {
        mistakes.push(mistake!("give at least one, such as \"5m\"").at(place("windows")));
    }
    if name.contains('.') || name.len() > 64 || parse::topic(&name.into()).is_err() {
        mistakes
            .push(mistake!("{file}: the monitor's name {name:?} must have at most 64 letters, digits, `_` and `-`"));
    }
    if mistakes.is_empty() { Ok(monitor) } else { Err(mistakes) }
}

/// Why a file is not TOML. The parser's own message quotes the line, which may hold a secret.
fn unreadable(path: &Path, toml: &str, error: &config::ConfigError) -> Mistake {
    let config::ConfigError::FileParse { cause, .. } = error else { return mistake!("{}: {error}", path.display()) };
    let Some(error) = cause.downcast_ref::<toml::de::Error>() else {
        return mistake!("{}: this is not TOML", path.display());
    };
    let line = error.span().map_or(1, |span| 1 + toml[..span.start].matches('\n').count());
    mistake!("{}, line {line}: {}", path.display(), error.message())
}

impl Config {
    /// Fails with every mistake, a line each.
    pub fn load(path: &Path) -> Result<Self, Mistake> {
        let (config, mistakes) = Document::load(path)?.read();
        Mistake::gather(mistakes).map(|()| config)
    }
}

/// The wanted name, or the only one.
pub fn choose<'a>(names: &'a [String], wanted: Option<&str>) -> Result<&'a str, Mistake> {
    match (names, wanted) {
        ([only], None) => Ok(only),
        ([], _) => Err(mistake!("it has no [monitors.NAME] table")),
        (_, None) => Err(mistake!("choose one of its monitors ({}) with --monitor", listed(names))),
        (_, Some(wanted)) => {
            let mut known = names.iter().map(String::as_str);
            let hint = did_you_mean(wanted, known.clone());
            let missing = || mistake!("it has no monitor {wanted:?}, only {}{hint}", listed(names));
            known.find(|name| *name == wanted).ok_or_else(missing)
        }
    }
}
