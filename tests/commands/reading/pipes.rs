//! Inputs that can be read only once, and outputs whose reader or writer gives up.

use std::process::{Command, Output};

use serde_json::json;

use super::folder::{Folder, assert_same};
use super::items::{MAIL, events, with};
use crate::support::{assert_fails, lines};

/// Runs a line of Bash, in which `$0` is the program.
fn shell(folder: &Folder, line: &str) -> Output {
    let arguments = ["-o", "pipefail", "-c", line, env!("CARGO_BIN_EXE_priorwatch")];
    Command::new("bash").args(arguments).current_dir(folder.path()).output().unwrap()
}

#[test]
fn any_input_may_be_a_pipe() {
    let folder = Folder::of(MAIL);
    let plain = folder.window("plain.csv --reference ref.csv");
    for line in [
        r#"cat ref.csv | "$0" replay plain.csv --reference -"#,
        r#"cat ref.csv | "$0" replay plain.csv --reference /dev/stdin"#,
        r#"cat plain.csv | "$0" replay - --reference <(cat ref.csv)"#,
        r#""$0" replay <(cat plain.csv) --reference <(cat ref.csv) --adjusted out.csv --report out.html"#,
    ] {
        assert_same(&lines(&shell(&folder, line))[0], &plain);
    }
    assert_eq!(folder.text("out.csv").lines().count(), 501);

    let evaluation = shell(&folder, r#"cat ref.csv | "$0" evaluate --reference - --samples 5"#);
    assert_eq!(lines(&evaluation), lines(&folder.run("evaluate --reference ref.csv --samples 5")));
    assert_fails(&folder.run("replay - --reference -"), 2, &["only one file can be standard input"]);
}

#[test]
fn a_failed_command_leaves_its_output_files_as_they_were() {
    let folder = Folder::of(MAIL);
    folder.write("bad.csv", events(MAIL).iter().map(|item| with(item.plain(), json!({"ts": "never"}))));
    let outputs = ["old.html", "old.jsonl", "old.csv"];
    for name in outputs {
        folder.write_text(name, "as it was");
    }
    let files = || std::fs::read_dir(folder.path()).unwrap().count();
    let before = files();
    for command in [
        "replay bad.csv --reference ref.csv --window 1m --report old.html --shifts old.jsonl --adjusted old.csv",
        "replay absent.csv --reference ref.csv --report old.html --adjusted new.csv",
        "evaluate --reference ref.csv --test plain.csv --report old.html",
    ] {
        assert!(!folder.run(command).status.success(), "{command}");
        assert_eq!(outputs.map(|name| folder.text(name)), ["as it was"; 3], "{command}");
        assert_eq!(files(), before, "{command}");
    }
}

#[test]
fn files_are_written_whole_although_the_reader_of_the_windows_leaves() {
    let folder = Folder::of(MAIL);
    // Far more windows than a pipe holds.
    let timed = events(MAIL).into_iter().map(|item| with(item.plain(), json!({"ts": 1_798_884_000 + 60 * item.row})));
    folder.write("events.csv", timed);
    let replay = r#""$0" replay events.csv --reference ref.csv --window 1m"#;
    assert!(shell(&folder, &format!("{replay} --report all.html --adjusted all.csv")).stdout.len() > 200_000);

    let cut_short = shell(&folder, &format!("{replay} --report cut.html --adjusted cut.csv | head -1"));
    assert_eq!(lines(&cut_short).len(), 1);
    assert!(folder.text("cut.html") == folder.text("all.html"));
    assert!(folder.text("cut.csv") == folder.text("all.csv"));
}
