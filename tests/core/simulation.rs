//! The two stages joined in simulated time, as Kafka joins them.
//!
//! The input, the panes topic and the control topic are logs, and everything on them is in its stored form. A stage
//! keeps only what it has committed: a crash or a rebalance loses the rest, which is then read again.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crate::engine::batch::{Batch, Feed, Progress};
use crate::engine::estimate::{EstimateStage, Output};
use crate::engine::ingest::{Bookmark, Ends, IngestStage};
use crate::engine::plan::MonitorPlan;
use crate::kafka::snapshot::{LatestValues, Writer};
use crate::model::event::{Event, Truth};
use crate::model::record::{ShiftRecord, WindowRecord};
use crate::model::rejection::Reason;
use crate::model::time::{Millis, SECOND};
use crate::quantify::models::Models;
use crate::stored::Note;
use serde_json::Value;

use super::support::{classes, monitor, posteriors, reference};

/// An input record.
#[derive(Clone, Debug, Default)]
pub struct Logged {
    pub time: Millis,
    pub scores: Vec<f64>,
    pub segments: Vec<String>,
    pub version: String,
    pub truth: Option<(Vec<u16>, Option<f64>)>,
}

impl Logged {
    /// A two-class event.
    pub fn at(time: Millis) -> Self {
        Self { time, scores: vec![0.7, 0.3], ..Self::default() }
    }

    fn of(event: &Event) -> Self {
        Self {
            time: event.time.unwrap(),
            scores: event.scores.to_vec(),
            segments: event.segments.into(),
            version: event.version.into(),
            truth: event.truth.map(|truth| (truth.labels.into(), truth.weight)),
        }
    }

    pub fn event(&self) -> Event<'_> {
        Event {
            time: Some(self.time),
            scores: posteriors(&self.scores),
            segments: &self.segments,
            version: &self.version,
            truth: self.truth.as_ref().map(|(labels, weight)| Truth { labels, weight: *weight }),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub accepted: u64,
    pub rejected: u64,
}

#[derive(Clone, Default)]
struct Partition {
    log: Vec<Logged>,
    /// The instance that reads it.
    owner: usize,
    /// The group's offset, with its note.
    committed: Option<(i64, String)>,
}

pub struct Instance {
    pub stage: IngestStage,
    pub is_alive: bool,
    uncommitted: Tally,
}

pub struct Simulation {
    pub plan: Arc<MonitorPlan>,
    pub models: Arc<Models>,
    pub wall: Millis,
    pub setup_id: u64,

    partitions: Vec<Partition>,
    topic_id: u128,
    /// Records that the broker tells of in each partition, and never delivers.
    pub unread: Vec<i64>,
    pub broker_is_up: bool,
    /// At first there is one for each partition.
    pub instances: Vec<Instance>,
    /// The hash of each instance's settings, from its next start on.
    pub settings_hashes: BTreeMap<usize, u64>,
    /// What ingest has committed.
    pub tally: Tally,

    /// The panes topic from the stored state's position on, and how much of that the estimate stage has read.
    batches: Vec<Vec<u8>>,
    absorbed: usize,
    pub estimate: EstimateStage,
    writer: Writer,
    /// The state topic, compacted.
    pub stored: BTreeMap<String, Vec<u8>>,
    pub windows: Vec<Arc<WindowRecord>>,
    pub shifts: Vec<ShiftRecord>,

    /// The control topic: the progress that ingest has seen, and that on its way, with the wall time of its commit.
    progress: Progress,
    checkpoints: VecDeque<(Millis, Progress)>,
    pub control_delay: Millis,
}

impl Simulation {
    pub fn new(settings: &str, count: usize, partitions: usize, wall: Millis) -> Self {
        let monitor = monitor(settings);
        let classes = classes(count);
        let models = Arc::new(Models::fit(Some(reference(count)), &monitor, &classes).unwrap());
        Self::of(MonitorPlan::new(&monitor, classes).unwrap(), models, partitions, wall)
    }

    pub fn of(plan: MonitorPlan, models: Arc<Models>, partitions: usize, wall: Millis) -> Self {
        let plan = Arc::new(plan);
        let mut run = Self {
            estimate: EstimateStage::new(plan.clone(), models.clone(), true),
            plan,
            models,
            wall,
            setup_id: 1,
            partitions: Vec::new(),
            topic_id: 0,
            unread: Vec::new(),
            broker_is_up: true,
            instances: Vec::new(),
            settings_hashes: BTreeMap::new(),
            tally: Tally::default(),
            batches: Vec::new(),
            absorbed: 0,
            writer: Writer::default(),
            stored: BTreeMap::new(),
            windows: Vec::new(),
            shifts: Vec::new(),
            progress: Progress::default(),
            checkpoints: VecDeque::new(),
            control_delay: 0,
        };
        run.make_topic(partitions);
        run
    }

