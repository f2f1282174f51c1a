//! Running the program.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

pub use crate::close::assert_close;
pub use crate::gaussians::{labelled, scores, seeded};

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
