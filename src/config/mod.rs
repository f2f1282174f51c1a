//! The configuration: a TOML file under the environment, checked whole before anything connects.

mod conflicts;
pub mod monitor;
pub mod parse;
mod value;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use self::value::{Table, count, flattened, list, text};
use crate::formats::files::read_text;
use crate::formats::wire::registry::{Access, Registry};
use crate::kafka::connection::Connection;
use crate::mistake;
use crate::model::mistake::{Mistake, did_you_mean, listed};
use crate::model::secret::Secret;
use crate::model::settings::Monitor;

pub const LISTEN: &str = "127.0.0.1:9847";
pub const PREFIX: &str = "priorwatch";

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
        let (file, folder) = (self.path.display(), self.path.parent().unwrap_or(Path::new("")));
        let place = |table: &'static str| {
            let file = &file;
            move |key: &str| format!("{file}: {table}{key}")
        };
        let (top, kafka, http, registry) = (place(""), place("kafka."), place("http."), place("registry."));
        let mut root = Table::new(Some(self.root), &top);
        let mut section = |name| root.take(name, |value| Ok(value.clone()));
        let (mut kafka, mut http) = (Table::new(section("kafka"), &kafka), Table::new(section("http"), &http));
        let (mut registry, monitors) = (Table::new(section("registry"), &registry), section("monitors"));

        let connection = connection(&mut kafka, folder);
        let listen = http
            .take("listen", |value| address(&text(value)?))
            .unwrap_or(address(LISTEN).expect("the default is an address"));
        let access = access(&mut registry, folder);
        let client = access
            .and_then(|access| Registry::new(&access).map_err(|mistake| registry.refuse("ca_file", mistake)).ok());
        let monitors = monitors.and_then(|monitors| monitors.as_object().cloned()).unwrap_or_default();
        if monitors.is_empty() {
            root.refuse(
                "monitors",
                mistake!("there are none; add [monitors.NAME] with `topic`, `reference` and `windows`"),
            );
        }
        let mut mistakes: Vec<_> = [root, kafka, http, registry].into_iter().flat_map(Table::finish).collect();

        let sound = monitors.into_iter().filter_map(|(name, settings)| {
            let place = |key: &str| format!("{file}: monitors.{name}.{key}");
            let mut table = Table::new(Some(settings), &place);
            for (key, example) in [("topic", "\"scores\""), ("windows", "[\"5m\", \"1h/5m\"]")]
                .into_iter()
                .filter(|(key, _)| !table.has(key))
                .collect::<Vec<_>>()
            {
                table.refuse(key, mistake!("this is missing; add {key} = {example}"));
            }
            let monitor = monitor::read(&name, &mut table, folder);
            let mut own = table.finish();
            own.extend(monitor::unused(&monitor, monitor.input.audit_topic.is_some(), &place));
            if own.is_empty() && monitor.timing.windows.is_empty() {
                own.push(mistake!("give at least one, such as \"5m\"").at(place("windows")));
            }
            if name.contains('.') || name.len() > 64 || parse::topic(&name.as_str().into()).is_err() {
                own.push(mistake!(
                    "{file}: the monitor's name {name:?} must have at most 64 letters, digits, `_` and `-`"
                ));
            }
            let is_sound = own.is_empty();
            mistakes.extend(own);
            is_sound.then_some(monitor)
        });
        (Config { connection, registry: client, listen, monitors: sound.collect() }, mistakes)
    }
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
        (_, Some(wanted)) => names.iter().map(String::as_str).find(|name| *name == wanted).ok_or_else(|| {
            mistake!(
                "it has no monitor {wanted:?}, only {}{}",
                listed(names),
                did_you_mean(wanted, names.iter().map(String::as_str))
            )
        }),
    }
}

pub fn address(text: &str) -> Result<SocketAddr, Mistake> {
    text.to_socket_addrs()
        .ok()
        .and_then(|mut found| found.next())
        .ok_or_else(|| mistake!("{text:?} is not an address such as {LISTEN}"))
}

/// A file that holds one secret, less the line ending that editors add.
fn secret_file(folder: &Path, value: &Value) -> Result<Secret, Mistake> {
    let path = folder.join(text(value)?);
    read_text(&path)
        .map(|text| Secret::new(text.trim_end_matches(['\r', '\n']).into()))
        .map_err(|mistake| mistake.at(path.display()))
}

fn connection(table: &mut Table, folder: &Path) -> Connection {
    let brokers =
        table.take("brokers", |value| list(value, text)).map_or("localhost:9092".into(), |brokers| brokers.join(","));
    let mut connection = Connection::new(&brokers, &table.take("prefix", parse::topic).unwrap_or(PREFIX.into()));
    connection.replication = table.take("replication", |value| count(value, 100)).map(|count| count as i32);
    for section in ["properties", "property_files"] {
        for (name, value) in table.take(section, flattened).unwrap_or_default() {
            // A variable's name cannot have dots, and few properties have underscores.
            let name = if name.contains('.') { name } else { name.replace('_', ".") };
            let value = match section {
                "property_files" => secret_file(folder, &value),
                _ if name.ends_with(".location") && value != "probe" => {
                    text(&value).map(|path| Secret::new(folder.join(path).display().to_string()))
                }
                _ => text(&value).map(Secret::new),
            };
            if let Err(mistake) = value.and_then(|value| connection.set(&name, value)) {
                table.refuse(&format!("{section}.\"{name}\""), mistake);
            }
        }
    }
    if !connection.properties.is_empty()
        && let Err(mistake) = connection.vet()
    {
        table.refuse("properties", mistake);
    }
    connection
}

fn access(table: &mut Table, folder: &Path) -> Option<Access> {
    let url = table.take("url", |value| match text(value)? {
        url if url.contains('@') => {
            Err(mistake!("give the credentials as `username` and `password`, so that they stay out of logs"))
        }
        url if url.starts_with("http://") || url.starts_with("https://") => Ok(url),
        _ => Err(mistake!("this begins with http:// or https://")),
    });
    let name = table.take("username", text);
    let password = table
        .take("password", |value| text(value).map(Secret::new))
        .or(table.take("password_file", |value| secret_file(folder, value)));
    let authorities = table.take("ca_file", |value| secret_file(folder, value)).map(|pem| pem.expose().into());
    Some(Access {
        url: url?,
        user: name.map(|name| (name, password.unwrap_or(Secret::new(String::new())))),
        authorities,
    })
}
