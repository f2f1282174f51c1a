//! The instance that estimates a monitor: what it reads, when it steps, and what it commits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::bail;
use rdkafka::{Offset, TopicPartitionList};

use super::restore::{RestoredStage, restore};
use crate::engine::batch::Batch;
use crate::engine::estimate::{EstimateStage, Output};
use crate::formats::envelope::Envelope;
use crate::kafka::client::batch::{Delivery, Record};
use crate::kafka::client::deadline::TimedClose;
use crate::kafka::client::member::{Assignment, Member};
use crate::kafka::client::transaction::{Outgoing, Transactor};
use crate::kafka::session::Context;
use crate::kafka::state::control::Checkpoint;
use crate::kafka::state::fatal::Fatal;
use crate::kafka::state::snapshot::Writer;
use crate::kafka::wall_clock::now;
use crate::quantify::models::Models;
use crate::stored::Unreadable;

/// Batches taken from librdkafka at once, and how long to wait for that many.
const BATCHES: usize = 16;
const WAIT: Duration = Duration::from_millis(50);
/// The least time between steps, which keeps a backlog from rewriting the open panes for every batch.
const STEP: Duration = Duration::from_millis(200);
/// The least time between rounds of revisions, which a trickle of late events would keep going.
const REVISE: Duration = Duration::from_secs(1);
/// State is committed at least this often, and after this many bytes of summaries.
const SAVE: Duration = Duration::from_secs(30);
const SAVE_BYTES: usize = 32 << 20;
/// Ingest is told of progress after this many bytes.
const REPORT_BYTES: usize = 1 << 20;
/// Classes' worth of window records in one transaction.
const RECORD_CLASSES: usize = 8_192;
/// How long a stop waits for the last summaries of this instance.
const HANDOVER: Duration = Duration::from_secs(3);

pub struct Owner<'a> {
    context: &'a Context,
    assignment: Assignment,
    transactor: TimedClose<Transactor>,
    stage: EstimateStage,
    models: Arc<Models>,
    writer: Writer,
    panes: String,
    /// The next offset of the panes topic, and the one that the stored state stands at.
    position: i64,
    saved_position: i64,
    checkpoint: Checkpoint,
    /// Of the summaries merged since state was last committed, and since the last checkpoint.
    unsaved_bytes: usize,
    unreported_bytes: usize,
    /// Whether events have been lost since state was last committed.
    has_lost_events: bool,
    /// Whether windows were left over from the last step.
    is_behind: bool,
    stepped_at: Instant,
    revised_at: Instant,
    saved_at: Instant,
}

impl<'a> Owner<'a> {
    /// Fences the last owner, and carries on from its last commit.
    pub fn take_over(context: &'a Context, transactional_id: &str, assignment: Assignment) -> anyhow::Result<Self> {
        let began = Instant::now();
        let transactor = TimedClose::new(Transactor::new(&context.cluster.connection, transactional_id, "")?);
        let models = context.models.lock().clone();
        let RestoredStage { stage, writer, checkpoint, position } = restore(context, models.clone())?;
        let mut owner = Self {
            context,
            assignment,
            transactor,
            stage,
            models,
            writer,
            panes: context.names().panes(context.monitor()),
            position,
            saved_position: position,
            checkpoint,
            unsaved_bytes: 0,
            unreported_bytes: 0,
            has_lost_events: false,
            is_behind: false,
            stepped_at: began,
            revised_at: began,
            saved_at: began,
        };
        // Ingest waits to hear that the deleted start of the panes topic has been passed.
        if owner.position > owner.checkpoint.position {
            owner.save(Output::default())?;
        }
        Ok(owner)
    }

    pub fn position(&self) -> i64 {
        self.position
    }

    /// Merges the batches that have come, unless windows are waiting to be published, and steps if it is time.
    pub fn work(&mut self, member: &mut Member) -> anyhow::Result<()> {
        if !self.is_behind {
            self.read(member)?;
        }
        if self.is_behind || self.stepped_at.elapsed() >= STEP {
            self.step()?;
        }
        if self.unreported_bytes >= REPORT_BYTES {
            self.commit(None)?;
        }
        Ok(())
    }

    /// Merges the last summaries of this instance and saves the state, which then outlasts the panes topic.
    pub fn finish(&mut self, member: &mut Member) -> anyhow::Result<()> {
        let began = Instant::now();
        while !self.context.handover.is_complete(self.position) && began.elapsed() < HANDOVER {
            self.read(member)?;
        }
        self.save(Output::default())
    }

    fn read(&mut self, member: &mut Member) -> anyhow::Result<()> {
        member.inbox.drain(BATCHES, WAIT, |delivery| match delivery {
            Delivery::Record(record) if record.offset >= self.position => self.merge(&record),
            Delivery::Record(_) | Delivery::End { .. } => Ok(()),
            Delivery::Unreadable(batch) => bail!("the topic {}: {batch}", self.panes),
        })?;
        Ok(())
    }

