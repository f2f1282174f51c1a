//! Every monitor setting as a flag of `replay` and `evaluate`.

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use serde_json::{Map, Value};

use super::value::Table;
use super::{Document, monitor};
use crate::model::mistake::Mistake;
use crate::model::settings::Monitor;

/// Each setting's key, the name of its value, and its help. Those with no help bear only on the daemon.
const SETTINGS: [(&str, &str, &str); 42] = [
    ("reference", "FILE", "Labelled scores of the classifier: a `label` column and `p_<class>` columns"),
    (
        "windows",
        "SIZE[/SLIDE]",
        "A window such as 5m or 1h/5m; repeat for more. Without one, the whole input is one window",
    ),
    ("segments", "PATH", "Also estimate each value of this column; repeat for more"),
    ("scores", "PATH", "Where the scores are [default: `scores`, or the `p_<class>` fields]"),
    ("scale", "SCALE", "probabilities, logits or percentages [default: probabilities]"),
    ("top_k", "K", "Events have only their K best scores; the reference is cut the same way"),
    ("time", "PATH", "Where the event time is [default: ts, time or timestamp]"),
    ("time_format", "FORMAT", "auto, day-first, month-first, s, ms, us, ns or a strptime pattern [default: auto]"),
    ("timezone", "ZONE", "Where windows align, and where times without an offset are [default: UTC]"),
    ("where", "PATH=VALUE", "Keep only the events that match; repeat for more"),
    ("label", "PATH", "The reference's true class [default: label or labels]"),
    ("weight", "PATH", "The reference's sampling weights"),
    ("version_field", "PATH", "Where the model version is; --reference then holds {version}"),
    ("classes", "A,B,..", "Names and order of the classes [default: the reference's]"),
    ("positive", "CLASS", "The class that a lone score speaks of [default: the last]"),
    ("task", "TASK", "single, ordinal or multilabel [default: single]"),
    (
        "method",
        "METHOD",
        "The headline estimate: auto, sld, acc, pacc, cc, pcc, o-sld, o-acc or o-pacc [default: auto]",
    ),
    ("calibration", "MODE", "auto, or none for textbook SLD [default: auto]"),
    ("confidence", "LEVEL", "Of the intervals [default: 0.95]"),
    (
        "training_prior",
        "SHARES",
        "Class shares of the training data, as 0.9,0.1 or ham=0.9,spam=0.1; can stand in for a reference",
    ),
    ("confusion", "ROWS", "For hard labels: one row of rates or counts for each true class, as '90,10;20,80'"),
    ("sensitivity", "RATE", "For test results: how often a positive is found"),
    ("specificity", "RATE", "For test results: how often a negative is cleared"),
    ("tau", "WEIGHT", "Fixes the ordinal penalty [default: chosen from the data]"),
    ("values", "NUMBERS", "The grade of each ordinal class, for the mean"),
    ("max_segments", "N", "Further values of a column are pooled as _other [default: 1000]"),
    ("memory", "SIZE", "The budget for rows kept for SLD [default: 256MiB]"),
    ("baseline", "BASELINE", "What a shift departs from: learned, reference or shares [default: learned]"),
    ("min_effect", "CHANGE", "The smallest change worth an alert: 0.02, 50% or auto [default: auto]"),
    ("false_alarm_every", "TIME", "Mean time between false alerts on a steady stream [default: 30d]"),
    ("adopt_after", "TIME", "When a lasting shift becomes the baseline, or never [default: 1d]"),
    ("season", "CYCLE", "1d or 1w: compare with the same time of day or week"),
    ("topic", "", ""),
    ("audit_topic", "", ""),
    ("start", "", ""),
    ("encoding", "", ""),
    ("schema", "", ""),
    ("message", "", ""),
    ("lateness", "", ""),
    ("revise_for", "", ""),
    ("idle_after", "", ""),
    ("future_tolerance", "", ""),
];
/// Flags that may be repeated. The first two are then named in the singular.
const REPEATED: [&str; 3] = ["windows", "segments", "where"];

fn flag(key: &str) -> String {
    if REPEATED[..2].contains(&key) { key.trim_end_matches('s').into() } else { key.replace('_', "-") }
}

/// A monitor as the command line describes it: by flags, by a configuration, or by flags over one.
#[derive(Clone, Debug, Default)]
pub struct MonitorFlags {
    pub config: Option<PathBuf>,
    monitor: Option<String>,
    settings: Map<String, Value>,
}

impl MonitorFlags {
    pub fn resolve(&self) -> Result<Monitor, Mistake> {
        let (name, mut settings, file) = match &self.config {
            Some(path) => {
                let (name, settings) = Document::load(path)?.monitor(self.monitor.as_deref())?;
                (name, settings, path.display().to_string())
            }
            None => (self.monitor.clone().unwrap_or("replay".into()), Map::new(), String::new()),
        };
        // Files named in the configuration are beside it, and those named by flags are where the user is.
        let folder = self.config.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        if let Some(Value::String(path)) = settings.get_mut("reference") {
            *path = folder.join(&*path).display().to_string();
        }
        settings.extend(self.settings.clone());
        let place = |key: &str| match self.settings.contains_key(key) || file.is_empty() {
            true => format!("--{}", flag(key)),
            false => format!("{file}: monitors.{name}.{key}"),
        };
        let mut table = Table::new(Some(settings.into()), &place);
        let monitor = monitor::read(&name, &mut table, Path::new(""));
        Mistake::gather(table.finish()).map(|()| monitor)
    }
}

impl Args for MonitorFlags {
    fn augment_args(command: Command) -> Command {
        let settings = SETTINGS.iter().map(|&(key, value, help)| {
            let flag = Arg::new(key).long(flag(key)).help(help).hide(help.is_empty()).help_heading("Monitor settings");
            let flag = if value.is_empty() { flag } else { flag.value_name(value) };
            let flag = if REPEATED[..2].contains(&key) { flag.alias(key) } else { flag };
            flag.action(if REPEATED.contains(&key) { ArgAction::Append } else { ArgAction::Set })
                .allow_negative_numbers(true)
        });
        let config = Arg::new("config").long("config").value_name("FILE").value_parser(clap::value_parser!(PathBuf));
        command
            .arg(config.help("Take a monitor's settings from this configuration; flags override them"))
            .arg(
                Arg::new("monitor")
                    .long("monitor")
                    .value_name("NAME")
                    .help("The monitor, if the configuration has several"),
            )
            .args(settings)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for MonitorFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = SETTINGS.iter().filter_map(|&(key, ..)| {
            let values: Vec<&str> = matches.get_many::<String>(key)?.map(String::as_str).collect();
            Some((key.to_owned(), if key == "where" { filters(&values) } else { values.join(",").into() }))
        });
        Ok(Self {
            config: matches.get_one("config").cloned(),
            monitor: matches.get_one("monitor").cloned(),
            settings: given.collect(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

/// `a=1`, `a=2`, `b=3` as a table of lists. Anything else becomes a value that the setting refuses.
fn filters(given: &[&str]) -> Value {
    let pairs: Option<Vec<_>> = given.iter().map(|filter| filter.split_once('=')).collect();
    let values = |pairs: &[(&str, &str)], path: &str| {
        pairs.iter().filter(|pair| pair.0 == path).map(|pair| pair.1).collect::<Value>()
    };
    pairs.map_or(Value::Bool(false), |pairs| pairs.iter().map(|(path, _)| (*path, values(&pairs, path))).collect())
}
