//! The classes that a reference implies, where the settings do not name them.

use itertools::Itertools;

use crate::formats::event::label_list;
use crate::formats::files::{EventFile, SCORE_FIELDS, VAGUE_SCORE_FIELDS};
use crate::formats::sink::Scalar;
use crate::formats::survey::{Finding, Survey};
use crate::mistake;
use crate::model::classes::{Classes, loose};
use crate::model::mistake::{Mistake, listed};
use crate::model::path::{Path, Step};
use crate::model::pattern::{CLASS, ClassPattern};
use crate::model::settings::Monitor;
use crate::reading::{class_patterns, is_hinted};

/// Names of classes, and whether the file shows their order.
#[derive(Clone, Debug)]
pub struct ClassNames {
    pub names: Vec<String>,
    pub are_ordered: bool,
}

/// The names in the order of the file's columns or keys. Where only the labels name them, they are sorted, as
/// scikit-learn sorts them.
pub fn of_reference(file: &EventFile, monitor: &Monitor, label: Option<&Path>) -> Result<ClassNames, Mistake> {
    let ordered = |names| Ok(ClassNames { names, are_ordered: true });
    let multilabel = monitor.is_multilabel();
    let labels = label.map_or(Ok(Vec::new()), |label| distinct_labels(file, label, multilabel))?;
    let is_label = |name: &String| labels.iter().any(|label| loose(label.as_bytes()) == loose(name.as_bytes()));
    let labels_are_words = labels.iter().any(|label| {
        let value = Scalar::Text(label.as_bytes());
        value.number().is_none() && value.boolean().is_none() && !label.starts_with("LABEL_")
    });

    let answer = &monitor.layout.answer;
    let pattern = answer.columns.clone().unwrap_or(ClassPattern::prefixed("p_"));
    let mut columns = named_by(&pattern, &file.survey);
    columns.retain(|name| is_label(name) || !["value", "val", "adj"].contains(&name.to_lowercase().as_str()));
    if answer.scores.is_some() || answer.decision.is_some() || (labels_are_words && !columns.iter().any(is_label)) {
        columns.clear();
    }
    if columns.len() >= 2 {
        return ordered(columns);
    }
    let flags = named_by(&ClassPattern::prefixed("y_"), &file.survey);
    if multilabel && label.is_none() {
        return ordered(flags);
    }
    if let Some(names) = in_keys(file, monitor, &labels, is_label).or_else(|| in_other_columns(file, &labels, is_label))
    {
        return ordered(names);
    }
    let mut names = labels.clone();
    if let [positive] = &columns[..] {
        // One column of scores speaks of the positive class, which comes last.
        let has_other_scores = SCORE_FIELDS.iter().any(|&name| file.survey.find(&Path::field(name)).is_some());
        if !labels_are_words && names.len() == 2 && !is_label(positive) && !has_other_scores {
            return ordered(vec![format!("not_{positive}"), positive.clone()]);
        }
        names.sort_by_key(|name| loose(name.as_bytes()) == loose(positive.as_bytes()));
    }
    if let Some(label) = label {
        require_no_ties(file, label, &names)?;
    }
    Ok(ClassNames { names, are_ordered: !columns.is_empty() })
}

/// What stands for the class in each field that fits a pattern.
pub fn named_by(pattern: &ClassPattern, survey: &Survey) -> Vec<String> {
    let names = survey.findings().iter().filter_map(|finding| pattern.class_in(&finding.steps));
    names.map(|name| name.trim().to_owned()).unique().collect()
}

/// The keys of a map of scores.
fn in_keys(
    file: &EventFile,
    monitor: &Monitor,
    labels: &[String],
    is_label: impl Fn(&String) -> bool,
) -> Option<Vec<String>> {
    let usual = SCORE_FIELDS.into_iter().chain(VAGUE_SCORE_FIELDS).map(Path::field);
    let scores =
        monitor.layout.answer.scores.clone().into_iter().chain(usual).find_map(|path| file.survey.find(&path))?;
    let keys: Vec<String> = file.survey.fields(scores).map(String::from).collect();
    (keys.len() >= labels.len().max(2) && keys.iter().any(is_label)).then_some(keys)
}

