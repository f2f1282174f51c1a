//! The textbook methods against the answers that `oracle/write.py` works out with NumPy.

use std::panic::catch_unwind;
use std::path::Path;

use serde_json::{Value, json};

use crate::close::assert_close;
use crate::support::replay;

#[test]
fn the_textbook_methods_give_the_oracles_answers() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/statistics/oracle");
    let cases: Vec<Value> = serde_json::from_slice(&std::fs::read(folder.join("answers.json")).unwrap()).unwrap();
    assert_eq!(cases.len(), 4);
    for case in cases {
        let arguments = case["arguments"].as_str().unwrap();
        let window = replay(&folder, arguments).remove(0).0;
        for (method, expected) in case["estimates"].as_object().unwrap() {
            println!("{method} of {arguments}");
            // The scores of two classes reach SLD through a histogram.
            let is_binned = method == "sld" && expected.as_object().unwrap().len() == 2;
            assert_close(&window["estimates"][method], expected, if is_binned { 2e-4 } else { 1e-6 });
        }
    }
}

#[test]
fn a_comparison_fails_on_a_missing_field() {
    let record = json!({"share": 0.5, "start": null});
    assert_close(&record, &json!({"start": null, "share": 0.5001}), 1e-3);
    for (a, b) in [
        (record["shar"].clone(), record["shar"].clone()),
        (json!([record["shar"]]), json!([record["shar"]])),
        (record.clone(), json!({"share": 0.5, "end": null})),
        (record.clone(), json!({"share": 0.5})),
        (record.clone(), json!({"share": 0.6, "start": null})),
    ] {
        assert!(catch_unwind(|| assert_close(&a, &b, 1e-3)).is_err(), "{a} and {b}");
    }
}
