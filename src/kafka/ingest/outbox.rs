//! Writes an ingest stage's batches to the panes topic.

use super::pace::Unread;
use super::route::Route;
use crate::engine::batch::Batch;
use crate::engine::ingest::{Ends, IngestStage};
use crate::kafka::client::deadline::TimedClose;
use crate::kafka::client::transaction::{Offsets, Outgoing, Transactor};
use crate::kafka::session::handover::HandoverGuard;
use crate::kafka::wall_clock::now;

/// A message of summaries, counted as they are in memory. They are smaller on the wire.
const MESSAGE_BYTES: usize = 768 << 10;

pub struct Outbox<'a> {
    route: &'a Route<'a>,
    /// It comes before the transactor, so that the estimate stage does not wait for that to close.
    handover: HandoverGuard<'a>,
    transactor: TimedClose<Transactor>,
    pub unread: &'a mut Unread,
}

impl<'a> Outbox<'a> {
    pub fn new(route: &'a Route<'a>, transactional_id: &str, unread: &'a mut Unread) -> anyhow::Result<Self> {
        let context = route.context;
        let transactor = Transactor::new(&context.cluster.connection, transactional_id, &route.panes)?;
        Ok(Self { route, handover: context.handover.writer(), transactor: TimedClose::new(transactor), unread })
    }

    /// Commits a batch together with other records and the offsets that it covers.
    pub fn commit(&mut self, batch: Batch, others: Vec<Outgoing>, offsets: Option<Offsets>) -> anyhow::Result<()> {
        let context = self.route.context;
        let bytes = batch.bytes();
        let mut records = others;
        for piece in batch.split(context.plan.shape, MESSAGE_BYTES) {
            records.push(Outgoing::own(&self.route.panes, None, Some(piece.encode(context.setup.id))));
        }
        self.transactor.commit(records, offsets)?;
        self.unread.wrote(self.transactor.written(), bytes);
        self.handover.wrote(self.transactor.written());
        Ok(())
    }

    /// Commits a batch that has only the hash of this instance's settings, which any rebalance could put to use.
    pub fn announce_settings(&mut self) -> anyhow::Result<()> {
        let context = self.route.context;
        let stage = IngestStage::new(context.plan.clone(), self.route.feed, Vec::new(), now());
        let batch = stage.with_settings_hash(context.vitals.settings_hash).batch(&Ends::default(), now());
        self.commit(batch, Vec::new(), None)
    }
}
