//! The names of the topics, groups and transactional ids. All begin with the prefix, so one ACL covers them.

/// The estimate stage's name, in its group, its transactional id, the log and the metrics.
pub const ESTIMATE: &str = "estimate";

#[derive(Clone, Debug)]
pub struct Names {
    prefix: String,
}

impl Names {
    pub fn new(prefix: &str) -> Self {
        Self { prefix: prefix.into() }
    }

    /// Window records.
    pub fn trend(&self) -> String {
        self.shared("trend")
    }

    /// Shift records.
    pub fn shifts(&self) -> String {
        self.shared("shifts")
    }

    /// Copies of the records that were refused.
    pub fn rejected(&self) -> String {
        self.shared("rejected")
    }

    /// The group that readers name and never join.
    pub fn reader(&self) -> String {
        self.shared("reader")
    }

    /// Summaries on their way from ingest to estimate.
    pub fn panes(&self, monitor: &str) -> String {
        self.own(monitor, "panes")
    }

    /// The estimate stage's state.
    pub fn state(&self, monitor: &str) -> String {
        self.own(monitor, "state")
    }

    /// The monitor's recorded settings and its progress.
    pub fn control(&self, monitor: &str) -> String {
        self.own(monitor, "control")
    }

    /// A topic, a stage's group or a transactional id of one monitor.
    pub fn own(&self, monitor: &str, what: &str) -> String {
        format!("{}.{monitor}.{what}", self.prefix)
    }

    fn shared(&self, what: &str) -> String {
        format!("{}.{what}", self.prefix)
    }
}
