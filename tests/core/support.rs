//! Settings, classes and references for the tests.

use std::path::Path;
use std::sync::Arc;

use crate::config::Document;
use crate::model::classes::Classes;
use crate::model::posteriors::Posteriors;
use crate::model::reference::Reference;
use crate::model::settings::Monitor;
use crate::model::time::Millis;

pub use super::close::assert_close;
pub use super::gaussians::{labelled, scores};

/// A monitor with these lines of TOML over the least that one needs.
pub fn monitor(settings: &str) -> Monitor {
    let windows = if settings.contains("windows") { "" } else { "windows = ['1m']" };
    let reference =
        if settings.contains("sensitivity") || settings.starts_with("training_prior") { "" } else { "reference = 'r'" };
    let text = format!("[monitors.m]\ntopic = 't'\n{reference}\n{windows}\n{settings}");
    let (mut config, mistakes) = Document::parse(Path::new("test.toml"), &text).unwrap().read();
    assert_eq!(mistakes, []);
    config.monitors.remove(0)
}

/// Classes named a, b, c and so on.
pub fn classes(count: usize) -> Arc<Classes> {
    let name = |class: usize| if count <= 26 { char::from(b'a' + class as u8).into() } else { format!("c{class}") };
    Arc::new(Classes::new((0..count).map(name).collect(), None).unwrap())
}

pub fn reference(classes: usize) -> Reference {
    Reference::of(
        classes,
        labelled(classes, 300 * classes, 1).iter().map(|(scores, label)| (posteriors(scores), *label)),
    )
}

pub fn at(instant: &str) -> Millis {
    instant.parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

/// Scores that are known to be probabilities.
pub fn posteriors(scores: &[f64]) -> Posteriors<'_> {
    Posteriors::of_labels(scores).unwrap()
}