    // The input topic

    /// Deletes the topic, if there is one, and makes another of that name, with an instance for each partition.
    pub fn make_topic(&mut self, partitions: usize) {
        self.topic_id += (1 << 100) + 1;
        self.partitions = vec![Partition::default(); partitions];
        self.unread = vec![0; partitions];
        self.rebalance(partitions, |partition| partition);
    }

    pub fn partitions(&self) -> usize {
        self.partitions.len()
    }

    /// The records of every partition.
    pub fn records(&self) -> impl Iterator<Item = &Logged> {
        self.partitions.iter().flat_map(|partition| &partition.log)
    }

    pub fn append(&mut self, partition: usize, records: impl IntoIterator<Item = Logged>) {
        self.partitions[partition].log.extend(records);
    }

    /// Appends an event, and has its partition read to the end.
    pub fn offer(&mut self, partition: usize, event: &Event) -> Result<(), Reason> {
        self.read(partition, usize::MAX);
        self.append(partition, [Logged::of(event)]);
        self.read_next(partition).unwrap()
    }

    /// Two-class events at these times, all of which must be accepted.
    #[track_caller]
    pub fn send(&mut self, partition: usize, times: impl IntoIterator<Item = Millis>) {
        for time in times {
            self.offer(partition, &Logged::at(time).event()).unwrap();
        }
    }

    // Ingest

    pub fn bookmark(&self, partition: usize) -> &Bookmark {
        let mut bookmarks = self.instances[self.partitions[partition].owner].stage.bookmarks();
        bookmarks.find(|bookmark| bookmark.partition == partition as i32).unwrap()
    }

    pub fn is_paused(&self, partition: usize) -> bool {
        self.instances[self.partitions[partition].owner].stage.is_ahead(self.bookmark(partition))
    }

    /// Whether every record has been read, and that is committed.
    pub fn is_read(&self) -> bool {
        let committed = |partition: &Partition| partition.committed.as_ref().map_or(0, |(next, _)| *next);
        self.partitions.iter().all(|partition| committed(partition) == partition.log.len() as i64)
    }

    /// A partition's owner reads up to so many records, unless it has paused the partition.
    pub fn read(&mut self, partition: usize, most: usize) {
        if !self.is_paused(partition) {
            std::iter::from_fn(|| self.read_next(partition)).take(most).count();
        }
    }

    fn read_next(&mut self, partition: usize) -> Option<Result<(), Reason>> {
        let offset = self.bookmark(partition).next;
        let Partition { log, owner, .. } = &self.partitions[partition];
        let instance = Some(&mut self.instances[*owner]).filter(|instance| instance.is_alive)?;
        let outcome = instance.stage.add((partition as i32, offset, 0), &log.get(offset as usize)?.event(), self.wall);
        instance.stage.pass(partition as i32, offset + 1, self.wall);
        match outcome {
            Ok(()) => instance.uncommitted.accepted += 1,
            Err(_) => instance.uncommitted.rejected += 1,
        }
        Some(outcome.map_err(|rejection| rejection.reason))
    }

    /// The next so many records of a partition cannot be had.
    pub fn lose(&mut self, partition: usize, records: i64) {
        let next = self.bookmark(partition).next + records;
        self.instances[self.partitions[partition].owner].stage.lose(partition as i32, next);
    }

    /// An instance commits its summaries with its offsets.
    pub fn commit_ingest(&mut self, instance: usize) {
        let Instance { stage, is_alive: true, uncommitted } = &mut self.instances[instance] else { return };
        let ends =
            self.partitions.iter().zip(&self.unread).map(|(partition, unread)| partition.log.len() as i64 + unread);
        let ends = Ends { asked: self.wall, offsets: ends.map(|end| self.broker_is_up.then_some(end)).collect() };
        let pieces = stage.batch(&ends, self.wall).split(self.plan.shape, 8 << 10);
        self.batches.extend(pieces.iter().map(|piece| piece.encode(self.setup_id)));
        for bookmark in stage.bookmarks() {
            let note = bookmark.note(self.setup_id).encode();
            assert!(note.len() < 1_024, "{note}");
            self.partitions[bookmark.partition as usize].committed = Some((bookmark.next, note));
        }
        let tally = std::mem::take(uncommitted);
        self.tally.accepted += tally.accepted;
        self.tally.rejected += tally.rejected;
    }

    /// An instance loses its memory, and takes up its partitions at the group's offsets.
    pub fn crash_ingest(&mut self, instance: usize) {
        self.instances[instance] = self.start(instance);
    }

    /// The partitions get new owners, none of which has committed first.
    pub fn rebalance(&mut self, instances: usize, mut owner: impl FnMut(usize) -> usize) {
        for (number, partition) in self.partitions.iter_mut().enumerate() {
            partition.owner = owner(number);
        }
        self.instances = (0..instances).map(|instance| self.start(instance)).collect();
    }

