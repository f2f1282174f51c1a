//! The partitions that this instance owns, and what it has read of them since its last commit.

use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::Consumer;

use super::outbox::Outbox;
use super::pace::Paused;
use super::rejects::Rejects;
use super::resume::{Resumption, resume};
use super::route::Route;
use super::stall::Stalls;
use super::watch::TopicWatch;
use crate::engine::batch::{Feed, Progress};
use crate::engine::ingest::{Ends, IngestStage};
use crate::formats::event::{Decoded, EventReader, Purpose};
use crate::formats::wire::Wire;
use crate::kafka::client::batch::{Delivery, Record, UnreadableBatch};
use crate::kafka::client::member::{Assignment, Member};
use crate::kafka::client::unreadable::end_of_batch;
use crate::kafka::session::positions;
use crate::kafka::session::vitals::Tally;
use crate::kafka::state::control::Control;
use crate::kafka::throttle::Throttle;
use crate::kafka::wall_clock::now;
use crate::model::settings::Input;
use crate::model::time::Millis;

/// Records taken from librdkafka at once, and how long to wait for that many.
const BATCH: usize = 1_024;
const WAIT: Duration = Duration::from_millis(50);
/// The time between commits while records come, and while none do.
const BUSY: Duration = Duration::from_millis(500);
const QUIET: Duration = Duration::from_secs(1);

pub struct Share<'a> {
    route: &'a Route<'a>,
    watch: &'a TopicWatch,
    assignment: Assignment,
    stage: IngestStage,
    wire: Wire,
    reader: EventReader,
    rejects: Rejects<'a>,
    paused: Paused,
    stalls: Stalls,
    /// Whether the last read left records behind, which may keep other partitions from being fetched.
    is_saturated: bool,
    tally: Tally,
    has_news: bool,
    /// Whether nothing more will come until the estimate stage hears of what has been read.
    is_held_up: bool,
    committed_at: Instant,
}

impl<'a> Share<'a> {
    /// Starts reading the assigned partitions. `None` if there are none.
    pub fn take_up(
        route: &'a Route<'a>,
        member: &Member,
        control: &mut Control,
        watch: &'a TopicWatch,
        assignment: Assignment,
    ) -> anyhow::Result<Option<Self>> {
        let Route { context, feed, topic, .. } = *route;
        tracing::info!(monitor = context.monitor(), topic, partitions = ?assignment.partitions, "assigned");
        if assignment.partitions.is_empty() {
            member.inbox.assign(topic, [])?;
            return Ok(None);
        }
        let Resumption { bookmarks, losses, tally } =
            resume(route, member, control, watch.topic_id(), &assignment.partitions)?;
        let plan = &context.plan;
        let mut stage =
            IngestStage::new(plan.clone(), feed, bookmarks, now()).with_settings_hash(context.vitals.settings_hash);
        for (partition, next) in losses {
            stage.lose(partition, next);
        }
        let starts = stage.bookmarks().map(|bookmark| (bookmark.partition, Offset::Offset(bookmark.next)));
        member.inbox.assign(topic, starts)?;
        // A pause outlives the assignment in which it was made.
        member.inbox.consumer().resume(&member.inbox.consumer().assignment()?)?;

        // The registry's subject comes from the topic's name.
        let input = Input { topic: topic.into(), ..plan.monitor.input.clone() };
        let purpose = Purpose { timed: true, labelled: feed == Feed::Audits };
        Ok(Some(Self {
            route,
            watch,
            assignment,
            stage,
            wire: Wire::new(&input, context.registry.clone())?,
            reader: EventReader::new(&plan.monitor, plan.heading.classes.clone(), purpose),
            rejects: Rejects::new(route),
            paused: Paused::default(),
            stalls: Stalls::new(context.vitals.lock().stage(route.stage()).stalls),
            is_saturated: false,
            tally,
            has_news: true,
            is_held_up: false,
            committed_at: Instant::now(),
        }))
    }

    pub fn partitions(&self) -> usize {
        self.assignment.partitions.len()
    }

    pub fn follow(&mut self, progress: &Progress) {
        self.stage.follow(progress);
    }

    pub fn show_lag(&self) {
        let lag = self.stage.lag(&self.watch.ends());
        self.route.context.vitals.lock().stage(self.route.stage()).lag = lag;
    }