    fn merge(&mut self, record: &Record) -> anyhow::Result<()> {
        let unreadable = |why| Fatal::unreadable(&self.panes, record.offset, why);
        let (setup_id, batch) = Batch::decode(record.payload().unwrap_or_default()).map_err(unreadable)?;
        if setup_id == self.context.setup.id {
            if !batch.cells.iter().all(|cell| cell.summary.fits(self.context.plan.shape)) {
                bail!(unreadable(Unreadable::Corrupt));
            }
            self.unsaved_bytes += batch.bytes();
            self.unreported_bytes += batch.bytes();
            self.has_lost_events |= self.stage.absorb(batch) > 0;
        }
        self.position = record.offset + 1;
        Ok(())
    }

    fn step(&mut self) -> anyhow::Result<()> {
        let models = self.context.models.lock().clone();
        if !Arc::ptr_eq(&models, &self.models) {
            self.stage.use_models(models.clone());
            self.models = models;
        }
        let revises = self.is_behind || self.revised_at.elapsed() >= REVISE || self.unsaved_bytes >= REPORT_BYTES;
        let limit = (RECORD_CLASSES / self.context.plan.shape.width()).max(2);
        let output = self.stage.advance(limit, revises, now());
        self.is_behind = output.more;
        self.stepped_at = Instant::now();

        let has_news =
            output.tracked || !output.windows.is_empty() || !output.shifts.is_empty() || self.has_lost_events;
        let saves = has_news || self.unsaved_bytes >= SAVE_BYTES || self.saved_at.elapsed() >= SAVE;
        if saves {
            self.save(output)?;
        } else if self.has_pace_changed() {
            self.commit(None)?;
        }
        if saves || revises {
            self.show_board();
        }
        if revises {
            self.revised_at = Instant::now();
        }
        Ok(())
    }

    /// Whether ingest would act on a new checkpoint.
    fn has_pace_changed(&self) -> bool {
        let progress = self.stage.progress();
        let told = &self.checkpoint.progress;
        progress.sealed != told.sealed || progress.pause_after != told.pause_after
    }

    fn show_board(&self) {
        let board = Arc::new(self.stage.board(now()));
        let mut readings = self.context.vitals.lock();
        if board.unpublished_events == 0 {
            readings.unpublished_since = None;
        } else {
            readings.unpublished_since.get_or_insert_with(Instant::now);
        }
        readings.board = Some(board);
    }

    /// Commits an output together with the changed state.
    fn save(&mut self, output: Output) -> anyhow::Result<()> {
        let vitals = &self.context.vitals;
        let publishes = !output.windows.is_empty();
        if publishes {
            vitals.lock().unpublished_since.get_or_insert_with(Instant::now);
        }
        self.saved_position = self.position;
        self.saved_at = Instant::now();
        self.unsaved_bytes = 0;
        self.has_lost_events = false;
        self.commit(Some(&output))?;

        let monitor = self.context.monitor();
        for shift in &output.shifts {
            tracing::info!(monitor, id = shift.id(), state = %shift.shift.state, kind = %shift.shift.kind(), "shift");
        }
        if publishes {
            let mut readings = vitals.lock();
            readings.windows_published += output.windows.len() as u64;
            readings.unpublished_since = None;
        }
        Ok(())
    }

    /// Commits a checkpoint for ingest, and with an output also its records and the changed state.
    fn commit(&mut self, output: Option<&Output>) -> anyhow::Result<()> {
        let names = self.context.names();
        let trend = names.trend();
        let shifts = names.shifts();
        let state = names.state(self.context.monitor());
        let control = names.control(self.context.monitor());

        let mut records = Vec::new();
        if let Some(output) = output {
            for window in &output.windows {
                records.push(Outgoing::result(&trend, window.key(), &**window)?);
            }
            for shift in &output.shifts {
                records.push(Outgoing::result(&shifts, shift.id(), shift)?);
            }
        }
        let setup_id = self.context.setup.id;
        let has_state = self.checkpoint.has_state || output.is_some();
        self.checkpoint = Checkpoint { setup_id, position: self.position, progress: self.stage.progress(), has_state };
        self.unreported_bytes = 0;
        records.push(self.checkpoint.record(&control));

        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(&self.panes, 0, Offset::Offset(self.saved_position))?;
        let offsets = Some((offsets, self.assignment.generation.clone()));
        if output.is_none() {
            return self.transactor.commit(records, offsets);
        }
        let changes = self.writer.write(self.stage.changes(), setup_id, self.position);
        let changes = changes.map(|(key, value)| Outgoing::own(&state, Some(&key), value));
        self.transactor.commit(records.into_iter().chain(changes), offsets)
    }
}
