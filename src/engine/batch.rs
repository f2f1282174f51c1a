//! What passes between the stages: summaries one way, and progress back.

use std::sync::Arc;

use crate::model::series::Series;
use crate::model::time::Millis;
use crate::model::words::words;
use crate::stored::{self, Mirror, Unreadable, mirror};
use crate::summary::{Shape, Summary};
use crate::window::frontier::Report;

words! {
    /// Which of a monitor's topics is read.
    Feed {
        Events = "ingest",
        Audits = "audit",
    }
}

mirror!(enum Feed as Feed { Events, Audits });

/// New events of one pane, series and model version.
#[derive(Clone, Debug)]
pub struct Cell {
    /// The pane's start.
    pub pane: Millis,
    pub series: Series,
    pub version: Arc<str>,
    pub summary: Summary,
}

mirror!(struct Cell as Cell { pane, series, version, summary });

/// What an instance says of the partitions that it owns.
#[derive(Clone, Debug)]
pub struct Reports {
    pub feed: Feed,
    pub owned: Vec<Report>,
    /// How many partitions the topic has.
    pub partitions: usize,
    pub wall: Millis,
    /// Kafka's id of the topic, where it is known.
    pub topic_id: Option<u128>,
    /// A hash of the instance's settings that decide which events count.
    pub settings_hash: Option<u64>,
}

mirror!(struct Reports as Reports { feed, owned, partitions, wall, topic_id, settings_hash });

/// Events that are known to be missing.
#[derive(Clone, Debug)]
pub struct Loss {
    /// `None` if they may be of any series.
    pub series: Option<Series>,
    /// The first and last time that they may have, where ingest can tell.
    pub from: Option<Millis>,
    pub until: Option<Millis>,
}

mirror!(struct Loss as Loss { series, from, until });

/// What ingest has read since its last batch.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub cells: Vec<Cell>,
    /// The times of the oldest and newest event.
    pub span: Option<(Millis, Millis)>,
    pub reports: Option<Reports>,
    pub losses: Vec<Loss>,
    /// The oldest of its events that are more than `revise_for` behind their own partition.
    pub backfill: Option<Millis>,
    /// The latest clock among the partitions that its events are from.
    pub clock: Option<Millis>,
}

mirror!(struct Batch as Batch { cells, span, reports, losses, backfill, clock });

impl Batch {
    /// As a record of the panes topic.
    pub fn encode(&self, setup_id: u64) -> Vec<u8> {
        stored::encode(&stored::BatchRecord { setup_id, batch: self.to_stored() })
    }

    /// A record of the panes topic, with the id of the setup that it was made under.
    pub fn decode(bytes: &[u8]) -> Result<(u64, Self), Unreadable> {
        let record: stored::BatchRecord = stored::decode(bytes)?;
        Ok((record.setup_id, Self::from_stored(record.batch)))
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.cells.iter().map(|cell| cell.summary.bytes()).sum()
    }

    /// Batches of about `bytes` at most, each whole in itself, so that those of several instances may
    /// interleave. The reports come last: no clock moves ahead of its events.
    pub fn split(self, shape: Shape, bytes: usize) -> Vec<Self> {
        let empty = || Self { clock: self.clock, ..Self::default() };
        let mut pieces = Vec::new();
        if !self.losses.is_empty() {
            pieces.push(Self { losses: self.losses, ..empty() });
        }
        let mut piece = Self { span: self.span, backfill: self.backfill, ..empty() };
        let mut filled = 0;
        for Cell { pane, series, version, summary } in self.cells {
            for summary in summary.split(shape, bytes) {
                let size = summary.bytes() + version.len() + series.bytes();
                if filled > 0 && filled + size > bytes {
                    pieces.push(std::mem::replace(&mut piece, empty()));
                    filled = 0;
                }
                filled += size;
                piece.cells.push(Cell { pane, series: series.clone(), version: version.clone(), summary });
            }
        }
        piece.reports = self.reports;
        pieces.push(piece);
        pieces
    }
}

/// How far the estimate stage has got, by which ingest paces itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Events before this are too late.
    pub sealed: Option<Millis>,
    /// The panes before this have been dropped.
    pub expired: Option<Millis>,
    /// Set while much is waiting for the frontier: partitions whose clocks are past this should pause.
    pub pause_after: Option<Millis>,
    /// The next offset of each partition whose summaries have been merged.
    pub offsets: Vec<(Feed, i32, i64)>,
    /// The topics that those offsets are of, where that is known.
    pub topic_ids: Vec<(Feed, u128)>,
}

mirror!(struct Progress as Progress { sealed, expired, pause_after, offsets, topic_ids });

impl Progress {
    /// The id of the topic that was last reported.
    pub fn topic_id(&self, feed: Feed) -> Option<u128> {
        self.topic_ids.iter().find(|(each, _)| *each == feed).map(|&(_, id)| id)
    }

    /// Each partition's next offset. There are none if they were read from another topic of that name.
    pub fn offsets_in(&self, feed: Feed, topic_id: Option<u128>) -> impl Iterator<Item = (i32, i64)> {
        let applies = may_be_same_topic(self.topic_id(feed), topic_id);
        let offsets = self.offsets.iter().filter(move |(each, ..)| applies && *each == feed);
        offsets.map(|&(_, partition, next)| (partition, next))
    }
}

/// Two topics of one name differ only if both ids are known. Old brokers and format 1 have none.
pub fn may_be_same_topic(one: Option<u128>, other: Option<u128>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}
