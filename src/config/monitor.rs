//! A monitor's settings. Each is declared here once, for the file, the environment and the flags.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::conflicts::conflicts;
use super::parse::{self, unless};
use super::value::{Table, boolean, count, duration, list, number, number_that, parsed, per_class, text};
use crate::mistake;
use crate::model::limits;
use crate::model::mistake::Mistake;
use crate::model::settings::Monitor;

/// Puts a value into a monitor. Files are named relative to the folder.
type Apply = fn(&mut Monitor, &Value, &Path) -> Result<(), Mistake>;

pub struct Setting {
    pub key: &'static str,
    /// What `--help` calls the value, and says of the setting. One with no help bears only on the daemon,
    /// and its flag is hidden. A flag that is repeated for a list is also named in `cli::flags::LISTS`.
    pub value_name: &'static str,
    pub help: &'static str,
    apply: Apply,
}

/// `setting!(key, value name, help, field = |value| what to store)`.
macro_rules! setting {
    ($key:literal, $value_name:literal, $help:literal, $($field:ident).+ = |$value:ident $(, $folder:ident)?| $read:expr) => {
        Setting {
            key: $key,
            value_name: $value_name,
            help: $help,
            apply: |monitor, $value, _folder| {
                $(let $folder = _folder;)?
                monitor.$($field).+ = $read;
                Ok(())
            },
        }
    };
}

/// In the order of `--help`, in which they are applied too.
#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    setting!("reference", "FILE", "Labelled scores of the classifier: a `label` column and `p_<class>` columns",
        knowledge.reference = |value, folder| Some(if value == "-" { "-".into() } else { file(value, folder)? })),
    setting!("windows", "SIZE[/SLIDE]",
        "A window such as 5m or 1h/5m; repeat for more. Without one, the whole input is one window",
        timing.windows = |value| parse::windows(value)?),
    setting!("segments", "PATH", "Also estimate each value of this column; repeat for more",
        layout.segments = |value| parse::segments(value)?),

    setting!("scores", "PATH", "Where the scores are [default: `scores`, or the `p_<class>` fields]",
        layout.answer.scores = |value| Some(parsed(value)?)),
    setting!("score_columns", "PATTERN", "Where each class has its score, such as prob_{class}",
        layout.answer.columns = |value| Some(parsed(value)?)),
    setting!("score_names", "PATH", "A list that names the class of each of --scores",
        layout.answer.names = |value| Some(parsed(value)?)),
    setting!("decision", "PATH", "The predicted class: a verdict, or with --scores the class that a lone score is for",
        layout.answer.decision = |value| Some(parsed(value)?)),
    setting!("scale", "SCALE", "probabilities, logits, logprobs or percentages [default: probabilities]",
        layout.scale = |value| parsed(value)?),
    setting!("top_k", "K", "Events have only their K best scores; the reference is cut the same way",
        layout.top_k = |value| Some(count(value, limits::CLASSES)?)),
    setting!("time", "PATH", "Where the event time is [default: ts, time or timestamp]",
        layout.time = |value| Some(parsed(value)?)),
    setting!("time_format", "FORMAT",
        "auto, day-first, month-first, s, ms, us, ns, spreadsheet or a strptime pattern [default: auto]",
        layout.time_format = |value| parsed(value)?),
    setting!("timezone", "ZONE", "Where windows align, and where times without an offset are [default: UTC]",
        timing.zone = |value| parse::zone(value)?),
    setting!("where", "PATH=VALUE", "Keep only the events and reference rows that match; repeat for more",
        layout.filters = |value| parse::filters(value)?),
    setting!("label", "PATH", "The true class, in the reference and audit labels [default: label or labels]",
        layout.label = |value| Some(parsed(value)?)),
    setting!("multi_hot", "BOOL", "Of two labels: whether the list [0, 1] is a flag for each, not their positions",
        layout.multi_hot = |value| Some(boolean(value)?)),
    setting!("weight", "PATH", "The sampling weights of the reference and audit labels",
        layout.weight = |value| Some(parsed(value)?)),
    setting!("version_field", "PATH", "Where the model version is; --reference then holds {version}",
        layout.version = |value| Some(parsed(value)?)),

    setting!("classes", "A,B,..", "Names and order of the classes [default: the reference's]",
        knowledge.classes = |value| Some(list(value, text)?)),
    setting!("positive", "CLASS", "The class that a lone score speaks of [default: the last]",
        knowledge.positive = |value| Some(text(value)?)),
    setting!("training_prior", "SHARES",
        "Class shares of the training data, as 0.9,0.1 or ham=0.9,spam=0.1; can stand in for a reference",
        knowledge.training_prior = |value| Some(per_class(value, number)?)),
    setting!("confusion", "ROWS", "For verdicts: one row of rates or counts for each true class, as '90,10;20,80'",
        knowledge.confusion = |value| Some(per_class(value, |row| per_class(row, number))?)),
    setting!("sensitivity", "RATE", "For test results: how often a positive is found",
        knowledge.sensitivity = |value| Some(parse::rate(value)?)),
    setting!("specificity", "RATE", "For test results: how often a negative is cleared",
        knowledge.specificity = |value| Some(parse::rate(value)?)),

    setting!("task", "TASK", "single, ordinal or multilabel [default: single]",
        estimation.task = |value| parsed(value)?),
    setting!("method", "METHOD",
        "The headline estimate: auto, sld, acc, pacc, cc, pcc, o-sld, o-acc or o-pacc [default: auto]",
        estimation.method = |value| parsed(value)?),
    setting!("calibration", "MODE", "auto, or none for textbook SLD [default: auto]",
        estimation.calibration = |value| parsed(value)?),
    setting!("confidence", "LEVEL", "Of the intervals [default: 0.95]",
        estimation.confidence = |value| parse::confidence(value)?),
    setting!("tau", "WEIGHT", "Fixes the ordinal penalty [default: chosen from the data]",
        estimation.tau = |value| Some(number_that(value, |tau| tau >= 0.0, "0 or more")?)),
    setting!("values", "NUMBERS", "The grade of each ordinal class, for the mean",
        estimation.values = |value| Some(per_class(value, number)?)),
    setting!("max_segments", "N", "Further values of a column are pooled as _other [default: 1000]",
        bounds.max_segments = |value| count(value, limits::SEGMENT_VALUES)?),
    setting!("memory", "SIZE", "The budget for rows kept for SLD [default: 256MiB]",
        bounds.memory = |value| parse::memory(value)?),

    setting!("baseline", "BASELINE", "What a shift departs from: learned, reference or shares [default: learned]",
        alerting.baseline = |value| parse::baseline(value)?),
    setting!("min_effect", "CHANGE", "The smallest change worth an alert: 0.02, 50% or auto [default: auto]",
        alerting.min_effect = |value| parse::min_effect(value)?),
    setting!("false_alarm_every", "TIME", "Mean time between false alerts on a steady stream [default: 30d]",
        alerting.false_alarm_every = |value| parse::at_least_a_second(value)?),
    setting!("adopt_after", "TIME", "When a lasting shift becomes the baseline, or never [default: 1d]",
        alerting.adopt_after = |value| unless("never", value, duration)?),
    setting!("season", "CYCLE", "1d or 1w: compare with the same time of day or week",
        alerting.season = |value| unless("none", value, parsed)?),
    setting!("alert_on", "CLASS=WAY,..", "Alert only on these classes, going up, down or both [default: all, both]",
        alerting.alert_on = |value| parse::alert_on(value)?),

    // An instant without an offset is in the time zone, which has been applied by now.
    Setting { key: "start", value_name: "INSTANT", help: "Leave out the events before this", apply: |monitor, value, _| {
        monitor.input.start = parse::start(&text(value)?, &monitor.timing.zone)?;
        Ok(())
    }},
    setting!("topic", "TOPIC", "", input.topic = |value| parse::topic(value)?),
    setting!("audit_topic", "TOPIC", "", input.audit_topic = |value| Some(parse::topic(value)?)),
    setting!("encoding", "ENCODING", "", input.encoding = |value| parsed(value)?),
    setting!("schema", "FILE", "", input.schema = |value, folder| Some(file(value, folder)?)),
    setting!("message", "NAME", "", input.message = |value| Some(text(value)?)),
    setting!("lateness", "TIME", "", timing.lateness = |value| duration(value)?),
    setting!("revise_for", "TIME", "", timing.revise_for = |value| duration(value)?),
    setting!("idle_after", "TIME", "", timing.idle_after = |value| duration(value)?),
    setting!("future_tolerance", "TIME", "", timing.future_tolerance = |value| duration(value)?),
];

