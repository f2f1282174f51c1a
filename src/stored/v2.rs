//! Format 2, which this release writes. The module above says how to add a field.
//!
//! A struct's fields are explained at the algorithm's type of the same name.

use serde::{Deserialize, Serialize};

pub use super::v1::{
    AuditRow, Bin, Block, Cell, Counts, Direction, Feed, Filter, Grid, Histogram, Movement, Octave, Recent, RowSample,
    ScoresChange, Seal, Series, ShiftKind, ShiftState, Summary, Trend, Vector,
};

// The control topic

#[derive(Debug, Serialize, Deserialize)]
pub struct Setup {
    pub id: u64,
    pub generation: u32,
    pub fixed: FixedSettings,
    pub first_offsets: Vec<i64>,
    pub from: Option<i64>,
    pub first_pane_offset: i64,
    pub topic_id: Option<u128>,
    pub audit_topic_id: Option<u128>,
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
    pub expired: Option<i64>,
    pub pause_after: Option<i64>,
    pub offsets: Vec<(Feed, i32, i64)>,
    pub topic_ids: Vec<(Feed, u128)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FixedSettings {
    pub topic: String,
    pub classes: Vec<String>,
    pub multilabel: bool,
    pub segments: Vec<String>,
    pub zone: String,
    pub grid: Grid,
    pub origin: Option<i64>,
}

// The note beside an offset

/// The first release reads `life` and `clock` and passes over other fields. Where it cannot read a note, it takes
/// its offset from the checkpoint and the batches after it, and stops if one of those is of a newer format.
#[derive(Debug, Serialize, Deserialize)]
pub struct Note {
    #[serde(rename = "life")]
    pub setup_id: u64,
    pub clock: Clock,
    /// The high and the low half, since JSON readers stop at 64 bits.
    pub topic_id: Option<(u64, u64)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Clock {
    pub time: Option<i64>,
    /// Always empty. The first release needs it to read the note.
    pub jumps: Vec<i64>,
    pub certain: Option<i64>,
    /// Here and in `blocks`, each time less the one before.
    pub latest: Vec<i64>,
    pub unblocked: usize,
    pub blocks: Vec<i64>,
    pub hole: Option<Hole>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Hole {
    pub before: Option<i64>,
    pub after: Vec<i64>,
}

// The panes topic

#[derive(Debug, Serialize, Deserialize)]
pub struct BatchRecord {
    pub setup_id: u64,
    pub batch: Batch,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Batch {
    pub cells: Vec<Cell>,
    pub span: Option<(i64, i64)>,
    pub reports: Option<Reports>,
    pub losses: Vec<Loss>,
    pub backfill: Option<i64>,
    pub clock: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Loss {
    pub series: Option<Series>,
    pub from: Option<i64>,
    pub until: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reports {
    pub feed: Feed,
    pub owned: Vec<Report>,
    pub partitions: usize,
    pub wall: i64,
    pub topic_id: Option<u128>,
    pub settings_hash: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub partition: i32,
    pub next: i64,
    pub clock: Option<i64>,
    pub certain: Option<i64>,
    pub idle_at: Option<i64>,
    pub has_backlog: bool,
}

// The state topic

#[derive(Debug, Serialize, Deserialize)]
pub struct MonitorState {
    pub frontier: Frontier,
    pub tracked: Option<i64>,
    pub sealed: Option<i64>,
    pub expired: Option<i64>,
    pub span: Option<(i64, i64)>,
    pub unknown: Vec<(String, i64)>,
    pub audit_offsets: Vec<(i32, i64)>,
    pub topic: TopicIdentity,
    pub audit_topic: TopicIdentity,
    pub missing: Vec<(i64, i64)>,
    pub backfill: Backfill,
    pub period_began: Option<i64>,
    pub totals: EventTotals,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TopicIdentity {
    pub id: Option<u128>,
    pub heard_at: i64,
    pub former: Option<u128>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Backfill {
    pub this_round: Option<i64>,
    pub last_round: Option<i64>,
    pub began: i64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct EventTotals {
    pub lost: u64,
    pub reached_detectors: u64,
    pub missed_detectors: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Frontier {
    pub partitions: Vec<Option<Report>>,
    pub awake_until: Option<i64>,
    pub reached: Option<i64>,
    pub certain: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Auditor {
    pub recent: Vec<AuditLabel>,
    pub usual: PaneLevel,
    pub versions: Vec<VersionOffsets>,
    pub changed: bool,
    pub error: AuditError,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct AuditLabel {
    pub version: String,
    pub row: AuditRow,
    pub offsets: Vec<f32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct VersionOffsets {
    pub version: String,
    pub offsets: Vec<f32>,
    pub events: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PaneLevel {
    pub trend: Vec<f64>,
    pub mean_scores: Vec<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct AuditError {
    pub values: Vec<f64>,
    pub standard_errors: Vec<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PaneRecord {
    pub series: Series,
    pub start: i64,
    pub pane: Pane,
    /// Whether its summaries had to be repaired as it was read, which makes its published windows wrong.
    #[serde(skip)]
    pub repaired: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Pane {
    pub summaries: Vec<(String, Summary)>,
    pub trend: Vec<f64>,
    pub drifts: Vec<VersionDrift>,
    pub usual: Vec<f64>,
    pub excess: Vec<f64>,
    pub biased_reference: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SeriesRecord {
    pub series: Series,
    pub state: SeriesState,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SeriesState {
    pub ledgers: Vec<(String, Ledger)>,
    pub tracker: SeriesTracker,
    pub untracked: Vec<Shift>,
    pub read_until: Option<i64>,
    pub delays: Delays,
    pub missing: Vec<(i64, i64)>,
    pub selection: SelectionTally,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SelectionTally {
    pub reference: String,
    pub panes: u64,
    pub showing: u64,
    pub is_biased: bool,
}

/// Runs of windows, each from its first to the one after its last.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ledger {
    pub due: Vec<(i64, i64)>,
    pub published: Vec<((i64, i64), u32)>,
    pub closed_before: Option<i64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Delays {
    pub period: Vec<(u16, f64)>,
    pub pooled: Vec<(u16, f64)>,
    pub needs: Vec<u16>,
    pub awaited: u16,
}

// A series' tracker

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SeriesTracker {
    pub reader: PaneReader,
    pub trend: Trend,
    pub usual: Vec<f64>,
    pub usual_events: f64,
    pub detectors: Detectors,
    pub last: Option<i64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PaneReader {
    pub efficiency: Vec<f64>,
    pub recent: Vec<f64>,
    pub learners: Vec<(String, DriftLearner)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DriftLearner {
    pub block: Vec<BlockScores>,
    pub blocks: f64,
    pub long: PooledMisfit,
    pub short: PooledMisfit,
    pub latest: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct BlockScores {
    pub counts: Vector,
    pub members: Vector,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PooledMisfit {
    pub weight: f64,
    pub excess: f64,
    pub variance_of_events: f64,
    pub error_of_reference: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct VersionDrift {
    pub version: String,
    pub reference: String,
    pub drift: Drift,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Drift {
    pub shown: f64,
    pub likely: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Ends {
    pub plain: f64,
    pub corrected: f64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Detectors {
    pub baseline: Option<Baseline>,
    pub baseline_shares: Vec<f64>,
    pub prior: PriorRuns,
    pub scores: Vec<ScoresDetector>,
    pub scores_reference: Option<String>,
    pub alerts: Vec<Alert>,
    pub references: Vec<(String, f64)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    pub fixed: Option<Vec<f64>>,
    pub slots: Vec<Slot>,
    pub excess_variances: Vec<Vec<Octave>>,
    pub learning: bool,
    pub since: Option<i64>,
    pub alarms_while_learning: u16,
    pub anchoring: Option<Anchoring>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Slot {
    pub means: Vec<Ends>,
    pub sizes: Vec<f64>,
    pub visits: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Anchoring {
    pub departures: Option<Vec<f64>>,
    pub events: f64,
    pub panes: f64,
}

/// By class, direction and size of change.
pub type PriorRuns = Vec<[[Option<Run>; 5]; 2]>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    pub began: i64,
    pub evidence: f64,
    pub weight: f64,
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
    pub change: Option<ScoresChange>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Alert {
    pub shift: Shift,
    pub is_announced: bool,
    pub speaks_for_all: bool,
    pub problem: usize,
    pub origin: f64,
    pub courses: Vec<Course>,
    pub return_evidence: f64,
    pub returning: MeanDeparture,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Course {
    pub recent: MeanDeparture,
    pub expected: Ends,
    pub settled: MeanDeparture,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct MeanDeparture {
    pub mean: Ends,
    pub weight: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Shift {
    pub state: ShiftState,
    pub movement: Option<Movement>,
    pub began: i64,
    pub detected: i64,
    pub ended: Option<i64>,
    pub fired_as: Option<Series>,
}
