//! The clock of one input partition: the event time that most of its recent records have reached.
//!
//! Each record votes with its time. The votes are kept as medians of blocks, which is Rousseeuw and Bassett's
//! remedian (1990), so a record costs little and the whole state fits beside a committed offset. There are two
//! readings, and neither goes back or passes the wall clock:
//!
//! - [`Clock::certain`] is what most of the last 465 records say. It decides which events count.
//! - [`Clock::time`] goes on from there through the newer records, while they follow at the partition's usual pace.
//!   It decides when windows are published, where a mistake costs a revision and no event.

use std::collections::VecDeque;

use itertools::Itertools;

use crate::model::time::{MINUTE, Millis, SECOND};
use crate::stored::{self, Mirror, mirror};

/// Records in a block, and blocks that vote. A majority takes 226 records in a row, or most records of 16 blocks.
const BLOCK_RECORDS: usize = 15;
const VOTING_BLOCKS: usize = 31;
/// A step this short is ordinary at any pace. It is the default `lateness`.
const SHORT_STEP: Millis = 10 * SECOND;
/// No single record takes a longer step on a partition that is in use, however sparse.
const LONG_STEP: Millis = 5 * MINUTE;
/// Ordinary steps, as multiples of the usual one. Of Poisson arrivals, under 1 % of the gaps are five times the mean.
/// A block's step is the sum of many gaps, and its margin is for changes of rate.
const RECORD_STEPS: Millis = 5;
const BLOCK_STEPS: Millis = 3;
/// Records that arrive with their usual delay, give or take this, are borne out by the wall clock.
const JITTER: Millis = MINUTE;
/// The delay is sampled at most this often, so that a majority of the samples takes two minutes.
const SAMPLING: Millis = 15 * SECOND;
const DELAY_SAMPLES: usize = 15;
/// The records after a hole that tell its end. Their median outvotes one wrong stamp.
const NEIGHBOURS: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    time: Option<Millis>,
    certain: Option<Millis>,
    /// The last `BLOCK_RECORDS` votes, in the order of the log, and how many of them are in no block yet.
    latest: VecDeque<Millis>,
    unblocked: usize,
    /// The medians of the last `VOTING_BLOCKS` blocks.
    blocks: VecDeque<Millis>,
    hole: Option<Hole>,
    /// Votes since the last update.
    fresh: usize,
    /// Samples of how far behind the wall clock the votes have been, and when the last was taken. Not stored.
    delays: VecDeque<Millis>,
    sampled_at: Millis,
}

/// Lost records, known by the times of their neighbours in the log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Hole {
    before: Option<Millis>,
    after: Vec<Millis>,
}

mirror!(struct Hole as Hole { before, after });

/// The times between which lost records lay, as far as they are known.
#[derive(Clone, Copy, Debug)]
pub struct LostSpan {
    pub from: Option<Millis>,
    pub until: Option<Millis>,
}

/// How far a partition has been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// More records may be waiting.
    Midway,
    AtEnd,
    /// At the end for so long that no more votes are expected. The votes at hand may then step over a pane.
    Idle {
        pane_width: Millis,
    },
}

impl Clock {
    pub fn time(&self) -> Option<Millis> {
        self.time
    }

    pub fn certain(&self) -> Option<Millis> {
        self.certain
    }

    /// Where the records just read are in time, for telling a backfill from them. It can go back.
    #[inline]
    pub fn level(&self) -> Option<Millis> {
        self.certain.max(self.blocks.back().copied())
    }

    /// Counts a record's vote. The readings change only with [`Self::update`].
    #[inline]
    pub fn see(&mut self, time: Millis) {
        push_bounded(&mut self.latest, time, BLOCK_RECORDS);
        self.fresh += 1;
        self.unblocked += 1;
        if self.unblocked >= BLOCK_RECORDS {
            self.close_block();
        }
        if let Some(hole) = &mut self.hole
            && hole.after.len() < NEIGHBOURS
            && Some(time) >= hole.before
        {
            hole.after.push(time);
        }
    }

    fn close_block(&mut self) {
        let mut votes = [0; BLOCK_RECORDS];
        for (place, &vote) in votes.iter_mut().zip(&self.latest) {
            *place = vote;
        }
        push_bounded(&mut self.blocks, *votes.select_nth_unstable(BLOCK_RECORDS / 2).1, VOTING_BLOCKS);
        self.unblocked = 0;
    }

    /// Brings both readings up to the votes.
    pub fn update(&mut self, position: Position, wall: Millis) {
        let majority = self.blocks.iter().copied().sorted_unstable().rev().nth(VOTING_BLOCKS / 2);
        let on_schedule = self.on_schedule(wall).filter(|_| position != Position::Midway);
        // The first few records of a longer log may all be wrong.
        let has_quorum = majority.is_some() || position != Position::Midway;
        let at_pace = self.at_pace(position).filter(|_| has_quorum);

        let by_wall = |time: Option<Millis>| time.map(|time| time.min(wall));
        self.certain = self.certain.max(by_wall(majority));
        self.time = self.time.max(by_wall(at_pace.max(on_schedule))).max(self.certain);
    }

