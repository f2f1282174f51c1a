//! Runs the estimate stage on the one instance that owns the panes topic: restores its state, then
//! commits records, changed state and its position together.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::{Offset, TopicPartitionList};

use super::batch::Delivery;
use super::cluster::Edge;
use super::control::{Checkpoint, Control};
use super::member::{Assignment, Change, Member};
use super::now;
use super::reader::Reader;
use super::session::{Bounded, Context, Fatal, persist};
use super::snapshot::{Loaded, Restored, Writer};
use super::transaction::{Outgoing, Transactor};
use crate::engine::batch::Batch;
use crate::engine::estimate::{EstimateStage, Output};
use crate::formats::wire::Envelope;
use crate::model::event::Reason;
use crate::quantify::models::Models;
use crate::stored::Unreadable;

pub const STAGE: &str = "estimate";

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

/// Takes part in estimating a monitor until the stop comes.
pub fn run(context: &Context) -> anyhow::Result<()> {
    let attempt = || {
        let outcome = session(context);
        context.vitals.lock().board = None;
        outcome
    };
    persist(STAGE, &context.vitals, &context.stop, attempt).map(drop)
}

fn session(context: &Context) -> anyhow::Result<()> {
    let names = &context.cluster.connection.names;
    let (group, panes) = (names.own(context.monitor(), STAGE), names.panes(context.monitor()));
    let mut member = Bounded::new(Member::join(&context.cluster.connection, &group, &panes)?);
    let mut owner: Option<Owner> = None;
    while !context.stop.is_signalled() {
        context.beat(STAGE);
        if let Some(change) = member.poll(if owner.is_some() { Duration::ZERO } else { 2 * WAIT })? {
            (owner, context.vitals.lock().board) = (None, None);
            if let Change::Assigned(assignment) = change {
                if assignment.partitions.contains(&0) {
                    owner = Some(Owner::restore(context, &group, assignment)?);
                }
                member.inbox.assign(&panes, owner.iter().map(|owner| (0, Offset::Offset(owner.position))))?;
                context.vitals.lock().stage(STAGE).ready = true;
            }
        }
        if let Some(owner) = &mut owner {
            owner.read(&mut member)?;
            owner.step()?;
        }
    }
    owner.map_or(Ok(()), |mut owner| owner.commit(Some(Output::default())))
}

struct Owner<'a> {
    context: &'a Context,
    assignment: Assignment,
    transactor: Bounded<Transactor>,
    stage: EstimateStage,
    models: Arc<Models>,
    writer: Writer,
    panes: String,
    /// The next offset of the panes topic, and the one that the stored state stands at.
    position: i64,
    saved_position: i64,
    checkpoint: Checkpoint,
    /// Since state was last committed.
    unsaved_bytes: usize,
    unreported_bytes: usize,
    too_late: u64,
    /// Whether windows were left over from the last step.
    behind: bool,
    stepped_at: Instant,
    revised_at: Instant,
    saved_at: Instant,
}

impl<'a> Owner<'a> {
    /// Fences the last owner first, so that the end of the state topic is final when it is read.
    fn restore(context: &'a Context, id: &str, assignment: Assignment) -> anyhow::Result<Self> {
        let (cluster, monitor, began) = (&context.cluster, context.monitor(), Instant::now());
        let (topic, panes) = (cluster.connection.names.state(monitor), cluster.connection.names.panes(monitor));
        let transactor = Bounded::new(Transactor::new(&cluster.connection, id, "")?);
        let recorded = Bounded::new(Control::open(cluster, monitor)?).recorded.clone();
        context.require_setup(recorded.setup.as_ref())?;
        let checkpoint = recorded.checkpoint(&context.setup);

        let mut loaded = Loaded::default();
        Bounded::new(Reader::whole(cluster, &topic)?).catch_up(cluster, |record| {
            context.beat(STAGE);
            loaded.take(record.key().unwrap_or_default(), record.payload());
            anyhow::ensure!(!context.stop.is_signalled(), "stopped while restoring");
            Ok(())
        })?;
        let Restored { entries, position, writer } = match loaded.restore(&topic, context.setup.id)? {
            Some(restored) => restored,
            None if checkpoint.has_state => {
                return Err(Fatal::new(format!("the topic {topic} has lost its state")).into());
            }
            None => {
                Restored { entries: Vec::new(), position: context.setup.first_pane_offset, writer: Writer::default() }
            }
        };
        if !(cluster.offsets(&panes, Edge::Start)?[0]..=cluster.offsets(&panes, Edge::End)?[0]).contains(&position) {
            return Err(Fatal::new(format!("summaries were deleted from {panes} before they were read")).into());
        }

        let (models, count) = (context.models.lock().clone(), entries.len());
        let stage = EstimateStage::restore(context.blueprint.clone(), models.clone(), entries, now());
        let stage =
            stage.ok_or_else(|| Fatal::new(format!("the state in {topic} does not fit the monitor's classes")))?;
        tracing::info!(monitor, entries = count, seconds = began.elapsed().as_secs_f32(), "estimating");
        Ok(Self {
            context,
            assignment,
            transactor,
            stage,
            models,
            writer,
            panes,
            position,
            saved_position: position,
            checkpoint,
            unsaved_bytes: 0,
            unreported_bytes: 0,
            too_late: 0,
            behind: false,
            stepped_at: began,
            revised_at: began,
            saved_at: began,
        })
    }

