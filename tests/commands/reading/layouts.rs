//! The same events give the same estimates in every layout, and need no setting but where the scale differs.

use serde_json::{Value, json};

use super::folder::{Folder, assert_finds, assert_same};
use super::items::{Item, MAIL, Names, TICKETS, events, reference, with};
use crate::support::{assert_fails, lines};

/// A file's name, the flags that it needs, and the record of an item.
type Layout = (&'static str, &'static str, fn(&Item) -> Value);

fn python_list(pairs: &[(&str, f64)]) -> String {
    let dicts: Vec<_> = pairs.iter().map(|(name, score)| format!("{{'label': '{name}', 'score': {score}}}")).collect();
    format!("[{}]", dicts.join(", "))
}

fn tokens(item: &Item) -> Value {
    item.ranked().iter().map(|(name, score)| json!({"token": name, "logprob": score.ln()})).collect()
}

fn nested(item: &Item) -> Value {
    let entry = |(name, score): (&str, f64)| (name.to_uppercase(), json!({"summaryScore": {"value": score}}));
    item.ranked().into_iter().map(entry).collect()
}

const WITH_EVERY_SCORE: &[Layout] = &[
    ("zero-shot.jsonl", "", |item| json!({"labels": item.ranked_names(), "scores": item.ranked_scores()})),
    ("zero-shot.parquet", "", |item| json!({"labels": item.ranked_names(), "scores": item.ranked_scores()})),
    ("zero-shot.csv", "", |item| json!({"labels": item.ranked_names(), "scores": item.ranked_scores()})),
    (
        "vertex.jsonl",
        "",
        |item| json!({"prediction": {"displayNames": item.ranked_names(), "confidences": item.ranked_scores()}}),
    ),
    ("other-names.jsonl", "", |item| json!({"intents": item.ranked_names(), "scores": item.ranked_scores()})),
    ("nested-pairs.jsonl", "", |item| json!({"sentiment": item.pairs("label", "score")})),
    ("path-into-pairs.jsonl", "--scores sentiment[*].score", |item| json!({"sentiment": item.pairs("label", "score")})),
    ("label-prob.jsonl", "", |item| json!({"predicted_label_probs": item.pairs("label", "prob")})),
    ("label-prob.parquet", "", |item| json!({"predicted_label_probs": item.pairs("label", "prob")})),
    ("name-score.jsonl", "", |item| json!({"scores": item.pairs("name", "score")})),
    ("tuples.jsonl", "", |item| json!({"scores": item.ranked()})),
    ("pandas.csv", "", |item| json!({"id": item.row, "result": python_list(&item.ranked())})),
    ("tokens.jsonl", "--scale logprobs", |item| json!({"top_logprobs": tokens(item)})),
    ("nested-scores.jsonl", "", |item| json!({"attributeScores": nested(item)})),
    ("prefix.csv", "", |item| item.columns("prob_{}")),
    ("suffix.csv", "", |item| item.columns("{}_proba")),
    ("tidymodels.csv", "", |item| with(json!({".pred_class": item.decision()}), item.columns(".pred_{}"))),
];

const WITH_ONE_SCORE: &[Layout] = &[
    ("pipeline.jsonl", "", |item| json!({"label": item.decision(), "score": item.confidence()})),
    ("pipeline-path.jsonl", "--scores score", |item| json!({"label": item.decision(), "score": item.confidence()})),
    ("confidence.csv", "", |item| json!({"prediction": item.decision(), "confidence": item.confidence()})),
    ("pandas-top.csv", "", |item| json!({"id": item.row, "result": python_list(&item.ranked()[..1])})),
];

const OF_TWO_CLASSES: &[Layout] = &[
    ("numbered.csv", "", |item| json!({"Label": u8::from(item.scores[1] > 0.5), "Score": item.confidence()})),
    (
        "decision-first.csv",
        "",
        |item| json!({"prediction": u8::from(item.scores[1] > 0.5), "predicted_probability": item.scores[1]}),
    ),
    ("beside-label.jsonl", "", |item| json!({"label": item.decision(), "score": item.scores[1]})),
    ("p-value.csv", "", |item| json!({"p_value": (item.row % 97) as f64 / 97.0, "score": item.scores[1]})),
    ("positions.csv", "", |item| json!({"p0": item.scores[0], "p1": item.scores[1]})),
];

/// `plain_flags` make the plain layout keep as little of the scores as these have.
fn assert_all_like_plain(classes: Names, layouts: &[Layout], plain_flags: &str) {
    let folder = Folder::of(classes);
    let plain = folder.window(&format!("plain.csv --reference ref.csv {plain_flags}"));
    assert_finds(&plain, classes[classes.len() - 1], 0.2);
    for (name, flags, record) in layouts {
        println!("{name}");
        folder.write(name, events(classes).iter().map(record));
        assert_same(&folder.window(&format!("{name} --reference ref.csv {flags}")), &plain);
    }
}

#[test]
fn the_names_in_a_record_decide_whose_each_score_is() {
    assert_all_like_plain(MAIL, WITH_EVERY_SCORE, "");
    assert_all_like_plain(TICKETS, WITH_EVERY_SCORE, "");
}

#[test]
fn a_lone_score_is_that_of_the_class_beside_it() {
    assert_all_like_plain(MAIL, WITH_ONE_SCORE, "");
    assert_all_like_plain(TICKETS, WITH_ONE_SCORE, "--top-k 1");
}

