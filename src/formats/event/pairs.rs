//! Scores that each come with the name of their class. The names decide, and the order means nothing.

use itertools::Itertools;
use smallvec::SmallVec;

use super::draft::{Drafts, Form};
use super::keys::Key;
use super::label::{class_of, class_of_token};
use super::tree::Branch;
use crate::formats::sink::Scalar;
use crate::model::classes::Classes;
use crate::model::mistake::{listed, quoted};
use crate::model::rejection::Reason;
use crate::model::scores::{Expected, NO_CLASS};
use crate::model::settings::Scale;

#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub name: Scalar<'a>,
    /// NaN where it is no number.
    pub score: f64,
    pub is_logarithm: bool,
}

pub type Pairs<'a> = SmallVec<[Pair<'a>; 8]>;

impl<'a> Pair<'a> {
    pub fn new(name: Branch<'a>, score: Branch<'a>) -> Option<Self> {
        let is_logarithm = score.key() == Key::LogProbability;
        Some(Self { name: name.leaf()?, score: number_or_nan(score.leaf()?, is_logarithm), is_logarithm })
    }

    /// The pair that a branch is: a map with a name and one score, or a list of a word and a number.
    pub fn of(branch: Branch<'a>, classes: &Classes) -> Option<Self> {
        if branch.is_list() {
            let mut items = branch.children();
            let (first, second, None) = (items.next()?, items.next()?, items.next()) else { return None };
            let (name, score) = if first.word().is_some() { (first, second) } else { (second, first) };
            return name.word().and(score.number()).and(Self::new(name, score));
        }
        // An item may wrap its pair in a field of any name.
        if let Ok(inner) = branch.children().exactly_one()
            && inner.key() == Key::Other
            && inner.leaf().is_none()
        {
            return Self::of(inner, classes);
        }
        let score = holder_of_scores(branch).or(branch.child(Key::ScoreLike))?;
        Self::new(name_in(branch, classes)?, score)
    }
}

/// Minus infinity is the logarithm of 0, and no other kind of score.
#[inline]
pub fn number_or_nan(value: Scalar, is_logarithm: bool) -> f64 {
    match value.number() {
        Some(f64::NEG_INFINITY) if is_logarithm => f64::MIN,
        Some(f64::NEG_INFINITY) | None => f64::NAN,
        Some(number) => number,
    }
}

/// The field of a map that holds its scores: a list or map before a single number, and then by rank.
pub fn holder_of_scores(map: Branch<'_>) -> Option<Branch<'_>> {
    let ranked = map.children().filter_map(|child| {
        let rank = match child.key() {
            Key::Scores(rank) => rank,
            Key::LogProbability => u8::MAX,
            _ => return None,
        };
        Some(((child.number().is_none() && child.leaf().is_some(), child.leaf().is_some(), rank), child))
    });
    ranked.min_by_key(|(order, _)| *order).map(|(_, child)| child)
}

/// The field of a map that names its class. Any field of text will do, if it alone is a class. A name comes before a
/// number, which may count the classes in the model's own order.
pub fn name_in<'a>(map: Branch<'a>, classes: &Classes) -> Option<Branch<'a>> {
    let is_class_name =
        |field: &Branch| field.leaf().and_then(Scalar::text).is_some_and(|text| classes.find(text).is_some());
    let usual = map.children().filter_map(|field| match field.key() {
        Key::Name(rank) => Some(((!is_class_name(&field), class_of(field.leaf()?, classes).is_none(), rank), field)),
        _ => None,
    });
    let usual = usual.min_by_key(|(order, _)| *order).map(|(_, field)| field);
    if usual.as_ref().is_some_and(is_class_name) {
        return usual;
    }
    let may_name = |field: &Branch| matches!(field.key(), Key::Other | Key::Scores(_)) && field.word().is_some();
    map.children().filter(may_name).filter(is_class_name).exactly_one().ok().or(usual)
}

