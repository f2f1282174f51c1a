//! Runs the ingest stage: reads a share of the input, and commits its summaries with its offsets.

use std::time::{Duration, Instant};

use rdkafka::Offset;

use super::batch::{Delivery, Record};
use super::control::Control;
use super::ends::EndWatch;
use super::member::{Assignment, Change, Member};
use super::pace::{Paused, Unread};
use super::rejects::Rejects;
use super::session::{Bounded, Context, persist};
use super::transaction::{Outgoing, Transactor};
use super::vitals::{Tally, Throttle};
use super::{now, resume};
use crate::engine::batch::Feed;
use crate::engine::ingest::IngestStage;
use crate::formats::event::{Decoded, EventReader, Purpose};
use crate::formats::wire::Wire;
use crate::model::time::Millis;

/// Records taken from librdkafka at once, and how long to wait for that many.
const BATCH: usize = 1_024;
const WAIT: Duration = Duration::from_millis(50);
/// The time between commits while records come, and while none do.
const BUSY: Duration = Duration::from_millis(500);
const QUIET: Duration = Duration::from_secs(1);
/// A message of summaries, counted as they are in memory. They are smaller on the wire.
const MESSAGE_BYTES: usize = 768 << 10;

/// Ingests one of a monitor's topics until the stop comes.
pub fn run(context: &Context, feed: Feed) -> anyhow::Result<()> {
    let names = &context.cluster.connection.names;
    let group = names.own(context.monitor(), feed.word());
    // The group fences an instance, so its transactional id only has to be its own.
    let id = format!("{group}.{}", uuid::Uuid::new_v4().simple());
    let input = &context.blueprint.monitor.input;
    let topic = input.audit_topic.as_ref().filter(|_| feed == Feed::Audits).unwrap_or(&input.topic);
    let route = Route { context, feed, topic, panes: &names.panes(context.monitor()), rejected: &names.rejected() };
    let mut unread = Unread::default();
    persist(feed.word(), &context.vitals, &context.stop, || route.session(&group, &id, &mut unread)).map(drop)
}

/// What is read, and where it goes.
#[derive(Clone, Copy)]
struct Route<'a> {
    context: &'a Context,
    feed: Feed,
    topic: &'a str,
    panes: &'a str,
    rejected: &'a str,
}

impl<'a> Route<'a> {
    fn session(self, group: &str, id: &str, unread: &mut Unread) -> anyhow::Result<()> {
        let Self { context, feed, topic, .. } = self;
        let ends = EndWatch::start(context.cluster.clone(), topic)?;
        let mut member = Bounded::new(Member::join(&context.cluster.connection, group, topic)?);
        let transactor = Bounded::new(Transactor::new(&context.cluster.connection, id, self.panes)?);
        let mut control = Bounded::new(Control::open(&context.cluster, context.monitor())?);
        let mut checkpoint = control.recorded.checkpoint(&context.setup);
        let mut share: Option<Share> = None;

        while !context.stop.is_signalled() {
            context.beat(feed.word());
            let waiting = unread.is_too_much(checkpoint.position);
            let change = member.poll(if share.is_none() || waiting { WAIT } else { Duration::ZERO })?;
            let changed = change.is_some();
            if let Some(change) = change {
                share = match change {
                    Change::Assigned(assignment) => self.take_up(&member, &mut control, assignment)?,
                    Change::Revoked => None,
                };
                let mut readings = context.vitals.lock();
                let pulse = readings.stage(feed.word());
                (pulse.ready, pulse.lag, pulse.paused) = (true, 0, 0);
                pulse.partitions = share.as_ref().map_or(0, |share| share.assignment.partitions.len());
            }
            if control.poll()? || changed {
                context.require_setup(control.recorded.setup.as_ref())?;
                checkpoint = control.recorded.checkpoint(&context.setup);
                share.iter_mut().for_each(|share| share.stage.follow(&checkpoint.progress));
            }
            let Some(share) = &mut share else { continue };
            if waiting {
                context.vitals.lock().stage(feed.word()).lag = share.stage.lag(&ends.latest());
                continue;
            }
            share.read(&mut member)?;
            if share.is_due() {
                share.commit(&transactor, &ends, unread)?;
            }
            share.paused.adjust(&member, topic, &share.stage)?;
        }
        share.map_or(Ok(()), |mut share| share.commit(&transactor, &ends, unread))
    }

    fn take_up(
        self,
        member: &Member,
        control: &mut Control,
        assignment: Assignment,
    ) -> anyhow::Result<Option<Share<'a>>> {
        let Self { context, feed, topic, .. } = self;
        tracing::info!(monitor = context.monitor(), topic, partitions = ?assignment.partitions, "assigned");
        if assignment.partitions.is_empty() {
            return Ok(member.inbox.assign(topic, []).map(|()| None)?);
        }
        let bookmarks = resume::bookmarks(context, member, control, feed, topic, &assignment.partitions)?;
        member
            .inbox
            .assign(topic, bookmarks.iter().map(|bookmark| (bookmark.partition, Offset::Offset(bookmark.next))))?;
        // A pause outlives the assignment in which it was made.
        rdkafka::consumer::Consumer::resume(member.inbox.consumer(), &resume::offsets(topic, 0, bookmarks.iter())?)?;

