//! A reading that cannot be right is refused with the setting that settles it, and every reading is shown.

use serde_json::{Value, json};

use super::folder::{Folder, assert_finds, assert_same, has_flag};
use super::items::{Item, MAIL, Names, TICKETS, draw, events, reference, with};
use crate::support::{assert_fails, lines};

/// A folder with the plain files, and the events in this layout as `events.jsonl`.
fn sent_as(classes: Names, record: impl Fn(&Item) -> Value) -> Folder {
    let folder = Folder::of(classes);
    folder.write("events.jsonl", events(classes).iter().map(record));
    folder
}

#[track_caller]
fn assert_refused(folder: &Folder, flags: &str, says: &[&str]) {
    let output = folder.run(&format!("replay events.jsonl --reference ref.csv {flags}"));
    assert_fails(&output, 2, says);
    assert!(output.stdout.is_empty());
}

#[track_caller]
fn assert_like_plain(folder: &Folder, flags: &str) {
    let plain = folder.window("plain.csv --reference ref.csv");
    assert_same(&folder.window(&format!("events.jsonl --reference ref.csv {flags}")), &plain);
}

#[test]
fn lone_scores_that_are_never_under_a_half_are_refused() {
    let folder = sent_as(MAIL, |item| json!({"score": item.confidence()}));
    assert_refused(&folder, "", &["no score at `score` is under 0.5", "`decision`"]);
    assert_refused(&folder, "--scores score", &["`decision`"]);

    let folder = sent_as(MAIL, |item| json!({"x": u8::from(item.decision() == "spam"), "score": item.confidence()}));
    assert_refused(&folder, "", &["`decision`"]);
    assert_like_plain(&folder, "--scores score --decision x");
}

#[test]
fn a_stream_of_nothing_but_the_positive_class_is_not_refused() {
    let folder = Folder::of(MAIL);
    folder.write("events.jsonl", draw(MAIL, &[0, 500], 3).iter().map(|item| json!({"score": item.scores[1]})));
    let window = folder.window("events.jsonl --reference ref.csv");
    assert_finds(&window, "spam", 1.0);
    assert!(!has_flag(&window, "misread"));
}

#[test]
fn lists_that_are_always_sorted_are_refused() {
    for classes in [MAIL, TICKETS] {
        let folder = sent_as(classes, |item| json!({"scores": item.ranked_scores()}));
        assert_refused(&folder, "", &["sorted by size", "`score_names`"]);
    }
}

#[test]
fn a_label_that_always_equals_the_decision_is_not_taken_for_the_truth() {
    let folder = sent_as(MAIL, Item::plain);
    let row = |item: &Item| with(item.plain(), json!({"Label": item.decision(), "checked": item.label()}));
    folder.write("both.csv", reference(MAIL).iter().map(row));
    let command = "events.jsonl --reference both.csv";
    assert_fails(&folder.run(&format!("replay {command}")), 2, &["`Label` equals", "set `label`", "`checked`"]);
    assert_same(&folder.window(&format!("{command} --label checked")), &folder.window("plain.csv --reference ref.csv"));

    folder.write("echo.csv", reference(MAIL).iter().map(|item| with(item.plain(), json!({"label": item.decision()}))));
    assert_fails(&folder.run("replay events.jsonl --reference echo.csv"), 2, &["echo.csv: `label` equals"]);
    assert_refused(&folder, "--audit echo.csv", &["echo.csv: `label` equals"]);
}

#[test]
fn a_decision_under_label_does_not_swap_places_with_the_truth() {
    let pipeline = |item: &Item| json!({"label": item.decision(), "score": item.confidence()});
    let folder = sent_as(MAIL, pipeline);
    let plain = folder.window("plain.csv --reference ref.csv");
    let replay = |row: &dyn Fn(&Item) -> Value, flags: &str| {
        folder.write("reviewed.csv", reference(MAIL).iter().map(row));
        folder.run(&format!("replay events.jsonl --reference reviewed.csv {flags}"))
    };
    for truth in ["checked", "gold_label", "category", "human_verdict", "truth"] {
        let row = |item: &Item| with(pipeline(item), json!({truth: item.label()}));
        assert_fails(&replay(&row, ""), 2, &["reviewed.csv", "set `label`", truth]);
        assert_same(&lines(&replay(&row, &format!("--label {truth}")))[0], &plain);
    }
    let with_every_score = |item: &Item| with(item.plain(), json!({"label": item.decision(), "verdict": item.label()}));
    assert_fails(&replay(&with_every_score, ""), 2, &["`label` equals", "`verdict`"]);

    let clear = |item: &Item| json!({"label": item.label(), "predicted": item.decision(), "score": item.confidence()});
    assert_same(&lines(&replay(&clear, ""))[0], &plain);
}

#[test]
fn a_class_named_positive_is_the_positive_one_in_any_order() {
    const ANSWERS: Names = &["negative", "positive"];
    let folder = sent_as(ANSWERS, |item| json!({"score": item.scores[1]}));
    let row = |item: &Item| json!({"label": item.label(), "p_positive": item.scores[1], "p_negative": item.scores[0]});
    folder.write("reversed.csv", reference(ANSWERS).iter().map(row));
    assert_finds(&folder.window("events.jsonl --reference reversed.csv"), "positive", 0.2);

    folder.write("tests.csv", (0..1_000).map(|row| json!({"result": ANSWERS[usize::from(row < 340)]})));
    let window = folder.window("tests.csv --classes positive,negative --sensitivity 0.9 --specificity 0.8");
    assert_finds(&window, "positive", (0.34 - 0.2) / (0.9 - 0.2));
}

