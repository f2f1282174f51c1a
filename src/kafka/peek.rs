//! A look at a topic's newest records, which joins no group and changes nothing.

use std::time::{Duration, Instant};

use super::batch::Record;
use super::cluster::{Cluster, Edge};
use super::reader::Reader;

const PATIENCE: Duration = Duration::from_secs(8);

/// Hands over about `most` of the newest records, taken evenly from the partitions.
pub fn peek(
    cluster: &Cluster,
    topic: &str,
    most: usize,
    mut each: impl FnMut(&Record) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let (starts, ends) = (cluster.offsets(topic, Edge::Start)?, cluster.offsets(topic, Edge::End)?);
    let filled = starts.iter().zip(&ends).filter(|(start, end)| start < end).count();
    let depth = most.div_ceil(filled.max(1)).max(8) as i64;
    let from = starts.iter().zip(&ends).map(|(&start, end)| start.max(end - depth));
    let (mut reader, began) = (Reader::new(cluster, topic, from.collect())?, Instant::now());
    while !reader.has_reached(&ends) && began.elapsed() < PATIENCE {
        reader.poll(Duration::from_millis(20), &mut each)?;
    }
    Ok(())
}
