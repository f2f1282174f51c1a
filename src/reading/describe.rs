//! A reading in words, and as settings.

use serde_json::{Map, Value, json};

use super::records::Records;
use super::trial::Trial;
use crate::formats::event::{LABEL_FIELDS, TIME_FIELDS};
use crate::formats::survey::Survey;
use crate::model::classes::Classes;
use crate::model::mistake::listed;
use crate::model::path::Path;
use crate::model::settings::{Layout, Scale, ScoreFields};

/// Where the scores or the verdicts are, for a message.
pub fn scores_place(answer: &ScoreFields) -> String {
    match (&answer.columns, answer.scores.as_ref().or(answer.decision.as_ref())) {
        (Some(pattern), _) => format!("`{pattern}`"),
        (_, Some(path)) => format!("`{path}`"),
        _ => "`scores`".into(),
    }
}

/// One line that says which fields were taken for the scores, the class, the time and the weight.
pub fn describe(records: &dyn Records, trial: &Trial, classes: &Classes, labelled: bool, is_file: bool) -> String {
    let layout = &trial.monitor.layout;
    let found = |set: &Option<Path>, usual: &[&str]| {
        let usual = usual.iter().find_map(|&name| records.survey().find(&Path::field(name)));
        set.clone().or(usual.map(|finding| finding.path())).map(|path| format!("`{path}`"))
    };
    let class = match (labelled, &layout.answer.decision) {
        (true, _) => format!("true class from {}", found(&layout.label, &LABEL_FIELDS).unwrap_or("`y_{class}`".into())),
        (false, Some(path)) => format!("class from `{path}`"),
        (false, None) => "class by the top score".into(),
    };
    let time = match found(&layout.time, &TIME_FIELDS) {
        Some(path) => format!("time from {path}"),
        None if is_file => "no time".into(),
        None => "time from `kafka:timestamp`".into(),
    };
    let weight =
        layout.weight.as_ref().filter(|_| labelled).map_or("no weight".into(), |path| format!("weight from `{path}`"));
    format!("reading {}: {}; {class}; {time}; {weight}", records.name(), scores(records, trial, classes))
}

fn scores(records: &dyn Records, trial: &Trial, classes: &Classes) -> String {
    let layout = &trial.monitor.layout;
    let answer = &layout.answer;
    let survey = records.survey();
    let place = match answer.is_unset() && survey.find(&Path::field("scores")).is_none() {
        true if survey.findings()[0].items > 0 => "`$`".into(),
        true => "`p_{class}`".into(),
        false => scores_place(answer),
    };
    if answer.is_verdict() {
        return format!("no scores, but verdicts from {place}{}", of_decisions(survey, trial, classes));
    }
    let mut text = format!("scores from {place}");
    if layout.scale != Scale::Probabilities {
        text += &format!(" in {}", layout.scale);
    }
    text += &match (&answer.decision, &answer.names) {
        (Some(path), _) => {
            format!(", as the probability of the class in `{path}`{}", of_decisions(survey, trial, classes))
        }
        (_, Some(path)) => format!(", named by `{path}`"),
        _ if trial.is_lone() => format!(", as the probability of {}", listed(&[&classes.names()[classes.positive()]])),
        _ if trial.is_listed() || trial.is_by_position => format!(", in the order {}", listed(classes.names())),
        _ => ", by the names of the classes".into(),
    };
    if let Some(kept) = layout.top_k {
        text += &format!(", the best {kept} only");
    }
    text
}

/// What had to be assumed of the decisions, and how many of those that were looked at are no class.
fn of_decisions(survey: &Survey, trial: &Trial, classes: &Classes) -> String {
    let mut text = String::new();
    if trial.decides_by_truth_value(survey, classes) {
        text += &format!(", where true or 1 is {}", listed(&[&classes.names()[classes.positive()]]));
    } else if trial.is_by_position {
        text += &format!(", numbered in the order {}", listed(classes.names()));
    }
    if trial.forms.unsure > 0 {
        text += &format!(", of which {} in {} name no class", trial.forms.unsure, trial.stats.accepted);
    }
    text
}

/// The settings that say where and how the scores are, as far as they differ from those of `before`.
pub fn answer_settings(layout: &Layout, before: &Layout) -> Map<String, Value> {
    let all = |layout: &Layout| {
        let answer = &layout.answer;
        let path = |path: &Option<Path>| json!(path.as_ref().map(Path::to_string));
        [
            ("scores", path(&answer.scores)),
            ("score_columns", json!(answer.columns.as_ref().map(ToString::to_string))),
            ("score_names", path(&answer.names)),
            ("decision", path(&answer.decision)),
            ("scale", json!(layout.scale)),
            ("top_k", json!(layout.top_k)),
        ]
    };
    let changed = all(layout).into_iter().zip(all(before)).filter(|(now, before)| now != before);
    changed.map(|((key, value), _)| (key.to_owned(), value)).collect()
}