#[test]
fn a_list_in_another_order_is_refused_with_the_order_that_fits() {
    // A classifier that is as sure of every class would fit in any order. This one favours them unequally.
    let lopsided = |item: &Item| {
        let [login, billing, shipping] = item.scores[..] else { unreachable!() };
        let odds = [login / 300.0, billing, shipping / 15.0];
        Item { scores: odds.iter().map(|each| each / odds.iter().sum::<f64>()).collect(), ..item.clone() }
    };
    let alphabetical = |item: &Item| json!({"scores": [item.scores[1], item.scores[0], item.scores[2]]});
    let folder = Folder::new();
    folder.write("events.jsonl", draw(TICKETS, &[1_200, 400, 400], 1).iter().map(|item| alphabetical(&lopsided(item))));
    folder.write("ref.csv", draw(TICKETS, &[800; 3], 2).iter().map(|item| lopsided(item).labelled()));
    assert_refused(&folder, "", &["by the reference", "in the order billing,login,shipping", "`classes`"]);
    assert_finds(&folder.window("events.jsonl --reference ref.csv --classes billing,login,shipping"), "login", 0.6);
}

#[test]
fn a_reference_that_was_drawn_by_score_is_not_taken_for_a_sign_of_another_order() {
    let folder = sent_as(MAIL, |item| json!({"score": item.scores[1]}));
    let is_flagged = |item: &Item| item.decision() == "spam";
    let queue = draw(MAIL, &[4_000, 1_000], 4).into_iter().filter(|item| is_flagged(item) || item.row % 10 == 0);
    folder.write(
        "ref.csv",
        queue.map(|item| with(item.labelled(), json!({"w": if is_flagged(&item) { 1 } else { 10 }}))),
    );

    assert_refused(&folder, "", &["drawn by score", "`weight`"]);
    assert_finds(&folder.window("events.jsonl --reference ref.csv --weight w"), "spam", 0.2);
    assert!(has_flag(&folder.window("events.jsonl --reference ref.csv --positive spam"), "biased_reference"));
}

#[test]
fn a_decision_beside_a_list_shows_its_order() {
    let folder =
        sent_as(MAIL, |item| json!({"prediction": item.decision(), "scores": [item.scores[1], item.scores[0]]}));
    assert_refused(&folder, "", &["`prediction`", "in the order spam,ham"]);
    assert_like_plain(&folder, "--classes spam,ham");
}

#[test]
fn true_labels_show_the_order_of_a_reference_and_of_audit_labels() {
    let folder = sent_as(MAIL, Item::plain);
    folder
        .write("lone.csv", reference(MAIL).iter().map(|item| json!({"label": item.label(), "score": item.scores[0]})));
    assert_fails(&folder.run("replay events.jsonl --reference lone.csv"), 2, &["lone.csv", "`positive = \"ham\"`"]);
    assert_refused(&folder, "--audit lone.csv", &["lone.csv", "the probability of ham"]);
    assert_finds(&folder.window("events.jsonl --reference lone.csv --positive ham"), "spam", 0.2);
}

#[test]
fn two_fields_that_fit_alike_and_differ_are_not_guessed_between() {
    let others = draw(MAIL, &[250, 250], 3);
    let folder = sent_as(MAIL, |item| json!({"old_prob": others[item.row].scores[1], "new_prob": item.scores[1]}));
    assert_refused(&folder, "", &["`old_prob`", "`new_prob`", "`scores`"]);
    assert_like_plain(&folder, "--scores new_prob");
}

#[test]
fn one_line_for_each_file_says_which_fields_were_taken() {
    let folder =
        sent_as(MAIL, |item| json!({"time": 1_798_884_000, "label": item.decision(), "score": item.confidence()}));
    let row = |item: &Item| json!({"gold": item.label(), "proba": item.scores[1], "w": 2});
    folder.write("gold.csv", reference(MAIL).iter().map(row));
    let output = folder.run("replay events.jsonl --reference gold.csv --label gold --weight w");
    assert_eq!(lines(&output).len(), 1);
    let said = String::from_utf8(output.stderr).unwrap();
    let readings: Vec<&str> = said.lines().filter(|line| line.starts_with("reading ")).collect();
    let expected = [
        "reading gold.csv: scores from `proba`, as the probability of spam; true class from `gold`; no time; \
         weight from `w`",
        "reading events.jsonl: scores from `score`, as the probability of the class in `label`; class from `label`; \
         time from `time`; no weight",
    ];
    assert_eq!(readings, expected);

    let config = "[monitors.m]\ntopic = 't'\nwindows = ['1m']\nreference = 'gold.csv'\nlabel = 'gold'\nweight = 'w'\n";
    folder.write_text("priorwatch.toml", config);
    assert_fails(&folder.run("check --offline"), 0, &[expected[0]]);
}

#[test]
fn the_windows_after_a_sender_changes_its_meaning_are_flagged() {
    let changes: [fn(&Item) -> Value; 3] =
        [|item| json!(item.confidence()), |item| json!(item.ranked_scores()), |item| json!(item.scores[1].round())];
    for changed in changes {
        let folder = sent_as(MAIL, |item| match item.row {
            ..250 => json!({"ts": 1_798_884_000, "scores": item.scores}),
            _ => json!({"ts": 1_798_884_060, "scores": changed(item)}),
        });
        let output = folder.run("replay events.jsonl --reference ref.csv --window 1m");
        let flagged: Vec<bool> = lines(&output).iter().map(|window| has_flag(window, "misread")).collect();
        assert_eq!(flagged, [false, true]);
        assert_fails(&output, 0, &["misread"]);
    }
}
