//! `priorwatch run`: starts each monitor's stages and the HTTP server, and sees to their end.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context as _, bail};
use itertools::Itertools;
use parking_lot::Mutex;
use rayon::prelude::*;
use tokio::signal::unix::{SignalKind, signal};

use crate::config::Config;
use crate::engine::batch::Feed;
use crate::engine::blueprint::Blueprint;
use crate::formats::wire::Wire;
use crate::formats::wire::registry::Registry;
use crate::kafka::cluster::Cluster;
use crate::kafka::session::{Context, Stop, persist};
use crate::kafka::vitals::{STUCK_AFTER, Vitals};
use crate::kafka::{control, estimate, ingest, topics};
use crate::model::mistake::Mistake;
use crate::model::settings::Monitor;
use crate::references::{Loaded, References};
use crate::serve::history::History;
use crate::serve::http::{Site, serve};

/// After this, a stop leaves whatever is still open to Kafka, as a crash would.
const SHUTDOWN: Duration = Duration::from_secs(8);
/// How often the reference files are looked at.
const REFRESH: Duration = Duration::from_secs(2);

/// The monitor, reading no more of its scores than its references have, and those fitted. Everything about it that
/// needs no broker has then been checked.
fn prepare(monitor: &Monitor, registry: Option<&Registry>) -> Result<(Monitor, References), Mistake> {
    let mut monitor = monitor.clone();
    let loaded = Loaded::read(&monitor)?;
    for line in loaded.descriptions() {
        tracing::info!(monitor = monitor.name, "{line}");
    }
    for doubt in loaded.doubts() {
        tracing::warn!(monitor = monitor.name, "{doubt}");
    }
    loaded.narrow(&mut monitor);
    let references = References::fit(loaded, &monitor)?;
    Blueprint::new(&monitor, references.classes.clone())?;
    Wire::new(&monitor.input, registry.cloned())?;
    Ok((monitor, references))
}

pub struct Daemon {
    pub site: Arc<Site>,
    listener: std::net::TcpListener,
    monitors: Vec<(Arc<Stop>, JoinHandle<anyhow::Result<()>>)>,
}

impl Daemon {
    /// Fits the references, takes the HTTP address, and starts the monitors.
    pub fn start(config: Config) -> anyhow::Result<Self> {
        let prepare = |monitor: &Monitor| {
            prepare(monitor, config.registry.as_ref())
                .map_err(|mistake| mistake.at(format!("monitor {}", monitor.name)))
        };
        let (monitors, mistakes): (Vec<_>, Vec<_>) =
            config.monitors.par_iter().map(prepare).collect::<Vec<_>>().into_iter().partition_result();
        Mistake::gather(mistakes)?;
        let listener = std::net::TcpListener::bind(config.listen)
            .with_context(|| format!("cannot listen on {}", config.listen))?;
        listener.set_nonblocking(true)?;

        let history = |(monitor, references): &(Monitor, References)| {
            (monitor.name.clone(), History::new(monitor, references.classes.clone(), true).into())
        };
        let site = Arc::new(Site {
            vitals: monitors.iter().map(|(monitor, _)| Arc::new(Vitals::new(&monitor.name))).collect(),
            histories: monitors.iter().map(history).collect(),
            cluster: Arc::new(Cluster::new(config.connection)?),
            stop: Arc::default(),
            following: std::sync::Once::new(),
        });
        let threads = monitors.into_iter().zip(&site.vitals).map(|((monitor, references), vitals)| {
            let (cluster, vitals, registry, stop) =
                (site.cluster.clone(), vitals.clone(), config.registry.clone(), Arc::<Stop>::default());
            let own_stop = stop.clone();
            let thread = std::thread::spawn(move || {
                supervise(&monitor, references, cluster, registry, &vitals, &own_stop).inspect_err(|error| {
                    tracing::error!(monitor = monitor.name, error = format!("{error:#}"), "the monitor has stopped");
                    vitals.lock().failure = Some(format!("{error:#}"));
                })
            });
            (stop, thread)
        });
        Ok(Self { monitors: threads.collect(), site, listener })
    }

    pub fn address(&self) -> std::io::Result<std::net::SocketAddr> {
        self.listener.local_addr()
    }

