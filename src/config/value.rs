//! Values of settings, which come typed from TOML and as text from flags and the environment.

use std::str::FromStr;

use serde_json::{Map, Value};

use crate::mistake;
use crate::model::classes::PerClass;
use crate::model::length::Length;
use crate::model::mistake::{Mistake, did_you_mean};
use crate::model::time::Millis;

pub fn text(value: &Value) -> Result<String, Mistake> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(mistake!("this takes one value, not a list or a table")),
    }
}

pub fn parsed<T: FromStr<Err = Mistake>>(value: &Value) -> Result<T, Mistake> {
    text(value)?.trim().parse()
}

pub fn number(value: &Value) -> Result<f64, Mistake> {
    let text = text(value)?;
    text.trim()
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
        .ok_or_else(|| mistake!("{text:?} is not a number"))
}

/// A number that passes a test, which `wanted` puts in words.
pub fn number_that(value: &Value, test: impl Fn(f64) -> bool, wanted: &str) -> Result<f64, Mistake> {
    number(value).and_then(|number| if test(number) { Ok(number) } else { Err(mistake!("{number} is not {wanted}")) })
}

pub fn count(value: &Value, most: usize) -> Result<usize, Mistake> {
    let test = |number: f64| number.fract() == 0.0 && (1.0..=most as f64).contains(&number);
    number_that(value, test, &format!("a whole number from 1 to {most}")).map(|number| number as usize)
}

pub fn boolean(value: &Value) -> Result<bool, Mistake> {
    let text = text(value)?;
    text.trim().parse().map_err(|_| mistake!("{text:?} is not true or false"))
}

pub fn duration(value: &Value) -> Result<Millis, Mistake> {
    parsed(value).map(Length::nominal)
}

/// A list or table that a flag spells as JSON, as `a,b`, or as `a=1,b=2`. Rows are divided by `;`.
fn structured(value: &Value) -> Value {
    let Value::String(text) = value else { return value.clone() };
    if let Ok(json @ (Value::Array(_) | Value::Object(_))) = serde_json::from_str(text) {
        return json;
    }
    let divider = if text.contains(';') { ';' } else { ',' };
    let parts = text.split(divider).map(str::trim);
    let pair = |part: &str| {
        let (name, value) = part.rsplit_once('=')?;
        Some((name.trim().to_owned(), value.trim().into()))
    };
    match parts.clone().map(pair).collect() {
        Some(table) => Value::Object(table),
        None => parts.collect(),
    }
}

/// A list. One value stands for a list of one, and commas divide a text.
pub fn list<T>(value: &Value, item: impl Fn(&Value) -> Result<T, Mistake>) -> Result<Vec<T>, Mistake> {
    match value {
        Value::Array(items) => items.iter().map(item).collect(),
        Value::String(text) if text.trim_start().starts_with('[') && structured(value).is_array() => {
            list(&structured(value), item)
        }
        Value::String(text) => text.split(',').map(|part| item(&part.trim().into())).collect(),
        _ => item(value).map(|only| vec![only]),
    }
}

pub fn per_class<T>(value: &Value, item: impl Fn(&Value) -> Result<T, Mistake>) -> Result<PerClass<T>, Mistake> {
    match structured(value) {
        Value::Array(items) => items.iter().map(item).collect::<Result<_, _>>().map(PerClass::Ordered),
        Value::Object(pairs) => pairs
            .iter()
            .map(|(name, value)| Ok((name.clone(), item(value)?)))
            .collect::<Result<_, _>>()
            .map(PerClass::Named),
        _ => Err(mistake!("this takes one value for each class: [0.9, 0.1], or {{ ham = 0.9, spam = 0.1 }}")),
    }
}

/// The leaves of a table under their dotted names, since TOML reads `a.b = 1` as a table in a table.
pub fn flattened(value: &Value) -> Result<Vec<(String, Value)>, Mistake> {
    let Value::Object(table) = structured(value) else {
        return Err(mistake!("this takes a table of names and values"));
    };
    let mut leaves = Vec::new();
    for (name, value) in table {
        if value.is_object() {
            leaves.extend(flattened(&value)?.into_iter().map(|(rest, leaf)| (format!("{name}.{rest}"), leaf)));
        } else {
            leaves.push((name, value));
        }
    }
    Ok(leaves)
}

/// Reads the keys of one table, and keeps every mistake, so that they can be reported together.
pub struct Table<'a> {
    values: Map<String, Value>,
    known: Vec<&'static str>,
    /// Names a key for a message.
    place: &'a dyn Fn(&str) -> String,
    mistakes: Vec<Mistake>,
}

impl<'a> Table<'a> {
    pub fn new(value: Option<Value>, place: &'a dyn Fn(&str) -> String) -> Self {
        let (values, mistakes) = match value {
            Some(Value::Object(values)) => (values, Vec::new()),
            None => (Map::new(), Vec::new()),
            Some(_) => (Map::new(), vec![mistake!("this must be a table").at(place("").trim_end_matches('.'))]),
        };
        Self { values, known: Vec::new(), place, mistakes }
    }

    /// The value of a key, if it is there and sound.
    pub fn take<T>(&mut self, key: &'static str, read: impl FnOnce(&Value) -> Result<T, Mistake>) -> Option<T> {
        self.known.push(key);
        read(&self.values.shift_remove(key)?).map_err(|mistake| self.refuse(key, mistake)).ok()
    }

    /// What `read` makes of the table under a key, which may be missing. Its mistakes become this table's.
    pub fn section<T>(&mut self, key: &'static str, read: impl FnOnce(&mut Table) -> T) -> T {
        let outer = self.place;
        let place = |inner: &str| outer(&format!("{key}.{inner}"));
        let mut section = Table::new(self.take(key, |value| Ok(value.clone())), &place);
        let outcome = read(&mut section);
        self.mistakes.extend(section.finish());
        outcome
    }

    pub fn has(&self, key: &str) -> bool {
        self.values.contains_key(key)
    }

    pub fn refuse(&mut self, key: &str, mistake: Mistake) {
        self.mistakes.push(mistake.at((self.place)(key)));
    }

    /// The mistakes, with one for each key that nobody asked for.
    pub fn finish(mut self) -> Vec<Mistake> {
        for key in std::mem::take(&mut self.values).keys() {
            self.refuse(key, mistake!("there is no such setting{}", did_you_mean(key, self.known.iter().copied())));
        }
        self.mistakes
    }
}
