//! Schemas and framings, on bytes laid out by hand from their specifications.

use std::io::Write;

use crate::formats::envelope::Envelope;
use crate::formats::event::{Decoded, EventReader, Purpose};
use crate::formats::wire::Wire;
use crate::formats::wire::registry::{Access, Registry};
use crate::model::settings::Input;
use crate::model::time::Millis;
use crate::quantify::reference::sampling::seeded;
use rand::RngExt;

use super::recorder::Recorder;
use super::support::{at, classes, monitor};

#[derive(Clone, Default)]
struct Record {
    payload: Vec<u8>,
    header: Option<(&'static str, Vec<u8>)>,
}

impl Envelope for Record {
    fn payload(&self) -> Option<&[u8]> {
        Some(&self.payload)
    }

    fn key(&self) -> Option<&[u8]> {
        None
    }

    fn header(&self, name: &[u8]) -> Option<&[u8]> {
        self.header.as_ref().filter(|header| header.0.as_bytes() == name).map(|header| &header.1[..])
    }

    fn timestamp(&self) -> Option<Millis> {
        None
    }
}

fn record(parts: &[&[u8]]) -> Record {
    Record { payload: parts.concat(), header: None }
}

/// A decoder under these settings, with a schema file of this name and text.
fn try_wire(settings: &str, schema: Option<(&str, &str)>, registry: Option<Registry>) -> Result<Wire, String> {
    let folder = tempfile::tempdir().unwrap();
    let schema = schema.map(|(name, text)| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    });
    Wire::new(&Input { schema, ..monitor(settings).input }, registry).map_err(|mistake| mistake.to_string())
}

fn avro(fields: &str) -> Wire {
    let schema = format!(r#"{{"type": "record", "name": "Scored", "fields": [{fields}]}}"#);
    try_wire("", Some(("s.avsc", &schema)), None).unwrap()
}

fn protobuf(settings: &str, schema: &str) -> Wire {
    try_wire(settings, Some(("s.proto", schema)), None).unwrap()
}

fn read(wire: &mut Wire, record: &Record) -> Result<String, String> {
    let mut last = Err("nothing was read".into());
    let done = |sink: &mut Recorder, outcome: Result<bool, _>| {
        last = outcome.map(|_| sink.record()).map_err(|rejection| format!("{rejection}"));
    };
    wire.walk(record, &mut Recorder::default(), |_| true, done).unwrap();
    last
}

#[track_caller]
fn assert_rejected(wire: &mut Wire, record: &Record, says: &str) {
    let why = read(wire, record).unwrap_err();
    assert!(why.contains(says), "{why}");
}

fn varint(value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::encode_varint(value, &mut bytes);
    bytes
}

/// Avro's int or long.
fn long(value: i64) -> Vec<u8> {
    varint(((value << 1) ^ (value >> 63)) as u64)
}

/// A Protobuf field with a length.
fn delimited(number: u8, bytes: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2], &varint(bytes.len() as u64)[..], bytes].concat()
}

/// Protobuf's integer fields, numbered from 1.
fn integers(values: &[u64]) -> Vec<u8> {
    values.iter().zip(1..).flat_map(|(&value, number)| [vec![number << 3], varint(value)].concat()).collect()
}

