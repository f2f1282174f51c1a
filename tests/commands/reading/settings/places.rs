//! Settings that say where a record has its parts, for events, references and audit labels alike.
//!
//! Each row lays the records out in another way, with misleading values in the usual places. With the setting they
//! must give the windows of the plain files. Without it, each file alone must spoil them, or the row proves nothing.

use serde_json::{Value, json};

use super::FORMATS;
use crate::reading::folder::Folder;
use crate::reading::items::{Item, MAIL, draw, with};
use crate::support::{assert_close, lines};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Events,
    Reference,
    Audit,
}
use Role::{Audit, Events, Reference};

const ALL: &[Role] = &[Events, Reference, Audit];

const HOUR: i64 = 3_600;
const DAY: i64 = 24 * HOUR;
/// 2027-01-02T10:00:00Z.
const START: i64 = 1_798_884_000;

struct Row {
    item: Item,
    /// In seconds.
    time: i64,
    region: &'static str,
    role: Role,
}

impl Row {
    fn scoreless(&self) -> Value {
        let label = if self.role == Events { json!({}) } else { json!({"label": self.item.label()}) };
        with(json!({"ts": self.time, "region": self.region}), label)
    }

    fn plain(&self) -> Value {
        with(self.scoreless(), self.item.plain())
    }

    fn plain_with(&self, more: Value) -> Vec<Value> {
        vec![with(self.plain(), more)]
    }

    /// With the scores of a worse classifier in the usual place.
    fn misleading_with(&self, more: Value) -> Vec<Value> {
        let spam = self.item.scores[1].powi(3);
        vec![with(with(self.scoreless(), json!({"p_ham": 1.0 - spam, "p_spam": spam})), more)]
    }

    fn with_scores(&self, scale: fn(f64) -> f64) -> Vec<Value> {
        self.plain_with(json!({"p_ham": scale(self.item.scores[0]), "p_spam": scale(self.item.scores[1])}))
    }

    fn with_time(&self, pattern: &str, offset: i64) -> Vec<Value> {
        let time = jiff::Timestamp::from_second(self.time + offset).unwrap();
        self.plain_with(json!({"ts": time.strftime(pattern).to_string()}))
    }
}

/// The classifier leans toward spam in the south, and in the reference also on every other day. So the reference's
/// regions and times bear on the estimates.
fn rows(role: Role) -> Vec<Row> {
    let items = if role == Reference { draw(MAIL, &[700, 300], 2) } else { draw(MAIL, &[480, 120], 1) };
    let row = |mut item: Item| {
        let day = item.row as i64 / 100;
        let time = if role == Reference { START + (day - 10) * DAY } else { START + 12 * item.row as i64 };
        let region = ["north", "south"][item.row % 2];
        let mut odds = item.scores[1] / item.scores[0];
        if region == "south" {
            odds *= 20.0;
        }
        if role == Reference && day % 2 == 0 {
            odds *= 20.0;
        }
        item.scores = vec![1.0 / (1.0 + odds), odds / (1.0 + odds)];
        Row { item, time, region, role }
    };
    items.into_iter().filter(|item| role != Audit || item.row % 3 == 0).map(row).collect()
}

pub struct Place {
    pub setting: &'static str,
    flags: &'static str,
    /// Under which the plain files mean the same.
    plain_flags: &'static str,
    /// The files that it bears on.
    roles: &'static [Role],
    records: fn(&Row) -> Vec<Value>,
}

const fn place(setting: &'static str, flags: &'static str, records: fn(&Row) -> Vec<Value>) -> Place {
    Place { setting, flags, plain_flags: "", roles: ALL, records }
}

