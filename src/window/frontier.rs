//! How far the whole stream has got: the slowest clock among the partitions that are not idle.
//!
//! An idle partition lets the frontier follow the others only as far as they had got when its owner last found it
//! empty. So idleness needs no time limit: when the owner is gone, its claims stop, and so does the frontier.
//!
//! A partition with a trickle of records that are far behind concedes likewise, with each record that it is read up to.
//! Windows and alerts then do not wait for it, and sealing still does.

use itertools::Itertools;

use crate::model::time::{DAY, MINUTE, Millis};
use crate::stored::{self, Mirror, mirror};

/// After this long with fewer partitions in every report, the others are gone. Instances learn of added ones sooner.
const SHRUNK_AFTER: Millis = MINUTE;

/// Partitions are a trickle if together they have under this part of the recent records, of which there are so many.
/// A late source is waited for from the same part on.
const TRICKLE: f64 = 0.03;
const LEAST_RECORDS: f64 = 200.0;
/// Records are recent for about this long.
const RECENT: Millis = 5 * MINUTE;
/// A trickle is far behind from this on. No partition's clock is that stale for being sparse.
const FAR_BEHIND: Millis = 5 * MINUTE;
/// Sealing waits for a trickle this long at most, since it keeps every pane since.
const LONGEST_UNSEALED: Millis = DAY;

/// What the owner of an input partition says of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub partition: i32,
    /// The next offset to read.
    pub next: i64,
    /// The two readings of its [`Clock`](super::clock::Clock).
    pub clock: Option<Millis>,
    pub certain: Option<Millis>,
    /// The wall time at which it was last shown to be quiet and read to the end.
    pub idle_at: Option<Millis>,
    /// Whether records are known to be waiting.
    pub has_backlog: bool,
}

mirror!(struct Report as Report { partition, next, clock, certain, idle_at, has_backlog });

/// An event time by each reading of the clocks.
#[derive(Clone, Copy, Debug, Default)]
struct Times {
    clock: Option<Millis>,
    certain: Option<Millis>,
}

impl Times {
    fn later(self, other: Self) -> Self {
        Self { clock: self.clock.max(other.clock), certain: self.certain.max(other.certain) }
    }

    fn earlier(self, other: Self) -> Self {
        Self { clock: self.clock.min(other.clock), certain: self.certain.min(other.certain) }
    }

    fn both(time: Millis) -> Self {
        Self { clock: Some(time), certain: Some(time) }
    }
}

/// Where the frontier would be without the idle partitions, by records that were all read by wall time `read_by`.
#[derive(Clone, Copy, Debug)]
struct IdleAdvance {
    times: Times,
    read_by: Millis,
}

/// One without a report holds the frontier.
#[derive(Clone, Debug, Default)]
struct Partition {
    report: Option<Report>,
    /// The records read of it, each fading with age. Not stored.
    recent_records: f64,
    /// How far its idleness, or its being a trickle, has let the frontier go.
    conceded: Times,
    /// What its next claim of idleness may concede. On a busy topic every claim is older than the latest proposal.
    pending: Option<IdleAdvance>,
}

impl Partition {
    fn idle_at(&self) -> Option<Millis> {
        self.report?.idle_at
    }

    fn clocks(&self) -> Times {
        self.report.map_or(Times::default(), |report| Times { clock: report.clock, certain: report.certain })
    }

    /// How far it lets the frontier go.
    fn passed(&self) -> Times {
        self.clocks().later(self.conceded)
    }

    fn concede(&mut self, latest: IdleAdvance) {
        let Some(idle_at) = self.idle_at() else {
            self.pending = None;
            return;
        };
        let is_covered = |proposal: &IdleAdvance| proposal.read_by <= idle_at;
        let pending = self.pending.take_if(|pending| is_covered(pending));
        if let Some(proposal) = Some(latest).filter(is_covered).or(pending) {
            self.conceded = self.conceded.later(proposal.times.earlier(Times::both(idle_at)));
        }
        self.pending.get_or_insert(latest);
    }
}

#[derive(Clone, Debug, Default)]
pub struct Frontier {
    partitions: Vec<Partition>,
    /// Idleness shown before this wall time does not count.
    awake_until: Option<Millis>,
    reached: Times,
    /// The wall time of the latest report that moved a clock.
    moved_at: Millis,
    /// Since when every report has told of fewer partitions than are known.
    fewer_since: Option<Millis>,
    /// The wall time of the latest report.
    heard_at: Millis,
}

impl Frontier {
    /// Takes in the reports of one owner, made at wall time `wall` of a topic with `partitions`.
    pub fn hear(&mut self, reports: &[Report], partitions: usize, wall: Millis, idle_after: Millis) {
        if reports.is_empty() {
            return;
        }
        if self.idle_at().is_some() && reports.iter().any(|report| report.idle_at.is_none()) {
            // After an outage upstream, partitions come back one by one. The first must not outrun the rest.
            self.wake(wall + idle_after);
        }
        self.resize(reports.iter().map(|report| report.partition as usize + 1).fold(partitions, usize::max), wall);
        self.fade_records(wall);
        let mut caught_up = Vec::new();
        for report in reports {
            let partition = &mut self.partitions[report.partition as usize];
            let read = partition.report.map_or(0, |last| report.next - last.next).max(0);
            partition.recent_records += read as f64;
            if read > 0 && !report.has_backlog {
                caught_up.push(report.partition as usize);
            }
            let before = partition.clocks();
            if (before.clock, before.certain) != (report.clock, report.certain) {
                self.moved_at = self.moved_at.max(wall);
            }
            let idle_at = report.idle_at.filter(|&at| Some(at) >= self.awake_until);
            partition.report = Some(Report { idle_at, ..*report });
        }

        self.pass_trickles(&caught_up);
        let proposal = self.proposal();
        for report in reports {
            self.partitions[report.partition as usize].concede(proposal);
        }
        let passed = self.partitions.iter().map(Partition::passed);
        self.reached = self.reached.later(passed.reduce(Times::earlier).unwrap_or_default());
    }

