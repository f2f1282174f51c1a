//! References of verdicts, and of several labels a row.

use serde_json::{Value, json};

use super::folder::{Folder, assert_finds, assert_same};
use super::items::{Item, MAIL, events, reference, with};
use crate::support::{assert_close, assert_fails};

/// A row for each verdict, so many times each.
fn verdicts(label: &str, counts: &[(&str, usize)]) -> Vec<Value> {
    counts.iter().flat_map(|&(verdict, count)| vec![json!({"label": label, "verdict": verdict}); count]).collect()
}

/// Events whose verdicts are in just the reference's proportions.
fn assert_judged_exactly(of_fails: &[(&str, usize)], of_passes: &[(&str, usize)]) {
    let folder = Folder::new();
    let fails = verdicts("fail", of_fails);
    let passes = verdicts("pass", of_passes);
    folder.write("ref.csv", fails.iter().chain(&passes).cloned());
    let mix = fails.iter().cycle().take(300).chain(passes.iter().cycle().take(700));
    folder.write("events.jsonl", mix.map(|row| json!({"verdict": row["verdict"]})));

    let window = folder.window("events.jsonl --reference ref.csv");
    assert_eq!(window["events"], 1_000);
    assert_close(&window["prevalence"]["pass"], &json!(0.7), 0.005);
}

#[test]
fn named_verdicts_are_corrected_by_their_error_rates() {
    assert_judged_exactly(&[("fail", 70), ("pass", 30)], &[("fail", 10), ("pass", 90)]);
}

/// Without the unsure events, 79 % of the rest would be passes.
#[test]
fn a_verdict_that_is_no_class_is_an_outcome_of_its_own() {
    assert_judged_exactly(&[("fail", 50), ("pass", 10), ("unsure", 40)], &[("fail", 10), ("pass", 85), ("unsure", 5)]);
}

#[test]
fn verdicts_are_corrected_by_a_reference_of_scores_and_the_other_way_round() {
    let folder = Folder::of(MAIL);
    let verdict = |item: &Item| json!({"verdict": item.decision()});
    folder.write("verdicts.csv", events(MAIL).iter().map(verdict));
    folder.write("judged.csv", reference(MAIL).iter().map(|item| with(verdict(item), json!({"label": item.label()}))));

    let both = folder.window("verdicts.csv --reference judged.csv");
    assert_finds(&both, "spam", 0.2);
    let acc = &folder.window("plain.csv --reference ref.csv")["estimates"]["acc"];
    assert_close(&both["estimates"]["acc"], acc, 1e-6);
    assert_same(&folder.window("verdicts.csv --reference ref.csv"), &both);
    assert_same(&folder.window("plain.csv --reference judged.csv"), &both);
}

/// Two independent labels: each item's own, and that of an item elsewhere in the list.
pub fn with_two_labels(items: &[Item]) -> Vec<([usize; 2], Value)> {
    let pair = |(one, other): (&Item, &Item)| {
        ([one.truth, other.truth], json!({"p_abuse": one.scores[1], "p_spam": other.scores[1]}))
    };
    items.iter().zip(items.iter().cycle().skip(7)).map(pair).collect()
}

#[test]
fn labels_may_be_columns_flags_or_names() {
    let folder = Folder::new();
    folder.write("events.csv", with_two_labels(&events(MAIL)).into_iter().map(|(_, scores)| scores));
    let replay = |name: &str, labels: &dyn Fn([usize; 2]) -> Value| {
        let rows = with_two_labels(&reference(MAIL));
        folder.write(name, rows.into_iter().map(|(flags, scores)| with(scores, labels(flags))));
        folder.window(&format!("events.csv --reference {name} --task multilabel"))
    };
    let columns = replay("columns.csv", &|[abuse, spam]| json!({"y_abuse": abuse, "y_spam": spam}));
    assert_finds(&columns, "abuse", 0.2);
    assert_finds(&columns, "spam", 0.2);

    let names = |[abuse, spam]: [usize; 2]| [["abuse"].repeat(abuse), ["spam"].repeat(spam)].concat();
    for format in ["csv", "jsonl", "parquet"] {
        assert_same(&replay(&format!("flags.{format}"), &|flags| json!({"labels": flags})), &columns);
        assert_same(&replay(&format!("names.{format}"), &|flags| json!({"labels": names(flags)})), &columns);
    }
}

#[test]
fn columns_of_other_names_get_the_flags_that_read_them() {
    let folder = Folder::new();
    folder.write("ref.csv", reference(MAIL).iter().map(|item| json!({"y_true": item.truth, "y_prob": item.scores[1]})));
    folder.write("events.csv", events(MAIL).iter().map(|item| json!({"y_prob": item.scores[1]})));
    let cure = "--label y_true --scores y_prob";
    assert_fails(&folder.run("replay events.csv --reference ref.csv"), 2, &[cure]);
    assert_finds(&folder.window(&format!("events.csv --reference ref.csv {cure}")), "1", 0.2);
}

#[test]
fn a_file_with_no_header_is_refused_rather_than_losing_a_row() {
    let folder = Folder::of(MAIL);
    let scores: String = events(MAIL).iter().map(|item| format!("{},{}\n", item.scores[0], item.scores[1])).collect();
    folder.write_text("bare.csv", &scores);
    assert_fails(&folder.run("replay bare.csv --reference ref.csv"), 2, &["header"]);
}

#[test]
fn labels_of_ties_are_not_taken_for_a_class() {
    let folder = Folder::new();
    let label = |item: &Item| if item.row < 4 { 0.5 } else { item.truth as f64 };
    folder.write("ref.csv", reference(MAIL).iter().map(|item| json!({"label": label(item), "score": item.scores[1]})));
    assert_fails(&folder.run("evaluate --reference ref.csv"), 2, &["4 rows have the label 0.5"]);
}
