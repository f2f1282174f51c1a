//! The two stages joined in simulated time, with everything between them passing through its stored form.

use std::collections::BTreeMap;
use std::sync::Arc;

use priorwatch::engine::batch::{Batch, Feed};
use priorwatch::engine::blueprint::Blueprint;
use priorwatch::engine::estimate::EstimateStage;
use priorwatch::engine::ingest::{Bookmark, Ends, IngestStage};
use priorwatch::kafka::snapshot::{Loaded, Writer};
use priorwatch::model::event::{Event, Reason};
use priorwatch::model::record::{ShiftRecord, WindowRecord};
use priorwatch::model::time::{Millis, SECOND};
use priorwatch::quantify::models::Models;
use serde_json::Value;

use crate::support::{classes, monitor, reference};

pub struct Simulation {
    pub blueprint: Arc<Blueprint>,
    pub models: Arc<Models>,
    /// One instance for each partition.
    pub ingest: Vec<IngestStage>,
    pub estimate: EstimateStage,
    pub wall: Millis,
    /// Records of each partition that have been read, and that wait to be.
    read: Vec<i64>,
    pub unread: Vec<i64>,
    pub broker_is_up: bool,
    pub windows: Vec<Arc<WindowRecord>>,
    pub shifts: Vec<ShiftRecord>,
    pub too_late: u64,
    pub setup_id: u64,
    writer: Writer,
    /// The state topic, compacted.
    pub stored: BTreeMap<String, Vec<u8>>,
}

impl Simulation {
    pub fn new(settings: &str, count: usize, partitions: usize, wall: Millis) -> Self {
        let (monitor, classes) = (monitor(settings), classes(count));
        let models = Arc::new(Models::fit(Some(reference(count)), &monitor, &classes).unwrap());
        Self::of(Blueprint::new(&monitor, classes).unwrap(), models, partitions, wall)
    }

    pub fn of(blueprint: Blueprint, models: Arc<Models>, partitions: usize, wall: Millis) -> Self {
        let blueprint = Arc::new(blueprint);
        let owner = |partition| {
            IngestStage::new(blueprint.clone(), Feed::Events, vec![Bookmark { partition, ..Bookmark::default() }], wall)
        };
        Self {
            ingest: (0..partitions as i32).map(owner).collect(),
            estimate: EstimateStage::new(blueprint.clone(), models.clone(), true),
            read: vec![0; partitions],
            unread: vec![0; partitions],
            broker_is_up: true,
            windows: Vec::new(),
            shifts: Vec::new(),
            too_late: 0,
            setup_id: 1,
            writer: Writer::default(),
            stored: BTreeMap::new(),
            blueprint,
            models,
            wall,
        }
    }

    pub fn offer(&mut self, partition: usize, event: &Event) -> Result<(), Reason> {
        let offset = self.read[partition];
        let outcome = self.ingest[partition].add((partition as i32, offset, 0), event, self.wall);
        self.read[partition] += 1;
        self.ingest[partition].pass(partition as i32, offset + 1, self.wall);
        outcome.map_err(|rejection| rejection.reason)
    }

    /// Two-class events at these times, all of which must be accepted.
    #[track_caller]
    pub fn send(&mut self, partition: usize, times: impl IntoIterator<Item = Millis>) {
        for time in times {
            self.offer(partition, &Event { time: Some(time), scores: &[0.7, 0.3], ..Event::default() }).unwrap();
        }
    }

    /// One instance commits, and the estimate stage takes a step and commits.
    pub fn commit(&mut self, partition: usize) {
        let ends = self.read.iter().zip(&self.unread).map(|(read, unread)| self.broker_is_up.then_some(read + unread));
        let batch = self.ingest[partition].batch(&Ends { asked: self.wall, offsets: ends.collect() }, self.wall);
        for piece in batch.split(self.blueprint.shape, 8 << 10) {
            self.too_late += self.estimate.absorb(Batch::decode(&piece.encode(self.setup_id)).unwrap().1);
        }
        loop {
            let output = self.estimate.advance(7, true, self.wall);
            self.windows.extend(output.windows);
            self.shifts.extend(output.shifts);
            if !output.more {
                break;
            }
        }
        for (key, value) in self.writer.write(self.estimate.changes(), self.setup_id, 0) {
            match value {
                Some(value) => self.stored.insert(key, value),
                None => self.stored.remove(&key),
            };
        }
        let progress = self.estimate.progress();
        self.ingest.iter_mut().for_each(|stage| stage.follow(&progress));
    }

    /// Lets wall time pass, with every instance committing each second.
    pub fn wait(&mut self, seconds: usize) {
        for _ in 0..seconds {
            self.wall += SECOND;
            (0..self.ingest.len()).for_each(|partition| self.commit(partition));
        }
    }

    /// The estimate stage loses its memory, and restores what it stored.
    pub fn crash(&mut self) {
        let mut loaded = Loaded::default();
        self.stored.iter().for_each(|(key, value)| loaded.take(key.as_bytes(), Some(value)));
        let Some(restored) = loaded.restore("state", self.setup_id).unwrap() else { return };
        self.writer = restored.writer;
        self.estimate =
            EstimateStage::restore(self.blueprint.clone(), self.models.clone(), restored.entries, self.wall).unwrap();
    }

    /// The start, revision and events of every record so far.
    pub fn published(&self) -> Vec<(Millis, u32, u64)> {
        self.windows.iter().map(|record| (record.span.unwrap().0, record.revision, record.events)).collect()
    }

    /// The last revision of each key, without its number. Each key's revisions must count up from 0.
    pub fn latest(&self) -> BTreeMap<String, Value> {
        let mut latest: BTreeMap<String, (u32, Value)> = BTreeMap::new();
        for record in &self.windows {
            assert_eq!(record.revision, latest.get(&record.key()).map_or(0, |last| last.0 + 1), "{}", record.key());
            let mut json = serde_json::to_value(&**record).unwrap();
            json["revision"].take();
            latest.insert(record.key(), (record.revision, json));
        }
        latest.into_iter().map(|(key, (_, json))| (key, json)).collect()
    }
}
