//! A file as people save it gives the result of the clean one, or a message.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{assert_close, assert_fails, labelled, lines, run};

/// 60 labelled rows an hour apart, from the 12th of a month into the 14th.
fn clean() -> String {
    let row = |(i, (scores, label)): (usize, &(Vec<f64>, usize))| {
        let ham = (scores[0] * 1e4).round() / 1e4;
        format!("2027-01-{} {:02}:00:00,{},{ham:.4},{:.4}\n", 12 + i / 24, i % 24, ["ham", "spam"][*label], 1.0 - ham)
    };
    "ts,label,p_ham,p_spam\n".to_owned() + &labelled(2, 60, 3).iter().enumerate().map(row).collect::<String>()
}

fn replay(bytes: &[u8], flags: &str) -> std::process::Output {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("file"), bytes).unwrap();
    run(folder.path(), &format!("replay file --reference file --window 1d{flags}"))
}

fn windows(bytes: &[u8], flags: &str) -> Value {
    lines(&replay(bytes, flags))
        .iter()
        .map(|window| json!([window["start"], window["events"], window["estimates"]]))
        .collect()
}

fn each_row(change: impl Fn(usize, Vec<&str>) -> String) -> String {
    clean().lines().enumerate().map(|(i, line)| change(i, line.split(',').collect()) + "\n").collect()
}

#[test]
fn every_ordinary_way_to_save_a_table_gives_the_same_windows() {
    let (clean, header) = (clean(), |names: &str| clean().replacen("ts,label,p_ham,p_spam", names, 1));
    let texts = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace(',', ";").replace('.', ","),
        clean.replace(',', "\t"),
        clean.replace(',', " , ").replace('\n', "\n,,,\n\n"),
        format!("Scores, as exported,,\n\n{clean}"),
        format!("sep=;\n{}", clean.replace(',', ";")),
        header(" TS,Label ,P_ham,p_spam").replace(",spam,", ",SPAM ,"),
        header("ts,label,ham,spam"),
        clean.replace(",ham,", ",0,").replace(",spam,", ",1.0,"),
        clean.replace(",ham,", ",FALSE,").replace(",spam,", ",TRUE,"),
        each_row(|i, cells| format!("{},{}", if i == 0 { String::new() } else { i.to_string() }, cells.join(","))),
        each_row(|_, cells| [cells[3], cells[1], cells[2], cells[0]].join(",")),
        each_row(|i, cells| {
            if i == 0 {
                "ts,label,scores".into()
            } else {
                format!("{},{},\"[{}, {}]\"", cells[0], cells[1], cells[2], cells[3])
            }
        }),
        each_row(|i, cells| if i == 0 { "ts,label,score".into() } else { [cells[0], cells[1], cells[3]].join(",") }),
        each_row(|i, cells| {
            if i == 0 {
                cells.join(",")
            } else {
                format!("1/{}/2027{},{}", &cells[0][8..10], &cells[0][10..], cells[1..].join(","))
            }
        }),
        each_row(|i, c| {
            if i == 0 {
                String::new()
            } else {
                json!({"ts": c[0], "label": c[1], "scores": {"ham": c[2], "spam": c[3]}}).to_string()
            }
        }),
    ];
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(clean.as_bytes()).unwrap();
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let packed = [gzip.finish().unwrap(), zstd::encode_all(clean.as_bytes(), 1).unwrap(), utf16];

    let expected = windows(clean.as_bytes(), "");
    assert_eq!(
        expected.as_array().unwrap().iter().map(|window| window[1].clone()).collect::<Value>(),
        json!([24, 24, 12])
    );
    for file in texts.map(String::into_bytes).into_iter().chain(packed) {
        println!("{}", file[..80].escape_ascii());
        assert_close(&windows(&file, " --positive spam"), &expected, 1e-6);
    }
}

#[test]
fn what_is_ambiguous_or_wrong_gets_a_message_with_the_place_and_the_cure() {
    let ambiguous = clean()
        .replace("2027-01-12", "01/02/2027")
        .replace("2027-01-13", "01/03/2027")
        .replace("2027-01-14", "01/04/2027");
    assert_fails(&replay(ambiguous.as_bytes(), ""), 1, &["file, line 2", "day-first or month-first"]);
    assert_eq!(windows(ambiguous.as_bytes(), " --time-format day-first")[1][0], "2027-03-01T00:00:00Z");
    assert_fails(
        &replay(clean().replacen(",spam,", ",smap,", 1).as_bytes(), ""),
        2,
        &["file, line 3", "\"smap\" is not among the classes"],
    );
    assert_fails(&replay(clean().replacen("label", "lable", 1).as_bytes(), ""), 2, &["did you mean `lable`"]);
    assert_fails(&replay(clean().replacen("ts,", "when,", 1).as_bytes(), ""), 2, &["windows need times"]);
    assert_fails(&replay(b"PK\x03\x04 a workbook", ""), 2, &["the workbook cannot be read", "save the sheet as CSV"]);
}