fn zlib(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

const UUID: &[u8] = &[0xab; 16];
const SCORE: &str = r#"{"name": "score", "type": "double"}"#;
const AVSC: &str = r#"{"type": "record", "name": "Scored", "fields": [{"name": "score", "type": "double"}]}"#;
/// Of [`AVSC`], as fastavro computes it.
const FINGERPRINT: &[u8] = &[0xd4, 0xe6, 0xff, 0x14, 0xbe, 0x56, 0x3a, 0x81];
const PROTO: &str = "syntax = 'proto3'; package p; message Z { string host = 1; } message Scored { double score = 1; }";
const AVRO_BODY: &[u8] = &0.75_f64.to_le_bytes();
const PROTO_BODY: &[u8] = b"\x09\0\0\0\0\0\0\xe8\x3f";
const JSON_BODY: &[u8] = br#"{"score": 0.75}"#;

/// A body in every framing, with what each puts before a Protobuf message: Confluent's, Glue's and Apicurio's.
fn framings(body: &[u8], [indexes, sorted, name]: [&[u8]; 3]) -> Vec<Record> {
    let headed = |name, value: &[&[u8]]| Record { payload: body.into(), header: Some((name, value.concat())) };
    vec![
        record(&[body]),
        record(&[&[0, 0, 0, 0, 7], indexes, body]),
        record(&[&[0, 0, 0, 0, 0], indexes, body]),
        record(&[&[0, 0x7f, 0, 0, 7], indexes, body]),
        record(&[&[1], UUID, indexes, body]),
        headed("__value_schema_id", &[&[1], UUID, indexes]),
        headed("__value_schema_id", &[&[0, 0, 0, 0, 7], indexes]),
        record(&[&[3, 0], UUID, sorted, body]),
        record(&[&[3, 5], UUID, &zlib(&[sorted, body].concat())]),
        record(&[&[0], &7_u64.to_be_bytes(), name, body]),
        record(&[&[0], &7_u64.to_be_bytes(), body]),
        record(&[&[0], &7_u32.to_be_bytes(), name, body]),
        headed("apicurio.value.globalId", &[&7_u64.to_be_bytes()]),
    ]
}

type NewWire = fn() -> Wire;

fn every_encoding() -> [(NewWire, Vec<Record>); 4] {
    let mut avro_records = framings(AVRO_BODY, [&[]; 3]);
    avro_records.push(record(&[&[0xc3, 1], FINGERPRINT, AVRO_BODY]));
    [
        (|| avro(SCORE), avro_records),
        (|| protobuf("message = 'Scored'", PROTO), framings(PROTO_BODY, [&[2, 2], &[0], b"\x08\x0a\x06Scored"])),
        (|| try_wire("", None, None).unwrap(), framings(JSON_BODY, [&[]; 3])),
        (|| try_wire("encoding = 'json'", None, None).unwrap(), framings(JSON_BODY, [&[]; 3])),
    ]
}

#[test]
fn every_framing_is_read_first_or_after_any_other() {
    for (wire, records) in every_encoding() {
        for first in &records {
            let mut wire = wire();
            for record in records.iter().flat_map(|second| [first, second]) {
                assert_eq!(read(&mut wire, record).as_deref(), Ok("score=0.75"), "{:x?}", record.payload);
            }
        }
    }
}

#[test]
fn bare_avro_that_begins_like_a_framing_is_still_bare() {
    for start in [[0, 0], [1, 0], [3, 0], [3, 5], [0xc3, 1], [b'{', b'"']] {
        let score = f64::from_le_bytes([start[0], start[1], 0, 0, 0, 0, 0xe8, 0x3f]);
        let mut wire = avro(&format!(r#"{SCORE}, {{"name": "unused", "type": "string"}}"#));
        let bare = record(&[&score.to_le_bytes(), &long(20), &[b'x'; 20]]);
        assert_eq!(read(&mut wire, &bare), Ok(format!("score={score}")));
    }
}

#[test]
fn a_record_with_two_readings_is_not_guessed_at() {
    // As Confluent's, its text is empty. As a bare record, its text is the last five bytes.
    let mut wire = avro(&format!(r#"{SCORE}, {{"name": "text", "type": "bytes"}}"#));
    let both = record(&[&[0, 0, 0, 0, 7, 0, 0, 0, 10, 0, 0, 0xe8, 0x3f, 0]]);
    assert_rejected(&mut wire, &both, "as Confluent's wire format and as a bare record");
    read(&mut wire, &record(&[&[0, 0, 0, 0, 7], AVRO_BODY, &[0]])).unwrap();
    assert!(read(&mut wire, &both).unwrap().starts_with("score=0.75"));
}

#[test]
fn a_frame_that_cannot_be_read_says_why() {
    assert_rejected(&mut avro(SCORE), &record(&[&[0xc3, 1], &[9; 8], AVRO_BODY]), "fingerprint");
    assert_rejected(&mut avro(SCORE), &record(&[&[3, 5], UUID, &zlib(&vec![0; 17 << 20])]), "16 MiB");
    let mut no_schema = try_wire("", None, None).unwrap();
    assert_rejected(&mut no_schema, &record(&[&[3, 0], UUID, AVRO_BODY]), "AWS Glue's wire format; set `schema`");
    assert_rejected(&mut no_schema, &record(&[&[0, 0, 0, 0, 7], AVRO_BODY]), "`[registry] url`");
    let other_message = record(&[&[0, 0, 0, 0, 7, 0], &delimited(1, b"host")]);
    assert_rejected(&mut protobuf("message = 'Scored'", PROTO), &other_message, "a p.Z, and `message` is p.Scored");
}

#[test]
fn mangled_frames_never_panic() {
    let mut random = seeded(1);
    for (wire, records) in every_encoding() {
        let mut wire = wire();
        for mut record in records.into_iter().cycle().take(5_000) {
            let place = random.random_range(0..record.payload.len());
            record.payload[place] = random.random();
            record.payload.truncate(random.random_range(1..2 * record.payload.len()));
            assert_ne!(read(&mut wire, &record), Err("nothing was read".into()));
        }
    }
}

#[test]
fn encoding_schema_and_message_take_effect_or_are_refused() {
    // Nothing here is framed, so the registry is never asked.
    let unused = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", unused.local_addr().unwrap());
    let registry = Registry::new(&Access { url, user: None, authorities: None }).unwrap();
    let scores: arrow::array::ArrayRef = std::sync::Arc::new(arrow::array::Float64Array::from(vec![0.75]));
    let batch = arrow::array::RecordBatch::try_from_iter([("score", scores)]).unwrap();
    let arrow = super::containers::arrow_stream(&batch, None);
    let bodies = [("json", JSON_BODY), ("avro", AVRO_BODY), ("protobuf", PROTO_BODY), ("arrow", &arrow)];
    let files = [("a.avsc", AVSC), ("a.txt", AVSC), ("p.proto", PROTO), ("p.txt", PROTO), ("j.json", "{}")];

    // Encoding, schema, message, whether it needs a registry, and the bare records that it reads. All else is refused.
    let started = [
        ("auto", "", "", false, "json arrow"),
        ("auto", "", "Scored", true, ""),
        ("auto", "a.avsc", "", false, "avro"),
        ("auto", "p.proto", "", false, ""),
        ("auto", "p.proto", "Scored", false, "protobuf"),
        ("json", "", "", false, "json"),
        ("arrow", "", "", false, "arrow"),
        ("avro", "", "", true, ""),
        ("avro", "a.avsc", "", false, "avro"),
        ("avro", "a.txt", "", false, "avro"),
        ("protobuf", "", "", true, ""),
        ("protobuf", "", "Scored", true, ""),
        ("protobuf", "p.proto", "", false, ""),
        ("protobuf", "p.txt", "", false, ""),
        ("protobuf", "p.proto", "Scored", false, "protobuf"),
        ("protobuf", "p.txt", "Scored", false, "protobuf"),
    ];
    let encodings = ["auto", "json", "avro", "protobuf", "arrow"];
    let schemas = files.map(Some).into_iter().chain([None]);
    for (encoding, schema, message, has_registry) in
        itertools::iproduct!(encodings, schemas, ["", "Scored"], [false, true])
    {
        let message_line = if message.is_empty() { String::new() } else { format!("message = '{message}'") };
        let settings = format!("encoding = '{encoding}'\n{message_line}");
        let reads = try_wire(&settings, schema, has_registry.then(|| registry.clone())).map(|mut wire| {
            // The one Avro body begins as Confluent's framing does, so its header says that it is bare.
            let bare = |body: &[u8]| Record { payload: body.into(), header: Some(("apicurio.value.globalId", vec![])) };
            let fitting = bodies.iter().filter(|body| read(&mut wire, &bare(body.1)).as_deref() == Ok("score=0.75"));
            fitting.map(|body| body.0).collect::<Vec<_>>().join(" ")
        });
        let case = (encoding, schema.map_or("", |schema| schema.0), message);
        let expected = started.iter().find(|row| (row.0, row.1, row.2) == case && (has_registry || !row.3));
        assert_eq!(reads.as_deref().ok(), expected.map(|row| row.4), "{case:?}, registry {has_registry}: {reads:?}");
    }
    let unknown = try_wire("message = 'Scores'", Some(("p.proto", PROTO)), None).unwrap_err();
    assert!(unknown.contains("p.Scored"), "{unknown}");
}

#[test]
fn avro_times_keep_their_kind() {
    let millis = at("2027-01-02T10:00:00.123Z");
    for (kind, logical, value, expected) in [
        ("long", "timestamp-millis", millis, "2027-01-02T10:00:00.123Z"),
        ("long", "timestamp-micros", millis * 1_000, "2027-01-02T10:00:00.123Z"),
        ("long", "timestamp-nanos", millis * 1_000_000, "2027-01-02T10:00:00.123Z"),
        ("long", "local-timestamp-millis", millis, "2027-01-02T10:00:00.123local"),
        ("long", "local-timestamp-micros", millis * 1_000, "2027-01-02T10:00:00.123local"),
        ("long", "local-timestamp-nanos", millis * 1_000_000, "2027-01-02T10:00:00.123local"),
        ("int", "date", 20_820, "2027-01-02T00:00:00local"),
    ] {
        let field = format!(r#"{{"name": "ts", "type": ["null", {{"type": "{kind}", "logicalType": "{logical}"}}]}}"#);
        assert_eq!(read(&mut avro(&field), &record(&[&long(1), &long(value)])), Ok(format!("ts={expected}")));
    }
}

#[test]
fn a_typed_time_follows_the_time_zone_whatever_the_time_format() {
    for (logical, expected) in [("timestamp", "2027-01-02T10:00:00Z"), ("local-timestamp", "2027-01-02T01:00:00Z")] {
        let time = format!(r#"{{"name": "ts", "type": {{"type": "long", "logicalType": "{logical}-millis"}}}}"#);
        let mut wire = avro(&format!(r#"{time}, {{"name": "scores", "type": "double"}}"#));
        let monitor = monitor("timezone = 'Asia/Tokyo'\ntime_format = 'ms'");
        let mut reader = EventReader::new(&monitor, classes(2), Purpose { timed: true, labelled: false });
        let mut times = Vec::new();
        let keep = |decoded: Decoded| {
            if let Decoded::Event(event) = decoded {
                times.push(event.time);
            }
        };
        wire.decode(&record(&[&long(at("2027-01-02T10:00:00Z")), AVRO_BODY]), &mut reader, keep).unwrap();
        assert_eq!(times, [Some(at(expected))]);
    }
}

#[test]
fn avro_decimals_are_exact_at_any_size() {
    let largest = (10_i128.pow(38) - 1).to_be_bytes();
    let wide = [&[1][..], &[0; 17]].concat();
    for (attributes, unscaled, expected) in [
        (r#""precision": 38, "scale": 18"#, &largest[..], "'99999999999999999999.999999999999999999'"),
        (r#""precision": 38, "scale": 18"#, &(10_i128.pow(18) / 4).to_be_bytes(), "'0.250000000000000000'"),
        (r#""precision": 4, "scale": 3"#, &[0xfb], "'-0.005'"),
        (r#""precision": 4"#, &[1, 0], "'256'"),
        (r#""precision": 76"#, &wide, &2_f64.powi(136).to_string()),
    ] {
        let kind = format!(r#"{{"type": "bytes", "logicalType": "decimal", {attributes}}}"#);
        let mut wire = avro(&format!(r#"{{"name": "unused", "type": {kind}}}, {{"name": "d", "type": {kind}}}"#));
        let decimal = [&long(unscaled.len() as i64), unscaled].concat();
        assert_eq!(read(&mut wire, &record(&[&decimal, &decimal])), Ok(format!("d={expected}")));
    }
}

#[test]
fn avro_lists_come_in_blocks_and_are_bounded() {
    let mut wire = avro(r#"{"name": "a", "type": {"type": "array", "items": "int"}}"#);
    let blocks = [-2, 2, 7, 8, 1, 9, 0].map(long).concat();
    assert_eq!(read(&mut wire, &record(&[&blocks])).unwrap(), "a[0]=7 a[1]=8 a[2]=9");
    let mut wire =
        avro(r#"{"name": "unused", "type": {"type": "array", "items": {"type": "array", "items": "null"}}}"#);
    let nulls = [4_000_000, 0].map(long).concat().repeat(1_000);
    assert_rejected(&mut wire, &record(&[&long(1_000), &nulls, &long(0)]), "not Avro");
}

#[test]
fn protobuf_has_the_types_for_which_serializers_send_no_reference() {
    let google = "calendar_period color date datetime dayofweek decimal expr fraction interval latlng localized_text \
        money month phone_number postal_address quaternion timeofday";
    let imports: String = google.split(' ').map(|file| format!("import 'google/type/{file}.proto';")).collect();
    let schema = format!(
        "syntax = 'proto3'; {imports} import 'confluent/meta.proto'; import 'confluent/type/decimal.proto';
        message M {{
            option (confluent.message_meta) = {{ doc: 'scored' }};
            google.type.Date day = 1;
            google.type.DateTime ts = 2;
            confluent.type.Decimal p = 3 [(confluent.field_meta) = {{ params: [{{ key: 'scale', value: '2' }}] }}];
            google.type.Decimal q = 4;
            optional bytes raw = 5;
        }}"
    );
    let mut wire = protobuf("", &schema);
    let civil = integers(&[2027, 1, 2, 10, 30, 15, 500_000_000]);
    let zoned = |zone: Vec<u8>| delimited(2, &[civil.clone(), zone].concat());
    for (bytes, expected) in [
        (delimited(1, &integers(&[2027, 1, 2])), "day=2027-01-02T00:00:00local"),
        (delimited(1, &integers(&[0, 1, 2])), "day='an incomplete date, or an unknown zone'"),
        (delimited(2, &civil), "ts=2027-01-02T10:30:15.5local"),
        (zoned(delimited(8, &integers(&[3_600]))), "ts=2027-01-02T09:30:15.5Z"),
        (zoned(delimited(8, &[])), "ts=2027-01-02T10:30:15.5Z"),
        (zoned(delimited(9, &delimited(1, b"Asia/Tokyo"))), "ts=2027-01-02T01:30:15.5Z"),
        (delimited(3, &[&delimited(1, &[75])[..], &[3 << 3, 2]].concat()), "p='0.75'"),
        (delimited(4, &delimited(1, b"0.75")), "q='0.75'"),
        (delimited(5, b" \0\xff\x3f\n"), r"raw=' \x00\xff?\n'"),
    ] {
        assert_eq!(read(&mut wire, &record(&[&bytes])).as_deref(), Ok(expected));
    }
    let lacking = "syntax = 'proto3'; import 'origin.proto'; message M { Origin origin = 1; }";
    let why = try_wire("", Some(("s.proto", lacking)), None).unwrap_err();
    assert!(why.contains("origin.proto"), "{why}");
}

#[test]
fn message_indexes_count_map_entries() {
    let inner = "message Other { string host = 1; } message Scored { double score = 1; }";
    let entry = "message TagsEntry { option map_entry = true; string key = 1; string value = 2; }";
    for map in ["map<string, string> tags = 1;".into(), format!("repeated TagsEntry tags = 1; {entry}")] {
        let mut wire = protobuf("", &format!("syntax = 'proto3'; message Outer {{ {map} {inner} }}"));
        let indexes = [2, 0, 2].map(long).concat();
        assert_eq!(read(&mut wire, &record(&[&[0, 0, 0, 0, 7], &indexes, PROTO_BODY])).unwrap(), "score=0.75");
    }
}

#[test]
fn editions_give_fields_presence_unless_a_feature_takes_it() {
    let message = "message M {
        reserved old, older; // edition = \"1\";
        int32 usual = 1;
        int32 implicit = 2 [features.field_presence = IMPLICIT];
        int32 explicit = 3 [default = 5, features.field_presence = EXPLICIT];
        oneof choice { int32 chosen = 4; }
        Part part = 5 [features.message_encoding = DELIMITED];
        repeated int32 list = 6 [features.repeated_field_encoding = EXPANDED];
        Kind kind = 7 [features.field_presence = EXPLICIT];
        map<string, int32> counts = 8;
        extensions 100 to 199;
        message Part { int32 n = 1; }
        enum Kind { option features.enum_type = CLOSED; FIRST = 1; }
    }";
    for (edition, option, expected) in [
        ("2023", "", "implicit=0"),
        ("2024", "export", "implicit=0"),
        ("2023", "option features.field_presence = IMPLICIT;", "usual=0 implicit=0"),
        ("2023", "option features = { field_presence: IMPLICIT };", "usual=0 implicit=0"),
    ] {
        let mut wire = protobuf("", &format!("/* It's new. */ edition = \"{edition}\"; {option} {message}"));
        let fields = [5 << 3 | 3, 1 << 3, 9, 5 << 3 | 4, 6 << 3, 4, 7 << 3, 1];
        let expected = format!("part.n=9 list[0]=4 kind='FIRST' {expected}");
        assert_eq!(read(&mut wire, &record(&[&fields])), Ok(expected));
    }
}