/// The labels in the order of the columns that are named after them, under any pattern.
fn in_other_columns(file: &EventFile, labels: &[String], is_label: impl Fn(&String) -> bool) -> Option<Vec<String>> {
    let classes = Classes::new(labels.into(), None).ok()?;
    let mut patterns = class_patterns(file.survey.findings().iter(), &classes);
    patterns.sort_by_key(|pattern| !is_hinted(&pattern.to_string()));
    patterns.iter().find_map(|pattern| {
        let names: Vec<String> = named_by(pattern, &file.survey).into_iter().filter(&is_label).collect();
        let is_bare = pattern.to_string() == CLASS;
        let as_labelled = |name: &String| classes.find(name.as_bytes()).map(|class| labels[class].clone());
        (names.len() == labels.len())
            .then(|| if is_bare { names } else { names.iter().filter_map(as_labelled).collect() })
    })
}

/// The distinct labels, sorted, with `1.0` and `1`, or `Spam` and `spam`, as one.
fn distinct_labels(file: &EventFile, label: &Path, multilabel: bool) -> Result<Vec<String>, Mistake> {
    let survey = file.source.survey(Survey::of(label), usize::MAX)?;
    let Some(found) = survey.find(label) else { return Ok(Vec::new()) };
    let is_same_step = |(step, wanted): (&Step, &Step)| {
        step == wanted || (label.has_each() && matches!((step, wanted), (Step::Item(_), Step::Item(_))))
    };
    let is_at_label = |each: &&Finding| {
        each.steps.len() >= found.steps.len() && each.steps.iter().zip(&found.steps).all(is_same_step)
    };
    let findings = survey.findings().iter().filter(is_at_label);
    let mut labels: Vec<String> = Vec::new();
    for value in findings.flat_map(|finding| &finding.values) {
        let is_list = multilabel || value.starts_with('[');
        let parts: Vec<&[u8]> = if is_list { label_list(value.as_bytes()).collect() } else { vec![value.as_bytes()] };
        for text in parts {
            let cell = Scalar::Cell { text, european: true };
            labels.push(cell.number().map_or_else(|| cell.spelled().trim().into(), |number| number.to_string()));
        }
    }
    let mut labels: Vec<String> = labels.into_iter().unique_by(|label| loose(label.as_bytes())).collect();
    labels.sort_by(|a, b| match (a.parse::<f64>(), b.parse::<f64>()) {
        (Ok(a), Ok(b)) => a.total_cmp(&b),
        (a_number, b_number) => b_number.is_ok().cmp(&a_number.is_ok()).then(a.cmp(b)),
    });
    Ok(labels)
}

/// Where several people labelled each item, the mean of their 0s and 1s may stand in the label's column.
fn require_no_ties(file: &EventFile, label: &Path, names: &[String]) -> Result<(), Mistake> {
    let numbers: Option<Vec<f64>> = names.iter().map(|name| name.parse().ok()).collect();
    let Some([0.0, between @ .., 1.0]) = numbers.as_deref() else { return Ok(()) };
    let has_more_scores = file.survey.findings().iter().any(|finding| finding.items == names.len());
    if between.is_empty() || has_more_scores {
        return Ok(());
    }
    let mut rows = 0;
    let mut counter = Survey::of(label);
    file.source.walk(&mut counter, usize::MAX, |survey, _, _| {
        let values = survey.find(label).into_iter().flat_map(|found| &found.values);
        let numbers = values.filter_map(|value| Scalar::Cell { text: value.as_bytes(), european: true }.number());
        rows += numbers.filter(|number| between.contains(number)).count();
        survey.forget_values();
    })?;
    Err(mistake!(
        "{}: {rows} rows have the label {}, which makes a third class beside 0 and 1; decide those rows, or if it is a \
         class, set `classes`",
        file.name(),
        listed(&names[1..names.len() - 1])
    ))
}
