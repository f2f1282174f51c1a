//! Seeded scores with known labels, and the settings that go with them.

use std::path::Path;
use std::process::{Command, Output};
use std::sync::Arc;

use priorwatch::config::Document;
use priorwatch::model::classes::Classes;
use priorwatch::model::reference::Reference;
use priorwatch::model::settings::Monitor;
use priorwatch::model::time::Millis;
use priorwatch::quantify::reference::sampling::{Random, seeded};
use rand_distr::{Distribution, StandardNormal};
use serde_json::Value;

pub use crate::close::assert_close;

/// A monitor with these lines of TOML over the least that one needs.
pub fn monitor(settings: &str) -> Monitor {
    let windows = if settings.contains("windows") { "" } else { "windows = ['1m']" };
    let reference = if settings.contains("sensitivity") { "" } else { "reference = 'r'" };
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

/// The exact posteriors, under equal priors, of a draw from one of some unit Gaussians.
pub fn scores(classes: usize, label: usize, random: &mut Random) -> Vec<f64> {
    const APART: f64 = 1.8;
    let mut odds = |class| {
        let noise: f64 = StandardNormal.sample(random);
        (APART * (noise + if class == label { APART } else { 0.0 })).exp()
    };
    let odds: Vec<f64> = (0..classes).map(&mut odds).collect();
    odds.iter().map(|each| each / odds.iter().sum::<f64>()).collect()
}

pub fn labelled(classes: usize, rows: usize, seed: u64) -> Vec<(Vec<f64>, usize)> {
    let mut random = seeded(seed);
    (0..rows).map(|row| (scores(classes, row % classes, &mut random), row % classes)).collect()
}

pub fn reference(classes: usize) -> Reference {
    Reference::of(classes, labelled(classes, 300 * classes, 1).iter().map(|(scores, label)| (&scores[..], *label)))
}

pub fn at(instant: &str) -> Millis {
    instant.parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

/// Runs the program in a folder, with arguments divided by spaces.
pub fn run(folder: &Path, arguments: &str) -> Output {
    let flights = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/flights");
    let arguments = arguments.split(' ').map(|word| word.replace("FLIGHTS", flights));
    Command::new(env!("CARGO_BIN_EXE_priorwatch")).args(arguments).current_dir(folder).output().unwrap()
}

/// The JSON Lines that a successful run printed.
#[track_caller]
pub fn lines(output: &Output) -> Vec<Value> {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

/// Asserts a run's exit status, and that it said each of these things.
#[track_caller]
pub fn assert_fails(output: &Output, status: i32, says: &[&str]) {
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{said}");
    says.iter().for_each(|words| assert!(said.contains(words), "no {words:?} in: {said}"));
}