        let (blueprint, purpose) = (&context.blueprint, Purpose { timed: true, labelled: feed == Feed::Audits });
        Ok(Some(Share {
            route: self,
            assignment,
            stage: IngestStage::new(blueprint.clone(), feed, bookmarks, now()),
            wire: Wire::new(&blueprint.monitor.input, context.registry.clone())?,
            reader: EventReader::new(&blueprint.monitor, blueprint.heading.classes.clone(), purpose),
            rejects: Rejects::new(context.monitor(), topic, self.rejected),
            paused: Paused::default(),
            tally: Tally::default(),
            has_news: true,
            is_held_up: false,
            committed_at: Instant::now(),
        }))
    }
}

/// The partitions that this instance owns, and what it has read of them since its last commit.
struct Share<'a> {
    route: Route<'a>,
    assignment: Assignment,
    stage: IngestStage,
    wire: Wire,
    reader: EventReader,
    rejects: Rejects<'a>,
    paused: Paused,
    tally: Tally,
    has_news: bool,
    /// Whether nothing more will come until the estimate stage hears of what has been read.
    is_held_up: bool,
    committed_at: Instant,
}

impl Share<'_> {
    fn read(&mut self, member: &mut Member) -> anyhow::Result<()> {
        let wall = now();
        let delivered = member.inbox.drain(BATCH, WAIT, |delivery| {
            match delivery {
                Delivery::Record(record) if !self.paused.holds(record.partition) => self.take(&record, wall),
                Delivery::End { partition, next } if !self.paused.holds(partition) => {
                    self.stage.pass(partition, next, wall)
                }
                _ => {}
            }
            anyhow::Ok(())
        })?;
        self.has_news |= delivered > 0;
        self.is_held_up = delivered == 0 && self.has_news && self.paused.count() > 0;
        Ok(())
    }

    #[inline]
    fn take(&mut self, record: &Record, wall: Millis) {
        let (partition, offset) = (record.partition, record.offset);
        if !self.stage.expects(partition, offset) {
            return;
        }
        let (from, mut row, mut refused) = (self.route.context.setup.from, 0, None);
        let decoded = self.wire.decode(record, &mut self.reader, |decoded| {
            let counted = match decoded {
                Decoded::Event(event) if event.time >= from => self.stage.add((partition, offset, row), &event, wall),
                Decoded::Event(_) | Decoded::Filtered => return self.tally.filtered += 1,
                Decoded::Rejected(rejection) => Err(rejection),
            };
            row += 1;
            match counted {
                Ok(()) => self.tally.accepted += 1,
                Err(rejection) => {
                    self.tally.reject(rejection.reason, 1);
                    refused.get_or_insert(rejection);
                }
            }
        });
        if let Err(error) = decoded {
            static LOG: Throttle = Throttle::new();
            if LOG.admits() {
                tracing::warn!(monitor = self.route.context.monitor(), partition, %error, "waiting");
            }
            return self.paused.block(partition);
        }
        if let Some(rejection) = &refused {
            self.rejects.add(record, rejection);
        }
        self.stage.pass(partition, offset + 1, wall);
    }

    fn is_due(&mut self) -> bool {
        self.is_held_up
            || self.stage.is_full()
            || self.rejects.is_full()
            || self.committed_at.elapsed() >= if self.has_news { BUSY } else { QUIET }
    }

    fn commit(&mut self, transactor: &Transactor, ends: &EndWatch, unread: &mut Unread) -> anyhow::Result<()> {
        let Route { context, feed, topic, panes, .. } = self.route;
        (self.has_news, self.committed_at) = (false, Instant::now());
        let ends = ends.latest();
        let batch = self.stage.batch(&ends, now());
        let bytes = batch.bytes();
        let mut records = self.rejects.drain();
        for piece in batch.split(context.blueprint.shape, MESSAGE_BYTES) {
            records.push(Outgoing::own(panes, None, Some(piece.encode(context.setup.id))));
        }
        let offsets = resume::offsets(topic, context.setup.id, self.stage.bookmarks())?;
        transactor.commit(records, Some((offsets, self.assignment.generation.clone())))?;
        unread.wrote(transactor.written(), bytes);

        let mut readings = context.vitals.lock();
        let pulse = readings.stage(feed.word());
        pulse.tally.add(&std::mem::take(&mut self.tally));
        (pulse.lag, pulse.paused) = (self.stage.lag(&ends), self.paused.count());
        Ok(())
    }
}
