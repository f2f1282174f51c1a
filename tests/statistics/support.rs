//! A simulated classifier, its rows as files, and `priorwatch replay` over them.

use std::fmt::Write;
use std::path::Path;
use std::process::{Command, Output};

use rand::{RngExt, SeedableRng};
use rand_distr::weighted::WeightedIndex;
use rand_distr::{Distribution, StandardNormal};
use serde_json::Value;

pub const NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];
pub const MINUTE: i64 = 60_000;
pub const HOUR: i64 = 60 * MINUTE;
/// Midnight in UTC, at which every stream begins.
const START: i64 = 1_700_006_400_000;

/// One item, with its truth.
#[derive(Clone, Debug, Default)]
pub struct Row {
    pub scores: Vec<f64>,
    /// The true class, or in a multi-label task every label that applies.
    pub labels: Vec<usize>,
    /// Milliseconds into the stream.
    pub time: Option<i64>,
    /// Written as the column `tag`: a segment, a version or a weight.
    pub tag: String,
}

impl Row {
    /// The row with the odds of its last class multiplied.
    pub fn tilted(mut self, factor: f64) -> Self {
        *self.scores.last_mut().unwrap() *= factor;
        Self { scores: normalised(self.scores), ..self }
    }

    pub fn tagged(self, tag: impl ToString) -> Self {
        Self { tag: tag.to_string(), ..self }
    }
}

fn normalised(odds: Vec<f64>) -> Vec<f64> {
    let total: f64 = odds.iter().sum();
    odds.iter().map(|each| each / total).collect()
}

/// Sees one unit Gaussian for each class, that of the true class being higher by `apart`.
pub struct Classifier {
    random: rand_xoshiro::Xoshiro256PlusPlus,
    pub apart: f64,
    /// At 1 the scores are the exact posteriors under equal priors. Above it they are overconfident.
    pub sharpness: f64,
}

impl Classifier {
    /// One that is right about nine times in ten between two classes.
    pub fn new(seed: u64) -> Self {
        Self { random: SeedableRng::seed_from_u64(seed), apart: 1.8, sharpness: 1.0 }
    }

    pub fn uniform(&mut self) -> f64 {
        self.random.random()
    }

    /// Shares that are uniform on the simplex.
    pub fn any_shares(&mut self, classes: usize) -> Vec<f64> {
        normalised((0..classes).map(|_| -(1.0 - self.uniform()).ln()).collect())
    }

    pub fn row(&mut self, classes: usize, label: usize) -> Row {
        let mut odds = Vec::new();
        for class in 0..classes {
            let noise: f64 = StandardNormal.sample(&mut self.random);
            let seen = noise + if class == label { self.apart } else { 0.0 };
            odds.push((self.sharpness * self.apart * seen).exp());
        }
        Row { scores: normalised(odds), labels: vec![label], ..Row::default() }
    }

    /// Rows whose classes are drawn with these chances.
    pub fn rows(&mut self, shares: &[f64], count: usize) -> Vec<Row> {
        let classes = WeightedIndex::new(shares).unwrap();
        let mut rows = Vec::new();
        for _ in 0..count {
            let label = classes.sample(&mut self.random);
            rows.push(self.row(shares.len(), label));
        }
        rows
    }

    /// Rows of two classes whose log odds are normal, and whose labels are drawn by their scores.
    pub fn calibrated(&mut self, mean: f64, deviation: f64, count: usize) -> Vec<Row> {
        let row = |_| {
            let noise: f64 = StandardNormal.sample(&mut self.random);
            let scores = normalised(vec![1.0, (mean + deviation * noise).exp()]);
            Row { labels: vec![usize::from(self.uniform() < scores[1])], scores, ..Row::default() }
        };
        (0..count).map(row).collect()
    }

    /// So many rows of every class.
    pub fn reference(&mut self, classes: usize, each: usize) -> Vec<Row> {
        (0..classes * each).map(|row| self.row(classes, row % classes)).collect()
    }

