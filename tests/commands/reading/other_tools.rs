//! Layouts in which a number, a convention or a judge's words could pass for the class.

use serde_json::{Value, json};

use super::folder::{Folder, assert_same};
use super::items::{Item, MAIL, Names, TICKETS, events, reference};
use crate::support::assert_fails;

/// The plain files, and the same events in a layout that may take several records for each.
fn sent_as(classes: Names, name: &str, records: impl Fn(&Item) -> Vec<Value>) -> Folder {
    let folder = Folder::of(classes);
    folder.write(name, events(classes).iter().flat_map(records));
    folder
}

#[track_caller]
fn assert_like(folder: &Folder, arguments: &str, plain: &str) {
    let window = |arguments| folder.window(&format!("{arguments} --reference ref.csv"));
    assert_same(&window(arguments), &window(plain));
}

#[track_caller]
fn assert_refused(folder: &Folder, name: &str, says: &[&str]) {
    assert_fails(&folder.run(&format!("replay {name} --reference ref.csv")), 2, says);
}

fn write_verdicts(folder: &Folder, classes: Names) {
    folder.write("verdicts.csv", events(classes).iter().map(|item| json!({"verdict": item.decision()})));
}

/// The place of a class in a model whose order is not the reference's.
fn index(name: &str) -> usize {
    ["billing", "login", "shipping"].iter().position(|&each| each == name).unwrap()
}

#[test]
fn a_name_beats_the_index_beside_it() {
    let pair = |(name, score): (&str, f64)| json!({"name": name, "class": index(name), "confidence": score});
    let folder = sent_as(TICKETS, "all.jsonl", |item| vec![item.ranked().into_iter().map(pair).collect()]);
    assert_like(&folder, "all.jsonl", "plain.csv");
    folder.write("best.csv", events(TICKETS).iter().map(|item| pair(item.ranked()[0])));
    assert_like(&folder, "best.csv", "plain.csv --top-k 1");
}

#[test]
fn a_pair_may_be_wrapped_and_have_its_name_under_value() {
    let pair = |(name, score): (&str, f64)| json!({"tables": {"score": score, "value": name}});
    for classes in [MAIL, TICKETS] {
        let record = |item: &Item| json!({"predicted_y": item.ranked().into_iter().map(pair).collect::<Value>()});
        assert_like(&sent_as(classes, "events.jsonl", |item| vec![record(item)]), "events.jsonl", "plain.csv");
    }
}

#[test]
fn a_table_with_a_row_for_each_class_is_refused() {
    for (classes, kept) in [(MAIL, 2), (TICKETS, 3), (TICKETS, 2)] {
        let rows = |item: &Item| {
            let row = |(name, score): (&str, f64)| json!({"predicted": item.decision(), "label": name, "prob": score});
            item.ranked().into_iter().take(kept).map(row).collect()
        };
        assert_refused(&sent_as(classes, "events.csv", rows), "events.csv", &["each row is one class", "pivot"]);
    }
}

#[test]
fn a_decision_in_a_list_of_one_shows_the_order() {
    let record = |item: &Item| json!({"label": [item.decision()], "probabilities": [[item.scores[1], item.scores[0]]]});
    let folder = sent_as(MAIL, "events.jsonl", |item| vec![record(item)]);
    assert_refused(&folder, "events.jsonl", &["by the classes in `label`", "in the order spam,ham"]);
}

#[test]
fn true_is_not_taken_for_the_harmless_class_just_because_it_is_last() {
    const PAYMENTS: Names = &["fraud", "legit"];
    let folder = sent_as(PAYMENTS, "events.jsonl", |item| vec![json!({"flagged": item.decision() == "fraud"})]);
    assert_refused(&folder, "events.jsonl", &["`positive = \"fraud\"`"]);
    write_verdicts(&folder, PAYMENTS);
    assert_like(&folder, "events.jsonl --positive fraud", "verdicts.csv");
}

#[test]
fn a_verdict_is_found_among_a_judges_words() {
    let forms = ["{} - it asks for money", "Verdict: **{}**", "<think>\nham or spam?\n</think>\n\n{}", "{} (sure)"];
    let answer = |item: &Item| json!({"answer": forms[item.row % forms.len()].replace("{}", item.decision())});
    let folder = sent_as(MAIL, "events.jsonl", |item| vec![answer(item)]);
    write_verdicts(&folder, MAIL);
    assert_like(&folder, "events.jsonl", "verdicts.csv");
}

#[test]
fn a_class_that_is_denied_or_one_of_two_is_no_verdict() {
    let folder = Folder::of(MAIL);
    let labelled = |item: &Item| json!({"label": item.label(), "verdict": item.decision()});
    folder.write("ref.csv", reference(MAIL).iter().map(labelled));
    for (name, hedge) in [("unsure.csv", "unsure"), ("denied.csv", "Spam: no"), ("both.csv", "ham, spam")] {
        let verdict =
            |item: &Item| json!({"verdict": if item.row.is_multiple_of(10) { hedge } else { item.decision() }});
        folder.write(name, events(MAIL).iter().map(verdict));
        assert_like(&folder, name, "unsure.csv");
    }
}

#[test]
fn a_short_token_counts_for_a_class_with_no_longer_one() {
    let tokens = |item: &Item| {
        let token = |text: &str, class: usize| json!({"token": text, "logprob": item.scores[class].ln()});
        vec![json!({"top_logprobs": [token("ham", 0), token("sp", 1), {"token": "h", "logprob": -30.0}]})]
    };
    assert_like(&sent_as(MAIL, "events.jsonl", tokens), "events.jsonl --scale logprobs", "plain.csv");
}

#[test]
fn a_score_that_its_decision_does_not_follow_is_refused() {
    let record = |item: &Item| json!({"verdict": item.decision(), "confidence": (item.row % 97) as f64 / 97.0});
    let folder = sent_as(MAIL, "events.jsonl", |item| vec![record(item)]);
    assert_refused(&folder, "events.jsonl", &["does not follow", "set `decision` to verdict"]);
    write_verdicts(&folder, MAIL);
    assert_like(&folder, "events.jsonl --decision verdict", "verdicts.csv");
}

#[test]
fn decisions_that_are_numbered_from_one_are_refused_unless_they_have_names() {
    let folder = sent_as(TICKETS, "codes.csv", |item| vec![json!({"prediction": 1 + index(item.decision())})]);
    assert_refused(&folder, "codes.csv", &["numbered from 1"]);
    let weka = |item: &Item| json!({"predicted": format!("{}:{}", 1 + index(item.decision()), item.decision())});
    folder.write("weka.csv", events(TICKETS).iter().map(weka));
    write_verdicts(&folder, TICKETS);
    assert_like(&folder, "weka.csv", "verdicts.csv");
}

#[test]
fn a_class_under_another_name_is_not_taken_for_an_abstention() {
    let renamed = |item: &Item| item.decision().replace("spam", "junk");
    let folder =
        sent_as(MAIL, "scored.jsonl", |item| vec![json!({"label": renamed(item), "score": item.confidence()})]);
    folder.write("verdicts.csv", events(MAIL).iter().map(|item| json!({"verdict": renamed(item)})));
    for name in ["scored.jsonl", "verdicts.csv"] {
        assert_refused(&folder, name, &["such as \"junk\"", "none of the classes"]);
    }
}
