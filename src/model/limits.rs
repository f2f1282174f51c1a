//! The stated limits. Input beyond one is refused or pooled, never allowed to grow memory.

/// Classes or labels of one monitor.
pub const CLASSES: usize = 1_000;
/// Bytes in one Kafka record or one line of a file.
pub const RECORD_BYTES: usize = 16 << 20;
/// Levels of nesting in a record.
pub const NESTING: usize = 200;
/// Events in the batch of one record.
pub const RECORD_EVENTS: usize = 100_000;
/// Items in one list of a record.
pub const LIST_ITEMS: usize = 4 << 20;
/// Segment columns of one monitor.
pub const SEGMENT_COLUMNS: usize = 16;
/// Paths in `where`.
pub const FILTERS: usize = 32;
/// The highest `max_segments`.
pub const SEGMENT_VALUES: usize = 100_000;
/// Bytes in a segment value or a model version. Longer ones are pooled.
pub const NAME_BYTES: usize = 256;
/// Model versions that one pane of one series keeps apart. Further ones are pooled.
pub const VERSIONS: usize = 16;
/// Windows of one monitor.
pub const WINDOWS: usize = 16;
/// Panes in one window.
pub const PANES_IN_WINDOW: i64 = 100_000;
/// Stretches of time with missing events that are kept apart. Past this, the closest are joined.
pub const MISSING_STRETCHES: usize = 1_024;
/// Bytes of panes more than `future_tolerance` ahead of their partitions' clocks, unless `memory` is higher.
pub const BYTES_FAR_AHEAD: usize = 32 << 20;
