//! The commands, run as a user runs them.

use serde_json::json;

use crate::support::{assert_close, assert_fails, labelled, lines, run};

#[test]
fn replay_corrects_the_count_on_real_scores_and_gives_the_same_bytes_twice() {
    let folder = tempfile::tempdir().unwrap();
    let command =
        "replay FLIGHTS/events.parquet --reference FLIGHTS/reference.parquet --where label=late --segment origin";
    let output = run(folder.path(), command);
    assert_eq!(output.stdout, run(folder.path(), command).stdout);
    let windows = lines(&output);
    assert_eq!(windows[0]["events"].as_u64(), windows[1..].iter().map(|window| window["events"].as_u64()).sum());
    assert!(
        windows[0]["estimates"]["cc"]["late"].as_f64() < Some(0.7)
            && windows[0]["prevalence"]["late"].as_f64() > Some(0.96)
    );
}

#[test]
fn a_segment_that_the_classifier_knows_is_read_through_its_own_reference_rows() {
    let folder = tempfile::tempdir().unwrap();
    let replay = |more: &str| {
        let command =
            format!("replay FLIGHTS/events.parquet --reference FLIGHTS/reference.parquet --segment origin{more}");
        lines(&run(folder.path(), &command))
    };
    for (all, late) in replay("").iter().zip(replay(" --where label=late")) {
        let truth = late["events"].as_f64().unwrap() / all["events"].as_f64().unwrap();
        let [lower, upper] = ["lower", "upper"].map(|bound| all[bound]["late"].as_f64().unwrap());
        assert!((lower..upper).contains(&truth) && upper - lower < 0.08, "{all}");
        assert_close(&late["prevalence"]["late"], &json!(1.0), 0.05);
    }
}

#[test]
fn stated_error_rates_give_the_rogan_gladen_estimate() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("tests.csv"),
        format!("result\n{}{}", "positive\n".repeat(300), "negative\n".repeat(700)),
    )
    .unwrap();
    for rates in ["--sensitivity 0.9 --specificity 0.8", "--classes negative,positive --confusion 0.8,0.2;0.1,0.9"] {
        let window = &lines(&run(folder.path(), &format!("replay tests.csv {rates}")))[0];
        for estimate in [&window["prevalence"], &window["estimates"]["acc"]] {
            assert_close(&estimate["positive"], &json!((0.3 + 0.8 - 1.0) / (0.9 + 0.8 - 1.0)), 1e-6);
        }
    }
}

#[test]
fn a_training_prior_alone_gives_textbook_sld_and_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let replay = |more: &str| {
        lines(&run(
            folder.path(),
            &format!("replay FLIGHTS/events.parquet --training-prior on_time=0.7,late=0.3{more}"),
        ))
        .remove(0)
    };
    let (alone, textbook) = (replay(""), replay(" --reference FLIGHTS/reference.parquet --calibration none"));
    assert_close(&alone["prevalence"], &textbook["estimates"]["sld"], 1e-8);
    assert_eq!(alone["flags"], json!(["uncalibrated"]));
    assert_fails(
        &run(folder.path(), "replay FLIGHTS/events.parquet --training-prior on_time=0.7,late=0.3 --method acc"),
        2,
        &["acc needs more"],
    );
}

#[test]
fn adjusted_scores_average_to_the_prevalence() {
    let folder = tempfile::tempdir().unwrap();
    let window = &lines(&run(
        folder.path(),
        "replay FLIGHTS/events.parquet --reference FLIGHTS/reference.parquet --adjusted out.parquet",
    ))[0];
    let again = &lines(&run(folder.path(), "replay out.parquet --reference FLIGHTS/reference.parquet"))[0];
    assert_eq!(again["events"], 14_000);
    assert_close(&again["estimates"]["pcc"], &window["prevalence"], 0.005);
}

#[test]
fn no_output_takes_the_place_of_an_input() {
    let folder = tempfile::tempdir().unwrap();
    let config = "[monitors.m]\nreference = 'refs/{version}.csv'\nversion_field = 'model'\nwindows = ['1m']\n";
    let rows = format!("ts,model,label,p_a,p_b\n{}", "1798884000,v1,a,0.8,0.2\n1798884001,v1,b,0.3,0.7\n".repeat(20));
    let inputs = [("my.toml", config), ("refs/v1.csv", &rows), ("events/part.csv", &rows)];
    for (name, text) in inputs {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, text)).unwrap();
    }
    for output in ["my.toml", "./refs/v1.csv", "events/part.csv", "events/new.csv"] {
        for command in ["replay events --shifts", "replay events --adjusted", "evaluate --test events --report"] {
            assert_fails(&run(folder.path(), &format!("{command} {output} --config my.toml")), 2, &["would change"]);
        }
    }
    assert_fails(&run(folder.path(), "replay events --config my.toml --shifts out --report out"), 2, &["would change"]);
    inputs
        .iter()
        .for_each(|(name, text)| assert_eq!(std::fs::read_to_string(folder.path().join(name)).unwrap(), *text));
    assert_fails(&run(folder.path(), "replay events --config my.toml --shifts out"), 0, &[]);
}

