//! The classes of a monitor, and values given class by class.

use foldhash::{HashMap, HashMapExt};

use super::limits;
use super::mistake::{Mistake, did_you_mean, listed};
use super::series::canonical;
use crate::mistake;

/// Distinct class names, in the order of every vector of scores or shares.
#[derive(Clone, Debug)]
pub struct Classes {
    names: Vec<String>,
    positions: HashMap<Vec<u8>, usize>,
    positive: usize,
}

impl Classes {
    /// `positive` is the class that a lone score speaks of. By default it is the last, unless the names say otherwise.
    pub fn new(names: Vec<String>, positive: Option<&str>) -> Result<Self, Mistake> {
        if !(2..=limits::CLASSES).contains(&names.len()) {
            return Err(mistake!(
                "a monitor has 2 to {} classes, not {} ({})",
                limits::CLASSES,
                names.len(),
                listed(&names)
            ));
        }
        let mut positions = HashMap::with_capacity(2 * names.len());
        for (position, name) in names.iter().enumerate() {
            if name.is_empty() || name.len() > limits::NAME_BYTES {
                return Err(mistake!("the name of class {} must have 1 to {} bytes", position + 1, limits::NAME_BYTES));
            }
            if positions.insert(name.clone().into_bytes(), position).is_some() {
                return Err(mistake!("the class {name:?} is named twice"));
            }
        }
        for (position, name) in names.iter().enumerate() {
            positions.entry(loose(name.as_bytes())).or_insert(position);
        }
        for (position, name) in names.iter().enumerate() {
            positions.entry(joined(name.as_bytes())).or_insert(position);
        }
        let mut classes = Self { positive: positive_by_name(&names), names, positions };
        if let Some(name) = positive {
            classes.positive = classes.require(name).map_err(|mistake| mistake.at("positive"))?;
        }
        Ok(classes)
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    pub fn positive(&self) -> usize {
        self.positive
    }

    /// The class of exactly this name.
    #[inline]
    pub fn exactly(&self, name: &[u8]) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// The class of this name, forgiving letter case, stray spaces, and what stands between its words.
    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        if name.len() > 2 * limits::NAME_BYTES {
            return None;
        }
        self.exactly(name).or_else(|| self.exactly(&loose(name))).or_else(|| self.exactly(&joined(name)))
    }

    /// The class of a name that a setting gives.
    pub fn require(&self, name: &str) -> Result<usize, Mistake> {
        self.find(name.as_bytes()).ok_or_else(|| {
            let hint = did_you_mean(name, self.names.iter().map(String::as_str));
            mistake!("{name:?} is not among the classes ({}){hint}", listed(&self.names))
        })
    }
}

/// The last class, unless there are two and their names show that the first is the positive one.
fn positive_by_name(names: &[String]) -> usize {
    let is_among = |name: &String, words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(name));
    let is_positive = |name| is_among(name, ["positive", "pos", "true", "yes", "1"]);
    let is_negative = |name| is_among(name, ["negative", "neg", "false", "no", "0"]);
    match names {
        // Classes numbered 1 and 2 are not truth values.
        [first, last] if first == "1" && !is_negative(last) && last != "-1" => 1,
        [first, last] if is_positive(first) || is_negative(last) => 0,
        _ => names.len() - 1,
    }
}

/// A name in its canonical form and in lower case.
pub fn loose(name: &[u8]) -> Vec<u8> {
    canonical(&String::from_utf8_lossy(name)).to_lowercase().into_bytes()
}

/// A loose name with `_` between its words, since tools that make columns of names replace what stood there.
fn joined(name: &[u8]) -> Vec<u8> {
    let mut name = loose(name);
    for position in 1..name.len().saturating_sub(1) {
        if b" .-/".contains(&name[position]) && name[position - 1].is_ascii_alphabetic() {
            name[position] = b'_';
        }
    }
    name
}

/// One value for each class, as a setting gives them: in class order, or by name.
#[derive(Clone, Debug, PartialEq)]
pub enum PerClass<T> {
    Ordered(Vec<T>),
    Named(Vec<(String, T)>),
}

impl<T: Clone> PerClass<T> {
    /// The class names, where the setting has them.
    pub fn names(&self) -> Option<Vec<String>> {
        match self {
            Self::Ordered(_) => None,
            Self::Named(pairs) => Some(pairs.iter().map(|(name, _)| name.clone()).collect()),
        }
    }

    /// The values in class order.
    pub fn resolve(&self, classes: &Classes) -> Result<Vec<T>, Mistake> {
        let mut values = vec![None; classes.count()];
        match self {
            Self::Ordered(given) if given.len() == values.len() => return Ok(given.clone()),
            Self::Ordered(given) => {
                return Err(mistake!(
                    "{} values for {} classes ({})",
                    given.len(),
                    values.len(),
                    listed(classes.names())
                ));
            }
            Self::Named(pairs) => {
                for (name, value) in pairs {
                    values[classes.require(name)?] = Some(value.clone());
                }
            }
        }
        let named = values.into_iter().zip(classes.names());
        named.map(|(value, name)| value.ok_or_else(|| mistake!("no value for the class {name:?}"))).collect()
    }
}

impl PerClass<f64> {
    /// The values as shares. If `exclusive`, they must sum to about 1, and are made to.
    pub fn shares(&self, classes: &Classes, exclusive: bool) -> Result<Vec<f64>, Mistake> {
        let shares = self.resolve(classes)?;
        let total: f64 = if exclusive { shares.iter().sum() } else { 1.0 };
        if let Some(share) = shares.iter().find(|share| !(0.0..=1.0).contains(*share)) {
            return Err(mistake!("{share} is not a share between 0 and 1"));
        }
        if (total - 1.0).abs() > 0.011 {
            return Err(mistake!("the shares sum to {total:.4}, not to 1"));
        }
        Ok(shares.iter().map(|share| share / total).collect())
    }
}
