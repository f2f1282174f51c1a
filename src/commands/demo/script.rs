//! The demo's events: a real classifier's scores for late flights, drawn to shares that follow a script.

use std::path::Path;
use std::time::{Duration, Instant};

use rand::seq::SliceRandom;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::json;

use crate::config::{Config, Document};
use crate::kafka::connection::Connection;
use crate::kafka::now;
use crate::kafka::stop::Stop;
use crate::model::mistake::Mistake;
use crate::model::reference::Reference;
use crate::model::time::Millis;
use crate::quantify::reference::sampling::{StratifiedSampler, seeded};
use crate::references::{LabelledFile, UnfittedReferences};

const REFERENCE: &[u8] = include_bytes!("../../../assets/flights/reference.parquet");
const EVENTS: &[u8] = include_bytes!("../../../assets/flights/events.parquet");
pub const TOPIC: &str = "scores";
const CONFIG: &str = r#"
[monitors.flights]
topic = "scores"
reference = "reference.parquet"
windows = ["1m", "10m/1m"]
segments = ["origin"]
lateness = "1s"
"#;

/// Over and over: for so many steps, this share of flights is late.
const SCRIPT: [(usize, f64); 3] = [(64, 0.2), (40, 0.4), (96, 0.2)];
const STEP_EVENTS: usize = 1_000;

/// The labelled flights that events are drawn from.
pub struct Flights(Reference);

/// How the script's steps are laid out in event time, and how fast they are fed.
#[derive(Clone, Copy)]
pub struct Timetable {
    pub start: Millis,
    pub step: Millis,
    pub wall_step: Duration,
    pub end: Option<Instant>,
}

impl Timetable {
    pub fn is_over(&self) -> bool {
        self.end.is_some_and(|end| Instant::now() >= end)
    }
}

/// Writes the demo's files into a folder, and reads them as a user's would be read.
pub fn unpack(folder: &Path) -> anyhow::Result<(Config, Flights)> {
    std::fs::write(folder.join("reference.parquet"), REFERENCE)?;
    std::fs::write(folder.join("events.parquet"), EVENTS)?;
    let (config, mistakes) = Document::parse(&folder.join("demo.toml"), CONFIG)?.read();
    Mistake::gather(mistakes)?;
    let monitor = &config.monitors[0];
    let file = LabelledFile::open(&folder.join("events.parquet"), monitor)?;
    let rows = file.read(&UnfittedReferences::classes_of(monitor)?).map_err(|refusal| file.refusal(refusal))?;
    Ok((config, Flights(rows.reference)))
}

impl Flights {
    /// Writes the script's events, never ahead of the clock. `note` is told each step's true count of each class.
    pub fn feed(
        &self,
        connection: &Connection,
        timetable: Timetable,
        stop: &Stop,
        mut note: impl FnMut(Millis, Vec<u64>),
    ) -> anyhow::Result<()> {
        let Self(flights) = self;
        let producer: BaseProducer = connection.client().set("sticky.partitioning.linger.ms", "0").create()?;
        let sampler = StratifiedSampler::by_class(flights);
        let mut random = seeded(2013);
        let starts = (timetable.start..).step_by(timetable.step as usize);
        let shares = SCRIPT.iter().cycle().flat_map(|&(steps, late)| std::iter::repeat_n(late, steps));
        for (start, late) in starts.zip(shares) {
            let ahead = Duration::from_millis((start + timetable.step - now()).max(0) as u64);
            if !stop.sleep(timetable.wall_step.max(ahead)) || timetable.is_over() {
                break;
            }
            let mut rows = sampler.draw(&[1.0 - late, late], STEP_EVENTS, &mut random);
            rows.shuffle(&mut random);
            let count = |class| rows.iter().filter(|&&row| flights.label(row) == class).count() as u64;
            note(start, vec![count(0), count(1)]);

            for (place, &row) in (0..).zip(&rows) {
                let time = start + place * timetable.step / STEP_EVENTS as i64;
                let event = json!({"ts": time, "scores": flights.scores(row), "origin": flights.segments(row).next()});
                let payload = event.to_string();
                producer.send(BaseRecord::<(), _>::to(TOPIC).payload(&payload)).map_err(|(error, _)| error)?;
            }
            producer.poll(Duration::from_millis(2));
        }
        Ok(producer.flush(Duration::from_secs(2))?)
    }
}