    /// Merges the batches that have come, unless windows are waiting to be published.
    fn read(&mut self, member: &mut Member) -> anyhow::Result<()> {
        if self.behind {
            return Ok(());
        }
        let mut merge = |delivery: Delivery| {
            let Delivery::Record(record) = delivery else { return Ok(()) };
            let shape = self.context.blueprint.shape;
            let read = Batch::decode(record.payload().unwrap_or_default());
            let (setup_id, batch) = read.map_err(|why| Fatal::unreadable(&self.panes, record.offset, why))?;
            if setup_id == self.context.setup.id && record.offset >= self.position {
                if !batch.cells.iter().all(|cell| cell.summary.fits(shape)) {
                    return Err(Fatal::unreadable(&self.panes, record.offset, Unreadable::Corrupt).into());
                }
                self.unsaved_bytes += batch.bytes();
                self.unreported_bytes += batch.bytes();
                self.too_late += self.stage.absorb(batch);
            }
            self.position = self.position.max(record.offset + 1);
            anyhow::Ok(())
        };
        member.inbox.drain(16, WAIT, &mut merge).map(drop)
    }

    fn step(&mut self) -> anyhow::Result<()> {
        if self.behind || self.stepped_at.elapsed() >= STEP {
            let models = self.context.models.lock().clone();
            if !Arc::ptr_eq(&models, &self.models) {
                self.stage.use_models(models.clone());
                self.models = models;
            }
            let revisions = self.behind || self.revised_at.elapsed() >= REVISE || self.unsaved_bytes >= REPORT_BYTES;
            let limit = (RECORD_CLASSES / self.context.blueprint.shape.width()).max(2);
            let output = self.stage.advance(limit, revisions, now());
            (self.behind, self.stepped_at) = (output.more, Instant::now());

            let news = output.tracked || !output.windows.is_empty() || !output.shifts.is_empty() || self.too_late > 0;
            let save = news || self.unsaved_bytes >= SAVE_BYTES || self.saved_at.elapsed() >= SAVE;
            let progress = self.stage.progress();
            if save
                || (progress.sealed, progress.pause_after)
                    != (self.checkpoint.progress.sealed, self.checkpoint.progress.pause_after)
            {
                self.commit(save.then_some(output))?;
            }
            if save || revisions {
                let board = Arc::new(self.stage.board(now()));
                self.context.vitals.lock().board = Some(board);
            }
            if revisions {
                self.revised_at = Instant::now();
            }
        }
        if self.unreported_bytes >= REPORT_BYTES { self.commit(None) } else { Ok(()) }
    }

    /// Commits a checkpoint for ingest, and with an output also its records and the changed state.
    fn commit(&mut self, output: Option<Output>) -> anyhow::Result<()> {
        let (names, monitor, setup_id) =
            (&self.context.cluster.connection.names, self.context.monitor(), self.context.setup.id);
        let (trend, shifts, state, control) =
            (names.trend(), names.shifts(), names.state(monitor), names.control(monitor));
        let mut records = Vec::new();
        if let Some(output) = &output {
            for window in &output.windows {
                records.push(Outgoing::result(&trend, window.key(), &**window)?);
            }
            for shift in &output.shifts {
                records.push(Outgoing::result(&shifts, shift.id(), shift)?);
            }

            (self.saved_position, self.unsaved_bytes, self.saved_at) = (self.position, 0, Instant::now());
        }
        let has_state = self.checkpoint.has_state || output.is_some();
        self.checkpoint = Checkpoint { setup_id, position: self.position, progress: self.stage.progress(), has_state };
        self.unreported_bytes = 0;
        records.push(self.checkpoint.record(&control));

        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(&self.panes, 0, Offset::Offset(self.saved_position))?;
        let changes = output.as_ref().map(|_| self.writer.write(self.stage.changes(), setup_id, self.position));
        let changes = changes.into_iter().flatten().map(|(key, value)| Outgoing::own(&state, Some(&key), value));
        self.transactor
            .commit(records.into_iter().chain(changes), Some((offsets, self.assignment.generation.clone())))?;

        if let Some(output) = output {
            for shift in &output.shifts {
                tracing::info!(monitor, id = shift.id(), state = %shift.shift.state, kind = %shift.shift.kind(), "shift");
            }
            let mut readings = self.context.vitals.lock();
            readings.windows_published += output.windows.len() as u64;
            readings.stage(STAGE).tally.reject(Reason::TooLate, std::mem::take(&mut self.too_late));
        }
        Ok(())
    }
}
