//! Where an instance takes up the partitions that it has been given.

use anyhow::Context as _;
use foldhash::HashMap;
use rdkafka::consumer::Consumer;
use rdkafka::{Offset, TopicPartitionList};

use super::cluster::Edge;
use super::connection::TIMEOUT;
use super::control::Control;
use super::member::Member;
use super::reader::Reader;
use super::session::{Context, Fatal};
use crate::engine::batch::{Batch, Feed};
use crate::engine::ingest::Bookmark;
use crate::formats::wire::Envelope;
use crate::stored::{Mirror, Note};
use crate::window::clock::Clock;

/// The offsets to commit for these bookmarks.
pub fn offsets<'a>(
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

/// The bookmark of each partition: from the group's offsets, or where those have expired, from the
/// summaries that were written. Records that retention took first are reported and passed over.
pub fn bookmarks(
    context: &Context,
    member: &Member,
    control: &mut Control,
    feed: Feed,
    topic: &str,
    owned: &[i32],
) -> anyhow::Result<Vec<Bookmark>> {
    let asked: TopicPartitionList =
        owned.iter().map(|&partition| (topic.to_owned(), partition, Offset::Invalid)).collect();
    // The answer waits for any open transaction of the last owner.
    let committed =
        member.inbox.consumer().committed_offsets(asked, 3 * TIMEOUT).context("reading the group's offsets")?;
    let mut found = HashMap::default();
    for element in committed.elements() {
        element.error().context("reading the group's offsets")?;
        let note = Note::decode(element.metadata()).map_err(|why| {
            Fatal::new(format!("the offset of partition {} of {topic} cannot be read: {why}", element.partition()))
        })?;
        let note = note.filter(|note| note.setup_id == context.setup.id);
        if let (Offset::Offset(next), Some(Note { clock, .. })) = (element.offset(), note) {
            found.insert(element.partition(), (next, Clock::from_stored(clock)));
        }
    }
    let summarised = if found.len() < owned.len() { summarised(context, control, feed)? } else { HashMap::default() };

    let (starts, ends) = (context.cluster.offsets(topic, Edge::Start)?, context.cluster.offsets(topic, Edge::End)?);
    let bookmark = |&partition: &i32| {
        let at = partition as usize;
        let (&start, &end) =
            starts.get(at).zip(ends.get(at)).with_context(|| format!("{topic} has no partition {partition} yet"))?;
        let first = context.setup.first_offsets.get(at).copied().filter(|_| feed == Feed::Events);
        let fallback = || (summarised.get(&partition).copied().or(first).unwrap_or(start), Clock::default());
        let (next, clock) = found.remove(&partition).unwrap_or_else(fallback);
        let monitor = context.monitor();
        if next < start {
            tracing::error!(
                monitor,
                topic,
                partition,
                records = start - next,
                "records were deleted before they were read"
            );
            context.vitals.lock().skipped += (start - next) as u64;
        } else if next > end {
            tracing::error!(
                monitor,
                topic,
                partition,
                next,
                end,
                "the partition has lost records that were read; going on from its end"
            );
        }
        Ok(Bookmark { partition, next: next.clamp(start, end.max(start)), clock, topic_id: None })
    };
    owned.iter().map(bookmark).collect()
}

/// The next offset of each partition, as the checkpoint and the batches after it report.
fn summarised(context: &Context, control: &mut Control, feed: Feed) -> anyhow::Result<HashMap<i32, i64>> {
    control.catch_up(&context.cluster)?;
    let checkpoint = control.recorded.checkpoint(&context.setup);
    let ours = checkpoint.progress.offsets.iter().filter(|offset| offset.0 == feed);
    let mut offsets: HashMap<_, _> = ours.map(|&(_, partition, next)| (partition, next)).collect();

    let panes = context.cluster.connection.names.panes(context.monitor());
    Reader::new(&context.cluster, &panes, vec![checkpoint.position])?.catch_up(&context.cluster, |record| {
        let read = Batch::decode(record.payload().unwrap_or_default());
        let (setup_id, batch) = read.map_err(|why| Fatal::unreadable(&panes, record.offset, why))?;
        let reports = batch.reports.iter().filter(|reports| reports.feed == feed && setup_id == context.setup.id);
        offsets.extend(reports.flat_map(|reports| &reports.owned).map(|report| (report.partition, report.next)));
        Ok(())
    })?;
    Ok(offsets)
}
