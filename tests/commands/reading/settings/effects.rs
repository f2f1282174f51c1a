//! Settings that change the results, and how.

use serde_json::{Value, json};

use super::FORMATS;
use crate::reading::folder::{Folder, has_flag};
use crate::reading::items::{Item, MAIL, TICKETS, draw, events, reference, with};
use crate::reading::references::with_two_labels;
use crate::support::{assert_close, lines};

/// 2027-01-02T10:00:00Z.
const START: usize = 1_798_884_000;

/// The files that the commands name, in which `F` stands for this format.
pub fn folder_in(format: &str) -> Folder {
    let folder = Folder::new();
    let write = |name: &str, items: &[Item], record: &dyn Fn(&Item) -> Value| {
        folder.write(&format!("{name}.{format}"), items.iter().map(record));
    };
    let event = |item: &Item| with(item.plain(), json!({"ts": START + item.row, "shard": item.row % 5, "model": "v2"}));
    write("mail", &events(MAIL), &event);
    write("ref", &reference(MAIL), &Item::labelled);
    write("tickets", &events(TICKETS), &Item::plain);
    write("tickets-ref", &reference(TICKETS), &Item::labelled);
    write("refs/v1", &draw(MAIL, &[50, 50], 3), &Item::labelled);
    write("refs/v2", &reference(MAIL), &Item::labelled);
    // 34 % are positive.
    write("tests", &events(MAIL), &|item| json!({"result": if item.row < 170 { "positive" } else { "negative" }}));

    // A review queue: all that the classifier flags, and a tenth of the rest.
    let queued = |items: Vec<Item>| {
        items.into_iter().filter(|item| item.decision() == "spam" || item.row % 10 == 0).collect::<Vec<_>>()
    };
    let weighted = |item: &Item| with(item.labelled(), json!({"w": if item.decision() == "spam" { 1 } else { 10 }}));
    write("queue", &queued(draw(MAIL, &[4_000, 1_000], 4)), &weighted);
    write("audit", &queued(events(MAIL)), &weighted);

    // Every row has one label of the two, so `[0, 1]` could be the positions of both.
    let flagged = |([abuse, _], scores): ([usize; 2], Value)| with(scores, json!({"labels": [abuse, 1 - abuse]}));
    let opposed = |(flags, scores): ([usize; 2], Value)| {
        (flags, json!({"p_abuse": scores["p_abuse"], "p_spam": 1.0 - scores["p_abuse"].as_f64().unwrap()}))
    };
    folder.write(&format!("flags.{format}"), with_two_labels(&reference(MAIL)).into_iter().map(opposed).map(flagged));

    // A minute a pane: 20 % spam for 40 minutes, and then 35 % for 20.
    let pane = |minute: usize| {
        let items = draw(MAIL, if minute < 40 { &[80, 20] } else { &[65, 35] }, 10 + minute as u64);
        items.into_iter().map(move |item| with(item.plain(), json!({"ts": START + 60 * minute})))
    };
    folder.write(&format!("step.{format}"), (0..60).flat_map(pane));
    folder
}

/// What a `replay` gave. A refused one has no windows.
#[derive(Debug)]
pub struct Results {
    windows: Vec<Value>,
    shifts: Vec<Value>,
}

impl Results {
    fn of(folder: &Folder, format: &str, arguments: &str) -> Self {
        let arguments = arguments.replace(".F", &format!(".{format}"));
        let shifts = if arguments.contains("--window") { "--shifts shifts" } else { "" };
        folder.write_text("shifts", "");
        let output = folder.run(&format!("replay {arguments} {shifts}"));
        println!("{arguments}\n{}", String::from_utf8_lossy(&output.stderr));
        Self {
            windows: if output.status.code() == Some(2) { Vec::new() } else { lines(&output) },
            shifts: folder.text("shifts").lines().map(|line| line.parse().unwrap()).collect(),
        }
    }

    /// A number in the first window, by its JSON pointer.
    fn at(&self, pointer: &str) -> f64 {
        self.windows[0].pointer(pointer).and_then(Value::as_f64).unwrap_or(f64::NAN)
    }