/// Adds the event that the pairs describe, or one for each if they are the best scores of a batch.
pub fn draft(pairs: &[Pair], classes: &Classes, expected: Expected, drafts: &mut Drafts) {
    if pairs.iter().any(|pair| pair.is_logarithm) || expected.scale == Scale::LogProbabilities {
        return draft_tokens(pairs, classes, drafts);
    }
    let class = |pair: &Pair| class_of(pair.name, classes).map_or(NO_CLASS, |class| class as u16);
    let entries: SmallVec<[(u16, f64); 8]> = pairs.iter().map(|pair| (class(pair), pair.score)).collect();
    let unknown = entries.iter().position(|entry| entry.0 == NO_CLASS);

    if !expected.exclusive && entries.iter().any(|entry| entry.0 != NO_CLASS) {
        // A multi-label monitor may watch only some of the model's labels.
        drafts.push(Form::Named, entries.into_iter().filter(|entry| entry.0 != NO_CLASS));
    } else if is_batch(&entries, classes, expected) {
        pairs.chunks(1).for_each(|pair| draft(pair, classes, expected, drafts));
    } else if let Some(unknown) = unknown {
        reject_name(pairs[unknown].name, classes, drafts);
    } else {
        drafts.push(Form::Named, entries);
    }
}

/// Whether these are the best scores of several events: each could be a best, and together they are not one event's.
fn is_batch(entries: &[(u16, f64)], classes: &Classes, expected: Expected) -> bool {
    /// What rounding to two decimals may take from one score or add to it.
    const ROUNDING: f64 = 0.0051;
    let one_will_do = classes.count() == 2 || expected.top_k == Some(1);
    if entries.len() < 2 || !expected.exclusive || !one_will_do || expected.scale == Scale::Logits {
        return false;
    }
    let probabilities = || entries.iter().map(|entry| expected.probability(entry.1));
    let could_be_best = probabilities().all(|probability| probability >= 1.0 / classes.count() as f64 - ROUNDING);
    let is_too_much = probabilities().sum::<f64>() > 1.0 + ROUNDING * entries.len() as f64;
    let is_one_class = entries.iter().all(|entry| entry.0 == entries[0].0 && entry.0 != NO_CLASS);
    let has_repeats = entries.len() > classes.count() && entries.iter().all(|entry| entry.0 != NO_CLASS);
    is_one_class || (could_be_best && (is_too_much || has_repeats))
}

/// A token of a letter or two begins too many other words. It counts only for a class that has no longer token, and
/// never by itself.
fn draft_tokens(pairs: &[Pair], classes: &Classes, drafts: &mut Drafts) {
    const LONG_ENOUGH: usize = 3;
    let class = |pair: &Pair, shortest: usize| match pair.name.text() {
        Some(token) => class_of_token(token, shortest, classes),
        None => class_of(pair.name, classes),
    };
    let certain: SmallVec<[Option<usize>; 8]> = pairs.iter().map(|pair| class(pair, LONG_ENOUGH)).collect();
    let or_short = |(pair, own): (&Pair, &Option<usize>)| {
        own.or_else(|| class(pair, 1).filter(|&short| !certain.contains(&Some(short))))
    };
    let found: SmallVec<[Option<usize>; 8]> = pairs.iter().zip(&certain).map(or_short).collect();
    if certain.iter().all(Option::is_none) && found.iter().flatten().all_equal() {
        return reject_name(pairs[0].name, classes, drafts);
    }
    let entries =
        found.iter().zip(pairs).map(|(class, pair)| (class.map_or(NO_CLASS, |class| class as u16), pair.score));
    drafts.push(Form::Tokens, entries);
}

#[cold]
pub fn reject_name(name: Scalar, classes: &Classes, drafts: &mut Drafts) {
    let known = listed(classes.names());
    drafts.reject(Reason::UnknownClass, format!("{} is not among the classes ({known})", quoted(name.spelled())));
}
