//! Every monitor setting as a flag.

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use serde_json::{Map, Value};

use crate::config::Document;
use crate::config::monitor::{SETTINGS, of_settings};
use crate::model::mistake::Mistake;
use crate::model::settings::Monitor;

/// Lists whose flag is in the singular, and is repeated.
pub const LISTS: [&str; 2] = ["windows", "segments"];

pub fn flag(key: &str) -> String {
    if LISTS.contains(&key) { key.trim_end_matches('s').into() } else { key.replace('_', "-") }
}

/// The settings that were given as flags, by their keys.
#[derive(Clone, Debug, Default)]
pub struct SettingFlags(pub Map<String, Value>);

/// A monitor as the command line describes it: by flags, by a configuration, or by flags over one.
#[derive(Clone, Debug, Args)]
pub struct MonitorFlags {
    /// Take a monitor's settings from this configuration; flags override them
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The monitor, if the configuration has several
    #[arg(long, value_name = "NAME")]
    monitor: Option<String>,
    #[command(flatten)]
    pub settings: SettingFlags,
}

impl MonitorFlags {
    /// `has_other_labels` if the command reads labelled rows beside the reference.
    pub fn resolve(&self, has_other_labels: bool) -> Result<Monitor, Mistake> {
        let flags = &self.settings.0;
        let Some(path) = &self.config else {
            let name = self.monitor.as_deref().unwrap_or("replay");
            return of_settings(name, flags.clone(), has_other_labels, &|key| format!("--{}", flag(key)));
        };
        let (name, mut settings) = Document::load(path)?.monitor(self.monitor.as_deref())?;
        // Files named in the configuration are beside it, and those named by flags are where the user is.
        if let Some(Value::String(reference)) = settings.get_mut("reference") {
            *reference = path.parent().unwrap_or(Path::new("")).join(&*reference).display().to_string();
        }
        settings.extend(flags.clone());
        let place = |key: &str| match flags.contains_key(key) {
            true => format!("--{}", flag(key)),
            false => format!("{}: monitors.{name}.{key}", path.display()),
        };
        of_settings(&name, settings, has_other_labels, &place)
    }
}

impl Args for SettingFlags {
    fn augment_args(command: Command) -> Command {
        command.args(SETTINGS.iter().map(|setting| {
            let is_list = LISTS.contains(&setting.key);
            Arg::new(setting.key)
                .long(flag(setting.key))
                .aliases(is_list.then_some(setting.key))
                .value_name(setting.value_name)
                .help(setting.help)
                .hide(setting.help.is_empty())
                .help_heading("Monitor settings")
                .action(if is_list || setting.key == "where" { ArgAction::Append } else { ArgAction::Set })
                .allow_negative_numbers(true)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SettingFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = SETTINGS.iter().filter_map(|setting| {
            let values: Vec<&str> = matches.get_many::<String>(setting.key)?.map(String::as_str).collect();
            let value = if setting.key == "where" { filters(&values) } else { values.join(",").into() };
            Some((setting.key.to_owned(), value))
        });
        Ok(Self(given.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

/// `a=1`, `a=2`, `b=3` as a table of lists. Anything else becomes a value that the setting refuses.
fn filters(given: &[&str]) -> Value {
    let Some(pairs) = given.iter().map(|filter| filter.split_once('=')).collect::<Option<Vec<_>>>() else {
        return Value::Bool(false);
    };
    let values_of = |path: &str| pairs.iter().filter(|pair| pair.0 == path).map(|pair| pair.1).collect::<Value>();
    pairs.iter().map(|&(path, _)| (path, values_of(path))).collect()
}
