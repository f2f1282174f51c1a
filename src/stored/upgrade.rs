//! From version 1 to version 2 of each kind of record.
//!
//! Series that are stored under a name that is not canonical keep it here. Merging them takes several records, and
//! is done in `engine::restore`.

use super::upgrade_tracker::{published_shifts, series_tracker};
use super::{Mirror, repair, v1, v2};
use crate::model::series::Series;

pub fn setup(old: v1::Setup) -> v2::Setup {
    let v1::FixedSettings { topic, classes, multilabel, segments, zone, grid } = old.settings;
    v2::Setup {
        id: old.id,
        generation: old.generation,
        fixed: v2::FixedSettings { topic, classes, multilabel, segments, zone, grid, origin: None },
        first_offsets: old.first_offsets,
        from: old.from,
        first_pane_offset: old.first_pane_offset,
        topic_id: None,
        audit_topic_id: None,
    }
}

pub fn checkpoint(old: v1::Checkpoint) -> v2::Checkpoint {
    let v1::Progress { sealed, pause_after, offsets } = old.progress;
    let progress = v2::Progress { sealed, expired: None, pause_after, offsets, topic_ids: Vec::new() };
    v2::Checkpoint { setup_id: old.setup_id, position: old.position, progress, has_state: old.has_state }
}

pub fn note(old: v1::Note) -> v2::Note {
    let clock = v2::Clock {
        time: old.clock.time,
        jumps: Vec::new(),
        certain: None,
        latest: Vec::new(),
        unblocked: 0,
        blocks: Vec::new(),
        hole: None,
    };
    v2::Note { setup_id: old.setup_id, clock, topic_id: None }
}

pub fn batch(old: v1::BatchRecord) -> v2::BatchRecord {
    let batch = v2::Batch {
        cells: old.cells.into_iter().map(cell).collect(),
        span: old.span,
        reports: old.reports.map(reports),
        losses: Vec::new(),
        backfill: None,
        clock: None,
    };
    v2::BatchRecord { setup_id: old.setup_id, batch }
}

/// Cells whose series become equal are summed when the batch is absorbed, like any others.
fn cell(mut old: v1::Cell) -> v2::Cell {
    repair::summary(&mut old.summary);
    v2::Cell { series: Series::from_stored(old.series).canonical().to_stored(), ..old }
}

fn reports(old: v1::Reports) -> v2::Reports {
    v2::Reports {
        feed: old.feed,
        owned: old.owned.into_iter().map(report).collect(),
        partitions: old.partitions,
        wall: old.wall,
        topic_id: None,
        settings_hash: None,
    }
}

/// Three records could move a clock of format 1, so it seals nothing.
fn report(old: v1::Report) -> v2::Report {
    v2::Report {
        partition: old.partition,
        next: old.next,
        clock: old.clock,
        certain: None,
        idle_at: old.idle_at,
        has_backlog: false,
    }
}

pub fn monitor(old: v1::MonitorState) -> v2::MonitorState {
    let frontier = v2::Frontier {
        partitions: old.frontier.partitions.into_iter().map(|latest| latest.map(report)).collect(),
        awake_until: old.frontier.awake_until,
        reached: old.frontier.reached,
        certain: None,
    };
    v2::MonitorState {
        frontier,
        tracked: old.tracked,
        sealed: old.sealed,
        expired: old.expired,
        span: old.span,
        unknown: old.unknown,
        audit_offsets: old.audit_offsets,
        topic: v2::TopicIdentity::default(),
        audit_topic: v2::TopicIdentity::default(),
        missing: Vec::new(),
        backfill: v2::Backfill::default(),
        period_began: None,
        totals: v2::EventTotals::default(),
    }
}

/// The old error stands until the next pane has a trend, against which the labels are then measured.
pub fn auditor(mut old: v1::Auditor) -> v2::Auditor {
    repair::auditor(&mut old);
    let label = |(version, row)| v2::AuditLabel { version, row, offsets: Vec::new() };
    v2::Auditor {
        recent: old.recent.into_iter().map(label).collect(),
        usual: v2::PaneLevel { trend: Vec::new(), mean_scores: old.stream },
        versions: Vec::new(),
        changed: true,
        error: v2::AuditError { values: old.error, standard_errors: Vec::new() },
    }
}

pub fn pane(mut old: v1::PaneRecord) -> v2::PaneRecord {
    let repaired = repair::pane(&mut old);
    let pane = v2::Pane {
        summaries: old.summaries,
        trend: old.trend,
        drifts: Vec::new(),
        usual: Vec::new(),
        excess: old.excess,
        biased_reference: None,
    };
    v2::PaneRecord { series: old.series, start: old.start, pane, repaired }
}

/// Trackers that are beyond repair start afresh, and leave their firing shifts to be resolved.
pub fn series(old: v1::SeriesRecord) -> v2::SeriesRecord {
    let last = old.watch.last;
    let (tracker, untracked) = if old.watch.trackers.iter().all(repair::is_sound) {
        (series_tracker(old.watch), Vec::new())
    } else {
        (v2::SeriesTracker { last, ..Default::default() }, published_shifts(old.watch))
    };
    let state = v2::SeriesState {
        ledgers: old.ledgers.into_iter().map(|(name, each)| (name, ledger(each))).collect(),
        tracker,
        untracked,
        read_until: last,
        delays: v2::Delays::default(),
        selection: v2::SelectionTally::default(),
        missing: Vec::new(),
    };
    v2::SeriesRecord { series: old.series, state }
}

fn ledger(old: v1::Ledger) -> v2::Ledger {
    v2::Ledger { due: old.due, published: old.published, closed_before: None }
}