pub const PLACES: &[Place] = &[
    place("scores", "--scores x", |row| row.misleading_with(json!({"x": row.item.scores}))),
    place("score_columns", "--score-columns x_{class}", |row| row.misleading_with(row.item.columns("x_{}"))),
    place("score_names", "--scores x --score-names order", |row| {
        row.misleading_with(json!({"x": row.item.ranked_scores(), "order": row.item.ranked_names()}))
    }),
    place("decision", "--scores x --decision chosen", |row| {
        row.misleading_with(json!({"x": row.item.confidence(), "chosen": row.item.decision()}))
    }),
    place("scale", "--scale percentages", |row| row.with_scores(|score| 100.0 * score)),
    place("scale", "--scale logits", |row| row.with_scores(|score| score.ln() + 3.0)),
    place("scale", "--scale logprobs", |row| row.with_scores(f64::ln)),
    place("time", "--time at", |row| row.plain_with(json!({"ts": START, "at": row.time}))),
    place("time_format", "--time-format %H.%M.%S_%d%m%Y", |row| row.with_time("%H.%M.%S_%d%m%Y", 0)),
    Place {
        plain_flags: "--timezone Asia/Singapore",
        // To move all of a reference's times by some hours changes nothing.
        roles: &[Events, Audit],
        ..place("timezone", "--timezone Asia/Singapore", |row| row.with_time("%F %T", 8 * HOUR))
    },
    place("where", "--where model=new", |row| {
        [row.plain_with(json!({"model": "new"})), row.misleading_with(json!({"model": "old"}))].concat()
    }),
    place("where", "--where header:model=new", |row| {
        [row.plain_with(json!({"model": "new"})), row.misleading_with(json!({"model": "old"}))].concat()
    }),
    place("segments", "--segment region=area", |row| row.plain_with(json!({"region": "north", "area": row.region}))),
    Place {
        roles: &[Reference, Audit],
        ..place("label", "--label truth", |row| {
            let hasty = if row.item.row % 5 == 0 { "ham" } else { row.item.label() };
            row.plain_with(json!({"label": hasty, "truth": row.item.label()}))
        })
    },
    Place {
        roles: &[Events],
        ..place("start", "--start 2027-01-02T10:00:00Z", |row| {
            let earlier = if row.role == Reference { vec![] } else { row.plain_with(json!({"ts": START - 1})) };
            [earlier, vec![row.plain()]].concat()
        })
    },
    Place {
        plain_flags: "--classes spam,ham",
        ..place("classes", "--classes spam,ham", |row| {
            vec![with(row.scoreless(), json!({"scores": [row.item.scores[1], row.item.scores[0]]}))]
        })
    },
    place("positive", "--positive ham", |row| vec![with(row.scoreless(), json!({"score": row.item.scores[0]}))]),
];

/// Every window, or `None` for a refusal. The files of the roles in `changed` have the other layout.
fn replay(folder: &Folder, format: &str, changed: &[Role], flags: &str) -> Option<Value> {
    let file =
        |role| if changed.contains(&role) { format!("{role:?}.{format}") } else { format!("plain-{role:?}.csv") };
    let segment = if flags.contains("--segment") { "" } else { " --segment region" };
    let files = format!("{} --reference {} --audit {}", file(Events), file(Reference), file(Audit));
    let output = folder.run(&format!("replay {files} --window 1h{segment} {flags}"));
    println!("{files} {flags}\n{}", String::from_utf8_lossy(&output.stderr));
    let fields = ["start", "segment", "events", "audited", "reference", "estimates", "lower", "upper"];
    let answer = |window: &Value| {
        let present = fields.into_iter().filter_map(|field| Some((field, window.get(field)?.clone())));
        present.collect::<Value>()
    };
    output.status.success().then(|| lines(&output).iter().map(answer).collect())
}

fn folder_of_plain_files() -> Folder {
    let folder = Folder::new();
    for &role in ALL {
        folder.write(&format!("plain-{role:?}.csv"), rows(role).iter().map(Row::plain));
    }
    folder
}

fn lay_out(folder: &Folder, place: &Place, format: &str) {
    for &role in ALL {
        folder.write(&format!("{role:?}.{format}"), rows(role).iter().flat_map(place.records));
    }
}

#[test]
fn with_its_setting_each_layout_gives_the_plain_windows_in_every_format() {
    let folder = folder_of_plain_files();
    for place in PLACES {
        let plain = replay(&folder, "", &[], place.plain_flags).unwrap();
        for format in FORMATS {
            lay_out(&folder, place, format);
            assert_close(&replay(&folder, format, ALL, place.flags).unwrap(), &plain, 1e-5);
        }
    }
}

#[test]
fn without_its_setting_each_file_changes_the_windows_or_is_refused() {
    let folder = folder_of_plain_files();
    let plain = replay(&folder, "", &[], "");
    let mut without_effect = Vec::new();
    for place in PLACES {
        lay_out(&folder, place, "jsonl");
        for &role in place.roles {
            if replay(&folder, "jsonl", &[role], "") == plain {
                without_effect.push((place.flags, role));
            }
        }
    }
    assert_eq!(without_effect, []);
}
