//! The fields that could hold a classifier's answer, judged by their names and by the kinds of their values.

use indexmap::IndexSet;
use itertools::Itertools;

use crate::formats::event::{LABEL_FIELDS, class_in_field, class_of, label_list, verdict_of};
use crate::formats::files::{SCORE_FIELDS, VAGUE_SCORE_FIELDS};
use crate::formats::sink::Scalar;
use crate::formats::survey::{Finding, Survey};
use crate::model::classes::Classes;
use crate::model::path::{Path, Step};
use crate::model::pattern::{CLASS, ClassPattern};
use crate::model::settings::{Layout, ScoreFields};

/// Parts of the names that scores usually have, the most telling first.
const SCORE_HINTS: [&str; 12] = [
    "prob",
    "posterior",
    "softmax",
    "score",
    "conf",
    "likelihood",
    "logit",
    "pred",
    "yhat",
    "y_hat",
    "output",
    "result",
];
/// Parts of the names of what is not the answer, however they end.
const NOT_THE_ANSWER: [&str; 9] =
    ["input", "feature", "request", "threshold", "truth", "true_", "actual", "problem", "config"];
/// Parts of the names that a predicted class usually has, the most telling first.
const DECISION_HINTS: [&str; 14] = [
    "verdict",
    "decision",
    "pred",
    "judg",
    "yhat",
    "y_hat",
    "answer",
    "result",
    "output",
    "flagged",
    "label",
    "class",
    "categor",
    "sentiment",
];
/// So many of those are never said of a true class. The rest are said of both.
const PREDICTION_HINTS: usize = 10;
/// Parts of the names of what a person decided.
const HUMAN_HINTS: [&str; 6] = ["human", "gold", "expert", "review", "annotat", "manual"];
/// Of each kind of field, at most this many are tried.
const MOST: usize = 24;

/// How likely a field is by its name alone. Less is likelier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// The settings name it, or it needs none.
    Settled,
    /// It is where the reference has its scores.
    AsInReference,
    /// Its fields are named after the classes, and perhaps like scores.
    NamedByClass,
    /// It has one of the usual names, of this rank.
    Usual(usize),
    Hinted(usize),
    Unhinted,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub answer: ScoreFields,
    pub standing: Standing,
}

/// What some records offer.
pub struct Fields<'a> {
    pub survey: &'a Survey,
    pub classes: &'a Classes,
    /// The findings that have another use: the true label, the weight, the time or the version.
    taken: Vec<&'a [Step]>,
}

impl<'a> Fields<'a> {
    pub fn new(survey: &'a Survey, classes: &'a Classes, layout: &Layout, labelled: bool) -> Self {
        let usual_label = LABEL_FIELDS.into_iter().map(Path::field).find(|path| survey.find(path).is_some());
        let label = layout.label.clone().or(usual_label.filter(|_| labelled));
        let taken = [&label, &layout.weight, &layout.time, &layout.version].into_iter().flatten();
        Self { survey, classes, taken: taken.filter_map(|path| Some(&*survey.find(path)?.steps)).collect() }
    }