    fn start(&self, instance: usize) -> Instance {
        let owned = self.partitions.iter().zip(0..).filter(|(partition, _)| partition.owner == instance);
        let bookmarks = owned.map(|(partition, number)| match &partition.committed {
            Some((next, note)) => Bookmark::from_note(number, *next, Note::decode(note).unwrap().unwrap()),
            None => Bookmark { partition: number, topic_id: Some(self.topic_id), ..Bookmark::default() },
        });
        let stage = IngestStage::new(self.plan.clone(), Feed::Events, bookmarks.collect(), self.wall);
        let mut stage = stage.with_settings_hash(self.settings_hashes.get(&instance).copied().unwrap_or(0));
        stage.follow(&self.progress);
        Instance { stage, is_alive: true, uncommitted: Tally::default() }
    }

    // Estimate

    /// The estimate stage merges up to so many records of the panes topic, and commits nothing.
    pub fn absorb(&mut self, most: usize) {
        for record in self.batches[self.absorbed..].iter().take(most) {
            self.estimate.absorb(Batch::decode(record).unwrap().1);
            self.absorbed += 1;
        }
    }

    /// The estimate stage takes a step, and commits it. Returns whether more windows are ready.
    pub fn step(&mut self) -> bool {
        let Output { windows, shifts, more, .. } = self.estimate.advance(7, true, self.wall);
        self.windows.extend(windows);
        self.shifts.extend(shifts);
        for (key, value) in self.writer.write(self.estimate.changes(), self.setup_id, 0) {
            match value {
                Some(value) => self.stored.insert(key, value),
                None => self.stored.remove(&key),
            };
        }
        self.batches.drain(..std::mem::take(&mut self.absorbed));
        self.checkpoints.push_back((self.wall, self.estimate.progress()));
        self.deliver_checkpoints();
        more
    }

    fn deliver_checkpoints(&mut self) {
        while self.checkpoints.front().is_some_and(|(at, _)| at + self.control_delay <= self.wall) {
            self.progress = self.checkpoints.pop_front().unwrap().1;
        }
        for instance in &mut self.instances {
            instance.stage.follow(&self.progress);
        }
    }

    /// The estimate stage dies in the midst of a step: it has merged what there is and made records, and its
    /// transaction is aborted. It restores what it had stored.
    pub fn crash(&mut self) {
        self.absorb(usize::MAX);
        self.estimate.advance(7, true, self.wall);
        self.absorbed = 0;

        let mut loaded = LatestValues::default();
        for (key, value) in &self.stored {
            loaded.take(key.as_bytes(), Some(value));
        }
        let mut entries = Vec::new();
        if let Some(restored) = loaded.restore("state", self.setup_id).unwrap() {
            self.writer = restored.writer;
            entries = restored.entries;
        }
        self.estimate = EstimateStage::restore(self.plan.clone(), self.models.clone(), entries, self.wall).unwrap();
    }

    // Both

    /// One instance commits, and the estimate stage catches up.
    pub fn commit(&mut self, instance: usize) {
        self.commit_ingest(instance);
        self.absorb(usize::MAX);
        while self.step() {}
    }

    /// Lets wall time pass. Each second, every instance reads what there is and commits.
    pub fn wait(&mut self, seconds: usize) {
        for _ in 0..seconds {
            self.tick(SECOND);
        }
    }

    pub fn tick(&mut self, time: Millis) {
        self.wall += time;
        for partition in 0..self.partitions.len() {
            self.read(partition, usize::MAX);
        }
        for instance in 0..self.instances.len() {
            self.commit(instance);
        }
    }

    // The results

    /// The start, revision and events of every record so far.
    pub fn published(&self) -> Vec<(Millis, u32, u64)> {
        self.windows.iter().map(|record| (record.span.unwrap().0, record.revision, record.events)).collect()
    }

    /// The last revision of each key. Each key's revisions must count up from 0, and never lose events.
    pub fn latest_records(&self) -> BTreeMap<String, &WindowRecord> {
        let mut latest: BTreeMap<String, &WindowRecord> = BTreeMap::new();
        for record in &self.windows {
            let last = latest.insert(record.key(), record);
            assert_eq!(record.revision, last.map_or(0, |last| last.revision + 1), "{}", record.key());
            assert!(record.events >= last.map_or(0, |last| last.events), "{} has lost events", record.key());
        }
        latest
    }

    /// The same as JSON, without the revision's number.
    pub fn latest(&self) -> BTreeMap<String, Value> {
        let as_json = |(key, record): (String, &WindowRecord)| {
            let mut json = serde_json::to_value(record).unwrap();
            json["revision"].take();
            (key, json)
        };
        self.latest_records().into_iter().map(as_json).collect()
    }
}
