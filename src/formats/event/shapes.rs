//! The shapes in which scores come: lists, maps, pairs, sparse vectors, tensors, verdicts, and batches of these.
//!
//! One rule runs through them all: where a record names the classes of its scores, the names decide.

use itertools::Itertools;

use super::draft::{Drafts, Form};
use super::keys::{Key, LABELS, STATED_NAMES};
use super::label::{class_of, label_list, verdict_of};
use super::pairs::{self, Pair, Pairs, holder_of_scores, name_in, number_or_nan, reject_name};
use super::tensor::Tensor;
use super::tree::{Branch, SCORES, SIBLINGS, Tree};
use crate::formats::sink::Scalar;
use crate::model::classes::Classes;
use crate::model::mistake::quoted;
use crate::model::rejection::Reason;
use crate::model::scores::Expected;
use crate::model::settings::Scale;

/// How far from 1 the sum of named scores may be, for items that `[*]` made events to be taken for one event's.
const WHOLE: f64 = 0.011;

/// What the settings say of the shapes.
#[derive(Clone, Copy, Debug)]
pub struct ShapeRules {
    pub expected: Expected,
    /// Whether a verdict that is no class is an outcome of its own, rather than a rejection.
    pub allows_unsure: bool,
    /// Whether the scores' path is that of `decision`, so that nothing there is a score.
    pub is_decision: bool,
    /// The setting that names the classes of the scores, if any does.
    pub names_setting: Option<&'static str>,
}

/// Finds the events of one record.
pub struct Shapes<'a> {
    pub classes: &'a Classes,
    pub rules: ShapeRules,
    /// Whether the field `labels` holds the truth, and so does not name the scores.
    pub labels_are_truth: bool,
    pub drafts: &'a mut Drafts,
}

/// What stands around some scores.
#[derive(Clone, Copy, Default)]
struct Around<'t> {
    /// The list of their classes, and whether a setting says that it is.
    names: Option<(Branch<'t>, bool)>,
    raw_tensor: Option<Branch<'t>>,
    in_batch: bool,
}

