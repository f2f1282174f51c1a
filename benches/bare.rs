//! The least that a consumer can do, as a yardstick for the daemon: batch consumption with no group, no
//! transactions and no checks. benches/speed.py runs it.
//!
//!     bare BROKERS TOPIC EVENTS parse
//!     bare BROKERS TOPIC EVENTS sld P0,P1,P2

use std::collections::BTreeMap;
use std::hint::black_box;
use std::time::Duration;

use anyhow::Context;
use ndarray::{Array1, Array2};
use priorwatch::bench::{BatchConsumer, Cluster, Connection, Delivery, Envelope, Likelihood};
use rdkafka::Offset;
use serde::Deserialize;
use serde_json::json;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const MINUTE: i64 = 60_000;

#[derive(Deserialize)]
struct Event {
    ts: i64,
    scores: [f64; 3],
}

fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, topic, events, _mode, prior @ ..] = &arguments[..] else {
        println!("This is a yardstick that benches/speed.py runs.");
        return Ok(());
    };
    let Some(prior) = prior.first() else {
        return consume(brokers, topic, events.parse()?, |event| _ = black_box(event));
    };
    let prior = prior.split(',').map(str::parse).collect::<Result<Array1<f64>, _>>()?;

    let mut windows: BTreeMap<i64, [Vec<f64>; 3]> = BTreeMap::new();
    consume(brokers, topic, events.parse()?, |event| {
        let lines = windows.entry(event.ts / MINUTE * MINUTE).or_default();
        lines.iter_mut().zip(event.scores).for_each(|(line, score)| line.push(score));
    })?;
    for (start, lines) in windows {
        let events = lines[0].len();
        let rows = Array2::from_shape_vec((3, events), lines.concat())?;
        let likeliest = Likelihood { rows: &rows, weights: &Array1::ones(events), prior: &prior }.maximise(None);
        println!("{}", json!({"start": start, "events": events, "sld": likeliest.shares.to_vec()}));
    }
    Ok(())
}

fn consume(brokers: &str, topic: &str, mut left: usize, mut each: impl FnMut(Event)) -> anyhow::Result<()> {
    let connection = Connection::new(brokers, "bare");
    let mut consumer =
        BatchConsumer::<rdkafka::consumer::DefaultConsumerContext>::new(connection.consumer("bare").create()?);
    let partitions = Cluster::new(connection)?.require(topic)? as i32;
    consumer.assign(topic, (0..partitions).map(|partition| (partition, Offset::Beginning)))?;
    while left > 0 {
        consumer.drain(left.min(1_024), Duration::from_millis(50), |delivery| {
            if let Delivery::Record(record) = delivery {
                each(serde_json::from_slice(record.payload().context("a tombstone")?)?);
                left -= 1;
            }
            anyhow::Ok(())
        })?;
    }
    Ok(())
}