    /// Those that are free, and not past the first item of a list, which stands for all.
    fn free(&self) -> impl Iterator<Item = &'a Finding> {
        self.survey.findings().iter().filter(|finding| {
            let in_outputs = |position: usize| finding.steps[..position].last() == Some(&Step::Field("outputs".into()));
            let mut later_items = finding.steps.iter().positions(|step| matches!(step, Step::Item(1..)));
            let is_repeat = later_items.any(|position| !in_outputs(position));
            !is_repeat && !self.taken.iter().any(|taken| finding.steps.starts_with(taken))
        })
    }

    /// Whether the records need no setting: they have `scores` or `p_<class>` fields, or are lists.
    pub fn has_usual_scores(&self) -> bool {
        let prefixed = ClassPattern::prefixed("p_");
        let is_prefixed = |finding: &Finding| {
            prefixed.class_in(&finding.steps).is_some_and(|name| self.classes.find(name.as_bytes()).is_some())
        };
        let mut top = self.survey.children(&self.survey.findings()[0]);
        top.any(|field| is_prefixed(field) || matches!(field.steps[0], Step::Item(_)))
            || self.survey.find(&Path::field("scores")).is_some()
    }

    /// Every place that could hold scores, the likeliest first.
    pub fn scores(&self) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        if self.has_usual_scores() {
            candidates.push(Candidate { answer: ScoreFields::default(), standing: Standing::Settled });
        }
        let patterns = class_patterns(self.free(), self.classes);
        for pattern in &patterns {
            let text = pattern.to_string();
            let is_likely = text == CLASS || is_hinted(&text) || text.eq_ignore_ascii_case("p{class}");
            let standing = match is_likely {
                true => Standing::NamedByClass,
                false if self.names_every_class(pattern) => Standing::Hinted(SCORE_HINTS.len()),
                false => Standing::Unhinted,
            };
            let answer = ScoreFields { columns: Some(pattern.clone()), ..ScoreFields::default() };
            candidates.push(Candidate { answer, standing });
        }
        let is_in_pattern = |finding: &Finding| {
            let names = patterns.iter().filter_map(|pattern| pattern.class_in(&finding.steps));
            names.into_iter().any(|name| class_in_field(name.as_bytes(), self.classes).is_some())
        };
        let places = self.free().filter(|finding| self.could_hold_scores(finding) && !is_in_pattern(finding));
        let mut by_path = Vec::new();
        for finding in places {
            let standing = self.standing(finding);
            let each = with_each(&finding.steps);
            for steps in each.into_iter().chain([finding.steps.clone()]) {
                by_path.push(Candidate { answer: ScoreFields::at(Path::Payload(steps)), standing });
            }
        }
        by_path.sort_by_key(|candidate| candidate.standing);
        let (hinted, unhinted): (Vec<_>, Vec<_>) =
            by_path.into_iter().partition(|each| each.standing < Standing::Unhinted);
        candidates.extend(hinted.into_iter().take(MOST).chain(unhinted.into_iter().take(MOST)));
        candidates
    }

    /// Whether every class, by its name, has a field of fractions under this pattern.
    fn names_every_class(&self, pattern: &ClassPattern) -> bool {
        let names = self
            .free()
            .filter(|finding| has_fraction(&finding.values))
            .filter_map(|finding| pattern.class_in(&finding.steps));
        let named = names.filter(|name| self.is_class_name(name)).unique().count();
        named == self.classes.count() && !is_ruled_out(&pattern.to_string().to_lowercase())
    }

    /// Whether a text is a word that names a class.
    fn is_class_name(&self, text: &str) -> bool {
        text.parse::<f64>().is_err() && self.classes.find(text.as_bytes()).is_some()
    }

    /// The top-level fields of numbers that are named like scores.
    pub fn score_columns(&self) -> Vec<Path> {
        let is_column = |finding: &&Finding| finding.steps.len() == 1 && has_fraction(&finding.values);
        let columns = self.free().filter(is_column).filter(|finding| is_hinted(finding.name()));
        columns.map(Finding::path).take(MOST / 4).collect()
    }

    fn could_hold_scores(&self, finding: &Finding) -> bool {
        let has_field = |of: &Finding, name: &str| self.survey.fields(of).any(|field| field == name);
        let first_item = self.survey.children(finding).find(|child| child.steps.last() == Some(&Step::Item(0)));
        // Each output of a model is a tensor of its own, and a token's alternatives say more than the token.
        if first_item.is_some_and(|item| has_field(item, "shape") || has_field(item, "top_logprobs")) {
            return false;
        }
        let is_packed =
            || finding.values.iter().any(|value| value.len() > 2 && !value.contains(' ') || value.contains('.'));
        match finding.steps.last() {
            None => has_field(finding, "shape") || !finding.values.is_empty(),
            Some(Step::Item(_)) => has_field(finding, "shape"),
            Some(_) if finding.is_container() || finding.numbers > finding.others => true,
            Some(_) => is_hinted(&finding.path().to_string()) && is_packed(),
        }
    }

    fn standing(&self, finding: &Finding) -> Standing {
        let path = finding.path().to_string().to_lowercase();
        if self.names_classes(finding) && !is_ruled_out(&path) {
            return Standing::NamedByClass;
        }
        if let Some(rank) = SCORE_FIELDS.iter().position(|&usual| path == usual) {
            return Standing::Usual(rank);
        }
        if VAGUE_SCORE_FIELDS.iter().any(|&vague| path == vague) {
            // A `prediction` or a `result` says less than a name with "probability" in it.
            return Standing::Hinted(SCORE_HINTS.len());
        }
        let rank = |text: &str| SCORE_HINTS.iter().position(|hint| text.contains(hint));
        match rank(&finding.name().to_lowercase()).or(rank(&path).map(|_| SCORE_HINTS.len())) {
            _ if is_ruled_out(&path) => Standing::Unhinted,
            Some(rank) => Standing::Hinted(rank),
            None if finding.steps.is_empty() || finding.name().eq_ignore_ascii_case("p") => Standing::Hinted(0),
            None => Standing::Unhinted,
        }
    }

    /// Whether it is a list or a map with the name of a class somewhere in it.
    fn names_classes(&self, finding: &Finding) -> bool {
        let in_map = |map: &Finding| self.survey.children(map).any(|field| self.holds_class_names(field));
        let in_item = |item: &Finding| in_map(item) || self.survey.children(item).exactly_one().is_ok_and(in_map);
        let in_keys = self.survey.fields(finding).any(|name| self.is_class_name(name));
        in_keys || (finding.items > 0 && self.survey.children(finding).any(in_item))
    }

    fn holds_class_names(&self, finding: &Finding) -> bool {
        finding.values.iter().any(|value| self.is_class_name(value))
    }

    /// The fields that could hold a predicted class by its name, alone or as a list of one.
    pub fn named_decisions(&self) -> Vec<Path> {
        let is_name = |value: &String| self.classes.find(value.as_bytes()).is_some();
        let has_only_names = |finding: &Finding| finding.values.len() > 1 && finding.values.iter().all(is_name);
        let by_name = |finding: &Finding| self.holds_class_names(finding) || has_only_names(finding);
        let decisions = self.decisions(false).into_iter().map(|(path, _)| path);
        let alone = decisions.filter(|path| self.survey.find(path).is_some_and(by_name));
        let is_list_of_one = |list: &&Finding| list.items == 1 && self.survey.children(list).any(by_name);
        let lists = self.free().filter(is_list_of_one).map(Finding::path);
        alone.chain(lists.filter(|path| !is_ruled_out(&path.to_string().to_lowercase()))).take(MOST / 4).collect()
    }

    /// Those of the decisions whose names show that they are the classifier's.
    pub fn predictions(&self) -> Vec<Path> {
        let is_plainly_so = |(_, standing): &(Path, Standing)| *standing <= Standing::Hinted(3);
        self.decisions(false).into_iter().filter(is_plainly_so).map(|(path, _)| path).collect()
    }

    /// Every field that could hold a predicted class, the likeliest first.
    pub fn decisions(&self, multilabel: bool) -> Vec<(Path, Standing)> {
        let mut found = Vec::new();
        for finding in self.free().filter(|finding| !finding.steps.is_empty()) {
            let in_list = matches!(finding.steps.last(), Some(Step::Item(_)));
            let list = self.survey.children(finding).find(|item| item.steps.last() == Some(&Step::Item(0)));
            let values = &list.filter(|_| multilabel).unwrap_or(finding).values;
            let path = finding.path().to_string().to_lowercase();
            let name = finding.name().to_lowercase();
            let asks_of_class =
                name.strip_prefix("is").is_some_and(|rest| self.is_class_name(rest.trim_start_matches('_')));
            let rank = DECISION_HINTS
                .iter()
                .position(|hint| name.contains(hint))
                .or(asks_of_class.then_some(DECISION_HINTS.len()));
            let is_by_name = values.iter().any(|value| self.is_class_name(value));
            let is_header_less = class_of(Scalar::Text(name.as_bytes()), self.classes).is_some() && is_by_name;
            let could_be = (rank.is_some() || is_by_name) && !is_ruled_out(&path) && !is_header_less && !in_list;
            if could_be && are_mostly_classes(values, self.classes, multilabel) {
                let steps = with_each(&finding.steps).unwrap_or(finding.steps.clone());
                found.push((Path::Payload(steps), rank.map_or(Standing::Unhinted, Standing::Hinted)));
            }
        }
        found.sort_by_key(|(_, standing)| *standing);
        found.truncate(MOST / 4);
        found
    }

    /// A field that could hold the true class, other than the one that is taken for it.
    pub fn other_truth(&self) -> Option<Path> {
        let of_classes = self.free().filter(|finding| could_be_truth(finding, self.classes));
        of_classes.map(Finding::path).find(|path| !is_named_as_prediction(path))
    }

    /// Every list that could name the classes of a list of scores.
    pub fn lists_of_names(&self) -> Vec<Path> {
        let lists_classes = |list: &&Finding| {
            let items = self.survey.children(list).filter(|item| matches!(item.steps.last(), Some(Step::Item(_))));
            let values: IndexSet<String> = items.flat_map(|item| item.values.iter().cloned()).collect();
            let is_class = |value: &String| class_of(Scalar::Text(value.as_bytes()), self.classes).is_some();
            values.len() > 1 && values.iter().all(is_class) && !is_ruled_out(&list.path().to_string().to_lowercase())
        };
        let paths = self.free().filter(lists_classes).map(|list| with_each(&list.steps).unwrap_or(list.steps.clone()));
        paths.map(Path::Payload).take(MOST / 4).collect()
    }
}