#[test]
fn bad_rows_of_events_are_counted_and_the_rest_go_on() {
    let folder = tempfile::tempdir().unwrap();
    let events = "{\"scores\": [0.9, 0.1]}\nnot json\n{\"scores\": [90, 10]}\n{\"scores\": [0.2, 0.8]}\n";
    std::fs::write(folder.path().join("events"), events).unwrap();
    let output = run(folder.path(), "replay events --reference FLIGHTS/reference.parquet");
    assert_fails(&output, 0, &["rejected 2 of 4 rows", "1 undecodable, such as events, line 2", "1 percentages"]);
    assert_eq!(lines(&output)[0]["estimates"]["pcc"], json!({"on_time": 0.55, "late": 0.45}));
    std::fs::write(folder.path().join("events"), "{\"scores\": [90, 10]}\n").unwrap();
    assert_fails(
        &run(folder.path(), "replay events --reference FLIGHTS/reference.parquet"),
        1,
        &["no row was accepted"],
    );
}

#[test]
fn a_file_of_many_chunks_keeps_its_rows_cells_and_line_numbers() {
    let folder = tempfile::tempdir().unwrap();
    let replay = |note: &str, end: &str, last: &str| {
        let rows = format!("0.25,0.75,{note}{end}").repeat(150_000);
        std::fs::write(folder.path().join("events"), format!("p_a,p_b,note{end}{rows}{last}{end}0.25,0.75,x")).unwrap();
        run(folder.path(), "replay events --training-prior a=0.5,b=0.5")
    };
    for (note, end, line) in
        [("plain", "\n", 150_002), ("plain", "\r\n", 150_002), ("\"two\n1,0,lines\"", "\r\n", 300_002)]
    {
        let output = replay(note, end, "0.25,high,x");
        assert_fails(&output, 0, &["rejected 1 of 150002 rows", &format!("line {line}:")]);
        assert_eq!(lines(&output)[0]["estimates"]["pcc"]["b"], 0.75);
    }
    assert_fails(&replay("plain", "\n", "0.25,0.75,\"open"), 2, &["a quote on line 150002 is never closed"]);
}

#[test]
fn names_stay_text_in_a_spreadsheet_and_in_a_report() {
    let table = clean().replace("spam", "=1+1").replace("ham", "</script>");
    assert!(String::from_utf8(replay(table.as_bytes(), " --format csv").stdout).unwrap().contains(",'=1+1,"));
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("file"), table).unwrap();
    lines(&run(folder.path(), "replay file --reference file --report out.html"));
    assert_eq!(std::fs::read_to_string(folder.path().join("out.html")).unwrap().matches("</script>").count(), 2);
    assert_fails(&run(folder.path(), "replay file --reference file --report file"), 2, &["would change"]);
}

#[test]
fn a_partition_may_be_the_time_or_the_label() {
    let folder = tempfile::tempdir().unwrap();
    let mut flat = String::from("ts,label,score\n");
    for (day, label, least) in [(2, "ham", 0.1), (2, "spam", 0.8), (3, "ham", 0.2), (3, "spam", 0.7)] {
        let mut part = String::from("score\n");
        for score in (0..10 * day).map(|row| least + f64::from(row) / 512.0) {
            flat += &format!("2027-01-0{day} 10:00:00,{label},{score}\n");
            part += &format!("{score}\n");
        }
        let place = folder.path().join(format!("parts/ts=2027-01-0{day} 10%3A00%3A00/label={label}"));
        std::fs::create_dir_all(&place).unwrap();
        std::fs::write(place.join("0.csv"), part).unwrap();
    }
    std::fs::write(folder.path().join("flat.csv"), flat).unwrap();
    let windows = |name| lines(&run(folder.path(), &format!("replay {name} --reference {name} --window 1d")));
    assert_eq!(windows("parts").iter().map(|window| &window["events"]).collect::<Vec<_>>(), [40, 60]);
    assert_eq!(windows("parts"), windows("flat.csv"));
}
