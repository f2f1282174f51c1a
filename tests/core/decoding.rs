//! Records as model servers send them, bad records, and records mangled at random.

use std::sync::Arc;

use crate::formats::envelope::Envelope;
use crate::formats::event::{Decoded, EventReader, Purpose};
use crate::formats::wire::Wire;
use crate::model::rejection::Reason;
use crate::model::time::Millis;
use crate::quantify::reference::sampling::seeded;
use arrow::array::{ArrayRef, Float32Array, RecordBatch};
use rand::RngExt;
use serde_json::json;

use super::support::{assert_close, classes, monitor};

struct Record<'a>(&'a [u8]);

impl Envelope for Record<'_> {
    fn payload(&self) -> Option<&[u8]> {
        Some(self.0)
    }

    fn key(&self) -> Option<&[u8]> {
        None
    }

    fn header(&self, _: &[u8]) -> Option<&[u8]> {
        None
    }

    fn timestamp(&self) -> Option<Millis> {
        Some(1_798_884_000_000)
    }
}

/// A decoder for the classes a, b and perhaps c.
fn decoder(settings: &str, count: usize) -> impl FnMut(&[u8]) -> Vec<Result<Vec<f64>, Reason>> + use<> {
    let monitor = monitor(settings);
    let mut reader = EventReader::new(&monitor, classes(count), Purpose { timed: true, labelled: false });
    let mut wire = Wire::new(&monitor.input, None).unwrap();
    move |payload| {
        let mut all = Vec::new();
        let keep = |decoded: Decoded| match decoded {
            Decoded::Event(event) => all.push(Ok(event.scores.to_vec())),
            Decoded::Rejected(rejection) => all.push(Err(rejection.reason)),
            Decoded::Filtered => {}
        };
        wire.decode(&Record(payload), &mut reader, keep).unwrap();
        all
    }
}

