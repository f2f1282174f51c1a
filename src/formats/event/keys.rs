//! What the names of fields usually mean, at and beside the scores' path.

use super::label::class_in_field;
use crate::model::classes::Classes;

/// The meaning of a field or an item. Of several with one meaning, the one of the lowest rank counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Item(u32),
    /// Holds the score of this class.
    Class(u16),
    /// Names the class of the score beside it.
    Name(u8),
    /// Lists the classes of the scores beside it, as text.
    Names(u8),
    /// The same, perhaps by their positions.
    Positions(u8),
    /// Holds scores, or one score.
    Scores(u8),
    /// Holds the logarithm of a probability.
    LogProbability,
    /// Has a name that ends like a score's, which is enough under a class or beside its name.
    ScoreLike,
    /// The length of a sparse vector.
    Size,
    /// A tensor's dimensions, the type of its elements, and its bytes.
    Shape,
    Datatype,
    RawTensor,
    /// Any other field of a list's item. It may name the item's class.
    Other,
}

/// The list that the `decision` or `score_names` setting points at.
pub const STATED_NAMES: Key = Key::Positions(u8::MAX);
/// The field `labels`, which in a labelled record may hold the truth instead.
pub const LABELS: Key = Key::Names(0);

/// Longer names are none of the usual ones.
const LONGEST: usize = 32;

/// The meaning of a field of a map of scores.
#[inline]
pub fn of_field(name: &[u8], classes: &Classes) -> Key {
    match classes.exactly(name) {
        Some(class) => Key::Class(class as u16),
        None => of_unnamed_field(name, classes),
    }
}

fn of_unnamed_field(name: &[u8], classes: &Classes) -> Key {
    if let Some(key) = usual(name) {
        return key;
    }
    let class = match name {
        [b'p' | b'P', b'_', class @ ..] => classes.find(class).or_else(|| classes.find(name)),
        _ => class_in_field(name, classes),
    };
    let ends_with = |ending: &&str| {
        name.len().checked_sub(ending.len()).is_some_and(|from| name[from..].eq_ignore_ascii_case(ending.as_bytes()))
    };
    match class {
        Some(class) => Key::Class(class as u16),
        None if ["score", "probability", "confidence"].iter().any(ends_with) => Key::ScoreLike,
        None => Key::Other,
    }
}

/// The meaning of a usual name, in any letter case and with or without underscores.
pub fn usual(name: &[u8]) -> Option<Key> {
    let mut folded = [0; LONGEST];
    let mut length = 0;
    for letter in name.iter().filter(|&&letter| letter != b'_') {
        *folded.get_mut(length)? = letter.to_ascii_lowercase();
        length += 1;
    }
    Some(match &folded[..length] {
        b"label" => Key::Name(0),
        b"class" | b"classname" | b"labelname" | b"displayname" | b"tagname" | b"categoryname" => Key::Name(1),
        b"name" | b"category" | b"tag" | b"token" => Key::Name(2),
        b"labels" => LABELS,
        b"classnames" | b"labelnames" | b"displaynames" => Key::Names(1),
        b"names" | b"categories" | b"tokens" => Key::Names(2),
        b"classes" | b"classids" => Key::Positions(0),
        b"indices" => Key::Positions(1),
        b"probabilities" | b"probs" | b"probas" => Key::Scores(0),
        b"scores" | b"confidences" => Key::Scores(1),
        b"score" => Key::Scores(2),
        b"probability" | b"prob" | b"proba" => Key::Scores(3),
        b"confidence" => Key::Scores(4),
        b"values" | b"data" | b"contents" | b"ndarray" | b"tensor" | b"predictions" => Key::Scores(5),
        b"fp32contents" | b"fp64contents" | b"floatval" | b"doubleval" | b"value" | b"p" => Key::Scores(6),
        b"logprob" | b"logprobability" => Key::LogProbability,
        b"size" => Key::Size,
        b"shape" => Key::Shape,
        b"datatype" => Key::Datatype,
        _ => return None,
    })
}

/// The meaning of a field beside a list of scores, if it usually lists their classes. This is asked of every
/// field of every plain record, so it takes only exact spellings.
#[inline]
pub fn listing_names(name: &[u8]) -> Option<Key> {
    match name {
        b"labels" | b"classes" | b"names" | b"categories" | b"class_names" | b"classNames" | b"label_names"
        | b"display_names" | b"displayNames" | b"class_ids" => usual(name),
        _ => None,
    }
}