#[test]
fn a_filter_on_a_header_reads_the_column_of_its_name() {
    let folder = tempfile::tempdir().unwrap();
    let replay = |filter: &str| {
        run(
            folder.path(),
            &format!("replay FLIGHTS/events.parquet --reference FLIGHTS/reference.parquet --where {filter}"),
        )
    };
    assert_eq!(replay("header:origin=JFK").stdout, replay("origin=JFK").stdout);
    assert_fails(&replay("header:model=v2"), 2, &["no `model` for `where`"]);
}

#[test]
fn settings_under_which_nothing_could_be_read_or_written_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let config = "[monitors.m]\ntopic = 't'\nwindows = ['1m']\ntraining_prior = { a = 0.5, b = 0.5 }\nencoding = 'avro'\n\
                  [kafka.properties]\n'message.max.bytes' = 200000\n";
    std::fs::write(folder.path().join("priorwatch.toml"), config).unwrap();
    assert_fails(
        &run(folder.path(), "check --offline"),
        2,
        &["avro needs a `schema` file or a `[registry]`", "1000000 or more"],
    );
}

#[test]
fn a_long_file_in_time_order_loses_nothing_to_the_row_budget() {
    let folder = tempfile::tempdir().unwrap();
    let row = |(i, (s, label)): (usize, &(Vec<f64>, usize))| {
        format!("{},{label},{:.5},{:.5},{:.5}\n", 1_798_884_000_000 + 20 * i, s[0], s[1], s[2])
    };
    let rows: Vec<String> = labelled(3, 600_000, 1).iter().enumerate().map(row).collect();
    for (name, rows) in [("events", &rows[..]), ("reference", &rows[..600])] {
        std::fs::write(folder.path().join(name), format!("ts,label,p_a,p_b,p_c\n{}", rows.concat())).unwrap();
    }
    let replay = |memory: &str| {
        json!(lines(&run(
            folder.path(),
            &format!("replay events --reference reference --window 2m/1m --memory {memory}")
        )))
    };
    assert_close(&replay("1MiB"), &replay("1GiB"), 1e-7);
}

#[test]
fn evaluate_is_seeded_and_ends_with_the_error_to_expect() {
    let folder = tempfile::tempdir().unwrap();
    let evaluate = |flags: &str| {
        run(folder.path(), &format!("evaluate --reference FLIGHTS/reference.parquet --samples 42 {flags}"))
    };
    for protocol in ["app", "grid"] {
        let output = evaluate(&format!("--protocol {protocol}"));
        assert_fails(&output, 0, &["At 1000 events a window, expect auto to be off by"]);
        let error =
            |method: &str| lines(&output).iter().find(|row| row["method"] == method).unwrap()["ae"].as_f64().unwrap();
        assert!(error("auto") < 0.03 && error("cc") > 0.1);
    }
    assert_eq!(evaluate("--seed 1").stdout, evaluate("--seed 1").stdout);
    assert_ne!(evaluate("--seed 1").stdout, evaluate("--seed 2").stdout);
}

#[test]
fn check_reports_every_mistake_at_once_and_no_secret() {
    let folder = tempfile::tempdir().unwrap();
    let config = "[kafka.properties]\n'sasl.pasword' = 'hunter2'\n'socket.timeout.ms' = 30000\n[monitors.m]\ntopic = 't'\nreference = 'r.csv'\nwindows = ['5x']\nlatenes = '1s'\n\
                  [monitors.n]\ntopic = 't'\nreference = 'absent.csv'\nwindows = ['1m']\n";
    std::fs::write(folder.path().join("priorwatch.toml"), config).unwrap();
    let output = run(folder.path(), "check --offline");
    assert_fails(
        &output,
        2,
        &[
            "sasl.pasword",
            "`socket.timeout.ms` must be",
            "priorwatch.toml: monitors.m.windows",
            "did you mean `lateness`?",
            "absent.csv",
        ],
    );
    assert!(!String::from_utf8([output.stdout, output.stderr].concat()).unwrap().contains("hunter2"));
    assert_fails(&run(folder.path(), "check --offline --config FLIGHTS/../../config/priorwatch.toml"), 0, &[]);
}

#[test]
fn the_demo_shows_windows_beside_the_truth() {
    use std::io::BufRead;
    let mut demo = std::process::Command::new(env!("CARGO_BIN_EXE_priorwatch"));
    let mut demo = demo
        .args(["demo", "--for", "120s", "--listen", "127.0.0.1:0"])
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let first = std::io::BufReader::new(demo.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap)
        .find(|line| line.starts_with("00:00"));
    let cells: Vec<String> = first.unwrap().split_whitespace().map(String::from).collect();
    assert_eq!((&*cells[1], &*cells[7]), ("1000", "20.0%"));
    assert!(demo.wait().unwrap().success());
}
