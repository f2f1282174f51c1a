//! Format 1. It is released: no field here may be added, removed, moved or given another type.
//!
//! Times are milliseconds since 1970. A map is a list of pairs, in the order of their keys. The types that mirror
//! these say what the fields mean.

use serde::{Deserialize, Serialize};

// The control topic

#[derive(Debug, Serialize, Deserialize)]
pub struct Setup {
    pub id: u64,
    pub generation: u32,
    pub settings: FixedSettings,
    pub first_offsets: Vec<i64>,
    pub from: Option<i64>,
    pub first_pane_offset: i64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FixedSettings {
    pub topic: String,
    pub classes: Vec<String>,
    pub multilabel: bool,
    pub segments: Vec<String>,
    pub zone: String,
    pub grid: Grid,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Grid {
    pub step: Option<i64>,
    pub midnights: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub setup_id: u64,
    pub position: i64,
    pub progress: Progress,
    pub has_state: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Progress {
    pub sealed: Option<i64>,
    pub pause_after: Option<i64>,
    pub offsets: Vec<(Feed, i32, i64)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Feed {
    Events,
    Audits,
}

// The note beside an offset. It is JSON, so here the names are the format.

#[derive(Debug, Serialize, Deserialize)]
pub struct Note {
    #[serde(rename = "life")]
    pub setup_id: u64,
    pub clock: Clock,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Clock {
    pub time: Option<i64>,
    pub jumps: Vec<i64>,
}

// The panes topic

#[derive(Debug, Serialize, Deserialize)]
pub struct BatchRecord {
    pub setup_id: u64,
    pub cells: Vec<Cell>,
    pub span: Option<(i64, i64)>,
    pub reports: Option<Reports>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Cell {
    pub pane: i64,
    pub series: Series,
    pub version: String,
    pub summary: Summary,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Series {
    All,
    Segment { column: String, value: String },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reports {
    pub feed: Feed,
    pub owned: Vec<Report>,
    pub partitions: usize,
    pub wall: i64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub partition: i32,
    pub next: i64,
    pub clock: Option<i64>,
    pub idle_at: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Summary {
    pub counts: Counts,
    pub histograms: Vec<Histogram>,
    pub sample: Option<RowSample>,
    pub audits: Vec<AuditRow>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Counts {
    pub events: u64,
    pub decisions: Vec<u64>,
    /// In units of 2⁻⁴⁰.
    pub sums: Vec<u128>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Histogram {
    pub bins: Vec<Bin>,
    pub waiting: Vec<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Bin {
    pub index: u16,
    pub count: u64,
    pub places: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RowSample {
    pub width: usize,
    pub cap: usize,
    pub hashes: Vec<u32>,
    pub decided: Vec<u16>,
    pub scores: Vec<f32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct AuditRow {
    pub origin: u32,
    pub scores: Vec<f32>,
    pub labels: Vec<u16>,
    pub weight: Option<f64>,
}

// The state topic

/// Ends each commit of state.
#[derive(Debug, Serialize, Deserialize)]
pub struct Seal {
    pub setup_id: u64,
    /// The next offset of the panes topic.
    pub position: i64,
    /// How many other records the topic holds.
    pub chunks: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MonitorState {
    pub frontier: Frontier,
    pub tracked: Option<i64>,
    pub sealed: Option<i64>,
    pub expired: Option<i64>,
    pub span: Option<(i64, i64)>,
    pub unknown: Vec<(String, i64)>,
    pub audit_offsets: Vec<(i32, i64)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Frontier {
    pub partitions: Vec<Option<Report>>,
    pub awake_until: Option<i64>,
    pub reached: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Auditor {
    pub recent: Vec<(String, AuditRow)>,
    pub stream: Vec<f64>,
    pub changed: bool,
    pub error: Vec<f64>,
    pub excess: Vec<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PaneRecord {
    pub series: Series,
    pub start: i64,
    pub summaries: Vec<(String, Summary)>,
    pub trend: Vec<f64>,
    pub excess: Vec<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SeriesRecord {
    pub series: Series,
    pub ledgers: Vec<(String, Ledger)>,
    pub watch: Watch,
}

/// Runs of windows, each from its first to the one after its last.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ledger {
    pub due: Vec<(i64, i64)>,
    pub published: Vec<((i64, i64), u32)>,
}

// A series' trackers

#[derive(Debug, Serialize, Deserialize)]
pub struct Watch {
    pub trackers: Vec<Tracker>,
    pub announced: Option<usize>,
    pub last: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Tracker {
    pub reader: Reader,
    pub trend: Trend,
    pub baseline: Option<Baseline>,
    pub prior: PriorRuns,
    pub scores: Option<(String, ScoresDetector)>,
    pub alerts: Vec<(ShiftKind, Alert)>,
    pub references: Vec<(String, f64)>,
    pub bias: Vec<f64>,
    pub slot: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reader {
    pub efficiency: Vec<f64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Trend {
    pub level: Vec<f64>,
    pub banks: Vec<[Filter; 5]>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Filter {
    pub mean: f64,
    pub variance: f64,
    pub weight: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    pub fixed: Option<Vec<f64>>,
    pub slots: Vec<Slot>,
    pub excess_variances: Vec<Vec<Octave>>,
    pub learning: bool,
    pub since: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Slot {
    pub means: Vec<f64>,
    pub sizes: Vec<f64>,
    pub biases: Vec<f64>,
    pub visits: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Octave {
    pub pending: Option<Block>,
    pub count: f64,
    pub chi_square: f64,
    pub precision: f64,
    pub variance: f64,
    pub of_mean: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Block {
    pub share: f64,
    pub expected: f64,
    pub size: f64,
}

/// By class, direction and size of change.
pub type PriorRuns = Vec<[[Option<Run>; 5]; 2]>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    pub began: i64,
    pub evidence: f64,
    pub weight: f64,
    pub expected: f64,
    pub from: f64,
    pub to: f64,
    pub panes: f64,
    pub events: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ScoresDetector {
    pub usual: Vector,
    pub recent: [Recent; 3],
    pub ordinary: f64,
    pub tests: f64,
    pub suspect: bool,
    pub change: Option<ScoresChange>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Recent {
    pub memory: f64,
    pub counts: Vector,
    pub squares: f64,
    pub calm_at: i64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ScoresChange {
    pub signature: Vector,
    pub distance: f64,
    pub back: f64,
}

/// A list of numbers as ndarray lays it out.
#[derive(Debug, Serialize, Deserialize)]
pub struct Vector {
    /// Always 1.
    pub layout: u8,
    pub length: usize,
    pub values: Vec<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Alert {
    pub shift: Shift,
    pub moved: Option<(usize, f64)>,
    pub courses: Vec<Course>,
    pub back: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Course {
    pub expected: f64,
    pub change: f64,
    pub size: f64,
    pub total: f64,
    pub weight: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Shift {
    pub state: ShiftState,
    pub movement: Option<Movement>,
    pub began: i64,
    pub detected: i64,
    pub ended: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Movement {
    pub class: usize,
    pub direction: Direction,
    pub from: f64,
    pub to: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ShiftState {
    Firing,
    Resolved,
    Adopted,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ShiftKind {
    Prior,
    Scores,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Direction {
    Up,
    Down,
}
