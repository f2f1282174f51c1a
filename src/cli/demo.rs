//! `priorwatch demo`: the real daemon on an embedded broker, fed real scores whose true prevalence is known.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::seq::SliceRandom;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::{Value, json};

use crate::config::{self, Config, Document};
use crate::daemon::Daemon;
use crate::formats::wire::Envelope;
use crate::kafka::cluster::Cluster;
use crate::kafka::connection::Connection;
use crate::kafka::reader::Reader;
use crate::kafka::stop::Stop;
use crate::kafka::{now, topics};
use crate::model::length::Length;
use crate::model::mistake::{Mistake, percent};
use crate::model::reference::Reference;
use crate::model::time::{DAY, MINUTE, Millis, SECOND};
use crate::quantify::reference::sampling::{StratifiedSampler, seeded};
use crate::references::{LabelledFile, Loaded};
use crate::serve::history::Published;
use crate::serve::site::Site;

const REFERENCE: &[u8] = include_bytes!("../../assets/flights/reference.parquet");
const EVENTS: &[u8] = include_bytes!("../../assets/flights/events.parquet");
const TOPIC: &str = "scores";
const PARTITIONS: i32 = 3;
const CONFIG: &str = r#"
[monitors.flights]
topic = "scores"
reference = "reference.parquet"
windows = ["1m", "10m/1m"]
segments = ["origin"]
lateness = "1s"
"#;

/// The story, told over and over: for so many steps, this share of flights is late.
const SCRIPT: [(usize, f64); 3] = [(64, 0.2), (40, 0.4), (96, 0.2)];
const STEP_EVENTS: usize = 1_000;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Stop after this long, such as 60s [default: run until interrupted]
    #[arg(long = "for", value_name = "TIME")]
    length: Option<Length>,
    /// The address of the page
    #[arg(long, value_name = "ADDRESS", default_value = config::LISTEN)]
    listen: String,
    /// Start no daemon: only write the demo's events, live, to the topic `scores` of this Kafka
    #[arg(long, value_name = "HOST:PORT")]
    brokers: Option<String>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let end = arguments.length.map(|length| Instant::now() + Duration::from_millis(length.nominal() as u64));
    let folder = tempfile::tempdir()?;
    let (mut config, flights) = unpack(folder.path())?;
    if let Some(brokers) = &arguments.brokers {
        let cluster = Cluster::new(Connection::new(brokers, config::PREFIX))?;
        topics::make(&cluster, &[topics::Topic { name: TOPIC.into(), settings: vec![("retention.ms", "86400000")] }])?;
        let pace =
            Pace { start: now() / (5 * SECOND) * (5 * SECOND), step: 5 * SECOND, wall_step: Duration::ZERO, end };
        return feed(&cluster.connection, &flights, pace, &Stop::default(), |_, _| ());
    }

    let broker = MockCluster::new(1)?;
    config.listen = config::address(&arguments.listen).map_err(|mistake| mistake.at("--listen"))?;
    config.connection = Connection { embedded: true, ..Connection::new(&broker.bootstrap_servers(), config::PREFIX) };
    broker.create_topic(TOPIC, PARTITIONS, 1)?;
    topics::needed(&config.connection.names, "flights")
        .iter()
        .try_for_each(|topic| broker.create_topic(&topic.name, 1, 1))?;
    let daemon = Daemon::start(config)?;
    let site = daemon.site.clone();

    println!(
        "A real classifier's scores for \"this flight will be late\", drawn to a known share, four minutes a second."
    );
    println!("The share is steady, then doubles, then recovers. Counting the classifier's decisions understates it.\n");
    println!("Watch it at http://{}/\n", daemon.address()?);
    println!("minute  events  counted  estimate  (95 % interval)    truth");
    std::thread::scope(|scope| {
        // Whichever of the two ends first stops the rest.
        let stopping = |outcome: anyhow::Result<()>| {
            site.stop.signal();
            outcome
        };
        let pace =
            Pace { start: (now() - 30 * DAY) / DAY * DAY, step: MINUTE, wall_step: Duration::from_millis(250), end };
        let (site, flights) = (&site, &flights);
        let feeder = scope.spawn(move || {
            while !site.vitals[0].lock().is_ready()
                && end.is_none_or(|end| Instant::now() < end)
                && site.stop.sleep(Duration::from_millis(50))
            {}
            let note = |minute, counts| drop(site.histories[0].lock().truth.insert(minute, counts));
            stopping(feed(&site.cluster.connection, flights, pace, &site.stop, note))
        });
        let narrator = scope.spawn(move || stopping(narrate(site)));
        let outcome = daemon.wait();
        [feeder, narrator].into_iter().filter_map(|thread| thread.join().ok()).fold(outcome, Result::and)
    })
}

