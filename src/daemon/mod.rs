//! The daemon: starts each monitor and the HTTP server, and sees to their end.

mod prepare;
mod supervisor;

use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Once};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;
use tokio::signal::unix::{SignalKind, signal};

use self::prepare::{PreparedMonitor, prepare};
use self::supervisor::Supervisor;
use crate::config::Config;
use crate::kafka::cluster::Cluster;
use crate::kafka::session::vitals::{STUCK_AFTER, Vitals};
use crate::kafka::stop::Stop;
use crate::model::mistake::Mistake;
use crate::serve::history::History;
use crate::serve::http::serve;
use crate::serve::site::Site;

/// After this, a stop leaves whatever is still open to Kafka, as a crash would.
const SHUTDOWN: Duration = Duration::from_secs(8);
/// How often the monitors are looked at.
const ROUND: Duration = Duration::from_millis(250);

pub struct Daemon {
    pub site: Arc<Site>,
    listener: TcpListener,
    monitors: Vec<Running>,
}

struct Running {
    stop: Arc<Stop>,
    thread: JoinHandle<anyhow::Result<()>>,
}

impl Daemon {
    /// Fits the references, takes the HTTP address, and starts the monitors.
    pub fn start(config: Config) -> anyhow::Result<Self> {
        let prepared = prepare_all(&config)?;
        let listener =
            TcpListener::bind(config.listen).with_context(|| format!("cannot listen on {}", config.listen))?;
        listener.set_nonblocking(true)?;

        let mut site = Site {
            vitals: Vec::new(),
            histories: IndexMap::new(),
            cluster: Arc::new(Cluster::new(config.connection)?),
            stop: Arc::default(),
            following: Once::new(),
        };
        let mut monitors = Vec::new();
        for each in prepared {
            let classes = &each.references.classes;
            let vitals = Arc::new(Vitals::new(&each.monitor, classes));
            site.vitals.push(vitals.clone());
            site.histories.insert(each.monitor.name.clone(), History::new(&each.monitor, classes.clone(), true).into());

            let stop = Arc::<Stop>::default();
            let supervisor = Supervisor {
                cluster: site.cluster.clone(),
                registry: config.registry.clone(),
                vitals,
                stop: stop.clone(),
            };
            monitors.push(Running { stop, thread: std::thread::spawn(move || supervisor.run(each)) });
        }
        Ok(Self { site: Arc::new(site), listener, monitors })
    }

    pub fn address(&self) -> std::io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Serves until a signal, the site's stop, or the end of the last monitor.
    pub fn wait(self) -> anyhow::Result<()> {
        let Self { site, listener, monitors } = self;
        tracing::info!(listen = %listener.local_addr()?, version = env!("CARGO_PKG_VERSION"), "started");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(2).build()?;
        let outcome = runtime.block_on(async {
            let mut terminate = signal(SignalKind::terminate())?;
            let mut interrupt = signal(SignalKind::interrupt())?;
            tokio::select! {
                () = serve(tokio::net::TcpListener::from_std(listener)?, site.clone()) => Ok(()),
                _ = terminate.recv() => Ok(()),
                _ = interrupt.recv() => Ok(()),
                outcome = watch(&site, &monitors) => outcome,
            }
        });
        runtime.shutdown_background();

        tracing::info!("stopping");
        site.stop.signal();
        outcome.and(stop_all(monitors))
    }
}

/// Fails with the mistakes of all the monitors together.
fn prepare_all(config: &Config) -> Result<Vec<PreparedMonitor>, Mistake> {
    let outcomes: Vec<_> = config
        .monitors
        .par_iter()
        .map(|monitor| prepare(config, monitor).map_err(|mistake| mistake.at(format!("monitor {}", monitor.name))))
        .collect();
    let (prepared, mistakes) = outcomes.into_iter().partition_result();
    Mistake::gather(mistakes)?;
    Ok(prepared)
}

fn have_all_ended(monitors: &[Running]) -> bool {
    monitors.iter().all(|monitor| monitor.thread.is_finished())
}

/// Returns when there is nothing left to run. A stage that stays stuck ends the process, so that it is restarted.
async fn watch(site: &Site, monitors: &[Running]) -> anyhow::Result<()> {
    // Counting rounds, not time, spares a process that was only frozen.
    let mut stuck_rounds = 0;
    while !site.stop.is_signalled() && !have_all_ended(monitors) {
        tokio::time::sleep(ROUND).await;
        let stuck = site.vitals.iter().find_map(|vitals| Some((&vitals.monitor, vitals.lock().stuck()?)));
        let Some((monitor, (stage, _))) = stuck else {
            stuck_rounds = 0;
            continue;
        };
        stuck_rounds += 1;
        if stuck_rounds * ROUND > STUCK_AFTER {
            bail!("the {stage} stage of {monitor} is stuck");
        }
    }
    Ok(())
}

/// Returns the first failure among the monitors that end in time.
fn stop_all(monitors: Vec<Running>) -> anyhow::Result<()> {
    for monitor in &monitors {
        monitor.stop.signal();
    }
    let began = Instant::now();
    while !have_all_ended(&monitors) && began.elapsed() < SHUTDOWN {
        std::thread::sleep(Duration::from_millis(20));
    }
    for monitor in monitors.into_iter().filter(|monitor| monitor.thread.is_finished()) {
        monitor.thread.join().unwrap_or_else(|_| bail!("a monitor panicked"))?;
    }
    Ok(())
}
