//! Settings that are sound alone, and that the others would leave without effect or contradict.

use crate::formats::event::{EventReader, LABEL_FIELDS};
use crate::model::path::Path;
use crate::model::settings::{Baseline, Calibrate, Monitor, Scale, Season, Task, VERSION};
use crate::model::time::DAY;
use crate::window::grid::Grid;

/// The key to refuse and the reason, for each conflict.
pub fn conflicts(monitor: &Monitor) -> Vec<(&'static str, &'static str)> {
    let rules = [of_knowledge(monitor), of_layout(monitor), of_estimates(monitor)].concat();
    rules.into_iter().filter(|rule| rule.0).map(|(_, key, why)| (key, why)).collect()
}

/// Whether it is broken, the key, and the reason.
type Rule = (bool, &'static str, &'static str);

#[rustfmt::skip]
fn of_knowledge(monitor: &Monitor) -> Vec<Rule> {
    let Monitor { layout, knowledge, estimation, .. } = monitor;
    let has_reference = knowledge.reference.is_some();
    let is_versioned = knowledge.reference.as_ref().is_some_and(|path| path.to_string_lossy().contains(VERSION));
    let has_rates = knowledge.hard_labels();
    let has_prior = knowledge.training_prior.is_some();
    vec![
        (layout.version.is_some() && !is_versioned,
            "reference", "with `version_field`, put {version} in the path, as in refs/{version}.parquet"),
        (layout.version.is_none() && is_versioned,
            "version_field", "`reference` has {version}, so name the field that holds it"),
        (has_rates && has_reference,
            "reference", "give either this or stated error rates, not both"),
        (knowledge.confusion.is_some() && knowledge.sensitivity.is_some(),
            "confusion", "give either this or `sensitivity`, not both"),
        (has_rates && monitor.is_multilabel(),
            "task", "a multi-label task needs scores and a reference, not stated error rates"),
        (has_prior && has_rates,
            "training_prior", "stated error rates make no use of this; remove it"),
        (has_prior && has_reference && estimation.calibration == Calibrate::Auto,
            "training_prior", "the reference takes its place; remove it, or set `calibration = \"none\"`"),
        (layout.answer.is_verdict() && has_prior && !has_reference,
            "decision", "verdicts can be corrected only with a `reference` or stated error rates"),
        (knowledge.positive.is_some() && monitor.is_multilabel(),
            "positive", "this is for two classes, not for a multi-label task"),
    ]
}

#[rustfmt::skip]
fn of_layout(monitor: &Monitor) -> Vec<Rule> {
    let Monitor { layout, input, .. } = monitor;
    let answer = &layout.answer;
    let is_multilabel = monitor.is_multilabel();
    let has_own_score = answer.decision.is_some() && answer.scores.is_some();
    let label = layout.label.clone().unwrap_or(Path::field(LABEL_FIELDS[0]));
    vec![
        (answer.columns.is_some() && (answer.scores.is_some() || answer.decision.is_some()),
            "score_columns", "this names every score by itself; remove `scores` and `decision`"),
        (answer.names.is_some() && answer.decision.is_some(),
            "score_names", "give either this or `decision`, not both"),
        (answer.decision.is_some() && answer.decision == answer.scores,
            "decision", "this is the path of `scores` too; for verdicts, remove `scores`"),
        (answer.is_verdict() && layout.scale != Scale::Probabilities,
            "scale", "a `decision` alone has no score to scale; set `scores` too, or remove this"),
        (answer.decision.is_some() && layout.top_k.is_some_and(|kept| kept > 1),
            "top_k", "a `decision` names one class; remove this"),
        (has_own_score && is_multilabel,
            "decision", "a multi-label task needs every label's score; set `score_names` for a list of their names"),
        (layout.top_k.is_some() && is_multilabel,
            "top_k", "a label that is left out has no score to stand in for it; send every label's"),
        (layout.multi_hot.is_some() && !is_multilabel,
            "multi_hot", "this needs `task = \"multilabel\"`"),
        (input.audit_topic.is_some() && answer.decision.as_ref() == Some(&label),
            "label", "the true class of an audit label cannot be in the field of `decision`; name another"),
        (input.audit_topic.as_ref() == Some(&input.topic),
            "audit_topic", "audit labels need a topic of their own"),
        (!EventReader::can_follow(monitor),
            "scores", "one path has [*] where another has a number; write [*] in both, or the number in both"),
    ]
}

#[rustfmt::skip]
fn of_estimates(monitor: &Monitor) -> Vec<Rule> {
    let Monitor { knowledge, estimation, alerting, timing, .. } = monitor;
    let is_ordinal = estimation.task == Task::Ordinal;
    let pane = Grid::of(&timing.windows).ok().filter(|_| !timing.windows.is_empty()).map(Grid::width);
    let season = alerting.season.map(|season| if season == Season::Day { DAY } else { 7 * DAY });
    vec![
        (estimation.tau.is_some() && !is_ordinal,
            "tau", "this needs `task = \"ordinal\"`"),
        (estimation.tau.is_some() && knowledge.reference.is_none(),
            "tau", "the ordinal penalty needs a `reference`"),
        (estimation.values.is_some() && !is_ordinal,
            "values", "this needs `task = \"ordinal\"`"),
        (alerting.baseline == Baseline::Reference && knowledge.sensitivity.is_some(),
            "baseline", "there is no reference to take shares from; give the shares, or leave it to be learned"),
        (season.is_some() && alerting.baseline != Baseline::Learned,
            "season", "only a learned baseline follows a season; remove this or `baseline`"),
        (season.zip(pane).is_some_and(|(season, pane)| season < 2 * pane),
            "season", "no window is short enough to follow it; add one of half its length or less, or remove this"),
    ]
}