/// The demo's configuration, and the labelled flights to draw events from.
fn unpack(folder: &Path) -> anyhow::Result<(Config, Reference)> {
    std::fs::write(folder.join("reference.parquet"), REFERENCE)?;
    std::fs::write(folder.join("events.parquet"), EVENTS)?;
    let (config, mistakes) = Document::parse(&folder.join("demo.toml"), CONFIG)?.read();
    Mistake::gather(mistakes)?;
    let monitor = &config.monitors[0];
    let file = LabelledFile::open(&folder.join("events.parquet"), monitor)?;
    let flights = file.read(&Loaded::classes_of(monitor)?).map_err(|refusal| file.refusal(refusal))?;
    Ok((config, flights.reference))
}

/// How the script's steps are laid out in event time, and how fast they are fed.
#[derive(Clone, Copy)]
struct Pace {
    start: Millis,
    step: Millis,
    wall_step: Duration,
    end: Option<Instant>,
}

/// Writes the script's events, never ahead of the clock. `note` is told each step's true count of each class.
fn feed(
    connection: &Connection,
    flights: &Reference,
    pace: Pace,
    stop: &Stop,
    mut note: impl FnMut(Millis, Vec<u64>),
) -> anyhow::Result<()> {
    let producer: BaseProducer = connection.client().set("sticky.partitioning.linger.ms", "0").create()?;
    let (sampler, mut random) = (StratifiedSampler::by_class(flights), seeded(2013));
    let shares = SCRIPT.iter().cycle().flat_map(|&(steps, late)| std::iter::repeat_n(late, steps));
    for (start, late) in (pace.start..).step_by(pace.step as usize).zip(shares) {
        let ahead = Duration::from_millis((start + pace.step - now()).max(0) as u64);
        if !stop.sleep(pace.wall_step.max(ahead)) || pace.end.is_some_and(|end| Instant::now() >= end) {
            break;
        }
        let mut rows = sampler.draw(&[1.0 - late, late], STEP_EVENTS, &mut random);
        rows.shuffle(&mut random);
        note(
            start,
            (0..2).map(|class| rows.iter().filter(|&&row| flights.label(row) == class).count() as u64).collect(),
        );
        for (place, &row) in (0..).zip(&rows) {
            let event = json!({"ts": start + place * pace.step / STEP_EVENTS as i64, "scores": flights.scores(row), "origin": flights.segments(row).next()});
            producer.send(BaseRecord::<(), _>::to(TOPIC).payload(&event.to_string())).map_err(|(error, _)| error)?;
        }
        producer.poll(Duration::from_millis(2));
    }
    Ok(producer.flush(Duration::from_secs(2))?)
}

/// Prints each window of the whole stream beside the truth, and its shifts, as they are published.
fn narrate(site: &Arc<Site>) -> anyhow::Result<()> {
    let names = &site.cluster.connection.names;
    let (mut windows, mut shifts) =
        (Reader::whole(&site.cluster, &names.trend())?, Reader::whole(&site.cluster, &names.shifts())?);
    let (mut out, mut waiting, mut shown) = (std::io::stdout(), Vec::<Value>::new(), String::new());
    while !site.stop.is_signalled() {
        windows.poll(Duration::from_millis(100), |record| {
            let window: Published = serde_json::from_slice(record.payload().unwrap_or_default())?;
            let truth = site.histories[0]
                .lock()
                .truth
                .get(&window.start.as_millisecond())
                .map(|counts| counts[1] as f64 / STEP_EVENTS as f64);
            if let Some(truth) = truth.filter(|_| window.window == "1m" && window.segment.is_empty()) {
                let [counted, estimate, lower, upper] =
                    [&window.estimates.cc, &window.prevalence, &window.lower, &window.upper]
                        .map(|shares| percent(shares["late"]));
                shown = window.end.to_string();
                let minute = window.start.strftime("%H:%M");
                writeln!(
                    out,
                    "{minute}   {:>6}  {counted:>7}  {estimate:>8}  ({lower} to {upper})  {:>6}",
                    window.events,
                    percent(truth)
                )?;
            }
            Ok(())
        })?;
        shifts.poll(Duration::ZERO, |record| {
            waiting.push(serde_json::from_slice(record.payload().unwrap_or_default())?);
            Ok(())
        })?;
        // A shift is told after the window that showed it.
        for shift in
            waiting.extract_if(.., |shift| shift.get("ended").unwrap_or(&shift["detected"]).as_str() <= Some(&*shown))
        {
            let word = |key: &str| shift[key].as_str().unwrap_or_default();
            let share = |key: &str| percent(shift[key].as_f64().unwrap_or_default());
            match (word("state"), word("kind")) {
                _ if shift["segment"] != json!({}) => {}
                ("firing", "prior") => writeln!(
                    out,
                    "  ALERT firing: {} is {}, from {} to {}",
                    word("class"),
                    word("direction"),
                    share("from"),
                    share("to")
                )?,
                (state, kind) => writeln!(out, "  ALERT {state}: the {kind} shift")?,
            }
        }
    }
    Ok(())
}
