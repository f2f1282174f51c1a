//! What the stages of one monitor share.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::handover::Handover;
use super::vitals::Vitals;
use crate::engine::batch::Feed;
use crate::engine::plan::MonitorPlan;
use crate::formats::wire::registry::Registry;
use crate::kafka::client::cluster::Cluster;
use crate::kafka::client::names::Names;
use crate::kafka::state::control::Setup;
use crate::kafka::stop::Stop;
use crate::mistake;
use crate::model::mistake::Mistake;
use crate::quantify::models::Models;

pub struct Context {
    pub cluster: Arc<Cluster>,
    pub plan: Arc<MonitorPlan>,
    pub setup: Setup,
    /// The references in force, which are replaced when their files change.
    pub models: Mutex<Arc<Models>>,
    pub registry: Option<Registry>,
    pub vitals: Arc<Vitals>,
    pub stop: Arc<Stop>,
    pub handover: Handover,
}

impl Context {
    pub fn monitor(&self) -> &str {
        &self.plan.monitor.name
    }

    pub fn names(&self) -> &Names {
        &self.cluster.connection.names
    }

    /// The monitor's feeds, each with its topic.
    pub fn feeds(&self) -> Vec<(Feed, &str)> {
        let input = &self.plan.monitor.input;
        let mut feeds = vec![(Feed::Events, input.topic.as_str())];
        if let Some(topic) = &input.audit_topic {
            feeds.push((Feed::Audits, topic));
        }
        feeds
    }

    /// Shows that a stage is alive.
    pub(in crate::kafka) fn beat(&self, stage: &'static str) {
        self.vitals.lock().stage(stage).heartbeat = Instant::now();
    }

    /// Fails if the control topic shows that the monitor was reset under this instance.
    pub(in crate::kafka) fn require_setup(&self, recorded: Option<&Setup>) -> Result<(), Mistake> {
        match recorded {
            Some(setup) if setup.id == self.setup.id => Ok(()),
            _ => Err(mistake!("the monitor {} was reset while this instance ran; restart it", self.monitor())),
        }
    }
}