    /// Panes of two classes, in which the second has the chance `rate(pane)`.
    pub fn panes(&mut self, panes: usize, events: usize, rate: impl Fn(usize) -> f64) -> Vec<Vec<Row>> {
        (0..panes).map(|pane| self.rows(&[1.0 - rate(pane), rate(pane)], events)).collect()
    }
}

/// The share of the rows that truly has a class or label.
pub fn true_share(rows: &[Row], class: usize) -> f64 {
    rows.iter().filter(|row| row.labels.contains(&class)).count() as f64 / rows.len() as f64
}

/// The panes one after another, each `width` long.
pub fn timed(panes: &[Vec<Row>], width: i64) -> Vec<Row> {
    let each = panes.iter().zip(0..).flat_map(|(rows, pane)| rows.iter().map(move |row| (row, pane)));
    each.map(|(row, pane)| Row { time: Some(pane * width), ..row.clone() }).collect()
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.into_iter().collect();
    assert!(!values.is_empty());
    values.iter().sum::<f64>() / values.len() as f64
}

/// The files of a replay, in a temporary folder.
pub struct Files(tempfile::TempDir);

impl Files {
    /// `reference.csv`, and `events.csv` with a pane in each minute.
    pub fn new(reference: &[Row], panes: &[Vec<Row>]) -> Self {
        Self::of_events(reference, &timed(panes, MINUTE))
    }

    pub fn of_events(reference: &[Row], events: &[Row]) -> Self {
        let files = Self(tempfile::tempdir().unwrap());
        files.add_labelled("reference.csv", reference);
        files.write("events.csv", events, false);
        files
    }

    /// Rows with other than one label make it a file of a multi-label task.
    pub fn add_labelled(&self, name: &str, rows: &[Row]) {
        self.write(name, rows, true);
    }

    fn write(&self, name: &str, rows: &[Row], labelled: bool) {
        let names = &NAMES[..rows[0].scores.len()];
        let multilabel = rows.iter().any(|row| row.labels.len() != 1);
        let mut header: Vec<String> = names.iter().map(|name| format!("p_{name}")).collect();
        header.extend(rows[0].time.map(|_| "ts".into()));
        if labelled && multilabel {
            header.extend(names.iter().map(|name| format!("y_{name}")));
        } else if labelled {
            header.push("label".into());
        }
        let mut text = header.join(",") + ",tag\n";
        for row in rows {
            for score in &row.scores {
                write!(text, "{:e},", *score as f32).unwrap();
            }
            if let Some(time) = row.time {
                write!(text, "{},", START + time).unwrap();
            }
            if labelled && multilabel {
                for label in 0..names.len() {
                    write!(text, "{},", u8::from(row.labels.contains(&label))).unwrap();
                }
            } else if labelled {
                write!(text, "{},", names[row.labels[0]]).unwrap();
            }
            writeln!(text, "{}", row.tag).unwrap();
        }
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    /// Replays the events with these flags. Unless they say otherwise, that is by the minute with `reference.csv`.
    #[track_caller]
    pub fn replay(&self, flags: &str) -> Replay {
        let mut arguments = format!("events.csv --shifts shifts.jsonl {flags}");
        if !flags.contains("--window") {
            arguments += " --window 1m";
        }
        if !flags.contains("--reference") && !flags.contains("--training-prior") {
            arguments += " --reference reference.csv";
        }
        let windows = replay(self.0.path(), &arguments);
        let shifts = json_lines(&std::fs::read(self.0.path().join("shifts.jsonl")).unwrap());
        Replay { windows, shifts }
    }

    /// What `priorwatch evaluate` says of `reference.csv`: each method's figures, and its conclusion.
    #[track_caller]
    pub fn evaluate(&self, flags: &str) -> (Vec<Value>, String) {
        let output = run(self.0.path(), &format!("evaluate --reference reference.csv {flags}"));
        (json_lines(&output.stdout), String::from_utf8(output.stderr).unwrap())
    }
}

/// The windows that `priorwatch replay` prints in a folder, with arguments divided by spaces.
#[track_caller]
pub fn replay(folder: &Path, arguments: &str) -> Vec<Window> {
    json_lines(&run(folder, &format!("replay {arguments}")).stdout).into_iter().map(Window).collect()
}

#[track_caller]
fn run(folder: &Path, arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_priorwatch"));
    let output = command.args(arguments.split_whitespace()).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output
}

fn json_lines(bytes: &[u8]) -> Vec<Value> {
    serde_json::Deserializer::from_slice(bytes).into_iter().map(Result::unwrap).collect()
}

/// A window record.
#[derive(Debug)]
pub struct Window(pub Value);

impl Window {
    /// The number at a path such as `mean/lower`.
    #[track_caller]
    pub fn number(&self, path: &str) -> f64 {
        self.0.pointer(&format!("/{path}")).and_then(Value::as_f64).unwrap_or_else(|| panic!("no {path} in {self:?}"))
    }

