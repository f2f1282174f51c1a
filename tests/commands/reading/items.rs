//! Classified items with known true classes, and the parts of which their records are made.

use rand::seq::SliceRandom;
use serde_json::{Value, json};

use crate::support::{scores, seeded};

pub type Names = &'static [&'static str];

pub const MAIL: Names = &["ham", "spam"];
/// Not in the order of the alphabet.
pub const TICKETS: Names = &["login", "billing", "shipping"];

#[derive(Clone, Debug)]
pub struct Item {
    /// Its position in its file.
    pub row: usize,
    pub classes: Names,
    pub truth: usize,
    /// With six decimals, and never 0.
    pub scores: Vec<f64>,
}

/// So many items of each class, in random order.
pub fn draw(classes: Names, counts: &[usize], seed: u64) -> Vec<Item> {
    let mut random = seeded(seed);
    let mut truths: Vec<usize> = counts.iter().enumerate().flat_map(|(class, &count)| vec![class; count]).collect();
    truths.shuffle(&mut random);
    let item = |(row, truth)| Item { row, classes, truth, scores: rounded(&scores(classes.len(), truth, &mut random)) };
    truths.into_iter().enumerate().map(item).collect()
}

/// In millionths that sum to a million.
fn rounded(scores: &[f64]) -> Vec<f64> {
    let mut parts: Vec<f64> = scores.iter().map(|score| (score * 1e6).round().max(1.0)).collect();
    let excess = parts.iter().sum::<f64>() - 1e6;
    *parts.iter_mut().max_by(|a, b| a.total_cmp(b)).unwrap() -= excess;
    parts.iter().map(|part| part / 1e6).collect()
}

/// 500 events, of which 20 % are of the last class.
pub fn events(classes: Names) -> Vec<Item> {
    draw(classes, if classes.len() == 2 { &[400, 100] } else { &[300, 100, 100] }, 1)
}

/// 200 rows of each class.
pub fn reference(classes: Names) -> Vec<Item> {
    draw(classes, &vec![200; classes.len()], 2)
}

impl Item {
    pub fn label(&self) -> &'static str {
        self.classes[self.truth]
    }

    /// Each class and its score, the likeliest first.
    pub fn ranked(&self) -> Vec<(&'static str, f64)> {
        let mut pairs: Vec<_> = self.classes.iter().copied().zip(self.scores.clone()).collect();
        pairs.sort_by(|a, b| b.1.total_cmp(&a.1));
        pairs
    }

    pub fn ranked_names(&self) -> Vec<&'static str> {
        self.ranked().iter().map(|pair| pair.0).collect()
    }

    pub fn ranked_scores(&self) -> Vec<f64> {
        self.ranked().iter().map(|pair| pair.1).collect()
    }

    /// The ranked classes as maps with these two keys.
    pub fn pairs(&self, name_key: &str, score_key: &str) -> Vec<Value> {
        self.ranked().iter().map(|(name, score)| json!({name_key: name, score_key: score})).collect()
    }

    pub fn decision(&self) -> &'static str {
        self.ranked()[0].0
    }

    pub fn confidence(&self) -> f64 {
        self.ranked()[0].1
    }

    /// A field for each class, named by a pattern such as `p_{}`.
    pub fn columns(&self, pattern: &str) -> Value {
        self.classes.iter().zip(&self.scores).map(|(name, &score)| (pattern.replace("{}", name), score)).collect()
    }

    pub fn plain(&self) -> Value {
        self.columns("p_{}")
    }

    pub fn labelled(&self) -> Value {
        with(self.plain(), json!({"label": self.label()}))
    }
}

/// A record with more fields.
pub fn with(mut record: Value, more: Value) -> Value {
    record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    record
}