    fn is(&self, pointer: &str, expected: f64, within: f64) -> bool {
        (self.at(pointer) - expected).abs() <= within
    }

    fn is_refused(&self) -> bool {
        self.windows.is_empty()
    }

    fn has(&self, flag: &str) -> bool {
        has_flag(&self.windows[0], flag)
    }

    fn width(&self) -> f64 {
        self.at("/upper/spam") - self.at("/lower/spam")
    }

    fn first_shift(&self) -> &Value {
        self.shifts.first().unwrap_or(&Value::Null)
    }

    fn states(&self) -> Vec<&str> {
        self.shifts.iter().map(|shift| shift["state"].as_str().unwrap()).collect()
    }
}

pub struct Effect {
    pub setting: &'static str,
    command: &'static str,
    flags: &'static str,
    /// Of the results without and with the flags.
    holds: fn(&Results, &Results) -> bool,
}

const fn effect(
    setting: &'static str,
    command: &'static str,
    flags: &'static str,
    holds: fn(&Results, &Results) -> bool,
) -> Effect {
    Effect { setting, command, flags, holds }
}

const OF_MAIL: &str = "mail.F --reference ref.F";
const OF_TICKETS: &str = "tickets.F --reference tickets-ref.F";
const OF_GRADES: &str = "tickets.F --reference tickets-ref.F --task ordinal";
const OF_A_STEP: &str = "step.F --reference ref.F --window 1m --min-effect 0.1";
const FROM_A_TARGET: &str = "step.F --reference ref.F --window 1m --baseline ham=0.8,spam=0.2";
const SPAM: &str = "/prevalence/spam";
const POSITIVE: &str = "/prevalence/positive";

