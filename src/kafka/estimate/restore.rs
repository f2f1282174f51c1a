//! Reads the estimate stage back from its topics, and finds where it goes on in the panes topic.

use std::sync::Arc;
use std::time::Instant;

use rdkafka::consumer::BaseConsumer;

use crate::engine::batch::may_be_same_topic;
use crate::engine::estimate::EstimateStage;
use crate::formats::envelope::Envelope;
use crate::kafka::client::cluster::Edge;
use crate::kafka::client::connection::Complaints;
use crate::kafka::client::deadline::TimedClose;
use crate::kafka::client::names::ESTIMATE;
use crate::kafka::client::reader::Reader;
use crate::kafka::session::Context;
use crate::kafka::session::positions::{self, Summarised};
use crate::kafka::state::control::{Checkpoint, Control};
use crate::kafka::state::fatal::Fatal;
use crate::kafka::state::snapshot::{LatestValues, Restored, Writer};
use crate::kafka::wall_clock::now;
use crate::quantify::models::Models;

pub struct RestoredStage {
    pub stage: EstimateStage,
    pub writer: Writer,
    pub checkpoint: Checkpoint,
    /// The next offset of the panes topic.
    pub position: i64,
}

/// The last owner must have been fenced, so that the end of the state topic is final when it is read.
pub fn restore(context: &Context, models: Arc<Models>) -> anyhow::Result<RestoredStage> {
    let began = Instant::now();
    let monitor = context.monitor();
    let recorded = Control::open(&context.cluster, monitor)?.recorded;
    context.require_setup(recorded.setup.as_ref())?;
    let checkpoint = recorded.checkpoint(&context.setup);

    let topic = context.names().state(monitor);
    let Restored { entries, position, writer } = read_state(context, &topic, &checkpoint)?;
    let entry_count = entries.len();
    let stage = EstimateStage::restore(context.plan.clone(), models, entries, now())
        .ok_or_else(|| Fatal::new(format!("the state in {topic} does not fit the monitor's classes")))?;

    let panes = context.names().panes(monitor);
    let start = context.cluster.offsets(&panes, Edge::Start)?[0];
    let end = context.cluster.offsets(&panes, Edge::End)?[0];
    if position > end || (position < start && has_ingest_gone_further(context, &stage, &checkpoint)?) {
        return Err(Fatal::new(format!("summaries were deleted from {panes} before they were read")).into());
    }
    tracing::info!(monitor, entries = entry_count, seconds = began.elapsed().as_secs_f32(), "estimating");
    Ok(RestoredStage { stage, writer, checkpoint, position: position.max(start) })
}

fn read_state(context: &Context, topic: &str, checkpoint: &Checkpoint) -> anyhow::Result<Restored> {
    let mut loaded = LatestValues::default();
    Reader::whole(&context.cluster, topic)?.catch_up(&context.cluster, |record| {
        context.beat(ESTIMATE);
        loaded.take(record.key().unwrap_or_default(), record.payload());
        anyhow::ensure!(!context.stop.is_signalled(), "stopped while restoring");
        Ok(())
    })?;
    match loaded.restore(topic, context.setup.id)? {
        Some(restored) => Ok(restored),
        None if checkpoint.has_state => Err(Fatal::new(format!("the topic {topic} has lost its state")).into()),
        None => {
            Ok(Restored { entries: Vec::new(), position: context.setup.first_pane_offset, writer: Writer::default() })
        }
    }
}

/// Whether ingest would resume beyond the input that the stage has merged. If not, the records that were deleted
/// from the panes topic were only markers and reports of quiet partitions, or their events will be read again.
fn has_ingest_gone_further(context: &Context, stage: &EstimateStage, checkpoint: &Checkpoint) -> anyhow::Result<bool> {
    let cluster = &context.cluster;
    let of_stage = Checkpoint { progress: stage.progress(), ..checkpoint.clone() };
    for (feed, topic) in context.feeds() {
        let topic_id = cluster.topic_id(topic)?;
        let merged = Summarised::at(context, &of_stage, feed, topic_id).offsets;
        let mut ingested = Summarised::read(context, checkpoint, feed, topic_id)?.offsets;

        // This consumer names the group and does not join it.
        let group = context.names().own(context.monitor(), feed.word());
        let consumer: BaseConsumer<_> =
            cluster.connection.consumer(&group).create_with_context(Complaints::default())?;
        let consumer = TimedClose::new(consumer);
        let partitions = Vec::from_iter(0..cluster.require(topic)? as i32);
        for bookmark in positions::committed(&consumer, topic, &partitions, context.setup.id)? {
            if may_be_same_topic(bookmark.topic_id, topic_id) {
                ingested.insert(bookmark.partition, bookmark.next);
            }
        }
        if ingested.iter().any(|(partition, next)| next > merged.get(partition).unwrap_or(&0)) {
            return Ok(true);
        }
    }
    Ok(false)
}
