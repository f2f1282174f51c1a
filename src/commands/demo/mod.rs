//! The real daemon on an embedded broker, fed real scores whose true prevalence is known.

mod news;
mod script;

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use tempfile::TempDir;

pub use self::news::News;
use self::script::{Flights, TOPIC, Timetable};
use crate::config::PREFIX;
use crate::daemon::Daemon;
use crate::kafka::cluster::Cluster;
use crate::kafka::connection::Connection;
use crate::kafka::stop::Stop;
use crate::kafka::{now, topics};
use crate::model::time::{DAY, MINUTE, SECOND};
use crate::serve::site::Site;

const PARTITIONS: i32 = 3;

pub struct Demo {
    pub daemon: Daemon,
    flights: Flights,
    _broker: MockCluster<'static, DefaultProducerContext>,
    _folder: TempDir,
}

impl Demo {
    pub fn start(listen: SocketAddr) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir()?;
        let (mut config, flights) = script::unpack(folder.path())?;
        let broker = MockCluster::new(1)?;
        config.listen = listen;
        config.connection = Connection { embedded: true, ..Connection::new(&broker.bootstrap_servers(), PREFIX) };
        broker.create_topic(TOPIC, PARTITIONS, 1)?;
        for topic in topics::needed(&config.connection.names, &config.monitors[0].name) {
            broker.create_topic(&topic.name, 1, 1)?;
        }
        Ok(Self { daemon: Daemon::start(config)?, flights, _broker: broker, _folder: folder })
    }

    /// Plays the script at four minutes a second, until `end` or a signal.
    pub fn play(self, end: Option<Instant>, tell: impl FnMut(News) -> anyhow::Result<()> + Send) -> anyhow::Result<()> {
        let site = self.daemon.site.clone();
        let a_month_ago = (now() - 30 * DAY) / DAY * DAY;
        let timetable = Timetable { start: a_month_ago, step: MINUTE, wall_step: Duration::from_millis(250), end };
        // Whichever thread ends first stops the rest.
        let then_stop = |outcome: anyhow::Result<()>| {
            site.stop.signal();
            outcome
        };
        std::thread::scope(|scope| {
            let feeder = scope.spawn(|| then_stop(feed_when_ready(&site, &self.flights, timetable)));
            let follower = scope.spawn(|| then_stop(news::follow(&site, tell)));
            let outcome = self.daemon.wait();
            [feeder, follower].into_iter().filter_map(|thread| thread.join().ok()).fold(outcome, Result::and)
        })
    }
}

fn feed_when_ready(site: &Site, flights: &Flights, timetable: Timetable) -> anyhow::Result<()> {
    while !site.vitals[0].lock().is_ready() && !timetable.is_over() && site.stop.sleep(Duration::from_millis(50)) {}
    flights.feed(&site.cluster.connection, timetable, &site.stop, |minute, counts| {
        site.histories[0].lock().truth.insert(minute, counts);
    })
}

/// Writes the demo's events to a real Kafka, live, until `end`.
pub fn feed_only(brokers: &str, end: Option<Instant>) -> anyhow::Result<()> {
    let (_, flights) = script::unpack(tempfile::tempdir()?.path())?;
    let cluster = Cluster::new(Connection::new(brokers, PREFIX))?;
    topics::make(&cluster, &[topics::Topic { name: TOPIC.into(), settings: vec![("retention.ms", "86400000")] }])?;
    let step = 5 * SECOND;
    let timetable = Timetable { start: now() / step * step, step, wall_step: Duration::ZERO, end };
    flights.feed(&cluster.connection, timetable, &Stop::default(), |_, _| ())
}