pub const EFFECTS: &[Effect] = &[
    effect("reference", "mail.F", "--reference ref.F", |without, with| {
        without.is_refused() && with.is(SPAM, 0.2, 0.03)
    }),
    effect("windows", OF_MAIL, "--window 1m", |without, with| {
        without.at("/events") == 500.0 && with.at("/events") == 60.0 && with.windows.len() == 9
    }),
    effect("top_k", OF_TICKETS, "--top-k 1", |without, with| {
        let pcc = "/estimates/pcc/login";
        with.at(pcc) != without.at(pcc) && with.is("/prevalence/login", 0.6, 0.04)
    }),
    effect("multi_hot", "flags.F --reference flags.F --task multilabel", "--multi-hot false", |without, with| {
        without.is("/prevalence/abuse", 0.5, 0.02) && with.is_refused()
    }),
    effect("weight", "mail.F --reference queue.F", "--weight w", |without, with| {
        without.has("biased_reference") && !with.has("biased_reference") && with.is(SPAM, 0.2, 0.04)
    }),
    effect("weight", "mail.F --reference queue.F --audit audit.F", "--weight w", |without, with| {
        without.has("biased_audit") && with.at("/audited") > 100.0 && with.is(SPAM, 0.2, 0.04)
    }),
    effect("version_field", "mail.F --reference refs/{version}.F", "--version-field model", |without, with| {
        without.is_refused() && !with.has("unknown_version") && with.is(SPAM, 0.2, 0.03)
    }),
    effect("training_prior", "mail.F", "--training-prior ham=0.5,spam=0.5", |without, with| {
        without.is_refused() && with.is("/estimates/sld/spam", 0.2, 0.03)
    }),
    // Rogan and Gladen: (0.34 + specificity − 1) / (sensitivity + specificity − 1).
    effect("confusion", "tests.F --classes negative,positive", "--confusion 0.8,0.2;0.1,0.9", |without, with| {
        without.is_refused() && with.is(POSITIVE, 0.14 / 0.7, 1e-6)
    }),
    effect("sensitivity", "tests.F --specificity 0.8", "--sensitivity 0.6", |without, with| {
        without.is_refused() && with.is(POSITIVE, 0.14 / 0.4, 1e-6)
    }),
    effect("specificity", "tests.F --sensitivity 0.9", "--specificity 0.9", |without, with| {
        without.is_refused() && with.is(POSITIVE, 0.24 / 0.8, 1e-6)
    }),
    effect("task", OF_TICKETS, "--task ordinal", |without, with| {
        without.at("/mean/value").is_nan() && with.at("/mean/value").is_finite()
    }),
    effect("method", OF_MAIL, "--method cc", |without, with| {
        with.at(SPAM) == without.at("/estimates/cc/spam") && with.at(SPAM) != without.at(SPAM)
    }),
    effect("calibration", "mail.F --reference queue.F --weight w", "--calibration none", |without, with| {
        // These scores are for even shares, and the reference has 20 % spam.
        without.is("/estimates/sld/spam", 0.2, 0.03) && with.at("/estimates/sld/spam") > 0.25
    }),
    effect("confidence", OF_MAIL, "--confidence 0.5", |without, with| {
        (with.width() / without.width() - 0.674 / 1.960).abs() < 0.03
    }),
    effect("tau", OF_GRADES, "--tau 1000", |without, with| {
        // A heavy penalty on curvature leaves a straight line, whose middle is a third.
        let middle = "/estimates/o-pacc/billing";
        without.is(middle, 0.2, 0.05) && with.is(middle, 1.0 / 3.0, 0.01)
    }),
    effect("values", OF_GRADES, "--values 0,10,100", |_, with| {
        with.is("/mean/value", 10.0 * with.at("/prevalence/billing") + 100.0 * with.at("/prevalence/shipping"), 1e-4)
    }),
    effect("max_segments", "mail.F --reference ref.F --segment shard", "--max-segments 2", |without, with| {
        let is_the_rest = |window: &Value| window["segment"]["shard"] == "_other" && window["events"] == 300;
        without.windows.len() == 6 && with.windows.len() == 4 && with.windows.iter().any(is_the_rest)
    }),
    effect("baseline", OF_A_STEP, "--baseline reference", |without, with| {
        without.first_shift()["direction"] == "up"
            && with.first_shift()["direction"] == "down"
            && with.first_shift()["from"] == 0.5
    }),
    effect("min_effect", FROM_A_TARGET, "--min-effect 0.5", |without, with| {
        without.states() == ["firing"] && with.shifts.is_empty()
    }),
    effect("false_alarm_every", FROM_A_TARGET, "--false-alarm-every 10m", |without, with| {
        !with.shifts.is_empty() && with.first_shift()["detected"].as_str() < without.first_shift()["detected"].as_str()
    }),
    effect("adopt_after", FROM_A_TARGET, "--adopt-after 10m", |without, with| {
        without.states() == ["firing"] && with.states() == ["firing", "adopted"]
    }),
    effect("alert_on", OF_A_STEP, "--alert-on spam=down", |without, with| {
        without.states() == ["firing"] && with.shifts.is_empty()
    }),
    // Two days must pass before a daily season is learned.
    effect("season", OF_A_STEP, "--season 1d", |without, with| {
        without.states() == ["firing"] && with.windows.len() == 60 && with.shifts.is_empty()
    }),
];

#[test]
fn each_setting_has_its_effect_in_every_format() {
    let folders = FORMATS.map(folder_in);
    let mut failed = Vec::new();
    for Effect { setting, command, flags, holds } in EFFECTS {
        let without = Results::of(&folders[0], FORMATS[0], command);
        let with = |(folder, format)| Results::of(folder, format, &format!("{command} {flags}"));
        let in_each_format: Vec<Results> = folders.iter().zip(FORMATS).map(with).collect();
        let first = &in_each_format[0];
        if !holds(&without, first) {
            println!("without: {} {:?}", json!(without.windows.first()), without.shifts);
            println!("with: {} {:?}", json!(first.windows.first()), first.shifts);
            failed.push(*setting);
        }
        for other in &in_each_format[1..] {
            let estimates = |results: &Results| results.windows.iter().map(|each| each["estimates"].clone()).collect();
            assert_close(&estimates(other), &estimates(first), 1e-6);
            assert_eq!(other.states(), first.states());
        }
    }
    assert!(failed.is_empty(), "these had not their effect: {failed:?}");
}
