//! Tensors of the Open Inference Protocol in JSON. The system tests send them as Protobuf.

use base64::Engine;
use serde_json::{Value, json};

use super::folder::{Folder, assert_finds, assert_same};
use super::items::{Item, MAIL, events};

fn flat(batch: &[Item]) -> Vec<f64> {
    batch.iter().flat_map(|item| item.scores.clone()).collect()
}

fn raw(batch: &[Item]) -> String {
    let bytes: Vec<u8> = flat(batch).iter().flat_map(|score| score.to_le_bytes()).collect();
    base64::engine::general_purpose::STANDARD.encode(bytes)
}

fn lone(batch: &[Item]) -> Vec<f64> {
    batch.iter().map(|item| item.scores[1]).collect()
}

/// The events in a record, and the record.
type Batching = (usize, fn(&[Item]) -> Value);

const BATCHINGS: [Batching; 6] = [
    (10, |batch| json!({"outputs": [{"shape": [10, 2], "data": flat(batch)}]})),
    (10, |batch| json!({"outputs": [{"shape": ["10", "2"], "contents": {"fp64Contents": flat(batch)}}]})),
    (10, |batch| json!({"outputs": [{"datatype": "FP64", "shape": [10, 2]}], "raw_output_contents": [raw(batch)]})),
    (10, |batch| json!({"outputs": [{"shape": [10, 1], "data": lone(batch)}]})),
    (2, |batch| json!({"outputs": [{"shape": [2], "data": lone(batch)}]})),
    (1, |batch| json!({"outputs": [{"shape": [2], "data": flat(batch)}]})),
];

#[test]
fn a_tensor_is_split_into_events_by_its_shape() {
    let folder = Folder::of(MAIL);
    let plain = folder.window("plain.csv --reference ref.csv");
    assert_finds(&plain, "spam", 0.2);
    for (size, record) in BATCHINGS {
        println!("{}", record(&events(MAIL)[..size]));
        folder.write("events.jsonl", events(MAIL).chunks(size).map(record));
        for flags in ["", "--scores outputs[0]"] {
            assert_same(&folder.window(&format!("events.jsonl --reference ref.csv {flags}")), &plain);
        }
    }
}
