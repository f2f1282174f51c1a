//! How far the whole stream has got: the slowest clock among the partitions that are not idle.

use crate::model::time::Millis;
use crate::stored::mirror;

/// What the owner of an input partition says of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub partition: i32,
    /// The next offset to read.
    pub next: i64,
    pub clock: Option<Millis>,
    /// The wall time at which it was last shown to be quiet and read to the end.
    pub idle_at: Option<Millis>,
}

mirror!(struct Report as Report { partition, next, clock, idle_at });

#[derive(Clone, Debug, Default)]
pub struct Frontier {
    /// The latest report of each partition. One without a report holds the frontier.
    partitions: Vec<Option<Report>>,
    /// Idleness shown before this wall time does not count.
    awake_until: Option<Millis>,
    reached: Option<Millis>,
}

mirror!(struct Frontier as Frontier { partitions, awake_until, reached });

impl Frontier {
    /// Takes in the reports of one owner, made at wall time `wall` of a topic with `partitions`.
    pub fn hear(&mut self, reports: &[Report], partitions: usize, wall: Millis, idle_after: Millis) {
        if self.idle_at().is_some() && reports.iter().any(|report| report.idle_at.is_none()) {
            // After an outage upstream, partitions come back one by one. The first must not outrun the rest.
            self.wake(wall + idle_after);
        }
        let known = reports.iter().map(|report| report.partition as usize + 1).fold(partitions, usize::max);
        self.partitions.resize(known.max(self.partitions.len()), None);
        for report in reports {
            let idle_at = report.idle_at.filter(|&at| Some(at) >= self.awake_until);
            self.partitions[report.partition as usize] = Some(Report { idle_at, ..*report });
        }

        // Idleness lets the frontier follow the other partitions, but never moves it past every event.
        let passes = self.partitions.iter().map(|report| report.and_then(|report| report.clock.max(report.idle_at)));
        let newest = self.reports().filter_map(|report| report.clock).max();
        self.reached = self.reached.max(passes.min().flatten().min(newest));
    }

    /// Counts every partition as active until this wall time.
    pub fn wake(&mut self, until: Millis) {
        self.awake_until = Some(until);
        self.partitions.iter_mut().flatten().for_each(|report| report.idle_at = None);
    }

    /// Moves the frontier by other knowledge, such as that of a whole file.
    pub fn reach(&mut self, time: Millis) {
        self.reached = self.reached.max(Some(time));
    }

    /// The event time that every partition has passed. It never goes back.
    pub fn reached(&self) -> Option<Millis> {
        self.reached
    }

    /// The time by which windows are published: the frontier, or the wall time while all is idle.
    pub fn horizon(&self) -> Option<Millis> {
        self.reached.max(self.idle_at())
    }

    /// The latest report of each partition that has one.
    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.partitions.iter().flatten()
    }

    fn idle_at(&self) -> Option<Millis> {
        self.partitions.iter().map(|report| report.and_then(|report| report.idle_at)).min().flatten()
    }
}