fn file(value: &Value, folder: &Path) -> Result<PathBuf, Mistake> {
    Ok(folder.join(text(value)?.replace('\\', "/")))
}

/// Reads every setting that is there. Paths of files are relative to `folder`.
pub(super) fn read(name: &str, table: &mut Table, folder: &Path) -> Monitor {
    let mut monitor = Monitor { name: name.into(), ..Monitor::default() };
    let has_knowledge =
        ["reference", "training_prior", "confusion", "sensitivity", "specificity"].iter().any(|key| table.has(key));
    let lacking_rate = match (table.has("sensitivity"), table.has("specificity")) {
        (true, false) => Some("specificity"),
        (false, true) => Some("sensitivity"),
        _ => None,
    };
    for setting in SETTINGS {
        table.take(setting.key, |value| (setting.apply)(&mut monitor, value, folder));
    }
    if !has_knowledge {
        let cure = "name a file of labelled scores, or else give `training_prior`, `confusion`, or `sensitivity` and \
                    `specificity`";
        table.refuse("reference", Mistake(cure.into()));
    }
    if let Some(key) = lacking_rate {
        table.refuse(key, mistake!("`sensitivity` and `specificity` go together"));
    }
    for (key, why) in conflicts(&monitor) {
        table.refuse(key, Mistake(why.into()));
    }
    monitor
}

/// The monitor of these settings, or every mistake in them. `place` names a key for a message.
pub fn of_settings(
    name: &str,
    settings: Map<String, Value>,
    has_other_labels: bool,
    place: &dyn Fn(&str) -> String,
) -> Result<Monitor, Mistake> {
    let mut table = Table::new(Some(settings.into()), place);
    let monitor = read(name, &mut table, Path::new(""));
    let mut mistakes = table.finish();
    mistakes.extend(unused(&monitor, has_other_labels || monitor.input.audit_topic.is_some(), place));
    Mistake::gather(mistakes).map(|()| monitor)
}

/// A mistake for each setting of labelled rows, where there is no reference and there are no other such rows.
pub(super) fn unused(monitor: &Monitor, has_other_labels: bool, place: &dyn Fn(&str) -> String) -> Vec<Mistake> {
    if has_other_labels || monitor.knowledge.reference.is_some() {
        return Vec::new();
    }
    let layout = &monitor.layout;
    let set = [("label", layout.label.is_some()), ("weight", layout.weight.is_some())];
    let why = mistake!("this applies to a reference or to audit labels, and there are none; each event counts once");
    set.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| why.clone().at(place(key))).collect()
}