/// The same steps with `[*]` for the first `[0]` inside them.
fn with_each(steps: &[Step]) -> Option<Vec<Step>> {
    let first = steps[..steps.len().checked_sub(1)?].iter().position(|step| *step == Step::Item(0))?;
    Some([&steps[..first], &[Step::Each], &steps[first + 1..]].concat())
}

fn is_ruled_out(path: &str) -> bool {
    NOT_THE_ANSWER.iter().any(|word| path.contains(word))
}

/// Whether a name suggests scores.
pub fn is_hinted(name: &str) -> bool {
    let name = name.to_lowercase();
    !is_ruled_out(&name) && (name.starts_with("p_") || SCORE_HINTS.iter().any(|hint| name.contains(hint)))
}

/// Whether a field's name says that its class is the classifier's, and not the true one.
pub fn is_named_as_prediction(path: &Path) -> bool {
    let name = path.to_string().to_lowercase();
    let has_any = |hints: &[&str]| hints.iter().any(|hint| name.contains(hint));
    has_any(&DECISION_HINTS[..PREDICTION_HINTS]) && !has_any(&HUMAN_HINTS)
}

fn has_fraction(values: &IndexSet<String>) -> bool {
    values.iter().any(|value| value.parse::<f64>().is_ok_and(|number| number.fract() != 0.0))
}