impl Shapes<'_> {
    pub fn read(&mut self, tree: &Tree) {
        let items = tree.get(SCORES).children();
        let mut siblings = tree.get(SIBLINGS).children().peekable();
        if self.rules.names_setting.is_none()
            && let Some(pairs) = self.items_as_pairs(tree)
        {
            return pairs::draft(&pairs, self.classes, self.rules.expected, self.drafts);
        }
        for scores in items {
            let Key::Item(item) = scores.key() else { continue };
            self.drafts.item = item;
            let mut around = Around::default();
            while let Some(beside) = siblings.next_if(|beside| matches!(beside.key(), Key::Item(of) if of <= item)) {
                if beside.key() == scores.key() {
                    around.names = self.names_in(beside).or(around.names);
                    around.raw_tensor = beside.child(Key::RawTensor).or(around.raw_tensor);
                }
            }
            match (self.rules.names_setting, around.names) {
                (Some(setting), None | Some((_, false))) => {
                    self.drafts.reject(Reason::MissingScores, format!("there is nothing at the path of `{setting}`"));
                }
                _ => self.any(scores, around),
            }
        }
    }

    /// A path such as `results[*].score` makes each item an event. If each also has a name, and together they score
    /// every class once, they are one.
    fn items_as_pairs<'t>(&self, tree: &'t Tree) -> Option<Pairs<'t>> {
        let mut siblings = tree.get(SIBLINGS).children();
        let pair = |score: Branch<'t>| {
            let beside = siblings.next().filter(|beside| beside.key() == score.key())?;
            Pair::new(name_in(beside, self.classes)?, score)
        };
        let pairs: Pairs = tree.get(SCORES).children().map(pair).collect::<Option<_>>()?;
        let expected = self.rules.expected;
        let lone_scores_are_possible = expected.exclusive && self.classes.count() == 2;
        let are_one_event = match pairs[..] {
            [] => false,
            _ if !lone_scores_are_possible || expected.scale == Scale::LogProbabilities => true,
            [first, second] => {
                let sum = expected.probability(first.score) + expected.probability(second.score);
                first.name != second.name && (expected.scale == Scale::Logits || (sum - 1.0).abs() <= WHOLE)
            }
            _ => false,
        };
        are_one_event.then_some(pairs)
    }

    /// The field of a map that lists the classes of the scores beside it.
    fn names_in<'t>(&self, map: Branch<'t>) -> Option<(Branch<'t>, bool)> {
        if let Some(stated) = map.child(STATED_NAMES) {
            return Some((stated, true));
        }
        let lists_classes = |list: &Branch| {
            // A list of numbers under `labels` is more likely the truth, as flags.
            let takes_numbers = match list.key() {
                LABELS if self.labels_are_truth => return false,
                Key::Names(_) => false,
                Key::Positions(_) => true,
                _ => return false,
            };
            let mut names = list.children().flat_map(Branch::items).filter_map(Branch::leaf);
            names.any(|name| (takes_numbers || name.text().is_some()) && class_of(name, self.classes).is_some())
        };
        map.children().find(lists_classes).map(|list| (list, false))
    }

    fn any(&mut self, branch: Branch, around: Around) {
        if let Some(pairs) = self.zip_with_names(branch, around) {
            return match pairs {
                Ok(pairs) => self.pairs(&pairs),
                Err(detail) => self.drafts.reject(Reason::WrongCount, detail),
            };
        }
        match branch.leaf() {
            Some(value) => self.single(value, around),
            None if branch.is_list() => self.list(branch, around),
            None => self.map(branch, around),
        }
    }

    /// The pairs of flat scores and the names beside them, or why they do not match. `None` if there is no such pair.
    fn zip_with_names<'t>(&self, scores: Branch<'t>, around: Around<'t>) -> Option<Result<Pairs<'t>, String>> {
        let (names, is_stated) = around.names?;
        let is_flat = (scores.leaf().is_some() || scores.is_list()) && scores.items().all(|item| item.leaf().is_some());
        if !is_flat {
            return None;
        }
        let (name_count, score_count) = (names.items().count(), scores.items().count());
        if name_count == score_count {
            let pairs = names.items().zip(scores.items()).map(|(name, score)| Pair::new(name, score));
            return pairs.collect::<Option<_>>().map(Ok);
        }
        let setting = self.rules.names_setting.filter(|_| is_stated)?;
        Some(Err(format!("`{setting}` names {name_count} class(es), and there are {score_count} score(s)")))
    }

    fn pairs(&mut self, pairs: &[Pair]) {
        if self.rules.names_setting != Some("decision") {
            return pairs::draft(pairs, self.classes, self.rules.expected, self.drafts);
        }
        // Each decision is an event, whatever its score.
        for pair in pairs {
            match verdict_of(pair.name, self.classes) {
                Some(class) => self.drafts.push(Form::Named, [(class as u16, pair.score)]),
                None => self.verdict(pair.name),
            }
        }
    }

    fn single(&mut self, value: Scalar, around: Around) {
        let is_verdict = self.rules.is_decision
            || (self.rules.expected.verdicts && (value.number().is_none() || class_of(value, self.classes).is_some()));
        match value.number() {
            _ if value == Scalar::Null && !self.rules.is_decision && !around.in_batch => {}
            _ if is_verdict => self.verdict(value),
            Some(_) => self.drafts.push_unnamed([number_or_nan(value, false)]),
            None => {
                let mut detail = format!("{} is not a score", quoted(value.spelled()));
                if class_of(value, self.classes).is_some() {
                    detail += "; for a predicted class, set `decision` in place of `scores`";
                }
                self.drafts.reject(Reason::NotANumber, detail);
            }
        }
    }

    fn verdict(&mut self, value: Scalar) {
        let class = verdict_of(value, self.classes);
        match (class, value.text()) {
            (Some(class), _) => self.drafts.push(Form::Verdict, [(class as u16, 1.0)]),
            (None, text) if !self.rules.expected.exclusive => {
                self.decided_labels(label_list(text.unwrap_or_default()).map(Scalar::Text));
            }
            (None, _) if self.rules.allows_unsure => self.drafts.push(Form::Verdict, []),
            (None, _) => reject_name(value, self.classes, self.drafts),
        }
    }

    /// The verdict of a multi-label task: the labels that were decided for.
    fn decided_labels<'t>(&mut self, names: impl Iterator<Item = Scalar<'t>>) {
        let classes = names.filter_map(|name| class_of(name, self.classes));
        self.drafts.push(Form::Verdict, classes.map(|class| (class as u16, 1.0)));
    }

    fn list(&mut self, list: Branch, around: Around) {
        let items = list.children();
        let rules = self.rules;
        let expected = rules.expected;
        if items.clone().all(|item| item.leaf().is_some()) {
            let are_words = items.clone().all(|item| item.word().is_some());
            let values = items.clone().filter_map(Branch::leaf);
            return match Pair::of(list, self.classes) {
                Some(pair) if class_of(pair.name, self.classes).is_some() => self.pairs(&[pair]),
                _ if are_words && expected.verdicts && !expected.exclusive => self.decided_labels(values),
                _ if expected.exclusive && (self.rules.is_decision || (are_words && expected.verdicts)) => {
                    values.for_each(|value| self.verdict(value));
                }
                _ => self.drafts.push_unnamed(values.map(|value| rules.score(value))),
            };
        }
        if let Some(pairs) = self.list_as_pairs(list) {
            return self.pairs(&pairs);
        }
        if around.in_batch {
            let detail = "the scores are nested deeper than a batch of lists; lengthen the `scores` path";
            return self.drafts.reject(Reason::WrongCount, detail);
        }
        self.batch(list, around);
    }

    /// A list of pairs, or a list of names followed by a list of their scores.
    fn list_as_pairs<'t>(&self, list: Branch<'t>) -> Option<Pairs<'t>> {
        if let Some(pairs) = list.children().map(|item| Pair::of(item, self.classes)).collect::<Option<Pairs>>() {
            // A batch of lists may hold a word in place of a score.
            let has_classes = || pairs.iter().any(|pair| class_of(pair.name, self.classes).is_some());
            let are_maps = list.children().all(|item| !item.is_list());
            return (are_maps || has_classes()).then_some(pairs);
        }
        let is_name =
            |name: Branch| name.word().is_some_and(|word| class_of(Scalar::Text(word), self.classes).is_some());
        if let Some((names, scores)) = list.children().collect_tuple()
            && names.is_list()
            && names.children().all(is_name)
        {
            return self.zip_with_names(scores, Around { names: Some((names, false)), ..Around::default() })?.ok();
        }
        self.numbered_pairs(list)
    }

    /// `[[0, 0.9], [1, 0.1]]`: every class by its number, beside scores that sum to 1. As a batch, its rows would not.
    fn numbered_pairs<'t>(&self, list: Branch<'t>) -> Option<Pairs<'t>> {
        let pair = |item: Branch<'t>| {
            let (name, score) = item.children().collect_tuple().filter(|_| item.is_list())?;
            name.number().filter(|number| number.fract() == 0.0).and(Pair::new(name, score))
        };
        let pairs: Pairs = list.children().map(pair).collect::<Option<_>>()?;
        let classes = pairs.iter().filter_map(|pair| class_of(pair.name, self.classes));
        let is_every_class = pairs.len() == self.classes.count() && classes.unique().count() == pairs.len();
        let sum: f64 = pairs.iter().map(|pair| self.rules.expected.probability(pair.score)).sum();
        let are_rows = pairs.iter().all(|pair| pair.name.number().is_some_and(|first| first + pair.score == 1.0));
        (is_every_class && (sum - 1.0).abs() <= WHOLE && !are_rows).then_some(pairs)
    }

    /// Each item is an event. Names beside the batch are those of every event, or else a list for each.
    fn batch(&mut self, list: Branch, around: Around) {
        let is_nested = |(names, _): &(Branch, bool)| names.children().any(Branch::is_list);
        let one_for_each = self.rules.names_setting == Some("decision");
        let nested = around.names.filter(|names| one_for_each || is_nested(names));
        let mut own_names =
            nested.iter().flat_map(|&(names, is_stated)| names.items().map(move |own| (own, is_stated)));
        for item in list.children() {
            let before = self.drafts.events.len();
            self.any(item, Around { names: own_names.next().or(around.names), in_batch: true, ..around });
            if self.drafts.events.len() == before {
                self.drafts.reject(Reason::MissingScores, "an item of the batch has no scores");
            }
        }
    }

    fn map(&mut self, map: Branch, around: Around) {
        if let Some((_, true)) = around.names {
            let setting = self.rules.names_setting.unwrap_or_default();
            return self.drafts.reject(Reason::WrongCount, format!("`{setting}` does not go with a map of scores"));
        }
        if self.rules.is_decision
            && let Some(name) = name_in(map, self.classes).and_then(Branch::leaf)
        {
            return self.verdict(name);
        }
        if map.children().any(|child| matches!(child.key(), Key::Class(_))) {
            return self.by_class(map);
        }
        let around = Around { names: self.names_in(map).or(around.names), ..around };
        let holder = holder_of_scores(map);
        if let Some(shape) = map.child(Key::Shape) {
            return self.tensor(map, shape, around);
        }
        if map.child(Key::Size).is_some() && (around.names.is_some() || holder.is_none_or(|list| !list.is_list())) {
            return self.sparse(holder, around);
        }
        let Some(holder) = holder else { return };
        let only_score = holder.items().exactly_one().ok().filter(|_| holder.leaf().is_some() || holder.is_list());
        match only_score.and_then(|score| Pair::new(name_in(map, self.classes)?, score)) {
            Some(pair) => self.pairs(&[pair]),
            None => self.any(holder, around),
        }
    }

    /// A map with a field for each class, which holds its score or a map with that.
    fn by_class(&mut self, map: Branch) {
        let mut entries = smallvec::SmallVec::<[(u16, f64); 16]>::new();
        for child in map.children() {
            let Key::Class(class) = child.key() else { continue };
            let innermost = std::iter::successors(Some(child), |&outer| {
                let inner = holder_of_scores(outer).or(outer.child(Key::ScoreLike));
                inner.or(outer.children().exactly_one().ok().filter(|_| outer.is_list()))
            });
            entries.push(match innermost.last().and_then(Branch::leaf) {
                // A label that does not apply to an item may have no score.
                Some(Scalar::Null) if !self.rules.expected.exclusive => (class, self.least_score()),
                value => (class, self.rules.score(value.unwrap_or(Scalar::Null))),
            });
        }
        let is_logarithm = self.rules.expected.scale == Scale::LogProbabilities;
        self.drafts.push(if is_logarithm { Form::Tokens } else { Form::Named }, entries);
    }

    /// Spark's vectors: the classes that are left out have 0.
    fn sparse(&mut self, values: Option<Branch>, around: Around) {
        let (positions, _) = around.names.unzip();
        let is_position = |number: &f64| number.fract() == 0.0 && (0.0..self.classes.count() as f64).contains(number);
        let entry = |both: itertools::EitherOrBoth<Branch, Branch>| {
            let (position, value) = both.both()?;
            Some((position.number().filter(is_position)? as u16, number_or_nan(value.leaf()?, false)))
        };
        let zipped =
            positions.into_iter().flat_map(Branch::children).zip_longest(values.into_iter().flat_map(Branch::children));
        match zipped.map(entry).collect::<Option<Vec<_>>>() {
            Some(entries) => self.drafts.push(Form::Sparse, entries),
            None => {
                let detail = format!("the sparse vector does not fit {} classes", self.classes.count());
                self.drafts.reject(Reason::WrongCount, detail);
            }
        }
    }

    fn tensor(&mut self, map: Branch, shape: Branch, around: Around) {
        let tensor = match Tensor::read(map, shape, around.raw_tensor, self.classes.count()) {
            Ok(tensor) => tensor,
            Err(rejection) => return self.drafts.reject(rejection.reason, rejection.detail),
        };
        let names = around.names.map(|(names, _)| names).filter(|names| names.children().count() == tensor.width);
        for row in tensor.numbers.chunks(tensor.width) {
            match names {
                Some(names) => {
                    let names = names.children().map(|name| name.leaf().unwrap_or(Scalar::Null));
                    let pairs = names.zip(row).map(|(name, &score)| Pair { name, score, is_logarithm: false });
                    self.pairs(&pairs.collect::<Pairs>());
                }
                None => self.drafts.push_unnamed(row.iter().copied()),
            }
        }
    }

    /// The number that stands for a probability of 0.
    fn least_score(&self) -> f64 {
        match self.rules.expected.scale {
            Scale::Probabilities | Scale::Percentages => 0.0,
            Scale::Logits | Scale::LogProbabilities => f64::MIN,
        }
    }
}

impl ShapeRules {
    /// The number that a value stands for among scores. A truth value is one only among verdicts.
    #[inline]
    pub fn score(self, value: Scalar) -> f64 {
        match value {
            Scalar::Bool(truth) if self.expected.verdicts => truth.into(),
            _ => number_or_nan(value, self.expected.scale == Scale::LogProbabilities),
        }
    }
}