    /// Reads what has come, commits if it is time, and pauses the partitions that must wait.
    pub fn work(&mut self, member: &mut Member, outbox: &mut Outbox) -> anyhow::Result<()> {
        self.read(member)?;
        if self.is_due() {
            self.commit(outbox)?;
            self.require_deliveries(&self.watch.ends())?;
        }
        self.paused.adjust(member, self.route.topic, &self.stage)
    }

    fn read(&mut self, member: &mut Member) -> anyhow::Result<()> {
        let wall = now();
        let delivered = member.inbox.drain(BATCH, WAIT, |delivery| {
            if self.paused.holds(delivery.partition()) {
                return Ok(());
            }
            match delivery {
                Delivery::Record(record) => self.take(&record, wall),
                Delivery::End { partition, next } => self.stage.pass(partition, next, wall),
                Delivery::Unreadable(batch) => self.skip(batch)?,
            }
            anyhow::Ok(())
        })?;
        self.has_news |= delivered > 0;
        self.is_saturated = delivered == BATCH;
        self.is_held_up = delivered == 0 && self.has_news && self.paused.count() > 0;
        Ok(())
    }

    #[inline]
    fn take(&mut self, record: &Record, wall: Millis) {
        let Record { partition, offset, .. } = *record;
        if !self.stage.expects(partition, offset) {
            return;
        }
        let from = self.route.context.setup.from;
        let mut row = 0;
        let mut refused = None;
        let decoded = self.wire.decode(record, &mut self.reader, |decoded| {
            let counted = match decoded {
                Decoded::Event(event) if event.time >= from => self.stage.add((partition, offset, row), &event, wall),
                Decoded::Event(_) | Decoded::Filtered => {
                    self.tally.filtered += 1;
                    return;
                }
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
            self.paused.block(partition);
            return;
        }
        if let Some(rejection) = &refused {
            self.rejects.add(record, rejection);
        }
        self.stage.pass(partition, offset + 1, wall);
    }

    /// Gives up the records of a batch that cannot be read.
    #[cold]
    fn skip(&mut self, batch: UnreadableBatch) -> anyhow::Result<()> {
        let Route { context, topic, .. } = *self.route;
        let partition = batch.partition;
        let Some(bookmark) = self.stage.bookmarks().find(|bookmark| bookmark.partition == partition) else {
            return Ok(());
        };
        let lost = bookmark.next.max(batch.offset)..end_of_batch(&context.cluster, topic, partition, batch.offset)?;
        if !lost.is_empty() {
            self.tally.skipped += (lost.end - lost.start) as u64;
            self.stage.lose(partition, lost.end);
            self.rejects.add_unreadable(batch, lost);
        }
        self.paused.refetch(partition);
        Ok(())
    }

    /// Fails if a partition has long had records waiting, and delivered none.
    fn require_deliveries(&mut self, ends: &Ends) -> anyhow::Result<()> {
        let marks = self.stage.bookmarks().map(|bookmark| (bookmark.partition, bookmark.next));
        let waiting = marks.filter(|&(partition, next)| {
            let end = ends.offsets.get(partition as usize).copied().flatten();
            end > Some(next) && !self.paused.holds(partition) && !self.is_saturated
        });
        let Some(partition) = self.stalls.check(waiting) else { return Ok(()) };
        self.route.context.vitals.lock().stage(self.route.stage()).stalls += 1;
        anyhow::bail!("partition {partition} of {} has records waiting, and delivers none", self.route.topic)
    }

    fn is_due(&mut self) -> bool {
        let interval = if self.has_news { BUSY } else { QUIET };
        self.is_held_up || self.stage.is_full() || self.rejects.is_full() || self.committed_at.elapsed() >= interval
    }

    pub fn commit(&mut self, outbox: &mut Outbox) -> anyhow::Result<()> {
        let context = self.route.context;
        // librdkafka follows a name to a new topic, and goes on there from the old offsets.
        if std::mem::take(&mut self.has_news) {
            self.watch.confirm()?;
        }
        self.committed_at = Instant::now();
        let ends = self.watch.ends();
        let batch = self.stage.batch(&ends, now());
        let offsets = positions::to_commit(self.route.topic, context.setup.id, self.stage.bookmarks())?;
        outbox.commit(batch, self.rejects.drain(), Some((offsets, self.assignment.generation.clone())))?;

        let mut readings = context.vitals.lock();
        let status = readings.stage(self.route.stage());
        status.tally.add(&std::mem::take(&mut self.tally));
        status.lag = self.stage.lag(&ends);
        status.paused = self.paused.count();
        Ok(())
    }
}
