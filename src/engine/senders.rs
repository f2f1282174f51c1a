//! What the reports tell of their senders: which topic they read, and under which settings.

use std::collections::BTreeMap;

use crate::model::time::{Millis, SECOND};
use crate::stored::mirror;

/// An instance reports every second. One that has been silent this long, twice its session, is gone.
const GONE_AFTER: Millis = 30 * SECOND;

/// Which topic goes by the name that a monitor reads.
#[derive(Clone, Debug, Default)]
pub struct TopicIdentity {
    id: Option<u128>,
    /// The wall time of the last report of it.
    heard_at: Millis,
    /// The topic that it replaced. Instances notice that one by one.
    former: Option<u128>,
}

mirror!(struct TopicIdentity as TopicIdentity { id, heard_at, former });

/// The topic that a report is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReportedTopic {
    Same,
    /// The first with an id. It may have been made again while none was known.
    Identified,
    New,
    Former,
}

impl TopicIdentity {
    pub fn id(&self) -> Option<u128> {
        self.id
    }

    pub fn hear(&mut self, id: Option<u128>, wall: Millis) -> ReportedTopic {
        if id.is_none() {
            return ReportedTopic::Same;
        }
        if id == self.former && wall < self.heard_at + GONE_AFTER {
            return ReportedTopic::Former;
        }
        self.heard_at = wall;
        match std::mem::replace(&mut self.id, id) {
            Some(replaced) if Some(replaced) != id => {
                self.former = Some(replaced);
                ReportedTopic::New
            }
            Some(_) => ReportedTopic::Same,
            None => ReportedTopic::Identified,
        }
    }
}

/// The hashes of the running instances' settings, each with the wall time of its last report.
#[derive(Clone, Debug, Default)]
pub struct SettingsInUse(BTreeMap<u64, Millis>);

impl SettingsInUse {
    pub fn hear(&mut self, hash: u64, wall: Millis) {
        self.0.insert(hash, wall);
        self.0.retain(|_, heard_at| wall < *heard_at + GONE_AFTER);
    }

    pub fn disagree(&self) -> bool {
        self.0.len() > 1
    }
}
