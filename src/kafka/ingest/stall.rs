//! Notices a partition that has records waiting and delivers none.
//!
//! After a broker restart, librdkafka has been seen to fetch a partition no more, without an error. A new client does.

use std::collections::BTreeMap;

/// The commits through which a partition may stand still. There are one or two a second.
const PATIENCE: u32 = 30;
/// A long run of aborted records looks the same, so each restart doubles the patience, up to so many times.
const MOST_DOUBLINGS: u32 = 7;

#[derive(Debug)]
pub struct Stalls {
    patience: u32,
    /// By partition: its next offset, and the commits through which that has not moved.
    standing: BTreeMap<i32, (i64, u32)>,
}

impl Stalls {
    /// `earlier` is how often the stage has already started again for a stall.
    pub fn new(earlier: u32) -> Self {
        Self { patience: PATIENCE << earlier.min(MOST_DOUBLINGS), standing: BTreeMap::new() }
    }

    /// Takes, at a commit, the partitions that should have delivered, with their next offsets. Returns one that is stalled.
    pub fn check(&mut self, waiting: impl Iterator<Item = (i32, i64)>) -> Option<i32> {
        let commits = |partition: i32, next: i64| match self.standing.get(&partition) {
            Some(&(before, commits)) if before == next => commits + 1,
            _ => 0,
        };
        self.standing = waiting.map(|(partition, next)| (partition, (next, commits(partition, next)))).collect();
        self.standing.iter().find(|(_, (_, commits))| *commits >= self.patience).map(|(&partition, _)| partition)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_stall(earlier: u32, waiting: impl Fn(i64) -> Vec<(i32, i64)>) -> Option<(i64, i32)> {
        let mut stalls = Stalls::new(earlier);
        (0..500).find_map(|commit| Some((commit, stalls.check(waiting(commit).into_iter())?)))
    }

    #[test]
    fn only_a_partition_that_keeps_waiting_at_one_offset_is_stalled() {
        assert_eq!(first_stall(0, |commit| vec![(0, commit), (4, 24)]), Some((30, 4)));
        assert_eq!(first_stall(2, |_| vec![(4, 24)]), Some((120, 4)));
        assert_eq!(first_stall(0, |commit| vec![(0, commit / 20)]), None);
        assert_eq!(first_stall(0, |commit| if commit % 20 == 0 { Vec::new() } else { vec![(4, 24)] }), None);
    }
}
