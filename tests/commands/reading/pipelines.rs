//! What real Hugging Face pipelines return is read with no setting that says how.

use serde_json::json;

use super::folder::Folder;
use super::items::{TICKETS, reference, with};
use crate::support::assert_close;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/commands/reading/pipelines");

/// The mean of the scores that were read from a fixture, and the share of their decisions.
fn assert_read_as(folder: &Folder, name: &str, flags: &str, class: &str, scores: [f64; 6], decided: u8) {
    std::fs::copy(format!("{FIXTURES}/{name}"), folder.path().join(name)).unwrap();
    let window = folder.window(&format!("{name} --reference ref.csv {flags}"));
    assert_eq!(window["events"], 6, "{name}");
    assert_close(&window["estimates"]["pcc"][class], &json!(scores.iter().sum::<f64>() / 6.0), 1e-4);
    assert_close(&window["estimates"]["cc"][class], &json!(f64::from(decided) / 6.0), 1e-6);
}

#[test]
fn text_classification() {
    let positive = [0.99988, 0.00019, 0.99972, 0.00573, 0.99928, 0.02491];
    for classes in [&["negative", "positive"], &["POSITIVE", "NEGATIVE"]] {
        let folder = Folder::of(classes);
        let class = classes.iter().find(|class| class.eq_ignore_ascii_case("positive")).unwrap();
        for name in ["default", "one-text", "every-label", "batch", "batch-every-label"] {
            assert_read_as(&folder, &format!("{name}.jsonl"), "", class, positive, 3);
        }
        assert_read_as(&folder, "pandas.csv", "", class, positive, 3);
    }
}

#[test]
fn zero_shot_classification() {
    let folder = Folder::of(TICKETS);
    let billing = [0.84288, 0.09976, 0.01180, 0.54580, 0.08595, 0.05657];
    let login = [0.11732, 0.73446, 0.01291, 0.25781, 0.85028, 0.07924];
    assert_read_as(&folder, "zero-shot.jsonl", "", "billing", billing, 2);
    assert_read_as(&folder, "zero-shot.jsonl", "", "login", login, 2);
}

#[test]
fn zero_shot_classification_with_independent_labels() {
    let folder = Folder::new();
    let rows = reference(TICKETS).into_iter().map(|item| with(item.plain(), json!({"labels": [item.label()]})));
    folder.write("ref.csv", rows);
    let billing = [0.97502, 0.05670, 0.00339, 0.38651, 0.40803, 0.09297];
    let shipping = [0.51968, 0.03625, 0.99588, 0.02543, 0.19376, 0.96262];
    assert_read_as(&folder, "zero-shot-multi-label.jsonl", "--task multilabel", "billing", billing, 1);
    assert_read_as(&folder, "zero-shot-multi-label.jsonl", "--task multilabel", "shipping", shipping, 3);
}