#[test]
fn of_several_numbers_the_probability_is_taken() {
    assert_all_like_plain(MAIL, OF_TWO_CLASSES, "");
}

#[test]
fn a_reference_may_have_any_layout_of_the_events() {
    let folder = Folder::of(TICKETS);
    let plain = folder.window("plain.csv --reference ref.csv");
    for (name, flags, record) in WITH_EVERY_SCORE {
        println!("{name}");
        let labelled = |item: &Item| with(record(item), json!({"truth": item.label()}));
        folder.write(name, events(TICKETS).iter().map(record));
        folder.write(&format!("ref-{name}"), reference(TICKETS).iter().map(labelled));
        assert_same(&folder.window(&format!("{name} --reference ref-{name} --label truth {flags}")), &plain);
    }
}

#[test]
fn each_item_of_a_batch_has_its_own_segment_time_filter_and_version() {
    let folder = Folder::of(MAIL);
    for version in ["v0", "v1"] {
        let rows = reference(MAIL).into_iter().filter(|item| version == "v0" || item.row % 2 == 0);
        folder.write(&format!("refs/{version}.csv"), rows.map(|item| item.labelled()));
    }
    let record = |item: &Item| {
        json!({
            "p": item.scores[1],
            "g": if item.truth == 1 { "inbox" } else { "outbox" },
            "at": 1_798_884_000 + 60 * (item.row % 2),
            "kind": if item.row % 5 == 4 { "test" } else { "live" },
            "model": if item.row % 3 == 1 { "v0" } else { "v1" },
        })
    };
    let records: Vec<Value> = events(MAIL).iter().map(record).collect();
    folder.write("single.jsonl", records.clone());
    folder.write("batches.jsonl", records.chunks(10).map(|batch| json!({"r": batch})));

    let flags = "--reference refs/{version}.csv --window 1m --scores @p --segment g=@g --time @at --where @kind=live \
                 --version-field @model";
    let single = lines(&folder.run(&format!("replay single.jsonl {}", flags.replace('@', ""))));
    let batched = lines(&folder.run(&format!("replay batches.jsonl {}", flags.replace('@', "r[*]."))));
    assert_eq!(single.len(), 6);
    assert_eq!(single.iter().map(|window| window["events"].as_u64().unwrap()).sum::<u64>(), 2 * 400);
    assert_eq!(batched, single);
}

#[test]
fn one_segment_stays_one_however_it_is_spelled() {
    let folder = Folder::of(MAIL);
    let spellings = ["Caf\u{e9}", "Cafe\u{301}", " Caf\u{e9} "];
    for name in ["events.jsonl", "events.csv", "events.parquet"] {
        folder
            .write(name, events(MAIL).iter().map(|item| with(item.plain(), json!({"shop": spellings[item.row % 3]}))));
        let windows = lines(&folder.run(&format!("replay {name} --reference ref.csv --segment shop")));
        assert_eq!(windows.len(), 2, "{name}");
        assert_eq!(windows[1]["segment"], json!({"shop": "Caf\u{e9}"}));
        assert_eq!(windows[1]["events"], 500);
    }
}

#[test]
fn serial_dates_are_read_once_they_are_declared() {
    let folder = Folder::of(MAIL);
    // Day 46084 of a spreadsheet is 3 March 2026.
    let dated = |item: &Item| with(item.plain(), json!({"ts": 46_084.25 + (item.row % 2) as f64}));
    folder.write("events.csv", events(MAIL).iter().map(dated));
    let command = "replay events.csv --reference ref.csv --window 1h";
    assert_fails(&folder.run(command), 1, &["`time_format` to spreadsheet"]);

    let windows = lines(&folder.run(&format!("{command} --time-format spreadsheet")));
    let found: Value = windows.iter().map(|window| json!([window["start"], window["events"]])).collect();
    assert_eq!(found, json!([["2026-03-03T06:00:00Z", 250], ["2026-03-04T06:00:00Z", 250]]));
}

#[test]
fn no_event_is_rejected_for_being_certain() {
    let folder = Folder::of(MAIL);
    let replay = |high: f64, low: f64| {
        let score = |item: &Item| match item.scores[1] {
            0.99.. => high,
            ..0.01 => low,
            score => score,
        };
        folder.write("events.csv", events(MAIL).iter().map(|item| json!({"score": score(item)})));
        folder
            .write("ref.csv", reference(MAIL).iter().map(|item| json!({"label": item.label(), "score": score(item)})));
        folder.window("events.csv --reference ref.csv")
    };
    let exact = replay(1.0, 0.0);
    assert_eq!(exact["events"], 500);
    assert_finds(&exact, "spam", 0.2);
    assert_same(&replay(1.00001, -0.00001), &exact);
}

/// The rounding of a doubtful event's scores adds up to more than a confident one's.
#[test]
fn no_event_is_rejected_for_its_rounding() {
    let folder = Folder::of(TICKETS);
    for (name, steps) in [("hundredths.jsonl", 100.0), ("tenths.jsonl", 10.0)] {
        let rounded = |item: &Item| item.scores.iter().map(|score| (score * steps).round() / steps).collect::<Value>();
        folder.write(name, events(TICKETS).iter().map(|item| json!({"scores": rounded(item)})));
        let window = folder.window(&format!("{name} --reference ref.csv"));
        assert_eq!(window["events"], 500, "{name}");
        assert_finds(&window, "shipping", 0.2);
    }
}