    /// Serves until a signal, the site's stop, or the end of the last monitor.
    pub fn wait(self) -> anyhow::Result<()> {
        let Self { site, listener, monitors } = self;
        tracing::info!(listen = %listener.local_addr()?, version = env!("CARGO_PKG_VERSION"), "started");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(2).build()?;
        let all_ended = || monitors.iter().all(|(_, thread)| thread.is_finished());
        let outcome = runtime.block_on(async {
            let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
            tokio::select! {
                () = serve(tokio::net::TcpListener::from_std(listener)?, site.clone()) => Ok(()),
                _ = terminate.recv() => Ok(()),
                _ = interrupt.recv() => Ok(()),
                outcome = watch(&site, all_ended) => outcome,
            }
        });
        runtime.shutdown_background();

        tracing::info!("stopping");
        site.stop.signal();
        monitors.iter().for_each(|(stop, _)| stop.signal());
        let began = Instant::now();
        while !all_ended() && began.elapsed() < SHUTDOWN {
            std::thread::sleep(Duration::from_millis(20));
        }
        let ended = monitors.into_iter().filter(|(_, thread)| thread.is_finished());
        ended
            .map(|(_, thread)| thread.join().unwrap_or_else(|_| bail!("a monitor panicked")))
            .fold(outcome, Result::and)
    }
}

/// Returns when there is nothing left to run. A stage that stays stuck ends the process, for its supervisor to restart.
async fn watch(site: &Site, all_ended: impl Fn() -> bool) -> anyhow::Result<()> {
    let mut stuck_for = 0;
    while !site.stop.is_signalled() && !all_ended() {
        tokio::time::sleep(Duration::from_millis(250)).await;
        // Counting rounds, not time, spares a process that was only frozen.
        let stuck = site.vitals.iter().find_map(|vitals| {
            Some((&vitals.monitor, vitals.lock().silence().filter(|silence| silence.1 > STUCK_AFTER)?.0))
        });
        stuck_for = if stuck.is_some() { stuck_for + 1 } else { 0 };
        if let Some((monitor, stage)) = stuck.filter(|_| stuck_for > 4 * STUCK_AFTER.as_secs()) {
            bail!("the {stage} stage of {monitor} is stuck");
        }
    }
    Ok(())
}

/// Runs one monitor until its stop. If one stage ends for good, the others are stopped too.
fn supervise(
    monitor: &Monitor,
    mut references: References,
    cluster: Arc<Cluster>,
    registry: Option<Registry>,
    vitals: &Arc<Vitals>,
    stop: &Arc<Stop>,
) -> anyhow::Result<()> {
    let (name, classes) = (monitor.name.as_str(), references.classes.clone());
    tracing::info!(
        monitor = name,
        classes = crate::model::mistake::listed(classes.names()),
        reference = &*references.models.newest().hash,
        "an array of scores is read in this order"
    );
    references.warnings(monitor).iter().for_each(|warning| tracing::warn!(monitor = name, "{warning}"));
    let establish = || topics::ensure(&cluster, name).and_then(|()| control::establish(&cluster, monitor, &classes));
    let Some(setup) = persist(estimate::STAGE, vitals, stop, establish)? else { return Ok(()) };

    let context = &Context {
        blueprint: Arc::new(Blueprint::on(&setup.foundation, setup.generation, monitor, classes)?),
        models: Mutex::new(references.models.clone()),
        vitals: vitals.clone(),
        stop: stop.clone(),
        cluster,
        setup,
        registry,
    };
    let feeds = [Some(Feed::Events), monitor.input.audit_topic.as_ref().map(|_| Feed::Audits)];
    std::thread::scope(|scope| {
        let stages = feeds.into_iter().flatten().map(Some).chain([None]).map(|feed| {
            let stage = feed.map_or(estimate::STAGE, Feed::word);
            vitals.lock().stage(stage);
            let run = move || feed.map_or_else(|| estimate::run(context), |feed| ingest::run(context, feed));
            std::thread::Builder::new().name(stage.into()).spawn_scoped(scope, run)
        });
        let stages = stages.collect::<Result<Vec<_>, _>>().inspect_err(|_| stop.signal())?;
        while stop.sleep(REFRESH) && !stages.iter().any(|stage| stage.is_finished()) {
            if references.refresh(monitor) {
                *context.models.lock() = references.models.clone();
                vitals.lock().reference_broken = !references.broken().is_empty();
                match references.broken()[..] {
                    [] => tracing::info!(
                        monitor = name,
                        reference = &*references.models.newest().hash,
                        "the changed reference is in force"
                    ),
                    [mistake, ..] => {
                        tracing::error!(monitor = name, %mistake, "the changed reference cannot be used; the old one stays in force")
                    }
                }
            }
        }
        stop.signal();
        stages.into_iter().try_for_each(|stage| stage.join().unwrap_or_else(|_| bail!("a stage panicked")))
    })
}