    /// The newest vote that ordinary steps lead to from the median: first from block to block, then from record to
    /// record.
    fn at_pace(&self, position: Position) -> Option<Millis> {
        let start = median(self.blocks.iter().copied())?;
        let usual_gap = match self.blocks.len() {
            // The median of fewer than three steps outvotes nothing.
            ..4 => usual_step(&self.latest),
            _ => usual_step(&self.blocks) / BLOCK_RECORDS as Millis,
        };
        let allowance = match position {
            Position::Idle { pane_width } => pane_width + SHORT_STEP,
            _ => SHORT_STEP,
        };
        let block_step = (BLOCK_STEPS * BLOCK_RECORDS as Millis * usual_gap).max(allowance);
        let record_step = (RECORD_STEPS * usual_gap).clamp(SHORT_STEP, LONG_STEP.max(allowance));

        let medians = self.blocks.iter().copied().chain(median(self.latest.iter().copied()));
        let by_blocks = climb(start, medians, block_step);
        Some(climb(by_blocks, self.latest.iter().copied(), record_step))
    }

    /// The time of the fresh votes, if they came as long after it as most earlier ones did. This is how a sparse
    /// partition keeps up after a silence, where the log alone would need hundreds of records.
    fn on_schedule(&mut self, wall: Millis) -> Option<Millis> {
        let fresh = std::mem::take(&mut self.fresh);
        let time = median(self.latest.iter().rev().take(fresh).copied())?;
        let delay = wall - time;
        let alike = self.delays.iter().filter(|earlier| (delay - **earlier).abs() <= JITTER).count();
        // A wrong stamp is seldom the present time, so a prompt source needs less proof.
        let quorum = if delay.abs() <= JITTER { 2 } else { DELAY_SAMPLES / 2 + 1 };
        let is_usual = alike >= quorum && 2 * alike > self.delays.len();
        if wall >= self.sampled_at + SAMPLING {
            push_bounded(&mut self.delays, delay, DELAY_SAMPLES);
            self.sampled_at = wall;
        }
        is_usual.then_some(time)
    }

    /// Notes that records are lost at this place in the log.
    pub fn open_hole(&mut self) {
        let before = self.at_pace(Position::Midway).or(self.time).or(median(self.latest.iter().copied()));
        self.hole.get_or_insert(Hole { before, after: Vec::new() });
    }

    /// The last hole, once a record has followed it or none is expected. Its neighbours may all be stamped ahead, so it
    /// ends no later than the records since, or than the wall clock.
    pub fn take_hole(&mut self, is_idle: bool, wall: Millis) -> Option<LostSpan> {
        let hole = self.hole.take_if(|hole| is_idle || !hole.after.is_empty())?;
        let since = self.latest.iter().copied().max().unwrap_or(wall).min(wall);
        let until = median(hole.after.into_iter()).map(|after| after.min(since));
        Some(LostSpan { from: hole.before.map(|before| before.min(wall)), until })
    }
}

#[inline]
fn push_bounded(values: &mut VecDeque<Millis>, value: Millis, most: usize) {
    if values.len() >= most {
        values.pop_front();
    }
    values.push_back(value);
}

/// Of an even number of values, the lower one in the middle.
fn median(values: impl Iterator<Item = Millis>) -> Option<Millis> {
    let mut sorted = values.sorted_unstable();
    sorted.nth(sorted.len().checked_sub(1)? / 2)
}

/// The median step from one time to the next. A wrong time makes one step too long and one too short, so it cancels.
fn usual_step(times: &VecDeque<Millis>) -> Millis {
    median(times.iter().tuple_windows().map(|(time, next)| next - time)).unwrap_or(0).max(0)
}

/// The latest of the times that can be reached from `start` with no step longer than `longest`.
fn climb(start: Millis, times: impl Iterator<Item = Millis>, longest: Millis) -> Millis {
    let mut reached = start;
    for time in times.sorted_unstable() {
        if time - reached <= longest {
            reached = reached.max(time);
        }
    }
    reached
}

/// The votes are stored as differences, which have a quarter of the digits.
impl Mirror<stored::Clock> for Clock {
    fn to_stored(&self) -> stored::Clock {
        let differences = |times: &VecDeque<Millis>| {
            [0].iter().chain(times).tuple_windows().map(|(time, next)| next - time).collect()
        };
        stored::Clock {
            time: self.time,
            jumps: Vec::new(),
            certain: self.certain,
            latest: differences(&self.latest),
            unblocked: self.unblocked,
            blocks: differences(&self.blocks),
            hole: self.hole.to_stored(),
        }
    }

    fn from_stored(stored: stored::Clock) -> Self {
        let running_sums = |differences: Vec<Millis>| {
            let sums = differences.into_iter().scan(0, |sum, difference| {
                *sum += difference;
                Some(*sum)
            });
            sums.collect()
        };
        Self {
            time: stored.time,
            certain: stored.certain,
            latest: running_sums(stored.latest),
            unblocked: stored.unblocked,
            blocks: running_sums(stored.blocks),
            hole: Mirror::from_stored(stored.hole),
            ..Self::default()
        }
    }
}