    /// A class's number in a field such as `prevalence` or `estimates/cc`.
    #[track_caller]
    pub fn share(&self, field: &str, class: usize) -> f64 {
        self.number(&format!("{field}/{}", NAMES[class]))
    }

    pub fn covers(&self, class: usize, truth: f64) -> bool {
        (self.share("lower", class) - 1e-8..=self.share("upper", class) + 1e-8).contains(&truth)
    }

    pub fn width(&self, class: usize) -> f64 {
        self.share("upper", class) - self.share("lower", class)
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.0["flags"].as_array().unwrap().contains(&flag.into())
    }
}

pub struct Replay {
    pub windows: Vec<Window>,
    pub shifts: Vec<Value>,
}

impl Replay {
    /// The mean of a figure over the windows, each beside its rows.
    #[track_caller]
    fn mean_over(&self, panes: &[Vec<Row>], figure: impl Fn(&Window, &[Row]) -> f64) -> f64 {
        assert_eq!(self.windows.len(), panes.len());
        mean(self.windows.iter().zip(panes).map(|(window, rows)| figure(window, rows)))
    }

    /// How often a class's interval holds its true share.
    pub fn coverage(&self, panes: &[Vec<Row>], class: usize) -> f64 {
        self.mean_over(panes, |window, rows| window.covers(class, true_share(rows, class)).into())
    }

    /// The mean absolute error of a class's share in a field.
    pub fn error(&self, panes: &[Vec<Row>], field: &str, class: usize) -> f64 {
        self.mean_over(panes, |window, rows| (window.share(field, class) - true_share(rows, class)).abs())
    }

    pub fn width(&self, class: usize) -> f64 {
        mean(self.windows.iter().map(|window| window.width(class)))
    }

    /// The share of the windows that has a flag.
    pub fn flagged(&self, flag: &str) -> f64 {
        mean(self.windows.iter().map(|window| window.has_flag(flag).into()))
    }

    /// The records with which shifts began.
    pub fn fired(&self) -> Vec<&Value> {
        self.shifts.iter().filter(|shift| shift["state"].as_str().unwrap() == "firing").collect()
    }

    /// Each shift record as its state and kind, and for a prior shift its class and direction.
    pub fn story(&self) -> Vec<String> {
        let words = |shift: &Value| {
            let words = ["state", "kind", "class", "direction"].iter().filter_map(|field| shift[field].as_str());
            words.collect::<Vec<_>>().join(" ")
        };
        self.shifts.iter().map(words).collect()
    }
}

/// The minutes from the stream's start to one of a record's times.
#[track_caller]
pub fn minute(record: &Value, field: &str) -> i64 {
    let time: jiff::Timestamp = record[field].as_str().unwrap().parse().unwrap();
    (time.as_millisecond() - START) / MINUTE
}
