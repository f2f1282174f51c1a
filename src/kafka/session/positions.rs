//! Where the reading of a topic stands. That is recorded twice: in the group's offsets, and with the summaries.

use std::collections::BTreeMap;

use anyhow::Context as _;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::{Offset, TopicPartitionList};

use super::context::Context;
use crate::engine::batch::{Batch, Feed, may_be_same_topic};
use crate::engine::ingest::Bookmark;
use crate::formats::envelope::Envelope;
use crate::kafka::client::connection::TIMEOUT;
use crate::kafka::client::reader::Reader;
use crate::kafka::state::control::Checkpoint;
use crate::kafka::state::fatal::Fatal;
use crate::stored::Note;

/// The offsets to commit for these bookmarks.
pub fn to_commit<'a>(
    topic: &str,
    setup_id: u64,
    bookmarks: impl Iterator<Item = &'a Bookmark>,
) -> anyhow::Result<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for bookmark in bookmarks {
        let mut element = list.add_partition(topic, bookmark.partition);
        element.set_offset(Offset::Offset(bookmark.next))?;
        element.set_metadata(bookmark.note(setup_id).encode());
    }
    Ok(list)
}

/// The bookmarks that the consumer's group has committed under this setup. They expire, and go with a deleted topic.
pub fn committed(
    consumer: &BaseConsumer<impl ConsumerContext>,
    topic: &str,
    partitions: &[i32],
    setup_id: u64,
) -> anyhow::Result<Vec<Bookmark>> {
    let asked = partitions.iter().map(|&partition| (topic.to_owned(), partition, Offset::Invalid)).collect();
    // The answer waits for any open transaction of the last owner.
    let answer = consumer.committed_offsets(asked, 3 * TIMEOUT).context("reading the group's offsets")?;
    let mut bookmarks = Vec::new();
    for element in answer.elements() {
        element.error().context("reading the group's offsets")?;
        let partition = element.partition();
        let note = Note::decode(element.metadata()).map_err(|why| {
            Fatal::new(format!("the offset of partition {partition} of {topic} cannot be read: {why}"))
        })?;
        if let Offset::Offset(next) = element.offset()
            && let Some(note) = note.filter(|note| note.setup_id == setup_id)
        {
            bookmarks.push(Bookmark::from_note(partition, next, note));
        }
    }
    Ok(bookmarks)
}

/// What a monitor's own topics say of the topic that now has a feed's name.
pub struct Summarised {
    /// The next offset of each partition.
    pub offsets: BTreeMap<i32, i64>,
    /// The id of the topic that was read last, which may be an earlier one of that name.
    pub last_topic_id: Option<u128>,
}

impl Summarised {
    /// As the setup and the checkpoint have it.
    pub fn at(context: &Context, checkpoint: &Checkpoint, feed: Feed, topic_id: Option<u128>) -> Self {
        let setup = &context.setup;
        let first_topic_id = match feed {
            Feed::Events => setup.topic_id,
            Feed::Audits => setup.audit_topic_id,
        };
        let mut summarised = Self { offsets: BTreeMap::new(), last_topic_id: first_topic_id };
        let reported_id = checkpoint.progress.topic_id(feed);
        // First offsets without an id are out of date once any topic with one has been reported.
        let is_first_topic = match first_topic_id {
            Some(_) => may_be_same_topic(first_topic_id, topic_id),
            None => reported_id.is_none(),
        };
        if feed == Feed::Events && is_first_topic {
            summarised.offsets.extend((0..).zip(setup.first_offsets.iter().copied()));
        }
        summarised.hear(reported_id, topic_id, checkpoint.progress.offsets_in(feed, topic_id));
        summarised
    }

    /// With the batches after the checkpoint.
    pub fn read(
        context: &Context,
        checkpoint: &Checkpoint,
        feed: Feed,
        topic_id: Option<u128>,
    ) -> anyhow::Result<Self> {
        let mut summarised = Self::at(context, checkpoint, feed, topic_id);
        let panes = context.names().panes(context.monitor());
        Reader::new(&context.cluster, &panes, vec![checkpoint.position])?.catch_up(&context.cluster, |record| {
            let read = Batch::decode(record.payload().unwrap_or_default());
            let (setup_id, batch) = read.map_err(|why| Fatal::unreadable(&panes, record.offset, why))?;
            if let Some(reports) = batch.reports
                && reports.feed == feed
                && setup_id == context.setup.id
            {
                let offsets = reports.owned.iter().map(|report| (report.partition, report.next));
                summarised.hear(reports.topic_id, topic_id, offsets);
            }
            Ok(())
        })?;
        Ok(summarised)
    }

    fn hear(&mut self, reported: Option<u128>, present: Option<u128>, offsets: impl Iterator<Item = (i32, i64)>) {
        if may_be_same_topic(reported, present) {
            self.offsets.extend(offsets);
        } else if self.last_topic_id == present {
            // An instance that had not yet noticed the new topic.
            return;
        } else {
            self.offsets.clear();
        }
        self.last_topic_id = reported.or(self.last_topic_id);
    }
}