/// Settings, and a record that holds one event scored 0.25, 0.75.
const SHAPES: [(&str, &str); 20] = [
    ("", r#"{"scores": [0.25, 0.75], "other": {"scores": [1, 0]}}"#),
    ("", r#"{"scores": {"b": 0.75, "a": 0.25}}"#),
    ("", r#"{"scores": 0.75}"#),
    ("", r#"{"p_b": 0.75, "p_a": "0.25"}"#),
    ("", r#"{"scores": ["0.25", "7.5e-1"]}"#),
    ("", r#"{"scores": [0.2475, 0.7425]}"#),
    ("", "[0.25, 0.75]"),
    ("", r#"[{"label": "B", "score": 0.75}]"#),
    ("", r#"[[{"score": 0.75, "label": "LABEL_1"}, {"label": "LABEL_0", "score": 0.25}]]"#),
    ("scores = 'x.y[1]'", r#"{"x": {"y": [null, [0.25, 0.75]]}}"#),
    ("scores = 'outputs[0]'", r#"{"outputs": [{"name": "p", "shape": [1, 2], "data": [0.25, 0.75]}]}"#),
    ("scores = 'predictions'", r#"{"predictions": [[0.75]]}"#),
    ("scores = 'data'", r#"{"data": "0.25,0.75\n"}"#),
    ("scores = 'data'", r#"{"data": "MC4yNSwwLjc1"}"#),
    ("scores = 'data.p'", r#"{"data": "{\"p\": [0.25, 0.75]}"}"#),
    ("scores = 'probability'", r#"{"probability": {"type": 1, "values": [0.25, 0.75]}}"#),
    ("scores = 'probability'", r#"{"probability": {"type": 0, "size": 2, "indices": [1, 0], "values": [0.75, 0.25]}}"#),
    ("scale = 'percentages'", r#"{"scores": [25, 75]}"#),
    ("scale = 'logits'", r#"{"scores": [-2, -0.9013877113]}"#),
    ("where = { 'm.v' = [2, 3] }", r#"{"scores": 0.75, "m": {"v": 3}}"#),
];

#[test]
fn every_shape_gives_the_same_posteriors() {
    for (settings, record) in SHAPES {
        let decoded = decoder(settings, 2)(record.as_bytes());
        assert!(decoded.len() == 1 && decoded[0].is_ok(), "{record}: {decoded:?}");
        assert_close(&json!(decoded[0].clone().ok()), &json!([0.25, 0.75]), 1e-9);
    }
}

#[test]
fn each_bad_record_is_refused_by_its_reason() {
    let deep = format!("{{\"x\": {}", "[".repeat(100_000));
    let cases = [
        ("{\"scores\": [0.2, 0.3,", Reason::Undecodable),
        ("{\"scores\": [0.2, 0.3, 0.5]} and more", Reason::Undecodable),
        (&deep, Reason::Undecodable),
        (r#"{"score": 1}"#, Reason::MissingScores),
        (r#"{"scores": null}"#, Reason::MissingScores),
        (r#"{"scores": [0.5, 0.5]}"#, Reason::WrongCount),
        (r#"{"scores": {"a": 0.99, "b": 0.01}}"#, Reason::WrongCount),
        (r#"{"scores": [0.5, NaN, 0.5]}"#, Reason::NotANumber),
        (r#"{"scores": [0.5, null, -Infinity]}"#, Reason::NotANumber),
        (r#"{"scores": [0.6, -0.1, 0.5]}"#, Reason::NegativeScore),
        (r#"{"scores": [2.3, -1.1, 0.4]}"#, Reason::Logits),
        (r#"{"scores": [2.5, -1.5, 0.0]}"#, Reason::Logits),
        (r#"{"scores": [20, 30, 50]}"#, Reason::Percentages),
        (r#"{"scores": [0.2, 0.2, 0.2]}"#, Reason::BadSum),
        (r#"[{"label": "z", "score": 0.9}]"#, Reason::UnknownClass),
        (r#"{"scores": [0.2, 0.3, 0.5], "ts": "yesterday"}"#, Reason::BadTime),
        (r#"{"scores": [0.2, 0.3, 0.5], "ts": -1}"#, Reason::BadTime),
    ];
    let mut decode = decoder("", 3);
    for (record, reason) in cases {
        assert_eq!(decode(record.as_bytes()), [Err(reason)], "{:.60}", record);
        assert_eq!(decode(b"[0.5, 0.25, 0.25]"), [Ok(vec![0.5, 0.25, 0.25])]);
    }
    assert_eq!(decode(&vec![b' '; 17 << 20]), [Err(Reason::TooLarge)]);
}

#[test]
fn one_bad_row_of_a_batch_spoils_no_other() {
    let decoded = decoder("scores = 'p'", 2)(br#"{"p": [[1, 0], [NaN, NaN], [0, 1]]}"#);
    assert_eq!(decoded, [Ok(vec![1.0, 0.0]), Err(Reason::NotANumber), Ok(vec![0.0, 1.0])]);
}

#[test]
fn top_k_cuts_whole_scores_as_it_fills_cut_ones() {
    let mut decode = decoder("top_k = 1", 3);
    assert_eq!(decode(br#"[{"label": "b", "score": 0.5}]"#), [Ok(vec![0.25, 0.5, 0.25])]);
    assert_eq!(decode(b"[0.375, 0.5, 0.125]"), [Ok(vec![0.25, 0.5, 0.25])]);
}

#[test]
fn a_null_label_score_is_zero_and_a_test_result_is_a_certain_score() {
    assert_eq!(decoder("task = 'multilabel'", 2)(br#"{"scores": {"a": null, "b": 0.9}}"#), [Ok(vec![0.0, 0.9])]);
    let mut decode = decoder("sensitivity = 0.9\nspecificity = 0.8", 2);
    for result in ["true", "1", "\"b\"", "0.7"] {
        assert_eq!(decode(format!("{{\"scores\": {result}}}").as_bytes()), [Ok(vec![0.0, 1.0])], "{result}");
    }
}

/// Settings for a schema, and bytes written by hand from each specification for the scores 0.25, 0.75.
fn binary_records(folder: &std::path::Path) -> Vec<(String, Vec<u8>)> {
    let schema = |name: &str, text: &str| {
        std::fs::write(folder.join(name), text).unwrap();
        format!("schema = {}", json!(folder.join(name)))
    };
    let avro = schema(
        "e.avsc",
        r#"{"type": "record", "name": "E", "fields": [{"name": "id", "type": ["null", "string"]}, {"name": "scores", "type": {"type": "array", "items": "float"}}]}"#,
    );
    let proto = schema(
        "e.proto",
        "syntax = 'proto3'; message E { repeated float scores = 1; E inner = 2; map<string, string> tags = 3; }",
    );
    let floats = [0.25_f32.to_le_bytes(), 0.75_f32.to_le_bytes()].concat();
    let (datum, message) =
        ([&[2, 2, b'x', 4], &floats[..], &[0]].concat(), [&[0x0a, 8], &floats[..], &[0x12, 0]].concat());

    let column = |name, score: f32| (name, Arc::new(Float32Array::from(vec![score])) as ArrayRef);
    let batch = RecordBatch::try_from_iter([column("p_a", 0.25), column("p_b", 0.75)]).unwrap();
    let mut stream = arrow::ipc::writer::StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    let mut file = arrow::ipc::writer::FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    stream.write(&batch).and_then(|()| file.write(&batch)).unwrap();
    vec![
        (avro.clone(), [&[0, 0, 0, 0, 7], &datum[..]].concat()),
        (avro, datum),
        (proto.clone(), [&[0, 0, 0, 0, 7, 0], &message[..]].concat()),
        (proto, message),
        (String::new(), stream.into_inner().unwrap()),
        (String::new(), file.into_inner().unwrap()),
    ]
}

#[test]
fn avro_protobuf_and_arrow_give_the_same_posteriors() {
    let folder = tempfile::tempdir().unwrap();
    for (settings, record) in binary_records(folder.path()) {
        assert_eq!(decoder(&settings, 2)(&record), [Ok(vec![0.25, 0.75])], "{settings}");
    }
}

/// Set `FUZZ_ROUNDS` for a longer run.
#[test]
fn mangled_records_never_panic_and_never_give_unsound_scores() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(4_000, |rounds| rounds.parse().unwrap());
    let (folder, mut random) = (tempfile::tempdir().unwrap(), seeded(1));
    let mut seeds = binary_records(folder.path());
    seeds.extend(SHAPES.map(|(settings, record)| (settings.into(), record.into())));
    for (settings, seed) in &seeds {
        let mut decode = decoder(settings, 2);
        for _ in 0..rounds {
            let mut record = seed.clone();
            for _ in 0..random.random_range(1..4) {
                let (at, other) =
                    (random.random_range(0..=record.len()), &seeds[random.random_range(0..seeds.len())].1);
                let (cut, from) =
                    (at..record.len().min(at + random.random_range(0..3)), random.random_range(0..other.len()));
                let patch = if random.random() {
                    vec![random.random(); cut.len()]
                } else {
                    other[from..other.len().min(from + random.random_range(0..12))].to_vec()
                };
                record.splice(cut, patch);
            }
            for scores in decode(&record).into_iter().flatten() {
                let sound = scores.iter().all(|score| (0.0..=1.0).contains(score))
                    && (scores.iter().sum::<f64>() - 1.0).abs() < 1e-9;
                assert!(sound, "{scores:?} from {}", record.escape_ascii());
            }
        }
    }
}
