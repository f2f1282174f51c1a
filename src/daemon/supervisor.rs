//! Runs one monitor: makes its topics, starts its stages, and reloads its references.

use std::sync::Arc;
use std::thread::{Builder, Scope, ScopedJoinHandle};
use std::time::Duration;

use anyhow::bail;
use parking_lot::Mutex;

use super::prepare::PreparedMonitor;
use crate::engine::plan::MonitorPlan;
use crate::formats::wire::registry::Registry;
use crate::kafka::cluster::Cluster;
use crate::kafka::names::ESTIMATE;
use crate::kafka::session::vitals::Vitals;
use crate::kafka::session::{Context, Handover, retry_from_commit};
use crate::kafka::stop::Stop;
use crate::kafka::{control, estimate, ingest, topics};
use crate::model::mistake::listed;
use crate::references::References;

/// How often the reference files are looked at.
const REFRESH: Duration = Duration::from_secs(2);

type Stage<'scope> = ScopedJoinHandle<'scope, anyhow::Result<()>>;

pub struct Supervisor {
    pub cluster: Arc<Cluster>,
    pub registry: Option<Registry>,
    pub vitals: Arc<Vitals>,
    pub stop: Arc<Stop>,
}

impl Supervisor {
    /// Runs the monitor until its stop. If one stage ends for good, the others are stopped too.
    pub fn run(self, prepared: PreparedMonitor) -> anyhow::Result<()> {
        self.supervise(prepared).inspect_err(|error| {
            let error = format!("{error:#}");
            tracing::error!(monitor = self.vitals.monitor, error, "the monitor has stopped");
            self.vitals.lock().failure = Some(error);
        })
    }

    fn supervise(&self, PreparedMonitor { monitor, mut references }: PreparedMonitor) -> anyhow::Result<()> {
        let name = monitor.name.as_str();
        let classes = references.classes.clone();
        tracing::info!(
            monitor = name,
            classes = listed(classes.names()),
            reference = &*references.models.newest().hash,
            "an array of scores is read in this order"
        );
        for warning in references.warnings(&monitor) {
            tracing::warn!(monitor = name, "{warning}");
        }
        let establish = || {
            topics::ensure(&self.cluster, name)?;
            control::establish(&self.cluster, &monitor, &classes)
        };
        let Some(setup) = retry_from_commit(ESTIMATE, &self.vitals, &self.stop, establish)? else { return Ok(()) };

        let context = Context {
            cluster: self.cluster.clone(),
            plan: Arc::new(MonitorPlan::on(&setup.fixed, setup.generation, &monitor, classes)?),
            setup,
            models: Mutex::new(references.models.clone()),
            registry: self.registry.clone(),
            vitals: self.vitals.clone(),
            stop: self.stop.clone(),
            handover: Handover::default(),
        };
        std::thread::scope(|scope| {
            let stages = start_stages(scope, &context).inspect_err(|_| self.stop.signal())?;
            while self.stop.sleep(REFRESH) && !stages.iter().any(Stage::is_finished) {
                if references.refresh(&monitor) {
                    put_in_force(&context, &references);
                }
            }
            self.stop.signal();
            stages.into_iter().try_for_each(|stage| stage.join().unwrap_or_else(|_| bail!("a stage panicked")))
        })
    }
}

fn start_stages<'scope>(
    scope: &'scope Scope<'scope, '_>,
    context: &'scope Context,
) -> std::io::Result<Vec<Stage<'scope>>> {
    let mut stages = Vec::new();
    for (feed, topic) in context.feeds() {
        // The monitor is not ready until this stage is.
        context.vitals.lock().stage(feed.word());
        let thread = Builder::new().name(feed.word().into());
        stages.push(thread.spawn_scoped(scope, move || ingest::run(context, feed, topic))?);
    }
    stages.push(Builder::new().name(ESTIMATE.into()).spawn_scoped(scope, move || estimate::run(context))?);
    Ok(stages)
}

fn put_in_force(context: &Context, references: &References) {
    let monitor = context.monitor();
    let broken = references.broken();
    *context.models.lock() = references.models.clone();
    context.vitals.lock().reference_broken = !broken.is_empty();
    if let Some(mistake) = broken.first() {
        tracing::error!(monitor, %mistake, "the changed reference cannot be used; the old one stays in force");
    } else {
        tracing::info!(monitor, reference = &*references.models.newest().hash, "the changed reference is in force");
    }
}