/// Whether values are classes, but for a few verdicts such as "unsure".
fn are_mostly_classes(values: &IndexSet<String>, classes: &Classes, multilabel: bool) -> bool {
    let is_class = |value: &&String| match multilabel {
        true => label_list(value.as_bytes()).all(|label| classes.find(label).is_some()),
        false => verdict_of(Scalar::Text(value.as_bytes()), classes).is_some(),
    };
    let named = values.iter().filter(is_class).count();
    named > 0 && (named == values.len() || (!has_fraction(values) && values.len() <= 3 * named + 3))
}

/// Whether a top-level field holds nothing but classes, and so could be the true label.
pub fn could_be_truth(finding: &Finding, classes: &Classes) -> bool {
    let is_class = |value: &String| class_of(Scalar::Text(value.as_bytes()), classes).is_some();
    finding.steps.len() == 1 && finding.values.len() > 1 && finding.values.iter().all(is_class)
}

/// The patterns by which fields of numbers are named after the classes.
pub fn class_patterns<'a>(findings: impl Iterator<Item = &'a Finding>, classes: &Classes) -> Vec<ClassPattern> {
    let numeric: Vec<&Finding> = findings.filter(|finding| finding.numbers > finding.others).collect();
    // A few fields show every pattern that all the classes share.
    let patterns = numeric.iter().flat_map(|finding| patterns_in(&finding.steps, classes)).take(16 * MOST).unique();
    let patterns = patterns.filter_map(|text| text.parse::<ClassPattern>().ok());
    patterns.filter(|pattern| covers_the_classes(pattern, &numeric, classes)).take(MOST).collect()
}