    fn fade_records(&mut self, wall: Millis) {
        let keep = (-((wall - self.heard_at).max(0) as f64) / RECENT as f64).exp();
        self.heard_at = self.heard_at.max(wall);
        for partition in &mut self.partitions {
            partition.recent_records *= keep;
        }
    }

    /// Has these partitions concede, if they are far behind the time that all but a trickle of the records have reached.
    fn pass_trickles(&mut self, caught_up: &[usize]) {
        let active = || self.partitions.iter().filter(|partition| partition.idle_at().is_none());
        let records: f64 = active().map(|partition| partition.recent_records).sum();
        let mut behind = 0.0;
        let slowest_of_most = active().sorted_by_key(|partition| partition.clocks().clock).find(|partition| {
            behind += partition.recent_records;
            behind >= TRICKLE * records
        });
        let Some(most) = slowest_of_most.map(Partition::clocks).filter(|_| records >= LEAST_RECORDS) else { return };
        let conceded = Times { clock: most.clock, certain: most.certain.map(|time| time - LONGEST_UNSEALED) };
        for &number in caught_up {
            let partition = &mut self.partitions[number];
            if partition.clocks().clock < most.clock.map(|time| time - FAR_BEHIND) {
                partition.conceded = partition.conceded.later(conceded);
            }
        }
    }

    /// A topic has fewer partitions only if it was made again, which without an id shows in no other way.
    fn resize(&mut self, count: usize, wall: Millis) {
        if count >= self.partitions.len() || wall >= *self.fewer_since.get_or_insert(wall) + SHRUNK_AFTER {
            self.partitions.resize_with(count, Partition::default);
            self.fewer_since = None;
        }
    }

    /// Idleness lets the frontier follow the other partitions, but never moves it past every event.
    fn proposal(&self) -> IdleAdvance {
        let active = self.partitions.iter().filter(|partition| partition.idle_at().is_none());
        let slowest = active.map(Partition::passed).reduce(Times::earlier);
        IdleAdvance { times: slowest.unwrap_or_else(|| self.newest()), read_by: self.moved_at }
    }

    fn newest(&self) -> Times {
        self.partitions.iter().map(Partition::clocks).fold(Times::default(), Times::later)
    }

    /// Counts every partition as active until this wall time.
    pub fn wake(&mut self, until: Millis) {
        self.awake_until = Some(until);
        for partition in &mut self.partitions {
            partition.pending = None;
            if let Some(report) = &mut partition.report {
                report.idle_at = None;
            }
        }
    }

    /// Forgets the partitions from number `first` on, which went with their topic.
    pub fn forget_partitions(&mut self, first: usize) {
        self.partitions.truncate(first);
    }

    /// Moves the frontier by other knowledge, such as that of a whole file.
    pub fn reach(&mut self, time: Millis) {
        self.reached = self.reached.later(Times::both(time));
    }

    /// The event time that every partition has passed. It never goes back.
    pub fn reached(&self) -> Option<Millis> {
        self.reached.clock
    }

    /// The same by the clocks' certain readings. It is never ahead of [`Self::reached`].
    pub fn certain(&self) -> Option<Millis> {
        self.reached.certain.min(self.reached.clock)
    }

    /// The clock of the partition that leads.
    pub fn leader(&self) -> Option<Millis> {
        self.newest().clock
    }

    /// How far the frontier is behind the leader, unless that is for a backlog.
    pub fn held_back(&self) -> Millis {
        let behind = self.leader().zip(self.reached()).map_or(0, |(leader, reached)| leader - reached);
        if self.is_catching_up() { 0 } else { behind.max(0) }
    }

    /// The time by which windows are published: the frontier, or the wall time while all is idle.
    pub fn horizon(&self) -> Option<Millis> {
        self.reached().max(self.idle_at())
    }

    /// Whether the partition that holds the frontier has records waiting.
    pub fn is_catching_up(&self) -> bool {
        let active = self.reports().filter(|report| report.idle_at.is_none());
        active.min_by_key(|report| report.clock).is_some_and(|slowest| slowest.has_backlog)
    }

    /// The latest report of each partition that has one.
    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.partitions.iter().filter_map(|partition| partition.report.as_ref())
    }

    fn idle_at(&self) -> Option<Millis> {
        self.partitions.iter().map(Partition::idle_at).min().flatten()
    }
}

/// What idle partitions have conceded is not stored. They claim it again.
impl Mirror<stored::Frontier> for Frontier {
    fn to_stored(&self) -> stored::Frontier {
        stored::Frontier {
            partitions: self.partitions.iter().map(|partition| partition.report.to_stored()).collect(),
            awake_until: self.awake_until,
            reached: self.reached.clock,
            certain: self.reached.certain,
        }
    }

    fn from_stored(stored: stored::Frontier) -> Self {
        let partition = |report| Partition { report: Mirror::from_stored(report), ..Partition::default() };
        Self {
            partitions: stored.partitions.into_iter().map(partition).collect(),
            awake_until: stored.awake_until,
            reached: Times { clock: stored.reached, certain: stored.certain },
            ..Self::default()
        }
    }
}