fn covers_the_classes(pattern: &ClassPattern, numeric: &[&Finding], classes: &Classes) -> bool {
    let text = pattern.to_string().to_lowercase();
    let names: Vec<&str> = numeric.iter().filter_map(|finding| pattern.class_in(&finding.steps)).unique().collect();
    let is_word = |name: &&&str| name.parse::<f64>().is_err();
    let named = names.iter().filter(is_word).filter(|name| classes.find(name.as_bytes()).is_some()).count();
    let covered = names.iter().filter_map(|name| class_in_field(name.as_bytes(), classes)).unique().count();
    // Beside `prob_1`, a `prob_2` shows that they do not count from 0.
    let has_stray_number =
        names.iter().any(|name| !is_word(&name) && class_in_field(name.as_bytes(), classes).is_none());
    if text == "y_{class}" || (has_stray_number && named < classes.count()) {
        return false;
    }
    covered == classes.count()
        || (is_hinted(&text) && (named > 0 || classes.count() == 2))
        || (text == CLASS && named > 0)
}

/// The path with the class replaced, for each run of words in it that is a class.
fn patterns_in(steps: &[Step], classes: &Classes) -> Vec<String> {
    let mut patterns = Vec::new();
    for (position, step) in steps.iter().enumerate() {
        let Step::Field(name) = step else { continue };
        let edges = word_edges(name);
        let runs = edges.into_iter().array_combinations().filter(|&[from, to]| {
            let run = &name[from..to];
            let is_whole_words = run.starts_with(char::is_alphanumeric) && run.ends_with(char::is_alphanumeric);
            (is_whole_words && class_in_field(run.as_bytes(), classes).is_some())
                || classes.exactly(run.as_bytes()).is_some()
        });
        // The longest run is the class: `not_spam` holds `spam` too.
        let Some([from, to]) =
            runs.max_by_key(|&[from, to]| (classes.find(&name.as_bytes()[from..to]).is_some(), to - from))
        else {
            continue;
        };
        let field = format!("{}{CLASS}{}", &name[..from], &name[to..]);
        let mut steps = steps.to_vec();
        steps[position] = Step::Field(field.clone());
        let steps = with_each(&steps).unwrap_or(steps);
        patterns.push(if steps.len() == 1 { field } else { Path::Payload(steps).to_string() });
    }
    patterns
}

/// Where the words of a name begin and end.
fn word_edges(name: &str) -> Vec<usize> {
    /// A name of more words is a sentence.
    const MOST_EDGES: usize = 24;
    let is_edge = |before: char, after: char| {
        !before.is_alphanumeric()
            || !after.is_alphanumeric()
            || before.is_numeric() != after.is_numeric()
            || (before.is_lowercase() && after.is_uppercase())
    };
    let inner = name.char_indices().tuple_windows().filter(|&((_, before), (_, after))| is_edge(before, after));
    [0].into_iter().chain(inner.map(|(_, (edge, _))| edge)).take(MOST_EDGES).chain([name.len()]).collect()
}
